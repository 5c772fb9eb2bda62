//! Opens one repository. The user's clone is never modified: anything fetched goes to the cache.

use std::path::{Path, PathBuf};

use super::access::Access;
use super::objects::{Database, HashKind, Id, Objects, parse_id};
use super::program::{git, output, without_credentials, without_secrets};
use super::promisor::Promisor;
use super::remote;
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::table::Digest;
use oraclebuild_engine::store::hash_file;
use oraclebuild_lang::is_url;

pub struct Repository {
    /// A short name, such as `owner/project`. It is never a local path.
    pub name: String,
    /// Its absolute path, or its URL with no password.
    pub address: String,
    /// The URL that it was cloned from, without credentials.
    pub origin: Option<String>,
    /// For a shallow clone, the digest of its `shallow` file, which says where its history ends.
    pub boundary: Option<Digest>,
    pub(super) folder: PathBuf,
    /// Whether `folder` is our own clone of a URL or bundle.
    pub(super) is_copy: bool,
    pub(super) is_bare: bool,
    /// The file that lists a shallow clone's oldest commits.
    shallow_file: PathBuf,
    pub(super) hash: HashKind,
    pub(super) promisor: Option<Promisor>,
    database: Database,
}

impl Repository {
    /// Opens the folder or bundle at `path`. If there is none and `written` is a URL, clones it.
    pub fn open(written: &str, path: &Path, access: &Access<'_>) -> Result<Self> {
        if !path.exists() && is_url(written) {
            let clone = Self::read(
                remote::clone_url(written, access)?,
                Some(remote::name_in(written)),
                access,
            )?;
            return Ok(Self {
                address: without_secrets(written),
                origin: Some(without_credentials(written)),
                ..clone
            });
        }
        if !path.exists() {
            return Err(Error::usage(format!("there is no repository at {}", without_credentials(&path.display().to_string())))
                .hint("give the folder of a clone, a bundle file, or a URL such as https://HOST/OWNER/NAME"));
        }
        let real = path.canonicalize().on_file("open", path)?;
        if real.is_file() {
            let address = real.display().to_string();
            let clone = Self::read(
                remote::clone_bundle(&real, access)?,
                Some(remote::name_in(&address)),
                access,
            )?;
            return Ok(Self { address, ..clone });
        }
        Self::read(real, None, access)
    }

    fn read(folder: PathBuf, copied_name: Option<String>, access: &Access<'_>) -> Result<Self> {
        let questions = [
            "--show-object-format",
            "--is-shallow-repository",
            "--is-bare-repository",
            "--show-prefix",
            "--path-format=absolute",
            "--git-path",
            "objects",
            "--git-path",
            "config",
            "--git-path",
            "shallow",
        ];
        let answers = output(git(&folder).arg("rev-parse").args(questions)).map_err(|error| {
            match error.hint {
                Some(_) => error,
                None => Error::usage(format!(
                    "cannot open {} as a git repository: {error}",
                    folder.display()
                ))
                .hint("give the top folder of a clone, a bundle file, or a URL"),
            }
        })?;
        let [format, shallow, bare, prefix, objects, config, boundary] =
            answers.lines().collect::<Vec<_>>()[..]
        else {
            return Err(Error::failed(format!("git cannot describe {}", folder.display()))
                .hint("install git 2.31 or later"));
        };
        if !prefix.is_empty() {
            return Err(Error::usage(format!(
                "{} is a folder within a repository",
                folder.display()
            ))
            .hint("give the top folder of a clone"));
        }
        let hash = if format == "sha256" { HashKind::Sha256 } else { HashKind::Sha1 };
        let is_copy = copied_name.is_some();
        let origin = (!is_copy)
            .then(|| output(git(&folder).args(["config", "--local", "remote.origin.url"])).ok());
        let origin = origin.flatten().filter(|it| !it.trim().ends_with('.'));
        let name = copied_name.unwrap_or_else(|| {
            remote::name_in(origin.as_deref().map_or(&folder.to_string_lossy(), str::trim))
        });
        Ok(Self {
            promisor: Promisor::of(&folder, config.as_ref(), hash, access)?,
            database: Database::open(objects.as_ref(), hash)?,
            boundary: (shallow == "true").then(|| hash_file(boundary.as_ref())).transpose()?,
            name,
            origin: origin.map(|it| without_credentials(it.trim())),
            address: folder.display().to_string(),
            folder,
            is_copy,
            is_bare: bare == "true",
            shallow_file: boundary.into(),
            hash,
        })
    }

    /// A reader for one thread.
    pub fn objects(&self) -> Objects {
        let fetched = self.promisor.as_ref().map(Promisor::database);
        Objects::new([&self.database].into_iter().chain(&fetched), self.hash, self.is_shallow())
    }

    pub fn is_shallow(&self) -> bool {
        self.boundary.is_some()
    }

    /// The parent commits that a shallow clone omits.
    pub fn cut_off_parents(&self) -> Vec<Id> {
        let (listed, mut objects) =
            (std::fs::read_to_string(&self.shallow_file).unwrap_or_default(), self.objects());
        let oldest = listed.lines().filter_map(|it| objects.commit(&parse_id(it)?).ok());
        oldest.flat_map(|it| it.parents).collect()
    }

    pub fn is_whole(&self) -> bool {
        !self.is_shallow() && !self.is_partial()
    }

    /// Whether this is a partial clone, whose server can supply what it lacks.
    pub fn is_partial(&self) -> bool {
        self.promisor.is_some()
    }
}
