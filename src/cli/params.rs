//! `set`, and loading a pipeline with the project's saved params.yaml and corrections.csv.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::Value as Json;

use super::terminal::{aligned, print, print_json, say};
use super::{Global, Overrides, SAVED, name_and_value};
use crate::registry::REGISTRY;
use oraclebuild_core::error::{Error, Location, OnFile, Result};
use oraclebuild_core::input::{has_extension, read_definition};
use oraclebuild_core::table::Value;
use oraclebuild_engine::Pipeline;
use oraclebuild_engine::store::{STATE_FOLDER, create_state_folder, write_durably};
use oraclebuild_lang::{
    Body, Entry, Files, Override, Yaml, is_full_url, is_url, join, params_of, paths_in, relative,
};

/// If one of these params has no value, it defaults to its file beside the pipeline, if any. The
/// report saves a reviewer's marks under these names.
const REVIEWS: [(&str, &str); 2] =
    [("corrections", "corrections.csv"), ("link_reviews", "link-reviews.csv")];

#[derive(Args)]
pub struct Arguments {
    /// A path is relative to the current folder
    #[arg(value_name = "NAME=VALUE", value_parser = name_and_value)]
    values: Vec<(String, String)>,
    /// Go back to this param's default
    #[arg(long, value_name = "NAME")]
    unset: Vec<String>,
}

/// The entries of a file of saved values, which need not exist.
fn entries_in(file: &Path) -> Result<Vec<Entry>> {
    if !file.exists() {
        return Ok(Vec::new());
    }
    let yaml = Yaml::load(file)?;
    // A file with this name may instead be a fragment that the pipeline includes.
    let is_included = ["params", "nodes"].iter().any(|key| yaml.get(key).is_some_and(Yaml::is_map));
    Ok(if is_included { Vec::new() } else { yaml.entries()?.to_vec() })
}

fn saved_value(Entry { name, at, value }: &Entry, folder: &Path) -> Result<Override> {
    let text = match &value.body {
        Body::Map(_) => {
            return Err(value
                .expected("a value or a list")
                .hint("for a table, name a file that holds it"));
        }
        Body::List(items) => {
            let typed = |(at, item): (usize, &Yaml)| {
                let before = items[..at].iter().filter(|it| it.at.line == item.at.line).count();
                as_typed(item, before).map_or_else(|| item.to_json(), Json::from)
            };
            Json::from_iter(items.iter().enumerate().map(typed)).to_string()
        }
        Body::Scalar(_) if let Some(typed) = as_typed(value, 0) => typed,
        Body::Scalar(value) => value.to_string(),
    };
    let is_secret = at.folder().ends_with(STATE_FOLDER);
    Ok(Override {
        name: name.clone(),
        text,
        folder: folder.into(),
        at: Some(at.clone()),
        is_secret,
    })
}

/// A number's source text, if YAML parsing would change it: version 1.10 must not become 1.1.
/// `before` is how many values precede it on its line.
fn as_typed(value: &Yaml, before: usize) -> Option<String> {
    let Body::Scalar(number @ (Value::Int(_) | Value::Float(_))) = &value.body else { return None };
    let text = read_definition(&value.at.file).ok()?;
    let line = text.lines().nth(value.at.line as usize - 1)?;
    let values = line.split_once(": ").map_or(line, |it| it.1).trim_start();
    let values = values.strip_prefix("- ").unwrap_or(values).trim_start_matches([' ', '[']);
    let typed = values.split(',').nth(before)?.split([' ', ']']).find(|it| !it.is_empty())?;
    let is_it = typed.replace('_', "").parse().ok() == number.as_f64() || typed.starts_with("0x");
    (is_it && typed != number.to_string()).then(|| typed.into())
}

impl Global {
    /// The public file and the secret file. Secrets are saved in a folder that git ignores.
    fn saved_files(&self) -> [PathBuf; 2] {
        [self.beside_pipeline(SAVED), self.beside_pipeline(STATE_FOLDER).join(SAVED)]
    }

    fn saved(&self) -> Result<Vec<Override>> {
        let (folder, mut saved) = (self.beside_pipeline(""), Vec::new());
        for file in self.saved_files() {
            let mut entries = entries_in(&file)?;
            // DVC also uses a params.yaml, with nested maps. In such a file, read only the params
            // that this pipeline declares.
            if entries.iter().any(|it| it.value.is_map()) {
                let declared = params_of(&self.file);
                entries.retain(|it| declared.contains(&it.name));
            }
            entries.iter().try_for_each(|it| saved_value(it, &folder).map(|it| saved.push(it)))?;
        }
        Ok(saved)
    }

