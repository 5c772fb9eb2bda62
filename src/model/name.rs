//! A model's name: `PROVIDER:MODEL`, or `rules`.

use crate::error::Result;
use crate::pipeline::Yaml;

pub const RULES: &str = "rules";
const PROVIDERS: [&str; 4] = ["openai", "anthropic", "gemini", "vertex"];

pub enum ModelName {
    Rules,
    Hosted(String),
}

impl ModelName {
    pub fn read(yaml: &Yaml) -> Result<Self> {
        let name = yaml.text()?;
        match name.split_once(':') {
            None if name.eq_ignore_ascii_case(RULES) => Ok(Self::Rules),
            Some((provider, model)) if PROVIDERS.contains(&provider) && !model.is_empty() => {
                Ok(Self::Hosted(name))
            }
            Some((provider, model)) if !model.is_empty() => Err(yaml
                .at
                .error(format!("there is no provider `{provider}`"))
                .suggest(provider, PROVIDERS)),
            _ => Err(yaml
                .at
                .error(format!("`{name}` is not a model's name"))
                .hint("write PROVIDER:MODEL, or `rules`")),
        }
    }
}
