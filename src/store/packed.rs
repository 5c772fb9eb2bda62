//! Raw bytes that rows name by digest. Many share one object, so there is no file for each row.

use std::ops::Range;

use rusqlite::{OptionalExtension, params};

use super::Store;
use super::objects::damaged;
use crate::error::Result;
use crate::table::Digest;

const PACK_BYTES: usize = 4 << 20;

pub struct Packer<'a> {
    store: &'a Store,
    bytes: Vec<u8>,
    members: Vec<(Digest, Range<usize>)>,
}

impl Packer<'_> {
    /// The bytes can be read once `flush` has returned.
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
        self.store.index.with(|db| {
            let transaction = db.transaction()?;
            for (digest, range) in self.members.drain(..) {
                (transaction
                    .prepare_cached("INSERT OR REPLACE INTO packed VALUES (?, ?, ?, ?)")?)
                .execute(params![digest.0, pack.0, range.start as i64, range.len() as i64])?;
            }
            transaction.commit()
        })
    }
}

impl Store {
    pub fn packer(&self) -> Packer<'_> {
        Packer { store: self, bytes: Vec::new(), members: Vec::new() }
    }

    pub fn get_packed(&self, digest: &Digest) -> Result<Vec<u8>> {
        let place: Option<([u8; 32], u32, u32)> = self.index.with(|db| {
            let query = "SELECT pack, start, length FROM packed WHERE digest = ?";
            db.query_row(query, [digest.0], |row| row.try_into()).optional()
        })?;
        let (pack, start, length) = place.ok_or_else(|| damaged(digest))?;
        self.load(&Digest(pack), |pack| {
            let bytes = pack.get(start as usize..)?.get(..length as usize)?;
            (Digest::of(bytes) == *digest).then(|| bytes.to_vec())
        })
    }
}
