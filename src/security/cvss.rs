//! CVSS 3 base scores.

use cvss::v3::Vector;

use crate::error::excerpt;

const BASE_METRICS: [&str; 8] = ["AV", "AC", "PR", "UI", "S", "C", "I", "A"];

pub struct Cvss {
    /// The version and the eight base metrics, in the standard's order.
    pub vector: String,
    pub score: f64,
    pub severity: &'static str,
}

impl Cvss {
    /// A vector that names no version is of 3.1.
    pub fn read(text: &str) -> Result<Self, String> {
        let text = text.split_whitespace().collect::<String>().to_uppercase();
        let text = text.trim_matches(['(', ')', '/']);
        let text = if text.starts_with("CVSS:") { text.into() } else { format!("CVSS:3.1/{text}") };
        let parts: Vec<&str> = text.split('/').collect();
        let metric = |name: &&str| {
            let is_it = |part: &&&str| {
                part.split_once(':').is_some_and(|it| it.0 == *name && !it.1.is_empty())
            };
            parts.iter().find(is_it).copied().ok_or_else(|| format!("the vector lacks {name}"))
        };
        if !matches!(parts[0], "CVSS:3.0" | "CVSS:3.1") {
            return Err(format!("{} is not CVSS 3.0 or 3.1", excerpt(parts[0], 20)));
        }
        // The library scores a vector that lacks metrics.
        let base = BASE_METRICS.iter().map(metric).collect::<Result<Vec<_>, _>>()?;
        let parsed: Vector =
            text.parse().map_err(|cause: cvss::Error| excerpt(&cause.to_string(), 100))?;
        let score = parsed.base_score();
        Ok(Self {
            vector: format!("{}/{}", parts[0], base.join("/")),
            score: score.value(),
            severity: score.severity().as_str(),
        })
    }
}
