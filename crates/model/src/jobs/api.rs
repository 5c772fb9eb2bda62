//! Authenticated calls to a batch service.

use serde_json::Value as Json;

use crate::keeper::Keeper;
use crate::provider::{self, Fault};
use crate::settings::Model;
use oraclebuild_core::error::{Error, Kind};
use oraclebuild_core::net::{Call, Client, Response, Url};
use oraclebuild_core::retry::Retries;
use oraclebuild_engine::stop_if_interrupted;

const TRIES: usize = 3;
const MAX_RESULT_BYTES: usize = 1 << 30;

pub struct Api<'a> {
    pub keeper: Keeper<'a>,
    client: Client,
}

pub struct Trouble {
    pub error: Error,
    pub status: Option<u16>,
    /// Whether the provider may have acted on the call despite the error.
    pub is_unsure: bool,
    /// Whether the same call may work later.
    pub is_passing: bool,
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self { error, status: None, is_unsure: false, is_passing: false }
    }
}

impl Trouble {
    /// Whether this is an HTTP 429, which is how Gemini reports that its job queue is full.
    pub fn is_throttling(&self) -> bool {
        self.is_passing && self.status == Some(429)
    }

    pub fn odd(what: &str) -> Self {
        let error = Error::new(Kind::Stopped, format!("the batch service's reply {what}"))
            .hint("run again to resume");
        Self { error, status: None, is_unsure: true, is_passing: false }
    }
}

pub type Answer<T> = Result<T, Trouble>;

fn json_in(response: Response) -> Answer<Json> {
    serde_json::from_str(&response.body)
        .ok()
        .filter(Json::is_object)
        .ok_or_else(|| Trouble::odd("is not a JSON object"))
}

impl<'a> Api<'a> {
    pub fn new(keeper: Keeper<'a>) -> oraclebuild_core::error::Result<Self> {
        Ok(Self { client: Client::new(keeper.pass.model.timeout)?, keeper })
    }

    pub fn model(&self) -> &'a Model {
        &self.keeper.pass.model
    }

    /// Makes the call with no retries. A download may follow one redirect within the same origin.
    fn once(&mut self, call: &Call, may_follow: bool) -> Answer<Response> {
        let headers = self.keeper.credentials.headers(self.model(), &self.client)?;
        let mut response = self.client.send(Call { headers, ..call.clone() }).map_err(|lost| {
            match lost.lasting() {
                Some(error) => error.into(),
                None => Trouble {
                    error: Error::new(Kind::Stopped, lost.cause).hint("run again to resume"),
                    status: None,
                    is_unsure: lost.was_sent,
                    is_passing: true,
                },
            }
        })?;
        let status = response.status;
        let next = response.header("location").and_then(|it| call.url.join(it).ok());
        let is_nearby =
            |it: &Url| call.body.is_none() && it.origin() == call.url.origin() && *it != call.url;
        if let Some(url) =
            next.filter(|it| (300..400).contains(&status) && may_follow && is_nearby(it))
        {
            return self.once(&Call { url, ..call.clone() }, false);
        }
        if (200..300).contains(&status) {
            return Ok(response);
        }
        response.body = self.keeper.credentials.mask(&response.body, false);
        let fault = provider::classify(&response);
        let is_passing = matches!(fault, Fault::Passing { .. });
        Err(Trouble {
            error: fault.into_error(&self.keeper.credentials),
            status: Some(status),
            is_unsure: matches!(status, 408 | 500..),
            is_passing,
        })
    }

    /// Only for idempotent calls.
    fn with_retries(&mut self, call: &Call) -> Answer<Response> {
        let mut retries = Retries::new(TRIES);
        loop {
            match self.once(call, true) {
                Err(trouble) if trouble.is_passing && retries.wait(stop_if_interrupted)? => {}
                result => return result.map_err(|it| Trouble { is_unsure: false, ..it }),
            }
        }
    }

    pub fn get(&mut self, url: Url) -> Answer<Json> {
        self.with_retries(&Call::get(url)).and_then(json_in)
    }

    /// Downloads a file of JSON lines. A truncated file is an error, so that the missing answers
    /// are not bought again. A complete line that does not parse is skipped.
    pub fn lines(&mut self, url: Url) -> Answer<Vec<Json>> {
        let call = Call { max_reply_bytes: MAX_RESULT_BYTES, ..Call::get(url) };
        let body = self.with_retries(&call)?.body;
        let unended = body.rsplit('\n').next().unwrap_or_default().trim();
        if !unended.is_empty() && !unended.ends_with('}') {
            return Err(Trouble::odd("ends in the middle of a line"));
        }
        Ok(body.lines().filter_map(|it| serde_json::from_str(it).ok()).collect())
    }

    /// Like `get`, for a reply that may contain all of a job's results.
    pub fn get_large(&mut self, url: Url) -> Answer<Json> {
        self.with_retries(&Call { max_reply_bytes: MAX_RESULT_BYTES, ..Call::get(url) })
            .and_then(json_in)
    }

    pub fn upload(&mut self, call: &Call) -> Answer<Json> {
        self.with_retries(call).and_then(json_in).map_err(|it| Trouble { is_unsure: false, ..it })
    }

    /// Creates a job, and returns `field` of the reply. Never retried, since no provider makes job
    /// creation idempotent.
    pub fn create(&mut self, url: Url, body: &Json, field: &str) -> Answer<String> {
        let created = self.once(&Call::json(url, body.to_string()), false).and_then(json_in)?;
        created[field].as_str().map(String::from).ok_or_else(|| Trouble::odd("names no job"))
    }
}
