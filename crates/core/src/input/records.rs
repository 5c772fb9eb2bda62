//! Splits a CSV file into rows, each with its line number and any quoting error. `csv_core` accepts
//! malformed quoting, so errors are detected from the raw bytes that it consumed.

use std::io::{self, BufRead};

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use serde::{Deserialize, Serialize};

use super::MAX_ROW_MIB;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Quoting {
    /// A quote within a quoted cell is written twice.
    Doubled,
    /// A quote within a quoted cell is escaped with a backslash, as Spark writes it.
    Backslash,
    /// Quotes have no special meaning.
    None,
}

#[derive(Default)]
pub struct Row {
    pub line: u64,
    bytes: Vec<u8>,
    /// Where each cell ends, and whether it was quoted.
    ends: Vec<(usize, bool)>,
    pub flaw: Option<&'static str>,
}

impl Row {
    pub fn cells(&self) -> impl Iterator<Item = (&[u8], bool)> {
        let starts = [0].into_iter().chain(self.ends.iter().map(|it| it.0));
        starts
            .zip(&self.ends)
            .map(|(start, (end, is_quoted))| (&self.bytes[start..*end], *is_quoted))
    }
}

pub struct Records<R> {
    text: R,
    parser: Reader,
    quoting: Quoting,
    /// The raw bytes of the current cell, before unquoting.
    written: Vec<u8>,
    line: u64,
    previous: u8,
    row: Row,
}

impl<R: BufRead> Records<R> {
    pub fn new(text: R, separator: u8, quoting: Quoting) -> Self {
        let parser = ReaderBuilder::new()
            .delimiter(separator)
            .quoting(quoting != Quoting::None)
            .double_quote(quoting == Quoting::Doubled)
            .escape((quoting == Quoting::Backslash).then_some(b'\\'))
            .build();
        Self {
            text,
            parser,
            quoting,
            written: Vec::new(),
            line: 1,
            previous: 0,
            row: Row::default(),
        }
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    pub fn next(&mut self) -> io::Result<Option<&Row>> {
        let (mut buffer, mut length) = ([0; 1024], 0);
        self.row.bytes.clear();
        self.row.ends.clear();
        self.row.flaw = None;
        loop {
            let input = self.text.fill_buf()?;
            let (result, read, made) = self.parser.read_field(input, &mut buffer);
            self.written.extend_from_slice(&input[..read]);
            self.row.bytes.extend_from_slice(&buffer[..made]);
            self.text.consume(read);
            length += read as u64;
            match result {
                _ if length >= MAX_ROW_MIB << 20 => {
                    return Err(io::Error::other(format!(
                        "the row is longer than {MAX_ROW_MIB} MiB; look for a quote that is never closed"
                    )));
                }
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
                ReadFieldResult::End => return Ok(None),
                ReadFieldResult::Field { record_end } => {
                    self.end_cell(read == 0);
                    if record_end {
                        return Ok(Some(&self.row));
                    }
                }
            }
        }
    }

    fn end_cell(&mut self, is_at_end: bool) {
        let mut written = std::mem::take(&mut self.written);
        let is_first = self.row.ends.is_empty();
        let blank = written.iter().take_while(|it| is_first && b"\r\n".contains(it)).count();
        self.count_lines(&written[..blank]);
        if is_first {
            self.row.line = self.line;
        }
        self.count_lines(&written[blank..]);
        let cell = written.get(blank..written.len() - usize::from(!is_at_end)).unwrap_or_default();
        let is_quoted = self.quoting != Quoting::None && cell.starts_with(b"\"");
        if is_quoted {
            let value = &self.row.bytes[self.row.ends.last().map_or(0, |it| it.0)..];
            let is_escaped =
                |it: &&u8| **it == b'"' || **it == b'\\' && self.quoting == Quoting::Backslash;
            let marks = 2 + value.iter().filter(is_escaped).count();
            let is_closed = cell.trim_ascii_end().ends_with(b"\"");
            let flaw = match cell.len() - value.len() {
                removed if removed == marks && is_closed => None,
                removed if removed + 1 == marks && is_at_end => {
                    Some("a quote is opened and never closed")
                }
                _ => Some("a quoted cell goes on after its closing quote"),
            };
            self.row.flaw = self.row.flaw.or(flaw);
        }
        self.row.ends.push((self.row.bytes.len(), is_quoted));
        written.clear();
        self.written = written;
    }

    fn count_lines(&mut self, bytes: &[u8]) {
        for at in memchr::memchr2_iter(b'\r', b'\n', bytes) {
            let before = at.checked_sub(1).map_or(self.previous, |it| bytes[it]);
            self.line += u64::from((before, bytes[at]) != (b'\r', b'\n'));
        }
        self.previous = bytes.last().copied().unwrap_or(self.previous);
    }
}
