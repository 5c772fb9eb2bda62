//! `init`, help, the schema for editors, and what a run says when it ends.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Project, files_in, in_checkout, notes};

fn schema_problems(schema: &Value, yaml: &str) -> Vec<String> {
    let options = serde_saphyr::options! { strict_booleans: true };
    let file: Value = serde_saphyr::from_str_with_options(yaml, options).unwrap();
    jsonschema::validator_for(schema).unwrap().iter_errors(&file).map(|it| it.to_string()).collect()
}

#[test]
fn each_template_runs_where_it_is_written() {
    for (template, output) in [
        ("history", "security-commits.parquet"),
        ("cve", "cve-fixes.parquet"),
        ("invariants", "qualifications.parquet"),
        ("reviews", "labelled.parquet"),
        ("blank", "sized.parquet"),
    ] {
        let project = Project::empty();
        project.ok(&format!("init {template} a/b")).exits(0, &["cd a/b && oraclebuild run"]);
        project.ok("-f a/b/pipeline.yaml run");
        project.ok("-f a/b/pipeline.yaml report");
        assert!(project.path("a/b/out").join(output).exists(), "{template}");
        assert!(files_in(&project.path("")).keys().all(|it| it.starts_with("a/b")), "{template}");
        let first_line = project.read("a/b/pipeline.yaml").lines().next().unwrap().to_owned();
        assert!(project.path("a/b").join(first_line.split_once("$schema=").unwrap().1).exists());
    }
}

#[test]
fn init_overwrites_nothing_and_names_a_slip() {
    let project = Project::empty();
    project.write("pipeline.yaml", "mine");
    project.try_to("init blank").exits(2, &["pipeline.yaml is already there"]);
    assert_eq!(files_in(&project.path("")).into_values().collect::<Vec<_>>(), [b"mine"]);
    project.try_to("init histroy").exits(2, &["did you mean `history`"]);
    assert_eq!(project.ok("init --json my-data").json()["template"], "history");
    project.ok("init HISTORY my-data");
}

#[test]
fn the_schema_file_is_current_and_checks_pipelines() {
    let printed = Project::empty().ok("schema");
    let stored = fs::read_to_string(in_checkout("schema/pipeline.schema.json")).unwrap();
    assert!(printed.stdout == stored, "write it again with `oraclebuild schema`");
    let schema = printed.json();
    let mut checked = 0;
    for folder in ["pipeline.yaml", "phases", "examples"] {
        for (name, bytes) in files_in(&in_checkout(folder)) {
            let text = String::from_utf8_lossy(&bytes);
            if text.contains("\nnodes:\n") && !name.iter().any(|it| it == "out" || it == "cache") {
                assert_eq!(schema_problems(&schema, &text), [""; 0], "{folder}/{}", name.display());
                checked += 1;
            }
        }
    }
    assert!(checked > 15, "{checked}");
    for node in [
        "{op: raed, path: a, key: b}",
        "{path: a, key: b}",
        "{op: read, path: a, key: b, colour: red}",
        "{op: sample, over: a, size: many}",
        "{op: export, over: a, columns: {x: {value: 1, rolle: key}}}",
    ] {
        assert_ne!(schema_problems(&schema, &format!("nodes: {{n: {node}}}")), [""; 0], "{node}");
    }
}

#[test]
fn each_command_has_an_example_that_it_takes() {
    let project = Project::empty();
    let help = project.ok("--help").stdout;
    let listed = help.split_once("Commands:\n").unwrap().1.lines().take_while(|it| !it.is_empty());
    let commands: Vec<&str> = listed.filter_map(|it| it.split_whitespace().next()).collect();
    assert!(commands.len() > 15, "{help}");
    for command in commands.into_iter().filter(|it| *it != "help") {
        let help = project.ok(&format!("{command} --help")).stdout;
        let examples = help.split_once("Examples:\n").unwrap_or_else(|| panic!("{command}")).1;
        for example in examples.lines() {
            let arguments = example.trim().strip_prefix("oraclebuild ").unwrap();
            // A bad word before `--help` is refused, and nothing is carried out.
            project.ok(&format!("{} --help", arguments.split(" > ").next().unwrap()));
        }
    }
    project.try_to("run --no-such-flag --help").exits(2, &[]);
    project.try_to("release").exits(2, &["oraclebuild run release"]);
    project.ok("--version").prints(&[env!("CARGO_PKG_VERSION")]);
}

#[test]
fn bash_completes_commands_and_flags() {
    let project = Project::empty();
    project.write("script", project.ok("completions bash").stdout);
    let ask = r#". ./script; COMP_WORDS=(oraclebuild run --bud); COMP_CWORD=2
        _oraclebuild oraclebuild --bud run; echo "${COMPREPLY[@]}""#;
    let offered = crate::support::sealed("bash", &project.path("")).args(["-c", ask]).output();
    assert_eq!(offered.unwrap().stdout, b"--budget\n");
    project.ok("completions zsh").prints(&["#compdef oraclebuild"]);
    project.ok("completions Fish").prints(&["complete -c oraclebuild"]);
}

#[test]
fn a_run_ends_with_its_outputs_and_what_to_try() {
    let project = Project::over_notes(&notes(3), "kept: {op: export, over: notes}");
    let line = |stderr: String| {
        let line = stderr.lines().find(|it| it.contains("out/kept.parquet")).unwrap();
        line.split_whitespace().filter(|it| !it.ends_with('s')).collect::<Vec<_>>().join(" ")
    };
    let first = project.ok("run").exits(0, &["next:  oraclebuild report", "show kept"]);
    assert_eq!(first.stdout, "");
    assert_eq!(line(first.stderr), "kept 3 0% $0.00 out/kept.parquet");
    assert_eq!(line(project.ok("run").stderr), "kept 3 100% $0.00 out/kept.parquet");
}

#[test]
fn an_empty_output_names_the_filter_that_emptied_it() {
    let nodes =
        "big: {op: select, over: notes, where: {too small: notes.n > 50}, columns: {n: notes.n}}
        kept: {op: export, over: big}";
    let project = Project::over_notes(&notes(3), nodes);
    project.ok("run").exits(0, &["kept has no rows: at big, the filter `too small` removed 3"]);
    assert_eq!(project.run("")["big"]["filtered"], json!({"too small": 3}));
}

#[test]
fn colour_is_for_terminals_and_yields_to_no_color() {
    let mut project = Project::empty();
    let has_colour = |project: &Project, arguments: &str| {
        let ran = project.try_to(arguments);
        (ran.stdout + &ran.stderr).contains('\x1b')
    };
    assert!(!has_colour(&project, "run") && !has_colour(&project, "--help"));
    project.variables.push(("CLICOLOR_FORCE".into(), "1".into()));
    assert!(has_colour(&project, "run") && has_colour(&project, "--help"));
    project.variables.push(("NO_COLOR".into(), "1".into()));
    assert!(!has_colour(&project, "run") && !has_colour(&project, "--help"));
}

#[test]
fn a_closed_stdout_or_stderr_is_no_failure() {
    let project = Project::over_notes(&notes(3), "kept: {op: export, over: notes}");
    let commands =
        "run --json,plan,show kept,why 1,graph,schema,completions bash,report --json,--help";
    for arguments in commands.split(',') {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        let status = project.command(arguments).stdout(closed()).stderr(closed()).status();
        assert_eq!(status.unwrap().code(), Some(0), "{arguments}");
    }
}
