//! A pin with its pipeline loaded. A pin may be untrusted, so its tables are validated on read.

use rayon::prelude::*;
use tempfile::TempDir;

use super::Pin;
use crate::lineage::manifest::LastBuild;
use crate::op::kind::{Node, Op, Pipeline};
use crate::output::publish;
use crate::store::{Member, Store};
use crate::table::keys::changed;
use crate::table::shard::Shard;
use crate::table::tables::{BuiltTable, Tables};
use oraclebuild_core::error::{Error, Kind, Result};
use oraclebuild_core::table::Digest;
use oraclebuild_lang::{Keys, OpKind, PARENT, PartKind};

pub struct Opened<'a> {
    pub(super) pin: Pin,
    pub(super) pipeline: Pipeline,
    pub(super) store: &'a Store,
    _folder: TempDir,
}

pub(super) fn absent(error: Error) -> Error {
    match error.kind {
        Kind::Damaged => Error::failed(error.message)
            .hint("`oraclebuild pull URL` brings a pin's objects; if another clone here made it, `oraclebuild answers --adopt FOLDER` does"),
        _ => error,
    }
}

pub(super) fn only_outputs() -> Error {
    Error::failed("only its output files were pushed, and not the sources and records behind them")
        .hint("its author can send those with `oraclebuild push --audit URL`; then pull again")
}

impl<'a> Opened<'a> {
    pub fn new(pin: Pin, store: &'a Store, registry: &[OpKind<Op>]) -> Result<Self> {
        if pin.has_only_outputs(store) {
            return Err(only_outputs());
        }
        let (pipeline, _folder) = pin.pipeline_snapshot.load(store, registry).map_err(absent)?;
        for node in pin.tables.keys().map(|name| pipeline.node(name)) {
            let shape = &node?.shape;
            if let Some(name) = shape.needs().into_iter().find(|it| !pin.tables.contains_key(*it)) {
                return Err(Error::usage(format!(
                    "it has no table for `{name}`, which `{}` needs",
                    shape.name
                )));
            }
        }
        let opened = Self { pin, pipeline, store, _folder };
        let is_written = |file: &&String| opened.nodes().any(|it| publish::writes(it, file));
        if let Some(file) = opened.pin.outputs.keys().find(|it| !is_written(it)) {
            return Err(Error::usage(format!(
                "it lists the output {file}, which none of its nodes writes"
            )));
        }
        Ok(opened)
    }

