//! Says in words what a mined rule checks, and what to do about a finding.

use serde_json::{Value as Json, json};

use super::alignment::{AFTER, BEFORE};
use super::candidates::Candidate;
use super::guards::is_in_condition;
use super::repairs::Shape;
use crate::rules::{At, Code};
use oraclebuild_core::error::excerpt;

const MAX_SHOWN_CHARS: usize = 90;

fn shown(code: &Code<'_>, at: At) -> String {
    let words = Vec::from_iter(code.text(at).split_whitespace().take(MAX_SHOWN_CHARS));
    format!("`{}`", excerpt(&words.join(" ").replace('`', "'"), MAX_SHOWN_CHARS))
}

fn named(code: &Code<'_>, at: At) -> String {
    match (code.callee(at), code.assignment(at)) {
        (Some(name), _) => format!("`{}`", excerpt(name, MAX_SHOWN_CHARS)),
        (_, Some([target, _])) => shown(code, code.within(target).end - 1),
        _ if code.is(at, "echo_statement") => "`echo`".into(),
        _ if code.is(at, "array_creation_expression") => "an allocation".into(),
        _ if code.is_index(at) => "an index".into(),
        _ => "a cast".into(),
    }
}

fn qualified(code: &Code<'_>, at: At) -> String {
    let callee = code.text(at).split('(').next().unwrap_or_default();
    format!("`{}`", excerpt(callee.trim(), MAX_SHOWN_CHARS))
}

pub fn shape_name(shape: Shape) -> &'static str {
    match shape {
        Shape::Replaced => "replaced",
        Shape::Arity | Shape::Argument(_) => "argument",
        Shape::Wrapped { .. } => "wrapped",
        Shape::Guarded { .. } => "guarded",
    }
}

/// The rule's `source`, `sink`, `guard` and `statement`, as an invariant has them.
pub fn invariant(candidate: &Candidate, [old, new]: &[Code<'_>; 2]) -> Json {
    let at = candidate.repair.sink;
    let sink = named(old, at[BEFORE]);
    let change = format!("A fix changed {} to {}.", shown(old, at[BEFORE]), shown(new, at[AFTER]));
    let (guard, statement) = match candidate.repair.shape {
        Shape::Replaced => {
            let safer = named(new, at[AFTER]);
            // Only the module differs, as in `pickle.loads` and `json.loads`.
            let [sink, safer] = if safer == sink {
                [qualified(old, at[BEFORE]), qualified(new, at[AFTER])]
            } else {
                [sink.clone(), safer]
            };
            (
                format!("A call of {safer} in its place"),
                format!("Call {safer} in place of {sink}. {change}"),
            )
        }
        Shape::Arity | Shape::Argument(_) => (
            format!("Arguments as in {}", shown(new, at[AFTER])),
            format!("Change what is passed to {sink}. {change}"),
        ),
        Shape::Wrapped { value, wrapper } => {
            let (through, example) = (named(new, wrapper), shown(new, wrapper));
            let statement = if value == at[BEFORE] {
                format!("Pass the result of {sink} through {through}, as a fix did with {example}.")
            } else {
                format!("Pass the value through {through} before it reaches {sink}. {change}")
            };
            (format!("Passing it through {through}"), statement)
        }
        Shape::Guarded { check, value, .. } => {
            let what = if new.call(check).is_some() && !is_in_condition(new, check) {
                "the call"
            } else {
                "a test of"
            };
            let task = if value.is_some() {
                "Check the value before it reaches"
            } else {
                "Make the check before you reach"
            };
            let guard = shown(new, check);
            (
                format!("An earlier check, such as {guard}"),
                format!(
                    "{task} {sink}. A fix added {what} {guard} before {}.",
                    shown(old, at[BEFORE])
                ),
            )
        }
    };
    let source = match &candidate.origin {
        Some((origin, _)) => format!("The result of {}", named(old, *origin)),
        None => "A value that an attacker may choose".into(),
    };
    json!({"source": source, "sink": sink, "guard": guard, "statement": statement})
}
