//! `witness_plans`: reads the file that says how to run the tests of a project's fixes: see
//! docs/how-to/witnesses.md. The columns are `commit`, `repo`, `family` and `plan`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::json;
use walkdir::WalkDir;

use super::{TESTS, read_limits};
use crate::pattern::pattern_text;
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::table::{Encoder, Fields, Value, typed};
use oraclebuild_engine::{
    Cx, Op, OpKind, Outcome, Pieces, Source, SourceSnapshot, stop_if_interrupted,
};
use oraclebuild_lang::{Key, Keys, Part, Place, Settings, Takes, Yaml, existing, join, normalised};

pub const KIND: OpKind = OpKind {
    name: "witness_plans",
    doc: "How a project's tests are run.",
    version: 1,
    is_source: true,
    keys: &[Key::needed("path", Takes::Text, "A file of witnesses.")],
    build,
};

const COLUMNS: [(&str, &str, &str); 4] = [
    ("commit", "string", "The fix, as it was written; null in the row for all other fixes."),
    ("repo", "string", "The project that the file is for, if it says."),
    ("family", "string", "The family that the user gives the fix."),
    (
        "plan",
        "json",
        "`run`, `env`, `environment`, `environment_digest`, `tests`, `expect`, `copy`, `limits` and `is_own_run`.",
    ),
];
const PLAN_KEYS: [&str; 7] = ["run", "env", "environment", "tests", "expect", "copy", "limits"];
/// An `environment` folder must not contain any of these, or it would expose the host to a witness.
const NOT_FOR_WITNESSES: [&str; 5] = ["/proc", "/dev", "/run", "/etc", "/tmp"];

struct File(Option<Place>);

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    settings.declare_keys(Keys::New);
    settings.require_key("path")?;
    Ok(Op::Source(Box::new(File(settings.place("path")?))))
}

fn prepared_folder(yaml: &Yaml) -> Result<String> {
    let path = normalised(&join(yaml.at.folder(), &yaml.text()?));
    let missing = |_| {
        yaml.at
            .error(format!("there is no folder {}", path.display()))
            .hint("prepare it first, as with `python3 -m venv`")
    };
    let real = path.canonicalize().map_err(missing)?;
    let mut closed = NOT_FOR_WITNESSES.map(PathBuf::from).into_iter().chain(std::env::home_dir());
    match closed.find(|it| it.canonicalize().is_ok_and(|it| it.starts_with(&real))) {
        Some(closed) => Err(yaml
            .at
            .error(format!("{} would show a witness {}", path.display(), closed.display()))
            .hint("name only the folders that hold the interpreter and its packages")),
        None => Ok(path.to_string_lossy().into()),
    }
}

