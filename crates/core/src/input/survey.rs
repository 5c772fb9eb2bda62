//! The survey: a first pass over each file of a table. Its results decide how each column is read,
//! so that a column has the same type in all the files, as if they were one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::cells::{Commas, Looks, Reading};
use super::delimited::{self, Columns, Header, column_name};
use super::format::Format;
use super::readings::Readings;
use super::{Expected, Visit, at_line, json, parquet};
use crate::error::Result;
use crate::table::Text;

#[derive(Serialize, Deserialize)]
pub enum Survey {
    Json,
    /// `None` for an empty file.
    Csv(Option<(Header, Columns)>),
    /// Maps the path of each binary column to whether any of its cells is not valid UTF-8.
    Parquet(BTreeMap<String, bool>),
}

impl Survey {
    pub fn of(path: &Path, format: Format, expected: &Expected<'_>) -> Result<Self> {
        Ok(match format {
            Format::Json => Self::Json,
            Format::Csv => Self::Csv(delimited::survey(path, expected.keys.first().copied())?),
            Format::Parquet => Self::Parquet(parquet::survey(path)?),
        })
    }

    /// The properties of the file's name, besides its format, that affect how the file is read.
    pub fn name_hints(path: &Path) -> [bool; 3] {
        [
            super::format::is_compressed(path),
            super::format::is_named_as_lines(path),
            delimited::is_named_by_spark(path),
        ]
    }

    pub fn read(
        &self,
        path: &Path,
        readings: &Readings,
        expected: &Expected<'_>,
        visit: Visit<'_>,
    ) -> Result<()> {
        match self {
            Self::Json => json::read(path, expected, visit),
            Self::Csv(None) => Ok(()),
            Self::Csv(Some((header, _))) => delimited::read(path, header, readings, visit),
            Self::Parquet(_) => parquet::read(path, &readings.as_hex, visit),
        }
    }
}

impl Readings {
    pub fn of(files: &[(&Path, &Survey)], expected: &Expected<'_>) -> Self {
        let (mut readings, mut merged) = (Self::default(), BTreeMap::<&Text, Looks>::new());
        let mut separators = BTreeSet::new();
        for (file, (_, survey)) in files.iter().enumerate() {
            match survey {
                Survey::Csv(Some((header, columns))) => {
                    separators.insert(header.separator);
                    if let Some(line) = header.doubted_line {
                        let doubt = at_line(
                            files[file].0,
                            line,
                            "a quoted cell holds line breaks and tabs, and is read as one cell",
                        );
                        (expected.warn)(&doubt.hint("if its quotes are only text, those lines are rows; save the file as CSV or JSONL"));
                    }
                    columns
                        .iter()
                        .for_each(|(name, it)| merged.entry(name).or_default().merge(it, file));
                }
                Survey::Parquet(bytes) => {
                    readings.as_hex.extend(bytes.iter().filter(|it| *it.1).map(|it| it.0.clone()))
                }
                Survey::Json | Survey::Csv(None) => {}
            }
        }
        let has_semicolons = separators.iter().eq(b";");
        let commas = match separators.contains(&b',') {
            true => Commas::Separate,
            false if has_semicolons && merged.values().any(Looks::needs_decimal_comma) => {
                Commas::AreDecimal
            }
            false => Commas::Unknown,
        };
        for (name, looks) in merged {
            let is_among =
                |known: &[&str]| known.iter().any(|it| column_name(it).eq_ignore_ascii_case(name));
            let (reading, doubt) = match is_among(&expected.as_text) {
                true => (Reading::Text, None),
                false if looks.only_counts_rows() && !is_among(&expected.keys) => continue,
                false => looks.reading(is_among(&expected.keys), commas),
            };
            if let Some((cell, cause)) = doubt {
                let warning = at_line(
                    files[cell.file].0,
                    cell.line,
                    format!("{cause}, so the column `{name}` is read as text"),
                );
                (expected.warn)(
                    &warning
                        .hint(format!("mend the cell, or say so with `types: {{{name}: string}}`")),
                );
            }
            readings.cells.insert(name.clone(), reading);
        }
        readings
    }

    pub(super) fn of_column(&self, name: &str) -> Option<Reading> {
        self.cells.get(name).copied()
    }

    /// Describes how this file's columns are read, for use in the cache key of its rows.
    pub fn as_used_by(&self, survey: &Survey) -> String {
        match survey {
            Survey::Csv(Some((_, columns))) => {
                columns.iter().map(|it| format!("{:?}", self.of_column(&it.0))).collect()
            }
            Survey::Parquet(bytes) => {
                bytes.keys().map(|it| self.as_hex.contains(it).to_string()).collect()
            }
            Survey::Json | Survey::Csv(None) => String::new(),
        }
    }
}
