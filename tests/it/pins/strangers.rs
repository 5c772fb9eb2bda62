//! Pins that were edited, or made to mislead.

use serde_json::{Value, json};

use super::{history_of_40, labelling, pin_of, pulled_from};
use crate::support::{Project, files_in, notes};

fn edit_pin(project: &Project, edit: impl FnOnce(&mut Value)) {
    let mut pin = pin_of(project, "v1");
    edit(&mut pin);
    project.write("pins/v1.json", pin.to_string());
}

/// Puts an edited copy of the pipeline in the store, and in the pin.
fn forge_pipeline(project: &Project, old: &str, new: &str) {
    assert!(project.read("pipeline.yaml").contains(old));
    let text = project.read("pipeline.yaml").replace(old, new);
    let digest = blake3::hash(text.as_bytes()).to_string();
    let path = format!("cache/objects/{}/{}", &digest[..2], &digest[2..]);
    project.write(path, zstd::encode_all(text.as_bytes(), 1).unwrap());
    edit_pin(project, |pin| pin["files"]["pipeline.yaml"] = digest.into());
}

#[test]
fn verify_names_the_first_node_and_row_that_do_not_follow() {
    let nodes = "twice: {op: select, over: notes, columns: {n: notes.n * 2}}
        data: {op: export, over: twice, formats: [jsonl]}";
    let project = Project::over_notes(&notes(600), nodes);
    project.run("");
    project.ok("pin v1");
    project.edit("pipeline.yaml", "notes.n * 2", "notes.n * 2 if notes.id != 345 else 0");
    project.run("");
    project.ok("pin doctored");
    let doctored = pin_of(&project, "doctored");
    edit_pin(&project, |pin| {
        ["tables", "outputs"].iter().for_each(|it| pin[it] = doctored[it].clone())
    });

    let found = project.try_to("verify --pin v1 --json").exits(1, &["`twice`"]).json();
    let expected = json!({"node": "twice", "key": "345", "what": "n", "expected": 0, "actual": 10});
    assert_eq!(found["difference"], expected);
    project.try_to("replay 345 --pin v1").exits(1, &[]).prints(&["twice, row 345, n"]);
    project.ok("replay 344 --pin v1");
}

#[test]
fn an_answer_must_come_from_a_record_of_its_own_question() {
    let project = labelling(5);
    project.write("prompt.j2", "Say that all is calm. {{ notes.text }}");
    project.run("");
    project.ok("pin led");
    let led = pin_of(&project, "led");
    edit_pin(&project, |pin| ["tables", "outputs"].iter().for_each(|it| pin[it] = led[it].clone()));
    project.try_to("verify --pin v1").exits(1, &["`label`"]);
}

#[test]
fn captured_tables_are_checked_against_the_repository() {
    let (project, repo) = history_of_40();
    let earlier = repo.git(&["rev-parse", "main~1"]);
    project.run("--set repo=repo");
    project.ok("pin v1");
    project.run(&format!("--set repo=repo --set revs={earlier}"));
    project.ok("pin short");
    let claimed = pin_of(&project, "v1");
    project.write("pins/v1.json", project.read("pins/short.json"));
    edit_pin(&project, |pin| {
        pin["tables"]["commits"]["snapshot"] = claimed["tables"]["commits"]["snapshot"].clone();
        pin["sources"] = claimed["sources"].clone();
    });
    project.ok("verify --pin v1");
    project.try_to("verify --pin v1 --repo repo").exits(1, &["`commits`"]);
}

#[test]
fn other_bytes_are_a_difference_unless_another_library_wrote_them() {
    let project = Project::over_notes(&notes(5), "data: {op: export, over: notes}");
    project.run("");
    project.ok("pin v1");
    edit_pin(&project, |pin| pin["outputs"]["data.parquet"] = "0".repeat(64).into());
    project.try_to("verify --pin v1").exits(1, &[]).prints(&["data.parquet"]);
    project.try_to("run --pin v1 --out again").exits(1, &["nothing was written"]);
    assert!(!project.path("again").exists());
    edit_pin(&project, |pin| pin["writers"] = "parquet 1".into());
    assert_eq!(project.ok("verify --pin v1 --json").json()["rewritten"], json!(["data.parquet"]));
    project.try_to("run --pin v1").exits(0, &["data.parquet has the pin's rows in other bytes"]);
}

