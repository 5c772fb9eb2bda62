//! A hosted model's settings, read from its entry under `models:`.

use std::time::Duration;

use serde_json::{Map, Value as Json};

use crate::name::{ModelName, Provider};
use crate::price::Price;
use crate::provider::{Endpoint, Header};
use oraclebuild_core::error::{Error, Location, Result};
use oraclebuild_lang::{Body, Entry, Key, Settings, Takes, Yaml};

pub const KEYS: [Key; 21] = [
    Key::new("price", Takes::Record(&Price::KEYS), "Dollars for a million tokens."),
    Key::new(
        "batch_price_share",
        Takes::Share,
        "What a batch job costs, as a share of the price. Default 0.5.",
    ),
    Key::new("bucket", Takes::Text, "Where Vertex's batch jobs keep their files."),
    Key::new("concurrency", Takes::Count, "The most requests in flight. Default 8."),
    Key::new("timeout", Takes::Number, "Seconds for one request. Default 600."),
    Key::new("retries", Takes::Count, "Further tries after a passing fault. Default 5."),
    Key::new("max_output_tokens", Takes::Count, "Each request's limit, reasoning included."),
    Key::new("batch_bytes", Takes::Count, "The most prompt text in one request. Default 200000."),
    Key::new("base_url", Takes::Text, "Where requests go."),
    Key::new(
        "endpoint",
        Takes::Text,
        "What records call the server. Default the base URL's host and port.",
    ),
    Key::new("api_key_env", Takes::Text, "The variable that holds the key."),
    Key::new("headers", Takes::Named(&Header::TAKES), "Headers added to each request."),
    Key::new("project", Takes::Text, "For Vertex."),
    Key::new("location", Takes::Text, "For Vertex."),
    Key::new("safety_identifier", Takes::Text, "For OpenAI."),
    Key::new("temperature", Takes::Number, "Sent only if set."),
    Key::new("top_p", Takes::Number, "Sent only if set."),
    Key::new("seed", Takes::Number, "Sent only if set."),
    Key::new("reasoning_effort", Takes::Text, "Sent only if set."),
    Key::new("thinking_budget", Takes::Number, "For Gemini and Vertex."),
    Key::new("extra", Takes::Named(&Takes::Any), "Fields merged into each request's body."),
];
/// Those that a node may also set, for itself alone.
pub const NODE_KEYS: [Key; 7] =
    [KEYS[6], KEYS[15], KEYS[16], KEYS[17], KEYS[18], KEYS[19], KEYS[20]];
/// Request fields that `extra` cannot set, because the question and the budget depend on them.
const OWN_FIELDS: [&str; 21] = [
    "input",
    "encoding_format",
    "thinkingConfig",
    "model",
    "messages",
    "system",
    "contents",
    "systemInstruction",
    "response_format",
    "format",
    "responseJsonSchema",
    "responseSchema",
    "responseMimeType",
    "max_tokens",
    "max_completion_tokens",
    "maxOutputTokens",
    "n_predict",
    "n",
    "candidateCount",
    "stream",
    "tools",
];
const MAX_CONCURRENCY: usize = 1024;

#[derive(Clone)]
pub struct Model {
    pub provider: Provider,
    pub id: String,
    pub endpoint: Endpoint,
    pub headers: Vec<Header>,
    pub sampling: Sampling,
    pub price: Option<Price>,
    /// What a batch job costs, as a share of `price`.
    pub batch_price_share: f64,
    /// Where Vertex's batch jobs keep their files.
    pub bucket: Option<String>,
    pub concurrency: usize,
    pub timeout: Duration,
    pub retries: u32,
    pub max_output_tokens: Option<usize>,
    pub batch_bytes: usize,
    pub safety_identifier: Option<String>,
    /// The location of the node that names this model.
    pub at: Location,
    /// All names under `models:`, for the hint shown if this model's name is misspelt there.
    listed: Vec<String>,
}

/// The settings that can change an answer. Those that are set are part of a question's cache key.
#[derive(Clone, Default)]
pub struct Sampling {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub seed: Option<i64>,
    pub reasoning_effort: Option<String>,
    pub thinking_budget: Option<usize>,
    /// Merged into each request.
    pub extra: Map<String, Json>,
}

