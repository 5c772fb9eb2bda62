//! `git_links`: the commits that most likely fix a flaw whose advisories link none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::sites::{Place, Site, Sites};
use crate::advisories::ops::git_linked::HOSTS;
use crate::git::ops::repo::{REPO, with_access};
use crate::git::ops::row_commits::still_lacks;
use crate::git::{Id, Repository};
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
use oraclebuild_lang::{Key, Row, Settings, Takes, Yaml};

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
const CANDIDATES: &str = "list<struct<sha: string, rank: int, confidence: float, evidence: list<string>, \
    subject: string, view: string, change: string, features: string>>";
const COLUMNS: [(&str, &str, &str); 4] = [
    ("repo", "string", "The name of the repository that was searched."),
    ("repo_url", "string", "Its address, if it was found by that."),
    ("claim", "string", "Why the advisory is taken to be that repository's."),
    ("candidates", CANDIDATES, "The likeliest commits. Backports have their original as `change`."),
];

struct Links {
    node: String,
    sites: Sites,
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

/// A shard's validity: the state of each repository that its rows depend on, by address or by place
/// in `repo`, and the objects that each lacked.
#[derive(Default, Serialize, Deserialize)]
struct Seen {
    listed: Vec<(Digest, BTreeSet<String>)>,
    at: BTreeMap<String, Option<(Digest, BTreeSet<String>)>>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    let place = settings.place("rules")?;
    let rules = settings.tree("rules", &settings.required("rules", place)?)?;
    let (sites, count) = (Sites::read(settings)?, settings.get("candidates", Yaml::positive)?);
    Ok(Op::Row(Box::new(Links {
        node: settings.name().into(),
        rules: Rules::read(&rules)?,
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
    fn advisory(&self, row: &Row) -> Result<(Advisory, Digest)> {
        let fields = Value::map(READS.into_iter().zip(self.slots.map(|it| row[it].clone())));
        let advisory = serde_json::from_value(json!(fields)).map_err(|cause| {
            Error::usage(format!("it must go over an `osv_merge` node: {cause}"))
        })?;
        Ok((advisory, fields.digest()))
    }

    fn listed(&self, cx: &Cx) -> Result<Vec<Arc<Site>>> {
        let site = |it: &Place| self.sites.site(it, &self.node, cx)?.map_err(Error::failed);
        self.sites.listed(cx)?.iter().map(site).collect()
    }

    fn place_of(
        &self,
        row: &Row,
        advisory: &Advisory,
        listed: &[Arc<Site>],
    ) -> Result<(Place, String), Outcome> {
        match self.sites.place_of(advisory, listed) {
            // With `repo`, a pipeline can then count the advisories that are its project's.
            Err(outcome) if !listed.is_empty() => Err(outcome),
            _ if row[self.commits].is_true() => Err(Outcome::Filtered("cites a commit".into())),
            place => place,
        }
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
        let (mut sorted, mut listed) = (BTreeMap::<Place, Vec<_>>::new(), None);
        stale(&mut |row| {
            let (advisory, listed) = (
                self.advisory(row)?,
                match &mut listed {
                    Some(known) => known,
                    empty => empty.insert(self.listed(cx)?),
                },
            );
            if let Ok((place, _)) = self.place_of(row, &advisory.0, listed) {
                sorted.entry(place).or_default().push(advisory);
            }
            Ok(())
        })?;
        Ok(sorted)
    }

    fn outcome(
        &self,
        row: &Row,
        listed: &[Arc<Site>],
        seen: &mut Seen,
        cx: &Cx,
    ) -> Result<Outcome> {
        let advisory = self.advisory(row)?;
        if listed.is_empty() && !row[self.commits].is_true() {
            let unread =
                homes(&advisory.0.extent).into_iter().filter(|it| !self.sites.can_read(&it.url));
            seen.at.extend(unread.map(|it| (it.url, None)));
        }
        let (place, claim) = match self.place_of(row, &advisory.0, listed) {
            Ok(found) => found,
            Err(outcome) => return Ok(outcome),
        };
        let url = if let Place::At(url) = &place { Some(url.clone()) } else { None };
        let site = match self.sites.site(&place, &self.node, cx)? {
            Ok(site) => site,
            Err(cause) => {
                seen.at.extend(url.map(|it| (it, None)));
                return Ok(Outcome::Failed(format!("unreadable: {cause}")));
            }
        };
        let found = match cx.store.recall_json::<Found>(&self.key(&site, &advisory.1))? {
            Some(found) => found,
            None => self
                .sites
                .with_repository(&place, cx, |it| self.link(it, &site, &[advisory], cx))?
                .remove(0),
        };
        match place {
            Place::Listed(at) => seen.listed[at].1.extend(found.missing),
            Place::At(url) => seen
                .at
                .entry(url)
                .or_default()
                .get_or_insert((site.state, BTreeSet::new()))
                .1
                .extend(found.missing),
        }
        let candidates = Value::list(found.links.iter().map(candidate));
        Ok(Outcome::Row(vec![site.name.as_str().into(), url.into(), claim.into(), candidates]))
    }
}

impl RowOp for Links {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        if rows.is_empty() {
            return Ok(Answers::default());
        }
        let listed = self.listed(cx)?;
        let state = |it: &Arc<Site>| (it.state, it.missing.iter().map(Id::to_string).collect());
        let mut seen = Seen { listed: listed.iter().map(state).collect(), ..Seen::default() };
        let outcomes = rows
            .iter()
            .map(|row| self.outcome(row, &listed, &mut seen, cx))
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
            let Ok(site) = self.sites.site(&place, &self.node, cx)? else { continue };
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
        let (Some(seen), listed) = (validity.read::<Seen>(), self.sites.listed(cx)?) else {
            return Ok(false);
        };
        let mut holds = listed.len() == seen.listed.len();
        let at = seen.at.into_iter().map(|(url, state)| (Place::At(url), state));
        for (place, state) in listed.into_iter().zip(seen.listed.into_iter().map(Some)).chain(at) {
            holds = holds
                && match (&place, state) {
                    (Place::At(url), state) if !self.sites.can_read(url) => state.is_none(),
                    (Place::At(url), _) if self.sites.must_clone(url, cx) => false,
                    (_, None) => false,
                    (_, Some((state, missing))) => {
                        self.sites.site(&place, &self.node, cx)?.is_ok_and(|it| it.state == state)
                            && self.are_missing(&place, &missing, cx)?
                    }
                };
        }
        Ok(holds)
    }

    fn may_download(&self) -> bool {
        self.sites.hosts.is_some()
    }

    fn downloads(&self, stale: StaleRows<'_>, cx: &Cx) -> Result<Option<String>> {
        let is_new = |it: &&Place| matches!(it, Place::At(url) if self.sites.must_clone(url, cx));
        Ok(match self.sorted(stale, cx)?.keys().filter(is_new).count() {
            0 => None,
            1 => Some("clone 1 repository".into()),
            count => Some(format!("clone {count} repositories")),
        })
    }
}
