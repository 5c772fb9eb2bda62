//! `read`: reads rows from CSV, TSV, JSON, JSONL or Parquet files, as docs/reference/files.md
//! describes.
//!
//! ```yaml
//! notes: {op: read, path: notes.csv, key: id, types: {day: timestamp, zip: string}}
//! ```
//!
//! Each file's rows are sorted by key, so their order in the file does not matter. An empty or
//! repeated key is an error. With `repeats`, the later rows of a key are named `KEY (2)` and so on.
//! A field with a reserved name, such as `_status`, is read as `data_status`.
//!
//! With `format: text`, or with no `key`, each file is one row with the columns `path` and `text`.
//! Its key is its path within the folder, or below a glob's first wildcard. A binary file is
//! filtered out, and a file that is neither UTF-8 nor UTF-16 fails its row.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use crate::text::documents;
use rayon::prelude::*;

use oraclebuild_core::error::{Error, Location, Result};
use oraclebuild_core::input::{self, Expected, Format, Readings, Record, Survey, Visit, at_line};
use oraclebuild_core::stamp::Stamp;
use oraclebuild_core::table::{Column, Digest, Encoder, Sorter, Text, Type, Value};
use oraclebuild_engine::{
    Cx, Op, OpKind, Outcome, Pieces, Shard, Source, SourceSnapshot, stop_if_interrupted,
};
use oraclebuild_lang::{
    KEY, Key, Part, PartKind, Place, Settings, Takes, Yaml, existing, is_reserved, parse_type,
};

pub const KIND: OpKind = OpKind {
    name: "read",
    doc: "Rows from CSV, TSV, JSON, JSONL or Parquet files, or a row for each text file.",
    version: 1,
    is_source: true,
    keys: &[
        Key::needed("path", Takes::TEXTS, "Files, folders or globs."),
        Key::new(
            "key",
            Takes::TEXTS,
            "The columns that tell a table's rows apart. Without it, each file is a row.",
        ),
        Key::new(
            "format",
            Takes::Usually(&Format::NAMES),
            "The format, where the name does not tell, or `text`.",
        ),
        Key::new(
            "types",
            Takes::Named(&Takes::Usually(&Type::SPELLINGS)),
            "A type for some columns.",
        ),
        Key::new("optional", Takes::TEXTS, "Those of `types` that a file may lack."),
        Key::new("repeats", Takes::Flag, "Lets a key repeat within a file."),
        Key::new("private", Takes::Flag, "Makes the node private."),
    ],
    build,
};

struct Read {
    places: Vec<Place>,
    key: Vec<String>,
    format: Option<Format>,
    types: Vec<(String, Type)>,
    /// The columns in `types` that a file may lack.
    optional: Vec<String>,
    allows_repeats: bool,
    at: Location,
}

struct InputFile {
    path: PathBuf,
    format: Format,
    digest: Digest,
    /// The columns that come from folder names such as `year=2024`.
    partition: Record,
    /// A digest of its bytes, its format and its partition.
    content: Digest,
    stamp: Stamp,
}

/// A file, with what is known of its columns.
#[derive(Clone, Copy)]
struct Surveyed<'a> {
    file: &'a InputFile,
    survey: &'a Survey,
    readings: &'a Readings,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.require_key("path")?;

    let is_text = settings.unkeyed(|it| it.get("format", Yaml::text))?.map(|it| it == "text");
    if is_text.unwrap_or(!settings.has("key")) {
        declare_privacy(settings)?;
        return documents::build(settings, is_text.is_some());
    }
    let key = settings.need("key", Yaml::texts)?;
    settings.required("key", key.first())?;
    let format = settings.get("format", |yaml| {
        let name = yaml.text()?;
        Format::named(&name).ok_or_else(|| yaml.expected("a format").suggest(&name, Format::NAMES))
    })?;
    let typed = |map: &Yaml| {
        map.entries()?.iter().map(|it| Ok((it.name.clone(), parse_type(&it.value)?))).collect()
    };
    let types: Vec<(String, Type)> = settings.get("types", typed)?.unwrap_or_default();
    settings.declare(types.iter().map(|(name, ty)| Column {
        name: name.clone(),
        ty: Some(ty.clone()),
        ..Column::default()
    }))?;
    settings.declare_open();
    declare_privacy(settings)?;
    Ok(Op::Source(Box::new(Read {
        places: settings.places("path")?,
        optional: settings.get("optional", Yaml::texts)?.unwrap_or_default(),
        allows_repeats: settings.get("repeats", Yaml::flag)? == Some(true),
        key,
        format,
        types,
        at: settings.at.clone(),
    })))
}

