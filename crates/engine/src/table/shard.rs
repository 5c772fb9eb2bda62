//! A shard: some rows of one node, stored column by column, each column with its own digest so
//! that a reader is stale only when a column that it reads has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use std::collections::btree_map::Entry;

use super::validity::{PaidUsage, Validity, from_stored, to_stored};
use crate::store::{Store, damaged};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Decoder, Digest, Encoder, Text, Value};
use oraclebuild_lang::{KEY, STATUS};

/// The reason given to a row that an earlier node dropped. It does not name that node, so a change
/// in why a row was dropped makes nothing stale downstream.
pub const DROPPED_UPSTREAM: &str = "dropped upstream";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Status {
    Ok,
    Filtered,
    Failed,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Filtered => "filtered",
            Self::Failed => "failed",
        }
    }

    pub fn is(self, value: &Value) -> bool {
        value.as_str() == Some(self.name())
    }
}

/// Each column's name and digest, sorted by name.
#[derive(Clone, Default)]
pub struct Columns {
    names: Arc<[Text]>,
    digests: Arc<[Digest]>,
}

impl FromIterator<(Text, Digest)> for Columns {
    fn from_iter<I: IntoIterator<Item = (Text, Digest)>>(columns: I) -> Self {
        let (names, digests): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        Self { names: names.into(), digests: digests.into() }
    }
}

impl Columns {
    pub fn digest(&self, name: &str) -> Option<Digest> {
        self.position(name).map(|at| self.digests[at])
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.names.binary_search_by(|it| (**it).cmp(name)).ok()
    }

    pub(super) fn digest_at(&self, position: Option<usize>) -> Digest {
        position.map(|at| self.digests[at]).unwrap_or_default()
    }

    pub fn names(&self) -> impl Iterator<Item = &Text> {
        self.names.iter()
    }

    pub fn has_names_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.names, &other.names) || self.names == other.names
    }

    fn iter(&self) -> impl Iterator<Item = (&Text, Digest)> {
        self.names().zip(self.digests.iter().copied())
    }

    /// Most shards of a table have the same columns, so this shares the list of names with
    /// `before`, the previous shard's, where it can.
    fn decode(bytes: &mut Decoder<'_>, before: &Self) -> Option<Self> {
        let (count, start) = (bytes.count()?, bytes.clone());
        let (mut known, mut is_alike) = (before.names(), count == before.names.len());
        let mut digests = Vec::with_capacity(count.min(bytes.0.len()));
        for _ in 0..count {
            let name = bytes.bytes()?;
            is_alike &= known.next().is_some_and(|it| it.as_bytes() == name);
            digests.push(bytes.digest()?);
        }
        let mut again = start;
        let name = |_| again.text().zip(again.digest()).map(|it| Text::from(it.0));
        let names = if is_alike {
            before.names.clone()
        } else {
            (0..count).map(name).collect::<Option<_>>()?
        };
        Some(Self { names, digests: digests.into() })
    }
}

/// The objects that one reader has opened, so that it decompresses each only once.
pub(crate) struct OpenObjects<'a> {
    store: &'a Store,
    objects: BTreeMap<Digest, Vec<u8>>,
}

impl<'a> OpenObjects<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, objects: BTreeMap::new() }
    }

    pub fn get(&mut self, shard: &Shard) -> Result<&[u8]> {
        Ok(match self.objects.entry(shard.object) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.store.get(&shard.object)?),
        })
    }
}

/// What is known of a shard without reading its rows.
#[derive(Clone, Default)]
pub struct Shard {
    pub(crate) object: Digest,
    pub(crate) rows: usize,
    pub(crate) ok: usize,
    pub(crate) failed: usize,
    pub(crate) columns: Columns,
    /// How many rows this node filtered, by reason.
    pub(crate) dropped: BTreeMap<Text, usize>,
    /// The reason of the first failed row.
    pub(crate) failure: Value,
    pub(crate) validity: Validity,
    /// Only the shards of a paid node have usage.
    pub(crate) usage: Option<Arc<PaidUsage>>,
    /// Only in a plan: the shard is yet to be built.
    pub(crate) pending: bool,
}

