//! Groups questions into requests and requests into batch jobs, and submits the jobs.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value as Json;

use super::api::{Api, Trouble};
use super::{Job, Lesson, OpenJobs, Request, lesson_key, probe_key, queue_key, services};
use crate::asking::probe;
use crate::estimate::Rates;
use crate::keeper::{Keeper, out_of_budget};
use crate::name::Provider;
use crate::pass::{Pass, Question};
use crate::record::encode;
use crate::sizes::{Accepted, Sizes};
use oraclebuild_core::error::{Error, Kind, Result, counted};
use oraclebuild_core::table::Digest;
use oraclebuild_engine::store::Listed;
use oraclebuild_engine::{Cx, Reservation};

/// Gemini accepts 20 MB inline, and loses the whole job if it expires. Other providers accept more.
const MAX_JOB_BYTES: usize = 16 << 20;
const MAX_JOB_REQUESTS: usize = 10_000;
/// The most live probes before a job. One may not be enough, since a refused or oversized row does
/// not show whether the settings work.
const MAX_PROBES: usize = 3;
/// How many times one run halves a job that is too large even for an empty queue.
const MAX_HALVINGS: usize = 5;

pub struct Submitting<'a> {
    api: Api<'a>,
    sizes: Sizes,
    /// How many live probes may still be sent. Zero once a probe has been answered.
    probes_left: usize,
    /// How many requests this run expects to submit.
    expected_requests: usize,
    taken: HashSet<Digest>,
    /// The requests being filled, keyed by their maximum number of rows.
    filling: BTreeMap<usize, Vec<(Question, Option<Lesson>)>>,
    job: Job,
    job_bytes: usize,
    bodies: Vec<Json>,
    reserved: Vec<Reservation>,
    /// The bytes of requests that are queued or about to be. `most_queued_bytes` is the capacity.
    queued_bytes: usize,
    most_queued_bytes: usize,
}

fn new_job() -> Job {
    let name = format!(
        "oraclebuild-{:016x}",
        fastrand::u64(..) ^ jiff::Timestamp::now().as_nanosecond() as u64
    );
    Job { name, created: 0, remote: None, requests: Vec::new() }
}

impl<'a> Submitting<'a> {
    pub fn new(
        node: &'a str,
        pass: &'a Pass,
        expected_requests: usize,
        cx: &'a Cx<'a>,
    ) -> Result<Self> {
        if pass.model.provider == Provider::Vertex && pass.model.api() == Provider::Anthropic {
            return Err(Error::usage(format!("{} takes no batch jobs", pass.model.name()))
                .hint("run without --batch-api"));
        }
        let mut submitting = Self {
            api: Api::new(Keeper::new(node, pass, cx)?)?,
            sizes: Sizes::new(pass, &Rates::of(pass, cx.store)?),
            probes_left: MAX_PROBES,
            expected_requests,
            taken: HashSet::new(),
            filling: BTreeMap::new(),
            job: new_job(),
            job_bytes: 0,
            bodies: Vec::new(),
            reserved: Vec::new(),
            queued_bytes: OpenJobs::of(pass, cx.store)?.0.iter().map(Job::bytes).sum(),
            most_queued_bytes: cx.store.recall_json(&queue_key(pass))?.unwrap_or(usize::MAX),
        };
        if let Some(accepted) = cx.store.recall_json(&probe_key(node, pass))? {
            submitting.adopt(accepted)?;
        }
        Ok(submitting)
    }

