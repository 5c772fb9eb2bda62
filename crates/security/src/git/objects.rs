//! Reads git objects, and defines `Fault`, a read error that fails only one row.

use std::collections::VecDeque;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use gix_object::{Exists, FindHeader, Kind};
use gix_pack::Find;
use sha2::Digest;

pub use gix_hash::{Kind as HashKind, ObjectId as Id};

use oraclebuild_core::error::{OnFile, Result};

/// Limits a blob's size, because a diff holds both sides in memory, with an entry for each line.
const MAX_OBJECT_MIB: u64 = 128;
const DELTA_CACHE_BYTES: usize = 32 << 20;
const RECENT_OBJECTS: usize = 24;
const MAX_RECENT_BYTES: usize = 256 << 10;

/// Accepts only a full id, because an abbreviated one may name another object in another clone.
pub fn parse_id(hex: impl AsRef<[u8]>) -> Option<Id> {
    Id::from_hex(hex.as_ref()).ok()
}

#[derive(Debug)]
pub enum Fault {
    Missing(Vec<Id>),
    /// A parent commit that a shallow clone left out.
    ShallowBoundary(Id),
    Unreadable(Id, String),
    TooLarge(String),
}

impl Fault {
    /// The objects that would resolve this fault if they became readable.
    pub fn awaited(&self) -> &[Id] {
        match self {
            Self::Missing(ids) => ids,
            Self::ShallowBoundary(id) | Self::Unreadable(id, _) => std::slice::from_ref(id),
            Self::TooLarge(_) => &[],
        }
    }
}

/// Formats as `STATUS: CAUSE`.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(ids) => {
                let first = ids.first().map(Id::to_string).unwrap_or_default();
                write!(f, "missing-object: the repository lacks {first}")
            }
            Self::ShallowBoundary(id) => {
                write!(f, "shallow-boundary: the shallow clone lacks the parent {id}")
            }
            Self::Unreadable(id, cause) => write!(f, "unreadable-object: {id} {cause}"),
            Self::TooLarge(what) => write!(f, "too-large: {what}"),
        }
    }
}

#[derive(Clone)]
pub struct Database(Vec<Arc<gix_odb::Store>>);

impl Database {
    /// Opens an object folder and its alternates. gix resolves all relative alternate paths from
    /// the first folder, but git resolves each from the folder that lists it. So an alternate that
    /// has alternates of its own is also opened separately.
    pub fn open(folder: &Path, hash: HashKind) -> Result<Self> {
        let (mut folders, mut stores) = (vec![folder.to_owned()], Vec::new());
        while let Some(folder) = folders.get(stores.len()).cloned() {
            let store = gix_odb::Store::at_opts(
                folder.clone(),
                hash,
                &mut std::iter::empty(),
                Default::default(),
            );
            stores.push(Arc::new(store.on_file("read the git objects in", &folder)?));
            let lenders =
                gix_odb::alternate::resolve(folder.clone(), Path::new("")).unwrap_or_default();
            let borrowers = lenders.iter().filter(|it| it.join("info/alternates").exists());
            for lender in borrowers.filter_map(|it| it.canonicalize().ok()) {
                folders.extend((!folders.contains(&lender)).then_some(lender));
            }
        }
        Ok(Self(stores))
    }
}

/// Whether `id` is the hash of this object. A damaged object may still decompress.
fn is_named(id: &Id, kind: Kind, bytes: &[u8]) -> bool {
    fn hashes_to<H: Digest>(id: &Id, header: &str, bytes: &[u8]) -> bool {
        H::new().chain_update(header).chain_update(bytes).finalize()[..] == *id.as_bytes()
    }
    let header = format!("{kind} {}\0", bytes.len());
    match id.kind() {
        HashKind::Sha256 => hashes_to::<sha2::Sha256>(id, &header, bytes),
        _ => hashes_to::<sha1::Sha1>(id, &header, bytes),
    }
}

pub struct Objects {
    handles: Vec<gix_odb::HandleArc>,
    stores: Vec<Arc<gix_odb::Store>>,
    pub(super) hash: HashKind,
    pub(super) is_shallow: bool,
    /// Objects that were missing and were skipped, so the result may change once they are
    /// available.
    pub overlooked: Vec<Id>,
    pub(super) last_diffed: Option<(Id, Vec<u8>)>,
    /// The most recently read commits and trees. Each is usually read twice: once for the commit
    /// itself, and once when that commit is another's parent.
    recent: VecDeque<(Id, Kind, Vec<u8>)>,
}

