//! The tables of a build, and reading one node's columns for another's rows.

use std::cell::Cell;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::shard::{Columns, OpenObjects, Shard, digests_in};
use crate::store::Store;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Column, Digest, Encoder, Fields, Text, Value};
use oraclebuild_lang::{
    Feed, KEY, Keys, NULLS, Node, PARENT, Part, RECORD_USED, Read, Shape, WHOLE_PRIVATE_ROW,
    WHOLE_ROW, is_reserved, no_such_column, standard_columns,
};

#[derive(Clone)]
pub struct BuiltTable {
    /// The node's shape, including the columns that were found in its data.
    pub shape: Shape,
    pub shards: Vec<Shard>,
    /// The parts of the node's key, over all its shards.
    pub parts: Vec<Part>,
    /// For a source, a description of what it read.
    pub snapshot: serde_json::Value,
    /// Whether the node or one that it reads has been edited since this table was built.
    pub is_outdated: bool,
    /// The time and cost of building it. Pins do not store this.
    pub effort: Option<Effort>,
    /// The object that lists the shards, once a manifest has stored it.
    pub table: Option<Digest>,
}

impl BuiltTable {
    pub fn new(shape: &Shape, shards: Vec<Shard>, parts: Vec<Part>) -> Self {
        let mut shape = shape.clone();
        let kinds = shards.chunk_by(|a, b| a.columns.has_names_of(&b.columns));
        let found: BTreeSet<&Text> = kinds.flat_map(|alike| alike[0].columns.names()).collect();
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
            table: None,
        }
    }

    fn shard(&self, index: usize) -> Result<&Shard> {
        let lacking = || Error::failed(format!("`{}` lacks shard {index}", self.shape.name));
        self.shards.get(index).ok_or_else(lacking)
    }

    pub fn is_pending(&self) -> bool {
        self.shards.iter().any(|shard| shard.pending)
    }
}

/// The tables built so far. A clone is cheap, so each running node gets its own.
#[derive(Clone)]
pub struct Tables<'a> {
    pub store: &'a Store,
    pub built: Vec<Arc<BuiltTable>>,
}

/// Says in which tables one read of a column finds its values, for any shard.
pub(crate) struct Route<'a> {
    source: &'a BuiltTable,
    root: &'a BuiltTable,
    parents: Vec<&'a BuiltTable>,
    column: &'a str,
    /// The table that holds the column, if the read is of one column with the reader's own keys.
    direct: Option<&'a BuiltTable>,
    /// The columns of the last shard that was encoded, and this column's position among them.
    position: Cell<Option<(&'a Columns, Option<usize>)>>,
}

impl<'a> Route<'a> {
    /// Writes the names and digests of the stored columns that the read uses in one shard. These
    /// bytes enter cache keys, so their layout must not change. Returns whether any is pending.
    pub fn encode(&self, index: usize, out: &mut Encoder) -> Result<bool> {
        // This common case allocates nothing, and searches for the column only when the names
        // change.
        if let Some(holder) = self.direct {
            let shard = holder.shard(index)?;
            let known = self.position.get().filter(|it| it.0.has_names_of(&shard.columns));
            let position = known.map_or_else(|| shard.columns.position(self.column), |it| it.1);
            self.position.set(Some((&shard.columns, position)));
            out.count(1)
                .count(0)
                .count(0)
                .bytes(self.column)
                .digest(&shard.columns.digest_at(position));
            return Ok(shard.pending);
        }
        let source = self.column_source(index)?;
        out.count(source.columns.len()).count(source.parents.len()).count(source.is_single.into());
        for (shard, name) in
            source.columns.iter().copied().chain(source.parents.iter().map(|it| (*it, PARENT)))
        {
            out.bytes(name).digest(&shard.columns.digest(name).unwrap_or_default());
        }
        Ok(source.is_pending())
    }

