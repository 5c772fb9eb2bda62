//! Vertex's batch predictions, which keep requests and results in the user's Cloud Storage bucket.

use serde_json::{Value as Json, json};

use super::{
    Ended, Search, Service, each_listed, find_named, google_error, json_lines, response, text,
    with_query,
};
use crate::jobs::Job;
use crate::jobs::api::{Answer, Api, Trouble};
use crate::provider::variable;
use oraclebuild_core::error::Error;
use oraclebuild_core::net::{Call, Url, beneath};

const LABEL: &str = "oraclebuild";

pub struct Vertex;

fn jobs_url(api: &Api<'_>) -> Answer<Url> {
    let model = api.model();
    let unsigned = || {
        Error::usage("Vertex takes no batch job with an API key")
            .hint("sign in, and set GOOGLE_CLOUD_PROJECT")
    };
    let project = api.keeper.credentials.project.as_deref().ok_or_else(unsigned)?;
    Ok(model.endpoint.route(
        &model.id,
        &["projects", project, "locations", &model.endpoint.location, "batchPredictionJobs"],
    ))
}

fn storage_url(path: &[&str]) -> Answer<Url> {
    let base = variable("STORAGE_EMULATOR_HOST").unwrap_or("https://storage.googleapis.com".into());
    let base = Url::parse(&base).ok().filter(|it| it.has_host());
    let base = base.ok_or_else(|| {
        Error::usage("STORAGE_EMULATOR_HOST is not a URL").hint("start it with http://")
    })?;
    Ok(beneath(&base, path.iter().copied()))
}

/// The bucket and the object of `gs://BUCKET/OBJECT`.
fn place(uri: &str) -> (&str, &str) {
    let path = uri.trim_start_matches("gs://");
    path.split_once('/').unwrap_or((path, ""))
}

impl Service for Vertex {
    /// Vertex requests have no id, so it goes in a label, which is returned with the result.
    fn adapt(&self, body: &mut Json, id: &str) {
        let labels = body["labels"].as_object().cloned().unwrap_or_default();
        body["labels"] = labels.into_iter().chain([(LABEL.into(), id.into())]).collect();
    }

    fn submit(
        &self,
        api: &mut Api<'_>,
        job: &Job,
        requests: Vec<(String, Json)>,
    ) -> Answer<String> {
        let (model, jobs) = (api.model(), jobs_url(api)?);
        let bucket = model.bucket.as_ref().ok_or_else(|| {
            Error::usage("Vertex needs a Cloud Storage bucket for a batch job").hint(format!(
                "write `bucket: gs://BUCKET/FOLDER` for {} under `models:`",
                model.name()
            ))
        })?;
        let folder = format!(
            "gs://{}/{}",
            bucket.trim_start_matches("gs://").trim_end_matches('/'),
            job.name
        );
        let input = format!("{folder}/requests.jsonl");
        let (bucket, object) = place(&input);
        let upload = with_query(
            storage_url(&["upload", "storage", "v1", "b", bucket, "o"])?,
            &[("uploadType", "media"), ("name", object)],
        );
        let lines = json_lines(requests.into_iter().map(|(_, body)| json!({"request": body})));
        api.upload(&Call::post(upload, "application/jsonl", lines))?;
        let batch = json!({
            "displayName": job.name,
            "model": format!("publishers/google/models/{}", model.id),
            "inputConfig": {"instancesFormat": "jsonl", "gcsSource": {"uris": [input]}},
            "outputConfig": {"predictionsFormat": "jsonl", "gcsDestination": {"outputUriPrefix": format!("{folder}/results")}},
        });
        api.create(jobs, &batch, "name")
    }

    fn find(&self, api: &mut Api<'_>, job: &Job, _: &[String]) -> Answer<Search> {
        let first =
            with_query(jobs_url(api)?, &[("filter", &format!("display_name=\"{}\"", job.name))]);
        find_named(api, first, ("batchPredictionJobs", "pageToken"), "name", |it| {
            it["displayName"] == job.name
        })
    }

    fn poll(&self, api: &mut Api<'_>, remote: &str) -> Answer<Option<Ended>> {
        let batch =
            api.get(api.model().endpoint.route("", &remote.split('/').collect::<Vec<_>>()))?;
        let state = text(&batch["state"]).trim_start_matches("JOB_STATE_");
        if !["SUCCEEDED", "PARTIALLY_SUCCEEDED", "FAILED", "CANCELLED", "EXPIRED"].contains(&state)
        {
            return Ok(None);
        }
        let (bucket, folder) = place(text(&batch["outputInfo"]["gcsOutputDirectory"]));
        let mut files = Vec::new();
        if !bucket.is_empty() {
            let prefix = format!("{}/", folder.trim_end_matches('/'));
            let first = with_query(
                storage_url(&["storage", "v1", "b", bucket, "o"])?,
                &[("prefix", &prefix)],
            );
            each_listed(api, first, ("items", "pageToken"), |object| {
                files.extend(
                    Some(text(&object["name"]).to_owned()).filter(|it| it.ends_with(".jsonl")),
                );
                false
            })?;
        }
        if files.is_empty() && state.ends_with("SUCCEEDED") {
            return Err(Trouble::odd("names no file of results yet"));
        }
        let mut results = Vec::new();
        for file in &files {
            let url = with_query(
                storage_url(&["storage", "v1", "b", bucket, "o", file])?,
                &[("alt", "media")],
            );
            results.extend(api.lines(url)?.iter().map(|line| {
                let response = match text(&line["status"]) {
                    "" => response(200, &line["response"]),
                    status => google_error(&error_in(status)),
                };
                (text(&line["request"]["labels"][LABEL]).into(), response)
            }));
        }
        let failure = (state == "FAILED").then(|| text(&batch["error"]["message"]).into());
        Ok(Some(Ended { state: state.to_lowercase(), failure, results }))
    }
}

/// Parses a result line's `status`, which is a JSON error, plain text, or text followed by JSON.
fn error_in(status: &str) -> Json {
    let parsed =
        status.find('{').and_then(|start| serde_json::from_str::<Json>(&status[start..]).ok());
    let is_bad_request = status.contains("Bad Request") || status.contains("INVALID_ARGUMENT");
    let worded = || json!({"code": if is_bad_request { 400 } else { 500 }, "message": status});
    parsed.map_or_else(worded, |it| it.get("error").cloned().unwrap_or(it))
}
