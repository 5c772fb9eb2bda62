//! The `repo` setting of the git ops.

use std::sync::Arc;

use crate::git::{Access, Address, Ancestry, Repositories, addresses_in};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::Digest;
use oraclebuild_engine::Cx;
use oraclebuild_lang::{Key, Settings, Takes};

pub const REPO: Key =
    Key::needed("repo", Takes::TEXTS, "Clones, bundles, URLs, or .txt files that list them.");

/// The `repo` setting. A repository's location is not part of any cache key, because git object ids
/// already identify the content.
pub struct RepoSetting {
    addresses: Vec<Address>,
    /// The name under which a build shares the opened repositories. It is computed once, because
    /// every shard needs it and the list of repositories may be long.
    name: String,
}

pub fn with_access<T>(cx: &Cx, act: impl FnOnce(&Access<'_>) -> T) -> T {
    let (offline, refresh) = (cx.options.offline, cx.options.refresh);
    act(&Access {
        cache: cx.store.root(),
        store: Some(cx.store),
        offline,
        refresh,
        note: &|text| cx.observer.note(text),
    })
}

/// The build's ancestry index. One serves all repositories, since a commit id fixes its history.
pub fn ancestry(cx: &Cx) -> Result<Arc<Ancestry>> {
    cx.shared("ancestry", || Ok(Ancestry::default()))
}

impl RepoSetting {
    pub fn read(settings: &Settings<'_>) -> Result<Self> {
        settings.require_key("repo")?;
        let addresses: Vec<Address> =
            settings.places("repo")?.iter().map(|it| (it.written.clone(), it.path())).collect();
        let paths: Vec<_> = addresses.iter().map(|it| &it.1).collect();
        Ok(Self { name: format!("repositories {}", Digest::of(format!("{paths:?}"))), addresses })
    }

    pub fn is_set(&self) -> bool {
        !self.addresses.is_empty()
    }

    pub fn open(&self, cx: &Cx) -> Result<Arc<Repositories>> {
        let open = |all: &[Address]| with_access(cx, |access| Repositories::open(all, access));
        match &cx.options.stand_in_source {
            _ if !self.is_set() => {
                Err(Error::usage("`repo` is not set").hint("type `oraclebuild set repo=PATH`"))
            }
            Some(given) => cx.shared("given repositories", || open(&addresses_in(given))),
            None => cx.shared(&self.name, || open(&self.addresses)),
        }
    }
}
