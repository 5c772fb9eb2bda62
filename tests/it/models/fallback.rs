//! `fallback`: who answers the rows that a model refuses.

use serde_json::json;

use super::jobs::{done, serve, untried};
use super::{Labelling, sound};
use crate::mock::{Call, Finish, Reply, State};

const PRICE: &str = "price: {input: 2, output: 10}";

fn name_fallback(job: &Labelling, name: &str) {
    job.edit(
        "pipeline.yaml",
        "    max_failed:",
        &format!("    fallback: '{name}'\n    max_failed:"),
    );
    job.edit("pipeline.yaml", "nodes:", &format!("  anthropic:other: {{{PRICE}}}\nnodes:"));
}

fn refuses_odd_notes(call: &Call) -> Reply {
    let is_odd = call.texts().iter().any(|it| it.ends_with(['1', '3', '5', '7', '9']));
    if is_odd && call.model() == "m" { call.finish(Finish::Refusal, "") } else { sound(call) }
}

#[test]
fn only_refused_rows_go_to_the_fallback_and_none_is_bought_twice() {
    let job = Labelling::new("openai", 4, 1, PRICE);
    job.mock.script(refuses_odd_notes);
    job.ok("run").exits(0, &["`fallback`", "2 of 4 rows failed"]);
    name_fallback(&job, "anthropic:other");
    assert_eq!(job.ok("plan --json").json()["nodes"]["label"]["requests"], 2);
    assert_eq!([job.requests("--budget 1"), job.requests("")], [2, 0]);
    job.assert_each_has_its_own_answer(4);
    assert_eq!(
        job.column("label", "_model"),
        json!(["openai:m", "anthropic:other", "openai:m", "anthropic:other"])
    );
    job.ok("why 1 --raw").prints(&["other-0101", "fallback_after = refused"]);
    assert!(!job.ok("why 2").stdout.contains("fallback_after"));

    // The refusals are needed too, to tell which rows are the fallback's.
    job.ok("pin v1");
    job.ok("gc --records");
    job.ok("verify --pin v1");
    job.ok("replay 1");
    job.remove(&["cache"]);
    assert_eq!(job.requests(""), 0);

    job.mock.script(sound);
    job.edit("pipeline.yaml", "fallback: 'anthropic:other'", "fallback: ''");
    assert_eq!(job.requests("--retry label"), 2);
    job.edit("pipeline.yaml", "fallback: ''", "fallback: 'anthropic:other'");
    assert_eq!(job.requests(""), 0);
    assert_eq!(job.column("label", "_model"), json!(vec!["openai:m"; 4]));
}

#[test]
fn a_model_that_refuses_everything_does_not_stop_a_run_that_has_a_fallback() {
    let job = Labelling::new("openai", 60, 1, "");
    name_fallback(&job, "anthropic:other");
    job.mock.script(|call| match call.model() {
        "m" => call.finish(Finish::Stop, "I can't help with that."),
        _ => sound(call),
    });
    assert_eq!(job.requests(""), 120);
    job.assert_each_has_its_own_answer(60);
}

#[test]
fn the_rules_can_be_the_fallback() {
    let job = Labelling::new("openai", 2, 1, "");
    job.write("rules.yaml", "inputs: {text: notes.text}\nanswer: {tone: \"'calm'\", echo: text}\n");
    job.edit(
        "pipeline.yaml",
        "    max_failed:",
        "    fallback: rules\n    rules: rules.yaml\n    max_failed:",
    );
    job.mock.script(refuses_odd_notes);
    job.run("");
    assert_eq!(job.column("label", "_model"), json!(["openai:m", "rules"]));
    job.assert_each_has_its_own_answer(2);
}

#[test]
fn refusals_within_a_job_go_into_a_job_of_the_fallback() {
    let (job, batches) = untried("openai", 6, 1);
    name_fallback(&job, "anthropic:other");
    serve(&job, &batches, |_| None);
    job.try_to("run --batch-api").exits(3, &[]);
    batches.end(State::Completed, |call| Some(refuses_odd_notes(call)));
    job.try_to("run --batch-api")
        .exits(3, &["waiting for 2 rows in 1 batch job of anthropic:other"]);
    batches.end(State::Completed, done);
    assert!(!job.ok("run --batch-api").stderr.contains("does not use"));
    job.assert_each_has_its_own_answer(6);
}

#[test]
fn a_run_of_refusals_does_not_stop_a_model_that_answers_other_rows() {
    let job = Labelling::new("openai", 130, 1, "concurrency: 1");
    job.mock.script(|call| {
        if (1..=60).contains(&call.number) { call.finish(Finish::Refusal, "") } else { sound(call) }
    });
    assert_eq!(job.run("")["label"]["failed"], 60);
}

#[test]
fn a_cost_names_every_model_that_answered() {
    let job = Labelling::new("openai", 3, 1, PRICE);
    job.mock.script(refuses_odd_notes);
    name_fallback(&job, "anthropic:other");
    job.edit("pipeline.yaml", "nodes:", "nodes:\n  cost: {op: model_cost, over: label}");
    job.ok("run cost");
    assert_eq!(job.column("cost", "model"), json!(["openai:m + anthropic:other"]));
}
