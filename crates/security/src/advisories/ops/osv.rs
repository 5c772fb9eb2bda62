//! `osv`: gives a row for each OSV advisory, keyed by its id. A JSON file holds one record or a
//! list of them. A URL names a zip file, or a bulk export that holds `all.zip` and
//! `ECOSYSTEM/all.zip`. From a bulk export, only the chosen `ecosystems` are downloaded. The
//! ecosystem `GIT` means any record with a range of commits.
//!
//! The columns are `id`, `cves`, `is_withdrawn`, `ecosystems`, `packages`, `summary`, `details`,
//! `published`, `modified`, `vectors`, `cwes`, `links` and `copies`. A record that is unreadable or
//! over 64 MiB becomes a failed row, keyed `FILE:MEMBER`. A download may be up to 16 GiB.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::download;
use crate::advisories::osv::Advisory;
use oraclebuild_core::error::{Error, OnFile, Result, counted};
use oraclebuild_core::input::{self, Archive, bounded_text, has_extension};
use oraclebuild_core::net::{Url, beneath};
use oraclebuild_core::table::{Column, Digest, Encoder, Link, Sorter, Text, Value, time, typed};
use oraclebuild_engine::{
    Cutter, Cx, Op, OpKind, Outcome, Pieces, Source, SourceSnapshot, stop_if_interrupted,
};
use oraclebuild_lang::{Key, Part, Place, Settings, Takes, Yaml, existing};

pub const KIND: OpKind = OpKind {
    name: "osv",
    doc: "A row for each OSV advisory.",
    version: 1,
    is_source: true,
    keys: &[
        Key::needed("path", Takes::TEXTS, "Zip or JSON files, folders, globs or a URL."),
        Key::new("ecosystems", Takes::TEXTS, "Keeps only these."),
        RANGES,
    ],
    build,
};

pub const RANGES: Key = Key::new(
    "ranges",
    Takes::Flag,
    "Adds the columns `aliases`, `references`, `ranges` and `symbols`.",
);

const MAX_RECORD_MIB: u64 = 64;
/// How many records are parsed at once.
const CHUNK: usize = 2048;
const LINK: &str = "struct<repo: string, sha: string, kind: string, url: string, record: string>";

/// Each column's name, type and doc. All but the last are the fields of `Advisory`.
pub const COLUMNS: [(&str, &str, &str); 13] = [
    ("id", "string", "The record's id."),
    ("cves", "list<string>", "The CVEs in its id, aliases and upstream."),
    ("is_withdrawn", "bool", "Whether it was withdrawn."),
    ("ecosystems", "list<string>", "Those of its packages, and GIT if it has a range of commits."),
    ("packages", "list<string>", "The affected packages."),
    ("summary", "string", "Its title."),
    ("details", "string", "Its description."),
    ("published", "timestamp", "When it was published."),
    ("modified", "timestamp", "When it was last changed."),
    ("vectors", "list<string>", "Its severity scores, as written."),
    ("cwes", "list<string>", "The CWEs that it names."),
    ("links", "list<LINK>", "The commits that it names."),
    ("copies", "int", "How many files or members held a record with this id."),
];

const RANGE_LIST: &str = "list<struct<ecosystem: string, package: string, introduced: string, \
    fixed: string, last_affected: string>>";

/// The fields of `Extent`.
pub const EXTENT_COLUMNS: [(&str, &str, &str); 4] = [
    ("aliases", "list<string>", "The flaw's other ids."),
    ("references", "list<struct<kind: string, url: string>>", "Its links, each with its type."),
    ("ranges", RANGE_LIST, "Each run of affected versions."),
    ("symbols", "list<string>", "The functions that it lists as affected."),
];

/// Declares `EXTENT_COLUMNS` if the node asks for them, and returns those that it declared.
/// `aliases` is the link of the column of that name.
pub fn declare_extent(
    settings: &mut Settings<'_>,
    aliases: Option<Link>,
) -> Result<Vec<&'static str>> {
    let is_asked = settings.get(RANGES.name, Yaml::flag)? == Some(true);
    let columns = EXTENT_COLUMNS.into_iter().filter(|_| is_asked);
    let mut declared: Vec<Column> = columns.clone().map(typed).collect();
    declared.iter_mut().take(1).for_each(|it| it.link = aliases.clone());
    settings.declare(declared)?;
    Ok(columns.map(|it| it.0).collect())
}

/// Like `typed`, but first expands the placeholder `LINK` in the type.
pub fn with_links((name, ty, doc): (&str, &str, &str)) -> Column {
    typed((name, &ty.replace("LINK", LINK), doc))
}

struct Osv {
    places: Vec<Place>,
    ecosystems: Vec<String>,
    /// The names of the columns that follow `COLUMNS`.
    extent: Vec<&'static str>,
}

