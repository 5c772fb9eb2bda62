//! Finds the repository that an advisory's fix is to be sought in: among those of `repo`, or at the
//! address that the advisory gives.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use crate::advisories::hosts::Hosts;
use crate::git::ops::repo::{RepoSetting, with_access};
use crate::git::{Id, Repository, host_of, is_cloned};
use crate::linking::clues::Advisory;
use crate::linking::homes::homes;
use crate::linking::identity::Identity;
use oraclebuild_core::error::{Error, Kind, Result};
use oraclebuild_core::table::{Digest, Encoder};
use oraclebuild_engine::{Cx, Outcome};
use oraclebuild_lang::{Settings, Yaml, existing};

/// Where a repository is found: its place in `repo`, or its address.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Listed(usize),
    At(String),
}

/// A repository with what is known of it before its history is read.
pub struct Site {
    pub name: String,
    pub identity: Identity,
    /// It changes whenever the repository gains or loses a commit, a tag or a pull request.
    pub state: Digest,
    /// The manifests that could not be read.
    pub missing: Vec<Id>,
}

pub struct Sites {
    repo: Option<RepoSetting>,
    pub revs: Vec<String>,
    name: Option<String>,
    packages: Vec<String>,
    clones: Option<PathBuf>,
    /// The hosts that may be cloned from, if any may.
    pub hosts: Option<Hosts>,
}

/// The sites that one build has looked at. An address that could not be cloned has the cause.
#[derive(Default)]
struct Visited(Mutex<BTreeMap<Place, Result<Arc<Site>, String>>>);

impl Sites {
    pub fn read(settings: &mut Settings<'_>) -> Result<Self> {
        let mut texts = |key| settings.get(key, Yaml::texts).map(Option::unwrap_or_default);
        let (revs, packages, hosts) = (texts("revs")?, texts("packages")?, texts("hosts")?);
        // A pin has this node's rows, so it needs no clones.
        let clones = settings.place("clones")?.filter(|_| !settings.files.is_pinned());
        Ok(Self {
            repo: settings
                .has("repo")
                .then(|| RepoSetting::read(settings))
                .transpose()?
                .filter(RepoSetting::is_set),
            name: settings.get("name", Yaml::text)?.filter(|it| !it.is_empty()),
            clones: clones.as_ref().map(existing).transpose()?,
            hosts: (settings.get("clone", Yaml::flag)? == Some(true)).then(|| Hosts::with(&hosts)),
            revs,
            packages,
        })
    }

    fn folder_of(&self, url: &str) -> Option<PathBuf> {
        let (clones, path) = (self.clones.as_ref()?, url.strip_prefix("https://")?);
        let spellings = [path.into(), format!("{path}.git")];
        spellings.iter().map(|it| clones.join(it)).find(|it| it.exists())
    }

    /// Whether the repository at this address is to be cloned, and has not been.
    pub fn must_clone(&self, url: &str, cx: &Cx) -> bool {
        self.folder_of(url).is_none() && self.may_clone(url) && !is_cloned(url, cx.store.root())
    }

    fn may_clone(&self, url: &str) -> bool {
        self.hosts.as_ref().is_some_and(|it| it.allow(host_of(url)))
    }

    pub fn with_repository<T>(
        &self,
        place: &Place,
        cx: &Cx,
        act: impl FnOnce(&Repository) -> Result<T>,
    ) -> Result<T> {
        match (place, &self.repo) {
            (Place::Listed(at), Some(repo)) => act(&repo.open(cx)?.all()[*at]),
            (Place::At(url), _) => {
                let folder = self.folder_of(url).unwrap_or_default();
                act(&with_access(cx, |access| Repository::open(url, &folder, access))?)
            }
            (Place::Listed(_), None) => Err(Error::usage("`repo` is not set")),
        }
    }

    fn visit(&self, place: &Place, repository: &Repository, cx: &Cx) -> Result<Site> {
        let name = match place {
            Place::Listed(_) => self.name.as_ref().unwrap_or(&repository.name),
            Place::At(url) => url.splitn(4, '/').last().unwrap_or_default(),
        };
        let (refs, mut objects) = (repository.refs(&self.revs)?, repository.objects());
        let identity = with_access(cx, |access| {
            Identity::read(repository, &refs, name, &self.packages, &mut objects, access)
        })?;
        let state = Encoder::default().bytes(name).digest(&refs.digest).finish();
        Ok(Site { name: name.into(), identity, state, missing: objects.overlooked })
    }

    /// The inner error says why an address could not be read. That fails only its advisories.
    pub fn site(&self, place: &Place, node: &str, cx: &Cx) -> Result<Result<Arc<Site>, String>> {
        let visited = cx.shared(&format!("sites of {node}"), || Ok(Visited::default()))?;
        let known = || visited.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(site) = known().get(place) {
            return Ok(site.clone());
        }
        let site = match self.with_repository(place, cx, |it| self.visit(place, it, cx)) {
            Err(error)
                if matches!(place, Place::At(_))
                    && matches!(error.kind, Kind::Failed | Kind::Usage) =>
            {
                Err(error.message)
            }
            site => Ok(Arc::new(site?)),
        };
        known().insert(place.clone(), site.clone());
        Ok(site)
    }

    /// The places of `repo`. It is empty if repositories are found by address.
    pub fn listed(&self, cx: &Cx) -> Result<Vec<Place>> {
        let count =
            self.repo.as_ref().map(|it| it.open(cx)).transpose()?.map_or(0, |it| it.all().len());
        Ok((0..count).map(Place::Listed).collect())
    }

    /// Whether the repository at an address can be read, here or by cloning it.
    pub fn can_read(&self, url: &str) -> bool {
        self.folder_of(url).is_some() || self.may_clone(url)
    }

    /// The advisory's repository and why it is taken to be that, given the sites of `listed`.
    pub fn place_of(
        &self,
        advisory: &Advisory,
        listed: &[Arc<Site>],
    ) -> Result<(Place, String), Outcome> {
        let homes = homes(&advisory.extent);
        if self.repo.is_some() {
            let claim = |(at, site): (usize, &Arc<Site>)| {
                Some((Place::Listed(at), site.identity.claim(&homes, &advisory.extent)?))
            };
            return listed
                .iter()
                .enumerate()
                .find_map(claim)
                .ok_or(Outcome::Filtered("another project".into()));
        }
        let here = homes.iter().find(|it| self.folder_of(&it.url).is_some());
        match (here.or(homes.iter().find(|it| self.may_clone(&it.url))), homes.first()) {
            (Some(home), _) => {
                Ok((Place::At(home.url.clone()), format!("it points to {}", home.url)))
            }
            (None, Some(home)) => Err(Outcome::Dropped("no clone".into(), home.url.clone())),
            (None, None) => Err(Outcome::Filtered("no repository".into())),
        }
    }
}