fn declare_privacy(settings: &mut Settings<'_>) -> Result<()> {
    if settings.get("private", Yaml::flag)? == Some(true) {
        settings.declare_private();
    }
    Ok(())
}

impl Source for Read {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        let (paths, withins): (Vec<_>, Vec<_>) = self.paths(cx)?.into_iter().unzip();
        let digests = cx.store.file_digests(&paths)?;
        let file = |((path, (digest, stamp)), partition): ((PathBuf, _), Record)| {
            let format = self.format.map_or_else(|| Format::of(&path), Ok)?;
            let mut content = Encoder::default();
            content.digest(&digest).bytes(format!("{format:?} {:?}", Survey::name_hints(&path)));
            partition
                .iter()
                .fold(&mut content, |all, (name, value)| all.bytes(&**name).value(value));
            Ok(InputFile { content: content.finish(), path, format, digest, partition, stamp })
        };
        let files = paths.into_iter().zip(digests).zip(input::partitions_of(&withins));
        let files = files.map(file).collect::<Result<Vec<_>>>()?;
        let name =
            |it: &InputFile| it.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let parts = files
            .iter()
            .map(|it| Part::of_content(PartKind::Other(format!("file {}", name(it))), it.content))
            .collect();
        let facts = files_read(files.iter().map(|it| (name(it), it.digest)));
        let read = move |pieces: &Pieces<'_>| {
            let surveys =
                files.par_iter().map(|it| self.survey(it, pieces)).collect::<Result<Vec<_>>>()?;
            let named: Vec<_> = files.iter().map(|it| &*it.path).zip(&surveys).collect();
            let readings = &Readings::of(&named, &self.expected(&[], &|it| cx.observer.warn(it)));
            let surveyed: Vec<_> = files
                .iter()
                .zip(&surveys)
                .map(|(file, survey)| Surveyed { file, survey, readings })
                .collect();
            let shards = surveyed
                .par_iter()
                .map(|it| self.read_file(*it, pieces, cx))
                .collect::<Result<Vec<_>>>()?;
            for (file, _) in files.iter().zip(&shards).filter(|(_, shards)| shards.is_empty()) {
                cx.observer.warn(&Error::failed(format!("{} has no rows", file.path.display())));
            }
            if files.len() > 1 {
                self.check_distinct(&surveyed, &shards, cx)?;
            }
            Ok(shards.concat())
        };
        Ok(SourceSnapshot { parts, facts, read: Box::new(read) })
    }
}

/// A source's description of the files that it read. A repeated file name gets a number.
pub fn files_read(files: impl Iterator<Item = (String, Digest)>) -> serde_json::Value {
    let mut named = serde_json::Map::new();
    for (at, (name, digest)) in files.enumerate() {
        named.insert(
            if named.contains_key(&name) { format!("{name} ({at})") } else { name },
            digest.to_string().into(),
        );
    }
    serde_json::json!({"files": named})
}

impl Read {
    /// Each file, with its path below the folder or the first wildcard.
    fn paths(&self, cx: &Cx) -> Result<Vec<(PathBuf, PathBuf)>> {
        let mut paths = Vec::new();
        for place in &self.places {
            let mut found = input::expand_within(&place.path(), &place.written)?;
            found.retain(|it| !input::is_bookkeeping(&it.1));
            input::refuse_table_formats(&found)?;
            if place.path().is_dir() && self.format.is_none() {
                let unread: Vec<_> = found
                    .iter()
                    .filter_map(|it| Some((it.0.clone(), Format::of(&it.0).err()?)))
                    .collect();
                found.retain(|it| Format::of(&it.0).is_ok());
                match unread.first() {
                    Some((_, cause)) if found.is_empty() => return Err(cause.clone()),
                    _ => input::passed_over(&unread).iter().for_each(|it| cx.observer.warn(it)),
                }
            }
            if found.is_empty() {
                if !place.written.contains(['*', '?', '[', '{']) {
                    existing(place)?;
                }
                return Err(place.at.error(format!("no file matches {}", place.path().display()))
                    .hint("a path in the pipeline is relative to its file, and one in --set to your folder"));
            }
            paths.extend(found);
        }
        let mut seen = HashSet::new();
        paths.retain(|it| seen.insert(it.0.clone()));
        Ok(paths)
    }

