//! The JSON Schema of an answer: its properties are the node's columns, in the author's order.

use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_lang::{Entry, Yaml};

/// Also stops a `$ref` cycle.
const MAX_DEPTH: usize = 8;

pub struct Schema {
    pub properties: Vec<Property>,
}

pub struct Property {
    pub column: Column,
    choices: Option<Value>,
    minimum: Option<f64>,
    maximum: Option<f64>,
}

impl Schema {
    pub fn read(root: &Yaml) -> Result<Self> {
        let entries = resolve(root, root).section("properties")?;
        if entries.is_empty() {
            return Err(root
                .at
                .error("the schema has no `properties`")
                .hint("describe an object; each property becomes a column"));
        }
        let property = |Entry { name, at, value }: &Entry| {
            if name.starts_with(['_', '*']) {
                return Err(at
                    .error(format!("`{name}` cannot be the name of a property"))
                    .hint("start it with a letter"));
            }
            let schema = resolve(value, root);
            let doc = value
                .get("description")
                .or(schema.get("description"))
                .map(Yaml::text)
                .transpose()?;
            let bound = |key: &str| schema.get(key).map(Yaml::number).transpose();
            Ok(Property {
                column: Column {
                    name: name.clone(),
                    ty: Some(type_of(value, root, 0)?),
                    doc,
                    ..Column::default()
                },
                choices: schema.get("enum").map(Yaml::to_value),
                minimum: bound("minimum")?,
                maximum: bound("maximum")?,
            })
        };
        Ok(Self { properties: entries.iter().map(property).collect::<Result<_>>()? })
    }
}

impl Property {
    /// Converts `value` to this property's type and checks its constraints. Null always passes,
    /// since it means that the labeller does not know.
    pub fn fit(&self, value: &Value) -> Result<Value, String> {
        let fault = |cause: String| format!("`{}`: {cause}", self.column.name);
        let value = self.column.ty.as_ref().unwrap_or(&Type::Json).fit(value).map_err(fault)?;
        let is_listed = |choices: &Value| choices.items().iter().any(|it| it.order(&value).is_eq());
        let is_within = |number: f64| {
            self.minimum.is_none_or(|it| number >= it) && self.maximum.is_none_or(|it| number <= it)
        };
        if value.is_null()
            || self.choices.as_ref().is_none_or(is_listed) && value.as_f64().is_none_or(is_within)
        {
            return Ok(value);
        }
        Err(fault(format!("the schema does not allow {}", value.quoted())))
    }
}

/// Follows local `$ref`s, and unwraps a choice between one schema and null.
fn resolve<'a>(mut schema: &'a Yaml, root: &'a Yaml) -> &'a Yaml {
    for _ in 0..MAX_DEPTH {
        let pointer = schema.get("$ref").and_then(|it| it.text().ok());
        let target = pointer.and_then(|it| {
            it.strip_prefix("#/")?.split('/').try_fold(root, |at, name| at.get(name))
        });
        let choices = schema.get("anyOf").or(schema.get("oneOf")).map_or(&[][..], Yaml::items);
        let choices: Vec<&Yaml> = choices
            .iter()
            .filter(|it| it.to_value().field("type").as_str() != Some("null"))
            .collect();
        match (target, &choices[..]) {
            (Some(target), _) | (None, &[target]) => schema = target,
            _ => break,
        }
    }
    schema
}

fn type_of(schema: &Yaml, root: &Yaml, depth: usize) -> Result<Type> {
    let schema = resolve(schema, root);
    let mut names = schema.get("type").map_or(Ok(Vec::new()), Yaml::texts)?;
    names.retain(|name| !matches!(&**name, "null" | ""));
    let part = |schema: &Yaml| type_of(schema, root, depth + 1);
    Ok(
        match (names.iter().map(String::as_str).collect::<Vec<_>>().as_slice(), schema.get("enum"))
        {
            _ if depth >= MAX_DEPTH => Type::Json,
            (["string"], _) => Type::Text,
            (["boolean"], _) => Type::Bool,
            (["integer"], _) => Type::Int,
            (["number"], _) => Type::Float,
            (["array"], _) => Type::list(schema.get("items").map_or(Ok(Type::Json), part)?),
            (["object"], _) => match schema.section("properties")? {
                [] => Type::Json,
                fields => Type::Struct(
                    fields
                        .iter()
                        .map(|it| Ok((it.name.clone(), part(&it.value)?)))
                        .collect::<Result<_>>()?,
                ),
            },
            ([other], _) => {
                let known = ["string", "boolean", "integer", "number", "array", "object"];
                return Err(schema
                    .at
                    .error(format!("JSON Schema has no type `{other}`"))
                    .suggest(other, known));
            }
            ([], Some(choices)) => {
                let mut ty = Type::Null;
                choices.to_value().items().iter().for_each(|it| ty.widen(it));
                ty
            }
            _ => Type::Json,
        },
    )
}
