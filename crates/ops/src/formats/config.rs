//! Writes the Parquet files of one release configuration, and collects statistics on their rows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;

use jiff::Timestamp;

use super::Batches;
use super::markdown::code;
use super::parquet::write_parquet;
use oraclebuild_core::error::{Error, OnFile, Result, excerpt};
use oraclebuild_core::table::{Column, Text, Type, Value, time};

pub(super) const DATA_FOLDER: &str = "data";
/// How many hex digits of a data file's SHA-256 go into its name. The name must change with the
/// content, or Hugging Face's loader serves stale cached rows.
pub(super) const HASH_DIGITS: usize = 12;
/// A label with more distinct values than this is treated as free text: its values are not counted.
const MAX_LABEL_VALUES: usize = 2000;
const MAX_SPLITS: usize = 100;

pub struct Config {
    pub(super) name: String,
    pub(super) columns: Vec<Column>,
    pub(super) splits: Vec<Split>,
    /// The splits that are left out. Each has the label that all its rows share, or `None` if it
    /// has no rows.
    absent: Vec<(String, Option<Text>)>,
    pub(super) labels: Vec<Label>,
    /// The earliest and latest values in the first timestamp column.
    pub(super) span: Option<(Timestamp, Timestamp)>,
}

pub(super) struct Split {
    pub name: String,
    pub file: String,
    pub sha256: String,
    pub bytes: u64,
    pub rows: usize,
    /// How many of the split's rows have each value of the first label column.
    pub classes: BTreeMap<Text, usize>,
}

pub(super) struct Label {
    pub column: String,
    slot: usize,
    giver_slot: Option<usize>,
    /// How many rows have each value; `None` for floats and free text.
    pub values: Option<BTreeMap<Text, usize>>,
    /// How many rows each labeller labelled.
    pub givers: BTreeMap<Text, usize>,
}

/// The column layout of the rows passed to `Config::write`.
pub struct Layout<'a> {
    /// The first `shipped` columns are written. The rest only identify a row's split or labeller.
    pub columns: &'a [Column],
    pub shipped: usize,
    pub split: Option<usize>,
    /// The splits that should be there. If there are any, a split of one class is left out.
    pub expected: &'a [String],
}

/// Makes a split name safe. Hugging Face's loader allows only letters, digits and `_`, and reserves
/// `all`. pandas skips files whose names start with `_`.
fn split_name(written: &str) -> String {
    let name = written.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    match &*name {
        _ if name.starts_with('_') => split_name(&format!("split{name}")),
        "" => "unassigned".into(),
        "all" => "all_".into(),
        _ => name.chars().take(64).collect(),
    }
}

/// The expected splits that have no row, and those of one class. The latter stay if no split has
/// more, since nothing would be left to load.
fn absent(
    classes: &BTreeMap<String, BTreeSet<Text>>,
    expected: &[String],
) -> Vec<(String, Option<Text>)> {
    let has_mixed = !expected.is_empty() && classes.values().any(|it| it.len() > 1);
    let one_sided = classes.iter().filter(|it| has_mixed && it.1.len() == 1);
    let empty =
        expected.iter().filter(|it| !classes.contains_key(*it)).map(|it| (it.clone(), None));
    one_sided.map(|(name, it)| (name.clone(), it.first().cloned())).chain(empty).collect()
}

impl Config {
    /// Writes a file for each non-empty split. Calls `rows` once to find the splits, and then once
    /// per split.
    pub fn write<B: Batches>(
        name: &str,
        layout: &Layout<'_>,
        rows: impl Fn() -> B,
        folder: &Path,
    ) -> Result<Self> {
        let columns = &layout.columns[..layout.shipped];
        let label = |(slot, column): (usize, &Column)| Label {
            column: column.name.clone(),
            slot,
            giver_slot: layout
                .columns
                .iter()
                .position(|it| Some(&it.name) == column.labelled_by.as_ref()),
            values: (column.ty != Some(Type::Float)).then(BTreeMap::new),
            givers: BTreeMap::new(),
        };
        let labels =
            columns.iter().enumerate().filter(|it| it.1.has_role("label")).map(label).collect();
        let mut config = Self {
            name: name.into(),
            columns: columns.into(),
            splits: Vec::new(),
            absent: Vec::new(),
            labels,
            span: None,
        };
        let split_of = |row: &[Value]| {
            layout.split.map_or("train".into(), |at| row[at].to_text().trim().to_lowercase())
        };
        // Up to two of each split's classes, which are the values of the first label column.
        let mut classes: BTreeMap<String, BTreeSet<Text>> = BTreeMap::new();
        for batch in rows() {
            for row in batch? {
                let seen = classes.entry(split_of(&row)).or_default();
                let class =
                    config.labels.first().map(|it| &row[it.slot]).filter(|it| !it.is_null());
                seen.extend(class.filter(|_| seen.len() < 2).map(Value::to_text));
            }
            if classes.len() > MAX_SPLITS {
                return Err(Error::failed(format!("it has more than {MAX_SPLITS} splits"))
                    .hint("name another column in `split`"));
            }
        }
        config.absent = absent(&classes, layout.expected);
        classes.retain(|name, _| config.absent.iter().all(|it| it.0 != *name));
        let (mut names, mut taken) = (Vec::from_iter(classes.into_keys()), BTreeMap::new());
        for split in &names {
            if let Some(other) = taken.insert(split_name(split), split) {
                return Err(Error::failed(format!(
                    "the splits `{other}` and `{split}` would have one name"
                ))
                .hint("tell them apart by the letters a to z, or by digits"));
            }
        }
        names.sort_by_key(|it| (it != "train", it != "validation"));
        for split in names {
            let kept = rows().map(|batch| {
                batch.map(|rows| rows.into_iter().filter(|row| split_of(row) == split).collect())
            });
            config.write_split(&split_name(&split), kept, folder)?;
        }
        Ok(config)
    }

