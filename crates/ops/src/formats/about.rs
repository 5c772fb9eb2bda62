//! The metadata that a release's author supplies: descriptions, licence, and the sources' terms.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::markdown::{line, list, section};

/// SPDX ids that the Hugging Face Hub also recognises. The Hub spells them in lower case.
const KNOWN_LICENCES: [&str; 22] = [
    "Apache-2.0",
    "MIT",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "ISC",
    "MPL-2.0",
    "Unlicense",
    "GPL-2.0",
    "GPL-3.0",
    "AGPL-3.0",
    "LGPL-2.1",
    "LGPL-3.0",
    "CC0-1.0",
    "CC-BY-3.0",
    "CC-BY-4.0",
    "CC-BY-SA-3.0",
    "CC-BY-SA-4.0",
    "CC-BY-NC-4.0",
    "CC-BY-NC-SA-4.0",
    "CC-BY-ND-4.0",
    "CC-BY-NC-ND-4.0",
    "CDLA-Permissive-2.0",
];

/// An empty string means that the field was not declared.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct About {
    pub title: String,
    pub description: String,
    pub license: String,
    pub creator: String,
    pub url: String,
    pub version: String,
    pub date: String,
    pub terms: Vec<String>,
    pub cautions: Vec<String>,
    pub tags: Vec<String>,
    pub sources: Vec<String>,
    /// The card's description of each labeller that is neither `rules` nor a model.
    pub labellers: BTreeMap<String, String>,
    pub datasheet: BTreeMap<String, String>,
    /// The description of each configuration.
    pub configs: BTreeMap<String, String>,
}

impl About {
    /// The licence's SPDX id, matched ignoring case, spaces, hyphens and underscores.
    pub(super) fn spdx(&self) -> Option<&'static str> {
        let plain = |text: &str| text.to_lowercase().replace([' ', '-', '_'], "");
        KNOWN_LICENCES.into_iter().find(|it| plain(it) == plain(&self.license))
    }

    pub(super) fn licence_url(&self) -> Option<String> {
        let given = Some(&self.license).filter(|it| it.starts_with("http") && it.contains("://"));
        self.spdx().map(|id| format!("https://spdx.org/licenses/{id}.html")).or(given.cloned())
    }

    pub(super) fn licence_and_terms(&self) -> String {
        let licence = match (self.spdx(), self.licence_url(), &*self.license) {
            (Some(id), Some(url), _) => {
                format!("The author releases this dataset under [{id}]({url}).")
            }
            (.., "") => {
                "The author has declared no licence, and so grants no right to use this dataset."
                    .into()
            }
            (.., other) => format!("The author releases this dataset under: {}", line(other)),
        };
        let terms = section(
            "These terms come with its sources, and that licence does not replace them:",
            &[&list(&self.terms)],
        );
        format!("{licence}\n\n{terms}")
    }

    /// Describes the kind of labeller that a value of a `labelled_by` column names.
    pub(super) fn kind_of(&self, labeller: &str) -> &str {
        match (self.labellers.get(labeller), labeller) {
            (Some(declared), _) => declared,
            (_, "rules") => "Rules' label: patterns, with no model",
            (_, "") => "Not recorded",
            (_, name) if name.contains(':') => "Model-labelled",
            _ => "Not described",
        }
    }
}
