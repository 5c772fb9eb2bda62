//! Decides whether prose mentions a function. Names such as `parse` and `call` are also ordinary
//! words, so a plain word counts only where it is written as code.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

const ANY_CLASS: &str = "*";
const CALLED: &str = "(";

/// Pairs of (class, name), where the class is empty if the text gives none. Each name is also
/// stored under `ANY_CLASS`, and under `CALLED` if a `(` follows it.
#[derive(Default)]
pub struct Mentions(HashSet<(String, String)>);

fn identifiers(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    static IDENTIFIER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\w$]+").expect("a valid pattern"));
    IDENTIFIER.find_iter(text)
}

impl Mentions {
    pub fn add(&mut self, text: &str) {
        let mut previous: Option<regex::Match<'_>> = None;
        for found in identifiers(text) {
            let class = previous.replace(found).filter(|it| {
                it.as_str().starts_with(char::is_uppercase)
                    && [".", "#", "::", ")."].contains(&&text[it.end()..found.start()])
            });
            let (before, word, after) =
                (&text[..found.start()], found.as_str(), &text[found.end()..]);
            let is_followed_by = |ends: &[&str]| ends.iter().any(|it| after.starts_with(it));
            // The word names a file, a folder or a class, and not the function itself.
            let leads_on = is_followed_by(&["/", "::", "#"])
                || after.strip_prefix('.').is_some_and(|it| it.starts_with(char::is_alphabetic));
            let is_code = word.contains('_')
                || word.starts_with(char::is_lowercase) && word.contains(char::is_uppercase)
                || ["`", ".", "#", "::", "->", "function ", "method "]
                    .iter()
                    .any(|it| before.ends_with(it))
                || is_followed_by(&[
                    "(",
                    "`",
                    " function",
                    " method",
                    "' function",
                    "' method",
                    "\" function",
                    "\" method",
                ])
                || before.is_empty() && (after.is_empty() || after.starts_with(" ("));
            if is_code && !leads_on && !before.ends_with('/') {
                let class = class.map_or("", |it| it.as_str());
                self.0.extend([(class.into(), word.into()), (ANY_CLASS.into(), word.into())]);
                self.0.extend(after.starts_with('(').then(|| (CALLED.into(), word.into())));
            }
        }
    }

    /// Whether the last part of `name` is mentioned. For a method, a mention that is qualified with
    /// a different class does not count.
    pub fn has(&self, name: &str) -> bool {
        let parts: Vec<&str> = identifiers(name).map(|it| it.as_str()).collect();
        let Some((own, classes)) =
            parts.split_last().filter(|_| !name.ends_with(super::parsed::ANONYMOUS))
        else {
            return false;
        };
        let has = |class: &&str| self.0.contains(&((*class).into(), (*own).into()));
        match classes.last() {
            None => has(&ANY_CLASS),
            // A constructor's name usually refers to its class, so require a call.
            Some(class) if class == own => has(&CALLED),
            _ => has(&"") || classes.iter().any(has),
        }
    }
}
