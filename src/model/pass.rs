//! A pass: all that is the same for each of a node's questions, and the requests that carry them.

use serde_json::{Value as Json, json};

use super::answer::Checker;
use super::batch;
use super::form::Form;
use super::name::Provider;
use super::provider::{self, Dialect, Request};
use super::record::{Flaw, FlawKind};
use super::schema::Schema;
use super::settings::Model;
use crate::error::Result;
use crate::pipeline::Yaml;
use crate::table::{Digest, Text};

/// Names the layout of a question's key: see docs/formats.md.
const KEY_FORMAT: &str = "oraclebuild question 1";

pub struct Pass {
    pub model: Model,
    pub checker: Checker,
    /// The most rows in one request.
    pub batch: usize,
    /// Stands for all of a question's key but its prompt.
    pub setup: Digest,
    /// The system text and the schema, as they are sent.
    system: String,
    schema: Json,
}

pub struct Question {
    pub key: Digest,
    pub prompt: Text,
}

impl Pass {
    pub fn new(
        model: Model,
        name: &str,
        system: &str,
        batch: usize,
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
        let setup = json!([
            KEY_FORMAT,
            provider.name(),
            endpoint.name,
            id,
            sampling.key(),
            system,
            checker.written,
            name
        ]);

        let form =
            Form::of(&checker.written).map(|it| if batch > 1 { batch::form(it) } else { it });
        let schema = form.and_then(|form| Dialect::schema(&model, &form)).map_err(|cause| {
            written
                .at
                .error(format!("{} cannot take this schema: {cause}", model.name()))
                .hint("split it between two nodes")
        })?;
        let mut parts = vec![system.to_owned()];
        parts.extend((batch > 1).then(|| batch::INSTRUCTIONS.into()));
        // Such servers hold the reply to the schema, but do not show it to the model.
        if *provider == Provider::OpenAi && !endpoint.is_providers_own {
            parts.push(format!("Reply with JSON that fits this schema: {schema}"));
        }
        parts.retain(|it| !it.trim().is_empty());
        Ok(Self {
            setup: Digest::sha256(setup.to_string()),
            system: parts.join("\n\n"),
            schema,
            checker,
            batch,
            model,
        })
    }

    pub fn question(&self, prompt: Text) -> Question {
        Question { key: Digest::sha256(format!("{}\n{prompt}", self.setup)), prompt }
    }

    /// Whether a request of `rows` rows, whose prompts have `bytes`, is too large.
    pub fn overflows(&self, rows: usize, bytes: usize) -> bool {
        rows > self.batch || rows > 1 && bytes > self.model.batch_bytes
    }

    /// The body of a request, and how many bytes of it a model reads as words.
    pub(super) fn request(
        &self,
        questions: &[Question],
        output_limit: usize,
        refused_limit_name: Option<&'static str>,
    ) -> (String, usize) {
        let prompts = questions.iter().map(|it| &*it.prompt);
        let user = if self.batch > 1 { batch::lines(prompts) } else { prompts.collect() };
        let request = Request {
            system: &self.system,
            user: &user,
            schema: &self.schema,
            output_limit,
            refused_limit_name,
        };
        let words = self.system.split_whitespace().chain(user.split_whitespace());
        (provider::body(&self.model, &request).to_string(), words.map(|it| it.len() + 1).sum())
    }

    /// What a reply's text says for each of `count` questions.
    pub(super) fn answers(&self, text: &str, count: usize) -> Vec<Result<Json, Flaw>> {
        // A server that enforces no schema leaves the model free to fence its reply.
        let fenced = text.trim().strip_prefix("```").and_then(|it| it.strip_suffix("```"));
        let reply = serde_json::from_str(fenced.map_or(text, |it| it.trim_start_matches("json")));
        let answers =
            reply.map_err(|cause| format!("the reply is not JSON: {cause}")).and_then(|reply| {
                if self.batch > 1 { batch::answers(reply, count) } else { Ok(vec![Ok(reply)]) }
            });
        let checked = |answer: Result<Json, String>| {
            answer
                .and_then(|it| self.checker.check(it))
                .map_err(|cause| Flaw::new(FlawKind::Invalid, cause))
        };
        answers.unwrap_or_else(|cause| vec![Err(cause); count]).into_iter().map(checked).collect()
    }
}
