//! Between table values and minijinja's.

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value as Jinja};

use crate::table::{Fields, Value};

/// Deeper values would overflow the stack of whatever walks them.
const MAX_DEPTH: usize = 200;

pub fn to_jinja(value: &Value) -> Jinja {
    match value {
        Value::Null => ().into(),
        Value::Bool(value) => (*value).into(),
        Value::Int(number) => (*number).into(),
        Value::UInt(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::Text(text) => text.clone().into(),
        Value::List(items) => items.iter().map(to_jinja).collect::<Vec<_>>().into(),
        Value::Map(fields) => {
            Jinja::from_pairs(fields.iter().map(|(name, value)| (name.clone(), to_jinja(value))))
        }
    }
}

pub fn from_jinja(value: &Jinja) -> Result<Value, Error> {
    from_depth(value, 0)
}

fn from_depth(value: &Jinja, depth: usize) -> Result<Value, Error> {
    let invalid = |cause: &'static str| Error::new(ErrorKind::InvalidOperation, cause);
    if depth > MAX_DEPTH {
        return Err(invalid("the value is nested too deeply"));
    }
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number if value.is_integer() => (i64::try_from(value.clone()).map(Value::from))
            .or_else(|_| u64::try_from(value.clone()).map(Value::from))
            .map_err(|_| invalid("the number does not fit in 64 bits"))?,
        ValueKind::Number => f64::try_from(value.clone())?.into(),
        ValueKind::String => value.to_str().into(),
        ValueKind::Seq | ValueKind::Iterable => Value::List(
            value.try_iter()?.map(|item| from_depth(&item, depth + 1)).collect::<Result<_, _>>()?,
        ),
        ValueKind::Map => {
            let field = |key: Jinja| {
                Ok((key.to_string().into(), from_depth(&value.get_item(&key)?, depth + 1)?))
            };
            value.try_iter()?.map(field).collect::<Result<Fields, Error>>()?.into()
        }
        _ => value.to_string().into(),
    })
}
