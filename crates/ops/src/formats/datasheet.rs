//! Renders the datasheet, with the headings of Gebru et al., from the author's answers and the data
//! files' statistics.

use super::card::{extent, giver_table, rebuilding, split_table};
use super::config::Config;
use super::markdown::{code, line, list, section};
use super::release::Release;

pub fn datasheet(release: &Release) -> String {
    let about = &release.about;
    let each = |part: &dyn Fn(&Config) -> String| -> String {
        release
            .configs
            .iter()
            .map(|it| section(&format!("### {}", code(&it.name)), &[&part(it)]))
            .collect()
    };
    let contents = each(&|it| {
        format!("{} {}", extent(it), about.configs.get(&it.name).map_or("", String::as_str))
    });
    let creator = Some(&about.creator)
        .filter(|it| !it.is_empty())
        .map(|it| format!("It was made by {}.", line(it)));
    let part = |heading: &str, computed: &[&str]| {
        let answer = about.datasheet.get(&heading.to_lowercase()).filter(|it| !it.is_empty());
        let unanswered = if computed.concat().is_empty() { "The author has not said." } else { "" };
        section(
            &format!("## {heading}"),
            &[&[answer.map_or(unanswered, String::as_str)], computed].concat(),
        )
    };
    [
        format!("# Datasheet: {}\n\n", line(&about.title)),
        part("Motivation", &[&creator.unwrap_or_default()]),
        part("Composition", &[&split_table(release), &contents]),
        part("Collection", &[]),
        part("Labelling", &[&each(&|it| giver_table(release, it))]),
        part("Uses", &[&list(&about.cautions)]),
        part("Distribution", &[&about.licence_and_terms()]),
        part("Maintenance", &[&rebuilding(release)]),
    ]
    .concat()
}
