//! Merges the records of one flaw. The result does not depend on `modified` or on input order.

use serde::{Deserialize, Serialize};

use super::record::distinct;
use super::{Advisory, Extent, Link};
use crate::advisories::cvss::Cvss;
use oraclebuild_core::table::time;

/// Links of these kinds name a commit that is not the fix.
const NOT_FIXES: [&str; 3] = ["INTRODUCED", "introduced", "EVIDENCE"];
const FIXED_EVENT: &str = "fixed";

#[derive(Serialize)]
pub struct Flaw {
    /// The id of the preferred record, which supplies the title and description if it has them.
    pub osv_id: String,
    pub records: Vec<String>,
    pub is_withdrawn: bool,
    pub ecosystem: Option<String>,
    pub ecosystems: Vec<String>,
    pub packages: Vec<String>,
    pub summary: Option<String>,
    pub details: Option<String>,
    pub published: Option<String>,
    pub cvss: Option<String>,
    pub cvss_version: Option<&'static str>,
    pub cwes: Vec<String>,
    /// Every link that claims a fix.
    pub links: Vec<Link>,
    /// The commits that are taken to be the fix.
    pub commits: Vec<Fix>,
    #[serde(flatten)]
    pub extent: Extent,
}

/// One fix commit, with all the links to it, whether they give its id in full or abbreviated.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fix {
    /// The longest form of the id in any link.
    pub sha: String,
    /// One link for each repository in which the commit was linked, the most trusted first.
    pub links: Vec<Link>,
}

fn same_commit(one: &str, other: &str) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

impl Flaw {
    /// `name` is the CVE that all the records name or, for a single record with no CVE, its id.
    pub fn merge(name: &str, mut records: Vec<Advisory>) -> Self {
        let is_shared = |it: &Advisory| it.cves.len() > 1 && it.id != name;
        // Prefer GitHub's records, which are reviewed and have titles, and then the CVE's own.
        records.sort_by_cached_key(|it| {
            let source =
                ["GHSA-", "CVE-"].iter().take_while(|start| !it.id.starts_with(*start)).count();
            (it.is_withdrawn, is_shared(it), source, it.summary.is_none(), it.id.clone())
        });
        let ids: Vec<String> = records.iter().map(|it| it.id.clone()).collect();
        // One withdrawn record is not enough: OSV also withdraws duplicates, and its own
        // conversions of CVEs that are still valid.
        let is_withdrawn = records.iter().all(|it| it.is_withdrawn);
        records.retain(|it| is_withdrawn || !it.is_withdrawn);

        // Records that cover several CVEs are only a fallback for what the other records lack.
        let (own, shared) =
            records.split_at(records.iter().take_while(|it| !is_shared(it)).count());
        let of_each = |records: &[Advisory], field: fn(&Advisory) -> &Vec<String>| {
            distinct(records.iter().flat_map(field).cloned())
        };
        let preferred = |field| {
            Some(of_each(own, field))
                .filter(|it| !it.is_empty())
                .unwrap_or_else(|| of_each(shared, field))
        };
        let vectors = preferred(|it| &it.vectors).into_iter().filter_map(|it| Cvss::read(&it).ok());
        let cvss = vectors.min_by_key(Cvss::rank);

        let all = || records.iter().flat_map(|it| &it.links);
        let blamed: Vec<&str> = all()
            .filter(|it| it.kind.eq_ignore_ascii_case("introduced"))
            .map(|it| &*it.sha)
            .collect();
        // A fix on one branch can also be the `introduced` commit of the next range, so a link that
        // is explicitly marked as a fix is kept even then.
        let is_fix = |it: &&Link| {
            let is_blamed = || blamed.iter().any(|sha| same_commit(sha, &it.sha));
            !NOT_FIXES.contains(&&*it.kind)
                && (["FIX", FIXED_EVENT].contains(&&*it.kind) || !is_blamed())
        };
        // A `fixed` event is often just the release commit, so references take precedence.
        let tiers = [(own, false), (own, true), (shared, false), (shared, true)].map(
            |(records, is_event)| {
                let links = records.iter().flat_map(|it| &it.links).filter(is_fix);
                links.filter(|it| (it.kind == FIXED_EVENT) == is_event).collect::<Vec<_>>()
            },
        );
        // Skip records whose description only repeats their title.
        let described = records.iter().find(|it| it.details.is_some() && it.details != it.summary);
        let ecosystems = of_each(&records, |it| &it.ecosystems);
        Self {
            osv_id: ids.first().cloned().unwrap_or_default(),
            ecosystem: ecosystems.iter().find(|it| *it != "GIT").or(ecosystems.first()).cloned(),
            packages: of_each(&records, |it| &it.packages),
            summary: [own, shared]
                .iter()
                .find(|it| !it.is_empty())
                .and_then(|it| it.iter().find_map(|it| it.summary.clone())),
            details: described.or(records.first()).and_then(|it| it.details.clone()),
            published: records
                .iter()
                .filter_map(|it| it.published.clone())
                .min_by_key(|it| time::parse(it).ok()),
            cvss_version: cvss.as_ref().map(|it| it.version),
            cvss: cvss.map(|it| it.standard),
            cwes: preferred(|it| &it.cwes),
            links: all().filter(is_fix).cloned().collect(),
            commits: tiers.into_iter().find(|it| !it.is_empty()).map(by_commit).unwrap_or_default(),
            extent: Extent::merged(
                if own.is_empty() { shared } else { own }.iter().map(|it| &it.extent),
            ),
            records: ids,
            is_withdrawn,
            ecosystems,
        }
    }
}

fn by_commit(links: Vec<&Link>) -> Vec<Fix> {
    let mut ranked: Vec<(usize, &Link)> = links.into_iter().enumerate().collect();
    // In descending order, an abbreviated id comes right after a longer id that starts with it.
    ranked.sort_by(|a, b| b.1.sha.cmp(&a.1.sha));
    let mut commits: Vec<(&str, Vec<(usize, &Link)>)> = Vec::new();
    for (rank, link) in ranked {
        match commits.last_mut().filter(|(sha, _)| sha.starts_with(&link.sha)) {
            Some((_, links)) => links.push((rank, link)),
            None => commits.push((&link.sha, vec![(rank, link)])),
        }
    }
    let fix = |(sha, mut links): (&str, Vec<(usize, &Link)>)| {
        links.sort_by_key(|it| it.0);
        let mut seen = std::collections::HashSet::new();
        Fix {
            sha: sha.into(),
            links: links
                .into_iter()
                .map(|it| it.1)
                .filter(|it| seen.insert(&it.repo))
                .cloned()
                .collect(),
        }
    };
    commits.into_iter().rev().map(fix).collect()
}
