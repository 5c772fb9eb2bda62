//! `model_cost`: goes over a `model` node, and gives one row with what its answers cost, whichever
//! run bought them. The columns are `model`, `input_tokens`, `output_tokens` and `usd`. An answer
//! that several rows share counts once. A fallback's answers have its own price, and refusals are
//! not counted.

use std::collections::{BTreeMap, BTreeSet};

use crate::name::{ModelName, RULES};
use crate::price::{Price, Tokens};
use crate::record::Answered;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Text, Value, typed};
use oraclebuild_engine::OVER;
use oraclebuild_engine::{Capture, Input, Op, OpKind, Outcome, Output, TableOp};
use oraclebuild_lang::{Keys, Settings};

pub const KIND: OpKind = OpKind {
    name: "model_cost",
    doc: "One row with what a model node's answers cost.",
    version: 1,
    is_source: false,
    keys: &[],
    build,
};

struct Cost {
    slots: [usize; 2],
    /// `None` if the price is missing or invalid. Only the model in use must have a valid price.
    prices: Vec<(ModelName, Option<Price>)>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare([
        ("model", "string", "Who answered, as `A + B` if a fallback did too; null if nothing was asked."),
        ("input_tokens", "int", "The answered rows' share of their requests' input."),
        ("output_tokens", "int", "The same of the output."),
        ("usd", "float", "What those tokens cost at the price under `models`; null without one, and 0 for rules."),
    ].map(typed))?;
    settings.declare_keys(Keys::Single);
    let mut prices = Vec::new();
    for entry in settings.models()? {
        let price = entry
            .value
            .get("price")
            .and_then(|it| settings.filled(&format!("price of {}", entry.name), it).ok());
        prices.extend(
            ModelName::parse(&entry.name)
                .map(|name| (name, price.and_then(|it| Price::read(&it).ok()))),
        );
    }
    Ok(Op::Table(Box::new(Cost {
        slots: ["_model", "_record"].map(|it| settings.own_slot(it)),
        prices,
    })))
}

impl TableOp for Cost {
    /// A record's hash does not cover its token counts, so another cache may have different counts.
    fn capture(&self) -> Capture {
        Capture::Fixed
    }

    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let mut by_model: BTreeMap<Text, BTreeSet<Digest>> = BTreeMap::new();
        input.each(OVER, |_, row| {
            let [model, record] = self.slots.map(|it| row[it].to_text());
            let record = Digest::try_from(record.to_string()).ok().filter(|_| &*model != RULES);
            by_model.entry(model).or_default().extend(record);
            Ok(())
        })?;
        let (mut tokens, mut usd) = (Tokens::default(), Some(0.0));
        for (model, records) in by_model.iter().filter(|it| !it.1.is_empty()) {
            let mut used = Tokens::default();
            for id in records {
                used = used + Answered::needed(id, input.store())?.metadata.tokens;
            }
            let name = ModelName::parse(model);
            let price =
                self.prices.iter().rfind(|it| Some(&it.0) == name.as_ref()).and_then(|it| it.1);
            (tokens, usd) = (tokens + used, usd.zip(price).map(|(usd, it)| usd + it.of(used)));
        }
        let mut models = Vec::from_iter(by_model.keys().map(|it| &**it));
        models.sort_by_key(|it| std::cmp::Reverse(by_model[*it].len()));
        let model = if models.is_empty() { Value::Null } else { models.join(" + ").into() };
        let [input, output] =
            [tokens.all_input(), tokens.output].map(|it| Value::Int(it.round() as i64));
        out.row("all".into(), Outcome::Row(vec![model, input, output, usd.into()]))
    }
}
