//! The files that a commit edits, with each rename counted as one file.

use super::objects::{Fault, Id, Objects};
use super::tree_diff::{Change, Side};

/// The most added files per commit that are compared with deleted files to detect inexact renames.
const MAX_SOUGHT: usize = 200;

pub struct Edited {
    /// The path and blob id before the commit. `None` if the file did not exist.
    pub old: Option<(Vec<u8>, Id)>,
    pub new: Option<(Vec<u8>, Id)>,
}

impl Edited {
    pub fn path(&self) -> &[u8] {
        self.new.as_ref().or(self.old.as_ref()).map_or(&[], |it| &it.0)
    }
}

fn lines_of(text: &str) -> Vec<&str> {
    let (ends, mut start) = (memchr::memchr_iter(b'\n', text.as_bytes()).map(|it| it + 1), 0);
    ends.chain([text.len()]).map(|end| &text[std::mem::replace(&mut start, end)..end]).collect()
}

impl Objects {
    /// The files at `wanted` paths whose content differs from that in the first parent.
    pub fn edited(
        &mut self,
        commit: &Id,
        wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<Vec<Edited>, Fault> {
        let mut changes = self.changes(commit)?;
        changes.retain(|it| wanted(&it.path));
        let (mut deleted, others): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|it| it.new.is_none());
        let side = |change: &Change, side: Option<Side>| {
            side.filter(|it| !it.is_submodule()).map(|it| (change.path.clone(), it.id))
        };
        let (mut files, mut sought) = (Vec::new(), 0);
        for change in others {
            let mut old = side(&change, change.old);
            if let Some(new) = change.new.filter(|_| change.old.is_none()) {
                let mut at = deleted.iter().position(|it| it.old == Some(new));
                if at.is_none() && sought < MAX_SOUGHT {
                    sought += 1;
                    let found = self.renamed_from(&change, &deleted)?;
                    at =
                        found.and_then(|found| deleted.iter().position(|it| it.path == found.path));
                }
                old = at.map(|at| deleted.remove(at)).and_then(|it| side(&it, it.old));
            }
            files.push(Edited { old, new: side(&change, change.new) });
        }
        files.extend(deleted.iter().map(|it| Edited { old: side(it, it.old), new: None }));
        files.retain(|it| it.old.as_ref().map(|it| it.1) != it.new.as_ref().map(|it| it.1));
        Ok(files)
    }

    /// The file's content before and after. It is empty on a side where the file does not exist.
    pub fn texts(&mut self, file: &Edited) -> Result<[Vec<u8>; 2], Fault> {
        let mut text = |side: &Option<(Vec<u8>, Id)>| {
            side.as_ref().map_or(Ok(Vec::new()), |it| self.blob(&it.1))
        };
        Ok([text(&file.old)?, text(&file.new)?])
    }

    /// Diffs two blobs. The old text is cached, because blame walks backwards and will next ask for
    /// it as the new text.
    pub(super) fn edits(&mut self, old: Id, new: Id) -> Result<Vec<gix_imara_diff::Hunk>, Fault> {
        let kept = self.last_diffed.take().filter(|it| it.0 == new);
        let after = kept.map_or_else(|| self.blob(&new), |it| Ok(it.1))?;
        let before = self.blob(&old)?;
        let edits = super::hunks::edits_without_context(&before, &after);
        self.last_diffed = Some((old, before));
        Ok(edits)
    }

    /// Calls `visit` for each hunk with the old lines above it, those that it deletes and those
    /// that it adds. It skips a file that is binary, missing or over `max_bytes`.
    pub fn each_hunk(
        &mut self,
        change: &Change,
        max_bytes: usize,
        mut visit: impl FnMut([&[&str]; 3]),
    ) -> Result<(), Fault> {
        let [old, new] = [change.old, change.new]
            .map(|side| side.filter(|it| !it.is_submodule()).map(|it| it.id));
        let mut text = |id: Option<Id>| id.map_or(Ok(Some(Vec::new())), |it| self.blob_if_any(&it));
        let (Some(old), Some(new)) = (text(old)?, text(new)?) else { return Ok(()) };
        if [&old, &new].iter().any(|it| it.len() > max_bytes || super::section::is_binary(it)) {
            return Ok(());
        }
        let hunks = super::hunks::edits_without_context(&old, &new);
        // Checking is several times faster than converting, and few files need the latter.
        let texts = [&old, &new]
            .map(|it| str::from_utf8(it).map_or_else(|_| String::from_utf8_lossy(it), Into::into));
        let [old, new] = texts.each_ref().map(|it| lines_of(it));
        for hunk in hunks {
            let [gone, came] =
                [hunk.before, hunk.after].map(|it| it.start as usize..it.end as usize);
            visit([&old[..gone.start], &old[gone], &new[came]]);
        }
        Ok(())
    }

    /// How many lines were added or deleted. It is 0 for a binary file.
    pub fn changed_lines(&mut self, file: &Edited) -> Result<usize, Fault> {
        let [old, new] = self.texts(file)?;
        if super::section::is_binary(&old) || super::section::is_binary(&new) {
            return Ok(0);
        }
        Ok(super::hunks::edits_without_context(&old, &new)
            .iter()
            .map(|it| it.before.len() + it.after.len())
            .sum())
    }
}