struct InputFile {
    path: PathBuf,
    /// The file's name in the row key of a bad record. It is relative, so keys are the same
    /// anywhere.
    name: String,
    is_zip: bool,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.require_key("path")?;
    settings.declare(COLUMNS.map(with_links))?;
    settings.revise(2, &["links"]);
    let extent = declare_extent(settings, None)?;
    let mut ecosystems = settings.get("ecosystems", Yaml::texts)?.unwrap_or_default();
    ecosystems.iter_mut().for_each(|it| it.truncate(it.find(':').unwrap_or(it.len())));
    Ok(Op::Source(Box::new(Osv { places: settings.places("path")?, ecosystems, extent })))
}

impl Source for Osv {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        let mut files = Vec::new();
        for place in &self.places {
            match Url::parse(&place.written)
                .ok()
                .filter(|it| matches!(it.scheme(), "http" | "https"))
            {
                Some(url) => files.extend(self.downloaded(&url, cx)?),
                None => files.extend(local_files(place, cx)?),
            }
        }
        let digests =
            cx.store.file_digests(&Vec::from_iter(files.iter().map(|it| it.path.clone())))?;
        let mut content = Encoder::default();
        files
            .iter()
            .zip(&digests)
            .for_each(|(file, (digest, _))| _ = content.bytes(&file.name).digest(digest));
        let content = content.finish();
        let facts = oraclebuild_ops::files_read(
            files.iter().zip(&digests).map(|(file, it)| (file.name.clone(), it.0)),
        );
        let read = move |pieces: &Pieces<'_>| {
            pieces.piece(content, |cutter| {
                self.read(&files, cutter, cx)?;
                files
                    .iter()
                    .zip(&digests)
                    .try_for_each(|(file, (_, stamp))| stamp.ensure_unchanged(&file.path))
            })
        };
        Ok(SourceSnapshot {
            parts: vec![Part::named("an advisory".into(), content)],
            facts,
            read: Box::new(read),
        })
    }
}

fn local_files(place: &Place, cx: &Cx) -> Result<Vec<InputFile>> {
    let root = place.path();
    let mut paths = input::expand(&root, &place.written)?;
    let unread = |path: PathBuf| {
        let cause = Error::usage(format!("{} is not a .zip or .json file", path.display()));
        (path, cause.hint("if it holds advisories, unpack it"))
    };
    let others = paths.extract_if(.., |it| !has_extension(it, "zip") && !has_extension(it, "json"));
    let others: Vec<_> = others.map(unread).collect();
    input::passed_over(&others).iter().for_each(|it| cx.observer.warn(it));
    if paths.is_empty() {
        if !place.written.contains(['*', '?', '[', '{', ':']) {
            existing(place)?;
        }
        return Err(place
            .at
            .error(format!("there is no .zip or .json file at {}", place.written))
            .hint("give OSV's all.zip, a folder of them or of records, or their https URL"));
    }
    let file = |path: PathBuf| {
        let within = path.strip_prefix(&root).ok().filter(|it| *it != Path::new(""));
        let name = within
            .map_or(path.file_name().unwrap_or_default(), Path::as_os_str)
            .to_string_lossy()
            .into_owned();
        InputFile { name, is_zip: !has_extension(&path, "json"), path }
    };
    Ok(paths.into_iter().map(file).collect())
}

/// Parses a file into entries to sort: each record's id and columns or, for a bad record, its
/// location and the error.
fn entries(name: &str, text: Result<String, String>, extent: &[&str]) -> Vec<(Text, Value)> {
    let records = text.map_or_else(|cause| vec![Err(cause)], |it| Advisory::read_all(&it));
    let is_list = records.len() > 1;
    let entry = |(at, record): (usize, Result<Advisory, String>)| {
        let name = || if is_list { format!("{name}:{}", at + 1) } else { name.into() };
        record.map_or_else(
            |cause| (name().into(), format!("bad-record: {cause}").into()),
            |it| columns(it, extent),
        )
    };
    records.into_iter().enumerate().map(entry).collect()
}

fn columns(it: Advisory, extent: &[&str]) -> (Text, Value) {
    let more = Value::from(serde_json::json!((!extent.is_empty()).then_some(it.extent)));
    let key = Text::from(it.id);
    let columns: [Value; COLUMNS.len() - 1] = [
        key.clone().into(),
        Value::list(it.cves),
        it.is_withdrawn.into(),
        Value::list(it.ecosystems),
        Value::list(it.packages),
        it.summary.into(),
        it.details.into(),
        it.published.into(),
        it.modified.into(),
        Value::list(it.vectors),
        Value::list(it.cwes),
        serde_json::json!(it.links).into(),
    ];
    (key, Value::list(columns.into_iter().chain(extent.iter().map(|it| more.field(it).clone()))))
}

