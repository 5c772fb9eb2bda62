//! One repository, read once for all of its advisories.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::changelog::Changelog;
use super::content::{self, Diff, Paths};
use super::features::{Rules, matching};
use super::identity::{Identity, manifests_in};
use super::index::Index;
use crate::git::{Access, Fault, FileKind, Id, Number, Objects, Refs, Repository};
use crate::releases::{Releases, Version};
use oraclebuild_core::error::{Result, first_chars};

const MAX_CHANGELOGS: usize = 1000;
const MAX_CHANGELOG_BYTES: usize = 4 << 20;
/// At how many tags `go.mod` is read.
const OLD_MODULES: usize = 24;
const MATCHED_CHARS: usize = 2000;

/// What has been read of a commit so far. Advisories of one release share their candidates.
#[derive(Default)]
struct Known {
    /// The patterns of messages and the kinds of flaw that its message matches.
    matches: OnceLock<[u64; 2]>,
    paths: OnceLock<Option<Box<Paths>>>,
    diff: OnceLock<Option<Box<Diff>>>,
    version: OnceLock<Option<Box<Version>>>,
}

pub struct Project {
    pub index: Index,
    pub tips: Vec<Number>,

    pub releases: Releases,
    pub changelog: Changelog,
    pub pulls: BTreeMap<u32, Id>,
    known: Vec<Known>,
}

/// Notes the objects that a fault is about, so that the result is not kept once they are there.
fn noted<T>(result: Result<T, Fault>, objects: &mut Objects) -> Option<T> {
    result.map_err(|fault| objects.overlooked.extend(fault.awaited())).ok()
}

/// The path and text of each file of a commit that `choose` picks.
fn texts_at(
    repository: &Repository,
    commit: Option<Id>,
    choose: impl for<'a> Fn(Vec<(&'a str, Id)>) -> Vec<(&'a str, Id)> + Sync,
    objects: &mut Objects,
    access: &Access<'_>,
) -> Result<Vec<(String, String)>> {
    let Some(head) = commit else { return Ok(Vec::new()) };
    let chosen = |objects: &mut Objects, commit: &Id| {
        let files = objects.files(commit)?;
        let named = files.iter().filter_map(|(path, it)| Some((str::from_utf8(path).ok()?, it.id)));
        Ok(Vec::from_iter(choose(named.collect()).into_iter().map(|it| (it.0.to_owned(), it.1))))
    };
    let blobs = |objects: &mut Objects, commit: &Id| {
        chosen(objects, commit).map(|all: Vec<(String, Id)>| all.iter().map(|it| it.1).collect())
    };
    repository.fetch_needed(&[head], &blobs, access)?;
    let mut reader = repository.objects();
    let files = noted(chosen(&mut reader, &head), objects).unwrap_or_default();
    let text = |(path, id): (String, Id)| {
        let bytes =
            noted(reader.blob(&id), objects).filter(|it| it.len() <= MAX_CHANGELOG_BYTES)?;
        Some((path, String::from_utf8_lossy(&bytes).into_owned()))
    };
    Ok(files.into_iter().filter_map(text).collect())
}

impl Identity {
    pub fn read(
        repository: &Repository,
        refs: &Refs,
        name: &str,
        claimed: &[String],
        objects: &mut Objects,
        access: &Access<'_>,
    ) -> Result<Self> {
        let mut texts =
            texts_at(repository, refs.head, |it| manifests_in(it.into_iter()), objects, access)?;
        // A Go module's path changes when its repository moves, and old advisories keep the old one.
        if texts.iter().any(|it| it.0 == "go.mod") && repository.is_whole() {
            for (_, tag) in refs.tags.iter().step_by(refs.tags.len() / OLD_MODULES + 1) {
                let mut read = || {
                    let commit = objects.peel(*tag).ok()??;
                    let file = objects.file_at(&commit, b"go.mod").ok()??;
                    String::from_utf8(objects.blob(&file).ok()?).ok()
                };
                texts.extend(read().map(|it| ("go.mod".into(), it)));
            }
        }
        Ok(Self::new(name, claimed, texts.iter().map(|it| (&*it.0, it.1.clone()))))
    }
}

fn changelogs_in(mut files: Vec<(&str, Id)>) -> Vec<(&str, Id)> {
    files.retain(|it| FileKind::of(it.0) == FileKind::Notes);
    files.sort_by_key(|it| it.0.len());
    files.truncate(MAX_CHANGELOGS);
    files
}

impl Project {
    pub fn read(
        repository: &Repository,
        name: &str,
        refs: &Refs,
        objects: &mut Objects,
        access: &Access<'_>,
    ) -> Result<Self> {
        let index = Index::read(objects, refs)?;
        let mut changelog = Changelog::default();
        texts_at(repository, refs.head, changelogs_in, objects, access)?
            .iter()
            .for_each(|it| changelog.add(&it.1));
        Ok(Self {
            tips: refs
                .tips
                .included
                .iter()
                .filter_map(|it| index.log.tagged(*it, objects))
                .collect(),
            releases: Releases::read(&refs.tags, name, &index.log, objects),
            known: std::iter::repeat_with(Known::default).take(index.log.count()).collect(),
            pulls: refs.pulls.clone(),
            changelog,
            index,
        })
    }

    pub fn message(&self, commit: Number, objects: &mut Objects) -> String {
        objects.commit(&self.index.log.id(commit)).map(|it| it.message()).unwrap_or_default()
    }

    pub fn matches(&self, commit: Number, rules: &Rules, objects: &mut Objects) -> [u64; 2] {
        *self.known[commit as usize].matches.get_or_init(|| {
            let message = self.message(commit, objects);
            [&rules.messages, &rules.kinds]
                .map(|it| matching(it, first_chars(&message, MATCHED_CHARS)))
        })
    }

    pub fn paths(&self, commit: Number, objects: &mut Objects) -> Option<&Paths> {
        let read =
            || noted(Paths::read(&self.index.log.id(commit), objects), objects).map(Box::new);
        self.known[commit as usize].paths.get_or_init(read).as_deref()
    }

    pub fn diff(&self, commit: Number, objects: &mut Objects) -> Option<&Diff> {
        let read = || noted(Diff::read(&self.index.log.id(commit), objects), objects).map(Box::new);
        self.known[commit as usize].diff.get_or_init(read).as_deref()
    }

    pub fn declared_version(&self, commit: Number, objects: &mut Objects) -> Option<Version> {
        let read = || {
            let own = Some(self.index.log.id(commit)).filter(|_| !self.index.is_merge(commit))?;
            noted(content::declared_version(&own, objects), objects)?.map(Box::new)
        };
        self.known[commit as usize].version.get_or_init(read).as_deref().cloned()
    }
}
