//! The store has two parts. The cache holds what can be built again. The project's data holds what
//! cannot: records of paid answers, and what pins need. The store does not interpret the bytes.

mod accounts;
mod adoption;
mod blobs;
mod compression;
mod database;
mod durable;
mod files;
mod index;
mod jobs;
mod loose;
mod objects;
mod outputs;
mod projects;
mod records;
mod remote;
mod roots;
mod segments;
mod upkeep;

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use tempfile::TempDir;

pub use accounts::{Holder, Spent};
pub use blobs::{BlobWriter, Member};
pub use compression::{compress, decompress};
pub use durable::{write_durably, write_durably_with};
pub use files::{hash_file, sha256_file};
pub use index::Extent;
pub use jobs::Listed;
pub use objects::damaged;
pub use projects::{ProjectData, STATE_FOLDER, create_state_folder};
pub use records::{Deposit, Record};
pub use remote::Remote;
pub use roots::Root;
pub use upkeep::{Amount, CacheFolder, Contents};

use database::Database;
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::table::Digest;
use segments::{SegmentFiles, Segments};

const USUAL_CACHE: &str = "cache";
/// A `.gitignore` that lists only the cache's files, for a folder that also holds the user's.
const IGNORED_AMONG_OTHERS: &str =
    "/index.sqlite*\n/records.sqlite*\n/build.lock\n/objects/??/\n/trial/\n/ledgers/\n/outdated/\n";

/// Where a project's cache and data are stored.
#[derive(Clone)]
pub struct Layout {
    /// The folder of the pipeline file.
    pub project: PathBuf,
    /// The folder given with `--cache`, which then holds both the cache and the project's data.
    pub cache: Option<PathBuf>,
    /// Identifies this build of the program. Only the build that wrote a derived entry reads it.
    pub build_id: &'static str,
}

impl Layout {
    pub fn cache(&self) -> PathBuf {
        self.cache.clone().unwrap_or_else(|| self.project.join(USUAL_CACHE))
    }

    /// Whether the default cache holds answers or pins, as it did in the first release.
    pub fn has_data_in_cache(&self) -> bool {
        let has = |name: &str| self.cache().join(name).exists();
        self.cache.is_none()
            && (has(records::SCHEMA.file) || has("pins") && has(index::SCHEMA.file))
    }

    /// Whether anything has been stored.
    pub fn exists(&self) -> bool {
        let cache = self.cache();
        [index::SCHEMA.file, records::SCHEMA.file, "objects"]
            .iter()
            .any(|it| cache.join(it).exists())
            || self.cache.is_none() && ProjectData::find(&real(&self.project)).is_some()
    }
}

pub struct Store {
    /// Its paths have symlinks and `..` resolved.
    layout: Layout,
    /// Where the cache is written: its folder, or a temporary one if that is read-only.
    root: PathBuf,
    index: Database,
    segments: Box<dyn Segments>,
    known_places: Mutex<HashMap<Digest, segments::Place>>,
    records: OnceLock<Result<Database>>,
    /// The project's data folder. `found_data` only looks it up; `claimed_data` may create it.
    found_data: OnceLock<Option<PathBuf>>,
    claimed_data: OnceLock<Result<PathBuf>>,
    stand_in: Option<TempDir>,
}

/// Makes a path absolute, and resolves symlinks in the part of it that exists.
fn real(path: &Path) -> PathBuf {
    let whole = std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.into());
    let resolved = |start: &Path| {
        let rest = whole.strip_prefix(start).ok()?;
        Some(start.canonicalize().ok()?.components().chain(rest.components()).collect())
    };
    whole.ancestors().find_map(resolved).unwrap_or(whole)
}

/// Whether `name` is exactly `digits` lowercase hex digits, like the store's own file names.
pub fn is_hex(name: &str, digits: usize) -> bool {
    name.len() == digits && name.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}

impl Store {
    pub fn open(layout: &Layout) -> Result<Self> {
        let root =
            std::path::absolute(layout.cache()).on_file("find the cache", &layout.cache())?;
        let (ignore, is_new) = (root.join(".gitignore"), !root.join(index::SCHEMA.file).exists());
        if root.read_dir().map_or(true, |mut it| it.next().is_none()) {
            fs::create_dir_all(&root).on_file("create the cache", &root)?;
            fs::write(&ignore, "").on_file("write to", &root)?;
        }
        // The cache holds private columns, which must not be committed by accident.
        match ignore.metadata() {
            Ok(file) if file.len() == 0 && is_new => fs::write(&ignore, "*\n"),
            Err(_) if is_new => fs::write(&ignore, IGNORED_AMONG_OTHERS),
            _ => Ok(()),
        }
        .on_file("write to", &root)?;
        Self::at(root, layout, None)
    }

    /// Opens the store for a command that only reads. If the cache is not writable, it uses
    /// temporary copies of the databases.
    pub fn open_to_read(layout: &Layout) -> Result<Self> {
        let cache = layout.cache();
        let index = cache.join(index::SCHEMA.file);
        let is_writable = || {
            tempfile::tempfile_in(&cache).is_ok()
                && File::options().append(true).open(&index).is_ok()
        };
        if !index.exists() || is_writable() {
            return Self::open(layout);
        }
        let stand_in = tempfile::tempdir().on_file("write to", &std::env::temp_dir())?;
        let data =
            layout.cache.is_none().then(|| ProjectData::find(&real(&layout.project))).flatten();
        database::copy(&cache, stand_in.path(), &index::SCHEMA)?;
        database::copy(
            data.as_ref().map_or(&cache, |it| &it.path),
            stand_in.path(),
            &records::SCHEMA,
        )?;
        Self::at(stand_in.path().into(), layout, Some(stand_in))
    }

