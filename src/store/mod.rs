//! The cache folder: objects by digest, an index of what was built, and the records of what was
//! paid for. It holds bytes and does not know what they mean.

mod compression;
mod database;
mod durable;
mod files;
mod index;
mod jobs;
mod objects;
mod packed;
mod records;
mod remote;
mod roots;
mod upkeep;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use compression::{compress, decompress};
pub use durable::{write_durably, write_durably_with};
pub use files::{Stamp, hash_file, sha256_file};
pub use index::Extent;
pub use jobs::Listed;
pub use objects::damaged;
pub use packed::{Member, Packer};
pub use records::{Deposit, Record};
pub use remote::Remote;
pub use upkeep::Amount;

use crate::error::{OnFile, Result};
use database::Database;

pub struct Store {
    root: PathBuf,
    index: Database,
    records: OnceLock<Result<Database>>,
}

impl Store {
    pub fn exists(root: &Path) -> bool {
        root.join(index::LAYOUT.file).exists()
    }

    pub fn open(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root).on_file("find the cache", root)?;
        if root.read_dir().map_or(true, |mut it| it.next().is_none()) {
            fs::create_dir_all(&root).on_file("create the cache", &root)?;
            fs::write(root.join(".gitignore"), "").on_file("write to", &root)?;
        }
        // The cache holds private columns, which must not be committed by accident.
        if root.join(".gitignore").metadata().is_ok_and(|it| it.len() == 0) {
            fs::write(root.join(".gitignore"), "*\n").on_file("write to", &root)?;
        }
        let index = Database::open(&root, &index::LAYOUT)?;
        let store = Self { index, records: OnceLock::new(), root };
        fs::create_dir_all(store.scratch()).on_file("write to", &store.root)?;
        Ok(store)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A folder on the cache's disk for unfinished files.
    pub fn scratch(&self) -> PathBuf {
        self.root.join("unfinished")
    }

    /// Takes the lock that lets one build at a time write, unless another process holds it.
    /// The lock ends with the returned file, or with the process.
    pub fn try_lock(&self) -> Result<Option<File>> {
        let path = self.root.join("build.lock");
        let file = File::create(&path).on_file("create", &path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked.on_file("lock", &path)?,
        }
        // Whatever is here now was left by a build that was killed.
        let scratch = self.scratch();
        if !scratch.read_dir().is_ok_and(|mut it| it.next().is_none()) {
            fs::remove_dir_all(&scratch).ok();
        }
        fs::create_dir_all(&scratch).on_file("create", &scratch)?;
        Ok(Some(file))
    }
}
