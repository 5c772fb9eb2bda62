//! Decides, release by release, whether a flaw is there, has been fixed, or never was.

use std::collections::BTreeSet;

use crate::git::{Attribution, Fault, Id, Number, Objects, Shares, Signature, parse_id};
use crate::linking::{Index, Role, mentions};
use crate::releases::{Release, Releases};

/// A release has the flaw if it descends from introducers with this much of the probability.
const INTRODUCED: f64 = 0.35;
/// Introducers with a smaller share of the probability are not worth a walk over the history.
const LEAST_CHANCE: f64 = 0.002;
/// The share of a fix's added lines that shows a backport, in a release from after the fix was
/// written, and the share that shows that a release needs no fix.
const BACKPORTED: f64 = 0.4;
const NEARLY_ALL: f64 = 0.8;
/// A file with less of the code around the fix has had that code rewritten.
const REWRITTEN: f64 = 0.2;
/// A backport may be released a little before its original is committed.
const EMBARGO_SECONDS: i64 = 60 * 86_400;
const MAX_NAMING: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Unaffected,
    Affected,
    Fixed,
}

pub struct Fix {
    pub id: Id,
    pub attribution: Attribution,
    pub signature: Signature,
}

/// What the history says of one release and one fix.
#[derive(Clone, Copy, Default)]
struct Facts {
    /// It descends from the fix, or from a commit that is a backport by its message.
    has_commit: bool,
    /// It is on another branch than the fix, and late enough to have a backport.
    is_beside: bool,
    /// Its version is above those of all releases with the fix, so its code is newer and not older.
    is_newer: bool,
    /// The probability that it descends from the flaw's introducer.
    introduced: f64,
    shares: Shares,
}

impl Facts {
    /// Whether it lacks the fix, and has some of the code that the fix changes. If the fix only
    /// adds lines, it must have a function or block that they go into, since others look alike.
    fn may_have_flaw(&self) -> bool {
        let Shares { deleted, context, lacks_places, .. } = self.shares;
        let has_place = deleted.map_or(!lacks_places, |it| it > 0.0);
        !self.has_commit && has_place && context.is_some_and(|it| it > REWRITTEN)
    }

    fn state(self) -> State {
        let Shares { deleted, added, context, .. } = self.shares;
        let has_old_lines = deleted.is_some_and(|it| it >= NEARLY_ALL);
        let has_new_lines = |least: f64| added.is_some_and(|it| it >= least) && !has_old_lines;
        match () {
            // The fix was reverted.
            () if self.has_commit && deleted == Some(1.0) && added == Some(0.0) => State::Affected,
            () if self.has_commit
                || self.is_beside && has_new_lines(BACKPORTED) && self.introduced >= INTRODUCED =>
            {
                State::Fixed
            }
            () if has_new_lines(NEARLY_ALL) => State::Unaffected,
            // The flawed code was rewritten or removed.
            () if self.is_newer
                && self.is_beside
                && context.is_some_and(|it| it < REWRITTEN)
                && !has_old_lines =>
            {
                State::Unaffected
            }
            () if self.introduced >= INTRODUCED || has_old_lines && self.is_beside => {
                State::Affected
            }
            () => State::Unaffected,
        }
    }
}

pub struct History {
    pub index: Index,
    pub releases: Releases,
}

fn file_names(paths: impl Iterator<Item = Vec<u8>>) -> BTreeSet<Vec<u8>> {
    paths.filter_map(|it| it.rsplit(|it| *it == b'/').next().map(Vec::from)).collect()
}

