//! Findings as a SARIF 2.1.0 log.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};

use crate::table::Value;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// In SARIF's text, brackets make a link and braces a placeholder.
fn message(text: &str) -> Json {
    let text = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn location(path: &str) -> Json {
    let uri = utf8_percent_encode(path, IN_PATH).to_string();
    json!({"physicalLocation": {"artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"}}})
}

fn level(rule: &Value) -> &'static str {
    match rule.field("severity").as_str() {
        Some("error") => "error",
        Some("info" | "hint") => "note",
        _ => "warning",
    }
}

fn result(path: &str, rule: &Value, region: &Value, index: Option<usize>) -> Json {
    let fixes = rule.field("metadata").field("fixes");
    let cite = |fix: &Value| {
        let advisories = fix.field("advisories").items().iter().map(|it| format!(" ({it})"));
        format!("{}@{}{}", fix.field("repo"), fix.field("sha"), advisories.collect::<String>())
    };
    let cited: Vec<String> = fixes.items().iter().map(cite).collect();
    let behind = if cited.is_empty() {
        String::new()
    } else {
        format!(" Fixed elsewhere by {}.", cited.join(", "))
    };
    let mut place = location(path);
    place["physicalLocation"]["region"] = json!(region);
    json!({
        "ruleId": rule.field("id"),
        "ruleIndex": index,
        "level": level(rule),
        "message": message(&format!("{}{behind}", rule.field("message"))),
        "locations": [place],
        "properties": {"fixes": fixes.items()},
    })
}

/// Each file is its path, its findings, and what kept it from being scanned whole.
pub fn sarif(files: &[Vec<Value>]) -> Json {
    let findings = || {
        files.iter().flat_map(|file| file[1].items().iter().map(move |it| (file[0].to_text(), it)))
    };
    let id = |finding: &Value| finding.field("rule").field("id").to_text();
    let rules: BTreeMap<_, _> = findings().map(|(_, it)| (id(it), it.field("rule"))).collect();
    let descriptor = |rule: &&Value| {
        json!({
            "id": rule.field("id"),
            "shortDescription": message(&rule.field("message").to_text()),
            "defaultConfiguration": {"level": level(rule)},
            "properties": Some(json!(rule.field("metadata"))).filter(Json::is_object).unwrap_or(json!({})),
        })
    };
    let results = findings().flat_map(|(path, it)| {
        let index = rules.keys().position(|known| *known == id(it));
        it.field("regions")
            .items()
            .iter()
            .map(move |region| result(&path, it.field("rule"), region, index))
    });
    let skipped = files.iter().filter(|it| !it[2].is_null()).map(|file| {
        json!({"level": "warning", "message": message(&file[2].to_text()), "locations": [location(&file[0].to_text())]})
    });
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "oraclebuild", "rules": rules.values().map(descriptor).collect::<Json>()}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": skipped.collect::<Json>()}],
            "columnKind": "unicodeCodePoints",
            "results": results.collect::<Json>(),
        }],
    })
}
