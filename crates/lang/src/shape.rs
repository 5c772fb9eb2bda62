//! A node's shape: the op-independent description needed to read its table and show a row's
//! lineage. A build's manifest stores it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::part::Part;
use oraclebuild_core::table::{Column, Type};

pub const KEY: &str = "_key";
pub const STATUS: &str = "_status";
pub const REASON: &str = "_reason";
/// In a table of children, the position of each row's parent in the parent's shard.
pub const PARENT: &str = "_parent";
/// In a node whose columns come from the data, the columns that a row set to null explicitly rather
/// than omitted.
pub const NULLS: &str = "_nulls";
/// The stored record that each row came from, whatever the row's status.
pub const RECORD_USED: &str = "*record";
/// In a `group` table, a hash of what links the group's rows. `split` assigns the group by it.
pub const ANCHOR: &str = "*anchor";
/// A pseudo-column whose value is a map of the node's public columns.
pub const WHOLE_ROW: &str = "*";
/// A pseudo-column whose value is a map of all the node's columns, including private ones.
pub const WHOLE_PRIVATE_ROW: &str = "**";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Read {
    pub node: String,
    pub column: String,
}

impl fmt::Display for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.node, self.column)
    }
}

/// One input of a node: the rows of the node `over`, and the columns read for each row. A column's
/// index in `reads` is its slot in the row.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Feed {
    pub over: String,
    pub reads: Vec<Read>,
    /// How many entries at the end of `reads` cannot affect a row, and so are in no cache key.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub spare: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Feed {
    pub fn keyed_reads(&self) -> &[Read] {
        &self.reads[..self.reads.len().saturating_sub(self.spare)]
    }
}

/// Where a node's row keys come from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keys {
    /// The keys of the node that it goes over.
    #[default]
    Same,
    New,
    /// Each row is the child of a row of the node that it goes over.
    Children,
    /// The keys of the named ancestor node.
    Into(String),
    /// One row, which any node can read.
    Single,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Shape {
    pub name: String,
    pub op: String,
    pub doc: Option<String>,
    /// The node's inputs. The first is its `over` node. A source has none.
    pub feeds: Vec<Feed>,
    /// Nodes that must succeed first, although none of their columns is read.
    pub after: Vec<String>,
    pub keys: Keys,
    /// The key space: the name of the node that created this node's row keys.
    pub space: String,
    pub columns: Vec<Column>,
    /// Whether the data adds columns to the declared ones.
    pub open: bool,
    pub private: bool,
    /// Why the rows are public, though the node reads private ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declassified: Option<String>,
    /// Each named condition of `where`, as written.
    pub conditions: Vec<(String, String)>,
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    /// The path of the node's files within the output directory, without the extension.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

/// How a reviewer's right and wrong marks on a node's rows are turned into corrections.
#[derive(Clone, Serialize, Deserialize)]
pub struct Review {
    /// The label that each mark gives. If it is the name of a column, that column's value is used.
    pub right: String,
    pub wrong: String,
    /// The node that holds the corrections so far.
    pub earlier: Option<String>,
    /// The node whose `labels` column lists the labels that a reviewer may give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<String>,
    /// The name under which the marks are saved, if it is not the usual one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

impl Shape {
    /// The names of the columns that hold blob digests.
    pub fn object_columns(&self) -> Vec<&str> {
        self.columns.iter().filter(|it| it.ty == Some(Type::Object)).map(|it| &*it.name).collect()
    }

    /// The columns shown to users, which are all but the reserved ones.
    pub fn visible_columns(&self) -> impl Iterator<Item = &Column> + Clone {
        self.columns.iter().filter(|it| !is_reserved(&it.name))
    }

    pub fn over(&self) -> Option<&str> {
        self.feeds.first().map(|feed| feed.over.as_str())
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The column that `name` refers to. If the data adds columns, this falls back to ignoring
    /// case, since a file's header may be capitalised differently.
    pub fn column_read_as(&self, name: &str) -> Option<&Column> {
        let alike =
            || self.columns.iter().find(|it| self.open && it.name.eq_ignore_ascii_case(name));
        self.column(name).or_else(alike)
    }

    /// The node's direct dependencies, without duplicates.
    pub fn needs(&self) -> Vec<&str> {
        let mut needs: Vec<&str> = Vec::new();
        let read = self.feeds.iter().flat_map(|feed| feed.reads.iter().map(|read| &read.node));
        let into = if let Keys::Into(node) = &self.keys { Some(node) } else { None };
        for node in
            self.feeds.iter().map(|feed| &feed.over).chain(read).chain(&self.after).chain(into)
        {
            if !needs.contains(&node.as_str()) {
                needs.push(node);
            }
        }
        needs
    }
}

/// The columns that every node has.
pub fn standard_columns() -> [Column; 3] {
    [
        Column::new(KEY, Type::Text, "The row's key."),
        Column::new(STATUS, Type::Text, "ok, filtered or failed."),
        Column::new(REASON, Type::Text, "Why the row is not ok."),
    ]
}

/// Whether this column name is reserved for the engine.
pub fn is_reserved(name: &str) -> bool {
    ["", KEY, STATUS, REASON, PARENT, NULLS, RECORD_USED, ANCHOR, WHOLE_ROW, WHOLE_PRIVATE_ROW]
        .contains(&name)
}
