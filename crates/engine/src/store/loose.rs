//! Loose objects, stored one per file. Pins store their objects this way because they must outlast
//! the index. In a cache of format 1, all objects are loose.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::compression::{compress, decompress};
use oraclebuild_core::error::{OnFile, Result};
use oraclebuild_core::table::Digest;

pub(super) fn path_in(folder: &Path, digest: &Digest) -> PathBuf {
    let name = digest.to_string();
    folder.join("objects").join(&name[..2]).join(&name[2..])
}

/// `None` if the object is missing or damaged.
pub(super) fn read(folder: &Path, digest: &Digest) -> Result<Option<Vec<u8>>> {
    let path = path_in(folder, digest);
    match fs::read(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        read => Ok(verified(&read.on_file("read", &path)?, digest)),
    }
}

/// The uncompressed bytes, if they have this digest.
pub(super) fn verified(compressed: &[u8], digest: &Digest) -> Option<Vec<u8>> {
    decompress(compressed).filter(|bytes| Digest::of(bytes) == *digest)
}

pub(super) fn write(folder: &Path, digest: &Digest, bytes: &[u8]) -> Result<()> {
    let path = path_in(folder, digest);
    let write = || {
        // The default mode lets only the owner read, which would break a shared cache.
        let mut file = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(folder)?;
        file.write_all(&compress(bytes)?)?;
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        file.persist(&path).map(drop).map_err(io::Error::from)
    };
    write().on_file("write", &path)
}
