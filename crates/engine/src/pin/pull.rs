//! `pull`: downloads from a remote. Pulled records serve only the pins that came with them, unless
//! `Sharing::team` also makes the remote's answers this project's.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;
use std::os::unix::fs::FileExt;

use tempfile::NamedTempFile;

use super::Pin;
use super::packs::{
    ANSWER, EXCHANGE, Entry, Index, MAX_PACK_BYTES, Moved, OBJECT, PIECE, PIECE_BYTES, RECORD,
    Sharing, indexes,
};
use super::upkeep::keep_earlier;
use crate::op::context::{Cx, stop_if_interrupted};
use crate::store::{Deposit, Holder, Record, Remote, Store, sha256_file};
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::table::{Decoder, Digest};

const MAX_PIN_BYTES: u64 = 16 << 20;

/// Parses a record's body into its question, and whether it is an answer rather than a failure.
pub type ReadRecord = fn(&[u8]) -> Option<(Digest, bool)>;

/// The output files that are being assembled from pieces, by sha256.
type Unfinished = HashMap<Digest, NamedTempFile>;

/// Stores the pack's entries that are in `missing`, and returns them. `None` if the pack is
/// malformed.
fn unpack(
    pack: &[u8],
    missing: &mut HashSet<Entry>,
    files: &Unfinished,
    store: &Store,
) -> Result<Option<Vec<Entry>>> {
    let mut content = Vec::new();
    if zstd::Decoder::new(pack)
        .and_then(|it| it.take(MAX_PACK_BYTES).read_to_end(&mut content))
        .is_err()
    {
        return Ok(None);
    }
    let (mut entries, mut deposit, mut taken) = (Decoder(&content), Deposit::default(), Vec::new());
    let digest = |bytes: &[u8]| bytes.try_into().ok().map(Digest);
    while !entries.0.is_empty() {
        let Some((kind, fields)) =
            entries.count().zip(entries.many::<_, Vec<&[u8]>>(Decoder::bytes))
        else {
            return Ok(None);
        };
        let (Some(body), second) = (fields.first(), fields.get(1).and_then(|it| digest(it))) else {
            return Ok(None);
        };
        let entry = match kind {
            OBJECT => (kind, Digest::of(body)),
            PIECE.. => (kind, second.unwrap_or_default()),
            _ => (kind, Digest::sha256(body)),
        };
        match (kind, second, &fields[..]) {
            _ if !missing.remove(&entry) => continue,
            (OBJECT, ..) => _ = store.put(body)?,
            (EXCHANGE, Some(topic), _) => _ = deposit.exchange(topic, body.to_vec()),
            (ANSWER | RECORD, Some(exchange), [_, _, metadata, _]) => {
                deposit.offer(Record {
                    body: body.to_vec(),
                    exchange,
                    metadata: metadata.to_vec(),
                });
            }
            (PIECE.., ..) if let Some(file) = files.get(&entry.1) => {
                let start = (kind - PIECE) as u64 * PIECE_BYTES as u64;
                file.as_file().write_all_at(body, start).on_file("write", file.path())?;
            }
            _ => return Ok(None),
        }
        taken.push(entry);
    }
    store.deposit(deposit).map(|()| Some(taken))
}

fn read_pins(remote: &Remote, moved: &mut Moved) -> Result<Vec<(String, Pin)>> {
    let mut pins = Vec::new();
    for (file, _) in remote.list("pins")?.iter().filter(|it| it.1 <= MAX_PIN_BYTES) {
        let Some((name, digest)) = file.strip_suffix(".json").and_then(|it| it.rsplit_once('.'))
        else {
            continue;
        };
        let bytes = remote.get(&format!("pins/{file}"))?;
        match Pin::read(&bytes) {
            _ if Digest::of(&bytes).to_string() != digest => {
                moved.problems.push(format!("pins/{file} is damaged"))
            }
            Ok(pin) => pins.push((name.to_owned(), pin)),
            Err(error) => moved.problems.push(format!("pins/{file}: {error}")),
        }
    }
    Ok(pins)
}

