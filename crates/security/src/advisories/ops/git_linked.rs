//! Fetches the commits that advisories link to. Each online run retries the commits that were
//! unavailable. An offline run reuses the results of the last attempt.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::git::{Absence, Fetcher, Found, Wanted, fetched_objects, host_of, parse_id};
use oraclebuild_core::error::{Error, Result, counted};
use oraclebuild_core::table::{Digest, Encoder};
use oraclebuild_engine::{Cx, Outcome, Validity, stop_if_interrupted};
use oraclebuild_lang::{Key, Settings, Takes, Yaml, existing};

pub const HOSTS: Key =
    Key::new("hosts", Takes::TEXTS, "Allowed besides the known ones, each a name or *.DOMAIN.");
pub const MIRRORS: Key = Key::new(
    "mirrors",
    Takes::Named(&Takes::TEXTS),
    "For the start of a URL, a folder or bundle to read in its place.",
);
pub const PARTIAL: Key = Key::new(
    "partial",
    Takes::Flag,
    "Under --offline, what no mirror has is `unreachable`, and the run goes on.",
);
pub const CONCURRENCY: Key =
    Key::new("concurrency", Takes::Count, "Repositories at once. Default 8.");
pub const TIMEOUT: Key =
    Key::new("timeout", Takes::Count, "The seconds that a server may be silent. Default 120.");

/// How many successfully fetched repositories to remember per host, as probes for throttling.
const SERVED_KEPT: usize = 3;
const MANY_REFUSED: usize = 5;
const THROTTLE_SECONDS: i64 = 3600;

pub struct Linked {
    node: String,
    mirrors: Vec<(String, PathBuf)>,
    is_partial: bool,
    at_once: usize,
    timeout: Duration,
    /// The result of each lookup in this run, including the failures.
    tried: Mutex<HashMap<Wanted, Found>>,
}

fn key((url, sha): &Wanted) -> Digest {
    Encoder::default().bytes("oraclebuild linked commit 1").bytes(url).bytes(sha).finish()
}

/// The outcome of a row that must wait for a later run, because of throttling or `--offline`.
pub fn later(absence: Option<&Absence>, url: &str, sha: &str) -> Outcome {
    Outcome::Later(match absence {
        Some(Absence::Throttled) => {
            format!("the host of {url} is throttling, and did not give {sha}")
        }
        _ => format!("--offline, and the commit {sha} of {url} is not in the cache"),
    })
}

/// Changes refusals to `Throttled` for each host that seems to be throttling, since such a host may
/// answer as it does for a deleted repository. A host counts as throttling if it also refuses the
/// repositories that it served last or, if there are none to probe, at least `MANY_REFUSED`.
fn unmask_throttling(
    found: &mut HashMap<Wanted, Found>,
    fetcher: &Fetcher<'_>,
    cx: &Cx,
) -> Result<()> {
    let is_refusal = |it: &Found| it.as_ref().is_err_and(Absence::is_refusal);
    let mut by_host: BTreeMap<&str, [BTreeSet<&String>; 2]> = BTreeMap::new();
    for ((url, _), it) in found.iter().filter(|it| it.1.is_ok() || is_refusal(it.1)) {
        by_host.entry(host_of(url)).or_default()[usize::from(it.is_err())].insert(url);
    }
    let mut throttling = BTreeSet::new();
    for (host, [served, refused]) in by_host {
        let key = Encoder::default().bytes("oraclebuild served by 1").bytes(host).finish();
        let earlier: Vec<String> = cx.store.recall_json(&key)?.unwrap_or_default();
        let mut known: Vec<&String> = served
            .iter()
            .copied()
            .chain(earlier.iter().filter(|it| !served.contains(it)))
            .collect();
        known.truncate(SERVED_KEPT);
        cx.store.remember_json(&key, &known)?;
        let has_control = known.iter().any(|it| !refused.contains(it));
        let mut is_throttling =
            !refused.is_empty() && (has_control || refused.len() >= MANY_REFUSED);
        known.extend(refused.first().filter(|_| !has_control));
        for url in known {
            is_throttling = is_throttling && fetcher.is_refused(url)?;
        }
        // The repositories may really be gone, so assume throttling only for `THROTTLE_SECONDS`.
        let key = Encoder::default().bytes("oraclebuild refused since 1").bytes(host).finish();
        let now = jiff::Timestamp::now().as_second();
        let since = cx.store.recall_json::<Option<i64>>(&key)?.flatten().unwrap_or(now);
        cx.store.remember_json(&key, &is_throttling.then_some(since))?;
        if is_throttling {
            let hint = if now - since < THROTTLE_SECONDS {
                throttling.insert(host.to_owned());
                "if it still does an hour from now, a run takes them to be gone"
            } else {
                "it did so over an hour ago too, so their rows are left out; each run looks for them again"
            };
            let cause =
                format!("{host} refuses every repository, as it would if it were throttling");
            cx.observer.warn(&Error::failed(cause).hint(hint));
        }
    }
    let masked =
        found.iter_mut().filter(|it| is_refusal(it.1) && throttling.contains(host_of(&it.0.0)));
    masked.for_each(|it| *it.1 = Err(Absence::Throttled));
    Ok(())
}

