//! The headers that a user adds to a model's requests: under `models:`, or in the SDK's variable.

use super::endpoint::variable;
use crate::name::Provider;
use crate::settings::Model;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::net::{HeaderName, HeaderValue, Headers};
use oraclebuild_lang::{Entry, Key, Takes, Yaml};

/// These describe the body and the connection, which are not the user's to change.
const OWN: [&str; 5] =
    ["host", "content-length", "content-type", "transfer-encoding", "connection"];
const SECRET_WORDS: [&str; 6] = ["authorization", "key", "token", "secret", "password", "cookie"];
const SCHEMES: [&str; 7] = ["bearer", "basic", "token", "key", "apikey", "api-key", "jwt"];
/// A shorter value, such as `true`, is no secret, and masking it would spoil replies.
const SHORTEST_SECRET: usize = 8;
const KEYS: [Key; 2] = [
    Key::needed("env", Takes::Text, "The variable that holds the value."),
    Key::new("prefix", Takes::Text, "Text before the value, such as `Bearer `."),
];

#[derive(Clone)]
pub struct Header {
    name: HeaderName,
    /// The value, or what comes before the variable's.
    text: String,
    variable: Option<String>,
}

impl Header {
    pub const TAKES: Takes = Takes::Either(&[Takes::Text, Takes::Record(&KEYS)]);

    pub fn read_all(yaml: &Yaml) -> Result<Vec<Self>> {
        yaml.entries()?.iter().map(Self::read).collect()
    }

    fn read(Entry { name, at, value }: &Entry) -> Result<Self> {
        let name = header_name(name).map_err(|it| it.within(at))?;
        if value.is_map() {
            value.allow_keys(&KEYS, "a header")?;
            let text = value.get("prefix").map(Yaml::text).transpose()?.unwrap_or_default();
            return Ok(Self { name, text, variable: Some(value.need("env")?.text()?) });
        }
        let is_secret = |part: &str| SECRET_WORDS.iter().any(|it| part.ends_with(it));
        if name.as_str().ends_with("auth") || name.as_str().split(['-', '_']).any(is_secret) {
            return Err(at
                .error(format!("`{name}` holds a secret, and a pipeline is meant to be shared"))
                .hint("put the value in a variable, and write `{env: VARIABLE}`"));
        }
        Ok(Self { name, text: value.text()?, variable: None })
    }
}

/// The message leaves an odd name out, since it may be part of a secret.
fn header_name(text: &str) -> Result<HeaderName> {
    match HeaderName::from_bytes(text.trim().as_bytes()) {
        Ok(name) if OWN.contains(&name.as_str()) => {
            Err(Error::usage(format!("the header `{name}` cannot be set")).hint("remove it"))
        }
        Ok(name) => Ok(name),
        Err(_) => Err(Error::usage("a header's name is not valid").hint("write `Name: value`")),
    }
}

/// `origin` says where the text came from, since the text itself may be secret.
pub fn header_value(text: &str, origin: &str) -> Result<HeaderValue> {
    let mut value =
        HeaderValue::from_str(text).ok().filter(|_| text.is_ascii()).ok_or_else(|| {
            Error::usage(format!("{origin} has a character that no header can hold"))
                .hint("copy it again, without quotes or line breaks")
        })?;
    value.set_sensitive(true);
    Ok(value)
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
    // A server may echo the token of `Bearer TOKEN` alone.
    let token = |value: String| match value.split_once(' ') {
        Some((scheme, token)) if SCHEMES.contains(&&*scheme.to_lowercase()) => token.into(),
        _ => value,
    };
    Ok((headers, secrets.into_iter().map(token).filter(|it| it.len() >= SHORTEST_SECRET).collect()))
}
