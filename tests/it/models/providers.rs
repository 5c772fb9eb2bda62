//! What each provider is sent.

use serde_json::{Value, json};

use super::Labelling;
use crate::mock::{KEY, PROVIDERS};

#[test]
fn each_provider_gets_its_own_request_and_no_sampling_unless_it_is_set() {
    let bearer = format!("Bearer {KEY}");
    for (provider, path, header, key, fields) in [
        (
            "openai",
            "/v1/chat/completions",
            "authorization",
            &*bearer,
            "model messages response_format max_completion_tokens max_tokens",
        ),
        (
            "anthropic",
            "/v1/messages",
            "x-api-key",
            KEY,
            "model max_tokens system messages output_config",
        ),
        (
            "gemini",
            "/v1/models/m:generateContent",
            "x-goog-api-key",
            KEY,
            "systemInstruction contents generationConfig",
        ),
        (
            "vertex",
            "/v1/projects/made-up/locations/global/publishers/google/models/m:generateContent",
            "authorization",
            &bearer,
            "systemInstruction contents generationConfig",
        ),
    ] {
        let job = Labelling::new(provider, 1, 1, "");
        job.run("");
        let call = &job.mock.take()[0];
        assert_eq!([&call.path, &call.headers[header], call.user()], [path, key, "note 0"]);
        assert_eq!(
            call.body.as_object().unwrap().keys().collect::<Vec<_>>(),
            fields.split(' ').collect::<Vec<_>>()
        );
        assert!(call.system().starts_with("Label the notes.") && !call.raw.contains("temperature"));
        assert_eq!(
            call.system().contains("\"loud\""),
            provider == "openai",
            "llama.cpp does not show the schema"
        );

        job.write("in.jsonl", crate::support::notes(3));
        job.run("--set batch=5");
        assert_eq!(
            job.mock.take()[0].user(),
            "{\"id\":1,\"text\":\"note 1\"}\n{\"id\":2,\"text\":\"note 2\"}"
        );
    }
}

#[test]
fn settings_go_under_each_providers_names() {
    for (provider, more, expected) in [
        (
            "openai",
            "seed: 7, safety_identifier: u1",
            json!({"/temperature": 0.0, "/reasoning_effort": "low", "/seed": 7, "/safety_identifier": "u1", "/max_completion_tokens": 77}),
        ),
        (
            "anthropic",
            "extra: {top_k: 3}",
            json!({"/temperature": 0.0, "/output_config/effort": "low", "/top_k": 3, "/max_tokens": 77}),
        ),
        (
            "gemini",
            "extra: {generationConfig: {topK: 3}}",
            json!({
                "/generationConfig/temperature": 0.0, "/generationConfig/thinkingConfig/thinkingLevel": "LOW",
                "/generationConfig/topK": 3, "/generationConfig/maxOutputTokens": 77,
            }),
        ),
    ] {
        let job = Labelling::new(
            provider,
            1,
            1,
            &format!("temperature: 0, reasoning_effort: Low, max_output_tokens: 77, {more}"),
        );
        job.run("");
        let body = &job.mock.take()[0].body;
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(place, value)| assert_eq!(body.pointer(place), Some(value), "{place}"));
    }
}

