//! Gets each row's patch for `verify`: from a clone, from fetched commits or from GitHub's pages.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use super::claim::{Claim, Part, PatchRecipe};
use super::columns::{self, Compared};
use super::finding::{Made, Rebuilt, Verdict, rebuilt};
use crate::advisories::hosts::Hosts;
use crate::git::{
    Access, Fetcher, Found, GitHub, Id, Objects, Patch, Reader, Repositories, Wanted, addresses_in,
    fetched_objects, parse_id,
};
use oraclebuild_core::error::{Error, Result, counted};
use oraclebuild_core::table::sha256_hex;
use oraclebuild_engine::stop_if_interrupted;

/// Where `verify` may look for commits, and what it writes.
pub struct Request<'a> {
    /// The clones, bundles or URLs that the user named.
    pub repo: Option<&'a str>,
    /// Finds the repository of the project's last build, for rows that name none.
    pub built_from: &'a (dyn Fn() -> Option<String> + Sync),
    /// Hosts to fetch from, besides the known forges.
    pub hosts: &'a [String],
    pub offline: bool,
    /// The folder to write each verified patch to.
    pub out: Option<&'a Path>,
    pub write_mismatches: bool,
    pub note: fn(&str),
}

pub struct Sources<'a> {
    /// A temporary folder for fetched commits.
    cache: &'a Path,
    /// If set, all commits are read from these repositories instead of being fetched one by one.
    repositories: Option<Repositories>,
    fetched: HashMap<Wanted, Found>,
    /// `None` if no row needs it, or the run is offline.
    github: Option<GitHub>,
}

fn wanted(part: &Part) -> Wanted {
    (part.link.repo.clone(), part.link.sha.clone())
}

fn ids(recipe: &PatchRecipe) -> Option<Vec<Id>> {
    match recipe {
        PatchRecipe::Commits(ids) => Some(ids.clone()),
        PatchRecipe::Linked(parts) => parts.iter().map(|it| parse_id(&it.link.sha)).collect(),
        _ => None,
    }
}

impl<'a> Sources<'a> {
    /// Opens the sources, and fetches in bulk the commits that the claims need.
    pub fn open(claims: &[Claim], cache: &'a Path, request: &Request<'_>) -> Result<Self> {
        let recipes = || claims.iter().filter_map(|it| it.recipe.as_ref().ok());
        let mut sources = Self { cache, repositories: None, fetched: HashMap::new(), github: None };
        if recipes().any(|it| matches!(it, PatchRecipe::GitHub(_))) {
            (request.note)(
                "note: these rows hash GitHub's `.patch` pages, whose bytes can drift for an unchanged commit",
            );
            sources.github = (!request.offline).then(GitHub::new).transpose()?;
        }
        if request.repo.is_some() || recipes().any(|it| matches!(it, PatchRecipe::Commits(_))) {
            let access = Access {
                cache,
                store: None,
                offline: request.offline,
                refresh: false,
                note: &request.note,
            };
            let repo =
                request.repo.map(String::from).or_else(request.built_from).unwrap_or(".".into());
            let advise = |error: Error| {
                if request.repo.is_some() {
                    error
                } else {
                    error.hint("name a clone of the dataset's repository with --repo")
                }
            };
            let repositories = Repositories::open(&addresses_in(&repo), &access).map_err(advise)?;
            for (repository, commits) in repositories.sort(recipes().filter_map(ids)) {
                repository.complete(&commits, &|_| true, &access)?;
            }
            return Ok(Self { repositories: Some(repositories), ..sources });
        }
        let hosts = Hosts::with(request.hosts);
        let linked = recipes()
            .flat_map(|it| if let PatchRecipe::Linked(parts) = it { &parts[..] } else { &[] });
        let linked: Vec<Wanted> =
            linked.filter(|it| hosts.allow(it.link.host())).map(wanted).collect();
        if !linked.is_empty() {
            (request.note)(&format!("fetching {}", counted(linked.len(), "commit")));
        }
        let timeout = Duration::from_secs(120);
        let fetcher = Fetcher {
            cache,
            scratch: cache,
            mirrors: &[],
            offline: request.offline,
            at_once: 8,
            timeout,
            stop: stop_if_interrupted,
        };
        Ok(Self { fetched: fetcher.fetch(linked, |_| Ok(()))?, ..sources })
    }

