//! What to read of one repository: its name and the tips to start from.

use std::collections::HashMap;

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use crate::git::{Fault, Graph, History, Repositories, Repository, Tips, Visited};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Digest, Encoder};
use oraclebuild_engine::{Cx, Pieces, stop_if_interrupted};
use oraclebuild_lang::Part;

pub struct Reading {
    /// The position of the repository in the `repo` list.
    pub at: usize,
    pub name: String,
    pub tips: Tips,
    /// For a shallow clone, a digest of where its history is cut off. The tips alone do not
    /// determine its commits.
    pub boundary: Option<Digest>,
}

impl Reading {
    /// The repositories as they are now.
    pub fn of_all(
        repositories: &Repositories,
        revs: &[String],
        name: Option<&String>,
    ) -> Result<Vec<Self>> {
        if name.is_some() && repositories.all().len() > 1 {
            return Err(Error::usage("`name` is for one repository, and there are several")
                .hint("unset it; each is named by its origin or its folder"));
        }
        let tips: Vec<_> = repositories.all().par_iter().map(|it| it.tips(revs)).collect();
        let mut namesakes = HashMap::new();
        let reading = |(at, (repository, tips)): (usize, (&Repository, Result<Tips>))| {
            let name = name.unwrap_or(&repository.name).clone();
            let count = namesakes.entry(name.clone()).and_modify(|it| *it += 1).or_insert(1);
            Ok(Self {
                at,
                name: if *count == 1 { name } else { format!("{name} ({count})") },
                tips: tips?,
                boundary: repository.boundary,
            })
        };
        repositories.all().iter().zip(tips).enumerate().map(reading).collect()
    }

    pub fn facts(&self) -> Json {
        let refs: Json = self.tips.names.iter().cloned().collect();
        let mut facts = json!({"name": self.name, "refs": refs});
        self.boundary.inspect(|it| facts["shallow"] = json!(it));
        facts
    }

    /// The reading that a pin recorded in `facts`, from any of the repositories that has those
    /// commits.
    pub fn again(facts: &Json, repositories: &Repositories, cx: &Cx) -> Result<Self> {
        let text = |it: &Json| it.as_str().unwrap_or_default().to_owned();
        let refs = facts["refs"].as_object().into_iter().flatten();
        let (name, tips) = (
            text(&facts["name"]),
            Tips::named(refs.map(|(name, ids)| (name.clone(), text(ids))).collect()),
        );
        let lacks = |repository: &Repository| {
            let objects = repository.objects();
            tips.included.iter().find(|it| !objects.has(it)).copied()
        };
        let boundary = Digest::try_from(text(&facts["shallow"])).ok();
        let first = |fits: &dyn Fn(&Repository) -> bool| {
            repositories.all().iter().position(|it| fits(it) && lacks(it).is_none())
        };
        let as_shallow = first(&|it| it.is_shallow() && it.boundary == boundary);
        if boundary.is_some() && as_shallow.is_none() {
            let cause =
                format!("{name} was read from a shallow clone, and none given ends where that did");
            cx.observer.warn(&Error::failed(cause).hint("its rows may differ; give that clone"));
        }
        match as_shallow.or_else(|| first(&Repository::is_whole)).or_else(|| first(&|_| true)) {
            Some(at) => Ok(Self { at, name, tips, boundary: repositories.all()[at].boundary }),
            None => {
                let id = repositories
                    .all()
                    .iter()
                    .find_map(lacks)
                    .map(|it| it.to_string())
                    .unwrap_or_default();
                Err(Error::failed(format!("the repository lacks the pinned {id}"))
                    .hint(format!("give a clone of {name} that has all its branches and tags")))
            }
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> {
        let mut listed = Encoder::default();
        for ids in [&self.tips.included, &self.tips.excluded] {
            ids.iter().fold(listed.count(ids.len()), |all, id| all.bytes(id.as_bytes()));
        }
        [
            Part::named("the repository's name".into(), Digest::of(&self.name)),
            Part::named("a branch or tag".into(), listed.finish()),
        ]
        .into_iter()
        .chain(self.boundary.map(|it| Part::named("the shallow clone's depth".into(), it)))
    }

    pub fn walk(
        &self,
        repository: &Repository,
        max_brought: usize,
        pieces: &Pieces<'_>,
    ) -> Result<Vec<Visited>> {
        // A commit's parents never change, so only new commits are read.
        let hash = self.tips.included.first().map(|it| it.kind());
        let known =
            Digest::of(format!("commit graph {} {hash:?} {max_brought}", repository.address));
        let graph = pieces.recall_derived(&known)?.filter(|_| !repository.is_shallow());
        let mut graph = graph.and_then(|it| Graph::decode(&it)).unwrap_or_default();
        let History { commits, gaps } = History::walk(
            &mut graph,
            &mut repository.objects(),
            &self.tips,
            max_brought,
            stop_if_interrupted,
        )?;
        if gaps.is_empty() {
            if graph.is_worth_caching() {
                pieces.remember_derived(&known, &graph.encode())?;
            }
            return Ok(commits);
        }
        pieces.provisional();
        let cut_off = repository.cut_off_parents();
        let is_expected = |gap: &&Fault| matches!(gap, Fault::Missing(ids) if ids.iter().all(|it| cut_off.contains(it)));
        gaps.iter().find(|it| !is_expected(it)).map_or(Ok(commits), |gap| {
            Err(Error::failed(format!(
                "the history of {} breaks off, so older commits would be lost: {gap}",
                self.name
            ))
            .hint("check the repository with `git fsck`, or clone it again"))
        })
    }
}
