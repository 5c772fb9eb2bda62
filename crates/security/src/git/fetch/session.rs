//! Fetches from one repository. Each fetch goes into a new, empty repository, whose packs are then
//! moved into the cache. This way no shallow or partial state is left to confuse git, even after a
//! crash.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use oraclebuild_core::retry::Retries;
use regex::Regex;
use tempfile::TempDir;

use super::absence::Absence;
use super::{Fetcher, Found, fetched_objects, folder_of};
use crate::git::objects::{Id, parse_id};
use crate::git::program::{git, output, output_given};
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_lang::is_url;

/// Makes a local repository serve commits by id and honour `--filter`, whatever its configuration.
const LOCAL_UPLOAD_PACK: &str = "--upload-pack=git -c uploadpack.allowFilter=true -c uploadpack.allowAnySHA1InWant=true upload-pack";
const ALL_BRANCHES: &str = "+refs/heads/*:refs/heads/*\n+refs/tags/*:refs/tags/*\n";
const PULL_REQUESTS: &str =
    "+refs/pull/*/head:refs/pull/*/head\n+refs/merge-requests/*/head:refs/merge-requests/*/head\n";
/// Error messages that mean that a server can only serve whole branches.
const WHOLE_ONLY: [&str; 3] = ["unadvertised object", "dumb http", "does not support shallow"];
const PASSING: [&str; 4] = ["error: 50", "early EOF", "unexpected disconnect", "reset by peer"];
const OUR_FAULT: [&str; 3] = ["No space left", "Disk quota", "Read-only file system"];
/// URL prefixes, each with an official mirror to try first. git.kernel.org ignores `--filter`, so
/// fetching one commit would download its whole tree. The other two projects have moved.
const OFFICIAL_MIRRORS: [(&str, &str); 3] = [
    ("https://git.kernel.org/pub/scm/", "https://kernel.googlesource.com/pub/scm/"),
    ("https://git.openssl.org/openssl.git", "https://github.com/openssl/openssl.git"),
    ("https://git.qemu.org/qemu.git", "https://gitlab.com/qemu-project/qemu.git"),
];
const COMMITS_PER_FETCH: usize = 200;
const FILES_PER_FETCH: usize = 20_000;

pub struct Session<'a> {
    fetcher: &'a Fetcher<'a>,
    url: &'a str,
    /// The remote that is passed to git: the URL, a mirror, or our temporary full copy.
    source: String,
    /// `source` after git has applied `insteadOf`.
    resolved: String,
    /// A temporary full copy, made if the source is a bundle or cannot serve single commits.
    whole: Option<TempDir>,
}

/// The outer error is a local failure, which stops the run. The inner one is the remote's failure.
type Attempt<T = ()> = Result<Result<T, Absence>>;

fn empty_repository(scratch: &Path) -> Result<TempDir> {
    let folder = tempfile::tempdir_in(scratch).on_file("write to", scratch)?;
    let made = ["objects/pack", "refs"]
        .iter()
        .try_for_each(|it| fs::create_dir_all(folder.path().join(it)));
    made.and_then(|()| fs::write(folder.path().join("HEAD"), "ref: refs/heads/none\n"))
        .on_file("write to", scratch)?;
    Ok(folder)
}

fn git_in(repository: &TempDir) -> std::process::Command {
    let mut command = git(repository.path());
    command.arg("--git-dir=.");
    command
}

impl<'a> Session<'a> {
    pub fn new(fetcher: &'a Fetcher<'a>, url: &'a str) -> Result<Self> {
        let mirror = fetcher.mirrors.iter().find_map(|(start, path)| {
            let rest = url
                .strip_prefix(start.trim_end_matches('/'))
                .filter(|it| it.is_empty() || it.starts_with('/'))?;
            let path = std::path::absolute(path).ok()?.display().to_string();
            ["", ".git"]
                .iter()
                .map(|end| format!("{path}{rest}{end}"))
                .find(|it| Path::new(it).exists())
        });
        Self::reading(fetcher, url, mirror.unwrap_or(url.into()))
    }

