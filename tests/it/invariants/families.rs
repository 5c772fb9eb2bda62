//! The shipped pack, and a user's own family.

use serde_json::{Value, json};

use super::{Example, fix};
use crate::repo::Repo;
use crate::support::assert_has;

pub fn file_name(rule: &Value) -> String {
    let extensions = json!({"Python": "py", "Ruby": "rb", "JavaScript": "js", "TypeScript": "ts", "CSharp": "cs"});
    format!(
        "{}.{}",
        rule["id"].as_str().unwrap(),
        extensions[rule["language"].as_str().unwrap()].as_str().unwrap()
    )
}

/// Makes `repo` with one fix for each rule of the pack, from its vulnerable fixture to the repaired one.
pub fn fix_for_each_rule(example: &Example) -> Vec<Value> {
    example.run("pack");
    let rules = example.rows("pack")[0]["rules"].as_array().unwrap().clone();
    let (repo, mut declared) = (Repo::new(example, "repo"), json!({}));
    for rule in &rules {
        let [before, after] =
            ["vulnerable", "repaired"].map(|it| rule["fixtures"][it].as_str().unwrap());
        declared[fix(&repo, &file_name(rule), before, after, &file_name(rule))] =
            json!({"family": rule["family"]});
        std::fs::remove_file(repo.folder.join(file_name(rule))).unwrap();
    }
    example.write("w.json", json!({"fixes": declared}).to_string());
    rules
}

#[test]
fn every_rule_of_the_pack_passes_every_gate() {
    let example = Example::new();
    let rules = fix_for_each_rule(&example);
    example.run("--set repo=repo --set witnesses=w.json");
    assert_eq!(
        json!(example.exported_ids_from("pack")),
        rules.iter().map(|it| it["id"].clone()).collect::<Value>()
    );
    let covers = |family: &str, language: &str| {
        rules.iter().any(|it| it["family"] == family && it["language"] == language)
    };
    for language in ["Python", "JavaScript", "Ruby", "CSharp"] {
        assert!(
            ["path-containment", "parser-budget", "progress", "local-ipc"]
                .iter()
                .all(|it| covers(it, language))
        );
    }
}

const OWN: &str = "
family: secrets
title: Comparing secrets
cwes: [208]
message: constant.time
invariants:
  compared-evenly: {source: A token, sink: A comparison, guard: Constant time, statement: Tokens are compared in constant time.}
language: python
rules:
  plain-comparison:
    invariant: compared-evenly
    rule: {pattern: $A == $B}
    constraints: {A: {regex: token}}
    vulnerable: token == b
    repaired: compare_digest(token, b)
    negatives: [a == b]
";

#[test]
fn a_user_adds_a_family_in_one_file() {
    let example = Example::new();
    example.write("mine/secrets.yml", OWN);
    example.run("--set families=mine");
    let expected = json!({"family": "secrets", "invariant": "compared-evenly", "predicate": "plain-comparison", "state": "static-only"});
    assert_has(&example.row("constant time"), expected);

    example.write("mine/secrets.yml", OWN.replace("[a == b]", "[token == c]"));
    example.run("--set families=mine");
    assert_has(
        &example.row("constant time"),
        json!({"failed_gate": "silent-on-negatives", "state": "inconclusive"}),
    );
    assert!(!example.exported_ids().contains(&"plain-comparison".into()));

    for (old, new, words) in [
        ("title:", "titel:", "`title`"),
        ("family: secrets", "family: progress", "already a family `progress`"),
        (
            "invariant: compared-evenly",
            "invariant: compared-evenl",
            "did you mean `compared-evenly`",
        ),
        ("language: python", "language: pyton", "did you mean `Python`"),
        ("{pattern: $A == $B}", "{kind: nothing}", "secrets.yml:10"),
        ("constant.time\n", "'['\n", "not a regular expression"),
    ] {
        example.write("mine/secrets.yml", OWN.replace(old, new));
        example.try_to("run pack --set families=mine").exits(2, &[words]);
    }
    example.try_to("run pack --set families=mien").exits(2, &["mine"]);
}
