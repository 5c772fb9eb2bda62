//! What differs between providers: where a request goes, what it holds, and how a reply reads.

mod anthropic;
mod credentials;
mod dialect;
mod endpoint;
mod faults;
mod gemini;
mod google_token;

mod openai;

use serde_json::Value as Json;

pub use credentials::Credentials;
pub use dialect::Dialect;
pub use endpoint::{Endpoint, variable};
pub use faults::Fault;

use super::name::Provider;
use super::price::Tokens;
use super::record::{Flaw, FlawKind};
use super::settings::Model;
use crate::net::Response;

/// How servers end a reply when the fault is theirs, not the model's.
const BROKEN_OFF: [&str; 3] = ["null", "error", "abort"];

pub struct Request<'a> {
    pub system: &'a str,
    pub user: &'a str,
    pub schema: &'a Json,
    pub output_limit: usize,
    /// A name for the output limit that the server has refused.
    pub refused_limit_name: Option<&'static str>,
}

/// A reply that was billed, whether or not it is of use.
pub struct Reply {
    pub text: Result<String, Flaw>,
    pub finish: String,
    pub served_model: Option<String>,
    pub tokens: Option<Tokens>,
    /// What the reply says of the account, if that ends the run.
    pub suspension: Option<String>,
}

impl Reply {
    /// Servers in an outage send these. They say nothing of the rows.
    pub fn is_empty(&self) -> bool {
        let is_wrapping = |it: char| it == '`' || it.is_whitespace();
        self.text.as_ref().is_ok_and(|it| matches!(it.trim_matches(is_wrapping), "" | "json"))
    }
}

pub fn body(model: &Model, request: &Request<'_>) -> Json {
    let mut body = match model.provider {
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
    match model.provider {
        Provider::OpenAi => openai::headers(model),
        Provider::Anthropic => anthropic::headers(model),
        Provider::Gemini | Provider::Vertex => Vec::new(),
    }
}

/// What came back for a request whose prompt had `prompt_bytes`.
pub fn read(model: &Model, response: &Response, prompt_bytes: usize) -> Result<Reply, Fault> {
    let body: Json = serde_json::from_str(&response.body).unwrap_or_default();
    let reply = match model.provider {
        _ if response.status != 200 => None,
        Provider::OpenAi => openai::reply(&body, prompt_bytes),
        Provider::Anthropic => anthropic::reply(&body),
        Provider::Gemini | Provider::Vertex => gemini::reply(&body),
    };
    let mut reply = reply.ok_or_else(|| faults::classify(response, &body))?;
    // Some servers fill in zeros where they count nothing.
    reply.tokens.take_if(|it| {
        it.all_input() == 0.0
            || it.output == 0.0 && reply.text.as_ref().is_ok_and(|it| !it.is_empty())
    });
    if reply.text.as_ref().is_err_and(|it| it.kind == FlawKind::Invalid)
        && BROKEN_OFF.contains(&&*reply.finish)
    {
        let cause = format!("the server broke the reply off (`{}`)", reply.finish);
        return Err(Fault::Passing {
            cause,
            is_throttling: false,
            delay: None,
            may_be_billed: true,
        });
    }
    Ok(reply)
}

pub fn classify(response: &Response) -> Fault {
    faults::classify(response, &serde_json::from_str(&response.body).unwrap_or_default())
}

/// The most output tokens that a request can be billed for.
pub fn billable_output(model: &Model, output_limit: usize) -> usize {
    match model.provider {
        // Google does not promise that thinking counts against the limit.
        Provider::Gemini | Provider::Vertex => {
            output_limit.saturating_add(model.sampling.thinking_budget.unwrap_or(output_limit))
        }
        Provider::OpenAi | Provider::Anthropic => output_limit,
    }
}

/// Removes null fields down to `depth`. A schema lies deeper, or has none.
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

/// A count of tokens that may be absent.
fn count(json: &Json) -> f64 {
    json.as_u64().unwrap_or_default() as f64
}

pub fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn ended_oddly(finish: &str) -> Flaw {
    Flaw::new(FlawKind::Invalid, format!("the reply ended with `{finish}`"))
}

fn cut_off() -> Flaw {
    Flaw::new(FlawKind::CutOff, "the reply reached its limit; raise `max_output_tokens`")
}
