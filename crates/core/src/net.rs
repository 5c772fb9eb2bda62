//! The HTTP client. Only `download` follows redirects, so an API key never reaches another host.

use std::io::Write;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use reqwest::RequestBuilder;
use reqwest::header::CONTENT_TYPE;
use tokio::runtime::Runtime;

pub use reqwest::header::{HeaderMap as Headers, HeaderName, HeaderValue};
pub use reqwest::{Method, Url};

use crate::error::{Error, Result};

const MAX_REPLY_BYTES: usize = 16 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 5;

/// The hint for an untrusted server certificate.
pub const TRUST_HINT: &str = "check the address and this machine's clock; to trust a private authority, set SSL_CERT_FILE to a PEM file that holds its certificate";

/// Installs the crypto provider for all TLS connections, including those to storage buckets. Call
/// it before making any connection.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange; see dependencies.md in docs")]
pub fn choose_tls() {
    rustls::crypto::ring::default_provider().install_default().ok();
}

pub struct Client {
    runtime: Runtime,
    /// For plain HTTP to loopback addresses, which a proxy could not reach.
    direct: reqwest::Client,
    /// For all other requests. Built lazily, because building it loads the system's certificates.
    proxied: OnceLock<reqwest::Result<reqwest::Client>>,
    timeout: Duration,
}

#[derive(Clone)]
pub struct Call {
    pub method: Method,
    pub url: Url,
    pub headers: Headers,
    /// The content type and the body.
    pub body: Option<(String, String)>,
    pub max_reply_bytes: usize,
}

impl Call {
    pub fn get(url: Url) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: Headers::new(),
            body: None,
            max_reply_bytes: MAX_REPLY_BYTES,
        }
    }

    pub fn post(url: Url, content_type: &str, body: String) -> Self {
        Self { method: Method::POST, body: Some((content_type.into(), body)), ..Self::get(url) }
    }

    pub fn json(url: Url, body: String) -> Self {
        Self::post(url, "application/json", body)
    }
}

#[derive(Default)]
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.header("retry-after")?;
        let until = || {
            Some(
                httpdate::parse_http_date(text)
                    .ok()?
                    .duration_since(SystemTime::now())
                    .unwrap_or_default(),
            )
        };
        text.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok()).or_else(until)
    }
}

/// A request that did not get a complete response.
pub struct Lost {
    pub cause: String,
    /// If the request was sent, the server may have acted on it.
    pub was_sent: bool,
    pub timed_out: bool,
}

impl Lost {
    fn after_sending(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), was_sent: true, timed_out: false }
    }

    /// Returns an error if retrying cannot help, which is the case for an untrusted certificate.
    pub fn lasting(&self) -> Option<Error> {
        is_untrusted(&self.cause).then(|| {
            Error::failed(format!("the server's certificate is not trusted: {}", self.cause))
                .hint(TRUST_HINT)
        })
    }
}

/// Whether the error text reports that the server's certificate failed verification.
pub fn is_untrusted(cause: &str) -> bool {
    cause.contains("invalid peer certificate")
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

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|it| it.is_loopback())
}

/// The URL for display, without credentials, query or fragment, which may hold secrets.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Appends path segments to `base`. Each is percent-encoded, so a `/` in it does not split it.
pub fn beneath<'a>(base: &Url, parts: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(parts);
    }
    url
}

fn builder(timeout: Duration) -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("oraclebuild/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(timeout)
}

impl Client {
    /// `timeout` limits the total time of a call, but only the idle time of a download.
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
            proxied: OnceLock::new(),
            timeout,
        })
    }

    fn request(&self, call: Call) -> Result<RequestBuilder, Lost> {
        let client = match is_loopback(&call.url) && call.url.scheme() == "http" {
            true => &self.direct,
            false => self.proxied.get_or_init(|| builder(self.timeout).build()).as_ref().map_err(
                |cause| Lost {
                    cause: format!("cannot set up TLS: {cause:?}"),
                    was_sent: false,
                    timed_out: false,
                },
            )?,
        };
        let mut request = client.request(call.method, call.url);
        if let Some((content_type, body)) = call.body {
            request = request.header(CONTENT_TYPE, content_type).body(body);
        }
        Ok(request.headers(call.headers))
    }

    fn exchange(&self, call: Call) -> impl Future<Output = Result<Response, Lost>> + use<> {
        let max_bytes = call.max_reply_bytes;
        let request = self.request(call).map(|it| it.timeout(self.timeout));
        async move { read(request?.send().await?, max_bytes).await }
    }

    pub fn send(&self, call: Call) -> Result<Response, Lost> {
        self.runtime.block_on(self.exchange(call))
    }

    /// Sends the request without blocking, and calls `done` from another thread.
    pub fn start(&self, call: Call, done: impl FnOnce(Result<Response, Lost>) + Send + 'static) {
        let exchange = self.exchange(call);
        self.runtime.spawn(async { done(exchange.await) });
    }

    /// Downloads a public file. Redirects are followed, so `headers` must hold no secret. The body
    /// is written to `out` if the status is 200, and returned in the response otherwise.
    pub fn download(
        &self,
        url: &Url,
        headers: &Headers,
        out: &mut dyn Write,
    ) -> Result<Response, Lost> {
        let mut url = url.clone();
        self.runtime.block_on(async {
            for _ in 0..=MAX_REDIRECTS {
                let call = Call { headers: headers.clone(), ..Call::get(url.clone()) };
                let mut response = self.request(call)?.send().await?;
                if response.status() == 200 {
                    while let Some(chunk) = response.chunk().await? {
                        out.write_all(&chunk).map_err(Lost::after_sending)?;
                    }
                }
                let response = read(response, MAX_REPLY_BYTES).await?;
                let next = response.header("location").and_then(|it| url.join(it).ok());
                let is_as_safe =
                    |next: &Url| next.scheme() == "https" || next.origin() == url.origin();
                match next.filter(|it| (300..400).contains(&response.status) && is_as_safe(it)) {
                    Some(next) => url = next,
                    None => return Ok(response),
                }
            }
            Err(Lost::after_sending("too many redirects"))
        })
    }
}

async fn read(mut response: reqwest::Response, max_bytes: usize) -> Result<Response, Lost> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > max_bytes {
            return Err(Lost::after_sending(format!(
                "the reply is larger than {} MiB",
                max_bytes >> 20
            )));
        }
    }
    let (status, headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
    Ok(Response { status, headers, body: String::from_utf8_lossy(&body).into_owned() })
}
