//! The `repo` setting of the git ops.

use std::sync::Arc;

use crate::engine::Cx;
use crate::error::{Error, Result};
use crate::git::{Access, Address, Ancestry, Repositories, addresses_in};
use crate::pipeline::{Key, Place, Settings, Takes};

pub const REPO: Key =
    Key::needed("repo", Takes::TEXTS, "Clones, bundles, URLs, or .txt files that list them.");

/// The `repo` setting. Where a repository lies is in no key: an object's id stands for its content.
pub struct RepoSetting(Vec<Place>);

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

/// An id stands for its history in any repository, so a build has one index.
pub fn ancestry(cx: &Cx) -> Result<Arc<Ancestry>> {
    cx.shared("ancestry", || Ok(Ancestry::default()))
}

impl RepoSetting {
    pub fn read(settings: &Settings<'_>) -> Result<Self> {
        settings.require_key("repo")?;
        settings.places("repo").map(Self)
    }

    pub fn is_set(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn open(&self, cx: &Cx) -> Result<Arc<Repositories>> {
        let addresses: Vec<Address> = match &cx.options.stand_in_source {
            _ if !self.is_set() => {
                return Err(Error::usage("`repo` is not set").hint("give it with --set"));
            }
            Some(given) => addresses_in(given),
            None => self.0.iter().map(|it| (it.written.clone(), it.path())).collect(),
        };
        let paths: Vec<_> = addresses.iter().map(|it| &it.1).collect();
        cx.shared(&format!("repositories {paths:?}"), || {
            with_access(cx, |access| Repositories::open(&addresses, access))
        })
    }
}
