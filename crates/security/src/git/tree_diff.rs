//! The files that a commit changes against its first parent, in git's order.

use std::cmp::Ordering;

use gix_object::Kind;

use super::objects::{Fault, Id, Objects};

const TREE: u32 = 0o040000;
const FILE: u32 = 0o100000;
const SYMLINK: u32 = 0o120000;
const SUBMODULE: u32 = 0o160000;
const TYPE_BITS: u32 = 0o170000;
/// Limits the list of changes, because a few small nested trees can expand to billions of paths.
const MAX_PATH_MIB: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub struct Side {
    pub mode: u32,
    pub id: Id,
}

impl Side {
    pub(super) fn folder(id: Id) -> Self {
        Self { mode: TREE, id }
    }

    pub(super) fn is_folder(&self) -> bool {
        self.mode == TREE
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }

    pub fn is_link(&self) -> bool {
        self.mode == SYMLINK
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }

    pub fn has_type_of(&self, other: &Self) -> bool {
        self.mode & TYPE_BITS == other.mode & TYPE_BITS
    }
}

pub struct Change {
    pub path: Vec<u8>,
    pub old: Option<Side>,
    pub new: Option<Side>,
}

impl Change {
    pub(super) fn blobs(&self) -> impl Iterator<Item = Id> + use<> {
        [self.old, self.new].into_iter().flatten().filter(|it| !it.is_submodule()).map(|it| it.id)
    }

    pub fn path_text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.path)
    }
}

type Entry<'a> = (&'a [u8], Side);

/// Normalises a mode to one of git's five. Old trees contain other modes, such as 100664.
fn usual_mode(mode: u32) -> u32 {
    match mode & TYPE_BITS {
        FILE if mode & 0o100 != 0 => FILE | 0o755,
        FILE => FILE | 0o644,
        kind @ (TREE | SYMLINK) => kind,
        _ => SUBMODULE,
    }
}

/// The bytes of a tree's first entry: its mode, a space, its name, a NUL and its id.
fn first_record(tree: &[u8], id_bytes: usize) -> Option<&[u8]> {
    tree.get(..memchr::memchr(0, tree)? + 1 + id_bytes)
}

/// How many leading bytes are the same in both.
fn shared_start(a: &[u8], b: &[u8]) -> usize {
    const BLOCK: usize = 32;
    let blocks = a.as_chunks::<BLOCK>().0.iter().zip(b.as_chunks::<BLOCK>().0);
    let whole = BLOCK * blocks.take_while(|(a, b)| a == b).count();
    whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count()
}

fn parse(record: &[u8], id_bytes: usize) -> Option<Entry<'_>> {
    let (words, id) = record.split_at(record.len() - id_bytes);
    let (mode, name) = words.split_at(memchr::memchr(b' ', words)?);
    let mode = mode.iter().fold(0_u32, |mode, digit| mode << 3 | u32::from(digit & 7));
    Some((&name[1..name.len() - 1], Side { mode: usual_mode(mode), id: Id::try_from(id).ok()? }))
}

/// A folder sorts as if its name ended in a slash.
fn tree_order(a: &Entry<'_>, b: &Entry<'_>) -> Ordering {
    let slash = |it: &Entry<'_>| (it.1.mode == TREE).then_some(&b'/');
    if a.0 == b.0 {
        slash(a).cmp(&slash(b))
    } else {
        a.0.iter().chain(slash(a)).cmp(b.0.iter().chain(slash(b)))
    }
}

impl Objects {
    pub fn changes(&mut self, commit: &Id) -> Result<Vec<Change>, Fault> {
        let commit = self.commit(commit)?;
        let parent = commit.parents.first().map(|id| match self.commit(id) {
            Err(Fault::Missing(_)) if self.is_shallow => Err(Fault::ShallowBoundary(*id)),
            parent => parent,
        });
        self.changes_between(parent.transpose()?.map(|it| it.tree), commit.tree)
    }

