//! Fills in a pipeline's `why` template, which says in a few lines what became of a row.

use serde::Serialize;
use tempfile::TempDir;

use super::manifest::LastBuild;
use crate::op::kind::{Op, OpKind, Pipeline};
use crate::table::shard::{OpenObjects, Status};
use crate::table::tables::Tables;
use oraclebuild_core::error::{Result, excerpt};
use oraclebuild_core::table::{Text, Value};
use oraclebuild_lang::{EVIDENCE, Explanation, Feed, Keys, Phase, Read, STATUS};

const MAX_LINES: usize = 36;
const MAX_LINE_CHARS: usize = 300;

/// A build's own pipeline, as it was when it ran.
pub struct Explainer<'a> {
    tables: &'a Tables<'a>,
    pipeline: Pipeline,
    _folder: TempDir,
}

#[derive(Serialize)]
pub struct RowSummary {
    pub text: String,
    /// The pieces of the row's text that ops gave as their evidence.
    pub words: Vec<Text>,
}

impl LastBuild<'_> {
    /// `None` if the build's pipeline was not stored, or cannot be loaded without its secrets.
    pub fn explainer(&self, registry: &[OpKind]) -> Option<Explainer<'_>> {
        let (pipeline, _folder) =
            self.pipeline_snapshot.as_ref()?.load(self.tables.store, registry).ok()?;
        Some(Explainer { tables: &self.tables, pipeline, _folder })
    }
}

/// A row's text must not be able to start a line of the summary.
fn on_one_line(value: &Value) -> Value {
    match value {
        Value::Text(text) if text.contains(['\n', '\r']) => text.replace(['\n', '\r'], " ").into(),
        Value::List(items) => Value::list(items.iter().map(on_one_line)),
        Value::Map(fields) => {
            Value::map(fields.iter().map(|(name, it)| (&**name, on_one_line(it))))
        }
        _ => value.clone(),
    }
}

impl Explainer<'_> {
    pub fn phases(&self) -> &[Phase] {
        &self.pipeline.phases
    }

    pub fn phase_of(&self, node: &str) -> Option<&str> {
        self.pipeline.node(node).ok()?.phase.as_deref()
    }

    /// The template about the rows whose keys this node made. The first column that a template reads
    /// decides which rows it is about.
    fn explanation(&self, space: &str) -> Option<&Explanation> {
        let is_about =
            |read: &Read| self.tables.find(&read.node).is_some_and(|it| it.shape.space == space);
        self.pipeline.explanations.iter().find(|it| it.reads.first().is_some_and(is_about))
    }

    pub fn explains(&self, space: &str) -> bool {
        self.explanation(space).is_some()
    }

    /// A summary for each of these rows of one shard, or none if no template is about them.
    pub fn summaries(&self, space: &str, shard: usize, rows: &[usize]) -> Result<Vec<RowSummary>> {
        let Some(explanation) = self.explanation(space) else {
            return Ok(Vec::new());
        };
        let opened = &mut OpenObjects::new(self.tables.store);
        let columns =
            explanation.reads.iter().map(|read| self.column(space, read, shard, rows, opened));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let summary = |at: usize| {
            let row: Vec<Value> = columns.iter().map(|it| on_one_line(&it[at])).collect();
            let text = explanation.template.eval(&row).map_or_else(
                |cause| format!("the `why` template failed: {cause}"),
                |it| it.to_string(),
            );
            let lines = text
                .trim()
                .lines()
                .take(MAX_LINES)
                .map(|it| excerpt(it.trim_end(), MAX_LINE_CHARS));
            let evidence =
                explanation.reads.iter().zip(&columns).filter(|it| it.0.column == EVIDENCE);
            let mut words: Vec<Text> = evidence
                .flat_map(|it| it.1[at].field("words").items())
                .map(Value::to_text)
                .collect();
            words.sort();
            words.dedup();
            RowSummary { text: lines.collect::<Vec<_>>().join("\n"), words }
        };
        Ok((0..rows.len()).map(summary).collect())
    }

    /// A column that is private, was not built or has other keys is null.
    fn column(
        &self,
        space: &str,
        read: &Read,
        shard: usize,
        rows: &[usize],
        opened: &mut OpenObjects<'_>,
    ) -> Result<Vec<Value>> {
        let nulls = vec![Value::Null; rows.len()];
        let Some(shape) = self.tables.find(&read.node).map(|it| &it.shape) else {
            return Ok(nulls);
        };
        let is_private = shape.private || shape.column(&read.column).is_some_and(|it| it.private);
        if is_private || shape.space != space && self.tables.root(&shape.name)?.keys != Keys::Single
        {
            return Ok(nulls);
        }
        let mut cells = |column: &str| {
            let reads = vec![Read { node: read.node.clone(), column: column.into() }];
            self.tables
                .frame(&Feed { over: space.into(), reads, spare: 0 }, shard, rows, opened)
                .map(|it| it.concat())
        };
        if read.column != EVIDENCE {
            return cells(&read.column);
        }
        let (statuses, node) = (cells(STATUS)?, self.pipeline.node(&read.node)?);
        // Evidence is computed again from the inputs, so it must be for the settings that ran.
        let is_same =
            shape.space == space && shape.keys == Keys::Same && shape.parts == node.shape.parts;
        let (Op::Row(op), Some(feed), true) = (&node.op, node.shape.feeds.first(), is_same) else {
            return Ok(nulls);
        };
        let inputs = self.tables.frame(feed, shard, rows, opened)?;
        Ok(inputs
            .iter()
            .zip(statuses)
            .map(|(row, status)| Status::Ok.is(&status).then(|| op.evidence(row)).into())
            .collect())
    }
}
