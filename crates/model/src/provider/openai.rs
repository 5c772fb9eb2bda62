//! OpenAI's Chat Completions API, and the servers that are compatible with it.

use serde_json::{Value as Json, json};

use super::{LimitName, Output, Request, items, text_of, usage};
use crate::endpoint::variable;
use crate::record::{Flaw, FlawKind};
use crate::settings::Model;

pub fn body(model: &Model, request: &Request<'_>) -> Json {
    let system =
        (!request.system.is_empty()).then(|| json!({"role": "system", "content": request.system}));
    let messages: Vec<Json> =
        system.into_iter().chain(request.messages.iter().map(|it| json!(it))).collect();
    let (sampling, is_openai) = (&model.sampling, model.endpoint.is_providers_own);
    let limit = |name| (request.quirks.refused_limit != Some(name)).then_some(request.output_limit);
    let format = request.schema.map(|schema| match request.quirks.refuses_schema {
        true => json!({"type": "json_object"}),
        false => json!({
            "type": "json_schema",
            "json_schema": {"name": "answer", "strict": true, "schema": schema}, }),
    });
    json!({
        "model": model.id,
        "messages": messages,
        "response_format": format,
        "max_completion_tokens": limit(LimitName::MaxCompletionTokens),
        // Ollama reads only this name, and some of OpenAI's models refuse it.
        "max_tokens": limit(LimitName::MaxTokens).filter(|_| !is_openai),
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "seed": request.seed,
        "reasoning_effort": sampling.reasoning_effort,
        "safety_identifier": model.safety_identifier,
        "store": is_openai.then_some(false),
        // By default OpenRouter drops the middle of a prompt that overflows a small context.
        "transforms": model.endpoint.is_under("openrouter.ai").then(|| json!([])),
    })
}

pub fn headers(model: &Model) -> Vec<(&'static str, String)> {
    let named = [("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")];
    let named = named.into_iter().filter(|_| model.endpoint.gets_usual_key);
    named.filter_map(|(header, name)| Some((header, variable(name)?))).collect()
}

pub fn output(body: &Json) -> Option<Output> {
    let choice = body["choices"].get(0)?;
    let message = &choice["message"];
    let finish = text_of(&choice["finish_reason"]).unwrap_or_else(|| "null".into());
    let flaw = match (&*finish, message["refusal"].as_str().filter(|it| !it.is_empty())) {
        (_, Some(refusal)) => Some(Flaw::new(FlawKind::Refused, refusal)),
        ("stop" | "eos" | "eos_token", _) => None,
        ("length", _) => Some(Flaw::cut_off()),
        ("model_length", _) => Some(Flaw::new(FlawKind::TooLarge, "the reply filled the context")),
        ("content_filter", _) => Some(Flaw::new(FlawKind::Refused, "content_filter")),
        (other, _) => Some(Flaw::odd_ending(other)),
    };
    // Mistral's reasoning models send a list of chunks.
    let chunks = items(&message["content"]).iter().filter(|it| it["type"] == "text");
    let joined = || chunks.filter_map(|it| it["text"].as_str()).collect();
    Some(Output {
        text: text_of(&message["content"]).unwrap_or_else(joined),
        served_model: text_of(&body["model"]),
        tokens: usage::openai(&body["usage"]),
        flaw,
        finish,
    })
}

/// The context length of this model in Ollama's list of loaded models.
pub fn ollama_context(listing: &str, id: &str) -> Option<u64> {
    let listing: Json = serde_json::from_str(listing).ok()?;
    let is_ours = |it: &&Json| {
        let name = it["name"].as_str().unwrap_or_default();
        name.trim_end_matches(":latest").eq_ignore_ascii_case(id.trim_end_matches(":latest"))
    };
    items(&listing["models"]).iter().find(is_ours)?["context_length"].as_u64().filter(|it| *it > 0)
}
