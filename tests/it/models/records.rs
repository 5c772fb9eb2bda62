//! Nothing is bought twice.

use std::collections::HashSet;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Labelling, answer, sound};
use crate::mock::Finish;
use crate::repo::sha256;
use crate::support::{executed, lines, notes};

#[test]
fn one_row_added_to_2000_costs_one_request() {
    for (batch, first) in [(1, 2000), (80, 25)] {
        let job = Labelling::new("openai", 2000, batch, "concurrency: 32");
        assert_eq!(job.requests(""), first, "batches fill across shards");
        job.write("in.jsonl", notes(2001));
        job.run("");
        assert_eq!(job.mock.take_sizes(), [1]);
        job.assert_each_has_its_own_answer(2001);
        assert_eq!(executed(&job.run("")), json!({}));
    }
}

#[test]
fn a_changed_question_is_asked_again_and_the_old_one_stays_free() {
    let job = Labelling::new("openai", 3, 2, "concurrency: 2");
    job.run("");
    let first = job.read("out/labelled.jsonl");
    for (file, old, new) in [
        ("prompt.j2", "{{", "Note: {{"),
        ("system.md", "Label", "Kindly label"),
        ("schema.json", "1000", "999"),
        (
            "schema.json",
            r#""tone": {"enum": ["calm", "loud"]}, "echo": {"type": "string", "maxLength": 1000}"#,
            r#""echo": {"type": "string", "maxLength": 1000}, "tone": {"enum": ["calm", "loud"]}"#,
        ),
        ("pipeline.yaml", "'openai:m'", "'openai:m2'"),
        ("pipeline.yaml", "'openai:m'", "'gemini:m'"),
        ("pipeline.yaml", "concurrency: 2", "temperature: 0.5"),
        ("pipeline.yaml", "concurrency: 2", "reasoning_effort: low"),
        ("pipeline.yaml", "concurrency: 2", "extra: {min_p: 0.1}"),
        ("pipeline.yaml", "concurrency: 2", "endpoint: another"),
        ("pipeline.yaml", "max_failed: 0.5", "pass: second"),
    ] {
        job.edit(file, old, new);
        assert_eq!(job.requests(""), 2, "{new}");
        job.edit(file, new, old);
        // Without the index, only the records can answer.
        std::fs::remove_file(job.path("cache/index.sqlite")).unwrap();
        assert_eq!(job.requests(""), 0, "{new}");
        assert_eq!(job.read("out/labelled.jsonl"), first);
    }
}

#[test]
fn what_does_not_change_a_question_is_free() {
    let job = Labelling::new("anthropic", 600, 50, "concurrency: 2");
    job.run("");
    let records = |job: &Labelling| -> HashSet<Value> {
        job.rows("labelled").iter().map(|it| it["record"].clone()).collect()
    };
    let first = records(&job);

    let renamed = job
        .read("pipeline.yaml")
        .replace("label:", "mood:")
        .replace("label.", "mood.")
        .replace("over: label", "over: mood");
    job.write("pipeline.yaml", renamed.replace("{text:", "{tone: mood.tone, text:"));
    job.edit(
        "pipeline.yaml",
        "concurrency: 2",
        "timeout: 5, max_output_tokens: 9000, price: {input: 1, output: 1}",
    );
    job.write("schema.json", job.read("schema.json").replace('\n', " "));
    job.write(
        "in.jsonl",
        lines(
            (0..600)
                .rev()
                .map(|n| json!({"id": format!("new {n}"), "more": 1, "text": format!("note {n}")})),
        ),
    );
    for batch in [1, 7] {
        assert_eq!(job.requests(&format!("--set batch={batch}")), 0);
        assert_eq!(records(&job), first);
        std::fs::remove_file(job.path("cache/index.sqlite")).unwrap();
    }
}

