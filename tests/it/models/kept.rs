//! Paid answers outlast the cache, stay with their project, and are dropped only when nothing needs them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{Labelling, answer, sound};
use crate::mock::{Finish, Mock};
use crate::repo::Repo;
use crate::support::{Project, Ran, files_in, notes};

/// A labelling project in the folder `a`, beside the user's data folder.
fn in_subfolder(rows: usize) -> Labelling {
    let job = Labelling::new("openai", rows, 1, "");
    copy_sources(&job, "a");
    job
}

fn copy_sources(job: &Labelling, folder: &str) {
    for name in ["pipeline.yaml", "in.jsonl", "system.md", "prompt.j2", "schema.json"] {
        job.write(format!("{folder}/{name}"), job.read(name));
    }
}

#[test]
fn answers_and_pins_outlast_git_clean_and_a_move() {
    let job = in_subfolder(4);
    let repo = Repo::new(&job, "a");
    repo.commit("Start");
    assert_eq!(job.requests("-f a/pipeline.yaml"), 4);
    job.ok("-f a/pipeline.yaml pin v1");
    repo.git(&["add", "pins"]);
    let published = files_in(&job.path("a/out"));
    repo.git(&["clean", "-xfdq"]);
    fs::rename(job.path("a"), job.path("b")).unwrap();

    job.ok("-f b/pipeline.yaml verify --pin v1");
    job.ok("-f b/pipeline.yaml run --pin v1");
    assert!(files_in(&job.path("b/out")) == published);
    assert_eq!(job.requests("-f b/pipeline.yaml"), 0);
    // Another project, at the old place, has none of them.
    copy_sources(&job, "a");
    assert_eq!(job.requests("-f a/pipeline.yaml"), 4);
    let mode =
        job.path(".local/share/oraclebuild/projects").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0);
}

#[test]
fn a_copy_of_a_project_starts_with_its_answers_and_then_goes_its_own_way() {
    let job = in_subfolder(4);
    job.run("-f a/pipeline.yaml");
    job.copy(&job.path("a"), "b");
    job.remove(&["b/cache"]);
    job.write("b/in.jsonl", notes(6));
    assert_eq!(job.requests("-f b/pipeline.yaml"), 2);
    let listed = job.ok("answers --json").json()["projects"].take();
    assert_eq!([&listed[0]["answers"], &listed[1]["answers"]], [4, 6]);

    job.try_to("answers --forget nothing").exits(2, &["lists each"]);
    job.ok("answers --forget b");
    assert_eq!(job.requests("-f a/pipeline.yaml"), 0);
    job.ok(&format!("-f b/pipeline.yaml answers --adopt {}", listed[0]["id"].as_str().unwrap()));
    assert_eq!(job.requests("-f b/pipeline.yaml"), 2);
}

#[test]
fn a_named_cache_holds_everything_and_is_the_way_out_where_there_is_no_data_folder() {
    let mut job = Labelling::new("openai", 3, 1, "");
    job.set("XDG_DATA_HOME", &job.path("in.jsonl/data").display().to_string());
    job.try_to("run").exits(2, &["--cache"]);
    assert_eq!(job.mock.connections(), 0);
    job.remove(&["cache"]);
    assert_eq!(job.requests("--cache kept"), 3);
    job.ok("pin v1 --cache kept");
    assert!(job.path("kept/records.sqlite").exists() && !job.path(".oraclebuild").exists());
}

#[test]
fn naming_the_usual_cache_buys_nothing_again() {
    let job = Labelling::new("openai", 3, 1, "");
    job.run("");
    job.write("in.jsonl", notes(4));
    assert_eq!(job.requests("--cache cache"), 1);
    job.write("in.jsonl", notes(5));
    assert_eq!(job.requests(""), 1);
}

#[test]
fn gc_keeps_the_answers_of_a_stopped_run_and_of_every_output_folder() {
    let job =
        Labelling::new("openai", 12, 1, "price: {input: 2, output: 10}, max_output_tokens: 1000");
    job.mock.script(|call| call.billed(Finish::Stop, &call.text_of(call.items(answer)), 1000));
    job.try_to("run --budget 0.06").exits(3, &[]);
    let bought = job.mock.take().len();
    for (prompt, out) in [("One", "one"), ("Two", "out")] {
        job.write("prompt.j2", format!("{prompt} {{{{ notes.text }}}}"));
        job.run(&format!("--out {out}"));
    }
    job.remove(&["cache"]);
    assert_eq!(job.ok("gc --records --json").json()["records"]["count"], 0);
    job.remove(&["one"]);
    assert_eq!(job.ok("gc --records --json").json()["records"]["count"], 12);
    job.write("prompt.j2", "{{ notes.text }}");
    assert_eq!(bought + job.requests(""), 12);
}