impl Objects {
    pub(super) fn new<'a>(
        databases: impl Iterator<Item = &'a Database>,
        hash: HashKind,
        is_shallow: bool,
    ) -> Self {
        let handle = |store: &Arc<gix_odb::Store>| {
            let mut handle = store.to_cache_arc();
            // Otherwise each missing object makes gix list the packs again.
            handle.refresh_never();
            handle.with_pack_cache(|| {
                Box::new(gix_pack::cache::lru::MemoryCappedHashmap::new(DELTA_CACHE_BYTES))
            })
        };
        let stores: Vec<_> = databases.flat_map(|it| it.0.clone()).collect();
        Self {
            handles: stores.iter().map(handle).collect(),
            stores,
            hash,
            is_shallow,
            overlooked: Vec::new(),
            last_diffed: None,
            recent: VecDeque::new(),
        }
    }

    pub fn has(&self, id: &Id) -> bool {
        id.kind() == self.hash && self.handles.iter().any(|handle| handle.exists(id))
    }

    /// Like `has`, but also looks in packs that were added after the repository was opened.
    pub fn has_now(&self, id: &Id) -> bool {
        id.kind() == self.hash && self.fresh_handles().any(|handle| handle.exists(id))
    }

    /// Handles that rescan the packs when an object is not found, since `git gc` may have moved it.
    fn fresh_handles(&self) -> impl Iterator<Item = gix_odb::HandleArc> {
        self.stores.iter().map(|it| it.to_cache_arc())
    }

    /// Whether the object exists and is undamaged.
    pub fn can_read(&mut self, id: &Id) -> bool {
        self.find(id).is_ok()
    }

    pub fn blob(&mut self, id: &Id) -> Result<Vec<u8>, Fault> {
        self.read(id, Kind::Blob)
    }

    /// Reads an optional blob. `None` if it is too large or missing; a missing blob is added to
    /// `overlooked`.
    pub fn blob_if_any(&mut self, id: &Id) -> Result<Option<Vec<u8>>, Fault> {
        match self.blob(id) {
            Err(Fault::Missing(ids)) => self.overlooked.extend(ids),
            Err(Fault::TooLarge(_)) => {}
            blob => return blob.map(Some),
        }
        Ok(None)
    }

    pub(super) fn find(&mut self, id: &Id) -> Result<(Kind, Vec<u8>), Fault> {
        if let Some((_, kind, bytes)) = self.recent.iter().find(|it| it.0 == *id) {
            return Ok((*kind, bytes.clone()));
        }
        let (kind, bytes) = self.unpack(id)?;
        if kind != Kind::Blob && bytes.len() <= MAX_RECENT_BYTES {
            self.recent.truncate(RECENT_OBJECTS - 1);
            self.recent.push_front((*id, kind, bytes.clone()));
        }
        Ok((kind, bytes))
    }

    fn unpack(&self, id: &Id) -> Result<(Kind, Vec<u8>), Fault> {
        if id.kind() == self.hash && id.is_empty_tree() {
            return Ok((Kind::Tree, Vec::new()));
        }
        let unreadable =
            |cause: &dyn fmt::Display| Fault::Unreadable(*id, format!("is damaged: {cause}"));
        let find_in = |handle: &gix_odb::HandleArc| {
            let mut bytes = Vec::new();
            let found = handle.try_find(id, &mut bytes).map_err(|cause| unreadable(&cause));
            let found =
                found.map(|it| it.map(|(it, pack)| (it.kind, it.data.len(), pack.is_some())));
            Some(found.transpose()?.and_then(|(kind, length, is_packed)| {
                bytes.truncate(length);
                // Like git, rely on zlib's checksum for packed objects and hash only loose ones.
                match is_packed || is_named(id, kind, &bytes) {
                    true => Ok((kind, bytes)),
                    false => Err(unreadable(&"its content has another hash")),
                }
            }))
        };
        if id.kind() != self.hash {
            return Err(Fault::Missing(vec![*id]));
        }
        match self.handles.iter().find_map(find_in) {
            Some(Ok(found)) => Ok(found),
            _ => self
                .fresh_handles()
                .find_map(|it| find_in(&it))
                .unwrap_or(Err(Fault::Missing(vec![*id]))),
        }
    }

    pub(super) fn read(&mut self, id: &Id, expected: Kind) -> Result<Vec<u8>, Fault> {
        if expected == Kind::Blob {
            let header = self.handles.iter().find_map(|handle| handle.try_header(id).ok()?);
            if header.is_some_and(|it| it.size > MAX_OBJECT_MIB << 20) {
                return Err(Fault::TooLarge(format!("the file {id} is over {MAX_OBJECT_MIB} MiB")));
            }
        }
        match self.find(id)? {
            (kind, bytes) if kind == expected => Ok(bytes),
            (kind, _) => Err(Fault::Unreadable(*id, format!("is a {kind}, not a {expected}"))),
        }
    }
}
