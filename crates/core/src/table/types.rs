//! Column types: parsing and printing them, inferring them from data, and converting values.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::time;
use super::value::{Fields, Value};

/// Maps with more distinct field names than this are inferred as `Json`, not as a struct.
const MAX_STRUCT_FIELDS: usize = 200;
const MAX_NESTING: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// Nothing but nulls has been seen.
    Null,
    Bool,
    Int,
    UInt,
    Float,
    Text,
    Timestamp,
    /// The digest of a blob in the store.
    Object,
    /// Any value; Parquet holds it as JSON text.
    Json,
    List(Box<Type>),
    Struct(Vec<(String, Type)>),
}

impl Type {
    pub const SPELLINGS: [&str; 9] = [
        "bool",
        "int",
        "uint",
        "float",
        "string",
        "timestamp",
        "json",
        "list<TYPE>",
        "struct<NAME: TYPE, ...>",
    ];

    pub fn list(item: Type) -> Self {
        Self::List(Box::new(item))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let text: String = text.split_whitespace().collect();
        let mut rest = text.as_str();
        Self::parse_prefix(&mut rest, 0).filter(|_| rest.is_empty())
    }

    fn parse_prefix(rest: &mut &str, depth: usize) -> Option<Self> {
        let eat = |rest: &mut &str, mark: char| {
            rest.strip_prefix(mark).map(str::len).map(|left| {
                *rest = &rest[rest.len() - left..];
            })
        };
        let word = |rest: &mut &str| {
            let (word, after) =
                rest.split_at(rest.find(['<', '>', ',', ':']).unwrap_or(rest.len()));
            *rest = after;
            word.to_owned()
        };
        Some(match word(rest).to_lowercase().as_str() {
            "bool" | "boolean" => Self::Bool,
            "int" | "integer" | "int64" => Self::Int,
            "uint" | "uint64" => Self::UInt,
            "float" | "float64" | "double" | "number" => Self::Float,
            "string" | "str" | "text" => Self::Text,
            "timestamp" | "date" | "datetime" => Self::Timestamp,
            "json" => Self::Json,
            "list" if depth < MAX_NESTING => {
                eat(rest, '<')?;
                let item = Self::parse_prefix(rest, depth + 1)?;
                eat(rest, '>').map(|()| Self::list(item))?
            }
            "struct" if depth < MAX_NESTING => {
                let mut fields = Vec::new();
                while eat(rest, if fields.is_empty() { '<' } else { ',' }).is_some() {
                    let name = word(rest);
                    eat(rest, ':')?;
                    fields.push((name, Self::parse_prefix(rest, depth + 1)?));
                }
                eat(rest, '>').filter(|()| !fields.is_empty()).map(|()| Self::Struct(fields))?
            }
            _ => return None,
        })
    }

    /// Widens this type until it also holds `value`.
    pub fn widen(&mut self, value: &Value) {
        match (&mut *self, value) {
            (_, Value::Null) | (Self::Json, _) => {}
            (Self::Null, Value::List(_)) => {
                *self = Self::list(Self::Null);
                self.widen(value);
            }
            (Self::Null, Value::Map(_)) => {
                *self = Self::Struct(Vec::new());
                self.widen(value);
            }
            (Self::List(item), Value::List(items)) => items.iter().for_each(|it| item.widen(it)),
            (Self::Struct(known), Value::Map(fields)) => {
                for (name, value) in fields.iter().take(MAX_STRUCT_FIELDS + 1) {
                    let found = known.binary_search_by(|(it, _)| it.as_str().cmp(name));
                    let (Ok(at) | Err(at)) = found;
                    if found.is_err() {
                        known.insert(at, (name.to_string(), Self::Null));
                    }
                    known[at].1.widen(value);
                }
                if known.len() > MAX_STRUCT_FIELDS {
                    *self = Self::Json;
                }
            }
            (Self::List(_) | Self::Struct(_), _) | (_, Value::List(_) | Value::Map(_)) => {
                *self = Self::Json;
            }
            (Self::Null | Self::Bool, Value::Bool(_)) => *self = Self::Bool,
            (Self::Null | Self::Int, Value::Int(_)) => *self = Self::Int,
            (Self::UInt, Value::Int(0..)) => {}
            (Self::Null | Self::Int | Self::UInt, Value::UInt(_)) => *self = Self::UInt,
            (Self::Null | Self::Int | Self::Float, Value::Int(_) | Value::Float(_)) => {
                *self = Self::Float;
            }
            _ => *self = Self::Text,
        }
    }

