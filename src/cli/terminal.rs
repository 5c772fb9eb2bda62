//! Writes to stdout and stderr. Commit text is untrusted, so control characters are escaped.

use std::io::{ErrorKind, Write};

use serde::Serialize;

pub use oraclebuild_core::error::quoted;

use super::snippet::snippet;
use oraclebuild_core::error::{Error, Result, excerpt, steers};
use oraclebuild_core::table::Value;

/// Escapes the characters that could control a terminal. It uses JSON's `\uXXXX` form, so JSON
/// stays valid and keeps its meaning.
pub fn harmless(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if steers(character) {
            safe += &format!("\\u{:04x}", u32::from(character))
        } else {
            safe.push(character)
        }
    }
    safe
}

/// A value on one line of at most `limit` characters.
pub fn brief(value: &Value, limit: usize) -> String {
    let text = if value.is_null() { "null".into() } else { excerpt(&value.to_text(), limit) };
    harmless(&text.replace('\n', "\\n").replace('\t', " "))
}

pub fn write_bytes(bytes: &[u8]) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        // The reader, such as `head`, closed the pipe early, which is not an error.
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => {
            written.map_err(|cause| Error::failed(format!("cannot write the output: {cause}")))
        }
    }
}

/// Prints data to stdout.
pub fn print(text: &str) -> Result<()> {
    write_bytes(format!("{}\n", harmless(text.trim_end_matches('\n'))).as_bytes())
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&serde_json::to_string(value).map_err(Error::failed)?)
}

/// Prints progress and problems to stderr.
pub fn say(text: &str) {
    let mut text = harmless(text);
    for (label, colour) in [("error:", 31), ("warning:", 33), ("next:", 36)] {
        if let Some(rest) = text.strip_prefix(label) {
            text = format!("\x1b[1;{colour}m{label}\x1b[0m{rest}");
        }
    }
    // `anstream` strips the colours for a pipe, a file or NO_COLOR.
    writeln!(anstream::stderr(), "{text}").ok();
}

pub fn problem(label: &str, error: &Error) -> String {
    let hint = error.hint.as_ref().map(|hint| format!("\n  hint: {hint}")).unwrap_or_default();
    let snippet = snippet(error).map(|it| format!("\n{it}")).unwrap_or_default();
    format!("{label}: {}{snippet}{hint}", error.message.replace('\n', "\n  | "))
}

/// Rows of cells, in aligned columns.
pub fn aligned(rows: &[Vec<String>]) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or_default();
    let width = |at: usize| {
        rows.iter()
            .filter_map(|row| row.get(at))
            .map(|it| it.chars().count())
            .max()
            .unwrap_or_default()
    };
    let widths: Vec<usize> = (0..columns).map(width).collect();
    let line = |row: &Vec<String>| {
        let padded = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.chars().count())));
        format!("{}\n", padded.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