#[test]
fn identical_rows_are_asked_once_even_in_other_shards_and_nodes() {
    let job = Labelling::new("gemini", 0, 4, "");
    job.write(
        "in.jsonl",
        lines((0..1500).map(|id| json!({"id": id, "text": format!("note {}", id % 10)}))),
    );
    job.add_nodes("  twin: {op: model, over: notes, model: 'gemini:m', system: system.md, prompt: prompt.j2, schema: schema.json}");
    let nodes = job.run("");
    assert!(nodes["label"]["shards"].as_u64() > Some(1));
    assert_eq!(job.mock.take_sizes().iter().sum::<usize>(), 10);
    assert_eq!(
        [
            &nodes["label"]["rows_asked"],
            &nodes["label"]["rows_reused"],
            &nodes["twin"]["rows_reused"]
        ],
        [10, 1490, 1500]
    );
    job.assert_each_has_its_own_answer(1500);
}

#[test]
fn the_same_answers_give_the_same_bytes_however_they_were_batched() {
    let [one, other] = [1, 7].map(|batch| Labelling::new("vertex", 20, batch, "endpoint: one"));
    one.run("");
    other.run("-j 1");
    assert_eq!(one.read("out/labelled.jsonl"), other.read("out/labelled.jsonl"));
}

#[test]
fn a_record_is_hashed_as_the_docs_say() {
    let job = Labelling::new("openai", 1, 5, "temperature: 0.5");
    job.run("");
    let schema: Value = serde_json::from_str(&job.read("schema.json")).unwrap();
    let setup = json!(["oraclebuild question 1", "openai", job.mock.url.trim_start_matches("http://"), "m", {"temperature": 0.5}, "Label the notes.", schema, ""]);
    let question = sha256(format!("{}\nnote 0", sha256(setup.to_string())));
    let record = json!({
        "question": question, "answer": {"echo": "note 0", "tone": "loud"},
        "failure": null, "finish": "stop", "served_model": "m-0101",
    });
    let row = &job.rows("label")[0];
    assert_eq!(
        [&row["_model"], &row["_prompt"], &row["_record"]],
        ["openai:m", &question, &sha256(record.to_string())]
    );
}

#[test]
fn why_raw_shows_the_exact_request_and_reply_even_of_a_refusal() {
    let job = Labelling::new("anthropic", 3, 1, "");
    let script = |call: &crate::mock::Call| {
        if call.has("note 1") { call.finish(Finish::Refusal, "") } else { sound(call) }
    };
    job.mock.script(script);
    job.run("");
    for call in job.mock.take() {
        let key = call.user().trim_start_matches("note ");
        let story = job.ok(&format!("why {key} --raw --json")).json();
        let record = &story["stories"][0]["steps"][1]["record"];
        assert_eq!(
            [&record["request"], &record["reply"]],
            [&call.raw, &script(&call).body.to_string()]
        );
        assert_eq!(record["request_id"], format!("req-{}", call.number));
        job.ok(&format!("why {key} --raw")).prints(&[&call.raw]);
    }
    let brief = job.ok("why 1").prints(&["failed: refused: cyber", "served_model = m-0101"]);
    assert!(!brief.stdout.contains("max_tokens"));
}

#[test]
fn offline_opens_no_socket_and_says_what_is_missing() {
    let mut job = Labelling::new("openai", 5, 2, "");
    job.try_to("run --offline")
        .exits(3, &["label: --offline", "openai:m at 127.0.0.1", "5 rows, such as 0, 1, 2"]);
    job.ok("plan");
    assert_eq!(job.mock.connections(), 0);
    assert!(!job.path("out").exists());

    job.run("");
    let connections = job.mock.connections();
    job.set("OPENAI_API_KEY", "");
    job.write("in.jsonl", notes(4));
    job.run("--offline");
    job.write("in.jsonl", notes(6));
    job.try_to("run --offline").exits(3, &["1 row, such as 5"]);
    assert_eq!(job.mock.connections(), connections);
    job.assert_each_has_its_own_answer(4);
}

