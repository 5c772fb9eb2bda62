//! Turns a pipeline's patterns, definitions and arguments into the names that its expressions can use.

use std::collections::HashMap;

use crate::document::{Document, Surroundings, real};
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

fn is_date(text: &str) -> bool {
    text.split('-')
        .map(|it| it.bytes().all(|it| it.is_ascii_digit()).then_some(it.len()))
        .eq([4, 2, 2].map(Some))
}

/// The source of the expression that an entry gives, if it is text, a number or a flag.
fn source_of(entry: &Entry) -> Option<String> {
    match &entry.value.body {
        Body::Scalar(Value::Null) => Some("none".into()),
        // As an expression, a date would be a subtraction.
        Body::Scalar(Value::Text(text)) if is_date(text) => Some(format!("'{text}'")),
        Body::Scalar(value) => Some(value.to_string()),
        _ => None,
    }
}

/// The arguments of a phase that can stand in an expression. Those of the phases around it are
/// written out in them.
fn arguments_of(surroundings: &Surroundings) -> Names {
    let bind = |outer: Names, arguments: &Vec<Entry>| {
        let mut own = Names::default();
        for (entry, source) in arguments.iter().filter_map(|it| Some((it, source_of(it)?))) {
            own.insert(entry.name.clone(), outer.substitute(&source).into_owned());
        }
        own
    };
    surroundings
        .outer_arguments
        .iter()
        .chain([&surroundings.arguments])
        .fold(Names::default(), bind)
}

/// The patterns and definitions, which the whole pipeline shares.
pub fn shared_names(document: &Document) -> Result<Names> {
    let mut names = Names::default();
    let patterns = document.patterns.iter().map(|entry| {
        patterns::read(entry).map(|it| names.insert_text(format!("patterns.{}", entry.name), &it))
    });
    let patterns = collect_all(patterns).map(drop);
    let mut known = HashMap::new();
    let definitions = document.definitions.iter().map(|(entry, surroundings)| {
        let source = checked_source(entry, document)?;
        let source = arguments_of(surroundings).substitute(&source).into_owned();
        let first = known.entry(&entry.name).or_insert_with(|| (entry, source.clone()));
        check_repeat(first, entry, &source).map(|()| (&*entry.name, source, &entry.at))
    });
    let defined = collect_all(definitions).and_then(|it| names.define(&it));
    collect_all([patterns, defined]).map(|_| names)
}

/// A file that two phases use gives each of its definitions twice, which is fine if both agree.
fn check_repeat(first: &(&Entry, String), again: &Entry, source: &str) -> Result<()> {
    let (Entry { name, at, .. }, first_at) = (again, &first.0.at);
    if first_at.line != at.line || real(&first_at.file) != real(&at.file) {
        let cause = format!("there is already a definition `{name}`, at {first_at}");
        return Err(at.error(cause).hint("rename one"));
    }
    if first.1 != source {
        let cause = format!("`{name}` uses an argument that two phases give different values");
        return Err(at.error(cause).hint("write it out where it is used"));
    }
    Ok(())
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
    let arguments = arguments_of(surroundings);
    for (name, source) in arguments.all().filter_map(|it| Some((it, arguments.get(it)?))) {
        names.insert(name.into(), shared.substitute(source).into_owned());
    }
    names
}
