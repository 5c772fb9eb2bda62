//! `scan`: runs rules on the rows of a `source_files` node. The columns are `path`, `findings` and
//! `problem`. If the setting `path` has a value, it also writes the findings to `file` as SARIF.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use super::source_files::root_of;
use crate::rules::{MAX_SOURCE_MIB, Predicate, Source, Syntax, sarif};
use oraclebuild_core::error::{Error, OnFile, Result, counted};
use oraclebuild_core::input::source_text;
use oraclebuild_core::table::{Digest, Value, typed};
use oraclebuild_engine::{
    Answers, Capture, Cx, ExternalOp, Op, OpKind, Outcome, Publisher, RowOp, Status, Table,
    stop_if_interrupted,
};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes};
use oraclebuild_ops::export::output_file;

pub const KIND: OpKind = OpKind {
    name: "scan",
    doc: "Searches source files with rules, and writes SARIF.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("path", Takes::Text, "The folder of the `source_files` node."),
        Key::needed("rules", Takes::Expr, "The rules."),
        Key::needed("file", Takes::Text, "The SARIF file."),
    ],
    build,
};

const COLUMNS: [(&str, &str, &str); 3] = [
    ("path", "string", "The file's path within the folder."),
    (
        "findings",
        "json",
        "Each rule that fires: the `rule` without its matcher, and its `regions`.",
    ),
    ("problem", "string", "Why the file was not scanned by every rule."),
];

struct Scan {
    folder: Option<PathBuf>,
    rules: Expr,
    /// The positions of `path`, `digest` and `problem` in an input row.
    slots: [usize; 3],
    file: PathBuf,
}

/// Each compiled predicate, with its rule's `id`, `severity`, `message` and `metadata`.
type Compiled = Vec<(Predicate, Value)>;

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.keep_public("findings are published");
    settings.declare(COLUMNS.map(typed))?;
    settings.revise(2, &["findings", "problem"]);
    settings.require_key("path")?;
    settings.tolerate_no_failure();
    Ok(Op::Row(Box::new(Scan {
        folder: settings.place("path")?.map(|it| it.path()),
        rules: settings.need_expr("rules")?,
        slots: ["path", "digest", "problem"].map(|it| settings.own_slot(it)),
        file: settings.unkeyed(|it| it.need("file", output_file))?,
    })))
}

fn compile(rules: &Value) -> Result<Compiled, String> {
    let one = |rule: &Value| {
        let labels =
            ["id", "severity", "message", "metadata"].map(|key| (key, rule.field(key).clone()));
        Ok((
            Predicate::compile(&rule.field("language").to_text(), rule.field("matcher"))?,
            Value::map(labels),
        ))
    };
    rules.items().iter().map(one).collect()
}

/// Runs the rules on one file. Returns the findings and the last error, if there was one.
fn findings(bytes: &[u8], path: &str, rules: &Compiled) -> (Vec<Value>, Option<String>) {
    let (mut findings, mut problem) = (Vec::new(), None);
    for syntax in Syntax::for_path(path)
        .filter(|syntax| rules.iter().any(|it| it.0.syntax == *syntax && it.0.may_fire(bytes)))
    {
        let Ok(source) = Source::parse(bytes, syntax).map_err(|it| problem = Some(it)) else {
            continue;
        };
        for (predicate, rule) in rules.iter().filter(|it| it.0.syntax == syntax) {
            let hits = predicate
                .hits(&source)
                .map_err(|it| problem = Some(format!("{}: {it}", rule.field("id"))));
            let regions =
                source.places(&hits.unwrap_or_default()).into_iter().map(|[start, end]| {
                    let names = ["startLine", "startColumn", "endLine", "endColumn"];
                    Value::map(
                        names.into_iter().zip([start, end].concat().into_iter().map(Value::from)),
                    )
                });
            let regions = Value::list(regions);
            findings.extend(
                regions
                    .is_true()
                    .then(|| Value::map([("rule", rule.clone()), ("regions", regions)])),
            );
        }
    }
    (findings, problem)
}

impl Scan {
    fn scanned(&self, row: &Row, rules: &Compiled) -> Result<Outcome> {
        let [path, digest, problem] = self.slots.map(|it| &row[it]);
        let unscanned =
            |problem: Value| Ok(Outcome::Row(vec![path.clone(), Value::List([].into()), problem]));
        let name = path.to_text();
        if !problem.is_null() {
            return unscanned(problem.clone());
        }
        let Some(folder) =
            self.folder.as_ref().filter(|_| rules.iter().any(|it| it.0.syntax.reads(&name)))
        else {
            return Ok(Outcome::Filtered("no rule is for its language".into()));
        };
        let file = root_of(folder).join(&*name);
        if fs::metadata(&file).on_file("read", &file)?.len() > (MAX_SOURCE_MIB as u64) << 20 {
            return unscanned(format!("the file is over {MAX_SOURCE_MIB} MiB").into());
        }
        let bytes = fs::read(&file).on_file("read", &file)?;
        if Digest::of(&bytes).to_string() != digest.to_string() {
            return Ok(Outcome::Later(format!("{} changed while it was scanned", file.display())));
        }
        let (findings, problem) = findings(&source_text(bytes), &name, rules);
        Ok(Outcome::Row(vec![path.clone(), Value::list(findings), problem.into()]))
    }
}

impl RowOp for Scan {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let (mut outcomes, mut last) = (Vec::new(), (Value::Null, Ok(Compiled::new())));
        for row in rows {
            stop_if_interrupted()?;
            match self.rules.eval(row) {
                Ok(rules) if rules == last.0 => {}
                Ok(rules) => last = (rules.clone(), compile(&rules)),
                Err(reason) => last = (Value::Null, Err(reason)),
            }
            outcomes.push(match &last.1 {
                Ok(rules) => self.scanned(row, rules)?,
                Err(reason) => Outcome::Failed(reason.clone()),
            });
        }
        let skipped = outcomes
            .iter()
            .filter(|it| matches!(it, Outcome::Row(row) if !row[2].is_null()))
            .count();
        if skipped > 0 {
            cx.observer.warn(
                &Error::failed(format!("{} could not be scanned whole", counted(skipped, "file")))
                    .hint(format!("the notifications in {} say why", self.file.display())),
            );
        }
        Ok(outcomes.into_iter().collect())
    }

    fn publisher(&self) -> Option<&dyn Publisher> {
        Some(self)
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }
}

impl ExternalOp for Scan {
    fn capture(&self) -> Capture {
        Capture::Fixed
    }
}

impl Publisher for Scan {
    fn files(&self) -> Vec<PathBuf> {
        self.folder.iter().map(|_| self.file.clone()).collect()
    }

    fn write(&self, file: &Path, table: Table<'_>, out: &mut File) -> Result<()> {
        let mut files = Vec::new();
        for rows in table.rows(&COLUMNS.map(|it| it.0), &[Status::Ok]) {
            files.extend(rows?.into_iter().filter(|it| it[1].is_true() || it[2].is_true()));
        }
        let mut out = BufWriter::new(out);
        serde_json::to_writer_pretty(&mut out, &sarif(&files)).on_file("write", file)?;
        writeln!(out).and_then(|()| out.flush()).on_file("write", file)
    }
}
