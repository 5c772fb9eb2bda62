//! Writes a candidate as a rule for Semgrep, where it can be said.

use serde_json::{Value as Json, json};

use super::alignment::{AFTER, BEFORE};
use super::ast_grep::harmless;
use super::candidates::{Candidate, Unless};
use super::guards::is_in_condition;
use super::pattern::{ANY_ARGUMENTS, Pattern, VALUE};
use super::repairs::Shape;
use crate::rules::{At, Code};

const IFS: &str = "if_statement if_expression if unless if_modifier unless_modifier";

/// Semgrep does not match a pattern with one of these as ast-grep does.
const UNSAYABLE: [&str; 7] = ["::<", ")[", "static::", "::class", "<>", "vec!", "typeof "];

/// Go's `if err := check(x); err != nil`, if `check` lies in one. `...` does not reach into it.
fn go_initializer(code: &Code<'_>, check: At, holding: &str) -> Option<String> {
    let initializer = code
        .ancestors(check)
        .take_while(|it| !code.is_block(*it))
        .find(|it| code.has_field(*it, "initializer"))?;
    let targets =
        vec!["$_"; code.named_children(code.child(initializer, "left")?).count()].join(", ");
    let operator = if code.has_token(initializer, ":=") { ":=" } else { "=" };
    Some(format!("if {targets} {operator} {holding} $_ {{ ... }}"))
}

/// Whether the statement that holds `first` is in a block that also holds `then`, and is not an
/// `else if`.
fn leads_to(code: &Code<'_>, first: At, then: At) -> bool {
    let mut line = code.ancestors(first);
    let statement = line.find(|it| code.is_statement(*it) || code.has_field(*it, "alternative"));
    let block = statement.filter(|it| code.is_statement(*it)).and_then(|it| code.nodes[it].parent);
    code.is_statement(first)
        && code.nodes[first].parent.is_some_and(|it| code.within(it).contains(&then))
        || block.is_some_and(|it| code.within(it).contains(&then))
}

/// Whether a check lies where Semgrep's patterns for statements miss it: in Rust's `if let`, in a
/// case of Go's `switch`, or before Ruby's trailing `if`.
fn is_hidden(code: &Code<'_>, check: At) -> bool {
    code.ancestors(check).any(|at| {
        let is_before_modifier =
            code.is(at, "if_modifier unless_modifier") && !is_in_condition(code, check);
        is_before_modifier || code.is(at, "let_chain let_condition type_case expression_case")
    })
}

/// The `patterns` of a Semgrep rule. `None` if Semgrep cannot say it.
pub fn semgrep(candidate: &Candidate, sides: &[Code<'_>; 2]) -> Option<Json> {
    let (syntax, sink) = (sides[AFTER].syntax, candidate.repair.sink);
    // To Semgrep, a Ruby block is part of its call, and `echo a, b` has two operands.
    let is_misread = |at: At| {
        sides[BEFORE].has_field(at, "block") || sides[BEFORE].is(at, "sequence_expression")
    };
    let own = sides[BEFORE].within(sink[BEFORE]);
    let end = sides[BEFORE].child(sink[BEFORE], "block").unwrap_or(own.end);
    (!(own.start..end).any(is_misread)).then_some(())?;
    // To Semgrep, this call is an import.
    (syntax.name() != "Ruby" || !candidate.sink.text.starts_with("load(")).then_some(())?;
    let text = |it: &Pattern| it.text.replace(ANY_ARGUMENTS, "...");
    let end = if matches!(syntax.name(), "Python" | "Ruby") { "" } else { ";" };
    // A statement is found in a nested block only after `...`, at the price of its order.
    let after = |statement: String, is_leading: bool| {
        format!("{}{statement}\n...\n", if is_leading { "" } else { "...\n" })
    };
    let holding = |it: &Pattern| format!("<... {} ...>{end}", text(it));
    let (code, mut patterns) = (&sides[AFTER], vec![json!({"pattern": text(&candidate.sink)})]);
    let check =
        if let Shape::Guarded { check, .. } = candidate.repair.shape { Some(check) } else { None };
    (!check.is_some_and(|it| is_hidden(code, it))).then_some(())?;
    let is_leading = check.is_none_or(|it| leads_to(code, it, sink[AFTER]));
    let unless = match &candidate.unless {
        Unless::Tested => {
            let condition = check
                .into_iter()
                .chain(code.ancestors(check?))
                .find(|it| code.has_field(*it, "condition"))?;
            // Semgrep would take a condition that holds the sink for its guard.
            let is_apart = !is_in_condition(&sides[BEFORE], sink[BEFORE]);
            (is_apart && code.is(code.nodes[condition].parent?, IFS)).then_some(())?;
            let statement = match syntax.name() {
                "Python" => format!("if <... {VALUE} ...>:\n    ..."),
                "Ruby" => format!("if <... {VALUE} ...>\n  ...\nend"),
                "Go" | "Rust" => format!("if <... {VALUE} ...> {{ ... }}"),
                _ => format!("if (<... {VALUE} ...>) {{ ... }}"),
            };
            let loops = match syntax.name() {
                "C" | "Cpp" | "Java" | "JavaScript" | "TypeScript" | "Tsx" => &[
                    "while (<... $VALUE ...>) { ... }",
                    "for (...; <... $VALUE ...>; ...) { ... }",
                ][..],
                _ => &[],
            };
            [after(statement, is_leading)]
                .into_iter()
                .chain(loops.iter().map(|it| (*it).into()))
                .collect()
        }
        Unless::Follows(all) => {
            let initializer = check.and_then(|it| go_initializer(code, it, &holding(&all[0])));
            all.iter().map(holding).chain(initializer).map(|it| after(it, is_leading)).collect()
        }
        Unless::Inside(it) | Unless::Is(it) => vec![text(it)],
        // Semgrep looks through a cast, so it would take the repaired call for the old one.
        Unless::Computed if matches!(candidate.repair.shape, Shape::Wrapped { .. }) => return None,
        Unless::Never | Unless::Computed => Vec::new(),
    };
    patterns.extend(unless.into_iter().map(|it| json!({"pattern-not-inside": it})));
    patterns.extend(candidate.origin.iter().map(|(at, origin)| {
        json!({"pattern-inside": after(holding(origin), leads_to(&sides[BEFORE], *at, sink[BEFORE]))})
    }));
    patterns.extend(candidate.value.map(|_| {
        json!({"metavariable-regex": {"metavariable": VALUE, "regex": format!("(?s)(?!.*(?:{}))", harmless(candidate))}})
    }));
    let said =
        Vec::from_iter(patterns.iter().filter_map(|it| it.as_object()?.values().next()?.as_str()));
    let is_unsayable = |text: &&str| {
        UNSAYABLE.iter().any(|it| text.contains(it))
            || syntax.name() == "Php" && text.contains('\\')
    };
    (!said.iter().any(is_unsayable)).then(|| patterns.into())
}
