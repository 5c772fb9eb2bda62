//! CSV as spreadsheets save it: any usual separator, a title above the header, empty rows.

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use csv::{ByteRecord, ReaderBuilder};
use regex::Regex;

use super::{Expected, Visit, at_line, not_utf8, open_text};
use crate::error::{Error, OnFile, Result};
use crate::table::{Text, Type, Value};

const SEPARATORS: [u8; 4] = *b",;\t|";
const HEADER_WITHIN_BYTES: u64 = 1 << 20;
const HEADER_WITHIN_ROWS: usize = 50;
/// Appended to the file. An unclosed quote would swallow it, with all the rows before it.
const END: &str = "\u{0}end";

struct Header {
    separator: u8,
    /// How many records come before the first row.
    skip: usize,
    names: Vec<Text>,
}

pub fn read(path: &Path, expected: &Expected<'_>, visit: Visit<'_>) -> Result<()> {
    let Some(header) = find_header(path, expected.column)? else { return Ok(()) };
    let mut looks = vec![Looks::default(); header.names.len()];
    each_row(path, &header, |_, cells| {
        looks
            .iter_mut()
            .zip(cells)
            .for_each(|(looks, cell)| looks.add(cell.trim(), header.separator));
        Ok(())
    })?;
    let is_text = |name: &Text| expected.as_text.iter().any(|it| it.eq_ignore_ascii_case(name));
    let types: Vec<Type> = header
        .names
        .iter()
        .zip(&looks)
        .map(|(name, it)| if is_text(name) { Type::Text } else { it.ty() })
        .collect();
    each_row(path, &header, |line, cells| {
        let value = |at: usize| match (cells.get(at).filter(|it| !it.trim().is_empty()), &types[at])
        {
            (None, _) => Value::Null,
            (Some(cell), Type::Text) => (*cell).into(),
            (Some(cell), ty) => {
                ty.fit(&cell.replace(',', ".").into()).unwrap_or_else(|_| (*cell).into())
            }
        };
        let named = header.names.iter().enumerate().filter(|(_, name)| !name.is_empty());
        visit(line, named.map(|(at, name)| (name.clone(), value(at))).collect())
    })
}

fn records(text: impl Read, separator: u8) -> impl Iterator<Item = csv::Result<ByteRecord>> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text)
        .into_byte_records()
}

/// A header's cell as a name that expressions can spell: `Full Name` is `full_name`.
fn column_name(cell: &str) -> Text {
    let name = cell.split_whitespace().collect::<Vec<_>>().join("_");
    let is_camel_case = name.starts_with(char::is_lowercase) && !name.contains('_');
    if is_camel_case { name.into() } else { name.to_lowercase().into() }
}

/// The first row that names the `known` column, under the separator that makes it widest.
fn find_header(path: &Path, known: &str) -> Result<Option<Header>> {
    let mut start = Vec::new();
    open_text(path)?.take(HEADER_WITHIN_BYTES).read_to_end(&mut start).on_file("read", path)?;
    let known = column_name(known);
    let rows_under = |separator: u8| {
        let names = |row: ByteRecord| {
            row.iter().map(|it| column_name(&String::from_utf8_lossy(it))).collect()
        };
        let rows =
            records(&start[..], separator).take(HEADER_WITHIN_ROWS).flatten().map(names).zip(1..);
        rows.map(move |(names, skip)| Header { separator, skip, names })
    };
    let width = |header: &Header| header.names.iter().filter(|it| !it.is_empty()).count();
    let first_match = |separator: u8| {
        let matching: Vec<Header> = rows_under(separator)
            .filter(|it| it.names.iter().any(|it| it.eq_ignore_ascii_case(&known)))
            .collect();
        // A title may be the very word that names the column.
        let is_title =
            |it: &Header| width(it) == 1 && matching.iter().any(|other| width(other) > 1);
        let first = matching.iter().position(|it| !is_title(it));
        matching.into_iter().nth(first?)
    };
    let Some(header) = SEPARATORS.into_iter().rev().filter_map(first_match).max_by_key(width)
    else {
        let rows = SEPARATORS.into_iter().filter_map(|it| rows_under(it).find(|it| width(it) > 1));
        let likely =
            rows.min_by_key(|it| it.skip).or_else(|| rows_under(b',').find(|it| width(it) > 0));
        let Some(likely) = likely else { return Ok(None) };
        return Err(Error::usage(format!(
            "{} has no header row with a column `{known}`",
            path.display()
        ))
        .suggest(&known, likely.names));
    };
    let mut seen = std::collections::HashSet::new();
    match header.names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        Some(name) => {
            Err(Error::failed(format!("{} has two columns named `{name}`", path.display()))
                .hint("rename one"))
        }
        None => Ok(Some(header)),
    }
}

