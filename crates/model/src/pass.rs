//! A pass: the model, system text and schema that a node's questions share. It builds their cache
//! keys and requests, and parses the replies.

use crate::name::Provider;
use crate::provider::embeddings::EMBEDDING;
use serde_json::{Value as Json, json};

use crate::answer::Checker;
use crate::messages::{self, Message};
use crate::price::Tokens;
use crate::provider::{self, Dialect, Quirks, Request, letters};
use crate::record::{Flaw, FlawKind};
use crate::schema::Schema;
use crate::settings::Model;
use crate::text::{json_in, prose_in};
use crate::{batch, brief};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Text};
use oraclebuild_engine::Cx;
use oraclebuild_lang::Yaml;

/// The format tag of a question's cache key. See docs/reference/formats.md.
const KEY_FORMAT: &str = "oraclebuild question 1";
/// An allowance for what a provider adds to a prompt, such as role markers and schema instructions.
const HIDDEN_INPUT_TOKENS: usize = 500;

pub const TEXT: &str = "text";
/// A property in which a reply may repeat its request's id. No column can have this name.
pub const ECHO: &str = "_request";

/// What a pass asks a model for.
#[derive(Clone, Copy, PartialEq)]
pub enum Wants {
    /// JSON that fits the schema. If it is brief, one null may stand for the optional properties.
    Json { is_brief: bool },
    /// Whatever the model writes, which becomes the property `text`.
    Text,
    /// A vector, which becomes the property `embedding`.
    Embedding,
}

/// How a node asks, whichever model it asks.
#[derive(Clone, Copy)]
pub struct Manner<'a> {
    /// The node's `pass`.
    pub name: &'a str,
    pub system: &'a str,
    pub batch: usize,
    pub wants: Wants,
    /// Whether a prompt is a list of messages, as JSON.
    pub has_messages: bool,
}

#[derive(Clone)]
pub struct Pass {
    pub model: Model,
    pub checker: Checker,
    /// The most rows in one request.
    pub batch: usize,
    pub wants: Wants,
    has_messages: bool,
    /// A digest of everything in a question's cache key except the prompt.
    pub setup: Digest,
    /// `setup` with the endpoint named by its host alone, to find answers stored under that name.
    pub setup_by_host: Option<Digest>,
    /// The full system text as sent. `transport` is the part of it that the author did not write.
    system: String,
    transport: String,
    schema: Json,
}

pub struct Question {
    pub key: Digest,
    pub prompt: Text,
    /// The key of a row that has this question, for messages.
    pub row: Text,
    /// Which of several answers to one prompt it asks for, from 0.
    sample: usize,
}

/// What a reply says for each of its questions.
pub struct Said {
    pub answers: Vec<Result<Json, Flaw>>,
    /// Whether only the last ids are missing, which may mean that the model renumbered the rows.
    pub stops_short: bool,
}

impl Pass {
    pub fn new(
        model: Model,
        Manner { name, system, batch, wants, has_messages }: Manner<'_>,
        (written, schema): (&Yaml, &Schema),
    ) -> Result<Self> {
        let checker = Checker::new(written, schema)?;
        if batch > 1 && schema.properties.iter().any(|it| it.column.name == batch::ID) {
            return Err(written
                .at
                .error("a property named `id` would clash with the ids of a batch")
                .hint("rename it, or set `batch: 1`"));
        }
        let Model { provider, endpoint, id, sampling, .. } = &model;
        let setup = |endpoint: &str| {
            let schema = match wants {
                Wants::Json { .. } => checker.written.clone(),
                Wants::Text => TEXT.into(),
                Wants::Embedding => EMBEDDING.into(),
            };
            let mut setup = vec![
                json!(KEY_FORMAT),
                json!(provider.name()),
                json!(endpoint),
                json!(id),
                sampling.key(),
                json!(system),
                schema,
                json!(name),
            ];
            setup.extend(has_messages.then(|| "messages".into()));
            let setup = json!(setup);
            Digest::sha256(setup.to_string())
        };
        let (setup, setup_by_host) =
            (setup(&endpoint.name), endpoint.address.as_ref().map(|it| setup(&it.0)));
        let is_brief = wants == Wants::Json { is_brief: true };
        let form =
            if is_brief { brief::form(checker.form.clone()) } else { Ok(checker.form.clone()) };
        let form = form.map_err(|cause| {
            written.at.error(cause).hint("change the schema, or remove `brief`")
        })?;
        let form = if batch > 1 { batch::form(form) } else { form };
        let schema = Dialect::schema(&model, &form, is_brief).map_err(|cause| {
            written
                .at
                .error(format!("{} cannot take this schema: {cause}", model.name()))
                .hint("split it between two nodes")
        })?;
        let mut parts: Vec<String> = Vec::new();
        let is_json = matches!(wants, Wants::Json { .. });
        parts.extend((batch > 1 && is_json).then(|| batch::INSTRUCTIONS.into()));
        // OpenAI-compatible servers enforce the schema, but do not show it to the model.
        if model.is_compatible() && is_json {
            parts.push(format!("Reply with JSON that fits this schema: {schema}"));
        }
        let transport = parts.join("\n\n");
        let parts = [system, &transport].into_iter().filter(|it| !it.trim().is_empty());
        let system = parts.collect::<Vec<_>>().join("\n\n");
        Ok(Self {
            setup,
            setup_by_host,
            system,
            transport,
            schema,
            checker,
            batch,
            wants,
            has_messages,
            model,
        })
    }

