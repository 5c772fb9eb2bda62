use serde_json::json;

use super::gates::{GATES, Gated, Policy, Site};
use super::syntax::Syntax;
use super::{Predicate, Source};

fn lines(language: &str, rule: &str, code: &str) -> Result<Vec<usize>, String> {
    let predicate = Predicate::compile(language, &rule.into())?;
    let hits = predicate.hits(&Source::parse(code.as_bytes(), predicate.syntax)?)?;
    Ok(hits.iter().map(|it| it.line).collect())
}

#[test]
fn a_pattern_with_variables_matches_in_each_kind_of_language() {
    for (language, pattern, code) in [
        ("python", "load($A, $$$)", "x = 1\nload(a, b, c)\n"),
        ("Ruby", "load($A, $$$REST)", "x = 1\nload(a, b)\n"),
        ("js", "load($A, $A)", "load(a, b);\nload(a, a);\n"),
        ("C#", "Path.Combine($A, $_)", "class A { void F() {\nPath.Combine(a, b); } }"),
        ("C", "$A + 1", "int f() {\nreturn a + 1; }"),
    ] {
        assert_eq!(
            lines(language, &format!("rule: {{pattern: '{pattern}'}}"), code),
            Ok(vec![2]),
            "{language}"
        );
    }
    assert!(Syntax::all().all(|it| Syntax::named(it.name()) == Some(it)));
}

#[test]
fn a_rule_that_is_wrong_or_endless_is_refused_with_its_cause() {
    let doubling = |wrap: &dyn Fn(String) -> String| {
        let step =
            |n| format!("  u{n}: {{any: [{0}, {0}]}}\n", wrap(format!("{{matches: u{}}}", n + 1)));
        format!(
            "rule: {{kind: call, matches: u0}}\nutils:\n{}  u60: {{kind: lambda}}",
            (0..60).map(step).collect::<String>()
        )
    };
    let code = format!("{}x{}", "f(".repeat(70), ")".repeat(70));
    for (rule, cause) in [
        ("rule: [".into(), "not YAML"),
        ("just words".into(), "a map"),
        ("rule: {kind: no_such_kind}".into(), "no_such_kind"),
        ("rule: {regex: a}".into(), "any kind"),
        ("rule: {kind: call, regex: '('}".into(), "regex"),
        ("{rule: {kind: call}, fix: x}".into(), "`fix`"),
        (format!("rule: {{pattern: {}}}", "a".repeat(40_000)), "32 KiB"),
        ("{rule: {matches: a}, utils: {a: {matches: a}}}".into(), "circle"),
        (
            "{rule: {kind: call, matches: a}, utils: {a: {has: {inside: {matches: a}}}}}".into(),
            "too many steps",
        ),
        (doubling(&|it| it), "too often"),
        (doubling(&|it| format!("{{has: {it}}}")), "too many steps"),
    ] {
        let refusal = lines("Python", &rule, &code).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn each_gate_fails_by_itself() {
    let predicate = Predicate::compile("Python", &"rule: {pattern: load($A)}".into()).unwrap();
    let site = |line| {
        [Site {
            path: "a.py".into(),
            name: "f".into(),
            blob: crate::git::parse_id("0".repeat(40)).unwrap(),
            lines: 3..=5,
            hits: Ok(vec![line]),
        }]
    };
    let failed = |lines: [usize; 2], edit: serde_json::Value| {
        let mut fixtures =
            json!({"vulnerable": "load(a)", "repaired": "load(a, safe)", "negatives": ["a"]});
        edit.as_object().unwrap().iter().for_each(|(name, it)| fixtures[name] = it.clone());
        let gated = Gated::of(
            &predicate,
            [&site(lines[0]), &site(lines[1])],
            &fixtures.into(),
            &["my-app".into()],
        );
        let policy = Policy { max_noise: None, free_hits: 0, allows_project_rules: false };
        let failed = Vec::from_iter(gated.failures(&policy).map(|it| GATES[it.0]));
        assert!(failed.len() <= 1);
        failed.first().copied()
    };
    assert_eq!(failed([3, 6], json!({})), None);
    assert_eq!(failed([2, 6], json!({})), Some("fires-on-vulnerable"));
    assert_eq!(failed([3, 5], json!({})), Some("silent-on-fixed"));
    for (edit, gate) in [
        (json!({"vulnerable": "import my_app\nload(a)"}), Some("package-free")),
        (json!({"vulnerable": "load(my_app.a)"}), Some("package-free")),
        (json!({"vulnerable": "def f(my_app):\n    load(my_app.a)"}), None),
        (json!({"vulnerable": "save(a)"}), Some("fires-on-fixture")),
        (json!({"repaired": "load(b)"}), Some("silent-on-repaired")),
        (json!({"repaired": "def (:"}), Some("silent-on-repaired")),
        (json!({"repaired": "# nothing"}), Some("silent-on-repaired")),
        (json!({"negatives": ["a", "load(c)"]}), Some("silent-on-negatives")),
        (json!({"negatives": []}), Some("silent-on-negatives")),
    ] {
        assert_eq!(failed([3, 6], edit.clone()), gate, "{edit}");
    }
}
