//! Classifies error responses. Gateways forward other providers' error formats, so one parser
//! handles them all.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value as Json;

use super::credentials::Credentials;
use super::{LimitName, items};
use crate::record::{Flaw, FlawKind};
use oraclebuild_core::error::{Error, Kind, excerpt};
use oraclebuild_core::net::Response;

const SPENT_CODES: [&str; 7] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_not_active",
    "organization_usage_limit_exceeded",
    "billing_error",
    "enforced_spend_limit_reached",
    "contract_spend_limit_reached",
];
const TOO_LARGE_CODES: [&str; 4] = [
    "context_length_exceeded",
    "exceed_context_size_error",
    "string_above_max_length",
    "request_too_large",
];

const WORKSPACE: &str = "anthropic-workspace-id";

pub enum Fault {
    /// The same request may work later.
    Passing {
        cause: String,
        is_throttling: bool,
        delay: Option<Duration>,
        may_be_billed: bool,
    },
    /// One of the rows, or their number, is the cause.
    Rows(Flaw),
    /// The server does not say whether the cause is one row or the whole request.
    Rejected(String),
    /// The output limit is more than the model or its context allows.
    LimitTooHigh {
        cause: String,
        is_context: bool,
    },
    /// The account's credit does not cover the output limit.
    Unaffordable(String),
    /// The server does not accept this name for the output limit's field.
    LimitName(LimitName, String),
    /// The server does not support response schemas.
    NoSchema(String),
    BadKey(String),
    /// No request will work until the user intervenes.
    Stop(Error),
}

impl Fault {
    /// Converts the fault to the error that ends the run.
    pub fn into_error(self, credentials: &Credentials) -> Error {
        match self {
            Self::Stop(error) => error,
            Self::Unaffordable(cause) => no_money(&cause),
            Self::Passing { cause, .. } => {
                Error::new(Kind::Stopped, cause).hint("run again to resume")
            }
            Self::BadKey(cause) if cause.contains(WORKSPACE) => {
                Error::failed(format!("the key needs a workspace: {cause}")).hint(format!(
                    "set ANTHROPIC_CUSTOM_HEADERS to `{WORKSPACE}: ID`, or add that under `headers`"
                ))
            }
            Self::BadKey(cause) if credentials.is_keyless() => {
                Error::failed(format!("the server wants a key, and none is set: {cause}"))
                    .hint(format!("set {}", credentials.origin))
            }
            Self::BadKey(cause) => {
                Error::failed(format!("the provider does not accept the key: {cause}"))
                    .hint(format!("check {}", credentials.origin))
            }
            Self::Rows(Flaw { detail: cause, .. })
            | Self::Rejected(cause)
            | Self::LimitTooHigh { cause, .. }
            | Self::NoSchema(cause)
            | Self::LimitName(_, cause) => Self::bad_request(&cause),
        }
    }

    /// Whether the output limit ran out before any text. Such an error may have been billed.
    pub fn is_cut_off(&self) -> bool {
        matches!(self, Self::Rows(Flaw { kind: FlawKind::CutOff, .. }))
    }

    pub fn may_be_billed(&self) -> bool {
        self.is_cut_off() || matches!(self, Self::Passing { may_be_billed: true, .. })
    }

    pub fn suspension(cause: &str) -> Error {
        Error::failed(format!("the provider has flagged or restricted this account under its usage policy: {cause}"))
            .hint("defensive work can be caught too; ask the provider before sending more, or use another model")
    }

    pub fn bad_request(cause: &str) -> Error {
        Error::failed(format!("the provider rejects the request: {cause}"))
            .hint("check the model's name, its settings under `models:`, and the schema")
    }
}

fn no_money(cause: &str) -> Error {
    Error::new(Kind::Stopped, format!("the account's credit or spending limit is used up: {cause}"))
        .hint("add credit or raise the limit, then run again to resume")
}

fn says(pattern: &LazyLock<Option<Regex>>, message: &str) -> bool {
    pattern.as_ref().is_some_and(|it| it.is_match(message))
}

macro_rules! wording {
    ($($name:ident = $pattern:literal;)*) => {$(
        static $name: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(concat!("(?i)", $pattern)).ok());
    )*};
}