    fn reading(fetcher: &'a Fetcher<'a>, url: &'a str, source: String) -> Result<Self> {
        let resolved = output(git_in(&empty_repository(fetcher.scratch)?).args([
            "ls-remote",
            "--get-url",
            "--",
            &source,
        ]))?;
        Ok(Self { fetcher, url, source, resolved: resolved.trim().into(), whole: None })
    }

    /// A session for the repository's official mirror. `None` if it has none, or if the user has
    /// redirected its URL.
    fn at_official_mirror(&self) -> Result<Option<Self>> {
        let mirror = |(start, mirror): &(&str, &str)| {
            Some(format!("{mirror}{}", self.resolved.strip_prefix(start)?))
        };
        let source = OFFICIAL_MIRRORS.iter().find_map(mirror);
        source.map(|it| Self::reading(self.fetcher, self.url, it)).transpose()
    }

    fn is_local(&self) -> bool {
        self.resolved.starts_with("file://") || !is_url(&self.resolved)
    }

    pub fn fetch(self, shas: &BTreeSet<String>) -> Result<BTreeMap<String, Found>> {
        let mirrored = self.at_official_mirror()?.map(|it| it.fetch_here(shas)).transpose()?;
        let lacks_it =
            |it: &Found| matches!(it, Err(Absence::RepositoryGone | Absence::Unreachable(_)));
        match mirrored {
            Some(found) if !found.values().any(lacks_it) => Ok(found),
            _ => self.fetch_here(shas),
        }
    }

    /// Whether the server refuses even to list the repository.
    pub fn is_refused(&self) -> Result<bool> {
        let is_refusal = |it: Absence| it.is_refusal() || it == Absence::Throttled;
        Ok(!self.is_local() && self.can_filter()?.is_err_and(is_refusal))
    }

