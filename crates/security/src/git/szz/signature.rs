//! The lines by which a fix, and the flaw that it mends, are recognised in another revision.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use gix_imara_diff::Hunk;

use super::code::{Code, is_word};
use super::effort::{Edit, Effort};
use super::suspects::suspects;
use crate::git::blame::Ancestry;
use crate::git::objects::{Fault, Id, Objects};

/// Shorter lines, such as `break;`, are found everywhere.
const MIN_LINE_BYTES: usize = 8;
const CONTEXT_LINES: u32 = 6;
/// Finding a change's place may read the whole file, so only so many are found in each.
const MAX_PLACES: usize = 50;

/// A file that so many revisions lack is sought in no more of them.
const MAX_FAILED_SEARCHES: usize = 12;

/// Given a file's path and text, gives the lines of each function, and its name if it has one.
type Outline = fn(&str, &[u8]) -> Vec<(Range<u32>, Option<String>)>;

/// What one version of a file has of a signature.
struct Counts {
    /// How many lines, of each kind in `Shares`.
    lines: [usize; 3],
    has_place: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Place {
    /// The innermost named function, by its qualified name.
    Function(String),
    /// Outside named functions, the nearest line above that is indented less.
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
    outline: Outline,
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
    /// Whether the fix adds to functions or blocks, and the revision has none of them.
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

/// The lines and the name of each named function in a version of a file.
fn functions_of(
    outline: Outline,
    blob: &Id,
    path: &[u8],
    objects: &mut Objects,
) -> Result<Vec<(Range<u32>, String)>, Fault> {
    let text = objects.blob_if_any(blob)?.unwrap_or_default();
    let functions = outline(&String::from_utf8_lossy(path), &text);
    Ok(functions.into_iter().filter_map(|it| Some((it.0, it.1?))).collect())
}

/// Where a change is made. One at the top level of a file, such as a declaration, has no place.
fn place_of(hunk: &Hunk, edit: &Edit, functions: &[(Range<u32>, String)]) -> Option<Place> {
    let (at, indent) = (hunk.before.start, edit.new.indent(hunk.after.clone()));
    let is_outside = |lines: Range<u32>| edit.old.indent(lines) < indent;
    // Without braces, only its indentation shows that a line is added to a function's end.
    let around = functions.iter().filter(|(lines, _)| {
        lines.start < at && (at < lines.end || at == lines.end && is_outside(lines.clone()))
    });
    if let Some((_, name)) = around.max_by_key(|it| it.0.start) {
        return Some(Place::Function(name.clone()));
    }
    let mut openers = (0..at).rev().filter(|it| is_outside(*it..it + 1));
    openers.find_map(|it| lines_in(&edit.old, it..it + 1).into_iter().next()).map(Place::Block)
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
        outline: Outline,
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
            let functions = functions_of(outline, &edit.before.blob, &edit.before.path, objects)?;
            let hunks = edit.hunks.iter().take(MAX_PLACES);
            files.push(File {
                path: edit.before.path.to_vec(),
                other_paths: Vec::new(),
                failed_searches: 0,
                lines: [&old - &new, &new - &old, lines_in(&edit.old, around)],
                places: hunks.filter_map(|it| place_of(it, edit, &functions)).collect(),
            });
        }
        let parent = edits.first().map(|it| it.before.commit.id);
        Ok(Self { outline, parent, files, counted: HashMap::new() })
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
                let mut places: HashSet<Place> = own.into_iter().map(Place::Block).collect();
                // Parsing is slow, and the deleted lines say more.
                if file.lines[0].is_empty() && !file.places.is_empty() {
                    let functions = functions_of(self.outline, &blob, &file.path, objects)?;
                    places.extend(functions.into_iter().map(|it| Place::Function(it.1)));
                }
                entry.insert(Counts { lines, has_place: !places.is_disjoint(&file.places) });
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
