//! Outputs that are a folder of files whose names depend on their content.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::row::Node;
use crate::lineage::pipeline_snapshot::Recipe;
use crate::output::publish::{Staged, output_key, unfinished_prefix};
use crate::store::hash_file;
use crate::table::reader::Table;
use crate::table::tables::Tables;
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::table::Digest;

pub type Warn<'a> = &'a dyn Fn(&Error);

/// Turns a node's table, and those that it reads, into a folder.
pub trait Bundler: Sync {
    /// Within the output folder.
    fn folder(&self) -> &Path;

    /// Writes into an empty folder, and lists the files in the order in which to put them in place.
    fn fill(&self, from: &Material<'_>, folder: &Path, warn: Warn<'_>) -> Result<Vec<String>>;

    /// The files in `folder` that an earlier run wrote. Any other is the user's, and stays.
    fn earlier(&self, folder: &Path) -> Vec<String>;

    /// The params that were given a value for those files.
    fn earlier_params(&self, folder: &Path) -> Vec<String>;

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
        let mut settings = self.recipe.settings();
        for (name, digest) in self.recipe.withheld_files() {
            settings["unpublished"][name] = digest.to_string().into();
        }
        settings
    }

    pub fn recipe_files(&self) -> Result<Vec<RecipeFile>> {
        self.recipe.refusal.clone().map_or(Ok(()), Err)?;
        let file = |(name, digest): (&String, &Digest)| {
            let (bytes, is_executable) =
                (self.tables.store.get(digest)?, self.recipe.is_executable(name));
            Ok(RecipeFile { name: name.clone(), bytes, is_executable })
        };
        self.recipe.published_files().map(file).collect()
    }
}

pub(crate) struct Bundle<'a> {
    bundler: &'a dyn Bundler,
    material: Material<'a>,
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
    pub fn in_place(&self, out: &Path) -> Result<Option<Vec<(String, Digest)>>> {
        let (store, folder) = (self.material.tables.store, self.folder(out));
        let listed: Option<Vec<(String, Digest)>> = store.recall_json(&self.key()?)?;
        let is_right = |(name, digest): &(String, Digest)| {
            store.file_digest(&folder.join(name)).is_ok_and(|it| it.0 == *digest)
        };
        Ok(listed.filter(|it| it.iter().all(is_right)))
    }

    fn fill(&self, folder: &Path, warn: Warn<'_>) -> Result<Vec<String>> {
        let names = self.bundler.fill(&self.material, folder, warn);
        names.map_err(|error| error.within(&self.material.node.shape.name))
    }

    pub fn stage(self, out: &Path, warn: Warn<'_>) -> Result<Staged> {
        let (node, within, folder) =
            (&self.material.node.shape.name, self.bundler.folder(), self.folder(out));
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
        self.material.tables.store.remember_json(&self.key()?, &listed)?;
        staged.folders.push(finished);
        Ok(staged)
    }

    /// Writes every file afresh, and visits each by its name within the output folder.
    pub fn each_file(&self, visit: &mut dyn FnMut(&Path, &Path) -> Result<()>) -> Result<()> {
        let scratch = self.material.tables.store.scratch();
        let folder = tempfile::tempdir_in(&scratch).on_file("write to", &scratch)?;
        let names = self.fill(folder.path(), &|_| ())?;
        names
            .iter()
            .try_for_each(|it| visit(&self.bundler.folder().join(it), &folder.path().join(it)))
    }
}
