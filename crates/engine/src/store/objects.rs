//! Objects: compressed bytes, named by the digest of their uncompressed form.
//!
//! The cache appends them to segments and syncs nothing. An object that a power cut loses fails its
//! digest when it is read, and is built again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{MutexGuard, PoisonError};

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::compression::compress;
use super::files::{files_in, remove_if_there};
use super::segments::{Place, folder_in, objects_in};
use super::{Store, loose};
use oraclebuild_core::error::{Error, Kind, OnFile, Result};
use oraclebuild_core::table::Digest;

pub fn damaged(digest: &Digest) -> Error {
    Error::new(Kind::Damaged, format!("the cached object {digest} is missing or damaged"))
        .hint("`oraclebuild run --recheck` builds it again")
}

fn place_in(row: &Row<'_>) -> rusqlite::Result<Place> {
    let number = |at: usize| row.get::<_, i64>(at).map(i64::unsigned_abs);
    Ok(Place { segment: row.get(0)?, start: number(1)?, length: number(2)? })
}

fn record_place(
    db: &Connection,
    digest: &Digest,
    Place { segment, start, length }: Place,
) -> rusqlite::Result<()> {
    let mut insert = db.prepare_cached("INSERT OR REPLACE INTO objects VALUES (?, ?, ?, ?)")?;
    insert.execute(params![digest.0, segment, start as i64, length as i64]).map(drop)
}

fn forget_place(db: &Connection, digest: &Digest) -> rusqlite::Result<()> {
    db.prepare_cached("DELETE FROM objects WHERE digest = ?")?.execute([digest.0]).map(drop)
}

impl Store {
    pub fn put(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        if !matches!(self.read_from_segment(&digest), Ok(Some(_))) {
            let place = compress(bytes).and_then(|it| self.segments.append(&it));
            let place = place.on_file("write to", &folder_in(&self.root))?;
            self.index.with_repair(|db| record_place(db, &digest, place))?;
            self.known_places().insert(digest, place);
        }
        Ok(digest)
    }

