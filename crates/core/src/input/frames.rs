//! Extracts rows from a JSON object that holds a whole table, as pandas and web APIs write.

use std::collections::BTreeSet;

use super::Record;
use crate::table::{Text, Value};

/// The column name given to a data frame's unnamed row labels.
pub const INDEX: &str = "index";

/// Usual names for the list of rows in a web service's reply.
const PAGES: [&str; 5] = ["data", "rows", "items", "records", "results"];

fn fields(value: &Value) -> Option<Record> {
    let Value::Map(fields) = value else { return None };
    Some(fields.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
}

fn list(value: &Value) -> Option<&[Value]> {
    matches!(value, Value::List(_)).then(|| value.items())
}

/// Adds the row labels as a column, unless they are just 0, 1, 2 and so on.
fn labelled(mut rows: Vec<(Value, Record)>) -> Vec<Record> {
    let number = |label: &Value| {
        label.to_text().parse::<i64>().ok().filter(|it| *it.to_string() == *label.to_text())
    };
    if rows.iter().all(|it| number(&it.0).is_some()) {
        rows.iter_mut().for_each(|it| it.0 = number(&it.0).into());
        rows.sort_by(|a, b| a.0.order(&b.0));
    }
    let only_count = rows.iter().zip(0..).all(|(row, at)| row.0 == Value::Int(at));
    let row = |(label, mut record): (Value, Record)| {
        let name = if record.iter().any(|it| &*it.0 == INDEX) { "level_0" } else { INDEX };
        record.extend((!only_count).then(|| (name.into(), label)));
        record
    };
    rows.into_iter().map(row).collect()
}

/// `{"columns": [NAME, ...], "data": [[CELL, ...], ...], "index": [LABEL, ...]}`
fn split(object: &Record) -> Option<Vec<Record>> {
    let part = |name: &str| list(&object.iter().find(|it| &*it.0 == name)?.1);
    let (names, labels): (Vec<Text>, _) =
        (part("columns")?.iter().map(Value::to_text).collect(), part("index"));
    (names.iter().collect::<BTreeSet<_>>().len() == names.len()).then_some(())?;
    let row = |(at, cells): (usize, &Value)| {
        let cells = list(cells).filter(|it| it.len() == names.len())?;
        let label = labels.map_or(Some(at.into()), |it| it.get(at).cloned())?;
        Some((label, names.iter().cloned().zip(cells.iter().cloned()).collect()))
    };
    part("data")?.iter().enumerate().map(row).collect::<Option<_>>().map(labelled)
}

/// `{NAME: {LABEL: CELL, ...}, ...}`
fn labelled_columns(object: &Record) -> Option<Vec<Record>> {
    let columns = object.iter().map(|it| fields(&it.1)).collect::<Option<Vec<_>>>()?;
    let labels: BTreeSet<Text> = columns.iter().flatten().map(|it| it.0.clone()).collect();
    columns.iter().all(|it| it.len() == labels.len()).then_some(())?;
    let cells = |label: &str| {
        object.iter().map(|(name, it)| (name.clone(), it.field(label).clone())).collect()
    };
    Some(labelled(labels.iter().map(|it| (it.clone().into(), cells(it))).collect()))
}

/// `{NAME: [CELL, ...], ...}`
fn listed_columns(object: &Record) -> Option<Vec<Record>> {
    let length = list(&object.first()?.1)?.len();
    object.iter().all(|it| list(&it.1).is_some_and(|it| it.len() == length)).then_some(())?;
    let row = |at: usize| {
        object.iter().map(|(name, it)| (name.clone(), it.items()[at].clone())).collect()
    };
    Some((0..length).map(row).collect())
}

/// `{LABEL: {NAME: CELL, ...}, ...}`
fn labelled_rows(object: &Record) -> Option<Vec<Record>> {
    let row = |(label, row): &(Text, Value)| Some((label.clone().into(), fields(row)?));
    object.iter().map(row).collect::<Option<_>>().map(labelled)
}

/// The rows in a JSON object. The object is a single row, unless it has no scalar `key` field and
/// matches one of the table layouts. It counts as an API reply with no rows only if it `is_alone`
/// in its file.
pub fn rows_in(object: Record, key: Option<&str>, is_alone: bool) -> Vec<Record> {
    let is_key = |name: &str| key.is_some_and(|it| it.eq_ignore_ascii_case(name));
    let has_key = |row: &Record| {
        row.iter().any(|it| is_key(&it.0) && !matches!(it.1, Value::List(_) | Value::Map(_)))
    };
    if key.is_none() || has_key(&object) {
        return vec![object];
    }
    // `{"data": [ROW, ...], ...}`, provided that exactly one of its lists has rows with the key.
    let wrapped = || {
        let lists = object
            .iter()
            .filter_map(|it| list(&it.1)?.iter().map(fields).collect::<Option<Vec<_>>>());
        let [rows] =
            lists.filter(|it| it.iter().any(has_key)).collect::<Vec<_>>().try_into().ok()?;
        Some(rows)
    };
    let is_empty_page = || {
        is_alone
            && object.iter().any(|it| PAGES.contains(&&*it.0) && list(&it.1).is_some())
            && object.iter().all(|it| list(&it.1).is_none_or(<[_]>::is_empty))
    };
    let by_columns = || labelled_columns(&object).or_else(|| listed_columns(&object));
    let rows = match object.iter().any(|it| is_key(&it.0)) {
        true => by_columns(),
        false => split(&object)
            .or_else(wrapped)
            .or_else(|| is_empty_page().then(Vec::new))
            .or_else(|| {
                // The inner objects could be columns. Treat them as rows only if one has the key.
                labelled_rows(&object).filter(|_| {
                    object.iter().any(|it| fields(&it.1).is_some_and(|it| has_key(&it)))
                })
            }),
    };
    rows.unwrap_or_else(|| vec![object])
}