    /// The path or URL that is saved for a param.
    pub(super) fn saved_path(&self, name: &str) -> Option<String> {
        let saved = self.saved().ok()?.into_iter().rfind(|it| it.name == name)?;
        let path = join(&saved.folder, &saved.text);
        Some(if path.exists() { path.display().to_string() } else { saved.text })
    }

    /// Whether a pipeline in the same folder declares this param. They all share the saved values.
    fn is_neighbours_param(&self, name: &str) -> bool {
        let files = Path::new(".")
            .join(self.beside_pipeline(""))
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let mut files = files
            .map(|it| it.path())
            .filter(|it| has_extension(it, "yaml") || has_extension(it, "yml"));
        files.any(|it| params_of(&it).iter().any(|it| it == name))
    }

    pub(super) fn pipeline(&self, overrides: &Overrides) -> Result<Pipeline> {
        self.pipeline_with(overrides.given(), &[], BTreeMap::new())
    }

    /// Loads the pipeline. `given` overrides the saved values, and those in `unset` are ignored.
    pub(super) fn pipeline_with(
        &self,
        given: Vec<Override>,
        unset: &[String],
        facts: BTreeMap<String, String>,
    ) -> Result<Pipeline> {
        let all = |declared: &[Entry]| {
            let declares = |name: &str| declared.iter().find(|it| it.name == name);
            let mut all = self.saved()?;
            all.retain(|it| {
                !unset.contains(&it.name)
                    && (declares(&it.name).is_some() || !self.is_neighbours_param(&it.name))
            });
            all.extend(given);
            for (param, file) in REVIEWS {
                let folder = self.beside_pipeline("");
                let has_no_default = declares(param)
                    .is_some_and(|it| it.value.is_map() && it.value.get("default").is_none());
                if has_no_default && folder.join(file).is_file() {
                    let at = Some(Location { file: folder.join(file).into(), line: 1 });
                    all.insert(
                        0,
                        Override {
                            name: param.into(),
                            text: file.into(),
                            folder,
                            at,
                            is_secret: false,
                        },
                    );
                }
            }
            let last = |name: &str| all.iter().rposition(|it| it.name == name);
            Ok((0..all.len())
                .filter(|at| last(&all[*at].name) == Some(*at))
                .map(|at| all[at].clone())
                .collect())
        };
        Pipeline::load_with(&self.file, all, &REGISTRY, Files::with_facts(facts))
    }
}

impl Overrides {
    pub(super) fn given(&self) -> Vec<Override> {
        typed(&self.values)
    }
}

fn typed(values: &[(String, String)]) -> Vec<Override> {
    let given = |(name, text): &(String, String)| Override {
        name: name.clone(),
        text: text.clone(),
        ..Override::default()
    };
    values.iter().map(given).collect()
}

/// Rewrites a path, or a list of paths, to be relative to the project instead of
/// the current folder.
pub(super) fn from_project(name: &str, text: &str, project: &Path) -> Result<Json> {
    let moved = |item: &Value| {
        let (item, path) = (item.to_string(), join(Path::new(""), &item.to_text()));
        let is_no_path = item.is_empty()
            || !path.exists() && (is_url(&item) || item.contains(['*', '?', '[', '{']));
        if !is_no_path && !path.exists() {
            return Err(Error::usage(format!("{name}: there is no file or folder {item}"))
                .hint("a path is relative to the current folder"));
        }
        let is_fixed =
            is_url(&item) && !path.exists() || item.is_empty() || item.starts_with(['/', '~']);
        // Resolve symlinks first, since the OS follows a link before it applies `..`.
        let real = |it: &Path| Path::new(".").join(it).canonicalize().unwrap_or_else(|_| it.into());
        let moved = relative(&real(&path), &real(project)).display().to_string();
        Ok(if is_fixed {
            item
        } else if moved.is_empty() {
            ".".into()
        } else {
            moved
        })
    };
    match paths_in(text, Path::new("")) {
        Value::List(items) => items.iter().map(moved).collect(),
        one => moved(&one).map(Json::from),
    }
}

