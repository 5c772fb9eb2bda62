//! The semantic delta of a function: the guards, bounds and calls that a fix added, removed or
//! replaced.

use std::collections::{HashMap, HashSet};

use tree_sitter::{Node, Tree};

use super::grammar::{Grammar, listed};
use super::parsed::tree;
use oraclebuild_core::error::excerpt;

const MAX_FACT_CHARS: usize = 200;
/// If either side has more changed facts than this, they are not paired up as replacements.
const MAX_COMPARED: usize = 200;
const MIN_SIMILARITY: f64 = 0.5;
/// Prefixes and suffixes to try around the code, since a method or property parses only inside a
/// class or an object.
const SURROUNDINGS: [(&str, &str); 4] =
    [("", ""), ("class X {\n", "\n}"), ("({\n", "\n})"), ("<?php class X {\n", "\n}")];
pub const CALLS: &str = "call call_expression method_invocation invocation_expression new_expression \
    object_creation_expression function_call_expression member_call_expression scoped_call_expression macro_invocation";
const HANDLERS: &str = "except_clause rescue catch_clause";
/// Node kinds whose first child is a condition, although they have no `condition` field.
const ASSERTIONS: &str = "assert_statement if_clause";
const CONNECTIVES: &str = "&& || and or";
const ORDERS: &str = "< <= > >=";
const CLAMPS: &str = "min max clamp";

#[derive(Clone, PartialEq, Eq, Hash)]
struct Fact {
    kind: &'static str,
    /// The code without white space and with normalised quotes, so that reformatting is no change.
    essence: String,
}

struct Found {
    fact: Fact,
    shown: String,
    /// The name of the called function, if the fact is a call.
    callee: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct Change {
    /// guard, bound or call.
    pub kind: &'static str,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Change {
    pub fn action(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "replaced",
        }
    }

    pub fn line(&self) -> String {
        let sides: Vec<&str> = self.before.iter().chain(&self.after).map(|it| &**it).collect();
        format!("{} {}: {}", self.action(), self.kind, sides.join(" => "))
    }
}

pub struct Delta(pub Vec<Change>);

impl Delta {
    /// `None` if `path` has no grammar, or the parser gives up on either version.
    pub fn between(path: &str, sides: [&str; 2]) -> Option<Self> {
        let grammar = Grammar::for_path(path).last()?;
        let (old, new) = (facts(sides[0], grammar)?, facts(sides[1], grammar)?);
        let (removed, added) = (only_in(&old, &new), only_in(&new, &old));
        let is_small = removed.len().max(added.len()) <= MAX_COMPARED;
        let mut removed: Vec<Option<&Found>> = removed.into_iter().map(Some).collect();
        let mut changes = Vec::new();
        for new in added {
            let scored = removed.iter().enumerate().take_while(|_| is_small);
            let scored = scored.filter_map(|(at, old)| Some((likeness((*old)?, new)?, at)));
            let likest = scored.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
            let before = likest.and_then(|it| removed[it.1].take()).map(|it| it.shown.clone());
            changes.push(Change { kind: new.fact.kind, before, after: Some(new.shown.clone()) });
        }
        changes.extend(removed.into_iter().flatten().map(|it| Change {
            kind: it.fact.kind,
            before: Some(it.shown.clone()),
            after: None,
        }));
        Some(Self(changes))
    }
}

/// The facts in `these` that are not in `others`, as a multiset difference.
fn only_in<'a>(these: &'a [Found], others: &[Found]) -> Vec<&'a Found> {
    let mut left: HashMap<&Fact, isize> = HashMap::new();
    others.iter().for_each(|it| *left.entry(&it.fact).or_default() += 1);
    let is_new = |it: &&'a Found| {
        let count = left.entry(&it.fact).or_default();
        *count -= 1;
        *count < 0
    };
    these.iter().filter(is_new).collect()
}

