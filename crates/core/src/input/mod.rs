//! Reading the user's files: text, and tables as JSON, CSV or Parquet.

mod archive;
mod cells;
mod delimited;
mod files;
mod format;
mod frames;
mod json;
mod numbers;
mod parquet;
mod partitions;
mod readings;
mod records;
mod survey;

use std::io::{self, BufRead, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

pub use archive::{Archive, bounded_text, has_extension};
pub use files::{expand, expand_within, passed_over};
pub use format::Format;
pub use json::parse_object;
pub use partitions::{is_bookkeeping, partitions_of, refuse_table_formats};
pub use readings::Readings;
pub use survey::Survey;

use crate::error::{Error, OnFile, Result};
use crate::table::{Text, Value};

const MAX_ROW_MIB: u64 = 256;

pub type Record = Vec<(Text, Value)>;
/// A callback that gets each row with its line number (in Parquet, its row number).
pub type Visit<'a> = &'a mut dyn FnMut(u64, Record) -> Result<()>;

/// What a caller knows of a table beforehand.
pub struct Expected<'a> {
    /// The key columns. The first is used to find a CSV file's header and a JSON document's rows.
    pub keys: Vec<&'a str>,
    /// Columns to leave as text, whatever they look like.
    pub as_text: Vec<&'a str>,
    pub warn: &'a dyn Fn(&Error),
}

/// Reads a file that is a whole table by itself.
pub fn read_table(
    path: &Path,
    format: Format,
    expected: &Expected<'_>,
    visit: Visit<'_>,
) -> Result<()> {
    let survey = Survey::of(path, format, expected)?;
    let readings = Readings::of(&[(path, &survey)], expected);
    survey.read(path, &readings, expected, visit)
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

pub fn is_utf16(bytes: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(bytes).is_some_and(|it| it.0 != encoding_rs::UTF_8)
}

/// Prepares source code for a parser: converts UTF-16 to UTF-8, and leaves anything else as it is.
pub fn source_text(bytes: Vec<u8>) -> Vec<u8> {
    if is_utf16(&bytes) { encoding_rs::UTF_8.decode(&bytes).0.into_owned().into() } else { bytes }
}

/// Reads a small text file such as a pipeline, template or schema.
pub fn read_definition(path: &Path) -> Result<String> {
    read_text(path, 16)
}

/// Reads the next line into `line`, replacing its contents. Returns false at the end of the input.
pub fn read_line(text: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    match text.take(MAX_ROW_MIB << 20).read_until(b'\n', line)? as u64 {
        length if length == MAX_ROW_MIB << 20 => {
            Err(io::Error::other(format!("the line is longer than {MAX_ROW_MIB} MiB")))
        }
        length => Ok(length > 0),
    }
}

fn open_text(path: &Path) -> Result<impl Read + use<>> {
    Ok(DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(format::unpacked(path)?))
}

pub fn at_line(path: &Path, line: u64, cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("{}:{line}: {cause}", path.display()))
}

fn not_utf8(path: &Path, line: u64) -> Error {
    at_line(path, line, "the text is not UTF-8")
        .hint("save the file as UTF-8; if it is compressed, end its name in .gz, .zst, .bz2 or .xz")
}
