//! The limits, sandbox and columns that `git_witness` and `fixture_witness` share.

pub mod fixture;
pub mod own_test;
pub mod plans;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Expectation, Limits, Sandbox, Testimony, pattern};
use crate::git::ops::row_commits::Awaited;
use oraclebuild_core::error::{Error, OnFile, Result, steers};
use oraclebuild_core::table::{Digest, Value, sha256_hex, typed};
use oraclebuild_engine::{Answers, Cx, Outcome, Validity};
use oraclebuild_lang::{Expr, Key, Part, Row, Settings, Takes, Yaml, bad_regex};

const COLUMNS: [(&str, &str, &str); 7] = [
    ("verdict", "string", "discriminates, passes-on-both, inconclusive or not-run."),
    ("reason", "string", "Why."),
    ("vulnerable_runs", "list<string>", "How each run on the vulnerable side ended."),
    ("fixed_runs", "list<string>", "How each run on the fixed side ended."),
    ("sandbox", "string", "bubblewrap or runner; null if nothing ran."),
    ("limits", "json", "`seconds`, `megabytes`, `processes`, `repeats` and `seed`."),
    ("sha256", "string", "A hash of the witness: its command, its files and what it expects."),
];
/// Each limit's name, minimum and maximum.
const LIMITS: [(&str, u64, u64); 5] = [
    ("seconds", 1, 86_400),
    ("megabytes", 16, 1 << 20),
    ("processes", 1, 4096),
    ("repeats", 2, 100),
    ("seed", 0, u32::MAX as u64),
];
const FAMILY: Key =
    Key::new("family", Takes::Expr, "The family, which says what counts as its flaw.");
const LIMITS_KEY: Key = Key::new(
    "limits",
    Takes::Named(&Takes::Count),
    "`seconds`, `megabytes`, `processes`, `repeats` and `seed`.",
);
const RUNNER: Key =
    Key::new("runner", Takes::TEXTS, "A command that runs a witness in place of bubblewrap.");
const LOG_FOLDER: &str = "witness-logs";
/// A command argument that is replaced by the test files that the fix added or changed.
const TESTS: &str = "{tests}";

/// Reads and range-checks a `limits` map. Defaults are not filled in.
fn read_limits(yaml: &Yaml) -> Result<Value> {
    yaml.allow_only(&LIMITS.map(|it| it.0), "`limits`")?;
    let mut given = Vec::new();
    for (name, least, most) in LIMITS {
        let Some(limit) = yaml.get(name) else { continue };
        let number =
            limit.count().ok().map(|it| it as u64).filter(|it| (least..=most).contains(it));
        given.push((
            name,
            number.ok_or_else(|| limit.expected(&format!("{name} from {least} to {most}")))?.into(),
        ));
    }
    Ok(Value::map(given))
}

struct Bench {
    runner: Vec<String>,
    limits: Value,
    family: Option<Expr>,
}

impl Bench {
    fn read(settings: &mut Settings<'_>) -> Result<Self> {
        settings.declare(COLUMNS.map(typed))?;
        Ok(Self {
            runner: settings.unkeyed(|it| it.get("runner", Yaml::texts))?.unwrap_or_default(),
            limits: settings.get("limits", read_limits)?.into(),
            family: settings.expr("family")?,
        })
    }

    fn sandbox(&self, cx: &Cx) -> Result<Arc<Result<Sandbox, String>>> {
        cx.shared(&format!("sandbox {:?}", self.runner), || {
            let found = Sandbox::find(&self.runner, &cx.store.scratch())?;
            if let Err(reason) = &found {
                cx.observer
                    .warn(&Error::failed(format!("no witness runs, since there is {reason}")));
            }
            Ok(found)
        })
    }

    /// The sandbox's key part, so that installing a sandbox makes stored witness results stale.
    fn part(&self, cx: &Cx) -> Result<Part> {
        let sandbox = self.sandbox(cx)?;
        let state = json!([self.runner, sandbox.as_ref().as_ref().map(Sandbox::name)]);
        Ok(Part::named("sandbox".into(), Digest::of(state.to_string())))
    }

    /// Merges the limits: `own` overrides the node's `limits`, which override the defaults.
    fn limits(&self, own: &Value) -> Result<Limits, String> {
        let mut limits = json!(Limits::default());
        for (name, least, most) in LIMITS {
            let given = [own, &self.limits].into_iter().find_map(|it| it.field(name).as_usize());
            given.inspect(|it| limits[name] = (*it as u64).clamp(least, most).into());
        }
        serde_json::from_value(limits).map_err(|it| it.to_string())
    }

    /// The expected failure, and the value that stands for it in the witness's hash.
    fn expectation(&self, declared: &Value, row: &Row) -> Result<(Expectation, Value), String> {
        let family: Value = self.family.as_ref().map(|it| it.eval(row)).transpose()?.into();
        let regex = |it: &Value| {
            it.as_str()
                .map(|text| pattern(text).map_err(|cause| bad_regex(text, &cause)))
                .transpose()
        };
        let (failure, is_limit_expected) =
            (family.field("failure"), family.field("limit_is_failure").is_true());
        let expectation = Expectation {
            declared: regex(declared)?,
            of_family: regex(failure)?,
            is_limit_expected,
        };
        Ok((
            expectation,
            Value::list([declared.clone(), failure.clone(), is_limit_expected.into()]),
        ))
    }
}

fn row_of(
    testimony: &Testimony,
    sandbox: Option<&Sandbox>,
    limits: Limits,
    witness: &Value,
) -> Outcome {
    let [vulnerable, fixed] = testimony.runs.clone().map(Value::list);
    Outcome::Row(vec![
        testimony.verdict.into(),
        testimony.reason.as_str().into(),
        vulnerable,
        fixed,
        sandbox.map(Sandbox::name).into(),
        json!(limits).into(),
        sha256_hex(witness.to_json()).into(),
    ])
}

/// Saves the witness's output to a log file, and prints the path if the result is inconclusive.
fn log(name: &str, testimony: &Testimony, cx: &Cx) -> Result<()> {
    let file: PathBuf = cx.store.root().join(LOG_FOLDER).join(format!("{name}.log"));
    let text = testimony.log.replace(steers, "");
    fs::create_dir_all(cx.store.root().join(LOG_FOLDER))
        .and_then(|()| fs::write(&file, text))
        .on_file("write", &file)?;
    if testimony.is_inconclusive() {
        cx.observer.note(&format!(
            "a witness is inconclusive: {}; see {}",
            testimony.reason,
            file.display()
        ));
    }
    Ok(())
}

/// The validity of a shard of witnesses.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Unsettled {
    /// Whether any witness was inconclusive. The system's programs are not in the cache key, so
    /// `--refresh` runs such witnesses again.
    inconclusive: bool,
    objects: Vec<Awaited>,
}

impl Unsettled {
    fn is_worth_another_try(&self, cx: &Cx) -> bool {
        cx.options.refresh && self.inconclusive
    }
}

fn with_validity(mut answers: Answers) -> Answers {
    let is_inconclusive =
        |it: &Outcome| matches!(it, Outcome::Row(row) if row[0].as_str() == Some("inconclusive"));
    let (inconclusive, objects) =
        (answers.outcomes.iter().any(is_inconclusive), answers.validity.read::<Vec<Awaited>>());
    if inconclusive || objects.is_some() {
        answers.validity =
            Validity::of(&Unsettled { inconclusive, objects: objects.unwrap_or_default() });
    }
    answers
}