impl Model {
    /// Reads the model that the node's setting `key` names. Only that model's entry under `models:`
    /// is validated. If it has two entries, the later one wins.
    pub fn read(
        key: &str,
        provider: Provider,
        id: String,
        settings: &mut Settings<'_>,
    ) -> Result<Self> {
        let entries = settings.models()?;
        let name = ModelName::Hosted(provider, id.clone());
        let place =
            entries.iter().rposition(|it| ModelName::parse(&it.name).as_ref() == Some(&name));
        settings.note_model(key, format!("{}:{id}", provider.name()), place);
        let own = place.map(|at| &entries[at]);
        let absent = Yaml::from_value(&oraclebuild_core::table::Value::Null, &settings.at);
        let yaml =
            settings.unkeyed(|it| it.filled("model", own.map_or(&absent, |it| &it.value)))?;
        if let Some(key) = yaml.get("api_key") {
            return Err(key
                .at
                .error("a key cannot be written in a pipeline, which is meant to be shared")
                .hint("put it in a variable, and name that with `api_key_env`"));
        }
        yaml.allow_keys(&KEYS, "a model")?;
        let mut entries_in_force = yaml.entries().map_or(Vec::new(), <[Entry]>::to_vec);
        for Key { name, .. } in NODE_KEYS {
            if let Some(value) = settings.unkeyed(|it| it.get(name, |it| Ok(it.clone())))? {
                entries_in_force.retain(|it| it.name != name);
                entries_in_force.push(Entry { name: name.into(), at: value.at.clone(), value });
            }
        }
        let yaml = Yaml { body: Body::Map(entries_in_force), ..yaml };
        let whole = |key: &str, least: usize, most: usize| {
            let within = |it: &Yaml| {
                let count = it.count().ok().filter(|it| (least..=most).contains(it));
                count.ok_or_else(|| it.expected(&format!("a whole number from {least} to {most}")))
            };
            yaml.get(key).map(within).transpose()
        };
        Ok(Self {
            endpoint: Endpoint::read(provider, &yaml)?,
            headers: yaml.get("headers").map_or(Ok(Vec::new()), Header::read_all)?,
            sampling: Sampling::read(provider.api_for(&id), &yaml)?,
            price: yaml.get("price").map(Price::read).transpose()?,
            batch_price_share: yaml.get("batch_price_share").map_or(Ok(0.5), Yaml::share)?,
            bucket: yaml.get("bucket").map(Yaml::text).transpose()?,
            concurrency: whole("concurrency", 1, MAX_CONCURRENCY)?.unwrap_or(8),
            timeout: yaml.get("timeout").map_or(Ok(Duration::from_secs(600)), seconds)?,
            retries: whole("retries", 0, 100)?.unwrap_or(5) as u32,
            max_output_tokens: whole("max_output_tokens", 1, 10_000_000)?,
            batch_bytes: whole("batch_bytes", 1, 100_000_000)?.unwrap_or(200_000),
            safety_identifier: yaml.get("safety_identifier").map(Yaml::text).transpose()?,
            at: settings.at.clone(),
            listed: entries.into_iter().map(|Entry { name, .. }| name).collect(),
            provider,
            id,
        })
    }

    /// The provider whose API format this model uses.
    pub fn api(&self) -> Provider {
        self.provider.api_for(&self.id)
    }

    /// Whether the model is on an OpenAI-compatible server other than OpenAI's own.
    pub fn is_compatible(&self) -> bool {
        self.provider == Provider::OpenAi && !self.endpoint.is_providers_own
    }

    pub fn name(&self) -> String {
        format!("{}:{}", self.provider.name(), self.id)
    }

    pub fn known_price(&self) -> Result<Price> {
        let name = self.name();
        let others: Vec<&str> =
            self.listed.iter().map(String::as_str).filter(|it| *it != name).collect();
        let others = if others.is_empty() {
            String::new()
        } else {
            format!("; it now lists {}", others.join(", "))
        };
        self.price.ok_or_else(|| {
            Error::usage(format!("{name} has no price")).hint(format!(
                "under the pipeline's `models:`, write `{name}: {{price: {{input: USD, output: USD}}}}`, for a million tokens{others}"
            ))
        })
    }
}

fn seconds(yaml: &Yaml) -> Result<Duration> {
    let number = yaml.number().ok().filter(|it| (0.001..=86_400.0).contains(it));
    number
        .map(Duration::from_secs_f64)
        .ok_or_else(|| yaml.expected("seconds, as a number up to 86400"))
}

impl Sampling {
    fn read(provider: Provider, yaml: &Yaml) -> Result<Self> {
        let lacks = match provider {
            Provider::OpenAi => &["thinking_budget"][..],
            Provider::Anthropic => &["seed", "thinking_budget", "safety_identifier"],
            Provider::Gemini | Provider::Vertex => &["safety_identifier"],
        };
        if let Some((key, it)) = lacks.iter().find_map(|key| Some((key, yaml.get(key)?))) {
            return Err(it
                .at
                .error(format!("{} takes no `{key}`", provider.name()))
                .hint("remove it"));
        }
        let seed =
            |it: &Yaml| it.to_value().as_whole().ok_or_else(|| it.expected("a whole number"));
        let extra =
            yaml.get("extra").map(|it| check_extra(it, 0).map(|()| it.to_json())).transpose()?;
        Ok(Self {
            temperature: yaml.get("temperature").map(Yaml::number).transpose()?,
            top_p: yaml.get("top_p").map(Yaml::share).transpose()?,
            seed: yaml.get("seed").map(seed).transpose()?,
            reasoning_effort: yaml
                .get("reasoning_effort")
                .map(|it| Ok(it.text()?.to_lowercase()))
                .transpose()?,
            thinking_budget: yaml.get("thinking_budget").map(Yaml::count).transpose()?,
            extra: extra.and_then(|it| it.as_object().cloned()).unwrap_or_default(),
        })
    }

    /// The key part for these settings. It omits unset ones, so adding a setting
    /// changes no cache key.
    pub fn key(&self) -> Json {
        let Self { temperature, top_p, seed, reasoning_effort, thinking_budget, extra } = self;
        let mut key = serde_json::json!({
            "temperature": temperature, "top_p": top_p, "seed": seed,
            "reasoning_effort": reasoning_effort, "thinking_budget": thinking_budget,
            "extra": (!extra.is_empty()).then_some(extra),
        });
        key.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
        key.sort_all_objects();
        key
    }
}

fn check_extra(yaml: &Yaml, depth: usize) -> Result<()> {
    for Entry { name, at, value } in yaml.entries()? {
        if OWN_FIELDS.contains(&&**name) {
            return Err(at
                .error(format!("`extra` cannot set `{name}`"))
                .hint("remove it; limits go under `max_output_tokens` and `thinking_budget`"));
        }
        if depth == 0 && ["generationConfig", "output_config"].contains(&&**name) {
            check_extra(value, 1)?;
        }
    }
    Ok(())
}
