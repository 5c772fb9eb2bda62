//! Anthropic's Messages.

use serde_json::{Value as Json, json};

use super::{Reply, Request, count, cut_off, ended_oddly, items, text_of};
use crate::model::price::Tokens;
use crate::model::record::{Flaw, FlawKind};
use crate::model::settings::Model;

const VERSION: &str = "2026-10-21";
/// The last version that takes `temperature`, `top_p` and `top_k`.
const VERSION_WITH_SAMPLING: &str = "2023-06-01";

pub fn body(model: &Model, request: &Request<'_>) -> Json {
    json!({
        "model": model.id,
        "max_tokens": request.output_limit,
        "system": (!request.system.is_empty()).then_some(request.system),
        "messages": [{"role": "user", "content": request.user}],
        "output_config": {
            "format": {"type": "json_schema", "schema": request.schema},
            "effort": model.sampling.reasoning_effort,
        },
        "temperature": model.sampling.temperature,
        "top_p": model.sampling.top_p,
    })
}

pub fn headers(model: &Model) -> Vec<(&'static str, String)> {
    let sampling = &model.sampling;
    let samples =
        sampling.temperature.or(sampling.top_p).is_some() || sampling.extra.contains_key("top_k");
    vec![("anthropic-version", if samples { VERSION_WITH_SAMPLING } else { VERSION }.into())]
}

pub fn reply(body: &Json) -> Option<Reply> {
    let finish = text_of(&body["stop_reason"])?;
    let blocks = items(&body["content"]).iter().filter(|block| block["type"] == "text");
    let text = match &*finish {
        "end_turn" => Ok(blocks.filter_map(|block| block["text"].as_str()).collect()),
        "max_tokens" => Err(cut_off()),
        "model_context_window_exceeded" => Err(Flaw::new(FlawKind::TooLarge, &finish)),
        "refusal" => {
            let details = ["category", "explanation"].map(|it| body["stop_details"][it].as_str());
            let details: Vec<&str> = details.into_iter().flatten().collect();
            Err(Flaw::new(
                FlawKind::Refused,
                if details.is_empty() { "no cause given".into() } else { details.join(": ") },
            ))
        }
        other => Err(ended_oddly(other)),
    };
    let usage = &body["usage"];
    let tokens = usage["output_tokens"].as_u64().map(|output| Tokens {
        input: count(&usage["input_tokens"]),
        cached_input: count(&usage["cache_read_input_tokens"]),
        cache_write: count(&usage["cache_creation_input_tokens"]),
        output: output as f64,
    });
    Some(Reply { text, finish, served_model: text_of(&body["model"]), tokens, suspension: None })
}
