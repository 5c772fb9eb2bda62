//! `semgrep_check`: runs each rule's Semgrep form on its fixtures, with the `semgrep` that is on
//! PATH. Its metrics and its version check are turned off. After you upgrade Semgrep, pass
//! `--force` with the node's name to check again.
//!
//! `rule` is a map as for `rule_file`, with `fixtures` too. The op adds `problem`, which is null if
//! Semgrep fires on the vulnerable fixture and on no other. A rule that Semgrep cannot say is filtered.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value as Json, json};

use crate::rules::{Predicate, semgrep};
use oraclebuild_core::error::{Error, OnFile, Result, excerpt};
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_engine::{Answers, Capture, Cx, ExternalOp, Op, OpKind, Outcome, RowOp};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes};

pub const KIND: OpKind = OpKind {
    name: "semgrep_check",
    doc: "Tries rules on their fixtures with the real Semgrep.",
    version: 2,
    is_source: false,
    keys: &[Key::needed("rule", Takes::Expr, "The rule.")],
    build,
};

struct Check(Expr);

/// A rule in Semgrep's format, and its fixtures' file names and texts, the vulnerable one first.
struct Case {
    rule: Json,
    fixtures: Vec<(String, String)>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare([Column::new(
        "problem",
        Type::Text,
        "What Semgrep did wrong, if anything.",
    )])?;
    Ok(Op::Row(Box::new(Check(settings.need_expr("rule")?))))
}

impl Check {
    /// The rule's id becomes `number`, so that nothing in a row reaches a file's name.
    fn case(&self, number: usize, row: &Row) -> Result<Option<Case>, String> {
        let rule = self.0.eval(row)?;
        let predicate =
            Predicate::compile(&rule.field("language").to_text(), rule.field("matcher"))?;
        let Some(patterns) = semgrep::patterns(&rule, &predicate) else { return Ok(None) };
        let (syntax, given) = (predicate.syntax, rule.field("fixtures"));
        let texts = [given.field("vulnerable"), given.field("repaired")]
            .into_iter()
            .chain(given.field("negatives").items());
        let named = |(text, at): (&Value, usize)| {
            (format!("{number}-{at}.{}", syntax.extension()), text.to_string())
        };
        let fields = json!({"id": format!("rule{number}"), "language": syntax.name(), "severity": "info", "matcher": patterns});
        Ok(Some(Case {
            rule: semgrep::document(&fields.into()),
            fixtures: texts.zip(0..).map(named).collect(),
        }))
    }
}

#[derive(Default)]
struct Scan {
    /// Each rule's id and file name for which Semgrep has a finding.
    findings: HashSet<[String; 2]>,
    /// The rules that Semgrep gave up on for some file. It then reports no finding there.
    timed_out: HashSet<String>,
}

impl Scan {
    /// Reads Semgrep's JSON output, unless it scanned nothing.
    fn of(report: &Json) -> Option<Self> {
        report["paths"]["scanned"].get(0)?;
        let text = |it: &Json| it.as_str().unwrap_or_default().to_owned();
        let results = report["results"].as_array()?.iter();
        let errors = report["errors"].as_array().into_iter().flatten();
        let timeouts = errors.filter(|it| it["type"] == "Timeout");
        Some(Self {
            findings: results.map(|it| [text(&it["check_id"]), text(&it["path"])]).collect(),
            timed_out: timeouts.map(|it| text(&it["rule_id"])).collect(),
        })
    }
}

fn scan(cases: &[&Case], folder: &Path) -> Result<Scan> {
    let config = json!({"rules": Vec::from_iter(cases.iter().map(|it| &it.rule))}).to_string();
    let files = cases.iter().flat_map(|it| &it.fixtures).map(|it| (&*it.0, &it.1));
    for (name, text) in files.chain([("rules.json", &config)]) {
        fs::write(folder.join(name), text).on_file("write", folder)?;
    }
    let mut command = Command::new("semgrep");
    command.args(["scan", "--metrics=off", "--disable-version-check", "--no-git-ignore", "--json"]);
    command.args([
        "--project-root=.",
        "--timeout=60",
        "--no-rewrite-rule-ids",
        "--config=rules.json",
        ".",
    ]);
    let ran = command.current_dir(folder).stdin(Stdio::null()).output().map_err(|cause| {
        Error::failed(format!("cannot run semgrep: {cause}"))
            .hint("install it, as with `pip install semgrep`")
    })?;
    let report: Json = serde_json::from_slice(&ran.stdout).unwrap_or_default();
    Scan::of(&report).ok_or_else(|| {
        let said = [ran.stderr, ran.stdout].concat();
        Error::failed(format!(
            "semgrep scanned nothing: {}",
            excerpt(&String::from_utf8_lossy(&said), 300)
        ))
    })
}

fn problem(case: &Case, scan: &Scan) -> Option<&'static str> {
    let id = case.rule["id"].as_str().unwrap_or_default();
    if scan.timed_out.contains(id) {
        return Some("Semgrep takes too long on a fixture");
    }
    let mut fires =
        case.fixtures.iter().map(|it| scan.findings.contains(&[id.into(), it.0.clone()]));
    match fires.next() {
        Some(true) => {
            fires.any(|it| it).then_some("Semgrep fires on a fixture that is not vulnerable")
        }
        _ => Some("Semgrep does not fire on the vulnerable fixture"),
    }
}

impl RowOp for Check {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let cases =
            Vec::from_iter(rows.iter().enumerate().map(|(number, row)| self.case(number, row)));
        let (said, scratch) =
            (Vec::from_iter(cases.iter().flatten().flatten()), cx.store.scratch());
        let mut found = Scan::default();
        if !said.is_empty() {
            let folder = tempfile::tempdir_in(&scratch).on_file("write to", &scratch)?;
            found = scan(&said, folder.path())?;
        }
        let outcome = |case: Result<Option<Case>, String>| match case {
            Ok(Some(case)) => Outcome::Row(vec![problem(&case, &found).into()]),
            Ok(None) => Outcome::Filtered("Semgrep cannot say it".into()),
            Err(reason) => Outcome::Failed(reason),
        };
        Ok(cases.into_iter().map(outcome).collect())
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }
}

impl ExternalOp for Check {
    fn capture(&self) -> Capture {
        Capture::Fixed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fixture_that_semgrep_gave_up_on_does_not_count_as_clean() {
        let fixtures = ["flawed.py", "fixed.py"].map(|it| (it.to_owned(), String::new()));
        let case = Case { rule: json!({"id": "rule0"}), fixtures: fixtures.into() };
        let with_timeout_of = |rule: &str| {
            let report = json!({
                "paths": {"scanned": ["flawed.py", "fixed.py"]},
                "results": [{"check_id": "rule0", "path": "flawed.py"}],
                "errors": [{"type": "Timeout", "rule_id": rule, "path": "fixed.py"}],
            });
            problem(&case, &Scan::of(&report).unwrap())
        };
        assert_eq!(with_timeout_of("rule0"), Some("Semgrep takes too long on a fixture"));
        assert_eq!(with_timeout_of("rule1"), None);
    }
}