    fn can_filter(&self) -> Attempt<bool> {
        static FILTER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)< .*[ =]filter( |$)").expect("a valid pattern"));
        let said = self.converse(
            &empty_repository(self.fetcher.scratch)?,
            &["ls-remote", "--heads", "linked"],
            "",
        )?;
        Ok(said.map(|it| FILTER.is_match(&it)))
    }

    fn fetch_here(mut self, shas: &BTreeSet<String>) -> Result<BTreeMap<String, Found>> {
        let mut found: BTreeMap<String, Found> = shas
            .iter()
            .map(|sha| (sha.clone(), parse_id(sha).ok_or(Absence::CommitGone)))
            .collect();
        let ended = match self.fetcher.offline && !self.is_local() {
            true => Err(Absence::Offline),
            false => self.fetch_all(&mut found)?,
        };
        let mut objects = fetched_objects(self.fetcher.cache, [self.url])?;
        for found in found.values_mut() {
            *found = match (found.clone(), &ended) {
                (Ok(id), _) if objects.lacking(&id).is_empty() => Ok(id),
                (_, Err(absence)) => Err(absence.clone()),
                (Ok(id), _) if objects.commit(&id).is_ok() => Err(Absence::Incomplete),
                (found, _) => found.and(Err(Absence::CommitGone)),
            };
        }
        Ok(found)
    }

    fn fetch_all(&mut self, found: &mut BTreeMap<String, Found>) -> Attempt {
        let is_bundle = self.is_local() && Path::new(&self.resolved).is_file();
        if is_bundle && let Err(absence) = self.copy_whole()? {
            return Ok(Err(absence));
        }
        if let Err(absence) = self.resolve_short_ids(found)? {
            return Ok(Err(absence));
        }
        let lacking = |session: &Self, commit: bool| {
            let mut objects = fetched_objects(session.fetcher.cache, [session.url])?;
            let lacking = |id: &Id| match (objects.changes(id).is_ok(), commit) {
                (false, true) => vec![*id],
                (true, false) => objects.lacking(id),
                _ => Vec::new(),
            };
            Ok::<_, Error>(
                found
                    .values()
                    .flatten()
                    .flat_map(lacking)
                    .collect::<BTreeSet<Id>>()
                    .into_iter()
                    .collect::<Vec<_>>(),
            )
        };
        for (commits, count, options) in
            [(true, COMMITS_PER_FETCH, &["--depth=2"][..]), (false, FILES_PER_FETCH, &[])]
        {
            for ids in lacking(self, commits)?.chunks(count) {
                if let Err(absence) = self.fetch_ids(ids, options)? {
                    return Ok(Err(absence));
                }
            }
        }
        Ok(Ok(()))
    }

    /// git cannot fetch by abbreviated id, so this fetches all commits without their trees and
    /// searches them.
    fn resolve_short_ids(&self, found: &mut BTreeMap<String, Found>) -> Attempt {
        let is_short = |it: &Found| *it == Err(Absence::CommitGone);
        if !self.is_local() && found.values().any(is_short) {
            match self.can_filter()? {
                Ok(true) => {}
                Ok(false) => found
                    .values_mut()
                    .filter(|it| is_short(it))
                    .for_each(|it| *it = Err(Absence::ShortId)),
                Err(absence) => return Ok(Err(absence)),
            }
        }
        let names = empty_repository(self.fetcher.scratch)?;
        for refs in [ALL_BRANCHES, PULL_REQUESTS] {
            if !found.values().any(is_short) {
                break;
            }
            match self.git_fetch(&names, &["--filter=tree:0"], refs)? {
                Err(Absence::CommitGone) if refs == PULL_REQUESTS => break,
                Err(absence) => return Ok(Err(absence)),
                Ok(()) => {}
            }
            let listed = output(git_in(&names).args(["rev-list", "--all", "--ignore-missing"]))?;
            let listed: BTreeSet<&str> = listed.lines().collect();
            for (short, found) in found.iter_mut().filter(|it| is_short(it.1)) {
                let mut matching =
                    listed.range(short.as_str()..).take_while(|it| it.starts_with(short));
                match (matching.next().and_then(parse_id), matching.next()) {
                    (Some(id), None) => *found = Ok(id),
                    (Some(_), Some(_)) => *found = Err(Absence::Ambiguous),
                    (None, _) => {}
                }
            }
        }
        Ok(Ok(()))
    }

    /// The whole fetch fails if the server lacks one object, so on failure the list is bisected.
    fn fetch_ids(&mut self, ids: &[Id], options: &[&str]) -> Attempt {
        let fetched = empty_repository(self.fetcher.scratch)?;
        let wanted: String = ids.iter().map(|id| format!("{id}\n")).collect();
        match self.git_fetch(&fetched, &[options, &["--filter=blob:none"]].concat(), &wanted)? {
            Ok(()) => self.keep_packs(&fetched).map(Ok),
            Err(Absence::Unreachable(said))
                if self.whole.is_none() && WHOLE_ONLY.iter().any(|it| said.contains(it)) =>
            {
                match self.copy_whole()? {
                    Ok(()) => self.fetch_ids(ids, options),
                    failed => Ok(failed),
                }
            }
            Err(Absence::CommitGone) if ids.len() == 1 => Ok(Ok(())),
            Err(Absence::CommitGone) => {
                let (first, second) = ids.split_at(ids.len() / 2);
                match self.fetch_ids(first, options)? {
                    Ok(()) => self.fetch_ids(second, options),
                    failed => Ok(failed),
                }
            }
            failed => Ok(failed),
        }
    }

    fn copy_whole(&mut self) -> Attempt {
        let whole = empty_repository(self.fetcher.scratch)?;
        let fetched = self.git_fetch(&whole, &[], &format!("{ALL_BRANCHES}{PULL_REQUESTS}"))?;
        Ok(fetched.map(|()| {
            self.source = whole.path().display().to_string();
            (self.resolved, self.whole) = (self.source.clone(), Some(whole));
        }))
    }

    fn git_fetch(&self, into: &TempDir, options: &[&str], wanted: &str) -> Attempt {
        let mut arguments =
            if options.is_empty() { Vec::new() } else { vec!["-c", "remote.linked.promisor=true"] };
        arguments.extend([
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--recurse-submodules=no",
        ]);
        arguments.extend(options);
        arguments.extend(
            (self.is_local() && !Path::new(&self.resolved).is_file()).then_some(LOCAL_UPLOAD_PACK),
        );
        arguments.extend(["--stdin", "--", "linked"]);
        Ok(self.converse(into, &arguments, wanted)?.map(drop))
    }

    /// Runs git against the remote `linked`, retrying transient failures. Returns git's packet and
    /// HTTP trace.
    fn converse(&self, within: &TempDir, arguments: &[&str], input: &str) -> Attempt<String> {
        let trace =
            std::path::absolute(within.path().join("trace")).on_file("write to", within.path())?;
        let mut retries = Retries::starting_at(Duration::from_secs(4), 3);
        let absence = loop {
            fs::write(&trace, "").on_file("write", &trace)?;
            let mut command = git_in(within);
            let seconds = self.fetcher.timeout.as_secs().max(1).to_string();
            command.env("GIT_HTTP_LOW_SPEED_LIMIT", "1").env("GIT_HTTP_LOW_SPEED_TIME", seconds);
            command.env("GIT_TRACE_PACKET", &trace).env("GIT_TRACE_CURL", &trace);
            command.env("GIT_TRACE_CURL_NO_DATA", "1").env("GIT_TRACE_REDACT", "1");
            let mut config = vec![
                format!("remote.linked.url={}", self.source),
                "fetch.unpackLimit=1".into(),
                "fetch.writeCommitGraph=false".into(),
            ];
            // Do not follow a redirect from https to plain http.
            config.extend(
                self.resolved.starts_with("https://").then(|| "protocol.http.allow=never".into()),
            );
            config.iter().for_each(|it| _ = command.args(["-c", it]));
            let result = output_given(command.args(arguments), input);
            let packets =
                String::from_utf8_lossy(&fs::read(&trace).unwrap_or_default()).into_owned();
            let Err(error) = result else { return Ok(Ok(packets)) };
            (self.fetcher.stop)()?;
            if error.hint.is_some() || OUR_FAULT.iter().any(|it| error.message.contains(it)) {
                return Err(error.within(format!("cannot fetch from {}", self.url)));
            }
            // If the server has already advertised the repository, then it exists and is readable,
            // so a later refusal means throttling.
            let was_offered = self.resolved.starts_with("http") && packets.contains("agent=");
            let asks_to_wait = ["header: retry-after:", "ratelimit-remaining: 0"]
                .iter()
                .any(|it| packets.to_lowercase().contains(it));
            let absence = match Absence::from_git(&error.message) {
                _ if asks_to_wait => Absence::Throttled,
                absence if absence.is_refusal() && was_offered => Absence::Throttled,
                absence => absence,
            };
            let may_pass = match &absence {
                Absence::Unreachable(said) => PASSING.iter().any(|it| said.contains(it)),
                other => matches!(other, Absence::Throttled),
            };
            if !may_pass || !retries.wait(self.fetcher.stop)? {
                break absence;
            }
        };
        Ok(Err(absence))
    }

    /// Moves the packs into the cache. Each index moves last, because it makes its pack visible.
    fn keep_packs(&self, fetched: &TempDir) -> Result<()> {
        let (from, to) = (
            fetched.path().join("objects/pack"),
            folder_of(self.fetcher.cache, self.url).join("pack"),
        );
        fs::create_dir_all(&to).on_file("create", &to)?;
        let names = from
            .read_dir()
            .on_file("read", &from)?
            .flatten()
            .map(|it| PathBuf::from(it.file_name()));
        for index in names.filter(|it| it.extension() == Some("idx".as_ref())).collect::<Vec<_>>() {
            for name in [index.with_extension("pack"), index] {
                fs::rename(from.join(&name), to.join(&name)).on_file("write to", &to)?;
            }
        }
        Ok(())
    }
}
