//! The manifest of a pipeline's last build. `why` and `show` need nothing else, so they describe
//! what was built even after the pipeline file has changed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::key_index;
use crate::op::kind::Pipeline;
use crate::pipeline_snapshot::PipelineSnapshot;
use crate::store::{Extent, Store};
use crate::table::keys::key;
use crate::table::reader::Table;
use crate::table::shard::Shard;
use crate::table::tables::{BuiltTable, Effort, Tables};
use oraclebuild_core::error::{Error, Kind, Result};
use oraclebuild_core::table::Digest;
use oraclebuild_lang::{Part, Shape};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    program_version: String,
    failure: Option<String>,
    paths: BTreeMap<String, String>,
    nodes: Vec<Entry>,
    #[serde(default, rename = "recipe")]
    pipeline_snapshot: Option<PipelineSnapshot>,
    #[serde(default)]
    unreached: BTreeMap<String, Digest>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    shape: Shape,
    parts: Vec<Part>,
    /// The object that lists the node's shards.
    table: Digest,
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    snapshot: serde_json::Value,
    #[serde(default)]
    is_outdated: bool,
    #[serde(default)]
    effort: Option<Effort>,
}

pub struct LastBuild<'a> {
    pub(crate) tables: Tables<'a>,
    /// Why the build published nothing.
    pub failure: Option<String>,
    /// Where each path param pointed.
    pub paths: BTreeMap<String, String>,
    /// Manifests of the first release have none.
    pub(crate) pipeline_snapshot: Option<PipelineSnapshot>,
    /// The last table of each paid node that this build did not reach. `gc --records` keeps their
    /// answers, since the next run may need them.
    pub(crate) unreached: BTreeMap<String, Digest>,
}

impl<'a> LastBuild<'a> {
    pub fn load(store: &'a Store, pipeline: &Path, extent: Extent) -> Result<Option<Self>> {
        store
            .last_build(pipeline, extent)?
            .map(|digest| Ok(Self::at(store, &digest)?.0))
            .transpose()
    }

    /// The last build, if a check stopped it.
    pub fn stopped(store: &'a Store, pipeline: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Ending {
            failure: Option<String>,
        }
        let has_failed = |digest: &Digest| {
            store
                .load(digest, |it| serde_json::from_slice::<Ending>(it).ok())
                .is_ok_and(|it| it.failure.is_some())
        };
        let manifest = store.last_build(pipeline, Extent::Full)?.filter(has_failed);
        manifest.map_or(Ok(None), |it| Self::named(store, &it))
    }

    /// The build with this manifest, or `None` if the cache has lost it.
    pub fn named(store: &'a Store, manifest: &Digest) -> Result<Option<Self>> {
        match Self::at(store, manifest) {
            Err(error) if error.kind == Kind::Damaged => Ok(None),
            found => found.map(|it| Some(it.0)),
        }
    }

    /// The build with this manifest, and the objects that it needs besides its shards.
    pub(crate) fn at(store: &'a Store, digest: &Digest) -> Result<(Self, Vec<Digest>)> {
        let Manifest { failure, paths, nodes, pipeline_snapshot, unreached, .. } =
            store.load(digest, |bytes| serde_json::from_slice(bytes).ok())?;
        let files = pipeline_snapshot.iter().flat_map(|it| it.kept_files()).map(|it| *it.1);
        let objects = nodes.iter().map(|it| it.table).chain(files).chain([*digest]).collect();
        let built = |Entry { shape, parts, table, snapshot, is_outdated, effort }| {
            Ok(Arc::new(BuiltTable {
                effort,
                shape,
                parts,
                snapshot,
                is_outdated,
                table: Some(table),
                shards: store.load(&table, Shard::decode_all)?,
            }))
        };
        let tables = Tables { store, built: nodes.into_iter().map(built).collect::<Result<_>>()? };
        Ok((Self { tables, failure, paths, pipeline_snapshot, unreached }, objects))
    }

    pub fn check_finished(&self) -> Result<()> {
        self.failure.as_ref().map_or(Ok(()), |failure| {
            Err(Error::failed(format!("the last build published nothing: {failure}"))
                .hint("mend that, and run again"))
        })
    }

    pub fn table(&self, node: &str) -> Result<Table<'_>> {
        self.tables.table(node)
    }

    /// In the order of building.
    pub fn tables(&self) -> impl Iterator<Item = Table<'_>> {
        self.tables.built.iter().filter_map(|it| self.table(&it.shape.name).ok())
    }

    /// Saves these tables as the pipeline's last build, together with the previous build's tables
    /// that are still up to date. `own` is the manifest of the new tables alone.
    pub(crate) fn save(
        pipeline: &Pipeline,
        pipeline_snapshot: &PipelineSnapshot,
        extent: Extent,
        mut tables: Tables<'_>,
        last: Option<Self>,
        failure: Option<&Error>,
        own: Digest,
    ) -> Result<()> {
        let (store, mut unreached, count) = (tables.store, BTreeMap::new(), tables.built.len());
        if let Some(last) = last {
            let is_left_out = |it: &Arc<BuiltTable>| tables.find(&it.shape.name).is_none();
            if failure.is_none() && last.tables.built.iter().any(is_left_out) {
                carry_over(pipeline, &mut tables, &last.tables);
            }
            let is_unreached = |name: &str| {
                tables.find(name).is_none()
                    && pipeline.node(name).is_ok_and(|it| it.op.paid().is_some())
            };
            unreached.extend(last.unreached.into_iter().filter(|it| is_unreached(&it.0)));
            for BuiltTable { shape, shards, .. } in
                last.tables.built.iter().map(|it| &**it).filter(|it| is_unreached(&it.shape.name))
            {
                unreached.insert(shape.name.clone(), store.put(&Shard::encode_all(shards))?);
            }
        }
        let manifest = match unreached.is_empty() && tables.built.len() == count {
            true => own,
            false => put(pipeline, pipeline_snapshot, extent, &mut tables, unreached, failure)?,
        };
        store.set_last_build(&pipeline.file, extent, &manifest)
    }
}

