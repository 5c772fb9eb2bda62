//! The manifest of a pipeline's last build. It is all that `why` and `show` need, so they tell of
//! what was built even after the pipeline file has changed.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::shard::Shard;
use super::tables::{Built, Tables};
use super::{Pipeline, Table};
use crate::error::{Error, Result};
use crate::pipeline::{Part, Shape};
use crate::store::{Extent, Store};
use crate::table::Digest;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    program_version: String,
    failure: Option<String>,
    paths: BTreeMap<String, String>,
    nodes: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    shape: Shape,
    parts: Vec<Part>,
    /// The object that lists the node's shards.
    table: Digest,
}

pub struct LastBuild<'a> {
    pub(super) tables: Tables<'a>,
    /// Why the build published nothing.
    pub failure: Option<String>,
    /// Where each path param pointed.
    pub paths: BTreeMap<String, String>,
}

impl<'a> LastBuild<'a> {
    pub fn load(store: &'a Store, pipeline: &Path, extent: Extent) -> Result<Option<Self>> {
        let Some(digest) = store.last_build(pipeline, extent)? else { return Ok(None) };
        let manifest: Manifest = store.load(&digest, |bytes| serde_json::from_slice(bytes).ok())?;
        let built = |Entry { shape, parts, table }| {
            Ok(Built { shape, parts, shards: store.load(&table, Shard::decode_all)? })
        };
        let built = manifest.nodes.into_iter().map(built).collect::<Result<_>>()?;
        Ok(Some(Self {
            tables: Tables { store, built },
            failure: manifest.failure,
            paths: manifest.paths,
        }))
    }

    pub fn table(&self, node: &str) -> Result<Table<'_>> {
        self.tables.table(node)
    }

    pub(super) fn save(
        pipeline: &Pipeline,
        extent: Extent,
        mut tables: Tables<'_>,
        last: Option<Self>,
        failure: Option<&Error>,
    ) -> Result<()> {
        if let Some(last) = last.filter(|_| failure.is_none()) {
            carry_over(pipeline, &mut tables, &last.tables);
        }
        let store = tables.store;
        let entry = |Built { shape, parts, shards }| {
            Ok(Entry { shape, parts, table: store.put(&Shard::encode_all(&shards))? })
        };
        let manifest = Manifest {
            format: FORMAT,
            program_version: env!("CARGO_PKG_VERSION").into(),
            failure: failure.map(Error::to_string),
            paths: pipeline
                .params
                .paths()
                .map(|(name, path)| (name.into(), path.display().to_string()))
                .collect(),
            nodes: tables.built.into_iter().map(entry).collect::<Result<_>>()?,
        };
        let bytes = serde_json::to_vec(&manifest).map_err(Error::failed)?;
        store.set_last_build(&pipeline.file, extent, &store.put(&bytes)?)
    }
}

/// Keeps the nodes that this build was not asked for, as long as all that they read is unchanged.
fn carry_over(pipeline: &Pipeline, tables: &mut Tables<'_>, last: &Tables<'_>) {
    let objects = |built: &Built| built.shards.iter().map(|shard| shard.object).collect::<Vec<_>>();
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
                tables.built.push(old.clone());
                unchanged.push(name);
            }
            None => {}
        }
    }
}
