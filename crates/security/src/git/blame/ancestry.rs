//! A lazily filled index of the commit graph, shared by all threads. Each commit is compared with
//! each parent once, and only in the folders that are queried. After that, skipping a commit that
//! does not touch a file needs no object reads.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use gix_imara_diff::Hunk;

use crate::git::objects::{Fault, Id, Objects};
use crate::git::tree_diff::{Change, Side};

struct Memo<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn get(&self, key: K, make: impl FnOnce() -> Result<V, Fault>) -> Result<V, Fault> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = known().get(&key).cloned();
        found.map_or_else(|| make().map(|made| known().entry(key).or_insert(made).clone()), Ok)
    }
}

fn filled<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T, Fault>) -> Result<&T, Fault> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

pub struct Node {
    pub id: Id,
    pub seconds: i64,
    tree: Id,
    parents: Vec<Id>,
    edges: OnceLock<Vec<(Arc<Node>, Level)>>,
}

/// Drops ancestors iteratively, because recursion would overflow the stack on a long history.
impl Drop for Node {
    fn drop(&mut self) {
        let mut edges = self.edges.take().unwrap_or_default();
        while let Some((parent, _)) = edges.pop() {
            edges.extend(
                Arc::into_inner(parent).and_then(|mut it| it.edges.take()).into_iter().flatten(),
            );
        }
    }
}

/// A path component, and a one-bit hash of it for the Bloom filter in `Level`.
struct Name<'a>(&'a [u8], u64);

impl<'a> Name<'a> {
    fn new(name: &'a [u8]) -> Self {
        let hash =
            name.iter().fold(0_u32, |hash, it| (hash ^ u32::from(*it)).wrapping_mul(0x9e37_79b1));
        Self(name, 1 << (hash >> 26))
    }
}

/// A changed tree entry, and the changed entries inside it, which are loaded on first use. The
/// `u64` is a Bloom filter of their names, so most lookups need not scan them.
struct Level(Change, OnceLock<(u64, Vec<Level>)>);

impl Level {
    /// The file at the path `names` in the parent commit. `None` if the file is unchanged, and
    /// `Some(None)` if the parent does not have it.
    fn earlier(
        &self,
        names: &[Name<'_>],
        objects: &mut Objects,
    ) -> Result<Option<Option<Side>>, Fault> {
        let mut level = self;
        for (at, Name(name, bit)) in names.iter().enumerate() {
            if level.0.old.is_none() {
                break;
            }
            let (bits, within) = filled(&level.1, || {
                let changes = objects.changes_within(&Change { path: Vec::new(), ..level.0 })?;
                let bits = changes.iter().fold(0, |all, it| all | Name::new(&it.path).1);
                Ok((bits, changes.into_iter().map(|it| Level(it, OnceLock::new())).collect()))
            })?;
            let is_folder = at + 1 < names.len();
            let is_it = |it: &&Level| {
                it.0.path == *name && it.0.new.is_some_and(|it| it.is_folder() == is_folder)
            };
            let Some(next) = (bits & bit != 0).then(|| within.iter().find(is_it)).flatten() else {
                return Ok(None);
            };
            level = next;
        }
        Ok(Some(level.0.old.filter(|it| !it.is_submodule())))
    }
}

/// A file at one commit.
#[derive(Clone)]
pub struct Version {
    pub commit: Arc<Node>,
    pub path: Arc<[u8]>,
    pub blob: Id,
}

/// A commit, its parent, and a path that exists in the commit but not in the parent.
type Added = (Id, Id, Arc<[u8]>);

#[derive(Default)]
pub struct Ancestry {
    nodes: Memo<Id, Arc<Node>>,
    edits: Memo<[Id; 2], Arc<[Hunk]>>,
    renames: Memo<Added, (Option<Version>, Vec<Id>)>,
}

impl Ancestry {
    pub fn node(&self, id: Id, objects: &mut Objects) -> Result<Arc<Node>, Fault> {
        self.nodes.get(id, || {
            let commit = objects.commit(&id)?;
            let seconds = commit.seconds().unwrap_or_default();
            Ok(Arc::new(Node {
                id,
                seconds,
                tree: commit.tree,
                parents: commit.parents,
                edges: OnceLock::new(),
            }))
        })
    }

    pub fn parents(&self, node: &Node, objects: &mut Objects) -> Result<Vec<Arc<Node>>, Fault> {
        let parent = |id: &Id| match self.node(*id, objects) {
            Err(Fault::Missing(_)) if objects.is_shallow => Err(Fault::ShallowBoundary(*id)),
            parent => parent,
        };
        node.parents.iter().map(parent).collect()
    }

    fn edges<'a>(
        &self,
        node: &'a Node,
        objects: &mut Objects,
    ) -> Result<&'a [(Arc<Node>, Level)], Fault> {
        let edge = |parent: &Arc<Node>| {
            let [old, new] = [parent.tree, node.tree].map(|it| Some(Side::folder(it)));
            (parent.clone(), Level(Change { path: Vec::new(), old, new }, OnceLock::new()))
        };
        Ok(filled(&node.edges, || {
            Ok(self.parents(node, objects)?.iter().map(edge).collect::<Vec<_>>())
        })?)
    }

    pub fn edits(&self, old: Id, new: Id, objects: &mut Objects) -> Result<Arc<[Hunk]>, Fault> {
        self.edits.get([old, new], || objects.edits(old, new).map(Arc::from))
    }

    fn renamed(
        &self,
        version: &Version,
        parent: Arc<Node>,
        objects: &mut Objects,
    ) -> Result<Option<Version>, Fault> {
        let known = objects.overlooked.len();
        let (old, overlooked) =
            self.renames.get((version.commit.id, parent.id, version.path.clone()), || {
                let changes = objects.changes_between(Some(parent.tree), version.commit.tree)?;
                let added = changes.iter().find(|it| *it.path == *version.path && it.new.is_some());
                let old = added.map_or(Ok(None), |it| objects.renamed_from(it, &changes))?;
                let old = old.and_then(|it| {
                    Some(Version { commit: parent, path: (*it.path).into(), blob: it.old?.id })
                });
                Ok((old, objects.overlooked.split_off(known)))
            })?;
        objects.overlooked.extend(overlooked);
        Ok(old)
    }

    /// Walks back, following renames, to the commit that gave the file this content. Returns the
    /// file at that commit and at each of its parents that has it.
    pub fn last_change(
        &self,
        mut version: Version,
        objects: &mut Objects,
    ) -> Result<(Version, Vec<Version>), Fault> {
        loop {
            let names: Vec<_> = version.path.split(|it| *it == b'/').map(Name::new).collect();
            let (mut commit, mut found) = (&version.commit, Vec::new());
            'commits: loop {
                found.clear();
                for (parent, level) in self.edges(commit, objects)? {
                    match level.earlier(&names, objects)? {
                        Some(old) if old.is_none_or(|it| it.id != version.blob) => {
                            found.push((parent.clone(), old))
                        }
                        _ => {
                            commit = parent;
                            continue 'commits;
                        }
                    }
                }
                break;
            }
            version.commit = commit.clone();
            let mut earlier = Vec::new();
            for (commit, old) in found {
                earlier.extend(match old {
                    Some(old) => Some(Version { commit, path: version.path.clone(), blob: old.id }),
                    None => self.renamed(&version, commit, objects)?,
                });
            }
            match earlier.iter().position(|it| it.blob == version.blob) {
                Some(same) => version = earlier.swap_remove(same),
                None => return Ok((version, earlier)),
            }
        }
    }
}
