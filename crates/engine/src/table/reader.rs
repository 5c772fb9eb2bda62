//! Reads the rows of a built table, for exports and commands.

use super::shard::{OpenObjects, Status, Tally};
use super::tables::{BuiltTable, Effort, Tables};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Encoder, Value};
use oraclebuild_lang::{Feed, Keys, Read, STATUS, Shape};

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub(crate) tables: &'a Tables<'a>,
    pub(crate) built: &'a BuiltTable,
}

impl<'a> Table<'a> {
    pub fn shape(&self) -> &'a Shape {
        &self.built.shape
    }

    /// A digest of the table's own columns in all its rows.
    pub fn digest(&self) -> Digest {
        self.built
            .shards
            .iter()
            .fold(&mut Encoder::default(), |all, it| all.digest(&it.object))
            .finish()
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

    /// The given reads for the rows of one shard that have one of these statuses. A read may name
    /// any node in `ancestors`.
    pub fn shard_rows(
        &self,
        index: usize,
        reads: &[Read],
        statuses: &[Status],
    ) -> Result<Vec<Vec<Value>>> {
        let (tables, over) = (self.tables, self.built.shape.name.clone());
        let opened = &mut OpenObjects::new(tables.store);
        let rows: Vec<usize> = match statuses {
            [Status::Ok] => (0..)
                .zip(tables.shard(&over, index)?.ok_rows(opened)?)
                .filter(|it| it.1)
                .map(|it| it.0)
                .collect(),
            _ => {
                let found = (0..).zip(tables.shard(&over, index)?.column(tables.store, STATUS)?);
                found
                    .filter(|(_, status)| statuses.iter().any(|it| it.is(status)))
                    .map(|it| it.0)
                    .collect()
            }
        };
        tables.frame(&Feed { reads: reads.into(), over, spare: 0 }, index, &rows, opened)
    }

    /// The positions of the ok rows in one shard.
    pub fn ok_positions(&self, index: usize) -> Result<Vec<usize>> {
        let ok = self
            .tables
            .shard(&self.built.shape.name, index)?
            .ok_rows(&mut OpenObjects::new(self.tables.store))?;
        Ok((0..ok.len()).filter(|it| ok[*it]).collect())
    }

    /// The nodes whose columns can be read for this table's rows. They have the same row keys as
    /// this table or as one of its ancestors.
    pub fn ancestors(&self) -> Vec<&'a Shape> {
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

impl Tables<'_> {
    pub fn table<'t>(&'t self, name: &str) -> Result<Table<'t>> {
        Ok(Table { tables: self, built: self.get(name)? })
    }
}
