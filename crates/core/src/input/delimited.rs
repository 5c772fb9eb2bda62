//! Reads CSV as spreadsheets and data frames save it. Detects the separator and the quoting style,
//! and skips titles above the header and empty rows.

use std::io::{BufReader, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::cells::{Looks, Reading};
use super::frames::INDEX;
use super::readings::Readings;
use super::records::{Quoting, Records, Row};
use super::{Visit, at_line, not_utf8, open_text};
use crate::error::{Error, OnFile, Result};
use crate::table::{Text, Value};

const SEPARATORS: [u8; 4] = *b",;\t|";
const HEADER_WITHIN_BYTES: u64 = 1 << 20;
const HEADER_WITHIN_ROWS: usize = 50;
/// How many lines above the header a title may be, when the title is just the key column's name.
const MAX_TITLE_LINES: u64 = 2;

/// A file's header, and the dialect in which it is written.
#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub separator: u8,
    quoting: Quoting,
    line: u64,
    names: Vec<Text>,
    /// Whether the author put a space after each separator.
    is_padded: bool,
    /// Whether all the header's names are quoted. If not, the writer quotes only when it must, so
    /// `""` is an empty string rather than null.
    is_quoted: bool,
    /// Whether the first column had no name, which is how data frames write row labels.
    has_labels: bool,
    /// In a TSV file, the line of the first quoted cell that holds both tabs and line breaks. Such
    /// a cell may really be several rows between two stray quotes.
    pub doubted_line: Option<u64>,
}

/// The type inference statistics of each named column.
pub type Columns = Vec<(Text, Looks)>;

/// Whether Spark named the file, as in `part-00000-UUID-c000.csv`.
pub fn is_named_by_spark(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("part-") && name.contains("c000")
}

/// Finds a dialect in which the whole file parses, and gathers statistics on its columns. Returns
/// `None` for an empty file.
pub fn survey(path: &Path, key: Option<&str>) -> Result<Option<(Header, Columns)>> {
    let Some(header) = find_header(path, key)? else { return Ok(None) };
    let mut quotings = [Quoting::Doubled, Quoting::Backslash];
    if is_named_by_spark(path) {
        quotings.reverse();
    }
    let under = |quoting| look_at(path, Header { quoting, ..header.clone() });
    let quoted = under(quotings[0]).or_else(|error| under(quotings[1]).map_err(|_| error));
    // Many tab-separated files use no quoting at all.
    let may_be_unquoted = header.separator == b'\t' && !header.is_quoted;
    quoted
        .or_else(|error| may_be_unquoted.then(|| under(Quoting::None).ok()).flatten().ok_or(error))
        .map(Some)
}

fn look_at(path: &Path, header: Header) -> Result<(Header, Columns)> {
    let (mut looks, mut doubted_line) = (vec![Looks::default(); header.names.len()], None);
    looks[0].is_label = header.has_labels;
    each_row(path, &header, |line, cells| {
        looks.iter_mut().zip(cells).for_each(|(looks, cell)| looks.add(line, cell.0));
        let holds_rows = |cell: &(&str, bool)| {
            header.separator == b'\t' && cell.0.contains('\n') && cell.0.contains('\t')
        };
        doubted_line = doubted_line.or(cells.iter().any(holds_rows).then_some(line));
        Ok(())
    })?;
    let columns = header.names.iter().cloned().zip(looks).filter(|it| !it.0.is_empty()).collect();
    Ok((Header { doubted_line, ..header }, columns))
}

pub fn read(path: &Path, header: &Header, readings: &Readings, visit: Visit<'_>) -> Result<()> {
    let readings: Vec<_> = header.names.iter().map(|it| readings.of_column(it)).collect();
    each_row(path, header, |line, cells| {
        let cells = cells.iter().copied().chain(std::iter::repeat(("", false)));
        let field =
            |((name, reading), (cell, is_quoted)): ((&Text, &Option<Reading>), (&str, bool))| {
                let (reading, cell) =
                    ((*reading)?, if header.is_padded { cell.trim() } else { cell });
                let is_null = cell.is_empty() && (header.is_quoted || !is_quoted);
                Some((name.clone(), if is_null { Value::Null } else { reading.value(cell) }))
            };
        visit(line, header.names.iter().zip(&readings).zip(cells).filter_map(field).collect())
    })
}

/// Converts a header cell to a name that expressions can use: `Full Name` becomes `full_name`.
pub fn column_name(cell: &str) -> Text {
    let name = cell.split_whitespace().collect::<Vec<_>>().join("_");
    let is_camel_case = name.starts_with(char::is_lowercase) && !name.contains('_');
    if is_camel_case { name.into() } else { name.to_lowercase().into() }
}

impl Header {
    fn of(row: &Row, separator: u8) -> Self {
        let names: Vec<Text> =
            row.cells().map(|it| column_name(&String::from_utf8_lossy(it.0))).collect();
        Self {
            is_padded: names.len() > 1 && row.cells().skip(1).all(|it| it.0.starts_with(b" ")),
            is_quoted: row.cells().all(|(cell, is_quoted)| is_quoted || cell.is_empty()),
            has_labels: names[0].is_empty(),
            quoting: Quoting::Doubled,
            doubted_line: None,
            line: row.line,
            separator,
            names,
        }
    }

    fn width(&self) -> usize {
        self.names.iter().filter(|it| !it.is_empty()).count()
    }
}

