//! Writes a candidate as a rule for ast-grep, and as one for Semgrep.

use serde_json::{Value as Json, json};

use super::alignment::{AFTER, BEFORE};
use super::candidates::{Candidate, Unless};
use super::guards::is_in_condition;
use super::pattern::{ANY, ANY_ARGUMENTS, Pattern, VALUE, superglobals};
use super::repairs::Shape;
use crate::rules::{At, Code, Syntax};

/// A literal or a constant, which no attacker chooses.
const CONSTANT: &str = r#"^("[^"$#]*"|'[^']*'|-?[0-9][0-9A-Za-z_.]*|[A-Z][A-Z0-9_]+|sizeof\b[^+*]*|true|false|null|nil|None|True|False)$"#;
const IFS: &str = "if_statement if_expression if unless if_modifier unless_modifier";

/// A regular expression for the values that the rule passes over.
fn harmless(candidate: &Candidate) -> String {
    let called = candidate.wrapper.as_ref().and_then(|it| {
        let callee = it.text.split('(').next()?;
        let name = callee
            .rsplit(|it: char| !it.is_alphanumeric() && it != '_')
            .find(|it| !it.is_empty())?;
        Some(format!(r"|\b{name}\b"))
    });
    let computed = (candidate.unless == Unless::Computed).then_some(r"|[( +*&]");
    [CONSTANT, &called.unwrap_or_default(), computed.unwrap_or_default()].concat()
}

fn ast_grep_pattern(pattern: &Pattern, syntax: Syntax) -> Json {
    // To ast-grep, `$_GET` is a metavariable that no constraint can name.
    let text = superglobals(&pattern.text)
        .fold(pattern.text.clone(), |text, it| text.replace(it, &it.replace('_', "")));
    let statement =
        if pattern.kind.contains("assignment") { text.clone() } else { format!("return {text}") };
    // In these languages an expression does not parse alone, or parses as a declaration.
    let context = match syntax.name() {
        "C" | "Cpp" => format!("void f() {{ {statement}; }}"),
        "Java" | "CSharp" => format!("class A {{ void f() {{ {statement}; }} }}"),
        "Go" => format!("func f() {{ {statement} }}"),
        "Php" => format!("<?php {};", text.trim_end_matches(';')),
        // A call may lack its brackets, which `ast` overlooks. It overlooks operators too.
        "Ruby"
            if pattern.kind == "call"
                && text.ends_with(')')
                && !text.contains(['+', '-', '*', '<', '>', '=', '|']) =>
        {
            let loose = json!({"context": text, "selector": "call", "strictness": "ast"});
            return json!({"any": [{"pattern": text}, {"pattern": loose}]});
        }
        _ => return json!({"pattern": text}),
    };
    json!({"pattern": {"context": context, "selector": pattern.kind}})
}

/// Adds the utility rule `after-NAME`, which holds where `what` comes earlier in the function.
fn define_after(name: &str, what: Json, syntax: Syntax, utils: &mut Json) -> Json {
    let [is, holds, after] = ["is", "holds", "after"].map(|it| format!("{it}-{name}"));
    let function = json!({"matches": "function"});
    let follows = json!({"follows": {"matches": holds, "stopBy": "end"}});
    let mut within = follows.clone();
    within["stopBy"] = "end".into();
    let mut places = vec![follows, json!({"inside": within})];
    let postfix: &[&str] = match syntax.name() {
        "Ruby" => &["if_modifier", "unless_modifier"],
        "Python" => &["conditional_expression"],
        _ => &[],
    };
    places.extend(
        postfix
            .iter()
            .map(|kind| json!({"inside": {"kind": kind, "matches": holds, "stopBy": "end"}})),
    );
    utils["function"] =
        json!({"any": Vec::from_iter(syntax.function_kinds().map(|it| json!({"kind": it})))});
    utils[&holds] = json!({"any": [{"matches": is}, {"not": function, "has": {"matches": is, "stopBy": function}}]});
    utils[&is] = what;
    utils[&after] = json!({"any": places});
    json!({"matches": after})
}

