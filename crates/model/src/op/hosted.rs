//! A `model` node whose labeller is paid. A shard is made from records alone; `prepare` buys the
//! missing ones first, in batches that fill across shards.

use std::collections::HashMap;

use serde_json::json;

use super::ByRules;
use super::buying::Buyer;
use crate::asking::check;
use crate::jobs::OpenJobs;
use crate::jobs::collect;
use crate::pass::Pass;
use crate::price::Tokens;
use crate::record::Answered;
use crate::rules::Rules;
use crate::schema::Schema;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Text, Value};
use oraclebuild_engine::{
    Answers, Cx, FormerName, LikelyRows, Meter, Outcome, PaidOp, RowOp, Spend, StaleRows, TryOut,
    Worth,
};
use oraclebuild_lang::{Expr, Row};

/// The fields of a shard's premise that hold the tokens and the lowest cut-off limit of each pass.
const PREMISE_FIELDS: [[&str; 2]; 2] =
    [["tokens", "cut_off_at"], ["fallback_tokens", "fallback_cut_off_at"]];

pub struct Hosted {
    pub node: String,
    pub pass: Pass,
    pub fallback: Option<Fallback>,
    pub prompt: Expr,
    pub key_slot: usize,
    pub tolerates_failure: bool,
    /// Guesses the answers, for a plan of the nodes after this one.
    pub stand_in: Option<(Rules, Schema)>,
}

/// Who answers the rows that the node's model refused.
pub enum Fallback {
    Hosted(Box<Pass>),
    Rules(Box<ByRules>),
}

/// Under this name a pipeline is told what one node calls its endpoint.
pub fn endpoint_fact(node: &str) -> String {
    format!("endpoint of the node {node}")
}

impl Hosted {
    pub fn prompt_for(&self, row: &Row) -> Result<Text, String> {
        let prompt = self.prompt.eval(row)?.to_text();
        if prompt.trim().is_empty() {
            return Err(
                "empty-prompt: the prompt renders as nothing; drop such rows with `where`".into()
            );
        }
        Ok(prompt)
    }

    fn passes(&self) -> impl Iterator<Item = &Pass> {
        let fallback = match &self.fallback {
            Some(Fallback::Hosted(pass)) => Some(&**pass),
            _ => None,
        };
        [&self.pass].into_iter().chain(fallback)
    }

    fn buyers(&self) -> impl Iterator<Item = Buyer<'_>> {
        self.passes().zip([None, Some(&self.pass)]).map(|(pass, after)| Buyer {
            op: self,
            pass,
            after,
        })
    }

    /// The row's record from each pass that is asked, and its outcome unless a record is missing.
    fn read_row(
        &self,
        row: &Row,
        stored: impl Fn(&Digest) -> Result<Option<Answered>>,
    ) -> Result<(Vec<Answered>, Option<Outcome>)> {
        let (mut records, mut outcome) = (Vec::new(), None);
        let prompt = match self.prompt_for(row) {
            Ok(prompt) => prompt,
            Err(reason) => return Ok((records, Some(Outcome::Failed(reason)))),
        };
        for pass in self.passes() {
            let question = pass.question(prompt.clone(), Text::default()).key;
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

    /// `unanswered` stands for a row with no record, or gives `None` to give the shard up.
    fn read_records(
        &self,
        rows: &[Vec<Value>],
        stored: impl Fn(&Digest) -> Result<Option<Answered>>,
        unanswered: impl Fn(&Row) -> Option<Outcome>,
    ) -> Result<Option<Answers>> {
        let (mut answers, mut may_pass) = (Answers::default(), false);
        let mut by_pass: Vec<(Tokens, Vec<usize>)> =
            self.passes().map(|_| Default::default()).collect();
        for row in rows {
            let (records, outcome) = self.read_row(row, &stored)?;
            let Some(outcome) = outcome.or_else(|| unanswered(row)) else { return Ok(None) };
            for (Answered { notes, .. }, (tokens, cut_offs)) in records.iter().zip(&mut by_pass) {
                *tokens = *tokens + notes.tokens;
                cut_offs.extend(notes.cut_off_at);
                may_pass |= notes.may_pass;
            }
            answers.outcomes.push(outcome);
            answers.records.push(records.iter().map(|it| it.id).collect());
        }
        let mut premise =
            json!({"rows": answers.records.iter().filter(|it| !it.is_empty()).count()});
        for ([tokens, cut_off_at], used) in PREMISE_FIELDS.into_iter().zip(by_pass) {
            (premise[tokens], premise[cut_off_at]) = (json!(used.0), json!(used.1.iter().min()));
        }
        premise["may_pass"] = may_pass.into();
        Ok(Some(Answers { premise: premise.into(), ..answers }))
    }
}

impl RowOp for Hosted {
    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.buyers().try_for_each(|it| it.prepare(stale, cx))
    }

    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let later = |_: &Row| Some(Outcome::Later("a row has no stored answer".into()));
        Ok(self.read_records(rows, |it| Answered::to(it, cx.store), later)?.unwrap_or_default())
    }

    fn premise_holds(&self, premise: &Value, cx: &Cx) -> Result<bool> {
        let asks_again = premise.field("may_pass").is_true() && !cx.options.keeps_failures();
        let mut limits = self.buyers().zip(PREMISE_FIELDS);
        Ok(!asks_again
            && !limits
                .any(|(it, [_, field])| it.has_more_room(premise.field(field).as_usize(), cx)))
    }

    fn cause_of(&self, part: &str, changed: &[&str]) -> &'static str {
        super::cause_of(part, changed)
    }

    fn paid(&self) -> Option<&dyn PaidOp> {
        Some(self)
    }
}

impl PaidOp for Hosted {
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
            fact: (endpoint_fact(&self.node), host),
        })
    }

    fn open_jobs_usd(&self, cx: &Cx) -> Result<Vec<(Digest, f64)>> {
        self.passes().map(|it| Ok((it.setup, OpenJobs::of(it, cx.store)?.worst_usd(it)))).collect()
    }

    fn try_out(&self, cx: &Cx) -> Vec<TryOut> {
        let try_out = |pass: &Pass| {
            let meter = Meter::new(None);
            let result =
                check(&self.node, pass, &Cx::new(cx.store, cx.options, cx.observer, &meter));
            let spend = Spend { unpriced: pass.model.price.is_none(), ..meter.of(&self.node) };
            TryOut { service: pass.model.name(), result, spend }
        };
        self.passes().map(try_out).collect()
    }

    fn collect(&self, cx: &Cx) -> Result<()> {
        self.passes().try_for_each(|it| collect(&self.node, it, cx))
    }

    fn estimate(&self, rows: LikelyRows<'_>, cx: &Cx) -> Result<Spend> {
        self.buyers().try_fold(Spend::default(), |all, it| Ok(all + it.estimate(rows, cx)?))
    }

    fn rehearse(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Option<Answers>> {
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

    fn worth(&self, premises: &[Value]) -> Worth {
        let usd = |(pass, [field, _]): (&Pass, [&str; 2])| {
            let tokens = premises
                .iter()
                .filter_map(|it| serde_json::from_value(json!(it.field(field))).ok());
            pass.cost_of(tokens.fold(Tokens::default(), |all, it| all + it))
        };
        Worth {
            rows: premises.iter().filter_map(|it| it.field("rows").as_usize()).sum(),
            usd: self.passes().zip(PREMISE_FIELDS).map(usd).sum(),
        }
    }
}
