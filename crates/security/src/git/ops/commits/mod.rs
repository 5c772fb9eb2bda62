//! `git_commits`: gives a row for each commit, keyed by its id. In every git op, `repo` may be a
//! list: see docs/how-to/scale-out.md#a-list-of-repositories.
//!
//! The columns are `sha`, `repo`, `date`, `subject`, `body`, `trailers`, `cve`, `copied_from`,
//! `parents`, `is_merge`, `is_large_merge` and `brings`. The private ones are `author_name`,
//! `author_email`, `author_date`, `committer_name` and `committer_email`. `project` is the same for
//! forks, and `is_bot` goes by the author's name.

mod reading;
pub mod repositories;

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use super::repo::{self, RepoSetting};
use crate::git::{Commit, Fault, Id, Message, Repositories, Repository, Visited};
use oraclebuild_core::error::{Error, Result, counted};
use oraclebuild_core::table::{Column, Encoder, Type, Value};
use oraclebuild_engine::{
    Cx, Op, OpKind, Outcome, Pieces, Shard, Source, SourceSnapshot, ends_shard,
};
use oraclebuild_lang::{Key, Settings, Takes, Yaml};
use reading::Reading;

pub const KIND: OpKind = OpKind {
    name: "git_commits",
    doc: "A row for each commit of a repository.",
    version: 1,
    is_source: true,
    keys: &[
        repo::REPO,
        Key::new(
            "revs",
            Takes::TEXTS,
            "Branches, tags or ranges. Default all but unpushed branches.",
        ),
        Key::new("name", Takes::Text, "The value of the `repo` column."),
        Key::new(
            "max_brought",
            Takes::Count,
            "A merge that brings more commits is large. Default 5.",
        ),
        Key::new("projects", Takes::Flag, "Adds the column `project`."),
        Key::new("bots", Takes::Flag, "Adds the column `is_bot`."),
    ],
    build,
};

struct Commits {
    repo: RepoSetting,
    revs: Vec<String>,
    name: Option<String>,
    max_brought: usize,
    has_projects: bool,
    has_bots: bool,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let (text, texts) = (
        |name, doc| Column::new(name, Type::Text, doc),
        |name, doc| Column::new(name, Type::list(Type::Text), doc),
    );
    settings.declare([
        text("sha", "The commit's id."),
        text("repo", "The repository's name."),
        Column::new(
            "date",
            Type::Timestamp,
            "The committer's date; null where the commit holds an impossible one.",
        ),
        text("subject", "The first paragraph of the message, on one line, with addresses masked."),
        text(
            "body",
            "The rest of the message, without identity trailers, and with addresses masked.",
        ),
        texts(
            "trailers",
            "The kinds of identity trailer that the message had, such as reported-by.",
        ),
        texts("cve", "The CVE ids that the message names."),
        texts(
            "copied_from",
            "The commits that the message says this is a cherry-pick or backport of.",
        ),
        texts("parents", "The parents, in the order of the commit's header."),
        Column::new("is_merge", Type::Bool, "Whether the commit has more than one parent."),
        Column::new(
            "is_large_merge",
            Type::Bool,
            "Whether it is a merge that brings too many commits to be one change.",
        ),
        texts(
            "brings",
            "The commits that a merge adds to its first parent; empty for a large merge.",
        ),
        text("author_name", "The author's name.").private(),
        text("author_email", "The author's address.").private(),
        Column::new("author_date", Type::Timestamp, "The author's date.").private(),
        text("committer_name", "The committer's name.").private(),
        text("committer_email", "The committer's address.").private(),
    ])?;
    let has_projects = settings.get("projects", Yaml::flag)? == Some(true);
    let project = text(
        "project",
        "The first listed repository that shares commits with this one, so the same for forks.",
    );
    settings.declare(has_projects.then_some(project))?;
    let has_bots = settings.get("bots", Yaml::flag)? == Some(true);
    let is_bot = Column::new("is_bot", Type::Bool, "Whether its author's name is that of a bot.");
    settings.declare(has_bots.then_some(is_bot))?;
    // Revision 1 removes the continuation lines of an identity trailer together with the trailer.
    settings.revise(1, &["subject", "body", "trailers"]);
    Ok(Op::Source(Box::new(Commits {
        has_projects,
        has_bots,
        repo: RepoSetting::read(settings)?,
        revs: settings.unkeyed(|it| it.get("revs", Yaml::texts))?.unwrap_or_default(),
        name: settings.unkeyed(|it| it.get("name", Yaml::text))?.filter(|it| !it.is_empty()),
        max_brought: settings.get("max_brought", Yaml::count)?.unwrap_or(5),
    })))
}

impl Source for Commits {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        self.history(None, cx)
    }

    fn can_read_again(&self) -> bool {
        true
    }

    fn snapshot_again<'a>(&'a self, facts: &Json, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        self.history(Some(facts), cx)
    }
}

