//! A `model` node that uses a paid, hosted model. Shards are built only from records. `buy` gets
//! the missing records first, in batches that span shards.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::ByRules;
use super::buying::{Buyer, ModelNode};
use crate::asking::check;
use crate::jobs::{OpenJobs, collect};
use crate::pass::Pass;
use crate::price::Tokens;
use crate::record::Answered;
use crate::rules::Rules;
use crate::schema::Schema;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Text, Value};
use oraclebuild_engine::{
    Answers, Cx, ExternalOp, FormerName, LikelyRows, Meter, Outcome, PaidOp, PaidUsage, RowOp,
    Spend, StaleRows, TryOut, Validity,
};
use oraclebuild_lang::Row;

/// The field names in a shard's usage for the tokens of the model and of its fallback.
const TOKENS: [&str; 2] = ["tokens", "fallback_tokens"];

/// A shard's validity: which of its failed rows are worth asking for again.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Retriable {
    /// The lowest output limit at which a reply was cut off, for the model and for its fallback.
    cut_off_at: Option<usize>,
    fallback_cut_off_at: Option<usize>,
    /// Whether a row failed for a reason that may be transient.
    may_pass: bool,
}

pub struct Hosted {
    pub node: ModelNode,
    pub pass: Pass,
    pub fallback: Option<Fallback>,

    /// Rules that guess the answers, so that `plan` can estimate the downstream nodes.
    pub stand_in: Option<(Rules, Schema)>,
}

/// The labeller for the rows that the node's model refused.
pub enum Fallback {
    Hosted(Box<Pass>),
    Rules(Box<ByRules>),
}

/// The name of the pipeline fact that overrides one node's endpoint name.
pub fn endpoint_fact(node: &str) -> String {
    format!("endpoint of the node {node}")
}

/// With `samples`, makes the outcomes of each row's samples its children.
pub fn by_sample(outcomes: Vec<Outcome>, samples: Option<usize>) -> Vec<Outcome> {
    let Some(samples) = samples else { return outcomes };
    let children = |own: &[Outcome]| {
        own.iter()
            .zip(0..)
            .map(|(it, at): (_, usize)| (at.to_string().into(), it.clone()))
            .collect()
    };
    outcomes.chunks(samples).map(|it| Outcome::Children(children(it))).collect()
}

impl Hosted {
    fn passes(&self) -> impl Iterator<Item = &Pass> {
        let fallback = match &self.fallback {
            Some(Fallback::Hosted(pass)) => Some(&**pass),
            _ => None,
        };
        [&self.pass].into_iter().chain(fallback)
    }

    fn buyers(&self) -> impl Iterator<Item = Buyer<'_>> {
        self.passes().zip([None, Some(&self.pass)]).map(|(pass, after)| Buyer {
            node: &self.node,
            pass,
            after,
            stand_in: self.stand_in.as_ref(),
        })
    }

    /// Returns the row's record from each pass that was asked, and the row's outcome, which is
    /// `None` if a record is missing.
    fn read_row(
        &self,
        row: &Row,
        sample: usize,
        stored: impl Fn(&Digest) -> Result<Option<Answered>>,
    ) -> Result<(Vec<Answered>, Option<Outcome>)> {
        let (mut records, mut outcome) = (Vec::new(), None);
        let prompt = match self.node.prompt.for_row(row) {
            Ok(prompt) => prompt,
            Err(reason) => return Ok((records, Some(Outcome::Failed(reason)))),
        };
        for pass in self.passes() {
            let question = pass.question(prompt.clone(), Text::default(), sample).key;
            let Some(answered) = stored(&question)? else { return Ok((records, None)) };
            let own = [pass.model.name(), question.into(), answered.id.into()].map(Value::from);
            let failure = answered.verdict.failure.clone();
            let cells = failure.map_or_else(|| pass.checker.cells(&answered.verdict.answer), Err);
            outcome = Some(cells.map(|cells| [&cells[..], &own].concat()).into());
            let is_refusal = answered.is_refusal();
            records.push(answered);
            if !is_refusal {
                return Ok((records, outcome));
            }
        }
        if let Some(Fallback::Rules(rules)) = &self.fallback {
            outcome = Some(rules.label(row).into());
        }
        Ok((records, outcome))
    }

    /// Builds a shard's answers from records. `unanswered` supplies the outcome of a row with no
    /// record, or returns `None` to abandon the shard.
    fn read_records(
        &self,
        rows: &[Vec<Value>],
        stored: impl Fn(&Digest) -> Result<Option<Answered>>,
        unanswered: impl Fn(&Row) -> Option<Outcome>,
    ) -> Result<Option<Answers>> {
        let (mut answers, mut may_pass) = (Answers::default(), false);
        let mut by_pass: Vec<(Tokens, Vec<usize>)> =
            self.passes().map(|_| Default::default()).collect();
        let samples = self.node.samples.unwrap_or(1);
        for (row, sample) in rows.iter().flat_map(|row| (0..samples).map(move |it| (row, it))) {
            let (records, outcome) = self.read_row(row, sample, &stored)?;
            let Some(outcome) = outcome.or_else(|| unanswered(row)) else { return Ok(None) };
            for (Answered { metadata, .. }, (tokens, cut_offs)) in records.iter().zip(&mut by_pass)
            {
                *tokens = *tokens + metadata.tokens;
                cut_offs.extend(metadata.cut_off_at);
                may_pass |= metadata.may_pass;
            }
            answers.outcomes.push(outcome);
            answers.records.push(records.iter().map(|it| it.id).collect());
        }
        answers.outcomes = by_sample(answers.outcomes, self.node.samples);
        let mut usage =
            PaidUsage::of_rows(answers.records.iter().filter(|it| !it.is_empty()).count());
        TOKENS.iter().zip(&by_pass).for_each(|(name, used)| usage.set(name, &used.0));
        let lowest = |pass: usize| by_pass.get(pass)?.1.iter().min().copied();
        let retriable =
            Retriable { cut_off_at: lowest(0), fallback_cut_off_at: lowest(1), may_pass };
        Ok(Some(Answers { validity: Validity::of(&retriable), usage: Some(usage), ..answers }))
    }
}

