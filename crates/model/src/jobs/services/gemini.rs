//! Gemini's batches. Our jobs are small enough to send their requests inline.

use serde_json::{Value as Json, json};

use super::{Ended, Search, Service, find_named, google_error, response, text, with_query};
use crate::jobs::Job;
use crate::jobs::api::{Answer, Api};
use crate::pass::ECHO;
use crate::provider::items;
use crate::text::json_in;
use oraclebuild_core::net::Url;

pub struct Gemini;

fn url(api: &Api<'_>, path: &str) -> Url {
    api.model().endpoint.route(&api.model().id, &path.split('/').collect::<Vec<_>>())
}

/// The request id that the schema made the model repeat in its answer.
fn echoed_id(reply: &Json) -> Option<String> {
    let parts = items(&reply["candidates"][0]["content"]["parts"])
        .iter()
        .filter(|it| it["thought"] != true);
    let answer = json_in(&parts.map(|it| text(&it["text"])).collect::<String>()).ok()?;
    answer[ECHO].as_str().map(String::from)
}

/// Rewrites a schema in the OpenAPI dialect of `responseSchema`, where null is a flag, not a type.
fn into_open_api(schema: &mut Json) {
    let Json::Object(keywords) = schema else { return };
    if let Some(Json::Array(mut branches)) = keywords.shift_remove("anyOf") {
        let nulls = branches.extract_if(.., |it| it["type"] == "null").count();
        keywords.extend((nulls > 0).then(|| ("nullable".into(), true.into())));
        match &mut branches[..] {
            [Json::Object(only)] => keywords.append(only),
            _ => _ = keywords.insert("anyOf".into(), branches.into()),
        }
    }
    keywords.shift_remove("additionalProperties");
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("type", Json::String(name)) => name.make_ascii_uppercase(),
            ("items", item) => into_open_api(item),
            ("anyOf", Json::Array(branches)) => branches.iter_mut().for_each(into_open_api),
            ("properties", Json::Object(fields)) => fields.values_mut().for_each(into_open_api),
            _ => {}
        }
    }
}

impl Service for Gemini {
    /// Gemini can return an answer under another request's key, so the schema makes each answer
    /// repeat the id of its own request.
    fn adapt(&self, body: &mut Json, id: &str) {
        let schema = &mut body["generationConfig"]["responseJsonSchema"];
        schema["properties"][ECHO] = json!({"type": "string", "enum": [id]});
        for list in ["required", "propertyOrdering"] {
            schema[list].as_array_mut().into_iter().for_each(|it| it.push(ECHO.into()));
        }
        // Batch jobs reportedly give corrupt answers with `responseJsonSchema`, and no error.
        if let Some(config) = body["generationConfig"].as_object_mut() {
            let mut schema = config.shift_remove("responseJsonSchema").unwrap_or_default();
            into_open_api(&mut schema);
            config.insert("responseSchema".into(), schema);
        }
    }

    fn submit(
        &self,
        api: &mut Api<'_>,
        job: &Job,
        requests: Vec<(String, Json)>,
    ) -> Answer<String> {
        let requests: Json = requests
            .into_iter()
            .map(|(id, body)| json!({"request": body, "metadata": {"key": id}}))
            .collect();
        let batch = json!({"batch": {"displayName": job.name, "inputConfig": {"requests": {"requests": requests}}}});
        let method =
            format!("{}:batchGenerateContent", api.model().id.trim_start_matches("models/"));
        api.create(
            api.model().endpoint.route(&api.model().id, &["models", &method]),
            &batch,
            "name",
        )
    }

    fn find(&self, api: &mut Api<'_>, job: &Job, _: &[String]) -> Answer<Search> {
        let first = with_query(url(api, "batches"), &[("pageSize", "100")]);
        find_named(api, first, ("operations", "pageToken"), "name", |it| {
            it["metadata"]["displayName"] == job.name || it["displayName"] == job.name
        })
    }

    fn poll(&self, api: &mut Api<'_>, remote: &str) -> Answer<Option<Ended>> {
        let batch = api.get_large(url(api, remote))?;
        let state = batch["metadata"]["state"].as_str().unwrap_or(text(&batch["state"]));
        let state = state.trim_start_matches("BATCH_STATE_").trim_start_matches("JOB_STATE_");
        if !["SUCCEEDED", "FAILED", "CANCELLED", "EXPIRED"].contains(&state) {
            return Ok(None);
        }
        let output = batch["metadata"]
            .get("output")
            .filter(|it| !it.is_null())
            .unwrap_or(&batch["response"]);
        let inline = &output["inlinedResponses"];
        let lines = match output["responsesFile"].as_str() {
            Some(file) => {
                api.lines(with_query(url(api, &format!("{file}:download")), &[("alt", "media")]))?
            }
            None => items(inline.get("inlinedResponses").unwrap_or(inline)).to_vec(),
        };
        let read = |line: &Json| {
            let key = line["metadata"]["key"].as_str().unwrap_or(text(&line["key"]));
            match line.get("response").filter(|it| it.is_object()) {
                Some(reply) => (echoed_id(reply).unwrap_or(key.into()), response(200, reply)),
                None => (key.into(), google_error(&line["error"])),
            }
        };
        let failure = (state == "FAILED").then(|| text(&batch["error"]["message"]).into());
        Ok(Some(Ended {
            state: state.to_lowercase(),
            failure,
            results: lines.iter().map(read).collect(),
        }))
    }
}
