//! The interface for ops that write an output directory, whose file names depend on the data.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde_json::Value as Json;

use crate::pipeline_snapshot::PipelineSnapshot;
use crate::table::reader::Table;
use crate::table::tables::Tables;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::Digest;
use oraclebuild_lang::Shape;

pub type Warn<'a> = &'a dyn Fn(&Error);

/// Writes an output directory from a node's table and the tables that the node reads.
pub trait DirectoryWriter: Sync {
    /// The directory's path, relative to the output folder.
    fn folder(&self) -> &Path;

    /// Writes into an empty folder, and lists the files in the order in which to put them in place.
    fn fill(&self, from: &DirectoryInput<'_>, folder: &Path, warn: Warn<'_>)
    -> Result<Vec<String>>;

    /// The files in `folder` that an earlier run wrote. Any other file is the user's and is kept.
    fn earlier(&self, folder: &Path) -> Vec<String>;

    /// The params that were set when the files in `folder` were written.
    fn earlier_params(&self, folder: &Path) -> Vec<String>;

    /// A warning for the user to read before sharing the directory.
    fn warning(&self) -> Option<Error>;
}

/// What an output directory is made from.
pub struct DirectoryInput<'a> {
    pub(crate) shape: &'a Shape,
    pub(crate) tables: &'a Tables<'a>,
    pub(crate) pipeline_snapshot: &'a PipelineSnapshot,
}

/// A file of the pipeline, named by its path from the pipeline's folder.
pub struct PipelineFile {
    pub name: String,
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

impl<'a> DirectoryInput<'a> {
    pub fn own_table(&self) -> Result<Table<'a>> {
        self.table(&self.shape.name)
    }

    pub fn table(&self, node: &str) -> Result<Table<'a>> {
        self.tables.table(node)
    }

    /// Each node that this one rests on and that declares private rows to be public, with its reason.
    pub fn declassified(&self) -> Result<BTreeMap<String, String>> {
        let (mut open, mut seen, mut found) = (vec![self.shape], HashSet::new(), BTreeMap::new());
        while let Some(shape) = open.pop() {
            found.extend(shape.declassified.clone().map(|it| (shape.name.clone(), it)));
            for name in shape.needs().into_iter().filter(|it| seen.insert(*it)) {
                open.push(&self.tables.get(name)?.shape);
            }
        }
        Ok(found)
    }

    /// `pipeline`, `params` and `set`, without secrets or local folder paths.
    pub fn pipeline_settings(&self) -> Json {
        let mut settings = self.pipeline_snapshot.settings();
        for (name, digest) in self.pipeline_snapshot.withheld_files() {
            settings["unpublished"][name] = digest.to_string().into();
        }
        settings
    }

    pub fn pipeline_files(&self) -> Result<Vec<PipelineFile>> {
        self.pipeline_snapshot.refusal.clone().map_or(Ok(()), Err)?;
        let file = |(name, digest): (&String, &Digest)| {
            let (bytes, is_executable) =
                (self.tables.store.get(digest)?, self.pipeline_snapshot.is_executable(name));
            Ok(PipelineFile { name: name.clone(), bytes, is_executable })
        };
        self.pipeline_snapshot.published_files().map(file).collect()
    }
}
