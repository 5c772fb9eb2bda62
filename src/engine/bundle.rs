//! Outputs that are a folder of files whose names depend on their content.

use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use serde_json::Value as Json;
use tempfile::TempDir;

use super::publish::{output_key, remove_unfinished, unfinished_prefix};
use super::recipe::Recipe;
use super::tables::Tables;
use super::{Node, Table};
use crate::error::{Error, OnFile, Result};
use crate::store::hash_file;
use crate::table::Digest;

pub type Warn<'a> = &'a dyn Fn(&Error);

/// Turns a node's table, and those that it reads, into a folder.
pub trait Bundler: Sync {
    /// Within the output folder.
    fn folder(&self) -> &Path;

    /// Writes into an empty folder, and lists the files in the order in which to put them in place.
    fn fill(&self, from: &Material<'_>, folder: &Path, warn: Warn<'_>) -> Result<Vec<String>>;

    /// The files in `folder` that an earlier run wrote. Any other is the user's, and stays.
    fn earlier(&self, folder: &Path) -> Vec<String>;

    /// What its author should know before sharing it.
    fn warning(&self) -> Option<Error>;
}

/// What a bundle is made from.
pub struct Material<'a> {
    node: &'a Node,
    tables: &'a Tables<'a>,
    recipe: &'a Recipe,
}

/// A file of the pipeline, named by its path from the pipeline's folder.
pub struct RecipeFile {
    pub name: String,
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

impl<'a> Material<'a> {
    pub fn own_table(&self) -> Result<Table<'a>> {
        self.table(&self.node.shape.name)
    }

    pub fn table(&self, node: &str) -> Result<Table<'a>> {
        self.tables.table(node)
    }

    /// `pipeline`, `params` and `set`, with no secret and no folder of this machine.
    pub fn recipe_settings(&self) -> Json {
        self.recipe.settings()
    }

    pub fn recipe_files(&self) -> Result<Vec<RecipeFile>> {
        let file = |(name, digest): (&String, &Digest)| {
            let (bytes, is_executable) =
                (self.tables.store.get(digest)?, self.recipe.is_executable(name));
            Ok(RecipeFile { name: name.clone(), bytes, is_executable })
        };
        self.recipe.kept_files().map(file).collect()
    }
}

pub(super) struct Bundle<'a> {
    bundler: &'a dyn Bundler,
    material: Material<'a>,
}

/// A bundle's files, finished but not yet in place.
pub(super) struct Staged<'a> {
    bundler: &'a dyn Bundler,
    folder: PathBuf,
    /// `None` if those in place are right.
    finished: Option<TempDir>,
    names: Vec<String>,
}

impl<'a> Bundle<'a> {
    pub fn all(
        nodes: impl IntoIterator<Item = &'a Node>,
        tables: &'a Tables<'a>,
        recipe: &'a Recipe,
    ) -> impl Iterator<Item = Self> {
        nodes.into_iter().filter_map(move |node| {
            Some(Self { bundler: node.op.bundler()?, material: Material { node, tables, recipe } })
        })
    }

    pub fn folder(&self, out: &Path) -> PathBuf {
        out.join(self.bundler.folder())
    }

    /// The key under which its files' names and digests are remembered.
    fn key(&self) -> Result<Digest> {
        let Material { node, tables, recipe } = self.material;
        let nodes = [&[&*node.shape.name][..], &node.shape.needs()].concat();
        output_key(&serde_json::to_vec(recipe).map_err(Error::failed)?, &nodes, tables)
    }

    /// Its files, if all are in place and right.
    pub fn in_place(&self, out: &Path) -> Result<Option<Vec<String>>> {
        let (store, folder) = (self.material.tables.store, self.folder(out));
        let listed: Option<Vec<(String, Digest)>> = store.recall_json(&self.key()?)?;
        let is_right = |(name, digest): &(String, Digest)| {
            store.file_digest(&folder.join(name)).is_ok_and(|it| it.0 == *digest)
        };
        let listed = listed.filter(|it| it.iter().all(is_right));
        Ok(listed.map(|it| it.into_iter().map(|(name, _)| name).collect()))
    }

    fn fill(&self, folder: &Path, warn: Warn<'_>) -> Result<Vec<String>> {
        let names = self.bundler.fill(&self.material, folder, warn);
        names.map_err(|error| error.within(&self.material.node.shape.name))
    }

    pub fn stage(self, out: &Path, warn: Warn<'_>) -> Result<Staged<'a>> {
        let (bundler, folder) = (self.bundler, self.folder(out));
        if let Some(names) = self.in_place(out)? {
            return Ok(Staged { bundler, folder, finished: None, names });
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
            listed.push((name, hash_file(&path)?));
        }
        self.material.tables.store.remember_json(&self.key()?, &listed)?;
        Ok(Staged { bundler, folder, finished: Some(finished), names })
    }

    /// The sha256 of each file, by writing all afresh.
    pub fn hashes(&self) -> Result<Vec<(String, String)>> {
        let scratch = self.material.tables.store.scratch();
        let folder = tempfile::tempdir_in(&scratch).on_file("write to", &scratch)?;
        let hash = |name: String| {
            let hash = crate::store::sha256_file(&folder.path().join(&name))?;
            Ok((self.bundler.folder().join(name).display().to_string(), hash))
        };
        self.fill(folder.path(), &|_| ())?.into_iter().map(hash).collect()
    }
}

/// Keeps a file that the user wrote or edited, under a name that is free.
fn set_aside(path: &Path, warn: Warn<'_>) -> Result<()> {
    let mut names = (1..).map(|number| path.with_added_extension(format!("{number}.bak")));
    let free = names.find(|it| !it.exists()).unwrap_or_default();
    fs::rename(path, &free).on_file("write", &free)?;
    let cause =
        format!("{} was not as a run had left it, and is now {}", path.display(), free.display());
    warn(&Error::failed(cause).hint("put your words in the pipeline's node, where they last"));
    Ok(())
}

impl Staged<'_> {
    /// File by file, so that a user's own files in the folder, such as `.git`, stay.
    pub fn put_in_place(self, warn: Warn<'_>) -> Result<Vec<PathBuf>> {
        let earlier = self.bundler.earlier(&self.folder);
        let paths: Vec<PathBuf> = self.names.iter().map(|it| self.folder.join(it)).collect();
        if let Some(finished) = &self.finished {
            for (name, path) in self.names.iter().zip(&paths) {
                let is_other =
                    || hash_file(path).ok() != hash_file(&finished.path().join(name)).ok();
                if path.exists() && !earlier.contains(name) && is_other() {
                    set_aside(path, warn)?;
                }
                let made = path.parent().map_or(Ok(()), fs::create_dir_all);
                made.and_then(|()| fs::rename(finished.path().join(name), path))
                    .on_file("write", path)?;
            }
        }
        for name in earlier.iter().filter(|it| !self.names.contains(it)).map(Path::new) {
            if name.components().all(|it| matches!(it, Component::Normal(_))) {
                let path = self.folder.join(name);
                fs::remove_file(&path).on_file("remove", &path)?;
                // Only an empty folder goes.
                let mut above = path.ancestors().skip(1).take_while(|it| *it != self.folder);
                above.try_for_each(fs::remove_dir).ok();
            }
        }
        remove_unfinished(&self.folder);
        Ok(paths)
    }
}
