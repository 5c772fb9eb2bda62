//! Buys answers through a provider's batch service. A job is saved to disk before it is submitted,
//! and stays there until its answers are stored, so a crash never makes a run submit it twice.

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
    /// Our name for the job. It prefixes each request's id, and is sent to providers
    /// that take a name.
    name: String,
    /// In seconds since 1970.
    created: i64,
    /// The provider's id for the job, or `None` if its submission has had no reply.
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
    /// The output tokens to reserve for, if the server has been seen to exceed the output limit.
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
    /// The format is valid both as an Anthropic request id and as a Vertex label.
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

/// A pass's jobs whose answers have not been collected yet.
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

    /// The error that says what the run is waiting for, or `None` if no job is open.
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

/// How to retry a question that a job answered badly. Losing this entry costs one more bad answer.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Lesson {
    most_rows: usize,
    lone_tries: u32,
    output_limit: usize,
}

fn lesson_key(question: &Digest) -> Digest {
    Encoder::default().bytes("oraclebuild lesson 1").digest(question).finish()
}

/// Cache key for the measured capacity of the provider's queue, in bytes of requests. The key
/// changes daily, since the capacity grows with the account.
fn queue_key(pass: &Pass) -> Digest {
    let day = jiff::Timestamp::now().as_second() / 86_400;
    Encoder::default().bytes("oraclebuild queue 1").digest(&pass.setup).count(day as usize).finish()
}

/// Cache key for the number of consecutive jobs that gave no answer.
fn fruitless_key(pass: &Pass) -> Digest {
    Encoder::default().bytes("oraclebuild fruitless 1").digest(&pass.setup).finish()
}

/// Cache key for the sizes that the server accepted in a live probe with these settings.
fn probe_key(node: &str, pass: &Pass) -> Digest {
    let (mut key, limit) = (Encoder::default(), pass.model.max_output_tokens.unwrap_or_default());
    key.bytes("oraclebuild probe 1")
        .bytes(node)
        .digest(&pass.setup)
        .count(pass.batch)
        .count(limit)
        .finish()
}
