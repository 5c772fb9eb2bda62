//! What a released version stored must open in every later one. The cache in tests/stored/format-1
//! was written by the first, so its keys are golden: never write it again.

use serde_json::json;

use crate::support::{Project, executed, in_checkout};

fn stored() -> Project {
    let project = Project::empty();
    project.copy(&in_checkout("tests/stored/format-1"), "");
    project
}

#[test]
fn a_format_1_cache_opens_whole_and_every_key_still_hits() {
    let project = stored();
    project.ok("why a").prints(&["is in data", "children in words: a/0, a/1"]);
    project.ok("show patches --cell patch").prints(&["+made up"]);
    assert_eq!(executed(&project.run("--recheck")), json!({}));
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
        .pragma_update(None, "user_version", 2)
        .unwrap();
    project.try_to("run").exits(1, &["store format 2", "upgrade"]);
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
