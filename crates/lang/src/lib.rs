//! Loads a pipeline file into a validated graph of nodes, given a registry of ops.

mod braces;
mod declared;
mod document;
mod expr;
mod files;
mod graph;
mod key;
mod mistakes;
mod node;
mod params;
mod part;
mod place;
mod schema;
mod settings;
mod shape;
mod yaml;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use expr::{Binding, Expr, Kind, Operand, Row, Scope, Usage};
pub use files::{Files, normalised, relative};
pub use graph::no_such_column;
pub use key::{Key, Takes};
pub use mistakes::{MAX_COLUMNS, check_width};
pub use node::{Node, OpKind};
pub use params::{Override, Params, is_full_url, is_url, join, paths_in, split_list};
pub use part::{Part, PartKind};
pub use place::{Place, existing};
pub use schema::json_schema;
pub use settings::{Settings, compile_in, parse_type};
pub use shape::*;
pub use yaml::{Body, Entry, Yaml};

use document::Document;
use oraclebuild_core::error::{Error, Result, excerpt};

pub struct Pipeline<Op> {
    pub file: PathBuf,
    pub params: Params,
    /// If a param is overridden twice, the later override wins.
    pub overrides: Vec<Override>,
    pub files: Files,
    /// In dependency order.
    pub nodes: Vec<Node<Op>>,
    default: Vec<String>,
}

impl<Op> Pipeline<Op> {
    pub fn load(
        file: &Path,
        overrides: &[Override],
        registry: &[OpKind<Op>],
        files: Files,
    ) -> Result<Self> {
        Self::load_with(file, |_| Ok(overrides.to_vec()), registry, files)
    }

    /// Like `load`, but `overrides` is a callback that gets the pipeline's param declarations.
    pub fn load_with(
        file: &Path,
        overrides: impl FnOnce(&[Entry]) -> Result<Vec<Override>>,
        registry: &[OpKind<Op>],
        files: Files,
    ) -> Result<Self> {
        if !file.is_file() {
            return Err(Error::usage(format!("there is no pipeline file {}", file.display()))
                .hint("run in the folder that holds it, name it with -f, or start one with `oraclebuild init`"));
        }
        let document = Document::load(file, &files)?;
        if document.nodes.is_empty() {
            return Err(Error::usage(format!("{} has no nodes", file.display()))
                .hint("list them under `nodes:`"));
        }
        let overrides = overrides(&document.params)?;
        let params = Params::new(&document.params, &overrides, &files)?;
        let nodes =
            document.nodes.iter().map(|it| Node::read(it, &params, &document, &files, registry));
        let nodes = graph::link(nodes.collect::<Result<_>>()?)?;
        // A pin must always load, even if its pipeline has mistakes that these checks reject.
        if !files.is_pinned() {
            mistakes::check(&nodes, &document, &params)?;
        }
        params.secret_files().for_each(|it| files.unpublish(it));
        let mut pipeline =
            Self { file: file.into(), overrides, files, params, nodes, default: Vec::new() };
        for item in document.default.as_ref().map_or(&[][..], Yaml::items) {
            let name = item.text()?;
            pipeline.node(&name).map_err(|error| error.within(&item.at))?;
            pipeline.default.push(name);
        }
        Ok(pipeline)
    }

    pub fn node(&self, name: &str) -> Result<&Node<Op>> {
        self.nodes.iter().find(|node| node.shape.name == name).ok_or_else(|| {
            let names = self.nodes.iter().map(|node| &node.shape.name);
            Error::usage(format!("there is no node `{name}`")).suggest(name, names)
        })
    }

    /// The targets and their transitive dependencies, in dependency order. With no targets, uses
    /// the pipeline's `default`, or else every node.
    pub fn needed_for(&self, targets: &[String]) -> Result<Vec<&Node<Op>>> {
        let targets = if targets.is_empty() { &self.default } else { targets };
        let mut wanted = HashSet::new();
        for target in targets {
            wanted.insert(self.node(target)?.shape.name.as_str());
        }
        let mut needed = Vec::new();
        for node in self.nodes.iter().rev() {
            if targets.is_empty() || wanted.contains(node.shape.name.as_str()) {
                wanted.extend(node.shape.needs());
                needed.push(node);
            }
        }
        needed.reverse();
        Ok(needed)
    }
}

/// The names of the params that the file declares. Empty if it does not load as a pipeline.
pub fn params_of(file: &Path) -> Vec<String> {
    let document = Document::load(file, &Files::default()).unwrap_or_default();
    document.params.into_iter().map(|it| it.name).collect()
}

/// A one-line message for an invalid regex. The `regex` crate's own message spans several lines.
pub fn bad_regex(pattern: &str, cause: &impl ToString) -> String {
    let cause = cause.to_string();
    let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
    format!("`{}` is not a regular expression: {cause}", excerpt(pattern, 60))
}