impl History {
    /// The releases of the package that the fixes are in, if it has its own and they go on after
    /// the fix. Otherwise those of the project.
    pub fn releases_for(&self, fixes: &[Fix], with_prereleases: bool) -> Vec<Release> {
        let log = &self.index.log;
        let fixed =
            log.descendants(&Vec::from_iter(fixes.iter().filter_map(|it| log.find(&it.id))));
        let has_fix = |releases: &[Release]| releases.iter().any(|it| fixed[it.commit as usize]);
        let paths: Vec<String> = fixes
            .iter()
            .flat_map(|it| it.signature.paths())
            .map(|it| String::from_utf8_lossy(&it).into())
            .collect();
        let folders =
            paths.iter().flat_map(|path| path.rmatch_indices('/').map(|it| &path[..it.0]));
        let mut series = folders.filter_map(|it| self.releases.of_package(it));
        let own = self.releases.own();
        let releases = series.find(|it| has_fix(it) || !has_fix(own)).unwrap_or(own);
        releases
            .iter()
            .filter(|it| with_prereleases || !it.version.is_prerelease())
            .cloned()
            .collect()
    }

    /// The fix, and the commits on other branches that change a file of the same name and have its
    /// subject or name its advisory.
    fn copies(
        &self,
        fix: &Fix,
        flaw: &str,
        is_before: &[bool],
        objects: &mut Objects,
    ) -> Result<Vec<Number>, Fault> {
        let (index, commit) = (&self.index, objects.commit(&fix.id)?);
        let own = Vec::from_iter(index.log.find(&fix.id));
        let is_after = index.log.descendants(&own);
        let ids: Vec<_> = mentions(&format!("{flaw}\n{}", commit.message()))
            .filter(|it| it.1 == Role::Advisory)
            .collect();
        let naming =
            ids.iter().flat_map(|it| index.naming(&it.0).iter().take(MAX_NAMING).map(|it| it.0));
        let names = file_names(fix.signature.paths().into_iter());
        let alike = [index.copies_of(&commit), index.later_namesakes(&commit)].concat();
        let mut copies: Vec<Number> = alike.into_iter().chain(naming).collect();
        copies.retain(|it| {
            let changed = |objects: &mut Objects| {
                objects.changes(&index.log.id(*it)).unwrap_or_default().into_iter()
            };
            !is_before[*it as usize]
                && !is_after[*it as usize]
                && !file_names(changed(objects).map(|it| it.path)).is_disjoint(&names)
        });
        Ok([own, copies].concat())
    }

    /// Each release's probability of descending from the introducer. If the flaw is known to be in
    /// one of the commits `shipped`, only an introducer that reached one of them counts.
    fn introduced(
        &self,
        Attribution { primary, candidates, .. }: &Attribution,
        releases: &[Release],
        shipped: Option<&[Number]>,
    ) -> Vec<f64> {
        let named = primary
            .as_ref()
            .filter(|it| it.evidence == "message")
            .map(|it| vec![(&it.commit, 1.0)]);
        let all = || candidates.iter().map(|it| (&it.0, it.1)).collect();
        let mut sums = vec![0.0; releases.len()];
        let mut total = if shipped.is_some() { 0.0 } else { 1.0 };
        for (id, chance) in named.unwrap_or_else(all) {
            if chance < LEAST_CHANCE * total {
                break;
            }
            let Some(commit) = parse_id(id).and_then(|it| self.index.log.find(&it)) else {
                continue;
            };
            // The flaw may have been backported too.
            let reached = self.index.log.descendants(&self.index.cherry_picks(commit));
            match shipped {
                Some(shipped) if shipped.iter().any(|it| reached[*it as usize]) => total += chance,
                Some(_) => continue,
                None => {}
            }
            releases
                .iter()
                .zip(&mut sums)
                .filter(|it| reached[it.0.commit as usize])
                .for_each(|it| *it.1 += chance);
        }
        sums.into_iter().map(|it| it / f64::max(total, f64::MIN_POSITIVE)).collect()
    }

