//! Stages an output that is a directory of files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::keys::output_key;
use super::staged::{Staged, unfinished_prefix};
use crate::op::directory::{DirectoryInput, DirectoryWriter, Warn};
use crate::op::kind::Node;
use crate::pipeline_snapshot::PipelineSnapshot;
use crate::store::hash_file;
use crate::table::tables::Tables;
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::table::Digest;

pub(crate) struct OutputDirectory<'a> {
    directory_writer: &'a dyn DirectoryWriter,
    input: DirectoryInput<'a>,
}

impl<'a> OutputDirectory<'a> {
    pub fn all(
        nodes: impl IntoIterator<Item = &'a Node>,
        tables: &'a Tables<'a>,
        pipeline_snapshot: &'a PipelineSnapshot,
    ) -> impl Iterator<Item = Self> {
        nodes.into_iter().filter_map(move |node| {
            Some(Self {
                directory_writer: node.op.directory_writer()?,
                input: DirectoryInput { shape: &node.shape, tables, pipeline_snapshot },
            })
        })
    }

    pub fn folder(&self, out: &Path) -> PathBuf {
        out.join(self.directory_writer.folder())
    }

    /// The cache key for the list of the directory's file names and digests.
    fn key(&self) -> Result<Digest> {
        let DirectoryInput { shape, tables, pipeline_snapshot } = self.input;
        let nodes = [&[&*shape.name][..], &shape.needs()].concat();
        output_key(&serde_json::to_vec(pipeline_snapshot).map_err(Error::failed)?, &nodes, tables)
    }

    /// The directory's files, if all of them already exist with the right content.
    pub fn in_place(&self, out: &Path) -> Result<Option<Vec<(String, Digest)>>> {
        let (store, folder) = (self.input.tables.store, self.folder(out));
        let listed: Option<Vec<(String, Digest)>> = store.recall_json(&self.key()?)?;
        let is_right = |(name, digest): &(String, Digest)| {
            store.file_digest(&folder.join(name)).is_ok_and(|it| it.0 == *digest)
        };
        Ok(listed.filter(|it| it.iter().all(is_right)))
    }

    fn fill(&self, folder: &Path, warn: Warn<'_>) -> Result<Vec<String>> {
        let names = self.directory_writer.fill(&self.input, folder, warn);
        names.map_err(|error| error.within(&self.input.shape.name))
    }

    pub fn stage(self, out: &Path, warn: Warn<'_>) -> Result<Staged> {
        let (node, within, folder) =
            (&self.input.shape.name, self.directory_writer.folder(), self.folder(out));
        let mut staged = Staged { places: vec![folder.clone()], ..Staged::default() };
        if let Some(listed) = self.in_place(out)? {
            listed
                .into_iter()
                .for_each(|(name, digest)| staged.add(node, &within.join(name), digest, None));
            return Ok(staged);
        }
        let beside = folder.parent().unwrap_or(out);
        fs::create_dir_all(beside).on_file("create", beside)?;
        let finished =
            tempfile::Builder::new().prefix(&unfinished_prefix(&folder)).tempdir_in(beside);
        let finished = finished.on_file("write to", beside)?;
        let names = self.fill(finished.path(), warn)?;
        let mut listed = Vec::new();
        for name in &names {
            let (path, place) = (finished.path().join(name), folder.join(name));
            if place.is_dir() {
                return Err("it is a folder").on_file("write", &place);
            }
            File::open(&path).and_then(|it| it.sync_all()).on_file("write", &place)?;
            let digest = hash_file(&path)?;
            listed.push((name, digest));
            staged.add(node, &within.join(name), digest, Some(path));
        }
        self.input.tables.store.remember_json(&self.key()?, &listed)?;
        staged.folders.push(finished);
        Ok(staged)
    }

    /// Writes every file to a temporary path, and calls `visit` with its name in the output folder
    /// and that path.
    pub fn each_file(&self, visit: &mut dyn FnMut(&Path, &Path) -> Result<()>) -> Result<()> {
        let scratch = self.input.tables.store.scratch();
        let folder = tempfile::tempdir_in(&scratch).on_file("write to", &scratch)?;
        let names = self.fill(folder.path(), &|_| ())?;
        names.iter().try_for_each(|it| {
            visit(&self.directory_writer.folder().join(it), &folder.path().join(it))
        })
    }
}