    pub fn column_source(&self, index: usize) -> Result<ColumnSource<'a>> {
        let Self { source, root, column, .. } = *self;
        let is_single = root.shape.keys == Keys::Single;
        let parents = self.parents.iter().map(|it| it.shard(index)).collect::<Result<_>>()?;
        let index = if is_single { 0 } else { index };
        let (shard, key) = (source.shard(index)?, (root.shard(index)?, KEY));
        let is_whole_row = [WHOLE_ROW, WHOLE_PRIVATE_ROW].contains(&column);
        let columns = if is_whole_row {
            let is_hidden = |name: &str| {
                column == WHOLE_ROW && source.shape.column(name).is_some_and(|it| it.private)
            };
            let shown = shard.columns.names().filter(|name| !is_reserved(name) && !is_hidden(name));
            [(shard, NULLS), key].into_iter().chain(shown.map(|name| (shard, &**name))).collect()
        } else {
            vec![if column == KEY { key } else { (shard, column) }]
        };
        Ok(ColumnSource {
            columns,
            whole_row_of: is_whole_row.then_some(&source.shape),
            parents,
            is_single,
        })
    }
}

/// Where one read finds its values, for one shard of the reading node.
pub(crate) struct ColumnSource<'a> {
    /// Each stored column that the read is made of, in the shard that holds it.
    pub columns: Vec<(&'a Shard, &'a str)>,
    /// If the read is of a whole row, the shape of that row's node.
    pub whole_row_of: Option<&'a Shape>,
    /// If the column is an ancestor's, the shards whose `_parent` columns lead up to its rows.
    pub parents: Vec<&'a Shard>,
    pub is_single: bool,
}

impl ColumnSource<'_> {
    /// Only in a plan: whether the values are yet to be built.
    pub fn is_pending(&self) -> bool {
        self.columns.iter().map(|it| &it.0).chain(&self.parents).any(|shard| shard.pending)
    }
}