    /// The id of the blob at `path`. `None` if the path is missing, a folder or a submodule.
    pub fn file_at(&mut self, commit: &Id, path: &[u8]) -> Result<Option<Id>, Fault> {
        let mut found = Some(Side::folder(self.commit(commit)?.tree));
        for name in path.split(|it| *it == b'/') {
            let folder = Change { path: Vec::new(), old: None, new: found.filter(Side::is_folder) };
            found = self
                .changes_within(&folder)?
                .iter()
                .find(|it| it.path == name)
                .and_then(|it| it.new);
        }
        Ok(found.filter(|it| !it.is_folder() && !it.is_submodule()).map(|it| it.id))
    }

    pub(super) fn changes_between(
        &mut self,
        old: Option<Id>,
        new: Id,
    ) -> Result<Vec<Change>, Fault> {
        let [old, new] = [old, Some(new)].map(|it| it.map(Side::folder));
        let mut open = vec![Change { path: Vec::new(), old, new }];
        let (mut changes, mut missing, mut path_bytes) = (Vec::new(), Vec::new(), 0);
        while let Some(change) = open.pop() {
            if change.old.or(change.new).is_some_and(|it| it.mode != TREE) {
                changes.push(change);
                continue;
            }
            let within = match self.changes_within(&change) {
                // Collect all the missing trees, so that one fetch can get them.
                Err(Fault::Missing(ids)) => {
                    missing.extend(ids);
                    continue;
                }
                within => within?,
            };
            path_bytes +=
                within.iter().map(|it| it.path.len() + size_of::<Change>()).sum::<usize>();
            if path_bytes > MAX_PATH_MIB << 20 {
                return Err(Fault::TooLarge(format!(
                    "the list of changed files is over {MAX_PATH_MIB} MiB"
                )));
            }
            open.extend(within.into_iter().rev());
        }
        if missing.is_empty() { Ok(changes) } else { Err(Fault::Missing(missing)) }
    }

    pub(super) fn changes_within(&mut self, folder: &Change) -> Result<Vec<Change>, Fault> {
        if folder.old == folder.new {
            return Ok(Vec::new());
        }
        let [old, new] = match [folder.old, folder.new]
            .map(|side| side.map_or(Ok(Vec::new()), |it| self.read(&it.id, Kind::Tree)))
        {
            [Err(Fault::Missing(old)), Err(Fault::Missing(new))] => {
                return Err(Fault::Missing([old, new].concat()));
            }
            [old, new] => [old?, new?],
        };
        let id_bytes = self.hash.len_in_bytes();
        let first = |tree, side: Option<Side>| {
            let entry =
                first_record(tree, id_bytes).and_then(|it| Some((parse(it, id_bytes)?, it.len())));
            let id = side.map_or(self.hash.null(), |it| it.id);
            match entry {
                None if !tree.is_empty() => {
                    Err(Fault::Unreadable(id, "is a malformed tree".into()))
                }
                entry => Ok(entry),
            }
        };
        let (mut olds, mut news, mut changes) = (&old[..], &new[..], Vec::new());
        loop {
            // Most entries are the same on both sides, and need no parsing.
            let mut shared = &olds[..shared_start(olds, news)];
            while let Some(same) = first_record(shared, id_bytes).map(<[u8]>::len) {
                (shared, olds, news) = (&shared[same..], &olds[same..], &news[same..]);
            }
            let (old, new) = (first(olds, folder.old)?, first(news, folder.new)?);
            let order = match (&old, &new) {
                (Some(a), Some(b)) => tree_order(&a.0, &b.0),
                (a, b) => b.is_some().cmp(&a.is_some()),
            };
            let (old, new) = (old.filter(|_| order.is_le()), new.filter(|_| order.is_ge()));
            (olds, news) = (&olds[old.map_or(0, |it| it.1)..], &news[new.map_or(0, |it| it.1)..]);
            let (old, new) = (old.map(|it| it.0), new.map(|it| it.0));
            let Some((name, _)) = old.or(new) else { return Ok(changes) };
            if old != new {
                let path = if folder.path.is_empty() {
                    name.into()
                } else {
                    [&folder.path, &b"/"[..], name].concat()
                };
                changes.push(Change { path, old: old.map(|it| it.1), new: new.map(|it| it.1) });
            }
        }
    }
}