/// Finds the header: the first row that contains the `known` column name, split by the separator
/// that gives the most columns.
fn find_header(path: &Path, known: Option<&str>) -> Result<Option<Header>> {
    let mut start = Vec::new();
    open_text(path)?.take(HEADER_WITHIN_BYTES).read_to_end(&mut start).on_file("read", path)?;
    let known = known.map(column_name);
    let rows_under = |separator: u8| {
        let mut records = Records::new(&start[..], separator, Quoting::Doubled);
        std::iter::from_fn(move || Some(Header::of(records.next().ok()??, separator)))
            .take(HEADER_WITHIN_ROWS)
    };
    let has_known = |row: &Header| match known.as_deref() {
        Some(INDEX) if row.has_labels && row.width() > 0 => true,
        Some(known) => row.names.iter().any(|it| it.eq_ignore_ascii_case(known)),
        None => row.width() > 0,
    };
    let first_match = |separator: u8| {
        let rows: Vec<Header> = rows_under(separator).collect();
        let first = rows.iter().position(has_known)?;
        // A title line may equal the column's name. So prefer a match with several columns that is
        // either just below the first match or followed by another such row.
        let heads_table = |at: usize, title_line: u64| {
            rows[at].width() > 1
                && (rows[at].line <= title_line + MAX_TITLE_LINES
                    || rows.get(at + 1).is_some_and(|it| it.width() > 1))
        };
        let at = (first..rows.len())
            .find(|at| has_known(&rows[*at]) && heads_table(*at, rows[first].line))
            .unwrap_or(first);
        let (row, next) = (&rows[at], rows.get(at + 1));
        let is_like_it = |it: &&Header| it.width() == row.width() && it.width() > 1;
        let has_numbers = |it: &Header| it.names.iter().any(|it| it.parse::<f64>().is_ok());
        // A match below two rows of the same width may be a data row that contains the name.
        let is_data = rows[..at].iter().rev().take_while(is_like_it).count() >= 2
            && !known.as_ref().is_some_and(|it| row.names[0].eq_ignore_ascii_case(it))
            && !next.is_some_and(has_numbers);
        (!is_data).then(|| (row.clone(), heads_table(at, 0)))
    };
    // Prefer the earliest match. With another separator a later row can look like a header, for
    // example a comment that contains `;`.
    let matches: Vec<_> = SEPARATORS.into_iter().rev().filter_map(first_match).collect();
    let first_line = matches.iter().map(|it| it.0.line).min().unwrap_or_default();
    let rank = |(it, has_rows): &(Header, bool)| {
        let is_table = *has_rows || it.width() > 1 && it.line <= first_line + MAX_TITLE_LINES;
        (is_table, std::cmp::Reverse(it.line), it.width())
    };
    let Some(mut header) = matches.into_iter().max_by_key(rank).map(|it| it.0) else {
        let rows = SEPARATORS.into_iter().filter_map(|it| rows_under(it).find(|it| it.width() > 1));
        let likely =
            rows.min_by_key(|it| it.line).or_else(|| rows_under(b',').find(|it| it.width() > 0));
        let (Some(likely), Some(known)) = (likely, known) else { return Ok(None) };
        if str::from_utf8(&start).is_err_and(|it| it.valid_up_to() < 16 && it.error_len().is_some())
        {
            return Err(not_utf8(path, 1));
        }
        return Err(Error::usage(format!(
            "{} has no header row with a column `{known}`; add the header, or rename a column",
            path.display()
        ))
        .suggest(&known, likely.names));
    };
    if header.has_labels {
        header.names[0] =
            if header.names.contains(&INDEX.into()) { "level_0" } else { INDEX }.into();
    }
    let mut seen = std::collections::HashSet::new();
    match header.names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        Some(name) => {
            Err(Error::failed(format!("{} has two columns named `{name}`", path.display()))
                .hint("rename one"))
        }
        None => Ok(Some(header)),
    }
}

/// Calls `visit` for each data row, with its line number and its `(text, was_quoted)` cells.
fn each_row(
    path: &Path,
    header: &Header,
    mut visit: impl FnMut(u64, &[(&str, bool)]) -> Result<()>,
) -> Result<()> {
    let mut records =
        Records::new(BufReader::new(open_text(path)?), header.separator, header.quoting);
    loop {
        let line = records.line();
        let Some(row) = records.next().map_err(|cause| at_line(path, line, cause))? else {
            return Ok(());
        };
        let line = row.line;
        let cells = row.cells().map(|(cell, is_quoted)| Ok((str::from_utf8(cell)?, is_quoted)));
        let cells: Vec<_> =
            cells.collect::<Result<_, std::str::Utf8Error>>().map_err(|_| not_utf8(path, line))?;
        if let Some(flaw) = row.flaw.filter(|_| line >= header.line) {
            return Err(at_line(path, line, flaw)
                .hint("quote the whole cell, and write a quote within it as \"\""));
        }
        if line <= header.line || cells.iter().all(|it| it.0.trim().is_empty()) {
            continue;
        }
        if header.quoting == Quoting::None && cells.len() != header.names.len() {
            return Err(at_line(path, line, "the line is not one whole row"));
        }
        let is_unnamed = |at: usize| header.names.get(at).is_none_or(|name| name.is_empty());
        if let Some(at) =
            (0..cells.len()).find(|&at| is_unnamed(at) && !cells[at].0.trim().is_empty())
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
}
