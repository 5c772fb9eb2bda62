//! Puts questions into requests, and requests into jobs.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value as Json;

use super::api::{Api, Trouble};
use super::{Job, Lesson, OpenJobs, Request, lesson_key, queue_key, services};
use crate::engine::{Cx, Reservation};
use crate::error::{Error, Kind, Result, counted};
use crate::model::estimate::Rates;
use crate::model::keeper::{Keeper, out_of_budget};
use crate::model::pass::{Pass, Question};
use crate::model::record::encode;
use crate::model::sizes::{Sizes, highest_limit};
use crate::store::Listed;
use crate::table::Digest;

/// Gemini takes 20 MB inline, and loses all of a job that expires; the others take more.
const MAX_JOB_BYTES: usize = 16 << 20;
const MAX_JOB_REQUESTS: usize = 10_000;

pub struct Submitting<'a> {
    api: Api<'a>,
    sizes: Sizes,
    taken: HashSet<Digest>,
    /// The requests being filled, by the most rows that each may have.
    filling: BTreeMap<usize, Vec<(Question, Option<Lesson>)>>,
    job: Job,
    job_bytes: usize,
    bodies: Vec<Json>,
    reserved: Vec<Reservation>,
    /// The bytes of requests that the provider has or is about to get, and how many it has room for.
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
    pub fn new(node: &'a str, pass: &'a Pass, cx: &'a Cx<'a>) -> Result<Self> {
        Ok(Self {
            api: Api::new(Keeper::new(node, pass, cx)?)?,
            sizes: Sizes::new(pass, &Rates::of(pass, cx.store)?),
            taken: HashSet::new(),
            filling: BTreeMap::new(),
            job: new_job(),
            job_bytes: 0,
            bodies: Vec::new(),
            reserved: Vec::new(),
            queued_bytes: OpenJobs::of(pass, cx.store)?.0.iter().map(Job::bytes).sum(),
            most_queued_bytes: cx.store.recall_json(&queue_key(pass))?.unwrap_or(usize::MAX),
        })
    }

    pub fn ask(&mut self, question: Question) -> Result<()> {
        let Keeper { pass, cx, .. } = self.api.keeper;
        if !self.taken.insert(question.key) {
            return Ok(());
        }
        let lesson: Option<Lesson> = cx.store.recall_json(&lesson_key(&question.key))?;
        let most_rows = lesson.map_or(pass.batch, |it| it.most_rows.min(pass.batch));
        let open = self.filling.entry(most_rows).or_default();
        let bytes = open.iter().map(|it| &it.0).chain([&question]).map(|it| it.prompt.len()).sum();
        let is_full = open.len() >= most_rows || pass.overflows(open.len() + 1, bytes);
        let full = if is_full { std::mem::take(open) } else { Vec::new() };
        open.push((question, lesson));
        self.add_request(full)
    }

    /// Submits what is left. What has been reserved goes out even if the budget took no more.
    pub fn finish(mut self, so_far: Result<()>) -> Result<()> {
        let rest = std::mem::take(&mut self.filling).into_values();
        let added = so_far.and_then(|()| rest.into_iter().try_for_each(|it| self.add_request(it)));
        match &added {
            Err(error) if !matches!(error.kind, Kind::Stopped | Kind::Pending) => added,
            _ => self.submit().and(added),
        }
    }

    fn add_request(&mut self, rows: Vec<(Question, Option<Lesson>)>) -> Result<()> {
        let Keeper { pass, cx, .. } = self.api.keeper;
        let (questions, lessons): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        if questions.is_empty() {
            return Ok(());
        }
        // A cut-off reply takes a day to mend here, so only a budget keeps the limit down.
        let usual = cx
            .meter
            .budget_usd
            .map_or(highest_limit(pass), |_| self.sizes.output_limit(questions.len()));
        let learnt = lessons.iter().flatten().map(|it| it.output_limit).min();
        let output_limit = pass.model.max_output_tokens.or(learnt).unwrap_or(usual);
        let (mut body, prompt_bytes) = pass.request(&questions, output_limit, None);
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
            prompt_bytes,
            output_limit,
        };
        if self.queued_bytes > 0 && self.queued_bytes + request.body_bytes > self.most_queued_bytes
        {
            return Err(Error::new(Kind::Pending, "the provider's queue is full"));
        }
        let worst = request.worst_usd(pass);
        self.reserved.push(cx.meter.reserve(worst).ok_or_else(|| out_of_budget(cx.meter, worst))?);
        self.job_bytes += request.body_bytes;
        self.queued_bytes += request.body_bytes;
        self.job.requests.push(request);
        self.bodies.push(body);
        Ok(())
    }

    fn submit(&mut self) -> Result<()> {
        let Keeper { node, pass, cx, .. } = self.api.keeper;
        let (mut job, bodies) =
            (std::mem::replace(&mut self.job, new_job()), std::mem::take(&mut self.bodies));
        let reserved = std::mem::take(&mut self.reserved);
        self.job_bytes = 0;
        if bodies.is_empty() {
            return Ok(());
        }
        job.created = jiff::Timestamp::now().as_second();
        let worst_usd = reserved.iter().map(Reservation::usd).sum();
        cx.store.add_job(
            &Listed { name: job.name.clone(), topic: pass.setup, worst_usd },
            &encode(&job),
            &encode(&bodies),
        )?;
        let requests =
            bodies.into_iter().enumerate().map(|(at, body)| (job.request_id(at), body)).collect();
        let within = |error: Error| {
            error.within(format!("cannot submit a batch job to {}", pass.model.name()))
        };
        match services::of(pass.model.provider).submit(&mut self.api, &job, requests) {
            Ok(remote) => {
                cx.observer.note(&format!(
                    "{node}: submitted {} as the batch job {remote}",
                    counted(job.requests.len(), "request")
                ));
                job.remote = Some(remote);
                cx.store.set_job_state(&job.name, &encode(&job))
            }
            Err(Trouble { error, is_unsure: true, .. }) => {
                cx.observer.warn(
                    &within(error)
                        .hint("it may have arrived all the same; the next run looks for it first"),
                );
                Err(Error::new(Kind::Pending, "a submission had no reply"))
            }
            Err(Trouble { error, status, .. }) => {
                cx.store.forget_job(&job.name)?;
                reserved.into_iter().for_each(|it| cx.meter.release(it));
                Err(match status {
                    Some(404 | 405) => within(error).hint("check the model's name; a server with no batch service needs a run without --batch-api"),
                    _ => within(error),
                })
            }
        }
    }
}
