//! The rows that a table op reads.

use std::path::PathBuf;

use super::context::{Cx, stop_if_interrupted};
use super::node_cache::NodeCache;
use crate::store::Store;
use crate::table::keys::FeedInputs;
use crate::table::outcome::Outcome;
use crate::table::row_filter::RowFilter;
use crate::table::shard::Shard;
use crate::table::tables::Tables;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::Text;
use oraclebuild_lang::{Keys, Row};

/// The feed of the node's `over`. A second one, such as the `from` of `lookup`, is feed 1.
pub const OVER: usize = 0;

/// The live rows of a node's feeds.  An op may read them many times.
pub struct Input<'a> {
    pub(crate) cache: NodeCache<'a>,
    pub(crate) filter: RowFilter<'a>,
    pub(crate) feeds: &'a [FeedInputs],
    pub(crate) tables: &'a Tables<'a>,
    /// Whether the column named to `Settings::abridge_if_unread` may be cut short.
    pub is_abridged: bool,
}

impl Input<'_> {
    /// Visits each live row with its key, in order. This reads every shard, which `Summaries`
    /// avoids.
    pub fn each(&self, feed: usize, mut visit: impl FnMut(Text, &Row) -> Result<()>) -> Result<()> {
        (0..self.shards(feed)?.len()).try_for_each(|index| self.visit(feed, index, &mut visit))
    }

    /// How many rows of a feed are ok, before `where`.
    pub fn ok_rows(&self, feed: usize) -> Result<usize> {
        Ok(self.shards(feed)?.iter().map(|it| it.ok).sum())
    }

    pub fn cx(&self) -> &Cx<'_> {
        self.cache.cx
    }

    pub fn store(&self) -> &Store {
        self.tables.store
    }

    /// A folder for temporary files.
    pub fn scratch(&self) -> PathBuf {
        self.store().scratch()
    }

    fn shards(&self, feed: usize) -> Result<&[Shard]> {
        Ok(&self.tables.get(&self.cache.shape.feeds[feed].over)?.shards)
    }

    /// The error for an input row that failed and has no output row to hold the failure.
    pub fn failure(&self, key: &str, reason: &str) -> Error {
        match self.cache.shape.private {
            true => Error::failed("a row failed: (private)")
                .hint("check its expressions with `show --private`"),
            false => Error::failed(format!("row {key}: {reason}")),
        }
    }

    pub(crate) fn visit(
        &self,
        feed: usize,
        index: usize,
        mut visit: impl FnMut(Text, &Row) -> Result<()>,
    ) -> Result<()> {
        stop_if_interrupted()?;
        let rows = self.filter.shard_with_keys(feed, index)?;
        let mut live = rows.live.iter();
        rows.stops.iter().zip(rows.keys).try_for_each(|(stop, key)| match stop {
            None => live.next().map_or(Ok(()), |row| visit(key, row)),
            Some(Outcome::Failed(reason)) if self.cache.shape.keys != Keys::Same => {
                Err(self.failure(&key, reason))
            }
            Some(_) => Ok(()),
        })
    }
}
