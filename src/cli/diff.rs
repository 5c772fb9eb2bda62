//! `diff`: compares two pins, or a pin and the last build, row by row.

use clap::Args;
use serde_json::json;

use super::Global;
use super::terminal::{brief, print, print_json};
use crate::registry::REGISTRY;
use oraclebuild_core::error::Result;
use oraclebuild_engine as engine;
use oraclebuild_engine::store::Extent;
use oraclebuild_engine::{Opened, Options, Pin, Side, TableDiff};

const VALUE_CHARS: usize = 60;
const ONLY_OUTPUTS: &str = "note: a pin has only its output files here, so no cause is traced; \
    `push --audit` sends the rest";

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
    let tables = global.with_reading_cx(None, Options::default(), |cx| {
        let last = || {
            let build = global.last_build(cx.store, Extent::Full)?;
            build.check_finished().and_then(|()| Pin::outline(&build))
        };
        let after = arguments.after.as_ref();
        let pins = [
            global.read_pin(&arguments.before)?,
            after.map_or_else(last, |it| global.read_pin(it))?,
        ];
        let names = [Some(&arguments.before), after]
            .map(|it| it.map_or("the last build".into(), |it| format!("the pin {it}")));
        let open = |at: usize| {
            Opened::new(pins[at].clone(), cx.store, &REGISTRY).map_err(|it| it.within(&names[at]))
        };
        let has_only_outputs = pins.each_ref().map(|it| it.has_only_outputs(cx.store));
        if !has_only_outputs.contains(&true) {
            return engine::diff([&open(0)?, &open(1)?], &arguments.node, cx.observer);
        }
        let side = |at: usize| match has_only_outputs[at] {
            true => Side::of_files(&pins[at], cx.store),
            false => Side::of_tables(&open(at)?),
        };
        cx.observer.note(ONLY_OUTPUTS);
        engine::diff_files(&[side(0)?, side(1)?], &arguments.node)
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
    // Labels come first, and the hashes of records last.
    let place = |name: &str| (!table.labels.contains(name), name.ends_with("_record"));
    let mut columns = Vec::from_iter(&table.columns);
    columns.sort_by_key(|it| place(it.0));
    let columns: Vec<String> =
        columns.iter().map(|(name, rows)| format!("{} {rows}", line(name))).collect();
    let mut text = format!("{node}: {added} added, {removed} removed, {changed} changed\n");
    for (label, counts) in [("causes", causes), ("columns", columns)] {
        text.extend((!counts.is_empty()).then(|| format!("  {label}: {}\n", counts.join(", "))));
    }
    // A new prompt changes every row's record, so list the most informative rows first: those that
    // were added or removed, then those with the most changed labels, then the most other changes.
    let mut rows: Vec<_> = table.rows.iter().collect();
    rows.sort_by_cached_key(|row| {
        let labels = row.columns.keys().filter(|it| !place(it).0).count();
        let others = row.columns.keys().filter(|it| !place(it).1).count();
        (!row.columns.is_empty(), std::cmp::Reverse((labels, others)))
    });
    for row in rows.iter().take(limit) {
        let causes = Vec::from_iter(row.causes.iter().copied()).join(", ");
        let causes = if causes.is_empty() { causes } else { format!(" ({causes})") };
        text += &format!("  {} {}{causes}\n", row.change, line(&row.key));
        let mut columns = Vec::from_iter(&row.columns);
        columns.sort_by_key(|it| place(it.0));
        for (name, [before, after]) in columns {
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
