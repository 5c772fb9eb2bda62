//! Sends a node's stale shards to workers. Filtering, storing and caching stay in the main run, so
//! a shard has the same bytes wherever its rows were computed.

use std::collections::HashMap;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::mailbox::{Mailbox, garbled};
use super::task::{Rows, Task, take_result};
use crate::op::answers::Answers;
use crate::op::context::{Cx, Observer, stop_if_interrupted};
use crate::op::row::RemoteOp;
use crate::pipeline_snapshot::PipelineSnapshot;
use crate::store::Remote;
use oraclebuild_core::error::{Kind, Result};
use oraclebuild_core::table::{Digest, Encoder};
use oraclebuild_lang::Part;

/// Enough tasks to keep a cluster busy, each long enough to be worth starting a worker for.
const WANTED_TASKS: usize = 64;
const MAX_SHARDS_IN_TASK: usize = 16;

/// Runs `worker::work` elsewhere, at least once for each task.
pub trait Executor: Sync {
    fn remote(&self) -> &Remote;

    fn start(&self, task: &str) -> Result<()>;

    /// Waits briefly for any task to end, and returns its name and result.
    fn next_done(&self, observer: &dyn Observer) -> Result<Option<(String, Result<Digest>)>>;
}

#[derive(Clone, Copy)]
pub struct Dispatcher<'a> {
    pub executor: &'a dyn Executor,
    pub pipeline_snapshot: &'a PipelineSnapshot,
}

pub(crate) struct Work<'a> {
    pub node: &'a str,
    pub op: &'a dyn RemoteOp,
    pub parts: &'a [Part],
    /// The live rows of a shard.
    pub rows_of: &'a (dyn Fn(usize) -> Result<Rows> + Sync),
    pub take: &'a (dyn Fn(usize, Answers) -> Result<()> + Sync),
}

impl Dispatcher<'_> {
    /// Calls `work.take` with the answers for each of these shards that has live rows.
    pub(crate) fn answer(&self, shards: &[usize], work: &Work<'_>, cx: &Cx<'_>) -> Result<()> {
        let mailbox = Mailbox::new(self.executor.remote())?;
        let answered = self
            .send(shards, work, &mailbox, cx)
            .and_then(|sent| self.receive(sent, work, &mailbox, cx));

        let cleared = mailbox.clear();
        answered.and(cleared)
    }

    /// Starts the tasks. Returns each task's digest and shard indexes, by task name.
    fn send(
        &self,
        shards: &[usize],
        work: &Work<'_>,
        mailbox: &Mailbox<'_>,
        cx: &Cx<'_>,
    ) -> Result<HashMap<String, (Digest, Vec<usize>)>> {
        let mut files = Encoder::default();
        for (_, digest) in self.pipeline_snapshot.kept_files() {
            files.bytes(cx.store.get(digest)?);
        }
        let files = mailbox.put(&files)?;
        let send = |some: &[usize]| {
            stop_if_interrupted()?;
            let rows = some
                .iter()
                .map(|it| Ok((*it, (work.rows_of)(*it)?)))
                .collect::<Result<Vec<_>>>()?;
            let (indexes, rows): (Vec<_>, Vec<Rows>) =
                rows.into_iter().filter(|it| !it.1.is_empty()).unzip();
            let Some(&first_shard) = indexes.first() else { return Ok(None) };
            let task = Task {
                node: work.node.into(),
                first_shard,
                pipeline_snapshot: self.pipeline_snapshot.clone(),
                secrets: self.pipeline_snapshot.secrets.clone(),
                files,
                parts: work
                    .parts
                    .iter()
                    .filter(|it| !work.op.may_differ(&it.kind))
                    .cloned()
                    .collect(),
                sources: work.op.sources(&rows.concat(), cx)?,
                offline: cx.options.offline,
                runs_foreign_code: cx.options.runs_foreign_code,
            };
            let digest = mailbox.put(&task.encode(&rows)?)?;
            let name = mailbox.name_of(&digest);
            self.executor.start(&name).map(|()| Some((name, (digest, indexes))))
        };
        let each = (shards.len() / WANTED_TASKS).clamp(1, MAX_SHARDS_IN_TASK);
        shards.par_chunks(each).map(send).filter_map(Result::transpose).collect()
    }

    fn receive(
        &self,
        mut sent: HashMap<String, (Digest, Vec<usize>)>,
        work: &Work<'_>,
        mailbox: &Mailbox<'_>,
        cx: &Cx<'_>,
    ) -> Result<()> {
        let (failure, deferral) = (OnceLock::new(), OnceLock::new());
        let note = |result: Result<()>| match result {
            Ok(()) => {}
            // A deferred shard does not stop the other tasks, but any other error does.
            Err(error) if error.kind == Kind::Stopped => _ = deferral.set(error),
            Err(error) => _ = failure.set(error),
        };
        let done = std::iter::from_fn(|| {
            while !sent.is_empty() && failure.get().is_none() {
                match stop_if_interrupted().and_then(|()| self.executor.next_done(cx.observer)) {
                    // A task that is not in `sent` is left over from an abandoned attempt.
                    Ok(Some((name, result))) if sent.contains_key(&name) => {
                        return sent.remove(&name).zip(Some(result));
                    }
                    Ok(_) => {}
                    Err(error) => _ = failure.set(error),
                }
            }
            None
        });
        done.par_bridge().for_each(|((task, indexes), result)| {
            let answers = result.and_then(|it| take_result(&task, &mailbox.get(&it)?, cx.store));
            match answers {
                Ok(answers) if answers.len() == indexes.len() => {
                    indexes.into_iter().zip(answers).for_each(|(at, it)| note((work.take)(at, it)))
                }
                other => note(other.and(Err(garbled()))),
            }
        });
        failure.into_inner().or(deferral.into_inner()).map_or(Ok(()), Err)
    }
}
