//! Independent model nodes run at the same time, unless that could waste money.

use super::{Labelling, sound};
use crate::support::{Project, files_in, notes};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// `label` and `second` go over the same notes, and neither needs the other.
fn two_nodes(rows: usize, settings: &str, second: &str) -> Labelling {
    let project = Labelling::new("openai", rows, 1, settings);
    project.add_nodes(&format!(
        "  second: {{op: model, over: notes, system: system.md, prompt: prompt.j2, schema: schema.json, {second}}}
  seconds: {{op: export, over: second, formats: [jsonl]}}"
    ));
    project.mock.script(|call| sound(call).after(150));
    project
}

/// The number of requests, and the most that were in flight at once.
fn requests(project: &Labelling, arguments: &str) -> (usize, usize) {
    project.run(arguments);
    let calls = project.mock.take();
    (calls.len(), calls.iter().map(|it| it.in_flight).max().unwrap())
}

#[test]
fn two_models_are_asked_at_once_on_one_thread_and_give_the_same_files() {
    let price = "price: {input: 1, output: 1}, concurrency: 1";
    let project = two_nodes(6, price, "model: 'openai:other'");
    project.edit("pipeline.yaml", "models:", &format!("models:\n  openai:other: {{{price}}}"));
    assert_eq!(requests(&project, "-j 1"), (12, 2));
    let in_turn = requests(&project, "--budget 100 --cache other/cache --out other/out");
    assert_eq!(in_turn, (12, 1), "a budget has one spender at a time");
    assert!(files_in(&project.path("out")) == files_in(&project.path("other/out")));
}

#[test]
fn a_node_that_is_throttled_while_another_gets_through_keeps_trying() {
    let project = two_nodes(30, "concurrency: 1, retries: 1", "model: 'openai:other'");
    project.edit("pipeline.yaml", "models:", "models:\n  openai:other: {retries: 1}");
    let answered = AtomicUsize::new(0);
    project.mock.script(move |call| match call.model() {
        "other" if answered.load(SeqCst) < 30 => {
            call.error(429, "rate_limit_exceeded", "slow down").header("retry-after-ms", "20")
        }
        _ => {
            answered.fetch_add(1, SeqCst);
            sound(call).after(40)
        }
    });
    assert_eq!(project.run("")["second"]["rows"], 30);
}

#[test]
fn two_nodes_that_run_the_same_program_on_the_same_rows_run_it_once() {
    let node = "{op: command, over: notes, run: [sh, pid.sh], files: [pid.sh]}";
    let project = Project::over_notes(&notes(1), &format!("a: {node}\nb: {node}"));
    project.write("pid.sh", r#"sleep 0.3; echo "{\"pid\": $$}""#);
    project.run("-j 2");
    assert_eq!(project.column("a", "pid"), project.column("b", "pid"));
}

#[test]
fn nodes_share_a_models_concurrency_and_never_buy_one_answer_twice() {
    assert_eq!(
        requests(&two_nodes(6, "concurrency: 3", "model: 'openai:m', pass: b"), ""),
        (12, 3)
    );
    assert_eq!(requests(&two_nodes(6, "concurrency: 8", "model: 'openai:m'"), "").0, 6);
}

#[test]
fn a_failed_node_stops_the_other_which_keeps_what_it_paid_for() {
    let project = two_nodes(200, "concurrency: 1", "model: 'openai:other'");
    project.mock.script(|call| match call.model() {
        "other" => call.error(401, "invalid_api_key", "bad key").after(400),
        _ => sound(call).after(100),
    });
    let ran = project.try_to("run");
    assert!(ran.stderr.contains("error: second"), "{}", ran.stderr);
    let bought = project.mock.take().iter().filter(|it| it.model() == "m").count();
    assert!((1..200).contains(&bought), "{bought}");
    project.mock.script(sound);
    assert_eq!(project.requests("label"), 200 - bought);
}
