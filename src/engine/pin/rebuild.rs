//! Makes a pin's outputs again.

use std::path::Path;

use super::opened::{Opened, absent};
use crate::engine::build::{Made, make, wait_for_lock};
use crate::engine::memo::{Memo, Mode};
use crate::engine::tables::{Built, Tables};
use crate::engine::{Capture, Cx, Job, Node, NodeReport, Report, publish};
use crate::error::{Error, Kind, OnFile, Result};

pub(super) fn derive(
    node: &Node,
    tables: &Tables<'_>,
    pinned: Option<&Built>,
    only: Option<usize>,
    cx: &Cx<'_>,
) -> Result<Built> {
    let Made { shards, parts, .. } =
        make(node, tables, Memo { pinned, only, ..Memo::new(&node.shape, cx, Mode::Again) })?;
    Ok(Built::new(&node.shape, shards, parts))
}

impl Opened<'_> {
    pub(super) fn has_other_writers(&self, writers: &str) -> bool {
        self.pin.writers != writers || self.pin.program_version != env!("CARGO_PKG_VERSION")
    }

    /// Writes the outputs of `targets`, or all. It reads no source and runs no program.
    pub fn run(
        &self,
        targets: &[String],
        out: &Path,
        writers: &str,
        cx: &Cx<'_>,
        report: &mut Report,
    ) -> Result<()> {
        let _lock = wait_for_lock(cx)?;
        if let Some(name) = targets.iter().find(|it| !self.pin.tables.contains_key(*it)) {
            return Err(Error::usage(format!("it has no node `{name}`"))
                .suggest(name, self.pin.tables.keys()));
        }
        let wanted = if targets.is_empty() {
            self.nodes().collect()
        } else {
            self.pipeline.needed_for(targets)?
        };
        let (mut tables, mut nodes, mut has_all) =
            (Tables { store: self.store, built: Vec::new() }, Vec::new(), true);
        for node in wanted {
            let (name, is_derived) =
                (&node.shape.name, node.op.capture() == Capture::None && node.op.paid().is_none());
            let (built, was_stored) = match self.stored(node, &tables) {
                Ok((built, is_partial)) => {
                    has_all &= !is_partial;
                    (built, true)
                }
                Err(_) if node.shape.private && !(has_all && is_derived) => {
                    has_all = false;
                    let absent = format!(
                        "{name} is private, and is not here; `pull --private` brings what was pushed so"
                    );
                    if targets.contains(name) {
                        return Err(Error::failed(absent));
                    }
                    cx.observer.note(&absent);
                    continue;
                }
                Err(error) if error.kind == Kind::Damaged && is_derived => {
                    (derive(node, &tables, None, None, cx)?, false)
                }
                Err(error) => return Err(absent(error).within(name)),
            };
            let shards_run = if was_stored { 0 } else { built.shards.len() };
            report.nodes.push(NodeReport::new(
                node,
                &Made { shards: built.shards.clone(), shards_run, ..Made::default() },
            ));
            tables.built.push(built);
            nodes.push(node);
        }
        for node in &nodes {
            for (file, hash) in publish::hashes(node, &tables, &self.pin.recipe)?
                .into_iter()
                .filter(|(file, hash)| self.pin.outputs.get(file) != Some(hash))
            {
                if !self.has_other_writers(writers) {
                    return Err(Error::failed(format!(
                        "{file} would have the sha256 {hash}, which is not the pin's"
                    ))
                    .hint("nothing was written; `verify --pin` finds the first difference"));
                }
                cx.observer.note(&format!(
                    "{file} has the pin's rows in other bytes, so its hash is not confirmed: version {} wrote it with {}",
                    self.pin.program_version, self.pin.writers
                ));
            }
        }
        std::fs::create_dir_all(out).on_file("create", out)?;
        publish::publish(
            &Job { pipeline: &self.pipeline, nodes, out, executor: None },
            &tables,
            &self.pin.recipe,
            cx,
        )
        .map(|outputs| report.outputs = outputs)
    }
}
