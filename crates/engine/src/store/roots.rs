//! The store's copies of pins, which are the roots for `gc`. They are kept in the project's data,
//! so that neither deleting a pin's file nor another project's `gc` breaks a pin.

use std::fs;
use std::path::{Path, PathBuf};

use super::durable::write_durably;
use super::files::remove_if_there;
use super::{Store, is_hex};
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::table::Digest;

const WHOLE: &str = "pins";
const OUTPUTS_ONLY: &str = "pins/outputs-only";
const HASH_DIGITS: usize = 16;

pub struct Root {
    pub name: String,
    pub bytes: Vec<u8>,
    /// False if the store has only ever had the pin's output files, and not its tables.
    pub is_whole: bool,
}

struct RootFile {
    name: String,
    path: PathBuf,
    is_whole: bool,
}

fn file_name(name: &str, bytes: &[u8]) -> String {
    format!("{name}.{}.json", &Digest::of(bytes).to_string()[..HASH_DIGITS])
}

fn root_files(folders: &[PathBuf]) -> Vec<RootFile> {
    let mut files = Vec::new();
    for (folder, (kind, is_whole)) in
        folders.iter().flat_map(|it| [(WHOLE, true), (OUTPUTS_ONLY, false)].map(|kind| (it, kind)))
    {
        let named = |path: PathBuf| {
            let (name, hash) =
                path.file_name()?.to_str()?.strip_suffix(".json")?.rsplit_once('.')?;
            let name = is_hex(hash, HASH_DIGITS).then(|| name.into())?;
            Some(RootFile { name, path, is_whole })
        };
        files.extend(
            folder
                .join(kind)
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|it| named(it.path())),
        );
    }
    files
}

impl RootFile {
    /// `None` if it is damaged.
    fn read(&self) -> Result<Option<Root>> {
        let bytes = fs::read(&self.path).on_file("read", &self.path)?;
        let is_sound = self.path.ends_with(file_name(&self.name, &bytes));
        Ok(is_sound.then(|| Root { name: self.name.clone(), bytes, is_whole: self.is_whole }))
    }
}

impl Store {
    pub fn add_root(&self, Root { name, bytes, is_whole }: &Root) -> Result<()> {
        let path = |kind: &str| self.data().join(kind).join(file_name(name, bytes));
        let is_there = |path: &Path| fs::read(path).is_ok_and(|it| it == *bytes);
        let place = path(if *is_whole || path(WHOLE).exists() { WHOLE } else { OUTPUTS_ONLY });
        if !is_there(&place) {
            write_durably(&place, bytes)?;
        }
        if *is_whole { remove_if_there(&path(OUTPUTS_ONLY)) } else { Ok(()) }
    }

    /// Whether just the output files of the pin with these bytes were pulled.
    pub fn has_only_outputs_of(&self, bytes: &[u8]) -> bool {
        let mut files = root_files(&self.folders());
        files.retain(|it| it.path.ends_with(file_name(&it.name, bytes)));
        !files.is_empty() && files.iter().all(|it| !it.is_whole)
    }

    /// The pins that are in the cache but not yet in the project's data folder.
    pub fn roots_to_keep(&self) -> Result<Vec<Root>> {
        let mut files = root_files(std::slice::from_ref(&self.root));
        files.retain(|it| {
            !self.data().join(it.path.strip_prefix(&self.root).unwrap_or(&it.path)).exists()
        });
        files.iter().filter_map(|it| it.read().transpose()).collect()
    }

    /// Deletes the cache's copies of pins, so that they are not copied to the data folder again.
    pub(super) fn remove_cached_roots(&self) -> Result<()> {
        root_files(std::slice::from_ref(&self.root))
            .iter()
            .try_for_each(|it| remove_if_there(&it.path))
    }

    /// Returns the names of the removed pins.
    pub fn remove_damaged_roots(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for file in root_files(&self.own_folders()) {
            if file.read()?.is_none() {
                remove_if_there(&file.path)?;
                names.push(file.name);
            }
        }
        Ok(names)
    }

    pub fn roots(&self) -> Result<Vec<Root>> {
        let read = |file: &RootFile| {
            file.read()?.ok_or_else(|| {
                Error::failed(format!("{} is damaged", file.path.display())).hint("run `fsck`")
            })
        };
        let mut roots = root_files(&self.folders()).iter().map(read).collect::<Result<Vec<_>>>()?;
        roots.sort_by(|a, b| (&a.name, &a.bytes, b.is_whole).cmp(&(&b.name, &b.bytes, a.is_whole)));
        roots.dedup_by(|a, b| (&a.name, &a.bytes) == (&b.name, &b.bytes));
        Ok(roots)
    }

    pub fn remove_roots(&self, name: &str) -> Result<()> {
        root_files(&self.own_folders())
            .iter()
            .filter(|it| it.name == name)
            .try_for_each(|it| remove_if_there(&it.path))
    }
}

impl super::projects::ProjectData {
    pub fn pins(&self) -> usize {
        root_files(std::slice::from_ref(&self.path)).len()
    }
}
