//! What runs after each kind of edit, and what does not.

use std::fs::{self, File};

use crate::objects::cached_objects;
use serde_json::json;

use crate::support::{Project, executed, files_in, notes};

fn project() -> Project {
    let project = Project::over_notes(
        &notes(2000),
        "size: {op: select, over: notes, columns: {chars: notes.text | length}}
         data: {op: export, over: notes, formats: [parquet, jsonl.gz], columns: {id: notes.id, chars: size.chars}}",
    );
    assert!(project.run("")["size"]["shards_run"].as_u64() > Some(4));
    project
}

fn executed_after_notes(project: &Project) -> serde_json::Value {
    let mut ran = executed(&project.run(""));
    ran.as_object_mut().unwrap().remove("notes");
    ran
}

#[test]
fn a_second_run_executes_nothing_and_leaves_the_files_alone() {
    let project = project();
    let modified = || fs::metadata(project.path("out/data.parquet")).unwrap().modified().unwrap();
    let before = modified();
    assert_eq!(executed(&project.run("")), json!({}));
    assert_eq!(modified(), before);
    project.try_to("run").exits(0, &["up to date"]);
}

#[test]
fn one_new_row_touches_one_shard() {
    let project = project();
    project.edit("in.jsonl", "{\"id\":7,", "{\"id\":\"new\",\"text\":\"x\"}\n{\"id\":7,");
    assert_eq!(executed_after_notes(&project), json!({"size": 1, "data": 1}));
}

#[test]
fn an_unchanged_result_stops_the_rebuild() {
    let project = project();
    project.edit("in.jsonl", "note 700", "NOTE 700");
    assert_eq!(executed_after_notes(&project), json!({"size": 1}));
    project.edit("in.jsonl", "\"n\":3", "\"n\":33");
    assert_eq!(executed_after_notes(&project), json!({}));
    project
        .write("in.jsonl", project.read("in.jsonl").lines().rev().collect::<Vec<_>>().join("\r\n"));
    assert_eq!(executed_after_notes(&project), json!({}));
}

#[test]
fn a_doc_rewrites_the_dictionary_and_runs_nothing() {
    let project = project();
    project.edit(
        "pipeline.yaml",
        "chars: size.chars",
        "chars: {value: size.chars, doc: The length.}",
    );
    assert_eq!(executed(&project.run("")), json!({}));
    assert!(project.read("out/data.dictionary.md").contains("The length."));
}

#[test]
fn an_edit_that_keeps_size_and_mtime_is_noticed() {
    let project = project();
    let modified = fs::metadata(project.path("in.jsonl")).unwrap().modified().unwrap();
    project.edit("in.jsonl", "note 5\"", "nope 5\"");
    File::options()
        .write(true)
        .open(project.path("in.jsonl"))
        .unwrap()
        .set_modified(modified)
        .unwrap();
    project.run("");
    assert_eq!(project.column("notes", "text")[5], "nope 5");
}

#[test]
fn an_unchanged_file_is_not_read_again() {
    let project = project();
    project.write("twin.jsonl", notes(3));
    project.edit(
        "pipeline.yaml",
        "  size:",
        "  twin: {op: read, path: twin.jsonl, key: id}\n  size:",
    );
    project.run("");
    // Only a run that trusts the index, and opens neither file, can now confuse the two.
    let index = rusqlite::Connection::open(project.path("cache/index.sqlite")).unwrap();
    let swap = "UPDATE files SET digest = (SELECT digest FROM files WHERE CAST(path AS TEXT) LIKE '%/twin.jsonl')
                WHERE CAST(path AS TEXT) LIKE '%/in.jsonl'";
    assert_eq!(index.execute(swap, []), Ok(1));
    assert_eq!(project.run("")["notes"]["rows"], 3);
}

#[test]
fn plan_says_what_run_then_does() {
    let project = project();
    project.ok("plan").prints(&["up to date"]);
    project.edit("in.jsonl", "note 700", "longer note 700");
    let published = files_in(&project.path("out"));
    let plan = project.ok("plan --json").json()["nodes"].take();
    assert_eq!(plan["notes"]["causes"], json!(["file in.jsonl changed"]));
    assert_eq!(plan["size"]["causes"], json!(["notes.text changed"]));
    assert_eq!(
        (&plan["data"]["causes"], &plan["data"]["upper_bound"]),
        (&json!(["size is stale"]), &json!(true))
    );
    assert!(files_in(&project.path("out")) == published);
    assert_eq!(executed(&plan), executed(&project.run("")));
    project.edit("pipeline.yaml", "| length", "| length + 1");
    project.ok("plan").prints(&["column chars changed"]);
}

#[test]
fn lost_outputs_and_damaged_objects_are_built_again() {
    let project = project();
    let published = files_in(&project.path("out"));
    project.write("out/data.parquet", "tampered");
    assert_eq!(executed(&project.run("")), json!({}));
    assert_eq!(project.read("out/data.parquet.1.bak"), "tampered");
    project.remove(&["out/data.parquet.1.bak"]);
    assert!(files_in(&project.path("out")) == published);

    for (at, object) in cached_objects(&project).values().enumerate() {
        if at % 2 == 0 { object.lose() } else { object.flip(0, 1) }
    }
    project.try_to("show data").exits(1, &["--recheck"]);
    fs::remove_dir_all(project.path("out")).unwrap();
    project.run("");
    assert!(files_in(&project.path("out")) == published);
}

#[test]
fn two_runs_at_once_both_succeed() {
    let project = project();
    let runs = ["a", "b"].map(|out| {
        project
            .command(&format!("run --cache shared --out {out}"))
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap()
    });
    assert_eq!(runs.map(|mut run| run.wait().unwrap().code()), [Some(0); 2]);
    assert!(
        files_in(&project.path("a")) == files_in(&project.path("out"))
            && files_in(&project.path("b")) == files_in(&project.path("out"))
    );
}

#[test]
fn a_moved_project_is_still_fresh() {
    let (project, moved) = (project(), Project::empty());
    moved.copy(&project.path(""), "elsewhere");
    moved.ok("-f elsewhere/pipeline.yaml why 7");
    assert_eq!(executed(&moved.run("-f elsewhere/pipeline.yaml")), json!({}));
}

#[test]
fn a_renamed_key_reaches_an_export_that_holds_only_the_key() {
    let project = Project::over_notes(
        "{\"id\":\"a\"}",
        "one: {op: select, over: notes, columns: {n: 1}}\ndata: {op: export, over: one, formats: [jsonl]}",
    );
    project.run("");
    project.write("in.jsonl", "{\"id\":\"z\"}");
    project.ok("plan").prints(&["notes"]);
    project.run("");
    assert_eq!(project.read("out/data.jsonl"), "{\"_key\":\"z\",\"n\":1}\n");
    fs::remove_file(project.path("out/data.jsonl")).unwrap();
    project.ok("plan").prints(&["would write out/data.jsonl"]);
}