    fn write_split(&mut self, name: &str, batches: impl Batches, folder: &Path) -> Result<()> {
        let within = format!("{DATA_FOLDER}/{}", self.name);
        let (unnamed, columns, mut rows) =
            (folder.join(&within).join(name), self.columns.clone(), 0);
        let file = fs::create_dir_all(folder.join(&within)).and_then(|()| File::create(&unnamed));
        let first_label =
            |it: &Self| it.labels.first().and_then(|it| it.values.clone()).unwrap_or_default();
        let before = first_label(self);
        let counted = batches.inspect(|batch| {
            batch.iter().flatten().for_each(|row| {
                rows += 1;
                self.count(row);
            })
        });
        write_parquet(&columns, counted, file.on_file("write", &unnamed)?)?;
        let sha256 = oraclebuild_engine::store::sha256_file(&unnamed)?;
        let bytes = fs::metadata(&unnamed).on_file("read", &unnamed)?.len();
        let file = format!("{within}/{name}-{}.parquet", &sha256[..HASH_DIGITS]);
        fs::rename(&unnamed, folder.join(&file)).on_file("write", &unnamed)?;
        let mut classes = first_label(self);
        classes.iter_mut().for_each(|(value, rows)| *rows -= before.get(value).unwrap_or(&0));
        self.splits.push(Split { name: name.into(), file, sha256, bytes, rows, classes });
        Ok(())
    }

    fn count(&mut self, row: &[Value]) {
        for label in self.labels.iter_mut().filter(|it| !row[it.slot].items().is_empty()) {
            *label
                .givers
                .entry(label.giver_slot.map_or("".into(), |at| row[at].to_text()))
                .or_default() += 1;
            if let Some(values) = &mut label.values {
                let distinct: BTreeSet<Text> =
                    row[label.slot].items().iter().map(Value::to_text).collect();
                distinct.into_iter().for_each(|value| *values.entry(value).or_default() += 1);
            }
            label.values.take_if(|it| it.len() > MAX_LABEL_VALUES);
        }
        let time = self.time_column().and_then(|at| time::parse(row[at].as_str()?).ok());
        if let Some(time) = time {
            self.span = Some(
                self.span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))),
            );
        }
    }

    fn time_column(&self) -> Option<usize> {
        self.columns.iter().position(|it| it.ty == Some(Type::Timestamp))
    }

    /// A warning for each split that has only one of the first label column's several values.
    pub fn one_sided(&self) -> Vec<String> {
        let label =
            self.labels.first().filter(|it| it.values.as_ref().is_some_and(|it| it.len() > 1));
        let describe = |split: &Split| {
            let mut present = split.classes.iter().filter(|it| *it.1 > 0);
            let (value, None) = (present.next()?.0, present.next()) else { return None };
            let [name, config, column, value] =
                [&split.name, &self.name, &label?.column, &excerpt(value, 60)].map(|it| code(it));
            Some(format!("every row in {name} of {config} has the {column} {value}"))
        };
        self.splits.iter().filter_map(describe).collect()
    }

    /// Why each split that has rows is left out and, with `also_empty`, each that has none.
    pub fn left_out(&self, also_empty: bool) -> Vec<String> {
        let describe = |(name, class): &(String, Option<Text>)| {
            let cause = match class.as_ref().zip(self.labels.first()) {
                Some((value, label)) => format!(
                    "every row in it has the {} {}",
                    code(&label.column),
                    code(&excerpt(value, 60))
                ),
                None => also_empty.then_some("it has no rows")?.into(),
            };
            Some(format!("{} is left out of {}, because {cause}", code(name), code(&self.name)))
        };
        self.absent.iter().filter_map(describe).collect()
    }

    pub fn rows(&self) -> usize {
        self.splits.iter().map(|it| it.rows).sum()
    }
}
