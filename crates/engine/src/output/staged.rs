//! Output files that are written in a temporary place, and not yet moved into the output folder.

use std::fs;
use std::path::{Path, PathBuf};

use std::os::unix::fs::PermissionsExt;
use tempfile::{NamedTempFile, TempDir};

use crate::store::{hash_file, write_durably};
use oraclebuild_core::error::{OnFile, Result};
use oraclebuild_core::table::Digest;

pub(super) const UNFINISHED_PREFIX: &str = ".oraclebuild-";

/// The only subfolder of the output folder that may hold private columns.
pub const PRIVATE_FOLDER: &str = "private";

/// Output files that are finished, and not yet in place.
#[derive(Default)]
pub(crate) struct Staged {
    /// In the order in which to put them in place.
    pub files: Vec<StagedFile>,
    /// Destination paths, next to which a killed run may have left temporary files.
    pub places: Vec<PathBuf>,
    pub temporaries: Vec<NamedTempFile>,
    pub folders: Vec<TempDir>,
}

pub(crate) struct StagedFile {
    pub node: String,
    /// Relative to the output folder.
    pub name: String,
    pub digest: Digest,
    /// The temporary file, or `None` if the file in the output folder is already correct.
    pub finished: Option<PathBuf>,
}

impl Staged {
    pub fn add(&mut self, node: &str, name: &Path, digest: Digest, finished: Option<PathBuf>) {
        self.files.push(StagedFile {
            node: node.into(),
            name: name.display().to_string(),
            digest,
            finished,
        });
    }

    pub fn extend(&mut self, more: Self) {
        self.files.extend(more.files);
        self.places.extend(more.places);
        self.temporaries.extend(more.temporaries);
        self.folders.extend(more.folders);
    }

    /// Stages a single file, which `write` fills.
    pub fn of_file(
        node: &str,
        name: &Path,
        out: &Path,
        write: impl FnOnce(&mut fs::File) -> Result<()>,
    ) -> Result<Self> {
        let path = out.join(name);
        if path.is_dir() {
            return Err("it is a folder").on_file("write", &path);
        }
        let folder = path.parent().unwrap_or(out);
        fs::create_dir_all(folder).on_file("create", folder)?;
        if name.starts_with(PRIVATE_FOLDER) {
            let ignore = out.join(PRIVATE_FOLDER).join(".gitignore");
            if !fs::read(&ignore).is_ok_and(|it| it == b"*\n") {
                write_durably(&ignore, b"*\n")?;
            }
        }
        let mut file = (tempfile::Builder::new().prefix(&unfinished_prefix(&path)))
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(folder)
            .on_file("write to", folder)?;
        write(file.as_file_mut())?;
        file.as_file().sync_all().on_file("write", &path)?;
        let mut staged = Self { places: vec![path], ..Self::default() };
        staged.add(node, name, hash_file(file.path())?, Some(file.path().into()));
        staged.temporaries.push(file);
        Ok(staged)
    }
}

pub(crate) fn unfinished_prefix(path: &Path) -> String {
    let name = Digest::of(path.file_name().unwrap_or_default().as_encoded_bytes());
    format!("{UNFINISHED_PREFIX}{:016x}-", name.number())
}

/// Removes the temporary copies of this file or folder that a killed run left behind.
pub(crate) fn remove_unfinished(path: &Path) {
    let prefix = unfinished_prefix(path);
    for entry in path.parent().and_then(|it| it.read_dir().ok()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())).ok();
        }
    }
}
