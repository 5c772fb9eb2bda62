//! Checks an answer against the author's whole schema, whatever the provider enforced of it.

use jsonschema::Validator;
use serde_json::Value as Json;

use super::form::Form;
use super::schema::Schema;
use crate::error::{Result, excerpt};
use crate::pipeline::Yaml;
use crate::table::{Type, Value};

pub struct Checker {
    /// The schema as its author wrote it, and in that order.
    pub written: Json,
    pub form: Form,
    validator: Validator,
    columns: Vec<(String, Type)>,
}

impl Checker {
    pub fn new(yaml: &Yaml, schema: &Schema) -> Result<Self> {
        let mut written = yaml.to_json();
        quote_null_types(&mut written);
        let form = Form::of(&written).map_err(|cause| {
            yaml.at.error(format!("no provider takes this schema: {cause}")).hint(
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

    /// The answer as a record holds it, or what is wrong with it.
    pub fn check(&self, mut answer: Json) -> Result<Json, String> {
        self.form.tidy(&mut answer);
        if let Err(fault) = self.validator.validate(&answer) {
            let place = fault.instance_path().to_string();
            let place = place.strip_prefix('/').map(|it| format!("`{it}`: ")).unwrap_or_default();
            return Err(format!("{place}{}", excerpt(&fault.to_string(), 300)));
        }
        // A schema that requires nothing would let any object pass for an answer.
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

    /// A value for each column.
    pub fn cells(&self, answer: &Json) -> Result<Vec<Value>, String> {
        let cell = |(name, ty): &(String, Type)| {
            ty.fit(&answer[name].clone().into()).map_err(|cause| format!("`{name}`: {cause}"))
        };
        self.columns.iter().map(cell).collect()
    }
}

/// In YAML, `type: null` and `type: [string, null]` mean the type of that name.
fn quote_null_types(schema: &mut Json) {
    match schema {
        Json::Object(keywords) => {
            for (keyword, value) in keywords {
                match (&**keyword, value) {
                    ("type", value @ Json::Null) => *value = "null".into(),
                    ("type", Json::Array(types)) => types
                        .iter_mut()
                        .filter(|it| it.is_null())
                        .for_each(|it| *it = "null".into()),
                    ("enum" | "const", Json::Array(_)) => {}
                    (_, value) => quote_null_types(value),
                }
            }
        }
        Json::Array(items) => items.iter_mut().for_each(quote_null_types),
        _ => {}
    }
}
