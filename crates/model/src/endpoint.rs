//! Where a model's requests go.

use crate::name::Provider;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::net::{Url, beneath, is_loopback};
use oraclebuild_lang::Yaml;

#[derive(Clone)]
pub struct Endpoint {
    /// The endpoint's name in a question's cache key.
    pub name: String,
    /// The host and port that `name` is derived from, or `None` if the pipeline sets the name.
    pub address: Option<(String, u16)>,
    pub is_providers_own: bool,
    /// Whether the API key in the provider's standard environment variable may go to this host.
    pub gets_usual_key: bool,
    pub key_variable: Option<String>,
    pub project: Option<String>,
    provider: Provider,
    pub location: String,
    base: Url,
}

/// An environment variable, unless it is unset or blank.
pub fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|it| !it.is_empty())
}

/// The error omits the URL, since it may contain a password.
fn parse_base(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
    match url {
        Some(url) if url.username().is_empty() && url.password().is_none() => Ok(url),
        Some(_) => {
            Err(Error::usage("it holds a user name or password").hint("give the key in a variable"))
        }
        None => Err(Error::usage("it is not a URL").hint("start it with https:// or http://")),
    }
}

impl Endpoint {
    pub fn read(provider: Provider, yaml: &Yaml) -> Result<Self> {
        let text = |key: &str| yaml.get(key).map(Yaml::text).transpose();
        let location = text("location")?.or_else(|| variable("GOOGLE_CLOUD_LOCATION"));
        let location = location
            .filter(|_| provider == Provider::Vertex)
            .unwrap_or("global".into())
            .to_lowercase();
        // The location becomes part of a host name.
        if location.is_empty()
            || !location.chars().all(|it| it.is_ascii_alphanumeric() || it == '-')
        {
            return Err(yaml
                .at
                .error(format!("`{location}` is not a location"))
                .hint("write one such as us-central1"));
        }
        let (base_variable, own) = match (provider, &*location) {
            (Provider::OpenAi, _) => ("OPENAI_BASE_URL", "api.openai.com/v1".into()),
            (Provider::Anthropic, _) => ("ANTHROPIC_BASE_URL", "api.anthropic.com".into()),
            (Provider::Gemini, _) => {
                ("GOOGLE_GEMINI_BASE_URL", "generativelanguage.googleapis.com".into())
            }
            (Provider::Vertex, "global") => {
                ("GOOGLE_VERTEX_BASE_URL", "aiplatform.googleapis.com".into())
            }
            (Provider::Vertex, "us" | "eu") => {
                ("GOOGLE_VERTEX_BASE_URL", format!("aiplatform.{location}.rep.googleapis.com"))
            }
            (Provider::Vertex, _) => {
                ("GOOGLE_VERTEX_BASE_URL", format!("{location}-aiplatform.googleapis.com"))
            }
        };
        let own = parse_base(&format!("https://{own}"))?;
        let usual = variable(base_variable).map_or(Ok(own.clone()), |it| parse_base(&it));
        let base =
            match yaml.get("base_url").filter(|it| it.text().map_or(true, |it| !it.is_empty())) {
                Some(written) => parse_base(&written.text()?)
                    .map_err(|it| it.within("`base_url`").within(&written.at))?,
                None => usual.clone().map_err(|it| it.within(base_variable))?,
            };
        let is_regional = provider == Provider::OpenAi
            && base.scheme() == "https"
            && base.port().is_none()
            && base.host_str().is_some_and(|it| it.ends_with(".api.openai.com"));
        let is_providers_own = base.origin() == own.origin() || is_regional;
        let (given, host) = (text("endpoint")?, base.host_str().unwrap_or_default());
        Ok(Self {
            address: base
                .port_or_known_default()
                .filter(|_| given.is_none())
                .map(|it| (host.into(), it)),
            name: given.unwrap_or_else(|| {
                base.port().map_or(host.into(), |port| format!("{host}:{port}"))
            }),
            gets_usual_key: is_providers_own
                || is_loopback(&base)
                || usual.is_ok_and(|it| it.origin() == base.origin()),
            key_variable: text("api_key_env")?,
            project: text("project")?.or_else(|| variable("GOOGLE_CLOUD_PROJECT")),
            is_providers_own,
            provider,
            location,
            base,
        })
    }

    /// The URL for a live request. Vertex needs a `project`, except with an API key.
    pub fn url(&self, model: &str, project: Option<&str>) -> Url {
        let (publisher, method) = match self.provider.api_for(model) {
            Provider::Anthropic => ("anthropic", "rawPredict"),
            _ => ("google", "generateContent"),
        };
        let method = format!("{}:{method}", model.trim_start_matches("models/"));
        let place =
            project.into_iter().flat_map(|it| ["projects", it, "locations", &self.location]);
        let path = match self.provider {
            Provider::OpenAi => vec!["chat", "completions"],
            Provider::Anthropic => vec!["messages"],
            Provider::Gemini => vec!["models", &method],
            Provider::Vertex => place.chain(["publishers", publisher, "models", &method]).collect(),
        };
        self.route(model, &path)
    }

    /// Whether the host is `domain` or one of its subdomains.
    pub fn is_under(&self, domain: &str) -> bool {
        let rest = self.base.host_str().and_then(|it| it.strip_suffix(domain));
        rest.is_some_and(|it| it.is_empty() || it.ends_with('.'))
    }

    /// Where Ollama lists its loaded models, beside its OpenAI-compatible routes.
    pub fn ollama_models_url(&self) -> Url {
        let mut root = self.base.clone();
        root.set_path(self.base.path().trim_end_matches('/').trim_end_matches("/v1"));
        beneath(&root, ["api", "ps"])
    }

    /// The URL of `path` under the API version that serves this model.
    pub fn route(&self, model: &str, path: &[&str]) -> Url {
        let has_version = ["/v1", "/v1beta", "/v1beta1"]
            .iter()
            .any(|it| self.base.path().trim_end_matches('/').ends_with(it));
        let version = match self.provider {
            _ if has_version => None,
            Provider::OpenAi => None,
            Provider::Gemini if model.ends_with("-latest") => Some("v1beta"),
            _ => Some("v1"),
        };
        beneath(&self.base, version.into_iter().chain(path.iter().copied()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use oraclebuild_core::error::Location;

    #[test]
    fn openais_regional_hosts_are_its_own() {
        let at = Location { file: std::path::Path::new("p").into(), line: 1 };
        for (host, is_own) in [
            ("eu.api.openai.com", true),
            ("api.openai.com.example.org", false),
            ("xapi.openai.com", false),
        ] {
            let yaml =
                Yaml::from_value(&json!({"base_url": format!("https://{host}/v1")}).into(), &at);
            assert_eq!(Endpoint::read(Provider::OpenAi, &yaml).unwrap().is_providers_own, is_own);
        }
    }

    #[test]
    fn a_model_name_cannot_leave_its_place_in_the_path() {
        let at = Location { file: std::path::Path::new("p").into(), line: 1 };
        let yaml = Yaml::from_value(&json!({"base_url": "http://127.0.0.1:9/x/?v=1"}).into(), &at);
        let url = Endpoint::read(Provider::Gemini, &yaml).unwrap().url("../a?b#c", None);
        assert_eq!(
            url.as_str(),
            "http://127.0.0.1:9/x/v1/models/..%2Fa%3Fb%23c:generateContent?v=1"
        );
    }
}
