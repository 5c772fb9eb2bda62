//! Writes the output files under other names, so that all are finished before any is put in place.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tempfile::{NamedTempFile, TempDir};

use crate::build::keys::key;
use crate::build::run::Job;
use crate::lineage::pipeline_snapshot::Recipe;
use crate::op::directory::{Bundle, Warn};
use crate::op::row::{Node, Publisher};
use crate::store::{hash_file, sha256_file, write_durably};
use crate::table::tables::Tables;
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::table::{Digest, Encoder};
use oraclebuild_lang::{KEY, Part};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const FIRST_RELEASE: &str = "0.1.0";
const UNFINISHED_PREFIX: &str = ".oraclebuild-";
/// The folder within the output folder that alone may hold private columns.
pub const PRIVATE_FOLDER: &str = "private";

/// Output files that are finished, and not yet in place.
#[derive(Default)]
pub(crate) struct Staged {
    /// In the order in which to put them in place.
    pub files: Vec<StagedFile>,
    /// The files and folders beside which a killed run may have left unfinished ones.
    pub places: Vec<PathBuf>,
    pub temporaries: Vec<NamedTempFile>,
    pub folders: Vec<TempDir>,
}

pub(crate) struct StagedFile {
    pub node: String,
    /// Within the output folder.
    pub name: String,
    pub digest: Digest,
    /// Where it lies, unless the file in place is already right.
    pub finished: Option<PathBuf>,
}

impl Staged {
    pub fn add(&mut self, node: &str, name: &Path, digest: Digest, finished: Option<PathBuf>) {
        self.files.push(StagedFile {
            node: node.into(),
            name: name.display().to_string(),
            digest,
            finished,
        });
    }

    pub fn extend(&mut self, more: Self) {
        self.files.extend(more.files);
        self.places.extend(more.places);
        self.temporaries.extend(more.temporaries);
        self.folders.extend(more.folders);
    }

    /// A single file, which `write` fills.
    pub fn of_file(
        node: &str,
        name: &Path,
        out: &Path,
        write: impl FnOnce(&mut fs::File) -> Result<()>,
    ) -> Result<Self> {
        let path = out.join(name);
        if path.is_dir() {
            return Err("it is a folder").on_file("write", &path);
        }
        let folder = path.parent().unwrap_or(out);
        fs::create_dir_all(folder).on_file("create", folder)?;
        if name.starts_with(PRIVATE_FOLDER) {
            let ignore = out.join(PRIVATE_FOLDER).join(".gitignore");
            if !fs::read(&ignore).is_ok_and(|it| it == b"*\n") {
                write_durably(&ignore, b"*\n")?;
            }
        }
        let mut file = (tempfile::Builder::new().prefix(&unfinished_prefix(&path)))
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(folder)
            .on_file("write to", folder)?;
        write(file.as_file_mut())?;
        file.as_file().sync_all().on_file("write", &path)?;
        let mut staged = Self { places: vec![path], ..Self::default() };
        staged.add(node, name, hash_file(file.path())?, Some(file.path().into()));
        staged.temporaries.push(file);
        Ok(staged)
    }
}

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
pub(crate) fn check_distinct(job: &Job<'_>) -> Result<()> {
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

/// The files of these nodes.
pub(crate) fn stage(
    nodes: &[&Node],
    out: &Path,
    tables: &Tables<'_>,
    recipe: &Recipe,
    warn: Warn<'_>,
) -> Result<Staged> {
    let files = files_of(nodes.iter().copied());
    let files = files
        .par_iter()
        .map(|it| it.stage(out, tables).map_err(|error| error.within(&it.node.shape.name)));
    let mut staged = Staged::default();
    files.collect::<Result<Vec<_>>>()?.into_iter().for_each(|it| staged.extend(it));
    for bundle in Bundle::all(nodes.iter().copied(), tables, recipe) {
        staged.extend(bundle.stage(out, warn)?);
    }
    Ok(staged)
}

/// The key of an output that follows from `what` and from these nodes' tables.
pub(crate) fn output_key(what: &[u8], nodes: &[&str], tables: &Tables<'_>) -> Result<Digest> {
    key_as_of(VERSION, what, nodes, tables)
}

fn key_as_of(version: &str, what: &[u8], nodes: &[&str], tables: &Tables<'_>) -> Result<Digest> {
    let mut content = Encoder::default();
    content.bytes(version).bytes(what);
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
    fn key(&self, version: &str, tables: &Tables<'_>) -> Result<Digest> {
        key_as_of(
            version,
            self.name.as_os_str().as_encoded_bytes(),
            &[&self.node.shape.name],
            tables,
        )
    }

    /// The digest of the file in place, if that version of the program wrote it from these tables.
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

/// The node's single files, each with its digest if it lies in `out` as the first release wrote it from these tables.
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

/// Writes each of the node's files afresh, and visits it with its name within the output folder.
pub(crate) fn each_file(
    node: &Node,
    tables: &Tables<'_>,
    recipe: &Recipe,
    visit: &mut dyn FnMut(&Path, &Path) -> Result<()>,
) -> Result<()> {
    Bundle::all([node], tables, recipe).try_for_each(|it| it.each_file(visit))?;
    let scratch = tables.store.scratch();
    files_of([node]).into_iter().try_for_each(|OutputFile { publisher, name, .. }| {
        let mut file = NamedTempFile::new_in(&scratch).on_file("write to", &scratch)?;
        publisher.write(&name, tables.table(&node.shape.name)?, file.as_file_mut())?;
        visit(&name, file.path())
    })
}

/// The sha256 of each file that the node writes, by writing it afresh.
pub(crate) fn hashes(
    node: &Node,
    tables: &Tables<'_>,
    recipe: &Recipe,
) -> Result<Vec<(String, String)>> {
    let mut hashes = Vec::new();
    each_file(node, tables, recipe, &mut |name, file| {
        sha256_file(file).map(|hash| hashes.push((name.display().to_string(), hash)))
    })?;
    Ok(hashes)
}

pub(crate) fn writes(node: &Node, file: &str) -> bool {
    let is_bundled = node.op.bundler().is_some_and(|it| Path::new(file).starts_with(it.folder()));
    is_bundled || files_of([node]).iter().any(|it| it.name == Path::new(file))
}

/// The files that a run would write.
pub(crate) fn outdated(
    job: &Job<'_>,
    tables: &Tables<'_>,
    recipe: &Recipe,
) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for file in files_of(job.nodes.iter().copied()) {
        paths.extend(
            file.in_place(VERSION, job.out, tables)?.is_none().then(|| job.out.join(file.name)),
        );
    }
    for bundle in Bundle::all(job.nodes.iter().copied(), tables, recipe) {
        paths.extend(bundle.in_place(job.out)?.is_none().then(|| bundle.folder(job.out)));
    }
    Ok(paths)
}

pub(crate) fn unfinished_prefix(path: &Path) -> String {
    let name = Digest::of(path.file_name().unwrap_or_default().as_encoded_bytes());
    format!("{UNFINISHED_PREFIX}{:016x}-", name.number())
}

/// Removes what a killed run left of this file or folder.
pub(crate) fn remove_unfinished(path: &Path) {
    let prefix = unfinished_prefix(path);
    for entry in path.parent().and_then(|it| it.read_dir().ok()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())).ok();
        }
    }
}
