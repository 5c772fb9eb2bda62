//! `gc` and `fsck`.

use std::fs;
use std::process::Stdio;

use crate::objects::cached_objects;
use serde_json::json;

use super::{history_of_40, labelling};
use crate::models::sound;
use crate::support::{Project, Ran, executed, files_in, notes};

#[test]
fn gc_drops_only_what_nothing_needs_and_a_dry_run_says_how_much() {
    let project = labelling(5);
    for rows in [7, 6] {
        project.write("in.jsonl", notes(rows));
        project.run("");
    }
    let size = || files_in(&project.path("cache/objects")).values().map(Vec::len).sum::<usize>();
    let (before, foreseen) = (size(), project.ok("gc --dry-run --records --json").json());
    assert_eq!((size(), &foreseen["records"]["count"]), (before, &json!(1)));
    assert_eq!(project.ok("gc --json").json()["objects"], foreseen["objects"]);
    assert!(size() < before && foreseen["objects"]["bytes"] == before - size());
    assert_eq!(executed(&project.run("--recheck")), json!({}));
    project.ok("verify --pin v1");
    project.ok("fsck");

    for (gc, requests) in [("gc", 0), ("gc --records", 1)] {
        project.write("in.jsonl", notes(6));
        project.run("");
        project.ok(gc);
        project.write("in.jsonl", notes(7));
        assert_eq!(project.requests(""), requests);
    }
}

#[test]
fn gc_keeps_the_pins_and_last_builds_of_other_projects() {
    let ((theirs, _repo), ours) = (history_of_40(), Project::over_notes(&notes(3), ""));
    let cache = format!("--cache {}", theirs.path("shared").display());
    theirs.run(&format!("--set repo=repo {cache}"));
    theirs.ok(&format!("pin v1 {cache}"));
    theirs.remove(&["out"]);
    theirs.run(&cache);

    ours.run(&cache);
    ours.ok(&format!("gc --records {cache}"));
    theirs.ok(&format!("verify --pin v1 {cache}"));
    assert_eq!(executed(&theirs.run(&format!("--recheck {cache}"))), json!({}));

    ours.try_to(&format!("gc --forget-pin v2 {cache}")).exits(2, &["v1"]);
    ours.ok(&format!("gc --forget-pin v1 {cache}"));
    theirs.try_to(&format!("run --pin v1 {cache}")).exits(1, &["pull"]);
    assert_eq!(executed(&theirs.run(&format!("--recheck {cache}"))), json!({}));
}

#[test]
fn gc_waits_for_a_running_build() {
    let project = labelling(5);
    project.write("in.jsonl", notes(50));
    project.mock.script(|call| sound(call).after(400));
    let run = project.command("run").stderr(Stdio::piped()).spawn().unwrap();
    project.mock.wait_for(1);
    project.ok("gc --records");
    let ran = Ran::from(run.wait_with_output().unwrap()).exits(0, &[]);
    assert!(!ran.stderr.contains("damaged"));
    project.assert_each_has_its_own_answer(50);
    assert_eq!(executed(&project.run("--recheck --offline")), json!({}));
}

#[test]
fn fsck_drops_damaged_objects_and_a_run_builds_them_again() {
    let project = Project::history();
    project.run("");
    // A manifest holds the nodes' times, so no run writes the same one again.
    let tables = || {
        let objects = cached_objects(&project).into_values().map(|it| it.bytes());
        Vec::from_iter(objects.filter(|it| !it.starts_with(b"{\"format\"")))
    };
    let (published, first) = (files_in(&project.path("out")), tables());
    for offset in 0..3 {
        let objects = cached_objects(&project);
        assert_eq!(project.ok("fsck --json").json()["objects"], objects.len());
        let damaged: Vec<_> = objects.values().skip(offset).step_by(3).collect();
        damaged.iter().for_each(|it| it.flip(0, 1));
        assert_eq!(
            project.ok("fsck --json").json()["dropped"].as_array().unwrap().len(),
            damaged.len()
        );
        assert!(!project.ok("run").stderr.contains("damaged"));
        assert!(tables() == first && files_in(&project.path("out")) == published);
    }
}

#[test]
fn fsck_mends_the_caches_copy_of_a_pin() {
    let project = labelling(2);
    let copies = files_in(&project.data().join("pins"));
    project.write(project.data().join("pins").join(copies.keys().next().unwrap()), "rot");
    project.try_to("gc").exits(1, &["/pins/v1.", "fsck"]);
    project.ok("fsck");
    assert!(files_in(&project.data().join("pins")) == copies);
}

#[test]
fn fsck_names_a_damaged_record_and_pull_mends_it() {
    let project = labelling(5);
    project.ok("push --audit remote");
    let record = project.column("labelled", "record")[2].as_str().unwrap().to_owned();
    let records = rusqlite::Connection::open(project.data().join("records.sqlite")).unwrap();
    let rot = "UPDATE records SET body = CAST(replace(body, 'calm', 'loud') AS BLOB) WHERE lower(hex(id)) = ?";
    assert_eq!(records.execute(rot, [&record]).unwrap(), 1);
    project
        .try_to("fsck")
        .exits(1, &["pull"])
        .prints(&[&format!("damaged record {record}"), "the pin v1"]);
    project.try_to("verify --pin v1").exits(1, &[&record]);
    project.ok("pull remote");
    project.ok("fsck");
    project.ok("verify --pin v1");
}

#[test]
fn the_objects_outlast_the_index() {
    let project = Project::over_notes(&notes(600), "data: {op: export, over: notes}");
    project.run("");
    let objects = cached_objects(&project).len();
    // A write that was cut short must not hide the objects after it.
    let segment =
        project.path("cache/objects/sg").read_dir().unwrap().next().unwrap().unwrap().path();
    let bytes = fs::read(&segment).unwrap();
    fs::write(segment, [&bytes[..20], &bytes].concat()).unwrap();
    for command in ["why 3", "fsck", "gc", "pin v1"] {
        project.remove(&["cache/index.sqlite"]);
        project.ok(command);
        assert!(cached_objects(&project).len() >= objects, "{command}");
    }
}

#[test]
fn runs_share_one_segment_and_a_cut_or_deleted_one_is_built_again() {
    let project = Project::history();
    let segments = || Vec::from_iter(files_in(&project.path("cache/objects")).into_keys());
    for threshold in 2..5 {
        project.run(&format!("--set threshold={threshold}"));
    }
    project.ok("gc");
    let published = files_in(&project.path("out"));
    for is_cut in [true, false] {
        let [segment] = &segments()[..] else { panic!("{:?}", segments()) };
        let path = project.path("cache/objects").join(segment);
        let bytes = fs::read(&path).unwrap();
        if is_cut { fs::write(path, &bytes[..bytes.len() / 2]) } else { fs::remove_file(path) }
            .unwrap();
        project.remove(&["out"]);
        project.run("--set threshold=4");
        assert!(files_in(&project.path("out")) == published);
        project.ok("fsck");
        project.ok("gc");
    }
}
