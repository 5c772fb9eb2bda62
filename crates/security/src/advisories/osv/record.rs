//! Parses OSV records leniently: real records omit fields, set them to null and add their own.

use serde::Deserialize;
use serde_json::Value as Json;

use super::extent::{ranges_in, symbols_in};
use super::{Advisory, Extent, Link};
use crate::advisories::cwe::cwe_id;
use crate::advisories::links::CommitLink;
use oraclebuild_core::table::time;

const MAX_ID_BYTES: usize = 200;

type List<T> = Option<Vec<T>>;

#[derive(Deserialize)]
#[serde(expecting = "one OSV record")]
struct Record {
    id: String,
    modified: Option<String>,
    published: Option<String>,
    withdrawn: Option<String>,
    aliases: List<String>,
    upstream: List<String>,
    summary: Option<String>,
    details: Option<String>,
    severity: List<Severity>,
    affected: List<Affected>,
    references: List<Reference>,
    database_specific: Option<Json>,
}

#[derive(Deserialize)]
struct Severity {
    score: Option<Json>,
}

#[derive(Deserialize)]
struct Affected {
    package: Option<Package>,
    severity: List<Severity>,
    ranges: List<Range>,
    versions: Option<Json>,
    ecosystem_specific: Option<Json>,
    database_specific: Option<Json>,
}

#[derive(Deserialize)]
struct Package {
    ecosystem: Option<String>,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Range {
    r#type: Option<String>,
    repo: Option<String>,
    events: Option<Json>,
}

#[derive(Deserialize)]
struct Reference {
    r#type: Option<String>,
    url: Option<String>,
}

pub(super) fn distinct<T: Clone + Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
) -> Vec<T> {
    let mut seen = std::collections::HashSet::new();
    items.into_iter().filter(|it| seen.insert(it.clone())).collect()
}

fn cve_id(text: &str) -> Option<String> {
    let id = text.trim().to_uppercase();
    let (year, number) = id.strip_prefix("CVE-")?.split_once('-')?;
    let is_id = year.len() == 4
        && number.len() >= 4
        && year.bytes().chain(number.bytes()).all(|it| it.is_ascii_digit());
    is_id.then_some(id)
}

