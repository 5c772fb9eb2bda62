//! Makes a rule's fixtures by reducing the real functions to the statements that matter.

use serde_json::{Value as Json, json};

use super::alignment::{AFTER, BEFORE};
use super::candidates::Candidate;
use super::repairs::{Shape, arguments};
use crate::rules::{At, Code, Source, Syntax, disguised};

/// What to put around a function so that it parses alone, in the order to try.
fn surroundings(syntax: Syntax) -> &'static [[&'static str; 2]] {
    const CLASS: [&str; 2] = ["class Example {\n", "}\n"];
    match syntax.name() {
        "Java" | "CSharp" => &[CLASS],
        "Go" => &[["package example\n", ""]],
        "Php" => &[["<?php\nclass Example {\n", "}\n"], ["<?php\n", ""]],
        "JavaScript" | "TypeScript" | "Tsx" => &[["", ""], CLASS, ["({\n", "})\n"]],
        _ => &[["", ""]],
    }
}

/// Drops the empty lines and the first line's indentation.
fn tidied(text: &str) -> String {
    let lines = Vec::from_iter(text.lines().map(str::trim_end).filter(|it| !it.is_empty()));
    let indent = lines.first().map_or("", |it| &it[..it.len() - it.trim_start().len()]);
    lines.iter().flat_map(|it| [it.strip_prefix(indent).unwrap_or(it), "\n"]).collect()
}

/// The function without its comments, and with only the statements that hold a `kept` node.
/// `constant` is a node to put a string in the place of.
fn reduced(code: &Code<'_>, kept: &[At], constant: Option<At>) -> String {
    let is_needed = |at: At| kept.iter().any(|it| code.within(at).contains(it));
    let bytes = |at: At| code.nodes[at].bytes.clone();
    let mut edits = Vec::from_iter(code.comments.iter().map(|it| (it.clone(), String::new())));
    edits.extend(constant.map(|it| (bytes(it), "\"text\"".into())));
    for at in code.all().filter(|it| !is_needed(*it)) {
        if code.is_block(at) && code.syntax.name() == "Python" {
            edits.push((bytes(at), "pass".into()));
        } else if code.is_statement(at)
            || code.has_field(at, "alternative")
                && code.is(at, "else_clause elif_clause else elsif")
        {
            edits.push((bytes(at), String::new()));
        }
    }
    // Of two edits of one range the first counts, so a block's comes before its only statement's.
    let function = tidied(&code.rewritten(edits));
    let mut forms = Vec::from_iter(
        surroundings(code.syntax).iter().map(|[head, tail]| format!("{head}{function}{tail}")),
    );
    // The head of a C function may hold macros, and a callback's may be part of a longer statement.
    if let (Some(start), Some(end)) = (function.find('{'), function.rfind('}'))
        && start < end
    {
        let is_c = matches!(code.syntax.name(), "C" | "Cpp");
        let head = if is_c { "void example(void) " } else { "function example() " };
        let has_macro = is_c && function[..start].matches('(').count() > 1;
        forms.insert(
            if has_macro { 0 } else { forms.len() },
            format!("{head}{}\n", &function[start..=end]),
        );
    }
    let parses = |it: &String| {
        Source::parse(it.as_bytes(), code.syntax).is_ok_and(|it| !it.has_syntax_error())
    };
    forms.into_iter().find(parses).unwrap_or(function)
}

/// The last statement of the branch that a check decides, which shows what a failed check does.
fn consequence(code: &Code<'_>, check: At) -> Option<At> {
    let owner = code
        .ancestors(check)
        .take_while(|it| !code.is_block(*it))
        .find_map(|it| code.child(it, "consequence body"))?;
    let mut statements =
        code.within(owner).filter(|it| code.is_statement(*it) && !code.is_block(*it));
    let first = statements.next()?;
    code.children(code.nodes[first].parent?).filter(|it| code.is_statement(*it)).last()
}

pub fn fixtures(candidate: &Candidate, sides: &[Code<'_>; 2]) -> Json {
    let ([old, new], sink) = (sides, candidate.repair.sink);
    let origin = candidate.origin.as_ref().map(|it| it.0);
    let before = Vec::from_iter([sink[BEFORE]].into_iter().chain(origin));
    let mut after = vec![sink[AFTER]];
    // The repaired fixture keeps the origin too, or its silence would prove nothing.
    after.extend(origin.and_then(|it| {
        new.all().rev().find(|at| *at < sink[AFTER] && new.callee(*at) == old.callee(it))
    }));
    if let Shape::Guarded { check, .. } = candidate.repair.shape {
        after.extend([check].into_iter().chain(consequence(new, check)));
    }
    let repaired = reduced(new, &after, None);
    let source = Source::parse(repaired.as_bytes(), new.syntax).ok();
    let renamed = source
        .as_ref()
        .and_then(|it| Code::of(it, 1..=repaired.lines().count()))
        .map(|it| disguised(&it));
    let constant = candidate.value.filter(|it| arguments(old, sink[BEFORE]).contains(it));
    let negatives = Vec::from_iter(
        renamed.into_iter().chain(constant.map(|it| reduced(old, &before, Some(it)))),
    );
    json!({"vulnerable": reduced(old, &before, None), "repaired": repaired, "negatives": negatives})
}
