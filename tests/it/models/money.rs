//! Estimates, the budget, the summary and trials.

use serde_json::{Value, json};

use super::{Labelling, answer, sound};
use crate::mock::{Call, Finish, PROVIDERS};
use crate::support::{files_in, notes};

const PRICE: &str = "price: {input: 2, output: 10}";

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() < 1e-9, "{found} is not {expected}");
}

/// The cost of calls that each used its whole output limit.
fn worst_cost(calls: &[Call]) -> f64 {
    calls.iter().map(|it| (it.tokens_in() * 2 + it.limit() * 10) as f64 / 1e6).sum()
}

#[test]
fn a_budget_is_never_exceeded_and_later_runs_finish_the_job() {
    for provider in PROVIDERS {
        let job = Labelling::new(provider, 90, 3, &format!("{PRICE}, concurrency: 16"));
        job.mock.script(|call| {
            call.billed(Finish::Stop, &call.text_of(call.items(answer)), call.limit()).after(20)
        });
        let (mut requests, mut runs, mut spent) = (0, 0, 0.0);
        while !job.path("out").exists() {
            runs += 1;
            let budget = 0.2 * f64::from(runs);
            let ran = job.try_to(&format!("run --json --budget {budget}"));
            let calls = job.mock.take();
            (requests, spent) = (requests + calls.len(), spent + worst_cost(&calls));
            assert!(!calls.is_empty() && spent <= budget, "{provider} spent {spent}");
            assert_near(&ran.json()["cost_usd"], worst_cost(&calls));
            if !job.path("out").exists() {
                ran.exits(3, &["is reached", "spent: "]);
                job.try_to(&format!("run --budget {budget}")).exits(3, &["higher --budget"]);
                assert!(job.mock.take().is_empty(), "{provider} spent more at the same cap");
            }
        }
        assert!(runs > 2);
        assert_eq!(requests, 30);
        job.assert_each_has_its_own_answer(90);
    }
}

#[test]
fn a_reservation_that_was_not_used_is_freed_and_one_budget_spans_the_nodes() {
    let job = Labelling::new("openai", 100, 1, PRICE);
    job.add_nodes("  second: {op: model, over: label, model: 'openai:m', prompt: prompt.j2, schema: schema.json}");
    let report = job.try_to("run --json --budget 0.08").exits(3, &["second: the budget"]).json();
    assert_eq!(report["nodes"]["label"]["requests"], 100);
    assert!((0.05..=0.08).contains(&report["cost_usd"].as_f64().unwrap()));
}

#[test]
fn a_request_of_unknown_cost_keeps_its_reservation() {
    let hangs = |call: &Call| sound(call).after(20_000);
    let reports_no_usage = |call: &Call| sound(call).with("usage", Value::Null);
    let reports_zeros = |call: &Call| {
        sound(call).with("usage", json!({"prompt_tokens": 0, "completion_tokens": 0}))
    };
    for script in [hangs, reports_no_usage, reports_zeros] {
        let job = Labelling::new(
            "openai",
            50,
            1,
            &format!("{PRICE}, timeout: 0.5, max_output_tokens: 1000"),
        );
        job.mock.script(script);
        let report =
            job.try_to("run --json --budget 0.04").exits(3, &["budget", "not reported"]).json();
        assert_eq!((job.mock.take().len(), &report["cost_usd"]), (3, &json!(0.0)));
        assert!((0.03..=0.04).contains(&report["unconfirmed_usd"].as_f64().unwrap()));
    }
}

#[test]
fn a_small_budget_does_not_buy_the_same_cut_off_reply_twice() {
    let job = Labelling::new("openai", 3, 1, PRICE);
    job.mock.script(|call| match call.limit() {
        ..3000 => call.billed(Finish::CutOff, "", call.limit()),
        _ => call.billed(Finish::Stop, &call.text_of(call.items(answer)), 2999),
    });
    job.try_to("run --budget 0.1").exits(3, &["budget"]);
    assert_eq!([job.mock.take().len(), job.requests("--budget 0.3")], [1, 3]);
}

