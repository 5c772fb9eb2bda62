//! Finds a line's earlier version in a commit's parent, and decides whether its meaning changed.

use std::collections::{HashMap, HashSet};

use gix_imara_diff::Hunk;

use super::code::{Code, Parts, Token, is_word, surplus};
use super::effort::{Edit, Effort};
use super::suspects::{Suspect, rank};
use crate::git::blame::{Ancestry, Version};
use crate::git::objects::{Fault, Objects};

/// How many of the commit's other files are searched for a line that was moved.
const MAX_OTHER_FILES: usize = 200;
/// The most lines that one wrapped statement is assumed to span.
const WRAPPED_LINES: u32 = 4;
/// A word that a commit replaces in at least this many hunks is treated as a rename.
const RENAMED_IN_HUNKS: usize = 3;

/// A line as it was before a commit.
pub struct Origin {
    pub file: Version,
    pub line: u32,
    /// Whether the commit only laid it out anew or renamed things in it, or is to be ignored.
    pub is_same: bool,
}

/// A line that the commit deleted.
struct Deleted {
    edit: usize,
    hunk: Hunk,
    line: u32,
    parts: Parts,
}

struct Match<'a> {
    deleted: &'a Deleted,
    is_in_place: bool,
    /// Whether the lines are equal apart from white space and line breaks.
    is_same: bool,
    similarity: f64,
    /// The similarity of the lines that surround the two matched lines.
    context: f64,
}

/// The edits of one commit, relative to one file in which it touched suspect lines.
pub struct Rewrite<'a> {
    version: &'a Version,
    code: Code,
    /// If the file existed before the commit, its own edit comes first.
    edits: Vec<Edit>,
    has_own_edit: bool,
    has_all_edits: bool,
    deleted: Vec<Deleted>,
    /// For each token, the number of replacing hunks that added it (`true`) or removed it
    /// (`false`).
    replaced: HashMap<(bool, Vec<u8>), usize>,
}

impl<'a> Rewrite<'a> {
    /// `None` if the file cannot be read (see `Effort::code`).
    pub fn of(
        version: &'a Version,
        earlier: Option<&Version>,
        ancestry: &Ancestry,
        effort: &mut Effort,
        objects: &mut Objects,
    ) -> Result<Option<Self>, Fault> {
        let Some(code) = effort.code(version.blob, &version.path, objects)? else {
            return Ok(None);
        };
        let mut rewrite = Self {
            version,
            code,
            edits: Vec::new(),
            has_own_edit: false,
            has_all_edits: false,
            deleted: Vec::new(),
            replaced: HashMap::new(),
        };
        if let Some(earlier) = earlier {
            let edit = effort.read(earlier, Some(version.blob), ancestry, objects)?;
            rewrite.has_own_edit = edit.map(|it| rewrite.add(it)).is_some();
        }
        Ok(Some(rewrite))
    }

    fn add(&mut self, edit: Edit) {
        for hunk in edit.hunks.iter() {
            for line in hunk.before.clone() {
                let parts = Parts::of(&edit.old.line(line));
                if parts.weight > 0 {
                    self.deleted.push(Deleted {
                        edit: self.edits.len(),
                        hunk: hunk.clone(),
                        line,
                        parts,
                    });
                }
            }
            let (before, after) = (hunk.before.len(), hunk.after.len());
            if after > 0 && before <= 2 * after + 1 && after <= 2 * before {
                let (old, new) =
                    (edit.old.tokens(hunk.before.clone()), edit.new.tokens(hunk.after.clone()));
                for (came, words) in [(true, surplus(&new, &old)), (false, surplus(&old, &new))] {
                    for word in words.into_iter().collect::<HashSet<_>>() {
                        *self.replaced.entry((came, word.into())).or_default() += 1;
                    }
                }
            }
        }
        self.edits.push(edit);
    }

