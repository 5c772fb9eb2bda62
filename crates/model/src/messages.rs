//! A conversation, as a node's `messages` gives it. It is kept as JSON, in place of a prompt's text.

use serde::{Deserialize, Serialize};

use oraclebuild_core::table::Value;

#[derive(Serialize, Deserialize)]
pub struct Message {
    pub role: String,
    pub content: String,
}

impl Message {
    pub fn of_user(content: String) -> Self {
        Self { role: "user".into(), content }
    }
}

/// Checks a list of messages, and keeps only what is sent.
pub fn encoded(value: &Value) -> Result<String, String> {
    let message = |(item, at): (&Value, usize)| {
        let role = item.field("role").as_str().map(str::to_lowercase);
        let role = role.filter(|it| ["system", "user", "assistant"].contains(&&**it));
        let role = role.ok_or_else(|| {
            format!("bad-messages: message {at} needs a `role` of system, user or assistant")
        })?;
        let content =
            item.field("content").as_str().filter(|it| !it.trim().is_empty() || role == "system");
        let content = content
            .ok_or_else(|| format!("bad-messages: message {at} has no text in `content`"))?;
        Ok(Message { role, content: content.into() })
    };
    let messages =
        value.items().iter().zip(1..).map(message).collect::<Result<Vec<_>, String>>()?;
    match messages.iter().rfind(|it| it.role != "system") {
        Some(last) if last.role == "user" => Ok(serde_json::json!(messages).to_string()),
        _ => Err("bad-messages: the last message must be the user's".into()),
    }
}

/// The system text, with the conversation's own before `more`, and the other messages.
pub fn parted(encoded: &str, more: &str) -> (String, Vec<Message>) {
    let messages: Vec<Message> = serde_json::from_str(encoded).unwrap_or_default();
    let (system, others): (Vec<_>, Vec<_>) =
        messages.into_iter().partition(|it| it.role == "system");
    let texts =
        system.iter().map(|it| &*it.content).chain([more]).filter(|it| !it.trim().is_empty());
    (Vec::from_iter(texts).join("\n\n"), others)
}
