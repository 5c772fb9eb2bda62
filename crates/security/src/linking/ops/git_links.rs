//! `git_links`: ranks the commits that may fix each flaw whose advisories link none. It goes over
//! an `osv_merge` node with `ranges: true`. See docs/how-to/links.md#the-method.
//!
//! The columns are `repo`, `repo_url`, `claim` (why the advisory belongs to that repository) and
//! `candidates`. Each candidate has `sha`, `rank`, `confidence`, `evidence`, `subject`, `view`,
//! `features`, and `change` (the original of a backport). A row may be filtered as
//! `another project`, `cites a commit`, `no repository` or `no clone`.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::sites::{Place, Site, Sites, Visit};
use crate::advisories::ops::git_linked::HOSTS;
use crate::advisories::osv::{Extent, Range, Reference};
use crate::git::ops::repo::{REPO, with_access};
use crate::git::ops::row_commits::still_lacks;
use crate::git::{Id, Repository, parse_id};
use crate::linking::clues::{Advisory, Clues};
use crate::linking::features::Rules;
use crate::linking::homes::homes;
use crate::linking::project::Project;
use crate::linking::ranking::{Link, Ranking};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Digest, Encoder, Value, typed};
use oraclebuild_engine::{
    Answers, Capture, Cx, ExternalOp, Op, OpKind, Outcome, RowOp, StaleRows, Validity,
    stop_if_interrupted,
};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "git_links",
    doc: "Ranks the commits that may fix a flaw whose advisories link none.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("rules", Takes::Text, "A file of patterns and weights."),
        Key::new(
            REPO.name,
            Takes::TEXTS,
            "The repositories to search. Unset: each advisory's own.",
        ),
        Key::new("revs", Takes::TEXTS, "Branches, tags or ranges, as for `git_commits`."),
        Key::new("name", Takes::Text, "The repository's name, as OWNER/NAME."),
        Key::new("packages", Takes::TEXTS, "Packages whose advisories are the repository's."),
        Key::new(
            "cited",
            Takes::Expr,
            "Links to commits, the same for each row, which tell its addresses.",
        ),
        Key::new("clones", Takes::Text, "Without `repo`: a folder of clones, as HOST/OWNER/NAME."),
        Key::new(
            "clone",
            Takes::Flag,
            "Without `repo`: clones the repositories that `clones` lacks.",
        ),
        HOSTS,
        Key::new("view_chars", Takes::Count, "Gives each candidate a `view`, cut at this length."),
        Key::new("candidates", Takes::Count, "How many to list. Default 5."),
    ],
    build,
};

const READS: [&str; 9] = [
    "_key",
    "records",
    "summary",
    "details",
    "published",
    "aliases",
    "references",
    "ranges",
    "symbols",
];
const RANGE_FIELDS: [&str; 5] = ["ecosystem", "package", "introduced", "fixed", "last_affected"];
const CANDIDATES: &str = "list<struct<sha: string, rank: int, confidence: float, evidence: list<string>, \
    subject: string, view: string, change: string, features: string>>";
const COLUMNS: [(&str, &str, &str); 4] = [
    ("repo", "string", "The name of the repository that was searched."),
    ("repo_url", "string", "Its address, if it was found by that."),
    ("claim", "string", "Why the advisory is taken to be that repository's."),
    ("candidates", CANDIDATES, "The likeliest commits. Backports have their original as `change`."),
];

struct Links {
    sites: Sites,
    cited: Option<Expr>,
    rules: Rules,
    count: usize,
    view_chars: usize,
    /// A digest of the settings.
    settings: Digest,
    slots: [usize; READS.len()],
    commits: usize,
}

/// The links of one advisory, as they are cached.
#[derive(Serialize, Deserialize)]
struct Found {
    links: Vec<Link>,
    missing: BTreeSet<String>,
}

/// A repository's state, and the objects that it lacked. If it could not be read, its address.
type State = Result<(Digest, BTreeSet<String>), String>;

