//! `push` and `pull`, with a folder as the remote.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{history_of_40, labelling, pin_of};
use crate::models::Labelling;
use crate::support::{Project, Ran, everything_in, files_in, notes};

/// Another checkout of the same project, with an empty cache.
pub fn teammate_of(labelling: &Labelling) -> Project {
    let mut teammate = Project::empty();
    teammate.variables = labelling.variables.clone();
    for name in ["pipeline.yaml", "in.jsonl", "system.md", "prompt.j2", "schema.json"] {
        teammate.write(name, labelling.read(name));
    }
    teammate
}

fn moved(project: &Project, verb: &str, url: &str) -> Value {
    project.ok(&format!("{verb} {url} --json")).json()
}

/// All that any kind of remote must do. `variables` reach it.
pub fn assert_a_team_can_share(url: &str, variables: &[(String, String)]) {
    let mut first = labelling(300);
    first.project.variables.extend_from_slice(variables);
    let pushed = moved(&first, "push --team", url);
    assert_eq!(
        [&pushed["records"], &pushed["packs"], &pushed["pins"]],
        [&json!(300), &json!(2), &json!(["v1"])]
    );
    assert_eq!(moved(&first, "push --team", url)["packs"], 0);

    let second = teammate_of(&first);
    assert_eq!(moved(&second, "pull --team", url)["records"], 300);
    assert_eq!(moved(&second, "pull --team", url)["packs"], 0);
    assert_eq!(second.run("")["label"]["requests"], 0);
    assert!(files_in(&second.path("out")) == files_in(&first.path("out")));

    // Each buys ten answers of their own and pins them under one name, and both push at once.
    for (project, word) in [(&first.project, "\"first 1"), (&second, "\"second 1")] {
        project.write("in.jsonl", notes(300).replacen("\"note 1", word, 10));
        project.run("");
        project.ok("pin v2");
    }
    let push = |it: &Project| {
        it.command(&format!("push --team {url}")).stderr(Stdio::piped()).spawn().unwrap()
    };
    for push in [push(&first), push(&second)] {
        Ran::from(push.wait_with_output().unwrap()).exits(0, &["10 records"]);
    }
    let mut third = Project::empty();
    third.variables = variables.into();
    let pulled = moved(&third, "pull", url);
    assert_eq!(pulled["records"], 320);
    let rebuilt = pulled["pins"].as_array().unwrap().iter().map(|name| {
        third.ok(&format!("run --pin {}", name.as_str().unwrap()));
        third.read("out/labelled.jsonl")
    });
    let rebuilt: Vec<String> = rebuilt.collect();
    assert!(
        rebuilt.len() == 3
            && [&first, &second].iter().all(|it| rebuilt.contains(&it.read("out/labelled.jsonl")))
    );
}

#[test]
fn a_team_shares_through_a_folder() {
    let remote = Project::empty();
    assert_a_team_can_share(&format!("file://{}", remote.path("store").display()), &[]);
}

#[test]
fn where_both_answered_each_keeps_its_own_and_each_pin_its_own() {
    let (theirs, remote) = (labelling(3), Project::empty());
    let (ours, url) = (teammate_of(&theirs), remote.path("").display().to_string());
    theirs.mock.script(|call| call.reply(call.items(|_| json!({"tone": "loud", "echo": "ours"}))));
    ours.run("");
    ours.ok("pin v1");
    let (our_pin, our_rows) = (pin_of(&ours, "v1"), ours.read("out/labelled.jsonl"));
    moved(&theirs, "push --audit", &url);
    let name = moved(&ours, "pull", &url)["pins"][0].as_str().unwrap().to_owned();
    assert!(name.starts_with("v1-") && pin_of(&ours, "v1") == our_pin);

    ours.ok(&format!("verify --pin {name}"));
    ours.ok(&format!("run --pin {name}"));
    assert_eq!(ours.read("out/labelled.jsonl"), theirs.read("out/labelled.jsonl"));
    fs::remove_file(ours.path("cache/index.sqlite")).unwrap();
    ours.run("--offline");
    assert_eq!(ours.read("out/labelled.jsonl"), our_rows);
    assert_eq!(
        ours.ok(&format!("diff {name} --json")).json()["tables"][0]["causes"],
        json!({"model": 3})
    );

    // Names do not multiply as the two go on exchanging.
    for project in [&ours, &theirs.project, &ours, &theirs.project] {
        moved(project, "pull", &url);
        moved(project, "push", &url);
    }
    assert_eq!([&ours, &theirs.project].map(|it| files_in(&it.path("pins")).len()), [2, 2]);
}

#[test]
fn of_pins_with_one_name_the_last_pushed_gets_it() {
    let project = labelling(1);
    for rows in 2..6 {
        project.write("in.jsonl", notes(rows));
        project.run("");
        project.ok("pin v1 --force");
        project.ok("push remote");
    }
    let reader = Project::empty();
    reader
        .try_to(&format!("pull {}", project.path("remote").display()))
        .exits(0, &["another pin `v1`"]);
    assert_eq!(pin_of(&reader, "v1"), pin_of(&project, "v1"));
}

#[test]
fn private_tables_stay_home_unless_asked_for() {
    let ((project, _repo), reader) = (history_of_40(), Project::empty());
    let people = "nodes:\n  people: {op: export, over: commits, file: private/people, columns: {email: commits.author_email}}\n";
    project.write("pipeline.yaml", project.read("pipeline.yaml") + people);
    project.run("security_commits people --set repo=repo");
    project.ok("pin v1");
    let url = project.path("remote").display().to_string();
    let holds_an_address = || everything_in(&project.path("remote")).contains("t@example.invalid");

    project
        .try_to(&format!("push --audit {url}"))
        .exits(0, &["patches.patch: The patch's raw bytes"]);
    assert!(!holds_an_address());
    reader.ok(&format!("pull {url} --private"));
    reader.try_to("run --pin v1").exits(0, &["people is private"]);
    reader.try_to("run --pin v1 people").exits(1, &["people is private"]);
    let mut public = files_in(&project.path("out"));
    public.retain(|name, _| !name.starts_with("private"));
    assert!(files_in(&reader.path("out")) == public);
    assert_eq!(reader.ok("verify --pin v1 --json").json()["absent"], json!(["people"]));
    reader.ok("fsck");

    project.ok(&format!("push {url} --private"));
    assert!(holds_an_address());
    assert_eq!(moved(&reader, "pull", &url)["objects"], 0);
    reader.ok(&format!("pull {url} --private"));
    reader.ok("run --pin v1");
    assert!(files_in(&reader.path("out")) == files_in(&project.path("out")));
}

#[test]
fn a_damaged_file_on_the_remote_is_named_and_never_stored() {
    let project = labelling(20);
    project.ok("push --audit remote");
    let pull = format!("pull {}", project.path("remote").display());
    let sound = files_in(&project.path("remote"));
    for (name, bytes) in &sound {
        let (path, reader, mut flipped) =
            (project.path("remote").join(name), Project::empty(), bytes.clone());
        flipped[bytes.len() / 2] ^= 1;
        fs::write(&path, flipped).unwrap();
        reader.try_to(&pull).exits(1, &[name.to_str().unwrap(), "damaged"]);
        fs::remove_file(&path).unwrap();
        project.ok("push --audit remote");
        reader.ok(&pull);
        reader.ok("verify --pin v1");
        reader.ok("fsck");
        fs::remove_dir_all(project.path("remote")).unwrap();
        sound.iter().for_each(|(name, it)| project.write(project.path("remote").join(name), it));
    }
}
