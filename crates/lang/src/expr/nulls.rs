//! Null in, null out. minijinja would order null below every number, print it as a word and
//! refuse it in sums, so each such instruction is sent through a guard on its operands.

use std::cmp::Ordering;

use minijinja::machinery::{Instruction, Instructions};
use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value};

const NO_CACHE: u8 = !0;

/// The guard that an instruction needs, and its number of operands.
fn guard_of(instruction: &Instruction<'_>) -> Option<(&'static str, u16)> {
    use Instruction::*;
    Some(match instruction {
        Lt | Lte | Gt | Gte => ("?ordered", 2),
        CompareAndPreserve(op) if format!("{op:?}").starts_with(['L', 'G']) => ("?ordered", 2),
        Add | Sub | Mul | Div | IntDiv | Rem | Pow => ("?all", 2),
        Neg => ("?all", 1),
        Eq | Ne => ("?defined", 2),
        In => ("?within", 2),
        StringConcat => ("?texts", 2),
        Slice => ("?first", 4),
        ApplyFilter("default" | "d" | "tojson", ..) => return None,
        ApplyFilter("replace" | "regex_replace", Some(count), _) => ("?all", *count),
        ApplyFilter("join", Some(count), _) => ("?items", *count),
        ApplyFilter(_, Some(count), _) => ("?first", *count),
        _ => return None,
    })
}

pub fn propagate(code: &mut Instructions<'static>) {
    let end = code.add(Instruction::Jump(u32::MAX));
    for index in 0..end {
        let Some((guard, operands)) = code.get(index).and_then(guard_of) else { continue };
        let detour = code.add(Instruction::ApplyFilter(guard, Some(operands), NO_CACHE));
        let Some(place) = code.get_mut(index) else { continue };
        let guarded = std::mem::replace(place, Instruction::Jump(detour));
        // A link of `a < b < c` leaves two values on the stack.
        let leaves_two = matches!(guarded, Instruction::CompareAndPreserve(_));
        code.add(Instruction::DupTop);
        code.add(Instruction::JumpIfFalse(if leaves_two { detour + 6 } else { index + 1 }));
        code.add(Instruction::UnpackList(operands.into()));
        code.add(guarded);
        code.add(Instruction::Jump(index + 1));
        if leaves_two {
            code.add(Instruction::DupTop);
            code.add(Instruction::Jump(index + 1));
        }
    }
}

pub fn is_null(value: &Value) -> bool {
    value.is_none() || value.is_undefined()
}

/// Null, or the operands in the order that unpacks them back onto the stack.
fn pass(stop: bool, operands: impl DoubleEndedIterator<Item = Value>) -> Value {
    if stop { Value::from(()) } else { operands.rev().collect::<Vec<_>>().into() }
}

/// A filter's operands may end in keyword arguments, which a guard must hand on.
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
    state.consume_fuel(super::builtins::steps_for(text.len())).map(|()| text.into())
}

pub fn add_guards(env: &mut Environment<'static>) {
    // `select` and `map` call these by name, past the guards.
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
