//! The top level of a pipeline file, merged with the files that it includes.

use std::path::{Path, PathBuf};

use crate::files::Files;
use crate::key::{Key, Takes};
use crate::params;
use crate::place::{Place, existing};
use crate::yaml::{Entry, Yaml};
use oraclebuild_core::error::Result;

pub const VERSION: usize = 1;
const PARAM: Takes = Takes::Either(&[
    Takes::Some(&Takes::Text),
    Takes::List(&Takes::Any),
    Takes::Record(&params::KEYS),
]);
pub const KEYS: [Key; 7] = [
    Key::new("version", Takes::Count, "The format of this file: 1."),
    Key::new("doc", Takes::Text, "A description."),
    Key::new("params", Takes::Named(&PARAM), "Values that `--set NAME=VALUE` can change."),
    Key::new("models", Takes::Named(&Takes::Any), "Prices and settings, by PROVIDER:MODEL."),
    Key::new("nodes", Takes::Named(&Takes::Any), "The phases, in any order."),
    Key::new("include", Takes::TEXTS, "Files whose nodes and params are merged in."),
    Key::new("default", Takes::TEXTS, "What a bare `run` builds. Without it, everything."),
];

#[derive(Default)]
pub struct Document {
    pub params: Vec<Entry>,
    pub models: Vec<Entry>,
    pub nodes: Vec<Entry>,
    /// The outermost file's `default`.
    pub default: Option<Yaml>,
    merged: Vec<PathBuf>,
}

impl Document {
    pub fn load(path: &Path, files: &Files) -> Result<Self> {
        let mut document = Self::default();
        document.default = document.merge(path, files)?;
        Ok(document)
    }

    /// Merges a file and its includes, and returns its `default`. Each file is merged only once,
    /// however often it is included.
    fn merge(&mut self, path: &Path, files: &Files) -> Result<Option<Yaml>> {
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        if self.merged.contains(&real) {
            return Ok(None);
        }
        self.merged.push(real);
        let file = files.yaml(path)?;
        file.allow_keys(&KEYS, "a pipeline")?;
        if let Some(version) = file.get("version").filter(|it| it.count().ok() != Some(VERSION)) {
            return Err(version
                .expected("version 1")
                .hint("a later version needs a later oraclebuild"));
        }
        for item in file.get("include").map_or(&[][..], Yaml::items) {
            let place = Place {
                written: item.text()?,
                folder: item.at.folder().into(),
                at: item.at.clone(),
            };
            self.merge(&existing(&place)?, files)?;
        }
        let entries = |key: &str| file.get(key).map_or(Ok(&[][..]), Yaml::entries);
        for model in entries("models")? {
            model.value.entries()?;
            self.models.push(model.clone());
        }
        // A param in the including file overrides one of the same name from an included file.
        for param in entries("params")? {
            self.params.retain(|known| known.name != param.name);
            self.params.push(param.clone());
        }
        for node in entries("nodes")? {
            if let Some(Entry { name, at, .. }) = self.nodes.iter().find(|it| it.name == node.name)
            {
                return Err(node
                    .at
                    .error(format!("there is already a node `{name}`, at {at}"))
                    .hint("rename one"));
            }
            self.nodes.push(node.clone());
        }
        Ok(file.get("default").cloned())
    }
}
