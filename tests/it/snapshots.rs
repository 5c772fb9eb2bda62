//! What the commands print, as insta snapshots. After a deliberate change, run the tests with
//! `INSTA_UPDATE=always` and review the diff of `snapshots/`.

use regex::Regex;

use crate::support::{Project, notes};

const NODES: &str = "
  even: {op: select, over: notes, where: {odd: notes.n is even}, columns: {half: notes.n // 2}}
  pairs: {op: group, over: even, links: {half: even.half // 2}}
  data: {op: export, over: pairs, formats: [jsonl], columns: {id: notes.id, group: pairs.group}}";

/// The exit code and both streams of each command, without times and sizes.
fn transcript(project: &Project, commands: &[&str]) -> String {
    let varying = Regex::new(r" *\b\d+(\.\d+)? ?(s|ms|B|KiB|bytes)\b").unwrap();
    let one = |command: &&str| {
        let ran = project.command(command).output().unwrap();
        let [out, err] = [ran.stdout, ran.stderr].map(|it| String::from_utf8(it).unwrap());
        let text = format!(
            "$ {command}\nexit {}\n--- stdout\n{out}--- stderr\n{err}\n",
            ran.status.code().unwrap()
        );
        varying.replace_all(&text, " [N] $2").replace(project.path("").to_str().unwrap(), "")
    };
    commands.iter().map(one).collect()
}

fn built() -> Project {
    let project = Project::over_notes(&notes(9), NODES.trim());
    project.run("");
    project
}

#[test]
fn a_first_run_and_a_second() {
    let project = Project::over_notes(&notes(9), NODES.trim());
    insta::assert_snapshot!(transcript(&project, &["plan", "run", "run", "plan"]));
}

#[test]
fn reading_a_build() {
    insta::assert_snapshot!(transcript(
        &built(),
        &["graph", "show pairs", "why 2", "why 3", "replay 2"]
    ));
}

#[test]
fn an_edit_after_a_pin() {
    let project = built();
    project.ok("pin v1");
    project.edit("pipeline.yaml", "even.half // 2", "even.half // 3");
    insta::assert_snapshot!(transcript(
        &project,
        &["plan", "run", "diff v1", "verify --pin v1", "gc", "fsck"]
    ));
}

#[test]
fn mistakes() {
    let project = built();
    let commands = transcript(&project, &["run dta", "show evn", "why 99", "run --set x=1"]);
    project.edit("pipeline.yaml", "even.half", "even.halve");
    insta::assert_snapshot!(commands + &transcript(&project, &["run"]));
}
