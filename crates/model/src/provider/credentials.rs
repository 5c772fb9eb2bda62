//! Finds a model's API key or token and its secret headers, and masks them in responses.

use super::google_token::GoogleAccount;
use crate::endpoint::variable;
use crate::headers::{Header, header_name, header_value};
use crate::name::Provider;
use crate::settings::Model;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::net::{Client, HeaderValue, Headers};

const BEARER: &str = "authorization";
const AZURE: [&str; 3] =
    ["openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"];
/// A shorter key is a placeholder such as `none`, and masking it would change answers.
const SHORTEST_MASKED_IN_ANSWERS: usize = 12;
const SHORTEST_MASKED: usize = 4;

pub struct Credentials {
    source: Source,
    /// The keys and tokens that have been sent, and so may be echoed.
    sent: Vec<String>,
    added: Headers,
    /// The values in `added` that came from environment variables, and so must be masked.
    added_secrets: Vec<String>,
    /// Where the key came from, or where it was expected. For messages.
    pub origin: String,
    /// The Google project that requests are made in.
    pub project: Option<String>,
}

enum Source {
    None,
    Key { header: &'static str, key: String },
    Google(GoogleAccount),
}

/// The environment variables to search for a provider's key, each with the header that carries it.
fn usual_keys(provider: Provider) -> &'static [(&'static str, &'static str)] {
    match provider {
        Provider::OpenAi => &[("OPENAI_API_KEY", BEARER)],
        Provider::Anthropic => {
            &[("ANTHROPIC_API_KEY", "x-api-key"), ("ANTHROPIC_AUTH_TOKEN", BEARER)]
        }
        Provider::Gemini => {
            &[("GOOGLE_API_KEY", "x-goog-api-key"), ("GEMINI_API_KEY", "x-goog-api-key")]
        }
        Provider::Vertex => {
            &[("GOOGLE_OAUTH_ACCESS_TOKEN", BEARER), ("CLOUDSDK_AUTH_ACCESS_TOKEN", BEARER)]
        }
    }
}

impl Credentials {
    pub fn find(model: &Model) -> Result<Self> {
        let (endpoint, usual) = (&model.endpoint, usual_keys(model.provider));
        let is_vertex = model.provider == Provider::Vertex;
        // Azure accepts a bearer key only on its newer routes, but the `api-key` header on all.
        let is_azure =
            model.provider == Provider::OpenAi && AZURE.iter().any(|it| endpoint.is_under(it));
        let key_in = |name: &str, header| {
            let header = if is_azure { "api-key" } else { header };
            Some((Source::Key { header, key: variable(name)? }, name.to_owned()))
        };
        let mut project = endpoint.project.clone().filter(|_| is_vertex);
        let mut found = match &endpoint.key_variable {
            // The error omits the variable's name, in case the user wrote the key itself there.
            Some(name) => Some(key_in(name, usual[0].1).ok_or_else(|| {
                model
                    .at
                    .error(format!(
                        "the variable that `api_key_env` names for {} is not set",
                        model.name()
                    ))
                    .hint("set it; `api_key_env` takes a variable's name, not a key")
            })?),
            None if !endpoint.gets_usual_key => {
                Some((Source::None, "`api_key_env` under `models:`".into()))
            }
            None => usual.iter().find_map(|(name, header)| key_in(name, header)),
        };
        if found.is_none() && is_vertex {
            found = GoogleAccount::find()?.map(|account| {
                project = project.take().or(account.project.clone());
                let origin = account.file.display().to_string();
                (Source::Google(account), origin)
            });
        }
        let api_key = || {
            key_in("GOOGLE_API_KEY", "x-goog-api-key").filter(|_| model.api() == Provider::Vertex)
        };
        let (source, origin) = match found {
            Some(_) if is_vertex && project.is_none() => {
                return Err(Error::usage(format!("{} needs a project", model.name()))
                    .hint("set GOOGLE_CLOUD_PROJECT, or `project` under `models:`"));
            }
            Some(found) => found,
            None => match api_key() {
                Some(_) if endpoint.location != "global" => {
                    return Err(Error::usage(
                        "Vertex takes an API key only at the location `global`",
                    )
                    .hint("unset the location, or sign in"));
                }
                Some(found) => {
                    project = None;
                    found
                }
                // A self-hosted server may need no key.
                None if !endpoint.is_providers_own => (Source::None, usual[0].0.into()),
                None => return Err(missing_key(model)),
            },
        };
        let (added, added_secrets) = users_headers(model)?;
        Ok(Self { source, sent: Vec::new(), added, added_secrets, origin, project })
    }

    pub fn is_keyless(&self) -> bool {
        matches!(self.source, Source::None) && self.added.is_empty()
    }

