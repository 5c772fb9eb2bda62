//! What a released version stored must open in every later one. The cache in tests/stored/format-1
//! was written by the first, so its keys are golden: never write it again.

use serde_json::json;

use crate::support::{Project, executed, files_in, in_checkout};

fn stored() -> Project {
    let project = Project::empty();
    project.copy(&in_checkout("tests/stored/format-1"), "");
    project
}

#[test]
fn a_format_1_cache_opens_whole_and_only_the_revised_ops_run_again() {
    let project = stored();
    project.ok("why a").prints(&["is in data", "children in words: a/0, a/1"]);
    project.ok("show patches --cell patch").prints(&["+made up"]);
    assert_eq!(executed(&project.run("--recheck")), json!({"notes": 1, "common": 1, "commits": 1}));
    assert_eq!(project.read("out/data.jsonl"), project.read("expected.jsonl"));
}

#[test]
fn a_format_1_pin_is_rebuilt_from_its_cache_and_from_its_remote() {
    for source in ["cache", "remote"] {
        let (project, stored) = (Project::empty(), in_checkout("tests/stored/pin-1"));
        project.copy(&stored.join(source), source);
        match source {
            "cache" => project.copy(&stored.join("pins"), "pins"),
            _ => drop(project.ok("pull remote")),
        }
        project.ok("gc --records");
        project.ok("fsck");
        project.ok("run --pin v1");
        assert_eq!(
            project.read("out/data.jsonl"),
            std::fs::read_to_string(stored.join("expected.jsonl")).unwrap()
        );
        let bundle = in_checkout("tests/stored/format-1/made-up.bundle");
        let found =
            project.ok(&format!("verify --pin v1 --json --repo {}", bundle.display())).json();
        assert_eq!(found["verified"], json!(["label", "data", "commits", "patches", "hashes"]));
        project.ok("why b --pin v1 --raw").prints(&["refused: cyber"]);
        project.ok("show patches --pin v1 --cell patch").prints(&["+made up"]);
    }
}

#[test]
fn a_remote_of_a_later_format_is_refused() {
    let (project, index) = (Project::empty(), b"\x12oraclebuild pack 2");
    project.write("remote/packs/a.pack", "");
    project.write(format!("remote/packs/a-{}.index", blake3::hash(index)), index);
    project.try_to("pull remote").exits(1, &["oraclebuild pack 2", "upgrade"]);
}

#[test]
fn a_cache_of_a_later_format_is_refused() {
    let project = stored();
    rusqlite::Connection::open(project.path("cache/index.sqlite"))
        .unwrap()
        .pragma_update(None, "user_version", 3)
        .unwrap();
    project.try_to("run").exits(1, &["store format 3", "upgrade"]);
}

#[test]
fn format_1_records_answer_with_no_request_and_their_open_job_is_known() {
    let project = Project::empty();
    project.copy(&in_checkout("tests/stored/records-1"), "");
    assert_eq!(project.run("data --offline")["label"]["failed"], 1);
    assert_eq!(project.read("out/data.jsonl"), project.read("expected.jsonl"));
    project.ok("why b --raw").prints(&["refused: cyber", "max_tokens"]);
    project.try_to("run second --offline").exits(3, &["3 rows in 1 batch job", "msgbatch_1"]);

    let records = rusqlite::Connection::open(project.path("cache/records.sqlite")).unwrap();
    records.pragma_update(None, "user_version", 2).unwrap();
    project.try_to("run --offline").exits(1, &["records format 2", "upgrade"]);
}

fn with_old_outputs() -> Project {
    let project = Project::empty();
    project.copy(&in_checkout("tests/stored/outputs-1"), "");
    project
}

#[test]
fn a_format_1_pin_gives_its_own_bytes_though_ops_were_revised() {
    let project = with_old_outputs();
    let published = files_in(&project.path("out"));
    project.ok("pin v1");
    let found = project.ok("verify --pin v1 --json").json();
    assert_eq!(found["revised"], json!(["label._record", "split.split"]));
    project.ok("push remote");
    project.run("");
    project.remove(&["cache", "out"]);
    let reader = Project::empty();
    reader.ok(&format!("pull {}", project.path("remote").display()));
    for project in [&project, &reader] {
        project.ok("run --pin v1");
        assert!(files_in(&project.path("out")) == published);
    }
    project.run("--set least=3");

    assert_eq!(project.ok("diff v1 --node data --json").json()["tables"][0]["removed"], 2);
}

#[test]
fn the_files_that_the_first_release_wrote_are_known_as_the_pipelines_own() {
    let project = with_old_outputs();
    project.run("label --set least=5");
    project.ok("pin v1");
    project.edit(
        "pipeline.yaml",
        "grouped: {op: export, over: groups,",
        "grouped: {op: export, file: other, over: groups,",
    );
    project.run("--set least=2");
    let names: Vec<_> = files_in(&project.path("out")).into_keys().collect();
    let expected = ["data.dictionary.md", "data.jsonl", "other.dictionary.md", "other.jsonl"];
    assert_eq!(names, expected.map(std::path::PathBuf::from));
}

#[test]
fn format_1_records_outlast_the_cache_and_serve_that_project_alone() {
    let [project, other] = [(); 2].map(|()| Project::empty());
    project.copy(&in_checkout("tests/stored/records-1"), "");
    project.run("data --offline");
    project.remove(&["cache"]);
    project.ok("gc --records");
    project.remove(&["out"]);
    project.run("data --offline");
    assert_eq!(project.read("out/data.jsonl"), project.read("expected.jsonl"));
    project.try_to("run second --offline").exits(3, &["msgbatch_1"]);

    other.copy(&in_checkout("tests/stored/records-1"), "");
    other.remove(&["cache"]);
    let mut run = other.command("run data --offline");
    assert_eq!(run.env("HOME", project.path("")).output().unwrap().status.code(), Some(3));
}

#[test]
fn any_first_command_keeps_the_first_releases_records() {
    for first in ["set", "answers", "graph"] {
        let project = Project::empty();
        project.copy(&in_checkout("tests/stored/records-1"), "");
        project.ok(first);
        project.remove(&["cache"]);
        project.run("data --offline");
    }
}