impl Commits {
    /// A snapshot of the refs as they are now, or as a pin recorded them in `earlier`.
    fn history<'a>(&'a self, earlier: Option<&Json>, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        if !self.repo.is_set() {
            return Ok(SourceSnapshot {
                parts: Vec::new(),
                facts: Json::Null,
                read: Box::new(|_| Ok(Vec::new())),
            });
        }
        let repositories = self.repo.open(cx)?;
        let readings = match earlier {
            Some(facts) => {
                let each = facts["repositories"]
                    .as_array()
                    .map_or(std::slice::from_ref(facts), Vec::as_slice);
                each.iter()
                    .map(|it| Reading::again(it, &repositories, cx))
                    .collect::<Result<_>>()?
            }
            None => Reading::of_all(&repositories, &self.revs, self.name.as_ref())?,
        };
        for Reading { name, tips, boundary, .. } in &readings {
            if tips.unpushed > 0 {
                cx.observer.note(&format!(
                    "{name}: left out {} that no remote branch or tag has; name their branches in `revs` to include them",
                    counted(tips.unpushed, "unpushed commit")
                ));
            }
            if tips.tagged > 0 {
                let cause = format!(
                    "{name}: a tag brings in {} that no remote branch has",
                    counted(tips.tagged, "local commit")
                );
                cx.observer.warn(
                    &Error::failed(cause)
                        .hint("if the tag is not public yet, name what is in `revs`"),
                );
            }
            if boundary.is_some() {
                cx.observer.warn(&Error::failed(format!("{name} is a shallow clone: older commits are absent, and the oldest have no patch"))
                    .hint("run `git fetch --unshallow` in it"));
            } else if tips.included.is_empty() {
                cx.observer.warn(&Error::failed(format!("{name} has no commits")));
            }
        }
        let facts = match &readings[..] {
            [only] => only.facts(),
            all => json!({
                "refs": all.iter().map(|it| (it.name.clone(), it.tips.names.len())).collect::<Json>(),
                "repositories": all.iter().map(Reading::facts).collect::<Json>(),
            }),
        };
        let parts = readings.iter().flat_map(Reading::parts).collect();
        Ok(SourceSnapshot {
            parts,
            facts,
            read: Box::new(move |pieces| self.read(&readings, &repositories, pieces, cx)),
        })
    }

    /// Reads the repositories in order. A commit that several have becomes a row of the first.
    fn read(
        &self,
        readings: &[Reading],
        repositories: &Repositories,
        pieces: &Pieces<'_>,
        cx: &Cx,
    ) -> Result<Vec<Shard>> {
        let (mut owners, mut histories) = (HashMap::<Id, u32>::new(), Vec::new());
        // For each repository, the number of the first repository that it shares history with,
        // directly or not.
        let mut projects: Vec<u32> = Vec::new();
        for (reading, number) in readings.iter().zip(0..) {
            let mut commits =
                reading.walk(&repositories.all()[reading.at], self.max_brought, pieces)?;
            let kin: BTreeSet<u32> = commits
                .iter()
                .filter_map(|it| Some(projects[*owners.get(&it.id)? as usize]))
                .collect();
            let project = kin.first().copied().unwrap_or(number);
            projects.iter_mut().filter(|it| kin.contains(it)).for_each(|it| *it = project);
            projects.push(project);
            commits.retain(|it| !owners.contains_key(&it.id));
            commits.shrink_to_fit();
            if commits.is_empty() && project != number {
                let cause = format!(
                    "{} has no row: each of its commits is in an earlier repository",
                    reading.name
                );
                cx.observer.warn(&Error::failed(cause).hint("list a project before its forks"));
            }
            if (number as usize) + 1 < readings.len() {
                owners.extend(commits.iter().map(|it| (it.id, number)));
            }
            histories.push(commits);
        }
        drop(owners);
        let mut shards = Vec::new();
        for ((reading, commits), project) in readings.iter().zip(histories).zip(projects) {
            let repository = &repositories.all()[reading.at];
            let names =
                (&*reading.name, self.has_projects.then(|| &*readings[project as usize].name));
            let stretches: Vec<_> =
                commits.split_inclusive(|it| ends_shard(it.id.hex_to_buf(&mut [0; 64]))).collect();
            let read = stretches
                .par_iter()
                .map(|it| read_stretch(it, names, self.has_bots, repository, pieces));
            shards.extend(read.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        }
        Ok(shards)
    }
}

fn read_stretch(
    stretch: &[Visited],
    (name, project): (&str, Option<&str>),
    has_bots: bool,
    repository: &Repository,
    pieces: &Pieces<'_>,
) -> Result<Vec<Shard>> {
    let mut content = Encoder(Vec::with_capacity(stretch.len() * 48));
    project.iter().fold(content.bytes(name), Encoder::bytes);
    for Visited { id, brings } in stretch {
        content.bytes(id.as_bytes()).count(brings.as_ref().map_or(0, |it| it.len() + 1));
        brings.iter().flatten().for_each(|id| _ = content.bytes(id.as_bytes()));
    }
    pieces.piece(content.finish(), |cutter| {
        let mut objects = repository.objects();
        stretch.iter().try_for_each(|visited| {
            let commit =
                objects.commit(&visited.id).map_err(|fault: Fault| Error::failed(fault))?;
            let mut row = row(visited, &commit, name);
            row.extend(project.map(Value::from));
            row.extend(has_bots.then(|| commit.is_by_bot().into()));
            cutter.push(visited.id.to_string().into(), Outcome::Row(row))
        })
    })
}

fn row(visited: &Visited, commit: &Commit, repository: &str) -> Vec<Value> {
    let (message, author, committer) =
        (Message::parse(&commit.message()), commit.person("author"), commit.person("committer"));
    vec![
        visited.id.to_string().into(),
        repository.into(),
        committer.date.into(),
        message.subject.into(),
        message.body.into(),
        Value::list(message.trailers),
        Value::list(message.cves),
        Value::list(message.copied_from),
        Value::list(commit.parents.iter().map(ToString::to_string)),
        (commit.parents.len() > 1).into(),
        visited.brings.is_none().into(),
        Value::list(visited.brings.iter().flatten().map(ToString::to_string)),
        author.name.into(),
        author.email.into(),
        author.date.into(),
        committer.name.into(),
        committer.email.into(),
    ]
}
