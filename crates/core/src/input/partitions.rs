//! Partitioned folders as Spark, Hive, DuckDB and pyarrow write them, with column values in folder
//! names and bookkeeping files beside the data.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::Record;
use crate::error::{Error, Result};
use crate::table::{Text, Value};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// Whether the file is a writer's marker, metadata or temporary file rather than data. `within` is
/// its path relative to the folder being read.
pub fn is_bookkeeping(within: &Path) -> bool {
    within.iter().map(|it| it.to_string_lossy()).any(|name| {
        ["_SUCCESS", "_metadata", "_common_metadata", "_temporary", "_spark_metadata"]
            .contains(&&*name)
            || ["_started_", "_committed_"]
                .iter()
                .any(|it| name.strip_prefix(it).is_some_and(|it| it.parse::<u64>().is_ok()))
    })
}

/// Rejects Delta Lake and Iceberg tables, because their data files may still hold deleted rows.
/// Each entry of `files` is a full path and that path relative to the folder being read.
pub fn refuse_table_formats(files: &[(PathBuf, PathBuf)]) -> Result<()> {
    let folders = files.iter().flat_map(|(path, within)| {
        // A glob may start inside a table, at a partition or `data`, so check the parent too.
        let is_part = |it: &Path| it.ends_with("data") || it.to_string_lossy().contains('=');
        let folders = path.ancestors().skip(1);
        let count = within.iter().count();
        let has_parent = count > 0 && folders.clone().nth(count - 1).is_some_and(is_part);
        folders.take(count + usize::from(has_parent))
    });
    let has_iceberg_log = |folder: &Path| {
        let mut names = folder.join("metadata").read_dir().into_iter().flatten().flatten();
        folder.join("data").is_dir()
            && names.any(|it| it.file_name().to_string_lossy().ends_with(".metadata.json"))
    };
    let is_pattern = files.iter().any(|it| it.1 != Path::new(""));
    for folder in folders.filter(|_| is_pattern).collect::<BTreeSet<_>>() {
        let name = match () {
            _ if folder.join("_delta_log").is_dir() => "a Delta Lake",
            _ if has_iceberg_log(folder) => "an Iceberg",
            _ => continue,
        };
        return Err(Error::usage(format!(
            "{} is {name} table, which cannot be read",
            folder.display()
        ))
        .hint("export the table to plain Parquet files"));
    }
    Ok(())
}

/// The partition columns of each file, from the `NAME=VALUE` folders in its path. A column is read
/// as integers if all its values are integers.
pub fn partitions_of(withins: &[PathBuf]) -> Vec<Record> {
    let decoded =
        |text: &str| Text::from(percent_decode_str(text).decode_utf8().unwrap_or(text.into()));
    let field = |folder: &std::ffi::OsStr| {
        let (name, value) = folder.to_str()?.split_once('=').filter(|it| !it.0.is_empty())?;
        Some((decoded(name), (value != NULL).then(|| decoded(value)).into()))
    };
    let mut all: Vec<Record> = withins
        .iter()
        .map(|it| it.parent().into_iter().flatten().filter_map(field).collect())
        .collect();
    let integer = |value: &Value| {
        value.as_str()?.parse::<i64>().ok().filter(|it| *it.to_string() == *value.to_text())
    };
    let texts = all.iter().flatten().filter(|it| !it.1.is_null() && integer(&it.1).is_none());
    let texts: HashSet<Text> = texts.map(|it| it.0.clone()).collect();
    for (_, value) in all.iter_mut().flatten().filter(|it| !texts.contains(&it.0)) {
        *value = integer(value).into();
    }
    all
}
