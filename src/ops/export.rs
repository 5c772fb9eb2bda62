//! `export`: a node's rows as files in the output folder, with a data dictionary.

use std::fs::File;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use super::OpKind;
use super::columns::{self, Computed};
use crate::engine::{
    Answers, Cx, Op, Outcome, PRIVATE_FOLDER, Publisher, RowOp, Status, Table, stop_if_interrupted,
};
use crate::error::{Error, OnFile, Result};
use crate::pipeline::{KEY, Settings, WHOLE_PRIVATE_ROW, WHOLE_ROW, Yaml};
use crate::release;
use crate::table::{Column, Type, Value};

pub const KIND: OpKind = OpKind {
    name: "export",
    version: 1,
    is_source: false,
    keys: &["columns", "formats", "file", "checks"],
    build,
};

const FORMATS: [&str; 3] = ["parquet", "jsonl.gz", "jsonl"];
const DICTIONARY: &str = "dictionary.md";

struct Export {
    columns: Vec<Computed>,
    /// With no `columns`, the slot of the whole `over` row.
    whole_row: Option<usize>,
    /// The files' path, less the extension.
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
    settings.tolerate_no_failure();
    Ok(Op::Row(Box::new(Export { columns, whole_row, stem, formats })))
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
    fn file(&self, extension: &str) -> PathBuf {
        format!("{}.{extension}", self.stem).into()
    }

    /// The columns, each with its declared type or else the one that holds all its values.
    fn typed_columns(&self, table: Table<'_>) -> Result<Vec<Column>> {
        let key = self.whole_row.map(|_| Column::new(KEY, Type::Text, "The row's key."));
        let mut columns: Vec<Column> =
            key.into_iter().chain(table.shape().columns.iter().cloned()).collect();
        let untyped: Vec<&str> =
            table.shape().columns.iter().filter(|it| it.ty.is_none()).map(|it| &*it.name).collect();
        let mut types = vec![Type::Null; untyped.len()];
        for rows in table.rows(&untyped, &[Status::Ok]).filter(|_| !untyped.is_empty()) {
            rows?
                .iter()
                .for_each(|row| types.iter_mut().zip(row).for_each(|(ty, value)| ty.widen(value)));
        }
        columns
            .iter_mut()
            .filter(|it| it.ty.is_none())
            .zip(types)
            .for_each(|(column, ty)| column.ty = Some(ty));
        Ok(columns)
    }
}

impl Publisher for Export {
    fn files(&self) -> Vec<PathBuf> {
        self.formats.iter().chain([&DICTIONARY]).map(|extension| self.file(extension)).collect()
    }

    fn write(&self, file: &Path, table: Table<'_>, out: &mut File) -> Result<()> {
        let columns = self.typed_columns(table)?;
        let names: Vec<&str> = columns.iter().map(|it| &*it.name).collect();
        let fit = |(column, value): (&Column, Value)| {
            let misfit = |cause| {
                Error::failed(format!("column `{}`: {cause}", column.name))
                    .hint("give the column a `type`")
            };
            column.ty.as_ref().map_or(Ok(Value::Null), |ty| ty.fit(&value)).map_err(misfit)
        };
        let batches = table.rows(&names, &[Status::Ok]).map(|rows| {
            stop_if_interrupted()?;
            rows?.into_iter().map(|row| columns.iter().zip(row).map(fit).collect()).collect()
        });
        match FORMATS.into_iter().find(|it| self.file(it) == file) {
            Some("parquet") => release::write_parquet(&columns, batches, out),
            Some("jsonl.gz") => release::write_jsonl_gz(&columns, batches, out),
            Some(_) => release::write_jsonl(&columns, batches, out),
            None => {
                let page = release::dictionary(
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
