//! Says in words what a mined rule checks, and what to do about a finding.

use serde_json::{Value as Json, json};

use super::alignment::{AFTER, BEFORE};
use super::candidates::Candidate;
use super::guards::is_in_condition;
use super::repairs::Shape;
use crate::rules::{At, Code};
use oraclebuild_core::error::{excerpt, steers};

const MAX_SHOWN_CHARS: usize = 90;

/// Source code as one short line, in backticks.
fn quoted(text: &str) -> String {
    let words = text.split(|it: char| it.is_whitespace() || steers(it)).filter(|it| !it.is_empty());
    let line = Vec::from_iter(words.take(MAX_SHOWN_CHARS)).join(" ");
    format!("`{}`", excerpt(&line.replace('`', "'"), MAX_SHOWN_CHARS))
}

fn shown(code: &Code<'_>, at: At) -> String {
    quoted(code.text(at))
}

fn named(code: &Code<'_>, at: At) -> String {
    match (code.call(at), code.assignment(at)) {
        (Some(call), _) => {
            // A module or a class is part of the name, and a variable or another call is not.
            let is_static =
                (at + 1..call.name).all(|it| !code.is_local(it) && code.call(it).is_none());
            let start = code.nodes[if is_static { at } else { call.name }].bytes.start;
            quoted(&code.file[start..code.nodes[call.name].bytes.end])
        }
        (_, Some([target, _])) => shown(code, code.within(target).end - 1),
        _ if code.is_keyword_call(at) => shown(code, at + 1),
        _ if code.is_allocation(at) => "an allocation".into(),
        _ if code.is_index(at) => "an index".into(),
        _ => "a cast".into(),
    }
}

pub fn shape_name(shape: Shape) -> &'static str {
    match shape {
        Shape::Replaced => "replaced",
        Shape::Arity | Shape::Keyword(_) | Shape::Argument(_) => "argument",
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
            (
                format!("A call of {safer} in its place"),
                format!("Call {safer} in place of {sink}. {change}"),
            )
        }
        Shape::Arity | Shape::Keyword(_) | Shape::Argument(_) => {
            let task = match candidate.repair.shape {
                Shape::Keyword(gained) => format!("Pass {} to", shown(new, gained)),
                Shape::Argument(value) => {
                    let label = old.nodes[value].parent.filter(|it| old.labelled(*it).is_some());
                    format!("Do not pass {} as it is to", shown(old, label.unwrap_or(value)))
                }
                _ => "Change the arguments of".into(),
            };
            (
                format!("Arguments as in {}", shown(new, at[AFTER])),
                format!("{task} {sink}. {change}"),
            )
        }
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
