//! Finds which of one model's questions have no record, and buys those answers.

use std::collections::HashSet;

use super::prompt::Prompt;
use crate::asking::Asking;
use crate::estimate::Estimate;
use crate::jobs::{OpenJobs, Submitting};
use crate::pass::{Pass, Question, Wants};
use crate::record::Answered;
use crate::rules::Rules;
use crate::schema::Schema;
use oraclebuild_core::error::{Error, Kind, Result, counted, excerpt};
use oraclebuild_core::table::Digest;
use oraclebuild_engine::{Cx, LikelyRows, Spend, StaleRows, Worth, dollars};
use oraclebuild_lang::Row;

const KEYS_LISTED: usize = 3;
const MOST_FAILURES_IN_A_ROW: usize = 50;
/// The bytes that an estimate adds to a prompt that reads columns which are not built yet.
const UNKNOWN_BYTES: usize = 400;

/// What a model node's passes share.
pub struct ModelNode {
    pub name: String,
    pub prompt: Prompt,
    /// How many answers each row gets, as child rows.
    pub samples: Option<usize>,
    pub key_slot: usize,
    pub tolerates_failure: bool,
    pub has_fallback: bool,
}

pub struct Buyer<'a> {
    pub node: &'a ModelNode,
    pub pass: &'a Pass,
    /// For a fallback, the main pass, whose refused rows it answers.
    pub after: Option<&'a Pass>,
    pub stand_in: Option<&'a (Rules, Schema)>,
}

/// The questions in a set of rows that still have to be asked.
struct Survey<'a> {
    estimate: Estimate<'a>,
    /// The keys of the first few rows to be asked, for messages.
    keys: Vec<String>,
    reused: Worth,
    /// Whether any of the rows is waiting in a batch job.
    awaits_job: bool,
}