wording! {
    NO_MONEY = "credit balance|usage limits|used all available credits|monthly spending limit|key limit exceeded";
    DAILY = "per.day";
    SUSPENDED = "(organization|account|consumer|project).{0,60}has been (disabled|suspended|deactivated)";
    BAD_KEY = "API.{1,3}key";
    NO_MODEL = "not a valid model|invalid model|model not exist|model_not_(available|found)|endpoint_not_running";
    NO_MEMORY = "requires more system memory";
    FLAGGED = "content exists risk|violates usage guidelines|input was flagged|content management policy";
    TOO_LARGE = r"context (length|size|window|limit)|(prompt|input) is too long|input token count|request too large|maximum (model|prompt) length|`inputs` tokens";
    OUTPUT_LIMIT = r"max_?(completion_?|output_?|new_)?tokens|in the (completion|output)|requested \d+ output tokens|output tokens must be reduced";
    LIMIT_TOO_LOW = "higher max_|output limit was reached";
    UNKNOWN_FIELD = "unsupported param|not supported|unrecogni[sz]ed|unknown (field|param)|not permitted|extra_forbidden";
    NO_SCHEMA = "response_format.{0,40}(type is unavailable|json_schema.{1,30}(unavailable|not supported|enabled only))|not support.{0,30}json_schema";
    SETTING = "schema|response_format|output_config|generation_?config|temperature|top_[pk]|effort|thinking|anthropic-version";
}

