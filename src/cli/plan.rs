//! `plan`.

use super::Global;
use super::run::{Arguments, report_json};
use super::terminal::{aligned, print, print_json};
use crate::engine::{self, NodeReport};
use crate::error::{Result, counted};

const MAX_CAUSES: usize = 4;

pub fn plan(global: &Global, arguments: &Arguments) -> Result<()> {
    let report = arguments.perform(global, engine::plan, false)?;
    let json = report_json(&report, |node, fields| {
        fields["causes"] = node.causes.clone().into();
        fields["upper_bound"] = node.is_upper_bound.into();
    });
    if global.json {
        return print_json(&json);
    }
    let stale: Vec<&NodeReport> = report.nodes.iter().filter(|node| node.shards_run > 0).collect();
    if stale.is_empty() {
        let files: String =
            report.outputs.iter().map(|it| format!("\nwould write {}", it.display())).collect();
        return print(&format!(
            "{}no shard is stale{files}",
            if files.is_empty() { "up to date: " } else { "" }
        ));
    }
    let line = |node: &&NodeReport| {
        let bound = if node.is_upper_bound { "up to " } else { "" };
        let mut causes: Vec<String> = node.causes.iter().take(MAX_CAUSES).cloned().collect();
        causes.extend(
            node.causes.len().checked_sub(MAX_CAUSES + 1).map(|more| format!("{} more", more + 1)),
        );
        let shards = format!("{bound}{}/{}", node.shards_run, node.shards);
        vec![node.name.clone(), shards, format!("{bound}{}", node.rows_run), causes.join("; ")]
    };
    let header = ["node", "stale shards", "rows", "why"].map(String::from).into();
    let table = aligned(&[header].into_iter().chain(stale.iter().map(line)).collect::<Vec<_>>());
    let requests = counted(report.nodes.iter().map(|node| node.requests).sum(), "request");
    let cost = json["cost_usd"].as_f64().unwrap_or_default();
    print(&format!(
        "{table}{} of {} stale; {requests}, ${cost:.2}",
        stale.len(),
        counted(report.nodes.len(), "node")
    ))
}
