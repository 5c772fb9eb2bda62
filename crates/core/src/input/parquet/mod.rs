//! Reads the rows of a Parquet file.

mod columns;
mod values;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::{Arc, Once};

use arrow_array::RecordBatch;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetStatisticsPolicy};

use super::format::{is_compressed, unpacked};
use super::{Record, Visit};
use crate::error::{Error, OnFile, Result};
use crate::table::{Text, Value};
use columns::Columns;
use values::Converter;

const BATCH_ROWS: usize = 256;
const READ: &str = "read the Parquet file";

struct Opened<'a> {
    path: &'a Path,
    file: File,
    metadata: ArrowReaderMetadata,
}

/// Ignores the Arrow schema embedded in the file, so that every column has a plain Arrow type.
fn options() -> ArrowReaderOptions {
    ArrowReaderOptions::new()
        .with_skip_arrow_metadata(true)
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll)
}

/// Recomputes the row count from the row groups. Some writers leave it at 0 in the footer, and the
/// `parquet` crate then reads no rows.
fn with_true_total(stated: &ParquetMetaData) -> ParquetMetaData {
    let (file, groups) = (stated.file_metadata(), stated.row_groups());
    let rows = groups.iter().fold(0, |all: i64, it| all.saturating_add(it.num_rows()));
    let file = FileMetaData::new(
        file.version(),
        rows,
        None,
        file.key_value_metadata().cloned(),
        file.schema_descr_ptr(),
        None,
    );
    ParquetMetaData::new(file, groups.into())
}

impl<'a> Opened<'a> {
    fn new(path: &'a Path) -> Result<Self> {
        let (mut file, mut mark) = (File::open(path).on_file("read", path)?, [0; 4]);
        // The pandas manual uses names like `a.parquet.gzip` for ordinary Parquet files, after
        // their internal codec. So check the magic bytes before decompressing.
        if is_compressed(path) && !file.read_exact(&mut mark).is_ok_and(|()| mark == *b"PAR1") {
            file = tempfile::tempfile().on_file("unpack", path)?;
            io::copy(&mut unpacked(path)?, &mut file).on_file("unpack", path)?;
        }
        let load = || {
            let stated = ArrowReaderMetadata::load(&file, options())?;
            ArrowReaderMetadata::try_new(with_true_total(stated.metadata()).into(), options())
        };
        Ok(Self { metadata: guarded(load).on_file(READ, path)?, path, file })
    }

    /// Reads the top-level columns `roots` in batches, using the schema in `metadata`.
    fn batches(
        &self,
        metadata: &ArrowReaderMetadata,
        roots: &[usize],
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<'a>> {
        let path = self.path;
        let open = || {
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
                self.file.try_clone()?,
                metadata.clone(),
            );
            let mask = ProjectionMask::roots(metadata.parquet_schema(), roots.iter().copied());
            builder.with_projection(mask).with_batch_size(BATCH_ROWS).build()
        };
        let mut reader = guarded(open).on_file(READ, path)?;
        Ok(std::iter::from_fn(move || {
            guarded(|| reader.next().transpose()).on_file(READ, path).transpose()
        }))
    }

    /// Calls `visit` for each row, with its cells in the top-level columns `roots`.
    fn each_row(
        &self,
        converter: &mut Converter<'_>,
        roots: &[usize],
        mut visit: impl FnMut(Vec<Value>) -> Result<()>,
    ) -> Result<()> {
        let columns = converter.columns;
        let split: Vec<usize> = roots
            .iter()
            .copied()
            .filter(|it| columns.has_leaf(*it, |it| it.is_read_twice))
            .collect();
        let coarse = || {
            ArrowReaderMetadata::try_new(
                self.metadata.metadata().clone(),
                options().with_schema(Arc::new(columns.coarse.clone())),
            )
        };
        let coarse = (!split.is_empty())
            .then(|| self.batches(&guarded(coarse).on_file(READ, self.path)?, &split));
        let mut coarse = coarse.transpose()?.into_iter().flatten();
        for batch in self.batches(&self.metadata, roots)? {
            let (batch, coarse) = (batch?, coarse.next().transpose()?);
            for row in 0..batch.num_rows() {
                let first =
                    coarse.as_ref().map_or(Ok(()), |it| converter.note_coarse(it, &split, row));
                visit(
                    first
                        .and_then(|()| converter.row(&batch, roots, row))
                        .on_file(READ, self.path)?,
                )?;
            }
        }
        Ok(())
    }

    /// The name, start and step of a pandas `RangeIndex`, which is stored only in the metadata.
    fn range_index(&self) -> Option<(Text, i64, i64)> {
        let notes = self.metadata.metadata().file_metadata().key_value_metadata()?;
        let pandas: serde_json::Value =
            serde_json::from_str(notes.iter().find(|it| it.key == "pandas")?.value.as_ref()?)
                .ok()?;
        let index = &pandas["index_columns"][0];
        let [start, stop, step] = ["start", "stop", "step"].map(|it| index[it].as_i64());
        let rows = self.metadata.metadata().file_metadata().num_rows();
        // A file with part of a data frame carries the whole frame's range, which does not apply.
        let is_whole =
            stop?.checked_sub(start?)?.checked_add(step? - step?.signum())?.checked_div(step?)?
                == rows;
        is_whole.then_some((index["name"].as_str()?.into(), start?, step?))
    }
}

/// Maps the path of each binary column to whether any of its cells is not valid UTF-8.
pub fn survey(path: &Path) -> Result<BTreeMap<String, bool>> {
    let opened = Opened::new(path)?;
    let columns = Columns::of(&opened.metadata);
    let roots: Vec<usize> =
        (0..columns.roots.len()).filter(|it| columns.has_leaf(*it, |it| it.is_bytes)).collect();
    let mut converter = Converter::new(&columns, BTreeSet::new());
    if !roots.is_empty() {
        opened.each_row(&mut converter, &roots, |_| Ok(()))?;
    }
    let of_bytes = columns.leaves.iter().filter(|it| it.is_bytes);
    Ok(of_bytes.map(|it| (it.path.clone(), converter.as_hex.contains(&it.path))).collect())
}

pub fn read(path: &Path, as_hex: &BTreeSet<String>, visit: Visit<'_>) -> Result<()> {
    let opened = Opened::new(path)?;
    let columns = Columns::of(&opened.metadata);
    let names: Vec<Text> = columns.roots.iter().map(|it| it.0.clone()).collect();
    if let Some(name) =
        names.iter().enumerate().find_map(|(at, it)| names[..at].contains(it).then_some(it))
    {
        return Err(Error::failed(format!("{} has two columns named `{name}`", path.display()))
            .hint("rename one"));
    }
    let (index, mut number) = (opened.range_index().filter(|it| !names.contains(&it.0)), 0);
    opened.each_row(
        &mut Converter::new(&columns, as_hex.clone()),
        &Vec::from_iter(0..names.len()),
        |cells| {
            let mut record: Record = names.iter().cloned().zip(cells).collect();
            record.extend(
                index
                    .iter()
                    .map(|(name, start, step)| (name.clone(), (start + step * number).into())),
            );
            number += 1;
            visit(number as u64, record)
        },
    )
}

/// Runs `decode`, turning a panic into an error. The `parquet` crate panics on some damaged files.
fn guarded<T, E: ToString>(decode: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    thread_local!(static QUIET: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let loud = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !QUIET.get() {
                loud(info)
            }
        }));
    });
    QUIET.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(decode));
    QUIET.set(false);
    result.map_err(|_| "it is damaged".to_owned())?.map_err(|cause| cause.to_string())
}
