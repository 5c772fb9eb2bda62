//! The op `fit`.

use serde_json::json;

use crate::support::{Project, assert_has, lines};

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
fn with_folds_no_row_is_scored_by_a_model_that_saw_it() {
    // Each group has a word of its own and one label, so only a model that saw the group can tell.
    let rows = (0..200).map(|id| json!({"id": id, "group": id / 4, "liked": id / 4 % 2 == 0}));
    let fit = "op: fit, over: notes, label: notes.liked, features: {a: '[notes.group]'}, group: notes.group, min_groups: 1";
    let nodes = format!(
        "seen: {{{fit}}}
        unseen: {{{fit}, folds: 5}}
        areas: {{op: collect, over: notes, columns: {{seen: {{auc: '[notes.liked, seen.score]'}}, unseen: {{auc: '[notes.liked, unseen.score]'}}}}}}"
    );
    let project = Project::over_notes(&lines(rows), &nodes);
    project.run("areas");
    let areas = &project.rows("areas")[0];
    assert!(areas["seen"] == 1.0 && areas["unseen"].as_f64().unwrap() < 0.6, "{areas}");
    assert_eq!(project.rows("unseen")[0]["is_trained_on"], false);
    project.edit("pipeline.yaml", "folds: 5", "folds: 1");
    project.try_to("run areas").exits(2, &["from 2 to 20"]);
}

#[test]
fn weights_without_any_feature_are_refused() {
    let nodes = FIT.replace("op: fit,", "op: fit, gives: weights, min_groups: 61,");
    Project::over_notes(&reviews(90), &nodes)
        .try_to("run")
        .exits(1, &["no feature is in 61 groups"]);
}
