use serde_json::json;

use super::*;

/// A scope with one node, `n`. Each column that is read gets the next slot.
struct Columns(Vec<String>);

impl Scope for Columns {
    fn bind(&mut self, name: &str, field: Option<&str>, at: &Location) -> Result<Binding> {
        let field = field.filter(|_| name == "n").ok_or_else(|| at.error(name))?;
        self.0.push(field.into());
        Ok(Binding::Field(self.0.len() - 1))
    }
}

fn eval(source: &str) -> Result<String, String> {
    let data = Value::from(json!({"t": "Fix a bug", "i": 3, "l": ["a", null], "m": {"k": 1}}));
    let at = Location { file: std::path::Path::new("f").into(), line: 7 };
    let mut columns = Columns(Vec::new());
    let expr = Expr::compile(source, &at, &mut columns).map_err(|error| error.message)?;
    let row: Vec<Value> = columns.0.iter().map(|name| data.field(name).clone()).collect();
    expr.eval(&row).map(|value| value.to_json())
}

#[test]
fn null_in_gives_null_out() {
    for source in [
        "n.x < 0.8",
        "0.8 >= n.x",
        "0 < n.x < 1",
        "n.x + 1",
        "-n.x",
        "n.x[:3]",
        "n.x | length",
        "n.x | lower",
        "'a' in n.x",
        "n.x.deeper.still",
        "n.x | join(',')",
        "n.m.absent > 1",
        "wilson(n.x, 3)",
        "wilson(0, 0)",
    ] {
        assert_eq!(eval(source).as_deref(), Ok("null"), "{source}");
    }
}

#[test]
fn values() {
    for (source, expected) in [
        ("1 < n.i < 5", "true"),
        ("['b', 'a', 3, none] | select('in', n.l) | list", r#"["a",null]"#),
        ("['k', 'Fix'] | select('in', n.m) | list", r#"["k"]"#),
        ("4 < n.i < 5", "false"),
        ("n.i - 1", "2"),
        ("wilson(34, 50) | map('round', 4) | list", "[0.5419,0.7924]"),
        ("'aa' | replace('a', 'b', count=1)", r#""ba""#),
        ("[1, n.x, 5] | select('lt', 2) | list", "[1]"),
        ("[1, n.x] | map('string')", r#"["1",null]"#),
        ("n.t | replace('a', n.x)", "null"),
        ("n.x == null and n.l == ['a', none] and n.m.nope == null", "true"),
        ("n.l[-2] ~ n.m | length", r#""a1""#),
        ("n['t'][:3]", r#""Fix""#),
        ("n.t | replace('bug', 'b')", r#""Fix a b""#),
        ("n.l | sort(reverse=true) | first", r#""a""#),
        ("n.t ~ n.x ~ n.i", r#""Fix a bug3""#),
        ("n.l | join('+')", r#""a+""#),
        ("coalesce(n.x, 0, 1)", "0"),
        ("n.x | default(5)", "5"),
        (r"n.t is matching('\bbug\b')", "true"),
        ("n.x is matching('')", "false"),
        (r"n.t | regex_findall('(\w)\w\w')", r#"["F","b"]"#),
        ("{{ n.i }}", "3"),
        ("{{ n.i }}{{ n.x }}{{ n.i > 1 }}", r#""3true""#),
        ("{% for item in n.l %}<{{ item }}>{% endfor %}", r#""<a><>""#),
        ("{% for item in n.x %}x{% endfor %}", r#""""#),
    ] {
        assert_eq!(eval(source).as_deref(), Ok(expected), "{source}");
    }
}

#[test]
fn mistakes_are_named() {
    for (source, expected) in [
        ("n.t | lenght", "f:7: there is no filter `lenght`"),
        ("\nn.t is matching('(')", "f:8: `(` is not a regular expression"),
        ("n.t.lower()", "no method `lower`"),
        ("n.t > 1", "cannot order text against a number"),
        ("n.t +", "f:7: cannot read"),
        (&"n.i + ".repeat(5000), "more than 1000 parts"),
    ] {
        let message = eval(source).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}