fn cell<'a>(record: &'a Value, column: &str) -> &'a Value {
    COLUMNS.iter().zip(record.items()).find(|it| it.0.0 == column).map_or(&Value::Null, |it| it.1)
}

/// Sort key for choosing among records with the same id. The latest `modified` wins, and the
/// content digest breaks ties deterministically.
fn lateness(record: &Value) -> (Option<jiff::Timestamp>, [u8; 32]) {
    let Digest(content) = record.digest();
    (cell(record, "modified").as_str().and_then(|it| time::parse(it).ok()), content)
}

impl Osv {
    /// Downloads the zip files for `url`. It names either a zip file, or a folder that contains
    /// `all.zip` and `ECOSYSTEM/all.zip`.
    fn downloaded(&self, url: &Url, cx: &Cx) -> Result<Vec<InputFile>> {
        let urls = match (has_extension(url.path().as_ref(), "zip"), self.ecosystems.is_empty()) {
            (true, _) => vec![url.clone()],
            (false, true) => vec![beneath(url, ["all.zip"])],
            (false, false) => {
                self.ecosystems.iter().map(|it| beneath(url, [it, "all.zip"])).collect()
            }
        };
        let file = |url: &Url| {
            let path = download::fetch(url, |it| Archive::open(it).map(drop), cx)?;
            Ok(InputFile { path, name: url.path().trim_start_matches('/').into(), is_zip: true })
        };
        urls.iter().map(file).collect()
    }

    fn read(&self, files: &[InputFile], cutter: &mut Cutter<'_>, cx: &Cx) -> Result<()> {
        let mut sorter = Sorter::new(&cx.store.scratch());
        let mut total = 0;
        let mut sort = |parsed: Vec<Vec<(Text, Value)>>| {
            total += parsed.iter().map(Vec::len).sum::<usize>();
            parsed
                .into_iter()
                .flatten()
                .try_for_each(|(key, value)| sorter.push(key, &value))
                .and(stop_if_interrupted())
        };
        let (zips, loose): (Vec<_>, Vec<_>) = files.iter().partition(|it| it.is_zip);
        for InputFile { path, name, .. } in zips {
            let archive = Archive::open(path)?;
            for members in archive.members("json").chunks(CHUNK) {
                let read = |archive: &mut Archive, (at, member): &(usize, String)| {
                    entries(
                        &format!("{name}:{member}"),
                        archive.text(*at, MAX_RECORD_MIB),
                        &self.extent,
                    )
                };
                sort(members.par_iter().map_with(archive.clone(), read).collect())?;
            }
        }
        for files in loose.chunks(CHUNK) {
            let read = |it: &&InputFile| {
                Ok(entries(
                    &it.name,
                    bounded_text(File::open(&it.path).on_file("read", &it.path)?, MAX_RECORD_MIB),
                    &self.extent,
                ))
            };
            sort(files.par_iter().map(read).collect::<Result<_>>()?)?;
        }

        let (mut rows, mut ecosystems) = (0, BTreeSet::new());
        let latest = |so_far: Option<(Value, usize)>, record| match so_far {
            Some((other, copies)) => (std::cmp::max_by_key(other, record, lateness), copies + 1),
            None => (record, 1),
        };
        sorter.each_group(latest, |key, (record, copies)| {
            rows += 1;
            ecosystems.extend(cell(&record, "ecosystems").items().iter().map(Value::to_text));
            cutter.push(key, self.outcome(&record, copies))
        })?;
        if total > rows {
            cx.observer.note(&format!(
                "read {}, of which {} repeat another's id",
                counted(total, "OSV record"),
                total - rows
            ));
        }
        match self
            .ecosystems
            .iter()
            .find(|name| !ecosystems.iter().any(|it| it.eq_ignore_ascii_case(name)))
        {
            Some(name) if rows > 0 => {
                Err(Error::usage(format!("no advisory is of the ecosystem `{name}`"))
                    .suggest(name, ecosystems))
            }
            _ => Ok(()),
        }
    }

    fn outcome(&self, record: &Value, copies: usize) -> Outcome {
        let is_wanted =
            |own: &Value| self.ecosystems.iter().any(|it| it.eq_ignore_ascii_case(&own.to_text()));
        if let Some(reason) = record.as_str() {
            return Outcome::Failed(reason.into());
        }
        if !self.ecosystems.is_empty() && !cell(record, "ecosystems").items().iter().any(is_wanted)
        {
            return Outcome::Filtered("another ecosystem".into());
        }
        let mut row = record.items().to_vec();
        row.insert(COLUMNS.len() - 1, copies.into());
        Outcome::Row(row)
    }
}
