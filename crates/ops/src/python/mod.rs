//! `python`: calls a function of yours, in Python 3.10 or later. The function takes a row as a
//! dict. It returns a dict of columns, or `None` to drop the row.
//!
//! ```yaml
//! scored: {op: python, over: notes, function: "steps.py:score", with: {language: en}}
//! ```
//!
//! With `takes: batch` it gets a list of rows. With `takes: table` it gets an iterable of all rows,
//! which has a length and can be read more than once. In both cases, return or yield one result for
//! each row, in order. With `gives: rows`, each result is a list of dicts, which become child rows.
//! With both `table` and `rows`, the dicts are the rows of a new table. A dict's `_key` names its
//! row.
//!
//! The function runs again when its file, the local modules that it imports, `lock`, `files`,
//! `with` or `env` change. List in `files` any module that it imports by a computed name. The
//! interpreter, installed packages and PATH do not count, so two people with the same code share
//! results. With `inputs`, a change to another column reruns nothing. `run --force NODE` reruns it
//! regardless.
//!
//! It runs among copies of those files, and only the function's own file is published by default.
//! It sees `env` and a few variables that say where things are, such as PATH, HOME and `HF_HOME`.
//! The default interpreter is `ORACLEBUILD_PYTHON`, or else that of the active virtual environment,
//! that of the environment that holds oraclebuild, or `python3`. Each process lives from shard to
//! shard, so load a model at the top of the file.
//!
//! An exception fails its row, and `show NODE --status failed` prints the traceback. A batch that
//! raises is halved until the row is found. The next run retries a row that raised
//! `ConnectionError`, `TimeoutError`, `MemoryError` or `ImportError`, and `run --retry NODE` tries
//! the others again. If the file cannot be imported, Python dies
//! or a `table` function raises, the run fails and keeps its finished shards.

mod code;
mod imports;
mod outcomes;
mod table;
mod workers;

use std::io::{BufWriter, Write};

use serde_json::json;
use tempfile::NamedTempFile;

use crate::command::{environment, seconds};
use code::Code;
use oraclebuild_core::error::{OnFile, Result};
use oraclebuild_core::table::{Digest, Value};
use oraclebuild_engine::{Answers, Capture, Cx, ExternalOp, Op, OpKind, Outcome, RowOp, Validity};
use oraclebuild_lang::{
    Expr, KEY, Key, Keys, Part, PartKind, Row, Settings, Takes, WHOLE_PRIVATE_ROW, WHOLE_ROW, Yaml,
};
use outcomes::Outcomes;
use workers::{Launch, Workers};

pub const KIND: OpKind = OpKind {
    name: "python",
    doc: "Calls a Python function on each row, on batches of rows, or on the whole table.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("function", Takes::Text, "FILE.py:FUNCTION."),
        Key::new("takes", Takes::Usually(&TAKES), "What the function is given. Default `row`."),
        Key::new(
            "gives",
            Takes::Usually(&GIVES),
            "`columns` for each row, or new `rows`. Default `columns`.",
        ),
        Key::new(
            "inputs",
            Takes::Named(&Takes::Expr),
            "A row's fields. Default the columns of `over`.",
        ),
        Key::new("with", Takes::Named(&Takes::Any), "Keyword arguments for every call."),
        Key::new(
            "batch",
            Takes::Count,
            "With `takes: batch`, the most rows in a call. Default 256.",
        ),
        Key::new(
            "lock",
            Takes::TEXTS,
            "A lock file, so that new versions of packages run it again.",
        ),
        Key::new("files", Takes::TEXTS, "Other files, folders or globs that it reads."),
        Key::new(
            "publish",
            Takes::TEXTS,
            "The modules and files that releases and pushes may hold.",
        ),
        Key::new(
            "env",
            Takes::Either(&[Takes::TEXTS, Takes::Named(&Takes::Text)]),
            "Variables: values, or names to pass on.",
        ),
        Key::new(
            "python",
            Takes::Text,
            "The interpreter. Default the virtual environment's, or python3.",
        ),
        Key::new("workers", Takes::Count, "How many processes may run at once. Default 1."),
        Key::new("timeout", Takes::Number, "Seconds for one shard, or for the table."),
        Key::new("private", Takes::Flag, "Passes private columns too, and makes the node private."),
    ],
    build,
};

const TAKES: [&str; 3] = ["row", "batch", "table"];
const GIVES: [&str; 2] = ["columns", "rows"];

struct Python {
    workers: Workers,
    fields: Fields,
    batch: usize,
    gives_rows: bool,
}

