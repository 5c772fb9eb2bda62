//! A `model` node whose labeller is paid. A shard is made from records alone; `prepare` buys the
//! missing ones first, in batches that fill across shards.

use std::collections::{HashMap, HashSet};

use crate::engine::{
    Answers, Cx, FormerName, LikelyRows, Outcome, PaidOp, RowOp, Spend, StaleRows, Worth, dollars,
};
use crate::error::{Error, Kind, Result, counted, excerpt};
use crate::model::{
    Answered, Asking, Estimate, OpenJobs, Pass, Question, Rules, Schema, Submitting, Tokens,
    collect,
};
use crate::pipeline::{Expr, Row};
use crate::table::{Digest, Value};

const KEYS_LISTED: usize = 3;
const MOST_FAILURES_IN_A_ROW: usize = 50;
/// In an estimate, the text that a column adds to a prompt when the column is yet to be built.
const UNKNOWN_BYTES: usize = 400;

pub struct Hosted {
    pub node: String,
    pub pass: Pass,
    pub prompt: Expr,
    pub key_slot: usize,
    pub tolerates_failure: bool,
    /// Guesses the answers, for a plan of the nodes after this one.
    pub stand_in: Option<(Rules, Schema)>,
}

/// The questions among some rows that are yet to be asked.
struct Survey<'a> {
    estimate: Estimate<'a>,
    /// The keys of the first few such rows.
    keys: Vec<String>,
    reused: Worth,
    /// Whether a batch job has any of the rows.
    awaits_job: bool,
}

/// Under this name a pipeline is told what one node calls its endpoint.
pub fn endpoint_fact(node: &str) -> String {
    format!("endpoint of the node {node}")
}

impl Hosted {
    fn question(&self, row: &Row) -> Result<Question, String> {
        let prompt = self.prompt.eval(row)?.to_text();
        if prompt.trim().is_empty() {
            return Err(
                "empty-prompt: the prompt renders as nothing; drop such rows with `where`".into()
            );
        }
        Ok(self.pass.question(prompt, row[self.key_slot].to_text()))
    }

    fn is_retried(&self, answered: &Answered, cx: &Cx) -> bool {
        answered.verdict.failure.is_some()
            && (cx.options.retry.contains(&self.node)
                || answered.notes.may_pass && !cx.options.keeps_failures()
                || self.has_more_room(answered.notes.cut_off_at, cx))
            && !cx.meter.was_in_vain(&answered.verdict.question)
    }

    /// Whether the user has raised the limit at which a reply was cut off.
    fn has_more_room(&self, cut_off_at: Option<usize>, cx: &Cx) -> bool {
        !cx.options.keeps_failures()
            && cut_off_at.is_some()
            && self.pass.model.max_output_tokens > cut_off_at
    }

    fn cost_of(&self, tokens: Tokens) -> f64 {
        self.pass.model.price.unwrap_or_default().of(tokens)
    }

