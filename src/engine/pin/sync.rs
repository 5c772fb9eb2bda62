//! `push` and `pull`. Every file on a remote is named by its content and never changes, so pushes
//! at the same time cannot undo each other. docs/formats.md has the layout.

use std::collections::HashSet;
use std::io::Read;

use serde::Serialize;

use super::Pin;
use super::opened::absent;
use crate::engine::build::wait_for_lock;
use crate::engine::{Cx, stop_if_interrupted};
use crate::error::{Error, Result};
use crate::store::{Deposit, Record, Remote, Store};
use crate::table::{Decoder, Digest, Encoder};

const FORMAT: &str = "oraclebuild pack 1";
const PACK_BYTES: usize = 16 << 20;
const MAX_PACK_BYTES: u64 = 768 << 20;
const MAX_PIN_BYTES: u64 = 16 << 20;
const OBJECT: usize = 0;
const EXCHANGE: usize = 1;
const RECORD: usize = 2;

#[derive(Default, Serialize)]
pub struct Moved {
    pub pins: Vec<String>,
    pub records: usize,
    pub objects: usize,
    pub packs: usize,
    pub bytes: usize,
    /// What could not be used, and why.
    pub problems: Vec<String>,
}

/// What a pack holds, so that nobody need download it to know.
struct Index {
    pack: String,
    pushed_at: usize,
    is_private: bool,
    entries: Vec<(usize, Digest)>,
}

fn indexes(remote: &Remote, moved: &mut Moved) -> Result<Vec<Index>> {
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

struct Packing<'a> {
    remote: &'a Remote,
    moved: &'a mut Moved,
    is_private: bool,
    content: Encoder,
    entries: Vec<(usize, Digest)>,
}

impl Packing<'_> {
    fn add(&mut self, kind: usize, id: Digest, fields: &[&[u8]]) -> Result<()> {
        fields.iter().fold(self.content.count(kind).count(fields.len()), Encoder::bytes);
        self.entries.push((kind, id));
        if self.content.0.len() >= PACK_BYTES { self.flush() } else { Ok(()) }
    }

    /// The index goes last, so that it never names what is not there.
    fn flush(&mut self) -> Result<()> {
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
    fn count(&mut self, entries: &[(usize, Digest)], bytes: usize) {
        self.records += entries.iter().filter(|it| it.0 == RECORD).count();
        self.objects += entries.iter().filter(|it| it.0 == OBJECT).count();
        (self.packs, self.bytes) = (self.packs + 1, self.bytes + bytes);
    }
}

/// Sends all records, and these pins with what they need.
pub fn push(
    pins: &[(String, Pin)],
    with_private: bool,
    remote: &Remote,
    cx: &Cx<'_>,
) -> Result<Moved> {
    let (_lock, store, mut moved) = (wait_for_lock(cx)?, cx.store, Moved::default());
    let known = indexes(remote, &mut moved)?;
    // What a damaged index named is sent again.
    moved.problems.clear();
    let there = |is_private: bool| -> HashSet<_> {
        known
            .iter()
            .filter(|it| is_private || !it.is_private)
            .flat_map(|it| it.entries.clone())
            .collect()
    };
    let needs = |(name, pin): &(String, Pin)| {
        pin.needs(store, Err).map_err(|it| absent(it).within(format!("the pin {name}")))
    };
    let needs = pins.iter().map(needs).collect::<Result<Vec<_>>>()?;
    let (mut sent, mut problems) = (there(false), Vec::new());
    let mut packing = Packing {
        remote,
        moved: &mut moved,
        is_private: false,
        content: Encoder::default(),
        entries: Vec::new(),
    };
    for (id, topic) in store.exchange_list()?.into_iter().filter(|it| sent.insert((EXCHANGE, it.0)))
    {
        match store.exchange(&id)? {
            Some(bytes) => packing.add(EXCHANGE, id, &[&bytes, &topic.0])?,
            None => problems.push(format!("the exchange {id} is damaged, and was not sent")),
        }
    }
    for (id, answers) in store.record_list()?.into_iter().filter(|it| sent.insert((RECORD, it.0))) {
        match store.record(&id)? {
            Some(it) => packing.add(
                RECORD,
                id,
                &[&it.body, &it.exchange.0, &it.notes, answers.as_ref().map_or(&[], |it| &it.0)],
            )?,
            None => problems.push(format!("the record {id} is damaged, and was not sent")),
        }
    }
    packing.flush()?;
    for id in needs.iter().flat_map(|it| &it.objects).filter(|it| sent.insert((OBJECT, **it))) {
        packing.add(OBJECT, *id, &[&store.get(id).map_err(absent)?])?;
    }
    packing.flush()?;
    packing.is_private = true;
    sent.extend(there(true));
    for id in needs
        .iter()
        .flat_map(|it| &it.private_objects)
        .filter(|it| with_private && store.has(it) && sent.insert((OBJECT, **it)))
    {
        packing.add(OBJECT, *id, &[&store.get(id).map_err(absent)?])?;
    }
    packing.flush()?;

    let listed = remote.list("pins")?;
    for (name, pin) in pins {
        let bytes = pin.to_bytes();
        let file = format!("{name}.{}.json", Digest::of(&bytes));
        if !listed.iter().any(|it| it.0 == file) {
            remote.put(&format!("pins/{file}"), bytes)?;
            moved.pins.push(name.clone());
        }
    }
    Ok(Moved { problems, ..moved })
}

