//! Builds request bodies and parses replies in each provider's format.

mod anthropic;
mod credentials;
mod dialect;
pub mod embeddings;

mod faults;
mod gemini;
mod google_token;

mod openai;
mod truncation;
mod usage;

use crate::messages::Message;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub use crate::endpoint::{Endpoint, variable};
pub use crate::headers::Header;
pub use credentials::Credentials;
pub use dialect::Dialect;
pub use faults::Fault;
pub use openai::ollama_context;
pub use truncation::letters;

use crate::name::Provider;
use crate::price::Tokens;
use crate::record::{Flaw, FlawKind};
use crate::settings::Model;
use crate::text::after_reasoning;
use oraclebuild_core::net::Response;
use truncation::{Server, was_cut};

/// Finish reasons that mean that the server, not the model, broke off the reply.
const BROKEN_OFF: [&str; 4] = ["null", "error", "abort", "insufficient_system_resource"];
pub const OLLAMA: &str = "fp_ollama";
/// Output tokens beyond a reply's text, such as end markers, that do not indicate reasoning.
const WRAPPING_TOKENS: usize = 50;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum LimitName {
    MaxTokens,
    MaxCompletionTokens,
}

/// What an OpenAI-compatible server has refused, and later requests therefore leave out.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Quirks {
    pub refused_limit: Option<LimitName>,
    /// The server accepts only plain JSON mode. The system text contains the schema anyway.
    pub refuses_schema: bool,
}

pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    /// `None` for free text.
    pub schema: Option<&'a Json>,
    pub seed: Option<i64>,
    pub output_limit: usize,
    pub quirks: Quirks,
}

/// What a provider's reply holds.
struct Output {
    text: String,
    flaw: Option<Flaw>,
    finish: String,
    served_model: Option<String>,
    tokens: Tokens,
}

/// A billed reply, whether or not it is usable.
pub struct Reply {
    pub text: Result<String, Flaw>,
    pub finish: String,
    pub served_model: Option<String>,
    pub tokens: Tokens,
    /// Whether `tokens` is the whole bill. Some servers leave counts out, or fill in zeros.
    pub is_counted: bool,
    pub has_reasoning: bool,
    /// Whether reasoning was counted outside the completion, where the output limit does not apply.
    is_reasoning_apart: bool,
    /// The provider's reason, if the reply says that the account is restricted. This ends the run.
    pub suspension: Option<String>,
}

impl Reply {
    /// Whether this reply shows that the output limit does not bound the billed output.
    pub fn is_unlimited(&self, output_limit: usize) -> bool {
        self.is_reasoning_apart || self.tokens.output > output_limit as f64
    }

    /// Whether the reply is empty or was broken off. That points to an outage, not to a bad row.
    pub fn is_empty(&self) -> bool {
        let is_wrapping = |it: char| it == '`' || it.is_whitespace();
        self.text.as_ref().is_ok_and(|it| matches!(it.trim_matches(is_wrapping), "" | "json"))
    }
}

pub fn body(model: &Model, request: &Request<'_>) -> Json {
    let mut body = match model.api() {
        Provider::OpenAi => openai::body(model, request),
        Provider::Anthropic => anthropic::body(model, request),
        Provider::Gemini | Provider::Vertex => gemini::body(model, request),
    };
    drop_unset(&mut body, 2);
    merge(&mut body, &model.sampling.extra.clone().into());
    body
}

/// The headers that hold no secret.
fn headers(model: &Model) -> Vec<(&'static str, String)> {
    match model.api() {
        Provider::OpenAi => openai::headers(model),
        Provider::Anthropic => anthropic::headers(model),
        Provider::Gemini | Provider::Vertex => Vec::new(),
    }
}

/// Parses a response. `prompt_letters` is the prompt's length as `letters` counts it.
pub fn read(
    model: &Model,
    response: &Response,
    prompt_letters: usize,
    ollama_context: Option<u64>,
) -> Result<Reply, Fault> {
    let body: Json = serde_json::from_str(&response.body).unwrap_or_default();
    let output = match model.api() {
        _ if response.status != 200 => None,
        Provider::OpenAi => openai::output(&body),
        Provider::Anthropic => anthropic::output(&body),
        Provider::Gemini | Provider::Vertex => gemini::output(&body),
    };
    let Output { mut text, mut flaw, finish, served_model, tokens } =
        output.ok_or_else(|| faults::classify(response, &body))?;
    let kind = flaw.as_ref().map(|it| it.kind);
    let has_output = !text.is_empty() || kind == Some(FlawKind::CutOff);
    let is_counted = tokens.all_input() > 0.0 && (tokens.output > 0.0 || !has_output);
    // No token is shorter than a byte, so tokens beyond the answer's length were reasoning.
    let answer_bytes = after_reasoning(&text).trim().len();
    let has_reasoning = tokens.output > (answer_bytes + WRAPPING_TOKENS) as f64
        || kind == Some(FlawKind::CutOff) && answer_bytes == 0;
    let is_reasoning_apart = body["usage"]["completion_tokens"]
        .as_f64()
        .is_some_and(|it| it + (WRAPPING_TOKENS as f64) < tokens.output);
    let is_ollama = body["system_fingerprint"] == OLLAMA;
    let server = if is_ollama { Server::Ollama(ollama_context) } else { Server::Other };
    if model.is_compatible() && was_cut(server, prompt_letters, tokens) {
        let advice = if is_ollama { "OLLAMA_CONTEXT_LENGTH" } else { "its context length" };
        let read = tokens.all_input();
        let cause =
            format!("the server cut the prompt short, and counts {read} tokens; raise {advice}");
        flaw = Some(Flaw::new(FlawKind::TooLarge, cause));
    } else if kind == Some(FlawKind::Invalid) && BROKEN_OFF.contains(&&*finish) {
        (text, flaw) = (String::new(), None);
    }
    let suspension = (finish == gemini::ACCOUNT_RESTRICTED).then(|| finish.clone());
    let text = flaw.map_or(Ok(text), Err);
    Ok(Reply {
        text,
        finish,
        served_model,
        tokens,
        is_counted,
        has_reasoning,
        is_reasoning_apart,
        suspension,
    })
}

pub fn classify(response: &Response) -> Fault {
    faults::classify(response, &serde_json::from_str(&response.body).unwrap_or_default())
}

/// The most output tokens that a request can be billed for.
pub fn billable_output(model: &Model, output_limit: usize) -> usize {
    match model.api() {
        // Google does not promise that thinking counts against the limit.
        Provider::Gemini | Provider::Vertex => {
            output_limit.saturating_add(model.sampling.thinking_budget.unwrap_or(output_limit))
        }
        Provider::OpenAi | Provider::Anthropic => output_limit,
    }
}

/// Removes null fields down to `depth`. Nulls within a schema are deeper, so they are kept.
fn drop_unset(json: &mut Json, depth: usize) {
    if let (Json::Object(fields), 1..) = (json, depth) {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(|value| drop_unset(value, depth - 1));
    }
}

fn merge(into: &mut Json, more: &Json) {
    match (into, more) {
        (Json::Object(into), Json::Object(more)) => {
            more.iter()
                .for_each(|(name, value)| merge(into.entry(name).or_insert(Json::Null), value));
        }
        (into, more) => *into = more.clone(),
    }
}

fn text_of(json: &Json) -> Option<String> {
    json.as_str().map(str::to_owned)
}

pub fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}
