//! A model's invariants and drafts. The mock's answers are scripted, and show only that they reach the gates.

use serde_json::{Value, json};

use super::{Example, fix};
use crate::mock::{Call, Mock};
use crate::models::history;
use crate::repo::Repo;
use crate::support::{assert_has, executed};

const GOOD: &str = "rule:\n  pattern: load($DATA)\n  inside: {kind: function_definition, stopBy: end, not: {has: {pattern: check($DATA), stopBy: end}}}";
const ARGUMENTS: &str = "--set repo=widgets --set model=openai:m";

pub fn with_model(
    example: &mut Example,
    statement: &'static str,
    drafts: [&'static str; 3],
) -> Mock {
    let answer = move |call: &Call, text: &str| match call.wants("applicability") {
        true => {
            json!({"applicability": "consumer-analyzable", "family": "made-up", "invariant": null,
            "source": "Data", "sink": "A loader", "guard": "A check", "statement": statement})
        }
        false => json!({
            "rule": drafts[(2..=3).find(|it| text.contains(&format!("This is draft {it}"))).unwrap_or(1) - 1],
            "vulnerable": "def f(a):\n    load(a)", "repaired": "def f(a):\n    check(a)\n    load(a)", "negatives": ["save(a)"],
        }),
    };
    let mock =
        Mock::new(move |call| match call.wants("applicability") || call.wants("negatives") {
            true => call.reply(call.items(|text| answer(call, text))),
            false => history::sound(call),
        });
    example.variables = mock.variables();
    let (before, after) = (
        "def read(data):\n    return load(data)\n",
        "def read(data):\n    check(data)\n    return load(data)\n",
    );
    fix(&Repo::new(example, "widgets"), "a.py", before, after, "Fix a security flaw in the loader");
    mock
}

fn draft_prompts(mock: &Mock) -> Vec<String> {
    mock.take().iter().filter(|it| it.wants("negatives")).map(|it| it.user().into()).collect()
}

#[test]
fn a_model_sees_its_failures_and_its_third_draft_qualifies() {
    let mut example = Example::new();
    let mock = with_model(
        &mut example,
        "Data is checked before it is loaded.",
        ["rule: {kind: nothing}", "rule: {pattern: load($A)}", GOOD],
    );
    example.run(ARGUMENTS);
    let prompts = draft_prompts(&mock);
    for (prompt, words) in prompts.iter().zip([
        "added call: check(data)",
        "compiles: ",
        "silent-on-fixed: it still fires in read at a.py:3",
    ]) {
        assert!(prompt.contains(words), "{prompt}");
    }
    let row = example.row("the loader");
    assert_has(
        &row,
        json!({"state": "static-only", "predicate_origin": "openai:m", "family": "unknown", "sink": "A loader", "witness": null}),
    );
    assert_eq!(
        (prompts.len(), json!(example.exported_ids_from("openai:m"))),
        (3, json!([row["predicate"]]))
    );
    assert_eq!(
        example.column("rule_candidates", "failed_gate"),
        json!(["silent-on-fixed", "compiles"])
    );
    assert_eq!(executed(&example.run(&format!("{ARGUMENTS} --offline"))), json!({}));
}

#[test]
fn drafting_stops_at_the_first_success_or_after_three() {
    for (drafts, asked, gate) in [
        ([GOOD; 3], 1, Value::Null),
        (["{rule: {pattern: load($A)}, fix: run($A)}"; 3], 3, json!("compiles")),
    ] {
        let mut example = Example::new();
        let mock = with_model(&mut example, "Data is checked.", drafts);
        example.run(ARGUMENTS);
        assert_eq!(
            (draft_prompts(&mock).len(), example.exported_ids_from("openai:m").len()),
            (asked, usize::from(gate.is_null()))
        );
        assert_eq!(example.column("rule_candidates", "failed_gate")[0], gate);
    }
}

#[test]
fn an_invariant_that_names_the_package_is_dropped() {
    let mut example = Example::new();
    let mock = with_model(&mut example, "Widgets.load checks its data.", [GOOD; 3]);
    example.run(ARGUMENTS);
    assert_eq!(example.column("proposed", "invariant"), json!([null]));
    assert_has(&example.row("the loader"), json!({"predicate_origin": "mined"}));
    assert_eq!(draft_prompts(&mock), [""; 0]);
}
