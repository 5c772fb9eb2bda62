//! The lines by which a fix, and the flaw that it mends, are recognised in another revision.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use gix_imara_diff::Hunk;

use super::code::{Code, is_word};
use super::effort::Effort;
use super::suspects::suspects;
use crate::git::blame::Ancestry;
use crate::git::function_view::FunctionLines;
use crate::git::objects::{Fault, Id, Objects};

/// Shorter lines, such as `break;`, are found everywhere.
const MIN_LINE_BYTES: usize = 8;
const CONTEXT_LINES: u32 = 6;
/// The most hunks of one file whose function or block is sought. Each search may scan the file.
const MAX_PLACES: usize = 50;

/// A file that so many revisions lack is sought in no more of them.
const MAX_FAILED_SEARCHES: usize = 12;

/// How much of a fix is found in one version of a file that the fix changes.
struct Counts {
    /// How many of the deleted, the added and the surrounding lines it has.
    lines: [usize; 3],
    /// Whether it has a function or block that the fix changes.
    has_place: bool,
}

/// The function or block that one hunk of a fix changes.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Place {
    /// The innermost named function, by its qualified name.
    Function(String),
    /// A block that is in no named function, such as a table, by the line that opens it. That is
    /// taken to be the nearest line above the hunk that is indented less than the hunk.
    Block(Vec<u8>),
}

struct File {
    path: Vec<u8>,
    /// Where other revisions were found to have it.
    other_paths: Vec<Vec<u8>>,
    failed_searches: usize,
    /// The lines of each kind in `Shares`.
    lines: [HashSet<Vec<u8>>; 3],
    places: HashSet<Place>,
}

pub struct Signature {
    functions_in: FunctionLines,
    parent: Option<Id>,
    files: Vec<File>,
    counted: HashMap<(usize, Id), Counts>,
}

/// The share of the fix's deleted lines that a revision has, and of its added ones. Each is `None`
/// if the fix has no such line in the files that the revision has.
#[derive(Clone, Copy, Default)]
pub struct Shares {
    pub deleted: Option<f64>,
    pub added: Option<f64>,
    /// The share of the old lines in and around the fix.
    pub context: Option<f64>,
    /// Whether the revision has none of the functions and blocks that the fix changes. It is false
    /// if the fix changes none, and reliable only where `deleted` is `None`.
    pub lacks_places: bool,
}

fn lines_in(code: &Code, lines: impl Iterator<Item = u32>) -> HashSet<Vec<u8>> {
    lines
        .map(|it| code.line(it).concat())
        .filter(|it| it.len() >= MIN_LINE_BYTES && it.iter().any(is_word))
        .collect()
}

fn lines_of(code: &Code) -> HashSet<Vec<u8>> {
    lines_in(code, 0..code.line_count())
}

/// Parses a blob, and returns the lines and the name of each function that is not anonymous.
fn functions_of(
    functions_in: FunctionLines,
    blob: &Id,
    path: &[u8],
    objects: &mut Objects,
) -> Result<Vec<(Range<u32>, String)>, Fault> {
    let text = objects.blob_if_any(blob)?.unwrap_or_default();
    let functions = functions_in(&String::from_utf8_lossy(path), &text);
    Ok(functions.into_iter().filter_map(|it| Some((it.0, it.1?))).collect())
}

/// The function or block of the old file that a hunk changes, given that file's `functions`.
/// `None` for a hunk at the top level of the file, such as a new declaration.
fn place_of(
    hunk: &Hunk,
    old: &Code,
    new: &Code,
    functions: &[(Range<u32>, String)],
) -> Option<Place> {
    let (at, indent) = (hunk.before.start, new.indent(hunk.after.clone()));
    let is_outside = |lines: Range<u32>| old.indent(lines) < indent;
    // Without braces, only its indentation shows that a line is added to a function's end.
    let around = functions.iter().filter(|(lines, _)| {
        lines.start < at && (at < lines.end || at == lines.end && is_outside(lines.clone()))
    });
    if let Some((_, name)) = around.max_by_key(|it| it.0.start) {
        return Some(Place::Function(name.clone()));
    }
    let mut openers = (0..at).rev().filter(|it| is_outside(*it..it + 1));
    openers.find_map(|it| lines_in(old, it..it + 1).into_iter().next()).map(Place::Block)
}