/// A shard's validity: the state of each repository that its rows depend on.
#[derive(Default, Serialize, Deserialize)]
struct Seen {
    local: Vec<State>,
    remote: BTreeMap<String, State>,
}

fn state_of(visit: &Visit) -> State {
    visit.clone().map(|it| (it.state, it.missing.iter().map(Id::to_string).collect()))
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    let place = settings.place("rules")?;
    let rules = settings.tree("rules", &settings.required("rules", place)?)?;
    let (sites, count) = (Sites::read(settings)?, settings.get("candidates", Yaml::positive)?);
    Ok(Op::Row(Box::new(Links {
        rules: Rules::read(&rules)?,
        cited: settings.expr("cited")?,
        count: count.unwrap_or(5),
        view_chars: settings.get("view_chars", Yaml::count)?.unwrap_or_default(),
        settings: settings.digest_without_conditions(),
        slots: READS.map(|it| settings.own_slot(it)),
        commits: settings.own_slot("commits"),
        sites,
    })))
}

fn candidate(link: &Link) -> Value {
    let mut fields = json!(link);
    fields["features"] = json!(link.features).to_string().into();
    fields.into()
}

impl Links {
    /// This runs for every flaw of every project, so it does without a general deserialiser.
    fn advisory(&self, row: &Row) -> Advisory {
        let [name, records, summary, details, published, aliases, references, ranges, symbols] =
            self.slots.map(|it| &row[it]);
        let text = |it: &Value| it.as_str().map(String::from);
        let texts = |it: &Value| it.items().iter().filter_map(text).collect();
        let reference = |it: &Value| {
            Some(Reference { kind: text(it.field("kind"))?, url: text(it.field("url"))? })
        };
        let range = |it: &Value| {
            let [ecosystem, package, introduced, fixed, last_affected] =
                RANGE_FIELDS.map(|name| text(it.field(name)));
            Range { ecosystem, package, introduced, fixed, last_affected }
        };
        Advisory {
            name: name.to_string(),
            records: texts(records),
            summary: text(summary),
            details: text(details),
            published: text(published),
            extent: Extent {
                aliases: texts(aliases),
                references: references.items().iter().filter_map(reference).collect(),
                ranges: ranges.items().iter().map(range).collect(),
                symbols: texts(symbols),
            },
        }
    }

    /// The repositories that are at hand. Any row will do.
    fn local(&self, row: &Row, cx: &Cx) -> Result<Vec<(Place, Visit)>> {
        let cited = Expr::eval_if_any(&self.cited, row).map_err(Error::failed)?;
        let visit = |place: &Place| {
            let visit = self.sites.visit(place, cx)?;
            if let Some(site) =
                visit.as_ref().ok().filter(|it| cited.is_true() && it.addresses.get().is_none())
            {
                let objects = self.sites.with_repository(place, cx, |it| Ok(it.objects()))?;
                let is_own = |link: &&Value| {
                    parse_id(&*link.field("sha").to_text()).is_some_and(|it| objects.has(&it))
                };
                let own = cited.items().iter().filter(is_own);
                site.addresses.get_or_init(|| {
                    own.map(|it| it.field("repo").to_text().to_lowercase()).collect()
                });
            }
            Ok((place.clone(), visit))
        };
        self.sites.local(cx)?.iter().map(visit).collect()
    }

    fn place_of(&self, row: &Row, local: &[(Place, Visit)]) -> Result<(Place, String), Outcome> {
        let is_cited = |it: &(Place, Visit)| {
            it.1.as_ref().is_ok_and(|it| it.addresses.get().is_some_and(|it| !it.is_empty()))
        };
        let cites = || Outcome::Filtered("cites a commit".into());
        match (row[self.commits].is_true(), self.sites.has_repo()) {
            (false, _) => self.sites.place_of(&self.advisory(row), local),
            // With `repo`, a pipeline can then tell whether the project is known to the advisories.
            (true, true) if !local.iter().any(is_cited) => {
                self.sites.place_of(&self.advisory(row), local).and(Err(cites()))
            }
            (true, _) => Err(cites()),
        }
    }

