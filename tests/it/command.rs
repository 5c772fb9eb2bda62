//! The `command` op, and stopping a run part way.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::{Project, Ran, executed, notes, sealed};

fn running(script: &str, rows: usize, settings: &str) -> Project {
    let nodes = format!(
        "it: {{op: command, over: notes, run: [sh, it.sh], files: [it.sh], {settings}}}\ndata: {{op: export, over: it}}"
    );
    let project = Project::over_notes(&notes(rows), &nodes);
    project.write("it.sh", script.replace("PROJECT", project.path("").to_str().unwrap()));
    project
}

#[test]
fn a_command_sees_only_what_it_declares_and_those_enter_the_key() {
    let project = running(r#"sed "s/.*/{\"seen\":\"$(ls) $GIVEN $SECRET\"}/""#, 1, "env: [GIVEN]");
    let run = |given: &str, secret: &str| {
        let ran = Ran::from(
            project
                .command("run it --json")
                .env("GIVEN", given)
                .env("SECRET", secret)
                .output()
                .unwrap(),
        );
        executed(&ran.exits(0, &[]).json()["nodes"])
    };
    run("one", "a");
    assert_eq!(project.column("it", "seen"), json!(["it.sh one "]));
    assert_eq!(run("one", "b"), json!({}));
    assert_eq!(run("two", "b"), json!({"it": 1}));
    project.edit("it.sh", "seen", "said");
    assert_eq!(run("two", "b"), json!({"it": 1}));
}

#[test]
fn a_command_that_misbehaves_fails_the_run_and_is_not_remembered() {
    for (script, code, cause) in [
        ("echo broke >&2; exit 4", 1, "broke"),
        ("head -n 1", 1, "printed 1 line for 3 rows"),
        ("sort -r", 1, "another row's"),
        ("echo hello", 1, "not valid JSON"),
        ("exec sleep 30", 1, "took more than"),
        (r#"sed 's/.*/{"_status":"later","_reason":"busy"}/'"#, 3, "busy"),
    ] {
        let project =
            running(&format!("test -e PROJECT/mended && exec cat; {script}"), 3, "timeout: 2");
        project.try_to("run").exits(code, &[cause]);
        assert!(!project.path("out").exists());
        project.write("mended", "");
        assert_eq!(project.run("")["it"]["rows"], 3);
    }
}

#[test]
fn ctrl_c_keeps_finished_shards() {
    let script = "echo >> PROJECT/calls; test $(wc -l < PROJECT/calls) = 3 && touch PROJECT/stuck && exec sleep 60; cat";
    let project = running(script, 2000, "");
    let run =
        project.command("run -j 1").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let started = Instant::now();
    while !project.path("stuck").exists() && started.elapsed() < Duration::from_secs(30) {
        std::thread::sleep(Duration::from_millis(10));
    }
    sealed("sh", &project.path(""))
        .args(["-c", &format!("kill -INT {}", run.id())])
        .status()
        .unwrap();
    Ran::from(run.wait_with_output().unwrap()).exits(130, &["finished work is kept"]);
    assert!(started.elapsed() < Duration::from_secs(50) && !project.path("out").exists());
    let node = &project.run("")["it"];
    assert_eq!(
        (node["shards_run"].as_u64().unwrap() + 2, &node["rows"]),
        (node["shards"].as_u64().unwrap(), &json!(2000))
    );
}

#[test]
fn a_line_holds_its_own_row_and_nothing_of_its_neighbours() {
    let project = running("tee -a PROJECT/seen", 2000, "");
    project.run("");
    project.write("seen", "");
    project.write("in.jsonl", notes(2000) + "{\"id\":\"z\",\"extra\":1,\"n\":null,\"_status\":5}");
    assert_eq!(project.run("")["it"]["shards_run"], 1);
    let last = "{\"_key\":\"1999\",\"id\":1999,\"n\":9,\"text\":\"note 1999\"}\n{\"_key\":\"z\",\"data_status\":5,\"extra\":1,\"id\":\"z\",\"n\":null}\n";
    assert!(project.read("seen").ends_with(last));
}
