//! Answers from a provider's batch service. A job is on disk before it is submitted and until its
//! answers are, so no crash makes a run submit it twice.

mod api;
mod collect;
mod services;
mod submit;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

pub use collect::collect;
pub use submit::Submitting;

use crate::pass::Pass;
use oraclebuild_core::error::{Error, Kind, Result, counted};
use oraclebuild_core::table::{Digest, Encoder};
use oraclebuild_engine::dollars;
use oraclebuild_engine::store::Store;

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// Ours. It is in each request's id, and is the job's name where a provider takes one.
    name: String,
    /// In seconds since 1970.
    created: i64,
    /// The provider's name for it, unless its submission has had no reply.
    remote: Option<String>,
    requests: Vec<Request>,
}

#[derive(Serialize, Deserialize)]
struct Request {
    questions: Vec<Digest>,
    has_lines: bool,
    body_bytes: usize,
    #[serde(rename = "prompt_bytes")]
    prompt_letters: usize,
    output_limit: usize,
    lone_tries: u32,
    /// The output to reserve for, if the server has been seen not to keep to the limit.
    #[serde(default)]
    unlimited_output: usize,
}

impl Request {
    fn worst_usd(&self, pass: &Pass) -> f64 {
        pass.worst_usd(self.body_bytes, self.output_limit.max(self.unlimited_output))
            * pass.model.batch_price_share
    }
}

impl Job {
    /// It fits Anthropic's rule for ids and Vertex's for labels.
    fn request_id(&self, at: usize) -> String {
        format!("{}-{at}", self.name)
    }

    fn request_at(&self, id: &str) -> Option<usize> {
        id.strip_prefix(&self.name)?
            .strip_prefix('-')?
            .parse()
            .ok()
            .filter(|at| *at < self.requests.len())
    }

    fn bytes(&self) -> usize {
        self.requests.iter().map(|it| it.body_bytes).sum()
    }
}

/// The jobs of a pass whose answers are yet to be taken.
pub struct OpenJobs(Vec<Job>);

impl OpenJobs {
    pub fn of(pass: &Pass, store: &Store) -> Result<Self> {
        let read = |state: &Vec<u8>| {
            serde_json::from_slice(state).map_err(|cause| {
                Error::failed(format!("a batch job in the cache is damaged: {cause}"))
                    .hint("restore records.sqlite")
            })
        };
        store.jobs(&pass.setup)?.iter().map(read).collect::<Result<_>>().map(Self)
    }

    fn requests(&self) -> impl Iterator<Item = &Request> {
        self.0.iter().flat_map(|job| &job.requests)
    }

    pub fn questions(&self) -> HashSet<Digest> {
        self.requests().flat_map(|it| it.questions.iter().copied()).collect()
    }

    pub fn worst_usd(&self, pass: &Pass) -> f64 {
        self.requests().fold(0.0, |usd, it| usd + it.worst_usd(pass))
    }

    /// Why the run cannot end yet, if there is a job.
    pub fn pending(&self, pass: &Pass) -> Option<Error> {
        let rows = counted(self.requests().map(|it| it.questions.len()).sum(), "row");
        let names: Vec<&str> =
            self.0.iter().take(3).map(|it| it.remote.as_deref().unwrap_or(&it.name)).collect();
        let cost = pass
            .model
            .price
            .map(|_| format!(", for {} at most", dollars(self.worst_usd(pass))))
            .unwrap_or_default();
        let cause = format!(
            "waiting for {rows} in {} of {} ({}){cost}",
            counted(self.0.len(), "batch job"),
            pass.model.name(),
            names.join(", ")
        );
        (!self.0.is_empty()).then(|| {
            Error::new(Kind::Pending, cause)
                .hint("run again later to take the answers, or add --wait")
        })
    }
}

/// How to ask a question that a job has answered badly. Losing it costs one more bad answer.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Lesson {
    most_rows: usize,
    lone_tries: u32,
    output_limit: usize,
}

fn lesson_key(question: &Digest) -> Digest {
    Encoder::default().bytes("oraclebuild lesson 1").digest(question).finish()
}

/// For how many bytes of requests the provider's queue has been found to have room. That is
/// learnt anew each day, since it grows with an account.
fn queue_key(pass: &Pass) -> Digest {
    let day = jiff::Timestamp::now().as_second() / 86_400;
    Encoder::default().bytes("oraclebuild queue 1").digest(&pass.setup).count(day as usize).finish()
}

/// For how many jobs in a row have given no answer.
fn fruitless_key(pass: &Pass) -> Digest {
    Encoder::default().bytes("oraclebuild fruitless 1").digest(&pass.setup).finish()
}

/// For what a live request has shown the server to take under the present settings.
fn probe_key(node: &str, pass: &Pass) -> Digest {
    let (mut key, limit) = (Encoder::default(), pass.model.max_output_tokens.unwrap_or_default());
    key.bytes("oraclebuild probe 1")
        .bytes(node)
        .digest(&pass.setup)
        .count(pass.batch)
        .count(limit)
        .finish()
}
