//! Google's generateContent, which the Gemini API and Vertex share.

use serde_json::{Value as Json, json};

use super::{Output, Request, items, text_of, usage};
use crate::messages::Message;
use crate::record::{Flaw, FlawKind};
use crate::settings::Model;

const BLOCKED: [&str; 8] = [
    "SAFETY",
    "RECITATION",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "LANGUAGE",
    "ESCALATION",
    "MODEL_ARMOR",
];
pub const ACCOUNT_RESTRICTED: &str = "PUP_LIMITED_DISABLED";

pub fn body(model: &Model, request: &Request<'_>) -> Json {
    let sampling = &model.sampling;
    let thinking = match (&sampling.reasoning_effort, sampling.thinking_budget) {
        (_, Some(budget)) => Some(json!({"thinkingBudget": budget})),
        (Some(level), _) => Some(json!({"thinkingLevel": level.to_uppercase()})),
        _ => None,
    };
    let content = |it: &Message| json!({"role": if it.role == "user" { "user" } else { "model" }, "parts": [{"text": it.content}]});
    json!({
    "systemInstruction": (!request.system.is_empty()).then(|| json!({"parts": [{"text": request.system}]})),
        "contents": Json::from_iter(request.messages.iter().map(content)),
        "generationConfig": {
            "responseMimeType": request.schema.map(|_| "application/json"),
            "responseJsonSchema": request.schema,
            "maxOutputTokens": request.output_limit,
            "temperature": sampling.temperature,
            "topP": sampling.top_p,
            "seed": request.seed,
            "thinkingConfig": thinking,
        },
    })
}

pub fn output(body: &Json) -> Option<Output> {
    let (candidate, usage) = (&body["candidates"][0], &body["usageMetadata"]);
    let block = text_of(&body["promptFeedback"]["blockReason"]);
    if candidate.is_null() && block.is_none() && usage.is_null() {
        return None;
    }
    let finish =
        text_of(&candidate["finishReason"]).or(block.clone()).unwrap_or_else(|| "null".into());
    let parts = items(&candidate["content"]["parts"]).iter().filter(|part| part["thought"] != true);
    let flaw = match (&*finish, block) {
        (_, Some(block)) => {
            Some(Flaw::new(FlawKind::Refused, format!("the prompt was blocked: {block}")))
        }
        ("STOP", _) => None,
        ("MAX_TOKENS" | "CONTINUATION", _) => Some(Flaw::cut_off()),
        (blocked, _) if BLOCKED.contains(&blocked) => Some(Flaw::new(FlawKind::Refused, blocked)),
        (other, _) => Some(Flaw::odd_ending(other)),
    };
    Some(Output {
        text: parts.filter_map(|part| part["text"].as_str()).collect(),
        served_model: text_of(&body["modelVersion"]),
        tokens: usage::gemini(usage),
        flaw,
        finish,
    })
}