#[test]
fn the_budget_holds_where_the_limit_does_not_bound_reasoning() {
    let job = Labelling::new("openai", 40, 1, &format!("{PRICE}, max_output_tokens: 100"));
    // The first reply outlasts the head start that a run gives its first request.
    job.mock.script(|call| {
        let reply = sound(call).with("usage.total_tokens", call.tokens_in() + 20_000);
        reply.after(if call.number == 0 { 1200 } else { 0 })
    });
    let mut billed = 0.0;
    for budget in [1.0, 2.0] {
        let report =
            job.try_to(&format!("run --json --budget {budget}")).exits(3, &["budget"]).json();
        let cost: f64 =
            job.mock.take().iter().map(|it| (it.tokens_in() * 2 + 200_000) as f64 / 1e6).sum();
        billed += cost;
        assert_near(&report["cost_usd"], cost);
        assert!((budget / 2.0..=budget).contains(&billed), "{billed}");
    }
}

#[test]
fn requests_go_alone_once_reasoning_is_counted_outside_the_completion() {
    let job = Labelling::new("openai", 12, 1, PRICE);
    job.mock
        .script(|call| sound(call).with("usage.total_tokens", call.tokens_in() + 500).after(30));
    job.run("--budget 2");
    assert!(job.mock.take().iter().all(|it| it.in_flight == 1));
}

#[test]
fn a_cache_write_costs_a_quarter_more_unless_it_has_a_price() {
    for (price, usd) in [("", 2.5), (", cache_write: 2", 2.0)] {
        let job = Labelling::new("openai", 1, 1, &format!("price: {{input: 2, output: 0{price}}}"));
        job.mock.script(|call| {
            let reply = sound(call).with("usage.prompt_tokens", 100);
            reply.with("usage.prompt_tokens_details.cache_write_tokens", 100)
        });
        assert_near(&job.run("")["label"]["cost_usd"], usd / 1e4);
    }
}

#[test]
fn a_budget_needs_a_price_and_room_for_one_row() {
    let job = Labelling::new("openai", 50, 50, PRICE);
    job.try_to("run --budget 5 --set model=openai:n")
        .exits(2, &["openai:n has no price", "it now lists openai:m"]);
    job.try_to("run --budget 0").exits(3, &["the next request could cost"]);
    for typed in ["-1", "nan", "inf", "five"] {
        job.try_to(&format!("run --budget {typed}")).exits(2, &["dollars"]);
    }
    assert_eq!(job.mock.connections(), 0);
    job.try_to("run --budget $0.03").exits(3, &[]);
    assert!(job.mock.take_sizes()[0] < 50);
}

