//! Pins, and sharing and tidying the cache.

mod diff;
mod least;
mod remotes;
mod secrets;
mod share;
mod strangers;
mod upkeep;

use std::fs;

use crate::objects::cached_objects;
use serde_json::{Value, json};

use crate::mock::Mock;
use crate::models::{Labelling, history};
use crate::repo::{Repo, sha256};
use crate::support::{Project, everything_in, files_in, notes};

fn labelling(rows: usize) -> Labelling {
    let labelling = Labelling::new("openai", rows, 10, "");
    labelling.run("");
    labelling.ok("pin v1");
    labelling
}

fn pin_of(project: &Project, name: &str) -> Value {
    serde_json::from_str(&project.read(&format!("pins/{name}.json"))).unwrap()
}

/// Pins the outputs and pushes them for audit, and gives a folder that has only what `pull` brought.
pub fn pulled_from(project: &Project) -> Project {
    let (remote, reader) = (Project::empty(), Project::empty());
    let url = format!("file://{}", remote.path("store").display());
    project.ok("pin v1");
    project.ok(&format!("push --audit {url}"));
    reader.ok(&format!("pull {url}"));
    reader
}

/// Deletes the project, sources and all, before the reader rebuilds its outputs.
pub fn assert_rebuilt_elsewhere(project: Project) -> Project {
    let (reader, published) = (pulled_from(&project), files_in(&project.path("out")));
    drop(project);
    reader.ok("run --pin v1");
    assert!(!published.is_empty() && files_in(&reader.path("out")) == published);
    reader.ok("verify --pin v1");
    reader
}

fn history_of_40() -> (Project, Repo) {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.import(0..40);
    (project, repo)
}

#[test]
fn a_pin_says_what_was_built_and_nothing_of_this_machine() {
    let elsewhere = Project::empty();
    let repo = Repo::new(&elsewhere, "widgets");
    repo.import(0..40);
    let mock = Mock::new(history::sound);
    let pins = [(); 2].map(|()| {
        let mut project = Project::history();
        project.variables = mock.variables();
        project.run(&format!("--set repo={} --set model=openai:m", repo.folder.display()));
        project.ok("pin v1");
        let (text, pin) = (project.read("pins/v1.json"), pin_of(&project, "v1"));
        let temporary = std::env::temp_dir().display().to_string();
        assert!(
            text.len() < 16_000 && !text.contains(&temporary) && !text.contains(crate::mock::KEY)
        );
        assert_eq!(pin["params"]["model"], "openai:m");
        assert_eq!(
            pin["sources"]["commits"]["refs"]["refs/heads/main"],
            *repo.git(&["rev-parse", "main"])
        );
        assert_eq!(
            pin["files"]["prompts/triage.md"],
            *blake3::hash(project.read("prompts/triage.md").as_bytes()).to_hex()
        );
        assert_eq!(pin["tables"]["triage"]["records"]["count"], 40);
        for (name, bytes) in files_in(&project.path("out")) {
            assert_eq!(pin["outputs"][name.to_str().unwrap()], sha256(bytes));
        }
        text
    });
    assert_eq!(pins[0], pins[1]);
}

#[test]
fn a_pin_holds_no_password_of_a_url() {
    let (project, repo) = history_of_40();
    let url = "https://user:hunter2@git.example.invalid/widgets";
    project.write(".gitconfig", format!("[url \"{}\"]\ninsteadOf = {url}\n", repo.url()));
    project.run(&format!("--set repo={url} --set model=rules"));
    let reader = assert_rebuilt_elsewhere(project);
    assert_eq!(pin_of(&reader, "v1")["params"]["repo"], "https://git.example.invalid/widgets");
    assert!(!everything_in(&reader.path("")).contains("hunter2"));
}