    /// The nodes that have a table in the pin, in build order.
    pub(super) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.pipeline.nodes.iter().filter(|it| self.pin.tables.contains_key(&it.shape.name))
    }

    /// Fails if the pin file, or an output directory of the pin, would expose a secret or an
    /// unpublished file.
    pub(super) fn check_shareable(&self) -> Result<()> {
        self.pipeline.params.check_publishable().map_err(|it| {
            let folder = format!(
                "{}/",
                self.pipeline.file.parent().unwrap_or(&self.pipeline.file).display()
            );
            Error { message: it.message.replace(&folder, ""), ..it }
        })?;
        let (pipeline_snapshot, cleared) =
            (&self.pin.pipeline_snapshot, self.pin.pipeline_snapshot.cleared(&self.pipeline));
        let has_folder = self.nodes().any(|it| it.op.directory_writer().is_some());
        let file = cleared.withheld_files().find(|_| has_folder && pipeline_snapshot.revision == 0);
        let param = pipeline_snapshot.given().keys().find(|it| !cleared.given().contains_key(*it));
        match param
            .map(|it| format!("the secret param `{it}`"))
            .or(file.map(|it| format!("the file {}", it.0)))
        {
            Some(what) => {
                Err(Error::usage(format!("it was made by an earlier version, and holds {what}"))
                    .hint("run again and pin that build, and remove the old pin from pins/"))
            }
            None => Ok(()),
        }
    }

    /// Fails if a node's rows depend on a secret or a local path, which the pipeline snapshot
    /// omits.
    pub(super) fn check_settings(&self, last: &LastBuild<'_>) -> Result<()> {
        for node in self.nodes() {
            let (name, built) = (&node.shape.name, last.tables.get(&node.shape.name)?);
            let mut lost = changed(&built.shape.parts, &node.shape.parts).into_iter();
            if let Some(part) = lost
                .find(|it| matches!(it.kind, PartKind::Param(_) | PartKind::Setting(_)))
                .map(|it| &it.label)
            {
                return Err(Error::usage(format!("the rows of `{name}` depend on its {part}, which holds a secret, a password or a path of this machine"))
                    .hint("a pin keeps none of those; run again without it"));
            }
        }
        Ok(())
    }

    fn shards(&self, digest: &Digest) -> Result<Vec<Shard>> {
        let shards = self.store.load(digest, Shard::decode_all)?;
        shards.par_iter().try_for_each(|shard| shard.check(self.store)).map(|()| shards)
    }

    /// A node's table, and whether its private columns are missing. `earlier` must hold the node's
    /// inputs.
    pub(super) fn stored(&self, node: &Node, earlier: &Tables<'_>) -> Result<(BuiltTable, bool)> {
        let (shape, table) = (&node.shape, &self.pin.tables[&node.shape.name]);
        let (shards, is_partial) = match (self.shards(&table.digest), table.public_digest) {
            (Err(error), Some(public)) if error.kind == Kind::Damaged => {
                (self.shards(&public)?, true)
            }
            (shards, _) => (shards?, false),
        };
        let sizes = |shards: &[Shard]| shards.iter().map(|it| it.rows).collect::<Vec<_>>();
        let fits = match (&shape.keys, shape.over()) {
            (Keys::Same | Keys::Into(_), _) => {
                sizes(&shards) == sizes(&earlier.get(&shape.space)?.shards)
            }
            (Keys::Children, Some(over)) => {
                let parents = &earlier.get(over)?.shards;
                let mut fits = parents.len() == shards.len();
                for (shard, parents) in shards.iter().zip(parents) {
                    fits &= shard
                        .column(self.store, PARENT)?
                        .iter()
                        .all(|it| it.as_usize().is_some_and(|it| it < parents.rows));
                }
                fits
            }
            (Keys::Single, _) => sizes(&shards) == [1],
            _ => true,
        };
        if !fits {
            return Err(Error::failed("its rows do not line up with those that it goes over"));
        }
        let snapshot = table
            .snapshot
            .map(|it| self.store.load(&it, |bytes| serde_json::from_slice(bytes).ok()))
            .transpose()?;
        Ok((
            BuiltTable {
                snapshot: snapshot.unwrap_or_default(),
                ..BuiltTable::new(shape, shards, shape.parts.clone())
            },
            is_partial,
        ))
    }

    /// All of the pin's tables, except private ones that cannot be loaded.
    pub(super) fn tables(&self) -> Result<Tables<'a>> {
        let mut tables = Tables::new(self.store);
        for node in self.nodes() {
            match self.stored(node, &tables) {
                Err(_) if node.shape.private => {}
                stored => tables.push(stored.map_err(|it| absent(it).within(&node.shape.name))?.0),
            }
        }
        Ok(tables)
    }

    /// Presents the pin as a build, for `why` and `show`.
    pub fn as_build(&self) -> Result<LastBuild<'a>> {
        self.pin.adopt_bytes(self.store)?;
        Ok(LastBuild {
            unreached: Default::default(),
            tables: self.tables()?,
            failure: None,
            paths: Default::default(),
            pipeline_snapshot: Some(self.pin.pipeline_snapshot.clone()),
        })
    }
}

impl Pin {
    /// Indexes the blobs in this pin's packs so that the store can find them. Skips any blob list
    /// that cannot be loaded.
    pub(super) fn adopt_bytes(&self, store: &Store) -> Result<()> {
        let lists =
            self.tables.values().filter_map(|it| store.load(&it.bytes?, Member::decode_all).ok());
        lists.into_iter().try_for_each(|members| store.adopt(&members))
    }
}
