//! A real llama.cpp server. Its tiny model tests the protocol, never the labels.

use serde_json::json;

use super::Labelling;
use crate::support::lines;

const SCHEMA: &str = r#"
type: object
properties:
  tone: {enum: [calm, loud]}
  echo: {type: [string, "null"], pattern: '^[a-z]{1,5}$'}
required: [tone, echo]
"#;

fn against_llama(rows: usize, batch: usize, settings: &str) -> Labelling {
    let mut job = Labelling::new(
        "openai",
        rows,
        batch,
        &format!("concurrency: 1, temperature: 0, price: {{input: 1, output: 1}}, {settings}"),
    );
    job.set("OPENAI_BASE_URL", &std::env::var("LLAMA_URL").unwrap());
    job.set("OPENAI_API_KEY", &std::env::var("LLAMA_KEY").unwrap());
    job.write("schema.json", SCHEMA);
    job.edit("pipeline.yaml", "max_failed: 0.5", "max_failed: 1");
    job
}

#[test]
#[ignore = "needs the server that .ci/with-llama starts"]
fn llama_labels_rows_alone_and_in_batches() {
    for batch in [1, 3] {
        let job = against_llama(3, batch, "max_output_tokens: 120");
        let label = job.run("--budget 0.05")["label"].take();
        assert_eq!(label["rows_asked"], 3);
        assert!(
            label["rows"].as_u64() >= Some(if batch == 1 { 3 } else { 1 }),
            "{}",
            job.failures()
        );
        assert!(
            label["input_tokens"].as_u64() > Some(100) && label["cost_usd"].as_f64() > Some(0.0)
        );
        assert!(job.rows("label").iter().all(|row| row["tone"] == "calm" || row["tone"] == "loud"));
        job.ok("why 1 --raw").prints(&["served_model = smol", "chat.completion"]);

        let first = job.read("out/labelled.jsonl");
        std::fs::remove_file(job.path("cache/index.sqlite")).unwrap();
        job.run("--offline");
        assert_eq!(job.read("out/labelled.jsonl"), first);
    }
}

#[test]
#[ignore = "needs the server that .ci/with-llama starts"]
fn llama_faults_are_told_apart() {
    let mut job = against_llama(0, 1, "max_output_tokens: 2");
    job.write(
        "in.jsonl",
        lines([
            json!({"id": 0, "text": "hello"}),
            json!({"id": 1, "text": "many words ".repeat(4000)}),
        ]),
    );
    job.run("");
    let kinds: Vec<_> = job
        .failures()
        .as_object()
        .unwrap()
        .values()
        .map(|it| it.as_str().unwrap().split(':').next().unwrap().to_owned())
        .collect();
    assert_eq!(kinds, ["cut-off", "too-large"]);
    job.set("OPENAI_API_KEY", "a-wrong-key");
    job.try_to("run --retry label").exits(1, &["does not accept the key", "OPENAI_API_KEY"]);
    job.set("OPENAI_API_KEY", "");
    job.try_to("run --retry label").exits(1, &["none is set", "set OPENAI_API_KEY"]);
}

#[test]
#[ignore = "needs the server that .ci/with-llama starts"]
fn llama_takes_each_shipped_schema() {
    for schema in ["triage", "regate", "diff", "link"] {
        let job = against_llama(1, 2, "max_output_tokens: 8");
        job.copy(&crate::support::in_checkout("rules"), "rules");
        job.write(
            "schema.json",
            std::fs::read(crate::support::in_checkout(&format!("schema/{schema}.json"))).unwrap(),
        );
        job.edit(
            "pipeline.yaml",
            "params: {",
            "params: {categories: {type: data, default: rules/categories.yaml}, ",
        );
        job.edit("pipeline.yaml", "echo: label.echo, ", "");
        job.run("");
        // The grammar was built and applied, or the reply would not start so.
        let story = job.ok("why 0 --raw --json").json();
        let reply: serde_json::Value = serde_json::from_str(
            story["stories"][0]["steps"][1]["record"]["reply"].as_str().unwrap(),
        )
        .unwrap();
        let text: String = reply["choices"][0]["message"]["content"]
            .as_str()
            .unwrap()
            .split_whitespace()
            .collect();
        assert!(text.starts_with("{\"items"), "{schema}: {text}");
    }
}

#[test]
#[ignore = "needs the server that .ci/with-llama starts"]
fn llama_embeds_texts_and_writes_samples_of_free_text() {
    let job = against_llama(1, 1, "");
    let texts = [
        "The cat sat on the mat.",
        "A cat sat on a mat.",
        "for i in range(10): print(i)",
        &"many words ".repeat(5000),
    ];
    job.write(
        "in.jsonl",
        lines(texts.iter().zip(0..).map(|(text, id)| json!({"id": id, "text": text}))),
    );
    job.add_nodes(
        "  vectors: {op: embed, over: notes, model: 'openai:m', text: notes.text, max_failed: 0.3}
  written:
    op: model
    over: notes
    where: notes.id == 0
    model: 'openai:m'
    messages: [{role: user, content: 'Name one colour, and nothing else.'}]
    samples: 4
    temperature: 1
    seed: 1
    max_output_tokens: 200
    max_failed: 0.5\n",
    );
    let nodes = job.run("vectors written --budget 1");
    assert!(
        nodes["vectors"]["input_tokens"].as_u64() > Some(15) && nodes["vectors"]["failed"] == 1
    );
    job.ok("show vectors --status failed").prints(&["too-large"]);
    let vectors: Vec<Vec<f64>> =
        serde_json::from_value(job.column("vectors", "embedding")).unwrap();
    let likeness =
        |other: usize| vectors[0].iter().zip(&vectors[other]).map(|(a, b)| a * b).sum::<f64>();
    assert!(vectors[0].len() == 576 && likeness(1) > likeness(2));
    let written = job.rows("written");
    assert!(written.iter().any(|it| it["text"] != written[0]["text"]), "{written:?}");
}
