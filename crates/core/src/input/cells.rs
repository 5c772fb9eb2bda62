//! Type inference for CSV columns. A column gets a type only if every cell keeps its meaning in
//! that type, so `007` and a number too long for a float stay text.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::numbers::{FLOAT_DIGITS, exact, not_finite};
use crate::table::Value;

const MAX_SPELLINGS: usize = 1000;
const DECIMAL_MARKS: [char; 2] = ['.', ','];

/// Parses `cell` with `mark` as the decimal mark. The other mark, or a space, may group thousands.
fn number(cell: &str, mark: char) -> Option<Value> {
    static SHAPES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [(r"\.", ","), (",", r"\.")].map(|(mark, group)| {
            let whole =
                format!("0|[1-9][0-9]*|[1-9][0-9]{{0,2}}([{group} \u{a0}\u{202f}][0-9]{{3}})+");
            let rest = format!("{mark}[0-9]+([eE][-+]?[0-9]{{1,3}})?|[eE][-+][0-9]{{1,3}}");
            Regex::new(&format!("^-?({whole})({rest})?$")).expect("a valid pattern")
        })
    });
    if !SHAPES[usize::from(mark == ',')].is_match(cell) {
        return None;
    }
    let kept =
        cell.chars().filter(|it| *it == mark || it.is_ascii_alphanumeric() || "+-".contains(*it));
    let plain: String = kept.map(|it| if it == mark { '.' } else { it }).collect();
    exact(&plain).filter(|it| !matches!(it, Value::UInt(_)))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    Text,
    Flag,
    Whole(char),
    Fraction(char),
}

impl Reading {
    pub fn value(self, cell: &str) -> Value {
        let trimmed = cell.trim();
        match self {
            Self::Text => cell.into(),
            _ if trimmed.is_empty() => Value::Null,
            Self::Flag => trimmed.eq_ignore_ascii_case("true").into(),
            Self::Whole(mark) => number(trimmed, mark).and_then(|it| it.as_whole()).into(),
            Self::Fraction(mark) => not_finite(trimmed)
                .unwrap_or_else(|| number(trimmed, mark).and_then(|it| it.as_f64()).into()),
        }
    }
}

/// What the table as a whole shows about commas: they separate cells, are decimal marks, or neither
/// is known.
#[derive(Clone, Copy, PartialEq)]
pub enum Commas {
    Separate,
    AreDecimal,
    Unknown,
}

/// The results of parsing a column's cells as numbers with one decimal mark.
#[derive(Clone, Default, Serialize, Deserialize)]
struct AsNumbers {
    count: usize,
    has_point: bool,
    has_fraction: bool,
    has_long_whole: bool,
    /// The first cell that is not a number.
    misfit: Option<Sample>,
}

/// A cell to quote in a warning. `file` is the index of its file among the table's files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sample {
    pub file: usize,
    pub line: u64,
    text: String,
}

