//! What `run` and `plan` print for a pipeline that has phases.

use std::path::Path;
use std::time::Duration;

use super::summary::{cost, reused};
use super::terminal::aligned;
use oraclebuild_core::error::{counted, excerpt};
use oraclebuild_engine::{IS_STALE, NodeReport, Report};

/// The heading of the nodes that are in no phase.
pub const NO_PHASE: &str = "(other)";
const DOC_CHARS: usize = 80;
const MAX_FILES: usize = 4;
const MAX_CAUSES: usize = 3;

/// Each phase that has nodes in the report, with its doc and those nodes.
fn by_phase(report: &Report) -> Vec<(&str, &str, Vec<&NodeReport>)> {
    let phases = report.phases.iter().map(|it| (Some(&*it.name), &*it.doc)).chain([(None, "")]);
    let with_nodes = phases.map(|(name, doc)| {
        (
            name.unwrap_or(NO_PHASE),
            doc,
            Vec::from_iter(report.nodes.iter().filter(|it| it.phase.as_deref() == name)),
        )
    });
    with_nodes.filter(|it| !it.2.is_empty()).collect()
}

/// A line for each phase, then a total. Nodes overlap, so the phases' times may add up to more.
pub fn run_table(report: &Report, time: Duration) -> String {
    let line = |name: &str, doc: &str, nodes: &[&NodeReport], time: Duration| {
        let (nodes, doc) = (nodes.iter().copied(), doc.lines().next().unwrap_or_default());
        vec![
            name.into(),
            reused(nodes.clone()),
            format!("{:.1}s", time.as_secs_f64()),
            cost(nodes),
            excerpt(doc, DOC_CHARS),
        ]
    };
    let mut lines = vec![["phase", "reused", "time", "cost"].map(String::from).to_vec()];
    for (name, doc, nodes) in by_phase(report) {
        lines.push(line(name, doc, &nodes, nodes.iter().map(|it| it.time).sum()));
    }
    lines.push(line("all", "", &Vec::from_iter(&report.nodes), time));
    aligned(&lines)
}

/// How many rows each stage of the pipeline's funnel has, and where the files are.
pub fn funnel(report: &Report, out: &Path) -> Vec<String> {
    let stage = |(words, node): &(String, String)| {
        report
            .nodes
            .iter()
            .find(|it| it.name == *node)
            .map(|it| format!("{} {words}", it.tally.rows))
    };
    let stages: Vec<String> = report.funnel.iter().filter_map(stage).collect();
    // A data dictionary sits beside its data. `--json` lists every file.
    let files = report
        .nodes
        .iter()
        .flat_map(|it| &it.outputs)
        .filter(|it| !it.to_string_lossy().ends_with(".dictionary.md"));
    // The targets are built last, and matter most.
    let mut files: Vec<String> = files.map(|it| out.join(it).display().to_string()).collect();
    let more = files.drain(..files.len().saturating_sub(MAX_FILES)).count();
    files.extend((more > 0).then(|| format!("and {more} more")));
    let files = (!files.is_empty()).then(|| format!("files: {}", files.join(" ")));
    (!stages.is_empty()).then(|| stages.join(", ")).into_iter().chain(files).collect()
}

/// A line for each phase with stale nodes. It names the edits that made them stale, and not the
/// stale nodes before them.
pub fn plan_table(report: &Report) -> String {
    let mut lines = vec![["phase", "stale", "why"].map(String::from).to_vec()];
    for (name, _, nodes) in by_phase(report) {
        let stale: Vec<_> = nodes.iter().filter(|it| it.shards_run > 0).collect();
        let mut causes: Vec<(&str, Vec<&str>)> = Vec::new();
        for (node, cause) in
            stale.iter().flat_map(|node| node.causes.iter().map(move |it| (node, it)))
        {
            match causes.iter_mut().find(|it| it.0 == cause) {
                _ if cause.ends_with(IS_STALE) => {}
                Some((_, nodes)) => nodes.push(&node.name),
                None => causes.push((cause, vec![&node.name])),
            }
        }
        let cause = |(cause, nodes): &(&str, Vec<&str>)| match nodes[..] {
            [node] => format!("{node}: {cause}"),
            _ => format!("{}: {cause}", counted(nodes.len(), "node")),
        };
        let mut why: Vec<String> = causes.iter().take(MAX_CAUSES).map(cause).collect();
        why.extend(
            (causes.len() > MAX_CAUSES).then(|| format!("{} more", causes.len() - MAX_CAUSES)),
        );
        why.extend(causes.is_empty().then(|| "it reads stale nodes".into()));
        let count = format!("{} of {}", stale.len(), counted(nodes.len(), "node"));
        lines.extend((!stale.is_empty()).then(|| vec![name.into(), count, why.join("; ")]));
    }
    aligned(&lines)
}
