//! The requests that each provider answers with a 400.

use serde_json::Value;

use super::Call;

fn require(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("the schema or request breaks a rule: {fault}")) }
}

pub fn check(call: &Call) -> Result<(), String> {
    let body = &call.body;
    match call.provider() {
        "openai" => {
            let format = &body["response_format"];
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
            let version = call.headers.get("anthropic-version").map_or("", |it| it);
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
            let config = &body["generationConfig"];
            require(config["responseMimeType"] == "application/json", "MIME type")?;
            require(config.get("responseSchema").is_none(), "two schemas")?;
        }
        _ => return Ok(()),
    }
    require(call.schema()["type"] == "object", "an object at the root")?;
    check_schema(call.schema(), call.provider())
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
    let mut parts = (properties.into_iter().flat_map(|it| it.values()))
        .chain(schema["anyOf"].as_array().into_iter().flatten())
        .chain(schema.get("items"));
    parts.try_for_each(|part| check_schema(part, provider))
}
