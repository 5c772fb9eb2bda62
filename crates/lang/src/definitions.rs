//! Turns a pipeline's patterns, definitions and arguments into the names that its expressions can use.

use crate::document::{Document, Surroundings};
use crate::expr::{Names, is_expression};
use crate::patterns;
use crate::yaml::{Body, Entry};
use oraclebuild_core::error::{Result, collect_all};
use oraclebuild_core::table::Value;

/// Words that mean something else in an expression.
pub const RESERVED: [&str; 14] = [
    "params", "loop", "true", "false", "none", "null", "and", "or", "not", "in", "is", "if",
    "else", "self",
];
/// A node may have one of these names, since it is always followed by a column. A definition may not.
const ALSO_RESERVED: [&str; 5] = ["count", "patterns", "for", "set", "with"];

/// The source of the expression that an entry gives, if it is text, a number or a flag.
fn source_of(entry: &Entry) -> Option<String> {
    match &entry.value.body {
        Body::Scalar(Value::Null) => Some("none".into()),
        Body::Scalar(value) => Some(value.to_string()),
        _ => None,
    }
}

/// The arguments of a phase that can stand in an expression, as they are written.
fn arguments_of(surroundings: &Surroundings) -> impl Iterator<Item = (String, String)> {
    surroundings.arguments.iter().filter_map(|it| Some((it.name.clone(), source_of(it)?)))
}

/// The patterns and definitions, which the whole pipeline shares.
pub fn shared_names(document: &Document) -> Result<Names> {
    let mut names = Names::default();
    let patterns = document.patterns.iter().map(|entry| {
        patterns::read(entry).map(|it| names.insert_text(format!("patterns.{}", entry.name), &it))
    });
    let patterns = collect_all(patterns).map(drop);
    let definitions = document.definitions.iter().map(|(entry, surroundings)| {
        let mut arguments = Names::default();
        arguments_of(surroundings).for_each(|(name, source)| arguments.insert(name, source));
        let source = checked_source(entry, document)?;
        Ok((&*entry.name, arguments.substitute(&source).into_owned(), &entry.at))
    });
    let defined = collect_all(definitions).and_then(|it| names.define(&it));
    collect_all([patterns, defined]).map(|_| names)
}

fn checked_source(entry: &Entry, document: &Document) -> Result<String> {
    let Entry { name, at, value } = entry;
    let is_word = name.starts_with(|it: char| it.is_ascii_alphabetic())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    if !is_word || RESERVED.contains(&&**name) || ALSO_RESERVED.contains(&&**name) {
        return Err(at.error(format!("`{name}` cannot be the name of a definition")).hint(
            "use letters, digits and `_`, start with a letter, and avoid the words of expressions",
        ));
    }
    if let Some(node) = document.nodes.iter().find(|it| it.name == *name) {
        return Err(at
            .error(format!("there is already a node `{name}`, at {}", node.at))
            .hint("rename one"));
    }
    source_of(entry).filter(|it| is_expression(it)).ok_or_else(|| {
        value
            .expected("an expression")
            .hint("write it without `{{ }}`, and quote one that starts with `[` or `{`")
    })
}

/// The shared names, with the arguments of a node's phase. An argument hides a definition.
pub fn names_within(surroundings: &Surroundings, shared: &Names) -> Names {
    let mut names = shared.clone();
    arguments_of(surroundings)
        .for_each(|(name, source)| names.insert(name, shared.substitute(&source).into_owned()));
    names
}
