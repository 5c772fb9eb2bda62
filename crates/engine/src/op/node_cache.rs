//! A node's stored results, and the policy that says how a build may use them.

use std::collections::HashMap;

use super::context::Cx;
use crate::table::keys::{Fingerprint, key};
use crate::table::shard::{Shard, digests_in};
use crate::table::tables::BuiltTable;
use oraclebuild_core::error::{Kind, Result};
use oraclebuild_core::table::{Digest, Encoder};
use oraclebuild_lang::{Part, Shape};

/// How a build uses the cache. A command chooses one of those below, once.
#[derive(Clone, Copy)]
pub struct CachePolicy {
    /// Whether stored results and derived entries are used at all.
    uses_cache: bool,
    writes: Writes,
    /// Whether stale shards are built. If not, they stay pending. Sources are read either way.
    pub builds: bool,
    pub runs_programs: bool,
    pub paid_answers: PaidAnswers,
}

#[derive(Clone, Copy, PartialEq)]
enum Writes {
    Nothing,
    Results,
    /// Under keys that only other dry runs read, since the results may rest on guesses.
    DryRunResults,
}

/// Where a paid node gets the answers for its stale shards.
#[derive(Clone, Copy, PartialEq)]
pub enum PaidAnswers {
    Buy,
    /// From stored records, with guesses for the rest.
    Guess,
    /// From the records that a pin names.
    Replay,
}

impl CachePolicy {
    pub fn is_dry_run(&self) -> bool {
        self.builds && self.paid_answers == PaidAnswers::Guess
    }

    /// For `run`.
    pub const RUN: Self = Self {
        uses_cache: true,
        writes: Writes::Results,
        builds: true,
        runs_programs: true,
        paid_answers: PaidAnswers::Buy,
    };
    /// For `plan`. It stores no result, so the next run does what the plan said.
    pub const PLAN: Self = Self { writes: Writes::Nothing, builds: false, ..Self::DRY_RUN };
    /// For the estimates in a plan. It builds only what is free and harmless.
    pub const DRY_RUN: Self = Self {
        writes: Writes::DryRunResults,
        runs_programs: false,
        paid_answers: PaidAnswers::Guess,
        ..Self::RUN
    };
    /// For the estimates of `plan --sample`.
    pub const SAMPLED_RUN: Self = Self { runs_programs: true, ..Self::DRY_RUN };
    /// For `verify` and `replay`, which must not trust the cache.
    pub const REDERIVE: Self = Self {
        uses_cache: false,
        writes: Writes::Nothing,
        paid_answers: PaidAnswers::Replay,
        ..Self::RUN
    };
}

/// The cache as one node sees it.
#[derive(Clone, Copy)]
pub struct NodeCache<'a> {
    pub shape: &'a Shape,
    pub cx: &'a Cx<'a>,
    pub policy: CachePolicy,
    /// The node's table in the last build.
    pub earlier: Option<&'a BuiltTable>,
}

fn dry_run_key(of: &Digest) -> Digest {
    key([&Part::named("dry run".into(), *of)])
}

impl<'a> NodeCache<'a> {
    /// The shards stored under `key`. They count as missing if `--retry` names the node and they
    /// have a failed row, or if a recheck finds them damaged.
    pub fn recall(&self, key: &Digest) -> Result<Option<Vec<Shard>>> {
        let (store, options) = (self.cx.store, self.cx.options);
        if self.is_forced() {
            return Ok(None);
        }
        let stored = match self.policy.uses_cache.then(|| store.recall(key)).transpose()?.flatten()
        {
            None if self.policy.writes == Writes::DryRunResults => {
                store.recall(&dry_run_key(key))?
            }
            stored => stored,
        };
        let Some(shards) = stored.and_then(|bytes| Shard::decode_all(&bytes)) else {
            return Ok(None);
        };
        if self.is_retried() && shards.iter().any(|shard| shard.failed > 0) {
            return Ok(None);
        }
        match shards.iter().filter(|_| options.recheck).try_for_each(|it| self.read_whole(it)) {
            Err(error) if error.kind == Kind::Damaged => Ok(None),
            checked => checked.map(|()| Some(shards)),
        }
    }

    pub fn remember(&self, key: &Digest, shards: &[Shard]) -> Result<()> {
        let key = match self.policy.writes {
            Writes::Nothing => return Ok(()),
            Writes::Results => *key,
            Writes::DryRunResults => dry_run_key(key),
        };
        self.cx.store.remember(&key, &Shard::encode_all(shards))
    }

