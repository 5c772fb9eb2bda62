//! Builds a run's nodes on several threads, in the order that the schedule allows.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Mutex, PoisonError};

use super::build::{Build, NodeTask, spend_of};
use super::schedule::{Resource, Schedule, Step};
use super::waiting::has_open_jobs;
use crate::op::kind::Node;
use crate::op::report::NodeReport;
use crate::op::row::Capture;
use crate::table::keys::key;
use oraclebuild_core::error::{Error, Kind, Result};

/// Each node spreads its shards over all threads, so more nodes at once would only add memory.
const MAX_COMPUTING_NODES: usize = 4;
/// As much as the main thread has. Expressions and parsers recurse.
const STACK_BYTES: usize = 8 << 20;

impl<'a> Build<'a> {
    /// Builds every node that can be built now. A node that waits for a batch job holds up only the
    /// nodes that need it, so that the jobs of independent nodes run side by side.
    pub fn build_all(&mut self) -> Result<()> {
        let built = self.build_or_wait();
        self.report_collected();
        let nodes = &self.request.nodes;
        self.report
            .nodes
            .sort_by_cached_key(|it| nodes.iter().position(|node| node.shape.name == it.name));
        let waits = built?;
        let messages: Vec<&str> = waits.iter().map(|it| &*it.message).collect();
        let first = waits.iter().find(|it| it.kind == Kind::Pending).or(waits.first());
        first.map_or(Ok(()), |it| {
            Err(Error { kind: Kind::Pending, message: messages.join("\n"), ..it.clone() })
        })
    }

    /// Gives the reasons for which nodes have to wait.
    fn build_or_wait(&mut self) -> Result<Vec<Error>> {
        let (request, cx, mut waits) = (self.request, self.cx, Vec::new());
        let steps = request.nodes.iter().map(|it| self.step_of(it)).collect();
        let mut schedule =
            Schedule::new(steps, rayon::current_num_threads().min(MAX_COMPUTING_NODES));
        // Jobs that have ended are collected first, so that they free their part of the budget.
        for (at, node) in request.nodes.iter().enumerate() {
            let collected = node.op.paid().map_or(Ok(()), |op| op.collect(cx));
            match collected.map_err(|error| error.within(&node.shape.name)) {
                Err(error) if error.kind == Kind::Pending => {
                    waits.push(error);
                    schedule.hold(at);
                }
                collected => collected?,
            }
        }
        self.follow(schedule, &mut waits)?;
        if waits.is_empty() && cx.options.wait && has_open_jobs(request, cx)? {
            waits.push(Error::new(
                Kind::Pending,
                "waiting for a batch job that may replace some answers",
            ));
        }
        Ok(waits)
    }

    fn step_of(&self, node: &Node) -> Step {
        let (op, cx, nodes) = (&node.op, self.cx, &self.request.nodes);
        let mut resources =
            Vec::from_iter(op.paid().into_iter().flat_map(|it| it.topics()).map(Resource::Topic));
        resources.extend(op.runs_program().then(|| Resource::Topic(key(&node.shape.parts))));
        let shares_budget = cx.meter.budget_usd.is_some() || cx.options.in_jobs;
        resources.extend((op.paid().is_some() && shares_budget).then_some(Resource::Budget));
        let is_sent_away = self.dispatcher.is_some() && op.remote().is_some();
        let reads_outside = !matches!(op.capture(), Capture::Derived | Capture::Program);
        resources.extend((is_sent_away || reads_outside).then_some(Resource::Outside));
        let place = |name: &str| nodes.iter().position(|it| it.shape.name == name);
        Step {
            needs: node.shape.needs().into_iter().filter_map(place).collect(),
            is_costly: op.paid().is_some() || op.runs_program(),
            computes: op.paid().is_none(),
            is_check: op.is_check(),
            resources,
        }
    }

    /// Starts nodes as they become ready. If several fail, the first in the pipeline gives the
    /// error.
    fn follow(&mut self, mut schedule: Schedule, waits: &mut Vec<Error>) -> Result<()> {
        let (request, cx, mut failures) = (self.request, self.cx, Vec::new());
        let ((start, started), (end, ended)) = (channel::<(usize, NodeTask<'a>)>(), channel());
        let started = Mutex::new(started);
        let work = || {
            while let Some((at, task)) = take(&started) {
                end.send((at, catch_unwind(AssertUnwindSafe(|| task.run(cx))))).ok();
            }
        };
        std::thread::scope(|scope| {
            // Dropping the sender, on any way out of this closure, ends the threads.
            let (start, mut threads) = (start, 0);
            loop {
                let starting = Vec::from_iter(std::iter::from_fn(|| schedule.start_next()));
                let (at, result) = match (&starting[..], schedule.running()) {
                    (_, 0) => return Ok::<_, Error>(()),
                    // Nothing else can start until this node ends, so it needs no thread.
                    (&[at], 1) => (at, self.task(request.nodes[at]).run(cx)),
                    (_, running) => {
                        while threads < running {
                            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
                            thread.spawn_scoped(scope, work).map_err(Error::failed)?;
                            threads += 1;
                        }
                        starting
                            .iter()
                            .for_each(|at| _ = start.send((*at, self.task(request.nodes[*at]))));
                        let (at, result) = ended.recv().map_err(Error::failed)?;
                        (at, result.unwrap_or_else(|panic| resume_unwind(panic)))
                    }
                };
                match self.accept(request.nodes[at], result, cx) {
                    Ok(()) => schedule.finish(at),
                    Err(error) if self.can_wait_out(&error) => {
                        waits.push(error);
                        schedule.hold(at);
                    }
                    Err(error) => {
                        cx.cancel_costly_work();
                        failures.push((at, error, std::mem::take(&mut self.has_too_many_failures)));
                        schedule.fail(at);
                    }
                }
            }
        })?;
        // Ctrl-C outranks other errors, and a cancellation is only ever the effect of another one.
        let rank = |error: &Error| (error.kind != Kind::Interrupted, error.kind == Kind::Cancelled);
        let first = failures.into_iter().min_by_key(|(at, error, _)| (rank(error), *at));
        first.map_or(Ok(()), |(_, error, has_too_many_failures)| {
            self.has_too_many_failures = has_too_many_failures;
            Err(error)
        })
    }

    /// Open batch jobs may be what holds the budget, so a stop is then no failure either.
    fn can_wait_out(&self, error: &Error) -> bool {
        error.kind == Kind::Pending
            || error.kind == Kind::Stopped && has_open_jobs(self.request, self.cx).unwrap_or(false)
    }

    /// A node that was not reached may have taken a job's answers all the same.
    fn report_collected(&mut self) {
        for node in &self.request.nodes {
            let (name, spend) = (&node.shape.name, spend_of(node, &[], self.cx));
            if spend.requests > 0 && self.report.node_mut(name).is_none() {
                self.report.nodes.push(NodeReport {
                    name: name.clone(),
                    spend,
                    ..NodeReport::default()
                });
            }
        }
    }
}

fn take<T>(queue: &Mutex<Receiver<T>>) -> Option<T> {
    queue.lock().unwrap_or_else(PoisonError::into_inner).recv().ok()
}