    /// The headers for a request. Fetches a new Google token if the current one expires soon.
    pub fn headers(&mut self, model: &Model, client: &Client) -> Result<Headers> {
        let mut headers = self.signature(client)?;
        for (name, text) in super::headers(model) {
            HeaderValue::from_str(&text).map(|it| headers.insert(name, it)).ok();
        }
        headers.extend(self.added.clone());
        Ok(headers)
    }

    fn signature(&mut self, client: &Client) -> Result<Headers> {
        let (header, secret, billed) = match &mut self.source {
            Source::None => return Ok(Headers::new()),
            Source::Key { header, key } => (*header, key.clone(), None),
            Source::Google(account) => {
                (BEARER, account.token(client)?, account.quota_project.clone())
            }
        };
        let value = if header == BEARER { format!("Bearer {secret}") } else { secret.clone() };
        if !self.sent.contains(&secret) {
            self.sent.push(secret);
        }
        let mut headers = Headers::new();
        for (name, text) in
            [(header, value)].into_iter().chain(billed.map(|it| ("x-goog-user-project", it)))
        {
            headers.insert(name, header_value(&text, &format!("the key in {}", self.origin))?);
        }
        Ok(headers)
    }

    /// A number that identifies the key or token in use, and grows with each new token.
    pub fn generation(&self) -> usize {
        self.sent.len()
    }

    /// Discards the Google token if it is still that of `generation`, so that a new one is fetched.
    /// Returns false for credentials that cannot be renewed.
    pub fn renew(&mut self, generation: usize) -> bool {
        let is_current = generation == self.generation();
        let Source::Google(account) = &mut self.source else { return false };
        if is_current {
            account.forget_token();
        }
        true
    }

    /// Replaces any secret in `text`, which a server may have echoed, with `[key]`.
    pub fn mask(&self, text: &str, holds_answers: bool) -> String {
        let shortest = if holds_answers { SHORTEST_MASKED_IN_ANSWERS } else { SHORTEST_MASKED };
        let secrets =
            || self.sent.iter().chain(&self.added_secrets).filter(|it| it.len() >= shortest);
        // JSON escapes can hide a secret, so serialize the JSON again to normalize them.
        let plain = serde_json::from_str(text).ok().map(|json: serde_json::Value| json.to_string());
        let plain = plain.filter(|plain| secrets().any(|it| plain.contains(it)));
        secrets().fold(plain.unwrap_or(text.into()), |text, secret| text.replace(secret, "[key]"))
    }
}

fn missing_key(model: &Model) -> Error {
    let hint = match model.provider {
        Provider::Vertex => "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS, GOOGLE_OAUTH_ACCESS_TOKEN or GOOGLE_API_KEY".into(),
        Provider::Gemini => "set GEMINI_API_KEY or GOOGLE_API_KEY".into(),
provider => format!("set {}", usual_keys(provider)[0].0),
    };
    Error::usage(format!("there is no key for {}", model.name())).hint(hint)
}

/// The user's headers, and those of their values that came from a variable and so must be masked.
pub fn users_headers(model: &Model) -> Result<(Headers, Vec<String>)> {
    let (mut headers, mut secrets) = (Headers::new(), Vec::new());
    let listing = match model.provider {
        Provider::OpenAi => Some("OPENAI_CUSTOM_HEADERS"),
        Provider::Anthropic => Some("ANTHROPIC_CUSTOM_HEADERS"),
        Provider::Gemini | Provider::Vertex => None,
    };
    if let Some(listing) = listing.filter(|_| model.endpoint.gets_usual_key) {
        for line in variable(listing).unwrap_or_default().lines().filter(|it| !it.trim().is_empty())
        {
            let (name, value) = line.split_once(':').unwrap_or_default();
            let name = header_name(name).map_err(|it| it.within(listing))?;
            headers.insert(name, header_value(value.trim(), listing)?);
            secrets.push(value.trim().to_owned());
        }
    }
    for Header { name, text, variable: source } in &model.headers {
        let unset = || {
            let cause =
                format!("the variable for the header `{name}` of {} is not set", model.name());
            model.at.error(cause).hint("set it; `env` takes a variable's name, not a value")
        };
        let secret = source.as_ref().map(|it| variable(it).ok_or_else(unset)).transpose()?;
        let text = format!("{text}{}", secret.as_deref().unwrap_or_default());
        headers.insert(name, header_value(&text, &format!("the header `{name}`"))?);
        secrets.extend(secret);
    }
    // A server may echo the token of `Bearer TOKEN` without the scheme.
    let token = |value: String| match value.split_once(' ') {
        Some((scheme, token)) if SCHEMES.contains(&&*scheme.to_lowercase()) => token.into(),
        _ => value,
    };
    Ok((headers, secrets.into_iter().map(token).filter(|it| it.len() >= SHORTEST_SECRET).collect()))
}

const SCHEMES: [&str; 7] = ["bearer", "basic", "token", "key", "apikey", "api-key", "jwt"];

/// A shorter value, such as `true`, is not a secret, and masking it would corrupt replies.
const SHORTEST_SECRET: usize = 8;
