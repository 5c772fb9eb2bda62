//! `answers`: lists, forgets or adopts each project's paid answers in the user's data folder.

use std::path::Path;

use clap::Args;
use indicatif::HumanBytes;
use serde_json::json;

use super::Global;
use super::terminal::{aligned, print, print_json, say};
use oraclebuild_core::error::{Error, Result, counted};
use oraclebuild_engine::Options;
use oraclebuild_engine::store::{Layout, ProjectData, Store};
use oraclebuild_lang::normalised;

#[derive(Args)]
pub struct Arguments {
    /// Delete this project's answers, and what its pins need. Name it by its id or its folder
    #[arg(long, value_name = "PROJECT")]
    forget: Option<String>,
    /// Add this project's answers and pins to those of the one here, as after cloning it again
    #[arg(long, value_name = "PROJECT", conflicts_with = "forget")]
    adopt: Option<String>,
}

fn named(name: &str) -> Result<ProjectData> {
    let (all, folder) =
        (ProjectData::all()?, Path::new(name).canonicalize().unwrap_or(normalised(name.as_ref())));
    let at_folder: Vec<&ProjectData> = all.iter().filter(|it| it.project == folder).collect();
    let by_id = all.iter().find(|it| it.id == name);
    let by_folder = at_folder.iter().copied().find(|it| at_folder.len() == 1 || it.is_in_place());
    by_id.or(by_folder).cloned().ok_or_else(|| {
        Error::usage(format!("`{name}` names no one project"))
            .hint("`oraclebuild answers` lists each with its id")
    })
}

pub fn answers(global: &Global, arguments: &Arguments) -> Result<()> {
    if let Some(name) = &arguments.forget {
        return forget(&named(name)?);
    }
    if let Some(name) = &arguments.adopt {
        let other = named(name)?;
        global.with_cx(Options::default(), |cx| {
            cx.wait_for_lock().and_then(|_lock| cx.store.adopt_project(&other))
        })?;
        say(&format!(
            "adopted {} of {}",
            counted(other.answers()?, "answer"),
            other.project.display()
        ));
        return Ok(());
    }
    let (mut lines, mut listed) =
        (vec![["id", "answers", "pins", "size", "project"].map(String::from).to_vec()], Vec::new());
    for data in ProjectData::all()? {
        let (answers, pins, bytes, project) =
            (data.answers()?, data.pins(), data.bytes()?, data.project.display());
        let place =
            format!("{project}{}", if data.is_in_place() { "" } else { " (moved or deleted)" });
        lines.push(vec![
            data.id.clone(),
            answers.to_string(),
            pins.to_string(),
            HumanBytes(bytes).to_string(),
            place,
        ]);
        listed.push(json!({
            "id": data.id, "answers": answers, "pins": pins, "bytes": bytes, "project": project.to_string(),
            "is_in_place": data.is_in_place(), "folder": data.path.to_string_lossy(),
        }));
    }
    if global.json { print_json(&json!({"projects": listed})) } else { print(&aligned(&lines)) }
}

fn forget(data: &ProjectData) -> Result<()> {
    let (layout, answers) = (
        Layout { project: data.project.clone(), cache: None, build_id: crate::registry::BUILD },
        data.answers().unwrap_or_default(),
    );
    let store = (data.is_in_place() && layout.cache().exists())
        .then(|| Store::open(&layout))
        .transpose()?;
    let busy = || {
        Error::failed(format!("{} is being built", data.project.display()))
            .hint("wait for that run to end")
    };
    let _lock = store.as_ref().map(|it| it.try_lock()?.ok_or_else(busy)).transpose()?;
    store.as_ref().map(Store::forget_answers).transpose()?;
    data.forget()?;
    say(&format!("forgot {} of {}", counted(answers, "answer"), data.project.display()));
    Ok(())
}