impl RowOp for Hosted {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let later = |_: &Row| Some(Outcome::Later("a row has no stored answer".into()));
        Ok(self.read_records(rows, |it| Answered::to(it, cx.store), later)?.unwrap_or_default())
    }

    fn likely_children(&self) -> usize {
        self.node.samples.unwrap_or(1)
    }

    fn paid(&self) -> Option<&dyn PaidOp> {
        Some(self)
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }
}

impl ExternalOp for Hosted {
    fn is_still_valid(&self, validity: &Validity, cx: &Cx) -> Result<bool> {
        let Retriable { cut_off_at, fallback_cut_off_at, may_pass } =
            validity.read().unwrap_or_default();
        let mut limits = self.buyers().zip([cut_off_at, fallback_cut_off_at]);
        let asks_again = may_pass && !cx.options.keeps_failures();
        Ok(!asks_again && !limits.any(|(buyer, limit)| buyer.has_more_room(limit, cx)))
    }
}

impl PaidOp for Hosted {
    fn buy(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.buyers().try_for_each(|it| it.buy_missing(stale, cx))
    }

    fn topics(&self) -> Vec<Digest> {
        self.passes().map(|it| it.setup).collect()
    }

    fn check_priced(&self) -> Result<()> {
        self.passes().try_for_each(|it| it.model.known_price().map(drop))
    }

    fn former_name(&self) -> Option<FormerName> {
        let (host, port) = self.pass.model.endpoint.address.clone()?;
        Some(FormerName {
            subject: format!("{} at {host}", self.pass.model.name()),
            claimant: port.to_string(),
            topic: self.pass.setup_by_host?,
            present_topic: self.pass.setup,
            fact: (endpoint_fact(&self.node.name), host),
        })
    }

    fn open_jobs_usd(&self, cx: &Cx) -> Result<Vec<(Digest, f64)>> {
        self.passes().map(|it| Ok((it.setup, OpenJobs::of(it, cx.store)?.worst_usd(it)))).collect()
    }

    fn try_out(&self, cx: &Cx) -> Vec<TryOut> {
        let try_out = |pass: &Pass| {
            let meter = Meter::new(None);
            let result =
                check(&self.node.name, pass, &Cx::new(cx.store, cx.options, cx.observer, &meter));
            let spend = Spend { unpriced: pass.model.price.is_none(), ..meter.of(&self.node.name) };
            TryOut { service: pass.model.name(), result, spend }
        };
        self.passes().map(try_out).collect()
    }

    fn collect(&self, cx: &Cx) -> Result<()> {
        self.passes().try_for_each(|it| collect(&self.node.name, it, cx))
    }

    fn estimate(&self, rows: LikelyRows<'_>, cx: &Cx) -> Result<Spend> {
        self.buyers().try_fold(Spend::default(), |all, it| Ok(all + it.estimate(rows, cx)?))
    }

    fn guess_answers(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Option<Answers>> {
        self.read_records(
            rows,
            |it| Answered::to(it, cx.store),
            |row| {
                let (rules, schema) = self.stand_in.as_ref()?;
                let cells = rules.question(row).and_then(|question| rules.answer(question, schema));
                Some(
                    cells.map(|cells| [cells, vec![self.pass.model.name().into()]].concat()).into(),
                )
            },
        )
    }

    fn replay(&self, rows: &[Vec<Value>], records: &[Digest], cx: &Cx) -> Result<Answers> {
        let mut by_question = HashMap::new();
        for id in records {
            by_question.insert(Answered::needed(id, cx.store)?.verdict.question, id);
        }
        let stored = |question: &Digest| {
            by_question.get(question).map_or(Ok(None), |id| Answered::named(id, cx.store))
        };
        let unanswered =
            |_: &Row| Some(Outcome::Failed("no record that was used answers this question".into()));
        Ok(self.read_records(rows, stored, unanswered)?.unwrap_or_default())
    }

    fn price(&self, usage: &[&PaidUsage]) -> f64 {
        let usd = |(pass, name): (&Pass, &str)| {
            pass.cost_of(
                usage
                    .iter()
                    .filter_map(|it| it.get(name))
                    .fold(Tokens::default(), |all, it| all + it),
            )
        };
        self.passes().zip(TOKENS).map(usd).sum()
    }
}
