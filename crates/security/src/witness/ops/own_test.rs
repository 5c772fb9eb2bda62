//! `git_witness`: runs a fix's own tests on the fix, and on its parent with those tests copied in.
//! Both run in a sandbox. The columns are `verdict`, `reason`, `vulnerable_runs`, `fixed_runs`,
//! `sandbox`, `limits` and `sha256`.

use std::collections::BTreeSet;

use super::{Bench, TESTS, Unsettled, log, row_of, with_validity};
use crate::git::ops::repo;
use crate::git::ops::row_commits::{self, RowCommits};
use crate::git::{Fault, FileKind, Files, Id, Objects, language_of};
use crate::witness::{Entry, Expectation, Stage, Testimony, Trial, testify};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Fields, Value};
use oraclebuild_engine::{
    Answers, Capture, Cx, ExternalOp, Op, OpKind, Outcome, RemoteOp, RowOp, StaleRows, Validity,
    stop_if_interrupted,
};
use oraclebuild_lang::{Expr, Key, Part, Row, Settings, Takes};

pub const KIND: OpKind = OpKind {
    name: "git_witness",
    doc: "Runs a fix's tests before and after it, in a sandbox.",
    version: 4,
    is_source: false,
    keys: &[
        repo::REPO,
        row_commits::COMMIT,
        Key::needed("plan", Takes::Expr, "As `witness_plans` gives it."),
        super::FAMILY,
        super::LIMITS_KEY,
        super::RUNNER,
    ],
    build,
};

struct OwnTest {
    bench: Bench,
    commits: RowCommits,
    plan: Expr,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.revise(2, &["verdict", "reason", "fixed_runs"]);
    let (bench, commits) = (Bench::read(settings)?, RowCommits::read(settings, "commit")?);
    Ok(Op::Row(Box::new(OwnTest { bench, commits, plan: settings.need_expr("plan")? })))
}

/// The vulnerable and the fixed files, and the paths of the test files that the fix changed. Both
/// sides have the fix's version of those tests.
struct Sides([Files; 2], BTreeSet<Vec<u8>>);

fn is_within(path: &str, listed: &Value) -> bool {
    std::path::Path::new(path).starts_with(&*listed.to_text())
}

impl Sides {
    fn of(objects: &mut Objects, commit: &Id, plan: &Value) -> Result<Self, Fault> {
        let (mut vulnerable, fixed) = (objects.files_before(commit)?, objects.files(commit)?);
        let is_test = |path: &str| match plan.field("tests").items() {
            [] => FileKind::of(path) == FileKind::Test,
            listed => listed.iter().any(|it| is_within(path, it)),
        };
        let changed = vulnerable
            .keys()
            .chain(fixed.keys())
            .filter(|it| vulnerable.get(*it) != fixed.get(*it));
        let tests: BTreeSet<Vec<u8>> =
            changed.filter(|it| is_test(&String::from_utf8_lossy(it))).cloned().collect();
        vulnerable.retain(|path, _| !tests.contains(path));
        vulnerable.extend(tests.iter().filter_map(|it| Some((it.clone(), *fixed.get(it)?))));
        Ok(Self([vulnerable, fixed], tests))
    }

    fn tests(&self) -> impl Iterator<Item = (String, Id)> {
        self.1.iter().filter_map(|it| {
            Some((String::from_utf8_lossy(it).into_owned(), self.0[1].get(it)?.id))
        })
    }

    /// Why the plan cannot be followed at this fix.
    fn misfit(&self, plan: &Value) -> Option<String> {
        let exists = |listed: &Value| {
            self.0[1].keys().any(|it| is_within(&String::from_utf8_lossy(it), listed))
        };
        let listed = plan.field("tests").items();
        (!listed.is_empty() && !listed.iter().any(exists))
            .then(|| "no entry of `tests` names a file or folder of the fix's revision".into())
    }

    /// The test files that replace `{tests}`. File names are untrusted, so `./` is prepended to any
    /// that could be read as an option or an `@file` of options.
    fn arguments(&self) -> Vec<String> {
        let code = self.tests().map(|it| it.0).filter(|it| language_of(it).is_some());
        code.map(|it| {
            if it.starts_with(|it: char| it.is_alphanumeric()) { it } else { format!("./{it}") }
        })
        .collect()
    }
}

/// Writes the files to a temporary folder. A file that is too large is left out. So is one that the
/// repository lacks, which is recorded in `objects.overlooked`.
/// `objects.overlooked`.
fn stage(files: &Files, objects: &mut Objects, cx: &Cx) -> Result<Result<Stage, String>> {
    let mut stage = Stage::new(&cx.store.scratch())?;
    for (path, file) in files {
        stop_if_interrupted()?;
        let added = match objects.blob_if_any(&file.id) {
            Ok(Some(bytes)) if file.is_link() => stage.add(path, &Entry::Link(&bytes))?,
            Ok(Some(bytes)) if file.is_executable() => stage.add(path, &Entry::Program(&bytes))?,
            Ok(Some(bytes)) => stage.add(path, &Entry::File(&bytes))?,
            Ok(None) => Ok(()),
            Err(fault) => {
                objects.overlooked.extend(fault.awaited());
                Err(fault.to_string())
            }
        };
        if let Err(reason) = added {
            return Ok(Err(reason));
        }
    }
    Ok(Ok(stage))
}

