//! Reads JSON and JSON Lines, including Python's non-standard output such as `NaN`.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::LazyLock;

use jiter::{Jiter, JiterError, Peek};
use regex::{Captures, Regex};

use super::format::is_named_as_lines;
use super::{Expected, Record, Visit, at_line, frames, not_utf8, numbers, open_text, read_line};
use crate::error::{Error, OnFile, Result};
use crate::table::{Fields, Text, Value};

/// The size limit for a JSON document, which has to be loaded into memory whole.
const MAX_DOCUMENT_GIB: u64 = 2;
const MAX_DEPTH: usize = 127;

/// An error message and its byte offset.
struct Fault(String, usize);

impl From<JiterError> for Fault {
    fn from(error: JiterError) -> Self {
        Self(format!("not valid JSON: {}", error.error_type), error.index)
    }
}

/// Replaces lone surrogate escapes with U+FFFD. They appear when text was cut mid-character.
fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}";
        Regex::new(&format!(r"\\(?:\\|{pair}|u[dD][89a-fA-F][[:xdigit:]]{{2}})"))
            .expect("a valid pattern")
    });
    let is_lone = |escape: &str| escape.len() == 6;
    if !ESCAPE.find_iter(text).any(|it| is_lone(it.as_str())) {
        return text.into();
    }
    ESCAPE.replace_all(text, |it: &Captures<'_>| {
        if is_lone(&it[0]) { r"\ufffd" } else { &it[0] }.to_owned()
    })
}

struct Parser<'a>(Jiter<'a>);

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Self {
        Self(Jiter::new(text.as_bytes()).with_allow_inf_nan())
    }

    fn value(&mut self, peek: Peek, depth: usize) -> Result<Value, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault(
                format!("not valid JSON: more than {MAX_DEPTH} levels"),
                self.0.current_index(),
            ));
        }
        Ok(match peek {
            Peek::Null => self.0.known_null().map(|()| Value::Null)?,
            Peek::True | Peek::False => self.0.known_bool(peek)?.into(),
            Peek::String => self.0.known_str()?.into(),
            Peek::Object => self.fields(depth)?.into_iter().collect::<Fields>().into(),
            Peek::Array => {
                let (mut items, mut next) = (Vec::new(), self.0.known_array()?);
                while let Some(peek) = next {
                    items.push(self.value(peek, depth + 1)?);
                    next = self.0.array_step()?;
                }
                Value::List(items.into())
            }
            _ => {
                let text = String::from_utf8_lossy(self.0.known_number_bytes(peek)?);
                // A number that no integer or float holds exactly is kept as text.
                numbers::exact(&text)
                    .or_else(|| numbers::not_finite(&text))
                    .unwrap_or_else(|| (*text).into())
            }
        })
    }

    fn fields(&mut self, depth: usize) -> Result<Record, Fault> {
        let (start, mut fields) = (self.0.current_index(), Record::new());
        let mut next = self.0.known_object()?.map(Text::from);
        while let Some(name) = next {
            let peek = self.0.peek()?;
            fields.push((name, self.value(peek, depth + 1)?));
            next = self.0.next_key()?.map(Text::from);
        }
        let mut sorted: Vec<&(Text, Value)> = fields.iter().collect();
        sorted.sort_unstable_by_key(|it| &it.0);
        match sorted.windows(2).find(|it| it[0].0 == it[1].0 && it[0].1 != it[1].1) {
            Some(pair) => Err(Fault(
                format!("an object has two values for {}", Value::from(pair[0].0.clone()).quoted()),
                start,
            )),
            None => Ok(fields),
        }
    }

    fn record(&mut self) -> Result<Record, Fault> {
        let (peek, start) = (self.0.peek()?, self.0.current_index());
        if peek == Peek::Object {
            return self.fields(0);
        }
        Err(Fault(format!("{} is not a JSON object", self.value(peek, 0)?.quoted()), start))
    }
}

/// Parses one JSON object into the fields of a row.
pub fn parse_object(line: &str) -> Result<Record, String> {
    let line = without_lone_surrogates(line);
    let mut parser = Parser::new(&line);
    let record = parser.record().and_then(|it| Ok(parser.0.finish().map(|()| it)?));
    record.map_err(|Fault(cause, at)| format!("{cause}, at column {}", at + 1))
}

