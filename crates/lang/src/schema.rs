//! The JSON Schema of a pipeline file, for editors.

use serde_json::{Map, Value as Json, json};

use crate::document::{KEYS, VERSION};
use crate::key::Key;
use crate::node::OpKind;

/// `model_keys` are the keys that an entry under `models:` accepts.
pub fn json_schema<Op>(registry: &[OpKind<Op>], model_keys: &[Key]) -> Json {
    let mut definitions = Map::new();
    let branch = |kind: &OpKind<Op>| {
        let is_it = json!({"properties": {"op": {"const": kind.name}}, "required": ["op"]});
        let mut record = Key::record(&kind.all_keys());
        // `defaults` may give any setting, so none is required of the node itself.
        record.as_object_mut().map(|it| it.shift_remove("required"));
        // Many ops share a key. Define it once and refer to it, to keep the schema small.
        for (name, schema) in record["properties"].as_object_mut().into_iter().flatten() {
            if *definitions.entry(name).or_insert_with(|| schema.clone()) == *schema {
                *schema = json!({"$ref": format!("#/definitions/{name}")});
            }
        }
        json!({"if": is_it, "then": record})
    };
    let ops = registry.iter().map(|it| json!({"const": it.name, "description": it.doc}));
    let mut file = Key::record(&KEYS);
    file["properties"]["version"]["enum"] = json!([VERSION]);
    file["properties"]["models"]["additionalProperties"] = Key::record(model_keys);
    let node = json!({
        "type": "object",
        "required": ["op"],
        "properties": {"op": {"oneOf": Json::from_iter(ops)}},
        "allOf": Json::from_iter(registry.iter().map(branch)),
    });
    definitions.insert("a-node".into(), node);
    let node = json!({"$ref": "#/definitions/a-node"});
    file["properties"]["nodes"]["additionalProperties"] = node.clone();
    file["properties"]["phases"]["additionalProperties"]["properties"]["nodes"]["additionalProperties"] =
        node;
    json!({ "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "oraclebuild pipeline",
        "$comment": "Made by `oraclebuild schema`.",
        "type": "object",
        "additionalProperties": false,
        "properties": file["properties"],
        "definitions": definitions,
    })
}
