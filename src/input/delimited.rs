//! CSV as spreadsheets save it: any usual separator, a title above the header, empty rows.

use std::io::Read;
use std::path::Path;

use csv::{ByteRecordsIntoIter, ReaderBuilder};

use super::cells::{Looks, Reading};
use super::numbered::Numbered;
use super::{Expected, MAX_ROW_MIB, Visit, at_line, not_utf8, open_text};
use crate::error::{Error, OnFile, Result};
use crate::table::Text;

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
    /// Whether the author put a space after each separator.
    is_padded: bool,
}

pub fn read(path: &Path, expected: &Expected<'_>, visit: Visit<'_>) -> Result<()> {
    let Some(header) = find_header(path, expected.keys[0])? else { return Ok(()) };
    let mut looks = vec![Looks::default(); header.names.len()];
    each_row(path, &header, |line, cells| {
        looks.iter_mut().zip(cells).for_each(|(looks, cell)| looks.add(line, cell));
        Ok(())
    })?;
    let reading = |(name, looks): (&Text, &Looks)| {
        let is_named = |known: &str| column_name(known).eq_ignore_ascii_case(name);
        if expected.as_text.iter().any(|it| is_named(it)) {
            return Reading::Text;
        }
        let (reading, doubt) =
            looks.reading(expected.keys.iter().any(|it| is_named(it)), header.separator);
        if let Some((line, cause)) = doubt {
            let warning =
                at_line(path, line, format!("{cause}, so the column `{name}` is read as text"));
            (expected.warn)(
                &warning.hint(format!("mend the cell, or say so with `types: {{{name}: string}}`")),
            );
        }
        reading
    };
    let readings: Vec<Reading> = header.names.iter().zip(&looks).map(reading).collect();
    each_row(path, &header, |line, cells| {
        let cells = cells
            .iter()
            .map(|it| if header.is_padded { it.trim() } else { it })
            .chain(std::iter::repeat(""));
        let named =
            header.names.iter().zip(&readings).zip(cells).filter(|((name, _), _)| !name.is_empty());
        visit(
            line,
            named.map(|((name, reading), cell)| (name.clone(), reading.value(cell))).collect(),
        )
    })
}

fn records<R: Read>(text: R, separator: u8) -> ByteRecordsIntoIter<R> {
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
        let rows = records(&start[..], separator).take(HEADER_WITHIN_ROWS).flatten().zip(1..);
        rows.map(move |(row, skip)| Header {
            names: row.iter().map(|it| column_name(&String::from_utf8_lossy(it))).collect(),
            is_padded: row.len() > 1 && row.iter().skip(1).all(|it| it.starts_with(b" ")),
            separator,
            skip,
        })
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
    // A later row may look like a header under another separator, as a note with `;` in it does.
    let rank = |it: &Header| (width(it) > 1, std::cmp::Reverse(it.skip), width(it));
    let Some(header) = SEPARATORS.into_iter().rev().filter_map(first_match).max_by_key(rank) else {
        let rows = SEPARATORS.into_iter().filter_map(|it| rows_under(it).find(|it| width(it) > 1));
        let likely =
            rows.min_by_key(|it| it.skip).or_else(|| rows_under(b',').find(|it| width(it) > 0));
        let Some(likely) = likely else { return Ok(None) };
        return Err(Error::usage(format!(
            "{} has no header row with a column `{known}`; add the header, or rename a column",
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
    let mut rows =
        records(Numbered::new(open_text(path)?.chain(end.as_bytes())).take(0), header.separator);
    for index in 0.. {
        rows.reader_mut().get_mut().set_limit(MAX_ROW_MIB << 20);
        let start = rows.reader().position().byte();
        rows.reader_mut().get_mut().get_mut().begin_row(start);
        let Some(record) = rows.next() else { break };
        let record = record.on_file("read", path)?;
        let line = rows.reader().get_ref().get_ref().line();
        if rows.reader().get_ref().limit() == 0 {
            return Err(at_line(path, line, format!("the row is longer than {MAX_ROW_MIB} MiB"))
                .hint("look for a quote that is never closed"));
        }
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
        let is_row_number = |at: usize| at == 0 && cells[0].trim().parse::<u64>().is_ok();
        if let Some(at) = (0..cells.len())
            .find(|&at| is_unnamed(at) && !is_row_number(at) && !cells[at].trim().is_empty())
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
