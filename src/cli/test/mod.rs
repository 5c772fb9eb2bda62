//! `test`: runs the project's own cases, with no key and no source.

mod case;

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::progress::Progress;
use super::terminal::{brief, print, print_json, problem, say};
use super::{Global, start_workers};
use crate::registry::REGISTRY;
use case::{Case, cases_in, column_of, shape_of, typed};
use oraclebuild_core::error::{Error, OnFile, Result, collect_all, counted};
use oraclebuild_core::input::has_extension;
use oraclebuild_core::table::Value;
use oraclebuild_engine::store::{Layout, Store};
use oraclebuild_engine::{Cx, LastBuild, Meter, Options, Pipeline, Status, Table, build_case};
use oraclebuild_lang::{Entry, Files, KEY, REASON, STATUS, Shape};

const FOLDER: &str = "cases";
const FATES: [&str; 4] = ["ok", "filtered", "failed", "absent"];
const VALUE_CHARS: usize = 200;

#[derive(Args)]
pub struct Arguments {
    /// Files of cases [default: those in cases/ beside the pipeline file]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only the cases whose names hold this text
    #[arg(short = 'k', long, value_name = "TEXT")]
    only: Option<String>,
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.is_dir().then(|| folder.read_dir().on_file("read", folder)).transpose()?;
    let mut files = Vec::new();
    for entry in entries.into_iter().flatten() {
        let path = entry.on_file("read", folder)?.path();
        files.extend((has_extension(&path, "yaml") || has_extension(&path, "yml")).then_some(path));
    }
    files.sort();
    Ok(files)
}

pub fn test(global: &Global, arguments: &Arguments) -> Result<()> {
    // Loading checks the pipeline, and the examples of its patterns.
    Pipeline::load(&global.file, &[], &REGISTRY, Files::default())
        .or_else(|_| global.pipeline_with(Vec::new(), &[], Default::default()))?;
    let folder = global.beside_pipeline(FOLDER);
    let files =
        if arguments.files.is_empty() { files_in(&folder)? } else { arguments.files.clone() };
    let mut cases: Vec<Case> =
        collect_all(files.iter().map(|it| cases_in(it)))?.into_iter().flatten().collect();
    cases.retain(|it| arguments.only.as_ref().is_none_or(|text| it.name.contains(text)));
    if cases.is_empty() {
        return Err(Error::usage("there is no case to run")
            .hint(format!("write some in {}/NAME.yaml, or check -k", folder.display())));
    }
    start_workers(None)?;
    let scratch = tempfile::tempdir().on_file("write to", &std::env::temp_dir())?;
    let store = Store::open(&Layout {
        cache: Some(scratch.path().join("cache")),
        project: scratch.path().into(),
        ..global.layout()
    })?;
    let (options, progress, meter) =
        (Options { offline: true, ..Options::default() }, Progress::new(None), Meter::new(None));
    let mut results = Vec::new();
    for case in &cases {
        let result = run_case(case, &global.file, &Cx::new(&store, &options, &progress, &meter));
        let problems = result.err().map_or(Vec::new(), |it| [vec![it.clone()], it.others].concat());
        if !global.json {
            print(&format!(
                "{:4}  {}",
                if problems.is_empty() { "ok" } else { "FAIL" },
                brief(&case.name.as_str().into(), VALUE_CHARS)
            ))?;
            problems.iter().for_each(|it| say(&problem("error", it)));
        }
        let found = Vec::from_iter(problems.iter().map(|it| &it.message));
        results.push(json!({"name": case.name, "passed": found.is_empty(), "problems": found}));
    }
    let failed = results.iter().filter(|it| it["passed"] == false).count();
    match global.json {
        true => print_json(&json!({"cases": results}))?,
        false if failed == 0 => print(&format!("{} passed", counted(cases.len(), "case")))?,
        false => {}
    }
    if failed == 0 {
        Ok(())
    } else {
        Err(Error::failed(format!("{failed} of {} failed", counted(cases.len(), "case"))))
    }
}

/// A case sees the params' defaults and its own, and never the saved ones, so it holds on any machine.
fn run_case(case: &Case, file: &Path, cx: &Cx<'_>) -> Result<()> {
    let pipeline = Pipeline::load(file, &case.params, &REGISTRY, Files::default())?;
    let targets = collect_all(
        case.expected.iter().map(|it| shape_of(it, &pipeline).map(|it| it.name.clone())),
    )?;
    let build = build_case(&pipeline.needed_for(&targets)?, &case.given(&pipeline)?, cx)?;
    let rows = |node: &Entry| {
        collect_all(
            node.value
                .entries()?
                .iter()
                .map(|row| check_row(row, build.table(&node.name)?, &build)),
        )
    };
    collect_all(case.expected.iter().map(rows)).map(drop)
}

/// The named columns of the row with this key, whatever its status.
fn cells(table: Table<'_>, key: &str, columns: &[&str]) -> Result<Option<Vec<Value>>> {
    let shards =
        table.rows(&[&[KEY], columns].concat(), &[Status::Ok, Status::Filtered, Status::Failed]);
    let mut rows = shards.collect::<Result<Vec<_>>>()?.into_iter().flatten();
    Ok(rows.find(|it| it[0].as_str() == Some(key)).map(|it| it[1..].to_vec()))
}

/// Where and why a row that is not ok was stopped: at this node, or at one that it goes over.
fn cause(table: Table<'_>, key: &str, build: &LastBuild<'_>) -> Result<String> {
    let mut cause = String::new();
    for table in std::iter::successors(Some(table), |it| build.table(it.shape().over()?).ok()) {
        match cells(table, key, &[STATUS, REASON])? {
            Some(row) if !Status::Ok.is(&row[0]) => {
                cause = format!(", at {}: {}", table.shape().name, brief(&row[1], VALUE_CHARS))
            }
            _ => break,
        }
    }
    Ok(cause)
}

fn check_row(
    Entry { name: key, at, value: expected }: &Entry,
    table: Table<'_>,
    build: &LastBuild<'_>,
) -> Result<()> {
    let shape = table.shape();
    let wanted = if expected.is_map() { "ok".into() } else { expected.text()? };
    if !FATES.contains(&&*wanted) {
        return Err(expected.expected("a map of columns, or ok, filtered, failed or absent"));
    }
    let fate = cells(table, key, &[STATUS])?.map_or("absent".into(), |it| it[0].to_string());
    if fate != wanted {
        return Err(at.error(format!(
            "in {}, `{key}` should be {wanted} but is {fate}{}",
            shape.name,
            cause(table, key, build)?
        )));
    }
    let check = |column: &Entry| {
        // The table is built, so its columns are known even if they come from its data.
        let closed = Shape { open: false, ..shape.clone() };
        let wanted = typed(column, column_of(column, &closed)?, column.value.to_value())?;
        let found =
            cells(table, key, &[&column.name])?.and_then(|mut it| it.pop()).unwrap_or_default();
        if found == wanted || found.as_whole().is_some_and(|it| Some(it) == wanted.as_whole()) {
            return Ok(());
        }
        Err(column.at.error(format!(
            "in {}, `{key}` should have {} = {} but has {}",
            shape.name,
            column.name,
            wanted.quoted(),
            found.quoted()
        )))
    };
    collect_all(expected.entries().unwrap_or_default().iter().map(check)).map(drop)
}