#[test]
fn kill_9_loses_only_the_requests_in_flight() {
    const CONCURRENCY: usize = 4;
    let job = Labelling::new("openai", 900, 3, &format!("concurrency: {CONCURRENCY}"));
    job.mock.script(|call| sound(call).after(call.number as u64 % 4));
    let mut random = fastrand::Rng::with_seed(9);
    let (mut sent, mut stored) = (0, 0);
    for _ in 0..20 {
        let mut run = job.command("run").stderr(Stdio::null()).spawn().unwrap();
        job.mock.wait_for(sent + random.usize(1..9));
        std::thread::sleep(std::time::Duration::from_micros(random.u64(0..3000)));
        run.kill().unwrap();
        run.wait().unwrap();
        let reused = job.ok("plan --json").json()["nodes"]["label"]["rows_reused"].take();
        let (calls, kept) = (job.mock.take().len(), reused.as_u64().unwrap() as usize / 3 - stored);
        assert!(calls - kept <= CONCURRENCY, "{calls} sent, and {kept} kept");
        (sent, stored) = (sent + calls, stored + kept);
    }
    assert_eq!(job.requests(""), 300 - stored);
    job.assert_each_has_its_own_answer(900);
}

#[test]
fn ctrl_c_keeps_what_was_in_flight() {
    let job = Labelling::new("openai", 12, 1, "concurrency: 3");
    job.mock.script(|call| sound(call).after(if call.number == 0 { 0 } else { 600 }));
    let run = job.command("run").stderr(Stdio::piped()).spawn().unwrap();
    job.mock.wait_for(4);
    assert!(
        std::process::Command::new("kill")
            .args(["-INT", &run.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    crate::support::Ran::from(run.wait_with_output().unwrap()).exits(130, &["interrupted"]);
    let sent = job.mock.take().len();
    job.mock.script(sound);
    assert!(sent < 12);
    assert_eq!(job.requests(""), 12 - sent);
}

#[test]
fn two_runs_at_once_buy_nothing_twice() {
    let job = Labelling::new("openai", 40, 4, "");
    job.mock.script(|call| sound(call).after(50));
    std::thread::scope(|scope| {
        [0, 1].map(|_| scope.spawn(|| job.run(""))).map(|it| it.join().unwrap())
    });
    assert_eq!(job.mock.take().len(), 10);
}

#[test]
fn retry_asks_only_failed_rows_and_the_new_answer_reaches_every_node() {
    let job = Labelling::new("openai", 6, 1, "");
    job.add_nodes("  twin: {op: model, over: notes, model: 'openai:m', system: system.md, prompt: prompt.j2, schema: schema.json, max_failed: 1}");
    job.mock.script(|call| {
        if call.has("note 2") { call.finish(Finish::Refusal, "") } else { sound(call) }
    });
    assert_eq!(job.requests(""), 6);
    assert_eq!(job.requests("--retry label"), 1);
    assert_eq!(executed(&job.run("")), json!({}), "the same refusal is the same record");

    job.mock.script(sound);
    assert_eq!(job.requests(""), 0);
    assert_eq!(job.ok("plan --json --retry label").json()["nodes"]["label"]["requests"], 1);
    assert_eq!(job.requests("--retry label"), 1);
    job.assert_each_has_its_own_answer(6);
    assert_eq!(job.rows("twin")[2]["echo"], answer("note 2")["echo"]);
}

#[test]
fn a_damaged_record_is_never_used() {
    let job = Labelling::new("openai", 3, 3, "");
    job.run("");
    let records = rusqlite::Connection::open(job.data().join("records.sqlite")).unwrap();
    records.execute("UPDATE records SET body = CAST(replace(CAST(body AS TEXT), 'note 1', 'note 7') AS BLOB)", []).unwrap();
    job.ok("why 1").prints(&["missing from the cache, or damaged"]);
    std::fs::remove_file(job.path("cache/index.sqlite")).unwrap();
    job.mock.take();
    job.run("");
    assert_eq!(job.mock.take_sizes(), [1]);
    job.assert_each_has_its_own_answer(3);
}
