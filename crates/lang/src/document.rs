//! The top level of a pipeline file, merged with its phases and the files that it includes.

use std::path::{Path, PathBuf};

use crate::files::Files;
use crate::key::{Key, Takes};
use crate::place::{Place, existing};
use crate::yaml::{Body, Entry, Yaml};
use crate::{arguments, params, patterns};
use oraclebuild_core::error::{Location, Result, collect_all};

pub const VERSION: usize = 1;
/// Files that each use the next one twice would otherwise take exponential time.
const MAX_PHASE_FILES: usize = 1000;
const MAX_PHASE_DEPTH: usize = 4;
const PARAM: Takes = Takes::Either(&[
    Takes::Some(&Takes::Text),
    Takes::List(&Takes::Any),
    Takes::Record(&params::KEYS),
]);
const PATTERN: Takes = Takes::Either(&[Takes::TEXTS, Takes::Record(&patterns::KEYS)]);
const NODES: Key = Key::new("nodes", Takes::Named(&Takes::Any), "The nodes, in any order.");
const PHASE_KEYS: [Key; 4] = [
    Key::new("doc", Takes::Text, "What the phase does, in a sentence."),
    Key::new("file", Takes::Text, "The file that holds its nodes."),
    Key::new("with", Takes::Named(&Takes::Any), "A value for each of the file's `args`."),
    NODES,
];
pub const KEYS: [Key; 14] = [
    Key::new("version", Takes::Count, "The format of this file: 1."),
    Key::new("doc", Takes::Text, "A description."),
    Key::new("params", Takes::Named(&PARAM), "Values that `--set NAME=VALUE` can change."),
    Key::new("models", Takes::Named(&Takes::Any), "Prices and settings, by PROVIDER:MODEL."),
    Key::new("phases", Takes::Named(&Takes::Record(&PHASE_KEYS)), "Named groups of nodes."),
    Key::new(
        "args",
        Takes::Named(&Takes::Record(&arguments::KEYS)),
        "What a phase's `with` gives to this file.",
    ),
    Key::new(
        "define",
        Takes::Named(&Takes::Expr),
        "Named expressions, which any expression can use.",
    ),
    Key::new(
        "defaults",
        Takes::Named(&Takes::Named(&Takes::Any)),
        "For each op, settings that its nodes have unless they give their own.",
    ),
    Key::new(
        "patterns",
        Takes::Either(&[Takes::Text, Takes::Named(&PATTERN)]),
        "Named regular expressions, or a file of them.",
    ),
    NODES,
    Key::new("include", Takes::TEXTS, "Files whose nodes and params are merged in."),
    Key::new("default", Takes::TEXTS, "What a bare `run` builds. Without it, everything."),
    Key::new(
        "funnel",
        Takes::Named(&Takes::Text),
        "The nodes whose rows `run` counts at its end, each under a description.",
    ),
    Key::new("why", Takes::TEXTS, "Template files for what `why` prints, one for each source."),
];

/// A named group of nodes. It shapes what the commands print, and enters no cache key.
#[derive(Clone)]
pub struct Phase {
    pub name: String,
    pub doc: String,
}

/// What a node or a definition takes from the files that led to it.
#[derive(Clone, Default)]
pub struct Surroundings {
    pub phase: Option<String>,
    pub arguments: Vec<Entry>,
    /// The arguments of each phase around this one, outermost first.
    pub outer_arguments: Vec<Vec<Entry>>,
    /// By op, outermost first.
    defaults: Vec<Entry>,
}

#[derive(Default)]
pub struct Document {
    pub params: Vec<Entry>,
    pub models: Vec<Entry>,
    pub phases: Vec<Phase>,
    /// With their defaults and arguments filled in.
    pub nodes: Vec<Entry>,
    /// One for each node.
    pub surroundings: Vec<Surroundings>,
    pub definitions: Vec<(Entry, Surroundings)>,
    pub patterns: Vec<Entry>,
    /// Every entry of every `defaults`, to be checked against the ops.
    pub defaults: Vec<Entry>,
    /// The outermost file.
    pub top: Option<Yaml>,
    merged: Vec<PathBuf>,
    /// The files of the phases that are being merged, outermost first.
    open: Vec<PathBuf>,
    phase_files: usize,
}

pub fn file_named_by(item: &Yaml) -> Result<PathBuf> {
    existing(&Place { written: item.text()?, folder: item.at.folder().into(), at: item.at.clone() })
}

pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn check_unique<'a>(
    new: &Entry,
    noun: &str,
    mut known: impl Iterator<Item = &'a Entry>,
) -> Result<()> {
    known.find(|it| it.name == new.name).map_or(Ok(()), |Entry { name, at, .. }| {
        Err(new.at.error(format!("there is already a {noun} `{name}`, at {at}")).hint("rename one"))
    })
}

impl Document {
    /// Also gives the file's mistakes. The document then holds all that could be read.
    pub fn load(path: &Path, files: &Files) -> (Self, Result<()>) {
        let mut document = Self::default();
        let merged = document.include(path, &Surroundings::default(), files);
        (document, merged)
    }

    /// A file is included only once, however often it is named.
    fn include(&mut self, path: &Path, outer: &Surroundings, files: &Files) -> Result<()> {
        if self.merged.contains(&real(path)) {
            return Ok(());
        }
        self.merged.push(real(path));
        let file = files.yaml(path)?;
        self.top.get_or_insert_with(|| file.clone());
        self.merge(&file, outer, files)
    }