    fn states_for(
        &self,
        fix: &mut Fix,
        flaw: &str,
        releases: &[Release],
        with_prereleases: &[Release],
        objects: &mut Objects,
    ) -> Result<Vec<State>, Fault> {
        let (log, commit) = (&self.index.log, objects.commit(&fix.id)?);
        let is_before =
            log.ancestors(commit.parents.iter().take(1).filter_map(|it| log.find(it)).collect());
        let has_commit = log.descendants(&self.copies(fix, flaw, &is_before, objects)?);
        let written = commit.author_seconds().unwrap_or_default().saturating_sub(EMBARGO_SECONDS);
        let last_fixed = releases.iter().rfind(|it| has_commit[it.commit as usize]);
        let facts = |release: &Release| {
            let at = release.commit as usize;
            let is_beside = !is_before[at] && log.seconds(release.commit) >= written;
            let shares = fix.signature.shares_at(
                &log.id(release.commit),
                is_beside && !has_commit[at],
                objects,
            )?;
            let is_newer = last_fixed.is_some_and(|it| it.version < release.version);
            Ok(Facts { has_commit: has_commit[at], is_beside, is_newer, shares, introduced: 0.0 })
        };
        let facts: Vec<Facts> = releases.iter().map(facts).collect::<Result<_, Fault>>()?;
        // A flaw that has an id was nearly always released, if only in a release candidate.
        let was_released = !flaw.is_empty() && facts.iter().any(Facts::may_have_flaw);
        let tagged = with_prereleases.iter().map(|it| it.commit);
        let unfixed = Vec::from_iter(tagged.filter(|it| !has_commit[*it as usize]));
        let introduced =
            self.introduced(&fix.attribution, releases, was_released.then_some(&*unfixed));
        let state = |(facts, introduced)| Facts { introduced, ..facts }.state();
        Ok(facts.into_iter().zip(introduced).map(state).collect())
    }

    /// A release is fixed if it has a fix, unless it lacks a later one that completes that fix.
    pub fn states(
        &self,
        fixes: &mut [Fix],
        flaw: &str,
        releases: &[Release],
        objects: &mut Objects,
    ) -> Result<Vec<State>, Fault> {
        let log = &self.index.log;
        let with_prereleases = self.releases_for(fixes, true);
        let each = fixes
            .iter_mut()
            .map(|it| self.states_for(it, flaw, releases, &with_prereleases, objects))
            .collect::<Result<Vec<_>, _>>()?;
        let numbers: Vec<Option<Number>> = fixes.iter().map(|it| log.find(&it.id)).collect();
        let sequels = |own: &Option<Number>| {
            let is_after = log.descendants(own.as_slice());
            let is_sequel = |at: &usize| {
                numbers[*at] != *own && numbers[*at].is_some_and(|it| is_after[it as usize])
            };
            (0..numbers.len()).filter(is_sequel).collect::<Vec<_>>()
        };
        let sequels: Vec<Vec<usize>> = numbers.iter().map(sequels).collect();
        let state = |at: usize| {
            let is = |fix: usize, state: State| each[fix][at] == state;
            let is_whole = |fix: usize| {
                is(fix, State::Fixed) && !sequels[fix].iter().any(|it| is(*it, State::Affected))
            };
            match () {
                () if (0..each.len()).any(is_whole) => State::Fixed,
                () if (0..each.len()).any(|it| is(it, State::Affected)) => State::Affected,
                () => State::Unaffected,
            }
        };
        Ok((0..releases.len()).map(state).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::State::*;
    use super::*;

    #[test]
    fn content_overrules_ancestry() {
        for (has_commit, is_beside, introduced, [deleted, added], expected) in [
            (true, false, 1.0, [0.0, 1.0], Fixed),
            (true, false, 1.0, [1.0, 0.0], Affected),
            (false, true, 1.0, [0.0, 0.5], Fixed),
            (false, true, 0.0, [1.0, 0.0], Affected),
            (false, false, 1.0, [0.0, 0.0], Affected),
            (false, false, 1.0, [0.0, 1.0], Unaffected),
            (false, false, 0.1, [0.0, 0.0], Unaffected),
        ] {
            let shares = Shares { deleted: Some(deleted), added: Some(added), ..Shares::default() };
            assert_eq!(
                Facts { has_commit, is_beside, introduced, shares, is_newer: false }.state(),
                expected
            );
        }
    }
}
