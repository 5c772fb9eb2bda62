//! Replies and errors in each provider's shape.

use std::time::Duration;

use serde_json::{Value, json};

use super::Call;

pub struct Reply {
    /// 0 closes the connection without a reply.
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// A string is sent bare.
    pub body: Value,
    pub delay: Duration,
    /// Sent in place of `body`.
    bytes: Option<Vec<u8>>,
}

#[derive(Clone, Copy)]
pub enum Finish {
    Stop,
    CutOff,
    Refusal,
    /// In the provider's own words.
    Other(&'static str),
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Value>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), delay: Duration::ZERO, bytes: None }
    }

    pub fn bytes(bytes: Vec<u8>) -> Self {
        Self { bytes: Some(bytes), ..Self::new(200, "") }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn after(self, milliseconds: u64) -> Self {
        Self { delay: Duration::from_millis(milliseconds), ..self }
    }

    /// Sets a field, given as `a.0.b`.
    pub fn with(mut self, path: &str, value: impl Into<Value>) -> Self {
        let place = path.split('.').fold(&mut self.body, |at, step| match step.parse::<usize>() {
            Ok(index) => &mut at[index],
            Err(_) => &mut at[step],
        });
        *place = value.into();
        self
    }

    pub(super) fn to_http(&self) -> Option<Vec<u8>> {
        let body = self
            .bytes
            .clone()
            .unwrap_or(self.body.as_str().map_or(self.body.to_string(), str::to_owned).into());
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!(
            "HTTP/1.1 {} X\r\ncontent-length: {}\r\n{headers}\r\n",
            self.status,
            body.len()
        );
        (self.status > 0).then(|| [head.into(), body].concat())
    }
}

impl Call {
    pub fn finish(&self, finish: Finish, text: &str) -> Reply {
        self.billed(finish, text, text.len() as u64 / 4)
    }

    pub fn billed(&self, finish: Finish, text: &str, output: u64) -> Reply {
        let word = |words: [&'static str; 3]| match finish {
            Finish::Stop => words[0],
            Finish::CutOff => words[1],
            Finish::Refusal => words[2],
            Finish::Other(word) => word,
        };
        let (input, served) = (self.tokens_in(), format!("{}-0101", self.model()));
        let refusal = matches!(finish, Finish::Refusal).then_some("I cannot help with that.");
        let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
        let body = match self.provider() {
            "openai" => json!({
                "model": served,
                "choices": [{
                    "message": {"role": "assistant", "content": refusal.is_none().then_some(text), "refusal": refusal},
                    "finish_reason": word(["stop", "length", "stop"]),
                }],
                "usage": {"prompt_tokens": input, "completion_tokens": output, "prompt_tokens_details": null},
            }),
            "anthropic" => json!({
                "type": "message", "model": served,
                "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": first}, {"type": "text", "text": second}],
                "stop_reason": word(["end_turn", "max_tokens", "refusal"]),
                "stop_details": refusal.map(|it| json!({"type": "refusal", "category": "cyber", "explanation": it})),
                "usage": {"input_tokens": input, "output_tokens": output},
            }),
            _ => json!({
                "modelVersion": served,
                "candidates": [{
                    "content": {"parts": [{"text": "Hm.", "thought": true}, {"text": first}, {"text": second}]},
                    "finishReason": word(["STOP", "MAX_TOKENS", "SAFETY"]),
                }],
                "usageMetadata": {"promptTokenCount": input, "candidatesTokenCount": output - output / 2, "thoughtsTokenCount": output / 2},
            }),
        };
        let header = if self.provider() == "anthropic" { "request-id" } else { "x-request-id" };
        Reply::new(200, body).header(header, &format!("req-{}", self.number))
    }

    /// `code` is OpenAI's code, Anthropic's type or Google's status.
    pub fn error(&self, status: u16, code: &str, message: &str) -> Reply {
        let body = match self.provider() {
            "openai" => {
                json!({"error": {"message": message, "type": "error", "param": null, "code": code}})
            }
            "anthropic" => {
                json!({"type": "error", "error": {"type": code, "message": message}, "request_id": "req"})
            }
            _ => json!({"error": {"code": status, "message": message, "status": code}}),
        };
        Reply::new(status, body)
    }
}
