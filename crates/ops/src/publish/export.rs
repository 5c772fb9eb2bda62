//! `export`: writes the ok rows to the output folder, with a data dictionary in
//! `FILE.dictionary.md`. The formats are `parquet`, `jsonl` and `jsonl.gz`.
//!
//! ```yaml
//! dataset: {op: export, over: notes, formats: [parquet, jsonl]}
//! ```
//!
//! `columns` works as in `select`, and defaults to `_key` and all columns of `over`. The dictionary
//! warns that a column of role `audit` leaks the label. For `review`, see
//! docs/how-to/report.md#marking-rows.

use std::fs::File;
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::typed_rows;
use crate::formats;
use crate::rowwise::columns::{self, Computed};
use oraclebuild_core::error::{OnFile, Result};
use oraclebuild_core::table::{Column, Digest, Value};
use oraclebuild_engine::{
    Answers, Cx, Op, OpKind, Outcome, PRIVATE_FOLDER, Publisher, RowOp, Table,
};
use oraclebuild_lang::{Key, Review, Settings, Takes, WHOLE_PRIVATE_ROW, WHOLE_ROW, Yaml};

pub const KIND: OpKind = OpKind {
    name: "export",
    doc: "Writes rows to the output folder, with a data dictionary.",
    version: 1,
    is_source: false,
    keys: &[
        columns::COLUMNS,
        Key::new("formats", Takes::Some(&Takes::Usually(&FORMATS)), "Default parquet."),
        Key::new("file", Takes::Text, "The name within the output folder. Default the node's."),
        CHECKS,
        Key::new(
            "review",
            Takes::Record(&REVIEW_KEYS),
            "How marks made in the report are saved as corrections.",
        ),
    ],
    build,
};

pub const CHECKS: Key = Key::new("checks", Takes::TEXTS, "Nodes that must pass first.");
const REVIEW_KEYS: [Key; 5] = [
    Key::new(
        "file",
        Takes::Text,
        "The name that the marks are saved under. Default corrections.csv.",
    ),
    Key::needed(
        "right",
        Takes::Text,
        "The label that confirms a row, or the column that holds it.",
    ),
    Key::needed("wrong", Takes::Text, "The label that denies it."),
    Key::new(
        "earlier",
        Takes::Text,
        "The node that reads the corrections file, whose rows are kept.",
    ),
    Key::new(
        "labels",
        Takes::Text,
        "A node of one row, whose `labels` lists those that a mark may give.",
    ),
];
const FORMATS: [&str; 3] = ["parquet", "jsonl.gz", "jsonl"];
const DICTIONARY: &str = "dictionary.md";

struct Export {
    /// The typed columns of the last table written, since inferring types reads every row.
    inferred: Mutex<Option<(Digest, Vec<Column>)>>,
    columns: Vec<Computed>,
    /// The slot that holds the whole `over` row. Set only when no `columns` are declared.
    whole_row: Option<usize>,
    /// The path of the output files, without the extension.
    stem: String,
    formats: Vec<&'static str>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let file = settings.unkeyed(|it| it.get("file", file_stem))?;
    let (stem, implied) = file.unwrap_or((settings.name().into(), None));
    let formats = settings
        .unkeyed(|it| it.get("formats", |list| list.items().iter().map(format_named).collect()))?;
    let mut formats: Vec<&str> = formats.unwrap_or(vec![implied.unwrap_or(FORMATS[0])]);
    formats = FORMATS.into_iter().filter(|it| formats.contains(it)).collect();
    settings.required("formats", formats.first())?;

    let is_private = Path::new(&stem).parent().is_some_and(|it| it.starts_with(PRIVATE_FOLDER));
    if !is_private {
        settings.keep_public("private columns go only to a `file` under private/");
    }
    let columns = columns::declare(settings)?;
    let whole_row = columns.is_empty().then(|| {
        settings.declare_copies();
        settings.own_slot(if is_private { WHOLE_PRIVATE_ROW } else { WHOLE_ROW })
    });
    let checks = settings.nodes("checks")?;
    settings.run_after(checks);
    declare_review(settings)?;
    settings.declare_file(&stem);
    settings.tolerate_no_failure();
    Ok(Op::Row(Box::new(Export { inferred: Mutex::default(), columns, whole_row, stem, formats })))
}