impl<'a> Tables<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, built: Vec::new() }
    }

    pub fn push(&mut self, table: BuiltTable) {
        self.built.push(Arc::new(table));
    }

    pub fn find(&self, name: &str) -> Option<&BuiltTable> {
        self.shared(name).map(|it| &**it)
    }

    pub fn shared(&self, name: &str) -> Option<&Arc<BuiltTable>> {
        self.built.iter().find(|built| built.shape.name == name)
    }

    pub fn get(&self, name: &str) -> Result<&BuiltTable> {
        self.find(name).ok_or_else(|| {
            Error::usage(format!("the last build has no node `{name}`"))
                .suggest(name, self.built.iter().map(|built| &built.shape.name))
        })
    }

    pub(crate) fn shard(&self, name: &str, index: usize) -> Result<&Shard> {
        self.get(name)?.shard(index)
    }

    /// Checks the columns that `node` reads from the table `new`. Nodes such as `read` learn their
    /// columns from their data, so a misspelt name shows only once they have rows.
    pub(crate) fn check_data_columns<Op>(&self, node: &Node<Op>, new: &str) -> Result<()> {
        for read in node.shape.feeds.iter().flat_map(Feed::keyed_reads).filter(|it| it.node == new)
        {
            let built @ BuiltTable { shape, shards, .. } = self.get(&read.node)?;
            let has_data = shape.open && shards.iter().any(|it| it.ok > 0) && !built.is_pending();
            let is_implied = read.column.starts_with(WHOLE_ROW)
                || standard_columns().iter().any(|it| it.name == read.column);
            if has_data && !is_implied && shape.column_read_as(&read.column).is_none() {
                return Err(no_such_column(shape, read, node.mention(read)));
            }
        }
        Ok(())
    }

    /// The node that made the row keys of the node `name`.
    pub(crate) fn root(&self, name: &str) -> Result<&Shape> {
        Ok(&self.get(&self.get(name)?.shape.space)?.shape)
    }

    /// The tables whose `_parent` columns lead from the rows of `from` to those of `ancestor`.
    fn tables_up(&self, from: &str, ancestor: &str) -> Result<Vec<&BuiltTable>> {
        let (mut at, goal) = (self.root(from)?, self.root(ancestor)?);
        let mut parents = Vec::new();
        while let Some(parent) = at.over().filter(|_| at.name != goal.name) {
            parents.push(self.get(&at.name)?);
            at = self.root(parent)?;
        }
        Ok(parents)
    }

    /// Shard `index` of each table in `tables_up`.
    pub(crate) fn path_up(&self, from: &str, ancestor: &str, index: usize) -> Result<Vec<&Shard>> {
        self.tables_up(from, ancestor)?.into_iter().map(|it| it.shard(index)).collect()
    }

    pub(crate) fn route<'t>(&'t self, over: &str, read: &'t Read) -> Result<Route<'t>> {
        let source = self.get(&read.node)?;
        let root = self.get(&source.shape.space)?;
        let is_single = root.shape.keys == Keys::Single;
        let parents = if is_single { Vec::new() } else { self.tables_up(over, &read.node)? };
        let column = source.shape.column_read_as(&read.column).map_or(&read.column, |it| &it.name);
        let is_direct = !is_single
            && parents.is_empty()
            && ![WHOLE_ROW, WHOLE_PRIVATE_ROW].contains(&&**column);
        let direct = is_direct.then_some(if column == KEY { root } else { source });
        Ok(Route { source, root, parents, column, direct, position: Cell::default() })
    }

    pub(crate) fn column_source<'t>(
        &'t self,
        over: &str,
        read: &'t Read,
        index: usize,
    ) -> Result<ColumnSource<'t>> {
        self.route(over, read)?.column_source(index)
    }

    /// Maps the positions of rows in a shard to those of their ancestors, by following `parents`.
    pub(crate) fn positions(
        &self,
        mut positions: Vec<usize>,
        parents: &[&Shard],
    ) -> Result<Vec<usize>> {
        for shard in parents {
            let up = shard.column(self.store, PARENT)?;
            positions.iter_mut().for_each(|at| *at = up[*at].as_usize().unwrap_or_default());
        }
        Ok(positions)
    }

    /// The values that a feed reads for some rows of one shard, whatever their status.
    pub(crate) fn frame(
        &self,
        feed: &Feed,
        index: usize,
        rows: &[usize],
        opened: &mut OpenObjects<'_>,
    ) -> Result<Vec<Vec<Value>>> {
        let sources = feed.reads.iter().map(|read| self.column_source(&feed.over, read, index));
        self.cells(&sources.collect::<Result<Vec<_>>>()?, rows, opened)
    }

    /// For each of these rows, one value from each source.
    pub(crate) fn cells(
        &self,
        sources: &[ColumnSource<'_>],
        rows: &[usize],
        opened: &mut OpenObjects<'_>,
    ) -> Result<Vec<Vec<Value>>> {
        let mut ways: BTreeMap<Vec<Digest>, Vec<usize>> = BTreeMap::new();
        let mut frame: Vec<_> = rows.iter().map(|_| Vec::with_capacity(sources.len())).collect();
        for column_source in sources {
            if column_source.is_pending() {
                frame.iter_mut().for_each(|row| row.push(Value::Null));
                continue;
            }
            let positions =
                match ways.entry(column_source.parents.iter().map(|it| it.object).collect()) {
                    _ if column_source.is_single => &vec![0; rows.len()],
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        new.insert(self.positions(rows.into(), &column_source.parents)?)
                    }
                };
            let mut columns = Vec::new();
            for &(shard, name) in &column_source.columns {
                columns.push((name, shard.cells_at(opened.get(shard)?, name, positions)?));
            }
            for (at, row) in frame.iter_mut().enumerate() {
                row.push(match column_source.whole_row_of {
                    Some(shape) => whole_row(shape, &columns, at),
                    None => std::mem::take(&mut columns[0].1[at]),
                });
            }
        }
        Ok(frame)
    }
}

/// One row as a map. It leaves out a field that the input row did not have, but keeps one that was
/// given as null. The first column must be `NULLS`, which tells the two apart.
fn whole_row(shape: &Shape, columns: &[(&str, Vec<Value>)], at: usize) -> Value {
    let nulls: BTreeSet<&str> = columns[0].1[at].items().iter().filter_map(Value::as_str).collect();
    let given = columns[1..]
        .iter()
        .filter(|(name, cells)| !shape.open || !cells[at].is_null() || nulls.contains(name));
    given.map(|(name, cells)| (Text::from(*name), cells[at].clone())).collect::<Fields>().into()
}

/// The time and money that a node took.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Effort {
    /// The time of the last run in which any of its shards was built.
    pub milliseconds: u64,
    /// What its answers cost, whichever run bought them. It is `None` if the price is unknown.
    pub usd: Option<f64>,
}

pub(crate) fn records_in(tables: &Tables<'_>) -> Result<HashSet<Digest>> {
    let mut records = HashSet::new();
    for built in &tables.built {
        records.extend(digests_in(&built.shards, &[RECORD_USED], tables.store)?);
    }
    Ok(records)
}
