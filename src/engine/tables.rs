//! The tables of a build, and reading one node's columns for another's rows.

use std::collections::{BTreeMap, BTreeSet};

use super::shard::{PARENT, Shard, Status};
use crate::error::{Error, Result};
use crate::pipeline::{
    Feed, KEY, Keys, Part, REASON, Read, STATUS, Shape, WHOLE_PRIVATE_ROW, WHOLE_ROW,
};
use crate::store::Store;
use crate::table::{Column, Text, Value};

#[derive(Clone)]
pub struct Built {
    /// With the columns that the data added.
    pub shape: Shape,
    pub shards: Vec<Shard>,
    /// The parts of the node's key, over all its shards.
    pub parts: Vec<Part>,
}

impl Built {
    pub fn new(shape: &Shape, shards: Vec<Shard>, parts: Vec<Part>) -> Self {
        let mut shape = shape.clone();
        let found: BTreeSet<&Text> = shards.iter().flat_map(|shard| shard.columns.keys()).collect();
        let known: BTreeSet<String> = shape.columns.iter().map(|it| it.name.clone()).collect();
        let is_new = |name: &&Text| {
            ![KEY, STATUS, REASON, PARENT].contains(&&***name) && !known.contains(&***name)
        };
        let added = found.into_iter().filter(is_new);
        shape
            .columns
            .extend(added.map(|name| Column { name: name.to_string(), ..Column::default() }));
        Self { shape, shards, parts }
    }
}

pub struct Tables<'a> {
    pub store: &'a Store,
    pub built: Vec<Built>,
}

/// Where the values of one read lie, for one shard of the reader.
pub(super) struct Origin<'a> {
    /// Each stored column that the read is made of, in the shard that holds it.
    pub columns: Vec<(&'a Shard, &'a str)>,
    pub is_whole_row: bool,
    /// The shards whose `_parent` columns lead from the reader's rows up to those rows.
    pub parents: Vec<&'a Shard>,
    pub is_single: bool,
}

impl<'a> Tables<'a> {
    pub fn find(&self, name: &str) -> Option<&Built> {
        self.built.iter().find(|built| built.shape.name == name)
    }

    pub fn get(&self, name: &str) -> Result<&Built> {
        self.find(name).ok_or_else(|| {
            Error::usage(format!("the last build has no node `{name}`"))
                .suggest(name, self.built.iter().map(|built| &built.shape.name))
        })
    }

