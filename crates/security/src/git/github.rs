//! Downloads GitHub's `.patch` pages, which Patchwork's datasets hash. We never hash them for our
//! own rows, because their bytes change as GitHub's abbreviated ids get longer.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use oraclebuild_core::error::{Error, Kind, Result};
use oraclebuild_core::net::{Client, Response, Url, beneath};
use oraclebuild_core::retry::{Retries, sleep};

pub const GITHUB_FORMAT: &str = "github-commit-dot-patch-v1";
const TRIES: usize = 4;
/// GitHub's documentation says to wait at least a minute if the response gives no delay.
const THROTTLED_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(900);

pub struct GitHub {
    client: Client,
    base: Url,
}

/// A writer that keeps the first `most` bytes and then refuses more, which ends the download.
struct Head {
    bytes: Vec<u8>,
    most: usize,
}

impl Write for Head {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        let taken = chunk.len().min(self.most - self.bytes.len());
        self.bytes.extend_from_slice(&chunk[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `None` if the failure is permanent, and otherwise the delay that GitHub asks for, if any. Both
/// its primary and its secondary rate limit can be reported as a 403.
fn delay_after(response: &Response, throttled: &mut Retries) -> Option<Option<Duration>> {
    let reset = || {
        let at = response
            .header("x-ratelimit-reset")?
            .parse()
            .ok()
            .filter(|_| response.header("x-ratelimit-remaining") == Some("0"))?;
        Some(Duration::from_secs(at).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?))
    };
    // We send no credentials, so a 401 also means throttling.
    let is_limited = response.status != 403 || super::fetch::is_throttling(&response.body);
    match response.status {
        401 | 403 | 429 => response
            .retry_after()
            .or_else(reset)
            .or_else(|| is_limited.then(|| throttled.next_wait(None))?)
            .map(Some),
        500.. => Some(None),
        _ => None,
    }
}

impl GitHub {
    pub fn new() -> Result<Self> {
        let base = std::env::var("GITHUB_SERVER_URL").unwrap_or("https://github.com".into());
        let base = Url::parse(&base)
            .map_err(|_| Error::usage("GITHUB_SERVER_URL is not a URL").hint("unset it"))?;
        Ok(Self { client: Client::new(Duration::from_secs(120))?, base })
    }

    /// The first `most` bytes of a commit's `.patch` page, or why it is unavailable. GitHub asks
    /// clients to send one request at a time.
    pub fn patch(
        &self,
        (owner, name, sha): (&str, &str, &str),
        most: usize,
        stop: fn() -> Result<()>,
    ) -> Result<Result<Vec<u8>, String>> {
        let url = beneath(&self.base, [owner, name, "commit", &format!("{sha}.patch")]);
        let (mut retries, mut throttled) =
            (Retries::new(TRIES), Retries::starting_at(THROTTLED_WAIT, usize::MAX));
        let (cause, is_ours_alone) = loop {
            let mut head = Head { bytes: Vec::new(), most };
            let (cause, is_ours_alone, asked) =
                match self.client.download(&url, &Default::default(), &mut head) {
                    Ok(Response { status: 200, .. }) => return Ok(Ok(head.bytes)),
                    Err(lost) if lost.was_sent && head.bytes.len() == most => {
                        return Ok(Ok(head.bytes));
                    }
                    Err(lost) => {
                        lost.lasting().map_or(Ok(()), |it| Err(it.within(&url)))?;
                        (lost.cause, false, None)
                    }
                    Ok(response) => {
                        let cause = format!("HTTP {}", response.status);
                        let Some(asked) = delay_after(&response, &mut throttled) else {
                            return Ok(Err(format!("GitHub answers {cause}")));
                        };
                        // A 5xx may affect only this commit, since a large diff can time out.
                        (cause, response.status >= 500, asked)
                    }
                };
            match retries.next_wait(asked).filter(|_| asked.is_none_or(|it| it <= LONGEST_WAIT)) {
                Some(wait) => sleep(wait, stop)?,
                None => break (cause, is_ours_alone),
            }
        };
        match is_ours_alone {
            true => Ok(Err(format!("GitHub answers {cause}"))),
            false => Err(Error::new(Kind::Stopped, format!("cannot get {url}: {cause}")).hint(
                "try again later; with --out, the patches that verified are not fetched again",
            )),
        }
    }
}
