//! Merges an op's answers with the rows that it never saw, and writes the result as a shard.

use std::sync::Arc;

use super::context::NodeContext;
use crate::op::answers::Answers;
use crate::op::row::GatherOp;
use crate::table::outcome::Outcome;
use crate::table::row_filter::FilteredRows;
use crate::table::shard::{DROPPED_UPSTREAM, OpenObjects, Shard};
use crate::table::writer::ShardWriter;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Digest;
use oraclebuild_lang::{KEY, Keys, PARENT, RECORD_USED};

#[derive(Clone, Copy)]
pub(super) struct ShardBuilder<'a>(pub NodeContext<'a>);

impl ShardBuilder<'_> {
    pub fn write(&self, answers: Answers, filtered: FilteredRows, index: usize) -> Result<Shard> {
        let (mut answered, mut records) =
            (answers.outcomes.into_iter(), answers.records.into_iter());
        let unanswered = || Outcome::Failed("the op gave no answer".into());
        let outcomes = filtered.stops.into_iter().map(|stop| match stop {
            Some(stop) => (stop, false),
            None => (answered.next().unwrap_or_else(unanswered), true),
        });
        let mut push = |writer: &mut ShardWriter, outcome: Outcome, is_answer: bool| {
            if let Some(used) =
                is_answer.then(|| records.next()).flatten().filter(|it| !it.is_empty())
            {
                let ids: Vec<String> = used.iter().map(Digest::to_string).collect();
                writer.set(RECORD_USED, &ids.join(" ").into());
            }
            writer.push(outcome)
        };
        let mut writer = ShardWriter::new(&self.0.node.shape);
        if self.0.node.shape.keys == Keys::Children {
            self.write_children(&mut writer, outcomes, &mut push, index)?;
        } else {
            outcomes
                .into_iter()
                .try_for_each(|(it, is_answer)| push(&mut writer, it, is_answer))?;
        }
        Ok(Shard {
            validity: answers.validity,
            usage: answers.usage.map(Arc::new),
            ..writer.finish(self.0.tables.store)?
        })
    }

    fn write_children(
        &self,
        writer: &mut ShardWriter,
        outcomes: impl Iterator<Item = (Outcome, bool)>,
        mut push: impl FnMut(&mut ShardWriter, Outcome, bool) -> Result<()>,
        index: usize,
    ) -> Result<()> {
        let root = self.0.tables.root(self.0.over())?;
        let keys = self.0.tables.shard(&root.name, index)?.keys(self.0.tables.store)?;
        for (at, (key, (outcome, is_answer))) in keys.iter().zip(outcomes).enumerate() {
            let children = match outcome {
                Outcome::Children(children) => children,
                Outcome::Filtered(reason) if *reason == *DROPPED_UPSTREAM => continue,
                // A nameless child keeps the reason for which the row has no others.
                stopped => vec![("".into(), stopped)],
            };
            for (name, child) in children {
                writer.set(KEY, &format!("{key}/{name}").into());
                writer.set(PARENT, &at.into());
                push(writer, child, is_answer)?;
            }
        }
        Ok(())
    }

    pub fn gather(
        &self,
        op: &dyn GatherOp,
        filtered: FilteredRows,
        ancestor: &str,
        index: usize,
    ) -> Result<Shard> {
        let tables = self.0.tables;
        let owners = tables.positions(
            (0..filtered.stops.len()).collect(),
            &tables.path_up(self.0.over(), ancestor, index)?,
        )?;
        let ok = tables.shard(ancestor, index)?.ok_rows(&mut OpenObjects::new(tables.store))?;
        let mut families = vec![Ok(Vec::new()); ok.len()];
        let mut live = filtered.live.into_iter();
        for (stop, owner) in filtered.stops.into_iter().zip(owners) {
            let row = if stop.is_none() { live.next() } else { None };
            match (stop, &mut families[owner]) {
                (Some(Outcome::Failed(reason)), family) => *family = Err(reason),
                (_, Ok(family)) => family.extend(row),
                _ => {}
            }
        }
        let mut writer = ShardWriter::new(&self.0.node.shape);
        for (family, ok) in families.into_iter().zip(ok) {
            writer.push(match ok {
                true => family.map_or_else(Outcome::Failed, |rows| op.gather(&rows)),
                false => Outcome::Filtered(DROPPED_UPSTREAM.into()),
            })?;
        }
        writer.finish(tables.store)
    }
}
