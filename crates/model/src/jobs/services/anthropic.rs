//! Anthropic's message batches.

use serde_json::{Value as Json, json};

use super::{Ended, Search, Service, each_listed, response, text, with_query};
use crate::jobs::Job;
use crate::jobs::api::{Answer, Api};
use oraclebuild_core::net::Url;

/// How far the local clock may be from the provider's.
const CLOCK_SLACK_SECONDS: i64 = 86_400;

pub struct Anthropic;

fn url(api: &Api<'_>, path: &[&str]) -> Url {
    api.model().endpoint.route(&api.model().id, &[&["messages", "batches"], path].concat())
}

/// Ignores the batch's `results_url`, so that the API key goes only to the configured host.
fn results(api: &mut Api<'_>, remote: &str) -> Answer<Vec<Json>> {
    api.lines(url(api, &[remote, "results"]))
}

fn status_of(error_type: &str) -> u64 {
    match error_type {
        "invalid_request_error" => 400,
        "authentication_error" => 401,
        "billing_error" => 402,
        "permission_error" => 403,
        "not_found_error" => 404,
        "request_too_large" => 413,
        "rate_limit_error" => 429,
        _ => 500,
    }
}

impl Service for Anthropic {
    fn submit(&self, api: &mut Api<'_>, _: &Job, requests: Vec<(String, Json)>) -> Answer<String> {
        let requests: Json = requests
            .into_iter()
            .map(|(id, body)| json!({"custom_id": id, "params": body}))
            .collect();
        api.create(url(api, &[]), &json!({"requests": requests}), "id")
    }

    /// Anthropic's batches have no name. Candidates are chosen by creation time and size, and only
    /// the ids in a batch's results prove that it is ours.
    fn find(&self, api: &mut Api<'_>, job: &Job, others: &[String]) -> Answer<Search> {
        let mut candidates = Vec::new();
        each_listed(
            api,
            with_query(url(api, &[]), &[("limit", "1000")]),
            ("data", "after_id"),
            |batch| {
                let created = text(&batch["created_at"]).parse::<jiff::Timestamp>();
                let is_older =
                    created.is_ok_and(|it| it.as_second() < job.created - CLOCK_SLACK_SECONDS);
                let counts = batch["request_counts"]
                    .as_object()
                    .map(|it| it.values().filter_map(Json::as_u64).fold(0, u64::saturating_add));
                let id = text(&batch["id"]).to_owned();
                if !is_older
                    && counts.is_none_or(|it| it == job.requests.len() as u64)
                    && !others.contains(&id)
                {
                    candidates.push((id, batch["processing_status"] == "ended"));
                }
                is_older
            },
        )?;
        let mut running = Vec::new();
        for (id, has_ended) in candidates {
            if !has_ended {
                running.push(id);
            } else if results(api, &id)?
                .iter()
                .any(|line| job.request_at(text(&line["custom_id"])).is_some())
            {
                return Ok(Search::Found(id));
            }
        }
        Ok(if running.is_empty() { Search::Absent } else { Search::Unsure(running) })
    }

    fn poll(&self, api: &mut Api<'_>, remote: &str) -> Answer<Option<Ended>> {
        if api.get(url(api, &[remote]))?["processing_status"] != "ended" {
            return Ok(None);
        }
        let read = |line: &Json| {
            let result = &line["result"];
            let response = match text(&result["type"]) {
                "succeeded" => response(200, &result["message"]),
                "errored" => {
                    response(status_of(text(&result["error"]["error"]["type"])), &result["error"])
                }
                _ => return None,
            };
            Some((text(&line["custom_id"]).into(), response))
        };
        let results = results(api, remote)?.iter().filter_map(read).collect();
        Ok(Some(Ended { state: "ended".into(), failure: None, results }))
    }
}
