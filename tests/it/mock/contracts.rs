//! The requests that each provider answers with a 400.

use serde_json::Value;

use super::Call;

fn require(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("the schema or request breaks a rule: {fault}")) }
}

pub fn check(call: &Call) -> Result<(), String> {
    let body = &call.body;
    let config = &body["generationConfig"];
    let formats =
        [&body["response_format"], &body["output_config"]["format"], &config["responseMimeType"]];
    if formats.iter().all(|it| it.is_null()) {
        return require(call.schema().is_null(), "a MIME type with a schema");
    }
    match call.provider() {
        "openai" => {
            let format = &body["response_format"];
            if format["type"] == "json_object" {
                return require(
                    call.system().to_lowercase().contains("json"),
                    "the word json in the prompt",
                );
            }
            require(
                format["type"] == "json_schema" && format["json_schema"]["strict"] == true,
                "strict",
            )?;
            require(
                format["json_schema"]["name"].is_string() && body.get("n").is_none(),
                "name, and no n",
            )?;
        }
        "anthropic" => {
            let is_on_vertex = call.path.ends_with(":rawPredict");
            require(
                is_on_vertex != body.get("model").is_some(),
                "a model in the path or the body",
            )?;
            let version = match is_on_vertex {
                true => body["anthropic_version"].as_str().unwrap_or_default(),
                false => call.headers.get("anthropic-version").map_or("", |it| it),
            };
            let samples = ["temperature", "top_p", "top_k"].iter().any(|it| body.get(it).is_some());
            require(version == "2023-06-01" || version == "2026-10-21" && !samples, "version")?;
            require(
                body["max_tokens"].is_u64() && body.get("seed").is_none(),
                "max_tokens, and no seed",
            )?;
            require(body["output_config"]["format"]["type"] == "json_schema", "format")?;
            require(call.schema().to_string().matches("\"anyOf\"").count() <= 16, "16 unions")?;
        }
        "gemini" | "vertex" => {
            require(config["responseMimeType"] == "application/json", "MIME type")?;
            if let Some(schema) = config.get("responseSchema") {
                require(config.get("responseJsonSchema").is_none(), "one schema")?;
                return check_open_api(schema);
            }
        }
        _ => return Ok(()),
    }
    require(call.schema()["type"] == "object", "an object at the root")?;
    check_schema(call.schema(), call.provider())
}

/// The dialect of Gemini's `responseSchema`.
fn check_open_api(schema: &Value) -> Result<(), String> {
    let known = "type nullable properties required propertyOrdering items enum description anyOf minimum maximum minItems maxItems";
    for keyword in schema.as_object().unwrap().keys() {
        require(known.split(' ').any(|it| it == keyword), keyword)?;
    }
    let types = ["OBJECT", "ARRAY", "STRING", "INTEGER", "NUMBER", "BOOLEAN"];
    require(schema["anyOf"].is_array() || types.iter().any(|it| schema["type"] == *it), "a type")?;
    parts(schema).try_for_each(check_open_api)
}

fn parts(schema: &Value) -> impl Iterator<Item = &Value> {
    (schema["properties"].as_object().into_iter().flat_map(|it| it.values()))
        .chain(schema["anyOf"].as_array().into_iter().flatten())
        .chain(schema.get("items"))
}

fn check_schema(schema: &Value, provider: &str) -> Result<(), String> {
    let more = match provider {
        "openai" => "pattern format minimum maximum minItems maxItems",
        "anthropic" => "pattern minItems",
        _ => "format minimum maximum minItems maxItems propertyOrdering",
    };
    let known = format!(
        "type properties required additionalProperties items enum description anyOf {more}"
    );
    for keyword in schema.as_object().unwrap().keys() {
        require(known.split(' ').any(|it| it == keyword), keyword)?;
    }
    require(schema["type"].is_string() != schema["anyOf"].is_array(), "a type or a bare anyOf")?;
    require(provider != "anthropic" || schema["minItems"].as_u64() <= Some(1), "minItems above 1")?;
    // llama.cpp's rules, since it takes the same requests as OpenAI.
    let is_plain = |it: &str| it.starts_with('^') && it.ends_with('$') && !it.contains("\\d");
    require(schema["pattern"].as_str().is_none_or(is_plain), "a plain, anchored pattern")?;
    let properties = schema["properties"].as_object();
    if let Some(properties) = properties {
        require(schema["additionalProperties"] == false, "additionalProperties")?;
        let required = schema["required"].as_array().map_or(0, Vec::len);
        require(provider != "openai" || required == properties.len(), "all required")?;
    }
    parts(schema).try_for_each(|part| check_schema(part, provider))
}
