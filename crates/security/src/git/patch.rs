//! The patch recipe: the bytes of `git diff --no-renames --full-index PARENT COMMIT` with no
//! configuration, cut for each commit. Its hashes are published, so these bytes never change.

use gix_object::Kind;

use super::hunks::write_hunks;
use super::objects::{Fault, Id, Objects};
use super::tree_diff::{Change, Side};
use super::view::{View, Viewer};
use oraclebuild_core::table::sha256_hex;

pub const PATCH_FORMAT: &str = "oraclebuild-diff-v1";
pub const BYTES_PER_COMMIT: usize = 512_000;
const BINARY_PROBE_BYTES: usize = 8000;

pub struct Patch {
    pub bytes: Vec<u8>,
    /// Names the change with no diff algorithm involved.
    pub change_id: String,
    pub parts: Vec<Part>,
}

/// One commit's bytes within a patch.
pub struct Part {
    pub range: std::ops::Range<usize>,
    pub is_cut: bool,
}

/// One file's part of a patch.
pub(super) struct Section {
    pub text: Vec<u8>,
    /// Where the hunks start in `text`.
    pub hunks_at: usize,
    pub is_binary: bool,
    /// The file as it is now, or as it last was.
    pub content: Vec<u8>,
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

/// For each change, by path: `OLDMODE NEWMODE OLDID NEWID PATH` and a NUL.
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

/// git shows a change of type, such as file to link, as a deletion and an addition.
pub(super) fn sections(objects: &mut Objects, change: &Change) -> Result<Vec<Section>, Fault> {
    let sides = match (change.old, change.new) {
        (Some(old), Some(new)) if !old.has_type_of(&new) => {
            vec![(Some(old), None), (None, Some(new))]
        }
        sides => vec![sides],
    };
    sides.into_iter().map(|(old, new)| section(objects, &change.path, old, new)).collect()
}

fn section(
    objects: &mut Objects,
    path: &[u8],
    old: Option<Side>,
    new: Option<Side>,
) -> Result<Section, Fault> {
    let (a, b) = (quoted("a/", path), quoted("b/", path));
    let mut header = format!("diff --git {a} {b}\n");
    let mut same_mode = String::new();
    match (old, new) {
        (Some(old), Some(new)) if old.mode == new.mode => same_mode = format!(" {:06o}", old.mode),
        (Some(old), Some(new)) => {
            header += &format!("old mode {:06o}\nnew mode {:06o}\n", old.mode, new.mode)
        }
        (Some(old), None) => header += &format!("deleted file mode {:06o}\n", old.mode),
        (None, new) => header += &format!("new file mode {:06o}\n", new.map_or(0, |it| it.mode)),
    }
    let [old_id, new_id] = [old, new].map(|side| side.map_or(objects.hash.null(), |it| it.id));
    if old_id == new_id {
        return Ok(Section {
            hunks_at: header.len(),
            text: header.into(),
            is_binary: false,
            content: Vec::new(),
        });
    }
    header += &format!("index {old_id}..{new_id}{same_mode}\n");

    let (before, after) = (content(objects, old)?, content(objects, new)?);
    let is_binary = is_binary(&before) || is_binary(&after);
    let label = |side: Option<Side>, name: String| side.map_or("/dev/null".into(), |_| name);
    let (a, b) = (label(old, a), label(new, b));
    if is_binary {
        header += &format!("Binary files {a} and {b} differ\n");
    } else if before != after {
        let tab = |label: &str| if label.contains(' ') { "\t" } else { "" };
        header += &format!("--- {a}{}\n+++ {b}{}\n", tab(&a), tab(&b));
    }
    let (hunks_at, mut text) = (header.len(), header.into_bytes());
    if !is_binary {
        write_hunks(&before, &after, &mut text);
    }
    Ok(Section { text, hunks_at, is_binary, content: if new.is_some() { after } else { before } })
}

pub(super) fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(BINARY_PROBE_BYTES)].contains(&0)
}

fn content(objects: &mut Objects, side: Option<Side>) -> Result<Vec<u8>, Fault> {
    match side {
        Some(side) if side.is_submodule() => Ok(format!("Subproject commit {}\n", side.id).into()),
        Some(side) if !side.id.is_empty_blob() => objects.read(&side.id, Kind::Blob),
        _ => Ok(Vec::new()),
    }
}

/// A path as git prints it: in C's quotes if it holds anything but plain ASCII.
pub(super) fn quoted(prefix: &str, path: &[u8]) -> String {
    let escape = |&byte: &u8| match b"\x07\x08\t\n\x0b\x0c\r\"\\".iter().position(|&it| it == byte)
    {
        Some(at) => format!("\\{}", char::from(b"abtnvfr\"\\"[at])),
        None if (b' '..=b'~').contains(&byte) => char::from(byte).into(),
        None => format!("\\{byte:03o}"),
    };
    let escaped: String = path.iter().map(escape).collect();
    if escaped.len() == path.len() {
        format!("{prefix}{escaped}")
    } else {
        format!("\"{prefix}{escaped}\"")
    }
}
