//! Finds the repository that an advisory's fix is to be sought in: among those of `repo`, among
//! those under `clones`, or at the address that the advisory gives.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::advisories::hosts::Hosts;
use crate::advisories::links::CommitLink;
use crate::git::ops::repo::{RepoSetting, with_access};
use crate::git::{Id, Repository, host_of, is_cloned};
use crate::linking::clues::Advisory;
use crate::linking::homes::{DECISIVE, Home, homes};
use crate::linking::identity::{BY_ADDRESS, Identity};
use oraclebuild_core::error::{Error, Kind, Result};
use oraclebuild_core::table::{Digest, Encoder};
use oraclebuild_engine::{Cx, Outcome};
use oraclebuild_lang::{Settings, Yaml, existing};

/// How far below `clones` a clone may be. GitLab has groups within groups.
const MAX_DEPTH: usize = 6;

/// Where a repository is found: at a place in `repo`, in a folder under `clones`, or only at its
/// address.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Listed(usize),
    Folder(String, PathBuf),
    Remote(String),
}

/// A repository with what is known of it before its history is read.
pub struct Site {
    pub name: String,
    pub identity: Identity,
    /// It changes whenever the repository gains or loses a commit, a tag or a pull request.
    pub state: Digest,
    /// The manifests that could not be read.
    pub missing: Vec<Id>,
    /// The addresses, in lower case, under which advisories cite its commits.
    pub addresses: OnceLock<BTreeSet<String>>,
}

/// A site, or the address of a repository that could not be read. That fails only its advisories.
pub type Visit = Result<Arc<Site>, String>;

pub struct Sites {
    node: String,
    repo: Option<RepoSetting>,
    pub revs: Vec<String>,
    name: Option<String>,
    packages: Vec<String>,
    clones: Option<PathBuf>,
    /// The hosts that may be cloned from, if any may.
    pub hosts: Option<Hosts>,
}

/// What one build has looked at.
#[derive(Default)]
struct Visited {
    sites: Mutex<BTreeMap<Place, Visit>>,
    local: Mutex<Option<Arc<[Place]>>>,
}

impl Place {
    pub fn url(&self) -> Option<&str> {
        if let Self::Folder(url, _) | Self::Remote(url) = self { Some(url) } else { None }
    }
}

impl Site {
    /// The weakest claim, since a fork has the commits of the project that it came from.
    fn claim_by_commits(&self, homes: &[Home]) -> Option<(usize, String)> {
        let addresses = self.addresses.get()?;
        let home = homes.iter().find(|it| addresses.contains(&it.url.to_lowercase()))?;
        Some((usize::MAX, format!("it points to {}, whose commits this repository has", home.url)))
    }
}

fn clones_in(folder: &Path) -> Vec<Place> {
    let walk = walkdir::WalkDir::new(folder).follow_links(true).max_depth(MAX_DEPTH);
    let (mut entries, mut found) = (walk.min_depth(2).sort_by_file_name().into_iter(), Vec::new());
    while let Some(entry) = entries.next() {
        let is_clone = |it: &walkdir::DirEntry| {
            [".git", "HEAD"].iter().any(|name| it.path().join(name).exists())
        };
        let Some(entry) = entry.ok().filter(is_clone) else { continue };
        entries.skip_current_dir();
        let address = entry.path().strip_prefix(folder).unwrap_or(folder).to_string_lossy();
        let url = CommitLink::address_of(&format!("https://{address}"));
        found.extend(url.map(|it| Place::Folder(it, entry.path().into())));
    }
    found
}

