//! Narrows a history to the commits that went into the releases that an advisory names.

use super::clues::{Bound, Clues, Named};
use super::features::Feature;
use super::project::Project;
use crate::git::{Number, Objects};
use crate::releases::{Release, Version};

/// The most commits in a window. A release with more keeps its last ones.
const MAX_COMMITS: usize = 4000;
const DAY: i64 = 86_400;
/// How many days before and after an advisory's date its fix is sought in any case.
const DAYS_AROUND: [i64; 2] = [120, 30];

pub struct Window {
    pub feature: Feature,
    /// What the commits have in common, in words.
    pub about: String,
    /// Descendants first.
    pub commits: Vec<Number>,
}

struct Series<'a> {
    project: &'a Project,
    releases: &'a [Release],
}

impl Series<'_> {
    /// The commits of earlier releases. A fix that is in a release's candidate is new in the release.
    fn starts_of(&self, version: &Version) -> Vec<Number> {
        let is_own_candidate = |it: &Release| {
            it.version.is_prerelease()
                && !version.is_prerelease()
                && it.version.has_numbers_of(version)
        };
        let earlier =
            self.releases.iter().filter(|it| it.version < *version && !is_own_candidate(it));
        earlier.map(|it| it.commit).collect()
    }

    /// The commits that are new in a release.
    fn new_in(&self, version: &Version, end: Number, more_starts: &[Number]) -> Vec<Number> {
        let log = &self.project.index.log;
        let mut starts = [self.starts_of(version), more_starts.into()].concat();
        let found = log.between(&starts, &[end], MAX_COMMITS);
        // A lower version may have been tagged on this very commit, or on a later one.
        starts.retain(|it| log.seconds(*it) < log.seconds(end));
        if found.is_empty() { log.between(&starts, &[end], MAX_COMMITS) } else { found }
    }

    fn window(&self, feature: Feature, release: &Release, about: &str) -> Window {
        let commits = self.new_in(&release.version, release.commit, &[]);
        Window { feature, about: format!("it is new in {}, {about}", release.tag), commits }
    }

    /// The next release that is no candidate, or else the commits that are in no release yet.
    fn after(&self, feature: Feature, version: &Version, about: &str) -> Window {
        let next =
            self.releases.iter().find(|it| it.version > *version && !it.version.is_prerelease());
        next.map(|it| self.window(feature, it, about)).unwrap_or_else(|| {
            let earlier = self.releases.iter().filter(|it| it.version <= *version);
            let starts: Vec<Number> = earlier.map(|it| it.commit).collect();
            let commits = self.project.index.log.between(&starts, &self.project.tips, usize::MAX);
            Window { feature, about: format!("it is in no release yet, and so {about}"), commits }
        })
    }

    /// With no tag for a version, the commit that wrote it into a manifest stands in for one.
    fn by_manifest(
        &self,
        named: &Named,
        among: &[Number],
        objects: &mut Objects,
    ) -> Option<Vec<Number>> {
        let declared =
            among.iter().filter_map(|it| Some((*it, self.project.declared_version(*it, objects)?)));
        let (earlier, others): (Vec<_>, Vec<_>) = declared.partition(|it| it.1 < named.version);
        let bumps = others.iter().filter(|it| it.1 == named.version).map(|it| it.0);
        let end = bumps.min_by_key(|it| self.project.index.log.seconds(*it))?;
        let starts =
            earlier.iter().filter(|it| !it.1.has_numbers_of(&named.version)).map(|it| it.0);
        Some(self.new_in(&named.version, end, &Vec::from_iter(starts)))
    }

    fn around(&self, named: &Named, clues: &Clues, objects: &mut Objects) -> Vec<Window> {
        let Named { bound, version, written, .. } = named;
        let tagged = self.releases.iter().find(|it| it.version == *version);
        let (feature, about) = match bound {
            Bound::Fixed => (Feature::InFixedRelease, "the first release that is not affected"),
            Bound::CalledFixed => (Feature::InNamedRelease, "which the advisory calls fixed"),
            Bound::Repackaged => {
                let about = "which a distribution calls fixed";
                return Vec::from_iter(
                    tagged.map(|it| self.window(Feature::InRepackagedRelease, it, about)),
                );
            }
            Bound::LastAffected => {
                let about = format!("after the affected {written}");
                let is_known = tagged.is_some() || self.releases.is_empty();
                let window = is_known.then(|| self.after(Feature::AfterAffected, version, &about));
                return window.into_iter().map(|it| self.project.nearest(it, clues)).collect();
            }
        };
        let next = |feature| {
            self.project.nearest(self.after(feature, version, &format!("after {written}")), clues)
        };
        let Some(release) = tagged else {
            let mut window = next(Feature::NearUntagged);
            if let Some(commits) = self.by_manifest(named, &window.commits, objects) {
                let about = format!("it is new in {written} by the manifest, {about}");
                window.feature = Feature::NearRelease;
                return vec![Window { feature, about, commits }, window];
            }
            return vec![window];
        };
        let previous =
            self.releases.iter().rfind(|it| it.version < *version && !it.version.is_prerelease());
        let previous = previous
            .map(|it| self.window(Feature::NearRelease, it, &format!("just before {written}")));
        [self.window(feature, release, about), next(Feature::NearRelease)]
            .into_iter()
            .chain(previous)
            .collect()
    }
}

impl Project {
    /// Cuts a window that is too large down to the commits nearest to the advisory's date.
    fn nearest(&self, mut window: Window, clues: &Clues) -> Window {
        if let Some(published) = clues.published.filter(|_| window.commits.len() > MAX_COMMITS) {
            window.commits.sort_by_key(|it| self.index.log.seconds(*it).abs_diff(published));
        }
        window.commits.truncate(MAX_COMMITS);
        window
    }

    pub fn windows(&self, clues: &Clues, objects: &mut Objects) -> Vec<Window> {
        let mut windows = Vec::new();
        for named in &clues.versions {
            // A version in the text is of the package that the ranges are of.
            let package =
                [named].into_iter().chain(&clues.versions).find(|it| !it.package.is_empty());
            let has_it = |it: &&[Release]| it.iter().any(|it| it.version == named.version);
            let of_package = package.and_then(|it| self.releases.of_package(&it.package));
            let own = self.releases.own();
            let releases = of_package.filter(|it| has_it(it) || !has_it(&own)).unwrap_or(own);
            windows.extend(Series { project: self, releases }.around(named, clues, objects));
        }
        if let Some(published) = clues.published {
            let days = published - DAYS_AROUND[0] * DAY..published + DAYS_AROUND[1] * DAY;
            let log = &self.index.log;
            let commits = log.listed().filter(|it| days.contains(&log.seconds(*it))).collect();
            let about = "it is from the months around the advisory's date".into();
            windows
                .push(self.nearest(Window { feature: Feature::NearDate, about, commits }, clues));
        }
        windows
    }
}
