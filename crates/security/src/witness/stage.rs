//! A temporary folder that holds one side's files. Their names and symlinks are untrusted.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use oraclebuild_core::error::{OnFile, Result, excerpt};

const MAX_MIB: usize = 1024;
/// The least that a file counts towards `MAX_MIB`, even if it is empty.
const BLOCK_BYTES: usize = 4096;

pub enum Entry<'a> {
    File(&'a [u8]),
    Program(&'a [u8]),
    Link(&'a [u8]),
}

pub struct Stage {
    folder: TempDir,
    bytes: usize,
}

/// Creates a file with exactly `mode`, ignoring the umask, since the sandbox may run as another
/// user.
fn write_new(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    file.write_all(bytes).and_then(|()| file.set_permissions(Permissions::from_mode(mode)))
}

/// Creates the folder if it is missing. Fails on a symlink, even one that points to a folder.
fn ensure_folder(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => Ok(()),
        _ => fs::create_dir(path)
            .and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o755))),
    }
}

impl Stage {
    pub fn new(scratch: &Path) -> Result<Self> {
        let folder = std::path::absolute(scratch)
            .and_then(tempfile::tempdir_in)
            .on_file("write to", scratch)?;
        let stage = Self { folder, bytes: 0 };
        ensure_folder(&stage.input()).on_file("write to", scratch)?;
        for (name, text) in ETC_FILES {
            write_new(&stage.beside(name), text.as_bytes(), 0o644).on_file("write to", scratch)?;
        }
        Ok(stage)
    }

    pub(super) fn input(&self) -> PathBuf {
        self.beside("input")
    }

    pub(super) fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Adds a file or symlink. The inner error means a bad entry, and the outer one a local I/O
    /// failure.
    pub fn add(&mut self, path: &[u8], entry: &Entry<'_>) -> Result<Result<(), String>> {
        let refusal = |cause: &str| {
            Ok(Err(format!("{} {cause}", excerpt(&String::from_utf8_lossy(path), 100))))
        };
        let (Entry::File(bytes) | Entry::Program(bytes) | Entry::Link(bytes)) = entry;
        self.bytes += bytes.len().max(BLOCK_BYTES);
        if self.bytes > MAX_MIB << 20 {
            return Ok(Err(format!("the files are over {MAX_MIB} MiB")));
        }
        let names: Vec<&[u8]> = path.split(|it| *it == b'/').collect();
        if names.iter().any(|it| matches!(*it, b"" | b"." | b"..")) {
            return refusal("is not a path within the project");
        }
        let mut place = self.input();
        let entered = names.iter().try_for_each(|name| {
            ensure_folder(&place).map(|()| place.push(OsStr::from_bytes(name)))
        });
        let written = entered.and_then(|()| match entry {
            Entry::File(_) => write_new(&place, bytes, 0o644),
            Entry::Program(_) => write_new(&place, bytes, 0o755),
            Entry::Link(_) => symlink(OsStr::from_bytes(bytes), &place),
        });
        match written.as_ref().map_err(io::Error::kind) {
            Err(ErrorKind::AlreadyExists) => refusal("clashes with another file or a link"),
            Err(ErrorKind::InvalidInput | ErrorKind::InvalidFilename | ErrorKind::NotFound) => {
                refusal("cannot be a file's name or a link's target here")
            }
            _ => written.on_file("write", &place).map(Ok),
        }
    }
}

/// Minimal `/etc` files for the sandbox. The host's own would reveal its user names.
pub const ETC_FILES: [(&str, &str); 3] = [
    ("passwd", "nobody:x:65534:65534::/tmp:/bin/sh\n"),
    ("group", "nogroup:x:65534:\n"),
    ("hosts", "127.0.0.1 localhost sandbox\n"),
];

#[cfg(test)]
mod tests {
    use super::{Entry, Stage};

    #[test]
    fn no_name_or_link_leads_out_of_the_stage() {
        let outside = tempfile::tempdir().unwrap();
        let mut stage = Stage::new(outside.path()).unwrap();
        let target = outside.path().as_os_str().as_encoded_bytes();
        stage.add(b"a/link", &Entry::Link(target)).unwrap().unwrap();
        stage.add(b"dangling", &Entry::Link(&[target, b"/canary"].concat())).unwrap().unwrap();
        for path in [
            &b"../../canary"[..],
            b"a/link/canary",
            b"dangling",
            &[target, b"/canary"].concat(),
            b"a\0",
        ] {
            assert!(stage.add(path, &Entry::File(b"")).unwrap().is_err());
        }
        assert!(!outside.path().join("canary").exists());
    }
}