    fn add_other_files(
        &mut self,
        ancestry: &Ancestry,
        effort: &mut Effort,
        objects: &mut Objects,
    ) -> Result<(), Fault> {
        self.has_all_edits = true;
        let commit = &self.version.commit;
        let Some(parent) = ancestry.parents(commit, objects)?.into_iter().next() else {
            return Ok(());
        };
        let own = self.edits.first().map_or(&self.version.path, |it| &it.before.path).clone();
        let mut others = objects.changes(&commit.id)?;
        others.retain(|it| {
            it.old.is_some()
                && it.blobs().count() == 1 + it.new.iter().count()
                && *it.path != *own
                && rank(&it.path).is_some()
        });
        // Lines most often move out of deleted files or nearby files, so search those first.
        let nearness =
            |path: &[u8]| path.iter().zip(own.iter()).take_while(|(a, b)| a == b).count();
        others.sort_by_cached_key(|it| (it.new.is_some(), usize::MAX - nearness(&it.path)));
        for change in others.into_iter().take(MAX_OTHER_FILES) {
            let Some(old) = change.old else { continue };
            let before = Version { commit: parent.clone(), path: change.path.into(), blob: old.id };
            if let Some(edit) =
                effort.read(&before, change.new.map(|it| it.id), ancestry, objects)?
            {
                self.add(edit);
            }
        }
        Ok(())
    }

    /// The ratio of deleted to added lines in the edits read so far, capped at 1.
    pub fn share_reworked(&self) -> f64 {
        let hunks = || self.edits.iter().flat_map(|it| it.hunks.iter());
        let new_file = if self.has_own_edit { 0 } else { self.code.line_count() as usize };
        let added = new_file + hunks().map(|it| it.after.len()).sum::<usize>();
        (hunks().map(|it| it.before.len()).sum::<usize>() as f64 / added.max(1) as f64).min(1.0)
    }

    fn is_in_place(&self, line: u32, deleted: &Deleted) -> bool {
        self.has_own_edit && deleted.edit == 0 && deleted.hunk.after.contains(&line)
    }