#[test]
fn a_pin_outlasts_edits_new_commits_gc_and_its_repository() {
    let ((mut project, repo), mock) = (history_of_40(), Mock::new(history::sound));
    project.variables = mock.variables();
    let arguments = "--set repo=repo --set model=anthropic:m";
    project.run(arguments);
    project.ok("pin v1");
    let (published, fix) =
        (files_in(&project.path("out")), project.rows("security_commits").remove(0));
    let sha = fix["sha"].as_str().unwrap();
    let patch = repo.patch_by_git(sha);

    project.edit("prompts/triage.md", "security", "safety");
    repo.import(40..60);
    project.run(arguments);
    let found = project.ok("verify --pin v1 --repo repo --json").json();
    assert!(found["verified"].as_array().unwrap().contains(&json!("patches")));
    let other = "verify --pin v1 --repo examples/sample-history/made-up-history.bundle";
    project.try_to(other).exits(1, &["lacks the pinned"]);

    for folder in ["repo", "phases", "prompts", "rules", "schema"] {
        fs::remove_dir_all(project.path(folder)).unwrap();
    }
    project.variables.clear();
    project.ok("gc --records --clones");
    let connections = mock.connections();
    project.ok("run --pin v1");
    assert!(files_in(&project.path("out")) == published);
    project.ok("verify --pin v1").prints(&["taken on trust: ", "commits, changes,", "patches"]);
    project.ok(&format!("replay {} --pin v1", &sha[..9])).prints(&["with the same result"]);
    project
        .ok(&format!("why {sha} --pin v1 --raw"))
        .prints(&["is in security_commits", "security fix"]);
    assert_eq!(
        project.ok(&format!("show patches --pin v1 --key {sha} --cell patch")).stdout.as_bytes(),
        patch
    );
    assert_eq!(mock.connections(), connections);
}

#[test]
fn the_history_pipeline_is_rebuilt_in_an_empty_folder() {
    let (mut project, mock) = (Project::history(), Mock::new(history::sound));
    project.variables = mock.variables();
    project.run("--set model=gemini:m --set strong_model=openai:m");
    let (sha, connections) =
        (project.column("security_commits", "sha")[0].take(), mock.connections());
    let reader = assert_rebuilt_elsewhere(project);
    let cell = format!("show patches --pin v1 --key {} --cell patch", sha.as_str().unwrap());
    reader.ok(&cell).prints(&["diff --git"]);
    let bundle = crate::support::in_checkout("examples/sample-history/made-up-history.bundle");
    reader.ok(&format!("verify --pin v1 --repo {}", bundle.display()));
    assert_eq!(mock.connections(), connections);
}

#[test]
fn only_a_param_that_is_used_as_a_path_is_moved_and_rows_keep_their_text() {
    let (project, elsewhere) = (Project::over_notes(&notes(2), ""), Project::empty());
    elsewhere.write("more.jsonl", "{\"id\": 7}");
    let more = elsewhere.path("more.jsonl").display().to_string();
    let pipeline = format!(
        "params: {{text: '', files: [], unused: [], fixed: {{type: path, default: {more}}}}}
nodes:
  notes: {{op: read, path: '{{{{ params.files }}}}', key: id}}
  data: {{op: export, over: notes, formats: [jsonl], columns: {{text: params.text}}}}"
    );
    project.write("pipeline.yaml", pipeline);
    let run = |text: &str| {
        let mut run =
            project.command(&format!("run --set text={text} --set files=in.jsonl,{more}"));
        assert!(
            run.arg("--set=unused=a, https://u:hunter2@example.invalid/?key=hunter2")
                .output()
                .unwrap()
                .status
                .success()
        );
    };
    for text in ["pipeline.yaml", "/usr", "https://example.invalid/?q=cats#top"] {
        run(text);
        project.ok("pin v1 --force");
        project.ok("verify --pin v1");
        let pin = project.read("pins/v1.json");
        assert!(
            !pin.contains("hunter2") && !pin.contains(elsewhere.path("").to_str().unwrap()),
            "{pin}"
        );
    }
    run("https://u:hunter2@example.invalid/");
    project.try_to("pin v2").exits(2, &["`data`", "param text"]);
}

#[test]
fn a_node_that_the_last_build_did_not_reach_is_not_passed_over_in_silence() {
    let project = Labelling::new("openai", 5, 1, "");
    project.run("");
    project.ok("pin v1");
    project.write("prompt.j2", "Now: {{ notes.text }}");
    project.run("label");
    project.remove(&["out"]);
    project.try_to("pin v2").exits(1, &["`run labelled`"]);
    let compared = project.try_to("diff v1 --json").exits(0, &["`labelled` is not compared"]);
    assert_eq!(compared.json()["tables"], json!([]));

    project.write("in.jsonl", notes(6));
    project.run("notes");
    project.run("notes");
    project.ok("gc --records");
    assert_eq!(project.requests(""), 1);
}

