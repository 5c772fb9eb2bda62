//! Paths written in a pipeline file, and how they are resolved.

use std::path::{Path, PathBuf};

use crate::params;
use oraclebuild_core::error::{Location, Result};

/// A path as it was written, and the folder that it is relative to.
#[derive(Clone)]
pub struct Place {
    pub written: String,
    pub folder: PathBuf,
    pub at: Location,
}

impl Place {
    pub fn path(&self) -> PathBuf {
        params::join(&self.folder, &self.written)
    }
}

pub fn existing(place: &Place) -> Result<PathBuf> {
    let path = place.path();
    if path.exists() {
        return Ok(path);
    }
    let folder = path.parent().filter(|it| it.is_dir()).unwrap_or(Path::new("."));
    let beside = folder.read_dir().into_iter().flatten().flatten();
    let names = beside.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Err(place.at.error(format!("there is no file {}", path.display())).suggest(&name, names))
}
