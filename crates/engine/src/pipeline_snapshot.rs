//! A pipeline snapshot: the files and settings that a pipeline was loaded from, under names that
//! are valid on any machine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use tempfile::TempDir;

use crate::store::Store;
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::table::Digest;
use oraclebuild_lang::{
    Files, OpKind, Override, PartKind, Pipeline, is_full_url, join, normalised, relative,
    split_list,
};

/// A larger file, such as a program's weights, is listed by digest but not stored.
const MAX_KEPT_BYTES: u64 = 64 << 20;
/// The highest revision that any op passes to `Settings::revise`.
const REVISION: u32 = 2;
const MAX_FOLDERS_UP: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct PipelineSnapshot {
    pub pipeline: String,
    /// Each param's value, for people to read.
    params: BTreeMap<String, Json>,
    /// The values that the user set. A path outside the pipeline's folder becomes `set/PARAM/NAME`.
    set: BTreeMap<String, String>,
    files: BTreeMap<String, Digest>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    executable: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    not_kept: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    environment: BTreeMap<String, String>,
    /// The files that stay on this machine, and that others know only by their digests.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    unpublished: BTreeSet<String>,
    /// The `REVISION` of the program that made this snapshot. 0 means the first release.
    #[serde(default, skip_serializing_if = "is_first")]
    pub(crate) revision: u32,
    /// The values of the secret params. They are passed only to the run's own workers.
    #[serde(skip)]
    pub(crate) secrets: BTreeMap<String, String>,
    /// Why this snapshot must not be shared. Not stored, since loading the pipeline finds it again.
    #[serde(skip)]
    pub(crate) refusal: Option<Error>,
}

/// A path, its digest, whether its content is kept, and whether it is executable.
type UsedFile = (PathBuf, Digest, bool, bool);

fn is_first(revision: &u32) -> bool {
    *revision == 0
}