/// Downloads what the store lacks, and returns the remote's pins.
pub fn pull(
    sharing: Sharing,
    may_be_empty: bool,
    remote: &Remote,
    read_record: ReadRecord,
    cx: &Cx<'_>,
) -> Result<(Moved, Vec<(String, Pin)>)> {
    let (_lock, store, mut moved) = (cx.wait_for_lock()?, cx.store, Moved::default());
    keep_earlier(store)?;
    // List pins before packs. A push uploads packs first, so every listed pin has its packs.
    let mut pins = read_pins(remote, &mut moved)?;
    let mut known = indexes(remote, &mut moved)?;
    if known.is_empty() && pins.is_empty() && moved.problems.is_empty() && !may_be_empty {
        return Err(Error::failed(format!("nothing was pushed to {}", remote.url))
            .hint("check the URL, or give --allow-empty"));
    }
    pins.retain(|(name, _)| super::is_name(name));
    known.retain(|it| sharing.private || !it.is_private);
    known.sort_by(|a, b| (a.pushed_at, &a.pack).cmp(&(b.pushed_at, &b.pack)));
    let wanted: HashSet<Digest> =
        pins.iter().flat_map(|it| it.1.public_outputs()).map(|it| it.1).collect();
    let wanted: HashSet<Digest> =
        wanted.into_iter().filter(|it| store.output(it).is_none()).collect();
    // Count only the consecutive pieces of each file. A piece after a gap is ignored.
    let listed: HashSet<Entry> = known.iter().flat_map(|it| it.entries.clone()).collect();
    let pieces =
        |hash: &Digest| (PIECE..).take_while(|kind| listed.contains(&(*kind, *hash))).count();
    let mut left: HashSet<Entry> =
        wanted.iter().flat_map(|it| (PIECE..PIECE + pieces(it)).map(|kind| (kind, *it))).collect();
    let (scratch, mut files) = (store.scratch(), Unfinished::new());
    for Index { pack, entries, .. } in &known {
        let mut missing = HashSet::new();
        for entry @ (kind, id) in entries {
            let is_here = match *kind {
                OBJECT => store.get(id).is_ok(),
                EXCHANGE => store.exchange(id)?.is_some(),
                ANSWER | RECORD => store.record(id)?.is_some(),
                _ => !left.contains(entry),
            };
            if !is_here && *kind >= PIECE && !files.contains_key(id) {
                files.insert(*id, NamedTempFile::new_in(&scratch).on_file("write to", &scratch)?);
            }
            missing.extend((!is_here).then_some(*entry));
        }
        if !missing.is_empty() {
            let bytes = remote.get(&format!("packs/{pack}.pack"))?;
            let is_whole = Digest::of(&bytes).to_string() == *pack;
            let taken = is_whole
                .then(|| unpack(&bytes, &mut missing, &files, store))
                .transpose()?
                .flatten();
            match taken.filter(|_| missing.is_empty()) {
                Some(taken) => {
                    taken.iter().for_each(|it| _ = left.remove(it));
                    moved.count(&taken, bytes.len());
                }
                None => moved
                    .problems
                    .push(format!("packs/{pack}.pack is damaged; delete it there, and push again")),
            }
        }
        for (hash, file) in files.extract_if(|hash, _| {
            (PIECE..PIECE + pieces(hash)).all(|it| !left.contains(&(it, *hash)))
        }) {
            match sha256_file(file.path())? == hash.to_string() {
                true => store.keep_output(&hash, file.path())?,
                false => moved
                    .problems
                    .push(format!("the output file {hash} is damaged or not whole; push again")),
            }
        }
        stop_if_interrupted()?;
    }
    if sharing.team {
        moved.settled = adopt_answers(&known, read_record, store)?;
    }
    // Still under the lock, so that `gc` cannot delete the objects before their pins are saved.
    pins.iter().try_for_each(|(name, pin)| pin.keep(name, false, store))?;
    Ok((moved, pins))
}

/// Gives each question the first answer that was pushed, so that everyone who pulls agrees. Any
/// answer beats a failure. Returns the number of local answers that were replaced.
fn adopt_answers(oldest_first: &[Index], read_record: ReadRecord, store: &Store) -> Result<usize> {
    let mut chosen: BTreeMap<Digest, (Record, bool)> = BTreeMap::new();
    for (_, id) in oldest_first.iter().flat_map(|it| &it.entries).filter(|it| it.0 == ANSWER) {
        let Some(record) = store.record(id)? else { continue };
        let Some((question, is_answer)) = read_record(&record.body) else { continue };
        if chosen.get(&question).is_none_or(|first| is_answer && !first.1) {
            chosen.insert(question, (record, is_answer));
        }
    }
    let (mut deposit, mut settled) = (Deposit::default(), 0);
    deposit.holders = [Holder::Unfinished].into_iter().chain(store.project_holder()).collect();
    for (question, (record, is_answer)) in chosen {
        let own = store.answer_to(&question)?;
        let has_answer = own.as_ref().and_then(|it| read_record(&it.body)).is_some_and(|it| it.1);
        if own.as_ref().is_none_or(|it| it.id() != record.id() && (is_answer || !has_answer)) {
            settled += usize::from(own.is_some());
            deposit.answer(question, record);
        }
    }
    store.deposit(deposit).map(|()| settled)
}
