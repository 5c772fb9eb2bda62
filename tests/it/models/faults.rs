//! Providers misbehave.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Labelling, sound};
use crate::mock::{Call, Finish, PROVIDERS, Reply};

type Fault = fn(&Call) -> Reply;

fn quota(call: &Call, id: &str, delay: &str) -> Reply {
    let details = json!([
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": id}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]);
    let message = "You exceeded your current quota, please check your plan and billing details.";
    call.error(429, "RESOURCE_EXHAUSTED", message).with("error.details", details)
}

/// Runs each case for the providers that it names, or for all, side by side since they wait.
fn for_each_provider<T: Copy + Send>(cases: &[(&'static str, T)], test: impl Fn(&str, T) + Sync) {
    std::thread::scope(|scope| {
        for &(named, case) in cases {
            let (providers, test) = (
                PROVIDERS.into_iter().filter(move |it| named.is_empty() || named.contains(it)),
                &test,
            );
            scope.spawn(move || providers.for_each(|provider| test(provider, case)));
        }
    });
}

#[test]
fn what_passes_is_tried_again_after_the_servers_own_delay() {
    let cases: [(&str, (Fault, u64)); 15] = [
        ("openai", (|c| c.finish(Finish::Other("abort"), "{"), 500)),
        ("gemini", (|_| Reply::new(200, json!({"usageMetadata": {"promptTokenCount": 9}})), 500)),
        ("", (|c| c.error(500, "api_error", "Oops."), 500)),
        ("", (|c| c.error(503, "server_is_overloaded", "Busy."), 500)),
        ("", (|c| c.error(408, "timeout", "Slow."), 500)),
        ("", (|_| Reply::new(502, "<html>Bad Gateway</html>"), 500)),
        ("", (|_| Reply::new(200, "<html>Sign in to the network</html>"), 500)),
        ("", (|_| Reply::new(0, ""), 500)),
        (
            "openai anthropic",
            (
                |c| c.error(429, "rate_limit_exceeded", "Slow down.").header("retry-after", "2"),
                2000,
            ),
        ),
        (
            "openai anthropic",
            (|c| c.error(400, "odd", "Again.").header("x-should-retry", "true"), 500),
        ),
        (
            "openai",
            (
                |c| {
                    c.error(429, "slow_down", "")
                        .header("retry-after-ms", "1200")
                        .header("retry-after", "900")
                },
                1200,
            ),
        ),
        (
            "openai",
            (
                |c| {
                    c.error(429, "slow_down", "").header(
                        "retry-after",
                        &httpdate::fmt_http_date(
                            std::time::SystemTime::now() + Duration::from_secs(3),
                        ),
                    )
                },
                1500,
            ),
        ),
        ("anthropic", (|c| c.error(529, "overloaded_error", "Overloaded"), 500)),
        (
            "anthropic",
            (
                |c| {
                    c.error(429, "rate_limit_error", "")
                        .with("error.details.error_code", "ramp_limit_exceeded")
                },
                500,
            ),
        ),
        (
            "gemini vertex",
            (|c| quota(c, "GenerateRequestsPerMinutePerProjectPerModel", "1.5s"), 1500),
        ),
    ];
    for_each_provider(&cases, |provider, (fault, least)| {
        let job = Labelling::new(provider, 2, 2, "");
        job.mock.script(move |call| if call.number == 0 { fault(call) } else { sound(call) });
        job.ok("run").exits(0, &["trying again"]);
        let calls = job.mock.take();
        assert_eq!(calls.len(), 2);
        assert!(calls[1].at - calls[0].at >= Duration::from_millis(least));
        job.assert_each_has_its_own_answer(2);
    });
}

#[test]
fn a_fault_of_the_account_or_the_request_stops_the_run_at_once_and_is_not_stored() {
    let cases: [(&str, (Fault, i32, &str)); 19] = [
        (
            "vertex",
            (
                |c| {
                    c.error(
                        403,
                        "PERMISSION_DENIED",
                        "The API has not been used in project 1 before or it is disabled.",
                    )
                },
                1,
                "check its permissions",
            ),
        ),
        (
            "",
            (|c| c.error(401, "authentication_error", "Wrong key."), 1, "does not accept the key"),
        ),
        ("", (|c| c.error(403, "permission_error", "Not yours."), 1, "Not yours.")),
        ("", (|c| c.error(404, "not_found_error", "No model m."), 1, "no such model")),
        ("", (|c| c.error(402, "billing_error", "Pay."), 3, "credit")),
        ("", (|c| c.error(400, "invalid_request_error", "Invalid schema."), 1, "Invalid schema.")),
        (
            "openai anthropic",
            (
                |c| c.error(500, "api_error", "").header("x-should-retry", "false"),
                3,
                "not to try again",
            ),
        ),
        (
            "openai anthropic",
            (
                |c| c.error(429, "rate_limit_error", "").header("retry-after", "7200"),
                3,
                "wait of 7200 s",
            ),
        ),
        (
            "openai",
            (
                |c| {
                    c.error(429, "", "Quota.")
                        .with("error.code", Value::Null)
                        .with("error.type", "insufficient_quota")
                },
                3,
                "insufficient_quota",
            ),
        ),
        ("openai", (|c| c.error(429, "credit_balance_exhausted", ""), 3, "credit")),
        ("openai", (|c| c.error(429, "project_spend_limit_exceeded", ""), 3, "spending limit")),
        (
            "openai",
            (
                |c| c.error(400, "cyber_policy", "Flagged."),
                1,
                "usage policy: HTTP 400 cyber_policy",
            ),
        ),
        ("openai", (|c| c.error(429, "cyber_policy", "Flagged."), 1, "usage policy")),
        (
            "openai",
            (
                |c| c.error(400, "unsupported_value", "Only 1.").with("error.param", "temperature"),
                1,
                "Only 1.",
            ),
        ),
        (
            "anthropic",
            (
                |c| {
                    c.error(429, "rate_limit_error", "")
                        .with("error.details.error_code", "enforced_spend_limit_reached")
                },
                3,
                "spending limit",
            ),
        ),
        (
            "anthropic",
            (
                |c| c.error(400, "invalid_request_error", "Your credit balance is too low."),
                3,
                "too low",
            ),
        ),
        (
            "gemini vertex",
            (|c| quota(c, "GenerateRequestsPerDayPerProjectPerModel", "1s"), 3, "day's quota"),
        ),
        (
            "gemini",
            (
                |c| {
                    c.error(400, "INVALID_ARGUMENT", "")
                        .with("error.details", json!([{"reason": "API_KEY_INVALID"}]))
                },
                1,
                "check GEMINI_API_KEY",
            ),
        ),
        (
            "gemini vertex",
            (|c| c.finish(Finish::Other("PUP_LIMITED_DISABLED"), ""), 1, "usage policy"),
        ),
    ];
    for_each_provider(&cases, |provider, (fault, status, words)| {
        let job = Labelling::new(provider, 12, 2, "concurrency: 1");
        job.mock.script(move |call| if call.number < 2 { sound(call) } else { fault(call) });
        job.try_to("run").exits(status, &[words, &format!("{provider}:m")]);
        assert_eq!(job.mock.take().len(), 3, "{provider}: {words}");
        assert!(!job.path("out").exists());
        job.mock.script(sound);
        assert_eq!(job.requests(""), 4);
        job.assert_each_has_its_own_answer(12);
    });
}

#[test]
fn a_rejection_of_every_request_fails_no_row() {
    for rows in [2, 500] {
        let job = Labelling::new("anthropic", rows, 4, "concurrency: 1");
        job.mock
            .script(|call| call.error(400, "invalid_request_error", "A cause of some new kind."));
        job.try_to("run").exits(1, &["rejects the request", "some new kind"]);
        assert!(job.mock.take().len() < 20);
        job.mock.script(sound);
        job.run("");
        job.assert_each_has_its_own_answer(rows);
    }
}

#[test]
fn an_outage_exits_3_and_the_next_run_resumes() {
    for_each_provider(&[("", ())], |provider, ()| {
        let job = Labelling::new(provider, 200, 2, "retries: 1, concurrency: 2");
        job.mock.script(|call| {
            if call.number < 10 { sound(call) } else { call.error(500, "api_error", "Down.") }
        });
        job.try_to("run").exits(3, &["failed 2 times", "Down.", "resume"]);
        assert!(job.mock.take().len() < 30);
        assert!(!job.path("out").exists());
        job.mock.script(sound);
        assert_eq!(job.requests(""), 90);
    });
}

#[test]
fn a_server_that_is_not_there_exits_3() {
    let mut job = Labelling::new("openai", 2, 1, "retries: 0, price: {input: 1, output: 1}");
    // A socket that is bound and connected elsewhere keeps its port, and accepts nothing.
    let holder = std::net::TcpStream::connect(job.mock.url.trim_start_matches("http://")).unwrap();
    job.set("OPENAI_BASE_URL", &format!("http://{}/v1", holder.local_addr().unwrap()));
    let report = job.try_to("run --json").exits(3, &["refused"]).json();
    assert_eq!(report["unconfirmed_usd"], 0.0);
}

#[test]
fn a_row_that_is_rejected_twice_fails_even_as_the_only_new_one() {
    let job = Labelling::new("openai", 4, 1, "concurrency: 1");
    job.mock.script(|call| {
        if call.number == 1 || call.has("note 4") {
            call.error(400, "", "Bad Request")
        } else {
            sound(call)
        }
    });
    job.run("");
    job.assert_each_has_its_own_answer(4);
    job.write("in.jsonl", crate::support::notes(5));
    job.ok("run").exits(0, &["1 of 5 rows failed", "rejected: HTTP 400"]);
}

#[test]
fn one_row_that_fills_the_context_takes_no_room_from_the_others() {
    let job = Labelling::new("openai", 20, 1, "concurrency: 1");
    job.mock.script(|call| match (call.has("note 1"), call.limit()) {
  (true, _) => call.error(400, "", "The maximum context length is 8192 tokens: 9000 in the messages, 1000 in the completion."),
  (_, ..1500) => call.finish(Finish::CutOff, ""),
  _ => sound(call),
 });
    job.ok("run").exits(0, &["1 of 20 rows failed", "too-large"]);
}

#[test]
fn requests_in_flight_are_kept_when_the_credit_runs_out() {
    let job = Labelling::new("openai", 4, 1, "concurrency: 3");
    job.mock.script(|call| match call.number {
        0 => sound(call),
        3 => call.error(429, "insufficient_quota", ""),
        _ => sound(call).after(5500),
    });
    job.try_to("run").exits(3, &["waiting for 2 requests"]);
    job.mock.script(sound);
    assert_eq!(job.requests(""), 1);
}

#[test]
fn a_request_that_hangs_times_out_and_a_slow_batch_is_split() {
    let job = Labelling::new("openai", 4, 4, "timeout: 1");
    job.mock.script(|call| sound(call).after(if call.texts().len() > 2 { 30_000 } else { 0 }));
    job.ok("run").exits(0, &["timed out"]);
    assert_eq!(job.mock.take_sizes()[..3], [4, 4, 2]);
    job.assert_each_has_its_own_answer(4);
}

#[test]
fn throttling_slows_the_run_down_and_it_speeds_up_again() {
    let job = Labelling::new("openai", 150, 1, "concurrency: 8, retries: 24");
    job.mock.script(|call| match call.number {
        17..41 => call.error(429, "slow_down", "").header("retry-after-ms", "20").after(60),
        _ => sound(call).after(60),
    });
    job.run("");
    let calls = job.mock.take();
    let busiest = |calls: &[Call]| calls.iter().map(|it| it.in_flight).max().unwrap();
    assert_eq!([busiest(&calls[..17]), busiest(&calls[38..42]), busiest(&calls[130..])], [8, 1, 8]);
    job.assert_each_has_its_own_answer(150);
}

#[test]
fn an_endless_reply_is_refused() {
    let job = Labelling::new("openai", 1, 1, "retries: 0");
    job.mock.script(|_| Reply::new(200, " ".repeat(17 << 20)));
    job.try_to("run").exits(3, &["larger than 16 MiB"]);
}

#[test]
fn the_output_limit_takes_the_name_and_size_that_the_server_accepts() {
    let job = Labelling::new("openai", 300, 100, "concurrency: 1");
    job.mock.script(|call| match (call.body.get("max_tokens"), call.limit()) {
        (Some(_), _) => call
            .error(
                400,
                "unsupported_parameter",
                "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.",
            )
            .with("error.param", "max_tokens"),
        (_, 8193..) => call
            .error(400, "invalid_value", "max_tokens is too large: at most 8192.")
            .with("error.param", "max_tokens"),
        _ => sound(call),
    });
    assert_eq!(job.requests(""), 5);
    job.assert_each_has_its_own_answer(300);
}
