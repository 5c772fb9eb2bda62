//! Google's generateContent, which the Gemini API and Vertex share.

use serde_json::{Value as Json, json};

use super::{Reply, Request, count, cut_off, ended_oddly, items, text_of};
use crate::model::price::Tokens;
use crate::model::record::{Flaw, FlawKind};
use crate::model::settings::Model;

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
const ACCOUNT_RESTRICTED: &str = "PUP_LIMITED_DISABLED";

pub fn body(model: &Model, request: &Request<'_>) -> Json {
    let sampling = &model.sampling;
    let thinking = match (&sampling.reasoning_effort, sampling.thinking_budget) {
        (_, Some(budget)) => Some(json!({"thinkingBudget": budget})),
        (Some(level), _) => Some(json!({"thinkingLevel": level.to_uppercase()})),
        _ => None,
    };
    json!({
        "systemInstruction": (!request.system.is_empty()).then(|| json!({"parts": [{"text": request.system}]})),
        "contents": [{"role": "user", "parts": [{"text": request.user}]}],
        "generationConfig": {
            "responseMimeType": "application/json",
            "responseJsonSchema": request.schema,
            "maxOutputTokens": request.output_limit,
            "temperature": sampling.temperature,
            "topP": sampling.top_p,
            "seed": sampling.seed,
            "thinkingConfig": thinking,
        },
    })
}

pub fn reply(body: &Json) -> Option<Reply> {
    let (candidate, usage) = (&body["candidates"][0], &body["usageMetadata"]);
    let block = text_of(&body["promptFeedback"]["blockReason"]);
    if candidate.is_null() && block.is_none() && usage.is_null() {
        return None;
    }
    let finish =
        text_of(&candidate["finishReason"]).or(block.clone()).unwrap_or_else(|| "null".into());
    let parts = items(&candidate["content"]["parts"]).iter().filter(|part| part["thought"] != true);
    let text = match (&*finish, block) {
        (_, Some(block)) => {
            Err(Flaw::new(FlawKind::Refused, format!("the prompt was blocked: {block}")))
        }
        ("STOP", _) => Ok(parts.filter_map(|part| part["text"].as_str()).collect()),
        ("MAX_TOKENS" | "CONTINUATION", _) => Err(cut_off()),
        (blocked, _) if BLOCKED.contains(&blocked) => Err(Flaw::new(FlawKind::Refused, blocked)),
        (other, _) => Err(ended_oddly(other)),
    };
    let cached_input = count(&usage["cachedContentTokenCount"]);
    let output = count(&usage["candidatesTokenCount"]) + count(&usage["thoughtsTokenCount"]);
    // Text with no count of its tokens has a cost that is unknown, not nil.
    let is_counted = output > 0.0 || text.is_err() && finish != "MAX_TOKENS";
    let tokens = usage["promptTokenCount"].as_u64().filter(|_| is_counted).map(|input| Tokens {
        input: (input as f64 - cached_input).max(0.0),
        cached_input,
        cache_write: 0.0,
        output,
    });
    let suspension = (finish == ACCOUNT_RESTRICTED).then(|| finish.clone());
    Some(Reply { text, finish, served_model: text_of(&body["modelVersion"]), tokens, suspension })
}
