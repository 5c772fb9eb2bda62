//! `rule_file`: writes rules as a file for ast-grep or for Semgrep.
//!
//! `rule` is a map with `id`, `language`, `matcher`, `severity`, `message`, `note` and `metadata`.
//! The op adds the column `rule`, with the texts made safe to print. For Semgrep, the map's `semgrep`
//! has the rule's `patterns`. A rule without it is filtered, unless its matcher is one plain pattern.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value as Json, json};

use crate::rules::{MATCHER_KEYS, Predicate, semgrep};
use oraclebuild_core::error::{Error, OnFile, Result, steers};
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, Outcome, Publisher, RowOp, Status, Table};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes, Yaml};
use oraclebuild_ops::export::{self, output_file};

pub const KIND: OpKind = OpKind {
    name: "rule_file",
    doc: "Writes rules as a file for ast-grep or Semgrep.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("rule", Takes::Expr, "The rule."),
        Key::needed("file", Takes::Text, "A YAML file in a folder of the output folder."),
        Key::new(
            "format",
            Takes::Usually(&["ast-grep", "semgrep"]),
            "The scanner. Default ast-grep.",
        ),
        Key::new(
            "sgconfig",
            Takes::Flag,
            "Whether to write ast-grep's `sgconfig.yml` too. Default true.",
        ),
        export::CHECKS,
    ],
    build,
};

const PROJECT_FILE: &str = "sgconfig.yml";
const SEVERITIES: [&str; 4] = ["hint", "info", "warning", "error"];

struct RuleFile {
    rule: Expr,
    file: PathBuf,
    is_for_semgrep: bool,
    writes_project_file: bool,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.keep_public("rules are published");
    settings.declare([Column::new(
        "rule",
        Type::Json,
        "`id`, `language`, `severity`, `message`, `note`, `metadata` and `matcher`.",
    )])?;
    settings.revise(2, &["rule"]);
    let file = settings.unkeyed(|it| {
        it.need("file", |yaml| match output_file(yaml)? {
            file if file.components().count() > 1
                && file.extension().is_some_and(|it| it == "yml" || it == "yaml") =>
            {
                Ok(file)
            }
            _ => Err(yaml.expected("a YAML file in a folder, such as rules/all.yml")),
        })
    })?;
    let checks = settings.nodes("checks")?;
    settings.run_after(checks);
    settings.tolerate_no_failure();
    let format = |it: &Yaml| match &*it.text()? {
        name @ ("ast-grep" | "semgrep") => Ok(name == "semgrep"),
        _ => Err(it.expected("`ast-grep` or `semgrep`")),
    };
    let is_for_semgrep = settings.get("format", format)? == Some(true);
    let writes_project_file =
        !is_for_semgrep && settings.get("sgconfig", Yaml::flag)? != Some(false);
    Ok(Op::Row(Box::new(RuleFile {
        rule: settings.need_expr("rule")?,
        file,
        is_for_semgrep,
        writes_project_file,
    })))
}

/// Makes the text a single safe line. A scanner prints it unescaped and expands `$NAME` in it, so
/// control characters become spaces and `$` becomes a full-width dollar sign, except before a
/// small letter.
fn one_line(text: &Value) -> Value {
    static METAVARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$([^a-z]|$)").expect("a valid pattern"));
    let text = text.to_text().replace(steers, " ").replace("$$", "\u{ff04}\u{ff04}");
    let text = METAVARIABLE.replace_all(&text, "\u{ff04}${1}");
    text.split_whitespace().collect::<Vec<_>>().join(" ").into()
}

impl RuleFile {
    fn checked(&self, row: &Row) -> Result<Outcome, String> {
        let rule = self.rule.eval(row)?;
        let predicate =
            Predicate::compile(&rule.field("language").to_text(), rule.field("matcher"))?;
        let severity = rule.field("severity").as_str().unwrap_or("warning");
        if !SEVERITIES.contains(&severity) || !rule.field("id").is_true() {
            return Err(format!(
                "a rule needs an `id`, and a `severity` of {}",
                SEVERITIES.join(", ")
            ));
        }
        let matcher = match self.is_for_semgrep.then(|| semgrep::patterns(&rule, &predicate)) {
            Some(Some(patterns)) => patterns,
            Some(None) => return Ok(Outcome::Filtered("Semgrep cannot say it".into())),
            None => predicate.matcher,
        };
        Ok(Outcome::Row(vec![Value::map([
            ("id", one_line(rule.field("id"))),
            ("language", predicate.syntax.name().into()),
            ("severity", severity.into()),
            ("message", one_line(rule.field("message"))),
            ("note", one_line(rule.field("note"))),
            ("metadata", rule.field("metadata").clone()),
            ("matcher", matcher),
        ])]))
    }
}

impl RowOp for RuleFile {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        Ok(rows.iter().map(|row| self.checked(row).unwrap_or_else(Outcome::Failed)).collect())
    }

    fn publisher(&self) -> Option<&dyn Publisher> {
        Some(self)
    }
}

fn document(rule: &Value) -> Json {
    let labels =
        ["id", "language", "severity", "message", "note"].map(|key| (key, rule.field(key)));
    let matching = MATCHER_KEYS.map(|key| (key, rule.field("matcher").field(key)));
    let all = labels.into_iter().chain(matching).chain([("metadata", rule.field("metadata"))]);
    all.filter(|it| it.1.is_true())
        .map(|(key, it)| (key.to_owned(), json!(it)))
        .collect::<Map<_, _>>()
        .into()
}

impl Publisher for RuleFile {
    fn files(&self) -> Vec<PathBuf> {
        [self.file.clone()]
            .into_iter()
            .chain(self.writes_project_file.then(|| PROJECT_FILE.into()))
            .collect()
    }

    fn write(&self, file: &Path, table: Table<'_>, out: &mut File) -> Result<()> {
        let mut write = |head: &str, document: Json| {
            let yaml = serde_saphyr::to_string(&document).map_err(Error::failed)?;
            write!(out, "{head}{yaml}").on_file("write", file)
        };
        if file != self.file {
            return write("", json!({"ruleDirs": [self.file.parent().map(Path::to_string_lossy)]}));
        }
        let mut batches = table.rows(&["rule"], &[Status::Ok]);
        if self.is_for_semgrep {
            let rows = batches.collect::<Result<Vec<_>>>()?.concat();
            return write(
                "",
                json!({"rules": Vec::from_iter(rows.iter().map(|it| semgrep::document(&it[0])))}),
            );
        }
        batches
            .try_for_each(|rows| rows?.iter().try_for_each(|row| write("---\n", document(&row[0]))))
    }
}
