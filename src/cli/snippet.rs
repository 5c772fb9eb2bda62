//! Shows the lines of a file that an error is about, with the place marked.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::SAVED;
use oraclebuild_core::error::Error;
use oraclebuild_core::input::{has_extension, read_definition};

/// Other files hold data, whose rows may be private.
const SHOWN: [&str; 5] = ["yaml", "yml", "j2", "jinja", "md"];
const SECRET_SECTIONS: [&str; 4] = ["params", "models", "env", "headers"];
/// A value that is folded over several lines is reported at its first.
const MAX_LINES: usize = 8;

pub fn snippet(error: &Error) -> Option<String> {
    let at = error.at.as_ref().filter(|at| SHOWN.iter().any(|it| has_extension(&at.file, it)))?;
    let file = read_definition(&at.file).ok().filter(|_| !at.file.ends_with(SAVED))?;
    let index = usize::try_from(at.line).ok()?.checked_sub(1)?;
    if is_in_secret_section(&file, index) {
        return None;
    }
    let mut lines = file.lines().skip(index);
    let first = lines.next().filter(|it| !it.trim().is_empty() && !may_hold_secret(it))?;

    let is_folded = |line: &&str| {
        !may_hold_secret(line)
            && (depth(line) > depth(first) || depth(line) == depth(first) && !line.contains(": "))
    };
    let source = [first]
        .into_iter()
        .chain(lines.take_while(is_folded))
        .take(MAX_LINES)
        .collect::<Vec<_>>()
        .join("\n");
    let place = place_of(&error.message, &source).unwrap_or(depth(first)..first.trim_end().len());
    let end = source[place.end..].find('\n').map_or(source.len(), |it| place.end + it);
    let snippet = Snippet::source(&source[..end]).line_start(at.line as usize).fold(false);
    let report = [Group::with_level(Level::ERROR)
        .element(snippet.annotation(AnnotationKind::Primary.span(place)))];
    Some(Renderer::plain().render(&report))
}

fn depth(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Whether the line at this index is, or is nested in, a key whose values may be secret.
fn is_in_secret_section(file: &str, index: usize) -> bool {
    let (lines, mut least) =
        (Vec::from_iter(file.lines().take(index + 1).map(str::trim_end)), usize::MAX);
    let written =
        lines.iter().rev().filter(|it| !it.is_empty() && !it.trim_start().starts_with('#'));
    let mut enclosing = written.filter(|it| {
        // A list may be written at its key's own depth, and a mistyped line may be too.
        let encloses = depth(it) < least || depth(it) == least && least > 0 && it.ends_with(':');
        least = least.min(depth(it));
        encloses
    });
    enclosing.any(|line| {
        let key = line.split(':').next().unwrap_or_default();
        SECRET_SECTIONS.contains(&key.trim_matches([' ', '-', '"', '\'']))
    })
}

/// Errors end up in CI logs, so a line that looks as if it gives a credential is not shown.
fn may_hold_secret(line: &str) -> bool {
    let line = line.to_lowercase();
    let is_login = line.split_once("://").is_some_and(|it| it.1.contains(['@', '?']));
    is_login
        || [
            "token",
            "secret",
            "password",
            "credential",
            "auth",
            "api_key",
            "api-key",
            "env:",
            "headers:",
            "params:",
            "models:",
        ]
        .iter()
        .any(|it| line.contains(it))
}

/// Where the source has the last word that the message quotes.
fn place_of(message: &str, source: &str) -> Option<Range<usize>> {
    let is_in_word = |it: char| it.is_alphanumeric() || it == '_';
    let find = |word: &str| {
        let mut places = source.match_indices(word).map(|(start, _)| start..start + word.len());
        places.find(|it| {
            !source[..it.start].ends_with(is_in_word) && !source[it.end..].starts_with(is_in_word)
        })
    };
    let quoted: Vec<&str> =
        message.split('`').skip(1).step_by(2).filter(|it| !it.is_empty()).collect();
    // In "`a` has no column `b`", the place is `a.b`, and not another `b`.
    let column =
        if let [.., node, column] = quoted[..] { find(&format!("{node}.{column}")) } else { None };
    column.or_else(|| quoted.into_iter().rev().find_map(find))
}