/// Stores a manifest of just these tables.
pub(crate) fn put(
    pipeline: &Pipeline,
    pipeline_snapshot: &PipelineSnapshot,
    extent: Extent,
    tables: &mut Tables<'_>,
    unreached: BTreeMap<String, Digest>,
    failure: Option<&Error>,
) -> Result<Digest> {
    let (store, mut nodes) = (tables.store, Vec::new());
    for built in &mut tables.built {
        let table = match built.table {
            Some(table) => table,
            None => {
                (extent == Extent::Full).then(|| key_index::update(built, store)).transpose()?;
                let table = store.put(&Shard::encode_all(&built.shards))?;
                store.remember_derived(&key(&built.parts), &table.0)?;
                *Arc::make_mut(built).table.insert(table)
            }
        };
        let BuiltTable { shape, parts, snapshot, is_outdated, effort, .. } = &**built;
        let (shape, parts, snapshot) = (shape.clone(), parts.clone(), snapshot.clone());
        nodes.push(Entry {
            effort: *effort,
            shape,
            parts,
            snapshot,
            is_outdated: *is_outdated,
            table,
        });
    }
    let manifest = Manifest {
        format: FORMAT,
        pipeline_snapshot: Some(pipeline_snapshot.clone()),
        unreached,
        program_version: env!("CARGO_PKG_VERSION").into(),
        failure: failure.map(Error::to_string),
        paths: pipeline.params.paths().map(|(name, path)| (name.into(), path)).collect(),
        nodes,
    };
    store.put(&serde_json::to_vec(&manifest).map_err(Error::failed)?)
}

/// Adds the previous build's tables for the nodes that were not asked for, if their inputs are
/// unchanged.
fn carry_over(pipeline: &Pipeline, tables: &mut Tables<'_>, last: &Tables<'_>) {
    let objects =
        |built: &BuiltTable| built.shards.iter().map(|shard| shard.object).collect::<Vec<_>>();
    let mut unchanged: Vec<&str> = Vec::new();
    for old in &last.built {
        let Shape { name, space, keys, .. } = &old.shape;
        let has_same_inputs = old.shape.needs().iter().all(|it| unchanged.contains(it));
        match tables.find(name) {
            Some(new) => {
                let same_rows = objects(new) == objects(old)
                    && (&new.shape.space, &new.shape.keys) == (space, keys);
                if same_rows && has_same_inputs {
                    unchanged.push(name);
                }
            }
            None if has_same_inputs && pipeline.node(name).is_ok() => {
                let is_edited = pipeline.node(name).is_ok_and(|it| {
                    it.shape.parts != old.shape.parts || it.shape.needs() != old.shape.needs()
                });
                let reads_outdated = old
                    .shape
                    .needs()
                    .iter()
                    .any(|it| tables.find(it).is_some_and(|it| it.is_outdated));
                tables.push(BuiltTable {
                    is_outdated: is_edited || reads_outdated,
                    ..(**old).clone()
                });
                unchanged.push(name);
            }
            None => {}
        }
    }
}
