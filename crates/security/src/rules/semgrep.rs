//! Rules in Semgrep's format.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value as Json, json};

use super::Predicate;
use oraclebuild_core::table::Value;

/// A rule's own `patterns`, or else its ast-grep pattern if that is one plain call.
pub fn patterns(rule: &Value, predicate: &Predicate) -> Option<Value> {
    static CALL: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let call =
            r"(?-u)^(\$[A-Z_]+\.)?[a-zA-Z][\w.]*\((((\$\$\$|\$[A-Z_])[A-Z_0-9]*|\w+)(, )?)*\)$";
        [call, r"\$\$\$[A-Z_0-9]*"].map(|it| Regex::new(it).expect("a valid pattern"))
    });
    if rule.field("semgrep").is_true() {
        return Some(rule.field("semgrep").clone());
    }
    let pattern = predicate.matcher.field("rule").field("pattern").as_str()?;
    let is_plain = json!(predicate.matcher) == json!({"rule": {"pattern": pattern}})
        && CALL[0].is_match(pattern);
    is_plain.then(|| json!([{"pattern": CALL[1].replace_all(pattern, "...")}]).into())
}

/// `rule` is a value of the column that `rule_file` adds.
pub fn document(rule: &Value) -> Json {
    let language = rule.field("language").to_text().to_lowercase().replace("tsx", "typescript");
    let severity = rule.field("severity").to_text().to_uppercase().replace("HINT", "INFO");
    let mut metadata =
        Some(json!(rule.field("metadata"))).filter(Json::is_object).unwrap_or(json!({}));
    // Semgrep's own tools look for these two.
    metadata["cwe"] = json!(rule.field("metadata").field("cwes").items());
    metadata["category"] = "security".into();
    drop_nulls(&mut metadata);
    json!({
        "id": rule.field("id"),
        "languages": [language],
        "severity": severity,
        "message": Some(rule.field("message")).filter(|it| it.is_true()).unwrap_or(rule.field("id")),
        "patterns": rule.field("matcher"),
        "metadata": metadata,
    })
}

/// Semgrep refuses a whole file for one null.
fn drop_nulls(value: &mut Json) {
    match value {
        Json::Object(fields) => {
            fields.retain(|_, it| !it.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Json::Array(items) => {
            items.retain(|it| !it.is_null());
            items.iter_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}
