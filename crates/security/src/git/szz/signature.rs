//! The lines by which a fix, and the flaw that it mends, are recognised in another revision.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::code::{Code, is_word};
use super::effort::Effort;
use super::suspects::suspects;
use crate::git::blame::Ancestry;
use crate::git::objects::{Fault, Id, Objects};

/// Shorter lines, such as `break;`, are found everywhere.
const MIN_LINE_BYTES: usize = 8;

/// How many of a signature's lines a file has: of those that the fix deletes, and that it adds.
type Counts = [usize; 2];

struct File {
    path: Vec<u8>,
    /// The lines that only the old version has, and those that only the new one has.
    lines: [HashSet<Vec<u8>>; 2],
}

pub struct Signature {
    files: Vec<File>,
    counted: HashMap<(usize, Id), Counts>,
}

/// The share of the fix's deleted lines that a revision has, and of its added ones. Each is `None`
/// if the fix has no such line in the files that the revision has.
#[derive(Clone, Copy, Default)]
pub struct Shares {
    pub deleted: Option<f64>,
    pub added: Option<f64>,
}

fn lines_of(code: &Code) -> HashSet<Vec<u8>> {
    let lines = (0..code.line_count()).map(|it| code.line(it).concat());
    lines.filter(|it| it.len() >= MIN_LINE_BYTES && it.iter().any(is_word)).collect()
}

impl Signature {
    pub fn of(fix: Id, ancestry: &Ancestry, objects: &mut Objects) -> Result<Self, Fault> {
        let (_, edits) = suspects(fix, ancestry, &mut Effort::default(), objects)?;
        let files = edits.iter().map(|edit| {
            let [old, new] = [&edit.old, &edit.new].map(lines_of);
            File { path: edit.before.path.to_vec(), lines: [&old - &new, &new - &old] }
        });
        Ok(Self { files: files.collect(), counted: HashMap::new() })
    }

    pub fn paths(&self) -> BTreeSet<Vec<u8>> {
        self.files.iter().map(|it| it.path.clone()).collect()
    }

    pub fn shares_at(&mut self, commit: &Id, objects: &mut Objects) -> Result<Shares, Fault> {
        let (mut found, mut all) = ([0, 0], [0, 0]);
        for (at, file) in self.files.iter().enumerate() {
            let Some(blob) = objects.file_at(commit, &file.path)? else { continue };
            if !self.counted.contains_key(&(at, blob)) {
                let Some(code) = Effort::default().code(blob, &file.path, objects)? else {
                    continue;
                };
                let own = lines_of(&code);
                self.counted.insert(
                    (at, blob),
                    file.lines.each_ref().map(|it| it.intersection(&own).count()),
                );
            }
            for side in [0, 1] {
                found[side] += self.counted[&(at, blob)][side];
                all[side] += file.lines[side].len();
            }
        }
        let [deleted, added] =
            [0, 1].map(|it| (all[it] > 0).then(|| found[it] as f64 / all[it] as f64));
        Ok(Shares { deleted, added })
    }
}
