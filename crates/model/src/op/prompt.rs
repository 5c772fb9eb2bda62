//! What a node asks about a row: a template's text, or a conversation.

use crate::messages;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Text, Value};
use oraclebuild_lang::{Expr, Key, Row, Scope, Settings, Takes, Yaml};

pub const MESSAGE_KEYS: [Key; 2] = [
    Key::needed("role", Takes::Usually(&["system", "user", "assistant"]), "Who says it."),
    Key::needed("content", Takes::Text, "A template."),
];

pub enum Prompt {
    Text(Expr),
    /// An expression that gives a list of messages.
    Messages(Expr),
    /// Each message's role and template.
    Written(Vec<(String, Expr)>),
}

impl Prompt {
    pub fn read(settings: &mut Settings<'_>) -> Result<Option<Self>> {
        let Some(yaml) = settings.raw("messages") else {
            return Ok(settings.row_template_file("prompt")?.map(Self::Text));
        };
        if settings.has("prompt") {
            return Err(yaml.at.error("a node takes `prompt` or `messages`, and not both"));
        }
        if yaml.text().is_ok() {
            return settings.compile(yaml).map(|it| Some(Self::Messages(it)));
        }
        let message = |it: &Yaml| {
            it.allow_keys(&MESSAGE_KEYS, "a message")?;
            let (role, content) = (it.need("role")?, it.need("content")?);
            if !["system", "user", "assistant"].contains(&&*role.text()?) {
                return Err(role.expected("`system`, `user` or `assistant`"));
            }
            let text = content.text()?;
            let text = if Expr::has_tags(&text) { settings.expand(&text) } else { text };
            Ok((role.text()?, Expr::template(&text, &content.at, settings)?))
        };
        yaml.items().iter().map(message).collect::<Result<_>>().map(|it| Some(Self::Written(it)))
    }

    pub fn has_messages(&self) -> bool {
        !matches!(self, Self::Text(_))
    }

    pub fn reads(&self, is_meant: impl Fn(usize) -> bool) -> bool {
        match self {
            Self::Text(expr) | Self::Messages(expr) => expr.reads(is_meant),
            Self::Written(messages) => messages.iter().any(|it| it.1.reads(&is_meant)),
        }
    }

    pub fn for_row(&self, row: &Row) -> Result<Text, String> {
        let messages = match self {
            Self::Text(template) => {
                let text = Some(template.eval(row)?.to_text()).filter(|it| !it.trim().is_empty());
                return text.ok_or(
                    "empty-prompt: the prompt renders as nothing; drop such rows with `where`"
                        .into(),
                );
            }
            Self::Messages(list) => list.eval(row)?,
            Self::Written(messages) => {
                let message = |(role, content): &(String, Expr)| {
                    Ok(Value::map([
                        ("role", role.as_str().into()),
                        ("content", content.eval(row)?),
                    ]))
                };
                Value::list(messages.iter().map(message).collect::<Result<Vec<_>, String>>()?)
            }
        };
        messages::encoded(&messages).map(Text::from)
    }
}