    pub fn table<'t>(&'t self, name: &str) -> Result<Table<'t>> {
        Ok(Table { tables: self, built: self.get(name)? })
    }

    pub(super) fn shard(&self, name: &str, index: usize) -> Result<&Shard> {
        let shard = self.get(name)?.shards.get(index);
        shard.ok_or_else(|| Error::failed(format!("`{name}` lacks shard {index}")))
    }

    /// The node that made the keys of `name`.
    pub(super) fn root(&self, name: &str) -> Result<&Shape> {
        Ok(&self.get(&self.get(name)?.shape.space)?.shape)
    }

    /// The shards whose `_parent` columns lead from the rows of `from` to those of `ancestor`.
    pub(super) fn path_up(&self, from: &str, ancestor: &str, index: usize) -> Result<Vec<&Shard>> {
        let (mut at, goal) = (self.root(from)?, self.root(ancestor)?);
        let mut parents = Vec::new();
        while let Some(parent) = at.over().filter(|_| at.name != goal.name) {
            parents.push(self.shard(&at.name, index)?);
            at = self.root(parent)?;
        }
        Ok(parents)
    }

    pub(super) fn origin<'t>(
        &'t self,
        over: &str,
        read: &'t Read,
        index: usize,
    ) -> Result<Origin<'t>> {
        let (source, root) = (self.get(&read.node)?, self.root(&read.node)?);
        let is_single = root.keys == Keys::Single;
        let parents = if is_single { Vec::new() } else { self.path_up(over, &read.node, index)? };
        let index = if is_single { 0 } else { index };
        let (shard, key) = (self.shard(&read.node, index)?, (self.shard(&root.name, index)?, KEY));
        let is_whole_row = [WHOLE_ROW, WHOLE_PRIVATE_ROW].contains(&&*read.column);
        let columns = if is_whole_row {
            let shown =
                source.shape.columns.iter().filter(|it| !it.private || read.column != WHOLE_ROW);
            shown.map(|it| (shard, it.name.as_str())).chain([key]).collect()
        } else {
            let name =
                source.shape.column_read_as(&read.column).map_or(&read.column, |it| &it.name);
            vec![if read.column == KEY { key } else { (shard, name.as_str()) }]
        };
        Ok(Origin { columns, is_whole_row, parents, is_single })
    }

    /// For each of `rows` rows, the position that `parents` leads to.
    pub(super) fn positions(&self, rows: usize, parents: &[&Shard]) -> Result<Vec<usize>> {
        let mut positions: Vec<usize> = (0..rows).collect();
        for shard in parents {
            let up = shard.column(self.store, PARENT)?;
            positions.iter_mut().for_each(|at| *at = up[*at].as_usize().unwrap_or_default());
        }
        Ok(positions)
    }

    /// The slots of every row in one shard of a feed, whatever the row's status.
    pub(super) fn frame(&self, feed: &Feed, index: usize) -> Result<Vec<Vec<Value>>> {
        let count = self.shard(&feed.over, index)?.rows;
        let origins = feed.reads.iter().map(|read| self.origin(&feed.over, read, index));
        let origins = origins.collect::<Result<Vec<_>>>()?;

        // Each stored shard is opened once, however many of its columns are read.
        let mut wanted: BTreeMap<[u8; 32], (&Shard, Vec<&str>)> = BTreeMap::new();
        for (shard, name) in origins.iter().flat_map(|origin| &origin.columns) {
            wanted.entry(shard.object.0).or_insert((shard, Vec::new())).1.push(name);
        }
        let mut loaded = BTreeMap::new();
        for (object, (shard, names)) in wanted {
            let columns = shard.read(self.store, &names)?;
            loaded.extend(names.into_iter().map(|name| (object, name)).zip(columns));
        }

        let mut rows = vec![Vec::with_capacity(origins.len()); count];
        for origin in &origins {
            let columns: Vec<(Text, &Vec<Value>)> = origin
                .columns
                .iter()
                .map(|&(shard, name)| (name.into(), &loaded[&(shard.object.0, name)]))
                .collect();
            for (row, at) in rows.iter_mut().zip(self.positions(count, &origin.parents)?) {
                let at = if origin.is_single { 0 } else { at };
                row.push(match origin.is_whole_row {
                    true => Value::Map(
                        BTreeMap::from_iter(
                            columns.iter().map(|(name, it)| (name.clone(), it[at].clone())),
                        )
                        .into(),
                    ),
                    false => columns[0].1[at].clone(),
                });
            }
        }
        Ok(rows)
    }

    /// Whether each row in one shard of a node is ok.
    pub(super) fn ok_rows(&self, name: &str, index: usize) -> Result<Vec<bool>> {
        let shard = self.shard(name, index)?;
        if shard.ok == 0 || shard.ok == shard.rows {
            return Ok(vec![shard.ok > 0; shard.rows]);
        }
        Ok(shard.column(self.store, STATUS)?.iter().map(|it| Status::Ok.is(it)).collect())
    }
}

/// One built node, for reading.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    tables: &'a Tables<'a>,
    built: &'a Built,
}

impl<'a> Table<'a> {
    pub fn shape(&self) -> &'a Shape {
        &self.built.shape
    }

    pub fn ok_count(&self) -> usize {
        self.built.shards.iter().map(|shard| shard.ok).sum()
    }

    /// The named columns of the rows with one of these statuses, a shard at a time.
    pub fn rows(
        &self,
        columns: &[&str],
        statuses: &[Status],
    ) -> impl Iterator<Item = Result<Vec<Vec<Value>>>> + use<'a> {
        let over = self.built.shape.name.clone();
        let read = |column: &&str| Read { node: over.clone(), column: column.to_string() };
        let feed = Feed { reads: columns.iter().chain([&STATUS]).map(read).collect(), over };
        let (tables, statuses) = (self.tables, statuses.to_vec());
        let only_ok = statuses == [Status::Ok];
        let shards =
            self.built.shards.iter().enumerate().filter(move |(_, it)| it.ok > 0 || !only_ok);
        shards.map(move |(index, _)| {
            let mut rows = tables.frame(&feed, index)?;
            rows.retain_mut(|row| {
                row.pop().is_some_and(|status| statuses.iter().any(|it| it.is(&status)))
            });
            Ok(rows)
        })
    }
}
