//! Detects a partial clone, and fetches objects from its promisor remote into a separate repository
//! in the cache.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::access::Access;
use super::objects::{Database, HashKind, Id};
use super::program::{git, output, output_given};
use super::remote;
use oraclebuild_core::error::{Error, Kind, Result};
use oraclebuild_core::table::Digest;

/// Error messages that mean that the server lacks an object or refuses to send it.
const REFUSALS: [&str; 3] = ["not our ref", "unadvertised object", "bad object"];

pub struct Promisor {
    remote: String,
    /// The clone's config file, which has the server's address and the authentication settings.
    config: PathBuf,
    pub(super) folder: PathBuf,
    pub(super) database: Mutex<Database>,
}

impl Promisor {
    pub fn of(
        clone: &Path,
        config: &Path,
        hash: HashKind,
        access: &Access<'_>,
    ) -> Result<Option<Self>> {
        let pattern = r"^(remote\..*\.promisor|extensions\.partialclone)$";
        let found = output(git(clone).args(["config", "--local", "--get-regexp", pattern]))
            .unwrap_or_default();
        let remote = found.lines().find_map(|line| {
            let promising = || {
                let (remote, value) = line.strip_prefix("remote.")?.rsplit_once(".promisor")?;
                ["", "true", "yes", "on", "1"]
                    .contains(&&*value.trim().to_lowercase())
                    .then_some(remote)
            };
            line.strip_prefix("extensions.partialclone ").or_else(promising)
        });
        let Some(remote) = remote else { return Ok(None) };
        let folder = remote::folder_for(
            access,
            Digest::of(format!("objects that partial clones lack, {hash}")),
        );
        if !folder.exists() {
            let format = if hash == HashKind::Sha256 {
                "--object-format=sha256"
            } else {
                "--object-format=sha1"
            };
            let init = |it: &Path| {
                output(git(it).args(["init", "--quiet", "--bare", "--template=", format])).map(drop)
            };
            remote::create_whole(&folder, false, access, init)?;
        }
        let database = Mutex::new(Database::open(&folder.join("objects"), hash)?);
        Ok(Some(Self { remote: remote.into(), config: config.into(), folder, database }))
    }

    pub fn database(&self) -> Database {
        self.database.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The whole fetch fails if the server lacks one object. It is then retried in halves, without
    /// any ids that the error names.
    pub(super) fn fetch(&self, clone: &Path, ids: &[Id]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let mut command = git(clone);
        command
            .arg("--git-dir")
            .arg(&self.folder)
            .arg("-c")
            .arg(format!("include.path={}", self.config.display()));
        command.args([
            "-c",
            "fetch.negotiationAlgorithm=noop",
            "-c",
            "fetch.writeCommitGraph=false",
            "fetch",
            "--quiet",
        ]);
        command.args([
            "--no-tags",
            "--no-prune",
            "--no-write-fetch-head",
            "--recurse-submodules=no",
            "--filter=blob:none",
        ]);
        let wanted: String = ids.iter().map(|id| format!("{id}\n")).collect();
        match output_given(command.args(["--stdin", "--", &self.remote]), &wanted) {
            Err(error) if REFUSALS.iter().any(|it| error.message.contains(it)) => {
                let rest: Vec<Id> = ids.iter().filter(|id| !error.message.contains(&id.to_string())).copied().collect();
                match ids.len() {
                    1 => Ok(()),
                    all if rest.len() < all => rest.chunks(rest.len().div_ceil(2).max(1)).try_for_each(|it| self.fetch(clone, it)),
                    all => ids.chunks(all.div_ceil(2)).try_for_each(|half| self.fetch(clone, half)),
                }
            }
            Err(error) => Err(Error::new(Kind::Stopped, format!("cannot fetch what the partial clone lacks from `{}`: {error}", self.remote))
                .hint("run again once the server can be reached, or with --offline to go on without those objects")),
            Ok(_) => Ok(()),
        }
    }
}
