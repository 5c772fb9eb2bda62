//! The live request before a batch job, and a queue that is too small for one.

use super::jobs::{done, live_rows, serve, untried};
use super::{answer, sound};
use crate::mock::{Batches, Finish, PROVIDERS, State};
use crate::support::notes;

#[test]
fn one_live_request_precedes_the_first_job_and_its_answers_are_kept() {
    for provider in PROVIDERS {
        let (job, batches) = untried(provider, 10, 2);
        job.try_to("run --batch-api").exits(3, &["waiting for 8 rows"]);
        batches.end(State::Completed, done);
        job.run("--batch-api");
        job.assert_each_has_its_own_answer(10);
        job.write("in.jsonl", notes(14));
        job.try_to("run --batch-api").exits(3, &["waiting for 4 rows"]);
        assert_eq!((batches.sizes(), live_rows(&job)), (vec![8, 4], 2));
    }
}

#[test]
fn a_wrong_schema_or_limit_costs_one_request_and_no_job() {
    let (job, batches) = untried("openai", 10, 1);
    serve(&job, &batches, |call| Some(call.error(400, "", "Invalid schema.")));
    job.try_to("run --batch-api").exits(1, &["Invalid schema."]);
    assert_eq!(job.mock.take().len(), 1);

    job.edit("pipeline.yaml", "price:", "max_output_tokens: 50, price:");
    serve(&job, &batches, |call| Some(call.billed(Finish::CutOff, "", 50)));
    job.try_to("run --batch-api")
        .exits(1, &["no batch job was submitted", "raise `max_output_tokens`"]);
    assert_eq!((job.mock.take().len(), batches.sizes()), (1, vec![]));
}

#[test]
fn a_job_takes_the_limit_that_the_live_request_found() {
    for (budget, least) in [("", 16_384), ("--budget 0.7", 9000)] {
        let (job, batches) = untried("openai", 10, 1);
        serve(&job, &batches, |call| match call.provider() {
            "" => None,
            _ if call.limit() > 16_384 => Some(call.error(400, "", "max_tokens is at most 16384.")),
            _ if call.has("note 0") => Some(call.finish(Finish::Refusal, "")),
            _ if call.limit() < 3000 => Some(call.billed(Finish::CutOff, "", call.limit())),
            _ => Some(call.billed(Finish::Stop, &call.text_of(call.items(answer)), 3000)),
        });
        job.try_to(&format!("run --batch-api {budget}")).exits(3, &["waiting for 8 rows"]);
        let desk = batches.desk();
        assert!(desk.jobs[0].requests.iter().all(|it| (least..=16_384).contains(&it.1.limit())));
    }
}

#[test]
fn work_that_geminis_queue_refuses_goes_in_parts() {
    let (job, batches) = untried("gemini", 10, 1);
    let service = batches.clone();
    job.mock.script(move |call| {
        let jobs = service.desk().jobs.iter().filter(|it| it.state == State::Running).count();
        let is_too_much = jobs > 0 || call.raw.matches("\"metadata\"").count() > 4;
        match call.provider() {
            "" if Batches::is_creation(call) && is_too_much => {
                call.error(429, "RESOURCE_EXHAUSTED", "Quota.")
            }
            "" => service.serve(call),
            _ => sound(call),
        }
    });
    for requests in [4, 4, 1] {
        job.try_to("run --batch-api").exits(3, &[&format!("submitted {requests} request")]);
        batches.end(State::Completed, done);
    }
    job.run("--batch-api");
    job.assert_each_has_its_own_answer(10);
}

#[test]
fn a_nullable_property_reaches_a_gemini_job_in_its_dialect() {
    let (job, batches) = untried("gemini", 2, 1);
    job.edit("schema.json", r#""required": ["tone", "echo"]"#, r#""required": ["echo"]"#);
    job.try_to("run --batch-api").exits(3, &[]);
    let tone = batches.desk().jobs[0].requests[0].1.schema()["properties"]["tone"].clone();
    assert_eq!(
        tone,
        serde_json::json!({"nullable": true, "type": "STRING", "enum": ["calm", "loud"]})
    );
}

#[test]
fn a_job_takes_the_limit_that_fitted_the_context() {
    let (job, batches) = untried("openai", 3, 1);
    serve(&job, &batches, |call| {
        let overflows = !call.provider().is_empty() && call.limit() > 8100;
        overflows.then(|| {
            call.error(400, "", "The context length is 8192, less than is in the completion.")
        })
    });
    job.try_to("run --batch-api").exits(3, &[]);
    assert_eq!(batches.desk().jobs[0].requests[0].1.limit(), 8000);
}

#[test]
fn a_job_reserves_for_reasoning_that_the_limit_does_not_bound() {
    let (job, batches) = untried("openai", 100, 1);
    job.edit("pipeline.yaml", "price:", "max_output_tokens: 500, price:");
    serve(&job, &batches, |call| {
        (!call.provider().is_empty()).then(|| sound(call).with("usage.total_tokens", 5000))
    });
    job.try_to("run --batch-api --budget 1").exits(3, &["budget"]);
    assert!((10..=38).contains(&batches.sizes()[0]), "each costs 2.5 cents");
}
