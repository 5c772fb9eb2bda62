//! What a run spent, or a plan expects to, as a table.

use super::terminal::aligned;
use oraclebuild_core::error::counted;
use oraclebuild_engine::{Guess, NodeReport, Report, Spend, dollars};

pub fn money(usd: f64, unpriced: bool) -> String {
    if unpriced { "no price".into() } else { dollars(usd) }
}

fn takes_part(node: &&NodeReport) -> bool {
    node.spend.requests + node.spend.rows_reused + node.guesses.len() > 0
}

/// A line for each paid node, or nothing if there is none.
pub fn table(report: &Report) -> String {
    let line = |node: &NodeReport| {
        let Spend {
            requests, input_tokens, output_tokens, rows_asked, rows_reused, unpriced, ..
        } = node.spend;
        let counts = [rows_asked as u64, requests as u64, input_tokens, output_tokens]
            .map(|it| it.to_string());
        let rest = [
            money(node.spend.cost_usd, unpriced),
            rows_reused.to_string(),
            money(node.spend.saved_usd, unpriced),
            guess(node),
        ];
        [&[node.name.clone()][..], &counts, &rest].concat()
    };
    let header = [
        "node",
        "rows asked",
        "requests",
        "tokens in",
        "tokens out",
        "cost",
        "rows reused",
        "saved",
    ];
    let lines: Vec<Vec<String>> = report.nodes.iter().filter(takes_part).map(line).collect();
    if lines.is_empty() {
        String::new()
    } else {
        aligned(&[vec![header.map(String::from).into()], lines].concat())
    }
}

fn guess(node: &NodeReport) -> String {
    let names = |is_meant: fn(&Guess) -> bool| {
        let guesses = node.guesses.iter().filter(|it| is_meant(it));
        Some(guesses.map(|it| &*it.node).collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty())
    };
    match (names(|it| !it.has_stand_in), names(|it| !it.is_program), names(|_| true)) {
        (Some(unrun), ..) => {
            format!("a guess: {unrun} has not run, so every row is taken to pass it")
        }
        (_, Some(unrun), _) => format!("a guess: {unrun} not run yet, so rules stood in"),
        (.., Some(tried)) => format!("a guess: {tried} ran on a sample"),
        _ => String::new(),
    }
}

/// The total, such as "3 requests, $0.12", followed by any unreported or unpriced costs.
pub fn total(report: &Report) -> String {
    let mut total = counted(report.total(|it| it.requests), "request");
    let asking = || report.nodes.iter().filter(|it| it.spend.requests > 0);
    let unpriced: Vec<&str> = asking().filter(|it| it.spend.unpriced).map(|it| &*it.name).collect();
    if unpriced.is_empty() || unpriced.len() < asking().count() {
        total += &format!(", {}", dollars(report.total(|it| it.cost_usd)));
    }
    let unconfirmed = report.total(|it| it.unconfirmed_usd);
    if unconfirmed > 0.0 {
        total += &format!(
            ", and up to {} for requests whose cost was not reported",
            dollars(unconfirmed)
        );
    }
    if !unpriced.is_empty() {
        total += &format!("; `models:` has no price for {}", unpriced.join(", "));
    }
    total
}

pub fn saving(report: &Report) -> String {
    let (rows, usd) = (report.total(|it| it.rows_reused), report.total(|it| it.saved_usd));
    match (rows, usd > 0.0) {
        (0, _) => String::new(),
        (_, true) => {
            format!("; {} from the cache, saving {}", counted(rows, "row"), dollars(usd))
        }
        (_, false) => format!("; {} from the cache", counted(rows, "row")),
    }
}