fn each_row(
    path: &Path,
    header: &Header,
    mut visit: impl FnMut(u64, &[&str]) -> Result<()>,
) -> Result<()> {
    let end = format!("\n{END}");
    for (index, record) in
        records(open_text(path)?.chain(end.as_bytes()), header.separator).enumerate()
    {
        let record = record.on_file("read", path)?;
        let line = record.position().map_or(0, csv::Position::line);
        let cells: Vec<&str> = record
            .iter()
            .map(str::from_utf8)
            .collect::<Result<_, _>>()
            .map_err(|_| not_utf8(path, line))?;
        if cells.last().is_some_and(|cell| cell.ends_with(&end)) {
            return Err(at_line(path, line, "a quote is opened and never closed")
                .hint("write a quote within a cell as \"\""));
        }
        if index < header.skip || cells == [END] || cells.iter().all(|cell| cell.trim().is_empty())
        {
            continue;
        }
        let is_unnamed = |at: usize| header.names.get(at).is_none_or(|name| name.is_empty());
        // An unnamed first column is the row number that data frames write.
        if let Some(at) =
            (1..cells.len()).find(|&at| is_unnamed(at) && !cells[at].trim().is_empty())
        {
            return Err(at_line(
                path,
                line,
                format!("cell {} has no column in the header", at + 1),
            )
            .hint("name the column, or quote a cell that holds the separator"));
        }
        visit(line, &cells)?;
    }
    Ok(())
}

/// What a column's cells have looked like. It gets a type only if every cell keeps its meaning,
/// so `007` and a number too long for a float stay text.
#[derive(Clone, Default)]
struct Looks {
    flag: bool,
    whole: bool,
    long_whole: bool,
    fraction: bool,
    /// A cell such as `1,234`, which may be a thousand or one.
    unsure_comma: bool,
    sure_comma: bool,
    text: bool,
}

impl Looks {
    fn add(&mut self, cell: &str, separator: u8) {
        static NUMBER: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(r"^-?(0|[1-9][0-9]*)([.,][0-9]+([eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{1,2})?$")
                .ok()
        });
        if self.text || cell.is_empty() {
            return;
        }
        let is_number = NUMBER.as_ref().is_some_and(|it| it.is_match(cell));
        let seen = match cell.split_once(',') {
            _ if ["true", "false"].iter().any(|it| cell.eq_ignore_ascii_case(it)) => &mut self.flag,
            _ if !is_number => &mut self.text,
            Some(_) if separator == b',' => &mut self.text,
            Some((whole, decimals)) if decimals.len() == 3 && whole != "0" => {
                &mut self.unsure_comma
            }
            Some(_) => &mut self.sure_comma,
            None if cell.contains(['.', 'e', 'E']) => &mut self.fraction,
            None if cell.len() <= 15 => &mut self.whole,
            None if cell.parse::<i64>().is_ok() => &mut self.long_whole,
            None => &mut self.text,
        };
        *seen = true;
    }

    fn ty(&self) -> Type {
        let fraction = self.fraction || self.sure_comma;
        let whole = self.whole || self.long_whole;
        let unclear = self.unsure_comma && !self.sure_comma || self.long_whole && fraction;
        match (self.text || unclear, self.flag, fraction, whole) {
            (false, true, false, false) => Type::Bool,
            (false, false, true, _) => Type::Float,
            (false, false, false, true) => Type::Int,
            _ => Type::Text,
        }
    }
}
