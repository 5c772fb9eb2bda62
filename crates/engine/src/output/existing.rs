//! Rules for the files already in the output folder: sample data never replaces the user's own, and
//! an output that was not requested is either kept up to date or removed.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::ledger::{Given, Ledger};
use super::staged::Staged;
use crate::op::kind::{Node, Pipeline};
use crate::pipeline_snapshot::without_secrets;
use crate::request::BuildRequest;
use oraclebuild_core::error::{Error, Result, quoted};
use oraclebuild_lang::{Override, normalised};

/// The output nodes with files in the folder that are not among `asked`, in the order of building.
pub(crate) fn unasked<'a>(
    pipeline: &'a Pipeline,
    asked: &[&Node],
    ledger: &Ledger<'_>,
) -> Vec<&'a Node> {
    let (in_folder, is_asked) =
        (ledger.nodes(), |name: &str| asked.iter().any(|it| it.shape.name == name));
    let nodes = pipeline.nodes.iter().filter(|it| !it.op.outputs().is_empty());
    nodes.filter(|it| in_folder.contains(&&*it.shape.name) && !is_asked(&it.shape.name)).collect()
}

/// The `--set` params that the folder's files were built with, but that this run does not set and
/// no requested node reads.
pub(crate) fn dropped_params<'l>(
    pipeline: &Pipeline,
    asked: &[&Node],
    ledger: &'l Ledger<'_>,
) -> Vec<(&'l String, &'l Given)> {
    let is_current = |name: &String| {
        pipeline.overrides.iter().any(|it| it.name == *name)
            || asked.iter().any(|it| it.params.contains(name))
    };
    ledger.entries.given.iter().filter(|it| !is_current(it.0)).collect()
}

/// The earlier `--set` values to reuse, such as a release's licence, so that unrequested outputs
/// stay as they were. Empty if an output directory is requested, since it states every param.
pub fn kept_settings(
    pipeline: &Pipeline,
    asked: &[&Node],
    ledger: &Ledger<'_>,
) -> Result<Vec<Override>> {
    let others: Vec<String> =
        unasked(pipeline, asked, ledger).iter().map(|it| it.shape.name.clone()).collect();
    let writes_files = asked.iter().any(|it| !it.op.outputs().is_empty());
    if others.is_empty()
        || !writes_files
        || asked.iter().any(|it| it.op.directory_writer().is_some())
    {
        return Ok(Vec::new());
    }
    let read: HashSet<&String> =
        pipeline.needed_for(&others)?.into_iter().flat_map(|it| &it.params).collect();
    let kept = |(name, given): (&String, &Given)| {
        let text = given.text.clone().filter(|_| read.contains(name))?;
        Some(Override {
            name: name.clone(),
            text,
            folder: given.folder.clone(),
            ..Override::default()
        })
    };
    Ok(dropped_params(pipeline, asked, ledger).into_iter().filter_map(kept).collect())
}

/// Saves in the ledger the `--set` values and data sources behind this run's files.
pub(crate) fn note_settings(request: &BuildRequest<'_>, ledger: &mut Ledger<'_>) {
    let params = &request.pipeline.params;
    let given = |it: &Override| {
        let is_plain = !params.is_secret(&it.name) && without_secrets(&it.text, false) == it.text;
        (
            it.name.clone(),
            Given { text: is_plain.then(|| it.text.clone()), folder: normalised(&it.folder) },
        )
    };
    ledger.entries.given =
        request.pipeline.overrides.iter().filter(|it| it.at.is_none()).map(given).collect();
    let (paths, shown): (BTreeMap<_, _>, BTreeMap<_, _>) =
        (params.paths().collect(), params.shown().collect());
    let text = |name: &str| {
        let written = || shown.get(name).map(|it| it.as_str().map_or(it.to_string(), String::from));
        paths
            .get(name)
            .cloned()
            .or_else(written)
            .map_or("VALUE".into(), |it| without_secrets(&it, false))
    };
    let own =
        params.places().map(|it| it.0).filter(|name| !request.samples.iter().any(|it| it == name));
    ledger.entries.own_sources = own.map(|name| (name.into(), text(name))).collect();
}

/// The error for a run that would replace the user's data with sample data. `settings` are the
/// params that name the sample; `others` are further settings that the files were built with.
fn refusal(
    request: &BuildRequest<'_>,
    what: String,
    settings: &[(&String, &str)],
    others: &[(&String, &str)],
) -> Error {
    let words: String = settings
        .iter()
        .chain(others)
        .map(|(name, value)| format!(" {}", quoted(&format!("{name}={value}"))))
        .collect();
    let names: Vec<&str> = settings.iter().map(|it| &**it.0).collect();
    Error::usage(format!("{what}, and `{}` now names the made-up sample; nothing was changed", names.join("` and `"))).hint(format!(
        "to go on with your own data, type `{} set{words}` and run again; to try the sample, add --out DIR",
        request.program
    ))
}

/// Fails if files built from the user's own data would be rebuilt from sample data. Called before
/// anything is built.
pub(crate) fn check_sources(request: &BuildRequest<'_>, ledger: &Ledger<'_>) -> Result<()> {
    let own = |name| Some((name, &**ledger.entries.own_sources.get(name)?));
    let replaced: Vec<_> = request.samples.iter().filter_map(own).collect();
    let is_lost = |name: &String| {
        !request.samples.contains(name)
            && !request.pipeline.overrides.iter().any(|it| it.name == *name)
    };
    let given = ledger
        .entries
        .given
        .iter()
        .filter(|it| is_lost(it.0) && !request.pipeline.params.is_secret(it.0));
    let others: Vec<_> = given.filter_map(|(name, it)| Some((name, it.text.as_deref()?))).collect();
    match replaced.first() {
        Some((_, source)) if request.writes_files() => Err(refusal(
            request,
            format!("the files in {} were built from {source}", request.out.display()),
            &replaced,
            &others,
        )),
        _ => Ok(()),
    }
}

/// Fails if sample data would replace a file of unknown origin, which may hold the user's own data.
/// Called before the files are put in place.
pub(crate) fn check_replaced(
    request: &BuildRequest<'_>,
    staged: &Staged,
    ledger: &Ledger<'_>,
) -> Result<()> {
    match (request.samples.first(), ledger.foreign_files(staged).first()) {
        (Some(param), Some(name)) => {
            let what = format!(
                "{} may have been built from your own data",
                Path::new(request.out).join(name).display()
            );
            Err(refusal(request, what, &[(param, "PATH")], &[]))
        }
        _ => Ok(()),
    }
}
