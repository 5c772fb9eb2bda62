//! Stores the public output files of pins, each named by its sha256. A plain push sends only these
//! and the pin files.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::Store;
use super::durable::write_durably_with;
use super::files::sha256_file;
use oraclebuild_core::error::{OnFile, Result};
use oraclebuild_core::table::Digest;

pub(super) const FOLDER: &str = "pinned-outputs";

impl Store {
    /// The path of the stored file with this sha256, if it exists and is undamaged.
    pub fn output(&self, hash: &Digest) -> Option<PathBuf> {
        let mut paths = self.folders().into_iter().map(|it| it.join(FOLDER).join(hash.to_string()));
        paths.find(|it| sha256_file(it).is_ok_and(|found| found == hash.to_string()))
    }

    /// Stores a copy of `file`. `hash` must be its sha256.
    pub fn keep_output(&self, hash: &Digest, file: &Path) -> Result<()> {
        let path = self.data().join(FOLDER).join(hash.to_string());
        if self.output(hash).is_some() && path.exists() {
            return Ok(());
        }
        let copy = |out: &mut File| {
            File::open(file).and_then(|mut it| io::copy(&mut it, out)).on_file("copy", file)
        };
        write_durably_with(&path, copy).map(drop)
    }
}
