//! `git_functions`: makes a child row for each function that a row's commits change, keyed
//! `PARENT/PATH:NAME`. See docs/how-to/functions.md. It has the columns of
//! `schema/function-columns.yaml`, and `named_by`. An unchanged function has the `change`
//! `untouched`.
//!
//! Without `repo`, pass a `git_fix` node's `patch_commits` as `commits`. Repeat that node's
//! settings for fetching, so that what the cache has lost can be fetched again.

mod fix;

use std::collections::BTreeSet;

use crate::advisories::hosts::Hosts;
use crate::advisories::links::CommitLink;
use crate::advisories::ops::git_linked::{self, Linked};
use crate::functions::Mentions;
use crate::git::ops::row_commits::{self, CommitOp, RowCommits};
use crate::git::{Absence, Wanted, fetched_objects};
use fix::{COLUMNS, Fix, is_code};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Value, typed};
use oraclebuild_engine::{
    Answers, Capture, Cx, ExternalOp, Op, OpKind, Outcome, RowOp, StaleRows, Validity,
    stop_if_interrupted,
};
use oraclebuild_lang::{Expr, Key, Keys, Row, Settings, Takes, WHOLE_ROW, Yaml};

pub const KIND: OpKind = OpKind {
    name: "git_functions",
    doc: "A child row for each function that a fix changes.",
    version: 3,
    is_source: false,
    keys: &[
        Key::new(
            "repo",
            Takes::TEXTS,
            "As for `git_commits`. Without it, `commits` is a `git_fix` node's.",
        ),
        row_commits::COMMITS,
        Key::new("named_in", Takes::EXPRS, "Texts that may name a function."),
        Key::new(
            "untouched",
            Takes::Count,
            "Adds up to so many unchanged functions of a fix's files.",
        ),
        git_linked::HOSTS,
        git_linked::MIRRORS,
        git_linked::PARTIAL,
        git_linked::CONCURRENCY,
        git_linked::TIMEOUT,
    ],
    build,
};

/// What the node asks for besides the changed functions.
struct Asked {
    named_in: Vec<(String, Expr)>,
    untouched: usize,
}

/// The op when `repo` is set: commits are read from that repository.
struct InRepository(RowCommits, Asked);

/// The op when `repo` is not set: it reads the commits that `git_fix` fetched.
struct Fetched {
    commits: Expr,
    hosts: Hosts,
    linked: Linked,
    asked: Asked,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    settings.declare_keys(Keys::Children);
    settings.revise(2, &[WHOLE_ROW]);
    let asked = Asked {
        named_in: settings.named_exprs("named_in")?,
        untouched: settings.get("untouched", Yaml::count)?.unwrap_or_default(),
    };
    if settings.has("repo") {
        return Ok(InRepository(RowCommits::read(settings, "commits")?, asked).into_op());
    }
    Ok(Op::Row(Box::new(Fetched {
        commits: settings.need_expr("commits")?,
        hosts: Hosts::with(&settings.get("hosts", Yaml::texts)?.unwrap_or_default()),
        linked: Linked::read(settings)?,
        asked,
    })))
}

impl Asked {
    fn mentions(&self, row: &Row) -> Result<Vec<(&str, Mentions)>, String> {
        let mut all = Vec::new();
        for (name, texts) in &self.named_in {
            let mut mentions = Mentions::default();
            texts.eval(row)?.items().iter().for_each(|it| mentions.add(&it.to_text()));
            all.push((&**name, mentions));
        }
        Ok(all)
    }
}

impl CommitOp for InRepository {
    fn commits(&self) -> &RowCommits {
        &self.0
    }

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.0.prepare(stale, &is_code, cx)
    }

    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        self.0.answer_each(rows, cx, |objects, commits, row| {
            Ok(match self.1.mentions(row) {
                Ok(texts) => {
                    Fix::read(objects, commits).map(|it| it.rows(&texts, self.1.untouched))
                }
                Err(reason) => Ok(Outcome::Failed(reason)),
            })
        })
    }
}

impl Fetched {
    fn wanted(&self, row: &Row) -> Result<Vec<Wanted>, String> {
        let wanted = |it: &Value| {
            let link = CommitLink::in_repository(
                &it.field("repo_url").to_text(),
                &it.field("sha").to_text(),
            )
            .ok_or_else(|| {
                format!(
                    "bad-commit: {} is not one of a git_fix node's `patch_commits`",
                    it.quoted()
                )
            })?;
            match self.hosts.allow(link.host()) {
                true => Ok((link.repo, link.sha)),
                false => Err(format!("host not allowed: add {} to `hosts`", link.host())),
            }
        };
        self.commits.eval(row)?.items().iter().map(wanted).collect()
    }

    /// The inner `Err` is an outcome that a later run could change, such as a failed fetch.
    fn outcome(&self, row: &Row, cx: &Cx) -> Result<Result<Outcome, Outcome>> {
        let (wanted, texts) =
            match self.wanted(row).and_then(|it| Ok((it, self.asked.mentions(row)?))) {
                Ok(asked) => asked,
                Err(reason) => return Ok(Ok(Outcome::Failed(reason))),
            };
        let mut commits = Vec::new();
        for wanted @ (url, sha) in &wanted {
            match self.linked.known(wanted, cx)? {
                Some(Ok(id)) => commits.push(id),
                None => return Ok(Err(git_linked::later(None, url, sha))),
                Some(Err(absence @ (Absence::Offline | Absence::Throttled))) => {
                    return Ok(Err(git_linked::later(Some(&absence), url, sha)));
                }
                Some(Err(absence)) => {
                    return Ok(Err(Outcome::Failed(format!("{absence}: {sha} of {url}"))));
                }
            }
        }
        let mut objects = fetched_objects(cx.store.root(), wanted.iter().map(|it| &*it.0))?;
        Ok(Fix::read(&mut objects, &commits)
            .map(|it| it.rows(&texts, self.asked.untouched))
            .map_err(|it| Outcome::Failed(it.to_string())))
    }
}

impl RowOp for Fetched {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let mut answers = Answers::default();
        for row in rows {
            stop_if_interrupted()?;
            let outcome = self
                .outcome(row, cx)?
                .inspect_err(|_| answers.validity = Validity::of(&self.linked.reach().to_string()));
            answers.outcomes.push(outcome.unwrap_or_else(|it| it));
        }
        Ok(answers)
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }
}

impl ExternalOp for Fetched {
    fn capture(&self) -> Capture {
        Capture::Fixed
    }

    /// Fetches missing commits. They are normally cached already, unless the input rows came from
    /// `pull` or `gc` has removed the commits.
    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        let mut untried = BTreeSet::new();
        stale(&mut |row| {
            for wanted in self.wanted(row).unwrap_or_default() {
                untried.extend(self.linked.known(&wanted, cx)?.is_none().then_some(wanted));
            }
            Ok(())
        })?;
        if untried.is_empty() { Ok(()) } else { self.linked.fetch(untried, cx) }
    }

    fn is_still_valid(&self, validity: &Validity, cx: &Cx) -> Result<bool> {
        Ok(self.linked.is_still_valid(validity, cx))
    }
}
