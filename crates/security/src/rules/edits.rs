//! Edits that leave a flaw as it is. A rule that they silence only quotes the old code.

use super::code::{At, Code};

/// Node kinds in which a call may be put before any statement.
const SEQUENCES: &str =
    "compound_statement block statement_block statement_list body_statement then";

/// The function with other local names, and with an unrelated call before each statement. A new
/// name keeps the old one as a word in it, since a rule may fairly look for a word such as `path`.
pub fn disguised(code: &Code<'_>) -> String {
    let mut edits = Vec::new();
    for at in code.all() {
        let bytes = code.nodes[at].bytes.clone();
        if let Some(indent) = indent_of_statement(code, at) {
            let end = if code.syntax.needs_semicolons() { ";" } else { "" };
            edits.push((bytes.start..bytes.start, format!("unrelated(){end}\n{indent}")));
        }
        if code.is_local(at) {
            let name = code.text(at);
            let (sigil, word) = name.split_at(usize::from(name.starts_with('$')));
            edits.push((bytes, format!("{sigil}other_{word}_2")));
        }
    }
    code.rewritten(edits)
}

/// The white space before a statement that starts its line.
fn indent_of_statement<'a>(code: &Code<'a>, at: At) -> Option<&'a str> {
    let is_in_sequence = code.nodes[at].parent.is_some_and(|it| code.is(it, SEQUENCES));
    (is_in_sequence && code.is_statement(at) && !code.is(at, "statement_list case_clause"))
        .then_some(())?;
    let before = &code.file[code.span.start..code.nodes[at].bytes.start];
    let (line, indent) = before.split_at(before.trim_end_matches([' ', '\t']).len());
    line.ends_with('\n').then_some(indent)
}
