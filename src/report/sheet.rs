//! Packs the lineages of a node's rows for the report: each upstream node's values for each row.

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use super::is_public;
use super::page::{Blocks, packed};
use oraclebuild_core::error::{Result, excerpt};
use oraclebuild_core::table::{Text, Value};
use oraclebuild_engine::{Explainer, LastBuild, Status, Table, stop_if_interrupted};
use oraclebuild_lang::{KEY, REASON, Read, STATUS, Shape, WHOLE_ROW};

/// Rows per block. The page unpacks a whole block to show one row.
const BLOCK_ROWS: usize = 64;
const SHARDS_AT_ONCE: usize = 8;
const LINEAGE_CHARS: usize = 300;
const WHOLE_CHARS: usize = 200_000;
/// JavaScript would round a larger integer.
const MAX_EXACT: u128 = 1 << 53;

pub struct Sheet<'a> {
    table: Table<'a>,
    /// Whether the table is an output, whose values are shown whole.
    is_output: bool,
    steps: Vec<&'a Shape>,
    /// The key, and then each step's status, reason and columns.
    reads: Vec<Read>,
    /// If there is one, each row ends with its summary.
    explainer: Option<&'a Explainer<'a>>,
}

/// The public columns to show for a node. A source file may have columns that the pipeline never
/// reads, and those are left out of the page.
pub fn shown_columns<'a>(build: &LastBuild<'_>, shape: &'a Shape) -> Vec<&'a str> {
    let feeds =
        build.tables().map(|it| it.shape()).filter(|it| is_public(it)).flat_map(|it| &it.feeds);
    let reads: Vec<&Read> =
        feeds.flat_map(|it| &it.reads).filter(|it| it.node == shape.name).collect();
    let is_used = |name: &str| {
        reads.iter().any(|it| it.column == WHOLE_ROW || it.column.eq_ignore_ascii_case(name))
    };
    let is_shown = |name: &&str| !shape.open || !shape.feeds.is_empty() || is_used(name);
    shape.visible_columns().filter(|it| !it.private).map(|it| &*it.name).filter(is_shown).collect()
}

pub fn is_diff(value: &Value) -> bool {
    value.as_str().is_some_and(|it| it.starts_with("diff --git "))
}

/// Converts the integers that JavaScript cannot hold exactly to text.
pub fn plain(value: &Value) -> Value {
    match value {
        Value::List(items) => Value::list(items.iter().map(plain)),
        Value::Map(fields) => Value::map(fields.iter().map(|(name, it)| (&**name, plain(it)))),
        _ if value.as_integer().is_some_and(|it| it.unsigned_abs() > MAX_EXACT) => {
            value.to_text().into()
        }
        _ => value.clone(),
    }
}

pub fn shortened(value: &Value, limit: usize) -> Value {
    let text = value.to_text();
    if text.chars().nth(limit).is_some() { excerpt(&text, limit).into() } else { plain(value) }
}

impl<'a> Sheet<'a> {
    pub fn new(build: &'a LastBuild<'_>, table: Table<'a>, is_output: bool) -> Self {
        let mut needed = vec![&*table.shape().name];
        for shape in build.tables().map(|it| it.shape()).collect::<Vec<_>>().into_iter().rev() {
            if needed.contains(&&*shape.name) {
                let read = shape
                    .needs()
                    .into_iter()
                    .filter(|it| !shape.after.iter().any(|check| check == it));
                needed.extend(read.chain(shape.over()));
            }
        }
        let mut steps = table.ancestors();
        steps.retain(|it| is_public(it) && needed.contains(&&*it.name));
        let read =
            |node: &Shape, column: &str| Read { node: node.name.clone(), column: column.into() };
        let mut reads = vec![read(table.shape(), KEY)];
        for step in &steps {
            let columns = match step.name == table.shape().name {
                true => step.columns.iter().filter(|it| !it.private).map(|it| &*it.name).collect(),
                false => shown_columns(build, step),
            };
            reads.extend([STATUS, REASON].into_iter().chain(columns).map(|it| read(step, it)));
        }
        Self { table, is_output, steps, reads, explainer: None }
    }

    pub fn with_summaries(self, explainer: Option<&'a Explainer<'a>>) -> Self {
        Self { explainer: explainer.filter(|it| it.explains(&self.table.shape().space)), ..self }
    }

