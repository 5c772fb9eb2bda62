//! Anthropic's Messages API.

use serde_json::{Value as Json, json};

use super::{Output, Request, items, text_of, usage};
use crate::name::Provider;
use crate::record::{Flaw, FlawKind};
use crate::settings::Model;

const VERSION: &str = "2026-10-21";
/// The last version that takes `temperature`, `top_p` and `top_k`.
const VERSION_WITH_SAMPLING: &str = "2023-06-01";

pub fn body(model: &Model, request: &Request<'_>) -> Json {
    let is_on_vertex = model.provider == Provider::Vertex;
    let format = request.schema.map(|it| json!({"type": "json_schema", "schema": it}));
    let effort = &model.sampling.reasoning_effort;
    json!({
        "model": (!is_on_vertex).then_some(&model.id),
        "anthropic_version": is_on_vertex.then(|| version(model)),
        "max_tokens": request.output_limit,
        "system": (!request.system.is_empty()).then_some(request.system),
        "messages": request.messages,
        "output_config": (format.is_some() || effort.is_some()).then(|| json!({"format": format, "effort": effort})),
        "temperature": model.sampling.temperature,
        "top_p": model.sampling.top_p,
    })
}

fn version(model: &Model) -> &'static str {
    let sampling = &model.sampling;
    let samples =
        sampling.temperature.or(sampling.top_p).is_some() || sampling.extra.contains_key("top_k");
    if samples { VERSION_WITH_SAMPLING } else { VERSION }
}

pub fn headers(model: &Model) -> Vec<(&'static str, String)> {
    vec![("anthropic-version", version(model).into())]
}

pub fn output(body: &Json) -> Option<Output> {
    let finish = text_of(&body["stop_reason"])?;
    let blocks = items(&body["content"]).iter().filter(|block| block["type"] == "text");
    let flaw = match &*finish {
        "end_turn" => None,
        "max_tokens" => Some(Flaw::cut_off()),
        "model_context_window_exceeded" => Some(Flaw::new(FlawKind::TooLarge, &finish)),
        "refusal" => {
            let details = ["category", "explanation"].map(|it| body["stop_details"][it].as_str());
            let details: Vec<&str> = details.into_iter().flatten().collect();
            Some(Flaw::new(
                FlawKind::Refused,
                if details.is_empty() { "no cause given".into() } else { details.join(": ") },
            ))
        }
        other => Some(Flaw::odd_ending(other)),
    };
    Some(Output {
        text: blocks.filter_map(|block| block["text"].as_str()).collect(),
        served_model: text_of(&body["model"]),
        tokens: usage::anthropic(&body["usage"]),
        flaw,
        finish,
    })
}
