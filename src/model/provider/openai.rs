//! OpenAI's Chat Completions, and the servers that copy it: llama.cpp, Ollama, vLLM.

use serde_json::{Value as Json, json};

use super::endpoint::variable;
use super::{Reply, Request, count, cut_off, ended_oddly, text_of};
use crate::model::price::Tokens;
use crate::model::record::{Flaw, FlawKind};
use crate::model::settings::Model;

pub fn body(model: &Model, request: &Request<'_>) -> Json {
    let message = |role: &str, content: &str| json!({"role": role, "content": content});
    let system = (!request.system.is_empty()).then(|| message("system", request.system));
    let messages: Vec<Json> = system.into_iter().chain([message("user", request.user)]).collect();
    let (sampling, is_openai) = (&model.sampling, model.endpoint.is_providers_own);
    let limit =
        |name: &str| (request.refused_limit_name != Some(name)).then_some(request.output_limit);
    json!({
        "model": model.id,
        "messages": messages,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "answer", "strict": true, "schema": request.schema},
        },
        "max_completion_tokens": limit("max_completion_tokens"),
        // Ollama reads only this name, and some of OpenAI's models refuse it.
        "max_tokens": limit("max_tokens").filter(|_| !is_openai),
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "seed": sampling.seed,
        "reasoning_effort": sampling.reasoning_effort,
        "safety_identifier": model.safety_identifier,
        "store": is_openai.then_some(false),
    })
}

pub fn headers(model: &Model) -> Vec<(&'static str, String)> {
    let named = [("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")];
    let named = named.into_iter().filter(|_| model.endpoint.gets_usual_key);
    named.filter_map(|(header, name)| Some((header, variable(name)?))).collect()
}

pub fn reply(body: &Json, prompt_bytes: usize) -> Option<Reply> {
    let choice = body["choices"].get(0)?;
    let (message, usage) = (&choice["message"], &body["usage"]);
    let finish = text_of(&choice["finish_reason"]).unwrap_or_else(|| "null".into());
    let prompt_tokens = count(&usage["prompt_tokens"]);
    let text = match (&*finish, message["refusal"].as_str().filter(|it| !it.is_empty())) {
        _ if body["system_fingerprint"] == "fp_ollama" && was_cut(prompt_bytes, prompt_tokens) => {
            let cause = format!(
                "Ollama read only {prompt_tokens} tokens of the prompt; raise its context length"
            );
            Err(Flaw::new(FlawKind::TooLarge, cause))
        }
        (_, Some(refusal)) => Err(Flaw::new(FlawKind::Refused, refusal)),
        ("stop", _) => Ok(text_of(&message["content"]).unwrap_or_default()),
        ("length", _) => Err(cut_off()),
        ("content_filter", _) => Err(Flaw::new(FlawKind::Refused, "content_filter")),
        (other, _) => Err(ended_oddly(other)),
    };
    let details = &usage["prompt_tokens_details"];
    let (cached_input, cache_write) =
        (count(&details["cached_tokens"]), count(&details["cache_write_tokens"]));
    let tokens = usage["completion_tokens"].as_u64().map(|output| Tokens {
        input: (prompt_tokens - cached_input - cache_write).max(0.0),
        cached_input,
        cache_write,
        output: output as f64,
    });
    Some(Reply { text, finish, served_model: text_of(&body["model"]), tokens, suspension: None })
}

/// Ollama cuts a long prompt to its context without saying so. The count then lies at a power of
/// two, or is far too small for the text.
fn was_cut(bytes: usize, tokens: f64) -> bool {
    let bytes_a_token = bytes as f64 / tokens;
    let fills_a_context = (tokens - tokens.log2().round().exp2()).abs() <= 2.0;
    tokens >= 2000.0 && (bytes_a_token > 7.0 || bytes_a_token > 3.0 && fills_a_context)
}
