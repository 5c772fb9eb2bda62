//! Blobs: raw bytes that rows name by digest. Many blobs are packed into one object, to avoid a
//! file for each row.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rusqlite::{OptionalExtension, params};

use super::Store;
use super::objects::damaged;
use oraclebuild_core::error::{OnFile, Result};
use oraclebuild_core::table::{Decoder, Digest, Encoder};

const PACK_BYTES: usize = 4 << 20;

/// A blob's location within a pack.
pub struct Member {
    digest: Digest,
    pub pack: Digest,
    range: Range<usize>,
}

impl Member {
    pub fn decode_all(bytes: &[u8]) -> Option<Vec<Self>> {
        Decoder(bytes).many(|it| {
            Some(Self { digest: it.digest()?, pack: it.digest()?, range: it.count()?..it.count()? })
        })
    }
}

pub struct BlobWriter<'a> {
    store: &'a Store,
    bytes: Vec<u8>,
    members: Vec<(Digest, Range<usize>)>,
}

impl BlobWriter<'_> {
    /// The blob can be read once `flush` has returned.
    pub fn add(&mut self, bytes: &[u8]) -> Result<Digest> {
        let (digest, start) = (Digest::of(bytes), self.bytes.len());
        self.bytes.extend_from_slice(bytes);
        self.members.push((digest, start..self.bytes.len()));
        if self.bytes.len() >= PACK_BYTES {
            self.flush()?;
        }
        Ok(digest)
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.members.is_empty() {
            return Ok(());
        }
        let pack = self.store.put(&std::mem::take(&mut self.bytes))?;
        let members = self.members.drain(..).map(|(digest, range)| Member { digest, pack, range });
        self.store.place(&members.collect::<Vec<_>>(), "REPLACE")
    }
}

impl Store {
    fn place(&self, members: &[Member], on_conflict: &str) -> Result<()> {
        self.index.with(|db| {
            let (db, sql) = (
                db.transaction()?,
                format!("INSERT OR {on_conflict} INTO packed VALUES (?, ?, ?, ?)"),
            );
            for Member { digest, pack, range } in members {
                db.prepare_cached(&sql)?.execute(params![
                    digest.0,
                    pack.0,
                    range.start as i64,
                    range.len() as i64
                ])?;
            }
            db.commit()
        })
    }

    /// Indexes blobs in a pin's packs. A blob that is already indexed keeps its location.
    pub fn adopt(&self, members: &[Member]) -> Result<()> {
        self.place(members, "IGNORE")
    }

    /// Visits the blobs in pack order, reading each pack once.
    pub fn each_blob(
        &self,
        digests: &BTreeSet<Digest>,
        mut visit: impl FnMut(Digest, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut members = digests
            .iter()
            .map(|it| self.member(it)?.ok_or_else(|| damaged(it)))
            .collect::<Result<Vec<_>>>()?;
        members.sort_by_key(|it| (it.pack, it.range.start));
        for members in members.chunk_by(|a, b| a.pack == b.pack) {
            let pack = self.get(&members[0].pack)?;
            for Member { digest, range, .. } in members {
                visit(
                    *digest,
                    pack.get(range.clone())
                        .filter(|it| Digest::of(it) == *digest)
                        .ok_or_else(|| damaged(digest))?,
                )?;
            }
        }
        Ok(())
    }

    pub fn check_blobs(&self, digests: &BTreeSet<Digest>) -> Result<()> {
        self.each_blob(digests, |_, _| Ok(()))
    }

    /// Copies exactly these blobs into new packs, and returns the object that lists their
    /// locations. Pack boundaries depend only on the content, so changing a few blobs changes few
    /// packs.
    pub fn repack(&self, digests: &BTreeSet<Digest>) -> Result<Digest> {
        let scratch = self.scratch();
        let (mut spill, mut places, mut end) =
            (tempfile::tempfile_in(&scratch).on_file("write to", &scratch)?, BTreeMap::new(), 0);
        self.each_blob(digests, |digest, bytes| {
            places.insert(digest, (end, bytes.len()));
            end += bytes.len() as u64;
            spill.write_all(bytes).on_file("write to", &scratch)
        })?;
        let (mut list, mut pack, mut open) = (Encoder::default(), Vec::new(), Vec::new());
        list.count(places.len());
        for (digest, (start, length)) in &places {
            open.push((digest, pack.len()..pack.len() + length));
            let at = pack.len();
            pack.resize(at + length, 0);
            spill.read_exact_at(&mut pack[at..], *start).on_file("read", &scratch)?;
            if digest.0[31] % 64 == 0 || pack.len() >= PACK_BYTES || Some(digest) == digests.last()
            {
                let name = self.put(&std::mem::take(&mut pack))?;
                open.drain(..).for_each(|(digest, range)| {
                    _ = list.digest(digest).digest(&name).count(range.start).count(range.end)
                });
            }
        }
        self.put(&list.0)
    }

    fn member(&self, digest: &Digest) -> Result<Option<Member>> {
        let place: Option<([u8; 32], i64, i64)> = self.index.with(|db| {
            let query = "SELECT pack, start, length FROM packed WHERE digest = ?";
            db.prepare_cached(query)?.query_row([digest.0], |row| row.try_into()).optional()
        })?;
        Ok(place.map(|(pack, start, length)| Member {
            digest: *digest,
            pack: Digest(pack),
            range: start as usize..start.saturating_add(length) as usize,
        }))
    }

    pub fn pack_of(&self, digest: &Digest) -> Result<Option<Digest>> {
        Ok(self.member(digest)?.map(|it| it.pack))
    }

    pub fn blob_writer(&self) -> BlobWriter<'_> {
        BlobWriter { store: self, bytes: Vec::new(), members: Vec::new() }
    }

    pub fn get_blob(&self, digest: &Digest) -> Result<Vec<u8>> {
        let mut found = Vec::new();
        let keep = |_, bytes: &[u8]| {
            found = bytes.to_vec();
            Ok(())
        };
        self.each_blob(&[*digest].into(), keep).map(|()| found)
    }
}
