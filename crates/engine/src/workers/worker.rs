//! Does one task of a run on another machine. It keeps only what it fetched, and may do a task twice.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::parcels::{Parcels, garbled};
use super::task::{Rows, Task, encode_result};
use crate::build::keys::changed;
use crate::build::run::wait_for_lock;
use crate::op::context::{Cx, Options};
use crate::op::row::{Answers, Node, Op, Outcome};
use crate::store::{CacheFolder, Remote};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Decoder, Digest, Type};
use oraclebuild_lang::OpKind;

/// Gives the digest of the result, which it has put beside the task.
pub fn work(
    name: &str,
    remote: &Remote,
    registry: &[OpKind<Op>],
    folders: &[&CacheFolder],
    cx: &Cx<'_>,
) -> Result<Digest> {
    let (parcels, digest) = Parcels::named(remote, name).ok_or_else(|| {
        Error::usage(format!("`{name}` is no task")).hint("`run --executor` makes them")
    })?;

    let (mut task, shards) = Task::decode(&parcels.get(&digest)?).ok_or_else(garbled)?;
    task.recipe.secrets = std::mem::take(&mut task.secrets);

    let _lock = wait_for_lock(cx)?;
    let files = parcels.get(&task.files)?;
    let mut files = Decoder(&files);
    std::iter::from_fn(|| files.bytes()).try_for_each(|it| cx.store.put(it).map(drop))?;
    let result = task.recipe.load(cx.store, registry).and_then(|(pipeline, _folder)| {
        let node = pipeline.node(&task.node)?;
        let mut answers = answer(&task, node, &shards, false, cx)?;
        // What an earlier task fetched may be out of date.
        let is_lacking = matches!(&node.op, Op::Row(op) if answers.iter().any(|it| op.lacked_input(&it.premise)));
        if is_lacking && !task.offline && task.sources.iter().any(|it| !it.starts_with('/')) {
            answers = answer(&task, node, &shards, true, cx)?;
        }
        parcels.put(&encode_result(&digest, &answers, &raw_bytes_in(&answers, node), cx.store)?)
    });
    // With its task gone, the run has ended, and nobody else would delete the result.
    let cleared = parcels.has(&digest).and_then(|is_awaited| match is_awaited {
        true => Ok(()),
        false => parcels.clear(),
    });
    cx.store.keep_only_sources(folders)?;
    result.and_then(|digest| cleared.map(|()| digest))
}

fn answer(
    task: &Task,
    node: &Node,
    shards: &[Rows],
    refresh: bool,
    cx: &Cx<'_>,
) -> Result<Vec<Answers>> {
    let op = match &node.op {
        Op::Row(op) if op.is_heavy() => op,
        _ => return Err(Error::usage(format!("`{}` is no work for a worker", task.node))),
    };
    let options = Options {
        offline: task.offline,
        refresh,
        is_worker: true,
        stand_in_source: Some(serde_json::json!(task.sources).to_string()),
        runs_foreign_code: task.runs_foreign_code,
        ..Options::default()
    };
    let cx = &Cx::new(cx.store, &options, cx.observer, cx.meter);
    let parts = [node.shape.parts.clone(), op.parts(cx)?].concat();
    if let Some(part) =
        changed(&task.parts, &parts).into_iter().find(|it| !op.may_differ_elsewhere(it))
    {
        return Err(Error::failed(format!("its {part} is not the same here as for the run"))
            .hint("give each worker the same programs, sandbox and variables"));
    }
    op.prepare(&|visit| shards.iter().flatten().try_for_each(|row| visit(row)), cx)?;
    shards.par_iter().map(|rows| op.answer(rows, cx)).collect()
}

fn raw_bytes_in(shards: &[Answers], node: &Node) -> BTreeSet<Digest> {
    let rows = shards
        .iter()
        .flat_map(|it| &it.outcomes)
        .filter_map(|it| if let Outcome::Row(row) = it { Some(row) } else { None });
    let cells = rows.flat_map(|row| row.iter().zip(&node.shape.columns));
    cells
        .filter(|it| it.1.ty == Some(Type::Object))
        .filter_map(|it| it.0.to_string().try_into().ok())
        .collect()
}
