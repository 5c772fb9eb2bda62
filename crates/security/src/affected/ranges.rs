//! Turns the affected releases into OSV's ranges, and an advisory's ranges into releases.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::states::State;
use crate::advisories::osv::Range;
use crate::releases::{Release, Version};

fn parsed(written: &Option<String>) -> Option<Version> {
    Version::parse(written.as_ref()?)
}

/// The ranges of the package whose versions are most often the project's tags.
pub fn own_ranges<'a>(ranges: &'a [Range], releases: &[Release]) -> Vec<&'a Range> {
    let mut by_package = BTreeMap::<_, Vec<&Range>>::new();
    for range in ranges.iter().filter(|it| !it.is_repackaged()) {
        by_package.entry((&range.package, &range.ecosystem)).or_default().push(range);
    }
    let is_tagged = |it: &Option<String>| {
        parsed(it).is_some_and(|it| releases.iter().any(|own| own.version.has_numbers_of(&it)))
    };
    let tagged = |all: &[&Range]| {
        all.iter().filter(|it| is_tagged(&it.fixed) || is_tagged(&it.last_affected)).count()
    };
    by_package
        .into_values()
        .filter(|it| tagged(it) > 0)
        .rev()
        .max_by_key(|it| tagged(it))
        .unwrap_or_default()
}

pub fn contains(range: &Range, version: &Version) -> bool {
    parsed(&range.introduced).is_none_or(|it| it <= *version)
        && parsed(&range.fixed).is_none_or(|it| *version < it)
        && parsed(&range.last_affected).is_none_or(|it| *version <= it)
}

/// The events of the runs of affected releases. `name` gives what stands for a release.
pub fn events(
    releases: &[Release],
    states: &[State],
    name: impl Fn(&Release) -> String,
) -> Vec<Json> {
    let all: Vec<_> = releases.iter().zip(states).collect();
    let mut runs =
        all.chunk_by(|a, b| (*a.1 == State::Affected) == (*b.1 == State::Affected)).peekable();
    let mut events = Vec::new();
    while let Some(run) = runs.next() {
        if *run[0].1 == State::Affected {
            events.push(json!({"introduced": name(run[0].0)}));
            // OSV allows no mix of `fixed` and `last_affected`, and `fixed` only means "not affected".
            events.extend(runs.peek().map(|next| json!({"fixed": name(next[0].0)})));
        }
    }
    events
}

/// The version as a registry spells it, which is the tag without its prefix.
pub fn version_of(release: &Release) -> String {
    release.tag[Version::in_tag(&release.tag).map_or(0, |it| it.0.len())..].replace('_', ".")
}

#[cfg(test)]
mod tests {
    use super::State::*;
    use super::*;

    fn releases() -> Vec<Release> {
        let release = |tag: &str| Release {
            tag: tag.into(),
            version: Version::parse(tag).unwrap(),
            commit: 0,
        };
        "a-1_0 a-1_1 a-1_2 a-2_0 a-2_1".split(' ').map(release).collect()
    }

    #[test]
    fn each_run_of_affected_releases_is_a_pair_of_events() {
        let events =
            events(&releases(), &[Unaffected, Affected, Fixed, Affected, Affected], version_of);
        assert_eq!(
            json!(events),
            json!([{"introduced": "1.1"}, {"fixed": "1.2"}, {"introduced": "2.0"}])
        );
    }

    #[test]
    fn the_ranges_of_a_package_that_bundles_the_project_are_not_its_own() {
        let range = |package: &str, fixed: &str| Range {
            package: Some(package.into()),
            introduced: Some("0".into()),
            fixed: Some(fixed.into()),
            ..Range::default()
        };
        let (ranges, releases) =
            ([range("bundle", "7.0"), range("a", "1.2"), range("A_jll", "2.1+0")], releases());
        let own = own_ranges(&ranges, &releases);
        assert!(own == [&ranges[1]]);
        assert_eq!(releases.iter().filter(|it| contains(own[0], &it.version)).count(), 2);
    }
}
