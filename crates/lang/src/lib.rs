//! Loads a pipeline file into a validated graph of nodes, given a registry of ops.

mod arguments;
mod braces;
mod declared;
mod definitions;
mod document;
mod explanation;
mod expr;
mod files;
mod graph;
mod key;
mod mistakes;
mod node;
mod params;
mod part;
mod patterns;
mod place;
mod schema;
mod settings;
mod shape;
mod yaml;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use document::Phase;
pub use explanation::{EVIDENCE, Explanation};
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
use node::Loading;
use oraclebuild_core::error::{Error, Result, collect_all, excerpt};

pub struct Pipeline<Op> {
    pub file: PathBuf,
    pub params: Params,
    /// If a param is overridden twice, the later override wins.
    pub overrides: Vec<Override>,
    pub files: Files,
    /// In dependency order.
    pub nodes: Vec<Node<Op>>,
    pub phases: Vec<Phase>,
    /// The nodes whose rows `run` counts at its end, each after its description.
    pub funnel: Vec<(String, String)>,
    pub explanations: Vec<Explanation>,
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
        let (document, merged) = Document::load(file, &files);
        if document.nodes.is_empty() {
            merged?;
            return Err(Error::usage(format!("{} has no nodes", file.display()))
                .hint("list them under `nodes:`"));
        }
        // Mistakes in these would show again in every node that uses them, so loading ends here.
        let overrides = merged.clone().and_then(|()| overrides(&document.params));
        let params = overrides.clone().and_then(|it| Params::new(&document.params, &it, &files));
        let names = definitions::shared_names(&document);
        let defaults = document.defaults.iter().map(|it| node::check_defaults(it, registry));
        collect_all(defaults.chain([outcome(&params), outcome(&names)]))?;
        let (overrides, params, names) = (overrides?, params?, names?);

        let loading =
            Loading { params: &params, document: &document, files: &files, names: &names };
        let nodes = (0..document.nodes.len()).map(|at| Node::read(at, &loading, registry));
        let nodes = graph::link(document.nodes.iter().map(|it| &*it.name).zip(nodes).collect())?;
        let top = |key: &str| document.top.as_ref().and_then(|it| it.get(key));
        let node_named = |item: &Yaml| {
            let name = item.text()?;
            let known = || nodes.iter().map(|it| &it.shape.name);
            let unknown =
                || item.at.error(format!("there is no node `{name}`")).suggest(&name, known());
            known().find(|it| **it == name).cloned().ok_or_else(unknown)
        };
        let default =
            collect_all(top("default").map_or(&[][..], Yaml::items).iter().map(node_named));
        let funnel = top("funnel").map_or(Ok(&[][..]), Yaml::entries)?;
        let funnel =
            collect_all(funnel.iter().map(|it| Ok((it.name.clone(), node_named(&it.value)?))));
        let templates = top("why").map_or(&[][..], Yaml::items).iter();
        let explanations = collect_all(templates.map(|it| Explanation::read(it, &loading, &nodes)));
        // A pin must load even if it has mistakes that were not refused when it was made.
        let mistakes =
            if files.is_pinned() { Ok(()) } else { mistakes::check(&nodes, &document, &params) };
        collect_all([outcome(&default), outcome(&funnel), outcome(&explanations), mistakes])?;

        params.secret_files().for_each(|it| files.unpublish(it));
        let (default, funnel, explanations) = (default?, funnel?, explanations?);
        Ok(Self {
            file: file.into(),
            overrides,
            files,
            params,
            nodes,
            phases: document.phases,
            funnel,
            explanations,
            default,
        })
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
            // A phase stands for all its nodes, unless a node has the same name.
            let of_phase = self.nodes.iter().filter(|it| it.phase.as_ref() == Some(target));
            match self.node(target) {
                Ok(node) => _ = wanted.insert(node.shape.name.as_str()),
                Err(_) if of_phase.clone().next().is_some() => {
                    wanted.extend(of_phase.map(|it| &*it.shape.name))
                }
                Err(error) => return Err(error),
            }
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
    let (document, _) = Document::load(file, &Files::default());
    document.params.into_iter().map(|it| it.name).collect()
}

/// A one-line message for an invalid regex. The `regex` crate's own message spans several lines.
pub fn bad_regex(pattern: &str, cause: &impl ToString) -> String {
    let cause = cause.to_string();
    let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
    format!("`{}` is not a regular expression: {cause}", excerpt(pattern, 60))
}

fn outcome<T>(result: &Result<T>) -> Result<()> {
    result.as_ref().map(drop).map_err(Error::clone)
}
