//! What the git ops share: finding the repository, and rows that wait for a missing object.

use std::sync::Arc;

use crate::engine::{Answers, Cx, Outcome, StaleRows, stop_if_interrupted};
use crate::error::{Error, Result};
use crate::git::{Access, Ancestry, Fault, History, Id, Objects, Repository, Tips, parse_id};
use crate::pipeline::{Expr, Key, Place, Row, Settings, Takes};
use crate::table::Value;

pub const REPO: Key = Key::needed("repo", Takes::Text, "A clone, a bundle or a URL.");
pub const COMMIT: Key = Key::new("commit", Takes::Expr, "A full commit id. Default the row's key.");
pub const COMMITS: Key =
    Key::new("commits", Takes::Expr, "A full commit id, or a list of them. Default the row's key.");

/// The `repo` setting. Where a repository lies is in no key: an object's id stands for its content.
pub struct RepoSetting(Option<Place>);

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

impl RepoSetting {
    pub fn read(settings: &Settings<'_>) -> Result<Self> {
        settings.require_key("repo")?;
        settings.place("repo").map(Self)
    }

    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }

    pub fn open(&self, cx: &Cx) -> Result<Arc<Repository>> {
        let place = self
            .0
            .as_ref()
            .ok_or_else(|| Error::usage("`repo` is not set").hint("give it with --set"))?;
        let (written, path) = cx
            .options
            .stand_in_source
            .as_ref()
            .map_or((&place.written, place.path()), |it| (it, it.into()));
        cx.shared(&format!("repository {}", path.display()), || {
            with_access(cx, |access| Repository::open(written, &path, access))
        })
    }
}

/// The commits that a row stands for, in a repository.
pub struct RowCommits {
    repo: RepoSetting,
    commits: Option<Expr>,
    key: usize,
}

impl RowCommits {
    /// `setting` gives a commit or a list of them; by default the row's key does.
    pub fn read(settings: &mut Settings<'_>, setting: &str) -> Result<Self> {
        Ok(Self {
            repo: RepoSetting::read(settings)?,
            commits: settings.expr(setting)?,
            key: settings.own_slot("_key"),
        })
    }

    pub fn open(&self, cx: &Cx) -> Result<Arc<Repository>> {
        self.repo.open(cx)
    }

    pub fn of(&self, row: &Row) -> Result<Vec<Id>, String> {
        let named = self.commits.as_ref().map_or(Ok(row[self.key].clone()), |it| it.eval(row))?;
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

    /// Has a partial clone fetch, in bulk, the `wanted` files of all stale rows.
    pub fn prepare(
        &self,
        stale: StaleRows<'_>,
        wanted: &(dyn Fn(&[u8]) -> bool + Sync),
        cx: &Cx,
    ) -> Result<()> {
        let Some((repository, commits)) = self.in_partial_clone(stale, cx)? else { return Ok(()) };
        with_access(cx, |access| repository.complete(&commits, wanted, access))
    }

    /// The same for all their ancestors, since a line may have come from any file.
    pub fn prepare_history(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        let Some((repository, commits)) = self.in_partial_clone(stale, cx)? else { return Ok(()) };
        let tips = Tips::named(commits.iter().map(|it| (String::new(), it.to_string())).collect());
        let history = History::walk(&mut repository.objects(), &tips, 0, stop_if_interrupted)?;
        let commits: Vec<Id> = history.commits.iter().map(|it| it.id).collect();
        with_access(cx, |access| repository.complete(&commits, &|_| true, access))
    }

    /// The same for the `wanted` files of each commit and of its parent, changed or not.
    pub fn prepare_revisions(
        &self,
        stale: StaleRows<'_>,
        wanted: &(dyn Fn(&[u8]) -> bool + Sync),
        cx: &Cx,
    ) -> Result<()> {
        let Some((repository, commits)) = self.in_partial_clone(stale, cx)? else { return Ok(()) };
        let blobs = |objects: &mut Objects, commit: &Id| {
            let files = objects.files(commit)?.into_iter().chain(objects.files_before(commit)?);
            Ok(files.filter(|it| wanted(&it.0)).map(|it| it.1.id).collect())
        };
        with_access(cx, |access| repository.fetch_needed(&commits, &blobs, access))
    }

    fn in_partial_clone(
        &self,
        stale: StaleRows<'_>,
        cx: &Cx,
    ) -> Result<Option<(Arc<Repository>, Vec<Id>)>> {
        let repository = self.repo.is_set().then(|| self.repo.open(cx)).transpose()?;
        let Some(repository) = repository.filter(|it| it.is_partial()) else { return Ok(None) };
        let mut commits = Vec::new();
        stale(&mut |row| {
            commits.extend(self.of(row).into_iter().flatten());
            Ok(())
        })?;
        Ok(Some((repository, commits)))
    }

    /// An id stands for its history in any repository, so a build has one index.
    pub fn ancestry(&self, cx: &Cx) -> Result<Arc<Ancestry>> {
        cx.shared("ancestry", || Ok(Ancestry::default()))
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

    /// For an op whose `commit` must be a single one.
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

    /// Objects that were missing become the shard's premise.
    pub fn answer_each(
        &self,
        rows: &[Vec<Value>],
        cx: &Cx,
        mut answer: impl FnMut(&mut Objects, &[Id], &Row) -> Result<Result<Outcome, Fault>>,
    ) -> Result<Answers> {
        let repository = self.repo.open(cx)?;
        let mut objects = repository.objects();
        let (mut outcomes, mut awaited) = (Vec::new(), Vec::new());
        for row in rows {
            stop_if_interrupted()?;
            let answered = match self.of(row) {
                Ok(commits) => answer(&mut objects, &commits, row)?.map_err(|fault| {
                    awaited.extend(fault.awaited().iter().map(Id::to_string));
                    fault.to_string()
                }),
                Err(reason) => Err(reason),
            };
            outcomes.push(answered.unwrap_or_else(Outcome::Failed));
        }
        awaited.extend(objects.overlooked.iter().map(Id::to_string));
        let premise = (!awaited.is_empty()).then(|| {
            let asked = repository.is_partial() && !cx.options.offline;
            Value::map([
                ("missing", Value::list(awaited)),
                ("asked_server", asked.into()),
                ("shallow", repository.is_shallow.into()),
            ])
        });
        Ok(Answers { outcomes, premise: premise.into(), ..Answers::default() })
    }

    /// Whether the objects are still missing, in the same way, and no server is worth asking.
    pub fn premise_holds(&self, premise: &Value, cx: &Cx) -> Result<bool> {
        let repository = self.repo.open(cx)?;
        let can_ask = repository.is_partial() && !cx.options.offline;
        let should_ask =
            can_ask && (cx.options.refresh || !premise.field("asked_server").is_true());
        let mut objects = repository.objects();
        let mut ids =
            premise.field("missing").items().iter().filter_map(|it| parse_id(it.as_str()?));
        Ok(!should_ask
            && premise.field("shallow").is_true() == repository.is_shallow
            && !ids.any(|id| objects.can_read(&id)))
    }
}
