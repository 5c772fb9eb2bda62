//! `why`: prints a row's lineage.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;
use serde_json::{Value as Json, json};

use super::Global;
use super::builds::Which;
use super::terminal::{brief, print, print_json, say};
use crate::registry::REGISTRY;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::Value;
use oraclebuild_engine::store::{Extent, Store};
use oraclebuild_engine::{LastBuild, Lineage, Step};
use oraclebuild_model::{Answered, Exchange};

const VALUE_CHARS: usize = 110;
const MAX_LISTED_KEYS: usize = 10;

#[derive(Args)]
pub struct Arguments {
    /// A row's key, a unique start of one, or a commit that a row cites
    key: String,
    /// Print what every node read and gave, in place of the pipeline's summary
    #[arg(long)]
    all: bool,
    /// Print every value whole, and the exact request and reply of each model
    #[arg(long)]
    raw: bool,
    /// Include private columns
    #[arg(long)]
    private: bool,
    /// Explain this output folder [default: out/ beside the pipeline file]
    #[arg(long, value_name = "DIR", conflicts_with_all = ["trial", "pin"])]
    out: Option<PathBuf>,
    /// Explain the last run, even if it wrote no file
    #[arg(long, conflicts_with_all = ["trial", "pin", "out"])]
    last: bool,
    #[command(flatten)]
    which: Which,
}

pub fn why(global: &Global, arguments: &Arguments) -> Result<()> {
    let key = arguments.key.trim();
    if key.is_empty() {
        return Err(
            Error::usage("the key is empty").hint("`oraclebuild show NODE` lists some keys")
        );
    }
    let (which, store) = (&arguments.which, &global.open_to_read(&arguments.which)?);
    let tell = |build: &LastBuild<'_>| {
        let mut lineages =
            build.lineages(key, arguments.private, build.explainer(&REGISTRY).as_ref())?;
        lineages
            .iter_mut()
            .try_for_each(|it| add_records(it, arguments.raw, store))
            .map(|()| lineages)
    };
    let last = || global.last_build(store, Extent::Full);
    let build =
        if arguments.last { last() } else { global.build(store, which, arguments.out.as_deref()) };
    // A run that a check stopped left the output folder unchanged. The user may be asking about
    // that run or about the folder, so look up both.
    let is_of_folder =
        !which.trial && which.pin.is_none() && !build.as_ref().is_ok_and(|it| it.failure.is_some());
    let stopped =
        is_of_folder.then(|| LastBuild::stopped(store, &global.file)).transpose()?.flatten();
    let failure = stopped.as_ref().or(build.as_ref().ok()).and_then(|it| it.failure.as_ref());
    failure.inspect(|it| say(&format!("warning: the last build published nothing: {it}")));
    let (lineages, published) = match (stopped.as_ref().map(tell), build.and_then(|it| tell(&it))) {
        (Some(Ok(stopped)), published) => (stopped, published.ok()),
        (_, published) => (published?, None),
    };
    if global.json {
        let mut all = json!({"stories": lineages});
        published.inspect(|it| all["published"] = json!(it));
        return print_json(&all);
    }
    let mut page = Page {
        text: String::new(),
        is_raw: arguments.raw,
        is_brief: !(arguments.all || arguments.raw || arguments.private),
    };
    if let Some(published) = published {
        page.line("", "In the output folder:");
        page.rows(&published);
        page.line("", "\nIn the last run, which stopped and wrote nothing:");
    }
    page.rows(&lineages);
    print(&page.text)
}

/// Adds to each step the details of the record that it came from.
fn add_records(lineage: &mut Lineage, is_raw: bool, store: &Store) -> Result<()> {
    for step in &mut lineage.steps {
        let Some((&id, earlier)) = step.records_used.split_last() else { continue };
        let mut fields = json!({"sha256": id});
        let mut add = |more: Json| {
            fields.as_object_mut().zip(more.as_object()).map(|(all, more)| all.extend(more.clone()))
        };
        let Some(Answered { verdict, metadata, exchange, .. }) = Answered::named(&id, store)?
        else {
            add(json!({"problem": "the record is missing from the cache, or damaged"}));
            step.record = Some(fields);
            continue;
        };
        add(json!({"served_model": verdict.served_model, "finish": verdict.finish}));
        // A fallback answered if an earlier record failed, or if the row is ok though its
        // only record failed.
        let first = earlier.first().map(|it| Answered::named(it, store)).transpose()?.flatten();
        let own = verdict.failure.filter(|_| &*step.status == "ok");
        if let Some(failure) = first.and_then(|it| it.verdict.failure).or(own) {
            add(json!({"fallback_after": failure}));
        }
        match is_raw.then(|| Exchange::named(&exchange, store)).transpose()? {
            Some(Some(Exchange {
                time, url, request_id, status, rows, request, reply, ..
            })) => add(json!({
              "time": time, "url": url, "request_id": request_id, "status": status,
              "rows_in_request": rows, "id_in_request": metadata.id, "request": request, "reply": reply,
            })),
            Some(None) => {
                add(json!({"problem": "the exchange is missing from the cache, or damaged"}))
            }
            None => None,
        };
        step.record = Some(fields);
    }
    let mut related = lineage.related.iter_mut().flat_map(|it| &mut it.lineages);
    related.try_for_each(|lineage| add_records(lineage, is_raw, store))
}