    /// The derived entry under each key. A derived entry only saves time, and can be computed
    /// again.
    pub fn recall_derived_all(&self, keys: &[Digest]) -> Result<Vec<Option<Vec<u8>>>> {
        let is_trusted = self.policy.uses_cache && !self.cx.options.recheck && !self.is_forced();
        if is_trusted { self.cx.store.recall_derived_all(keys) } else { Ok(vec![None; keys.len()]) }
    }

    pub fn recall_derived(&self, key: &Digest) -> Result<Option<Vec<u8>>> {
        Ok(self.recall_derived_all(&[*key])?.pop().flatten())
    }

    pub fn remember_derived(&self, key: &Digest, value: &[u8]) -> Result<()> {
        if self.policy.uses_cache { self.cx.store.remember_derived(key, value) } else { Ok(()) }
    }

    /// The last build's table, if it was built from exactly these parts. No shard is then looked
    /// up.
    pub fn unchanged(&self, parts: &[Part]) -> Result<Option<&'a BuiltTable>> {
        let Some(earlier) = self.earlier.filter(|it| it.parts == parts && !self.is_retried())
        else {
            return Ok(None);
        };
        // Saving a manifest writes this entry. `gc` and `fsck` drop it, since a shard may then be
        // gone.
        let recorded = self.recall_derived(&key(parts))?;
        Ok(earlier.table.filter(|table| recorded.is_some_and(|it| it == table.0)).map(|_| earlier))
    }

    /// Turns `unchanged` off for these parts. Call it before replacing any of their results.
    pub fn distrust_table(&self, parts: &[Part]) -> Result<()> {
        let is_recorded = self.policy.writes == Writes::Results
            && self.earlier.is_some_and(|it| it.parts == parts);
        if is_recorded { self.remember_derived(&key(parts), &[]) } else { Ok(()) }
    }

    /// For each fingerprint of a shard's input, the last build's shard that was made from that
    /// input. This takes one read of the index, where `recall` takes one for each shard.
    pub fn reusable(&self, own: &[Part], inputs: &[Fingerprint]) -> Result<Vec<Option<&'a Shard>>> {
        let earlier = self.earlier.filter(|_| !self.is_retried()).map_or(&[][..], |it| &it.shards);
        let plain =
            earlier.iter().filter(|it| it.validity.is_unconditional() && it.usage.is_none());
        let by_object: HashMap<&[u8], &Shard> = plain.map(|it| (&it.object.0[..16], it)).collect();
        let list = self.recall_derived(&self.reuse_key(own))?.unwrap_or_default();
        let pairs = list.as_chunks::<32>().0.iter().map(|it| it.split_at(16));
        let objects: HashMap<&[u8], &[u8]> = pairs.collect();
        Ok(inputs.iter().map(|it| by_object.get(objects.get(&it[..])?).copied()).collect())
    }

    /// Records which input each shard was made from, for the next build's `reusable`.
    pub fn offer_for_reuse(
        &self,
        own: &[Part],
        inputs: &[Fingerprint],
        shards: &[Shard],
    ) -> Result<()> {
        if self.policy.writes != Writes::Results {
            return Ok(());
        }
        // A shard with a validity must be checked on each run, so it is left out, even if another
        // input gave the same rows with none.
        let plain = inputs.iter().zip(shards).filter(|it| it.1.validity.is_unconditional());
        let pairs: Vec<&[u8]> =
            plain.flat_map(|(input, shard)| [input, &shard.object.0[..16]]).collect();
        self.remember_derived(&self.reuse_key(own), &pairs.concat())
    }

    fn reuse_key(&self, own: &[Part]) -> Digest {
        let is_trial = self.cx.options.limit.is_some();
        let node = Encoder::default().bytes(&self.shape.name).count(is_trial.into()).finish();
        key(own.iter().chain([&Part::named("reusable shards".into(), node)]))
    }

    fn is_retried(&self) -> bool {
        self.cx.options.retry.contains(&self.shape.name) || self.is_forced()
    }

    fn is_forced(&self) -> bool {
        self.cx.options.force.contains(&self.shape.name)
    }

    fn read_whole(&self, shard: &Shard) -> Result<()> {
        let (store, columns) = (self.cx.store, self.shape.object_columns());
        store.get(&shard.object)?;
        store.check_blobs(&digests_in(std::slice::from_ref(shard), &columns, store)?)
    }
}