impl Shard {
    pub(crate) fn pending(rows: usize) -> Self {
        Self { rows, pending: true, ..Self::default() }
    }

    /// The shard as a pin stores it. Validity and usage hold only for this machine and this cache.
    pub(crate) fn portable(&self) -> Self {
        Self { validity: Validity::default(), usage: None, ..self.clone() }
    }

    /// The number of ok rows. For a pending shard it is an upper bound.
    pub(crate) fn likely_ok(&self) -> usize {
        if self.pending { self.rows } else { self.ok }
    }

    pub(crate) fn encode_all(shards: &[Self]) -> Vec<u8> {
        let mut out = Encoder::default();
        out.count(shards.len());
        for shard in shards {
            out.digest(&shard.object).count(shard.rows).count(shard.ok).count(shard.failed);
            out.count(shard.columns.names.len());
            shard.columns.iter().for_each(|(name, digest)| _ = out.bytes(&**name).digest(&digest));
            out.count(shard.dropped.len());
            shard.dropped.iter().for_each(|(reason, rows)| _ = out.bytes(&**reason).count(*rows));
            out.value(&shard.failure).value(&to_stored(&shard.validity, shard.usage.as_deref()));
        }
        out.0
    }

    pub(crate) fn decode_all(bytes: &[u8]) -> Option<Vec<Self>> {
        let mut before = Columns::default();
        Decoder(bytes).many(|it| {
            let shard = Self {
                object: it.digest()?,
                rows: it.count()?,
                ok: it.count()?,
                failed: it.count()?,
                columns: Columns::decode(it, &before).inspect(|it| before = it.clone())?,
                dropped: it.many(|it| Some((it.text()?.into(), it.count()?)))?,
                failure: it.value()?,
                ..Self::default()
            };
            let (validity, usage) = from_stored(it.value()?);
            Some(Self { validity, usage: usage.map(Arc::new), ..shard })
        })
    }

    /// The values of the named columns. A column is all null if the shard lacks it or is pending.
    pub(crate) fn read(&self, store: &Store, names: &[&str]) -> Result<Vec<Vec<Value>>> {
        if self.pending {
            return Ok(vec![vec![Value::Null; self.rows]; names.len()]);
        }
        let (object, rows) = (store.get(&self.object)?, Vec::from_iter(0..self.rows));
        names.iter().map(|name| self.cells_at(&object, name, &rows)).collect()
    }

    /// One column's values in some rows, given the shard's object.
    pub(crate) fn cells_at(&self, object: &[u8], name: &str, rows: &[usize]) -> Result<Vec<Value>> {
        let read = || {
            let Some(stored) = column_in(object, name)? else {
                return Some(vec![Value::Null; rows.len()]);
            };
            let (mut cells, mut next, mut values) =
                (Decoder(stored), 0, Vec::<Value>::with_capacity(rows.len()));
            for &row in rows {
                if row + 1 == next {
                    values.push(values.last()?.clone());
                    continue;
                }
                if row < next {
                    (cells, next) = (Decoder(stored), 0);
                }
                (next..row).try_for_each(|_| cells.skip_value())?;
                values.push(cells.value()?);
                next = row + 1;
            }
            Some(values)
        };
        read().ok_or_else(|| damaged(&self.object))
    }

    /// Whether each row is ok. Every row of a pending shard may turn out to be.
    pub(crate) fn ok_rows(&self, opened: &mut OpenObjects<'_>) -> Result<Vec<bool>> {
        if self.ok == 0 || self.ok == self.rows {
            return Ok(vec![self.ok > 0 || self.pending; self.rows]);
        }
        let mut ok = Encoder::default();
        ok.text_value(Status::Ok.name());
        let mut cells = Decoder(column_in(opened.get(self)?, STATUS).flatten().unwrap_or_default());
        let mut next = || Some(cells.0.starts_with(&ok.0)).zip(cells.skip_value()).map(|it| it.0);
        (0..self.rows).map(|_| next()).collect::<Option<_>>().ok_or_else(|| damaged(&self.object))
    }

