//! Segments: large append-only files that hold many objects each. The index says where each object
//! lies.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::compression::decompress;
use super::is_hex;
use oraclebuild_core::table::Digest;

/// A segment takes no more objects once it is this large. `gc` rewrites one segment at a time.
const FULL_BYTES: u64 = 64 << 20;
const MAX_OPEN_FILES: usize = 64;

/// Where an object's compressed bytes lie.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place {
    pub segment: i64,
    pub start: u64,
    pub length: u64,
}

/// Each sound zstd frame in a segment's bytes, with the digest of its content.
pub(super) fn objects_in(segment: i64, bytes: &[u8]) -> Vec<(Digest, Place)> {
    const MAGIC: [u8; 4] = zstd::zstd_safe::MAGICNUMBER.to_le_bytes();
    // A damaged frame may seem to reach over sound ones, so the search goes on within each frame
    // too.
    let object_at = |start: usize| {
        let length = zstd::zstd_safe::find_frame_compressed_size(&bytes[start..]).ok()?;
        let digest = Digest::of(decompress(&bytes[start..start + length])?);
        Some((digest, Place { segment, start: start as u64, length: length as u64 }))
    };
    memchr::memmem::find_iter(bytes, &MAGIC).filter_map(object_at).collect()
}

pub(super) trait Segments: Send + Sync {
    fn append(&self, bytes: &[u8]) -> io::Result<Place>;

    /// `None` if the segment is gone or too short.
    fn read(&self, place: Place) -> io::Result<Option<Vec<u8>>>;

    /// Each segment, with its size.
    fn list(&self) -> Vec<(i64, u64)>;

    /// Makes what was appended durable, and sends later appends to a new segment.
    fn start_new(&self) -> io::Result<()>;

    /// Makes what was appended durable, and then deletes this segment.
    fn remove(&self, segment: i64) -> io::Result<()>;
}

pub(super) struct SegmentFiles {
    folder: PathBuf,
    /// Where a read-only cache has its segments.
    read_only_folder: Option<PathBuf>,
    writer: Mutex<Option<(i64, File)>>,
    readers: Mutex<HashMap<i64, Arc<File>>>,
}

/// Its name has two letters, so the `.gitignore` of an earlier release's cache covers it too.
pub(super) fn folder_in(cache: &Path) -> PathBuf {
    cache.join("objects/sg")
}

fn name_of(segment: i64) -> String {
    format!("{segment:016x}")
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SegmentFiles {
    pub fn new(cache: &Path, read_only_cache: Option<&Path>) -> Self {
        Self {
            folder: folder_in(cache),
            read_only_folder: read_only_cache.map(folder_in),
            writer: Mutex::default(),
            readers: Mutex::default(),
        }
    }

    /// Runs share a segment until it is full, so that many small runs do not leave many files.
    fn open_with_room(&self) -> io::Result<(i64, File)> {
        let open = |(segment, _)| {
            Some((
                segment,
                File::options().append(true).open(self.folder.join(name_of(segment))).ok()?,
            ))
        };
        self.list()
            .into_iter()
            .filter(|it| it.1 < FULL_BYTES)
            .find_map(open)
            .map_or_else(|| self.create(), Ok)
    }

    fn create(&self) -> io::Result<(i64, File)> {
        fs::create_dir_all(&self.folder)?;
        let segment = fastrand::i64(0..);
        Ok((
            segment,
            File::options()
                .append(true)
                .create_new(true)
                .open(self.folder.join(name_of(segment)))?,
        ))
    }

    fn reader(&self, segment: i64) -> io::Result<Arc<File>> {
        let mut readers = lock(&self.readers);
        if let Some(file) = readers.get(&segment) {
            return Ok(file.clone());
        }
        let open = |folder: &PathBuf| File::open(folder.join(name_of(segment)));
        let file = open(&self.folder)
            .or_else(|error| self.read_only_folder.as_ref().map_or(Err(error), open))?;
        if readers.len() >= MAX_OPEN_FILES {
            readers.clear();
        }
        Ok(readers.entry(segment).or_insert(Arc::new(file)).clone())
    }

    fn sync(writer: &Option<(i64, File)>) -> io::Result<()> {
        writer.as_ref().map_or(Ok(()), |it| it.1.sync_data())
    }
}

impl Segments for SegmentFiles {
    fn append(&self, bytes: &[u8]) -> io::Result<Place> {
        let mut writer = lock(&self.writer);
        let (segment, mut file) = writer.take().map_or_else(|| self.open_with_room(), Ok)?;
        // Another process may append too, so the offset is known only after the write.
        file.write_all(bytes)?;
        let (end, length) = (file.stream_position()?, bytes.len() as u64);
        if end < FULL_BYTES {
            *writer = Some((segment, file));
        } else {
            file.sync_data()?;
            *writer = Some(self.create()?);
        }
        Ok(Place { segment, start: end.saturating_sub(length), length })
    }

    fn read(&self, Place { segment, start, length }: Place) -> io::Result<Option<Vec<u8>>> {
        let file = match self.reader(segment) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        // A damaged index may give any place, so none is taken on trust.
        let end = start.saturating_add(length);
        if end > FULL_BYTES && end > file.metadata()?.len() {
            return Ok(None);
        }
        let mut bytes = vec![0; length as usize];
        match file.read_exact_at(&mut bytes, start) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
            read => read.map(|()| Some(bytes)),
        }
    }

    fn list(&self) -> Vec<(i64, u64)> {
        let segment = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok().filter(|it| is_hex(it, 16))?;
            let file = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some((i64::from_str_radix(&name, 16).ok()?, file.len()))
        };
        self.folder.read_dir().into_iter().flatten().flatten().filter_map(segment).collect()
    }

    fn start_new(&self) -> io::Result<()> {
        let mut writer = lock(&self.writer);
        Self::sync(&writer)?;
        self.create().map(|it| *writer = Some(it))
    }

    fn remove(&self, segment: i64) -> io::Result<()> {
        let mut writer = lock(&self.writer);
        writer.take_if(|it| it.0 == segment);
        Self::sync(&writer)?;
        lock(&self.readers).remove(&segment);
        fs::remove_file(self.folder.join(name_of(segment)))
    }
}

/// Segments in memory, for the engine's unit tests.
#[cfg(test)]
#[derive(Default)]
pub(super) struct MemorySegments(Mutex<std::collections::BTreeMap<i64, Vec<u8>>>);

#[cfg(test)]
impl Segments for MemorySegments {
    fn append(&self, bytes: &[u8]) -> io::Result<Place> {
        let mut all = lock(&self.0);
        let segment = all.keys().last().copied().unwrap_or_default();
        let content = all.entry(segment).or_default();
        content.extend(bytes);
        Ok(Place {
            segment,
            start: (content.len() - bytes.len()) as u64,
            length: bytes.len() as u64,
        })
    }

    fn read(&self, Place { segment, start, length }: Place) -> io::Result<Option<Vec<u8>>> {
        let range = start as usize..(start + length) as usize;
        Ok(lock(&self.0).get(&segment).and_then(|it| it.get(range)).map(Vec::from))
    }

    fn list(&self) -> Vec<(i64, u64)> {
        lock(&self.0).iter().map(|it| (*it.0, it.1.len() as u64)).collect()
    }

    fn start_new(&self) -> io::Result<()> {
        let mut all = lock(&self.0);
        let next = all.keys().last().map_or(0, |it| it + 1);
        all.insert(next, Vec::new());
        Ok(())
    }

    fn remove(&self, segment: i64) -> io::Result<()> {
        lock(&self.0).remove(&segment);
        Ok(())
    }
}
