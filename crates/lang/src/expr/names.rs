//! Replaces the names of definitions, arguments and patterns in an expression by what they stand for.
//!
//! This happens on the source text, before it is compiled or hashed. A cache key therefore covers
//! what a name means, and never the name.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::bytecode::is_expression;
use super::bytecode::words::{Word, words};
use oraclebuild_core::error::{Location, Result};

const FIRST_OF: &str = "first_of";
/// Definitions that use each other twice over grow exponentially.
const MAX_EXPANDED_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 64;

/// The source text that each name stands for, already expanded. A pattern's name is `patterns.NAME`.
#[derive(Clone, Default)]
pub struct Names(BTreeMap<String, String>);

type Token<'a> = (Word<'a>, Range<usize>);

fn tokens(source: &str) -> Vec<Token<'_>> {
    words(source, (source.contains("{{") || source.contains("{%")) && !is_expression(source))
}

/// The names that a template binds with `for` or `set`. They hide definitions.
fn locals<'a>(tokens: &[Token<'a>]) -> HashSet<&'a str> {
    let starts =
        (0..tokens.len()).filter(|at| matches!(tokens[*at].0, Word::Name("for" | "set" | "with")));
    let bound = |at: usize| {
        let is_target = |it: &Word<'_>| {
            matches!(it, Word::Name(_) | Word::Sign(',' | '(' | ')')) && *it != Word::Name("in")
        };
        tokens[at + 1..].iter().map(|it| it.0).take_while(is_target)
    };
    starts
        .flat_map(bound)
        .filter_map(|it| if let Word::Name(name) = it { Some(name) } else { None })
        .collect()
}

/// Each name that is read as a value, with its place. Fields, filters, tests, functions and keyword
/// arguments are not.
fn free_names(source: &str) -> Vec<(String, Range<usize>)> {
    let tokens = tokens(source);
    let (locals, mut found) = (locals(&tokens), Vec::new());
    let word = |at: Option<usize>| at.and_then(|at| tokens.get(at)).map(|it| it.0);
    for (at, (token, place)) in tokens.iter().enumerate() {
        let Word::Name(name) = *token else { continue };
        let (before, after) =
            ([2, 1].map(|it| word(at.checked_sub(it))), [1, 2].map(|it| word(Some(at + it))));
        match (before, after) {
            (
                [_, Some(Word::Sign('.' | '|') | Word::Name("is"))]
                | [Some(Word::Name("is")), Some(Word::Name("not"))],
                _,
            ) => {}
            (_, [Some(Word::Sign('(' | '=')), _]) => {}
            _ if locals.contains(name) => {}
            (_, [Some(Word::Sign('.')), Some(Word::Name(field))]) if name == "patterns" => {
                found.push((format!("patterns.{field}"), place.start..tokens[at + 2].1.end));
            }
            _ => found.push((name.into(), place.clone())),
        }
    }
    found
}

fn spliced<'a>(source: &'a str, edits: Vec<(Range<usize>, String)>) -> Cow<'a, str> {
    if edits.is_empty() {
        return source.into();
    }
    let (mut text, mut end) = (String::new(), 0);
    for (place, new) in edits {
        text.extend([&source[end..place.start], &new]);
        end = place.end;
    }
    (text + &source[end..]).into()
}

/// The nodes of a call `first_of(a, b)` that starts the tokens, and how many tokens the call has.
fn first_of<'a>(tokens: &[Token<'a>]) -> Option<(Vec<&'a str>, usize)> {
    let [(Word::Name(FIRST_OF), _), (Word::Sign('('), _), rest @ ..] = tokens else { return None };
    let mut nodes = Vec::new();
    for pair in rest.chunks(2) {
        let [(Word::Name(node), _), (Word::Sign(sign @ (',' | ')')), _)] = pair else { break };
        nodes.push(*node);
        if *sign == ')' {
            return Some((nodes.clone(), 2 + 2 * nodes.len()));
        }
    }
    None
}

/// Whether the text keeps its meaning within a larger expression without parentheses.
fn is_atom(text: &str) -> bool {
    let tokens = words(text, false);
    let is_path =
        tokens.iter().zip([true, false].into_iter().cycle()).all(|((word, _), is_name)| {
            if is_name { matches!(word, Word::Name(_)) } else { *word == Word::Sign('.') }
        });
    tokens.len() == 1 || is_path || first_of(&tokens).is_some_and(|it| it.1 == tokens.len())
}

/// Writes out each `first_of(a, b).column` as a conditional expression.
fn with_first_of_written_out(source: &str) -> Cow<'_, str> {
    let tokens = if source.contains(FIRST_OF) { tokens(source) } else { Vec::new() };
    let edit = |at: usize| {
        let is_field = at > 0 && tokens[at - 1].0 == Word::Sign('.');
        let (nodes, length) = first_of(&tokens[at..]).filter(|_| !is_field)?;
        let [(Word::Sign('.'), _), (Word::Name(column), end), ..] = &tokens[at + length..] else {
            return None;
        };
        let (last, others) = nodes.split_last()?;
        let choices: String = others
            .iter()
            .map(|it| format!("{it}.{column} if {it}._status == 'ok' else "))
            .collect();
        Some((tokens[at].1.start..end.end, format!("({choices}{last}.{column})")))
    };
    spliced(source, (0..tokens.len()).filter_map(edit).collect())
}

