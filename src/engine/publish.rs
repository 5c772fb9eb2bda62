//! Writes the output files. All are finished under other names before any is put in place.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tempfile::NamedTempFile;

use super::bundle::Bundle;
use super::keys::key;
use super::recipe::Recipe;
use super::tables::Tables;
use super::{Cx, Job, Node, Publisher, stop_if_interrupted};
use crate::error::{Error, OnFile, Result};
use crate::pipeline::{KEY, Part};
use crate::store::{hash_file, sha256_file, write_durably};
use crate::table::{Digest, Encoder};

const UNFINISHED_PREFIX: &str = ".oraclebuild-";
/// The folder within the output folder that alone may hold private columns.
pub const PRIVATE_FOLDER: &str = "private";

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
pub(super) fn check_distinct(job: &Job<'_>) -> Result<()> {
    let mut written: Vec<(PathBuf, &Node)> = Vec::new();
    for node in &job.pipeline.nodes {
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

pub(super) fn publish(
    job: &Job<'_>,
    tables: &Tables<'_>,
    recipe: &Recipe,
    cx: &Cx<'_>,
) -> Result<Vec<PathBuf>> {
    let files = files_of(job.nodes.iter().copied());
    let staged = files.par_iter().map(|file| {
        stage(file, job.out, tables).map_err(|error| error.within(&file.node.shape.name))
    });
    let staged = staged.collect::<Result<Vec<_>>>()?;
    let bundles = Bundle::all(job.nodes.iter().copied(), tables, recipe);
    let warn = |warning: &Error| cx.observer.warn(warning);
    let bundles = bundles.map(|it| it.stage(job.out, &warn)).collect::<Result<Vec<_>>>()?;
    stop_if_interrupted()?;
    let mut paths: Vec<PathBuf> = files.iter().map(|file| job.out.join(&file.name)).collect();
    for (path, finished) in paths.iter().zip(staged) {
        finished.map(|file| file.persist(path).on_file("write", path)).transpose()?;
    }
    for path in &paths {
        remove_unfinished(path);
    }
    for bundle in bundles {
        paths.extend(bundle.put_in_place(&warn)?);
    }
    Ok(paths)
}

/// Files of an earlier run that this one did not bring up to date, though it built their nodes.
pub(super) fn left_over(job: &Job<'_>) -> Vec<PathBuf> {
    let publishers = job.nodes.iter().filter_map(|it| it.op.publisher());
    publishers
        .flat_map(|it| it.withheld())
        .map(|it| job.out.join(it))
        .filter(|it| it.exists())
        .collect()
}

/// The key of an output that follows from `what` and from these nodes' tables.
pub(super) fn output_key(what: &[u8], nodes: &[&str], tables: &Tables<'_>) -> Result<Digest> {
    let mut content = Encoder::default();
    content.bytes(env!("CARGO_PKG_VERSION")).bytes(what);
    for node in nodes {
        let built = tables.get(node)?;
        content.bytes(serde_json::to_vec(&built.shape).map_err(Error::failed)?);
        // The rows' keys lie in the node that made them.
        for (shard, root) in built.shards.iter().zip(&tables.get(&built.shape.space)?.shards) {
            content.digest(&shard.object).digest(&root.columns.digest(KEY).unwrap_or_default());
        }
    }
    Ok(key([&Part::named("output".into(), content.finish())]))
}

impl OutputFile<'_> {
    /// The key under which the file's digest is remembered.
    fn key(&self, tables: &Tables<'_>) -> Result<Digest> {
        output_key(self.name.as_os_str().as_encoded_bytes(), &[&self.node.shape.name], tables)
    }

    fn is_up_to_date(&self, out: &Path, tables: &Tables<'_>) -> Result<bool> {
        let expected = tables.store.recall(&self.key(tables)?)?;
        Ok(expected.is_some_and(|it| {
            tables.store.file_digest(&out.join(&self.name)).is_ok_and(|(found, _)| *it == found.0)
        }))
    }
}

/// The sha256 of each file that the node writes, by writing it afresh.
pub(super) fn hashes(
    node: &Node,
    tables: &Tables<'_>,
    recipe: &Recipe,
) -> Result<Vec<(String, String)>> {
    if let Some(bundle) = Bundle::all([node], tables, recipe).next() {
        return bundle.hashes();
    }
    let scratch = tables.store.scratch();
    let hash = |OutputFile { publisher, name, .. }: OutputFile<'_>| {
        let mut file = NamedTempFile::new_in(&scratch).on_file("write to", &scratch)?;
        publisher.write(&name, tables.table(&node.shape.name)?, file.as_file_mut())?;
        Ok((name.display().to_string(), sha256_file(file.path())?))
    };
    files_of([node]).into_iter().map(hash).collect()
}

pub(super) fn writes(node: &Node, file: &str) -> bool {
    let is_bundled = node.op.bundler().is_some_and(|it| Path::new(file).starts_with(it.folder()));
    is_bundled || files_of([node]).iter().any(|it| it.name == Path::new(file))
}

/// The files that a run would write.
pub(super) fn outdated(
    job: &Job<'_>,
    tables: &Tables<'_>,
    recipe: &Recipe,
) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for file in files_of(job.nodes.iter().copied()) {
        paths.extend((!file.is_up_to_date(job.out, tables)?).then(|| job.out.join(file.name)));
    }
    for bundle in Bundle::all(job.nodes.iter().copied(), tables, recipe) {
        paths.extend(bundle.in_place(job.out)?.is_none().then(|| bundle.folder(job.out)));
    }
    Ok(paths)
}

/// The finished file, unless the one in place is already right.
fn stage(file: &OutputFile<'_>, out: &Path, tables: &Tables<'_>) -> Result<Option<NamedTempFile>> {
    if file.is_up_to_date(out, tables)? {
        return Ok(None);
    }
    let path = out.join(&file.name);
    if path.is_dir() {
        return Err("it is a folder").on_file("write", &path);
    }
    let folder = path.parent().unwrap_or(out);
    fs::create_dir_all(folder).on_file("create", folder)?;
    if file.name.starts_with(PRIVATE_FOLDER) {
        let ignore = out.join(PRIVATE_FOLDER).join(".gitignore");
        if !fs::read(&ignore).is_ok_and(|it| it == b"*\n") {
            write_durably(&ignore, b"*\n")?;
        }
    }
    let mut staged = (tempfile::Builder::new().prefix(&unfinished_prefix(&path)))
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .on_file("write to", folder)?;
    file.publisher.write(&file.name, tables.table(&file.node.shape.name)?, staged.as_file_mut())?;
    staged.as_file().sync_all().on_file("write", &path)?;
    tables.store.remember(&file.key(tables)?, &hash_file(staged.path())?.0)?;
    Ok((!file.is_up_to_date(out, tables)?).then_some(staged))
}

pub(super) fn unfinished_prefix(path: &Path) -> String {
    let name = Digest::of(path.file_name().unwrap_or_default().as_encoded_bytes());
    format!("{UNFINISHED_PREFIX}{:016x}-", name.number())
}

/// Removes what a killed run left of this file or folder.
pub(super) fn remove_unfinished(path: &Path) {
    let prefix = unfinished_prefix(path);
    for entry in path.parent().and_then(|it| it.read_dir().ok()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())).ok();
        }
    }
}
