//! MITRE's catalogue of weaknesses, as scripts/cwe_catalogue.py writes it.

use std::collections::HashMap;

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Catalogue {
    entries: HashMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    kind: String,
    deprecated: bool,
}

impl Catalogue {
    /// The id of the weakness that `text` names, as in `CWE-79`, `cwe 079: XSS` or `79`.
    /// A category, a view and a deprecated entry are not weaknesses.
    pub fn weakness(&self, text: &str) -> Option<String> {
        let text = text.trim().to_uppercase();
        let rest = text
            .strip_prefix("CWE")
            .map_or(&*text, |it| it.trim_start_matches(['-', '_', ':', ' ']));
        let number: u32 = rest.split(|it: char| !it.is_alphanumeric()).next()?.parse().ok()?;
        let id = format!("CWE-{number}");
        self.entries
            .get(&id)
            .is_some_and(|it| it.kind == "weakness" && !it.deprecated)
            .then_some(id)
    }
}
