//! Writes a candidate as a rule for ast-grep.

use serde_json::{Value as Json, json};

use super::candidates::{Candidate, Unless};

use super::pattern::{ANY, Pattern, VALUE, superglobals};

use crate::rules::Syntax;

/// A literal or a constant, which no attacker chooses.
const CONSTANT: &str = concat!(
    r#"^([bru@]?"+([^"$#]|#[^{"])*"+|f"[^"{]*"|[bru]?'+[^']*'+|`[^`$#]*`|"#,
    r"-?[0-9][0-9A-Za-z_.]*|[A-Z][A-Z0-9_]+|sizeof\b[^+*]*|true|false|null|nil|None|True|False)$",
);
/// More than a variable or a chain of members.
const COMPUTED: &str = "|[( +*&]";

/// A regular expression for the values that the rule passes over.
pub fn harmless(candidate: &Candidate) -> String {
    let called = candidate.wrapper.as_ref().and_then(|it| {
        let callee = it.text.split('(').next()?;
        let name = callee
            .rsplit(|it: char| !it.is_alphanumeric() && it != '_')
            .find(|it| !it.is_empty())?;
        Some(format!(r"|\b{name}\b"))
    });
    // A check of `n` would not be seen to guard `n + 1`.
    let is_compared = match &candidate.unless {
        Unless::Follows(all) => all.iter().any(|it| it.text.contains(VALUE)),
        unless => matches!(unless, Unless::Tested | Unless::Computed),
    };
    let computed = is_compared.then_some(COMPUTED);
    [CONSTANT, &called.unwrap_or_default(), computed.unwrap_or_default()].concat()
}

/// The spellings of a pattern that ast-grep tells apart, although they mean the same.
fn spellings(text: &str, syntax: Syntax) -> Vec<String> {
    // To ast-grep, `$_GET` is a metavariable that no constraint can name.
    let mut all = vec![
        superglobals(text).fold(text.to_owned(), |text, it| text.replace(it, &it.replace('_', ""))),
    ];
    let mut vary = |other: &dyn Fn(&str) -> String| {
        let others = Vec::from_iter(all.iter().map(|it| other(it)).filter(|it| !all.contains(it)));
        all.extend(others);
    };
    if text.contains("$$$, ") {
        vary(&|it| it.replacen("$$$, ", "", 1));
        vary(&|it| it.replacen(", $$$", "", 1));
    }
    if matches!(syntax.name(), "JavaScript" | "TypeScript" | "Tsx" | "Python" | "Php" | "Ruby")
        && !text.contains('\\')
    {
        vary(&|it| if it.contains('"') { it.replace('"', "'") } else { it.replace('\'', "\"") });
    }
    all
}

/// A Ruby call, with or without its brackets.
fn ruby_call(text: &str) -> Json {
    let parts = text.strip_suffix(')').and_then(|it| it.split_once('('));
    match parts.filter(|it| !it.1.is_empty() && !it.1.contains('(')) {
        // Without brackets, one metavariable would stand for the whole list of arguments.
        Some((callee, only @ (VALUE | ANY))) => {
            let list = json!({"field": "arguments", "has": {"pattern": only, "nthChild": 1, "not": {"kind": "pair"}}, "not": {"has": {"nthChild": 2}}});
            json!({"pattern": format!("{callee} {ANY}"), "has": list})
        }
        Some((callee, arguments)) => {
            json!({"any": [{"pattern": text}, {"pattern": format!("{callee} {arguments}")}]})
        }
        None => json!({"pattern": text}),
    }
}

fn ast_grep_pattern(pattern: &Pattern, syntax: Syntax) -> Json {
    let rule = |text: String| {
        let statement = if pattern.kind.contains("assignment") {
            text.clone()
        } else {
            format!("return {text}")
        };
        // In these languages an expression does not parse alone, or parses as a declaration.
        let context = match syntax.name() {
            "C" | "Cpp" => format!("void f() {{ {statement}; }}"),
            "Java" | "CSharp" => format!("class A {{ void f() {{ {statement}; }} }}"),
            "Go" => format!("func f() {{ {statement} }}"),
            "Php" => format!("<?php {};", text.trim_end_matches(';')),
            "Ruby" if pattern.kind == "call" => return ruby_call(&text),
            _ => return json!({"pattern": text}),
        };
        json!({"pattern": {"context": context, "selector": pattern.kind}})
    };
    let mut all = Vec::from_iter(spellings(&pattern.text, syntax).into_iter().map(rule));
    if all.len() == 1 { all.remove(0) } else { json!({"any": all}) }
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

/// Whether `$VALUE` is a whole argument in C# or PHP. It would then bind the grammar's `argument`
/// node, which ast-grep does not take to equal the same variable elsewhere.
fn has_value_in_wrapper(pattern: &Pattern, syntax: Syntax) -> bool {
    let is_whole = |(head, tail): (&str, &str)| {
        head.ends_with(['(', '[']) && tail.starts_with([')', ',', ']'])
            || head.ends_with(", ") && tail.starts_with([')', ','])
    };
    let is_wrapped = |(head, _): &(&str, &str)| {
        syntax.name() == "CSharp" || syntax.name() == "Php" && !head.ends_with('[')
    };
    pattern.kind != "array_creation_expression"
        && pattern.text.split_once(VALUE).filter(is_wrapped).is_some_and(is_whole)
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
    if let Unless::Is(repaired) = &candidate.unless {
        all.push(json!({"not": pattern(repaired)}));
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
