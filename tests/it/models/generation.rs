//! Free text, conversations, a node's own sampling, samples and embeddings.

use serde_json::{Value, json};

use crate::mock::{Call, Finish, Mock, PROVIDERS, Reply};
use crate::pins::assert_rebuilt_elsewhere;
use crate::support::{Project, assert_has, lines};

fn asking(node: &str, script: fn(&Call) -> Reply) -> (Project, Mock) {
    let rows = lines(["one", "two", "three"].map(|it| json!({"id": it, "text": it})));
    let nodes = format!(
        "asked: {{over: notes, {node}}}\nkept: {{op: export, over: asked, formats: jsonl}}"
    );
    let (mut project, mock) = (Project::over_notes(&rows, &nodes), Mock::new(script));
    project.variables = mock.variables();
    project.write("ask.j2", "Say {{ notes.text }}");
    (project, mock)
}

fn numbered(call: &Call) -> Reply {
    call.finish(Finish::Stop, &format!("<think>Hm.</think>\n{{Reply}} {} </think>", call.number))
}

#[test]
fn every_provider_gives_free_text_for_a_conversation() {
    let messages = "[{role: system, content: Be brief.}, {role: user, content: Hi}, {role: assistant, content: Yes?}, {role: user, content: 'Say {{ notes.text }}'}]";
    for provider in PROVIDERS {
        let (project, mock) = asking(
            &format!("op: model, model: '{provider}:m', messages: {messages}, temperature: 0.5"),
            numbered,
        );
        project.run("");
        let text = project.rows("asked")[0]["text"].as_str().unwrap().to_owned();
        assert!(text.starts_with("{Reply} ") && text.ends_with("</think>"), "{text}");
        for call in mock.take() {
            let turns =
                call.body.get("contents").unwrap_or(&call.body["messages"]).as_array().unwrap();
            let roles =
                turns.iter().map(|it| it["role"].as_str().unwrap()).filter(|it| *it != "system");
            let answerer = if call.body.get("contents").is_some() { "model" } else { "assistant" };
            assert_eq!(Vec::from_iter(roles), ["user", answerer, "user"]);
            assert!(
                call.raw.contains("Be brief.")
                    && call.raw.contains("\"temperature\":0.5")
                    && !call.raw.to_lowercase().contains("json")
            );
        }
        project.edit("pipeline.yaml", "0.5", "0.7");
        assert_eq!(project.run("")["asked"]["requests"], 3);
        project.ok("doctor");
    }
}

#[test]
fn a_row_with_bad_messages_fails_unasked_and_a_bad_node_is_refused() {
    let list = r#""{'one': [{'role': 'user', 'content': 'a'}], 'two': [{'role': 'robot', 'content': 'a'}], 'three': []}[notes.text]""#;
    let (project, mock) =
        asking(&format!("op: model, model: 'openai:m', max_failed: 1, messages: {list}"), numbered);
    assert_has(&project.run("")["asked"], json!({"rows": 1, "failed": 2}));
    assert_eq!(mock.take().len(), 1);
    project
        .ok("show asked --status failed")
        .prints(&["message 1 needs a `role`", "must be the user's"]);
    for (more, said) in [
        ("batch: 2", "remove `batch`"),
        ("samples: 0", "from 1 to 1000"),
        ("messages: notes.text", "not both"),
        ("temperature: hot", "a number"),
    ] {
        let (project, _) =
            asking(&format!("op: model, model: 'openai:m', prompt: ask.j2, {more}"), numbered);
        project.try_to("run").exits(2, &[said]);
    }
}

#[test]
fn samples_differ_and_more_of_them_buys_only_the_new_ones() {
    let (project, mock) =
        asking("op: model, model: 'openai:m', prompt: ask.j2, seed: 40", numbered);
    project.run("");
    let first = project.rows("asked")[0]["text"].clone();
    project.edit("pipeline.yaml", "seed: 40", "seed: 40, samples: 2");
    assert_eq!(project.ok("plan --json").json()["nodes"]["asked"]["requests"], 3);
    project.run("");
    mock.take();
    project.edit("pipeline.yaml", "samples: 2", "samples: 4");
    assert_has(&project.run("")["asked"], json!({"rows": 12, "requests": 6}));
    let mut seeds = Vec::from_iter(mock.take().iter().map(|it| it.body["seed"].as_u64().unwrap()));
    seeds.sort();
    assert_eq!(seeds, [42, 42, 42, 43, 43, 43]);
    let rows = project.rows("asked");
    assert_has(&rows[0], json!({"_key": "one/0", "text": first}));
    assert_eq!(
        rows.iter()
            .map(|it| it["text"].to_string())
            .collect::<std::collections::BTreeSet<_>>()
            .len(),
        12
    );
    project.ok("why one/3 --raw").prints(&["\"seed\":43"]);
    project.edit("pipeline.yaml", "samples: 4", "samples: 3");
    assert_eq!(project.run("--force asked")["asked"]["requests"], 0);
    project.ok("pin checked");
    project.ok("verify --pin checked");
    assert_rebuilt_elsewhere(project);
}

/// Each vector holds its text's first byte. They come last first, as nothing forbids.
fn vectors(call: &Call) -> Reply {
    assert_eq!(call.path, "/v1/embeddings");
    let texts = call.body["input"].as_array().unwrap();
    if texts.contains(&json!("three")) {
        let error = json!({"message": "This model's maximum context length is 4 tokens.", "code": "context_length_exceeded"});
        return Reply::new(400, json!({"error": error}));
    }
    let vector = |(at, text): (usize, &Value)| json!({"index": at, "embedding": [text.as_str().unwrap().as_bytes()[0], 0.5]});
    let data = Vec::from_iter(texts.iter().enumerate().rev().map(vector));
    Reply::new(
        200,
        json!({"data": data, "model": "e", "usage": {"prompt_tokens": 10 * texts.len()}}),
    )
}

#[test]
fn embeddings_are_records_under_the_budget() {
    let (project, mock) = asking(
        "op: embed, model: 'openai:e', text: notes.text, dimensions: 2, max_failed: 0.5",
        vectors,
    );
    project.write(
        "pipeline.yaml",
        project.read("pipeline.yaml") + "models: {openai:e: {price: {input: 1000, output: 0}}}\n",
    );
    assert_has(
        &project.ok("plan --json").json()["nodes"]["asked"],
        json!({"requests": 1, "output_tokens": 0}),
    );
    project.try_to("run --budget 0.01").exits(3, &["budget"]);
    assert!(mock.take().is_empty());
    assert_has(
        &project.run("--budget 5 --batch-api")["asked"],
        json!({"rows": 2, "failed": 1, "cost_usd": 0.02}),
    );
    assert_eq!(project.column("asked", "embedding"), json!([[111.0, 0.5], [116.0, 0.5]]));
    assert_eq!(mock.take()[0].body["dimensions"], 2);
    project.remove(&["cache"]);
    project.run("--offline");
    project.edit("pipeline.yaml", "dimensions: 2", "dimensions: 3");
    project.try_to("run").exits(1, &["embedding"]);
    project.edit("pipeline.yaml", "model: 'openai:e'", "model: 'anthropic:e'");
    project.try_to("run").exits(2, &["openai:MODEL"]);
}
