//! Reads pack indexes from a remote and writes packs to it. Files there are immutable and named by
//! content, so concurrent pushes cannot undo each other. docs/reference/formats.md has the layout.

use std::collections::HashSet;

use serde::Serialize;

use crate::op::context::stop_if_interrupted;
use crate::store::Remote;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Decoder, Digest, Encoder};

const FORMAT: &str = "oraclebuild pack 1";
const PACK_BYTES: usize = 16 << 20;
pub const MAX_PACK_BYTES: u64 = 768 << 20;

// The kinds of entry.
pub const OBJECT: usize = 0;
pub const EXCHANGE: usize = 1;
/// A record that is offered as its question's answer.
pub const ANSWER: usize = 2;
/// A record that only a pin needs.
pub const RECORD: usize = 3;
/// The first piece of an output file. Each later piece has the next number.
pub const PIECE: usize = 16;
pub const PIECE_BYTES: usize = 8 << 20;

pub type Entry = (usize, Digest);

/// What to transfer in addition to the pins' public outputs.
#[derive(Clone, Copy)]
pub struct Sharing {
    /// The pins' pipelines, tables and records.
    pub audit: bool,
    /// The pins' private tables.
    pub private: bool,
    /// The project's answers.
    pub team: bool,
}

#[derive(Default, Serialize)]
pub struct Moved {
    pub pins: Vec<String>,
    pub records: usize,
    pub objects: usize,
    /// Output files.
    pub files: usize,
    /// The number of questions whose local answer was replaced by the remote's.
    pub settled: usize,
    pub packs: usize,
    pub bytes: usize,
    /// What could not be used, and why.
    pub problems: Vec<String>,
}

/// A pack's list of entries, which can be read without downloading the pack.
pub struct Index {
    pub pack: String,
    pub pushed_at: usize,
    pub is_private: bool,
    pub entries: Vec<Entry>,
}

pub fn indexes(remote: &Remote, moved: &mut Moved) -> Result<Vec<Index>> {
    let files = remote.list("packs")?;
    let packs: HashSet<&str> = files
        .iter()
        .filter(|it| it.1 <= MAX_PACK_BYTES)
        .filter_map(|it| it.0.strip_suffix(".pack"))
        .collect();
    let mut indexes = Vec::new();
    for (name, _) in files.iter().filter(|it| it.1 <= MAX_PACK_BYTES) {
        let Some((pack, digest)) = name
            .strip_suffix(".index")
            .and_then(|it| it.split_once('-'))
            .filter(|it| packs.contains(it.0))
        else {
            continue;
        };
        let bytes = remote.get(&format!("packs/{name}"))?;
        let mut index = Decoder(&bytes);
        match index.text().filter(|_| Digest::of(&bytes).to_string() == digest) {
            Some(later) if later != FORMAT => {
                return Err(Error::failed(format!(
                    "the remote has `{later}`, and this version reads `{FORMAT}`"
                ))
                .hint("upgrade oraclebuild"));
            }
            format => {
                let mut read = || {
                    let (pushed_at, is_private) = (format.and(index.count())?, index.count()? == 1);
                    Some(Index {
                        pack: pack.into(),
                        pushed_at,
                        is_private,
                        entries: index.many(|it| Some((it.count()?, it.digest()?)))?,
                    })
                };
                read().map_or_else(
                    || moved.problems.push(format!("packs/{name} is damaged")),
                    |it| indexes.push(it),
                );
            }
        }
    }
    Ok(indexes)
}

pub struct Packing<'a> {
    remote: &'a Remote,
    pub moved: Moved,
    is_private: bool,
    /// The entries already on the remote: `[in public packs, in private packs]`.
    there: [HashSet<Entry>; 2],
    content: Encoder,
    entries: Vec<Entry>,
}

impl<'a> Packing<'a> {
    pub fn new(remote: &'a Remote) -> Result<Self> {
        // A damaged index is ignored, so its entries are sent again.
        let known = indexes(remote, &mut Moved::default())?;
        let there = [false, true].map(|is_private| {
            known
                .iter()
                .filter(|it| it.is_private == is_private)
                .flat_map(|it| it.entries.clone())
                .collect()
        });
        let (moved, content, entries) = Default::default();
        Ok(Self { remote, moved, is_private: false, there, content, entries })
    }

    pub fn lacks(&self, entry: Entry) -> bool {
        !self.there[..=usize::from(self.is_private)].iter().any(|it| it.contains(&entry))
    }

    /// Flushes the current pack. Entries added afterwards go into private packs.
    pub fn turn_private(&mut self) -> Result<()> {
        self.flush().map(|()| self.is_private = true)
    }

    pub fn add(&mut self, kind: usize, id: Digest, fields: &[&[u8]]) -> Result<()> {
        self.there[usize::from(self.is_private)].insert((kind, id));
        fields.iter().fold(self.content.count(kind).count(fields.len()), Encoder::bytes);
        self.entries.push((kind, id));
        if self.content.0.len() >= PACK_BYTES { self.flush() } else { Ok(()) }
    }

    /// Uploads the pack before its index, so that an index never names a missing pack.
    pub fn flush(&mut self) -> Result<()> {
        let (content, entries) =
            (std::mem::take(&mut self.content), std::mem::take(&mut self.entries));
        if entries.is_empty() {
            return Ok(());
        }
        let pack = zstd::bulk::compress(&content.0, 3).map_err(Error::failed)?;
        let (name, mut index) = (Digest::of(&pack), Encoder::default());
        index
            .bytes(FORMAT)
            .count(jiff::Timestamp::now().as_millisecond().max(0) as usize)
            .count(self.is_private.into())
            .count(entries.len());
        entries.iter().for_each(|(kind, id)| _ = index.count(*kind).digest(id));
        self.moved.count(&entries, pack.len());
        self.remote.put(&format!("packs/{name}.pack"), pack)?;
        self.remote.put(&format!("packs/{name}-{}.index", index.finish()), index.0)?;
        stop_if_interrupted()
    }
}

impl Moved {
    pub(super) fn count(&mut self, entries: &[Entry], bytes: usize) {
        self.records += entries.iter().filter(|it| [ANSWER, RECORD].contains(&it.0)).count();
        self.files += entries.iter().filter(|it| it.0 == PIECE).count();
        self.objects += entries.iter().filter(|it| it.0 == OBJECT).count();
        (self.packs, self.bytes) = (self.packs + 1, self.bytes + bytes);
    }
}
