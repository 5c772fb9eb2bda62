//! Atomic file writes that survive a power cut.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use oraclebuild_core::error::{OnFile, Result};

/// Writes the file atomically, and syncs it to disk before returning.
pub fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    write_durably_with(path, |file| file.write_all(bytes).on_file("write", path))
}

pub fn write_durably_with<T>(path: &Path, write: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
    let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    let mode = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let mut file = fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().permissions(mode).tempfile_in(folder))
        .on_file("write", path)?;
    let written = write(file.as_file_mut())?;
    let finish = || {
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    finish().on_file("write", path).map(|()| written)
}