    fn survey(&self, rows: LikelyRows<'_>, cx: &Cx) -> Result<Survey<'_>> {
        let mut survey = Survey {
            estimate: Estimate::new(&self.pass),
            keys: Vec::new(),
            reused: Worth::default(),
            awaits_job: false,
        };
        let (mut seen, submitted) =
            (HashSet::new(), OpenJobs::of(&self.pass, cx.store)?.questions());
        rows(&mut |row, unknown| {
            let question = self.question(row);
            if self.prompt.reads(|slot| unknown.get(slot) == Some(&true)) {
                let known = question.map(|it| it.prompt).unwrap_or_default();
                survey.estimate.add(&format!("{known}{:UNKNOWN_BYTES$}", ""));
            } else if let Ok(question) = question {
                match Answered::to(&question.key, cx.store)?.filter(|it| !self.is_retried(it, cx)) {
                    None if submitted.contains(&question.key) => survey.awaits_job = true,
                    None if seen.insert(question.key) => {
                        survey.estimate.add(&question.prompt);
                        let key = || excerpt(&question.row, 60);
                        survey.keys.extend((survey.keys.len() < KEYS_LISTED).then(key));
                    }
                    stored => {
                        survey.reused.rows += 1;
                        survey.reused.usd += stored.map_or(0.0, |it| self.cost_of(it.notes.tokens));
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
                self.node,
                counted(likely.requests, "request")
            ));
            cx.observer.expect(likely.rows_asked, "rows");
        };
        let submitted = OpenJobs::of(&self.pass, cx.store)?.questions();
        let is_wanted = |key: &Digest| {
            Ok(!submitted.contains(key)
                && Answered::to(key, cx.store)?.is_none_or(|it| self.is_retried(&it, cx)))
        };
        let each = |ask: &mut dyn FnMut(Question) -> Result<()>| {
            stale(&mut |row| self.question(row).map_or(Ok(()), &mut *ask))
        };
        if cx.options.in_jobs {
            let mut jobs = Submitting::new(&self.node, &self.pass, cx).inspect(|_| announce())?;
            let asked = each(&mut |it| if is_wanted(&it.key)? { jobs.ask(it) } else { Ok(()) });
            return jobs.finish(asked);
        }
        let most_failures = match (cx.options.retry.contains(&self.node), self.tolerates_failure) {
            (true, _) => usize::MAX,
            (_, true) => 10 * MOST_FAILURES_IN_A_ROW,
            _ => MOST_FAILURES_IN_A_ROW,
        };
        let mut asking =
            Asking::new(&self.node, &self.pass, most_failures, cx).inspect(|_| announce())?;
        let asked = each(&mut |question| asking.ask(question, is_wanted));
        asking.finish(asked)
    }

    /// `unanswered` stands for a row with no record, or gives `None` to give the shard up.
    fn read_records(
        &self,
        rows: &[Vec<Value>],
        stored: impl Fn(&Digest) -> Result<Option<Answered>>,
        unanswered: impl Fn(&Row) -> Option<Outcome>,
    ) -> Result<Option<Answers>> {
        let (mut answers, mut tokens) = (Answers::default(), Tokens::default());
        let (mut cut_offs, mut may_pass) = (Vec::new(), false);
        for row in rows {
            let question = self.question(row);
            let stored = question.as_ref().map_or(Ok(None), |it| stored(&it.key))?;
            answers.records.push(stored.as_ref().map(|it| it.id));
            answers.outcomes.push(match (question, stored) {
                (Err(reason), _) => Outcome::Failed(reason),
                (Ok(_), Some(Answered { id, verdict, notes, .. })) => {
                    tokens = tokens + notes.tokens;
                    cut_offs.extend(notes.cut_off_at);
                    may_pass |= notes.may_pass;
                    let own = [self.pass.model.name(), verdict.question.into(), id.into()]
                        .map(Value::from);
                    let cells = verdict
                        .failure
                        .map_or_else(|| self.pass.checker.cells(&verdict.answer), Err);
                    cells.map(|cells| [&cells[..], &own].concat()).into()
                }
                (Ok(_), None) => match unanswered(row) {
                    Some(outcome) => outcome,
                    None => return Ok(None),
                },
            });
        }
        let rows = answers.records.iter().flatten().count();
        answers.premise = serde_json::json!({"rows": rows, "tokens": tokens, "cut_off_at": cut_offs.iter().min(), "may_pass": may_pass}).into();
        Ok(Some(answers))
    }
}

impl RowOp for Hosted {
    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        let survey = self.survey(&|visit| stale(&mut |row| visit(row, &[])), cx)?;
        let asked = if survey.estimate.rows > 0 { self.buy(&survey, stale, cx) } else { Ok(()) };
        let has_submitted = survey.estimate.rows > 0 && cx.options.in_jobs;
        let pending = OpenJobs::of(&self.pass, cx.store)?.pending(&self.pass);
        match (asked, pending.filter(|_| survey.awaits_job || has_submitted)) {
            (Ok(()), Some(pending)) => Err(pending),
            // The rest can go once a job has ended, and freed what it had set aside.
            (Err(error), Some(pending)) if matches!(error.kind, Kind::Stopped | Kind::Pending) => {
                Err(Error { message: format!("{pending}; more is left, since {error}"), ..pending })
            }
            (asked, _) => asked,
        }
    }

    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let later = |_: &Row| Some(Outcome::Later("a row has no stored answer".into()));
        Ok(self.read_records(rows, |it| Answered::to(it, cx.store), later)?.unwrap_or_default())
    }

    fn premise_holds(&self, premise: &Value, cx: &Cx) -> Result<bool> {
        let asks_again = premise.field("may_pass").is_true() && !cx.options.keeps_failures();
        Ok(!asks_again && !self.has_more_room(premise.field("cut_off_at").as_usize(), cx))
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
        self.pass.model.known_price().map(drop)
    }

    fn topic(&self) -> Digest {
        self.pass.setup
    }

    fn former_name(&self) -> Option<FormerName> {
        let (host, port) = self.pass.model.endpoint.address.clone()?;
        Some(FormerName {
            subject: format!("{} at {host}", self.pass.model.name()),
            claimant: port.to_string(),
            topic: self.pass.setup_by_host?,
            fact: (endpoint_fact(&self.node), host),
        })
    }

    fn open_jobs_usd(&self, cx: &Cx) -> Result<f64> {
        Ok(OpenJobs::of(&self.pass, cx.store)?.worst_usd(&self.pass))
    }

    fn collect(&self, cx: &Cx) -> Result<()> {
        collect(&self.node, &self.pass, cx)
    }

    fn estimate(&self, rows: LikelyRows<'_>, cx: &Cx) -> Result<Spend> {
        let Survey { estimate, reused, .. } = self.survey(rows, cx)?;
        Ok(Spend { rows_reused: reused.rows, saved_usd: reused.usd, ..estimate.spend(cx)? })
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
            let lost = || {
                Error::failed(format!("the record {id} is missing or damaged"))
                    .hint("`pull` may bring it back")
            };
            by_question
                .insert(Answered::named(id, cx.store)?.ok_or_else(lost)?.verdict.question, id);
        }
        let stored = |question: &Digest| {
            by_question.get(question).map_or(Ok(None), |id| Answered::named(id, cx.store))
        };
        let unanswered =
            |_: &Row| Some(Outcome::Failed("no record that was used answers this question".into()));
        Ok(self.read_records(rows, stored, unanswered)?.unwrap_or_default())
    }

    fn worth(&self, premises: &[Value]) -> Worth {
        let tokens = |premise: &Value| {
            serde_json::from_value(serde_json::json!(premise.field("tokens"))).ok()
        };
        Worth {
            rows: premises.iter().filter_map(|it| it.field("rows").as_usize()).sum(),
            usd: self.cost_of(
                premises.iter().filter_map(tokens).fold(Tokens::default(), |all, it| all + it),
            ),
        }
    }
}
