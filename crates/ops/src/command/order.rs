//! Detects a program that reordered its rows, by comparing input values that its output repeats.

use std::collections::HashMap;

use oraclebuild_core::input::Record;
use oraclebuild_core::table::{Text, Value};
use oraclebuild_lang::KEY;

/// Returns an output field that repeats values identifying the input rows, but in another order.
pub fn reordered_by<'a>(rows: &[&Value], lines: &'a [Record]) -> Option<&'a str> {
    let Value::Map(first_row) = rows.first()? else { return None };
    let fields = lines.first()?.iter().map(|it| &*it.0);
    let printed = |field: &str| {
        let value =
            |line: &'a Record| line.iter().find(|it| *it.0 == *field).map(|it| it.1.to_key());
        lines.iter().map(value).collect::<Option<Vec<Text>>>()
    };
    fields.into_iter().find(|field| {
        let Some(printed) = printed(field) else { return false };
        first_row.keys().any(|column| {
            let given: Vec<&Value> = rows.iter().map(|it| it.field(column)).collect();
            let is_key =
                given.iter().zip(rows).all(|(it, row)| it.to_key() == row.field(KEY).to_key());
            let is_text =
                given.iter().all(|it| it.as_str().is_some_and(|it| it.parse::<f64>().is_err()));
            // A correct program can permute numbers or booleans (a rank, a negation), so only keys
            // and non-numeric text count as evidence.
            let is_telling =
                if **column == **field { is_key || is_text } else { is_key && is_text };
            is_telling && is_reordering(&given, &printed)
        })
    })
}

fn is_reordering(given: &[&Value], printed: &[Text]) -> bool {
    let mut places: HashMap<Text, usize> = given.iter().map(|it| it.to_key()).zip(0..).collect();
    let found: Option<Vec<usize>> = printed.iter().map(|it| places.remove(it)).collect();
    found.is_some_and(|it| !it.is_sorted())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn finds(field: &str, values: serde_json::Value) -> bool {
        let row = |(key, n): (&str, i64)| {
            Value::from(json!({"_key": key, "id": key, "n": n, "t": format!("{key}!")}))
        };
        let rows = [("a", 1), ("b", 2)].map(row);
        let lines: Vec<Record> =
            Value::from(values).items().iter().map(|it| vec![(field.into(), it.clone())]).collect();
        reordered_by(&rows.each_ref(), &lines).is_some()
    }

    #[test]
    fn only_a_value_that_names_its_row_shows_the_order() {
        assert!(finds("id", json!(["b", "a"])) && finds("note", json!(["b", "a"])));
        assert!(finds("t", json!(["b!", "a!"])));
        assert!(!finds("id", json!(["a", "b"])) && !finds("id", json!(["b", "b"])));
        assert!(!finds("n", json!([2, 1])));
    }
}
