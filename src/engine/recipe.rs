//! All that a pipeline was loaded from, under names that hold on any machine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{Op, Pipeline};
use crate::error::{Error, OnFile, Result};
use crate::pipeline::{Files, OpKind, join, normalised};
use crate::store::Store;
use crate::table::Digest;

/// A larger file, such as a program's weights, is named but not kept.
const MAX_KEPT_BYTES: u64 = 64 << 20;
const MAX_FOLDERS_UP: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    pub pipeline: String,
    /// Each param's value, for people to read.
    params: BTreeMap<String, serde_json::Value>,
    /// What `--set` gave. A path outside the pipeline's folder is `set/PARAM/NAME`.
    set: BTreeMap<String, String>,
    files: BTreeMap<String, Digest>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    executable: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    not_kept: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    environment: BTreeMap<String, String>,
}

fn relative(path: &Path, folder: &Path) -> PathBuf {
    let (path, folder) = (normalised(path), normalised(folder));
    let shared = path.iter().zip(&folder).take_while(|(a, b)| a == b).count();
    folder.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
}

/// A URL without the parts that may hold a secret; `None` for other text.
fn public_url(text: &str) -> Option<String> {
    let (scheme, rest) = text.split_once("://").filter(|it| {
        it.0 != "file" && it.0.chars().all(|it| it.is_ascii_alphanumeric() || it == '+')
    })?;
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    Some(format!("{scheme}://{}{path}", host.rsplit('@').next().unwrap_or(host)))
}

impl Recipe {
    /// Puts the pipeline's files in the store.
    pub(super) fn capture(pipeline: &Pipeline, store: &Store) -> Result<Self> {
        let folder = pipeline.file.parent().unwrap_or(Path::new(""));
        let inside = |path: &Path| Some(relative(path, folder)).filter(|it| !it.starts_with(".."));
        let mut used = Vec::new();
        pipeline.files.each_used(|path, stamp| {
            let (mut digest, _) = store.file_digest(path)?;
            let file = fs::metadata(path).on_file("read", path)?;
            let is_kept = file.len() <= MAX_KEPT_BYTES;
            if is_kept && store.get(&digest).is_err() {
                digest = store.put(&fs::read(path).on_file("read", path)?)?;
            }
            used.push((path.to_owned(), digest, is_kept, file.permissions().mode() & 0o111 != 0));
            stamp.ensure_unchanged(path)
        })?;

        // Each path that `--set` gave, with its name in the recipe.
        let mut given: Vec<(PathBuf, PathBuf)> = Vec::new();
        let mut set = BTreeMap::new();
        for (name, value) in &pipeline.overrides {
            let mut portable = |item: &str| {
                let path = join(Path::new(""), item.strip_prefix("file://").unwrap_or(item));
                let is_used = || used.iter().any(|it| it.0.starts_with(&path));
                if item.is_empty()
                    || !(pipeline.params.is_path(name)
                        || is_used()
                        || path.is_absolute() && path.exists())
                {
                    return item.to_owned();
                }
                let elsewhere = || {
                    Path::new("set")
                        .join(name)
                        .join(normalised(&path).file_name().unwrap_or_default())
                };
                let named = inside(&path).unwrap_or_else(elsewhere);
                given.push((path, named.clone()));
                Some(named.display().to_string()).filter(|it| !it.is_empty()).unwrap_or(".".into())
            };
            let items = if pipeline.params.is_list(name) {
                value.split(',').collect()
            } else {
                vec![&**value]
            };
            let items: Vec<String> = items
                .into_iter()
                .map(|it| public_url(it).unwrap_or_else(|| portable(it)))
                .collect();
            set.insert(name.clone(), items.join(","));
        }
        let name_of = |path: &Path| {
            let is_by_pipeline = folder != Path::new("") && path.starts_with(folder);
            let by_param = given.iter().filter(|it| path == it.0 || !is_by_pipeline).find_map(
                |(start, named)| {
                    Some(
                        named
                            .components()
                            .chain(path.strip_prefix(start).ok()?.components())
                            .collect(),
                    )
                },
            );
            let written = || {
                if path.is_absolute() && !is_by_pipeline {
                    path.into()
                } else {
                    relative(path, folder)
                }
            };
            inside(path).or(by_param).unwrap_or_else(written).display().to_string()
        };
        let names = |has: fn(&(PathBuf, Digest, bool, bool)) -> bool| {
            used.iter().filter(|it| has(it)).map(|it| name_of(&it.0)).collect()
        };
        let shown = |(name, value): (&str, serde_json::Value)| {
            let text = set.get(name).cloned().filter(|_| {
                value.is_string()
                    || !pipeline
                        .overrides
                        .iter()
                        .any(|it| it.0 == name && Some(&it.1) == set.get(name))
            });
            (
                name.to_owned(),
                text.or_else(|| public_url(value.as_str()?)).map_or(value, Into::into),
            )
        };
        Ok(Self {
            pipeline: name_of(&pipeline.file),
            params: pipeline.params.shown().map(shown).collect(),
            files: used.iter().map(|it| (name_of(&it.0), it.1)).collect(),
            not_kept: names(|it| !it.2),
            executable: names(|it| it.3),
            environment: pipeline.files.facts(),
            set,
        })
    }

