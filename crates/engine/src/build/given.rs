//! Builds a node from the rows that a test gives, in place of reading files or asking a model.

use std::collections::BTreeMap;

use super::context::{NodeContext, NodeResult};
use super::shard_builder::ShardBuilder;
use crate::op::answers::Answers;
use crate::op::kind::{Node, Op};
use crate::op::row::Capture;
use crate::op::source::Cutter;
use crate::table::outcome::Outcome;
use crate::table::row_filter::RowFilter;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Text;
use oraclebuild_lang::Keys;

/// One node's rows in a test.
#[derive(Clone, Default)]
pub struct GivenRows {
    /// Each key with its outcome, in order.
    pub rows: Vec<(Text, Outcome)>,
}

/// Whether the node's op reads anything besides its inputs and the pipeline's own files.
pub(crate) fn needs_outside(node: &Node) -> bool {
    match &node.op {
        // A source of one row that a pin cannot read again comes from the pipeline's own files.
        Op::Source(op) => node.shape.keys != Keys::Single || op.can_read_again(),
        op => op.paid().is_some() || op.capture() != Capture::Derived,
    }
}

pub(crate) fn build(given: &GivenRows, context: NodeContext<'_>) -> Result<NodeResult> {
    let NodeContext { node, tables, cache, .. } = context;
    let shards = if matches!(node.shape.keys, Keys::Same | Keys::Children) {
        let by_key: BTreeMap<&str, &Outcome> =
            given.rows.iter().map(|it| (&*it.0, &it.1)).collect();
        let shard = |index: usize| {
            let rows = RowFilter::new(node, tables).shard_with_keys(0, index)?;
            let keys = rows.keys.iter().zip(&rows.stops).filter(|it| it.1.is_none()).map(|it| it.0);
            let answer = |(key, row): (&Text, &Vec<_>)| {
                let children = given.rows.iter().filter(|_| node.shape.keys == Keys::Children);
                let children = children.filter_map(|(name, it)| {
                    Some((name.strip_prefix(&**key)?.strip_prefix('/')?.into(), it.clone()))
                });
                let children: Vec<_> = children.collect();
                Ok(match (by_key.get(&**key), &node.op) {
                    _ if !children.is_empty() => Outcome::Children(children),
                    (Some(outcome), _) => (*outcome).clone(),
                    (None, Op::Row(op)) if !needs_outside(node) => {
                        op.answer(std::slice::from_ref(row), cache.cx)?.outcomes.remove(0)
                    }
                    (None, _) => Outcome::Failed("the case gives no row for it".into()),
                })
            };
            let answers = keys.zip(&rows.live).map(answer).collect::<Result<Answers>>()?;
            ShardBuilder(context).write(answers, rows, index)
        };
        (0..tables.get(context.over())?.shards.len()).map(shard).collect::<Result<_>>()?
    } else {
        let mut cutter = Cutter::new(&node.shape, tables.store);
        given
            .rows
            .iter()
            .try_for_each(|(key, outcome)| cutter.push(key.clone(), outcome.clone()))?;
        if given.rows.is_empty() && node.shape.keys == Keys::Single {
            cutter.push("all".into(), Outcome::Row(Vec::new()))?;
        }
        cutter.finish()?
    };
    Ok(NodeResult { shards, ..NodeResult::default() })
}
