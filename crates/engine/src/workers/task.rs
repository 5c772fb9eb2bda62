//! The encoding of the tasks and results that a run and its workers exchange. The format need not
//! be stable: the same program version writes and reads it, and the run deletes it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::mailbox::garbled;
use crate::op::answers::Answers;
use crate::pipeline_snapshot::PipelineSnapshot;
use crate::store::Store;
use crate::table::outcome::Outcome;
use crate::table::validity::Validity;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Decoder, Digest, Encoder, Value};
use oraclebuild_lang::Part;

/// The rows of some shards, and all that is needed to answer them.
#[derive(Serialize, Deserialize)]
pub struct Task {
    pub node: String,
    /// Gives two tasks with the same rows different digests.
    pub first_shard: usize,
    pub pipeline_snapshot: PipelineSnapshot,
    /// The values of secret params, which a serialized pipeline snapshot omits.
    pub secrets: BTreeMap<String, String>,
    /// The digest of the mailbox file that holds the pipeline snapshot's files.
    pub files: Digest,
    /// The node's key parts, which must be the same on the worker.
    pub parts: Vec<Part>,
    pub sources: Vec<String>,
    pub offline: bool,
    pub runs_foreign_code: bool,
}

pub type Rows = Vec<Vec<Value>>;

impl Task {
    pub fn encode(&self, shards: &[Rows]) -> Result<Encoder> {
        let mut out = Encoder::default();
        out.bytes(serde_json::to_vec(self).map_err(Error::failed)?).count(shards.len());
        for rows in shards {
            rows.iter().fold(out.count(rows.len()), |out, row| {
                row.iter().fold(out.count(row.len()), Encoder::value)
            });
        }
        Ok(out)
    }

    pub fn decode(bytes: &[u8]) -> Option<(Self, Vec<Rows>)> {
        let mut bytes = Decoder(bytes);
        let task = serde_json::from_slice(bytes.bytes()?).ok()?;
        Some((task, bytes.many(|it| it.many(|it| it.many(Decoder::value)))?))
    }
}

fn encode_outcome<'a>(out: &'a mut Encoder, outcome: &Outcome) -> &'a mut Encoder {
    match outcome {
        Outcome::Row(values) => {
            values.iter().fold(out.count(0).count(values.len()), Encoder::value)
        }
        Outcome::Named(fields) => fields
            .iter()
            .fold(out.count(1).count(fields.len()), |out, it| out.bytes(&*it.0).value(&it.1)),
        Outcome::Children(children) => {
            children.iter().fold(out.count(2).count(children.len()), |out, it| {
                encode_outcome(out.bytes(&*it.0), &it.1)
            })
        }
        Outcome::Filtered(reason) => out.count(3).bytes(&**reason),
        Outcome::Dropped(reason, detail) => out.count(4).bytes(&**reason).bytes(detail),
        Outcome::Failed(reason) => out.count(5).bytes(reason),
        Outcome::Later(reason) => out.count(6).bytes(reason),
    }
}

fn decode_outcome(bytes: &mut Decoder<'_>) -> Option<Outcome> {
    Some(match bytes.count()? {
        0 => Outcome::Row(bytes.many(Decoder::value)?),
        1 => Outcome::Named(bytes.many(|it| Some((it.text()?.into(), it.value()?)))?),
        2 => Outcome::Children(bytes.many(|it| Some((it.text()?.into(), decode_outcome(it)?)))?),
        3 => Outcome::Filtered(bytes.text()?.into()),
        4 => Outcome::Dropped(bytes.text()?.into(), bytes.text()?.into()),
        5 => Outcome::Failed(bytes.text()?.into()),
        6 => Outcome::Later(bytes.text()?.into()),
        _ => return None,
    })
}

/// Encodes each shard's answers, followed by the blobs that they name.
pub fn encode_result(
    task: &Digest,
    shards: &[Answers],
    raw: &BTreeSet<Digest>,
    store: &Store,
) -> Result<Encoder> {
    let mut out = Encoder::default();
    out.digest(task).count(shards.len());
    for Answers { outcomes, validity, .. } in shards {
        outcomes.iter().fold(out.value(&validity.0).count(outcomes.len()), encode_outcome);
    }
    out.count(raw.len());
    store.each_blob(raw, |_, bytes| {
        out.bytes(bytes);
        Ok(())
    })?;
    Ok(out)
}

/// Decodes a result, stores its blobs, and returns the answers.
pub fn take_result(task: &Digest, bytes: &[u8], store: &Store) -> Result<Vec<Answers>> {
    let (mut bytes, mut blob_writer) = (Decoder(bytes), store.blob_writer());
    let answers = |it: &mut Decoder<'_>| {
        Some(Answers {
            validity: Validity(it.value()?),
            outcomes: it.many(decode_outcome)?,
            ..Answers::default()
        })
    };
    let shards = bytes
        .digest()
        .filter(|it| it == task)
        .and_then(|_| bytes.many(answers))
        .ok_or_else(garbled)?;
    let raw: Vec<&[u8]> = bytes.many(Decoder::bytes).ok_or_else(garbled)?;
    raw.into_iter().try_for_each(|it| blob_writer.add(it).map(drop))?;
    blob_writer.flush().map(|()| shards)
}
