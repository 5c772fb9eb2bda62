//! Pins. A pin is a frozen build: a small file that names objects and records by their digests.

mod diff;
mod diff_files;
mod files;
mod opened;
mod packs;
mod pull;
mod push;
mod rebuild;
mod upkeep;
mod verify;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub use diff::{TableDiff, diff};
pub use diff_files::{Side, diff_files};
pub use opened::Opened;
pub use packs::{Moved, Sharing};
pub use pull::pull;
pub use push::push;
pub use upkeep::{Dropping, fsck, gc, keep_earlier};
pub use verify::{Checks, Verification};

use crate::lineage::manifest::LastBuild;
use crate::op::kind::Op;
use crate::pipeline_snapshot::PipelineSnapshot;
use crate::store::{Member, Root, Store};
use crate::table::shard::{Shard, digests_in};
use crate::table::tables::BuiltTable;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Digest, sha256_hex};
use oraclebuild_lang::{OpKind, RECORD_USED};

const FORMAT: u64 = 1;
/// The most refs or files that the pin file lists for one source.
const MAX_LISTED: usize = 40;

#[derive(Clone, Serialize, Deserialize)]
pub struct Pin {
    format: u64,
    program_version: String,
    /// The libraries that wrote the outputs.
    writers: String,
    #[serde(flatten)]
    pipeline_snapshot: PipelineSnapshot,
    /// The start of each source's snapshot, for people to read.
    sources: BTreeMap<String, Json>,
    tables: BTreeMap<String, PinnedTable>,
    /// Each file's sha256.
    outputs: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct PinnedTable {
    rows: usize,
    /// The object that lists its shards.
    digest: Digest,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    private: bool,
    /// The digest of the table without its private columns. Set only for a public table that has
    /// some.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    public_digest: Option<Digest>,
    /// For a source, the object that describes what it read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    snapshot: Option<Digest>,
    /// The object that lists the location of each blob that the rows name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bytes: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    records: Option<Records>,
    /// The files or directory that the node writes. `key` lists the columns that identify a row in
    /// them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    writes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    key: Vec<String>,
}

/// A count and checksum of the records that a table used. The shards list the records themselves.
#[derive(Clone, Serialize, Deserialize)]
struct Records {
    count: usize,
    /// The sha256 of the sorted record ids, one per line.
    sha256: String,
}

impl Records {
    fn of(built: &BuiltTable, store: &Store) -> Result<Option<Self>> {
        let records = digests_in(&built.shards, &[RECORD_USED], store)?;
        let listed: String = records.iter().map(|it| format!("{it}\n")).collect();
        Ok((!records.is_empty()).then(|| Self { count: records.len(), sha256: sha256_hex(listed) }))
    }
}

/// The objects and records that a pin needs from the store.
#[derive(Default)]
struct Needs {
    objects: HashSet<Digest>,
    /// Objects that only private tables and columns need.
    private_objects: HashSet<Digest>,
    /// Pipeline files that never leave this machine.
    unpublished: HashSet<Digest>,
    records: HashSet<Digest>,
}

impl Needs {
    fn all_objects(&self) -> impl Iterator<Item = &Digest> {
        self.objects.iter().chain(&self.private_objects).chain(&self.unpublished)
    }
}

/// Whether this is a valid pin name. A name is used as a file name, and may come from a remote.
pub fn is_name(name: &str) -> bool {
    name.len() <= 100
        && name.starts_with(|it: char| it.is_ascii_alphanumeric())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
}

fn raw_bytes_of(built: &BuiltTable, store: &Store) -> Result<BTreeSet<Digest>> {
    digests_in(&built.shards, &built.shape.object_columns(), store)
}

fn abridged(snapshot: &Json) -> Json {
    let lists = snapshot
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(name, it)| Some((name, it.as_object()?)));
    let start = |(name, all): (&String, &serde_json::Map<_, _>)| {
        let more = (all.len() > MAX_LISTED)
            .then(|| ("…".into(), format!("and {} more", all.len() - MAX_LISTED).into()));
        (name.clone(), all.clone().into_iter().take(MAX_LISTED).chain(more).collect::<Json>())
    };
    lists.map(start).collect()
}