fn trial(plan: &Value, sides: &Sides, bench: &Bench) -> Result<Trial, String> {
    let words = plan.field("run").items().iter().map(Value::to_string);
    let env = if let Value::Map(env) = plan.field("env") { env } else { &Fields::new() };
    Ok(Trial {
        run: words.flat_map(|it| if it == TESTS { sides.arguments() } else { vec![it] }).collect(),
        env: env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        environment: plan
            .field("environment")
            .items()
            .iter()
            .map(|it| it.to_string().into())
            .collect(),
        copy: plan.field("copy").is_true(),
        limits: bench.limits(plan.field("limits"))?,
    })
}

impl OwnTest {
    fn outcome(
        &self,
        objects: &mut Objects,
        commit: &Id,
        row: &Row,
        cx: &Cx,
    ) -> Result<Result<Outcome, Fault>> {
        let failed = |reason| Ok(Ok(Outcome::Failed(reason)));
        let plan = match self.plan.eval(row) {
            Ok(plan) => plan,
            Err(reason) => return failed(reason),
        };
        let sides = match Sides::of(objects, commit, &plan) {
            Ok(sides) => sides,
            Err(fault) => return Ok(Err(fault)),
        };
        let misfit = sides.misfit(&plan);
        if sides.tests().next().is_none() && misfit.is_none() && !plan.field("is_own_run").is_true()
        {
            return Ok(Ok(Outcome::Filtered("the fix has no test of its own".into())));
        }
        let asked = trial(&plan, &sides, &self.bench)
            .and_then(|it| Ok((it, self.bench.expectation(plan.field("expect"), row)?)));
        let (trial, (expectation, expected)) = match asked {
            Ok(asked) => asked,
            Err(reason) => return failed(reason),
        };
        let tests =
            Value::list(sides.tests().map(|(path, blob)| Value::list([path, blob.to_string()])));
        let witness = Value::list([
            Value::list(trial.run.clone()),
            plan.field("env").clone(),
            trial.copy.into(),
            tests,
            expected,
        ]);
        let not_run = |reason: &str| {
            Ok(Ok(row_of(&Testimony::not_run(reason), None, trial.limits, &witness)))
        };
        if !plan.field("run").is_true() {
            return not_run("no test command is declared for this fix");
        }
        if let Some(reason) = misfit {
            return not_run(&reason);
        }
        // With no file named, most runners would run the whole suite.
        if plan.field("run").items().contains(&TESTS.into()) && sides.arguments().is_empty() {
            return not_run("the fix changed no test source for {tests}; name the test in `run`");
        }
        if !cx.options.runs_foreign_code {
            return not_run("the project's tests run only with --allow-witnesses");
        }
        if cx.options.is_worker {
            super::plans::check_environment(&plan, cx)?;
        }
        let sandbox = self.bench.sandbox(cx)?;
        let testimony = match &*sandbox {
            Ok(sandbox) => hear(sandbox, &sides, &trial, &expectation, objects, cx)?,
            Err(reason) => return not_run(reason),
        };
        match testimony {
            Ok(testimony) => {
                log(&commit.to_string(), &testimony, cx)?;
                Ok(Ok(row_of(&testimony, sandbox.as_ref().as_ref().ok(), trial.limits, &witness)))
            }
            Err(reason) => not_run(&format!("the project cannot be checked out: {reason}")),
        }
    }
}

fn hear(
    sandbox: &crate::witness::sandbox::Sandbox,
    Sides([vulnerable, fixed], _): &Sides,
    trial: &Trial,
    expectation: &Expectation,
    objects: &mut Objects,
    cx: &Cx,
) -> Result<Result<Testimony, String>> {
    match (stage(vulnerable, objects, cx)?, stage(fixed, objects, cx)?) {
        (Ok(vulnerable), Ok(fixed)) => {
            testify(sandbox, &[vulnerable, fixed], trial, expectation).map(Ok)
        }
        (Err(reason), _) | (_, Err(reason)) => Ok(Err(reason)),
    }
}

impl RowOp for OwnTest {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let answers = self
            .commits
            .answer_single(rows, cx, |objects, commit, row| self.outcome(objects, commit, row, cx));
        answers.map(with_validity)
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }

    fn remote(&self) -> Option<&dyn RemoteOp> {
        Some(self)
    }
}

impl ExternalOp for OwnTest {
    fn capture(&self) -> Capture {
        Capture::Sandboxed
    }

    fn parts(&self, cx: &Cx) -> Result<Vec<Part>> {
        match cx.options.runs_foreign_code {
            true => Ok(vec![
                Part::named("--allow-witnesses".into(), Digest::default()),
                self.bench.part(cx)?,
            ]),
            false => Ok(Vec::new()),
        }
    }

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.commits.prepare_revisions(stale, &|_| cx.options.runs_foreign_code, cx)
    }

    fn is_still_valid(&self, validity: &Validity, cx: &Cx) -> Result<bool> {
        let Some(unsettled) = validity.read::<Unsettled>() else { return Ok(false) };
        Ok(!unsettled.is_worth_another_try(cx)
            && (unsettled.objects.is_empty()
                || self.commits.still_lacks(&unsettled.objects, cx)?))
    }
}

impl RemoteOp for OwnTest {
    fn sources(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Vec<String>> {
        self.commits.sources(rows, cx)
    }

    fn lacked_input(&self, validity: &Validity) -> bool {
        validity.read::<Unsettled>().is_some_and(|it| !it.objects.is_empty())
    }
}
