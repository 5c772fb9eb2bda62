//! Objects: zstd files named by the digest of their uncompressed bytes.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Store;
use super::compression::{compress, decompress};
use crate::error::{Error, Kind, OnFile, Result};
use crate::table::Digest;

impl Store {
    pub(super) fn object_path(&self, digest: &Digest) -> PathBuf {
        let name = digest.to_string();
        self.root.join("objects").join(&name[..2]).join(&name[2..])
    }

    /// Whether it is there, sound or not.
    pub fn has(&self, digest: &Digest) -> bool {
        self.object_path(digest).exists()
    }

    /// Objects are not synced: one lost to a power cut fails its digest and is built again.
    pub fn put(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        if self.get(&digest).is_err() {
            let path = self.object_path(&digest);
            self.write_object(&path, bytes).on_file("write", &path)?;
        }
        Ok(digest)
    }

    fn write_object(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        // The default mode is the owner's alone, which a shared cache could not use.
        let mode = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(self.scratch())?;
        file.write_all(&compress(bytes)?)?;
        if let Err(unplaced) = file.persist(path) {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            unplaced.file.persist(path)?;
        }
        Ok(())
    }

    /// The object's bytes, checked against its digest.
    pub fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        let path = self.object_path(digest);
        let compressed = match fs::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Err(damaged(digest)),
            read => read.on_file("read", &path)?,
        };
        (decompress(&compressed).filter(|bytes| Digest::of(bytes) == *digest))
            .ok_or_else(|| damaged(digest))
    }

    /// An object as `decode` reads it.
    pub fn load<T>(&self, digest: &Digest, decode: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
        decode(&self.get(digest)?).ok_or_else(|| damaged(digest))
    }
}

pub fn damaged(digest: &Digest) -> Error {
    Error::new(Kind::Damaged, format!("the cached object {digest} is missing or damaged"))
        .hint("`oraclebuild run --recheck` builds it again")
}
