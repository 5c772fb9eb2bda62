//! The only code that opens a socket to a provider. It follows no redirect, so a key goes to the
//! host that it was meant for and no other.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, Url};
use tokio::runtime::Runtime;

use super::endpoint::is_loopback;
use crate::error::{Error, Result};

const MAX_REPLY_BYTES: usize = 16 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Client {
    runtime: Runtime,
    /// For loopback, which no proxy can reach.
    direct: reqwest::Client,
    /// Made when it is first needed, since that reads the system's certificates.
    proxied: std::sync::OnceLock<reqwest::Result<reqwest::Client>>,
    timeout: Duration,
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }
}

/// A request that got no whole response.
pub struct Lost {
    pub cause: String,
    /// If it was, it may have been billed.
    pub was_sent: bool,
    pub timed_out: bool,
}

impl From<reqwest::Error> for Lost {
    fn from(error: reqwest::Error) -> Self {
        let was_sent = !error.is_connect() && !error.is_builder();
        let timed_out = was_sent && error.is_timeout();
        let error = error.without_url();
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        Self { cause: if timed_out { "timed out".into() } else { cause }, was_sent, timed_out }
    }
}

fn builder(timeout: Duration) -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("oraclebuild/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(timeout)
}

impl Client {
    pub fn new(timeout: Duration) -> Result<Self> {
        let failed =
            |cause: &dyn std::fmt::Display| Error::failed(format!("cannot set up HTTP: {cause}"));
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let direct =
            builder(timeout).no_proxy().tls_certs_only([]).build().map_err(|it| failed(&it))?;
        Ok(Self {
            runtime: runtime.map_err(|it| failed(&it))?,
            direct,
            proxied: Default::default(),
            timeout,
        })
    }

    fn post(&self, url: &Url) -> Result<RequestBuilder, Lost> {
        if is_loopback(url) && url.scheme() == "http" {
            return Ok(self.direct.post(url.clone()));
        }
        match self.proxied.get_or_init(|| builder(self.timeout).build()) {
            Ok(client) => Ok(client.post(url.clone())),
            Err(cause) => Err(Lost {
                cause: format!("cannot set up TLS: {cause:?}"),
                was_sent: false,
                timed_out: false,
            }),
        }
    }

    /// Sends JSON, and calls `done` from another thread.
    pub fn start(
        &self,
        url: &Url,
        headers: Vec<(&'static str, HeaderValue)>,
        body: String,
        done: impl FnOnce(Result<Response, Lost>) + Send + 'static,
    ) {
        let request = self.post(url).map(|request| {
            let request = request.header(CONTENT_TYPE, "application/json").body(body);
            headers.into_iter().fold(request, |request, (name, value)| request.header(name, value))
        });
        self.runtime.spawn(async { done(send(request).await) });
    }

    pub fn post_form(&self, url: &Url, form: &[(&str, String)]) -> Result<Response, Lost> {
        let request = self.post(url).map(|it| it.form(form).timeout(CONNECT_TIMEOUT * 2));
        self.runtime.block_on(send(request))
    }
}

async fn send(request: Result<RequestBuilder, Lost>) -> Result<Response, Lost> {
    let mut response = request?.send().await?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_REPLY_BYTES {
            let cause = format!("the reply is larger than {} MiB", MAX_REPLY_BYTES >> 20);
            return Err(Lost { cause, was_sent: true, timed_out: false });
        }
    }
    let (status, headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
    Ok(Response { status, headers, body: String::from_utf8_lossy(&body).into_owned() })
}
