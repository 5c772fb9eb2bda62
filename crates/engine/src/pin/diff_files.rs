//! Compares two builds by their output files, for a pin that came without its tables. This shows
//! what changed, but not why.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::Pin;
use super::diff::{RowDiff, TableDiff};
use super::files::is_public;
use super::opened::Opened;
use crate::output::publish;
use crate::store::Store;
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::input::{Expected, Format, read_table};
use oraclebuild_core::table::{Fields, Text, Value};
use oraclebuild_lang::KEY;

/// One build's exported tables. Maps each node to its file and its key columns, if known.
pub struct Side {
    tables: BTreeMap<String, (String, Vec<String>)>,
    folder: TempDir,
}

impl Side {
    fn new(store: &Store) -> Result<Self> {
        let folder = tempfile::tempdir_in(store.scratch()).on_file("write to", &store.scratch())?;
        Ok(Self { tables: BTreeMap::new(), folder })
    }

    /// `name` is relative to the output folder. Only a node's first table file is used.
    fn add(&mut self, node: &str, key: Vec<String>, name: &Path, file: &Path) -> Result<()> {
        let is_table = [".parquet", ".jsonl", ".jsonl.gz"]
            .iter()
            .any(|it| name.to_string_lossy().ends_with(it));
        if is_table && is_public(name) && !self.tables.contains_key(node) {
            let copy =
                format!("{}-{}", self.tables.len(), name.file_name().unwrap_or_default().display());
            fs::copy(file, self.folder.path().join(&copy)).on_file("copy", file)?;
            self.tables.insert(node.into(), (copy, key));
        }
        Ok(())
    }

    pub fn of_files(pin: &Pin, store: &Store) -> Result<Self> {
        let mut side = Self::new(store)?;
        for (name, hash) in pin.public_outputs() {
            let table = pin.tables.get(pin.writer_of(name));
            let is_in_folder = table
                .map_or(name.contains('/'), |it| !it.writes.contains(name) && name.contains('/'));
            if let Some(file) = store.output(&hash).filter(|_| !is_in_folder) {
                let node = pin.writer_of(name);
                let node = if table.is_some() { node.into() } else { node.replace('-', "_") };
                side.add(
                    &node,
                    table.map(|it| it.key.clone()).unwrap_or_default(),
                    name.as_ref(),
                    &file,
                )?;
            }
        }
        Ok(side)
    }

    pub fn of_tables(opened: &Opened<'_>) -> Result<Self> {
        let (mut side, tables) = (Self::new(opened.store)?, opened.tables()?);
        for node in opened.nodes().filter(|it| it.op.publisher().is_some() && !it.shape.private) {
            let key = || {
                node.shape
                    .columns
                    .iter()
                    .filter(|it| it.has_role("key"))
                    .map(|it| it.name.clone())
                    .collect()
            };
            publish::each_file(node, &tables, &opened.pin.pipeline_snapshot, &mut |name, file| {
                side.add(&node.shape.name, key(), name, file)
            })?;
        }
        Ok(side)
    }

    /// The rows, and the columns in the file's order.
    fn read(&self, node: &str) -> Result<(Vec<Fields>, Vec<Text>)> {
        let (mut rows, mut names) = (Vec::new(), Vec::new());
        let Some((file, _)) = self.tables.get(node) else { return Ok((rows, names)) };
        let (path, expected) = (
            self.folder.path().join(file),
            Expected { keys: vec![KEY], as_text: Vec::new(), warn: &|_| () },
        );
        read_table(&path, Format::of(&path)?, &expected, &mut |_, record| {
            if names.is_empty() {
                names.extend(record.iter().map(|it| it.0.clone()));
            }
            rows.push(record.into_iter().filter(|it| !it.1.is_null()).collect());
            Ok(())
        })?;
        Ok((rows, names))
    }
}

fn key_of(row: &Fields, columns: &[Text]) -> Text {
    let parts = columns.iter().map(|it| row.get(it).map(Value::to_key).unwrap_or_default());
    parts.collect::<Vec<_>>().join("/").into()
}

fn compare(node: &str, sides: &[Side; 2]) -> Result<TableDiff> {
    let [(before, names), (after, later_names)] = [sides[0].read(node)?, sides[1].read(node)?];
    let names = if names.is_empty() { later_names } else { names };
    let declared = sides
        .iter()
        .filter_map(|it| it.tables.get(node))
        .map(|it| it.1.iter().map(|it| Text::from(&**it)).collect());
    let is_key = |columns: &Vec<Text>| {
        let is_distinct = |rows: &Vec<Fields>| {
            rows.iter().map(|it| key_of(it, columns)).collect::<HashSet<_>>().len() == rows.len()
        };
        !columns.is_empty() && [&before, &after].into_iter().all(is_distinct)
    };
    // Without a usable declared key, use the fewest leading columns that make rows unique.
    let key = declared
        .chain((1..names.len()).map(|count| names[..count].to_vec()))
        .find(is_key)
        .unwrap_or(names);
    let [before, after] = [before, after]
        .map(|rows| rows.into_iter().map(|it| (key_of(&it, &key), it)).collect::<BTreeMap<_, _>>());
    let mut table = TableDiff::new(node);
    for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        table.add(RowDiff::between(key, [before.get(key), after.get(key)]));
    }
    Ok(table)
}

/// Compares `nodes`, or if it is empty, every node that has a table on either side.
pub fn diff_files(sides: &[Side; 2], nodes: &[String]) -> Result<Vec<TableDiff>> {
    let known: BTreeSet<&String> = sides.iter().flat_map(|it| it.tables.keys()).collect();
    if let Some(name) = nodes.iter().find(|it| !known.contains(it)) {
        return Err(Error::usage(format!("neither has an output file of `{name}`"))
            .hint("a pin has its other tables only after `push --audit`"));
    }
    known
        .into_iter()
        .filter(|it| nodes.is_empty() || nodes.contains(it))
        .map(|it| compare(it, sides))
        .collect()
}
