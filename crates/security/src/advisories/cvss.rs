//! Parses CVSS vectors and computes their base scores.

use cvss::{v2, v3, v4};

use oraclebuild_core::error::excerpt;

/// The CVSS versions, most preferred first, each with its base metrics in the standard's order.
const VERSIONS: [(&str, &str); 4] = [
    ("3.1", "AV AC PR UI S C I A"),
    ("3.0", "AV AC PR UI S C I A"),
    ("4.0", "AV AC AT PR UI VC VI VA SC SI SA"),
    ("2.0", "AV AC AU C I A"),
];

/// The non-base metrics of versions 2, 3 and 4, each list in its standard's order.
const OTHER_METRICS: [&str; 3] = [
    "E RL RC CDP TD CR IR AR",
    "E RL RC CR IR AR MAV MAC MPR MUI MS MC MI MA",
    "E CR IR AR MAV MAC MAT MPR MUI MVC MVI MVA MSC MSI MSA S AU R V RE U",
];

pub struct Cvss {
    pub version: &'static str,
    /// The vector with only its base metrics.
    pub vector: String,
    /// The vector with all its metrics, in the standard's order and spelling.
    pub standard: String,
    pub score: f64,
    pub severity: &'static str,
}

impl Cvss {
    /// Parses a vector. With no version prefix, it is read as 2.0 if it has `Au`, otherwise as 3.1.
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
        // Require each base metric here, because the `cvss` crate would score an incomplete vector.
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
        let others = OTHER_METRICS[usize::from(version != "2.0") + usize::from(version == "4.0")];
        let others = others.split(' ').filter_map(|it| metric(it).ok()).map(|it| {
            match it.strip_prefix("U:") {
                // `U` is the only metric whose values are whole words, such as `Amber`.
                Some(word) => word
                    .split_at_checked(1)
                    .map_or(it.into(), |(first, rest)| format!("U:{first}{}", rest.to_lowercase())),
                None => it.to_owned(),
            }
        });
        let standard = [vector.clone()].into_iter().chain(others).collect::<Vec<_>>().join("/");
        Ok(Self { version, standard, vector, score, severity: severity.as_str() })
    }

    /// Sort key that puts the preferred version first. That is version 3, which models also use.
    pub fn rank(&self) -> usize {
        VERSIONS.iter().take_while(|it| it.0 != self.version).count()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_vector_that_was_written_loosely_has_one_standard_form() {
        let third = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N/E:P/RL:O";
        let fourth = "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:N/VA:N/SC:N/SI:N/SA:N/E:U/U:Amber";
        for standard in [third, fourth, "AV:N/AC:L/Au:N/C:P/I:N/A:N/E:ND"] {
            let mut parts: Vec<&str> = standard.split('/').collect();
            parts[1..].reverse();
            for written in [
                standard.into(),
                format!("({standard}/)"),
                standard.to_lowercase(),
                parts.join(" / "),
            ] {
                assert_eq!(super::Cvss::read(&written).unwrap().standard, standard);
            }
        }
        assert_eq!(super::Cvss::read(&third[9..]).unwrap().standard, third);
    }
}
