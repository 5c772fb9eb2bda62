//! `patterns:` names regular expressions, and checks each against its examples.

use regex::Regex;

use crate::bad_regex;
use crate::key::{Key, Takes};
use crate::yaml::{Entry, Yaml};
use oraclebuild_core::error::{Result, collect_all};

pub const KEYS: [Key; 4] = [
    Key::needed(
        "any",
        Takes::TEXTS,
        "Regular expressions. The pattern matches where any of them does.",
    ),
    Key::new("doc", Takes::Text, "What it is for."),
    Key::new("matches", Takes::TEXTS, "Texts in which it must be found."),
    Key::new("does_not_match", Takes::TEXTS, "Texts in which it must not be found."),
];

/// The pattern as one regular expression. It fails if an example does not hold.
pub fn read(Entry { name, at, value }: &Entry) -> Result<String> {
    value.is_map().then(|| value.allow_keys(&KEYS, "a pattern")).transpose()?;
    let alternative = |yaml: &Yaml| {
        let text = yaml.text()?;
        regex_syntax::parse(&text).map_err(|cause| yaml.at.error(bad_regex(&text, &cause)))?;
        Ok(text)
    };
    let any = if value.is_map() { value.need("any")? } else { value };
    let pattern = match &collect_all(any.items().iter().map(alternative))?[..] {
        [] => {
            return Err(at
                .error(format!("the pattern `{name}` is empty"))
                .hint("give it a regular expression"));
        }
        [only] => only.clone(),
        // The newline ends a comment of `(?x)`, and is itself ignored there.
        several => Vec::from_iter(
            several
                .iter()
                .map(|it| format!("(?:{it}{})", if it.contains("(?x") { "\n" } else { "" })),
        )
        .join("|"),
    };
    let examples = |key: &str, must: bool| {
        value.get(key).map_or(&[][..], Yaml::items).iter().map(move |it| (it, must))
    };
    let examples: Vec<_> =
        examples("matches", true).chain(examples("does_not_match", false)).collect();
    if !examples.is_empty() {
        let regex = Regex::new(&pattern).map_err(|cause| at.error(bad_regex(&pattern, &cause)))?;
        collect_all(
            examples.into_iter().map(|(example, must)| check(name, &regex, example, must)),
        )?;
    }
    Ok(pattern)
}

fn check(name: &str, regex: &Regex, example: &Yaml, must_match: bool) -> Result<()> {
    let text = example.text()?;
    let cause = match (regex.find(&text), must_match) {
        (None, true) => format!("the pattern `{name}` must match this, and does not"),
        (Some(found), false) => {
            format!("the pattern `{name}` must not match this, and matches `{}`", found.as_str())
        }
        _ => return Ok(()),
    };
    Err(example.at.error(cause).hint("change the pattern, or the example"))
}