impl Sites {
    pub fn read(settings: &mut Settings<'_>) -> Result<Self> {
        let mut texts = |key| settings.get(key, Yaml::texts).map(Option::unwrap_or_default);
        let (revs, packages, hosts) = (texts("revs")?, texts("packages")?, texts("hosts")?);
        // A pin has this node's rows, so it needs no clones.
        let clones = settings.place("clones")?.filter(|_| !settings.files.is_pinned());
        Ok(Self {
            node: settings.name().into(),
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

    pub fn has_repo(&self) -> bool {
        self.repo.is_some()
    }

    /// Whether the repository is to be cloned, and has not been.
    pub fn must_clone(&self, place: &Place, cx: &Cx) -> bool {
        matches!(place, Place::Remote(url) if !is_cloned(url, cx.store.root()))
    }

    pub fn with_repository<T>(
        &self,
        place: &Place,
        cx: &Cx,
        act: impl FnOnce(&Repository) -> Result<T>,
    ) -> Result<T> {
        let open = |url: &str, folder: &Path| {
            with_access(cx, |access| Repository::open(url, folder, access))
        };
        match (place, &self.repo) {
            (Place::Listed(at), Some(repo)) => act(&repo.open(cx)?.all()[*at]),
            (Place::Listed(_), None) => Err(Error::usage("`repo` is not set")),
            (Place::Folder(url, folder), _) => act(&open(url, folder)?),
            (Place::Remote(url), _) => act(&open(url, Path::new(""))?),
        }
    }

    fn read_site(&self, place: &Place, repository: &Repository, cx: &Cx) -> Result<Site> {
        // A name and packages cannot say which of several repositories they are for.
        let is_alone = self.has_repo() && self.local(cx)?.len() == 1;
        let (given, packages) =
            if is_alone { (self.name.as_deref(), &self.packages[..]) } else { (None, &[][..]) };
        let name = place
            .url()
            .and_then(|it| it.splitn(4, '/').last())
            .or(given)
            .unwrap_or(&repository.name);
        let (refs, mut objects) = (repository.refs(&self.revs)?, repository.objects());
        let identity = with_access(cx, |access| {
            Identity::read(repository, &refs, name, packages, &mut objects, access)
        })?;
        let state = Encoder::default()
            .bytes(name)
            .count(is_alone.into())
            .bytes(place.url().unwrap_or_default())
            .digest(&refs.digest)
            .finish();
        Ok(Site {
            name: name.into(),
            identity,
            state,
            missing: objects.overlooked,
            addresses: OnceLock::new(),
        })
    }

    fn visited(&self, cx: &Cx) -> Result<Arc<Visited>> {
        cx.shared(&format!("sites of {}", self.node), || Ok(Visited::default()))
    }

    pub fn visit(&self, place: &Place, cx: &Cx) -> Result<Visit> {
        let visited = self.visited(cx)?;
        let known = || visited.sites.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(site) = known().get(place) {
            return Ok(site.clone());
        }
        let site = match self.with_repository(place, cx, |it| self.read_site(place, it, cx)) {
            Err(error)
                if place.url().is_some() && matches!(error.kind, Kind::Failed | Kind::Usage) =>
            {
                // The cause may name a folder of this machine, which no row may hold.
                cx.observer.warn(&error);
                Err(place.url().unwrap_or_default().into())
            }
            site => Ok(Arc::new(site?)),
        };
        known().insert(place.clone(), site.clone());
        Ok(site)
    }

    /// The repositories of `repo`, or else those under `clones`.
    pub fn local(&self, cx: &Cx) -> Result<Arc<[Place]>> {
        if let Some(repo) = &self.repo {
            return Ok((0..repo.open(cx)?.all().len()).map(Place::Listed).collect());
        }
        let visited = self.visited(cx)?;
        let mut known = visited.local.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(known
            .get_or_insert_with(|| self.clones.as_deref().map(clones_in).unwrap_or_default().into())
            .clone())
    }

    /// The advisory's repository, and why it is taken to be that. The best reason wins, and then the
    /// first repository.
    pub fn place_of(
        &self,
        advisory: &Advisory,
        local: &[(Place, Visit)],
    ) -> Result<(Place, String), Outcome> {
        let homes = homes(&advisory.extent);
        let claim = |(place, site): &(Place, Visit)| match site {
            Ok(site) => site
                .identity
                .claim(&homes, &advisory.extent)
                .or_else(|| site.claim_by_commits(&homes)),
            Err(_) => homes
                .iter()
                .find(|it| place.url().is_some_and(|url| it.url.eq_ignore_ascii_case(url)))
                .map(|_| (0, String::new())),
        };
        // Among clones that the user did not name, a fork or a namesake must not stand in for the
        // repository that the advisory calls its own.
        let is_decided = !self.has_repo() && homes.iter().any(|it| it.weight >= DECISIVE);
        let claims = local
            .iter()
            .filter_map(|it| Some((&it.0, claim(it)?)))
            .filter(|it| !is_decided || it.1.0 <= BY_ADDRESS);
        let allowed = homes
            .iter()
            .find(|it| self.hosts.as_ref().is_some_and(|all| all.allow(host_of(&it.url))));
        match (claims.min_by_key(|it| it.1.0), allowed, homes.first()) {
            (Some((place, (_, reason))), ..) => Ok((place.clone(), reason)),
            _ if self.has_repo() => Err(Outcome::Filtered("another project".into())),
            (_, Some(home), _) => {
                Ok((Place::Remote(home.url.clone()), format!("it points to {}", home.url)))
            }
            (.., Some(home)) => Err(Outcome::Dropped("no clone".into(), home.url.clone())),
            _ => Err(Outcome::Filtered("no repository".into())),
        }
    }
}
