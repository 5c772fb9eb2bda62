//! The repositories that an advisory points to. Its links are untrusted, so each address is
//! restricted as a commit's link is.

use std::collections::BTreeMap;

use crate::advisories::links::CommitLink;
use crate::advisories::osv::{Extent, Range, Reference};
use crate::releases::slug;

/// Hosts whose addresses are `HOST/OWNER/NAME/PAGE`.
const FORGES: [&str; 5] = ["github.com", "bitbucket.org", "codeberg.org", "gitee.com", "git.sr.ht"];
/// Owners on GitHub that are pages of the site, and repositories that only hold advisories.
const NOT_PROJECTS: &str = "advisories orgs users sponsors user-attachments cveproject cisagov \
    advisory-database advisory-db ruby-advisory-db vulndb security-advisories security-research \
    security-wg oss-fuzz-vulns securityadvisories.jl";
/// The weight of a reference that says whose flaw it is, as against one that may be background.
pub const DECISIVE: u32 = 100;

pub struct Home {
    /// `https://HOST/PATH`
    pub url: String,
    pub weight: u32,
}

/// The repository of a page on a forge, and the rest of the page's path.
pub fn repository_of(url: &str) -> Option<(String, String)> {
    let address = url.split_once("://")?.1.split(['?', '#']).next()?;
    let (host, path) = address.split_once('/')?;
    let host = host.to_lowercase();
    let host = host.strip_prefix("www.").unwrap_or(&host);
    let parts: Vec<&str> = path.split('/').filter(|it| !it.is_empty()).collect();
    let is_page =
        |it: &&str| ["-", "issues", "merge_requests", "tags", "blob", "tree"].contains(it);
    let length = match host {
        _ if FORGES.contains(&host) => 2,
        _ if host.starts_with("gitlab.") => {
            parts.iter().position(is_page).unwrap_or(parts.len()).max(2)
        }
        _ => return None,
    };
    let (own, rest) = parts.split_at_checked(length)?;
    let is_other = |it: &&str| NOT_PROJECTS.split(' ').any(|name| name.eq_ignore_ascii_case(it));
    let url = CommitLink::address_of(&format!("https://{host}/{}", own.join("/")))?;
    (!own.iter().any(is_other)).then(|| (url, rest.join("/").trim_start_matches("-/").to_owned()))
}

/// A package's name without its scope or group, and without what a repackager adds.
pub fn bare(name: &str) -> String {
    let last = slug(name.rsplit(['/', ':']).next().unwrap_or_default());
    let last = ["-jll", "-git"].iter().find_map(|it| last.strip_suffix(it)).unwrap_or(&last);
    last.strip_prefix("lib").unwrap_or(last).into()
}

/// The likeliest first.
pub fn homes(extent: &Extent) -> Vec<Home> {
    let of_reference = |Reference { kind, url }: &Reference| match repository_of(url) {
        _ if kind == "GIT" => Some((CommitLink::address_of(url)?, DECISIVE)),
        Some((repo, page)) => Some(match page.split('/').next().unwrap_or_default() {
            _ if kind == "PACKAGE" => (repo, DECISIVE),
            "security" => (repo, DECISIVE),
            "pull" | "pulls" | "merge_requests" | "releases" | "compare" | "tags" => (repo, 4),
            "issues" => (repo, 3),
            _ => (repo, 1),
        }),
        None => None,
    };
    let modules = extent.ranges.iter().filter(|it| it.ecosystem.as_deref() == Some("Go"));
    let modules =
        modules.filter_map(|it| repository_of(&format!("https://{}", it.package.as_ref()?)));
    let mut weights = BTreeMap::<String, Home>::new();
    let all =
        extent.references.iter().filter_map(of_reference).chain(modules.map(|it| (it.0, DECISIVE)));
    for (url, weight) in all {
        let home = weights.entry(url.to_lowercase()).or_insert(Home { url, weight: 0 });
        // No number of background links adds up to a decisive one.
        let most = if weight.max(home.weight) < DECISIVE { DECISIVE - 1 } else { u32::MAX };
        home.weight = home.weight.saturating_add(weight).min(most);
    }
    let mut homes: Vec<Home> = weights.into_values().collect();
    homes.sort_by_key(|it| std::cmp::Reverse(it.weight));
    let least = homes.first().map_or(0, |it| it.weight.min(DECISIVE));
    homes.retain(|it| it.weight >= least);
    // A record may link another project's advisory by mistake, so a package's namesake wins.
    let names: Vec<String> =
        extent.ranges.iter().filter_map(|it| it.package.as_deref()).map(bare).collect();
    let is_named = |home: &Home| {
        let path = format!("{}/", home.url.trim_start_matches("https://"));
        let is_module =
            |it: &Range| it.package.as_ref().is_some_and(|it| format!("{it}/").starts_with(&path));
        names.contains(&bare(&home.url)) || extent.ranges.iter().any(is_module)
    };
    if homes.iter().any(is_named) {
        homes.retain(is_named);
    }
    homes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(urls: &[&str]) -> Vec<String> {
        let reference = |it: &&str| Reference { kind: "WEB".into(), url: format!("https://{it}") };
        let extent =
            Extent { references: urls.iter().map(reference).collect(), ..Extent::default() };
        homes(&extent).into_iter().map(|it| it.url).collect()
    }

    #[test]
    fn a_projects_own_pages_outweigh_background_links() {
        let (report, issue) =
            ("github.com/finder/notes/blob/main/a.md", "GitHub.com/Acme/Shop/issues/1");
        assert_eq!(found(&[report, issue]), ["https://github.com/Acme/Shop"]);
        let own = "gitlab.com/acme/tools/cart/-/security/advisories/1";
        assert_eq!(found(&[issue, issue, own]), ["https://gitlab.com/acme/tools/cart"]);
    }

    #[test]
    fn a_stray_link_to_another_projects_advisory_is_passed_over() {
        let urls = ["a/other", "a/shop"]
            .map(|it| format!("https://github.com/{it}/security/advisories/1"));
        let references = urls.map(|url| Reference { kind: "WEB".into(), url }).into();
        let ranges = vec![Range { package: Some("shop".into()), ..Range::default() }];
        let found = homes(&Extent { references, ranges, ..Extent::default() });
        assert_eq!(Vec::from_iter(found.iter().map(|it| &*it.url)), ["https://github.com/a/shop"]);
    }

    #[test]
    fn databases_and_unsafe_addresses_are_no_homes() {
        let urls = [
            "github.com/advisories/GHSA-1",
            "github.com/pypa/advisory-database/tree/a",
            "github.com/../x",
            "github.com/-a/b",
            "example.org/a/b",
        ];
        assert!(found(&urls).is_empty());
    }
}