#[test]
fn one_rich_schema_serves_every_provider_in_its_authors_order() {
    let schema = r##"
$defs:
  Id: {type: string, pattern: 'CWE-\d+', maxLength: 9}
type: object
properties:
  zebra: {type: [string, null], enum: [a, b], title: First.}
  ids: {type: array, items: {$ref: "#/$defs/Id"}, minItems: 2, maxItems: 3, uniqueItems: true}
  size: {oneOf: [{type: integer, minimum: 1, multipleOf: 2}, {type: "null"}]}
  kind: {const: fixed}
  old: {type: integer, nullable: true}
  place: {allOf: [{properties: {line: {type: integer}}, required: [line]}, {properties: {file: {type: string}}}]}
  echo: {type: string}
required: [zebra, ids, size, kind, old, place]
"##;
    let good = json!({"zebra": null, "ids": ["CWE-1", "CWE-2"], "size": 2, "kind": "fixed", "old": null, "place": {"line": 1, "file": null}, "echo": null});
    let bad = [
        ("ids", json!(["CWE-1", "CWE-1"])),
        ("ids", json!(["CWE-1", "x"])),
        ("size", json!(3)),
        ("place", json!({"file": "f"})),
    ];
    for provider in PROVIDERS {
        let job = Labelling::new(provider, 10, 10, "");
        job.write("schema.json", schema);
        let (good, bad) = (good.clone(), bad.clone());
        job.mock.script(move |call| {
            call.reply(call.items(|text| {
                let mut answer = good.clone();
                if let Some((name, value)) = bad.get(text[5..].parse::<usize>().unwrap()) {
                    answer[name] = value.clone();
                }
                answer
            }))
        });
        job.run("");
        let sent = job.mock.take()[0].schema()["properties"]["items"]["items"].clone();
        let order: Vec<&String> = sent["properties"].as_object().unwrap().keys().collect();
        assert_eq!(order, ["id", "zebra", "ids", "size", "kind", "old", "place", "echo"]);
        assert_eq!(
            sent["properties"]["zebra"],
            json!({"anyOf": [{"type": "string", "enum": ["a", "b"], "description": "First."}, {"type": "null"}]})
        );
        assert_eq!(
            sent["properties"]["ids"]["items"]["description"],
            r"(maxLength: 9; pattern: CWE-\d+)"
        );
        assert_eq!(
            job.failures().as_object().unwrap().keys().collect::<Vec<_>>(),
            ["0", "1", "2", "3"]
        );
        assert_eq!(job.rows("label")[0]["place"], json!({"line": 1}));
    }
}

#[test]
fn many_optional_properties_fit_anthropics_cap_on_unions() {
    let job = Labelling::new("anthropic", 1, 1, "");
    let properties = |ty: Value| -> Value {
        (0..20)
            .map(|n| (format!("p{n}"), json!({"type": ty})))
            .chain([("echo".into(), json!({"type": "string"}))])
            .collect()
    };
    job.write(
        "schema.json",
        json!({"type": "object", "properties": properties("string".into())}).to_string(),
    );
    job.run("");
    job.assert_each_has_its_own_answer(1);
    job.write(
        "schema.json",
        json!({"type": "object", "properties": properties(json!(["string", "null"]))}).to_string(),
    );
    job.try_to("run").exits(2, &["at most 16"]);
}

#[test]
fn mistakes_are_found_before_anything_is_sent() {
    let echo = r#"{"type": "string", "maxLength": 1000}"#;
    for (file, old, new, words) in [
        ("pipeline.yaml", "retries: 1", "temprature: 1", "did you mean `temperature`"),
        ("pipeline.yaml", "retries: 1", "concurrency: 0", "from 1 to 1024"),
        ("pipeline.yaml", "retries: 1", "timeout: 30s", "expected seconds"),
        ("pipeline.yaml", "retries: 1", "price: {input: $1, output: 2}", "bare number"),
        ("pipeline.yaml", "retries: 1", "price: {input: 1}", "`output` is missing"),
        ("pipeline.yaml", "retries: 1", "seed: 1", "anthropic takes no `seed`"),
        ("pipeline.yaml", "retries: 1", "extra: {max_tokens: 9}", "cannot set `max_tokens`"),
        ("pipeline.yaml", "'anthropic:m'", "'antropic:m'", "did you mean `anthropic`"),
        ("system.md", "the notes", "{{ notes.text }}", "once a request"),
        ("schema.json", "\"echo\":", "\"id\": {\"type\": \"string\"}, \"echo\":", "clash"),
        ("schema.json", "\"tone\":", "\"tune\":", "requires `tone`"),
        (
            "pipeline.yaml",
            "retries: 1",
            "extra: {generationConfig: {thinkingConfig: {}}}",
            "`thinking_budget`",
        ),
        ("schema.json", echo, "{}", "`echo`: it has no `type`"),
        ("schema.json", echo, r#"{"type": "object"}"#, "no `properties`"),
        ("schema.json", echo, r##"{"$ref": "#"}"##, "refers to itself"),
        ("schema.json", echo, r#"{"$ref": "other.json"}"#, "not in this file"),
        ("schema.json", "1000", "\"long\"", "not a JSON Schema"),
    ] {
        let job = Labelling::new("anthropic", 1, 2, "retries: 1");
        job.edit(file, old, new);
        job.try_to("run").exits(2, &[words]);
        assert_eq!(job.mock.connections(), 0);
    }
}
