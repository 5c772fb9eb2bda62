//! `fixture_witness`: runs a rule's checked-in script on its vulnerable and repaired fixtures, in a
//! sandbox. It has the same columns as `git_witness`.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use super::{Bench, Unsettled, log, row_of, with_validity};
use crate::rules::Syntax;
use crate::witness::{Entry, Stage, Testimony, Trial, testify};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Digest, Value};
use oraclebuild_engine::{
    Answers, Capture, Cx, ExternalOp, Op, OpKind, Outcome, RemoteOp, RowOp, Validity,
};
use oraclebuild_lang::{Expr, Key, Part, Row, Settings, Takes};

pub const KIND: OpKind = OpKind {
    name: "fixture_witness",
    doc: "Runs a rule's own fixture, in a sandbox.",
    version: 4,
    is_source: false,
    keys: &[
        Key::needed("rule", Takes::Expr, "As `families` gives it."),
        super::FAMILY,
        super::LIMITS_KEY,
        super::RUNNER,
    ],
    build,
};

const TRIPPED: &str = "^CANARY";

struct Fixture {
    bench: Bench,
    rule: Expr,
    /// Results by witness digest, since many fixes may share a rule.
    heard: Mutex<HashMap<Digest, Testimony>>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let (bench, rule) = (Bench::read(settings)?, settings.need_expr("rule")?);
    Ok(Op::Row(Box::new(Fixture { bench, rule, heard: Mutex::default() })))
}

fn stage(rule: &Value, syntax: Syntax, side: &str, cx: &Cx) -> Result<Stage> {
    let mut stage = Stage::new(&cx.store.scratch())?;
    for (name, text) in [
        ("subject", rule.field("fixtures").field(side)),
        ("witness", rule.field("witness").field("script")),
    ] {
        let name = format!("{name}.{}", syntax.extension());
        stage
            .add(name.as_bytes(), &Entry::File(text.to_text().as_bytes()))?
            .map_err(Error::failed)?;
    }
    Ok(stage)
}

impl Fixture {
    fn outcome(&self, row: &Row, cx: &Cx) -> Result<Outcome> {
        let inputs = self.rule.eval(row).and_then(|rule| {
            Ok((
                rule,
                self.bench.expectation(&TRIPPED.into(), row)?,
                self.bench.limits(&Value::Null)?,
            ))
        });
        let (rule, (expectation, expected), limits) = match inputs {
            Ok(inputs) => inputs,
            Err(reason) => return Ok(Outcome::Failed(reason)),
        };
        // Only `families` sets the origin "pack". Requiring it keeps a mistake in a pipeline from
        // running code that a model wrote.
        let is_checked_in =
            rule.field("origin").as_str() == Some("pack") && rule.field("witness").is_true();
        let Some(syntax) =
            Syntax::named(&rule.field("language").to_text()).filter(|_| is_checked_in)
        else {
            return Ok(Outcome::Filtered("the rule has no checked-in witness".into()));
        };
        let [vulnerable, repaired] =
            ["vulnerable", "repaired"].map(|it| rule.field("fixtures").field(it).clone());
        let witness = Value::list([rule.field("witness").clone(), vulnerable, repaired, expected]);
        let sandbox = self.bench.sandbox(cx)?;
        let sandbox = match &*sandbox {
            Ok(sandbox) => sandbox,
            Err(reason) => return Ok(row_of(&Testimony::not_run(reason), None, limits, &witness)),
        };
        let mut heard = self.heard.lock().unwrap_or_else(PoisonError::into_inner);
        let testimony = match heard.get(&witness.digest()) {
            Some(known) => known.clone(),
            None => {
                let run = rule
                    .field("witness")
                    .field("run")
                    .items()
                    .iter()
                    .map(Value::to_string)
                    .collect();
                let sides = [
                    stage(&rule, syntax, "vulnerable", cx)?,
                    stage(&rule, syntax, "repaired", cx)?,
                ];
                let testimony = testify(
                    sandbox,
                    &sides,
                    &Trial { run, limits, ..Trial::default() },
                    &expectation,
                )?;
                log(&format!("fixture-{}", &witness.digest().to_string()[..12]), &testimony, cx)?;
                heard.entry(witness.digest()).or_insert(testimony).clone()
            }
        };
        Ok(row_of(&testimony, Some(sandbox), limits, &witness))
    }
}

impl RowOp for Fixture {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        rows.iter().map(|row| self.outcome(row, cx)).collect::<Result<_>>().map(with_validity)
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }

    fn remote(&self) -> Option<&dyn RemoteOp> {
        Some(self)
    }
}

impl ExternalOp for Fixture {
    fn capture(&self) -> Capture {
        Capture::Sandboxed
    }

    fn parts(&self, cx: &Cx) -> Result<Vec<Part>> {
        Ok(vec![self.bench.part(cx)?])
    }

    fn is_still_valid(&self, validity: &Validity, cx: &Cx) -> Result<bool> {
        Ok(validity.read::<Unsettled>().is_some_and(|it| !it.is_worth_another_try(cx)))
    }
}

impl RemoteOp for Fixture {}
