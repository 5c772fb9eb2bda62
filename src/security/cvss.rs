//! CVSS base scores.

use cvss::{v2, v3, v4};

use crate::error::excerpt;

/// Each version with its base metrics, in the standard's order.
const VERSIONS: [(&str, &str); 4] = [
    ("3.1", "AV AC PR UI S C I A"),
    ("3.0", "AV AC PR UI S C I A"),
    ("4.0", "AV AC AT PR UI VC VI VA SC SI SA"),
    ("2.0", "AV AC AU C I A"),
];

pub struct Cvss {
    pub version: &'static str,
    /// The base metrics alone.
    pub vector: String,
    pub score: f64,
    pub severity: &'static str,
}

impl Cvss {
    /// A vector that names no version is of 2.0 if it has that version's `Au`, and else of 3.1.
    pub fn read(text: &str) -> Result<Self, String> {
        let text = text.split_whitespace().collect::<String>().to_uppercase();
        let mut parts: Vec<&str> = text.trim_matches(['(', ')', '/']).split('/').collect();
        let named = match parts[0].strip_prefix("CVSS:") {
            Some(_) => &parts.remove(0)["CVSS:".len()..],
            None if parts.iter().any(|it| it.starts_with("AU:")) => "2.0",
            None => "3.1",
        };
        let known = VERSIONS.into_iter().find(|it| it.0 == named);
        let (version, metrics) =
            known.ok_or_else(|| format!("there is no CVSS {}", excerpt(named, 20)))?;
        // The library would score a vector that lacks a metric.
        let metric = |name: &str| {
            let mut found = parts.iter().filter(|part| {
                part.split_once(':').is_some_and(|it| it.0 == name && !it.1.is_empty())
            });
            match (found.next(), found.next()) {
                (Some(part), None) => Ok(*part),
                (found, _) => Err(format!(
                    "the vector {} {name}",
                    if found.is_some() { "repeats" } else { "lacks" }
                )),
            }
        };
        let base = metrics.split(' ').map(metric).collect::<Result<Vec<_>, _>>()?.join("/");
        let vector = if version == "2.0" {
            base.replace("AU:", "Au:")
        } else {
            format!("CVSS:{version}/{base}")
        };
        let scored = match version {
            "2.0" => vector
                .parse()
                .map(|it: v2::Vector| it.score())
                .map(|it| (it.value(), it.severity())),
            "4.0" => vector
                .parse()
                .map(|it: v4::Vector| it.score())
                .map(|it| (it.clone().value(), it.severity())),
            _ => vector
                .parse()
                .map(|it: v3::Vector| it.base_score())
                .map(|it| (it.value(), it.severity())),
        };
        let (score, severity) = scored.map_err(|cause| excerpt(&cause.to_string(), 100))?;
        Ok(Self { version, vector, score, severity: severity.as_str() })
    }

    /// Lower for the version to prefer: 3 first, since models score in it too.
    pub fn rank(&self) -> usize {
        VERSIONS.iter().take_while(|it| it.0 != self.version).count()
    }
}
