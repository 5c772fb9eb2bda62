//! Builds the report's data for one output: the index that the table and charts read, and
//! the rows' lineages.

use std::collections::HashSet;

use serde_json::{Value as Json, json};

use super::is_public;
use super::page::Blocks;
use super::sheet::{self, Sheet, is_diff, plain, shortened};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Link, Text, Type, Value};
use oraclebuild_engine::{Explainer, LastBuild, Status, Table};
use oraclebuild_lang::KEY;

const MAX_MEASURE_ROWS: usize = 200;
const INDEX_CHARS: usize = 160;
const DIGEST_CHARS: usize = 64;

/// Whether the output is a small table of aggregate figures rather than a dataset.
pub fn is_measure(table: Table<'_>) -> bool {
    let is_gathered = table.ancestors().iter().any(|it| it.op == "collect" && it.space == it.name);
    let has_keys = table.shape().columns.iter().any(|it| it.has_role("key"));
    is_gathered && !has_keys && table.ok_count() <= MAX_MEASURE_ROWS
}

fn public_columns(table: Table<'_>) -> Vec<&Column> {
    table.shape().columns.iter().filter(|it| !it.private).collect()
}

fn all_rows(table: Table<'_>, columns: &[&str]) -> Result<Vec<Vec<Value>>> {
    let shards = table.rows(columns, &[Status::Ok]).collect::<Result<Vec<_>>>()?;
    Ok(shards.iter().flatten().map(|row| row.iter().map(plain).collect()).collect())
}

pub fn measure(table: Table<'_>) -> Result<Json> {
    let columns = public_columns(table);
    let names: Vec<&str> = columns.iter().map(|it| &*it.name).collect();
    let columns: Vec<Json> = columns.into_iter().map(described).collect();
    Ok(json!({"node": table.shape().name, "columns": columns, "rows": all_rows(table, &names)?}))
}

fn described(column: &Column) -> Json {
    json!({"name": column.name, "doc": column.doc, "role": column.role})
}

pub fn dataset(
    build: &LastBuild<'_>,
    explainer: Option<&Explainer<'_>>,
    table: Table<'_>,
    max_rows: usize,
    blocks: &mut Blocks,
) -> Result<Json> {
    let (total, columns) = (table.ok_count(), public_columns(table));
    // Sample evenly, so that the sample is representative of the whole output.
    let kept = |count: usize| count as u128 * max_rows.min(total) as u128 / total.max(1) as u128;
    let is_kept = |position: usize, _: &Text| kept(position + 1) > kept(position);

    let sheet = Sheet::new(build, table, true).with_summaries(explainer);
    let origins = origins(build, table);
    let mut cited = vec![HashSet::new(); origins.len()];
    let mut index = vec![Vec::new(); columns.len()];
    let lineages = sheet.write(blocks, is_kept, |row| {
        let own = sheet.cells(row, &table.shape().name);
        index.iter_mut().zip(own).for_each(|(cells, (_, value))| cells.push(indexed(value)));
        for (keys, (node, column, _)) in cited.iter_mut().zip(&origins) {
            let cell = sheet.cells(row, node).find(|it| it.0 == *column);
            keys.extend(cell.filter(|it| !it.1.is_null()).map(|it| it.1.to_text()));
        }
    })?;
    let mut linked = Vec::new();
    for ((node, column, origin), keys) in origins.into_iter().zip(cited) {
        let is_cited = |_, key: &Text| keys.contains(key);
        let lineages = Sheet::new(build, origin, false).write(blocks, is_cited, |_| ())?;
        linked.push(json!({"node": node, "column": column, "sheet": lineages}));
    }
    let is_unused = |cells: &Vec<Value>| cells.iter().all(Value::is_null);
    let index: Vec<_> = index.iter().map(|cells| Some(cells).filter(|it| !is_unused(it))).collect();
    Ok(json!({
        "node": table.shape().name,
        "columns": columns.into_iter().map(described).collect::<Vec<_>>(),
        "index": blocks.add_early(&json!({"cells": index, "sheet": lineages, "linked": linked}))?,
        "review": review(build, table)?,
    }))
}

/// A value as the index stores it. Diffs and digests are left out, since they would slow the page's
/// loading and the row's lineage has them.
fn indexed(value: &Value) -> Value {
    let is_digest =
        |it: &str| it.len() == DIGEST_CHARS && it.bytes().all(|it| it.is_ascii_hexdigit());
    match is_diff(value) || value.as_str().is_some_and(is_digest) {
        true => Value::Null,
        false => shortened(value, INDEX_CHARS),
    }
}

/// Finds the ancestors that create new keys and link each row to one row of another node. Returns
/// each ancestor's name, its link column and the linked table.
fn origins<'a>(build: &'a LastBuild<'_>, table: Table<'a>) -> Vec<(&'a str, &'a str, Table<'a>)> {
    let roots = table.ancestors().into_iter().filter(|it| it.space == it.name);
    let columns = roots.flat_map(|shape| shape.columns.iter().map(move |it| (shape, it)));
    let origin = |(shape, column): (&'a oraclebuild_lang::Shape, &'a Column)| {
        let Some(Link::RowsOf(node)) = &column.link else { return None };
        let origin = build.table(node).ok().filter(|it| is_public(it.shape()))?;
        (column.ty == Some(Type::Text)).then_some((&*shape.name, &*column.name, origin))
    };
    columns.filter_map(origin).collect()
}

/// The settings for saving review marks, plus the existing corrections, which a
/// saved file must keep.
fn review(build: &LastBuild<'_>, table: Table<'_>) -> Result<Json> {
    let Some(review) = &table.shape().review else { return Ok(Json::Null) };
    let earlier = review.earlier.as_ref().and_then(|it| build.table(it).ok());
    let (mut columns, mut rows) = (Vec::new(), Vec::new());
    if let Some(earlier) = earlier.filter(|it| is_public(it.shape())) {
        columns = sheet::shown_columns(build, earlier.shape());
        columns.retain(|it| *it != KEY);
        rows = all_rows(earlier, &columns)?;
    }
    let labels = review.labels.as_ref().and_then(|it| build.table(it).ok());
    let labels = labels.filter(|it| is_public(it.shape())).map(|it| all_rows(it, &["labels"]));
    let labels = labels.transpose()?.into_iter().flatten().flatten().next();
    Ok(json!({
        "right": review.right, "wrong": review.wrong, "labels": labels, "columns": columns, "rows": rows,
        "file": review.file.as_deref().unwrap_or("corrections.csv"),
    }))
}
