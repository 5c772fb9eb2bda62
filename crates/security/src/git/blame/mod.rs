//! Blame: finds the commit that wrote each line, making the same choices as `git blame`.

mod ancestry;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use ancestry::{Ancestry, Node, Version};

use super::objects::{Fault, Id, Objects};

/// Some lines of one version of a file. Each has its 0-based number and a tag from the caller.
pub struct Written<T> {
    pub version: Version,
    /// The file at each parent commit that has it.
    pub earlier: Vec<Version>,
    pub lines: Vec<(u32, T)>,
}

/// A commit's time and id, and a path.
type Place = (i64, Id, Arc<[u8]>);

pub struct Blame<'a, T> {
    ancestry: &'a Ancestry,
    /// Processed newest first, so that lines that took different sides of a merge are regrouped at
    /// the common ancestor and diffed once.
    pending: BTreeMap<Place, Written<T>>,
}

impl<'a, T> Blame<'a, T> {
    pub fn new(ancestry: &'a Ancestry) -> Self {
        Self { ancestry, pending: BTreeMap::new() }
    }

    pub fn add(
        &mut self,
        version: Version,
        lines: Vec<(u32, T)>,
        objects: &mut Objects,
    ) -> Result<(), Fault> {
        if !lines.is_empty() {
            let (version, earlier) = self.ancestry.last_change(version, objects)?;
            let key = (version.commit.seconds, version.commit.id, version.path.clone());
            self.pending
                .entry(key)
                .or_insert(Written { version, earlier, lines: Vec::new() })
                .lines
                .extend(lines);
        }
        Ok(())
    }

    /// Returns the newest pending version with the lines that it wrote, which may be none. Lines
    /// that a parent already had are queued for that parent.
    pub fn next(&mut self, objects: &mut Objects) -> Result<Option<Written<T>>, Fault> {
        let Some((_, mut written)) = self.pending.pop_last() else { return Ok(None) };

        for parent in &written.earlier {
            if written.lines.is_empty() {
                break;
            }
            let (edits, mut kept) =
                (self.ancestry.edits(parent.blob, written.version.blob, objects)?, Vec::new());
            for (line, tag) in std::mem::take(&mut written.lines) {
                match edits[..edits.partition_point(|it| it.after.start <= line)].last() {
                    Some(edit) if line < edit.after.end => written.lines.push((line, tag)),
                    edit => kept
                        .push((edit.map_or(line, |it| line - it.after.end + it.before.end), tag)),
                }
            }
            self.add(parent.clone(), kept, objects)?;
        }
        Ok(Some(written))
    }
}

impl Ancestry {
    /// The commit that wrote each of `lines` (0-based), or each line of the file if `lines` is
    /// `None`. A line past the end of the file gives `None`.
    pub fn blame(
        &self,
        commit: Id,
        path: &[u8],
        lines: Option<Vec<u32>>,
        objects: &mut Objects,
    ) -> Result<Vec<Option<Id>>, Fault> {
        let lacking =
            || Fault::Unreadable(commit, format!("has no file {}", String::from_utf8_lossy(path)));
        let blob = objects.file_at(&commit, path)?.ok_or_else(lacking)?;
        let count = objects.blob(&blob)?.split_inclusive(|it| *it == b'\n').count() as u32;
        let lines = lines.unwrap_or_else(|| (0..count).collect());
        let (mut blame, mut writers) = (Blame::new(self), vec![None; lines.len()]);
        let version = Version { commit: self.node(commit, objects)?, path: path.into(), blob };
        blame.add(
            version,
            lines.into_iter().zip(0..).filter(|it| it.0 < count).collect(),
            objects,
        )?;
        while let Some(Written::<usize> { version, lines, .. }) = blame.next(objects)? {
            lines.iter().for_each(|(_, at)| writers[*at] = Some(version.commit.id));
        }
        Ok(writers)
    }
}