    /// The object's bytes, checked against its digest.
    pub fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        // A place that this process has used spares a query. If it is out of date, the digest shows
        // that.
        let known = self.known_places().get(digest).copied();
        if let Some(bytes) =
            known.and_then(|it| loose::verified(&self.segments.read(it).ok()??, digest))
        {
            return Ok(bytes);
        }
        let cached = self
            .read_from_segment(digest)
            .transpose()
            .or_else(|| loose::read(&self.root, digest).transpose());
        cached.unwrap_or_else(|| Err(damaged(digest))).or_else(|error| {
            let elsewhere =
                self.folders()[1..].iter().find_map(|it| loose::read(it, digest).ok()?);
            // A `gc` in another process may have moved it, or the index may have been lost.
            elsewhere
                .or_else(|| {
                    self.scan_segments_once().and_then(|()| self.read_from_segment(digest)).ok()?
                })
                .ok_or(error)
        })
    }

    /// An object as `decode` reads it.
    pub fn load<T>(&self, digest: &Digest, decode: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
        decode(&self.get(digest)?).ok_or_else(|| damaged(digest))
    }

    /// Whether the store has the object, sound or not.
    pub fn has(&self, digest: &Digest) -> bool {
        self.place_of(digest).is_ok_and(|it| it.is_some())
            || self.folders().iter().any(|it| loose::path_in(it, digest).exists())
    }

    /// Copies objects to the project's data folder, where they outlast the cache and a power cut.
    pub fn keep<'a>(&self, digests: impl IntoIterator<Item = &'a Digest>) -> Result<()> {
        let (data, mut files) = (self.data(), Vec::new());
        for digest in digests {
            if !matches!(loose::read(data, digest), Ok(Some(_))) {
                loose::write(data, digest, &self.get(digest)?)?;
            }
            files.push(loose::path_in(data, digest));
        }
        let folders: HashSet<&Path> =
            files.iter().flat_map(|it| it.ancestors().skip(1).take(3)).collect();
        let mut paths = files.iter().map(PathBuf::as_path).chain(folders);
        paths.try_for_each(|path| {
            File::open(path).and_then(|it| it.sync_all()).on_file("sync", path)
        })
    }

    /// Each object, and its size on disk.
    pub fn object_list(&self) -> Result<Vec<(Digest, u64)>> {
        let mut sizes =
            BTreeMap::from_iter(self.places()?.into_iter().map(|it| (it.0, it.1.length)));
        for (digest, _, bytes) in self.loose_objects()? {
            *sizes.entry(digest).or_default() += bytes;
        }
        Ok(sizes.into_iter().collect())
    }

    /// Deletes each damaged copy of the object, and returns whether there was one.
    pub fn remove_if_damaged(&self, digest: &Digest) -> Result<bool> {
        let mut was_damaged =
            self.place_of(digest)?.is_some() && self.read_from_segment(digest)?.is_none();
        if was_damaged {
            self.index.with(|db| forget_place(db, digest))?;
        }
        for folder in self.own_folders() {
            let path = loose::path_in(&folder, digest);
            if path.exists() && loose::read(&folder, digest)?.is_none() {
                was_damaged = true;
                remove_if_there(&path)?;
            }
        }
        Ok(was_damaged)
    }

    /// Deletes every other object, and rewrites each segment that then holds unused bytes.
    pub fn retain_objects(&self, keep: impl Fn(&Digest) -> bool) -> Result<()> {
        self.known_places().clear();
        self.loose_objects()?
            .iter()
            .filter(|it| !keep(&it.0))
            .try_for_each(|it| remove_if_there(&it.1))?;
        let (mut kept, dropped): (Vec<_>, Vec<_>) =
            self.places()?.into_iter().partition(|it| keep(&it.0));
        self.index.with(|db| {
            let db = db.transaction()?;
            dropped.iter().try_for_each(|it| forget_place(&db, &it.0)).and_then(|()| db.commit())
        })?;
        kept.sort_by_key(|it| (it.1.segment, it.1.start));
        let members: BTreeMap<i64, &[_]> = kept
            .chunk_by(|a, b| a.1.segment == b.1.segment)
            .map(|it| (it[0].1.segment, it))
            .collect();
        let members = |segment: i64| members.get(&segment).copied().unwrap_or_default();
        let used = |segment: i64| {
            members(segment).iter().fold(0, |sum, it| it.1.length.saturating_add(sum))
        };
        let mut wasteful = self.segments.list();
        wasteful.retain(|&(segment, bytes)| used(segment) != bytes || bytes == 0);
        // Those with nothing to copy go first, which makes room on a full disk.
        wasteful.sort_by_key(|it| used(it.0));
        let (folder, mut has_target) = (folder_in(&self.root), false);
        for (segment, _) in wasteful {
            if used(segment) > 0 && !std::mem::replace(&mut has_target, true) {
                self.segments.start_new().on_file("write to", &folder)?;
            }
            self.copy_out(members(segment))?;
            self.segments.remove(segment).on_file("delete from", &folder)?;
        }
        Ok(())
    }

    /// Appends these objects again, so that their segment can be deleted.
    fn copy_out(&self, members: &[(Digest, Place)]) -> Result<()> {
        let copy = |(_, place): &(Digest, Place)| {
            self.segments.read(*place)?.map(|it| self.segments.append(&it)).transpose()
        };
        let places = members.iter().map(copy).collect::<std::io::Result<Vec<_>>>();
        let places = places.on_file("write to", &folder_in(&self.root))?;
        self.index.with(|db| {
            let db = db.transaction()?;
            for ((digest, _), place) in members.iter().zip(places) {
                place.map_or_else(
                    || forget_place(&db, digest),
                    |it| record_place(&db, digest, it),
                )?;
            }
            db.commit()
        })
    }

    /// `None` if no segment has a sound copy.
    fn read_from_segment(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        let Some(place) = self.place_of(digest)? else { return Ok(None) };
        self.known_places().insert(*digest, place);
        let compressed = self.segments.read(place).on_file("read", &folder_in(&self.root))?;
        Ok(compressed.and_then(|it| loose::verified(&it, digest)))
    }

    fn known_places(&self) -> MutexGuard<'_, HashMap<Digest, Place>> {
        self.known_places.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn place_of(&self, digest: &Digest) -> Result<Option<Place>> {
        self.index.with_repair(|db| {
            let query = "SELECT segment, start, length FROM objects WHERE digest = ?";
            db.prepare_cached(query)?.query_row([digest.0], place_in).optional()
        })
    }

    /// Finds the objects in the segments again if the index is new, as it is after being deleted or
    /// emptied.
    fn scan_segments_once(&self) -> Result<()> {
        if self.index.with_repair(|db| db.prepare_cached("SELECT 1 FROM scanned")?.exists([]))? {
            return Ok(());
        }
        for (segment, length) in self.segments.list() {
            let bytes = self
                .segments
                .read(Place { segment, start: 0, length })
                .on_file("read", &folder_in(&self.root))?;
            let found = objects_in(segment, &bytes.unwrap_or_default());
            self.index.with(|db| {
                let db = db.transaction()?;
                found
                    .iter()
                    .try_for_each(|it| record_place(&db, &it.0, it.1))
                    .and_then(|()| db.commit())
            })?;
        }
        self.index.with(|db| db.execute_batch("INSERT OR IGNORE INTO scanned VALUES (1)"))
    }

    fn places(&self) -> Result<Vec<(Digest, Place)>> {
        self.scan_segments_once()?;
        self.index.with(|db| {
            let mut query = db.prepare("SELECT segment, start, length, digest FROM objects")?;
            query.query_map([], |row| Ok((Digest(row.get(3)?), place_in(row)?)))?.collect()
        })
    }

    /// Each object that has a file of its own, with that file and its size.
    fn loose_objects(&self) -> Result<Vec<(Digest, PathBuf, u64)>> {
        let mut objects = Vec::new();
        for folder in self.own_folders() {
            for (path, bytes) in files_in(&folder.join("objects"))? {
                let name =
                    |it: &Path| it.file_name().unwrap_or_default().to_string_lossy().into_owned();
                let digest = Digest::try_from(name(path.parent().unwrap_or(&path)) + &name(&path));
                let digest = digest.ok().filter(|it| loose::path_in(&folder, it) == path);
                objects.extend(digest.map(|it| (it, path, bytes)));
            }
        }
        Ok(objects)
    }
}
