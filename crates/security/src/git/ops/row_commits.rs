//! Shared code for ops that read a row's commits: locating them, and handling missing objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::repo::{RepoSetting, with_access};
use crate::git::history::History;
use crate::git::{Access, Fault, Graph, Id, Objects, Repositories, Repository, Tips, parse_id};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Value;
use oraclebuild_engine::{
    Answers, Capture, Cx, ExternalOp, Op, Outcome, RemoteOp, RowOp, StaleRows, Validity,
    stop_if_interrupted,
};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes};

pub const COMMIT: Key = Key::new("commit", Takes::Expr, "A full commit id. Default the row's key.");
pub const COMMITS: Key =
    Key::new("commits", Takes::Expr, "A full commit id, or a list of them. Default the row's key.");

/// A row op that reads nothing but its rows and their commits.
pub trait CommitOp: Send + Sync {
    fn commits(&self) -> &RowCommits;

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()>;

    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers>;

    fn into_op(self) -> Op
    where
        Self: Sized + 'static,
    {
        Op::Row(Box::new(OverCommits(self)))
    }
}

/// Adapts a `CommitOp` to `RowOp`, and adds tracking of missing objects and support for workers.
struct OverCommits<T>(T);

impl<T: CommitOp> RowOp for OverCommits<T> {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        self.0.answer(rows, cx)
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }

    fn remote(&self) -> Option<&dyn RemoteOp> {
        Some(self)
    }
}

impl<T: CommitOp> ExternalOp for OverCommits<T> {
    fn capture(&self) -> Capture {
        Capture::Rereadable
    }

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.0.prepare(stale, cx)
    }

    fn is_still_valid(&self, validity: &Validity, cx: &Cx) -> Result<bool> {
        validity
            .read::<Vec<Awaited>>()
            .map_or(Ok(false), |it| self.0.commits().still_lacks(&it, cx))
    }
}

impl<T: CommitOp> RemoteOp for OverCommits<T> {
    fn sources(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Vec<String>> {
        self.0.commits().sources(rows, cx)
    }

    fn lacked_input(&self, validity: &Validity) -> bool {
        !validity.is_unconditional()
    }
}

/// The settings that say which commits a row refers to, and in which repositories.
pub struct RowCommits {
    repo: RepoSetting,
    commits: Option<Expr>,
    /// The column that has the commits if `commits` is not set.
    slot: usize,
}

impl RowCommits {
    /// `setting` names the expression that gives a commit or a list. The default is the row's key.
    pub fn read(settings: &mut Settings<'_>, setting: &str) -> Result<Self> {
        Ok(Self {
            repo: RepoSetting::read(settings)?,
            commits: settings.expr(setting)?,
            slot: settings.own_slot("_key"),
        })
    }

    /// For rows that have their commits in this column.
    pub fn in_column(settings: &mut Settings<'_>, column: &str) -> Result<Self> {
        Ok(Self {
            repo: RepoSetting::read(settings)?,
            commits: None,
            slot: settings.own_slot(column),
        })
    }

    pub fn open(&self, cx: &Cx) -> Result<Arc<Repositories>> {
        self.repo.open(cx)
    }

    pub fn of(&self, row: &Row) -> Result<Vec<Id>, String> {
        let named = self.commits.as_ref().map_or(Ok(row[self.slot].clone()), |it| it.eval(row))?;
        let id = |it: &Value| {
            parse_id(it.to_text().trim())
                .ok_or_else(|| format!("bad-commit: {} is not a full commit id", it.quoted()))
        };
        if named.items().is_empty() {
            Err("bad-commit: the row names none".into())
        } else {
            named.items().iter().map(id).collect()
        }
    }

    /// In partial clones, fetches in bulk the `wanted` files that the stale rows' commits change.
    pub fn prepare(
        &self,
        stale: StaleRows<'_>,
        wanted: &(dyn Fn(&[u8]) -> bool + Sync),
        cx: &Cx,
    ) -> Result<()> {
        self.in_partial_clones(stale, cx, |repository, commits, access| {
            repository.complete(commits, wanted, access)
        })
    }

    /// Like `prepare`, but for all files in all ancestors, since a line may have come from any
    /// file.
    pub fn prepare_history(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.in_partial_clones(stale, cx, |repository, commits, access| {
            let tips =
                Tips::named(commits.iter().map(|it| (String::new(), it.to_string())).collect());
            let history = History::walk(
                &mut Graph::default(),
                &mut repository.objects(),
                &tips,
                0,
                stop_if_interrupted,
            )?;
            let commits: Vec<Id> = history.commits.iter().map(|it| it.id).collect();
            repository.complete(&commits, &|_| true, access)
        })
    }

    /// Like `prepare`, but for all `wanted` files in each commit and its parent, changed or not.
    pub fn prepare_revisions(
        &self,
        stale: StaleRows<'_>,
        wanted: &(dyn Fn(&[u8]) -> bool + Sync),
        cx: &Cx,
    ) -> Result<()> {
        let blobs = |objects: &mut Objects, commit: &Id| {
            let files = objects.files(commit)?.into_iter().chain(objects.files_before(commit)?);
            Ok(files.filter(|it| wanted(&it.0)).map(|it| it.1.id).collect())
        };
        self.in_partial_clones(stale, cx, |repository, commits, access| {
            repository.fetch_needed(commits, &blobs, access)
        })
    }