    pub fn reader(&self) -> Option<Reader<'_>> {
        self.repositories.as_ref().map(Repositories::reader)
    }

    pub fn rebuild(&self, claim: &Claim, reader: Option<&mut Reader<'_>>) -> Result<Rebuilt> {
        let recipe = match &claim.recipe {
            Ok(recipe) => recipe,
            Err(reason) => return Ok(Err((Verdict::HashMismatch, reason.clone()))),
        };
        Ok(match (recipe, ids(recipe), reader) {
            (PatchRecipe::None, ..) => Err((Verdict::NoPatch, String::new())),
            (PatchRecipe::GitHub(parts), ..) => self.download(parts)?,
            (_, Some(ids), Some(reader)) if !ids.is_empty() => {
                rebuilt(Patch::of(reader.holder_of(&ids).1, &ids))
            }
            (PatchRecipe::Linked(parts), Some(ids), None) => {
                match parts.iter().find_map(|it| self.absence(it)) {
                    Some(reason) => Err((Verdict::Missing, reason)),
                    None => rebuilt(Patch::of(
                        &mut fetched_objects(self.cache, parts.iter().map(|it| &*it.link.repo))?,
                        &ids,
                    )),
                }
            }
            _ => Err((Verdict::HashMismatch, "a commit's id is not a full one".into())),
        })
    }

    /// Compares the row's other columns with git. `None` if the patch does not come from git, or
    /// git cannot read what the comparison needs.
    pub fn compare(
        &self,
        claim: &Claim,
        reader: Option<&mut Reader<'_>>,
    ) -> Result<Option<Compared>> {
        let Ok(recipe) = &claim.recipe else { return Ok(None) };
        let own = claim
            .cells
            .iter()
            .find(|it| &*it.0 == "sha")
            .and_then(|it| parse_id(it.1.as_ref()?.as_str()?.trim()));
        let commits = ids(recipe).unwrap_or_default();
        let wanted: Vec<Id> = commits.iter().copied().chain(own).collect();
        // A `sha` that git lacks must not excuse the columns that come from the patch.
        let compare = |objects: &mut Objects| {
            columns::compare(claim, objects, &commits, own)
                .or_else(|_| columns::compare(claim, objects, &commits, None))
        };
        let compared = match (recipe, reader) {
            (PatchRecipe::GitHub(_), _) => return Ok(None),
            (_, Some(reader)) => compare(reader.holder_of(&wanted).1),
            (PatchRecipe::Linked(parts), None) => {
                let mut objects =
                    fetched_objects(self.cache, parts.iter().map(|it| &*it.link.repo))?;
                compare(&mut objects)
            }
            _ => return Ok(None),
        };
        // Errors are ignored, because a row with no patch may name a commit that the clone lacks.
        Ok(compared.ok())
    }

    fn absence(&self, part: &Part) -> Option<String> {
        match self.fetched.get(&wanted(part)) {
            None => {
                Some(format!("{0} is not a known host; allow it with --host {0}", part.link.host()))
            }
            Some(found) => {
                found.as_ref().err().map(|absence| format!("{}: {absence}", part.link.repo))
            }
        }
    }

    fn download(&self, parts: &[Part]) -> Result<Rebuilt> {
        let Some(github) = &self.github else {
            return Ok(Err((Verdict::Missing, "--offline, and only GitHub has it".into())));
        };
        let mut pages = Vec::new();
        for Part { link, max_bytes, .. } in parts {
            let (owner, name) = link.owner_and_name();
            match github.patch((owner, name, &link.sha), *max_bytes, stop_if_interrupted)? {
                Ok(page) => pages.push(page),
                Err(reason) => return Ok(Err((Verdict::Missing, reason))),
            }
        }
        let parts = pages.iter().map(|it| (it.len(), sha256_hex(it))).collect();
        Ok(Ok(Made { bytes: pages.join(&b'\n'), change_id: None, parts }))
    }
}
