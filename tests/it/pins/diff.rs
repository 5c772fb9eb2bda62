//! `diff`.

use serde_json::{Value, json};

use super::{history_of_40, labelling};
use crate::support::{Project, notes};

/// The first table's difference from the pin `v1`, after a run.
fn after_run(project: &Project, arguments: &str) -> Value {
    project.run(arguments);
    project.ok("diff v1 --json").json()["tables"][0].take()
}

#[test]
fn rows_added_removed_and_changed_in_the_source() {
    let project = labelling(600);
    project.ok("diff v1").prints(&["labelled: no row differs"]);
    let edited = notes(601).replace("\"note 7\"", "\"note seven\"");
    project.write("in.jsonl", edited.split_once('\n').unwrap().1);
    let found = after_run(&project, "");
    assert_eq!(["added", "removed", "changed"].map(|it| &found[it]), [1, 1, 1]);
    assert_eq!(found["causes"], json!({"source": 3}));
    assert_eq!(found["columns"], json!({"echo": 1, "record": 1, "text": 1}));
    assert_eq!(found["rows"][2]["columns"]["text"], json!(["note 7", "note seven"]));
    project.ok("pin v2");
    project.ok("diff v2 v1").prints(&[
        "added 0 (source)",
        "removed 600 (source)",
        "text: note seven -> note 7",
    ]);
}

#[test]
fn each_kind_of_edit_is_named_as_the_cause() {
    for (file, old, new, cause, rows) in [
        ("prompt.j2", "}}", "}}{{ '!' if notes.id == 3 }}", "prompt", 1),
        ("system.md", "Label", "Sort", "prompt", 5),
        ("schema.json", "1000", "900", "prompt", 5),
        ("pipeline.yaml", "model: 'openai:m'", "model: 'anthropic:m'", "model", 5),
        ("pipeline.yaml", "openai:m: {}", "openai:m: {temperature: 0.5}", "settings", 5),
        ("pipeline.yaml", "max_failed: 0.5", "where: notes.id > 1", "settings", 2),
        ("pipeline.yaml", "text: notes.text", "text: notes.text | upper", "settings", 5),
    ] {
        let project = labelling(5);
        project.edit(file, old, new);
        assert_eq!(after_run(&project, "")["causes"], json!({cause: rows}), "{new}");
    }
}

#[test]
fn two_edits_at_once_are_told_apart_row_by_row() {
    let project = labelling(5);
    project.write("prompt.j2", "{{ notes.text }}{{ '!' if notes.id == 3 }}");
    project.write("in.jsonl", notes(6));
    let found = after_run(&project, "");
    let causes: Vec<_> = found["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["key"], it["causes"]]))
        .collect();
    assert_eq!(causes, [json!(["3", ["prompt"]]), json!(["5", ["source"]])]);
}

#[test]
fn the_history_pipeline_tells_new_commits_from_a_new_setting() {
    let (project, repo) = history_of_40();
    project.run("--set repo=repo");
    project.ok("pin v1");
    let found = after_run(&project, "--set repo=repo --set split_date=2020-01-01");
    assert_eq!(
        [&found["columns"], &found["causes"]],
        [&json!({"split": 4}), &json!({"settings": 4})]
    );
    let found = after_run(&project, "--set repo=repo --set threshold=99");
    assert_eq!(found["causes"], json!({"settings": 4}));
    repo.import(40..60);
    let found = after_run(&project, "--set repo=repo");
    assert_eq!([&found["added"], &found["causes"]], [&json!(2), &json!({"source": 2})]);
    let commits = project.ok("diff v1 --node commits --json").stdout;
    assert!(commits.contains("\"added\":20") && !commits.contains("example.invalid"), "{commits}");
}
