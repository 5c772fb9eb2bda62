//! OpenAI-compatible servers, as servers.yaml shows them to answer.

use serde_json::{Value, json};

use super::{Labelling, answer, sound};
use crate::mock::{Call, Finish, Reply};
use crate::support::lines;

/// Runs one row against a server that gives the entry's reply, and checks what follows from it.
fn check(entry: &Value) {
    let means = entry["means"].as_str().unwrap();
    let limit = if means == "cut-off" { ", max_output_tokens: 25" } else { "" };
    let job = Labelling::new(
        "openai",
        0,
        1,
        &format!("price: {{input: 1, cached_input: 10, cache_write: 100, output: 1000}}{limit}"),
    );
    job.write("in.jsonl", lines([json!({"id": 0, "text": "a few words ".repeat(1200)})]));
    job.write("schema.json", r#"{"properties": {"positive": {"type": "boolean"}}, "required": ["positive"], "type": "object"}"#);
    job.edit("pipeline.yaml", "echo: label.echo", "positive: label.positive");
    job.edit("pipeline.yaml", "max_failed: 0.5", "max_failed: 1");
    let is_mended =
        ["passing", "throttled", "limit-too-high", "limit-name", "no-schema"].contains(&means);
    let (status, body) = (entry["status"].as_u64().unwrap() as u16, entry["body"].clone());
    job.mock.script(move |call| match call.number {
        _ if call.path == "/api/ps" => Reply::new(404, ""),
        1.. if is_mended => call.finish(Finish::Stop, r#"{"positive": true}"#),
        _ => Reply::new(status, body.clone()),
    });
    let (ran, calls) = (job.try_to("run --json"), job.mock.take());
    let (code, words) = match means {
        "bad-key" => (1, "does not accept the key"),
        "no-model" => (1, "no such model"),
        "no-money" => (3, "is used up"),
        "stop" => (1, "error: label: openai:m:"),
        "passing" | "throttled" => (0, "trying again"),
        _ => (0, ""),
    };
    let report = ran.exits(code, &[words]).json();
    match means {
        "cut-off" | "too-large" | "refused" => {
            assert!(job.failures()["0"].as_str().unwrap().starts_with(means))
        }
        "stop" => assert_eq!(calls.len(), 1),
        _ if code == 0 => assert_eq!(job.column("label", "positive"), json!([true])),
        _ => {}
    }
    match means {
        "limit-too-high" => assert!(calls[1].limit() < calls[0].limit()),
        "limit-name" => assert!(
            calls[1].limit() > 0 && calls[1].body.get(entry["field"].as_str().unwrap()).is_none()
        ),
        "no-schema" => assert_eq!(calls[1].body["response_format"], json!({"type": "json_object"})),
        _ => {}
    }
    if let Some(tokens) = entry.get("tokens").filter(|_| !is_mended) {
        let prices =
            [("input", 1.0), ("cached_input", 10.0), ("cache_write", 100.0), ("output", 1000.0)];
        let billed: f64 =
            prices.iter().map(|(kind, price)| tokens[kind].as_f64().unwrap_or(0.0) * price).sum();
        assert!((report["cost_usd"].as_f64().unwrap() * 1e6 - billed).abs() < 1e-3, "{report}");
    }
}

#[test]
fn each_reply_in_the_table_is_read_as_what_it_means() {
    let table: Vec<Value> = serde_saphyr::from_str(include_str!("servers.yaml")).unwrap();
    assert!(table.len() >= 100);
    std::thread::scope(|scope| {
        for entries in table.chunks(25) {
            scope.spawn(move || {
                for entry in entries {
                    let result = std::panic::catch_unwind(|| check(entry));
                    assert!(result.is_ok(), "{}: {}", entry["server"], entry["case"]);
                }
            });
        }
    });
}

fn with_texts(texts: &[String], batch: usize) -> Labelling {
    let job = Labelling::new("openai", 0, batch, "");
    job.write(
        "in.jsonl",
        lines(texts.iter().zip(0..).map(|(text, id)| json!({"id": id, "text": text}))),
    );
    job
}

/// A reply from Ollama, which leaves `cut_to` tokens of a prompt that overflows its `context`.
fn ollama(call: &Call, context: u64, cut_to: u64, lists_models: bool) -> Reply {
    if call.path == "/api/ps" {
        let models = json!({"models": [{"name": "m:latest", "context_length": context}]});
        return Reply::new(
            if lists_models { 200 } else { 404 },
            if lists_models { models } else { "".into() },
        );
    }
    assert!(call.body["max_tokens"].is_u64(), "Ollama reads no other name");
    let tokens = (call.system().len() + call.user().len()) as u64 / 3;
    let (read, was_cut) = if tokens < context { (tokens, false) } else { (cut_to, true) };
    let reply = call.reply(call.items(|text| answer(if was_cut { "a guess" } else { text })));
    reply
        .with("system_fingerprint", "fp_ollama")
        .with("usage.prompt_tokens", read)
        .with("usage.completion_tokens", 5)
}

#[test]
fn a_prompt_that_ollama_cut_is_not_taken_as_answered() {
    let texts: Vec<String> = (0..40).map(|id| format!("{id} {}", "word ".repeat(70))).collect();
    for (context, cut_to, lists_models) in
        [(4096, 2051, true), (4096, 2050, false), (4096, 4096, false), (4321, 2163, true)]
    {
        let job = with_texts(&texts, 40);
        job.mock.script(move |call| ollama(call, context, cut_to, lists_models));
        job.run("");
        let asked = job.mock.take().into_iter().filter(|it| it.provider() == "openai");
        assert_eq!(asked.map(|it| it.texts().len()).collect::<Vec<_>>(), [40, 20, 20]);
        job.assert_each_has_its_own_answer(40);
    }
}

#[test]
fn a_row_that_leaves_little_of_the_context_gets_a_limit_that_fits() {
    let job = with_texts(&["short".into(), "long ".repeat(199)], 1);
    job.mock.script(|call| match call.tokens_in() + call.limit() {
        ..1200 => sound(call),
        _ => call.error(
            400,
            "",
            &format!(
                "The maximum context length is 1200. You requested {} output tokens.",
                call.limit()
            ),
        ),
    });
    job.run("");
    job.assert_each_has_its_own_answer(2);
}

#[test]
fn a_server_that_rejects_the_ample_limit_in_unknown_words_still_works() {
    let job = Labelling::new("openai", 20, 1, "");
    job.mock.script(|call| {
        if call.limit() > 4096 { call.error(400, "", "Bad value.") } else { sound(call) }
    });
    assert_eq!(job.requests(""), 21);
    job.assert_each_has_its_own_answer(20);
}

fn reasoning_for(call: &Call, tokens: u64) -> Reply {
    match call.limit() {
        limit if limit < tokens => call.billed(Finish::CutOff, "", limit),
        _ => call.billed(Finish::Stop, &call.text_of(call.items(answer)), tokens),
    }
}

#[test]
fn a_limit_is_found_between_one_that_is_cut_off_and_one_that_overflows() {
    let job = Labelling::new("openai", 1, 1, "");
    job.mock.script(|call| match call.limit() {
        7700.. => {
            call.error(400, "", "The context length is 8192, less than is in the completion.")
        }
        _ => reasoning_for(call, 5000),
    });
    job.run("");
    job.assert_each_has_its_own_answer(1);
}

#[test]
fn a_reply_that_is_cut_off_for_lack_of_credit_stops_the_run_and_fails_no_row() {
    let job = Labelling::new("openai", 3, 1, "");
    job.mock.script(|call| match call.limit() {
        2501.. => call.error(402, "", "Use fewer max_tokens; you can only afford 2500."),
        _ => reasoning_for(call, 3000),
    });
    job.try_to("run").exits(3, &["add credit"]);
    job.mock.script(|call| reasoning_for(call, 3000));
    assert_eq!(job.requests(""), 3);
}