    /// Sizes the job's requests from the result of a live probe.
    fn adopt(&mut self, accepted: Accepted) -> Result<()> {
        let Keeper { pass, cx, .. } = self.api.keeper;
        let rates = Rates::of(pass, cx.store)?;
        (self.sizes, self.probes_left) = (Sizes::new(pass, &rates), 0);
        self.api.keeper.most_unlimited = rates.most_unlimited;
        self.sizes.accepted = accepted;
        // A job reserves all of its output limits at once, so cap the room for reasoning at half of
        // the remaining budget.
        let left = cx.meter.budget_usd.map_or(f64::INFINITY, |it| it - cx.meter.committed_usd());
        let share = pass.model.batch_price_share * self.expected_requests as f64;
        self.sizes.fit_room(pass.batch, |limit| pass.worst_usd(0, limit) * share <= left / 2.0);
        Ok(())
    }

    pub fn ask(&mut self, question: Question) -> Result<()> {
        let Keeper { pass, cx, .. } = self.api.keeper;
        if !self.taken.insert(question.key) {
            return Ok(());
        }
        let lesson: Option<Lesson> = cx.store.recall_json(&lesson_key(&question.key))?;
        let most_rows =
            lesson.map_or(usize::MAX, |it| it.most_rows).min(self.sizes.accepted.most_rows);
        let open = self.filling.entry(most_rows).or_default();
        let bytes = open.iter().map(|it| &it.0).chain([&question]).map(|it| it.prompt.len()).sum();
        let is_full = open.len() >= most_rows || pass.overflows(open.len() + 1, bytes);
        let full = if is_full { std::mem::take(open) } else { Vec::new() };
        open.push((question, lesson));
        self.add_request(full)
    }

    /// Submits the remaining requests. Those already reserved are sent even if the budget ran out.
    pub fn finish(mut self, so_far: Result<()>) -> Result<()> {
        let rest = std::mem::take(&mut self.filling).into_values();
        let added = so_far.and_then(|()| rest.into_iter().try_for_each(|it| self.add_request(it)));
        match &added {
            Err(error) if !matches!(error.kind, Kind::Stopped | Kind::Pending) => added,
            _ => self.submit().and(added),
        }
    }

    fn add_request(&mut self, rows: Vec<(Question, Option<Lesson>)>) -> Result<()> {
        let Keeper { node, pass, cx, .. } = self.api.keeper;
        let (questions, lessons): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        if questions.is_empty() {
            return Ok(());
        }
        if self.probes_left > 0 {
            self.probes_left -= 1;
            let Some(accepted) = probe(node, pass, questions, cx)? else { return Ok(()) };
            cx.store.remember_json(&probe_key(node, pass), &accepted)?;
            return self.adopt(accepted);
        }
        // Retrying a cut-off reply can take a day, so use a generous limit unless
        // there is a budget.
        let usual = match cx.meter.budget_usd {
            Some(_) => self.sizes.output_limit(questions.len()),
            None => self.sizes.ample_limit(questions.len()),
        };
        let learnt = lessons.iter().flatten().map(|it| it.output_limit).min();
        let output_limit = pass.model.max_output_tokens.or(learnt).unwrap_or(usual);
        let (mut body, prompt_letters) =
            pass.request(&questions, output_limit, self.sizes.accepted.quirks);
        if self.job.requests.len() >= MAX_JOB_REQUESTS
            || self.job_bytes + body.to_string().len() > MAX_JOB_BYTES
        {
            self.submit()?;
        }
        services::of(pass.model.provider)
            .adapt(&mut body, &self.job.request_id(self.job.requests.len()));
        let request = Request {
            questions: questions.iter().map(|it| it.key).collect(),
            has_lines: pass.batch > 1,
            body_bytes: body.to_string().len(),
            lone_tries: lessons.iter().flatten().map(|it| it.lone_tries).min().unwrap_or_default(),
            prompt_letters,
            output_limit,
            unlimited_output: self.api.keeper.unlimited_output(),
        };
        if self.queued_bytes > 0 && self.queued_bytes + request.body_bytes > self.most_queued_bytes
        {
            return Err(queue_is_full());
        }
        let worst = request.worst_usd(pass);
        self.reserved.push(cx.meter.reserve(worst).ok_or_else(|| out_of_budget(cx.meter, worst))?);
        self.job_bytes += request.body_bytes;
        self.queued_bytes += request.body_bytes;
        self.job.requests.push(request);
        self.bodies.push(body);
        Ok(())
    }

