//! `osv_merge`: goes over an `osv` node. It gives a row for each CVE, and one for each record that
//! names no CVE. See docs/how-to/cve.md#candidates.
//!
//! The columns are `cve`, `osv_id`, `records`, `is_withdrawn`, `ecosystem`, `ecosystems`,
//! `packages`, `summary`, `details`, `published`, `cvss`, `cvss_version`, `cwes`, `links` and
//! `commits`.

use oraclebuild_engine::OVER;
use serde_json::json;

use super::osv::{self, with_links};
use crate::advisories::osv::{Advisory, Flaw};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Link, Sorter, Value};
use oraclebuild_engine::{Input, Op, OpKind, Outcome, Output, TableOp};
use oraclebuild_lang::{Keys, Settings};

pub const KIND: OpKind = OpKind {
    name: "osv_merge",
    doc: "A row for each CVE, merged from an `osv` node's records.",
    version: 1,
    is_source: false,
    keys: &[osv::RANGES],
    build,
};

/// Each column's name, type and doc. All but the first are the fields of `Flaw`.
const COLUMNS: [(&str, &str, &str); 15] = [
    ("cve", "string", "The CVE's id; null for a record that names none."),
    ("osv_id", "string", "The record whose title and description are used."),
    ("records", "list<string>", "The ids of all its OSV records."),
    ("is_withdrawn", "bool", "Whether all of its records are withdrawn."),
    ("ecosystem", "string", "The first of its ecosystems."),
    ("ecosystems", "list<string>", "The ecosystems of its records."),
    ("packages", "list<string>", "The affected packages."),
    ("summary", "string", "The advisory's title."),
    ("details", "string", "The advisory's description."),
    ("published", "timestamp", "When the first of its records was published."),
    (
        "cvss",
        "string",
        "The advisory's CVSS vector, in its standard form: of version 3 if there is one, else 4, else 2.",
    ),
    ("cvss_version", "string", "That vector's version: 3.1, 3.0, 4.0 or 2.0."),
    ("cwes", "list<string>", "The CWEs that its records name. Some are categories."),
    (
        "links",
        "list<LINK>",
        "Every link to a fix, with its record and its kind: the reference's type, or `fixed` for an event of a range.",
    ),
    (
        "commits",
        "list<struct<sha: string, links: list<LINK>>>",
        "The commits that are taken to be the fix.",
    ),
];

struct Merge {
    /// The name of each field of `Advisory` that is read, with its slot in the input row.
    fields: Vec<(&'static str, usize)>,
    /// The names of the columns that follow `COLUMNS`.
    extent: Vec<&'static str>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let mut columns = COLUMNS.map(with_links);
    columns[2].link = Some(Link::RowsOf(settings.over_name().into()));
    settings.declare(columns)?;
    let extent = osv::declare_extent(settings, Some(Link::Aliases))?;
    settings.declare_keys(Keys::New);
    // Revision 2: if a CVE's own record is withdrawn, all text comes from its active records.
    settings.revise(2, &COLUMNS.map(|it| it.0)[1..]);
    // These two columns are not read, so a change to them alone does not rerun the merge.
    let fields =
        osv::COLUMNS.iter().map(|it| it.0).filter(|it| !matches!(*it, "modified" | "copies"));
    let fields = fields.chain(extent.clone()).map(|name| (name, settings.own_slot(name))).collect();
    Ok(Op::Table(Box::new(Merge { fields, extent })))
}

fn merged(key: &str, records: &[Value], extent: &[&str]) -> Result<Outcome> {
    let read = |it: &Value| {
        serde_json::from_value(json!(it))
            .map_err(|cause| Error::usage(format!("it must go over an `osv` node: {cause}")))
    };
    let records: Vec<Advisory> = records.iter().map(read).collect::<Result<_>>()?;
    let cve = records.iter().any(|it| !it.cves.is_empty()).then_some(key);
    let flaw = Value::from(json!(Flaw::merge(key, records)));
    Ok(Outcome::Row(
        [cve.into()]
            .into_iter()
            .chain(
                COLUMNS[1..].iter().map(|it| &it.0).chain(extent).map(|it| flaw.field(it).clone()),
            )
            .collect(),
    ))
}

impl TableOp for Merge {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let mut sorter = Sorter::new(&input.scratch());
        input.each(OVER, |key, row| {
            let record =
                Value::map(self.fields.iter().map(|(name, slot)| (*name, row[*slot].clone())));
            let cves = record.field("cves").items();
            let mut names = cves.iter().map(Value::to_text).chain(cves.is_empty().then_some(key));
            names.try_for_each(|name| sorter.push(name, &record))
        })?;
        let add = |so_far: Option<Vec<Value>>, record| {
            let mut records = so_far.unwrap_or_default();
            records.push(record);
            records
        };
        sorter.each_group(add, |key, records| {
            out.row(key.clone(), merged(&key, &records, &self.extent)?)
        })
    }
}