    fn merge(&mut self, file: &Yaml, outer: &Surroundings, files: &Files) -> Result<()> {
        if let Some(version) = file.get("version").filter(|it| it.count().ok() != Some(VERSION)) {
            return Err(version
                .expected("version 1")
                .hint("a later version needs a later oraclebuild"));
        }
        let mut results = vec![file.allow_keys(&KEYS, "a pipeline")];
        let (file, mut own) = (&arguments::fill(file, &outer.arguments)?, outer.clone());
        own.defaults.extend_from_slice(file.section("defaults")?);
        self.defaults.extend_from_slice(file.section("defaults")?);
        for item in file.get("include").map_or(&[][..], Yaml::items) {
            results.push(file_named_by(item).and_then(|path| self.include(&path, &own, files)));
        }
        results.extend(file.section("phases")?.iter().map(|it| self.add_phase(it, &own, files)));
        results.push(self.add_patterns(file, files));
        for model in file.section("models")? {
            results.push(model.value.entries().map(|_| self.models.push(model.clone())));
        }
        // A param in the including file overrides one of the same name from an included file.
        for param in file.section("params")? {
            self.params.retain(|known| known.name != param.name);
            self.params.push(param.clone());
        }
        self.definitions.extend(file.section("define")?.iter().map(|it| (it.clone(), own.clone())));
        results.extend(file.section("nodes")?.iter().map(|it| self.add_node(it, &own)));
        collect_all(results).map(drop)
    }

    fn add_phase(
        &mut self,
        Entry { name, at, value }: &Entry,
        outer: &Surroundings,
        files: &Files,
    ) -> Result<()> {
        value.allow_keys(&PHASE_KEYS, "a phase")?;
        if name.is_empty()
            || !name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
        {
            return Err(at
                .error(format!("`{name}` cannot be the name of a phase"))
                .hint("use letters, digits, `_` and `-`"));
        }
        if self.phases.iter().any(|it| it.name == *name) {
            return Err(at.error(format!("there is already a phase `{name}`")).hint("rename one"));
        }
        let path = value.get("file").map(file_named_by).transpose()?;
        let file = path.as_ref().map(|it| files.yaml(it)).transpose()?;
        let declared = file.as_ref().and_then(|it| it.get("args"));
        let own = Surroundings {
            phase: outer.phase.clone().or(Some(name.clone())),
            arguments: arguments::bind(declared, value.section("with")?, at)?,
            outer_arguments: [&outer.outer_arguments[..], std::slice::from_ref(&outer.arguments)]
                .concat(),
            defaults: outer.defaults.clone(),
        };
        let doc = value.get("doc").or(file.as_ref().and_then(|it| it.get("doc")));
        let doc = doc.map_or(Ok(String::new()), Yaml::text)?.trim().into();
        // A phase within a phase only passes arguments, and its nodes count as the outer one's.
        self.phases.extend(outer.phase.is_none().then(|| Phase { name: name.clone(), doc }));
        let merged = path
            .zip(file)
            .map_or(Ok(()), |(path, file)| self.merge_phase(&path, &file, at, &own, files));
        let inline = value.section("nodes")?.iter().map(|it| self.add_node(it, &own));
        collect_all([merged].into_iter().chain(inline)).map(drop)
    }

    /// Unlike an included file, a phase's file is merged again for each phase that names it.
    fn merge_phase(
        &mut self,
        path: &Path,
        file: &Yaml,
        at: &Location,
        own: &Surroundings,
        files: &Files,
    ) -> Result<()> {
        if self.open.contains(&real(path)) {
            return Err(at
                .error(format!("{} is a phase of itself", path.display()))
                .hint("name another file"));
        }
        self.phase_files += 1;
        if self.phase_files > MAX_PHASE_FILES || self.open.len() >= MAX_PHASE_DEPTH {
            let (files, depth) = (MAX_PHASE_FILES, MAX_PHASE_DEPTH);
            let cause =
                format!("the pipeline has over {files} phases, or nests them over {depth} deep");
            return Err(at.error(cause).hint("use fewer"));
        }
        self.open.push(real(path));
        let merged = self.merge(file, own, files);
        self.open.pop();
        merged
    }

    fn add_patterns(&mut self, file: &Yaml, files: &Files) -> Result<()> {
        let Some(given) = file.get("patterns") else { return Ok(()) };
        let path = (!given.is_map()).then(|| file_named_by(given)).transpose()?;
        if path.as_ref().is_some_and(|it| self.merged.contains(&real(it))) {
            return Ok(());
        }
        self.merged.extend(path.as_deref().map(real));
        let patterns = path.map_or(Ok(given.clone()), |it| files.yaml(&it))?;
        let mut add = |it: &Entry| {
            check_unique(it, "pattern", self.patterns.iter())
                .map(|()| self.patterns.push(it.clone()))
        };
        collect_all(patterns.entries()?.iter().map(&mut add)).map(drop)
    }

    fn add_node(&mut self, written: &Entry, surroundings: &Surroundings) -> Result<()> {
        let mut node = written.clone();
        // A node that is named by an argument lets two phases use one file.
        for arguments in surroundings.outer_arguments.iter().chain([&surroundings.arguments]).rev()
        {
            let Some(argument) = arguments.iter().find(|it| it.name == node.name) else { break };
            node.name = argument.value.text()?;
        }
        check_unique(&node, "node", self.nodes.iter())?;
        let op = node.value.get("op").and_then(|it| it.text().ok());
        for defaults in
            surroundings.defaults.iter().rev().filter(|it| Some(&it.name) == op.as_ref())
        {
            let Body::Map(settings) = &mut node.value.body else { break };
            for default in defaults.value.entries()? {
                if !settings.iter().any(|it| it.name == default.name) {
                    settings.push(default.clone());
                }
            }
        }
        self.nodes.push(node);
        self.surroundings.push(surroundings.clone());
        Ok(())
    }
}