impl Buyer<'_> {
    /// The row's questions. It has none if the prompt does not render, and a fallback has only those
    /// that the main model refused.
    fn questions(&self, row: &Row, cx: &Cx) -> Result<Vec<Question>> {
        let (Ok(prompt), mut found) = (self.node.prompt.for_row(row), Vec::new()) else {
            return Ok(Vec::new());
        };
        for sample in 0..self.node.samples.unwrap_or(1) {
            let question = |pass: &Pass| {
                pass.question(prompt.clone(), row[self.node.key_slot].to_text(), sample)
            };
            let earlier =
                self.after.map(|it| Answered::to(&question(it).key, cx.store)).transpose()?;
            found.extend(
                earlier
                    .is_none_or(|it| it.is_some_and(|it| it.is_refusal()))
                    .then(|| question(self.pass)),
            );
        }
        Ok(found)
    }

    pub fn buy_missing(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        let survey = self.survey(&|visit| stale(&mut |row| visit(row, &[])), cx)?;
        let asked = if survey.estimate.rows > 0 { self.buy(&survey, stale, cx) } else { Ok(()) };
        let has_submitted = survey.estimate.rows > 0 && self.pass.goes_in_jobs(cx);
        let pending = OpenJobs::of(self.pass, cx.store)?.pending(self.pass);
        match (asked, pending.filter(|_| survey.awaits_job || has_submitted)) {
            (Ok(()), Some(pending)) => Err(pending),
            // The remaining rows can be submitted once a job ends and frees its
            // budget or queue space.
            (Err(error), Some(pending)) if matches!(error.kind, Kind::Stopped | Kind::Pending) => {
                Err(Error { message: format!("{pending}; more is left, since {error}"), ..pending })
            }
            (asked, _) => asked,
        }
    }

    pub fn estimate(&self, rows: LikelyRows<'_>, cx: &Cx) -> Result<Spend> {
        let Survey { estimate, reused, .. } = self.survey(rows, cx)?;
        Ok(Spend { rows_reused: reused.rows, saved_usd: reused.usd, ..estimate.spend(cx)? })
    }

    /// Whether the node is `brief`, and its rules answer no to each of the schema's booleans.
    fn expects_no_details(&self, row: &Row) -> bool {
        let Some((rules, schema)) =
            self.stand_in.filter(|_| self.pass.wants == Wants::Json { is_brief: true })
        else {
            return false;
        };
        let guess = rules.question(row).and_then(|it| rules.answer(it, schema)).unwrap_or_default();
        guess.contains(&false.into()) && !guess.contains(&true.into())
    }

    fn is_retried(&self, answered: &Answered, cx: &Cx) -> bool {
        answered.verdict.failure.is_some()
            && (cx.options.retry.contains(&self.node.name)
                || answered.metadata.may_pass && !cx.options.keeps_failures()
                || self.has_more_room(answered.metadata.cut_off_at, cx))
            && !cx.meter.was_in_vain(&answered.verdict.question)
    }

    /// Whether the user has raised `max_output_tokens` above the limit that cut a reply off.
    pub fn has_more_room(&self, cut_off_at: Option<usize>, cx: &Cx) -> bool {
        !cx.options.keeps_failures()
            && cut_off_at.is_some()
            && self.pass.model.max_output_tokens > cut_off_at
    }

    fn survey(&self, rows: LikelyRows<'_>, cx: &Cx) -> Result<Survey<'_>> {
        let mut survey = Survey {
            estimate: Estimate::new(self.pass),
            keys: Vec::new(),
            reused: Worth::default(),
            awaits_job: false,
        };
        let (mut seen, submitted) =
            (HashSet::new(), OpenJobs::of(self.pass, cx.store)?.questions());
        rows(&mut |row, unknown| {
            if self.node.prompt.reads(|slot| unknown.get(slot) == Some(&true)) {
                let known = format!(
                    "{}{:UNKNOWN_BYTES$}",
                    self.node.prompt.for_row(row).unwrap_or_default(),
                    ""
                );
                for _ in (0..self.node.samples.unwrap_or(1)).filter(|_| self.after.is_none()) {
                    survey.estimate.add(&known, false);
                }
                return Ok(());
            }
            for question in self.questions(row, cx)? {
                match Answered::to(&question.key, cx.store)?.filter(|it| !self.is_retried(it, cx)) {
                    None if submitted.contains(&question.key) => survey.awaits_job = true,
                    None if seen.insert(question.key) => {
                        survey.estimate.add(&question.prompt, self.expects_no_details(row));
                        let key = || excerpt(&question.row, 60);
                        survey.keys.extend((survey.keys.len() < KEYS_LISTED).then(key));
                    }
                    stored => {
                        survey.reused.rows += 1;
                        survey.reused.usd +=
                            stored.map_or(0.0, |it| self.pass.cost_of(it.metadata.tokens));
                    }
                }
            }
            Ok(())
        })?;
        Ok(survey)
    }

    fn buy(&self, survey: &Survey<'_>, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        let (model, likely) = (&self.pass.model, survey.estimate.spend(cx)?);
        let (name, rows) = (model.name(), counted(likely.rows_asked, "row"));
        if cx.options.is_unasked {
            return Err(Error::new(Kind::Stopped, format!("it would ask {name} about {rows}")));
        }
        if cx.options.offline {
            let cause = format!(
                "--offline, and no answer from {name} at {} is stored for {rows}, such as {}",
                model.endpoint.name,
                survey.keys.join(", ")
            );
            return Err(Error::new(Kind::Stopped, cause)
                .hint("run without --offline to ask; `plan` says what that costs"));
        }
        cx.store.check_can_keep()?;
        let announce = || {
            let cost = if likely.unpriced {
                String::new()
            } else {
                format!(", for about {}", dollars(likely.cost_usd))
            };
            cx.observer.note(&format!(
                "{}: asking {name} about {rows} in {}{cost}",
                self.node.name,
                counted(likely.requests, "request")
            ));
            cx.observer.expect(likely.rows_asked, "rows");
        };
        let submitted = OpenJobs::of(self.pass, cx.store)?.questions();
        let is_wanted = |key: &Digest| {
            Ok(!submitted.contains(key)
                && Answered::to(key, cx.store)?.is_none_or(|it| self.is_retried(&it, cx)))
        };
        let each = |ask: &mut dyn FnMut(Question) -> Result<()>| {
            stale(&mut |row| self.questions(row, cx)?.into_iter().try_for_each(&mut *ask))
        };
        if self.pass.goes_in_jobs(cx) {
            let mut jobs = Submitting::new(&self.node.name, self.pass, likely.requests, cx)
                .inspect(|_| announce())?;
            let asked = each(&mut |it| if is_wanted(&it.key)? { jobs.ask(it) } else { Ok(()) });
            return jobs.finish(asked);
        }
        let most_failures =
            match (cx.options.retry.contains(&self.node.name), self.node.tolerates_failure) {
                (true, _) => usize::MAX,
                (_, true) => 10 * MOST_FAILURES_IN_A_ROW,
                _ => MOST_FAILURES_IN_A_ROW,
            };
        let mut asking =
            Asking::new(&self.node.name, self.pass, most_failures, cx).inspect(|_| announce())?;
        if self.after.is_none() && self.node.has_fallback {
            asking.expect_refusals();
        }
        let asked = each(&mut |question| asking.ask(question, is_wanted));
        asking.finish(asked)
    }
}
