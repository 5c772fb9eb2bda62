//! The tables of a build, and reading one node's columns for another's rows.

use std::collections::{BTreeMap, BTreeSet};

use super::report::Tally;
use super::shard::{Shard, Status};
use super::{Effort, Node};
use crate::error::{Error, Result};
use crate::pipeline::{
    Feed, KEY, Keys, NULLS, PARENT, Part, Read, STATUS, Shape, WHOLE_PRIVATE_ROW, WHOLE_ROW,
    is_reserved, no_such_column, standard_columns,
};
use crate::store::Store;
use crate::table::{Column, Fields, Text, Value};

#[derive(Clone)]
pub struct Built {
    /// With the columns that the data added.
    pub shape: Shape,
    pub shards: Vec<Shard>,
    /// The parts of the node's key, over all its shards.
    pub parts: Vec<Part>,
    /// For a source, what it read.
    pub snapshot: serde_json::Value,
    /// Whether it is left over from a build of an earlier state of the pipeline.
    pub is_outdated: bool,
    /// A pin keeps none.
    pub effort: Option<Effort>,
}

impl Built {
    pub fn new(shape: &Shape, shards: Vec<Shard>, parts: Vec<Part>) -> Self {
        let mut shape = shape.clone();
        let found: BTreeSet<&Text> = shards.iter().flat_map(|shard| shard.columns.keys()).collect();
        let known: BTreeSet<String> = shape.columns.iter().map(|it| it.name.clone()).collect();
        let is_new = |name: &&Text| !is_reserved(name) && !known.contains(&***name);
        let added = found.into_iter().filter(is_new);
        shape
            .columns
            .extend(added.map(|name| Column { name: name.to_string(), ..Column::default() }));
        Self {
            shape,
            shards,
            parts,
            snapshot: serde_json::Value::Null,
            is_outdated: false,
            effort: None,
        }
    }

    pub fn is_pending(&self) -> bool {
        self.shards.iter().any(|shard| shard.pending)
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
    /// For a whole row, the node whose row it is.
    pub whole_row_of: Option<&'a Shape>,
    /// The shards whose `_parent` columns lead from the reader's rows up to those rows.
    pub parents: Vec<&'a Shard>,
    pub is_single: bool,
}

impl Origin<'_> {
    /// Only in a plan: whether the values are yet to be built.
    pub fn is_pending(&self) -> bool {
        self.columns.iter().map(|it| &it.0).chain(&self.parents).any(|shard| shard.pending)
    }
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

    /// Some nodes learn their columns from their data, so a misspelling shows only once there is some.
    pub(super) fn check_data_columns(&self, node: &Node) -> Result<()> {
        for read in node.shape.feeds.iter().flat_map(Feed::keyed_reads) {
            let built @ Built { shape, shards, .. } = self.get(&read.node)?;
            let has_data = shards.iter().any(|it| it.ok > 0) && !built.is_pending();
            let is_implied = read.column.starts_with(WHOLE_ROW)
                || standard_columns().iter().any(|it| it.name == read.column);
            if shape.open && has_data && !is_implied && shape.column_read_as(&read.column).is_none()
            {
                return Err(no_such_column(shape, read, node.mention(read)));
            }
        }
        Ok(())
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
            let is_hidden = |name: &str| {
                read.column == WHOLE_ROW && source.shape.column(name).is_some_and(|it| it.private)
            };
            let shown = shard.columns.keys().filter(|name| !is_reserved(name) && !is_hidden(name));
            [(shard, NULLS), key].into_iter().chain(shown.map(|name| (shard, &**name))).collect()
        } else {
            let name =
                source.shape.column_read_as(&read.column).map_or(&read.column, |it| &it.name);
            vec![if read.column == KEY { key } else { (shard, name.as_str()) }]
        };
        Ok(Origin {
            columns,
            whole_row_of: is_whole_row.then_some(&source.shape),
            parents,
            is_single,
        })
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
            if origin.is_pending() {
                rows.iter_mut().for_each(|row| row.push(Value::Null));
                continue;
            }
            let columns: Vec<(Text, &Vec<Value>)> = origin
                .columns
                .iter()
                .map(|&(shard, name)| (name.into(), &loaded[&(shard.object.0, name)]))
                .collect();
            for (row, at) in rows.iter_mut().zip(self.positions(count, &origin.parents)?) {
                let at = if origin.is_single { 0 } else { at };
                row.push(origin.whole_row_of.map_or_else(
                    || columns[0].1[at].clone(),
                    |shape| whole_row(shape, &columns, at),
                ));
            }
        }
        Ok(rows)
    }

    /// Whether each row in one shard of a node is ok, or may turn out to be.
    pub(super) fn ok_rows(&self, name: &str, index: usize) -> Result<Vec<bool>> {
        let shard = self.shard(name, index)?;
        if shard.ok == 0 || shard.ok == shard.rows {
            return Ok(vec![shard.ok > 0 || shard.pending; shard.rows]);
        }
        Ok(shard.column(self.store, STATUS)?.iter().map(|it| Status::Ok.is(it)).collect())
    }
}

