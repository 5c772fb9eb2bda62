//! Blame, with git's choices: which commit wrote each of some lines.

mod ancestry;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use ancestry::{Ancestry, Version};

use super::objects::{Fault, Id, Objects};

/// Lines of a file, each by its number from 0 and with what the caller knows it by.
pub struct Written<T> {
    pub version: Version,
    /// The file as each parent had it.
    pub earlier: Vec<Version>,
    pub lines: Vec<(u32, T)>,
}

/// A commit's time and id, and a path.
type Place = (i64, Id, Arc<[u8]>);

pub struct Blame<'a, T> {
    ancestry: &'a Ancestry,
    /// Taken newest first, so that lines which a merge parted are diffed together again.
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

    /// The next version, with the lines that none of its parents had. There may be none.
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
    /// The commit that wrote each of these lines of a file, or each of all. A line past the end has none.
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