    /// The summaries of the kept rows of one shard.
    fn summaries(&self, index: usize, kept: &[bool]) -> Result<Vec<Value>> {
        let Some(explainer) = self.explainer else { return Ok(Vec::new()) };
        let rows: Vec<usize> = self
            .table
            .ok_positions(index)?
            .into_iter()
            .zip(kept)
            .filter(|it| *it.1)
            .map(|it| it.0)
            .collect();
        Ok(explainer
            .summaries(&self.table.shape().space, index, &rows)?
            .iter()
            .map(|it| json!(it).into())
            .collect())
    }

    /// One node's columns in a row, with their values.
    pub fn cells<'r>(
        &'r self,
        row: &'r [Value],
        node: &'r str,
    ) -> impl Iterator<Item = (&'r str, &'r Value)> {
        let cells = self.reads.iter().zip(row).skip(1).filter(move |it| it.0.node == node);
        cells.skip(2).map(|(read, value)| (&*read.column, value))
    }

    /// Adds the kept rows to the page, and returns their description. `is_kept` gets each ok row's
    /// position and key. `visit` gets each kept row, in order.
    pub fn write(
        &self,
        blocks: &mut Blocks,
        is_kept: impl Fn(usize, &Text) -> bool + Sync,
        mut visit: impl FnMut(&[Value]),
    ) -> Result<Json> {
        let mut seen = 0;
        let mut shards = Vec::new();
        for (index, count) in self.table.ok_counts().enumerate().filter(|it| it.1 > 0) {
            shards.push((index, seen));
            seen += count;
        }
        let kept_rows = |&(index, first): &(usize, usize)| {
            let keys = self.table.shard_rows(index, &self.reads[..1], &[Status::Ok])?;
            let kept: Vec<bool> =
                (first..).zip(keys).map(|(at, key)| is_kept(at, &key[0].to_text())).collect();
            if !kept.contains(&true) {
                return Ok(Vec::new());
            }
            let rows = self.table.shard_rows(index, &self.reads, &[Status::Ok])?;
            let mut summaries = self.summaries(index, &kept)?.into_iter();
            let whole = |row| Vec::from_iter(self.trimmed(row).into_iter().chain(summaries.next()));
            Ok(rows.into_iter().zip(kept).filter(|it| it.1).map(|it| it.0).map(whole).collect())
        };
        let (mut keys, mut ids, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        for (at, some) in shards.chunks(SHARDS_AT_ONCE).enumerate() {
            stop_if_interrupted()?;
            for row in
                some.par_iter().map(kept_rows).collect::<Result<Vec<_>>>()?.into_iter().flatten()
            {
                visit(&row);
                keys.push(row[0].clone());
                waiting.push(row);
            }
            let is_last = (at + 1) * SHARDS_AT_ONCE >= shards.len();
            let ready =
                if is_last { waiting.len() } else { waiting.len() / BLOCK_ROWS * BLOCK_ROWS };
            for block in
                waiting[..ready].par_chunks(BLOCK_ROWS).map(|it| packed(&it)).collect::<Vec<_>>()
            {
                ids.push(blocks.add_late(&block?)?);
            }
            waiting.drain(..ready);
        }
        Ok(json!({
            "steps": self.described_steps(),
            "keys": keys,
            "blocks": ids,
            "blockRows": BLOCK_ROWS,
            "summaryAt": self.explainer.map(|_| self.reads.len()),
        }))
    }

    fn described_steps(&self) -> Vec<Json> {
        let step = |shape: &&Shape| {
            let own = self.reads.iter().enumerate().skip(1).filter(|it| it.1.node == shape.name);
            let reads = shape.feeds.first().map_or(&[][..], |it| it.keyed_reads());
            let inputs =
                reads.iter().filter_map(|read| self.reads.iter().position(|it| it == read));
            json!({
                "node": shape.name,
                "at": own.clone().next().map(|it| it.0),
                "columns": own.skip(2).map(|it| &it.1.column).collect::<Vec<_>>(),
                "inputs": inputs.collect::<Vec<_>>(),
            })
        };
        self.steps.iter().map(step).collect()
    }

    /// Shortens a row's values. Only the key, the output's own values and one diff are kept long.
    fn trimmed(&self, row: Vec<Value>) -> Vec<Value> {
        let is_own = |read: &Read| self.is_output && read.node == self.table.shape().name;
        let cells = || self.reads.iter().zip(&row);
        let has_own_diff = cells().any(|(read, value)| is_own(read) && is_diff(value));
        let diff = row.iter().position(is_diff).filter(|_| !has_own_diff);
        let trim = |(at, (read, value))| {
            let is_whole = at == 0 || is_own(read) || diff == Some(at);
            shortened(value, if is_whole { WHOLE_CHARS } else { LINEAGE_CHARS })
        };
        cells().enumerate().map(trim).collect()
    }
}
