//! OpenAI's batches.

use serde_json::{Value as Json, json};

use super::{Ended, Search, Service, find_named, json_lines, response, text, with_query};
use crate::jobs::Job;
use crate::jobs::api::{Answer, Api, Trouble};
use crate::provider::items;
use oraclebuild_core::net::{Call, Url};

const ROUTE: &str = "/v1/chat/completions";

pub struct OpenAi;

fn url(api: &Api<'_>, path: &[&str]) -> Url {
    api.model().endpoint.route(&api.model().id, path)
}

impl Service for OpenAi {
    /// Drops the deprecated `max_tokens` if `max_completion_tokens` is set, since a job would
    /// report that it is refused only after ending.
    fn adapt(&self, body: &mut Json, _: &str) {
        let fields = body.as_object_mut().filter(|it| it.contains_key("max_completion_tokens"));
        fields.map(|it| it.shift_remove("max_tokens"));
    }

    fn submit(
        &self,
        api: &mut Api<'_>,
        job: &Job,
        requests: Vec<(String, Json)>,
    ) -> Answer<String> {
        let line =
            |(id, body)| json!({"custom_id": id, "method": "POST", "url": ROUTE, "body": body});
        // Each line starts with a brace, so no line can be mistaken for the multipart boundary.
        let (name, lines) = (&job.name, json_lines(requests.into_iter().map(line)));
        let form = format!(
            "--{name}\r\nContent-Disposition: form-data; name=\"purpose\"\r\n\r\nbatch\r\n\
             --{name}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{name}.jsonl\"\r\n\
             Content-Type: application/jsonl\r\n\r\n{lines}\r\n--{name}--\r\n"
        );
        let file = api.upload(&Call::post(
            url(api, &["files"]),
            &format!("multipart/form-data; boundary={name}"),
            form,
        ))?;
        let batch = json!({"input_file_id": file["id"], "endpoint": ROUTE, "completion_window": "24h", "metadata": {"oraclebuild": name}});
        api.create(url(api, &["batches"]), &batch, "id")
    }

    fn find(&self, api: &mut Api<'_>, job: &Job, _: &[String]) -> Answer<Search> {
        let first = with_query(url(api, &["batches"]), &[("limit", "100")]);
        find_named(api, first, ("data", "after"), "id", |it| {
            it["metadata"]["oraclebuild"] == job.name
        })
    }

    fn poll(&self, api: &mut Api<'_>, remote: &str) -> Answer<Option<Ended>> {
        let batch = api.get(url(api, &["batches", remote]))?;
        let state = text(&batch["status"]);
        if !["completed", "failed", "expired", "cancelled"].contains(&state) {
            return Ok(None);
        }
        let files = ["output_file_id", "error_file_id"].map(|it| text(&batch[it]));
        if state == "completed"
            && files == ["", ""]
            && batch["request_counts"]["completed"].as_u64() > Some(0)
        {
            return Err(Trouble::odd("names no file of results yet"));
        }
        let mut results = Vec::new();
        for file in files.into_iter().filter(|it| !it.is_empty()) {
            for line in api.lines(url(api, &["files", file, "content"]))? {
                let given = line["response"]["status_code"]
                    .as_u64()
                    .map(|status| response(status, &line["response"]["body"]));
                results.extend(given.map(|mut it| {
                    text(&line["response"]["request_id"])
                        .parse()
                        .map(|id| it.headers.insert("x-request-id", id))
                        .ok();
                    (text(&line["custom_id"]).into(), it)
                }));
            }
        }
        let fault = items(&batch["errors"]["data"]).first().unwrap_or(&Json::Null);
        let failure = (state == "failed")
            .then(|| format!("{}: {}", text(&fault["code"]), text(&fault["message"])));
        Ok(Some(Ended { state: state.into(), failure, results }))
    }
}