impl File {
    /// Given the fix's `parent`, a file that is not in its place is sought under its name elsewhere.
    fn blob_at(
        &mut self,
        commit: &Id,
        parent: Option<Id>,
        objects: &mut Objects,
    ) -> Result<Option<Id>, Fault> {
        for path in [&self.path].into_iter().chain(&self.other_paths) {
            if let Some(blob) = objects.file_at(commit, path)? {
                return Ok(Some(blob));
            }
        }
        let Some(parent) = parent.filter(|_| self.failed_searches < MAX_FAILED_SEARCHES) else {
            return Ok(None);
        };
        let own: Vec<&[u8]> = self.path.split(|it| *it == b'/').collect();
        let shared =
            |path: &[u8]| path.split(|it| *it == b'/').filter(|it| own.contains(it)).count();
        let files = objects.files(commit)?.into_iter();
        let mut namesakes: Vec<_> = files
            .filter(|it| it.0.rsplit(|it| *it == b'/').next() == own.last().copied())
            .collect();
        // One that stood beside the fixed file is another file.
        namesakes.retain(|it| matches!(objects.file_at(&parent, &it.0), Ok(None)));
        let found = namesakes.into_iter().max_by_key(|it| (shared(&it.0), usize::MAX - it.0.len()));
        self.failed_searches += usize::from(found.is_none());
        self.other_paths.extend(found.as_ref().map(|it| it.0.clone()));
        Ok(found.map(|it| it.1.id))
    }
}

impl Signature {
    pub fn of(
        fix: Id,
        functions_in: FunctionLines,
        ancestry: &Ancestry,
        objects: &mut Objects,
    ) -> Result<Self, Fault> {
        let (_, edits) = suspects(fix, ancestry, &mut Effort::default(), objects)?;
        let mut files = Vec::new();
        for edit in &edits {
            let [old, new] = [&edit.old, &edit.new].map(lines_of);
            let around = edit.hunks.iter().flat_map(|it| {
                it.before.start.saturating_sub(CONTEXT_LINES)..it.before.end + CONTEXT_LINES
            });
            let functions =
                functions_of(functions_in, &edit.before.blob, &edit.before.path, objects)?;
            let hunks = edit.hunks.iter().take(MAX_PLACES);
            files.push(File {
                path: edit.before.path.to_vec(),
                other_paths: Vec::new(),
                failed_searches: 0,
                lines: [&old - &new, &new - &old, lines_in(&edit.old, around)],
                places: hunks
                    .filter_map(|it| place_of(it, &edit.old, &edit.new, &functions))
                    .collect(),
            });
        }
        let parent = edits.first().map(|it| it.before.commit.id);
        Ok(Self { functions_in, parent, files, counted: HashMap::new() })
    }

    pub fn paths(&self) -> BTreeSet<Vec<u8>> {
        self.files.iter().map(|it| it.path.clone()).collect()
    }

    pub fn shares_at(
        &mut self,
        commit: &Id,
        may_search: bool,
        objects: &mut Objects,
    ) -> Result<Shares, Fault> {
        let (mut found, mut all, mut has_place) = ([0; 3], [0; 3], false);
        for (at, file) in self.files.iter_mut().enumerate() {
            let Some(blob) = file.blob_at(commit, self.parent.filter(|_| may_search), objects)?
            else {
                continue;
            };
            if let Entry::Vacant(entry) = self.counted.entry((at, blob)) {
                let Some(code) = Effort::default().code(blob, &file.path, objects)? else {
                    continue;
                };
                let own = lines_of(&code);
                let lines = file.lines.each_ref().map(|it| it.intersection(&own).count());
                // Parsing is slow, and a fix that deletes lines is recognised by those instead.
                let functions = if file.lines[0].is_empty() && !file.places.is_empty() {
                    functions_of(self.functions_in, &blob, &file.path, objects)?
                } else {
                    Vec::new()
                };
                let has_place = file.places.iter().any(|place| match place {
                    Place::Function(name) => functions.iter().any(|it| it.1 == *name),
                    Place::Block(line) => own.contains(line),
                });
                entry.insert(Counts { lines, has_place });
            }
            let counts = &self.counted[&(at, blob)];
            has_place |= counts.has_place;
            for side in 0..3 {
                found[side] += counts.lines[side];
                all[side] += file.lines[side].len();
            }
        }
        let [deleted, added, context] =
            [0, 1, 2].map(|it| (all[it] > 0).then(|| found[it] as f64 / all[it] as f64));
        let lacks_places = !has_place && self.files.iter().any(|it| !it.places.is_empty());
        Ok(Shares { deleted, added, context, lacks_places })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_added_line_is_in_its_innermost_function_or_else_in_the_block_above() {
        let source = "denied = [\n  first,\n]\ndef outer():\n  def inner():\n    read_all()\n";
        let read = |text: &str| Code::read(text.into(), b"a.py", 100);
        let functions = [(3..6, "outer".into()), (4..6, "outer.inner".into())];
        let place = |at: u32, added: &str| {
            place_of(&Hunk { before: at..at, after: 0..1 }, &read(source), &read(added), &functions)
        };
        assert_eq!(place(2, "  second,"), Some(Place::Block("denied=[".into())));
        assert_eq!(place(5, "    check()"), Some(Place::Function("outer.inner".into())));
        assert_eq!(place(6, "    check()"), Some(Place::Function("outer.inner".into())));
        assert_eq!(place(6, "  check()"), Some(Place::Function("outer".into())));
        assert_eq!(place(6, "check()"), None);
    }
}
