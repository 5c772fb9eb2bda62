//! Converts between table values and minijinja values.

use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{Error, ErrorKind, Value as Jinja};

use super::fuel::{MAX_STEPS, steps_for};
use oraclebuild_core::table::{Fields, Value};

/// Deeper values could overflow the stack in code that walks them recursively.
const MAX_DEPTH: usize = 200;

/// A list or map whose items are converted on access, since many rows may share one large value.
#[derive(Debug)]
struct Lazy(Value);

impl Object for Lazy {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if let Value::Map(_) = self.0 { ObjectRepr::Map } else { ObjectRepr::Seq }
    }

    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        match &self.0 {
            Value::Map(fields) => fields.get(key.as_str()?).map(to_jinja),
            list => list.items().get(key.as_usize()?).map(to_jinja),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match &self.0 {
            Value::Map(fields) => {
                Enumerator::Values(fields.keys().cloned().map(Jinja::from).collect())
            }
            list => Enumerator::Seq(list.items().len()),
        }
    }
}

/// Borrows the unconverted items of a list that came from a table or a param.
pub fn items_of(value: &Jinja) -> Option<&[Value]> {
    value
        .downcast_object_ref()
        .and_then(|Lazy(it)| matches!(it, Value::List(_)).then(|| it.items()))
}

pub fn to_jinja(value: &Value) -> Jinja {
    match value {
        Value::Null => ().into(),
        Value::Float(number) if number.is_nan() => ().into(),
        Value::Bool(value) => (*value).into(),
        Value::Int(number) => (*number).into(),
        Value::UInt(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::Text(text) => text.clone().into(),
        Value::List(_) | Value::Map(_) => Jinja::from_object(Lazy(value.clone())),
    }
}

pub fn from_jinja(value: &Jinja) -> Result<Value, Error> {
    from_depth(value, 0, &mut { MAX_STEPS })
}

/// Converts within a budget of `steps`. A list can refer to one item many times, so a value that
/// was cheap to build can be huge when expanded.
fn from_depth(value: &Jinja, depth: usize, steps: &mut u64) -> Result<Value, Error> {
    let cost = 1 + steps_for(value.as_str().map_or(0, str::len));
    *steps = steps.checked_sub(cost).ok_or(ErrorKind::OutOfFuel)?;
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
            value
                .try_iter()?
                .map(|item| from_depth(&item, depth + 1, steps))
                .collect::<Result<_, _>>()?,
        ),
        ValueKind::Map => {
            let field = |key: Jinja| {
                // Convert the key only to charge for its size.
                from_depth(&key, depth + 1, steps)?;
                Ok((key.to_string().into(), from_depth(&value.get_item(&key)?, depth + 1, steps)?))
            };
            value.try_iter()?.map(field).collect::<Result<Fields, Error>>()?.into()
        }
        _ => value.to_string().into(),
    })
}