impl Names {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Gives a name to source text that needs no further expansion.
    pub fn insert(&mut self, name: String, expanded: String) {
        self.0.insert(name, expanded);
    }

    /// Gives a name to a text, as a string literal.
    pub fn insert_text(&mut self, name: String, text: &str) {
        let escaped = text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n");
        self.0.insert(name, format!("'{escaped}'"));
    }

    /// Adds definitions, which may use each other in any order.
    pub fn define(&mut self, definitions: &[(&str, String, &Location)]) -> Result<()> {
        definitions.iter().try_for_each(|it| self.define_one(it, definitions, &mut Vec::new()))
    }

    fn define_one<'a>(
        &mut self,
        (name, source, at): &(&'a str, String, &Location),
        all: &[(&'a str, String, &Location)],
        path: &mut Vec<&'a str>,
    ) -> Result<()> {
        if self.0.contains_key(*name) {
            return Ok(());
        }
        let is_circle = path.contains(name);
        path.push(name);
        if is_circle || path.len() > MAX_DEPTH {
            let cause = if is_circle { "form a cycle" } else { "are nested too deeply" };
            return Err(at
                .error(format!("definitions {cause}: {}", path.join(" uses ")))
                .hint("write one of them out"));
        }
        for (used, _) in free_names(source) {
            all.iter()
                .find(|it| it.0 == used)
                .map_or(Ok(()), |it| self.define_one(it, all, path))?;
        }
        path.pop();
        let bytes: usize =
            free_names(source).iter().filter_map(|it| self.get(&it.0)).map(str::len).sum();
        if bytes > MAX_EXPANDED_BYTES {
            return Err(at
                .error(format!("`{name}` is over 1 MiB when written out"))
                .hint("compute part of it in a `select` node"));
        }
        let expanded = self.substitute(source.trim()).into_owned();
        self.0.insert((*name).into(), expanded);
        Ok(())
    }

    /// Replaces names, and leaves `first_of` as it is, since its column may come later.
    pub fn substitute<'a>(&self, source: &'a str) -> Cow<'a, str> {
        if let Some(text) = self.get(source.trim()) {
            return text.to_owned().into();
        }
        let may_use = self.0.keys().any(|it| source.contains(it));
        let edit = |(name, place): (String, Range<usize>)| {
            let text = self.get(&name)?;
            Some((place, if is_atom(text) { text.into() } else { format!("({text})") }))
        };
        spliced(
            source,
            if may_use {
                free_names(source).into_iter().filter_map(edit).collect()
            } else {
                Vec::new()
            },
        )
    }

    pub fn expand(&self, source: &str) -> String {
        with_first_of_written_out(&self.substitute(source)).into_owned()
    }

    /// The same for a template file, whose text outside the tags is never a name.
    pub fn expand_template(&self, source: &str) -> String {
        if source.contains("{{") || source.contains("{%") {
            self.expand(source)
        } else {
            source.into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(definitions: &[(&'static str, &str)]) -> Result<Names> {
        let (at, mut names) =
            (Location { file: std::path::Path::new("f").into(), line: 1 }, Names::default());
        names.insert_text("patterns.word".into(), r"\b'");
        names.define(&Vec::from_iter(definitions.iter().map(|it| (it.0, it.1.to_owned(), &at))))?;
        Ok(names)
    }

    #[test]
    fn only_names_that_are_read_as_values_are_replaced() {
        let names = names(&[
            ("big", "size > 9"),
            ("size", "a.n"),
            ("lower", "1 + 1"),
            ("best", "first_of(a, b)"),
        ])
        .unwrap();
        for (source, expanded) in [
            ("big", "a.n > 9"),
            ("not big and 'big' != a.big", "not (a.n > 9) and 'big' != a.big"),
            (
                "e.x | lower is not lower or f(lower=lower)",
                "e.x | lower is not lower or f(lower=(1 + 1))",
            ),
            ("a.t is matching(patterns.word)", r"a.t is matching('\\b\'')"),
            ("best.x", "(a.x if a._status == 'ok' else b.x)"),
            (
                "big é {{ big }}{% for size in a.l %}{{ size }}{% endfor %}",
                "big é {{ (a.n > 9) }}{% for size in a.l %}{{ size }}{% endfor %}",
            ),
        ] {
            assert_eq!(names.expand(source), expanded);
        }
        assert_eq!(names.expand_template("big"), "big");
    }

    #[test]
    fn cycles_and_exponential_growth_are_refused() {
        let cycle = names(&[("a", "b + 1"), ("b", "a")]).err().unwrap();
        assert!(cycle.message.contains("a uses b uses a"), "{cycle}");
        let doubling: Vec<(String, String)> =
            (0..40).map(|at| (format!("d{at}"), format!("d{0} + d{0}", at + 1))).collect();
        let doubling = Vec::from_iter(doubling.iter().map(|it| (&*it.0.clone().leak(), &*it.1)));
        assert!(names(&doubling).err().unwrap().message.contains("over 1 MiB"));
    }
}
