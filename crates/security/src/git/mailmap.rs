//! Parses `.mailmap`, which maps the names and email addresses in commits to canonical ones.

use std::collections::HashMap;

/// Maps a commit's address and optional name, both in lower case, to the canonical name and
/// address.
#[derive(Default)]
pub struct Mailmap(HashMap<(String, Option<String>), [Option<String>; 2]>);

/// Parses `Name <address>` into the optional name, the address and the remaining text.
fn person(text: &str) -> Option<(Option<&str>, &str, &str)> {
    let (name, rest) = text.split_once('<')?;
    let (email, rest) = rest.split_once('>')?;
    Some((Some(name.trim()).filter(|it| !it.is_empty()), email, rest))
}

impl Mailmap {
    pub fn read(text: &str) -> Self {
        let mut map = Self::default();
        let lines = text.trim_start_matches('\u{feff}').lines().filter(|it| !it.starts_with('#'));
        for (name, email, rest) in lines.filter_map(person) {
            let (old_name, old_email, email) =
                person(rest).map_or((None, email, None), |old| (old.0, old.1, Some(email)));
            let entry = map
                .0
                .entry((old_email.to_lowercase(), old_name.map(str::to_lowercase)))
                .or_default();
            for (known, given) in entry.iter_mut().zip([name, email]) {
                *known = given.map(String::from).or(known.take());
            }
        }
        map
    }

    pub fn resolve<'a>(&'a self, name: &'a str, email: &'a str) -> [&'a str; 2] {
        let entry = |name| self.0.get(&(email.to_lowercase(), name));
        let Some([new_name, new_email]) = entry(Some(name.to_lowercase())).or_else(|| entry(None))
        else {
            return [name, email];
        };
        [new_name.as_deref().unwrap_or(name), new_email.as_deref().unwrap_or(email)]
    }
}
