//! Turns the values of a row into named features.

use std::collections::BTreeSet;

use oraclebuild_core::table::Value;

/// A longer word is cut, which joins most forms of one word without knowing its language.
const WORD_CHARS: usize = 7;
/// The most words or items that are taken from one value.
const MAX_TOKENS: usize = 400;

/// Each feature's name and value, by name.
pub type Features = Vec<(String, f32)>;

/// The words of a text in lower case. `camelCase` is two words, and a number is none.
fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|it: char| !it.is_alphabetic()).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let mut pairs = rest.chars().zip(rest.char_indices().skip(1));
            let end = pairs.find(|(last, (_, next))| last.is_lowercase() && next.is_uppercase());
            let word;
            (word, rest) = rest.split_at(end.map_or(rest.len(), |it| it.1.0));
            (!word.is_empty())
                .then(|| word.chars().take(WORD_CHARS).flat_map(char::to_lowercase).collect())
        })
    })
}

/// Adds the features of one value. A text gives its words, a list its items, and a number or `true`
/// one feature. The more words or items there are, the less each counts.
pub fn add(name: &str, value: &Value, features: &mut Features) -> Result<(), String> {
    let mut tokens = BTreeSet::new();
    let mut take = |all: &mut dyn Iterator<Item = String>| {
        while let Some(token) = all.next().filter(|_| tokens.len() < MAX_TOKENS) {
            tokens.insert(token);
        }
    };
    match value {
        Value::Null | Value::Bool(false) => {}
        Value::Bool(true) => features.push((name.into(), 1.0)),
        Value::Text(text) => take(&mut words(text)),
        Value::List(items) => {
            take(&mut items.iter().filter(|it| !it.is_null()).map(Value::to_string))
        }
        Value::Map(_) => {
            return Err(format!("the feature `{name}` is a map; give a text, a list or a number"));
        }
        _ => {
            let number = value.as_f64().filter(|it| it.is_finite());
            let number =
                number.ok_or_else(|| format!("the feature `{name}` is not a finite number"))?;
            // The logarithm lets counts and shares be used as they are.
            features.push((name.into(), number.abs().ln_1p().copysign(number) as f32));
        }
    }
    let share = (8.0 / tokens.len().max(8) as f32).sqrt();
    features.extend(tokens.into_iter().map(|it| (format!("{name}:{it}"), share)));
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(value: serde_json::Value) -> Result<Vec<String>, String> {
        let mut features = Vec::new();
        add("a", &value.into(), &mut features)?;
        Ok(features.iter().map(|(name, it)| format!("{name}={it:.1}")).collect())
    }

    #[test]
    fn each_kind_of_value_has_its_features() {
        assert_eq!(
            of(json!("sanitizeÜrl 42, Sanitizing")).unwrap(),
            ["a:sanitiz=1.0", "a:ürl=1.0"]
        );
        assert_eq!(of(json!(["Two words", 7, null])).unwrap(), ["a:7=1.0", "a:Two words=1.0"]);
        assert_eq!(
            [json!(true), json!(false), json!(-9)].map(|it| of(it).unwrap().concat()),
            ["a=1.0", "", "a=-2.3"]
        );
        assert_eq!(of(json!(Vec::from_iter(0..999))).unwrap().len(), MAX_TOKENS);
        assert!(of(json!({"b": 1})).is_err());
    }
}