impl Pin {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let unreadable =
            |cause: serde_json::Error| Error::usage(format!("it is not a pin: {cause}"));
        let json: Json =
            serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0).map_err(unreadable)?;
        match json["format"].as_u64() {
            Some(later) if later > FORMAT => Err(Error::failed(format!(
                "it has pin format {later}, and this version reads format {FORMAT}"
            ))
            .hint("upgrade oraclebuild")),
            _ => serde_json::from_value(json).map_err(unreadable),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        (serde_json::to_string_pretty(self).unwrap_or_default() + "\n").into_bytes()
    }

    /// A partial pin with only the last build's tables and snapshots. It is enough to compare the
    /// build with a pin, or to replay a row.
    pub fn outline(last: &LastBuild<'_>) -> Result<Self> {
        let older = || {
            Error::failed("the last build was made by a version that kept no copy of the pipeline")
                .hint("run again")
        };
        let table = |built: &BuiltTable| {
            let shards: Vec<Shard> = built.shards.iter().map(Shard::portable).collect();
            let (rows, digest) = (
                shards.iter().map(|it| it.ok).sum(),
                last.tables.store.put(&Shard::encode_all(&shards))?,
            );
            let table = PinnedTable {
                rows,
                digest,
                private: built.shape.private,
                public_digest: None,
                snapshot: (!built.snapshot.is_null())
                    .then(|| last.tables.store.put(built.snapshot.to_string().as_bytes()))
                    .transpose()?,
                bytes: None,
                records: None,
                writes: Vec::new(),
                key: Vec::new(),
            };
            Ok((built.shape.name.clone(), table))
        };
        Ok(Self {
            format: FORMAT,
            program_version: env!("CARGO_PKG_VERSION").into(),
            writers: String::new(),
            pipeline_snapshot: last.pipeline_snapshot.clone().ok_or_else(older)?,
            sources: BTreeMap::new(),
            tables: last
                .tables
                .built
                .iter()
                .filter(|it| !it.is_outdated)
                .map(|it| table(it))
                .collect::<Result<_>>()?,
            outputs: BTreeMap::new(),
        })
    }

    /// Pins the last build. Returns once everything that the pin needs is on disk.
    pub fn freeze(
        last: &LastBuild<'_>,
        registry: &[OpKind<Op>],
        writers: &str,
        warn: impl Fn(&Error),
    ) -> Result<Self> {
        last.check_finished()?;
        let (mut pin, store) =
            (Self { writers: writers.into(), ..Self::outline(last)? }, last.tables.store);
        for (name, table) in &mut pin.tables {
            let built = last.tables.get(name)?;
            let private: Vec<&str> =
                built.shape.columns.iter().filter(|it| it.private).map(|it| &*it.name).collect();
            if !private.is_empty() && !table.private {
                let shards = built
                    .shards
                    .iter()
                    .map(|it| it.without(&private, store))
                    .collect::<Result<Vec<_>>>()?;
                table.public_digest = Some(store.put(&Shard::encode_all(&shards))?);
            }
            if !built.snapshot.is_null() {
                pin.sources.insert(name.clone(), abridged(&built.snapshot));
            }
            let raw = raw_bytes_of(built, store)?;
            table.bytes = (!raw.is_empty()).then(|| store.repack(&raw)).transpose()?;
            table.records = Records::of(built, store)?;
        }
        let opened = Opened::new(pin, store, registry)?;
        opened.check_shareable().and_then(|()| opened.check_settings(last))?;
        let outputs = opened.keep_outputs()?;
        for node in opened.pipeline.needed_for(&[])?.iter().filter(|it| !it.op.outputs().is_empty())
        {
            let name = &node.shape.name;
            if !opened.pin.tables.contains_key(name) {
                let unbuilt = Error::failed(format!(
                    "the last build did not reach `{name}`, so the pin would lack its files"
                ));
                let unbuilt = unbuilt.hint(format!("`run {name}` first"));
                if outputs.is_empty() {
                    return Err(unbuilt);
                }
                warn(&unbuilt);
            }
        }
        let mut pin = Self { outputs, ..opened.pin.clone() };
        // Omit these fields for a build from the first release, so that its pin stays the same.
        for node in opened.nodes().filter(|_| opened.pin.pipeline_snapshot.revision > 0) {
            let writes: Vec<String> =
                node.op.outputs().iter().map(|it| it.display().to_string()).collect();
            let key =
                node.shape.columns.iter().filter(|it| it.has_role("key") && !writes.is_empty());
            let key = key.map(|it| it.name.clone()).collect();
            pin.tables
                .entry(node.shape.name.clone())
                .and_modify(|it| (it.writes, it.key) = (writes, key));
        }
        let needs = pin.needs(store, Err)?;
        for record in &needs.records {
            store.record(record)?.ok_or_else(|| {
                Error::failed(format!("the record {record} is missing or damaged"))
                    .hint("`pull` may bring it back")
            })?;
        }
        store.keep(needs.all_objects()).map(|()| pin)
    }

    /// Copies the pin and its available objects to the project's data, and protects them from `gc`.
    /// With `was_whole`, the pin stays marked as complete, so that `fsck` reports anything missing.
    pub fn keep(&self, name: &str, was_whole: bool, store: &Store) -> Result<()> {
        let needs = self.needs(store, |_| Ok(()))?;
        let is_whole = needs.objects.iter().all(|it| store.has(it))
            && needs.records.iter().all(|it| store.record(it).is_ok_and(|it| it.is_some()));
        store.keep(needs.all_objects().filter(|it| store.get(it).is_ok()))?;
        let is_whole = is_whole || was_whole;
        store.add_root(&Root { name: name.into(), bytes: self.to_bytes(), is_whole })
    }

    /// `lacking` handles the error when a public object cannot be read. An unreadable private
    /// object is not an error, since it may never have been pushed.
    fn needs(&self, store: &Store, lacking: impl Fn(Error) -> Result<()>) -> Result<Needs> {
        let mut needs = Needs::default();
        needs.objects.extend(self.pipeline_snapshot.published_files().map(|it| it.1));
        needs.unpublished.extend(
            self.pipeline_snapshot
                .kept_files()
                .map(|it| it.1)
                .filter(|it| !needs.objects.contains(it)),
        );
        for table in self.tables.values() {
            let is_private = table.private || table.public_digest.is_some();
            for (digest, is_private) in [(table.digest, is_private)]
                .into_iter()
                .chain(table.public_digest.map(|it| (it, false)))
            {
                let objects =
                    if is_private { &mut needs.private_objects } else { &mut needs.objects };
                objects.insert(digest);
                let read = store.load(&digest, Shard::decode_all).and_then(|shards| {
                    objects.extend(shards.iter().map(|it| it.object));
                    digests_in(&shards, &[RECORD_USED], store).map(|it| needs.records.extend(it))
                });
                read.or_else(|error| if is_private { Ok(()) } else { lacking(error) })?;
            }
            let objects =
                if table.private { &mut needs.private_objects } else { &mut needs.objects };
            objects.extend(table.snapshot.into_iter().chain(table.bytes));
            let members =
                table.bytes.map_or(Ok(Vec::new()), |it| store.load(&it, Member::decode_all));
            members
                .map(|all| objects.extend(all.iter().map(|it| it.pack)))
                .or_else(|error| if table.private { Ok(()) } else { lacking(error) })?;
        }
        needs.private_objects.retain(|it| !needs.objects.contains(it));
        Ok(needs)
    }
}
