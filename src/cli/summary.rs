//! The summary printed at the end of a run: a table of nodes, failed rows and empty outputs.

use std::path::Path;
use std::time::Duration;

use super::terminal::{aligned, brief};
use oraclebuild_core::error::counted;
use oraclebuild_engine::{NodeReport, Report, Tally, dollars};

/// A node that took this share of the run, and at least a second, gets a line.
const SLOW_SHARE: f64 = 0.2;
const MAX_NAMED_FILTERS: usize = 3;
const REASON_CHARS: usize = 100;

pub fn reused<'a>(nodes: impl Iterator<Item = &'a NodeReport>) -> String {
    let (shards, run) =
        nodes.fold((0, 0), |(shards, run), it| (shards + it.shards, run + it.shards_run));
    // Rounded down, so that 100% means that nothing ran.
    (100 * shards.saturating_sub(run)).checked_div(shards).map_or("-".into(), |it| format!("{it}%"))
}

pub fn cost<'a>(nodes: impl Iterator<Item = &'a NodeReport> + Clone) -> String {
    let is_unknown = nodes.clone().any(|it| it.spend.unpriced && it.spend.requests > 0);
    if is_unknown {
        "no price".into()
    } else {
        dollars(nodes.fold(0.0, |sum, it| sum + it.spend.cost_usd))
    }
}

/// A line for each output and for each node that was slow or asked a model, then a total.
pub fn table(report: &Report, out: &Path, time: Duration) -> String {
    let seconds = |time: Duration| format!("{:.1}s", time.as_secs_f64());
    let is_slow = |it: &NodeReport| it.time >= time.mul_f64(SLOW_SHARE).max(Duration::from_secs(1));
    let mut lines =
        vec![["node", "rows", "reused", "time", "cost", "output"].map(String::from).to_vec()];
    for node in report
        .nodes
        .iter()
        .filter(|it| !it.outputs.is_empty() || it.spend.requests > 0 || is_slow(it))
    {
        // Omit the data dictionary, which sits beside its data. `--json` lists every file.
        let shown =
            node.outputs.iter().filter(|it| !it.to_string_lossy().ends_with(".dictionary.md"));
        let paths: Vec<String> = shown.map(|it| out.join(it).display().to_string()).collect();
        let rows = if node.is_directory { "-".into() } else { node.tally.rows.to_string() };
        let one = std::iter::once(node);
        lines.push(vec![
            node.name.clone(),
            rows,
            reused(one.clone()),
            seconds(node.time),
            cost(one),
            paths.join(" "),
        ]);
    }
    let all = report.nodes.iter();
    lines.push(vec![
        format!("all {}", counted(all.len(), "node")),
        String::new(),
        reused(all.clone()),
        seconds(time),
        cost(all),
    ]);
    aligned(&lines)
}

/// A line for each node with failed rows, so that an incomplete dataset does not look complete.
pub fn failures(report: &Report) -> impl Iterator<Item = String> {
    report.nodes.iter().filter_map(|node| {
        let (Tally { failed, rows, .. }, reason) = (&node.tally, node.first_failure.as_ref()?);
        let (all, reason) =
            (counted(failed + rows, "row"), brief(&reason.as_str().into(), REASON_CHARS));
        Some(format!("{}: {failed} of {all} failed, such as: {reason}", node.name))
    })
}

/// Explains where an empty node lost its last rows: in the node itself, or upstream along `over`.
pub fn why_empty(report: &Report, node: &NodeReport) -> Option<String> {
    let over =
        |node: &NodeReport| report.nodes.iter().find(|it| Some(&it.name) == node.over.as_ref());
    let empty =
        std::iter::successors(Some(node), |it| over(it)).take_while(|it| it.tally.rows == 0);
    let first = empty.last()?;
    let (NodeReport { name, tally: Tally { filtered, failed, .. }, .. }, given) =
        (first, over(first));
    let mut filters = Vec::from_iter(filtered);
    filters.sort_by_key(|it| std::cmp::Reverse(it.1));
    let removed = filters
        .iter()
        .take(MAX_NAMED_FILTERS)
        .map(|(filter, rows)| format!("the filter `{filter}` removed {rows}"));
    let causes: Vec<String> =
        removed.chain((*failed > 0).then(|| format!("{failed} failed"))).collect();
    Some(match given {
        _ if !causes.is_empty() => format!("at {name}, {}", causes.join(", ")),
        Some(given) => format!("{name} made none from the rows of {}", given.name),
        None => format!("the source {name} gave none"),
    })
}
