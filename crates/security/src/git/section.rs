//! Renders the part of a patch that describes one file.

use std::ops::Range;

use super::hunks::write_hunks;
use super::objects::{Fault, Objects};
use super::tree_diff::{Change, Side};
use gix_object::Kind;

/// One file's part of a patch.
pub(super) struct Section {
    pub text: Vec<u8>,
    /// Where the hunks start in `text`.
    pub hunks_at: usize,
    pub is_binary: bool,
    /// The file's content after the change, or before it if the file was deleted.
    pub content: Vec<u8>,
}

/// Finds the ranges of a file's old lines that are shown whole if they change.
pub(super) type Blocks<'a> = &'a dyn Fn(&[u8]) -> Vec<Range<u32>>;

/// Usually one section. git shows a type change, such as file to symlink, as a deletion and an
/// addition, which makes two.
pub(super) fn sections(objects: &mut Objects, change: &Change) -> Result<Vec<Section>, Fault> {
    wide_sections(objects, change, &|_| Vec::new())
}

/// The same, with more context.
pub(super) fn wide_sections(
    objects: &mut Objects,
    change: &Change,
    blocks: Blocks<'_>,
) -> Result<Vec<Section>, Fault> {
    let sides = match (change.old, change.new) {
        (Some(old), Some(new)) if !old.has_type_of(&new) => {
            vec![(Some(old), None), (None, Some(new))]
        }
        sides => vec![sides],
    };
    sides.into_iter().map(|(old, new)| section(objects, &change.path, [old, new], blocks)).collect()
}

/// A path as git prints it: C-quoted if it has control characters, `"`, `\` or non-ASCII bytes.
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

fn section(
    objects: &mut Objects,
    path: &[u8],
    [old, new]: [Option<Side>; 2],
    blocks: Blocks<'_>,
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
        write_hunks(&before, &after, &blocks(&before), &mut text);
    }
    Ok(Section { text, hunks_at, is_binary, content: if new.is_some() { after } else { before } })
}

pub(super) fn content(objects: &mut Objects, side: Option<Side>) -> Result<Vec<u8>, Fault> {
    match side {
        Some(side) if side.is_submodule() => Ok(format!("Subproject commit {}\n", side.id).into()),
        Some(side) if !side.id.is_empty_blob() => objects.read(&side.id, Kind::Blob),
        _ => Ok(Vec::new()),
    }
}

pub(super) fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(BINARY_PROBE_BYTES)].contains(&0)
}

pub(super) const BINARY_PROBE_BYTES: usize = 8000;
