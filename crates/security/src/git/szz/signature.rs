//! The lines by which a fix, and the flaw that it mends, are recognised in another revision.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::code::{Code, is_word};
use super::effort::Effort;
use super::suspects::suspects;
use crate::git::blame::Ancestry;
use crate::git::objects::{Fault, Id, Objects};

/// Shorter lines, such as `break;`, are found everywhere.
const MIN_LINE_BYTES: usize = 8;
const CONTEXT_LINES: u32 = 6;

/// A file that so many revisions lack is sought in no more of them.
const MAX_FAILED_SEARCHES: usize = 12;

/// How many of a signature's lines a file has: of each kind in `Shares`.
type Counts = [usize; 4];

struct File {
    path: Vec<u8>,
    /// Where other revisions were found to have it.
    other_paths: Vec<Vec<u8>>,
    failed_searches: usize,
    /// The lines of each kind in `Shares`.
    lines: [HashSet<Vec<u8>>; 4],
}

pub struct Signature {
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
    /// The share of the lines that open the functions and blocks which the fix is in.
    pub enclosing: Option<f64>,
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

/// The lines that open the blocks around each place, going by indentation. A place is a line of
/// `code` and the indentation of what is put before it. The places must be in order.
fn enclosing(code: &Code, places: impl Iterator<Item = (u32, usize)>) -> HashSet<Vec<u8>> {
    let (mut open, mut next, mut found) = (Vec::<(u32, usize)>::new(), 0, BTreeSet::new());
    for (place, indent) in places {
        // Neither a lone brace nor a preprocessor's line says which block it is.
        let is_telling = |it: &u32| {
            let tokens = code.line(*it);
            tokens.iter().any(|it| is_word(&it[0])) && tokens[0] != b"#"
        };
        for line in (next..place).filter(is_telling) {
            let own = code.indent(line..line + 1).unwrap_or_default();
            open.truncate(open.partition_point(|it| it.1 < own));
            open.push((line, own));
        }
        next = place;
        found.extend(open.iter().filter(|it| it.1 < indent).map(|it| it.0));
    }
    lines_in(code, found.into_iter())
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
    pub fn of(fix: Id, ancestry: &Ancestry, objects: &mut Objects) -> Result<Self, Fault> {
        let (_, edits) = suspects(fix, ancestry, &mut Effort::default(), objects)?;
        let files = edits.iter().map(|edit| {
            let [old, new] = [&edit.old, &edit.new].map(lines_of);
            let around = edit.hunks.iter().flat_map(|it| {
                it.before.start.saturating_sub(CONTEXT_LINES)..it.before.end + CONTEXT_LINES
            });
            let places = edit.hunks.iter();
            let places =
                places.filter_map(|it| Some((it.before.start, edit.new.indent(it.after.clone())?)));
            File {
                path: edit.before.path.to_vec(),
                other_paths: Vec::new(),
                failed_searches: 0,
                lines: [
                    &old - &new,
                    &new - &old,
                    lines_in(&edit.old, around),
                    enclosing(&edit.old, places),
                ],
            }
        });
        Ok(Self {
            parent: edits.first().map(|it| it.before.commit.id),
            files: files.collect(),
            counted: HashMap::new(),
        })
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
        let (mut found, mut all) = ([0; 4], [0; 4]);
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
                entry.insert(file.lines.each_ref().map(|it| it.intersection(&own).count()));
            }
            for side in 0..4 {
                found[side] += self.counted[&(at, blob)][side];
                all[side] += file.lines[side].len();
            }
        }
        let [deleted, added, context, enclosing] =
            [0, 1, 2, 3].map(|it| (all[it] > 0).then(|| found[it] as f64 / all[it] as f64));
        Ok(Shares { deleted, added, context, enclosing })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_enclosed_by_the_lines_that_are_indented_less() {
        let source = "int earlier(void)\n{\n}\nint load(int one,\n         int other)\n{\n#ifdef WIDE\n  if (is_open) {\n    read_all();\n";
        let code = Code::read(source.into(), b"a.c", 100);
        let around = |indent| BTreeSet::from_iter(enclosing(&code, [(9, indent)].into_iter()));
        let (function, block) = (Vec::from("intload(intone,"), Vec::from("if(is_open){"));
        assert_eq!(around(4), [function.clone(), block].into());
        assert_eq!(around(2), [function].into());
        assert!(around(0).is_empty());
    }
}