    /// Finds a file's columns and their types. This is cached, so a change to one file does not
    /// make the others be read.
    fn survey(&self, file: &InputFile, pieces: &Pieces<'_>) -> Result<Survey> {
        let key = Encoder::default()
            .bytes("oraclebuild survey 1")
            .digest(&file.content)
            .bytes(self.key.join("\n"))
            .finish();
        if let Some(survey) =
            pieces.recall_derived(&key)?.and_then(|it| serde_json::from_slice(&it).ok())
        {
            return Ok(survey);
        }
        let survey = Survey::of(&file.path, file.format, &self.expected(&file.partition, &|_| ()))?;
        file.stamp.ensure_unchanged(&file.path)?;
        if file.format != Format::Json {
            pieces.remember_derived(&key, &serde_json::to_vec(&survey).map_err(Error::failed)?)?;
        }
        Ok(survey)
    }

    fn each_record(
        &self,
        Surveyed { file, survey, readings }: Surveyed<'_>,
        visit: Visit<'_>,
    ) -> Result<()> {
        survey.read(
            &file.path,
            readings,
            &self.expected(&file.partition, &|_| ()),
            &mut |line, mut record| {
                // The file's own column wins, since it has a type.
                for field in &file.partition {
                    record.extend(position(&record, &field.0).is_none().then(|| field.clone()));
                }
                visit(line, record)
            },
        )
    }

    fn read_file(
        &self,
        surveyed: Surveyed<'_>,
        pieces: &Pieces<'_>,
        cx: &Cx,
    ) -> Result<Vec<Shard>> {
        let InputFile { path, content, stamp, .. } = surveyed.file;
        let id = Encoder::default()
            .digest(content)
            .bytes(surveyed.readings.as_used_by(surveyed.survey))
            .finish();
        pieces.piece(id, |cutter| {
            let mut sorter = Sorter::new(&cx.store.scratch());
            let mut unseen: Vec<&String> = self
                .types
                .iter()
                .map(|(name, _)| name)
                .filter(|it| !self.optional.contains(it))
                .collect();
            let mut first_names: Option<Vec<Text>> = None;
            self.each_record(surveyed, &mut |line, mut record| {
                stop_if_interrupted()?;
                let key = self.key_of(&record, path, line)?;
                for (name, value) in &mut record {
                    if is_reserved(name) && (**name != *KEY || value.to_key() != key) {
                        *name = format!("data{name}").into();
                    }
                }
                unseen.retain(|name| position(&record, name).is_none());
                first_names.get_or_insert_with(|| record.iter().map(|it| it.0.clone()).collect());
                for (name, ty) in &self.types {
                    if let Some(field) = position(&record, name).map(|at| &mut record[at]) {
                        let misfit =
                            |cause| at_line(path, line, format!("column `{name}`: {cause}"));
                        let is_blank = field.1.as_str().is_some_and(|it| it.trim().is_empty())
                            && !matches!(ty, Type::Text | Type::Json);
                        let value = if is_blank {
                            Value::Null
                        } else {
                            ty.fit(&field.1).map_err(misfit)?
                        };
                        *field = (name.as_str().into(), value);
                    }
                }
                sorter.push(
                    key,
                    &Value::list([
                        line.into(),
                        Value::Map(std::sync::Arc::new(record.into_iter().collect())),
                    ]),
                )
            })?;
            stamp.ensure_unchanged(path)?;
            if let Some((name, known)) = unseen.first().zip(first_names) {
                return Err(self
                    .at
                    .error(format!(
                        "`types` names `{name}`, which no row of {} has",
                        path.display()
                    ))
                    .suggest(name, known));
            }
            let (mut previous, mut repeats): (Option<(Text, Value)>, usize) = (None, 1);
            let mut numbered = HashSet::new();
            sorter.drain(|mut key, entry| {
                let [line, Value::Map(fields)] = entry.items() else { return Ok(()) };
                match previous.replace((key.clone(), line.clone())).filter(|it| it.0 == key) {
                    None if numbered.contains(&key) => {
                        let places = format!(
                            "{}:{line} and a repeated key that was numbered so",
                            path.display()
                        );
                        return Err(duplicate(&key, places));
                    }
                    None => repeats = 1,
                    Some(_) if self.allows_repeats => {
                        repeats += 1;
                        key = format!("{key} ({repeats})").into();
                        numbered.insert(key.clone());
                    }
                    Some((_, first)) => {
                        return Err(duplicate(
                            &key,
                            format!("{0}:{first} and {0}:{line}", path.display()),
                        ));
                    }
                }
                cutter.push(
                    key,
                    Outcome::Named(fields.iter().map(|(k, v)| (k.clone(), v.clone())).collect()),
                )
            })
        })
    }