impl Sample {
    fn new(line: u64, cell: &str) -> Self {
        Self { file: 0, line, text: cell.chars().take(100).collect() }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Looks {
    /// Whether the column had no name in the header, which is how data frames write row labels.
    pub is_label: bool,
    /// How many cells hold their own row number, counting from 0 and from 1.
    ordinals: [usize; 2],
    cells: usize,
    flags: usize,
    not_finite: usize,
    numbers: [AsNumbers; 2],
    /// The first cell with a comma. In `1,234` it may be a thousands separator or a decimal mark.
    first_comma: Option<Sample>,
    /// The first cell with a space, such as `555 123 456`, which may be a telephone number.
    first_space: Option<Sample>,
    /// The first `MAX_SPELLINGS` distinct decimals, keyed by their text without trailing zeros. The
    /// value is the cell's line and original length.
    spellings: BTreeMap<String, (u64, usize)>,
    /// A cell such as `1.10` in a column that also has `1.1`, which suggests version numbers.
    respelt: Option<Sample>,
}

impl Looks {
    pub fn add(&mut self, line: u64, cell: &str) {
        let cell = cell.trim();
        if cell.is_empty() {
            return;
        }
        for (start, count) in self.ordinals.iter_mut().enumerate().filter(|_| self.is_label) {
            *count += usize::from(cell.parse() == Ok(self.cells + start));
        }
        self.cells += 1;
        if not_finite(cell).is_some() {
            return self.not_finite += 1;
        }
        self.flags += usize::from(["true", "false"].iter().any(|it| cell.eq_ignore_ascii_case(it)));
        if cell.contains(',') {
            self.first_comma.get_or_insert_with(|| Sample::new(line, cell));
        }
        if cell.contains(' ') {
            self.first_space.get_or_insert_with(|| Sample::new(line, cell));
        }
        let digits = cell.trim_end_matches('0');
        if !digits.ends_with('.')
            && cell.contains('.')
            && !cell.contains(['e', 'E'])
            && (self.spellings.len() < MAX_SPELLINGS || self.spellings.contains_key(digits))
            && number(cell, '.').is_some()
            && self.spellings.entry(digits.into()).or_insert((line, cell.len())).1 != cell.len()
        {
            self.respelt.get_or_insert_with(|| Sample::new(line, cell));
        }
        for (seen, mark) in self.numbers.iter_mut().zip(DECIMAL_MARKS) {
            match number(cell, mark) {
                None => _ = seen.misfit.get_or_insert_with(|| Sample::new(line, cell)),
                Some(Value::Float(number)) => {
                    (seen.count, seen.has_point) = (seen.count + 1, true);
                    seen.has_fraction |= number.fract() != 0.0 || number.abs() >= 1e15;
                }
                Some(_) => {
                    seen.count += 1;
                    seen.has_long_whole |= cell.len() > FLOAT_DIGITS;
                }
            }
        }
    }

    /// Merges in the statistics for the same column from the file with index `file`.
    pub fn merge(&mut self, other: &Self, file: usize) {
        let first = |own: &mut Option<Sample>, other: &Option<Sample>| {
            *own = own.take().or_else(|| other.clone().map(|it| Sample { file, ..it }));
        };
        self.is_label = other.is_label && (self.is_label || self.cells == 0);
        (0..2).for_each(|at| self.ordinals[at] += other.ordinals[at]);
        self.cells += other.cells;
        self.flags += other.flags;
        self.not_finite += other.not_finite;
        first(&mut self.first_comma, &other.first_comma);
        first(&mut self.first_space, &other.first_space);
        first(&mut self.respelt, &other.respelt);
        for (digits, &(line, length)) in &other.spellings {
            match self.spellings.get(digits) {
                Some(known) if known.1 != length => first(
                    &mut self.respelt,
                    &Some(Sample::new(line, &format!("{digits:0<length$}"))),
                ),
                None if self.spellings.len() < MAX_SPELLINGS => {
                    _ = self.spellings.insert(digits.clone(), (line, length))
                }
                _ => {}
            }
        }
        for (own, other) in self.numbers.iter_mut().zip(&other.numbers) {
            own.count += other.count;
            own.has_point |= other.has_point;
            own.has_fraction |= other.has_fraction;
            own.has_long_whole |= other.has_long_whole;
            first(&mut own.misfit, &other.misfit);
        }
    }

    /// Whether the column is unnamed and either only numbers the rows or is empty.
    pub fn only_counts_rows(&self) -> bool {
        self.is_label && self.ordinals.contains(&self.cells)
    }

    /// Whether the cells are all numbers with a decimal comma, but not with a decimal point.
    pub fn needs_decimal_comma(&self) -> bool {
        self.numbers[0].misfit.is_some() && self.numbers[1].misfit.is_none()
    }

    /// Decides how to read the column. If it nearly parsed as numbers but stays text, also returns
    /// the offending cell and the reason. A key column is never read as floats, because `1.1` and
    /// `1.10` are different keys.
    pub fn reading(&self, is_key: bool, commas: Commas) -> (Reading, Option<(&Sample, String)>) {
        fn doubt<'a>(cell: &'a Sample, cause: &str) -> (&'a Sample, String) {
            (cell, format!("{} {cause}", Value::from(&*cell.text).quoted()))
        }
        if self.not_finite == self.cells {
            return (Reading::Text, None);
        }
        if self.flags == self.cells {
            return (Reading::Flag, None);
        }
        let [point, comma] = &self.numbers;
        let (seen, mark) = match (&point.misfit, &comma.misfit, &self.first_comma) {
            (None, None, _) if commas == Commas::AreDecimal => (comma, ','),
            (None, None, Some(cell)) => {
                return (
                    Reading::Text,
                    Some(doubt(cell, "may have a decimal or a thousands comma")),
                );
            }
            (Some(_), None, Some(cell)) if commas == Commas::Separate => {
                return (Reading::Text, Some(doubt(cell, "may be a list or a fraction")));
            }
            (None, ..) => (point, '.'),
            (_, None, _) => (comma, ','),
            _ => {
                let best = if point.count >= comma.count { point } else { comma };
                let is_code = |it: &&Sample| it.text.bytes().all(|it| it.is_ascii_digit());
                let misfit =
                    best.misfit.as_ref().filter(|it| 2 * best.count > self.cells && !is_code(it));
                return (
                    Reading::Text,
                    misfit.map(|it| doubt(it, "is not a number like the other cells")),
                );
            }
        };
        // Locales that group thousands with spaces use a decimal comma, and so do not write
        // comma-separated files. In such a file, digits with spaces may be a code.
        if let Some(cell) =
            self.first_space.as_ref().filter(|_| commas == Commas::Separate && !seen.has_point)
        {
            return (Reading::Text, Some(doubt(cell, "may be a code or a number")));
        }
        if let Some(cell) = self.respelt.as_ref().filter(|_| !is_key && mark == '.') {
            return (
                Reading::Text,
                Some(doubt(cell, "differs from another cell only in its zeros")),
            );
        }
        let reading = match (seen.has_point || self.not_finite > 0, is_key) {
            (false, _) => Reading::Whole(mark),
            (true, true) if !seen.has_fraction && self.not_finite == 0 => Reading::Whole(mark),
            (true, false) if !seen.has_long_whole => Reading::Fraction(mark),
            _ => Reading::Text,
        };
        (reading, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_is_read_by_all_its_cells() {
        for (cells, is_key, expected, warns) in [
            ("1,200.25|1.5|3", false, "[1200.25,1.5,3.0]", false),
            ("1.200,25|1,5", false, "[1200.25,1.5]", false),
            ("1 200|-7|", false, "[1200,-7,null]", false),
            ("1.234|2", false, "[1.234,2.0]", false),
            ("1,234|2", false, r#"["1,234","2"]"#, true),
            ("1|2|n/a", false, r#"["1","2","n/a"]"#, true),
            ("1|2|007", false, r#"["1","2","007"]"#, false),
            ("9007199254740993|1", false, "[9007199254740993,1]", false),
            ("9007199254740993|0.5", false, r#"["9007199254740993","0.5"]"#, false),
            ("12345678901234567.89", false, r#"["12345678901234567.89"]"#, false),
            ("1.0|2.0", true, "[1,2]", false),
            ("1.1|1.10", true, r#"["1.1","1.10"]"#, false),
            ("1.1|1.10", false, r#"["1.1","1.10"]"#, true),
            ("1.50|2.25|3.0|3", false, "[1.5,2.25,3.0,3.0]", false),
            ("1e-300|inf|NaN", false, r#"[1e-300,"Infinity","NaN"]"#, false),
            ("nan|inf", false, r#"["nan","inf"]"#, false),
            ("99999999999999.99", false, r#"["99999999999999.99"]"#, false),
            ("TRUE|false", false, "[true,false]", false),
        ] {
            let mut looks = Looks::default();
            cells.split('|').for_each(|cell| looks.add(1, cell));
            let (reading, doubt) = looks.reading(is_key, Commas::Unknown);
            let values = Value::list(cells.split('|').map(|cell| reading.value(cell)));
            assert_eq!((&*values.to_json(), doubt.is_some()), (expected, warns));
        }
    }
}
