//! Describes the YAML keys that each section of a pipeline file accepts. The loader rejects any
//! other key, and the JSON Schema for editors is generated from the same descriptions.

use serde_json::{Map, Value as Json, json};

#[derive(Clone, Copy)]
pub struct Key {
    pub name: &'static str,
    takes: Takes,
    doc: &'static str,
    is_needed: bool,
}

#[derive(Clone, Copy)]
pub enum Takes {
    Any,
    Text,
    /// An expression, or a literal number or boolean.
    Expr,
    Count,
    Number,
    Share,
    Flag,
    /// Any text. Editors suggest these values.
    Usually(&'static [&'static str]),
    /// A list of such items, or a single one.
    Some(&'static Takes),
    /// A list. A single item is not accepted in its place.
    List(&'static Takes),
    /// A map whose keys the pipeline's author chooses.
    Named(&'static Takes),
    Record(&'static [Key]),
    Either(&'static [Takes]),
}

impl Key {
    pub const fn new(name: &'static str, takes: Takes, doc: &'static str) -> Self {
        Self { name, takes, doc, is_needed: false }
    }

    pub const fn needed(name: &'static str, takes: Takes, doc: &'static str) -> Self {
        Self { is_needed: true, ..Self::new(name, takes, doc) }
    }

    /// The schema of a map that has these keys and no others.
    pub(super) fn record(keys: &[Self]) -> Json {
        let property = |key: &Self| {
            let mut schema = key.takes.schema();
            schema["description"] = key.doc.into();
            (key.name.to_owned(), schema)
        };
        let needed: Vec<&str> = keys.iter().filter(|it| it.is_needed).map(|it| it.name).collect();
        let properties: Map<_, _> = keys.iter().map(property).collect();
        let mut schema = json!({"properties": properties, "additionalProperties": false});
        if !needed.is_empty() {
            schema["required"] = needed.into();
        }
        schema
    }
}

impl Takes {
    pub const TEXTS: Self = Self::Some(&Self::Text);
    /// One expression, a list of them, or a map of named ones.
    pub const EXPRS: Self = Self::Either(&[Self::Some(&Self::Expr), Self::Named(&Self::Expr)]);

    /// Whatever its type, a setting may be left empty, or be text with `{{ }}` in it.
    fn schema(self) -> Json {
        let of = |ty: &str, mut schema: Json| {
            schema["type"] = json!([ty, "string", "null"]);
            schema["pattern"] = r"\{[{%]".into();
            schema["patternErrorMessage"] =
                format!("Expected {ty}, or a param in {{{{ }}}}").into();
            schema
        };
        let any_of =
            |kinds: &[Self]| json!({"anyOf": Json::from_iter(kinds.iter().map(|it| it.schema()))});
        match self {
            Self::Any => json!({}),
            Self::Text | Self::Expr => json!({"type": ["string", "number", "boolean", "null"]}),
            Self::Count => of("integer", json!({"minimum": 0})),
            Self::Number => of("number", json!({})),
            Self::Share => of("number", json!({"minimum": 0, "maximum": 1})),
            Self::Flag => of("boolean", json!({})),
            Self::Usually(words) => json!({"type": ["string", "null"], "examples": words}),
            Self::Some(item) => any_of(&[*item, Self::List(item)]),
            Self::List(item) => of("array", json!({"items": item.schema()})),
            Self::Named(value) => of("object", json!({"additionalProperties": value.schema()})),
            Self::Record(keys) => of("object", Key::record(keys)),
            Self::Either(kinds) => any_of(kinds),
        }
    }
}
