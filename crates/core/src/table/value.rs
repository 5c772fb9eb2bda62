//! The value of one cell.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::error::excerpt;

pub type Text = Arc<str>;
/// Sorted by name, so that digests do not depend on the order in which fields were written.
pub type Fields = BTreeMap<Text, Value>;

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// Only for integers above `i64::MAX`, so that each integer has one representation.
    UInt(u64),
    /// Only a float that was read from data can be infinite or NaN: see `Value::any_float`.
    Float(f64),
    Text(Text),
    List(Arc<[Value]>),
    Map(Arc<Fields>),
}

impl Value {
    pub fn map<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        fields.into_iter().map(|(name, value)| (name.into(), value)).collect::<Fields>().into()
    }

    pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// Keeps infinities and NaN, which `From<f64>` turns into null. NaN is normalised to one bit
    /// pattern, so that its digest is stable.
    pub fn any_float(number: f64) -> Self {
        Self::Float(if number.is_nan() { f64::NAN } else { number })
    }

    pub fn is_nan(&self) -> bool {
        matches!(self, Self::Float(number) if number.is_nan())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(value) => *value,
            Self::Text(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Map(fields) => !fields.is_empty(),
            number => number.as_f64() != Some(0.0),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_usize(&self) -> Option<usize> {
        if let Self::Int(number) = self { usize::try_from(*number).ok() } else { None }
    }

    pub fn as_integer(&self) -> Option<i128> {
        match self {
            Self::Int(number) => Some((*number).into()),
            Self::UInt(number) => Some((*number).into()),
            _ => None,
        }
    }

    /// The value of an `Int`, or of a whole float that is small enough to be exact.
    pub fn as_whole(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            Self::Float(number) if number.fract() == 0.0 && number.abs() < 9e15 => {
                Some(*number as i64)
            }
            _ => None,
        }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::UInt(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    /// A field of a map, or null.
    pub fn field(&self, name: &str) -> &Value {
        match self {
            Self::Map(fields) => fields.get(name).unwrap_or(&Self::Null),
            _ => &Self::Null,
        }
    }

    /// The items of a list. Null counts as an empty list, and any other value as a list of one.
    pub fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            Self::Null => &[],
            one => std::slice::from_ref(one),
        }
    }

    /// The text used when the value is a row key or is matched against one. 7, 7.0 and "7" all give
    /// the same key.
    pub fn to_key(&self) -> Text {
        self.as_whole().map_or_else(|| self.to_text(), |whole| whole.to_string().into())
    }

    pub fn to_text(&self) -> Text {
        match self {
            Self::Text(text) => text.clone(),
            other => other.to_string().into(),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The value as truncated JSON, for quoting in a message.
    pub fn quoted(&self) -> String {
        excerpt(&self.to_json(), 60)
    }

    /// A total order: null, booleans, numbers, text, lists, maps.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::List(a), Self::List(b)) => (a.iter().zip(b.iter()).map(|(a, b)| a.order(b)))
                .find(|order| order.is_ne())
                .unwrap_or(a.len().cmp(&b.len())),
            (Self::Map(_), Self::Map(_)) => self.to_json().cmp(&other.to_json()),
            _ => match (self.as_f64(), other.as_f64()) {
                // Distinct large integers can round to the same float, so break ties exactly.
                (Some(a), Some(b)) => a.total_cmp(&b).then(self.whole().cmp(&other.whole())),
                _ => self.rank().cmp(&other.rank()),
            },
        }
    }

    fn whole(&self) -> i128 {
        self.as_integer().unwrap_or(self.as_f64().unwrap_or_default() as i128)
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Bool(_) => 1,
            Self::Int(_) | Self::UInt(_) | Self::Float(_) => 2,
            Self::Text(_) => 3,
            Self::List(_) => 4,
            Self::Map(_) => 5,
        }
    }
}

/// JSON has no infinities or NaN, so they are written as strings, spelled as Spark does.
fn name_if_not_finite(number: f64) -> Option<&'static str> {
    match number {
        f64::INFINITY => Some("Infinity"),
        f64::NEG_INFINITY => Some("-Infinity"),
        _ => number.is_nan().then_some("NaN"),
    }
}

/// NaN equals itself here. Otherwise a row that contains NaN would differ from its own copy.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::UInt(a), Self::UInt(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b || a.is_nan() && b.is_nan(),
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            _ => false,
        }
    }
}

/// Prints text unquoted, null as the empty string, and everything else as JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Text(text) => f.write_str(text),
            Self::Float(number) if let Some(name) = name_if_not_finite(*number) => {
                f.write_str(name)
            }
            other => f.write_str(&other.to_json()),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(value) => out.serialize_bool(*value),
            Self::Int(number) => out.serialize_i64(*number),
            Self::UInt(number) => out.serialize_u64(*number),
            Self::Float(number) if let Some(name) = name_if_not_finite(*number) => {
                out.serialize_str(name)
            }
            Self::Float(number) => out.serialize_f64(*number),
            Self::Text(text) => out.serialize_str(text),
            Self::List(items) => items.serialize(out),
            Self::Map(fields) => fields.serialize(out),
        }
    }
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => value.into(),
            Json::Number(number) => match (number.as_i64(), number.as_u64()) {
                (Some(signed), _) => signed.into(),
                (_, Some(unsigned)) => unsigned.into(),
                _ => number.as_f64().into(),
            },
            Json::String(text) => text.into(),
            Json::Array(items) => Self::list(items),
            Json::Object(fields) => {
                fields.into_iter().map(|(k, v)| (k.into(), v.into())).collect::<Fields>().into()
            }
        }
    }
}

macro_rules! value_from {
    ($($source:ty => |$it:ident| $make:expr;)*) => {$(
        impl From<$source> for Value {
            fn from($it: $source) -> Self {
                $make
            }
        }
    )*};
}

value_from! {
    bool => |it| Self::Bool(it);
    i64 => |it| Self::Int(it);
    u64 => |it| i64::try_from(it).map_or(Self::UInt(it), Self::Int);
    usize => |it| (it as u64).into();
    f64 => |it| if it.is_finite() { Self::Float(it) } else { Self::Null };
    &str => |it| Self::Text(it.into());
    String => |it| Self::Text(it.into());
    Text => |it| Self::Text(it);
    Fields => |it| Self::Map(Arc::new(it));
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::Null, Into::into)
    }
}