/// The CWE ids in a `database_specific` object. Each database has its own field name and format.
fn cwes_in(specific: &Option<Json>) -> impl Iterator<Item = String> {
    let fields = specific.iter().filter_map(Json::as_object).flatten();
    let fields =
        fields.filter(|(name, _)| name.get(..3).is_some_and(|it| it.eq_ignore_ascii_case("cwe")));
    let items =
        fields.flat_map(|(_, it)| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    items.filter_map(|it| cwe_id(it.as_str().or(it["id"].as_str()).or(it["cweId"].as_str())?))
}

impl Record {
    fn links(&self, id: &str) -> Vec<Link> {
        let link = |CommitLink { repo, sha }, kind: &str, url| Link {
            repo,
            sha,
            kind: kind.into(),
            url,
            record: id.into(),
        };
        let references =
            self.references.iter().flatten().filter_map(|Reference { r#type, url }| {
                let kind = r#type.as_deref().unwrap_or("WEB").trim().to_uppercase();
                Some(link(CommitLink::in_url(url.as_ref()?)?, &kind, url.clone()))
            });
        let mut links: Vec<Link> = references.collect();
        for range in self
            .affected
            .iter()
            .flatten()
            .flat_map(|it| it.ranges.iter().flatten())
            .filter(|it| it.is_git())
        {
            for event in range.events.iter().filter_map(Json::as_array).flatten() {
                for kind in ["introduced", "fixed"] {
                    let commit =
                        || CommitLink::in_range(range.repo.as_ref()?, event[kind].as_str()?);
                    links.extend(commit().map(|it| link(it, kind, None)));
                }
            }
        }
        distinct(links)
    }

    fn extent(&self) -> Extent {
        let mut extent = Extent::default();
        let mut refer = |kind: &str, url: &Option<String>| {
            let reference = |url: &String| super::Reference {
                kind: kind.trim().to_uppercase(),
                url: url.trim().into(),
            };
            extent.references.extend(url.as_ref().map(reference));
        };
        self.references
            .iter()
            .flatten()
            .for_each(|it| refer(it.r#type.as_deref().unwrap_or("WEB"), &it.url));
        for affected in self.affected.iter().flatten() {
            let ranges = || affected.ranges.iter().flatten();
            ranges().filter(|it| it.is_git()).for_each(|it| refer("GIT", &it.repo));
            let package = super::Range {
                ecosystem: affected.package.as_ref().and_then(|it| it.ecosystem.clone()),
                package: affected.package.as_ref().and_then(|it| it.name.clone()),
                ..Default::default()
            };
            let events = ranges().filter(|it| !it.is_git()).filter_map(|it| it.events.as_ref());
            let others =
                [&affected.versions, &affected.ecosystem_specific, &affected.database_specific]
                    .map(|it| it.as_ref().unwrap_or(&Json::Null));
            extent.ranges.extend(ranges_in(package, events, others));
            extent.symbols.extend(symbols_in(others[1]));
        }
        extent.aliases.extend(self.aliases.iter().flatten().map(|it| it.trim().to_owned()));
        Extent::merged([&extent])
    }
}

impl Range {
    fn is_git(&self) -> bool {
        self.r#type.as_ref().is_some_and(|it| it.eq_ignore_ascii_case("GIT"))
    }
}

impl Advisory {
    /// Parses one record, an array of records, or a response from OSV's API.
    pub fn read_all(json: &str) -> Vec<Result<Self, String>> {
        let one = Self::read(json);
        let listed = one.is_err().then(|| serde_json::from_str::<Json>(json).ok()).flatten();
        match listed.as_ref().and_then(|it| it.get("vulns").unwrap_or(it).as_array()) {
            Some(records) if !records.is_empty() => {
                records.iter().map(|it| Self::read(&it.to_string())).collect()
            }
            _ => vec![one],
        }
    }

    fn read(json: &str) -> Result<Self, String> {
        if json.trim_start().starts_with('[') {
            return Err("it is a list that holds no record".into());
        }
        let record: Record = serde_json::from_str(json).map_err(|cause| cause.to_string())?;
        let id = record.id.trim();
        if id.is_empty() || id.len() > MAX_ID_BYTES {
            return Err(format!("its `id` is empty, or longer than {MAX_ID_BYTES} bytes"));
        }
        let affected = || record.affected.iter().flatten();
        let packages = || affected().filter_map(|it| it.package.as_ref());
        // Drop the release suffix: `Alpine:v3.17` belongs to the ecosystem `Alpine`.
        let ecosystems =
            packages().filter_map(|it| it.ecosystem.as_ref()?.split(':').next().map(str::trim));
        let git = affected()
            .flat_map(|it| it.ranges.iter().flatten())
            .any(Range::is_git)
            .then_some("GIT");
        let severities = [&record.severity]
            .into_iter()
            .chain(affected().map(|it| &it.severity))
            .flatten()
            .flatten();
        let specifics = [&record.database_specific]
            .into_iter()
            .chain(affected().map(|it| &it.database_specific));
        // The `related` field is not read, because it names other flaws.
        let names =
            [&record.id].into_iter().chain(record.aliases.iter().chain(&record.upstream).flatten());
        let text = |it: &Option<String>| {
            it.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(String::from)
        };
        // Go writes an unknown time as the year 1, so times up to the Unix epoch are dropped.
        let moment = |it: &Option<String>| {
            Some(time::parse(it.as_ref()?).ok().filter(|it| it.as_second() > 0)?.to_string())
        };
        Ok(Self {
            id: id.into(),
            cves: distinct(names.filter_map(|it| cve_id(it))),
            is_withdrawn: text(&record.withdrawn).is_some(),
            ecosystems: distinct(ecosystems.chain(git).map(String::from)),
            packages: distinct(packages().filter_map(|it| text(&it.name))),
            summary: text(&record.summary),
            details: text(&record.details),
            published: moment(&record.published),
            modified: moment(&record.modified),
            vectors: distinct(
                severities.filter_map(|it| it.score.as_ref()?.as_str()).map(String::from),
            ),
            cwes: distinct(specifics.flat_map(cwes_in)),
            links: record.links(id),
            extent: record.extent(),
        })
    }
}

impl Extent {
    pub(super) fn merged<'a>(all: impl IntoIterator<Item = &'a Self> + Clone) -> Self {
        let all = || all.clone().into_iter();
        Self {
            aliases: distinct(all().flat_map(|it| it.aliases.iter().cloned())),
            references: distinct(all().flat_map(|it| it.references.iter().cloned())),
            ranges: distinct(all().flat_map(|it| it.ranges.iter().cloned())),
            symbols: distinct(all().flat_map(|it| it.symbols.iter().cloned())),
        }
    }
}
