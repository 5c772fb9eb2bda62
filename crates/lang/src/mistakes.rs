//! Rejects mistakes that would otherwise load and run, but give wrong rows. Each error has a file
//! and line.

use crate::declared::ModelUse;
use crate::document::Document;
use crate::expr::{Kind, Operand, Usage};
use crate::node::Node;
use crate::params::Params;
use crate::shape::{Keys, Shape};
use crate::yaml::{Body, Entry, Yaml};
use oraclebuild_core::error::collect_all;
use oraclebuild_core::error::{Error, Location, Result};
use oraclebuild_core::table::Type;

pub const MAX_COLUMNS: usize = 2000;
/// A `models:` entry within this edit distance of a model's name counts as a misspelling of it.
const MAX_SLIP: usize = 2;

pub(super) fn check<Op>(nodes: &[Node<Op>], document: &Document, params: &Params) -> Result<()> {
    let shape = |name: &str| nodes.iter().map(|it| &it.shape).find(|it| it.name == name);
    let check_node = |node: &Node<Op>| {
        check_width(&node.shape, &node.at)?;
        let root = node.shape.over().and_then(shape).and_then(|it| shape(&it.space));
        if let Some(at) = &node.declared.constant_template
            && root.is_some_and(|it| it.keys != Keys::Single)
        {
            let over = node.shape.over().unwrap_or_default();
            return Err(at
                .error("this reads nothing of the row, so every row would get the same answer")
                .hint(format!("name a column in double braces, as in {{{{ {over}.COLUMN }}}}")));
        }
        collect_all(node.declared.usages.iter().map(|it| check_types(it, &shape))).map(drop)
    };
    let quoted = document.nodes.iter().map(|it| check_quoted(&it.value));
    let models = check_model_names(nodes, &document.models, params);
    collect_all(nodes.iter().map(check_node).chain(quoted).chain([models])).map(drop)
}

/// Enforces `MAX_COLUMNS`, both on declared columns and on those added by the data.
pub fn check_width(shape: &Shape, at: &Location) -> Result<()> {
    let (name, count) = (&shape.name, shape.columns.len());
    if count <= MAX_COLUMNS {
        return Ok(());
    }
    Err(at
        .error(format!("`{name}` has {count} columns, and a table may have {MAX_COLUMNS}"))
        .hint("nest some of them under one column"))
}

/// YAML reads `{{ x }}` without quotes as a map whose key is a map.
fn check_quoted(yaml: &Yaml) -> Result<()> {
    match &yaml.body {
        Body::Scalar(_) => Ok(()),
        Body::List(items) => items.iter().try_for_each(check_quoted),
        Body::Map(entries) => entries.iter().try_for_each(|Entry { name, at, value }| {
            if name.starts_with("{\"") && value.is_null() {
                return Err(at.error("YAML reads `{{ }}` without quotes as a map").hint(
                    "write the expression without braces, or put the whole value in quotes",
                ));
            }
            check_quoted(value)
        }),
    }
}

/// Checks a usage against declared column types. The engine checks untyped columns against their
/// data.
fn check_types<'a>(usage: &Usage, shape: &impl Fn(&str) -> Option<&'a Shape>) -> Result<()> {
    let kind_of = |operand: &Operand| -> Result<Option<Kind>> {
        let (read, path) = match operand {
            Operand::Constant(kind) => return Ok(Some(*kind)),
            Operand::Column(read, path) => (read, path),
        };
        let mut ty = shape(&read.node).and_then(|it| it.column(&read.column)?.ty.as_ref());
        for (depth, name) in path.iter().enumerate() {
            let Some(Type::Struct(fields)) = ty else { return Ok(None) };
            ty = fields.iter().find(|it| it.0 == *name).map(|it| &it.1);
            if ty.is_none() {
                return usage
                    .check_absent(operand, depth, fields.iter().map(|it| &it.0))
                    .map(|()| None);
            }
        }
        Ok(ty.and_then(Kind::of_type))
    };
    let kinds = (kind_of(&usage.value)?, usage.equated.as_ref().map(kind_of).transpose()?);
    match kinds {
        (Some(one), Some(Some(other))) if one != other => Err(usage.never_equal(one, other)),
        _ => Ok(()),
    }
}

/// Rejects a likely misspelling: a model has no `models:` entry while some entry is unused. The
/// model would otherwise be called without its price and limits.
fn check_model_names<Op>(nodes: &[Node<Op>], entries: &[Entry], params: &Params) -> Result<()> {
    let uses = || nodes.iter().flat_map(|it| &it.declared.models);
    let is_fixed = uses().all(|it| !it.is_chosen);
    let id = |name: &str| name.split_once(':').map_or(name, |it| it.1).trim().to_lowercase();
    for ModelUse { name, .. } in uses().filter(|it| it.entry.is_none() && it.name.contains(':')) {
        for (at, entry) in entries.iter().enumerate() {
            let written = params.fill_text(&entry.name, &entry.at)?.0.to_string();
            let is_used =
                uses().any(|it| it.entry.is_some_and(|it| entries[it].name == entries[at].name));
            // Names with different digits, like gpt-5 and gpt-5.1, are versions rather than typos.
            let digits = |name: &str| String::from_iter(name.chars().filter(char::is_ascii_digit));
            let is_near = id(&written) == id(name) && !written.contains(':')
                || digits(&written) == digits(name)
                    && strsim::osa_distance(&written.to_lowercase(), &name.to_lowercase())
                        <= MAX_SLIP;
            if !is_used && (is_fixed || is_near && !params.has_default(&written)) {
                return Err(unused_entry(entry, &written, name));
            }
        }
    }
    Ok(())
}

fn unused_entry(entry: &Entry, written: &str, asked: &str) -> Error {
    entry
        .at
        .error(format!("no node asks `{written}`, and `{asked}`, which is asked, has no entry"))
        .hint(format!("rename this entry; or, if they are two models, add `\"{asked}\": {{}}`"))
}
