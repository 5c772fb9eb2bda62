//! OpenAI's embeddings API, which llama.cpp, Ollama, vLLM and others serve too.

use serde_json::{Value as Json, json};

use super::{Fault, Reply, faults, items, merge, text_of};
use crate::price::Tokens;
use crate::settings::Model;
use oraclebuild_core::net::Response;

pub const EMBEDDING: &str = "embedding";

pub fn body<'a>(model: &Model, texts: impl Iterator<Item = &'a str>) -> Json {
    let mut body =
        json!({"model": model.id, "input": Json::from_iter(texts), "encoding_format": "float"});
    merge(&mut body, &model.sampling.extra.clone().into());
    body
}

/// Gives the vectors as a batch's reply, so that they are matched to rows and checked as any answer.
pub fn read(response: &Response) -> Result<Reply, Fault> {
    let body: Json = serde_json::from_str(&response.body).unwrap_or_default();
    if response.status != 200 || !body["data"].is_array() {
        return Err(faults::classify(response, &body));
    }
    // Gemini's compatible route leaves out an index of 0.
    let item = |it: &Json| json!({"id": it["index"].as_u64().unwrap_or_default().saturating_add(1), EMBEDDING: it[EMBEDDING]});
    let input = ["prompt_tokens", "total_tokens"]
        .iter()
        .find_map(|it| body["usage"][it].as_f64())
        .unwrap_or_default();
    Ok(Reply {
        text: Ok(
            json!({"items": Json::from_iter(items(&body["data"]).iter().map(item))}).to_string()
        ),
        finish: "stop".into(),
        served_model: text_of(&body["model"]),
        tokens: Tokens { input: input.max(0.0), ..Tokens::default() },
        is_counted: input > 0.0,
        has_reasoning: false,
        is_reasoning_apart: false,
        suspension: None,
    })
}
