//! Whether a text names a function. `parse` and `call` are also words, so a plain word counts only
//! where it is written as code.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Default)]
pub struct Mentions(HashSet<String>);

fn identifiers(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    static IDENTIFIER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\w$]+").expect("a valid pattern"));
    IDENTIFIER.find_iter(text)
}

impl Mentions {
    pub fn add(&mut self, text: &str) {
        for found in identifiers(text) {
            let (before, word, after) =
                (&text[..found.start()], found.as_str(), &text[found.end()..]);
            let is_followed_by = |ends: &[&str]| ends.iter().any(|it| after.starts_with(it));
            // A file, a folder, or the class of the function that is meant.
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
                self.0.insert(word.into());
            }
        }
    }

    /// By the last part of its name.
    pub fn has(&self, name: &str) -> bool {
        !name.ends_with(super::ANONYMOUS)
            && identifiers(name).last().is_some_and(|it| self.0.contains(it.as_str()))
    }
}
