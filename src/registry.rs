//! The extensions that this program is built from.

use std::sync::LazyLock;

use oraclebuild_engine::store::CacheFolder;
use oraclebuild_engine::{Extension, OpKind, Requirement};

/// The build id, which differs between programs built from different source.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_HASH"));

static EXTENSIONS: [Extension; 3] =
    [oraclebuild_ops::EXTENSION, oraclebuild_model::EXTENSION, oraclebuild_security::EXTENSION];

/// Every op that a pipeline can name.
pub static REGISTRY: LazyLock<Vec<OpKind>> =
    LazyLock::new(|| EXTENSIONS.iter().flat_map(|it| it.ops).map(|it| OpKind { ..*it }).collect());

pub fn cache_folders() -> impl Iterator<Item = &'static CacheFolder> {
    EXTENSIONS.iter().flat_map(|it| it.cache_folders)
}

pub fn requirements() -> impl Iterator<Item = &'static Requirement> {
    EXTENSIONS.iter().flat_map(|it| it.requirements)
}