    /// The advisory with a digest of it.
    fn keyed(&self, row: &Row) -> (Advisory, Digest) {
        (self.advisory(row), Value::list(self.slots.map(|it| row[it].clone())).digest())
    }

    fn key(&self, site: &Site, advisory: &Digest) -> Digest {
        let mut key = Encoder::default();
        key.bytes(KIND.name).count(KIND.version as usize).digest(&self.settings);
        key.digest(&site.state).digest(advisory).finish()
    }

    fn are_missing(&self, place: &Place, missing: &BTreeSet<String>, cx: &Cx) -> Result<bool> {
        Ok(missing.is_empty()
            || self.sites.with_repository(place, cx, |it| Ok(still_lacks(it, missing, cx)))?)
    }

    /// Links advisories of one repository, whose history is read once for all of them, and caches
    /// the results.
    fn link(
        &self,
        repository: &Repository,
        site: &Site,
        advisories: &[(Advisory, Digest)],
        cx: &Cx,
    ) -> Result<Vec<Found>> {
        let (refs, mut objects) = (repository.refs(&self.sites.revs)?, repository.objects());
        let project = with_access(cx, |access| {
            Project::read(repository, &site.name, &refs, &mut objects, access)
        })?;
        let fetch = |commits: &[Id], with_files: bool| {
            with_access(cx, |access| repository.complete(commits, &|_| with_files, access))
        };
        let link = |objects: &mut _, (advisory, _): &(Advisory, Digest)| {
            stop_if_interrupted()?;
            let mut clues = Clues::of(advisory, &homes(&advisory.extent), &site.identity);
            clues.add_changelog(&project.changelog);
            let links = Ranking {
                project: &project,
                rules: &self.rules,
                clues: &clues,
                view_chars: self.view_chars,
                fetch: &fetch,
            }
            .links(self.count, objects)?;
            cx.observer.advance(1);
            Ok((links, std::mem::take(&mut objects.overlooked)))
        };
        // Fetching uses the same threads, and so cannot run within them.
        let linked: Vec<_> = match repository.is_partial() {
            true => advisories
                .iter()
                .map(|it| link(&mut repository.objects(), it))
                .collect::<Result<_>>()?,
            false => advisories
                .par_iter()
                .map_init(|| repository.objects(), link)
                .collect::<Result<_>>()?,
        };
        // Advisories share what they read, so what one lacked, any may have.
        let missing =
            linked.iter().flat_map(|it| &it.1).chain(&objects.overlooked).chain(&site.missing);
        let missing: BTreeSet<String> = missing.map(Id::to_string).collect();
        let remember = |((links, _), (_, digest)): ((Vec<Link>, _), &(Advisory, Digest))| {
            let found = Found { links, missing: missing.clone() };
            cx.store.remember_json(&self.key(site, digest), &found).map(|()| found)
        };
        linked.into_iter().zip(advisories).map(remember).collect()
    }

    /// The stale rows' advisories, by repository.
    fn sorted(
        &self,
        stale: StaleRows<'_>,
        cx: &Cx,
    ) -> Result<BTreeMap<Place, Vec<(Advisory, Digest)>>> {
        let (mut sorted, mut local) = (BTreeMap::<Place, Vec<_>>::new(), None);
        stale(&mut |row| {
            let local = match &mut local {
                Some(known) => known,
                empty => empty.insert(self.local(row, cx)?),
            };
            if !row[self.commits].is_true()
                && let Ok((place, _)) = self.place_of(row, local)
            {
                sorted.entry(place).or_default().push(self.keyed(row));
            }
            Ok(())
        })?;
        Ok(sorted)
    }

