//! What the text in a CSV column stands for. A column gets a type only if every cell keeps its
//! meaning in it, so `007` and a number too long for a float stay text.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::table::Value;

/// The digits that a float is sure to keep.
const FLOAT_DIGITS: usize = 15;
const MAX_SPELLINGS: usize = 1000;
const DECIMAL_MARKS: [char; 2] = ['.', ','];

/// The number in `cell`, if `mark` is its decimal mark and the other one, or a space, groups thousands.
fn number(cell: &str, mark: char) -> Option<Value> {
    static SHAPES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [(r"\.", ","), (",", r"\.")].map(|(mark, group)| {
            let whole =
                format!("0|[1-9][0-9]*|[1-9][0-9]{{0,2}}([{group} \u{a0}\u{202f}][0-9]{{3}})+");
            let rest = format!("{mark}[0-9]+([eE][-+]?[0-9]{{1,2}})?|[eE][-+][0-9]{{1,2}}");
            Regex::new(&format!("^-?({whole})({rest})?$")).expect("a valid pattern")
        })
    });
    if !SHAPES[usize::from(mark == ',')].is_match(cell) {
        return None;
    }
    let kept =
        cell.chars().filter(|it| *it == mark || it.is_ascii_alphanumeric() || "+-".contains(*it));
    let plain: String = kept.map(|it| if it == mark { '.' } else { it }).collect();
    // A float is printed with 17 digits at most; any more would be lost.
    let digits = plain.split(['e', 'E']).next()?.replace(['-', '.'], "");
    if plain.contains(['.', 'e', 'E']) {
        (digits.trim_matches('0').len() <= 17).then_some(())?;
        plain.parse::<f64>().ok().map(Value::from)
    } else {
        plain.parse::<i64>().ok().map(Value::from)
    }
}

#[derive(Clone, Copy)]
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
            _ if trimmed.is_empty() => Value::Null,
            Self::Text => cell.into(),
            Self::Flag => trimmed.eq_ignore_ascii_case("true").into(),
            Self::Whole(mark) => number(trimmed, mark).and_then(|it| it.as_whole()).into(),
            Self::Fraction(mark) => number(trimmed, mark).and_then(|it| it.as_f64()).into(),
        }
    }
}

/// How a column's cells fare as numbers under one decimal mark.
#[derive(Clone, Default)]
struct AsNumbers {
    count: usize,
    has_point: bool,
    has_fraction: bool,
    has_long_whole: bool,
    /// The line and text of the first cell that is no number.
    misfit: Option<(u64, String)>,
}

#[derive(Clone, Default)]
pub struct Looks {
    cells: usize,
    flags: usize,
    numbers: [AsNumbers; 2],
    /// A cell such as `1,234`, which may be a thousand or one.
    first_comma: Option<(u64, String)>,
    /// The first few fractions, by their digits without trailing zeros, and how long each was.
    spellings: HashMap<String, usize>,
    /// A cell such as `1.10` in a column that also has `1.1`: these may be versions.
    respelt: Option<(u64, String)>,
}

impl Looks {
    pub fn add(&mut self, line: u64, cell: &str) {
        let cell = cell.trim();
        if cell.is_empty() {
            return;
        }
        self.cells += 1;
        self.flags += usize::from(["true", "false"].iter().any(|it| cell.eq_ignore_ascii_case(it)));
        if cell.contains(',') {
            self.first_comma.get_or_insert_with(|| (line, cell.into()));
        }
        let digits = cell.trim_end_matches('0');
        if self.spellings.len() < MAX_SPELLINGS
            && !digits.ends_with('.')
            && cell.contains('.')
            && number(cell, '.').is_some()
            && *self.spellings.entry(digits.into()).or_insert(cell.len()) != cell.len()
        {
            self.respelt.get_or_insert_with(|| (line, cell.into()));
        }
        for (seen, mark) in self.numbers.iter_mut().zip(DECIMAL_MARKS) {
            match number(cell, mark) {
                None => _ = seen.misfit.get_or_insert_with(|| (line, cell.into())),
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

    /// How to read the column and, if it is text that nearly was numbers, the line and cause.
    /// A key is never a fraction: `1.1` and `1.10` name different things.
    pub fn reading(&self, is_key: bool, separator: u8) -> (Reading, Option<(u64, String)>) {
        let doubt = |(line, cell): &(u64, String), cause: &str| {
            (*line, format!("{} {cause}", Value::from(&**cell).quoted()))
        };
        if self.flags == self.cells {
            return (Reading::Flag, None);
        }
        let [point, comma] = &self.numbers;
        let (seen, mark) = match (&point.misfit, &comma.misfit, &self.first_comma) {
            (None, None, Some(cell)) => {
                return (
                    Reading::Text,
                    Some(doubt(cell, "may have a decimal or a thousands comma")),
                );
            }
            (Some(_), None, Some(cell)) if separator == b',' => {
                return (Reading::Text, Some(doubt(cell, "may be a list or a fraction")));
            }
            (None, ..) => (point, '.'),
            (_, None, _) => (comma, ','),
            _ => {
                let best = if point.count >= comma.count { point } else { comma };
                let is_code = |it: &&(u64, String)| it.1.bytes().all(|it| it.is_ascii_digit());
                let misfit =
                    best.misfit.as_ref().filter(|it| 2 * best.count > self.cells && !is_code(it));
                return (
                    Reading::Text,
                    misfit.map(|it| doubt(it, "is not a number like the other cells")),
                );
            }
        };
        if let Some(cell) = self.respelt.as_ref().filter(|_| !is_key) {
            return (
                Reading::Text,
                Some(doubt(cell, "differs from another cell only in its zeros")),
            );
        }
        let reading = match (seen.has_point, is_key) {
            (false, _) => Reading::Whole(mark),
            (true, true) if !seen.has_fraction => Reading::Whole(mark),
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
            ("TRUE|false", false, "[true,false]", false),
        ] {
            let mut looks = Looks::default();
            cells.split('|').for_each(|cell| looks.add(1, cell));
            let (reading, doubt) = looks.reading(is_key, b';');
            let values = Value::list(cells.split('|').map(|cell| reading.value(cell)));
            assert_eq!((&*values.to_json(), doubt.is_some()), (expected, warns));
        }
    }
}