/// Sets each name to its value, or removes it for `None`. Other lines are left unchanged.
fn rewrite(file: &Path, changes: &[(String, Option<Json>)]) -> Result<()> {
    let entries = entries_in(file)?;
    if !changes
        .iter()
        .any(|(name, value)| value.is_some() || entries.iter().any(|it| it.name == *name))
    {
        return Ok(());
    }
    let text = if file.exists() { read_definition(file)? } else { String::new() };
    let starts: Vec<usize> = entries.iter().map(|it| it.at.line as usize - 1).collect();
    let mut lines: Vec<Option<String>> = text.lines().map(|it| Some(it.into())).collect();
    if starts.iter().any(|at| text.lines().nth(*at).is_none_or(|it| it.starts_with(['{', ' '])))
        || entries.is_empty()
            && text.lines().any(|it| !it.trim().is_empty() && !it.starts_with(['#', '-']))
    {
        return Err(Error::usage(format!(
            "{} does not have one NAME: VALUE on each line",
            file.display()
        ))
        .hint("edit it by hand, or rename it"));
    }
    for (name, value) in changes {
        let line = |value: &Json| {
            let is_plain = |it: &&str| {
                let plain =
                    it.chars().all(|it| it.is_ascii_alphanumeric() || "/._-:@".contains(it));
                plain
                    && it.contains(char::is_alphabetic)
                    && it.contains(['/', '-', ':'])
                    && !it.starts_with(['-', ':', '@'])
                    && !it.ends_with(':')
                    && it.parse::<f64>().is_err()
            };
            format!(
                "{name}: {}",
                value.as_str().filter(is_plain).map_or(value.to_string(), String::from)
            )
        };
        let Some(at) = entries.iter().position(|it| it.name == *name) else {
            lines.push(value.as_ref().map(line));
            continue;
        };
        let end = starts.get(at + 1).copied().unwrap_or(text.lines().count());
        for rest in &mut lines[starts[at] + 1..end] {
            rest.take_if(|it| !it.trim().is_empty() && !it.starts_with('#'));
        }
        lines[starts[at]] = value.as_ref().map(line);
    }
    write_durably(
        file,
        lines.into_iter().flatten().map(|it| it + "\n").collect::<String>().as_bytes(),
    )
}

/// Saves the values, if the pipeline loads with them.
pub(super) fn save(global: &Global, values: &[(String, String)], unset: &[String]) -> Result<()> {
    let pipeline = global.pipeline_with(typed(values), unset, BTreeMap::new())?;
    let ([open, secret], project) = (global.saved_files(), global.beside_pipeline(""));
    let mut changes: [BTreeMap<String, Option<Json>>; 2] = Default::default();
    changes.iter_mut().for_each(|it| it.extend(unset.iter().map(|name| (name.clone(), None))));
    for (name, text) in values {
        let value = if pipeline.params.is_path(name) {
            from_project(name, text, &project)?
        } else {
            text.as_str().into()
        };
        let has_password = is_full_url(text)
            && (text.contains('?') || text.starts_with("http") && text.contains('@'));
        let is_secret = pipeline.params.is_secret(name) || has_password;
        changes[usize::from(is_secret)].insert(name.clone(), Some(value));
        changes[usize::from(!is_secret)].insert(name.clone(), None);
        if is_secret {
            create_state_folder(&project.join(STATE_FOLDER))?;
            say(&format!(
                "`{name}` holds a secret, so it goes into {}, which git ignores",
                secret.display()
            ));
        }
    }
    let [to_open, to_secret] = changes.map(Vec::from_iter);
    rewrite(&open, &to_open).and_then(|()| rewrite(&secret, &to_secret))?;
    let close = || {
        fs::set_permissions(&secret, fs::Permissions::from_mode(0o600)).on_file("write", &secret)
    };
    if secret.exists() { close() } else { Ok(()) }
}

pub fn set(global: &Global, arguments: &Arguments) -> Result<()> {
    let Arguments { values, unset } = arguments;
    let saved = global.saved()?;
    if let Some(name) = unset.iter().find(|name| !saved.iter().any(|it| it.name == **name)) {
        return Err(Error::usage(format!("`{name}` is not set"))
            .suggest(name, saved.iter().map(|it| &it.name)));
    }
    if values.len() + unset.len() > 0 {
        save(global, values, unset)?;
    }
    let [open, _] = global.saved_files();
    let shown = |it: Override| (it.name, if it.is_secret { "(secret)".into() } else { it.text });
    let saved: BTreeMap<String, String> = global.saved()?.into_iter().map(shown).collect();
    match global.json {
        true => print_json(&saved),
        false if saved.is_empty() => print(&format!("{} sets no param", open.display())),
        false => print(&aligned(&Vec::from_iter(saved.into_iter().map(|it| vec![it.0, it.1])))),
    }
}
