//! The stored form of paid answers: a record for each row, and the exchange (request and reply)
//! that it came from. docs/reference/formats.md describes both. Their stored bytes never change.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::price::Tokens;
use oraclebuild_core::error::{Error, Result, excerpt};
use oraclebuild_core::table::Digest;
use oraclebuild_engine::store::{Record, Store};

const REFUSED: &str = "refused";

/// Why a row has no answer.
#[derive(Clone)]
pub struct Flaw {
    pub kind: FlawKind,
    pub detail: String,
    /// Whether the cause may be transient, in which case the next run asks again.
    pub may_pass: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FlawKind {
    Refused,
    CutOff,
    TooLarge,
    Invalid,
    Rejected,
    /// The server fails on this row while it answers others.
    ServerError,
}

impl Flaw {
    pub fn new(kind: FlawKind, detail: impl AsRef<str>) -> Self {
        Self {
            kind,
            detail: excerpt(detail.as_ref(), 600),
            may_pass: kind == FlawKind::ServerError,
        }
    }

    pub fn cut_off() -> Self {
        Self::new(FlawKind::CutOff, "the reply reached its limit; raise `max_output_tokens`")
    }

    pub fn odd_ending(finish: &str) -> Self {
        Self::new(FlawKind::Invalid, format!("the reply ended with `{finish}`"))
    }

    /// Model output is random, so a row gets a second try after an invalid answer or an unexplained
    /// rejection. A refusal gets no second try.
    pub fn deserves_another_try(&self, lone_tries: u32) -> bool {
        matches!(self.kind, FlawKind::Invalid | FlawKind::Rejected) && lone_tries < 2
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            FlawKind::Refused => REFUSED,
            FlawKind::CutOff => "cut-off",
            FlawKind::TooLarge => "too-large",
            FlawKind::Invalid => "invalid",
            FlawKind::Rejected => "rejected",
            FlawKind::ServerError => "server-error",
        };
        write!(f, "{kind}: {}", self.detail)
    }
}

/// A record's body, which is all that its sha256 covers.
#[derive(Serialize, Deserialize)]
pub struct Verdict {
    pub question: Digest,
    /// Null if the row failed.
    pub answer: Json,
    pub failure: Option<String>,
    pub finish: Option<String>,
    pub served_model: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Metadata {
    /// The row's id within its request.
    pub id: usize,
    /// The row's share of the request's tokens.
    pub tokens: Tokens,
    /// The output limit, if the row failed for reaching it.
    pub cut_off_at: Option<usize>,
    /// Whether the row failed for a reason that may be transient.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_pass: bool,
}

/// A parsed record.
pub struct Answered {
    pub id: Digest,
    pub verdict: Verdict,
    pub metadata: Metadata,
    pub exchange: Digest,
}

impl Answered {
    pub fn to(question: &Digest, store: &Store) -> Result<Option<Self>> {
        Ok(store
            .answer_to(question)?
            .and_then(Self::read)
            .filter(|it| it.verdict.question == *question))
    }

    pub fn named(id: &Digest, store: &Store) -> Result<Option<Self>> {
        Ok(store.record(id)?.and_then(Self::read))
    }

    /// Loads a record that a shard refers to. Fails if it is missing or damaged.
    pub fn needed(id: &Digest, store: &Store) -> Result<Self> {
        Self::named(id, store)?.ok_or_else(|| {
            Error::failed(format!("the record {id} is missing or damaged"))
                .hint("`pull` may bring it back")
        })
    }

    pub fn is_refusal(&self) -> bool {
        self.verdict.failure.as_ref().is_some_and(|it| it.starts_with(REFUSED))
    }

    fn read(record: Record) -> Option<Self> {
        Some(Self {
            id: record.id(),
            verdict: serde_json::from_slice(&record.body).ok()?,
            metadata: serde_json::from_slice(&record.metadata).unwrap_or_default(),
            exchange: record.exchange,
        })
    }
}

/// The key of a record's question, and whether the record holds an answer rather than a failure.
pub fn question_of(record: &[u8]) -> Option<(Digest, bool)> {
    serde_json::from_slice(record).ok().map(|it: Verdict| (it.question, it.failure.is_none()))
}

pub fn record(verdict: &Verdict, metadata: &Metadata, exchange: Digest) -> Record {
    Record { body: encode(verdict), metadata: encode(metadata), exchange }
}

/// One request and its reply. Headers are left out, since they hold the key.
#[derive(Serialize, Deserialize)]
pub struct Exchange {
    pub time: String,
    /// The URL without its query, or `batch job` and the job's id.
    pub url: String,
    pub request_id: Option<String>,
    pub status: u16,
    pub rows: usize,
    pub tokens: Option<Tokens>,
    /// Whether the reply ended normally.
    pub is_whole: bool,
    /// The output limit, if the reply reached it.
    pub cut_off_at: Option<usize>,
    /// Whether more output was billed than the answer's text accounts for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_reasoning: bool,
    /// Whether the reply showed that the output limit does not bound this server's reasoning.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unlimited: bool,
    pub request: String,
    pub reply: String,
}

impl Exchange {
    pub fn named(id: &Digest, store: &Store) -> Result<Option<Self>> {
        Ok(store.exchange(id)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub(super) fn latest(setup: &Digest, count: u16, store: &Store) -> Result<Vec<Self>> {
        let found = store.latest_exchanges(setup, count)?;
        Ok(found.iter().filter_map(|bytes| serde_json::from_slice(bytes).ok()).collect())
    }
}

/// Serializes to JSON, which cannot fail for the types that this crate stores.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}