#[test]
fn each_providers_usage_is_priced_by_its_own_rules() {
    // 600 fresh, 300 cached and 100 written tokens in, and 50 out.
    for (provider, field, usage, expected) in [
        (
            "openai",
            "usage",
            json!({"prompt_tokens": 1000, "completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 20}, "prompt_tokens_details": {"cached_tokens": 300, "cache_write_tokens": 100}}),
            2150.0,
        ),
        (
            "anthropic",
            "usage",
            json!({"input_tokens": 600, "cache_read_input_tokens": 300, "cache_creation_input_tokens": 100, "output_tokens": 50}),
            2150.0,
        ),
        (
            "gemini",
            "usageMetadata",
            json!({"promptTokenCount": 1000, "cachedContentTokenCount": 300, "candidatesTokenCount": 30, "thoughtsTokenCount": 20}),
            2050.0,
        ),
    ] {
        let job = Labelling::new(
            provider,
            2,
            2,
            "price: {input: 2, output: 10, cached_input: 0.5, cache_write: 3}",
        );
        job.mock.script(move |call| sound(call).with(field, usage.clone()));
        let first = job
            .ok("run --json")
            .exits(0, &["label  2           1         1000       50", "spent: 1 request, $0.002"])
            .json();
        assert_near(&first["cost_usd"], expected / 1e6);
        assert_near(&first["saved_usd"], 0.0);
        assert_near(
            &job.ok("run --json").exits(0, &["2 rows from the cache, saving $0.002"]).json()["saved_usd"],
            expected / 1e6,
        );
        job.write("in.jsonl", notes(3));
        assert_near(&job.run("")["label"]["saved_usd"], expected / 1e6);
    }
}

#[test]
fn plan_counts_the_requests_and_learns_the_tokens_from_a_trial() {
    let job = Labelling::new("anthropic", 700, 20, PRICE);
    job.edit("pipeline.yaml", "    over: notes\n", "    over: notes\n    where: even.is\n");
    job.add_nodes("  even: {op: select, over: notes, columns: {is: notes.n is even}}");
    job.mock.script(|call| {
        call.billed(
            Finish::Stop,
            &call.text_of(call.items(answer)),
            100 * call.texts().len() as u64,
        )
    });
    let plan = || job.ok("plan --json").json()["nodes"]["label"].take();
    assert_eq!(
        [&plan()["requests"], &plan()["rows_asked"], &plan()["guesses"]],
        [&json!(18), &json!(350), &json!([])]
    );
    job.ok("plan --budget 0.01").prints(&["about 18 requests, $0.1", "more than the budget"]);
    assert_eq!(job.mock.connections(), 0);

    job.run("--limit 100");
    let (planned, ran) = (plan(), job.run("")["label"].take());
    for field in ["requests", "rows_asked", "rows_reused", "output_tokens", "shards_run"] {
        assert_eq!(planned[field], ran[field], "{field}");
    }
    assert!(
        (planned["cost_usd"].as_f64().unwrap() / ran["cost_usd"].as_f64().unwrap() - 1.0).abs()
            < 0.02
    );
}

#[test]
fn plan_says_where_it_guesses_and_runs_no_command() {
    let job = Labelling::new("openai", 40, 1, PRICE);
    job.write("tone.j2", "{{ tones._key }}");
    job.write("loud.j2", "{{ shout.text }}");
    job.add_nodes(
        "  second: {op: model, over: label, where: label.tone == 'loud', model: 'openai:m', prompt: prompt.j2, schema: schema.json}
  shout: {op: command, over: notes, run: ['false']}
  words: {op: explode, over: shout, items: shout.text | split}
  counts: {op: collect, over: words, into: notes, columns: {words: count}}
  tones: {op: collect, over: label, by: label.echo}
  fourth: {op: model, over: tones, model: 'openai:m', prompt: tone.j2, schema: schema.json}
  third: {op: model, over: counts, model: 'openai:m', prompt: loud.j2, schema: schema.json}",
    );
    let plan = |node: &str| job.ok("plan --json").json()["nodes"][node].take();
    assert_eq!(plan("second")["guesses"], json!([{"node": "label", "has_stand_in": false}]));
    assert_eq!(
        [&plan("second")["requests"], &plan("third")["requests"], &plan("fourth")["requests"]],
        [40, 40, 40]
    );
    job.ok("plan").prints(&["a guess: label has not run", "a guess: shout has not run"]);

    job.write(
        "rules.yaml",
        "inputs: {n: notes.n}\nanswer: {tone: \"'loud' if n < 2 else 'calm'\"}",
    );
    job.edit("pipeline.yaml", "max_failed: 0.5", "rules: rules.yaml");
    assert_eq!(plan("second")["requests"], 8);
    job.ok("plan").prints(&["rules stood in"]);

    job.run("label");
    assert_eq!([&plan("second")["requests"], &plan("second")["guesses"]], [&json!(4), &json!([])]);
    assert_eq!(job.requests("second"), 4);
}

#[test]
fn a_trial_is_stable_is_reused_and_replaces_nothing() {
    let job = Labelling::new("openai", 600, 1, "concurrency: 32");
    job.try_to("show label --trial").exits(1, &["run --limit"]);
    job.run("");
    let (outputs, story) = (files_in(&job.path("out")), job.ok("why 7").stdout);

    job.write("system.md", "A new prompt.");
    assert_eq!(job.ok("plan --json --limit 20").json()["nodes"]["label"]["requests"], 20);
    assert_eq!(job.requests("--limit 20"), 20);
    let sample = job.column("label --trial", "_key");
    assert_eq!(job.read("cache/trial/labelled.jsonl").lines().count(), 20);
    assert_eq!((files_in(&job.path("out")), job.ok("why 7").stdout), (outputs, story));
    job.ok(&format!("why {} --trial --raw", sample[0].as_str().unwrap()))
        .prints(&["A new prompt."]);

    let reversed: Vec<String> = notes(600).lines().rev().map(str::to_owned).collect();
    job.write("in.jsonl", reversed.join("\n"));
    assert_eq!(job.requests("--limit 20"), 0);
    assert_eq!(job.requests("--limit 30"), 10);
    assert_eq!(job.requests(""), 570);
}

#[test]
fn a_trial_leaves_a_looked_up_source_whole() {
    let job = Labelling::new("openai", 50, 1, "");
    job.write("names.jsonl", notes(10));
    job.write("prompt.j2", "{{ notes.text }} {{ named.found }}");
    job.add_nodes("  names: {op: read, path: names.jsonl, key: id}\n  named: {op: lookup, over: notes, from: names, 'on': notes.n}");
    assert_eq!([job.requests("--limit 3"), job.requests("")], [3, 47]);
}

#[test]
fn only_a_finished_build_starts_the_budget_afresh() {
    let job = Labelling::new("openai", 30, 1, &format!("{PRICE}, max_output_tokens: 1000"));
    job.mock.script(|call| call.billed(Finish::Stop, &call.text_of(call.items(answer)), 1000));
    job.try_to("run --budget 0.1").exits(3, &["budget"]);
    let bought = job.mock.take().len();
    job.run("notes");
    let paid = job.read("pipeline.yaml");
    job.write("rules.yaml", "inputs: {text: notes.text}\nanswer: {echo: text, tone: \"'calm'\"}");
    job.edit("pipeline.yaml", "system: system.md", "rules: rules.yaml");
    job.run("--set model=rules");
    job.write("pipeline.yaml", paid);
    job.ok("plan --budget 0.1").prints(&["spent so far"]);
    job.remove(&["cache"]);
    job.try_to("run --budget 0.1").exits(3, &["budget"]);
    job.try_to("run --budget 0.05").exits(3, &["budget"]);
    assert_eq!(job.mock.take().len(), 0);
    assert_eq!(bought + job.requests("--budget 1"), 30);
    job.write("in.jsonl", notes(35));
    assert_eq!(job.requests("--budget 0.1"), 5);
}

#[test]
fn a_check_stops_the_run_before_each_paid_node_that_it_does_not_need() {
    let job = Labelling::new("openai", 3, 1, "");
    job.write("other.j2", "Other {{ notes.text }}");
    job.add_nodes(
        "  other: {op: model, over: notes, model: 'openai:m', prompt: other.j2, schema: schema.json}
  answered: {op: check, over: other, assert: other.tone == 'none'}
  sound: {op: check, over: notes, assert: notes.n > 0}\n",
    );
    job.try_to("run").exits(1, &["sound"]);
    assert_eq!(job.mock.connections(), 0);
    job.edit("pipeline.yaml", "notes.n > 0", "notes.n >= 0");
    job.try_to("run").exits(1, &["answered"]);
    assert!(job.mock.take().iter().map(|it| it.user().starts_with("Other")).eq([true; 3]));
}

#[test]
fn requests_in_flight_at_a_kill_count_against_the_budget() {
    let settings = format!("{PRICE}, max_output_tokens: 1000, concurrency: 30");
    let job = Labelling::new("openai", 30, 1, &settings);
    job.mock.script(|call| sound(call).after(60_000));
    let mut run = job.command("run").stderr(std::process::Stdio::null()).spawn().unwrap();
    job.mock.wait_for(30);
    run.kill().and_then(|()| run.wait()).unwrap();
    job.mock.take();
    job.mock.script(sound);
    job.try_to("run --budget 0.1").exits(3, &["budget"]);
    assert_eq!(job.mock.take().len(), 0);
    assert_eq!(job.requests("--budget 1"), 30);
}
