//! A worker: runs one task on another machine. It keeps only fetched sources between tasks, and may
//! safely run a task twice.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::mailbox::{Mailbox, garbled};
use super::task::{Rows, Task, encode_result};
use crate::op::answers::{Answers, StaleRows};
use crate::op::context::{Cx, Options};
use crate::op::kind::{Node, Op};
use crate::store::{CacheFolder, Remote};
use crate::table::keys::changed;
use crate::table::outcome::Outcome;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Decoder, Digest, Type};
use oraclebuild_lang::{OpKind, Part};

/// Runs the named task, puts the result in the task's mailbox, and returns the result's digest.
pub fn work(
    name: &str,
    remote: &Remote,
    registry: &[OpKind<Op>],
    folders: &[&CacheFolder],
    cx: &Cx<'_>,
) -> Result<Digest> {
    let (mailbox, digest) = Mailbox::named(remote, name).ok_or_else(|| {
        Error::usage(format!("`{name}` is no task")).hint("`run --executor` makes them")
    })?;

    let (mut task, shards) = Task::decode(&mailbox.get(&digest)?).ok_or_else(garbled)?;
    task.pipeline_snapshot.secrets = std::mem::take(&mut task.secrets);

    let _lock = cx.wait_for_lock()?;
    let files = mailbox.get(&task.files)?;
    let mut files = Decoder(&files);
    std::iter::from_fn(|| files.bytes()).try_for_each(|it| cx.store.put(it).map(drop))?;
    let result = task.pipeline_snapshot.load(cx.store, registry).and_then(|(pipeline, _folder)| {
        let node = pipeline.node(&task.node)?;
        let mut answers = answer(&task, node, &shards, false, cx)?;
        // What an earlier task fetched may be out of date.
        let is_lacking = node
            .op
            .remote()
            .is_some_and(|op| answers.iter().any(|it| op.lacked_input(&it.validity)));
        if is_lacking && !task.offline && task.sources.iter().any(|it| !it.starts_with('/')) {
            answers = answer(&task, node, &shards, true, cx)?;
        }
        mailbox.put(&encode_result(&digest, &answers, &raw_bytes_in(&answers, node), cx.store)?)
    });
    // If the task is gone, the run has ended and will not delete the result, so delete it here.
    let cleared = mailbox.has(&digest).and_then(|is_awaited| match is_awaited {
        true => Ok(()),
        false => mailbox.clear(),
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
    let (Op::Row(op), Some(remote)) = (&node.op, node.op.remote()) else {
        return Err(Error::usage(format!("`{}` is no work for a worker", task.node)));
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
    let at_run_time = op.external().map_or(Ok(Vec::new()), |it| it.parts(cx))?;
    let mut parts = [node.shape.parts.clone(), at_run_time].concat();
    parts.retain(|it| !remote.may_differ(&it.kind));
    if let Some(Part { label: part, .. }) = changed(&task.parts, &parts).first() {
        return Err(Error::failed(format!("its {part} is not the same here as for the run"))
            .hint("give each worker the same programs, sandbox and variables"));
    }
    let rows: StaleRows<'_> = &|visit| shards.iter().flatten().try_for_each(|row| visit(row));
    op.external().map_or(Ok(()), |it| it.prepare(rows, cx))?;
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
