//! Findings as a SARIF 2.1.0 log.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};

use oraclebuild_core::table::Value;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const MAX_DESCRIPTION: usize = 1024;
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// A SARIF message. Brackets and braces are escaped, since they mark links and placeholders.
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

/// A rule, with the fields that GitHub code scanning needs to show its help and rank its alerts.
fn descriptor(rule: &Value) -> Json {
    let texts = ["message", "note", "id"].map(|it| rule.field(it).to_text());
    let [summary, note, id] = texts.each_ref().map(|it| it.trim());
    let summary = if summary.is_empty() { id } else { summary };
    let full = format!("{summary} {note}");
    let metadata = rule.field("metadata");
    let mut properties = Some(json!(metadata)).filter(Json::is_object).unwrap_or(json!({}));
    let given = metadata
        .field("security-severity")
        .to_text()
        .parse()
        .ok()
        .filter(|it| (0.1..=10.0).contains(it));
    // The defaults are the midpoints of CVSS's high, medium and low bands.
    let score: f64 = given.unwrap_or(match level(rule) {
        "error" => 8.0,
        "warning" => 5.5,
        _ => 2.0,
    });
    properties["security-severity"] = format!("{score:.1}").into();
    let cwes =
        metadata.field("cwes").items().iter().map(|it| format!("external/cwe/{it}").to_lowercase());
    let tags = metadata
        .field("tags")
        .items()
        .iter()
        .map(Value::to_string)
        .chain(cwes)
        .chain(["security".into()]);
    properties["tags"] = json!(tags.collect::<BTreeSet<_>>());
    json!({
        "id": id,
        "shortDescription": description(summary),
        "fullDescription": description(full.trim()),
        "help": message(if note.is_empty() { summary } else { note }),
        "defaultConfiguration": {"level": level(rule)},
        "properties": properties,
    })
}

/// A SARIF message, truncated so that the escaped text fits GitHub's length limit.
fn description(text: &str) -> Json {
    let mut length = 0;
    let fits = |it: &char| {
        length += 1 + usize::from(r"\[]{}".contains(*it));
        length <= MAX_DESCRIPTION
    };
    message(&text.chars().take_while(fits).collect::<String>())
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

/// Each item of `files` is a `scan` row: the path, the findings, and why the scan of that file was
/// incomplete (or null).
pub fn sarif(files: &[Vec<Value>]) -> Json {
    let findings = || {
        files.iter().flat_map(|file| file[1].items().iter().map(move |it| (file[0].to_text(), it)))
    };
    let id = |finding: &Value| finding.field("rule").field("id").to_text();
    let rules: BTreeMap<_, _> = findings().map(|(_, it)| (id(it), it.field("rule"))).collect();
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
            "tool": {"driver": {"name": "oraclebuild", "rules": rules.values().map(|it| descriptor(it)).collect::<Json>()}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": skipped.collect::<Json>()}],
            "columnKind": "unicodeCodePoints",
            "results": results.collect::<Json>(),
        }],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_has_what_code_scanning_needs() {
        let bare = descriptor(&json!({"id": "r"}).into());
        assert_eq!(
            [&bare["shortDescription"], &bare["fullDescription"], &bare["help"]],
            [&json!({"text": "r"}); 3]
        );
        assert_eq!(bare["properties"], json!({"security-severity": "5.5", "tags": ["security"]}));
        let metadata = json!({"cwes": ["CWE-22"], "security-severity": 9.8});
        let full = descriptor(&json!({"id": "r", "message": "[".repeat(900), "note": "Check it.", "metadata": metadata}).into());
        assert_eq!(full["fullDescription"]["text"].as_str().map(str::len), Some(MAX_DESCRIPTION));
        assert_eq!(full["help"]["text"], "Check it.");
        assert_eq!(full["properties"]["security-severity"], "9.8");
        assert_eq!(full["properties"]["tags"], json!(["external/cwe/cwe-22", "security"]));
    }
}