#[test]
fn a_name_is_not_taken_from_another_build_unless_forced() {
    let project = labelling(5);
    project.ok("pin v1");
    project.write("in.jsonl", notes(6));
    project.run("");
    project.try_to("pin v1").exits(2, &["pins another build", "--force"]);
    project.ok("pin v1 --force");
    assert_eq!(pin_of(&project, "v1")["tables"]["notes"]["rows"], 6);
    project.try_to("pin ../v2").exits(2, &["cannot be the name"]);
    project.try_to("run --pin v2").exits(2, &["no pin `v2`", "v1"]);
    Project::empty().try_to("pin v1").exits(1, &["no finished build"]);
}

#[test]
fn a_pin_is_of_the_last_build_and_not_of_the_files_as_they_are_now() {
    let project = Labelling::new("openai", 5, 10, "");
    project.run("");
    project.write("prompt.j2", "Now: {{ notes.text }}");
    project.edit("pipeline.yaml", "echo: label.echo", "tone: label.tone");
    assert_rebuilt_elsewhere(project.project);
}

#[test]
fn a_pin_keeps_its_answer_after_the_question_gains_another() {
    let project = Labelling::new("openai", 4, 1, "");
    project.mock.script(|call| match call.has("note 2") {
        true => call.finish(crate::mock::Finish::Refusal, ""),
        false => crate::models::sound(call),
    });
    project.run("");
    project.ok("pin v1");
    let published = project.read("out/labelled.jsonl");
    project.mock.script(crate::models::sound);
    project.run("--retry label");
    assert_ne!(project.read("out/labelled.jsonl"), published);
    project.ok("verify --pin v1");
    project.ok("run --pin v1");
    assert_eq!(project.read("out/labelled.jsonl"), published);
}

#[test]
fn replay_derives_a_row_of_the_last_build() {
    let project = labelling(5);
    let found = project.ok("replay 3 --json").json();
    assert_eq!(
        [&found["verified"], &found["trusted"]],
        [&json!(["label", "labelled"]), &json!(["notes"])]
    );
    project.try_to("replay 77").exits(1, &["77"]);
}

#[test]
fn a_build_that_a_check_stopped_cannot_be_pinned() {
    let project =
        Project::over_notes(&notes(20), "sound: {op: check, over: notes, unique: notes.n}");
    project.try_to("run").exits(1, &[]);
    project.try_to("pin v1").exits(1, &["published nothing"]);
}

#[test]
fn a_lost_derived_table_is_computed_again_and_a_lost_source_is_named() {
    let project = labelling(5);
    let (pin, published) = (pin_of(&project, "v1"), files_in(&project.path("out")));
    let lose = |node: &str| {
        let digest = pin["tables"][node]["digest"].as_str().unwrap();
        cached_objects(&project)[digest].lose();
        fs::remove_file(project.data().join("objects").join(&digest[..2]).join(&digest[2..]))
            .unwrap();
    };
    lose("labelled");
    project.ok("run --pin v1 --out again");
    assert!(files_in(&project.path("again")) == published);
    lose("notes");
    project.try_to("run --pin v1").exits(1, &["the pin v1: notes", "pull"]);
}

#[test]
#[ignore = "takes a repository: HISTORY_REPO=PATH cargo test a_real_history -- --ignored --nocapture"]
fn a_real_history_is_rebuilt_in_an_empty_folder() {
    let (mut project, mock) = (Project::history(), Mock::new(history::sound));
    project.variables = mock.variables();
    let repo = fs::canonicalize(std::env::var("HISTORY_REPO").unwrap()).unwrap();
    Repo::at(project.path("")).git(&[
        "clone",
        "--quiet",
        "--bare",
        repo.to_str().unwrap(),
        "copy.git",
    ]);
    project.run("--set repo=copy.git --set model=openai:cheap --set strong_model=anthropic:strong");
    let connections = mock.connections();
    let reader = assert_rebuilt_elsewhere(project);
    println!("{}", reader.ok(&format!("verify --pin v1 --repo {}", repo.display())).stdout);
    assert_eq!(mock.connections(), connections);
}
