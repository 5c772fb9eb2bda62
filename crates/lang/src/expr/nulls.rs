//! Guard filters that make operations on null give null. By default minijinja orders null below
//! every number, prints it as a word and rejects it in sums. `bytecode/nulls.rs` inserts the calls
//! to these guards.

use std::cmp::Ordering;

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value};

use super::fuel::steps_for;

pub fn is_null(value: &Value) -> bool {
    value.is_none() || value.is_undefined()
}

/// A guard's result: null if `stop`, or else the operands, reversed so that `UnpackList` restores
/// their order on the stack.
fn pass(stop: bool, operands: impl DoubleEndedIterator<Item = Value>) -> Value {
    if stop { Value::from(()) } else { operands.rev().collect::<Vec<_>>().into() }
}

/// A filter's operands may end in keyword arguments, which a guard must pass through.
type Operands = Rest<ValueOrKwargs>;

fn values(operands: Operands) -> impl DoubleEndedIterator<Item = Value> {
    operands.0.into_iter().map(Value::from)
}

pub fn as_text(state: &State<'_, '_>, value: Value) -> Result<Value, Error> {
    if value.kind() == ValueKind::String {
        return Ok(value);
    }
    let text = match super::convert::from_jinja(&value) {
        Err(cause) if cause.kind() == ErrorKind::OutOfFuel => return Err(cause),
        converted => converted.unwrap_or_default().to_string(),
    };
    state.consume_fuel(steps_for(text.len())).map(|()| text.into())
}

pub fn add_guards(env: &mut Environment<'static>) {
    // `select` and `map` call filters and tests by name, bypassing the guards, so the following
    // ones handle null themselves.
    env.add_filter(
        "string",
        |state: &State<'_, '_>, value: Value| {
            if is_null(&value) { Ok(().into()) } else { as_text(state, value) }
        },
    );
    for (names, holds) in [
        ("lt lessthan <", Ordering::is_lt as fn(Ordering) -> bool),
        ("le <=", Ordering::is_le),
        ("gt greaterthan >", Ordering::is_gt),
        ("ge >=", Ordering::is_ge),
    ] {
        for name in names.split(' ') {
            env.add_test(name, move |a: Value, b: Value| {
                !is_null(&a) && !is_null(&b) && holds(a.cmp(&b))
            });
        }
    }
    env.add_filter("?all", |all: Operands| pass(all.iter().any(|it| is_null(it)), values(all)));
    env.add_filter("?first", |all: Operands| {
        pass(all.first().is_none_or(|it| is_null(it)), values(all))
    });
    env.add_filter("?defined", |a: Value, b: Value| {
        pass(false, [a, b].into_iter().map(|it| if is_null(&it) { ().into() } else { it }))
    });
    env.add_filter("?texts", |state: &State<'_, '_>, a: Value, b: Value| {
        Ok::<_, Error>(pass(false, [as_text(state, a)?, as_text(state, b)?].into_iter()))
    });
    env.add_filter("?items", |state: &State<'_, '_>, list: Value, rest: Operands| {
        let items =
            list.try_iter()?.map(|it| state.consume_fuel(1).and_then(|()| as_text(state, it)));
        let items = items.collect::<Result<Vec<_>, _>>()?;
        Ok::<_, Error>(pass(is_null(&list), [items.into()].into_iter().chain(values(rest))))
    });
    env.add_filter("?within", |item: Value, within: Value| {
        let stop = is_null(&within) || is_null(&item) && within.kind() == ValueKind::String;
        pass(stop, [item, within].into_iter())
    });
    env.add_filter("?ordered", |a: Value, b: Value| {
        let kinds = [a.kind(), b.kind()];
        if kinds.contains(&ValueKind::String) && kinds.contains(&ValueKind::Number) {
            let cause = "cannot order text against a number; convert one with `| int` or `| float`";
            return Err(Error::new(ErrorKind::InvalidOperation, cause));
        }
        Ok(pass(is_null(&a) || is_null(&b), [a, b].into_iter()))
    });
}