    pub(crate) fn column(&self, store: &Store, name: &str) -> Result<Vec<Value>> {
        Ok(self.read(store, &[name])?.pop().unwrap_or_default())
    }

    pub fn keys(&self, store: &Store) -> Result<Vec<Value>> {
        self.column(store, KEY)
    }

    /// Stores and returns a copy of the shard without these columns.
    pub(crate) fn without(&self, names: &[&str], store: &Store) -> Result<Self> {
        let object = store.load(&self.object, |bytes| {
            let mut stored = columns_in(bytes)?;
            stored.retain(|name, _| !names.contains(name));
            let mut object = Encoder::default();
            stored.iter().fold(object.count(stored.len()), |object, (name, cells)| {
                object.bytes(name).bytes(cells)
            });
            Some(object.0)
        })?;
        let kept = self.columns.iter().filter(|it| !names.contains(&&**it.0));
        let columns = kept.map(|(name, digest)| (name.clone(), digest)).collect();
        Ok(Self { object: store.put(&object)?, columns, ..self.portable() })
    }

    /// Fails unless the object exists, and its counts and column digests are the ones recorded
    /// here.
    pub(crate) fn check(&self, store: &Store) -> Result<()> {
        store.load(&self.object, |bytes| {
            let stored = columns_in(bytes)?;
            let mut cells = Decoder(stored.get(STATUS)?);
            let statuses: Vec<Value> = std::iter::from_fn(|| cells.value()).collect();
            let count = |status: Status| statuses.iter().filter(|it| status.is(it)).count();
            let digests = stored.iter().map(|(name, cells)| (*name, Digest::of(cells)));
            let is_true = (statuses.len(), count(Status::Ok), count(Status::Failed))
                == (self.rows, self.ok, self.failed)
                && digests.eq(self.columns.iter().map(|(name, digest)| (&**name, digest)));
            is_true.then_some(())
        })
    }
}

/// The encoded cells of one column, if the object has it. It is `None` if the object is malformed.
fn column_in<'a>(object: &'a [u8], name: &str) -> Option<Option<&'a [u8]>> {
    let mut object = Decoder(object);
    for _ in 0..object.count()? {
        let (found, cells) = object.bytes().zip(object.bytes())?;
        if found == name.as_bytes() {
            return Some(Some(cells));
        }
    }
    Some(None)
}

fn columns_in(object: &[u8]) -> Option<BTreeMap<&str, &[u8]>> {
    Decoder(object).many(|it| Some((it.text()?, it.bytes()?)))
}

/// The digests that the cells of these columns name, such as the ids of records or blobs.
pub(crate) fn digests_in(
    shards: &[Shard],
    columns: &[&str],
    store: &Store,
) -> Result<BTreeSet<Digest>> {
    let mut digests = BTreeSet::new();
    for shard in
        shards.iter().filter(|it| columns.iter().any(|name| it.columns.digest(name).is_some()))
    {
        for cell in shard.read(store, columns)?.iter().flatten() {
            digests.extend(
                cell.to_text().split(' ').filter_map(|it| Digest::try_from(it.to_owned()).ok()),
            );
        }
    }
    Ok(digests)
}

/// What became of a node's rows.
#[derive(Clone, Default, Serialize)]
pub struct Tally {
    /// Rows that are ok.
    pub rows: usize,
    pub failed: usize,
    /// Rows that this node filtered, by the name of the condition.
    pub filtered: BTreeMap<Text, usize>,
}

impl Tally {
    pub(crate) fn of(shards: &[Shard]) -> Self {
        let mut tally = Self::default();
        for shard in shards {
            tally.rows += shard.ok;
            tally.failed += shard.failed;
            for (reason, rows) in &shard.dropped {
                *tally.filtered.entry(reason.clone()).or_default() += rows;
            }
        }
        tally
    }
}
