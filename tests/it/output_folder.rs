//! The output folder tells the truth, and `pin`, `why` and `report` describe it.

use std::path::PathBuf;

use crate::models::Labelling;
use crate::support::{Project, files_in, notes};

const NODES: &str = "
    data: {op: export, over: notes, where: notes.n >= params.least, formats: [jsonl], checks: [sound]}
    release: {op: release, over: data, license: '{{ params.license }}'}
    sound: {op: check, over: notes, assert: notes.text != 'bad'}";

fn project() -> Project {
    let project = Project::over_notes(&notes(5), NODES);
    project.write(
        "pipeline.yaml",
        project.read("pipeline.yaml") + "params: {least: 0, license: ''}\ndefault: [data]\n",
    );
    project
}

fn names(project: &Project) -> Vec<String> {
    let top = |it: PathBuf| it.iter().next().unwrap().to_str().unwrap().to_owned();
    let mut names: Vec<String> = files_in(&project.path("out")).into_keys().map(top).collect();
    names.dedup();
    names
}

#[test]
fn an_output_that_was_not_asked_for_is_rebuilt_with_its_own_settings() {
    let project = project();
    project.run("release --set license=CC0-1.0");
    project.ok("report");
    project.run("");
    assert!(project.path("out/report.html").exists());
    project.write("in.jsonl", notes(7));
    project.try_to("run").exits(0, &["release: brought up to date"]);
    project.run("release --set license=CC0-1.0 --out clean");
    assert!(files_in(&project.path("out")) == files_in(&project.path("clean")));
    project.ok("pin v1");
    project.ok("run --pin v1 --out pinned");
    assert!(files_in(&project.path("out")) == files_in(&project.path("pinned")));
}

#[test]
fn one_that_would_cost_money_or_fail_is_moved_out() {
    let job = Labelling::new("openai", 3, 1, "");
    job.add_nodes(
        "  texts: {op: export, over: notes, formats: [jsonl]}\n  pack: {op: release, over: texts}",
    );
    job.run("");
    let labelled = job.read("out/labelled.jsonl");
    job.write("in.jsonl", notes(4));
    assert_eq!(job.requests("texts"), 0);
    assert_eq!(names(&job), ["pack", "texts.dictionary.md", "texts.jsonl"]);
    assert_eq!(job.read(".oraclebuild/outdated/labelled.jsonl"), labelled);
    job.write("in.jsonl", "");
    job.try_to("run texts").exits(0, &["the files of `pack` are out of date", "run pack"]);
    assert_eq!(names(&job), ["texts.dictionary.md", "texts.jsonl"]);
}

#[test]
fn a_file_that_is_no_longer_made_goes_and_no_other_does() {
    let project = project();
    project.write("other.yaml", project.read("pipeline.yaml").replace("data", "theirs"));
    project.run("release");
    project.run("theirs -f other.yaml");
    project.write("out/mine.txt", "mine");
    project.write("out/release/.git/HEAD", "mine");
    project.write("out/data.dictionary.md", "my words");
    project.remove(&["cache"]);
    project.edit("pipeline.yaml", "formats: [jsonl]", "file: renamed");
    project.edit("pipeline.yaml", "release: {op: release, over: data,", "# ");
    project.run("");
    assert_eq!(
        names(&project),
        [
            "data.dictionary.md.1.bak",
            "mine.txt",
            "release",
            "renamed.dictionary.md",
            "renamed.parquet",
            "theirs.dictionary.md",
            "theirs.jsonl"
        ]
    );
    assert_eq!(files_in(&project.path("out/release")).len(), 1);
    assert_eq!(project.read("out/data.dictionary.md.1.bak"), "my words");
}

#[test]
fn a_run_that_writes_no_file_there_changes_only_what_show_sees() {
    let project = project();
    project.run("");
    project.ok("pin v1");
    project.run("--set least=3 --out other");
    assert_eq!(project.rows("data").len(), 2);
    project.write("in.jsonl", notes(9));
    project.run("notes");
    project.ok("gc");
    project.ok("pin v1");
    project.ok("why 1").prints(&["is in data"]);
    project.ok("why 1 --out other").prints(&["is not in data"]);
    project.try_to("why 8").exits(1, &["no row"]);
    project.ok("why 8 --last");
    project.try_to("why 1 --out nowhere").exits(1, &["holds no output"]);

    project.ok("pin other --out other");
    project.ok("run --pin other --out again");
    assert!(files_in(&project.path("again")) == files_in(&project.path("other")));
    for arguments in [
        "report",
        "report --out other",
        "report --out again",
        "report --pin other --out pinned.html",
    ] {
        project.ok(arguments);
    }
    assert_eq!(project.read("again/report.html"), project.read("pinned.html"));
    assert_ne!(project.read("out/report.html"), project.read("other/report.html"));
}

#[test]
fn after_a_check_stops_a_run_why_tells_of_both_and_the_pin_is_of_the_folder() {
    let project = project();
    project.run("");
    project.ok("pin v1");
    project.write("in.jsonl", notes(6).replace("note 2", "bad"));
    project.try_to("run").exits(1, &["sound"]);
    project.try_to("why 2").exits(0, &["published nothing"]).prints(&[
        "is in data",
        "which stopped",
        "2 breaks",
    ]);
    project.ok("why 5").prints(&["sound (check): ok"]);
    project.ok("pin v1");
    assert!(!project.ok("report").stderr.contains("warning"));
}

#[test]
fn a_pin_is_refused_where_a_file_was_edited_or_deleted() {
    for edit in [
        |it: &Project| it.write("out/data.jsonl", "{}"),
        |it: &Project| it.remove(&["out/data.jsonl"]),
    ] {
        let project = project();
        project.run("");
        edit(&project);
        project.try_to("pin v1").exits(1, &["out/data.jsonl", "run again"]);
    }
}

#[test]
fn the_users_files_in_a_cache_folder_are_never_deleted() {
    let project = project();
    let folders = [
        "commits",
        "feeds",
        "objects",
        "objects/ab",
        "pins",
        "repositories",
        "unfinished",
        "witness-logs",
        "pinned-outputs",
        "trial",
    ];
    let own = folders.iter().flat_map(|it| {
        ["mine.txt", "my.notes.json", "deep/.tmp.txt"].map(|name| format!("work/{it}/{name}"))
    });
    let own: Vec<String> = own.chain(["work/build.lock".into()]).collect();
    own.iter().for_each(|it| project.write(it, "mine"));
    for arguments in
        ["run", "run --limit 1", "pin v1", "fsck", "gc --clones --records --forget-pin v1"]
    {
        project.ok(&format!("--cache work {arguments}"));
    }
    own.iter().for_each(|it| assert_eq!(project.read(it), "mine", "{it}"));
}