    fn at(root: PathBuf, layout: &Layout, stand_in: Option<TempDir>) -> Result<Self> {
        let store = Self {
            layout: Layout {
                project: real(&layout.project),
                cache: layout.cache.as_deref().map(real),
                ..*layout
            },
            index: Database::open(&root, &index::SCHEMA)?,
            segments: Box::new(SegmentFiles::new(
                &root,
                stand_in.as_ref().map(|_| layout.cache()).as_deref(),
            )),
            known_places: Mutex::default(),
            records: OnceLock::new(),
            found_data: OnceLock::new(),
            claimed_data: OnceLock::new(),
            stand_in,
            root,
        };
        fs::create_dir_all(store.scratch()).on_file("write to", &store.root)?;
        Ok(store)
    }

    /// A store whose index and objects are in memory. The folder holds only its lock and scratch
    /// files.
    #[cfg(test)]
    pub(crate) fn in_memory(folder: &Path) -> Result<Self> {
        let layout = Layout {
            project: folder.into(),
            cache: Some(folder.join(USUAL_CACHE)),
            build_id: "test",
        };
        let (index, segments) =
            (Database::in_memory(&index::SCHEMA)?, Box::<segments::MemorySegments>::default());
        Ok(Self { index, segments, ..Self::open(&layout)? })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A folder on the cache's disk for unfinished files.
    pub fn scratch(&self) -> PathBuf {
        self.root.join("unfinished")
    }

    /// A folder for small files that should outlast the cache.
    pub fn state_folder(&self) -> PathBuf {
        self.layout.cache.clone().unwrap_or_else(|| self.layout.project.join(STATE_FOLDER))
    }

    /// A folder within the state folder, made if need be.
    pub fn create_in_state(&self, name: &str) -> Result<PathBuf> {
        if self.layout.cache.is_none() {
            create_state_folder(&self.state_folder())?;
        }
        let folder = self.state_folder().join(name);
        fs::create_dir_all(&folder).on_file("create", &folder).map(|()| folder)
    }

    pub fn is_read_only(&self) -> bool {
        self.stand_in.is_some()
    }

    /// The folder that stored paths are relative to. It moves with the project and its cache.
    fn base(&self) -> &Path {
        self.layout.cache.as_deref().and_then(Path::parent).unwrap_or(&self.layout.project)
    }

    /// A name for a file or folder that stays valid when the project is moved.
    pub fn name_of(&self, path: &Path) -> String {
        let path = real(path);
        path.strip_prefix(self.base()).unwrap_or(&path).display().to_string()
    }

    pub fn path_named(&self, name: &str) -> PathBuf {
        self.base().join(name)
    }

    /// The project's data outside the cache, made if need be.
    fn claim_data(&self) -> Result<&Path> {
        let claim =
            || ProjectData::claim(&self.layout.project, adoption::copy_data).map(|it| it.path);
        self.claimed_data.get_or_init(claim).as_deref().map_err(Error::clone)
    }

    /// Where to write what cannot be built again. Without a data folder this is the cache, which is
    /// good enough for data that a remote also has.
    pub fn data(&self) -> &Path {
        let is_apart = self.layout.cache.is_none() && !self.is_read_only();
        is_apart.then(|| self.claim_data().ok()).flatten().unwrap_or(&self.root)
    }

    /// Every folder that may hold objects or pins, the cache first.
    fn folders(&self) -> Vec<PathBuf> {
        let find = || {
            self.layout
                .cache
                .is_none()
                .then(|| ProjectData::find(&self.layout.project))?
                .map(|it| it.path)
        };
        let claimed = self.claimed_data.get().and_then(|it| it.clone().ok());
        let data = claimed.or_else(|| self.found_data.get_or_init(find).clone());
        let read_only = self.is_read_only().then(|| self.layout.cache());
        [self.root.clone()].into_iter().chain(read_only).chain(data).collect()
    }

    /// The folders that this project may delete from. A copied project first gets its own data
    /// folder.
    fn own_folders(&self) -> Vec<PathBuf> {
        let has_data = self.folders().len() > 1;
        let data = has_data.then(|| self.data().to_owned()).filter(|it| *it != self.root);
        [self.root.clone()].into_iter().chain(data).collect()
    }

    /// Fails unless there is a data folder that outlasts the cache, or the user gave `--cache`.
    pub fn check_can_keep(&self) -> Result<()> {
        let claimed = self.layout.cache.is_none().then(|| self.claim_data()).transpose();
        claimed.map(drop).map_err(|cause| {
            Error::usage(format!(
                "there is no data folder in which to keep paid answers and pins: {cause}"
            ))
            .hint("set XDG_DATA_HOME, or keep everything in one folder with --cache DIR")
        })
    }

    /// Takes the build lock, or returns `None` if another process holds it. The lock is released
    /// when the returned file is dropped or the process ends.
    pub fn try_lock(&self) -> Result<Option<File>> {
        let path = self.root.join("build.lock");
        let file =
            File::options().append(true).create(true).open(&path).on_file("create", &path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked.on_file("lock", &path)?,
        }
        // Any temporary file that is here now was left by a build that was killed.
        let scratch = self.scratch();
        for entry in scratch.read_dir().into_iter().flatten().flatten() {
            if upkeep::is_temporary(&entry.file_name().to_string_lossy()) {
                fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())).ok();
            }
        }
        fs::create_dir_all(&scratch).on_file("create", &scratch)?;
        Ok(Some(file))
    }
}
