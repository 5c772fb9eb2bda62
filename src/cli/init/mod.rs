//! `init`: writes a new project from a template.

mod templates;

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use serde_json::json;

pub use templates::is_sample;

use super::terminal::{print_json, quoted, say};
use super::{Global, USUAL_FILE, params};
use oraclebuild_core::error::{Error, OnFile, Result, counted};
use templates::{TEMPLATES, Template};

const IGNORED: &str = "/cache\n/out\n";
/// A word within this edit distance of a template's name is taken as a typo, not a folder name.
const MAX_SLIP: usize = 2;

#[derive(Args)]
pub struct Arguments {
    /// history, cve, invariants, sft, reviews or blank [default: history]
    template: Option<String>,
    /// The folder to write into [default: the current one]
    #[arg(value_hint = ValueHint::DirPath)]
    dir: Option<PathBuf>,
    /// The clone, bundle or URL to build from, in place of the made-up sample
    #[arg(long, value_name = "PATH")]
    repo: Option<String>,
}

impl Arguments {
    fn resolve(&self) -> Result<(&'static Template, PathBuf)> {
        let Some(word) = &self.template else { return Ok((&TEMPLATES[0], ".".into())) };
        if let Some(template) = TEMPLATES.iter().find(|it| it.name.eq_ignore_ascii_case(word)) {
            return Ok((template, self.dir.clone().unwrap_or(".".into())));
        }
        let is_slip = |it: &Template| {
            strsim::osa_distance(it.name, &word.to_lowercase()) <= MAX_SLIP.min(it.name.len() / 3)
        };
        if self.dir.is_some() || !word.contains('/') && TEMPLATES.iter().any(is_slip) {
            return Err(Error::usage(format!("there is no template `{word}`"))
                .suggest(word, TEMPLATES.map(|it| it.name)));
        }
        Ok((&TEMPLATES[0], word.into()))
    }
}

pub fn init(global: &Global, arguments: &Arguments) -> Result<()> {
    let (template, folder) = arguments.resolve()?;
    let mut files = template.files()?;
    let mut values = Vec::new();
    if let Some(repo) = &arguments.repo {
        let cleared = template.for_sample_repo.ok_or_else(|| {
            Error::usage(format!("--repo: the template `{}` reads no repository", template.name))
                .hint(format!("leave it out, and then type `{}`", template.next))
        })?;
        params::from_project("--repo", repo, &folder)?;
        values.push(("repo".to_owned(), repo.clone()));
        values.extend(cleared.iter().map(|it| (it.to_string(), String::new())));
    }
    let is_taken = |name: &str| fs::symlink_metadata(folder.join(name)).is_ok();
    // Check every path before writing, so that a conflict leaves the folder unchanged.
    for (name, bytes) in &files {
        let path = folder.join(name);
        let is_other = is_taken(name) && !fs::read(&path).is_ok_and(|it| it == *bytes);
        let obstacle = path.ancestors().skip(1).find(|it| it.exists() && !it.is_dir());
        if let Some(path) = obstacle.or(is_other.then_some(&path)) {
            return Err(Error::usage(format!(
                "{} is already there, and nothing was written",
                path.display()
            ))
            .hint(format!(
                "name a new folder, as in `oraclebuild init {} my-dataset`",
                template.name
            )));
        }
    }
    if !is_taken(".gitignore") {
        files.push((".gitignore".into(), IGNORED.into()));
    } else if !fs::read(folder.join(".gitignore")).is_ok_and(|it| it == IGNORED.as_bytes()) {
        say("note: your .gitignore is left as it is; add /out to it");
    }
    for (name, bytes) in &files {
        let path = folder.join(name);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, bytes))
            .on_file("write", &path)?;
    }
    if !values.is_empty() {
        params::save(
            &Global { file: folder.join(USUAL_FILE), cache: None, json: false },
            &values,
            &[],
        )?;
        files.push((super::SAVED.into(), Vec::new()));
    }
    let enter = if folder == Path::new(".") {
        String::new()
    } else {
        format!("cd {} && ", quoted(&folder.to_string_lossy()))
    };
    say(&format!(
        "wrote {}. {}\nnext: {enter}oraclebuild run\nthen: {}",
        counted(files.len(), "file"),
        template.about,
        if values.is_empty() { template.next } else { "oraclebuild report" },
    ));
    let names: Vec<&String> = files.iter().map(|it| &it.0).collect();
    if global.json {
        print_json(
            &json!({"template": template.name, "folder": folder.to_string_lossy(), "files": names}),
        )?;
    }
    Ok(())
}
