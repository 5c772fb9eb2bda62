//! The op `fit`, and the ranker that was trained with it.

use serde_json::json;

use crate::repo::Repo;
use crate::support::{Project, assert_has, executed, in_checkout, lines};

const FIT: &str =
    "learnt: {op: fit, over: notes, label: notes.liked, features: {text: notes.text}}";

/// Only the first 60 have a label.
fn reviews(count: usize) -> String {
    lines((0..count).map(|id| {
        let text =
            format!("{} {}", ["A splendid", "A dull"][id % 2], ["novel", "poem", "play"][id % 3]);
        json!({"id": format!("{id:04}"), "text": text, "liked": (id < 60).then_some(id % 2 == 0)})
    }))
}

#[test]
fn it_labels_the_other_rows_and_says_why_and_its_weights_can_be_kept() {
    let nodes = format!(
        "{FIT}
        model: {{op: fit, over: notes, label: notes.liked, features: {{text: notes.text}}, gives: weights}}
        kept: {{op: export, over: model, formats: jsonl}}"
    );
    let project = Project::over_notes(&reviews(900), &nodes);
    project.run("learnt kept");
    let rows = project.rows("learnt");
    assert_has(&rows[0], json!({"label": "true", "is_trained_on": true}));
    assert_has(&rows[899], json!({"label": "false", "is_trained_on": false}));
    assert!(rows[898]["score"].as_f64().unwrap() > 0.9);
    assert_eq!(rows[899]["reasons"][0]["feature"], "text:dull");

    let scorer = Project::over_notes(
        &reviews(900),
        "a: {op: fit, over: notes, weights: kept.jsonl, features: {text: notes.text}}",
    );
    scorer.write("kept.jsonl", project.read("out/kept.jsonl"));
    scorer.run("a");
    assert_eq!(scorer.column("a", "score"), project.column("learnt", "score"));
    scorer.write("kept.jsonl", "\nfeature,weight\n");
    scorer.try_to("run a").exits(2, &["kept.jsonl", "line 2 is no weight"]);
}

#[test]
fn a_changed_label_changes_every_score_as_a_clean_build_does() {
    let project = Project::over_notes(&reviews(900), FIT);
    project.run("learnt");
    let before = project.column("learnt", "score");
    project.edit("in.jsonl", r#""liked":true"#, r#""liked":false"#);
    project.run("learnt");
    let clean = Project::over_notes(&project.read("in.jsonl"), FIT);
    clean.run("learnt");
    assert_ne!(project.column("learnt", "score")[898], before[898]);
    assert_eq!(project.rows("learnt"), clean.rows("learnt"));
}

#[test]
fn rows_that_cannot_be_learnt_from_are_refused() {
    let run = |rows: &str, node: &str| Project::over_notes(rows, node).try_to("run learnt");
    run(&reviews(1), FIT).exits(1, &["two labels or more"]);
    run(&reviews(300), &FIT.replace("notes.liked", "notes.id")).exits(1, &["300 labels"]);
    run(&reviews(9), &FIT.replace("label: notes.liked, ", "")).exits(2, &["a `label` to train on"]);
}

#[test]
fn the_ranker_scores_every_commit_and_finds_a_fix_that_says_nothing() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.write("view.php", "<?php\necho $_GET['name'];\n").commit("Add the page");
    let fix = repo
        .write("view.php", "<?php\necho htmlspecialchars($_GET['name']);\n")
        .commit("Fixed #123");
    repo.write("README.md", "Shop\n").commit("Update the README");
    project.run("scores --set repo=repo");
    let rows = project.rows("scores");
    let best = rows
        .iter()
        .max_by(|a, b| a["score"].as_f64().unwrap().total_cmp(&b["score"].as_f64().unwrap()));
    assert_eq!(rows.len(), 3);
    assert_has(best.unwrap(), json!({"sha": fix, "is_flagged_by_rules": false}));
    assert_eq!(executed(&project.run("scores --set repo=repo")), json!({}));
}

#[test]
fn anyone_can_train_a_ranker_from_advisories() {
    let project = Project::history();
    project.copy(&in_checkout("examples/ranker"), "examples/ranker");
    let advisories = in_checkout("examples/cve/advisories");
    project.ok(&format!("-f examples/ranker/pipeline.yaml run --out new --set min_projects=1 --set penalty=1 --set advisories={}", advisories.display()));
    for name in ["message", "diff", "category"] {
        project.write(
            format!("rules/ranker-{name}.jsonl"),
            project.read(&format!("new/ranker-{name}.jsonl")),
        );
    }
    project.run("scores");
    let rows = project.rows("scores");
    assert!(rows.iter().any(|it| it["score"].as_f64() > Some(0.5) && it["category"].is_string()));
}