    fn in_partial_clones(
        &self,
        stale: StaleRows<'_>,
        cx: &Cx,
        fetch: impl Fn(&Repository, &[Id], &Access<'_>) -> Result<()>,
    ) -> Result<()> {
        let repositories = self.repo.is_set().then(|| self.repo.open(cx)).transpose()?;
        let has_partial = |it: &Arc<Repositories>| it.all().iter().any(Repository::is_partial);
        let Some(repositories) = repositories.filter(has_partial) else { return Ok(()) };
        let mut commits = Vec::new();
        stale(&mut |row| {
            commits.extend(self.of(row));
            Ok(())
        })?;
        let mut partial = repositories.sort(commits).into_iter().filter(|it| it.0.is_partial());
        partial.try_for_each(|(repository, commits)| {
            with_access(cx, |access| fetch(repository, &commits, access))
        })
    }

    /// The addresses of the repositories that a worker needs for these rows' commits.
    pub fn sources(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Vec<String>> {
        let repositories = self.repo.open(cx)?;
        let holders = repositories.sort(rows.iter().flat_map(|it| self.of(it)));
        let holders = holders.iter().map(|it| it.0);
        // Rows that name no commit still need a repository, so that they fail as they would
        // locally.
        let any = repositories.all().first().filter(|_| holders.len() == 0);
        Ok(holders.chain(any).map(|it| it.address.clone()).collect())
    }

    pub fn answer(
        &self,
        rows: &[Vec<Value>],
        cx: &Cx,
        mut answer: impl FnMut(&mut Objects, &[Id]) -> Result<Result<Vec<Value>, Fault>>,
    ) -> Result<Answers> {
        self.answer_each(rows, cx, |objects, commits, _| {
            Ok(answer(objects, commits)?.map(Outcome::Row))
        })
    }

    /// Like `answer_each`, but fails a row that names more than one commit.
    pub fn answer_single(
        &self,
        rows: &[Vec<Value>],
        cx: &Cx,
        mut answer: impl FnMut(&mut Objects, &Id, &Row) -> Result<Result<Outcome, Fault>>,
    ) -> Result<Answers> {
        self.answer_each(rows, cx, |objects, commits, row| match commits {
            [commit] => answer(objects, commit, row),
            _ => Ok(Ok(Outcome::Failed("bad-commit: `commit` gave several".into()))),
        })
    }

    /// Calls `answer` for each row. The objects that were missing become the shard's validity.
    pub fn answer_each(
        &self,
        rows: &[Vec<Value>],
        cx: &Cx,
        mut answer: impl FnMut(&mut Objects, &[Id], &Row) -> Result<Result<Outcome, Fault>>,
    ) -> Result<Answers> {
        let repositories = self.repo.open(cx)?;
        let mut reader = repositories.reader();
        let (mut outcomes, mut awaited) = (Vec::new(), Vec::new());
        // Go in reverse. A pack stores an older object as a delta against a newer one, which is
        // then still in the delta cache.
        for row in rows.iter().rev() {
            stop_if_interrupted()?;
            let answered = match self.of(row) {
                Ok(commits) => {
                    let (holder, objects) = reader.holder_of(&commits);
                    let answered = answer(objects, &commits, row)?;
                    let faults = answered.as_ref().err().into_iter().flat_map(Fault::awaited);
                    let missing: Vec<Id> =
                        faults.copied().chain(objects.overlooked.drain(..)).collect();
                    awaited.extend((!missing.is_empty()).then(|| {
                        let texts = |ids: &[Id]| ids.iter().map(Id::to_string).collect();
                        Awaited {
                            commits: texts(&commits),
                            missing: texts(&missing),
                            shallow: holder.is_shallow(),
                        }
                    }));
                    answered.map_err(|fault| fault.to_string())
                }
                Err(reason) => Err(reason),
            };
            outcomes.push(answered.unwrap_or_else(Outcome::Failed));
        }
        outcomes.reverse();
        let validity = Validity::of(&(!awaited.is_empty()).then_some(awaited));
        Ok(Answers { outcomes, validity, ..Answers::default() })
    }

    /// Whether the objects are still missing and cannot be fetched, and each clone is still shallow
    /// or not shallow as before.
    pub fn still_lacks(&self, awaited: &[Awaited], cx: &Cx) -> Result<bool> {
        let repositories = self.repo.open(cx)?;
        let mut reader = repositories.reader();
        let ids = |texts: &[String]| Vec::from_iter(texts.iter().filter_map(parse_id));
        Ok(awaited.iter().all(|Awaited { commits, missing, shallow }| {
            let (holder, objects) = reader.holder_of(&ids(commits));
            !can_ask(holder, cx)
                && *shallow == holder.is_shallow()
                && !ids(missing).iter().any(|id| objects.can_read(id))
        }))
    }
}

/// The git objects that one row lacked. A list of these is the validity of its shard.
#[derive(Serialize, Deserialize)]
pub struct Awaited {
    commits: Vec<String>,
    missing: Vec<String>,
    shallow: bool,
}

/// Whether missing objects can be fetched from the repository's server.
fn can_ask(repository: &Repository, cx: &Cx) -> bool {
    repository.is_partial() && !cx.options.offline
}

/// Whether the objects are still missing, and cannot be fetched.
pub fn still_lacks(repository: &Repository, missing: &BTreeSet<String>, cx: &Cx) -> bool {
    let mut objects = repository.objects();
    !can_ask(repository, cx) && !missing.iter().filter_map(parse_id).any(|it| objects.can_read(&it))
}
