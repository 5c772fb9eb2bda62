//! The interface to a provider's batch service, and the helpers that its implementations share.

mod anthropic;
mod gemini;
mod openai;
mod vertex;

use serde_json::Value as Json;

use super::Job;
use super::api::{Answer, Api, Trouble};
use crate::name::Provider;
use oraclebuild_core::net::{Response, Url};

const MAX_PAGES: usize = 200;

pub trait Service {
    /// Converts the body of a live request to the form that a batch job needs.
    fn adapt(&self, _body: &mut Json, _id: &str) {}

    /// Submits the requests, each an id and a body, and returns the provider's id for the job.
    fn submit(&self, api: &mut Api<'_>, job: &Job, requests: Vec<(String, Json)>)
    -> Answer<String>;

    /// Looks for a job whose submission got no reply. `others` are the ids of jobs to rule out.
    fn find(&self, api: &mut Api<'_>, job: &Job, others: &[String]) -> Answer<Search>;

    /// Returns `None` while the job is running.
    fn poll(&self, api: &mut Api<'_>, remote: &str) -> Answer<Option<Ended>>;
}

pub enum Search {
    Found(String),
    Absent,
    /// The job may be one of these running jobs, which cannot be identified until they end.
    Unsure(Vec<String>),
}

pub struct Ended {
    /// The final state, as the provider names it.
    pub state: String,
    /// Why the whole job failed.
    pub failure: Option<String>,
    /// Each request's id and response. Requests that were not processed are absent.
    pub results: Vec<(String, Response)>,
}

pub fn of(provider: Provider) -> &'static dyn Service {
    match provider {
        Provider::OpenAi => &openai::OpenAi,
        Provider::Anthropic => &anthropic::Anthropic,
        Provider::Gemini => &gemini::Gemini,
        Provider::Vertex => &vertex::Vertex,
    }
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

fn response(status: u64, body: &Json) -> Response {
    Response {
        status: u16::try_from(status).unwrap_or(500),
        body: body.to_string(),
        ..Response::default()
    }
}

/// Converts an error inside a Google job, which has a gRPC code, to an HTTP response.
fn google_error(error: &Json) -> Response {
    let status = match error["code"].as_u64() {
        Some(status @ 400..600) => status,
        Some(3 | 9 | 11) => 400,
        Some(5) => 404,
        Some(7) => 403,
        Some(8) => 429,
        _ => 500,
    };
    response(status, &serde_json::json!({"error": error}))
}

fn json_lines(lines: impl Iterator<Item = Json>) -> String {
    lines.map(|line| format!("{line}\n")).collect()
}

/// Visits the items under `field` on each page of a listing, until `visit` returns true.
/// `parameter` is the query parameter that selects the next page.
fn each_listed(
    api: &mut Api<'_>,
    first: Url,
    (field, parameter): (&str, &str),
    mut visit: impl FnMut(&Json) -> bool,
) -> Answer<()> {
    let mut url = first.clone();
    for _ in 0..MAX_PAGES {
        let page = api.get(url)?;
        let listed = crate::provider::items(&page[field]);
        let last = listed.last().map(|it| &it["id"]).filter(|_| page["has_more"] == true);
        let next = text(last.unwrap_or(&page["nextPageToken"]));
        if listed.iter().any(&mut visit) || next.is_empty() {
            return Ok(());
        }
        url = first.clone();
        url.query_pairs_mut().append_pair(parameter, next);
    }
    Err(Trouble::odd("lists too many pages"))
}

/// Finds the `id` field of the job that `is_ours` accepts, for providers that store our job name.
fn find_named(
    api: &mut Api<'_>,
    first: Url,
    paging: (&str, &str),
    id: &str,
    is_ours: impl Fn(&Json) -> bool,
) -> Answer<Search> {
    let mut search = Search::Absent;
    each_listed(api, first, paging, |job| {
        is_ours(job).then(|| search = Search::Found(text(&job[id]).into())).is_some()
    })?;
    Ok(search)
}

fn with_query(mut url: Url, pairs: &[(&str, &str)]) -> Url {
    url.query_pairs_mut().extend_pairs(pairs);
    url
}
