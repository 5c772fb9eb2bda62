//! Renders a build as one HTML page that works offline. Rust chooses the page's data, and the
//! scripts in `assets/` draw it.

mod dataset;
mod nodes;
mod page;
mod sheet;

use std::io::Write;
use std::path::Path;

use serde_json::json;

pub use page::is_report;

use crate::registry::REGISTRY;
use oraclebuild_core::error::Result;
use oraclebuild_engine::{LastBuild, PRIVATE_FOLDER, Table};
use oraclebuild_lang::Shape;
use page::Blocks;

/// An output that has more rows than the page holds.
pub struct Sampled {
    pub node: String,
    pub rows: usize,
}

/// Writes the page, with at most `max_rows` rows of each output.
pub fn write(
    build: &LastBuild<'_>,
    max_rows: usize,
    scratch: &Path,
    out: &mut impl Write,
) -> Result<Vec<Sampled>> {
    let tables: Vec<Table<'_>> = build.tables().filter(|it| is_public(it.shape())).collect();
    let mut outputs: Vec<Table<'_>> =
        tables.iter().copied().filter(|it| it.shape().op == "export").collect();
    if outputs.is_empty() {
        outputs.extend(tables.last());
    }
    let explainer = build.explainer(&REGISTRY);
    let explainer = explainer.as_ref();
    let shown =
        Vec::from_iter(tables.iter().filter_map(|it| explainer?.phase_of(&it.shape().name)));
    let phases =
        explainer.iter().flat_map(|it| it.phases()).filter(|it| shown.contains(&&*it.name));
    let (mut blocks, mut datasets, mut measures) = (Blocks::new(scratch)?, Vec::new(), Vec::new());
    for &table in &outputs {
        match dataset::is_measure(table) {
            true => measures.push(dataset::measure(table)?),
            false => {
                datasets.push(dataset::dataset(build, explainer, table, max_rows, &mut blocks)?)
            }
        }
    }
    let overview = json!({
        "version": env!("CARGO_PKG_VERSION"),
        // Only a flag, since the failure's message may reveal the user's paths.
        "hasFailed": build.failure.is_some(),
        "phases": Vec::from_iter(phases.map(|it| json!({"name": it.name, "doc": it.doc}))),
        "nodes": nodes::describe(&tables, explainer),
        "datasets": datasets,
        "measures": measures,
    });
    page::write(&overview, blocks, out)?;
    let sampled =
        outputs.iter().filter(|it| it.ok_count() > max_rows && !dataset::is_measure(**it));
    Ok(sampled.map(|it| Sampled { node: it.shape().name.clone(), rows: it.ok_count() }).collect())
}

fn is_public(shape: &Shape) -> bool {
    let folder = shape.file.as_deref().and_then(|it| Path::new(it).parent());
    !shape.private && !folder.is_some_and(|it| it.starts_with(PRIVATE_FOLDER))
}