/// Strips the user and password from each URL in `text`. Also strips the query and fragment, unless
/// rows depend on the text (`is_in_rows`).
pub(crate) fn without_secrets(text: &str, is_in_rows: bool) -> String {
    static PARTS: LazyLock<[Option<Regex>; 2]> = LazyLock::new(|| {
        [r#"(://)[^/\s"]*@"#, r#"(://[^\s"?#]*)[?#][^\s"]*"#].map(|it| Regex::new(it).ok())
    });
    let parts = PARTS.iter().flatten().take(if is_in_rows { 1 } else { 2 });
    parts.fold(text.into(), |text, part| part.replace_all(&text, "$1").into())
}

fn is_in_rows<Op>(param: &str, pipeline: &Pipeline<Op>) -> bool {
    let kind = PartKind::Param(param.into());
    pipeline.nodes.iter().flat_map(|it| &it.shape.parts).any(|it| it.kind == kind)
}

/// Each param's value, without secrets or local folder paths.
fn shown_params<Op>(pipeline: &Pipeline<Op>) -> BTreeMap<String, Json> {
    fn shown(value: Json, is_path: bool, is_in_rows: bool) -> Json {
        match value {
            Json::String(text) if is_path && text.starts_with(['/', '~']) => {
                format!("…/{}", text.trim_end_matches('/').rsplit('/').next().unwrap_or_default())
                    .into()
            }
            Json::String(text) => without_secrets(&text, is_in_rows).into(),
            Json::Array(items) => {
                items.into_iter().map(|it| shown(it, is_path, is_in_rows)).collect()
            }
            other => other,
        }
    }
    let params = &pipeline.params;
    params
        .shown()
        .map(|(name, it)| {
            (name.into(), shown(it, params.is_path(name), is_in_rows(name, pipeline)))
        })
        .collect()
}

impl PipelineSnapshot {
    /// Puts the pipeline's files in the store.
    pub(crate) fn capture<Op>(pipeline: &Pipeline<Op>, store: &Store) -> Result<Self> {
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

        // Each path that `--set` gave, with its name in the snapshot.
        let mut given: Vec<(PathBuf, PathBuf)> = Vec::new();
        let (mut set, mut secrets) = (BTreeMap::new(), BTreeMap::new());
        let mut params = shown_params(pipeline);
        for Override { name, text: value, folder: start, .. } in &pipeline.overrides {
            if pipeline.params.is_secret(name) {
                secrets.insert(name.clone(), value.clone());
                continue;
            }
            let mut portable = |item: &str| {
                let item = item.strip_prefix("file://").unwrap_or(item);
                if item.is_empty() || is_full_url(item) {
                    return without_secrets(item, false);
                }
                let path = join(start, item);
                let elsewhere = || {
                    Path::new("set")
                        .join(name)
                        .join(normalised(&path).file_name().unwrap_or_default())
                };
                let named = inside(&path).unwrap_or_else(elsewhere);
                given.push((path, named.clone()));
                Some(named.display().to_string()).filter(|it| !it.is_empty()).unwrap_or(".".into())
            };
            let (text, shown) = match (pipeline.params.is_path(name), params.get(name)) {
                (false, _) => (without_secrets(value, is_in_rows(name, pipeline)), None),
                (true, Some(Json::Array(_))) => {
                    let items = split_list(value);
                    let items: Json =
                        items.items().iter().map(|it| portable(&it.to_text())).collect();
                    (items.to_string(), Some(items))
                }
                (true, shown) => {
                    let text = portable(value);
                    (text.clone(), shown.filter(|it| !it.is_null()).map(|_| text.into()))
                }
            };
            params.extend(shown.map(|it| (name.clone(), it)));
            set.insert(name.clone(), text);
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
        let names = |has: &dyn Fn(&UsedFile) -> bool| {
            used.iter().filter(|it| has(it)).map(|it| name_of(&it.0)).collect()
        };
        Ok(Self {
            pipeline: name_of(&pipeline.file),
            params,
            files: used.iter().map(|it| (name_of(&it.0), it.1)).collect(),
            not_kept: names(&|it| !it.2),
            executable: names(&|it| it.3),
            unpublished: names(&|it| pipeline.files.is_unpublished(&it.0)),
            revision: REVISION,
            secrets,
            refusal: pipeline.params.check_publishable().err(),
            environment: pipeline.files.facts(),
            set,
        })
    }

    /// The params whose values differ between this snapshot and `loaded`, as `[stated, actual]`.
    pub(crate) fn params_and<Op>(&self, loaded: &Pipeline<Op>) -> [Json; 2] {
        let (mut stated, mut actual) = (self.params.clone(), shown_params(loaded));
        stated.retain(|name, _| !loaded.params.is_secret(name));
        stated
            .retain(|name, value| actual.get(name) != Some(value) || actual.remove(name).is_none());
        [stated, actual].map(|it| it.into_iter().collect())
    }

    /// The pipeline's name, each param's value, and what `--set` gave.
    pub(crate) fn settings(&self) -> Json {
        serde_json::json!({"pipeline": self.pipeline, "params": self.params, "set": self.set})
    }

    pub(crate) fn is_executable(&self, file: &str) -> bool {
        self.executable.contains(file)
    }

    pub(crate) fn executables(&self) -> impl Iterator<Item = &String> {
        self.executable.iter()
    }

    pub(crate) fn kept_files(&self) -> impl Iterator<Item = (&String, &Digest)> {
        self.files.iter().filter(|it| !self.not_kept.contains(it.0))
    }

    /// The stored files that may leave this machine.
    pub(crate) fn published_files(&self) -> impl Iterator<Item = (&String, &Digest)> {
        self.kept_files().filter(|it| !self.unpublished.contains(it.0))
    }

    /// Each file that stays on this machine, with its digest.
    pub(crate) fn withheld_files(&self) -> impl Iterator<Item = (&String, &Digest)> {
        self.files.iter().filter(|it| self.unpublished.contains(it.0))
    }

    /// The value that the user set for each param, without secrets.
    pub(crate) fn given(&self) -> &BTreeMap<String, String> {
        &self.set
    }

    /// A copy without the secrets and with the unpublished files marked, according to `loaded`. It
    /// differs only for a snapshot from the first release, which included both.
    pub(crate) fn cleared<Op>(&self, loaded: &Pipeline<Op>) -> Self {
        let (mut cleared, folder) = (self.clone(), loaded.file.parent().unwrap_or(Path::new("")));
        cleared.params.retain(|name, _| !loaded.params.is_secret(name));
        cleared.set.retain(|name, _| !loaded.params.is_secret(name));
        let is_unpublished =
            |name: &&String| self.revision == 0 && loaded.files.is_unpublished(&folder.join(name));
        cleared.unpublished.extend(self.files.keys().filter(is_unpublished).cloned());
        cleared
    }

    /// Unpacks the snapshot into a temporary folder and loads the pipeline from there. The folder
    /// must outlive the pipeline.
    pub(crate) fn load<Op>(
        &self,
        store: &Store,
        registry: &[OpKind<Op>],
    ) -> Result<(Pipeline<Op>, TempDir)> {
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
        // A command's file may never have been pushed, and is needed only to run the command.
        // Report it as missing only if loading fails.
        let mut lacking = None;
        for (name, digest) in self.kept_files() {
            let (path, bytes) = match (place(name)?, store.get(digest)) {
                (path, Ok(bytes)) => (path, bytes),
                (_, Err(_)) if self.unpublished.contains(name) => continue,
                (_, Err(error)) if self.revision > 0 => return Err(error.within(name)),
                (_, Err(error)) => {
                    lacking.get_or_insert(error.within(name));
                    continue;
                }
            };
            let mode =
                fs::Permissions::from_mode(if self.is_executable(name) { 0o755 } else { 0o644 });
            let written = [&folder, path.parent().unwrap_or(&folder)]
                .into_iter()
                .try_for_each(fs::create_dir_all);
            written
                .and_then(|()| fs::write(&path, bytes))
                .and_then(|()| fs::set_permissions(&path, mode))
                .on_file("write", &path)?;
        }
        let given = |(name, text): (&String, &String)| Override {
            name: name.clone(),
            text: text.clone(),
            folder: folder.clone(),
            ..Override::default()
        };
        let overrides: Vec<_> = self.set.iter().chain(&self.secrets).map(given).collect();
        let files = Files::pinned(root.path(), self.environment.clone());
        let pipeline = Pipeline::load(&place(&self.pipeline)?, &overrides, registry, files);
        let unplaced = |error: Error| Error {
            message: error.message.replace(&format!("{}/", folder.display()), ""),
            ..error
        };
        Ok((pipeline.map_err(|it| lacking.unwrap_or_else(|| unplaced(it)))?, root))
    }
}