fn command(yaml: &Yaml) -> Result<Value> {
    let words = yaml.arguments()?;
    if words.iter().any(|it| it.contains(TESTS) && it != TESTS) {
        return Err(yaml
            .at
            .error("{tests} is replaced only where it is a whole argument")
            .hint(r#"for a shell, write [sh, -c, 'PROGRAM "$@"', sh, "{tests}"]"#));
    }
    Ok(Value::list(words))
}

fn variables(yaml: &Yaml) -> Result<Value> {
    let mut all = Vec::new();
    for entry in yaml.entries()? {
        let is_name = entry.name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        if !is_name || entry.name.is_empty() {
            return Err(entry.at.error(format!("`{}` cannot name a variable", entry.name)));
        }
        all.push((&*entry.name, entry.value.text()?.into()));
    }
    Ok(Value::map(all))
}

/// Overrides the default plan `usual` with the keys in `yaml`. `env` and `limits` are merged entry
/// by entry.
fn plan(yaml: &Yaml, usual: &Fields) -> Result<Fields> {
    let mut plan = usual.clone();
    for (key, given) in PLAN_KEYS.into_iter().filter_map(|key| Some((key, yaml.get(key)?))) {
        let value = match key {
            "run" => command(given)?,
            "env" => variables(given)?,
            "environment" => {
                Value::list(given.items().iter().map(prepared_folder).collect::<Result<Vec<_>>>()?)
            }
            "tests" => Value::list(given.texts()?.iter().map(|it| it.trim_start_matches("./"))),
            "expect" => pattern_text(yaml, key)?,
            "copy" => given.flag()?.into(),
            _ => read_limits(given)?,
        };
        let merged = match (usual.get(key), &value) {
            (Some(Value::Map(usual)), Value::Map(own)) => usual
                .iter()
                .chain(own.iter())
                .map(|(k, v)| (k.clone(), v.clone()))
                .collect::<Fields>()
                .into(),
            _ => value,
        };
        plan.insert(key.into(), merged);
    }
    Ok(plan)
}

/// A digest of the folder's contents, so that installing a package makes witness results stale.
/// `__pycache__` is skipped, because Python rewrites it on its own.
fn content_of(folder: &Path, cx: &Cx) -> Result<String> {
    let mut content = Encoder::default();
    for entry in WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|it| it.file_name() != "__pycache__")
    {
        stop_if_interrupted()?;
        let entry = entry.on_file("list", folder)?;
        content.bytes(
            entry
                .path()
                .strip_prefix(folder)
                .unwrap_or(entry.path())
                .as_os_str()
                .as_encoded_bytes(),
        );
        if entry.file_type().is_file() {
            content.digest(&cx.store.file_digest(entry.path())?.0);
        } else if let Ok(target) = entry.path().read_link() {
            content.bytes(target.as_os_str().as_encoded_bytes());
        }
    }
    Ok(content.finish().to_string())
}

/// Fails unless the worker's `environment` folders match the digests in the plan.
pub(super) fn check_environment(plan: &Value, cx: &Cx) -> Result<()> {
    let digests = plan.field("environment_digest").items();
    for (folder, digest) in
        plan.field("environment").items().iter().map(Value::to_string).zip(digests)
    {
        if content_of(folder.as_ref(), cx).ok().as_deref() != digest.as_str() {
            return Err(Error::failed(format!("{folder} is not the same here as for the run"))
                .hint("give each worker a copy of it, at that path"));
        }
    }
    Ok(())
}

fn rows(file: &Yaml, cx: &Cx) -> Result<Vec<(String, Vec<Value>)>> {
    file.allow_only(&[&PLAN_KEYS[..], &["repo", "fixes"]].concat(), "a file of witnesses")?;
    let text =
        |owner: &Yaml, key: &str| owner.get(key).map(Yaml::text).transpose().map(Value::from);
    let (usual, repo, mut contents) =
        (plan(file, &Fields::new())?, text(file, "repo")?, HashMap::new());
    let mut finished = |mut plan: Fields| -> Result<Value> {
        let mut digests = Vec::new();
        for folder in
            plan.get("environment").map_or(&[][..], Value::items).iter().map(Value::to_string)
        {
            let known = contents
                .get(&folder)
                .cloned()
                .map_or_else(|| content_of(folder.as_ref(), cx), Ok)?;
            digests.push(contents.entry(folder).or_insert(known).clone());
        }
        plan.insert("environment_digest".into(), Value::list(digests));
        Ok(plan.into())
    };
    // Row keys must not start with a commit id, or `why` would match both the plan and the commit.
    let mut rows = vec![(
        "plan for other fixes".into(),
        vec![Value::Null, repo.clone(), Value::Null, finished(usual.clone())?],
    )];
    for entry in file.section("fixes")? {
        if entry.name.contains('.') && entry.name.parse::<f64>().is_ok() {
            return Err(entry
                .at
                .error("YAML reads this commit's id as a number")
                .hint("put it in quotes"));
        }
        entry.value.allow_only(&[&PLAN_KEYS[..], &["family"]].concat(), "a fix")?;
        let mut own = plan(&entry.value, &usual)?;
        own.insert("is_own_run".into(), entry.value.get("run").is_some().into());
        let (family, plan) = (text(&entry.value, "family")?, finished(own)?);
        rows.push((
            format!("plan for {}", entry.name),
            vec![entry.name.as_str().into(), repo.clone(), family, plan],
        ));
    }
    Ok(rows)
}

impl Source for File {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        let rows =
            self.0.as_ref().map_or(Ok(Vec::new()), |it| rows(&Yaml::load(&existing(it)?)?, cx))?;
        let digest = Value::list(rows.iter().map(|it| Value::list(it.1.clone()))).digest();
        Ok(SourceSnapshot {
            parts: vec![Part::named(
                "the file of witnesses, or a prepared environment".into(),
                digest,
            )],
            facts: json!({"plans": rows.len()}),
            read: Box::new(move |pieces: &Pieces<'_>| {
                pieces.piece(digest, |cutter| {
                    rows.into_iter()
                        .try_for_each(|(key, row)| cutter.push(key.into(), Outcome::Row(row)))
                })
            }),
        })
    }
}
