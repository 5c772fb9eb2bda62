//! `model_cost`: what a model node's answers are worth, whichever run bought them.

use std::collections::BTreeSet;

use crate::engine::{Capture, Input, Op, Outcome, Output, TableOp};
use crate::error::{Error, Result};
use crate::model::{Answered, ModelName, Price, RULES, Tokens};
use crate::ops::OpKind;
use crate::ops::columns::typed;
use crate::pipeline::{Keys, Settings};
use crate::table::{Digest, Value};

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
    /// Null for a price that cannot be read; only the model in use must have a sound one.
    prices: Vec<(ModelName, Option<Price>)>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare([
        ("model", "string", "Who answered; null if nothing was asked."),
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
    /// A record's hash does not cover its tokens, so another cache may know other ones.
    fn capture(&self) -> Capture {
        Capture::Fixed
    }

    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let (mut model, mut records) = (Value::Null, BTreeSet::new());
        input.each(0, |_, row| {
            model = row[self.slots[0]].clone();
            records.extend(
                Digest::try_from(row[self.slots[1]].to_string())
                    .ok()
                    .filter(|_| model.as_str() != Some(RULES)),
            );
            Ok(())
        })?;
        let mut tokens = Tokens::default();
        for id in &records {
            let lost = || {
                Error::failed(format!("the record {id} is missing or damaged"))
                    .hint("`pull` may bring it back")
            };
            tokens = tokens + Answered::named(id, input.store())?.ok_or_else(lost)?.notes.tokens;
        }
        let name = ModelName::parse(&model.to_text());
        let price = self.prices.iter().rfind(|it| Some(&it.0) == name.as_ref()).and_then(|it| it.1);
        let usd = if records.is_empty() { Some(0.0) } else { price.map(|it| it.of(tokens)) };
        let [input, output] =
            [tokens.all_input(), tokens.output].map(|it| Value::Int(it.round() as i64));
        out.row("all".into(), Outcome::Row(vec![model, input, output, usd.into()]))
    }
}
