//! Reads zip files. Many threads can read members of one archive at once.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use zip::ZipArchive;

use crate::error::{OnFile, Result};

/// An independent read position in a shared file.
#[derive(Clone)]
struct Cursor {
    file: Arc<File>,
    at: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.at).inspect(|count| self.at += *count as u64)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::Current(by) => self.at.checked_add_signed(by),
            SeekFrom::End(by) => self.file.metadata()?.len().checked_add_signed(by),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}

/// An open zip file. Cloning it is cheap.
#[derive(Clone)]
pub struct Archive(ZipArchive<Cursor>);

pub fn has_extension(name: &Path, extension: &str) -> bool {
    name.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension))
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let file = Arc::new(File::open(path).on_file("read", path)?);
        let archive = ZipArchive::new(Cursor { file, at: 0 }).on_file("read the zip file", path);
        archive.map(Self).map_err(|error| error.hint("download it again"))
    }

    /// The index and name of each member with this extension, excluding hidden files.
    pub fn members(&self, extension: &str) -> Vec<(usize, String)> {
        let named = (0..self.0.len())
            .filter_map(|at| Some((at, self.0.name_for_index(at)?.ok()?.to_string())));
        let is_hidden = |name: &str| name.rsplit('/').next().is_some_and(|it| it.starts_with('.'));
        named
            .filter(|(_, name)| has_extension(name.as_ref(), extension) && !is_hidden(name))
            .collect()
    }

    pub fn text(&mut self, member: usize, max_mib: u64) -> Result<String, String> {
        bounded_text(self.0.by_index(member).map_err(|cause| cause.to_string())?, max_mib)
    }
}

pub fn bounded_text(source: impl Read, max_mib: u64) -> Result<String, String> {
    // Preallocate, because decompressing into a small buffer is slow.
    let mut bytes = Vec::with_capacity(8 << 10);
    source.take((max_mib << 20) + 1).read_to_end(&mut bytes).map_err(|cause| cause.to_string())?;
    if bytes.len() as u64 > max_mib << 20 {
        return Err(format!("it is larger than {max_mib} MiB"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