    /// The same pass with none of the author's system text, and a plain prompt.
    pub(super) fn without_system(&self) -> Self {
        Self { system: self.transport.clone(), has_messages: false, ..self.clone() }
    }

    /// Embeddings are always asked for live. So is Google's free text, since only a schema can make an
    /// answer in its jobs name its request.
    pub fn goes_in_jobs(&self, cx: &Cx) -> bool {
        let is_googles = matches!(self.model.provider, Provider::Gemini | Provider::Vertex);
        cx.options.in_jobs
            && self.wants != Wants::Embedding
            && !(self.wants == Wants::Text && is_googles)
    }

    pub fn cost_of(&self, tokens: Tokens) -> f64 {
        self.model.price.unwrap_or_default().of(tokens)
    }

    /// The first sample is the question that a node without `samples` asks.
    pub fn question(&self, prompt: Text, row: Text, sample: usize) -> Question {
        let number = if sample == 0 { String::new() } else { format!(" {sample}") };
        Question {
            key: Digest::sha256(format!("{}{number}\n{prompt}", self.setup)),
            prompt,
            row,
            sample,
        }
    }

    /// Whether a request of `rows` rows, whose prompts have `bytes`, is too large.
    pub fn overflows(&self, rows: usize, bytes: usize) -> bool {
        rows > self.batch || rows > 1 && bytes > self.model.batch_bytes
    }

    /// The body of a request, and how many `letters` its prompt has.
    pub(super) fn request(
        &self,
        questions: &[Question],
        output_limit: usize,
        quirks: Quirks,
    ) -> (Json, usize) {
        let prompts = questions.iter().map(|it| &*it.prompt);
        if self.wants == Wants::Embedding {
            return (provider::embeddings::body(&self.model, prompts), 0);
        }
        let user = if self.batch > 1 { batch::lines(prompts) } else { prompts.collect() };
        let (system, messages) = match self.has_messages {
            true => messages::parted(&user, &self.system),
            false => (self.system.clone(), vec![Message::of_user(user)]),
        };
        let request = Request {
            system: &system,
            messages: &messages,
            schema: (self.wants != Wants::Text).then_some(&self.schema),
            // With one seed for all, every sample would be the same.
            seed: self
                .model
                .sampling
                .seed
                .map(|it| it.wrapping_add(questions.first().map_or(0, |it| it.sample as i64))),
            output_limit,
            quirks,
        };
        let all_letters =
            letters(&system) + messages.iter().map(|it| letters(&it.content)).sum::<usize>();
        (provider::body(&self.model, &request), all_letters)
    }

    /// The most that a request can cost. No token is shorter than a byte.
    pub(super) fn worst_usd(&self, body_bytes: usize, output_limit: usize) -> f64 {
        let (input, output) = (
            body_bytes + HIDDEN_INPUT_TOKENS,
            if self.wants == Wants::Embedding {
                0
            } else {
                provider::billable_output(&self.model, output_limit)
            },
        );
        self.model.price.unwrap_or_default().at_worst(input as f64, output as f64)
    }

    /// Parses and validates a reply's answers. `has_lines` is whether the `count` questions were
    /// sent as JSON lines with ids.
    pub(super) fn said(&self, text: Result<String, Flaw>, count: usize, has_lines: bool) -> Said {
        let invalid = |cause: String| Flaw::new(FlawKind::Invalid, cause);
        let read = |text: String| {
            if self.wants == Wants::Text {
                return Ok((vec![Ok(json!({TEXT: prose_in(&text)?}))], false));
            }
            let mut reply = json_in(&text)?;
            reply.as_object_mut().map(|it| it.shift_remove(ECHO));
            if has_lines || self.wants == Wants::Embedding {
                batch::answers(reply, count).map_err(invalid)
            } else {
                Ok((vec![Ok(reply)], false))
            }
        };
        let checked = |answer: Result<Json, String>| {
            let mut answer = answer.map_err(invalid)?;
            if self.wants == (Wants::Json { is_brief: true }) {
                brief::unfold(&mut answer);
            }
            self.checker.check(answer).map_err(invalid)
        };
        match text.and_then(read) {
            Ok((answers, stops_short)) => {
                Said { answers: answers.into_iter().map(checked).collect(), stops_short }
            }
            Err(flaw) => Said { answers: vec![Err(flaw); count], stops_short: false },
        }
    }
}