    /// Submits the job, or the first part of it for which the provider's queue has room.
    fn submit(&mut self) -> Result<()> {
        let Keeper { pass, cx, .. } = self.api.keeper;
        let (mut job, mut bodies) =
            (std::mem::replace(&mut self.job, new_job()), std::mem::take(&mut self.bodies));
        let mut reserved = std::mem::take(&mut self.reserved);
        self.job_bytes = 0;
        if bodies.is_empty() {
            return Ok(());
        }
        // All nodes using the model share its queue, so another node's job may be filling it.
        let (has_open_jobs, mut halvings) = (!cx.store.job_list()?.is_empty(), 0);
        let trouble = loop {
            match self.send(&mut job, &bodies, &reserved)? {
                None if halvings == 0 => return Ok(()),
                None => {
                    cx.store.remember_json(&queue_key(pass), &job.bytes())?;
                    return Err(queue_is_full());
                }
                Some(it)
                    if it.is_throttling()
                        && !has_open_jobs
                        && bodies.len() > 1
                        && halvings < MAX_HALVINGS =>
                {
                    let half = bodies.len() / 2;
                    bodies.truncate(half);
                    job.requests.truncate(half);
                    reserved.drain(half..).for_each(|it| cx.meter.release(it));
                    halvings += 1;
                }
                Some(trouble) => break trouble,
            }
        };
        reserved.into_iter().for_each(|it| cx.meter.release(it));
        if trouble.is_throttling() && has_open_jobs {
            return Err(queue_is_full());
        }
        if halvings == MAX_HALVINGS && bodies.len() > 1 {
            cx.store.remember_json(&queue_key(pass), &(job.bytes() / 2))?;
        }
        let error = cannot_submit(trouble.error, pass);
        Err(match trouble.status {
            Some(404 | 405) => error.hint("check the model's name; a server with no batch service needs a run without --batch-api"),
            _ => error,
        })
    }

    /// Saves and submits the job. Returns `Some` if the provider definitely did not accept it.
    fn send(
        &mut self,
        job: &mut Job,
        bodies: &[Json],
        reserved: &[Reservation],
    ) -> Result<Option<Trouble>> {
        let Keeper { node, pass, cx, .. } = self.api.keeper;
        job.created = jiff::Timestamp::now().as_second();
        let worst_usd = reserved.iter().map(Reservation::usd).sum();
        cx.store.add_job(
            &Listed { name: job.name.clone(), topic: pass.setup, worst_usd },
            &encode(job),
            &encode(&bodies),
        )?;
        let requests = bodies
            .iter()
            .enumerate()
            .map(|(at, body)| (job.request_id(at), body.clone()))
            .collect();
        match services::of(pass.model.provider).submit(&mut self.api, job, requests) {
            Ok(remote) => {
                cx.observer.note(&format!(
                    "{node}: submitted {} as the batch job {remote}",
                    counted(job.requests.len(), "request")
                ));
                job.remote = Some(remote);
                cx.store.set_job_state(&job.name, &encode(job)).map(|()| None)
            }
            Err(Trouble { error, is_unsure: true, .. }) => {
                cx.observer.warn(
                    &cannot_submit(error, pass)
                        .hint("it may have arrived all the same; the next run looks for it first"),
                );
                Err(Error::new(Kind::Pending, "a submission had no reply"))
            }
            Err(trouble) => cx.store.forget_job(&job.name).map(|_| Some(trouble)),
        }
    }
}

fn cannot_submit(error: Error, pass: &Pass) -> Error {
    error.within(format!("cannot submit a batch job to {}", pass.model.name()))
}

fn queue_is_full() -> Error {
    Error::new(Kind::Pending, "the provider's queue is full")
}
