//! Searches a file's history, as `git log -S` does: for where a fix's names first appeared, and for
//! recent edits that the fix takes up or undoes. Blame alone misses both, above all if a fix only
//! adds lines.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet};

use super::code::{Code, is_word, words_in};
use super::effort::{Edit, Effort};
use super::ranking::{Candidates, Sign};
use crate::git::blame::{Ancestry, Version};
use crate::git::objects::{Fault, Id, Objects};

const MAX_VERSIONS: usize = 4000;
const RECENT_VERSIONS: usize = 12;
/// How many of the rarest names of each kind are searched for.
const MAX_NAMES: usize = 8;
const MIN_NAME_BYTES: usize = 4;

/// Lines this close to a hunk are its context.
const CONTEXT_LINES: u32 = 4;

const FIRST_SIGNS: [Sign; 5] = [
    Sign::FirstDropped,
    Sign::FirstUsed,
    Sign::FirstNearby,
    Sign::FirstTopic,
    Sign::FirstTopicInCode,
];

type Name = Vec<u8>;

/// The commit that gave a file some content, and the file at that commit's parents.
type Change = (Version, Vec<Version>);

pub struct Search<'a> {
    pub ancestry: &'a Ancestry,
    pub effort: &'a mut Effort,
    pub objects: &'a mut Objects,
    /// The names in each version of a file that has been read.
    pub names: HashMap<Id, HashSet<Name>>,
}

fn names_in(code: &Code, lines: std::ops::Range<u32>) -> impl Iterator<Item = &[u8]> {
    let is_name =
        |it: &&[u8]| it.len() >= MIN_NAME_BYTES && is_word(&it[0]) && !it[0].is_ascii_digit();
    code.tokens(lines).into_iter().filter(is_name)
}

/// The lines with code that an edit deleted, and those that it added, without white space.
fn lines_of(edit: &Edit) -> [HashSet<Name>; 2] {
    [(&edit.old, false), (&edit.new, true)].map(|(code, is_new)| {
        let lines = edit
            .hunks
            .iter()
            .flat_map(|it| if is_new { it.after.clone() } else { it.before.clone() });
        lines
            .filter(|it| names_in(code, *it..it + 1).next().is_some())
            .map(|it| code.line(it).concat())
            .collect()
    })
}

/// The rarest of these names in a file, with weights that sum to 1.
fn rarest<'a>(
    names: impl IntoIterator<Item = &'a [u8]>,
    counts: &HashMap<Name, f64>,
) -> BTreeMap<Name, f64> {
    let known = BTreeSet::from_iter(names).into_iter().filter_map(|it| Some((it, counts.get(it)?)));
    let mut names: Vec<_> = known.map(|(name, count)| (name, 1.0 / count.sqrt())).collect();
    names.sort_by(|a, b| b.1.total_cmp(&a.1));
    names.truncate(MAX_NAMES);
    let sum: f64 = names.iter().map(|it| it.1).sum();
    names.into_iter().map(|(name, weight)| (name.into(), weight / sum)).collect()
}

/// What is searched for, in the order of `FIRST_SIGNS`.
fn names_of(fix: &Edit, subject: &str) -> [BTreeMap<Name, f64>; FIRST_SIGNS.len()] {
    let mut counts = HashMap::<Name, f64>::new();
    for name in names_in(&fix.old, 0..fix.old.line_count()) {
        words_in(name).chain([name.into()]).for_each(|it| *counts.entry(it).or_default() += 1.0);
    }
    let [mut dropped, mut used, mut nearby]: [Vec<&[u8]>; 3] = Default::default();
    for hunk in fix.hunks.iter() {
        let before: BTreeSet<_> = names_in(&fix.old, hunk.before.clone()).collect();
        let after: BTreeSet<_> = names_in(&fix.new, hunk.after.clone()).collect();
        dropped.extend(before.difference(&after));
        used.extend(after.difference(&before));
        let around =
            hunk.before.start.saturating_sub(CONTEXT_LINES)..hunk.before.end + CONTEXT_LINES;
        nearby.extend(names_in(&fix.old, around).filter(|_| before != after));
    }
    let topics: Vec<Name> = words_in(subject.as_bytes()).collect();
    let in_code: HashSet<Name> =
        [&dropped, &used, &nearby].into_iter().flatten().flat_map(|it| words_in(it)).collect();
    let shared = topics.iter().filter(|it| in_code.contains(*it)).map(Vec::as_slice).collect();
    [dropped, used, nearby, topics.iter().map(Vec::as_slice).collect(), shared]
        .map(|it| rarest(it, &counts))
}

