//! `diff`.

use clap::Args;
use serde_json::json;

use super::Global;
use super::terminal::{brief, print, print_json};
use crate::engine::{self, Opened, Options, Pin, TableDiff};
use crate::error::Result;
use crate::ops::REGISTRY;

const VALUE_CHARS: usize = 60;

#[derive(Args)]
pub struct Arguments {
    /// The earlier pin
    before: String,
    /// The later pin [default: the last build]
    after: Option<String>,
    /// Compare these nodes [default: those that write a file]
    #[arg(long, value_delimiter = ',', value_name = "NODE")]
    node: Vec<String>,
    /// List at most this many rows of each; 0 for all. JSON has all.
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: usize,
}

pub fn diff(global: &Global, arguments: &Arguments) -> Result<()> {
    let tables = global.with_cx(Options::default(), |cx| {
        let last = || {
            Opened::new(
                global.with_last_build(false, |build, _| {
                    build.check_finished().and_then(|()| Pin::outline(build))
                })?,
                cx.store,
                &REGISTRY,
            )
        };
        let before = global.open_pin(&arguments.before, cx.store)?;
        let after =
            arguments.after.as_ref().map_or_else(last, |name| global.open_pin(name, cx.store))?;
        engine::diff([&before, &after], &arguments.node, cx.observer)
    })?;
    if global.json {
        return print_json(&json!({"tables": tables}));
    }
    let limit = if arguments.limit == 0 { usize::MAX } else { arguments.limit };
    print(&tables.iter().map(|it| text(it, limit)).collect::<String>())
}

fn text(table: &TableDiff, limit: usize) -> String {
    let TableDiff { node, added, removed, changed, .. } = table;
    if table.rows.is_empty() {
        return format!("{node}: no row differs\n");
    }
    let line = |name: &str| brief(&name.into(), 200);
    let causes: Vec<String> =
        table.causes.iter().map(|(cause, rows)| format!("{cause} {rows}")).collect();
    let columns: Vec<String> =
        table.columns.iter().map(|(name, rows)| format!("{} {rows}", line(name))).collect();
    let mut text = format!(
        "{node}: {added} added, {removed} removed, {changed} changed\n  causes: {}\n",
        causes.join(", ")
    );
    if !columns.is_empty() {
        text += &format!("  columns: {}\n", columns.join(", "));
    }
    // A new prompt gives every row a new record, so the rows with the most to show come first.
    let mut rows: Vec<_> = table.rows.iter().collect();
    rows.sort_by_key(|it| (!it.columns.is_empty(), std::cmp::Reverse(it.columns.len())));
    for row in rows.iter().take(limit) {
        text += &format!(
            "  {} {} ({})\n",
            row.change,
            line(&row.key),
            row.causes.iter().copied().collect::<Vec<_>>().join(", ")
        );
        for (name, [before, after]) in &row.columns {
            text += &format!(
                "    {}: {} -> {}\n",
                line(name),
                brief(before, VALUE_CHARS),
                brief(after, VALUE_CHARS)
            );
        }
    }
    if rows.len() > limit {
        text += &format!("  and {} more; -n 0 lists all\n", rows.len() - limit);
    }
    text
}
