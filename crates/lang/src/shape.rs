//! What is known of a node without its op: enough to read its table and tell a row's story.
//! A build's manifest stores it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::part::Part;
use oraclebuild_core::table::{Column, Type};

pub const KEY: &str = "_key";
pub const STATUS: &str = "_status";
pub const REASON: &str = "_reason";
/// In a table of children, the position of each row's parent in the parent's shard.
pub const PARENT: &str = "_parent";
/// Where the data names the columns, those that a row gave as null rather than left out.
pub const NULLS: &str = "_nulls";
/// The stored record that each row came from, whatever the row's status.
pub const RECORD_USED: &str = "*record";
/// In a table of groups, a hash of what links the group, by which a split draws its side.
pub const ANCHOR: &str = "*anchor";
/// As a column's name: a map of the node's public columns.
pub const WHOLE_ROW: &str = "*";
/// As a column's name: a map of all the node's columns.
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

/// The rows of one node, and the columns read for each. `reads` numbers the slots of a row.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Feed {
    pub over: String,
    pub reads: Vec<Read>,
    /// How many of the last reads cannot change a row, and so are in no key.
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

/// How a node's keys come about.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keys {
    /// Those of the node that it goes over.
    #[default]
    Same,
    New,
    /// Each row is the child of a row of the node that it goes over.
    Children,
    /// Those of this ancestor.
    Into(String),
    /// One row, which any node can read.
    Single,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Shape {
    pub name: String,
    pub op: String,
    pub doc: Option<String>,
    /// First the rows that the node goes over; a source has none.
    pub feeds: Vec<Feed>,
    /// Nodes that must succeed first, though nothing of theirs is read.
    pub after: Vec<String>,
    pub keys: Keys,
    /// The node that made this one's keys.
    pub space: String,
    pub columns: Vec<Column>,
    /// Whether the data adds columns to the declared ones.
    pub open: bool,
    pub private: bool,
    /// Each named condition of `where`, as written.
    pub conditions: Vec<(String, String)>,
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    /// The path of its files within the output folder, less their extensions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

/// How a reader's marks on a node's rows are written as corrections.
#[derive(Clone, Serialize, Deserialize)]
pub struct Review {
    /// The label for each mark: a column's name, which stands for its value, or else itself.
    pub right: String,
    pub wrong: String,
    /// The node that holds the corrections so far.
    pub earlier: Option<String>,
    /// The node whose column `labels` lists the labels that a reader may give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<String>,
}

impl Shape {
    /// Those that name raw bytes.
    pub fn object_columns(&self) -> Vec<&str> {
        self.columns.iter().filter(|it| it.ty == Some(Type::Object)).map(|it| &*it.name).collect()
    }

    /// The columns that people see.
    pub fn visible_columns(&self) -> impl Iterator<Item = &Column> + Clone {
        self.columns.iter().filter(|it| !is_reserved(&it.name))
    }

    pub fn over(&self) -> Option<&str> {
        self.feeds.first().map(|feed| feed.over.as_str())
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The column that `name` reads. A file's header may be in another letter case.
    pub fn column_read_as(&self, name: &str) -> Option<&Column> {
        let alike =
            || self.columns.iter().find(|it| self.open && it.name.eq_ignore_ascii_case(name));
        self.column(name).or_else(alike)
    }

    /// The nodes that this one needs, each once.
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

/// Whether the engine keeps this column name for itself.
pub fn is_reserved(name: &str) -> bool {
    ["", KEY, STATUS, REASON, PARENT, NULLS, RECORD_USED, ANCHOR, WHOLE_ROW, WHOLE_PRIVATE_ROW]
        .contains(&name)
}
