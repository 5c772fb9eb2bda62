//! Finds the entries of a project's changelogs that name an advisory.

use std::collections::BTreeMap;

use super::mentions::{Role, mentions};

const MAX_ENTRY_LINES: usize = 8;
/// An entry that names more ids is a list of advisories, and describes none of them.
const MAX_IDS: usize = 3;
const MAX_ENTRIES_PER_ID: usize = 8;

#[derive(Default)]
pub struct Changelog(BTreeMap<String, Vec<String>>);

fn starts_entry(line: &str) -> bool {
    let rest = line.trim_start();
    rest.is_empty() || rest.starts_with(['*', '-', '+', '#', '=', '<']) || rest.starts_with("o ")
}

impl Changelog {
    pub fn add(&mut self, text: &str) {
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let entries = lines.chunk_by(|last, next| !last.trim().is_empty() && !starts_entry(next));
        for entry in entries
            .flat_map(|it| it.chunks(if it.len() > MAX_ENTRY_LINES { 1 } else { MAX_ENTRY_LINES }))
        {
            let entry = entry.concat();
            let mut ids: Vec<_> = mentions(&entry).filter(|it| it.1 == Role::Advisory).collect();
            ids.sort();
            ids.dedup();
            for (id, _) in ids.iter().filter(|_| ids.len() <= MAX_IDS) {
                let known = self.0.entry(id.clone()).or_default();
                known.extend((known.len() < MAX_ENTRIES_PER_ID).then(|| entry.clone()));
            }
        }
    }

    pub fn entries(&self, id: &str) -> &[String] {
        self.0.get(id).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_ends_where_the_next_starts() {
        let mut changelog = Changelog::default();
        changelog
            .add("# 1.1\n- Add a cart (#4)\n- Escape titles (#5),\n  CVE-2099-0001\n- Tidy (#6)\n");
        assert_eq!(
            changelog.entries("CVE-2099-0001"),
            ["- Escape titles (#5),\n  CVE-2099-0001\n"]
        );
    }
}