/// Whether `$VALUE` would stand for an `argument` node, which is not equal to the variable in it.
fn has_value_in_wrapper(pattern: &Pattern, syntax: Syntax) -> bool {
    let is_whole = |(head, tail): (&str, &str)| {
        head.ends_with(['(', '[']) && tail.starts_with([')', ',', ']'])
            || head.ends_with(", ") && tail.starts_with([')', ','])
    };
    let is_wrapped = |(head, _): &(&str, &str)| {
        syntax.name() == "CSharp" || syntax.name() == "Php" && !head.ends_with('[')
    };
    pattern.text.split_once(VALUE).filter(is_wrapped).is_some_and(is_whole)
}

pub fn ast_grep(candidate: &Candidate, syntax: Syntax) -> Json {
    let with_value_as = |it: &Pattern, name: &str| {
        ast_grep_pattern(&Pattern { text: it.text.replace(VALUE, name), ..it.clone() }, syntax)
    };
    let pattern = |it: &Pattern| match has_value_in_wrapper(it, syntax) {
        true => {
            json!({"all": [with_value_as(it, ANY)], "has": {"pattern": VALUE, "stopBy": "end"}})
        }
        false => ast_grep_pattern(it, syntax),
    };
    // The sink comes first, since it binds the metavariable that the rest compares with.
    let mut all = vec![ast_grep_pattern(&candidate.sink, syntax)];
    if has_value_in_wrapper(&candidate.sink, syntax) {
        let inner = json!({"kind": "argument", "pattern": "$ARGUMENT", "has": {"pattern": VALUE}, "stopBy": "end"});
        all = vec![with_value_as(&candidate.sink, "$ARGUMENT"), json!({"has": inner})];
    }
    let (mut utils, mut constraints) = (Json::Null, Json::Null);
    let guard = match &candidate.unless {
        Unless::Tested => Some(
            json!({"pattern": VALUE, "inside": {"field": "condition", "regex": ".", "stopBy": "end"}}),
        ),
        Unless::Follows(all) => Some(json!({"any": Vec::from_iter(all.iter().map(pattern))})),
        _ => None,
    };
    all.extend(guard.map(|it| json!({"not": define_after("guard", it, syntax, &mut utils)})));
    if let Unless::Inside(wrapper) = &candidate.unless {
        all.push(json!({"not": {"inside": {"all": [pattern(wrapper)], "stopBy": "end"}}}));
    }
    all.extend(
        candidate
            .origin
            .iter()
            .map(|it| define_after("source", pattern(&it.1), syntax, &mut utils)),
    );
    if candidate.value.is_some() {
        constraints[&VALUE[1..]] = json!({"not": {"regex": harmless(candidate)}});
    }
    for name in superglobals(&candidate.sink.text) {
        constraints[&name[2..]] = json!({"regex": format!("^{}$", regex::escape(name))});
    }
    let rule = if all.len() == 1 { all.remove(0) } else { json!({"all": all}) };
    json!({"rule": rule, "utils": utils, "constraints": constraints})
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

/// The `patterns` of a Semgrep rule. `None` if Semgrep cannot say it.
pub fn semgrep(candidate: &Candidate, sides: &[Code<'_>; 2]) -> Option<Json> {
    let (syntax, sink) = (sides[AFTER].syntax, candidate.repair.sink);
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
            vec![after(statement, is_leading)]
        }
        Unless::Follows(all) => all.iter().map(|it| after(holding(it), is_leading)).collect(),
        Unless::Inside(wrapper) => vec![text(wrapper)],
        Unless::Never | Unless::Computed => Vec::new(),
    };
    patterns.extend(unless.into_iter().map(|it| json!({"pattern-not-inside": it})));
    patterns.extend(candidate.origin.iter().map(|(at, origin)| {
        json!({"pattern-inside": after(holding(origin), leads_to(&sides[BEFORE], *at, sink[BEFORE]))})
    }));
    patterns.extend(candidate.value.map(|_| {
        json!({"metavariable-regex": {"metavariable": VALUE, "regex": format!("(?s)(?!.*(?:{}))", harmless(candidate))}})
    }));
    Some(patterns.into())
}
