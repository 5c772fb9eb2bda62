//! MITRE's CWE catalogue, and how two weaknesses are related in its research view.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

const RESEARCH_VIEW: &str = "1000";
/// The ways in which two weaknesses can be related, closest first.
const RELATIONS: [&str; 5] = ["exact", "more_specific", "more_general", "sibling", "conflict"];

#[derive(Deserialize)]
pub struct Catalogue {
    entries: HashMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    kind: String,
    deprecated: bool,
    parents: Vec<String>,
}

/// The id that `text` starts with, as in `CWE-79`, `cwe 079: XSS` or `79`.
pub fn cwe_id(text: &str) -> Option<String> {
    let text = text.trim().to_uppercase();
    let rest =
        text.strip_prefix("CWE").map_or(&*text, |it| it.trim_start_matches(['-', '_', ':', ' ']));
    let number: u32 = rest.split(|it: char| !it.is_alphanumeric()).next()?.parse().ok()?;
    Some(format!("CWE-{number}"))
}

impl Catalogue {
    /// Parses MITRE's XML, or the JSON that scripts/cwe_catalogue.py generates from it.
    pub fn read(text: &str) -> Result<Self, String> {
        if !text.trim_start().starts_with('<') {
            return serde_json::from_str(text).map_err(|cause| cause.to_string());
        }
        let xml = roxmltree::Document::parse(text).map_err(|cause| cause.to_string())?;
        let entry = |weakness: roxmltree::Node| {
            let links = weakness.descendants().filter(|it| {
                it.attribute("Nature") == Some("ChildOf")
                    && it.attribute("View_ID") == Some(RESEARCH_VIEW)
            });
            let parents = links.filter_map(|it| cwe_id(it.attribute("CWE_ID")?)).collect();
            let deprecated = weakness.attribute("Status") == Some("Deprecated");
            Some((
                cwe_id(weakness.attribute("ID")?)?,
                Entry { kind: "weakness".into(), deprecated, parents },
            ))
        };
        let weaknesses = xml.descendants().filter(|it| it.tag_name().name() == "Weakness");
        let entries: HashMap<_, _> = weaknesses.filter_map(entry).collect();
        if entries.is_empty() { Err("it lists no weakness".into()) } else { Ok(Self { entries }) }
    }

    /// The id of the weakness that `text` names. `None` for a category, a view, a deprecated entry
    /// or an unknown id.
    pub fn weakness(&self, text: &str) -> Option<String> {
        cwe_id(text).filter(|id| {
            self.entries.get(id).is_some_and(|it| it.kind == "weakness" && !it.deprecated)
        })
    }

    /// The ids of all weaknesses, in the order of their numbers.
    pub fn weaknesses(&self) -> Vec<String> {
        let mut ids: Vec<String> = self.entries.keys().filter_map(|it| self.weakness(it)).collect();
        ids.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        ids
    }

    fn ancestors(&self, id: &str) -> HashSet<&str> {
        let parents = |id: &str| {
            self.entries.get(id).into_iter().flat_map(|it| &it.parents).map(String::as_str)
        };
        let (mut found, mut next) = (HashSet::new(), parents(id).collect::<Vec<_>>());
        while let Some(id) = next.pop() {
            if found.insert(id) {
                next.extend(parents(id));
            }
        }
        found
    }

    /// How `id` relates to the most closely related of `others`, as one of `RELATIONS`.
    pub fn relation(&self, id: &str, others: &[String]) -> Option<&'static str> {
        let own = self.ancestors(id);
        let rank = |other: &String| {
            let theirs = self.ancestors(other);
            let holds = [
                id == other,
                own.contains(&**other),
                theirs.contains(id),
                !own.is_disjoint(&theirs),
            ];
            holds.iter().take_while(|it| !**it).count()
        };
        others.iter().map(rank).min().map(|rank| RELATIONS[rank])
    }
}