impl Search<'_> {
    /// The changes of a file up to a version of it, the newest first.
    fn changes(&mut self, file: &Version) -> Result<Vec<Change>, Fault> {
        let (mut found, mut open) = (BTreeMap::new(), BinaryHeap::new());
        let (mut changes, mut met) = (Vec::new(), vec![file.clone()]);
        while changes.len() < MAX_VERSIONS {
            for version in met.drain(..) {
                let change = match self.ancestry.last_change(version, self.objects) {
                    // What a shallow clone has of the history is still worth searching.
                    Err(Fault::ShallowBoundary(id)) => {
                        self.objects.overlooked.push(id);
                        self.effort.is_cut = true;
                        continue;
                    }
                    change => change?,
                };
                let key = (change.0.commit.seconds, change.0.commit.id);
                open.extend(found.insert(key, change).is_none().then_some(key));
            }
            let Some(key) = open.pop() else { break };
            changes.push(found[&key].clone());
            met.clone_from(&found[&key].1);
        }
        Ok(changes)
    }

    fn has(&mut self, version: &Version, name: &Name) -> Result<bool, Fault> {
        if !self.names.contains_key(&version.blob) {
            let code =
                self.effort.code(version.blob, &version.path, self.objects)?.unwrap_or_default();
            let names: HashSet<&[u8]> = names_in(&code, 0..code.line_count()).collect();
            let all = names.into_iter().flat_map(|it| words_in(it).chain([it.into()]));
            self.names.insert(version.blob, all.collect());
        }
        Ok(self.names[&version.blob].contains(name))
    }

    /// The change that brought a name into the file, by bisection.
    fn first_with<'c>(&mut self, name: &Name, changes: &'c [Change]) -> Result<&'c Version, Fault> {
        let (mut has, mut lacks) = (0, changes.len());
        while has + 1 < lacks {
            let middle = (has + lacks) / 2;
            if self.has(&changes[middle].0, name)? { has = middle } else { lacks = middle }
        }
        // Branches interleave in time, so the change that was found may have inherited the name.
        'changes: loop {
            for earlier in &changes[has].1 {
                let at = changes[has + 1..].iter().position(|it| it.0.blob == earlier.blob);
                if let Some(at) = at.filter(|_| self.has(earlier, name).unwrap_or_default()) {
                    has += 1 + at;
                    continue 'changes;
                }
            }
            return Ok(&changes[has].0);
        }
    }

    /// Adds the signs that one file of the fix gives. `share` is that file's share of the fix.
    pub fn add_file(
        &mut self,
        fix: &Edit,
        subject: &str,
        share: f64,
        candidates: &mut Candidates,
    ) -> Result<(), Fault> {
        let changes = self.changes(&fix.before)?;
        let (kinds, [gone, came]) = (names_of(fix, subject), lines_of(fix));
        for (names, sign) in kinds.iter().zip(FIRST_SIGNS) {
            for (name, weight) in names.iter().filter(|_| !changes.is_empty()) {
                candidates.add(self.first_with(name, &changes)?, sign, weight * share);
            }
        }
        let recent = changes.iter().filter(|it| it.1.len() < 2).take(RECENT_VERSIONS);
        for ((version, earlier), place) in recent.zip(1_u32..) {
            candidates.add(version, Sign::RecentEdit, share / f64::from(place));
            let Some(earlier) = earlier.first() else { continue };
            let Some(edit) =
                self.effort.read(earlier, Some(version.blob), self.ancestry, self.objects)?
            else {
                continue;
            };
            let [deleted, added] = lines_of(&edit);
            let restored = came
                .iter()
                .filter(|it| deleted.contains(*it) && !added.contains(*it) && !gone.contains(*it));
            candidates.add(
                version,
                Sign::Restored,
                share * (restored.count() as f64 / came.len().max(1) as f64).sqrt(),
            );
            let (mut lost, mut gained) = (HashSet::new(), HashSet::new());
            for hunk in edit.hunks.iter() {
                lost.extend(names_in(&edit.old, hunk.before.clone()));
                gained.extend(names_in(&edit.new, hunk.after.clone()));
            }
            let weight = |kind: usize, own: &HashSet<&[u8]>, other: &HashSet<&[u8]>| {
                let found = kinds[kind]
                    .iter()
                    .filter(|it| own.contains(&**it.0) && !other.contains(&**it.0));
                share * found.map(|it| it.1).sum::<f64>()
            };

            candidates.add(version, Sign::GainedUsed, weight(1, &gained, &lost));
            candidates.add(version, Sign::LostUsed, weight(1, &lost, &gained));
            candidates.add(version, Sign::GainedNearby, weight(2, &gained, &lost));
            candidates.add(version, Sign::LostNearby, weight(2, &lost, &gained));
        }
        Ok(())
    }
}
