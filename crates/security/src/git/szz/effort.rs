//! Limits the work spent on one fix. It counts steps and not time, so results are reproducible.

use std::sync::Arc;

use gix_imara_diff::Hunk;

use super::code::Code;
use crate::git::blame::{Ancestry, Version};
use crate::git::objects::{Fault, Id, Objects};

const MAX_FILE_BYTES: usize = 2 << 20;
/// Longer lines are assumed to be data or minified code, and are ignored.
const MAX_LINE_BYTES: usize = 2000;
/// The budget for one fix. A step takes roughly a nanosecond.
const MAX_STEPS: u64 = 10_000_000_000;
const STEPS_PER_BYTE: u64 = 30;

#[derive(Default)]
pub struct Effort {
    steps: u64,
    /// Whether a limit or a missing file caused something to be skipped.
    pub is_cut: bool,
}

impl Effort {
    /// Adds `steps` to the total. Returns whether it is still within the budget.
    pub fn spend(&mut self, steps: impl Into<u64>) -> bool {
        self.steps += steps.into();
        self.is_cut |= self.steps > MAX_STEPS;
        self.steps <= MAX_STEPS
    }

    pub fn keep_at_most<T>(&mut self, items: &mut Vec<T>, most: usize) {
        self.is_cut |= items.len() > most;
        items.truncate(most);
    }

    /// Reads a source file. `None` if it is binary, missing or too large, or if the budget is
    /// spent.
    pub fn code(
        &mut self,
        blob: Id,
        path: &[u8],
        objects: &mut Objects,
    ) -> Result<Option<Code>, Fault> {
        let text = if self.spend(0_u64) { objects.blob_if_any(&blob)? } else { None };
        if text.as_ref().is_some_and(|it| crate::git::section::is_binary(it)) {
            return Ok(None);
        }
        let text = text.filter(|it| {
            it.len() <= MAX_FILE_BYTES && self.spend(it.len() as u64 * STEPS_PER_BYTE)
        });
        self.is_cut |= text.is_none();
        Ok(text.map(|it| Code::read(it, path, MAX_LINE_BYTES)))
    }

    /// Reads and diffs two versions of a file. `after` is `None` if the file was deleted.
    pub fn read(
        &mut self,
        before: &Version,
        after: Option<Id>,
        ancestry: &Ancestry,
        objects: &mut Objects,
    ) -> Result<Option<Edit>, Fault> {
        let Some(old) = self.code(before.blob, &before.path, objects)? else { return Ok(None) };
        let (new, hunks) = match after {
            None => (Code::default(), [Hunk { before: 0..old.line_count(), after: 0..0 }].into()),
            Some(after) => match self.code(after, &before.path, objects)? {
                Some(new) => (new, ancestry.edits(before.blob, after, objects)?),
                None => return Ok(None),
            },
        };
        Ok(Some(Edit { before: before.clone(), old, new, hunks }))
    }
}

/// What a commit did to one file.
pub struct Edit {
    pub before: Version,
    pub old: Code,
    pub new: Code,
    pub hunks: Arc<[Hunk]>,
}
