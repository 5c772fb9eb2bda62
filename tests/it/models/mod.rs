//! Hosted models.

mod answers;
mod certificates;
mod doctor;
mod fallback;
mod faults;
mod generation;
mod headers;
pub mod history;
mod jobs;
mod kept;
mod keys;
mod llama;
mod money;
mod outages;
mod overlap;
mod probes;
mod providers;
mod records;
mod servers;
mod workflow;

use std::ops::Deref;

use serde_json::{Value, json};

use crate::mock::{Call, Mock, Reply};
use crate::support::{Project, notes};

const SCHEMA: &str = r#"{
  "type": "object",
  "properties": {"tone": {"enum": ["calm", "loud"]}, "echo": {"type": "string", "maxLength": 1000}},
  "required": ["tone", "echo"],
  "additionalProperties": false
}"#;

/// The echo shows which row an answer was meant for.
fn answer(text: &str) -> Value {
    json!({"tone": if text.ends_with('0') { "loud" } else { "calm" }, "echo": text})
}

pub fn sound(call: &Call) -> Reply {
    call.reply(call.items(answer))
}

/// A pipeline that labels notes with a model behind a mock.
pub struct Labelling {
    pub project: Project,
    pub mock: Mock,
}

impl Deref for Labelling {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Labelling {
    /// `settings` go under `models:`.
    pub fn new(provider: &str, rows: usize, batch: usize, settings: &str) -> Self {
        let (mock, mut project) = (Mock::new(sound), Project::empty());
        project.variables = mock.variables();
        project.write("in.jsonl", notes(rows));
        project.write("system.md", "Label the notes.");
        project.write("prompt.j2", "{{ notes.text }}");
        project.write("schema.json", SCHEMA);
        let pipeline = format!(
            "version: 1
params: {{model: '{provider}:m', batch: {batch}}}
models:
  {provider}:m: {{{settings}}}
nodes:
  notes: {{op: read, path: in.jsonl, key: id}}
  label:
    op: model
    over: notes
    model: '{{{{ params.model }}}}'
    system: system.md
    prompt: prompt.j2
    schema: schema.json
    batch: '{{{{ params.batch }}}}'
    max_failed: 0.5
  labelled:
    op: export
    over: label
    formats: [jsonl]
    columns: {{text: notes.text, echo: label.echo, record: label._record}}
"
        );
        project.write("pipeline.yaml", pipeline);
        Self { project, mock }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.project.variables.push((name.into(), value.into()));
    }

    pub fn add_nodes(&self, nodes: &str) {
        self.write("pipeline.yaml", self.read("pipeline.yaml") + nodes);
    }

    /// Runs, and tells how many requests the mock saw, which must be what the run reports.
    #[track_caller]
    pub fn requests(&self, arguments: &str) -> usize {
        self.mock.take();
        let nodes = self.run(arguments);
        let reported: u64 =
            nodes.as_object().unwrap().values().map(|it| it["requests"].as_u64().unwrap()).sum();
        assert_eq!(self.mock.take().len() as u64, reported);
        reported as usize
    }

    #[track_caller]
    pub fn assert_each_has_its_own_answer(&self, rows: usize) {
        let published = self.read("out/labelled.jsonl");
        assert_eq!(published.lines().count(), rows);
        for row in published.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            assert_eq!(row["text"], row["echo"]);
        }
    }

    /// The reason of each failed row, by key.
    fn failures(&self) -> Value {
        let failed = self.rows("label --status failed").into_iter();
        Value::Object(
            failed
                .map(|row| (row["_key"].as_str().unwrap().into(), row["_reason"].clone()))
                .collect(),
        )
    }

    /// Every byte that the runs left, with what is compressed unpacked.
    pub fn everything_stored(&self) -> String {
        let files = ["cache", "out", ".local", ".oraclebuild"]
            .map(|it| self.path(it))
            .into_iter()
            .filter(|it| it.exists());
        let mut all: Vec<Vec<u8>> =
            files.flat_map(|it| crate::support::files_in(&it).into_values()).collect();
        let records = rusqlite::Connection::open(self.data().join("records.sqlite")).unwrap();
        let mut exchanges = records.prepare("SELECT body FROM exchanges").unwrap();
        all.extend(
            exchanges.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap().map(Result::unwrap),
        );
        let unpacked = all.into_iter().flat_map(|bytes| zstd::decode_all(&*bytes).unwrap_or(bytes));
        String::from_utf8_lossy(&unpacked.collect::<Vec<u8>>()).into_owned()
    }
}