    fn outcome(
        &self,
        row: &Row,
        local: &[(Place, Visit)],
        seen: &mut Seen,
        cx: &Cx,
    ) -> Result<Outcome> {
        let (place, claim) = match self.place_of(row, local) {
            Ok(found) => found,
            Err(outcome) => return Ok(outcome),
        };
        let visit = self.sites.visit(&place, cx)?;
        let state = match local.iter().position(|it| it.0 == place) {
            Some(at) => &mut seen.local[at],
            None => seen
                .remote
                .entry(place.url().unwrap_or_default().into())
                .or_insert(state_of(&visit)),
        };
        let site = match visit {
            Ok(site) => site,
            Err(cause) => return Ok(Outcome::Failed(format!("unreadable: {cause}"))),
        };
        let advisory = self.keyed(row);
        let found = match cx.store.recall_json::<Found>(&self.key(&site, &advisory.1))? {
            Some(found) => found,
            None => self
                .sites
                .with_repository(&place, cx, |it| self.link(it, &site, &[advisory], cx))?
                .remove(0),
        };
        state.iter_mut().for_each(|it| it.1.extend(found.missing.iter().cloned()));
        let candidates = Value::list(found.links.iter().map(candidate));
        Ok(Outcome::Row(vec![
            site.name.as_str().into(),
            place.url().into(),
            claim.into(),
            candidates,
        ]))
    }
}

impl RowOp for Links {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        if rows.is_empty() {
            return Ok(Answers::default());
        }
        let local = self.local(&rows[0], cx)?;
        let mut seen =
            Seen { local: local.iter().map(|it| state_of(&it.1)).collect(), ..Seen::default() };
        let outcomes = rows
            .iter()
            .map(|row| self.outcome(row, &local, &mut seen, cx))
            .collect::<Result<_>>()?;
        Ok(Answers { outcomes, validity: Validity::of(&seen), ..Answers::default() })
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }
}

impl ExternalOp for Links {
    fn capture(&self) -> Capture {
        Capture::Fixed
    }

    fn prepare(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<()> {
        for (place, advisories) in self.sorted(stale, cx)? {
            let Ok(site) = self.sites.visit(&place, cx)? else { continue };
            let mut unlinked = Vec::new();
            for advisory in advisories {
                let found = cx.store.recall_json::<Found>(&self.key(&site, &advisory.1))?;
                if !found.map_or(Ok(false), |it| self.are_missing(&place, &it.missing, cx))? {
                    unlinked.push(advisory);
                }
            }
            if !unlinked.is_empty() {
                cx.observer.expect(unlinked.len(), "advisories");
                self.sites.with_repository(&place, cx, |it| self.link(it, &site, &unlinked, cx))?;
            }
        }
        Ok(())
    }

    fn is_still_valid(&self, validity: &Validity, cx: &Cx) -> Result<bool> {
        let (Some(seen), local) = (validity.read::<Seen>(), self.sites.local(cx)?) else {
            return Ok(false);
        };
        let mut holds = local.len() == seen.local.len();
        let remote = seen.remote.into_iter().map(|(url, state)| (Place::Remote(url), state));
        for (place, state) in local.iter().cloned().zip(seen.local).chain(remote) {
            holds = holds
                && !self.sites.must_clone(&place, cx)
                && match (self.sites.visit(&place, cx)?, state) {
                    (Ok(site), Ok((state, missing))) => {
                        site.state == state && self.are_missing(&place, &missing, cx)?
                    }
                    (visit, state) => visit.err() == state.err(),
                };
        }
        Ok(holds)
    }

    fn may_download(&self) -> bool {
        self.sites.hosts.is_some()
    }

    fn downloads(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<Option<String>> {
        let is_new = |it: &&Place| self.sites.must_clone(it, cx);
        Ok(match self.sorted(stale, cx)?.keys().filter(is_new).count() {
            0 => None,
            1 => Some("clone 1 repository".into()),
            count => Some(format!("clone {count} repositories")),
        })
    }
}