    /// Each param's value as stated here, and as it is in the pipeline that this loads.
    pub(super) fn stated_params(
        &self,
        loaded: &Pipeline,
    ) -> Vec<(&'static str, serde_json::Value, serde_json::Value)> {
        let stated = |name: &str| self.params.get(name).cloned().unwrap_or_default();
        // What `--set` gave is stated as it was written.
        let is_as_set = |name: &str| self.set.get(name).is_some_and(|it| stated(name) == **it);
        let compared = |(name, value): (&str, serde_json::Value)| {
            let value = value.as_str().and_then(public_url).map_or(value, Into::into);
            ("params", serde_json::json!({name: stated(name)}), serde_json::json!({name: value}))
        };
        loaded.params.shown().filter(|it| !is_as_set(it.0)).map(compared).collect()
    }

    pub(super) fn kept_files(&self) -> impl Iterator<Item = (&String, &Digest)> {
        self.files.iter().filter(|it| !self.not_kept.contains(it.0))
    }

    /// Loads the pipeline from the store, in a folder that must outlive it.
    pub(super) fn load(
        &self,
        store: &Store,
        registry: &[OpKind<Op>],
    ) -> Result<(Pipeline, TempDir)> {
        let root = tempfile::tempdir().on_file("write to", &std::env::temp_dir())?;
        let folder = root.path().join(["_"; MAX_FOLDERS_UP].join("/"));
        let place = |name: &str| {
            let mut parts =
                Path::new(name).components().skip_while(|it| *it == Component::ParentDir);
            let path = normalised(&folder.join(name));
            let is_within = parts.all(|it| matches!(it, Component::Normal(_)))
                && path.starts_with(normalised(root.path()));
            is_within.then_some(path).ok_or_else(|| {
                Error::usage(format!("the file {name} has no place in a pin"))
                    .hint("write its path relative to the pipeline, or give it with --set")
            })
        };
        for (name, digest) in self.kept_files() {
            let (path, bytes) = (place(name)?, store.get(digest).map_err(|it| it.within(name))?);
            let mode = fs::Permissions::from_mode(if self.executable.contains(name) {
                0o755
            } else {
                0o644
            });
            let written = [&folder, path.parent().unwrap_or(&folder)]
                .into_iter()
                .try_for_each(fs::create_dir_all);
            written
                .and_then(|()| fs::write(&path, bytes))
                .and_then(|()| fs::set_permissions(&path, mode))
                .on_file("write", &path)?;
        }
        let overridden = |(name, value): (&String, &String)| {
            let item = |item: &str| match place(item) {
                Ok(path)
                    if !item.is_empty()
                        && self.files.keys().any(|it| Path::new(it).starts_with(item)) =>
                {
                    path.display().to_string()
                }
                _ => item.to_owned(),
            };
            (name.clone(), value.split(',').map(item).collect::<Vec<_>>().join(","))
        };
        let overrides: Vec<_> = self.set.iter().map(overridden).collect();
        let files = Files::pinned(root.path(), self.environment.clone());
        let pipeline = Pipeline::load_with(&place(&self.pipeline)?, &overrides, registry, files);
        let unplaced = |error: Error| Error {
            message: error.message.replace(&format!("{}/", folder.display()), ""),
            ..error
        };
        Ok((pipeline.map_err(unplaced)?, root))
    }
}
