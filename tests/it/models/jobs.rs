//! `--batch-api`.

use std::process::Stdio;

use serde_json::json;

use super::{Labelling, answer, sound};
use crate::mock::{Batches, Call, Finish, PROVIDERS, Reply, State};
use crate::support::notes;

const SETTINGS: &str = "price: {input: 2, output: 10}, bucket: 'gs://bucket/jobs'";

/// Live requests are answered too.
pub fn untried(provider: &str, rows: usize, batch: usize) -> (Labelling, Batches) {
    let (mut job, batches) = (Labelling::new(provider, rows, batch, SETTINGS), Batches::default());
    job.set("STORAGE_EMULATOR_HOST", &job.mock.url.clone());
    serve(&job, &batches, |_| None);
    (job, batches)
}

/// Has each node make the live request that precedes its first job, on a row of its own.
fn probe(job: &Labelling) {
    let rows = job.read("in.jsonl");
    job.write("in.jsonl", r#"{"id": "first", "text": "a first try"}"#);
    job.run("--batch-api");
    job.write("in.jsonl", rows);
    job.mock.take();
}

fn with_services(provider: &str, rows: usize, batch: usize) -> (Labelling, Batches) {
    let (job, batches) = untried(provider, rows, batch);
    probe(&job);
    (job, batches)
}

/// `instead` may take a call's place, after the service has acted on it.
pub fn serve(job: &Labelling, batches: &Batches, instead: fn(&Call) -> Option<Reply>) {
    let batches = batches.clone();
    job.mock.script(move |call| {
        let reply = if call.provider().is_empty() { batches.serve(call) } else { sound(call) };
        instead(call).unwrap_or(reply)
    });
}

pub fn done(call: &Call) -> Option<Reply> {
    Some(sound(call))
}

pub fn live_rows(job: &Labelling) -> usize {
    job.mock.take().iter().filter(|it| !it.provider().is_empty()).map(|it| it.texts().len()).sum()
}

#[test]
fn a_job_is_submitted_once_and_gives_the_records_of_a_live_run_at_half_the_price() {
    for (provider, batch) in PROVIDERS.into_iter().flat_map(|it| [(it, 1), (it, 4)]) {
        let (job, batches) = with_services(provider, 10, batch);
        for arguments in ["run --batch-api", "run --batch-api", "run", "run --offline"] {
            job.try_to(arguments).exits(3, &["waiting for 10 rows in 1 batch job", "--wait"]);
        }
        assert_eq!(job.ok("plan --json").json()["nodes"]["label"]["requests"], 0);
        batches.end(State::Completed, done);
        let label = job.run("--set batch=3")["label"].take();
        let [input, output, cost] =
            ["input_tokens", "output_tokens", "cost_usd"].map(|it| label[it].as_f64().unwrap());
        assert!(cost > 0.0 && (cost - (input + 5.0 * output) / 1e6).abs() < 1e-12);
        assert_eq!((batches.sizes(), live_rows(&job)), (vec![10], 0), "{provider}");
        job.ok("why 3 --raw").prints(&["batch job", "Label the notes."]);
        assert_eq!(job.requests("--batch-api"), 0);

        let live = Labelling::new(
            provider,
            10,
            batch,
            &format!("{SETTINGS}, endpoint: '{}'", job.mock.url.trim_start_matches("http://")),
        );
        live.run("");
        assert_eq!(job.read("out/labelled.jsonl"), live.read("out/labelled.jsonl"));
    }
}

#[test]
fn the_finished_answers_of_an_expired_or_cancelled_job_are_taken() {
    for (provider, state) in
        PROVIDERS.into_iter().flat_map(|it| [(it, State::Expired), (it, State::Cancelled)])
    {
        let (job, batches) = with_services(provider, 10, 2);
        job.try_to("run --batch-api").exits(3, &[]);
        batches.end(state, |call| done(call).filter(|_| call.number < 3));
        job.try_to("run --batch-api").exits(3, &["has 3 of 5 results", "waiting for 4 rows"]);
        // As Gemini's do when they expire.
        batches.end(state, |_| None);
        job.run("");
        assert_eq!((batches.sizes(), live_rows(&job)), (vec![10, 4], 4), "{provider}");
        job.assert_each_has_its_own_answer(10);
    }
}

#[test]
fn a_failed_job_stops_the_run_with_its_cause_and_is_closed() {
    for provider in ["openai", "gemini", "vertex"] {
        let (job, batches) = with_services(provider, 3, 1);
        job.try_to("run --batch-api").exits(3, &[]);
        batches.end(State::Failed("invalid_model"), |_| None);
        job.try_to("run --batch-api").exits(1, &["it failed", "The job is at fault."]);
        assert_eq!(batches.sizes(), [3]);
        job.run("");
        assert_eq!(live_rows(&job), 3);
    }
}

#[test]
fn a_job_too_large_for_the_queue_goes_again_in_parts() {
    let (job, batches) = with_services("openai", 8, 1);
    job.try_to("run --batch-api").exits(3, &[]);
    batches.end(State::Failed("token_limit_exceeded"), |_| None);
    job.try_to("run --batch-api").exits(3, &["queue is full"]);
    job.try_to("run --batch-api").exits(3, &[]);
    batches.end(State::Completed, done);
    job.try_to("run --batch-api").exits(3, &[]);
    batches.end(State::Completed, done);
    job.run("--batch-api");
    assert_eq!(batches.sizes(), [8, 4, 4]);
}

#[test]
fn each_result_is_inspected_as_a_live_reply_is() {
    for provider in PROVIDERS {
        let (job, batches) = with_services(provider, 12, 4);
        let first = |call: &Call| match call.number {
            0 if call.texts().len() == 4 && call.has("note 0") => {
                Some(call.error(500, "api_error", "Oops."))
            }
            _ if call.has("note 9") => Some(call.finish(Finish::Refusal, "")),
            _ => Some(call.reply(call.items(|text| {
                if text == "note 5" { json!({"tone": "odd", "echo": text}) } else { answer(text) }
            }))),
        };
        job.try_to("run --batch-api").exits(3, &[]);
        batches.end(State::Completed, first);
        while job.try_to("run --batch-api").code == Some(3) {
            batches.end(State::Completed, |call| {
                if call.has("note 0") { done(call) } else { first(call) }
            });
        }
        job.assert_each_has_its_own_answer(10);
        let failures = job.failures();
        assert!(
            failures["5"].as_str().unwrap().starts_with("invalid")
                && failures["9"].as_str().unwrap().starts_with("refused")
        );
        let asked: Vec<Vec<String>> =
            batches.desk().jobs.iter().flat_map(|it| &it.requests).map(|it| it.1.texts()).collect();
        let times = |texts: &[&str]| asked.iter().filter(|it| *it == texts).count();
        assert_eq!(
            [
                times(&["note 5"]),
                times(&["note 9"]),
                asked.iter().flatten().filter(|it| *it == "note 4").count()
            ],
            [2, 1, 1]
        );

        job.try_to("run --batch-api --retry label").exits(3, &["waiting for 2 rows"]);
        batches.end(State::Completed, done);
        job.run("");
        job.assert_each_has_its_own_answer(12);
    }
}

#[test]
fn a_fault_of_the_account_in_a_result_keeps_the_other_answers() {
    let (job, batches) = with_services("anthropic", 4, 1);
    job.try_to("run --batch-api").exits(3, &[]);
    batches.end(State::Completed, |call| {
        if call.number == 0 { Some(call.error(402, "billing_error", "Pay.")) } else { done(call) }
    });
    job.try_to("run --batch-api").exits(3, &["credit"]);
    job.run("");
    assert_eq!((batches.sizes(), live_rows(&job)), (vec![4], 1));
}

#[test]
fn gemini_answers_under_the_wrong_key_reach_their_own_rows() {
    let (job, batches) = with_services("gemini", 6, 1);
    job.try_to("run --batch-api").exits(3, &[]);
    batches.end(State::Completed, done);
    batches.desk().jobs[0].results.rotate_left(1);
    batches.desk().is_as_in_guide = true;
    job.run("--batch-api");
    job.assert_each_has_its_own_answer(6);
}

#[test]
fn a_submission_whose_reply_was_lost_is_found_and_not_repeated() {
    for provider in PROVIDERS {
        let (job, batches) = with_services(provider, 3, 1);
        serve(&job, &batches, |call| {
            Batches::is_creation(call).then(|| Reply::new(200, "{}").after(60_000))
        });
        let mut run = job.command("run --batch-api").stderr(Stdio::null()).spawn().unwrap();
        while batches.sizes().is_empty() {
            assert!(run.try_wait().unwrap().is_none());
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        run.kill().unwrap();
        run.wait().unwrap();

        // Later jobs of others push ours off the list's first page.
        serve(&job, &batches, |_| None);
        let (mut other, _) = untried(provider, 5, 1);
        other.project.variables = job.variables.clone();
        probe(&other);
        other.try_to("run --batch-api").exits(3, &[]);
        let words =
            if provider == "anthropic" { "may be msgbatch_0" } else { "waiting for 3 rows" };
        job.try_to("run --batch-api").exits(3, &[words]);
        batches.end(State::Completed, done);
        job.run("--batch-api");
        assert_eq!(batches.sizes(), [3, 5], "{provider}");
        job.assert_each_has_its_own_answer(3);
    }
}

#[test]
fn a_submission_that_cannot_be_identified_says_what_to_check() {
    let (job, batches) = with_services("openai", 3, 1);
    serve(&job, &batches, |call| {
        call.path
            .starts_with("/v1/batches")
            .then(|| Reply::new(if call.raw.is_empty() { 403 } else { 502 }, "No."))
    });
    job.try_to("run --batch-api").exits(3, &["may have arrived"]);
    let said = job
        .try_to("run")
        .exits(3, &["3 requests was sent to openai:m", "cannot be listed", "console"])
        .stderr;
    assert_eq!((batches.sizes(), live_rows(&job)), (vec![3], 0));
    let name = said.split("--forget-job ").nth(1).unwrap().split('`').next().unwrap();
    job.try_to("run --forget-job other").exits(2, &[name]);
    job.run(&format!("--forget-job {name}"));
    assert_eq!(live_rows(&job), 3);
}

#[test]
fn a_submission_that_never_arrived_or_was_refused_goes_again() {
    for status in [0, 429] {
        let (job, batches) = with_services("anthropic", 3, 1);
        job.mock.script(move |_| Reply::new(status, ""));
        job.try_to("run --batch-api").exits(3, &["cannot submit"]);
        serve(&job, &batches, |_| None);
        job.try_to("run --batch-api").exits(3, &["submitted 3 requests"]);
        assert_eq!(batches.sizes(), [3]);
    }
    let job = Labelling::new("openai", 2, 1, "");
    job.mock.script(|call| {
        if call.provider().is_empty() { Reply::new(404, "File Not Found") } else { sound(call) }
    });
    job.try_to("run --batch-api").exits(1, &["no batch service"]);
}

#[test]
fn open_jobs_count_against_the_budget_and_their_rows_are_not_sent_live() {
    let (job, batches) = with_services("openai", 4, 1);
    job.try_to("run --batch-api --budget 0.05").exits(3, &["waiting for 4 rows", "at most"]);
    job.write("in.jsonl", notes(6));
    job.try_to("run --batch-api --budget 0.05").exits(3, &["the budget of $0.050 is reached"]);
    job.try_to("run --budget 0.05").exits(3, &["the budget"]);
    assert_eq!((batches.sizes(), live_rows(&job)), (vec![4], 0));
    job.try_to("run").exits(3, &["waiting for 4 rows"]);
    assert_eq!(live_rows(&job), 2);

    job.write("system.md", "Another prompt.");
    job.ok("run").exits(0, &["that this run does not use"]);
}

#[test]
fn wait_polls_and_independent_nodes_have_their_jobs_side_by_side() {
    let (job, batches) = with_services("anthropic", 4, 2);
    job.add_nodes(
        "  other: {op: model, over: notes, model: 'anthropic:m', prompt: prompt.j2, schema: schema.json, pass: other}
  after: {op: model, over: label, model: 'anthropic:m', prompt: prompt.j2, schema: schema.json, pass: after}", );
    probe(&job);
    let mut run = job
        .command("run --batch-api --wait --json")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    for jobs in [2, 3] {
        while batches.sizes().len() < jobs {
            assert!(run.try_wait().unwrap().is_none());
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        batches.end(State::Completed, done);
    }
    let nodes =
        crate::support::Ran::from(run.wait_with_output().unwrap()).exits(0, &[]).json()["nodes"]
            .take();
    assert_eq!(
        [&nodes["notes"]["shards_run"], &nodes["label"]["requests"], &nodes["after"]["requests"]],
        [1, 2, 4]
    );
}

#[test]
fn waiting_ends_when_jobs_keep_coming_to_nothing() {
    let (job, batches) = with_services("openai", 2, 1);
    let mut run = job.command("run --batch-api --wait").stderr(Stdio::piped()).spawn().unwrap();
    while run.try_wait().unwrap().is_none() {
        batches.end(State::Expired, |_| None);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    crate::support::Ran::from(run.wait_with_output().unwrap()).exits(3, &["3 batch jobs in a row"]);
}

/// Runs with `--wait`, ending each job at once, and gives the exit status.
fn wait_out(
    job: &Labelling,
    batches: &Batches,
    arguments: &str,
    result: fn(&Call) -> Option<Reply>,
) -> Option<i32> {
    let mut run = job
        .command(&format!("run --batch-api --wait {arguments}"))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while run.try_wait().unwrap().is_none() && batches.sizes().len() < 9 {
        std::thread::sleep(std::time::Duration::from_millis(300));
        batches.end(State::Completed, result);
    }
    run.kill().unwrap();
    run.wait().unwrap().code()
}

#[test]
fn a_retry_is_paid_for_once_and_waited_for() {
    let (job, batches) = with_services("openai", 2, 1);
    job.write("other.j2", "Other {{ notes.text }}");
    job.add_nodes("  other: {op: model, over: notes, model: 'openai:m', system: system.md, prompt: other.j2, schema: schema.json, max_failed: 1}");
    probe(&job);
    let refuses = |call: &Call| {
        if call.has("Other note 1") { Some(call.finish(Finish::Refusal, "")) } else { done(call) }
    };
    assert_eq!(wait_out(&job, &batches, "--retry other", refuses), Some(0));
    assert_eq!(batches.sizes(), [2, 2]);
    job.try_to("run --batch-api --retry other").exits(3, &[]);
    assert_eq!((wait_out(&job, &batches, "", done), job.rows("other").len()), (Some(0), 2));
}

#[test]
fn a_later_nodes_job_holds_the_budget_only_until_it_ends() {
    let (job, batches) = with_services("openai", 4, 1);
    job.add_nodes("  after: {op: model, over: label, model: 'openai:m', prompt: prompt.j2, schema: schema.json}");
    probe(&job);
    job.run("label");
    job.try_to("run --batch-api --budget 0.05").exits(3, &[]);
    job.write("in.jsonl", notes(5));
    let said = job.try_to("run label --batch-api --budget 0.05").exits(3, &["the budget"]).stderr;
    assert!(!said.contains("--forget-job"));
    assert_eq!(wait_out(&job, &batches, "--budget 0.05", done), Some(0));
    assert_eq!(batches.sizes(), [4, 1, 1]);
}

#[test]
fn a_small_context_or_one_bad_row_costs_the_others_nothing() {
    let (job, batches) = with_services("openai", 4, 4);
    let result = |call: &Call| match (call.limit(), call.has("note 3")) {
        (8000.., _) => Some(call.error(
            400,
            "context_length_exceeded",
            "The context length is 8192; 16000 in the completion.",
        )),
        (_, true) => Some(call.error(500, "", "Oops.")),
        _ => done(call),
    };
    assert_eq!(wait_out(&job, &batches, "", result), Some(3));
    job.run("");
    assert_eq!(live_rows(&job), 1);
    job.assert_each_has_its_own_answer(4);
}

#[test]
fn an_unreadable_line_costs_only_its_own_request() {
    let (job, batches) = with_services("anthropic", 3, 1);
    job.try_to("run --batch-api").exits(3, &[]);
    batches.end(State::Completed, done);
    let with_results = |edit: fn(&str) -> String| {
        let batches = batches.clone();
        job.mock.script(move |call| match (call.provider(), batches.serve(call)) {
            ("", reply) => reply.body.as_str().map(|it| Reply::new(200, edit(it))).unwrap_or(reply),
            _ => sound(call),
        });
    };
    with_results(|lines| lines[..lines.len() - 30].into());
    job.try_to("run --wait").exits(3, &["middle of a line", "--forget-job"]);
    with_results(|lines| lines.replacen("Hm.", "\\ud83d", 1));
    job.run("");
    assert_eq!(live_rows(&job), 1);
}
