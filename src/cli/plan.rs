//! `plan`: prints what `run` would build, why, and the estimated cost.

use super::run::{Arguments, report_json};
use super::terminal::{aligned, print, print_json};
use super::{Global, phases, spend};
use oraclebuild_core::error::{Result, counted};
use oraclebuild_engine as engine;
use oraclebuild_engine::{NodeReport, Report, dollars};

const MAX_CAUSES: usize = 4;

pub fn plan(global: &Global, arguments: &Arguments) -> Result<()> {
    let mut report = Report::default();
    arguments.perform(global, engine::plan, false, &mut report)?;
    let mut json = report_json(&report, |node, fields| {
        fields["causes"] = node.causes.clone().into();
        fields["upper_bound"] = node.is_upper_bound.into();
        fields["guesses"] = serde_json::json!(node.guesses);
    });
    json["is_guess"] = report.is_guess().into();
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
    let table = match arguments.is_by_phase(&report) {
        true => phases::plan_table(&report),
        false => aligned(&[header].into_iter().chain(stale.iter().map(line)).collect::<Vec<_>>()),
    };
    let costs = Some(spend::table(&report)).filter(|it| !it.is_empty());
    let costs = costs.map(|it| format!("\n{it}\n")).unwrap_or_default();
    let download =
        |it: &NodeReport| Some(format!("{} would {}\n", it.name, it.downloads.as_ref()?));
    let downloads: String = report.nodes.iter().filter_map(download).collect();
    let about = if report.total(|it| it.requests) > 0 { "about " } else { "" };
    let unrun =
        report.nodes.iter().flat_map(|it| &it.guesses).find(|it| it.is_program && !it.has_stand_in);
    let doubt = match unrun {
        Some(it) => {
            format!(
                "; the total is a guess, since {} has not run (`plan --sample` tries it)",
                it.node
            )
        }
        None if report.is_guess() => "; the total is a guess".into(),
        None => String::new(),
    };
    let budget =
        arguments.budget().filter(|it| *it < report.committed_usd + report.total(|it| it.cost_usd));
    let budget = budget.map(|it| {
        let spent = (report.committed_usd > 0.0)
            .then(|| format!("with the {} spent so far, ", dollars(report.committed_usd)));
        format!(
            "\n{}that is more than the budget of {}, at which the run will stop",
            spent.unwrap_or_default(),
            dollars(it)
        )
    });
    print(&format!(
        "{table}{costs}{downloads}{} of {} stale; {about}{}{doubt}{}{}",
        stale.len(),
        counted(report.nodes.len(), "node"),
        spend::total(&report),
        spend::saving(&report),
        budget.unwrap_or_default(),
    ))
}
