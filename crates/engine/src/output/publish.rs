//! Writes output files under temporary names, so that all are finished before any is put in place.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tempfile::NamedTempFile;

use super::directory::OutputDirectory;
use super::keys::{VERSION, key_as_of};
use super::staged::Staged;
use crate::op::directory::Warn;
use crate::op::kind::Node;
use crate::op::row::Publisher;
use crate::pipeline_snapshot::PipelineSnapshot;
use crate::request::BuildRequest;
use crate::store::sha256_file;
use crate::table::tables::Tables;
use oraclebuild_core::error::{OnFile, Result};
use oraclebuild_core::table::Digest;

const FIRST_RELEASE: &str = "0.1.0";

struct OutputFile<'a> {
    node: &'a Node,
    publisher: &'a dyn Publisher,
    name: PathBuf,
}

fn files_of<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Vec<OutputFile<'a>> {
    let mut files = Vec::new();
    for node in nodes {
        if let Some(publisher) = node.op.publisher() {
            files.extend(publisher.files().into_iter().map(|name| OutputFile {
                node,
                publisher,
                name,
            }));
        }
    }
    files
}

/// Refuses a pipeline in which two nodes write one file.
pub(crate) fn check_distinct(request: &BuildRequest<'_>) -> Result<()> {
    let mut written: Vec<(PathBuf, &Node)> = Vec::new();
    for node in &request.pipeline.nodes {
        for name in node.op.outputs() {
            let overlaps = |it: &&(PathBuf, _)| it.0.starts_with(&name) || name.starts_with(&it.0);
            if let Some((_, other)) = written.iter().find(overlaps) {
                let (first, second) = (&other.shape.name, &node.shape.name);
                let cause = format!("`{first}` and `{second}` both write {}", name.display());
                return Err(node
                    .at
                    .error(cause)
                    .hint("give one of them another `file` or `folder`"));
            }
            written.push((name, node));
        }
    }
    Ok(())
}

/// Stages the output files of these nodes.
pub(crate) fn stage(
    nodes: &[&Node],
    out: &Path,
    tables: &Tables<'_>,
    pipeline_snapshot: &PipelineSnapshot,
    warn: Warn<'_>,
) -> Result<Staged> {
    let files = files_of(nodes.iter().copied());
    let files = files
        .par_iter()
        .map(|it| it.stage(out, tables).map_err(|error| error.within(&it.node.shape.name)));
    let mut staged = Staged::default();
    files.collect::<Result<Vec<_>>>()?.into_iter().for_each(|it| staged.extend(it));
    for directory in OutputDirectory::all(nodes.iter().copied(), tables, pipeline_snapshot) {
        staged.extend(directory.stage(out, warn)?);
    }
    Ok(staged)
}

impl OutputFile<'_> {
    /// The cache key for the file's digest.
    fn key(&self, version: &str, tables: &Tables<'_>) -> Result<Digest> {
        key_as_of(
            version,
            self.name.as_os_str().as_encoded_bytes(),
            &[&self.node.shape.name],
            tables,
        )
    }

    /// The existing file's digest, if program version `version` wrote it from these tables.
    fn in_place(&self, version: &str, out: &Path, tables: &Tables<'_>) -> Result<Option<Digest>> {
        let Some(expected) = tables.store.recall(&self.key(version, tables)?)? else {
            return Ok(None);
        };
        Ok(tables
            .store
            .file_digest(&out.join(&self.name))
            .ok()
            .map(|it| it.0)
            .filter(|it| *expected == it.0))
    }

    fn stage(&self, out: &Path, tables: &Tables<'_>) -> Result<Staged> {
        let node = &self.node.shape.name;
        if let Some(digest) = self.in_place(VERSION, out, tables)? {
            let mut staged = Staged { places: vec![out.join(&self.name)], ..Staged::default() };
            staged.add(node, &self.name, digest, None);
            return Ok(staged);
        }
        let write =
            |file: &mut fs::File| self.publisher.write(&self.name, tables.table(node)?, file);
        let staged = Staged::of_file(node, &self.name, out, write)?;
        tables
            .store
            .remember(&self.key(VERSION, tables)?, &staged.files[0].digest.0)
            .map(|()| staged)
    }
}

/// The node's output files, excluding any output directory. A file comes with its digest if the
/// copy in `out` is what the first release wrote from these tables.
pub(crate) fn in_place(
    node: &Node,
    out: &Path,
    tables: Option<&Tables<'_>>,
) -> Vec<(PathBuf, Option<Digest>)> {
    let found = |file: OutputFile<'_>| {
        (file.name.clone(), tables.and_then(|it| file.in_place(FIRST_RELEASE, out, it).ok()?))
    };
    files_of([node]).into_iter().map(found).collect()
}

/// Writes each of the node's files to a temporary path, and calls `visit` with its name in the
/// output folder and that path.
pub(crate) fn each_file(
    node: &Node,
    tables: &Tables<'_>,
    pipeline_snapshot: &PipelineSnapshot,
    visit: &mut dyn FnMut(&Path, &Path) -> Result<()>,
) -> Result<()> {
    OutputDirectory::all([node], tables, pipeline_snapshot)
        .try_for_each(|it| it.each_file(visit))?;
    let scratch = tables.store.scratch();
    files_of([node]).into_iter().try_for_each(|OutputFile { publisher, name, .. }| {
        let mut file = NamedTempFile::new_in(&scratch).on_file("write to", &scratch)?;
        publisher.write(&name, tables.table(&node.shape.name)?, file.as_file_mut())?;
        visit(&name, file.path())
    })
}

/// The sha256 of each of the node's output files, computed by writing them again.
pub(crate) fn hashes(
    node: &Node,
    tables: &Tables<'_>,
    pipeline_snapshot: &PipelineSnapshot,
) -> Result<Vec<(String, String)>> {
    let mut hashes = Vec::new();
    each_file(node, tables, pipeline_snapshot, &mut |name, file| {
        sha256_file(file).map(|hash| hashes.push((name.display().to_string(), hash)))
    })?;
    Ok(hashes)
}

pub(crate) fn writes(node: &Node, file: &str) -> bool {
    let is_in_directory =
        node.op.directory_writer().is_some_and(|it| Path::new(file).starts_with(it.folder()));
    is_in_directory || files_of([node]).iter().any(|it| it.name == Path::new(file))
}

/// The files that a run would write.
pub(crate) fn outdated(
    request: &BuildRequest<'_>,
    tables: &Tables<'_>,
    pipeline_snapshot: &PipelineSnapshot,
) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for file in files_of(request.nodes.iter().copied()) {
        paths.extend(
            file.in_place(VERSION, request.out, tables)?
                .is_none()
                .then(|| request.out.join(file.name)),
        );
    }
    for directory in OutputDirectory::all(request.nodes.iter().copied(), tables, pipeline_snapshot)
    {
        paths.extend(
            directory.in_place(request.out)?.is_none().then(|| directory.folder(request.out)),
        );
    }
    Ok(paths)
}