impl Linked {
    pub fn read(settings: &mut Settings<'_>) -> Result<Self> {
        let mut mirrors = Vec::new();
        for entry in
            settings.unkeyed(|it| Ok(it.raw("mirrors")))?.map_or(Ok(&[][..]), Yaml::entries)?
        {
            // A pin includes this node's rows but not the mirrors, so they need not exist.
            for place in settings
                .places_in(&entry.value)?
                .into_iter()
                .filter(|_| !settings.files.is_pinned())
            {
                mirrors.push((entry.name.clone(), existing(&place)?));
            }
        }
        let is_partial = settings.unkeyed(|it| it.get("partial", Yaml::flag))? == Some(true);
        let mut number = |key: &str| settings.unkeyed(|it| it.get(key, Yaml::positive));
        Ok(Self {
            at_once: number("concurrency")?.unwrap_or(8).min(64),
            timeout: Duration::from_secs(number("timeout")?.unwrap_or(120) as u64),
            node: settings.name().into(),
            tried: Mutex::default(),
            mirrors,
            is_partial,
        })
    }

    /// Whether a shard with missing commits can be reused. Its validity is the value of `reach`
    /// when it was computed.
    pub fn is_still_valid(&self, validity: &Validity, cx: &Cx) -> bool {
        !self.is_partial
            && self.keeps_absences(cx)
            && validity.read() == Some(self.reach().to_string())
    }

    fn tried(&self) -> MutexGuard<'_, HashMap<Wanted, Found>> {
        self.tried.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A digest of the mirrors, which determine where commits are looked for.
    pub fn reach(&self) -> Digest {
        Digest::of(format!("{:?}", self.mirrors))
    }

    fn keeps_absences(&self, cx: &Cx) -> bool {
        cx.options.offline && !cx.options.retry.contains(&self.node)
    }

    /// The result for this commit from this run or from the cache. `None` if it must be fetched.
    pub fn known(&self, wanted: &Wanted, cx: &Cx) -> Result<Option<Found>> {
        if let Some(found) = self.tried().get(wanted) {
            return Ok(Some(found.clone()));
        }
        let stored: Option<Result<String, (Absence, Digest)>> =
            cx.store.recall_json(&key(wanted))?;
        let id = parse_id(stored.as_ref().and_then(|it| it.as_ref().ok()).unwrap_or(&wanted.1));
        if let Some(id) = id
            && fetched_objects(cx.store.root(), [&*wanted.0])?.lacking(&id).is_empty()
        {
            self.tried().insert(wanted.clone(), Ok(id));
            return Ok(Some(Ok(id)));
        }
        Ok(stored
            .and_then(Result::err)
            .filter(|it| it.1 == self.reach() && self.keeps_absences(cx))
            .map(|it| Err(it.0)))
    }

    pub fn fetch(&self, wanted: BTreeSet<Wanted>, cx: &Cx) -> Result<()> {
        let repositories =
            wanted.iter().map(|it| it.0.to_lowercase()).collect::<BTreeSet<_>>().len();
        let noun = if repositories == 1 { "repository" } else { "repositories" };
        cx.observer.note(&format!(
            "{}: {} {} from {repositories} {noun}",
            self.node,
            if cx.options.offline { "looking offline for" } else { "fetching" },
            counted(wanted.len(), "commit")
        ));
        cx.observer.expect(wanted.len(), "commits");
        let fetcher = Fetcher {
            cache: cx.store.root(),
            scratch: &cx.store.scratch(),
            mirrors: &self.mirrors,
            offline: cx.options.offline,
            at_once: self.at_once,
            timeout: self.timeout,
            stop: stop_if_interrupted,
        };
        let remember = |(wanted, found): (&Wanted, &Found)| {
            let found = found.as_ref().map(ToString::to_string).map_err(|it| (it, self.reach()));
            cx.store.remember_json(&key(wanted), &found)
        };
        let done = |ended: &[(Wanted, Found)]| {
            cx.observer.advance(ended.len());
            ended.iter().filter(|it| it.1.is_ok()).try_for_each(|it| remember((&it.0, &it.1)))
        };
        let mut found = fetcher.fetch(wanted, done)?;
        if !cx.options.offline {
            unmask_throttling(&mut found, &fetcher, cx)?;
        }
        let is_lasting = |it: &Found| {
            it.as_ref().is_err_and(|it| !matches!(it, Absence::Offline | Absence::Throttled))
        };
        found.iter().filter(|it| is_lasting(it.1)).try_for_each(remember)?;
        // These are not remembered, since the user may add the clone and run offline again.
        for lacking in
            found.values_mut().filter(|it| self.is_partial && **it == Err(Absence::Offline))
        {
            *lacking = Err(Absence::Unreachable("--offline, and no clone has it".into()));
        }
        self.tried().extend(found);
        Ok(())
    }
}
