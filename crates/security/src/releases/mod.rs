//! A project's releases: the tags that name versions, in series, since a monorepo has several.

mod version;

use std::collections::BTreeMap;

pub use version::Version;

use crate::git::{Id, Log, Number, Objects};

/// Words before a version that do not name a package.
const PLAIN_WORDS: [&str; 7] = ["v", "r", "rel", "release", "releases", "version", "tags"];
/// A series that is smaller than this, and is not the largest, is taken to be stray tags.
const MIN_SERIES: usize = 2;

#[derive(Clone)]
pub struct Release {
    pub tag: String,
    pub version: Version,
    pub commit: Number,
}

/// Each series' releases, by version. The project's own series has the empty name.
pub struct Releases(BTreeMap<String, Vec<Release>>);

/// A name in lower case, with single hyphens between its words.
pub fn slug(name: &str) -> String {
    let words = name.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

fn series_of(prefix: &str) -> String {
    slug(prefix).split('-').filter(|it| !PLAIN_WORDS.contains(it)).collect::<Vec<_>>().join("-")
}

/// A tag such as `v1.2-1` or `v1.2b` follows `v1.2` in some projects and precedes it in others, so
/// their dates decide.
fn mark_candidates(releases: &mut [Release], seconds: impl Fn(Number) -> i64) {
    let by_tag: BTreeMap<String, Release> =
        releases.iter().map(|it| (it.tag.clone(), it.clone())).collect();
    for Release { tag, version, commit } in
        releases.iter_mut().filter(|it| !it.version.is_prerelease())
    {
        let numbered =
            tag.rsplit_once('-').and_then(|(base, number)| Some((base, number.parse().ok()?)));
        let (base, number) = numbered.unwrap_or((tag.trim_end_matches(char::is_alphabetic), 0));
        if let Some(base) = by_tag.get(base).filter(|it| seconds(*commit) < seconds(it.commit)) {
            *version = base.version.as_candidate(number);
        }
    }
}

impl Releases {
    pub fn read(tags: &[(String, Id)], project: &str, log: &Log, objects: &mut Objects) -> Self {
        let commits = tags.iter().filter_map(|(tag, id)| Some((&**tag, log.tagged(*id, objects)?)));
        Self::of(commits, project, |it| log.seconds(it))
    }

    fn of<'a>(
        tags: impl Iterator<Item = (&'a str, Number)>,
        project: &str,
        seconds: impl Fn(Number) -> i64,
    ) -> Self {
        let mut all = BTreeMap::<String, Vec<Release>>::new();
        let project = slug(project.rsplit('/').next().unwrap_or_default());
        for (tag, commit) in tags {
            let Some((prefix, version)) = Version::in_tag(tag) else { continue };
            let series = Some(series_of(prefix)).filter(|it| *it != project).unwrap_or_default();
            all.entry(series).or_default().push(Release { tag: tag.into(), version, commit });
        }
        // A project that changed its tags' spelling has series that follow each other in time.
        let span = |all: &[Release]| {
            let times = || all.iter().map(|it| seconds(it.commit));
            times().min().zip(times().max())
        };
        let mut own = all.remove("").unwrap_or_default();
        let mut others = Vec::from_iter(all);
        others.sort_by_key(|it| std::cmp::Reverse(it.1.len()));
        let is_stray = |all: &[Release]| all.len() * 10 < others.first().map_or(0, |it| it.1.len());
        let (mut known, mut series) = (span(&own).filter(|_| !is_stray(&own)), BTreeMap::new());
        for (name, releases) in others {
            let is_apart = |(start, end): (i64, i64)| {
                releases.len() >= MIN_SERIES
                    && span(&releases).is_some_and(|it| it.1 < start || it.0 > end)
            };
            if known.is_none_or(is_apart) {
                own.extend(releases.iter().cloned());
                known = span(&own);
            }
            series.insert(name, releases);
        }
        series.insert(String::new(), own);
        for releases in series.values_mut() {
            mark_candidates(releases, &seconds);
            releases.sort_by(|a, b| (&a.version, &a.tag).cmp(&(&b.version, &b.tag)));
        }
        Self(series)
    }

    /// The project's own releases.
    pub fn own(&self) -> &[Release] {
        &self.0[""]
    }

    /// The releases of a package, or of the folder that holds one. It is the project's own series
    /// unless another has the last part of that name.
    pub fn of_package(&self, name: &str) -> Option<&[Release]> {
        let whole = slug(name);
        let last = slug(name.rsplit(['/', ':']).next().unwrap_or_default());
        let is_named = |series: &str| {
            !series.is_empty()
                && (series == whole
                    || series == last
                    || series.ends_with(&format!("-{last}"))
                    || name.contains('/') && whole.ends_with(&format!("-{series}")))
        };
        let named = self.0.iter().filter(|it| is_named(it.0));
        named
            .min_by_key(|it| (*it.0 != whole, *it.0 != last, usize::MAX - it.0.len()))
            .map(|it| &**it.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tags are in order of time.
    fn releases(tags: &str) -> Releases {
        Releases::of(tags.split(' ').zip(0..), "acme/shop", i64::from)
    }

    fn tags(releases: &[Release]) -> String {
        releases.iter().map(|it| &*it.tag).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_respelt_series_is_the_projects_own_and_a_parallel_one_is_not() {
        let all = releases(
            "store-0.1 store-0.2 shop-0.9 tiny-shop-0.9 v1.10 api/v1.0 stable rel-1.9 api/v2.0 1.11",
        );
        assert_eq!(tags(all.own()), "store-0.1 store-0.2 shop-0.9 rel-1.9 v1.10 1.11");
        assert_eq!(all.of_package("example.org/shop/api").map(tags).unwrap(), "api/v1.0 api/v2.0");
        assert!(all.of_package("example.org/other").is_none());
    }

    #[test]
    fn a_suffix_comes_before_its_release_or_after_it_as_the_dates_say() {
        let all = releases("v1.0 v1.0-1 v1.0a v1.1-1 v1.2b v1.1 v1.2");
        assert_eq!(tags(all.own()), "v1.0 v1.0a v1.0-1 v1.1-1 v1.1 v1.2b v1.2");
    }

    #[test]
    fn a_monorepos_packages_are_told_apart() {
        let all =
            releases("@acme/core@1.0 @acme/ui@1.0 @acme/core@1.1 @acme/ui-core@3.0 @acme/core@1.2");
        assert_eq!(all.of_package("@acme/ui").map(tags).unwrap(), "@acme/ui@1.0");
        assert_eq!(all.of_package("@acme/core").map(tags).unwrap(), tags(all.own()));
    }
}
