//! The objects in a project's cache, for tests that read, lose or damage them one by one.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rusqlite::Connection;

use crate::support::Project;

pub struct Object {
    index: PathBuf,
    digest: [u8; 32],
    segment: PathBuf,
    start: u64,
    pub length: usize,
}

/// By their digests, in hex.
pub fn cached_objects(project: &Project) -> BTreeMap<String, Object> {
    let index = project.path("cache/index.sqlite");
    let db = Connection::open(&index).unwrap();
    let mut query = db.prepare("SELECT digest, segment, start, length FROM objects").unwrap();
    let rows = query.query_map([], |row| <([u8; 32], i64, i64, i64)>::try_from(row)).unwrap();
    let object = |(digest, segment, start, length)| {
        let segment = project.path(format!("cache/objects/sg/{segment:016x}"));
        let object = Object {
            index: index.clone(),
            digest,
            segment,
            start: start as u64,
            length: length as usize,
        };
        (blake3::Hash::from(digest).to_string(), object)
    };
    let objects: BTreeMap<_, _> = rows.map(Result::unwrap).map(object).collect();
    assert!(!objects.is_empty());
    objects
}

impl Object {
    fn compressed(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.length];
        File::open(&self.segment).unwrap().read_exact_at(&mut bytes, self.start).unwrap();
        bytes
    }

    pub fn bytes(&self) -> Vec<u8> {
        zstd::decode_all(&self.compressed()[..]).unwrap()
    }

    pub fn lose(&self) {
        Connection::open(&self.index)
            .unwrap()
            .execute("DELETE FROM objects WHERE digest = ?", [self.digest])
            .unwrap();
    }

    /// Flips the bits of `mask` in one byte on disk. The first byte always makes it unreadable.
    pub fn flip(&self, at: usize, mask: u8) {
        let file = File::options().write(true).open(&self.segment).unwrap();
        file.write_all_at(&[self.compressed()[at] ^ mask], self.start + at as u64).unwrap();
    }
}
