//! `git_affected`: finds the releases that a flaw affects: see docs/how-to/affected.md. It goes
//! over flaws whose column `shas` lists their fixes, and gives a child row for each fix.
//!
//! The columns are `sha`, `flaw`, `is_first`, `status`, `affected_tags`, `fixed_tags`,
//! `only_found`, `only_stated`, and the OSV `record`.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde_json::{Value as Json, json};

use crate::advisories::links::CommitLink;
use crate::advisories::osv::Range;
use crate::affected::ranges::{contains, events, own_ranges, version_of};
use crate::affected::states::{Fix, History, State};
use crate::functions::function_lines;
use crate::git::ops::repo::{self, with_access};
use crate::git::ops::row_commits::{RowCommits, still_lacks};
use crate::git::ops::szz::attribution;
use crate::git::{Fault, Id, Objects, Repository, Signature};
use crate::linking::Index;
use crate::releases::{Release, Releases};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Encoder, Text, Value, typed};
use oraclebuild_engine::{
    Answers, Capture, Cx, ExternalOp, Op, OpKind, Outcome, RowOp, StaleRows, Validity,
    stop_if_interrupted,
};
use oraclebuild_lang::{Expr, Key, Keys, Part, Row, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "git_affected",
    doc: "A child row for each of a flaw's `shas`, with the releases that the flaw affects.",
    version: 5,
    is_source: false,
    keys: &[
        repo::REPO,
        Key::new("flaw", Takes::Expr, "The flaw's id, such as its CVE."),
        Key::new("ranges", Takes::Expr, "What its advisories state, as `osv_merge` gives it."),
        Key::new("revs", Takes::TEXTS, "Branches, tags or ranges, as for `git_commits`."),
        Key::new("prereleases", Takes::Flag, "Counts release candidates and the like as releases."),
    ],
    build,
};

const COLUMNS: [(&str, &str, &str); 9] = [
    ("sha", "string", "The fix."),
    ("flaw", "string", "The flaw's id, if it has one."),
    ("is_first", "bool", "Whether it is the first of the flaw's rows for its repository."),
    ("status", "string", STATUSES),
    ("affected_tags", "list<string>", "The releases that have the flaw and no fix, by version."),
    ("fixed_tags", "list<string>", "The releases that have the fix or a backport of it."),
    ("only_found", "list<string>", "The affected releases that the advisory leaves out."),
    ("only_stated", "list<string>", "The releases that only the advisory calls affected."),
    ("record", "json", "An OSV record, if any release is affected."),
];
const STATUSES: &str = "ok; no-releases if no tag names a version; no-lines if the fix touches no \
    earlier code; or why git could not answer.";

struct Affected {
    commits: RowCommits,
    flaw: Option<Expr>,
    ranges: Option<Expr>,
    revs: Vec<String>,
    with_prereleases: bool,
}

/// A flaw's fixes in one repository.
struct Flaw {
    id: Option<String>,
    fixes: Vec<Id>,
    ranges: Vec<Range>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    settings.declare_keys(Keys::Children);
    Ok(Op::Row(Box::new(Affected {
        commits: RowCommits::in_column(settings, "shas")?,
        flaw: settings.expr("flaw")?,
        ranges: settings.expr("ranges")?,
        revs: settings.get("revs", Yaml::texts)?.unwrap_or_default(),
        with_prereleases: settings.get("prereleases", Yaml::flag)? == Some(true),
    })))
}

fn tags(releases: &[Release], is_wanted: impl Fn(usize) -> bool) -> Value {
    Value::list((0..releases.len()).filter(|it| is_wanted(*it)).map(|it| &*releases[it].tag))
}

