//! Translates a schema into the dialect that one provider accepts. Constraints that the provider
//! cannot enforce go into the descriptions, so that the model still sees them.

use crate::brief::DETAILS;
use serde_json::{Map, Value as Json, json};

use crate::form::{Field, Form, FormKind};
use crate::name::Provider;
use crate::settings::Model;

/// OpenAI's caps on the values of all enums, and on the characters of one long enum.
const MAX_ENUM_VALUES: usize = 1000;
const MAX_LONG_ENUM: (usize, usize) = (250, 15_000);
const MAX_ANTHROPIC_UNIONS: usize = 16;
const MAX_ANTHROPIC_OPTIONAL: usize = 24;

pub struct Dialect {
    provider: Provider,
    is_fine_tuned: bool,
    /// Whether an optional property stays optional, instead of becoming required and nullable.
    keeps_optional: bool,
    /// Whether a brief answer's `details` stay optional all the same.
    omits_details: bool,
    enum_values: usize,
    unions: usize,
    optional: usize,
}

impl Dialect {
    /// OpenAI's strict schemas have no optional property.
    pub fn may_omit_details(model: &Model) -> bool {
        model.api() != Provider::OpenAi
    }

    pub fn schema(model: &Model, form: &Form, is_brief: bool) -> Result<Json, String> {
        for keeps_optional in [false, true] {
            let is_fine_tuned = model.id.starts_with("ft:");
            let mut dialect = Self {
                provider: model.api(),
                is_fine_tuned,
                keeps_optional,
                omits_details: is_brief && Self::may_omit_details(model),
                enum_values: 0,
                unions: 0,
                optional: 0,
            };
            let schema = dialect.union(form, false);
            let fits = dialect.unions <= MAX_ANTHROPIC_UNIONS
                && dialect.optional <= MAX_ANTHROPIC_OPTIONAL;
            if fits || model.api() != Provider::Anthropic {
                return Ok(schema);
            }
        }
        Err(format!(
            "Anthropic takes at most {MAX_ANTHROPIC_UNIONS} properties that may be null or of several types, and {MAX_ANTHROPIC_OPTIONAL} optional ones"
        ))
    }

    /// An `anyOf` is sent with no other keywords, so its description goes on its first
    /// non-null branch.
    fn union(&mut self, form: &Form, adds_null: bool) -> Json {
        let mut about = matches!(form.kind, FormKind::Either(_)).then_some(&*form.description);
        let mut branches = Vec::new();
        for choice in form.choices() {
            let is_null = matches!(choice.kind, FormKind::Null);
            branches.push(self.single(choice, about.take_if(|_| !is_null).unwrap_or_default()));
        }
        branches.extend((adds_null && !form.allows_null()).then(|| json!({"type": "null"})));
        match <[Json; 1]>::try_from(branches) {
            Ok([only]) => only,
            Err(branches) => {
                self.unions += 1;
                json!({"anyOf": branches})
            }
        }
    }

    fn single(&mut self, form: &Form, about: &str) -> Json {
        let mut unenforced: Vec<String> = Vec::new();
        let mut schema = match &form.kind {
            FormKind::Null => return json!({"type": "null"}),
            FormKind::Either(_) => return self.union(form, false),
            FormKind::Scalar(ty, values) if values.is_empty() => json!({"type": ty}),
            FormKind::Scalar(ty, values) if self.takes_enum(ty, values) => {
                json!({"type": ty, "enum": values})
            }
            FormKind::Scalar(ty, values) => {
                unenforced.push(format!("one of {}", json!(values)));
                json!({"type": ty})
            }
            FormKind::List(item) => json!({"type": "array", "items": self.union(item, false)}),
            FormKind::Object(fields) => self.object(fields),
        };
        for (keyword, value) in &form.limits {
            if self.enforces(keyword, value) {
                schema[keyword] = value.clone();
            } else {
                unenforced.push(format!(
                    "{keyword}: {}",
                    value.as_str().map_or(value.to_string(), str::to_owned)
                ));
            }
        }
        let unenforced = if unenforced.is_empty() {
            String::new()
        } else {
            format!("({})", unenforced.join("; "))
        };
        let parts: Vec<&str> = [about, &form.description, &unenforced]
            .into_iter()
            .filter(|it| !it.is_empty())
            .collect();
        if !parts.is_empty() {
            schema["description"] = parts.join(" ").into();
        }
        schema
    }

    fn object(&mut self, fields: &[Field]) -> Json {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for Field { name, form, is_required } in fields {
            let stays_optional =
                !is_required && (self.keeps_optional || self.omits_details && name == DETAILS);
            properties.insert(name.clone(), self.union(form, !is_required && !stays_optional));
            if stays_optional { self.optional += 1 } else { required.push(name) }
        }
        let mut schema = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        if matches!(self.provider, Provider::Gemini | Provider::Vertex) {
            schema["propertyOrdering"] = fields.iter().map(|it| &*it.name).collect();
        }
        schema
    }

    fn takes_enum(&mut self, ty: &str, values: &[Json]) -> bool {
        let characters: usize = values.iter().filter_map(Json::as_str).map(str::len).sum();
        let is_too_long = values.len() > MAX_LONG_ENUM.0 && characters > MAX_LONG_ENUM.1;
        let fits =
            ty == "string" && !is_too_long && self.enum_values + values.len() <= MAX_ENUM_VALUES;
        self.enum_values += if fits { values.len() } else { 0 };
        fits
    }

    fn enforces(&self, keyword: &str, value: &Json) -> bool {
        let is_bound = matches!(keyword, "minimum" | "maximum" | "minItems" | "maxItems");
        // llama.cpp needs both anchors, and fails on escapes such as `\d`.
        let is_plain_pattern = |it: &str| {
            it.starts_with('^') && it.ends_with('$') && !it.contains('\\') && !it.contains("(?")
        };
        match self.provider {
            Provider::OpenAi if self.is_fine_tuned => false,
            Provider::OpenAi => {
                is_bound || keyword == "pattern" && value.as_str().is_some_and(is_plain_pattern)
            }
            Provider::Anthropic => {
                keyword == "minItems" && value.as_u64().is_some_and(|it| it <= 1)
            }
            Provider::Gemini | Provider::Vertex => is_bound,
        }
    }
}