fn declare_review(settings: &mut Settings<'_>) -> Result<()> {
    let Some(yaml) = settings.unkeyed(|it| Ok(it.raw("review")))? else { return Ok(()) };
    yaml.allow_keys(&REVIEW_KEYS, "`review`")?;
    let earlier = yaml.get("earlier").map_or(Ok(Vec::new()), |it| settings.nodes_in(it))?;
    let (right, wrong) = (yaml.need("right")?.text()?, yaml.need("wrong")?.text()?);
    let labels = yaml.get("labels").map_or(Ok(Vec::new()), |it| settings.nodes_in(it))?;
    settings.run_after(labels.clone());
    let [earlier, labels] = [earlier, labels].map(|it| it.into_iter().next());
    let file = yaml.get("file").map(Yaml::text).transpose()?;
    settings.declare_review(Review { right, wrong, earlier, labels, file });
    Ok(())
}

fn format_named(yaml: &Yaml) -> Result<&'static str> {
    let name = yaml.text()?;
    let unknown = || yaml.at.error(format!("there is no format `{name}`")).suggest(&name, FORMATS);
    FORMATS.into_iter().find(|it| it.eq_ignore_ascii_case(&name)).ok_or_else(unknown)
}

pub fn output_file(yaml: &Yaml) -> Result<PathBuf> {
    let file = yaml.text()?;
    let parts: PathBuf =
        Path::new(&file).components().filter(|it| *it != Component::CurDir).collect();
    if parts.file_name().is_none()
        || !parts.components().all(|it| matches!(it, Component::Normal(_)))
    {
        return Err(yaml
            .expected("a file within the output folder")
            .hint("choose the folder with --out"));
    }
    Ok(parts)
}

/// The path without its extension, and the format that the extension names.
fn file_stem(yaml: &Yaml) -> Result<(String, Option<&'static str>)> {
    let file = output_file(yaml)?;
    let file = file.to_string_lossy();
    let split = |format| Some((file.strip_suffix(format)?.strip_suffix('.')?.into(), Some(format)));
    Ok(FORMATS.into_iter().find_map(split).unwrap_or((file.to_string(), None)))
}

impl RowOp for Export {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        let answer = |row: &Vec<Value>| match self.whole_row.map(|slot| &row[slot]) {
            Some(Value::Map(fields)) => {
                Outcome::Named(fields.iter().map(|(k, v)| (k.clone(), v.clone())).collect())
            }
            _ => columns::compute(&self.columns, row).into(),
        };
        Ok(rows.iter().map(answer).collect())
    }

    fn publisher(&self) -> Option<&dyn Publisher> {
        Some(self)
    }
}

impl Export {
    fn typed_columns(&self, table: Table<'_>) -> Result<Vec<Column>> {
        let (mut inferred, digest) =
            (self.inferred.lock().unwrap_or_else(PoisonError::into_inner), table.digest());
        if let Some((_, columns)) = inferred.as_ref().filter(|it| it.0 == digest) {
            return Ok(columns.clone());
        }
        let key = self.whole_row.map(|_| typed_rows::key_column());
        let mut columns: Vec<Column> =
            key.into_iter().chain(table.shape().columns.clone()).collect();
        typed_rows::infer_types(&mut columns, &[table])?;
        Ok(inferred.insert((digest, columns)).1.clone())
    }

    fn file(&self, extension: &str) -> PathBuf {
        format!("{}.{extension}", self.stem).into()
    }
}

impl Publisher for Export {
    fn files(&self) -> Vec<PathBuf> {
        self.formats.iter().chain([&DICTIONARY]).map(|extension| self.file(extension)).collect()
    }

    fn write(&self, file: &Path, table: Table<'_>, out: &mut File) -> Result<()> {
        let columns = self.typed_columns(table)?;
        let batches = typed_rows::batches(table, &columns);
        match FORMATS.into_iter().find(|it| self.file(it) == file) {
            Some("parquet") => formats::write_parquet(&columns, batches, out),
            Some("jsonl.gz") => formats::write_jsonl_gz(&columns, batches, out),
            Some(_) => formats::write_jsonl(&columns, batches, out),
            None => {
                let page = formats::dictionary(
                    &self.stem,
                    table.shape().doc.as_deref(),
                    table.ok_count(),
                    &columns,
                );
                out.write_all(page.as_bytes()).on_file("write", file)
            }
        }
    }
}
