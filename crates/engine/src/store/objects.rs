//! Objects: zstd files named by the digest of their uncompressed bytes.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Store;
use super::compression::{compress, decompress};
use oraclebuild_core::error::{Error, Kind, OnFile, Result};
use oraclebuild_core::table::Digest;

pub(super) fn object_in(folder: &Path, digest: &Digest) -> PathBuf {
    let name = digest.to_string();
    folder.join("objects").join(&name[..2]).join(&name[2..])
}

fn read_object(folder: &Path, digest: &Digest) -> Result<Vec<u8>> {
    let path = object_in(folder, digest);
    let compressed = match fs::read(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Err(damaged(digest)),
        read => read.on_file("read", &path)?,
    };
    (decompress(&compressed).filter(|bytes| Digest::of(bytes) == *digest))
        .ok_or_else(|| damaged(digest))
}

impl Store {
    /// Whether it is there, sound or not.
    pub fn has(&self, digest: &Digest) -> bool {
        self.folders().iter().any(|it| object_in(it, digest).exists())
    }

    /// Objects are not synced: one lost to a power cut fails its digest and is built again.
    pub fn put(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        if read_object(&self.root, &digest).is_err() {
            let path = object_in(&self.root, &digest);
            self.write_object(&path, bytes, &self.scratch()).on_file("write", &path)?;
        }
        Ok(digest)
    }

    /// Makes objects outlast the cache and a power cut, which those that can be built again need not.
    pub fn keep<'a>(&self, digests: impl IntoIterator<Item = &'a Digest>) -> Result<()> {
        let (data, mut files) = (self.data(), Vec::new());
        for digest in digests {
            let path = object_in(data, digest);
            if read_object(data, digest).is_err() {
                self.write_object(&path, &self.get(digest)?, data).on_file("write", &path)?;
            }
            files.push(path);
        }
        let folders: HashSet<&Path> =
            files.iter().flat_map(|it| it.ancestors().skip(1).take(3)).collect();
        let mut paths = files.iter().map(PathBuf::as_path).chain(folders);
        paths.try_for_each(|path| {
            fs::File::open(path).and_then(|it| it.sync_all()).on_file("sync", path)
        })
    }

    fn write_object(&self, path: &Path, bytes: &[u8], scratch: &Path) -> io::Result<()> {
        // The default mode is the owner's alone, which a shared cache could not use.
        let mode = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(scratch)?;
        file.write_all(&compress(bytes)?)?;
        if let Err(unplaced) = file.persist(path) {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            unplaced.file.persist(path)?;
        }
        Ok(())
    }

    /// The object's bytes, checked against its digest.
    pub fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        read_object(&self.root, digest).or_else(|error| {
            self.folders()[1..].iter().find_map(|it| read_object(it, digest).ok()).ok_or(error)
        })
    }

    /// Deletes each copy that is damaged, and tells whether there was one.
    pub fn remove_if_damaged(&self, digest: &Digest) -> Result<bool> {
        let mut was_damaged = false;
        for folder in self.own_folders().iter().filter(|it| object_in(it, digest).exists()) {
            match read_object(folder, digest) {
                Err(error) if error.kind == Kind::Damaged => was_damaged = true,
                read => {
                    read?;
                    continue;
                }
            }
            super::upkeep::remove_if_there(&object_in(folder, digest))?;
        }
        Ok(was_damaged)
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