/// A similarity score, or `None` if `new` cannot be a replacement for `old`.
fn likeness(old: &Found, new: &Found) -> Option<f64> {
    let [a, b] = [old, new].map(|it| {
        let words = it.shown.split(|it: char| !it.is_alphanumeric());
        words.filter(|it| !it.is_empty()).collect::<HashSet<_>>()
    });
    let shared = 2.0 * a.intersection(&b).count() as f64 / (a.len() + b.len()).max(1) as f64;
    let is_same_callee = old.callee.is_some() && old.callee == new.callee;
    Some(shared + f64::from(u8::from(is_same_callee)))
        .filter(|it| *it >= MIN_SIMILARITY && old.callee.is_some() == new.callee.is_some())
}

fn parse_within_surroundings(code: &str, grammar: &Grammar) -> Option<(String, Tree)> {
    let mut first = None;
    for (head, tail) in SURROUNDINGS {
        let tag = if grammar.name == "PHP" && head.is_empty() { "<?php " } else { "" };
        let source = format!("{tag}{head}{code}{tail}");
        let tree = tree(source.as_bytes(), grammar)?;
        // Without `<?php`, PHP code parses as plain text, so the lack of errors means nothing.
        if !tree.root_node().has_error() && (grammar.name == "PHP") == source.starts_with("<?php") {
            return Some((source, tree));
        }
        first.get_or_insert((source, tree));
    }
    first
}

fn facts(code: &str, grammar: &Grammar) -> Option<Vec<Found>> {
    let (source, tree) = parse_within_surroundings(code, grammar)?;
    let (mut found, mut open) = (Vec::new(), vec![tree.root_node()]);
    let text = |start: usize, end: usize| source.get(start..end).unwrap_or_default();
    while let Some(node) = open.pop() {
        let (start, kind) = (node.start_byte(), node.kind());
        for operand in condition_of(node).map(operands).unwrap_or_default() {
            let kind = if compares_by_order(operand) { "bound" } else { "guard" };
            found.push(Found::new(kind, text(operand.start_byte(), operand.end_byte()), None));
        }
        if node.is_named() && listed(HANDLERS, kind) {
            let body = node.child_by_field_name("body");
            let body =
                body.or(node.named_children(&mut node.walk()).find(|it| it.kind() == "block"));
            let head = text(start, body.map_or(node.end_byte(), |it| it.start_byte()));
            let head = head.lines().next().unwrap_or_default().trim_end_matches([':', ' ']);
            found.push(Found::new("guard", head, None));
        } else if listed(CALLS, kind) {
            let block = node.child_by_field_name("block").map(|it| it.start_byte());
            let end = block.unwrap_or(node.end_byte());
            let arguments = node.child_by_field_name("arguments").map_or(end, |it| it.start_byte());
            let callee = text(start, arguments).trim_end();
            let name = callee.rsplit(|it: char| !it.is_alphanumeric() && it != '_').next();
            let name = name.unwrap_or_default();
            let kind = if listed(CLAMPS, &name.to_lowercase()) { "bound" } else { "call" };
            found.push(Found::new(kind, text(start, end), Some(name.into())));
        }
        let first = open.len();
        open.extend(node.named_children(&mut node.walk()));
        open[first..].reverse();
    }
    Some(found)
}

