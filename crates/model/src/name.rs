//! A model's name: `PROVIDER:MODEL`, or `rules`.

use oraclebuild_core::error::Result;
use oraclebuild_lang::Yaml;

pub const RULES: &str = "rules";

#[derive(Clone, Copy, PartialEq)]
pub enum Provider {
    OpenAi,
    Anthropic,
    Gemini,
    Vertex,
}

impl Provider {
    const ALL: [Self; 4] = [Self::OpenAi, Self::Anthropic, Self::Gemini, Self::Vertex];

    pub fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Vertex => "vertex",
        }
    }

    /// The provider whose API format the model uses. Claude uses Anthropic's format even on Vertex.
    pub fn api_for(self, model: &str) -> Self {
        if self == Self::Vertex && model.starts_with("claude") { Self::Anthropic } else { self }
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name.trim()))
    }
}

#[derive(PartialEq)]
pub enum ModelName {
    Rules,
    Hosted(Provider, String),
}

impl ModelName {
    pub fn parse(name: &str) -> Option<Self> {
        match name.split_once(':') {
            None => name.trim().eq_ignore_ascii_case(RULES).then_some(Self::Rules),
            Some((_, model)) if model.trim().is_empty() => None,
            Some((provider, model)) => {
                Some(Self::Hosted(Provider::named(provider)?, model.trim().into()))
            }
        }
    }

    pub fn read(yaml: &Yaml) -> Result<Self> {
        let name = yaml.text()?;
        Self::parse(&name).ok_or_else(|| match name.split_once(':') {
            Some((provider, _)) if Provider::named(provider).is_none() => yaml
                .at
                .error(format!("there is no provider `{provider}`"))
                .suggest(provider, Provider::ALL.map(Provider::name)),
            _ => yaml
                .at
                .error(format!("`{name}` is not a model's name"))
                .hint("write PROVIDER:MODEL, or `rules`"),
        })
    }
}