    /// A file need not have the columns of its `partition`.
    fn expected<'a>(
        &'a self,
        partition: &[(Text, Value)],
        warn: &'a dyn Fn(&Error),
    ) -> Expected<'a> {
        let as_text = self.types.iter().filter(|it| it.1 == Type::Text).map(|it| &*it.0).collect();
        Expected {
            keys: self
                .key
                .iter()
                .map(String::as_str)
                .filter(|it| position(partition, it).is_none())
                .collect(),
            as_text,
            warn,
        }
    }

    fn check_distinct(&self, files: &[Surveyed<'_>], shards: &[Vec<Shard>], cx: &Cx) -> Result<()> {
        // To save memory, this first compares hashes, and then holds only the keys whose hashes
        // repeat.
        let (hasher, mut hashes) = (RandomState::new(), Vec::new());
        for shard in shards.iter().flatten() {
            hashes.extend(shard.keys(cx.store)?.iter().map(|it| hasher.hash_one(it.to_text())));
        }
        hashes.par_sort_unstable();
        let repeated: HashSet<u64> =
            hashes.windows(2).filter(|it| it[0] == it[1]).map(|it| it[0]).collect();
        let mut owners: HashMap<Text, &Surveyed<'_>> = HashMap::new();
        for (file, shards) in files.iter().zip(shards).filter(|_| !repeated.is_empty()) {
            for shard in shards {
                let keys = shard.keys(cx.store)?;
                for key in keys
                    .iter()
                    .map(Value::to_text)
                    .filter(|it| repeated.contains(&hasher.hash_one(it)))
                {
                    if let Some(first) = owners.insert(key.clone(), file) {
                        let (first, second) =
                            (self.place_of(&key, first)?, self.place_of(&key, file)?);
                        return Err(duplicate(&key, format!("{first} and {second}")));
                    }
                }
            }
        }
        Ok(())
    }

    /// The file and line of a key, for an error. Shards keep no line numbers, so this reads the
    /// file again.
    fn place_of(&self, key: &str, surveyed: &Surveyed<'_>) -> Result<String> {
        let (path, mut found) = (&surveyed.file.path, 0);
        self.each_record(*surveyed, &mut |line, record| {
            self.key_of(&record, path, line).map(|it| {
                if *it == *key {
                    found = line
                }
            })
        })?;
        Ok(format!("{}:{found}", path.display()))
    }

    fn key_of(&self, record: &Record, path: &Path, line: u64) -> Result<Text> {
        let part = |name: &String| match position(record, name).map(|at| &record[at].1) {
            None => Err(self
                .at
                .error(format!("the row at {}:{line} has no key column `{name}`", path.display()))
                .suggest(name, record.iter().map(|(name, _)| name))),
            Some(value @ (Value::List(_) | Value::Map(_))) => Err(at_line(
                path,
                line,
                format!("the key `{name}` is {}, not text or a number", value.quoted()),
            )),
            Some(value) => match if value.is_nan() { "".into() } else { value.to_key() }.trim() {
                "" => Err(at_line(path, line, format!("the key `{name}` is empty"))
                    .hint("fill it in, or delete the row")),
                text => Ok(text.to_owned()),
            },
        };
        Ok(self.key.iter().map(part).collect::<Result<Vec<_>>>()?.join("/").into())
    }
}

/// Where the field is, in whichever letter case and spacing the header had it.
fn position(record: &[(Text, Value)], name: &str) -> Option<usize> {
    let alike =
        || record.iter().position(|(it, _)| it.eq_ignore_ascii_case(&name.replace(' ', "_")));
    record.iter().position(|(it, _)| **it == *name).or_else(alike)
}

fn duplicate(key: &str, places: String) -> Error {
    Error::failed(format!("duplicate key {}, in {places}", Value::from(key).quoted()))
        .hint("delete one of the rows, or choose a `key` that tells them apart")
}