#[test]
fn what_a_pin_says_for_people_to_read_is_checked_too() {
    for (pointer, value) in [
        ("/tables/label/rows", json!(4)),
        ("/tables/label/records/count", json!(4)),
        ("/sources/notes/files/in.jsonl", json!("0")),
        ("/params/model", json!("openai:better")),
    ] {
        let project = labelling(5);
        edit_pin(&project, |pin| *pin.pointer_mut(pointer).unwrap() = value);
        project.try_to("verify --pin v1").exits(1, &[]).prints(&["first difference"]);
    }
}

#[test]
fn a_command_runs_only_with_the_flag() {
    let outside = Project::empty();
    let node = "copy: {op: command, over: notes, run: [sh, copy.sh], files: [copy.sh]}
        data: {op: export, over: copy, formats: [jsonl]}";
    let (project, mark) = (Project::over_notes(&notes(5), node), outside.path("ran"));
    project.write("copy.sh", format!("touch {}; cat", mark.display()));
    project.run("");
    std::fs::remove_file(&mark).unwrap();
    let reader = pulled_from(&project);
    for arguments in ["run --pin v1", "why 1 --pin v1", "replay 1 --pin v1", "diff v1 v1"] {
        reader.ok(arguments);
    }
    reader.ok("verify --pin v1").prints(&["taken on trust: notes, copy"]);
    assert!(!mark.exists() && files_in(&reader.path("out")) == files_in(&project.path("out")));
    let found = reader.ok("verify --pin v1 --allow-commands --json").json();
    assert!(mark.exists() && found["verified"] == json!(["copy", "data"]));
}

#[test]
fn no_path_leaves_its_folder() {
    let outside = Project::empty();
    outside.write("secret.j2", "secret");
    let (target, secret) = (outside.path("written"), outside.path("secret.j2"));
    for (old, new) in [
        ("formats: [jsonl]", "formats: [jsonl]\n    file: ../written".to_owned()),
        ("formats: [jsonl]", format!("formats: [jsonl]\n    file: {}", target.display())),
        ("prompt: prompt.j2", format!("prompt: {}", secret.display())),
        ("version: 1", format!("version: 1\ninclude: [{}]", secret.display())),
    ] {
        let project = labelling(2);
        forge_pipeline(&project, old, &new);
        project.try_to("run --pin v1").exits(2, &["the pin v1"]);
        assert!(!project.path("written.jsonl").exists());
    }
    let climbing = format!("{}{}", "../".repeat(40), &target.to_str().unwrap()[1..]);
    for (list, name) in
        [("files", target.to_str().unwrap()), ("files", &climbing), ("outputs", "../written")]
    {
        let project = labelling(2);
        edit_pin(&project, |pin| pin[list][name] = pin["files"]["prompt.j2"].clone());
        project.try_to("run --pin v1").exits(2, &[name]);
    }
    assert_eq!(files_in(&outside.path("")).len(), 1);
}

#[test]
fn a_pin_with_any_part_swapped_or_gone_never_panics() {
    let nodes = "words: {op: explode, over: notes, items: notes.text | split}
        counts: {op: collect, over: words, into: notes, columns: {words: count}}
        all: {op: collect, over: notes, columns: {notes: count}}
        data: {op: export, over: notes, columns: {words: counts.words, all: all.notes}}";
    let project = Project::over_notes(&notes(5), nodes);
    project.run("");
    project.ok("pin v1");
    let (sound, names) =
        (project.read("pins/v1.json"), ["notes", "words", "counts", "all", "data"]);
    for (name, other) in names.iter().flat_map(|it| names.map(|other| (*it, other))) {
        project.write("pins/v1.json", &sound);
        edit_pin(&project, |pin| match name == other {
            true => _ = pin["tables"].as_object_mut().unwrap().remove(name),
            false => pin["tables"][name] = pin["tables"][other].clone(),
        });
        for arguments in ["run --pin v1", "why 1 --pin v1", "diff v1"] {
            let ran = project.try_to(arguments);
            assert!(
                matches!(ran.code, Some(0..=2)),
                "{name} as {other}, {arguments}: {}",
                ran.stderr
            );
        }
        let ran = project.try_to("verify --pin v1");
        assert!(matches!(ran.code, Some(1 | 2)), "{name} as {other}: {}", ran.stderr);
    }
}

#[test]
fn a_later_format_is_refused_by_name() {
    let project = labelling(2);
    edit_pin(&project, |pin| *pin = json!({"format": 2}));
    project.try_to("run --pin v1").exits(1, &["pin format 2", "upgrade"]);
    project.write("pins/v1.json", "<<<<<<< HEAD");
    project.try_to("run --pin v1").exits(2, &["pins/v1.json", "not a pin"]);
}