impl Flaw {
    /// The record's date is that of the last fix, so that the same history gives the same bytes.
    fn record(
        &self,
        repository: &Repository,
        history: &History,
        (releases, states): (&[Release], &[State]),
        objects: &mut Objects,
    ) -> Json {
        let versions = tags(releases, |it| states[it] == State::Affected);
        let url = repository.origin.as_deref().and_then(CommitLink::address_of);
        let mut affected = vec![json!({"versions": versions})];
        if let Some(url) = &url {
            let events = events(releases, states, |it| history.index.log.id(it.commit).to_string());
            affected[0]["ranges"] = json!([{"type": "GIT", "repo": url, "events": events}]);
        }
        if let Some(Range { ecosystem: Some(ecosystem), package: Some(name), .. }) =
            own_ranges(&self.ranges, releases).first()
        {
            let kind = if ["Go", "npm", "crates.io"].contains(&&**ecosystem) {
                "SEMVER"
            } else {
                "ECOSYSTEM"
            };
            let ranges = json!([{"type": kind, "events": events(releases, states, version_of)}]);
            affected
                .push(json!({"package": {"ecosystem": ecosystem, "name": name}, "ranges": ranges}));
        }
        let dates =
            self.fixes.iter().filter_map(|it| objects.commit(it).ok()?.person("committer").date);
        let on_github = url.iter().filter(|it| it.starts_with("https://github.com/"));
        let links = on_github.flat_map(|url| {
            self.fixes
                .iter()
                .map(move |it| json!({"type": "FIX", "url": format!("{url}/commit/{it}")}))
        });
        json!({
            "id": self.id.clone().unwrap_or_else(|| format!("x_{}", self.fixes[0])),
            "modified": dates.max().unwrap_or("1970-01-01T00:00:00Z".into()),
            "affected": affected,
            "references": Vec::from_iter(links),
        })
    }

    /// The columns from `status` on.
    fn columns(
        &self,
        repository: &Repository,
        history: &History,
        with_prereleases: bool,
        objects: &mut Objects,
        cx: &Cx,
    ) -> Result<Result<[Value; 6], Fault>> {
        let (ancestry, mut fixes) = (repo::ancestry(cx)?, Vec::new());
        for &id in &self.fixes {
            let found = attribution(id, objects, cx)?
                .and_then(|it| Ok((it, Signature::of(id, function_lines, &ancestry, objects)?)));
            match found {
                Ok((attribution, signature)) => fixes.push(Fix { id, attribution, signature }),
                Err(fault) => return Ok(Err(fault)),
            }
        }
        let releases = history.releases_for(&fixes, with_prereleases);
        let paths: BTreeSet<_> = fixes.iter().flat_map(|it| it.signature.paths()).collect();
        let files = |objects: &mut Objects, commit: &Id| {
            paths.iter().filter_map(|it| objects.file_at(commit, it).transpose()).collect()
        };
        let commits: Vec<Id> = releases.iter().map(|it| history.index.log.id(it.commit)).collect();
        with_access(cx, |access| repository.fetch_needed(&commits, &files, access))?;
        let status = match () {
            () if releases.is_empty() => "no-releases",
            () if fixes.iter().all(|it| it.attribution.primary.is_none()) => "no-lines",
            () => "ok",
        };
        let states =
            history.states(&mut fixes, self.id.as_deref().unwrap_or_default(), &releases, objects);
        Ok(states.map(|states| {
            let (own, is) =
                (own_ranges(&self.ranges, &releases), |at: usize, state| states[at] == state);
            let is_stated = |at: usize| own.iter().any(|it| contains(it, &releases[at].version));
            let only = |is_found: bool| {
                let differs = |at| is(at, State::Affected) == is_found && is_stated(at) != is_found;
                (!own.is_empty() && status == "ok").then(|| tags(&releases, differs)).into()
            };
            let record = states
                .contains(&State::Affected)
                .then(|| self.record(repository, history, (&releases, &states), objects));
            let [affected, fixed] =
                [State::Affected, State::Fixed].map(|state| tags(&releases, |at| is(at, state)));
            [
                status.into(),
                affected,
                fixed,
                only(true),
                only(false),
                record.map(Value::from).into(),
            ]
        }))
    }

    fn children(
        &self,
        columns: Result<[Value; 6], Fault>,
        objects: &mut Objects,
    ) -> Vec<(Text, Outcome)> {
        let columns = columns.unwrap_or_else(|fault| {
            objects.overlooked.extend(fault.awaited());
            let mut columns: [Value; 6] = Default::default();
            columns[0] = fault.to_string().split(':').next().into();
            columns
        });
        let child = |fix: &Id| {
            let own =
                [fix.to_string().into(), self.id.clone().into(), (*fix == self.fixes[0]).into()];
            let row = own.into_iter().chain(columns.clone());
            (fix.to_string().into(), Outcome::Row(row.collect()))
        };
        self.fixes.iter().map(child).collect()
    }
}