    /// Whether `line` and `deleted` are parts of the same statement, wrapped at different places.
    fn is_wrapped_anew(&self, line: u32, tokens: &[Token<'_>], deleted: &Deleted) -> bool {
        let (Hunk { before, after }, old) = (&deleted.hunk, &self.edits[deleted.edit].old);
        let first = old.line(deleted.line);
        let joined = old.tokens(deleted.line..before.end.min(deleted.line + WRAPPED_LINES));
        let starts_at = |at: usize| {
            joined[at..].starts_with(tokens) && (at == 0 || at + tokens.len() >= first.len())
        };
        let around = (line + 1).saturating_sub(WRAPPED_LINES).max(after.start)
            ..after.end.min(line + WRAPPED_LINES);
        (0..first.len()).any(starts_at)
            && self.code.tokens(around).windows(first.len()).any(|it| it == first)
    }

    fn best_match(&self, line: u32, effort: &mut Effort) -> Option<Match<'_>> {
        let tokens = self.code.line(line);
        let own = Parts::of(&tokens);
        let around = [-2, -1, 1, 2]
            .map(|step| Some((step, Parts::of(&self.code.line(line.checked_add_signed(step)?)))));
        let mut best: Option<(f64, Match<'_>)> = None;
        for deleted in &self.deleted {
            if !effort.spend(own.weight + deleted.parts.weight) {
                break;
            }
            let (old, is_in_place) =
                (&self.edits[deleted.edit].old, self.is_in_place(line, deleted));
            let mut similarity = own.similarity(&deleted.parts);
            if similarity < if is_in_place { 0.2 } else { 0.6 } {
                continue;
            }
            effort.spend(100 * (own.weight + deleted.parts.weight));
            let mut is_same = similarity == 1.0 && old.line(deleted.line) == tokens;
            if !is_same && is_in_place && self.is_wrapped_anew(line, &tokens, deleted) {
                (is_same, similarity) = (true, 0.999);
            }
            let alike = |(step, parts): &(i32, Parts)| {
                Some(
                    parts
                        .similarity(&Parts::of(&old.line(deleted.line.checked_add_signed(*step)?))),
                )
            };
            let context = around.iter().flatten().filter_map(alike).sum::<f64>() / 4.0;
            let score = similarity + 0.3 * context + if is_in_place { 0.2 } else { 0.0 };
            if similarity >= 0.4 && best.as_ref().is_none_or(|it| score > it.0) {
                best = Some((score, Match { deleted, is_in_place, is_same, similarity, context }));
            }
        }
        best.map(|it| it.1)
    }

    /// Whether the commit adds (`true`) or removes each of these words in many places.
    fn recur(&self, came: bool, tokens: &[Token<'_>]) -> bool {
        let count =
            |word: &Token<'_>| self.replaced.get(&(came, word.to_vec())).copied().unwrap_or(0);
        tokens.iter().filter(|it| is_word(&it[0])).all(|it| count(it) >= RENAMED_IN_HUNKS)
    }

    fn keeps_meaning(&self, line: u32, found: &Match<'_>, suspect: &Suspect) -> bool {
        let (new, old) =
            (self.code.line(line), self.edits[found.deleted.edit].old.line(found.deleted.line));
        // A short line can match elsewhere by chance, so require its neighbours to match too.
        let weight = Parts::of(&new).weight;
        if !(found.is_in_place
            || weight >= 8 && found.context >= 0.5
            || weight >= 20 && found.similarity >= 0.75)
        {
            return false;
        }
        if found.is_same {
            return true;
        }
        let (came, gone) = (surplus(&new, &old), surplus(&old, &new));
        let is_renaming = self.recur(true, &came)
            && self.recur(false, &gone)
            && came.iter().chain(&gone).any(|it| is_word(&it[0]));
        let is_restored =
            |token: &Token<'_>| suspect.brought.binary_search_by(|it| (**it).cmp(token)).is_ok();
        let is_operator = |token: &Token<'_>| b"=!<>&|+-".contains(&token[0]);
        let is_undone = !suspect.removed.is_empty()
            && suspect.removed.iter().all(|it| came.contains(&&**it))
            || !is_renaming && gone.iter().any(|it| is_word(&it[0]) && is_restored(it))
            || came.is_empty()
                && !gone.is_empty()
                && gone.iter().all(|it| is_operator(it) && is_restored(it))
            || suspect.result.contains(&old.concat());
        !is_undone && found.similarity >= if is_renaming { 0.5 } else { 0.7 }
    }

    /// Whether names alone differ, and are either alike or replaced in many places.
    fn only_renames(&self, line: u32, found: &Match<'_>) -> bool {
        let (new, old) =
            (self.code.line(line), self.edits[found.deleted.edit].old.line(found.deleted.line));
        let (came, gone) = (surplus(&new, &old), surplus(&old, &new));
        let is_name = |it: &Token<'_>| is_word(&it[0]) && !it[0].is_ascii_digit();
        came.len() == gone.len()
            && came.iter().chain(&gone).all(is_name)
            && (Parts::of(&came).similarity(&Parts::of(&gone)) >= 0.7
                || !came.is_empty() && self.recur(true, &came) && self.recur(false, &gone))
    }

    /// The line's file and position before this commit. `None` if this commit wrote what the fix
    /// had to change. For an ignored commit, any line that replaced another is traced to that line.
    pub fn origin(
        &mut self,
        (line, suspect): (u32, &Suspect),
        is_ignored: bool,
        ancestry: &Ancestry,
        effort: &mut Effort,
        objects: &mut Objects,
    ) -> Result<Option<Origin>, Fault> {
        if !self.has_all_edits
            && !self.best_match(line, effort).is_some_and(|it| it.is_same && it.is_in_place)
        {
            self.add_other_files(ancestry, effort, objects)?;
        }
        let found = self
            .best_match(line, effort)
            .filter(|it| is_ignored || self.keeps_meaning(line, it, suspect));
        let replaced = || {
            let in_place = self.deleted.iter().filter(|it| self.is_in_place(line, it));
            in_place.min_by_key(|it| {
                (it.line - it.hunk.before.start).abs_diff(line - it.hunk.after.start)
            })
        };
        let is_same = is_ignored
            || found.as_ref().is_some_and(|it| it.is_same || self.only_renames(line, it));
        let deleted = found.map(|it| it.deleted).or_else(|| is_ignored.then(replaced).flatten());
        Ok(deleted.map(|it| Origin {
            file: self.edits[it.edit].before.clone(),
            line: it.line,
            is_same,
        }))
    }
}
