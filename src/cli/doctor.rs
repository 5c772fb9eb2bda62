//! `doctor`: tries what a run depends on, and says what to change.

use clap::Args;
use serde_json::{Value as Json, json};

use super::spend::money;
use super::terminal::{aligned, print, print_json};
use super::{Global, Overrides, work_in};
use crate::registry::requirements;
use oraclebuild_core::error::{Error, OnFile, Result, counted};
use oraclebuild_engine::store::Store;
use oraclebuild_engine::{Cx, Options, Pipeline, Spend, TryOut, dollars, stop_if_interrupted};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    overrides: Overrides,
}

struct Check {
    name: String,
    result: Result<String>,
    /// Whether a plain run of this pipeline fails if this check does.
    is_needed: bool,
    spend: Spend,
}

impl Check {
    fn new(name: &str, is_needed: bool, result: Result<String>) -> Self {
        Self { name: name.into(), result, is_needed, spend: Spend::default() }
    }

    fn of_model(node: &str, TryOut { service, result, spend }: TryOut) -> Self {
        let result = result.map(|notes| {
            ["it answers in the node's schema".into()]
                .into_iter()
                .chain(notes)
                .collect::<Vec<_>>()
                .join("; ")
        });
        // The check's name already says which model it is.
        let unnamed = |it: Error| Error {
            message: it.message.trim_start_matches(&service).trim_start_matches([':', ' ']).into(),
            ..it
        };
        Self {
            name: format!("{node}: {service}"),
            result: result.map_err(unnamed),
            is_needed: true,
            spend,
        }
    }

    fn status(&self) -> &'static str {
        match (&self.result, self.is_needed) {
            (Ok(_), _) => "ok",
            (Err(_), true) => "failed",
            (Err(_), false) => "warning",
        }
    }

    fn json(&self) -> Json {
        let Spend {
            requests,
            input_tokens,
            output_tokens,
            cost_usd,
            unconfirmed_usd,
            unpriced,
            ..
        } = self.spend;
        json!({
            "name": self.name, "status": self.status(),
            "detail": self.result.as_ref().unwrap_or_else(|it| &it.message),
            "hint": self.result.as_ref().err().and_then(|it| it.hint.as_ref()),
            "requests": requests, "input_tokens": input_tokens, "output_tokens": output_tokens,
            "cost_usd": (!unpriced).then_some(cost_usd), "unconfirmed_usd": unconfirmed_usd,
        })
    }

    fn lines(&self) -> Vec<Vec<String>> {
        let below = |text: String| vec![String::new(), String::new(), text];
        let detail = self.result.as_ref().unwrap_or_else(|it| &it.message);
        let hint = self.result.as_ref().err().and_then(|it| it.hint.as_ref());
        let first = vec![self.status().into(), self.name.clone(), detail.clone()];
        let cost = (self.spend.requests > 0).then(|| cost(self.spend));
        [first]
            .into_iter()
            .chain(hint.map(|it| format!("hint: {it}")).into_iter().chain(cost).map(below))
            .collect()
    }
}

fn cost(spend: Spend) -> String {
    let Spend {
        requests, input_tokens, output_tokens, cost_usd, unconfirmed_usd, unpriced, ..
    } = spend;
    let unconfirmed = Some(unconfirmed_usd)
        .filter(|it| *it > 0.0)
        .map(|it| format!(", and at most {} that was not reported", dollars(it)));
    format!(
        "{}, {input_tokens} tokens in, {output_tokens} out, {}{}",
        counted(requests, "request"),
        money(cost_usd, unpriced),
        unconfirmed.unwrap_or_default()
    )
}

fn cache(store: &Store) -> Result<String> {
    let scratch = store.scratch();
    tempfile::tempfile_in(&scratch).on_file("write to", &scratch)?;
    store.check_can_keep()?;
    Ok(format!(
        "{} can be written, and paid answers go to {}",
        store.root().display(),
        store.data().display()
    ))
}

fn models(pipeline: &Pipeline, cx: &Cx<'_>) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for (name, op) in pipeline.nodes.iter().filter_map(|it| Some((&it.shape.name, it.op.paid()?))) {
        checks.extend(op.try_out(cx).into_iter().map(|it| Check::of_model(name, it)));
        stop_if_interrupted()?;
    }
    let none = || {
        Check::new(
            "models",
            true,
            Ok("the pipeline names no hosted model, so nothing was sent".into()),
        )
    };
    checks.extend(checks.is_empty().then(none));
    Ok(checks)
}

pub fn doctor(global: &Global, arguments: &Arguments) -> Result<()> {
    let pipeline = global.pipeline(&arguments.overrides);
    let loaded = pipeline
        .as_ref()
        .map(|it| format!("{} has {}", it.file.display(), counted(it.nodes.len(), "node")));
    let ops = || pipeline.iter().flat_map(|it| &it.nodes).map(|it| &*it.shape.op);
    let required =
        requirements().map(|it| Check::new(it.name, ops().any(it.is_needed_by), (it.check)()));
    let mut checks: Vec<Check> = required.collect();
    checks.push(Check::new("pipeline", true, loaded.map_err(Error::clone)));
    // Without a pipeline file, opening the cache would create a stray folder.
    if global.file.exists() {
        let store = Store::open(&global.layout());
        checks.push(Check::new(
            "cache",
            true,
            store.as_ref().map_err(Error::clone).and_then(cache),
        ));
        if let (Ok(store), Ok(pipeline)) = (store, &pipeline) {
            checks.extend(work_in(store, None, Options::default(), |cx| models(pipeline, cx))?);
        }
    }
    let spend = checks.iter().fold(Spend::default(), |all, it| all + it.spend);
    if global.json {
        print_json(
            &json!({"checks": checks.iter().map(Check::json).collect::<Vec<_>>(), "cost_usd": spend.cost_usd}),
        )?;
    } else {
        let total =
            if spend.requests > 0 { format!("in all: {}", cost(spend)) } else { String::new() };
        let table = aligned(&checks.iter().flat_map(Check::lines).collect::<Vec<_>>());
        print(format!("{table}{total}").trim_end())?;
    }
    match checks.iter().filter(|it| it.status() == "failed").count() {
        0 => Ok(()),
        failed => Err(Error::failed(format!("{} failed", counted(failed, "check")))),
    }
}
