//! Validates an answer against the author's full schema, since providers enforce only part of it.

use jsonschema::Validator;
use serde_json::Value as Json;

use crate::form::Form;
use crate::schema::Schema;
use oraclebuild_core::error::{Result, excerpt};
use oraclebuild_core::table::{Type, Value};
use oraclebuild_lang::Yaml;

#[derive(Clone)]
pub struct Checker {
    /// The schema as the author wrote it, with its keys in the original order.
    pub written: Json,
    pub form: Form,
    validator: Validator,
    columns: Vec<(String, Type)>,
}

impl Checker {
    pub fn new(yaml: &Yaml, schema: &Schema) -> Result<Self> {
        let mut written = yaml.to_json();
        spell_out_nulls(&mut written);
        let form = Form::of(&written).map_err(|cause| {
            yaml.at.error(format!("a model cannot answer in this schema: {cause}")).hint(
                "give each property a type, each list its items, and each object its properties",
            )
        })?;
        let validator = jsonschema::options()
            .should_validate_formats(true)
            .build(&written)
            .map_err(|cause| {
                yaml.at.error(format!(
                    "this is not a JSON Schema: at `{}`, {}",
                    cause.instance_path(),
                    excerpt(&cause.to_string(), 200)
                ))
            })?;
        let columns = schema
            .properties
            .iter()
            .map(|it| (it.column.name.clone(), it.column.ty.clone().unwrap_or(Type::Json)));
        Ok(Self { written, form, validator, columns: columns.collect() })
    }

    /// Returns the answer in the normalized form that a record stores, or why it is invalid.
    pub fn check(&self, mut answer: Json) -> Result<Json, String> {
        self.form.tidy(&mut answer);
        if let Err(fault) = self.validator.validate(&answer) {
            let place = fault.instance_path().to_string();
            let place = place.strip_prefix('/').map(|it| format!("`{it}`: ")).unwrap_or_default();
            return Err(format!("{place}{}", excerpt(&fault.to_string(), 300)));
        }
        // A schema with no required properties would otherwise accept any object as an answer.
        let has_column = |it: &serde_json::Map<_, _>| {
            it.is_empty() || self.columns.iter().any(|(name, _)| it.contains_key(name))
        };
        if !answer.as_object().is_some_and(has_column) {
            return Err("it is not an object with the schema's properties".into());
        }
        self.cells(&answer)?;
        answer.sort_all_objects();
        Ok(answer)
    }

    /// Converts an answer to one value for each column.
    pub fn cells(&self, answer: &Json) -> Result<Vec<Value>, String> {
        let cell = |(name, ty): &(String, Type)| {
            ty.fit(&answer[name].clone().into()).map_err(|cause| format!("`{name}`: {cause}"))
        };
        self.columns.iter().map(cell).collect()
    }
}

/// Rewrites nonstandard ways of allowing null as JSON Schema: YAML's bare `null` as a type,
/// OpenAPI's `nullable`, and a nullable type whose enum does not list null.
fn spell_out_nulls(schema: &mut Json) {
    let Json::Object(keywords) = schema else {
        return schema.as_array_mut().into_iter().flatten().for_each(spell_out_nulls);
    };
    let is_nullable = keywords.get("nullable") == Some(&Json::Bool(true));
    let is_null = |ty: &Json| ty.is_null() || ty == "null";
    let types = keywords.get("type").filter(|it| !it.is_object());
    let mut types =
        types.map(|it| it.as_array().cloned().unwrap_or(vec![it.clone()])).unwrap_or_default();
    if is_nullable || types.iter().any(is_null) {
        if !types.is_empty() {
            types.retain(|it| !is_null(it));
            keywords["type"] = types.into_iter().chain(["null".into()]).collect();
        }
        let values = keywords.get_mut("enum").and_then(Json::as_array_mut);
        values
            .filter(|it| !it.contains(&Json::Null))
            .into_iter()
            .for_each(|it| it.push(Json::Null));
    }
    let parts =
        keywords.iter_mut().filter(|(keyword, value)| *keyword != "enum" || value.is_object());
    parts.for_each(|(_, part)| spell_out_nulls(part));
}
