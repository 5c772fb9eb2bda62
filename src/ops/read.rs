//! `read`: keyed rows from JSONL, CSV and Parquet files.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::OpKind;
use crate::engine::{Cx, Op, Outcome, Pieces, Shard, Snapshot, Source, stop_if_interrupted};
use crate::error::{Error, Location, Result};
use crate::input::{self, Expected, Format, Record, at_line};
use crate::pipeline::{
    KEY, Key, Part, Place, Settings, Takes, Yaml, existing, is_reserved, parse_type,
};
use crate::store::Stamp;
use crate::table::{Column, Digest, Encoder, Sorter, Text, Type, Value};

pub const KIND: OpKind = OpKind {
    name: "read",
    doc: "Rows from JSONL, CSV or Parquet files.",
    version: 1,
    is_source: true,
    keys: &[
        Key::needed("path", Takes::TEXTS, "Files, folders or globs."),
        Key::needed("key", Takes::TEXTS, "The column, or columns, that tell rows apart."),
        Key::new(
            "format",
            Takes::Usually(&["jsonl", "csv", "parquet"]),
            "The format, where the name does not tell.",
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
    /// Those of `types` that a file may lack.
    optional: Vec<String>,
    allows_repeats: bool,
    at: Location,
}

struct InputFile {
    path: PathBuf,
    format: Format,
    digest: Digest,
    /// Stands for the bytes and their format.
    content: Digest,
    stamp: Stamp,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.require_key("path")?;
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
    if settings.get("private", Yaml::flag)? == Some(true) {
        settings.declare_private();
    }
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

impl Source for Read {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<Snapshot<'a>> {
        let paths = self.paths()?;
        let digests = cx.store.file_digests(&paths)?;
        let file = |(path, (digest, stamp)): (PathBuf, _)| {
            let format = self.format.map_or_else(|| Format::of(&path), Ok)?;
            let content = Encoder::default().digest(&digest).bytes(format!("{format:?}")).finish();
            Ok(InputFile { path, format, digest, content, stamp })
        };
        let files = paths.into_iter().zip(digests).map(file).collect::<Result<Vec<_>>>()?;
        let name =
            |it: &InputFile| it.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let parts = files
            .iter()
            .map(|it| Part { label: format!("file {}", name(it)), digest: it.content })
            .collect();
        let facts = files_read(files.iter().map(|it| (name(it), it.digest)));
        let read = move |pieces: &Pieces<'_>| {
            let shards = files
                .par_iter()
                .map(|file| self.read_file(file, pieces, cx))
                .collect::<Result<Vec<_>>>()?;
            for (file, _) in files.iter().zip(&shards).filter(|(_, shards)| shards.is_empty()) {
                cx.observer.warn(&Error::failed(format!("{} has no rows", file.path.display())));
            }
            if files.len() > 1 {
                self.check_distinct(&files, &shards, cx)?;
            }
            Ok(shards.concat())
        };
        Ok(Snapshot { parts, facts, read: Box::new(read) })
    }
}

/// Files of one name in several folders are numbered.
pub(super) fn files_read(files: impl Iterator<Item = (String, Digest)>) -> serde_json::Value {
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
    fn paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for place in &self.places {
            let mut found = input::expand(&place.path(), &place.written)?;
            if place.path().is_dir() && self.format.is_none() {
                found.retain(|path| Format::of(path).is_ok());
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
        paths.retain(|path| seen.insert(path.clone()));
        Ok(paths)
    }

    fn read_file(&self, file: &InputFile, pieces: &Pieces<'_>, cx: &Cx) -> Result<Vec<Shard>> {
        let InputFile { path, format, content, stamp, .. } = file;
        pieces.piece(*content, |cutter| {
            let mut sorter = Sorter::new(&cx.store.scratch());
            let mut unseen: Vec<&String> = self
                .types
                .iter()
                .map(|(name, _)| name)
                .filter(|it| !self.optional.contains(it))
                .collect();
            let mut first_names: Option<Vec<Text>> = None;
            input::read_table(
                path,
                *format,
                &self.expected(&|it| cx.observer.warn(it)),
                &mut |line, mut record| {
                    stop_if_interrupted()?;
                    let key = self.key_of(&record, path, line)?;
                    for (name, value) in &mut record {
                        if is_reserved(name) && (**name != *KEY || value.to_key() != key) {
                            *name = format!("data{name}").into();
                        }
                    }
                    unseen.retain(|name| position(&record, name).is_none());
                    first_names
                        .get_or_insert_with(|| record.iter().map(|it| it.0.clone()).collect());
                    for (name, ty) in &self.types {
                        if let Some(field) = position(&record, name).map(|at| &mut record[at]) {
                            let misfit =
                                |cause| at_line(path, line, format!("column `{name}`: {cause}"));
                            *field = (name.as_str().into(), ty.fit(&field.1).map_err(misfit)?);
                        }
                    }
                    sorter.push(
                        key,
                        &Value::list([
                            line.into(),
                            Value::Map(std::sync::Arc::new(record.into_iter().collect())),
                        ]),
                    )
                },
            )?;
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

    fn expected<'a>(&'a self, warn: &'a dyn Fn(&Error)) -> Expected<'a> {
        let as_text = self.types.iter().filter(|it| it.1 == Type::Text).map(|it| &*it.0).collect();
        Expected { keys: self.key.iter().map(String::as_str).collect(), as_text, warn }
    }

    fn check_distinct(&self, files: &[InputFile], shards: &[Vec<Shard>], cx: &Cx) -> Result<()> {
        // Only keys whose hashes repeat are held.
        let (hasher, mut hashes) = (RandomState::new(), Vec::new());
        for shard in shards.iter().flatten() {
            hashes.extend(shard.keys(cx.store)?.iter().map(|it| hasher.hash_one(it.to_text())));
        }
        hashes.par_sort_unstable();
        let repeated: HashSet<u64> =
            hashes.windows(2).filter(|it| it[0] == it[1]).map(|it| it[0]).collect();
        let mut owners: HashMap<Text, &InputFile> = HashMap::new();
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

    /// Shards keep no line numbers, so this reads the file again.
    fn place_of(&self, key: &str, InputFile { path, format, .. }: &InputFile) -> Result<String> {
        let mut found = 0;
        input::read_table(path, *format, &self.expected(&|_| ()), &mut |line, record| {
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
            Some(value) => match value.to_key().trim() {
                "" => Err(at_line(path, line, format!("the key `{name}` is empty"))
                    .hint("fill it in, or delete the row")),
                text => Ok(text.to_owned()),
            },
        };
        Ok(self.key.iter().map(part).collect::<Result<Vec<_>>>()?.join("/").into())
    }
}

/// Where the field is, in whichever letter case and spacing the header had it.
fn position(record: &Record, name: &str) -> Option<usize> {
    let alike =
        || record.iter().position(|(it, _)| it.eq_ignore_ascii_case(&name.replace(' ', "_")));
    record.iter().position(|(it, _)| **it == *name).or_else(alike)
}

fn duplicate(key: &str, places: String) -> Error {
    Error::failed(format!("duplicate key {}, in {places}", Value::from(key).quoted()))
        .hint("delete one of the rows, or choose a `key` that tells them apart")
}
