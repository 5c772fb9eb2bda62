//! Loads one node of a pipeline file, by having its op read the node's settings.

use std::collections::HashSet;

use crate::declared::Declared;
use crate::definitions::{RESERVED, names_within};
use crate::document::Document;
use crate::expr::{Expr, Names};
use crate::files::Files;
use crate::key::{Key, Takes};
use crate::params::Params;
use crate::part::PartKind;
use crate::settings::Settings;
use crate::shape::{Keys, Read, Shape};
use crate::yaml::{Entry, Yaml};
use oraclebuild_core::error::{Location, Result};
use oraclebuild_core::table::Digest;

const DEFAULT_MAX_FAILED: f64 = 0.05;

const NODE_KEYS: [Key; 3] = [
    Key::needed("op", Takes::Text, "What the node does."),
    Key::new("doc", Takes::Text, "A description, for dictionaries, reports and errors."),
    Key::new("max_failed", Takes::Share, "The share of rows that may fail before the run does."),
];
const FEED_KEYS: [Key; 3] = [
    Key::needed("over", Takes::Text, "The node whose rows this one goes over."),
    Key::new("where", Takes::EXPRS, "Conditions that a row must meet, perhaps named."),
    Key::new("declassify", Takes::Text, "Why its rows are public, though it reads private ones."),
];

/// An op's entry in the registry.
pub struct OpKind<Op> {
    pub name: &'static str,
    pub doc: &'static str,
    /// Increment this whenever the same settings and inputs would give different rows.
    pub version: u32,
    pub is_source: bool,
    /// The YAML keys that the op accepts, besides those common to all nodes.
    pub keys: &'static [Key],
    pub build: fn(&mut Settings<'_>) -> Result<Op>,
}

impl<Op> OpKind<Op> {
    pub(super) fn all_keys(&self) -> Vec<Key> {
        [&NODE_KEYS[..], if self.is_source { &[] } else { &FEED_KEYS[..] }, self.keys].concat()
    }
}

pub struct Node<Op> {
    pub shape: Shape,
    pub op: Op,
    pub at: Location,
    pub phase: Option<String>,
    /// The conditions of `where`, by name.
    pub conditions: Vec<(String, Expr)>,
    pub max_failed: f64,
    pub mentions: Vec<(Read, Location)>,
    /// The names of the params that the node reads.
    pub params: Vec<String>,
    pub declared: Declared,
    pub(super) public_because: Option<&'static str>,
    pub(super) copies_over: bool,
}

/// What every node of a pipeline is read with.
#[derive(Clone, Copy)]
pub(super) struct Loading<'a> {
    pub params: &'a Params,
    pub document: &'a Document,
    pub files: &'a Files,
    pub names: &'a Names,
}

impl<Op> Node<Op> {
    /// `at` is the node's position in the document.
    pub(super) fn read(at: usize, loading: &Loading<'_>, registry: &[OpKind<Op>]) -> Result<Self> {
        let (node, read) = loading.params.watch(|| Self::build(at, loading, registry));
        Ok(Self { params: read.iter().map(|it| it.0.name.clone()).collect(), ..node? })
    }

    fn build(at: usize, loading: &Loading<'_>, registry: &[OpKind<Op>]) -> Result<Self> {
        let Loading { params, document, files, names } = *loading;
        let (entry, surroundings) = (&document.nodes[at], &document.surroundings[at]);
        let Entry { name, at, value: yaml } = entry;
        check_name(name, at)?;
        let kind = kind_of(entry, registry)?;
        yaml.allow_keys(&kind.all_keys(), &format!("a {} node", kind.name))?;

        let keys = if kind.is_source { Keys::New } else { Keys::Same };
        let mut settings = Settings {
            yaml,
            params,
            document,
            files,
            names: names_within(surroundings, names),
            keyed_sources: HashSet::new(),
            shape: Shape { name: name.clone(), op: kind.name.into(), keys, ..Shape::default() },
            mentions: Vec::new(),
            max_failed: DEFAULT_MAX_FAILED,
            public_because: None,
            feed: 0,
            keyed: true,
            copies_over: false,
            declared: Declared::default(),
            own_parts: Vec::new(),
            at: at.clone(),
        };
        settings.add_part(PartKind::Op, Digest::of(format!("{} {}", kind.name, kind.version)));
        settings.shape.doc = yaml.get("doc").map(Yaml::text).transpose()?;
        let reason = |it: &Yaml| {
            let text = it.text().ok().filter(|it| it.split_whitespace().count() > 1);
            text.ok_or_else(|| it.expected("a sentence that says why the rows are safe to publish"))
        };
        settings.shape.declassified = yaml.get("declassify").map(reason).transpose()?;
        let mut conditions = Vec::new();
        if !kind.is_source {
            conditions = settings.feed("over", |it| it.named_exprs("where"))?;
            settings.own_parts.truncate(1);
        }
        let op = (kind.build)(&mut settings)?;
        let max_failed = settings.unkeyed(|it| it.get("max_failed", Yaml::share))?;

        let Settings { mut shape, mentions, public_because, copies_over, declared, .. } = settings;
        shape.conditions =
            conditions.iter().map(|(name, it)| (name.clone(), it.written.clone())).collect();
        let max_failed = max_failed.unwrap_or(settings.max_failed);
        Ok(Self {
            shape,
            op,
            at: at.clone(),
            phase: surroundings.phase.clone(),
            conditions,
            max_failed,
            mentions,
            params: Vec::new(),
            declared,
            public_because,
            copies_over,
        })
    }

    /// Where this node first mentions the column. Falls back to its first mention of the column's
    /// node, and then to this node's own location.
    pub fn mention(&self, read: &Read) -> &Location {
        let exact = self.mentions.iter().find(|(it, _)| it == read);
        let loose = || self.mentions.iter().find(|(it, _)| it.node == read.node);
        exact.or_else(loose).map_or(&self.at, |(_, at)| at)
    }
}

fn kind_of<'a, Op>(entry: &Entry, registry: &'a [OpKind<Op>]) -> Result<&'a OpKind<Op>> {
    let names = || registry.iter().map(|kind| kind.name);
    entry.value.entries()?;
    let Some(op) = entry.value.get("op") else {
        return Err(entry
            .at
            .error(format!("the node `{}` needs `op`", entry.name))
            .suggest("", names()));
    };
    let name = op.text()?;
    let unknown = || op.at.error(format!("there is no op `{name}`")).suggest(&name, names());
    registry.iter().find(|kind| kind.name == name).ok_or_else(unknown)
}

/// A node's name must be usable in expressions or, if it contains `-`, at least as a file name.
fn check_name(name: &str, at: &Location) -> Result<()> {
    let plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
    if plain && name.starts_with(|it: char| it.is_ascii_alphabetic()) && !RESERVED.contains(&name) {
        return Ok(());
    }
    Err(at.error(format!("`{name}` cannot be the name of a node")).hint(
        "use letters, digits and `_`, start with a letter, and avoid the words of expressions",
    ))
}

/// Checks that each entry of a `defaults` names an op and settings that it takes.
pub(super) fn check_defaults<Op>(
    Entry { name, at, value }: &Entry,
    registry: &[OpKind<Op>],
) -> Result<()> {
    let unknown = || {
        at.error(format!("there is no op `{name}`"))
            .suggest(name, registry.iter().map(|it| it.name))
    };
    let kind = registry.iter().find(|it| it.name == name).ok_or_else(unknown)?;
    value.allow_keys(&kind.all_keys(), &format!("a {name} node"))
}
