//! The cache's copies of pins, which `gc` keeps whole.

use std::fs;
use std::path::{Path, PathBuf};

use super::Store;
use super::upkeep::files_in;
use super::write_durably;
use crate::error::{Error, OnFile, Result};
use crate::table::Digest;

impl Store {
    /// Roots lie in the cache, so that no project's `gc` breaks another that shares it.
    pub fn add_root(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.root_path(name, bytes);
        if fs::read(&path).is_ok_and(|it| it == bytes) {
            Ok(())
        } else {
            write_durably(&path, bytes)
        }
    }

    fn root_path(&self, name: &str, bytes: &[u8]) -> PathBuf {
        self.root.join("pins").join(format!("{name}.{}.json", &Digest::of(bytes).to_string()[..16]))
    }

    fn read_root(&self, name: &str, path: &Path) -> Result<Option<Vec<u8>>> {
        Ok(Some(fs::read(path).on_file("read", path)?)
            .filter(|it| self.root_path(name, it) == path))
    }

    /// Gives their names.
    pub fn remove_damaged_roots(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for (name, path) in self.root_files()? {
            if self.read_root(&name, &path)?.is_none() {
                fs::remove_file(&path).on_file("delete", &path)?;
                names.push(name);
            }
        }
        Ok(names)
    }

    fn root_files(&self) -> Result<Vec<(String, PathBuf)>> {
        let named = |(path, _): (PathBuf, u64)| {
            Some((
                path.file_name()?.to_str()?.strip_suffix(".json")?.rsplit_once('.')?.0.into(),
                path.clone(),
            ))
        };
        Ok(files_in(&self.root.join("pins"))?.into_iter().filter_map(named).collect())
    }

    pub fn roots(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let read = |(name, path): (String, PathBuf)| {
            let damaged =
                || Error::failed(format!("{} is damaged", path.display())).hint("run `fsck`");
            self.read_root(&name, &path)?.ok_or_else(damaged).map(|bytes| (name, bytes))
        };
        self.root_files()?.into_iter().map(read).collect()
    }

    pub fn remove_roots(&self, name: &str) -> Result<()> {
        self.root_files()?
            .iter()
            .filter(|it| it.0 == name)
            .try_for_each(|(_, path)| fs::remove_file(path).on_file("delete", path))
    }
}
