//! Independent model nodes run at the same time, unless that could waste money.

use super::{Labelling, sound};
use crate::support::files_in;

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
    let [together, in_turn] = [(); 2].map(|()| {
        let price = "price: {input: 1, output: 1}, concurrency: 1";
        let project = two_nodes(6, price, "model: 'openai:other'");
        project.edit("pipeline.yaml", "models:", &format!("models:\n  openai:other: {{{price}}}"));
        project
    });
    assert_eq!(requests(&together, "-j 1"), (12, 2));
    assert_eq!(requests(&in_turn, "--budget 100"), (12, 1), "a budget has one spender at a time");
    assert!(files_in(&together.path("out")) == files_in(&in_turn.path("out")));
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
