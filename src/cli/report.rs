//! `report`: writes a build's HTML report to a file.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::builds::Which;
use super::progress::Progress;
use super::terminal::{print_json, say};
use super::{Global, start_workers};
use crate::report::Sampled;
use oraclebuild_core::error::Result;
use oraclebuild_engine::store::write_durably_with;
use oraclebuild_engine::{Ledger, set_aside};

#[derive(Args)]
pub struct Arguments {
    /// A folder for report.html, or a file whose name ends in .html. In an output folder, it describes that one [default: out/ beside the pipeline file]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// Of a larger output, take this many rows, evenly spread; 0 for all
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    max_rows: usize,
    #[command(flatten)]
    which: Which,
}

impl Arguments {
    fn file(&self, global: &Global) -> PathBuf {
        let usual =
            if self.which.trial { global.cache().join("trial") } else { global.usual_out() };
        let path = self.out.clone().unwrap_or(usual);
        let is_page =
            ["html", "htm"].iter().any(|it| oraclebuild_core::input::has_extension(&path, it));
        if is_page { path } else { path.join("report.html") }
    }
}

pub fn report(global: &Global, arguments: &Arguments) -> Result<()> {
    let path = arguments.file(global);
    let max_rows = if arguments.max_rows == 0 { usize::MAX } else { arguments.max_rows };
    start_workers(None)?;
    let (which, store) = (&arguments.which, global.open_to_read(&arguments.which)?);
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut ledger = Ledger::open(&store, &global.file, folder);
    let is_among_outputs = !ledger.nodes().is_empty();
    let build = global.build(&store, which, is_among_outputs.then_some(folder))?;
    if let Some(failure) = &build.failure {
        say(&format!("warning: the last build published nothing: {failure}"));
    }
    if path.is_file() && !crate::report::is_report(&path) {
        set_aside(&path, &Progress::new(None))?;
    }
    let sampled = write_durably_with(&path, |file| {
        crate::report::write(&build, max_rows, &store.scratch(), file)
    })?;
    if is_among_outputs && which.pin.is_none() {
        ledger.add_description(&path.file_name().unwrap_or_default().to_string_lossy())?;
    }
    for Sampled { node, rows } in &sampled {
        say(&format!(
            "warning: the page holds {max_rows} of the {rows} rows of {node}; --max-rows 0 takes all"
        ));
    }
    say(&format!("wrote {}; open it in a browser", path.display()));
    if global.json {
        let sampled: Vec<&String> = sampled.iter().map(|it| &it.node).collect();
        print_json(&json!({"report": path.to_string_lossy(), "sampled": sampled}))?;
    }
    Ok(())
}
