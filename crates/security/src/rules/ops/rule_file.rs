//! `rule_file`: writes rules as an ast-grep rule file, with an `sgconfig.yml` that points to it.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value as Json, json};

use crate::rules::{MATCHER_KEYS, Predicate};
use oraclebuild_core::error::{Error, OnFile, Result, steers};
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, Publisher, RowOp, Status, Table};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes};
use oraclebuild_ops::export::{self, output_file};

pub const KIND: OpKind = OpKind {
    name: "rule_file",
    doc: "Writes rules as a file for ast-grep.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("rule", Takes::Expr, "The rule."),
        Key::needed("file", Takes::Text, "A YAML file in a folder of the output folder."),
        export::CHECKS,
    ],
    build,
};

const PROJECT_FILE: &str = "sgconfig.yml";
const SEVERITIES: [&str; 4] = ["hint", "info", "warning", "error"];

struct RuleFile {
    rule: Expr,
    file: PathBuf,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.keep_public("rules are published");
    settings.declare([Column::new(
        "rule",
        Type::Json,
        "`id`, `language`, `severity`, `message`, `note`, `metadata` and `matcher`.",
    )])?;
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
    Ok(Op::Row(Box::new(RuleFile { rule: settings.need_expr("rule")?, file })))
}

/// Makes the text a single safe line. ast-grep prints it unescaped and expands `$NAME` in it, so
/// control characters become spaces and `$` becomes a full-width dollar sign.
fn one_line(text: &Value) -> Value {
    let text = text.to_text().replace(steers, " ").replace('$', "\u{ff04}");
    text.split_whitespace().collect::<Vec<_>>().join(" ").into()
}

impl RuleFile {
    fn checked(&self, row: &Row) -> Result<Vec<Value>, String> {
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
        Ok(vec![Value::map([
            ("id", one_line(rule.field("id"))),
            ("language", predicate.syntax.name().into()),
            ("severity", severity.into()),
            ("message", one_line(rule.field("message"))),
            ("note", one_line(rule.field("note"))),
            ("metadata", rule.field("metadata").clone()),
            ("matcher", predicate.matcher),
        ])])
    }
}

impl RowOp for RuleFile {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        Ok(rows.iter().map(|row| self.checked(row)).collect())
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
        vec![self.file.clone(), PROJECT_FILE.into()]
    }

    fn write(&self, file: &Path, table: Table<'_>, out: &mut File) -> Result<()> {
        let mut write = |head: &str, document: Json| {
            let yaml = serde_saphyr::to_string(&document).map_err(Error::failed)?;
            write!(out, "{head}{yaml}").on_file("write", file)
        };
        if file != self.file {
            return write("", json!({"ruleDirs": [self.file.parent().map(Path::to_string_lossy)]}));
        }
        table
            .rows(&["rule"], &[Status::Ok])
            .try_for_each(|rows| rows?.iter().try_for_each(|row| write("---\n", document(&row[0]))))
    }
}