pub fn classify(response: &Response, body: &Json) -> Fault {
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").unwrap_or(body);
    let details = items(&error["details"]);
    let codes = [&error["code"], &error["details"]["error_code"], &error["type"], &error["status"]];
    let codes = codes.into_iter().chain(details.iter().map(|it| &it["reason"]));
    let codes: Vec<&str> = codes.filter_map(Json::as_str).collect();
    let has = |known: &[&str]| codes.iter().any(|code| known.contains(code));
    // OpenRouter puts the upstream server's message in `raw`.
    let message = (error["metadata"]["raw"].as_str())
        .or(error["message"].as_str())
        .or(error.as_str())
        .unwrap_or(&response.body);
    let message = excerpt(&message.split_whitespace().take(200).collect::<Vec<_>>().join(" "), 500);
    // Some gateways send an error with a status of 200.
    let inner =
        error["code"].as_u64().filter(|it| response.status == 200 && (400..600).contains(it));
    let status = inner.map_or(response.status, |it| it as u16);
    let code = codes.first().map(|it| format!(" {}", excerpt(it, 60))).unwrap_or_default();
    let cause = format!("HTTP {status}{code}: {message}");
    let violations = details.iter().flat_map(|it| items(&it["violations"]));
    let is_daily =
        violations.filter_map(|it| it["quotaId"].as_str()).any(|it| it.contains("PerDay"))
            || status == 429 && says(&DAILY, &message) && delay(response, details).is_none();
    let is_bad_request = matches!(status, 400 | 422);
    let stopped = |what: &str, hint: &str| {
        Fault::Stop(Error::new(Kind::Stopped, format!("{what}: {cause}")).hint(hint))
    };

    if has(&["cyber_policy", "account_deactivated", "CONSUMER_SUSPENDED"])
        || matches!(status, 400 | 403) && says(&SUSPENDED, &message)
    {
        return Fault::Stop(Fault::suspension(&cause));
    }
    // OpenRouter reserves credit for the requests in flight, and for each one's output limit.
    let is_reserved = status == 402 && message.contains("in-flight");
    if status == 402 && says(&OUTPUT_LIMIT, &message) {
        return Fault::Unaffordable(cause);
    }
    if status == 402 && !is_reserved
        || has(&SPENT_CODES)
        || codes.iter().any(|it| it.ends_with("_spend_limit_exceeded"))
        || matches!(status, 400 | 403 | 422 | 429) && says(&NO_MONEY, &message)
    {
        return Fault::Stop(no_money(&cause));
    }
    if is_daily {
        return stopped("the day's quota is used up", "run again to resume once it is reset");
    }
    // An error about one input may quote that input, so check this before the patterns below.
    if has(&["content_policy_violation", "content_filter", "invalid_prompt"])
        || matches!(status, 400 | 403)
            && (error["metadata"]["reasons"].is_array() || says(&FLAGGED, &message))
    {
        return Fault::Rows(Flaw::new(FlawKind::Refused, cause));
    }
    if status == 401 || has(&["API_KEY_INVALID"]) || is_bad_request && says(&BAD_KEY, &message) {
        return Fault::BadKey(cause);
    }
    if is_bad_request && says(&LIMIT_TOO_LOW, &message) {
        return Fault::Rows(Flaw::cut_off());
    }
    if is_bad_request && says(&NO_SCHEMA, &message) {
        return Fault::NoSchema(cause);
    }
    if says(&NO_MEMORY, &message) {
        return Fault::Stop(Error::failed(cause).hint("choose a smaller model or context"));
    }
    let is_too_large = status == 413
        || has(&TOO_LARGE_CODES)
        || is_bad_request && says(&TOO_LARGE, &message)
        // llama.cpp reports a text that is too long to embed as its own fault.
        || status == 500 && message.contains("is too large to process")
        // A single request that exceeds the per-minute limit can never succeed.
        || status == 429 && message.starts_with("Request too large");
    if (is_bad_request || is_too_large) && says(&OUTPUT_LIMIT, &message) {
        let names = [
            ("max_tokens", LimitName::MaxTokens),
            ("max_completion_tokens", LimitName::MaxCompletionTokens),
        ];
        // Take the first name in the message, which may go on to recommend the other name.
        let place = |name: &str| match error["param"].as_str() {
            Some(param) => (param == name).then_some(0),
            None => message.find(name),
        };
        return match names
            .into_iter()
            .filter_map(|it| Some((place(it.0)?, it.1)))
            .min_by_key(|it| it.0)
        {
            Some((_, name)) if says(&UNKNOWN_FIELD, &message) => Fault::LimitName(name, cause),
            _ => Fault::LimitTooHigh { cause, is_context: is_too_large },
        };
    }
    if is_too_large {
        return Fault::Rows(Flaw::new(FlawKind::TooLarge, cause));
    }
    let is_passing = match response.header("x-should-retry") {
        Some("true") => true,
        Some("false") => false,
        _ => is_reserved || matches!(status, 200 | 408 | 409 | 429 | 500..),
    };
    let names_a_setting =
        error["param"].as_str().is_some_and(|it| !it.is_empty() && !it.starts_with("messages"));
    match status {
        _ if is_passing => Fault::Passing {
            is_throttling: matches!(status, 402 | 429 | 503 | 529),
            delay: delay(response, details),
            may_be_billed: matches!(status, 200 | 408 | 504 | 524),
            cause: if status == 200 {
                format!("the reply is not in the provider's shape: {message}")
            } else {
                cause
            },
        },
        408 | 409 | 429 | 500.. => {
            stopped("the provider says not to try again", "run again later to resume")
        }
        300..400 => Fault::Stop(
            Error::failed(format!(
                "the server redirects the request (HTTP {status}), and a key follows no redirect"
            ))
            .hint("if you trust the new address, make it the base URL"),
        ),
        403 => Fault::Stop(
            Error::failed(format!("the key may not use this model: {cause}"))
                .hint("check its permissions"),
        ),
        _ if matches!(status, 404 | 405) || says(&NO_MODEL, &cause) => {
            Fault::Stop(Error::failed(format!("there is no such model or address: {cause}")).hint(
                "check the model's name and the base URL; an OpenAI-compatible one ends in /v1",
            ))
        }
        _ if names_a_setting || says(&SETTING, &message) => Fault::Stop(Fault::bad_request(&cause)),
        _ => Fault::Rejected(cause),
    }
}

/// How long the server asks us to wait.
fn delay(response: &Response, details: &[Json]) -> Option<Duration> {
    let seconds =
        |text: &str, unit: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok();
    let in_body = || {
        details.iter().find_map(|it| seconds(it["retryDelay"].as_str()?.strip_suffix('s')?, 1.0))
    };
    (response.header("retry-after-ms").and_then(|it| seconds(it, 0.001)))
        .or_else(|| response.retry_after())
        .or_else(in_body)
}