/// A row as it was given: a field that only its neighbours have is not in it. `NULLS` is first.
fn whole_row(shape: &Shape, columns: &[(Text, &Vec<Value>)], at: usize) -> Value {
    let nulls: BTreeSet<&str> = columns[0].1[at].items().iter().filter_map(Value::as_str).collect();
    let given = columns[1..]
        .iter()
        .filter(|(name, cells)| !shape.open || !cells[at].is_null() || nulls.contains(&**name));
    given.map(|(name, cells)| (name.clone(), cells[at].clone())).collect::<Fields>().into()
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
        self.ok_counts().sum()
    }

    /// The named columns of the rows with one of these statuses, a shard at a time.
    pub fn rows(
        &self,
        columns: &[&str],
        statuses: &[Status],
    ) -> impl Iterator<Item = Result<Vec<Vec<Value>>>> + use<'a> {
        let node = &self.built.shape.name;
        let read = |column: &&str| Read { node: node.clone(), column: column.to_string() };
        let reads: Vec<Read> = columns.iter().map(read).collect();
        let (table, statuses) = (*self, statuses.to_vec());
        let only_ok = statuses == [Status::Ok];
        let shards =
            self.built.shards.iter().enumerate().filter(move |(_, it)| it.ok > 0 || !only_ok);
        shards.map(move |(index, _)| table.shard_rows(index, &reads, &statuses))
    }

    /// For one shard's rows with one of these statuses, columns of any node in `lineage`.
    pub fn shard_rows(
        &self,
        index: usize,
        reads: &[Read],
        statuses: &[Status],
    ) -> Result<Vec<Vec<Value>>> {
        let over = self.built.shape.name.clone();
        let status = Read { node: over.clone(), column: STATUS.into() };
        let feed = Feed { reads: [reads, &[status]].concat(), over, spare: 0 };
        let mut rows = self.tables.frame(&feed, index)?;
        rows.retain_mut(|row| {
            row.pop().is_some_and(|status| statuses.iter().any(|it| it.is(&status)))
        });
        Ok(rows)
    }

    /// The nodes that have a row for each of this one's: those with its keys, or its ancestors'.
    pub fn lineage(&self) -> Vec<&'a Shape> {
        let root = |name: &str| self.tables.root(name).ok();
        let parent = |it: &&Shape| it.over().filter(|_| it.keys == Keys::Children).and_then(root);
        let roots: Vec<&Shape> = std::iter::successors(root(&self.shape().name), parent).collect();
        let shapes = self.tables.built.iter().map(|it| &it.shape);
        shapes.filter(|it| roots.iter().any(|root| root.name == it.space)).collect()
    }

    pub fn ok_counts(&self) -> impl Iterator<Item = usize> + use<'a> {
        self.built.shards.iter().map(|shard| shard.ok)
    }

    pub fn tally(&self) -> Tally {
        Tally::of(&self.built.shards)
    }

    pub fn effort(&self) -> Option<Effort> {
        self.built.effort
    }

    pub fn is_outdated(&self) -> bool {
        self.built.is_outdated
    }
}
