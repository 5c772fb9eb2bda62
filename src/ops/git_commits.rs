//! `git_commits`: a row for each commit, by committer date and then id.

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use super::OpKind;
use super::git_repo::{self, RepoSetting};
use crate::engine::{
    Cx, Op, Outcome, Pieces, Shard, Snapshot, Source, ends_shard, stop_if_interrupted,
};
use crate::error::{Error, Result, counted};
use crate::git::{Commit, Fault, History, Message, Repository, Tips, Visited};
use crate::pipeline::{Key, Part, Settings, Takes, Yaml};
use crate::table::{Column, Digest, Encoder, Type, Value};

pub const KIND: OpKind = OpKind {
    name: "git_commits",
    doc: "A row for each commit of a repository.",
    version: 1,
    is_source: true,
    keys: &[
        git_repo::REPO,
        Key::new("revs", Takes::TEXTS, "Branches, tags or ranges. Default all."),
        Key::new("name", Takes::Text, "The value of the `repo` column."),
        Key::new(
            "max_brought",
            Takes::Count,
            "A merge that brings more commits is large. Default 5.",
        ),
    ],
    build,
};

struct Commits {
    repo: RepoSetting,
    revs: Vec<String>,
    name: Option<String>,
    max_brought: usize,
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
    Ok(Op::Source(Box::new(Commits {
        repo: RepoSetting::read(settings)?,
        revs: settings.unkeyed(|it| it.get("revs", Yaml::texts))?.unwrap_or_default(),
        name: settings.unkeyed(|it| it.get("name", Yaml::text))?.filter(|it| !it.is_empty()),
        max_brought: settings.get("max_brought", Yaml::count)?.unwrap_or(5),
    })))
}

impl Source for Commits {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<Snapshot<'a>> {
        self.history(None, cx)
    }

    fn can_read_again(&self) -> bool {
        true
    }

    fn snapshot_again<'a>(&'a self, facts: &Json, cx: &'a Cx) -> Result<Snapshot<'a>> {
        self.history(Some(facts), cx)
    }
}

impl Commits {
    /// As the refs are now, or as `earlier` says that they were.
    fn history<'a>(&'a self, earlier: Option<&Json>, cx: &'a Cx) -> Result<Snapshot<'a>> {
        if !self.repo.is_set() {
            return Ok(Snapshot {
                parts: Vec::new(),
                facts: Json::Null,
                read: Box::new(|_| Ok(Vec::new())),
            });
        }
        let repository = self.repo.open(cx)?;
        let text = |it: &Json| it.as_str().unwrap_or_default().to_owned();
        let (name, tips) = match earlier {
            Some(facts) => (
                text(&facts["name"]),
                Tips::named(
                    facts["refs"]
                        .as_object()
                        .into_iter()
                        .flatten()
                        .map(|(name, ids)| (name.clone(), text(ids)))
                        .collect(),
                ),
            ),
            None => {
                (self.name.clone().unwrap_or(repository.name.clone()), repository.tips(&self.revs)?)
            }
        };
        let objects = repository.objects();
        if let Some(id) = tips.included.iter().find(|it| earlier.is_some() && !objects.has(it)) {
            return Err(Error::failed(format!("the repository lacks the pinned {id}"))
                .hint(format!("give a clone of {name} that has all its branches and tags")));
        }
        let facts = json!({"name": name, "refs": tips.names.iter().cloned().collect::<Json>()});
        if repository.is_shallow {
            cx.observer.warn(&Error::failed(format!("{name} is a shallow clone: older commits are absent, and the oldest have no patch"))
                .hint("run `git fetch --unshallow` in it"));
        } else if tips.included.is_empty() {
            cx.observer.warn(&Error::failed(format!("{name} has no commits")));
        }
        let mut listed = Encoder::default();
        for ids in [&tips.included, &tips.excluded] {
            ids.iter().fold(listed.count(ids.len()), |all, id| all.bytes(id.as_bytes()));
        }
        let parts = vec![
            Part::named("the repository's name".into(), Digest::of(&name)),
            Part::named("a branch or tag".into(), listed.finish()),
        ];
        let read = move |pieces: &Pieces<'_>| {
            let history = History::walk(
                &mut repository.objects(),
                &tips,
                self.max_brought,
                stop_if_interrupted,
            )?;
            if let Some(gap) = history.gaps.first() {
                pieces.provisional();
                if !repository.is_shallow {
                    let places = counted(history.gaps.len(), "place");
                    cx.observer.warn(
                        &Error::failed(format!(
                            "the history of {name} breaks off in {places}; the first: {gap}"
                        ))
                        .hint("check the repository with `git fsck`, or clone it again"),
                    );
                }
            }
            let stretches: Vec<_> =
                history.commits.split_inclusive(|it| ends_shard(&it.id.to_string())).collect();
            let shards = stretches
                .par_iter()
                .map(|stretch| read_stretch(stretch, &name, &repository, pieces));
            Ok(shards.collect::<Result<Vec<_>>>()?.concat())
        };
        Ok(Snapshot { parts, facts, read: Box::new(read) })
    }
}

fn read_stretch(
    stretch: &[Visited],
    name: &str,
    repository: &Repository,
    pieces: &Pieces<'_>,
) -> Result<Vec<Shard>> {
    let mut content = Encoder::default();
    content.bytes(name);
    for Visited { id, brings } in stretch {
        content.bytes(id.as_bytes()).count(brings.as_ref().map_or(0, |it| it.len() + 1));
        brings.iter().flatten().for_each(|id| _ = content.bytes(id.as_bytes()));
    }
    pieces.piece(content.finish(), |cutter| {
        let mut objects = repository.objects();
        stretch.iter().try_for_each(|visited| {
            let commit =
                objects.commit(&visited.id).map_err(|fault: Fault| Error::failed(fault))?;
            cutter.push(visited.id.to_string().into(), row(visited, &commit, name))
        })
    })
}

fn row(visited: &Visited, commit: &Commit, repository: &str) -> Outcome {
    let (message, author, committer) =
        (Message::parse(&commit.message()), commit.person("author"), commit.person("committer"));
    Outcome::Row(vec![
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
    ])
}