impl Affected {
    /// The row's flaw, by the place of each repository that has some of its fixes.
    fn flaws(
        &self,
        row: &Row,
        place_of: impl Fn(Id) -> usize,
    ) -> Result<BTreeMap<usize, Flaw>, String> {
        let id = Some(Expr::eval_if_any(&self.flaw, row)?)
            .filter(Value::is_true)
            .map(|it| it.to_string());
        let ranges: Vec<Range> =
            serde_json::from_value(json!(Expr::eval_if_any(&self.ranges, row)?.items()))
                .map_err(|cause| format!("`ranges` is not as `osv_merge` gives it: {cause}"))?;
        let mut flaws = BTreeMap::new();
        for fix in BTreeSet::from_iter(self.commits.of(row)?) {
            let new = || Flaw { id: id.clone(), fixes: Vec::new(), ranges: ranges.clone() };
            flaws.entry(place_of(fix)).or_insert_with(new).fixes.push(fix);
        }
        Ok(flaws)
    }

    fn history(&self, repository: &Repository) -> Result<History> {
        let (refs, mut objects) = (repository.refs(&self.revs)?, repository.objects());
        let index = Index::read(&mut objects, &refs)?;
        Ok(History {
            releases: Releases::read(&refs.tags, &repository.name, &index.log, &mut objects),
            index,
        })
    }
}

impl RowOp for Affected {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let repositories = self.commits.open(cx)?;
        let (reader, mut sorted, mut outcomes) =
            (repositories.reader(), BTreeMap::<usize, Vec<_>>::new(), Vec::new());
        for row in rows {
            let flaws = self.flaws(row, |it| reader.place_for(it));
            let note =
                |(place, flaw)| sorted.entry(place).or_default().push((outcomes.len(), flaw));
            let outcome = flaws.map(|it| it.into_iter().for_each(note));
            outcomes.push(outcome.map_or_else(Outcome::Failed, |()| Outcome::Children(Vec::new())));
        }
        let mut missing = BTreeSet::new();
        for (place, flaws) in sorted {
            let repository = &repositories.all()[place];
            let history = self.history(repository)?;
            let judge = |objects: &mut Objects, (at, flaw): &(usize, Flaw)| {
                stop_if_interrupted()?;
                let columns =
                    flaw.columns(repository, &history, self.with_prereleases, objects, cx)?;
                Ok((*at, flaw.children(columns, objects), std::mem::take(&mut objects.overlooked)))
            };
            // Fetching uses the same threads, and so cannot run within them.
            let judged: Vec<_> = match repository.is_partial() {
                true => flaws
                    .iter()
                    .map(|it| judge(&mut repository.objects(), it))
                    .collect::<Result<_>>()?,
                false => flaws
                    .par_iter()
                    .map_init(|| repository.objects(), judge)
                    .collect::<Result<_>>()?,
            };
            for (at, children, overlooked) in judged {
                missing.extend(overlooked.iter().map(Id::to_string));
                if let Outcome::Children(known) = &mut outcomes[at] {
                    known.extend(children);
                }
            }
        }
        Ok(Answers {
            outcomes,
            validity: Validity::of(&(!missing.is_empty()).then_some(missing)),
            ..Answers::default()
        })
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }
}

impl ExternalOp for Affected {
    fn capture(&self) -> Capture {
        Capture::Fixed
    }

    fn parts(&self, cx: &Cx) -> Result<Vec<Part>> {
        let mut state = Encoder::default();
        for repository in self.commits.open(cx)?.all() {
            state
                .bytes(format!("{:?}", (&repository.name, &repository.origin)))
                .digest(&repository.refs(&self.revs)?.digest);
        }
        Ok(vec![Part::named("a branch or tag".into(), state.finish())])
    }

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        self.commits.prepare_history(stale, cx)
    }

    fn is_still_valid(&self, validity: &Validity, cx: &Cx) -> Result<bool> {
        let Some(missing) = validity.read::<BTreeSet<String>>() else { return Ok(false) };
        Ok(self.commits.open(cx)?.all().iter().all(|it| still_lacks(it, &missing, cx)))
    }
}