/// Whether the file is JSON Lines and can be streamed: its first line is a complete object, and
/// more lines follow.
fn has_lines(path: &Path) -> Result<bool> {
    let mut text = BufReader::new(open_text(path)?);
    if text.fill_buf().on_file("read", path)?.trim_ascii_start().starts_with(b"[") {
        return Ok(false);
    }
    let (mut line, mut objects) = (Vec::new(), 0);
    loop {
        match read_line(&mut text, &mut line) {
            Ok(true) => {}
            Ok(false) => break,
            // A first line that is too long for a row may still be a valid document.
            Err(_) => return Ok(objects == 1 || is_named_as_lines(path)),
        }
        match line.trim_ascii() {
            [] => {}
            _ if objects == 1 => return Ok(true),
            line if parse_object(&String::from_utf8_lossy(line)).is_ok() => objects += 1,
            _ => break,
        }
    }
    Ok(false)
}

pub fn read(path: &Path, expected: &Expected<'_>, visit: Visit<'_>) -> Result<()> {
    if !has_lines(path)? {
        return read_documents(path, expected, visit);
    }
    let (mut file, mut bytes) = (BufReader::new(open_text(path)?), Vec::new());
    for line in 1.. {
        if !read_line(&mut file, &mut bytes).map_err(|cause| at_line(path, line, cause))? {
            break;
        }
        // Concatenated files can have a byte order mark at the start of any line.
        let text = str::from_utf8(&bytes)
            .map_err(|_| not_utf8(path, line))?
            .trim_start_matches('\u{feff}')
            .trim();
        if !text.is_empty() {
            let unreadable =
                |cause| at_line(path, line, cause).hint("each line must be one whole JSON object");
            visit(line, parse_object(text).map_err(unreadable)?)?;
        }
    }
    Ok(())
}

/// Reads a sequence of JSON documents. Each is an array of rows, a single row, or an object that
/// holds a whole table.
fn read_documents(path: &Path, expected: &Expected<'_>, visit: Visit<'_>) -> Result<()> {
    let mut bytes = Vec::new();
    open_text(path)?.take(MAX_DOCUMENT_GIB << 30).read_to_end(&mut bytes).on_file("read", path)?;
    if bytes.len() as u64 == MAX_DOCUMENT_GIB << 30 {
        let cause = format!("{} is a JSON document of over {MAX_DOCUMENT_GIB} GiB", path.display());
        return Err(Error::failed(cause).hint("save it with one object on each line"));
    }
    let breaks = |bytes: &[u8]| memchr::memchr_iter(b'\n', bytes).count() as u64;
    let text = str::from_utf8(&bytes)
        .map_err(|it| not_utf8(path, 1 + breaks(&bytes[..it.valid_up_to()])))?;
    let text = without_lone_surrogates(text);
    let (bytes, mut parser) = (text.trim_end().as_bytes(), Parser::new(&text));
    let unreadable = |Fault(cause, at): Fault| {
        at_line(path, 1 + breaks(&bytes[..at.min(bytes.len())]), cause)
            .hint("a JSON file holds an array of objects, or one object after another")
    };
    let key = expected.keys.first().copied().filter(|_| !is_named_as_lines(path));
    let (mut line, mut counted) = (1, 0);
    let mut line_at = |at: usize| {
        line += breaks(&bytes[std::mem::replace(&mut counted, at)..at]);
        line
    };
    while parser.0.current_index() < bytes.len() {
        if parser.0.peek().map_err(|it| unreadable(it.into()))? != Peek::Array {
            let start = parser.0.current_index();
            let line = line_at(start);
            let record = parser.record().map_err(unreadable)?;
            let is_alone =
                bytes[..start].trim_ascii().is_empty() && parser.0.current_index() >= bytes.len();
            let rows = frames::rows_in(record, key, is_alone);
            rows.into_iter().try_for_each(|it| visit(line, it))?;
            continue;
        }
        let mut next = parser.0.known_array();
        while next.map_err(|it| unreadable(it.into()))?.is_some() {
            visit(line_at(parser.0.current_index()), parser.record().map_err(unreadable)?)?;
            next = parser.0.array_step();
        }
    }
    Ok(())
}
