//! What the user asked a run or a plan to build.

use std::path::Path;

use crate::op::kind::{Node, Pipeline};
use crate::workers::dispatcher::Executor;

pub struct BuildRequest<'a> {
    pub pipeline: &'a Pipeline,
    /// The nodes to build, in dependency order.
    pub nodes: Vec<&'a Node>,
    pub out: &'a Path,
    /// Where the outputs go unless the user names a folder.
    pub usual_out: &'a Path,
    pub executor: Option<&'a dyn Executor>,
    /// The path params that point to made-up sample data.
    pub samples: Vec<String>,
    /// The command prefix that the user types for this pipeline, for use in hints.
    pub program: String,
}

impl BuildRequest<'_> {
    pub(crate) fn writes_files(&self) -> bool {
        self.nodes.iter().any(|it| !it.op.outputs().is_empty())
    }
}
