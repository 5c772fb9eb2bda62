//! Reading the user's files: text, and tables as JSONL, CSV or Parquet.

mod archive;
mod cells;
mod delimited;
mod files;
mod jsonl;
mod numbered;
mod parquet;

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

pub use archive::{Archive, bounded_text, has_extension};
pub use files::expand;

use crate::error::{Error, OnFile, Result};
use crate::table::{Text, Value};

const MAX_ROW_MIB: u64 = 256;

pub type Record = Vec<(Text, Value)>;
/// Takes each record with its line, or in Parquet its row number.
pub type Visit<'a> = &'a mut dyn FnMut(u64, Record) -> Result<()>;

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Jsonl,
    Csv,
    Parquet,
}

impl Format {
    pub const NAMES: [&str; 3] = ["jsonl", "csv", "parquet"];

    pub fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "jsonl" | "ndjson" | "json" => Some(Self::Jsonl),
            "csv" | "tsv" | "txt" => Some(Self::Csv),
            "parquet" | "pq" => Some(Self::Parquet),
            _ => None,
        }
    }

    pub fn of(path: &Path) -> Result<Self> {
        let plain = if is_gzip(path) { path.with_extension("") } else { path.into() };
        plain.extension().and_then(|it| Self::named(it.to_str()?)).ok_or_else(|| {
            Error::usage(format!("the name {} does not tell its format", path.display()))
                .hint("save it as .jsonl, .csv or .parquet")
        })
    }
}

/// What a caller knows of a table beforehand. A CSV file needs it; the others say it themselves.
pub struct Expected<'a> {
    /// The columns that name a row; at least one. The header is the row that has the first.
    pub keys: Vec<&'a str>,
    /// Columns to leave as text, whatever they look like.
    pub as_text: Vec<&'a str>,
    pub warn: &'a dyn Fn(&Error),
}

pub fn read_table(
    path: &Path,
    format: Format,
    expected: &Expected<'_>,
    visit: Visit<'_>,
) -> Result<()> {
    match format {
        Format::Jsonl => jsonl::read(path, visit),
        Format::Csv => delimited::read(path, expected, visit),
        Format::Parquet => parquet::read(path, visit),
    }
}

pub fn read_text(path: &Path, max_mib: u64) -> Result<String> {
    let mut text = String::new();
    let read = open_text(path)?.take((max_mib << 20) + 1).read_to_string(&mut text);
    if text.len() as u64 > max_mib << 20 {
        return Err(Error::usage(format!("{} is larger than {max_mib} MiB", path.display()))
            .hint("read large data with a `read` node"));
    }
    read.on_file("read", path).map(|_| text)
}

/// A pipeline, template, schema or the like.
pub fn read_definition(path: &Path) -> Result<String> {
    read_text(path, 16)
}

/// Replaces `line` with the next, and says whether there was one.
pub fn read_line(text: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    match text.take(MAX_ROW_MIB << 20).read_until(b'\n', line)? as u64 {
        length if length == MAX_ROW_MIB << 20 => {
            Err(io::Error::other(format!("the line is longer than {MAX_ROW_MIB} MiB")))
        }
        length => Ok(length > 0),
    }
}

fn is_gzip(path: &Path) -> bool {
    has_extension(path, "gz")
}

fn open_text(path: &Path) -> Result<impl Read + use<>> {
    let file = File::open(path).on_file("read", path)?;
    let bytes: Box<dyn Read> = if is_gzip(path) {
        Box::new(flate2::read::MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

pub fn at_line(path: &Path, line: u64, cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("{}:{line}: {cause}", path.display()))
}

fn not_utf8(path: &Path, line: u64) -> Error {
    at_line(path, line, "the text is not UTF-8").hint("save the file as UTF-8")
}

/// A record's fields from a JSON object, or what is wrong with the text.
pub fn parse_object(line: &str) -> Result<Record, String> {
    match serde_json::from_str(line) {
        Ok(serde_json::Value::Object(fields)) => {
            Ok(fields.into_iter().map(|(k, v)| (k.into(), v.into())).collect())
        }
        Ok(other) => Err(format!("{} is not a JSON object", Value::from(other).quoted())),
        Err(cause) => {
            Err(format!("not valid JSON: {}", cause.to_string().replace("at line 1 ", "at ")))
        }
    }
}