enum Fields {
    /// The slot of the whole row of `over`.
    All(usize),
    /// The slot of the key, and `inputs`.
    Named(usize, Vec<(String, Expr)>),
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let mut one_of = |key: &str, choices: &'static [&'static str]| {
        let read = |yaml: &Yaml| {
            let text = yaml.text()?;
            let found = choices.iter().find(|it| **it == text);
            found.ok_or_else(|| yaml.expected(&format!("one of {}", choices.join(", "))))
        };
        settings.get(key, read).map(|it| *it.unwrap_or(&choices[0]))
    };
    let (takes, gives) = (one_of("takes", &TAKES)?, one_of("gives", &GIVES)?);
    let batch = settings.unkeyed(|it| it.get("batch", Yaml::positive))?;
    if batch.is_some() && takes != "batch" {
        return Err(settings.at.error("`batch` needs `takes: batch`"));
    }
    let fields = match (settings.has("inputs"), settings.get("private", Yaml::flag)?) {
        (true, _) => Fields::Named(settings.own_slot(KEY), settings.named_exprs("inputs")?),
        (_, Some(true)) => Fields::All(settings.own_slot(WHOLE_PRIVATE_ROW)),
        _ => Fields::All(settings.own_slot(WHOLE_ROW)),
    };
    let keywords =
        settings.get("with", |it| it.entries().map(|_| it.to_json()))?.unwrap_or(json!({}));
    let env = settings.for_environment(|it| it.get("env", environment))?.unwrap_or_default();
    for (name, value) in &env {
        settings.add_part(PartKind::Variable(name.clone()), Digest::of(value.as_encoded_bytes()));
    }
    let interpreter = settings
        .place("python")?
        .map(|it| if it.written.contains('/') { it.path() } else { it.written.into() });
    let launch = Launch {
        node: settings.name().into(),
        code: Code::read(settings)?,
        env: env.into_iter().collect(),
        setup: [("takes", json!(takes)), ("gives", json!(gives)), ("with", keywords)].into(),
        timeout: settings.unkeyed(|it| it.get("timeout", seconds))?,
        most: settings.unkeyed(|it| it.get("workers", Yaml::positive))?.unwrap_or(1),
        interpreter,
    };
    let gives_rows = gives == "rows";
    settings.declare_open();
    if gives_rows {
        settings.declare_keys(if takes == "table" { Keys::New } else { Keys::Children });
    }
    let op = Box::new(Python {
        workers: Workers::new(launch),
        fields,
        batch: batch.unwrap_or(256),
        gives_rows,
    });
    Ok(if takes == "table" { Op::Table(op) } else { Op::Row(op) })
}

/// Writes rows to a file for a worker.
struct Task {
    rows: BufWriter<NamedTempFile>,
    count: usize,
}

impl Task {
    fn new(cx: &Cx) -> Result<Self> {
        let scratch =
            std::path::absolute(cx.store.scratch()).on_file("find", &cx.store.scratch())?;
        let file = NamedTempFile::new_in(&scratch).on_file("write to", &scratch)?;
        Ok(Self { rows: BufWriter::with_capacity(1 << 16, file), count: 0 })
    }

    fn add(&mut self, row: &Value) -> Result<()> {
        self.count += 1;
        writeln!(self.rows, "{}", row.to_json()).on_file("write", self.rows.get_ref().path())
    }
}

impl Python {
    fn fields_of(&self, row: &Row) -> Result<Value, String> {
        match &self.fields {
            Fields::All(slot) => Ok(row[*slot].clone()),
            Fields::Named(key, inputs) => {
                let fields = inputs.iter().map(|(name, it)| Ok((&**name, it.copy(row)?)));
                let fields: Result<Vec<_>, String> =
                    fields.chain([Ok((KEY, row[*key].clone()))]).collect();
                fields.map(Value::map)
            }
        }
    }

    fn call(&self, mut task: Task, cx: &Cx) -> Result<Outcomes> {
        let outcomes = Task::new(cx)?.rows.into_parts().0;
        task.rows.flush().on_file("write", task.rows.get_ref().path())?;
        let (rows, count) = (task.rows.get_ref().path(), task.count);
        self.workers.run(&json!({"rows": rows, "outcomes": outcomes.path(), "count": count, "batch": self.batch}), cx)?;
        Ok(Outcomes::new(outcomes))
    }
}

impl RowOp for Python {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let (mut task, mut failures) = (Task::new(cx)?, Vec::new());
        for fields in rows.iter().map(|it| self.fields_of(it)) {
            fields.as_ref().map_or(Ok(()), |it| task.add(it))?;
            failures.push(fields.err());
        }
        let mut given = self.call(task, cx)?;
        let outcome = |failure: Option<String>| {
            failure.map_or_else(|| given.next(), |it| Ok(Some(Outcome::Failed(it))))
        };
        let outcomes = failures
            .into_iter()
            .map(outcome)
            .filter_map(Result::transpose)
            .collect::<Result<_>>()?;
        Ok(Answers {
            outcomes,
            validity: Validity::of(&given.may_pass.then_some(true)),
            ..Answers::default()
        })
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }
}

impl ExternalOp for Python {
    fn capture(&self) -> Capture {
        Capture::Program
    }

    fn parts(&self, cx: &Cx) -> Result<Vec<Part>> {
        self.workers.code().parts(cx)
    }

    fn finish(&self) {
        self.workers.stop();
    }

    /// Only a shard with a failure that may pass has a validity.
    fn is_still_valid(&self, _: &Validity, cx: &Cx) -> Result<bool> {
        Ok(cx.options.keeps_failures())
    }
}