fn condition_of(node: Node<'_>) -> Option<Node<'_>> {
    node.child_by_field_name("condition").or_else(|| match node.kind() {
        "conditional_expression" => node.named_child(1),
        kind => node.named_child(0).filter(|_| listed(ASSERTIONS, kind)),
    })
}

fn has_operator(node: Node<'_>, operators: &str) -> bool {
    node.children(&mut node.walk()).any(|it| !it.is_named() && listed(operators, it.kind()))
}

fn operands(condition: Node<'_>) -> Vec<Node<'_>> {
    let (mut operands, mut open) = (Vec::new(), vec![condition]);
    while let Some(node) = open.pop() {
        let is_bracket =
            node.kind().starts_with("parenthesized") || node.kind() == "condition_clause";
        if is_bracket || has_operator(node, CONNECTIVES) {
            let first = open.len();
            open.extend(node.named_children(&mut node.walk()).filter(|it| !it.is_extra()));
            open[first..].reverse();
        } else {
            operands.push(node);
        }
    }
    operands
}

fn compares_by_order(mut node: Node<'_>) -> bool {
    // Look inside negations and parentheses.
    while let (1, Some(inner)) = (node.named_child_count(), node.named_child(0)) {
        node = inner;
    }
    has_operator(node, ORDERS)
}

impl Found {
    fn new(kind: &'static str, code: &str, callee: Option<String>) -> Self {
        // Each call in a chain contains the calls before it, so limit how much text is read.
        let code = oraclebuild_core::error::first_chars(code, 10 * MAX_FACT_CHARS);
        let shown = code.split_whitespace().collect::<Vec<_>>().join(" ");
        let essence = shown.replace(' ', "").replace('"', "'").replace(",)", ")");
        Self { fact: Fact { kind, essence }, shown: excerpt(&shown, MAX_FACT_CHARS), callee }
    }
}

#[cfg(test)]
mod tests {
    use super::{Change, Delta};

    #[track_caller]
    fn check(path: &str, before: &str, after: &str, expected: &[&str]) {
        let changes = Delta::between(path, [before, after]).unwrap().0;
        assert_eq!(changes.iter().map(Change::line).collect::<Vec<_>>(), expected, "{path}");
    }

    #[test]
    fn a_method_of_each_language_gives_its_bound() {
        for (path, method, check_added, bound) in [
            (
                "a.py",
                "    def f(self, n):\n        @\n        go(n)\n",
                "if n > TOP: return",
                "n > TOP",
            ),
            ("a.rb", "  def f(n)\n    @\n    go(n)\n  end\n", "return unless n <= TOP", "n <= TOP"),
            ("a.js", "  f(n) {\n @\n go(n);\n }\n", "if (n > TOP) return;", "n > TOP"),
            ("a.js", "  f: function (n) {\n @\n go(n);\n },\n", "if (n > TOP) return;", "n > TOP"),
            (
                "a.ts",
                "  f(n: number) {\n @\n go(n);\n }\n",
                "if (!(n < TOP)) return;",
                "!(n < TOP)",
            ),
            (
                "a.cs",
                "public void F(int n) {\n @\n Go(n);\n }\n",
                "if (n > Top) return;",
                "n > Top",
            ),
            (
                "a.java",
                "public void f(int n) {\n @\n go(n);\n }\n",
                "if (n > TOP) return;",
                "n > TOP",
            ),
            ("a.go", "func f(n int) {\n @\n run(n)\n }\n", "if n > top { return }", "n > top"),
            ("a.rs", "fn f(n: u8) {\n @\n go(n);\n }\n", "if n > TOP { return; }", "n > TOP"),
            ("a.c", "void f(int n) {\n @\n go(n);\n }\n", "if (n > TOP) return;", "n > TOP"),
            ("a.cc", "void A::f(int n) {\n @\n go(n);\n }\n", "if (n > TOP) return;", "n > TOP"),
            (
                "a.php",
                "public function f($n) {\n @\n go($n);\n }\n",
                "if ($n > 9) return;",
                "$n > 9",
            ),
            ("a.php", "function f($n) {\n @\n go($n);\n }\n", "if ($n > 9) return;", "$n > 9"),
        ] {
            let (before, after) = (method.replace('@', ""), method.replace('@', check_added));
            check(path, &before, &after, &[&format!("added bound: {bound}")]);
            check(path, &after, &before, &[&format!("removed bound: {bound}")]);
        }
    }

    #[test]
    fn what_is_alike_is_replaced_and_a_condition_is_split() {
        check(
            "a.py",
            "def f(p):\n    if p.startswith(root) and ok:\n        return load(p)\n",
            "def f(p):\n    try:\n        if ok and p.startswith(root + '/'):\n            return p[:min(n, 9)]\n    except RecursionError:\n        pass\n",
            &[
                "replaced guard: p.startswith(root) => p.startswith(root + '/')",
                "replaced call: p.startswith(root) => p.startswith(root + '/')",
                "added bound: min(n, 9)",
                "added guard: except RecursionError",
                "removed call: load(p)",
            ],
        );
    }

    #[test]
    fn layout_and_comments_change_nothing() {
        let after = "def f(a):\n    # if a > 1: check(a)\n    return g(\n        a,\n        \"x\",\n    )\n";
        check("a.py", "def f(a):\n    return g(a, 'x')\n", after, &[]);
    }
}