    /// Converts `value` to this type. Fails with the reason if it cannot be done without loss.
    pub fn fit(&self, value: &Value) -> Result<Value, String> {
        let fitted = match (self, value) {
            (_, Value::Null)
            | (Self::Json, _)
            | (Self::Bool, Value::Bool(_))
            | (Self::Int, Value::Int(_))
            | (Self::UInt, Value::Int(0..) | Value::UInt(_))
            | (Self::Text | Self::Object, Value::Text(_)) => Some(value.clone()),
            // Data frames use NaN for a missing value in a column of any type.
            _ if value.is_nan() && *self != Self::Float => Some(Value::Null),
            (Self::Text, Value::List(_) | Value::Map(_)) => None,
            (Self::Text, scalar) => Some(scalar.to_text().into()),
            (Self::Timestamp, Value::Text(text)) => match time::parse(text) {
                Ok(time) => Some(time.to_string().into()),
                Err(cause) => return Err(format!("{} {cause}", value.quoted())),
            },
            (Self::Bool, Value::Text(_) | Value::Int(_)) => {
                match value.to_text().trim().to_lowercase().as_str() {
                    "true" | "yes" | "1" => Some(true.into()),
                    "false" | "no" | "0" => Some(false.into()),
                    _ => None,
                }
            }
            (Self::Int, Value::Float(_)) => value.as_whole().map(Value::Int),
            (Self::Int, Value::Text(text)) => text.trim().parse::<i64>().ok().map(Value::from),
            (Self::UInt, Value::Text(text)) => text.trim().parse::<u64>().ok().map(Value::from),
            (Self::Float, Value::Text(text)) => {
                let is_sound =
                    |it: &f64| it.is_finite() || !text.contains(|it: char| it.is_ascii_digit());
                text.trim().parse().ok().filter(is_sound).map(Value::any_float)
            }
            (Self::Float, number) => {
                let is_exact =
                    |float: &f64| number.as_integer().is_none_or(|it| it == *float as i128);
                number.as_f64().filter(is_exact).map(Value::Float)
            }
            (Self::List(item), Value::List(items)) => {
                Some(Value::List(items.iter().map(|it| item.fit(it)).collect::<Result<_, _>>()?))
            }
            (Self::Struct(known), Value::Map(fields))
                if fields.keys().all(|name| known.iter().any(|(it, _)| **it == **name)) =>
            {
                let fit = |(name, ty): &(String, Type)| {
                    Ok((name.as_str().into(), ty.fit(value.field(name))?))
                };
                Some(known.iter().map(fit).collect::<Result<Fields, String>>()?.into())
            }
            _ => None,
        };
        fitted.ok_or_else(|| format!("{} is not of type {self}", value.quoted()))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "bool",
            Self::Int => "int",
            Self::UInt => "uint",
            Self::Float => "float",
            Self::Null | Self::Text => "string",
            Self::Timestamp => "timestamp",
            Self::Object => "object",
            Self::Json => "json",
            Self::List(item) => return write!(f, "list<{item}>"),
            Self::Struct(fields) => {
                let fields: Vec<_> =
                    fields.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
                return write!(f, "struct<{}>", fields.join(", "));
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spelling_round_trips() {
        for text in ["int", "list<list<string>>", "struct<a: int, b: list<struct<c: bool>>>"] {
            assert_eq!(Type::parse(text).unwrap().to_string(), text);
        }
        for text in ["", "list", "list<int", "struct<>", "struct>", "int>", &"list<".repeat(9999)] {
            assert_eq!(Type::parse(text), None);
        }
    }

    #[test]
    fn data_implies_a_type_that_holds_it() {
        for (values, expected) in [
            (json!([1, null, 2.5]), "float"),
            (json!([1, "a", true]), "string"),
            (json!([1, u64::MAX]), "uint"),
            (json!([[], [1]]), "list<int>"),
            (json!([{"b": 1}, {"a": "x"}]), "struct<a: string, b: int>"),
            (json!([[1], 1]), "json"),
        ] {
            let (mut ty, values) = (Type::Null, Value::from(values));
            values.items().iter().for_each(|value| ty.widen(value));
            assert_eq!(ty.to_string(), expected);
            assert!(values.items().iter().all(|value| ty.fit(value).is_ok()));
        }
    }

    #[test]
    fn fitting_never_loses_data() {
        assert!(Type::Int.fit(&1.5.into()).is_err());
        assert!(Type::Float.fit(&Value::Int((1 << 53) + 1)).is_err());
        assert!(Type::Bool.fit(&"perhaps".into()).is_err());
        assert!(Type::parse("struct<a: int>").unwrap().fit(&json!({"b": 1}).into()).is_err());
        assert_eq!(Type::Int.fit(&" 12".into()), Ok(Value::Int(12)));
    }
}
