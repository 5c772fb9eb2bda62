//! What `gc`, `fsck` and pins need of the store: lists of what it holds, roots, and dropping.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use walkdir::WalkDir;

use super::Store;
use crate::error::{Error, Kind, OnFile, Result};
use crate::table::Digest;

#[derive(Default, Serialize)]
pub struct Amount {
    pub count: usize,
    pub bytes: u64,
}

impl Amount {
    pub fn add(&mut self, bytes: u64) {
        (self.count, self.bytes) = (self.count + 1, self.bytes + bytes);
    }
}

/// Each file beneath a folder that need not exist, with its size.
fn files_in(folder: &Path) -> Result<Vec<(PathBuf, u64)>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).into_iter().filter(|_| folder.exists()) {
        let entry = entry.on_file("list", folder)?;
        if entry.file_type().is_file() {
            files.push((entry.path().to_owned(), entry.metadata().on_file("list", folder)?.len()));
        }
    }
    Ok(files)
}

/// The file appears whole, and is on disk when this returns.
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

impl Store {
    /// Each object, and its size on disk.
    pub fn object_list(&self) -> Result<Vec<(Digest, u64)>> {
        let named = |(path, bytes): (PathBuf, u64)| {
            let name =
                format!("{}{}", path.parent()?.file_name()?.to_str()?, path.file_name()?.to_str()?);
            Some((name.try_into().ok()?, bytes))
        };
        Ok(files_in(&self.root.join("objects"))?.into_iter().filter_map(named).collect())
    }

    pub fn remove(&self, digest: &Digest) -> Result<()> {
        let path = self.object_path(digest);
        fs::remove_file(&path)
            .or_else(|it| if it.kind() == ErrorKind::NotFound { Ok(()) } else { Err(it) })
            .on_file("delete", &path)
    }

    /// Makes objects outlast a power cut, which those that can be built again need not.
    pub fn sync<'a>(&self, digests: impl IntoIterator<Item = &'a Digest>) -> Result<()> {
        let files: Vec<PathBuf> = digests.into_iter().map(|it| self.object_path(it)).collect();
        let folders: HashSet<&Path> =
            files.iter().flat_map(|it| it.ancestors().skip(1).take(3)).collect();
        let mut paths = files.iter().map(PathBuf::as_path).chain(folders);
        paths.try_for_each(|path| {
            File::open(path).and_then(|it| it.sync_all()).on_file("sync", path)
        })
    }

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

    pub fn last_builds(&self) -> Result<Vec<Digest>> {
        self.index.with(|db| {
            db.prepare("SELECT manifest FROM builds")?
                .query_map([], |row| row.get(0).map(Digest))?
                .collect()
        })
    }

    pub fn retain_results(&self, keep: impl Fn(&[u8]) -> bool) -> Result<()> {
        self.index.with(|db| {
            let db = db.transaction()?;
            let mut lost: Vec<[u8; 32]> = Vec::new();
            for row in db
                .prepare("SELECT key, value FROM results")?
                .query_map([], |row| <([u8; 32], Vec<u8>)>::try_from(row))?
            {
                lost.extend(Some(row?).filter(|it| !keep(&it.1)).map(|it| it.0));
            }
            lost.iter().try_for_each(|key| {
                db.prepare_cached("DELETE FROM results WHERE key = ?")?.execute([key]).map(drop)
            })?;
            db.commit()
        })
    }

    pub fn packs(&self) -> Result<Vec<Digest>> {
        self.index.with(|db| {
            db.prepare("SELECT DISTINCT pack FROM packed")?
                .query_map([], |row| row.get(0).map(Digest))?
                .collect()
        })
    }

    pub fn retain_packed(&self, keep: impl Fn(&Digest) -> bool) -> Result<()> {
        let lost: Vec<String> =
            self.packs()?.iter().filter(|it| !keep(it)).map(|it| format!("x'{it}'")).collect();
        self.index.with(|db| {
            db.execute(&format!("DELETE FROM packed WHERE pack IN ({})", lost.join(",")), [])
                .map(drop)
        })
    }

    /// Adds up the files in one of the cache's folders, and deletes them if `is_real`.
    pub fn drop_folder(&self, name: &str, is_real: bool, amount: &mut Amount) -> Result<()> {
        let folder = self.root.join(name);
        files_in(&folder)?.iter().for_each(|it| amount.add(it.1));
        if is_real && folder.exists() {
            // Half a folder would pass for a whole one.
            let aside = self.scratch().join(name);
            fs::rename(&folder, &aside)
                .and_then(|()| fs::remove_dir_all(&aside))
                .on_file("delete", &folder)?;
        }
        Ok(())
    }

    /// Empties a damaged index, and says whether it did. Damaged records are an error.
    pub fn check_databases(&self) -> Result<bool> {
        self.records()?.check()?;
        match self.index.check() {
            Err(error) if error.kind == Kind::Damaged => Ok(true),
            checked => checked.map(|()| false),
        }
    }

    pub fn compact(&self) -> Result<()> {
        self.index.with(|db| db.execute_batch("VACUUM"))
    }
}
