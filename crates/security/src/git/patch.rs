//! The patch recipe: the output of `git diff --no-renames --full-index PARENT COMMIT` with no
//! configuration, truncated per commit. Patch hashes are published, so these bytes must not change.

use super::objects::{Fault, Id, Objects};
use super::section::sections;
use super::tree_diff::{Change, Side};
use super::view::{View, Viewer};
use oraclebuild_core::table::sha256_hex;

pub const PATCH_FORMAT: &str = "oraclebuild-diff-v1";
pub const BYTES_PER_COMMIT: usize = 512_000;

pub struct Patch {
    pub bytes: Vec<u8>,
    /// A hash that identifies the change and does not depend on any diff algorithm.
    pub change_id: String,
    pub parts: Vec<Part>,
}

/// One commit's bytes within a patch.
pub struct Part {
    pub range: std::ops::Range<usize>,
    pub is_cut: bool,
}

impl Patch {
    pub fn of(objects: &mut Objects, commits: &[Id]) -> Result<Self, Fault> {
        Self::render(objects, commits, None)
    }

    /// The patch, and a view of it of at most `view_chars` characters.
    pub fn with_view(
        objects: &mut Objects,
        commits: &[Id],
        view_chars: usize,
    ) -> Result<(Self, View), Fault> {
        let mut viewer = Viewer::new(view_chars);
        Ok((Self::render(objects, commits, Some(&mut viewer))?, viewer.finish()))
    }

    fn render(
        objects: &mut Objects,
        commits: &[Id],
        mut viewer: Option<&mut Viewer>,
    ) -> Result<Self, Fault> {
        let (mut bytes, mut parts, mut listings) = (Vec::new(), Vec::new(), Vec::new());
        for commit in commits {
            let changes = objects.changes(commit)?;
            bytes.extend((!parts.is_empty()).then_some(b'\n'));
            let (start, mut is_cut) = (bytes.len(), false);
            let end = start + BYTES_PER_COMMIT;
            for change in &changes {
                let is_viewed = viewer.as_mut().is_some_and(|it| it.wants(change));
                if bytes.len() >= end && !is_viewed {
                    is_cut = true;
                    continue;
                }
                for section in sections(objects, change)? {
                    is_cut |= bytes.len() + section.text.len() > end;
                    bytes.extend(section.text.iter().take(end - bytes.len()));
                    viewer.iter_mut().filter(|_| is_viewed).for_each(|it| it.add(change, &section));
                }
            }
            parts.push(Part { range: start..bytes.len(), is_cut });
            listings.push(listing(changes, objects.hash.null()));
        }
        Ok(Self { bytes, change_id: sha256_hex(listings.join(&b'\n')), parts })
    }
}

/// The bytes that `change_id` hashes: `OLDMODE NEWMODE OLDID NEWID PATH` and a NUL for each change,
/// sorted by path.
fn listing(mut changes: Vec<Change>, null: Id) -> Vec<u8> {
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    let line = |change: Change| {
        let [old, new] =
            [change.old, change.new].map(|it| it.unwrap_or(Side { mode: 0, id: null }));
        [
            format!("{:06o} {:06o} {} {} ", old.mode, new.mode, old.id, new.id).as_bytes(),
            &change.path,
            b"\0",
        ]
        .concat()
    };
    changes.into_iter().flat_map(line).collect()
}