/// Stores the entries that are `missing`, each under the digest that its bytes have.
fn unpack(
    pack: &[u8],
    missing: &mut HashSet<(usize, Digest)>,
    store: &Store,
) -> Result<Option<Vec<(usize, Digest)>>> {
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
        let Some(body) = fields.first() else { return Ok(None) };
        let entry = (kind, if kind == OBJECT { Digest::of(body) } else { Digest::sha256(body) });
        match (kind, fields.get(1).and_then(|it| digest(it)), &fields[..]) {
            _ if !missing.remove(&entry) => continue,
            (OBJECT, ..) => _ = store.put(body)?,
            (EXCHANGE, Some(topic), _) => _ = deposit.exchange(topic, body.to_vec()),
            (RECORD, Some(exchange), [_, _, notes, question]) => {
                deposit.offer(
                    digest(question),
                    Record { body: body.to_vec(), exchange, notes: notes.to_vec() },
                );
            }
            _ => return Ok(None),
        }
        taken.push(entry);
    }
    store.deposit(deposit)?;
    store.sync(taken.iter().filter(|it| it.0 == OBJECT).map(|it| &it.1)).map(|()| Some(taken))
}

/// Brings what the cache lacks, and gives the remote's pins. A question that has an answer here keeps it.
pub fn pull(
    with_private: bool,
    may_be_empty: bool,
    remote: &Remote,
    cx: &Cx<'_>,
) -> Result<(Moved, Vec<(String, Pin)>)> {
    let (_lock, store, mut moved) = (wait_for_lock(cx)?, cx.store, Moved::default());
    // Pins first: whoever pushed one had pushed its packs.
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
    let mut known = indexes(remote, &mut moved)?;
    if known.is_empty() && pins.is_empty() && moved.problems.is_empty() && !may_be_empty {
        return Err(Error::failed(format!("nothing was pushed to {}", remote.url))
            .hint("check the URL, or give --allow-empty"));
    }
    known.retain(|it| with_private || !it.is_private);
    // Of two answers that are both new here, the later push's becomes current.
    known.sort_by(|a, b| (b.pushed_at, &b.pack).cmp(&(a.pushed_at, &a.pack)));
    for Index { pack, entries, .. } in &known {
        let mut missing = HashSet::new();
        for (kind, id) in entries {
            let is_here = match *kind {
                OBJECT => store.get(id).is_ok(),
                EXCHANGE => store.exchange(id)?.is_some(),
                _ => store.record(id)?.is_some(),
            };
            missing.extend((!is_here).then_some((*kind, *id)));
        }
        if !missing.is_empty() {
            let bytes = remote.get(&format!("packs/{pack}.pack"))?;
            let is_whole = Digest::of(&bytes).to_string() == *pack;
            match is_whole
                .then(|| unpack(&bytes, &mut missing, store))
                .transpose()?
                .flatten()
                .filter(|_| missing.is_empty())
            {
                Some(taken) => moved.count(&taken, bytes.len()),
                None => moved
                    .problems
                    .push(format!("packs/{pack}.pack is damaged; delete it there, and push again")),
            }
        }
        stop_if_interrupted()?;
    }
    // Under the lock, so that no `gc` comes between the objects and their roots.
    pins.retain(|(name, _)| super::is_name(name));
    pins.iter().try_for_each(|(name, pin)| store.add_root(name, &pin.to_bytes()))?;
    Ok((moved, pins))
}