struct Page {
    text: String,
    is_raw: bool,
    /// Whether a row that has a summary shows only that.
    is_brief: bool,
}

fn verdict(step: &Step) -> String {
    let reason = brief(&step.reason, 400);
    match (&*step.status, &step.dropped_by, &step.condition) {
        ("ok", ..) => "ok".into(),
        ("failed", ..) => format!("failed: {reason}"),
        (_, Some(node), _) => format!("not reached, dropped at {node}"),
        (_, _, Some(condition)) if *condition != reason => {
            format!("dropped by the filter `{reason}`; to pass takes: {condition}")
        }
        (_, _, Some(condition)) => format!("dropped by the filter `{condition}`"),
        _ => format!("dropped: {reason}"),
    }
}

impl Page {
    fn line(&mut self, indent: &str, text: &str) {
        self.text += &format!("{indent}{text}\n");
    }

    /// Prints the rows' summaries, or else those of the rows that they lead to, or else every step.
    fn rows(&mut self, lineages: &[Lineage]) {
        let related = lineages.iter().flat_map(|it| &it.related).flat_map(|it| &it.lineages);
        let mut summaries: Vec<&String> =
            lineages.iter().filter_map(|it| it.summary.as_ref()).collect();
        if summaries.is_empty() {
            summaries.extend(related.filter_map(|it| it.summary.as_ref()));
        }
        let mut seen = HashSet::new();
        summaries.retain(|it| self.is_brief && seen.insert(*it));
        match &summaries[..] {
            [] => lineages.iter().for_each(|it| self.lineage(it, "")),
            [only] => self.line("", only),
            several => {
                several
                    .iter()
                    .take(MAX_LISTED_KEYS)
                    .flat_map(|it| it.lines().take(2))
                    .for_each(|it| self.line("", it));
                self.line("", "\nAsk about one of these rows for more, or add --all.");
            }
        }
    }

    fn lineage(&mut self, lineage: &Lineage, indent: &str) {
        self.line(
            indent,
            &format!("{} (a row of {})", brief(&lineage.key.clone().into(), 400), lineage.source),
        );
        for output in lineage.steps.iter().filter(|step| step.op == "export") {
            let cause = lineage
                .steps
                .iter()
                .find(|it| Some(&it.node) == output.dropped_by.as_ref())
                .unwrap_or(output);
            let fate = match &*output.status {
                "ok" => format!("is in {}", output.node),
                _ => format!("is not in {}: at {}, {}", output.node, cause.node, verdict(cause)),
            };
            self.line(indent, &format!("  {fate}"));
        }
        self.line("", "");
        lineage.steps.iter().for_each(|step| self.step(step, indent));
        for related in &lineage.related {
            let mut keys: Vec<String> = related
                .keys
                .iter()
                .take(MAX_LISTED_KEYS)
                .map(|it| brief(&it.clone().into(), 400))
                .collect();
            keys.extend(
                related
                    .keys
                    .len()
                    .checked_sub(MAX_LISTED_KEYS + 1)
                    .map(|more| format!("and {} more", more + 1)),
            );
            self.line(indent, &format!("{}: {}", related.relation, keys.join(", ")));
            related
                .lineages
                .iter()
                .for_each(|lineage| self.lineage(lineage, &format!("{indent}    ")));
        }
    }

    fn step(&mut self, step: &Step, indent: &str) {
        self.line(indent, &format!("{} ({}): {}", step.node, step.op, verdict(step)));
        // Skip a successful export's inputs, which the steps above have already shown.
        for (name, value) in step
            .inputs
            .iter()
            .filter(|_| self.is_raw || step.op != "export" || *step.status != *"ok")
            .collect::<Vec<_>>()
        {
            self.value(&format!("{indent}  < {name}"), value, indent);
        }
        for (name, value) in &step.columns {
            self.value(&format!("{indent}  {}", brief(&name.clone().into(), 200)), value, indent);
        }
        for (name, value) in step.record.iter().filter_map(Json::as_object).flatten() {
            // An ok row already shows the sha256 in its `_record` column.
            if name != "sha256" || *step.status != *"ok" {
                self.value(&format!("{indent}  record {name}"), &value.clone().into(), indent);
            }
        }
    }

    fn value(&mut self, label: &str, value: &Value, indent: &str) {
        match value.as_str().filter(|text| self.is_raw && text.contains('\n')) {
            // The `|` prefix keeps a line of commit text from looking like a line of the lineage.
            Some(text) => {
                self.line(label, " =");
                text.lines().for_each(|line| self.line(indent, &format!("    | {line}")));
            }
            None => self.line(
                label,
                &format!(" = {}", brief(value, if self.is_raw { usize::MAX } else { VALUE_CHARS })),
            ),
        }
    }
}
