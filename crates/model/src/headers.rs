//! Custom headers for a model's requests, set under `models:` or in the SDK's environment variable.

use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::net::{HeaderName, HeaderValue};
use oraclebuild_lang::{Entry, Key, Takes, Yaml};

/// Headers that describe the body or the connection, which the user may not set.
const OWN: [&str; 5] =
    ["host", "content-length", "content-type", "transfer-encoding", "connection"];
const SECRET_WORDS: [&str; 6] = ["authorization", "key", "token", "secret", "password", "cookie"];
const KEYS: [Key; 2] = [
    Key::needed("env", Takes::Text, "The variable that holds the value."),
    Key::new("prefix", Takes::Text, "Text before the value, such as `Bearer `."),
];

#[derive(Clone)]
pub struct Header {
    pub name: HeaderName,
    /// The header's value, or its prefix if `variable` is set.
    pub text: String,
    pub variable: Option<String>,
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

/// The error omits an invalid name, since it may be part of a secret.
pub(crate) fn header_name(text: &str) -> Result<HeaderName> {
    match HeaderName::from_bytes(text.trim().as_bytes()) {
        Ok(name) if OWN.contains(&name.as_str()) => {
            Err(Error::usage(format!("the header `{name}` cannot be set")).hint("remove it"))
        }
        Ok(name) => Ok(name),
        Err(_) => Err(Error::usage("a header's name is not valid").hint("write `Name: value`")),
    }
}

/// The error names `origin`, where the text came from, since the text itself may be secret.
pub fn header_value(text: &str, origin: &str) -> Result<HeaderValue> {
    let mut value =
        HeaderValue::from_str(text).ok().filter(|_| text.is_ascii()).ok_or_else(|| {
            Error::usage(format!("{origin} has a character that no header can hold"))
                .hint("copy it again, without quotes or line breaks")
        })?;
    value.set_sensitive(true);
    Ok(value)
}