#[test]
fn two_ports_are_two_endpoints_and_answers_under_the_bare_host_serve_the_first() {
    // This is the name that the first release gave every port of the host.
    let mut job = Labelling::new("openai", 3, 1, "endpoint: 127.0.0.1");
    job.run("");
    let published = job.read("out/labelled.jsonl");
    job.edit("pipeline.yaml", "endpoint: 127.0.0.1", "");
    let (first, second) = (
        Mock::new(sound),
        Mock::new(|call| call.reply(call.items(|_| json!({"tone": "calm", "echo": "second"})))),
    );
    for (server, requests, is_same) in
        [(&first, 0, true), (&second, 3, false), (&first, 0, true), (&second, 0, false)]
    {
        job.project.variables = server.variables();
        job.remove(&["cache"]);
        job.run("");
        assert_eq!(
            (server.take().len(), job.read("out/labelled.jsonl") == published),
            (requests, is_same)
        );
        job.ok("pin v1 --force");
        job.ok("verify --pin v1");
    }
}

#[test]
fn a_cache_that_cannot_be_written_can_still_be_read() {
    let project =
        Project::over_notes(&notes(3), "data: {op: export, over: notes, formats: [jsonl]}");
    project.run("--cache kept");
    project.ok("pin v1 --cache kept");
    let before = files_in(&project.path("kept"));
    let chmod = |mode: &str, name: &str| {
        assert!(
            std::process::Command::new("chmod")
                .args(["-R", mode])
                .arg(project.path(name))
                .status()
                .unwrap()
                .success()
        );
    };
    // Another user may not reach the checkout. `cp` leaves no handle here that would keep the copy busy.
    let mut copy = std::process::Command::new("cp");
    assert!(
        copy.arg(env!("CARGO_BIN_EXE_oraclebuild"))
            .arg(project.path("program"))
            .status()
            .unwrap()
            .success()
    );
    chmod("a+rwX", "");
    chmod("a-w", "kept");
    let is_bound = fs::write(project.path("kept/probe"), "").is_err();
    project.remove(&["kept/probe"]);
    for arguments in [
        "why 1",
        "show data",
        "run --pin v1 --out again",
        "verify --pin v1",
        "diff v1",
        "report --out r.html",
    ] {
        let mut command =
            crate::support::sealed(project.path("program").to_str().unwrap(), &project.path(""));
        command.args(["--cache", "kept"]).args(arguments.split(' '));
        if !is_bound {
            // Permissions do not bind root.
            std::os::unix::process::CommandExt::uid(&mut command, 65534);
        }
        Ran::from(command.output().unwrap()).exits(0, &[]);
    }
    chmod("u+w", "kept");
    assert!(
        files_in(&project.path("kept")) == before
            && files_in(&project.path("again")) == files_in(&project.path("out"))
    );
}

#[test]
fn a_copy_of_a_moved_project_cannot_drop_its_answers() {
    let job = in_subfolder(4);
    job.run("-f a/pipeline.yaml");
    fs::rename(job.path("a"), job.path("b")).unwrap();
    job.copy(&job.path("b"), "c");
    job.write("c/prompt.j2", "Other {{ notes.text }}");
    job.run("-f c/pipeline.yaml");
    job.ok("-f c/pipeline.yaml gc --records");
    job.remove(&["b/cache"]);
    assert_eq!(job.requests("-f b/pipeline.yaml"), 0);
}

#[test]
fn gc_after_cleaning_keeps_what_the_next_run_needs() {
    let job = Labelling::new("openai", 6, 1, "");
    for (arguments, bought) in [("--limit 4", 4), ("--limit 2", 0), ("", 2), ("", 0)] {
        assert_eq!(job.requests(arguments), bought);
        job.remove(&["cache", "out"]);
        job.ok("gc --records");
    }
}

#[test]
fn pulled_answers_under_a_bare_host_do_not_hide_a_projects_own() {
    let [theirs, own] = [2, 6].map(|rows| Labelling::new("openai", rows, 1, ""));
    theirs.edit("pipeline.yaml", "openai:m: {", "openai:m: {endpoint: 127.0.0.1");
    for arguments in ["run", "pin v1", "push --audit --team remote"] {
        theirs.ok(arguments);
    }
    own.run("");
    for flag in ["", "--team"] {
        own.ok(&format!("pull {flag} {}", theirs.path("remote").display()));
        assert_eq!(own.requests(""), 0);
    }
}
