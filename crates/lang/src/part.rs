//! The parts of a cache key.

use std::fmt;

use serde::{Deserialize, Serialize};

use oraclebuild_core::table::{Digest, Encoder};

/// One input of a cache key. The key hashes the digests of its parts, and `plan` shows the labels.
#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    pub label: String,
    pub digest: Digest,
    /// Not serialised, so a part that was read from a manifest has the kind `Other`.
    #[serde(skip)]
    pub kind: PartKind,
}

/// What a key part stands for. Code should branch on this, never on the label.
#[derive(Clone, Debug, PartialEq)]
pub enum PartKind {
    /// The op's name, version and revision.
    Op,
    /// A key in the node's YAML.
    Setting(String),
    Param(String),
    /// The content of the file that this setting names.
    File(String),
    /// The definition of one of the node's own columns.
    Column(String),
    /// An environment variable that is passed to a program.
    Variable(String),
    /// The keys and statuses of the rows of this node.
    Rows(String),
    /// The values in a column of another node.
    Input {
        node: String,
        column: String,
    },
    /// Anything else, with the label that `plan` shows.
    Other(String),
}

impl Default for PartKind {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

/// These labels are hashed into stored keys, so they must never change.
impl fmt::Display for PartKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Op => write!(f, "op"),
            Self::Setting(name) => write!(f, "setting {name}"),
            Self::Param(name) => write!(f, "param {name}"),
            Self::File(setting) => write!(f, "{setting} file"),
            Self::Column(name) => write!(f, "column {name}"),
            Self::Variable(name) => write!(f, "variable {name}"),
            Self::Rows(node) => write!(f, "the rows of {node}"),
            Self::Input { node, column } => write!(f, "{node}.{column}"),
            Self::Other(label) => write!(f, "{label}"),
        }
    }
}

impl Part {
    /// A part whose label is hashed too, so that two settings with equal values have different
    /// digests.
    pub fn new(kind: PartKind, digest: Digest) -> Self {
        let part = Self::of_content(kind, digest);
        Self { digest: Encoder::default().bytes(&part.label).digest(&digest).finish(), ..part }
    }

    /// A part of the kind `Other`.
    pub fn named(label: String, digest: Digest) -> Self {
        Self::new(PartKind::Other(label), digest)
    }

    /// A part whose label is not hashed, so that renaming its source rebuilds nothing.
    pub fn of_content(kind: PartKind, digest: Digest) -> Self {
        Self { label: kind.to_string(), digest, kind }
    }

    /// The upstream node whose table this part covers.
    pub fn upstream(&self) -> Option<&str> {
        match &self.kind {
            PartKind::Rows(node) | PartKind::Input { node, .. } => Some(node),
            _ => None,
        }
    }
}

impl PartialEq for Part {
    fn eq(&self, other: &Self) -> bool {
        (&self.label, self.digest) == (&other.label, other.digest)
    }
}
