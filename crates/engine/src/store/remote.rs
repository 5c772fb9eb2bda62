//! A remote: a folder or bucket that several caches share. Without credentials, the cloud clients
//! would ask a metadata server for some, which is allowed only if the user opts in.

use std::path::Path as LocalPath;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::path::Path;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;

use oraclebuild_core::error::{Error, Kind, OnFile, Result, excerpt};
use oraclebuild_core::net::{TRUST_HINT, is_untrusted};

pub struct Remote {
    runtime: Runtime,
    store: Box<dyn ObjectStore>,
    /// The same client without a read timeout, since a server is silent until an upload ends.
    uploads: Box<dyn ObjectStore>,
    prefix: Path,
    pub url: String,
}

/// The read timeout.
const SILENCE: Duration = Duration::from_secs(30);
/// An upload's timeout assumes this speed. The operating system ends a dead connection sooner.
const SLOWEST_BYTES_A_SECOND: u64 = 2000;
/// Overrides the clients' 30 s timeout for a whole request, which a slow link cannot meet.
const NO_BOUND: &str = "7d";

type Opened = object_store::Result<Box<dyn ObjectStore>>;

fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|it| !it.is_empty())
}

impl Remote {
    pub fn open(url: &str, is_for_writing: bool, uses_instance: bool) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("file", url));
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let unsigned = |names: &str| {
            Error::usage(format!("there are no credentials for {scheme}://{bucket}")).hint(format!(
                "set {names}, or add --instance-credentials to use this machine's own"
            ))
        };
        let retry = RetryConfig { max_retries: 4, ..RetryConfig::default() };
        let bounds = |silence: &str| {
            [
                (ClientConfigKey::Timeout, NO_BOUND.to_owned()),
                (ClientConfigKey::ReadTimeout, silence.into()),
            ]
        };
        let prefix = Path::from(prefix);
        match &*scheme.to_lowercase() {
            "file" => Self::folder(LocalPath::new(rest), url, is_for_writing),
            _ if bucket.is_empty() || bucket.contains('@') => {
                Err(Error::usage("the URL must start with a bucket's name"))
            }
            "s3" => {
                let has_key = is_set("AWS_ACCESS_KEY_ID") && is_set("AWS_SECRET_ACCESS_KEY");
                let is_public = std::env::var("AWS_SKIP_SIGNATURE").is_ok_and(|it| it == "true");
                if !(has_key || is_public || uses_instance) {
                    return Err(unsigned("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
                }
                // Plain HTTP is used only if the user configured an `http://` endpoint.
                let builder = AmazonS3Builder::from_env()
                    .with_allow_http(true)
                    .with_bucket_name(bucket)
                    .with_retry(retry);
                let open = |silence: &str| {
                    let set = |it: AmazonS3Builder, (key, value)| {
                        it.with_config(AmazonS3ConfigKey::Client(key), value)
                    };
                    Ok(Box::new(bounds(silence).into_iter().fold(builder.clone(), set).build()?)
                        as _)
                };
                Self::with(open, prefix, url)
            }
            "gs" => {
                let signed_in = std::env::home_dir().is_some_and(|it| {
                    it.join(".config/gcloud/application_default_credentials.json").exists()
                });
                let names = [
                    "GOOGLE_APPLICATION_CREDENTIALS",
                    "GOOGLE_SERVICE_ACCOUNT",
                    "GOOGLE_SERVICE_ACCOUNT_KEY",
                ];
                if !(signed_in || names.into_iter().any(is_set) || uses_instance) {
                    return Err(unsigned("GOOGLE_APPLICATION_CREDENTIALS"));
                }
                let builder = GoogleCloudStorageBuilder::from_env()
                    .with_bucket_name(bucket)
                    .with_retry(retry);
                let open = |silence: &str| {
                    let set = |it: GoogleCloudStorageBuilder, (key, value)| {
                        it.with_config(GoogleConfigKey::Client(key), value)
                    };
                    Ok(Box::new(bounds(silence).into_iter().fold(builder.clone(), set).build()?)
                        as _)
                };
                Self::with(open, prefix, url)
            }
            _ => Err(Error::usage(format!("a remote cannot be {scheme}://"))
                .hint("use file://, s3:// or gs://")),
        }
    }

    fn folder(path: &LocalPath, url: &str, is_for_writing: bool) -> Result<Self> {
        if is_for_writing {
            std::fs::create_dir_all(path).on_file("create", path)?;
        }
        path.read_dir().on_file("read", path)?;
        Self::with(
            |_| {
                object_store::local::LocalFileSystem::new_with_prefix(path)
                    .map(|it| Box::new(it.with_automatic_cleanup(true)) as _)
            },
            Path::default(),
            url,
        )
    }

    /// `open` builds a client with the given read timeout.
    fn with(open: impl Fn(&str) -> Opened, prefix: Path, url: &str) -> Result<Self> {
        let open = |silence: &str| {
            open(silence).map_err(|cause| {
                Error::usage(format!("cannot use {url}: {}", excerpt(&cause.to_string(), 300)))
            })
        };
        let (store, uploads) = (open(&format!("{}s", SILENCE.as_secs()))?, open(NO_BOUND)?);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(Error::failed)?;
        Ok(Self { runtime, store, uploads, prefix, url: url.into() })
    }

    fn wait<T>(
        &self,
        verb: &str,
        call: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T> {
        self.runtime.block_on(call).map_err(|cause| {
            let said = cause.to_string();
            let is_lasting =
                ["401", "403", "404"].iter().any(|it| said.contains(&format!("status code: {it}")));
            let message = format!("cannot {verb} {}: {}", self.url, excerpt(&said, 400));
            let causes =
                std::iter::successors(Some(&cause as &dyn std::error::Error), |it| it.source());
            if let Some(untrusted) =
                causes.map(ToString::to_string).filter(|it| is_untrusted(it)).last()
            {
                return Error::failed(format!("cannot {verb} {}: {untrusted}", self.url))
                    .hint(TRUST_HINT);
            }
            match cause {
                object_store::Error::Generic { .. } if !is_lasting => {
                    Error::new(Kind::Stopped, message)
                        .hint("what was copied is kept; run again to resume")
                }
                _ => Error::failed(message).hint("check the bucket and the credentials"),
            }
        })
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain(Path::from(name).parts()).collect()
    }

    /// The name and size of each file in a folder, newest first.
    pub fn list(&self, folder: &str) -> Result<Vec<(String, u64)>> {
        let mut files = Vec::new();
        let listing = self.store.list(Some(&self.path(folder))).try_for_each(|file| {
            files.push(file);
            std::future::ready(Ok(()))
        });
        self.wait("list", listing)?;
        files.sort_by_key(|it| std::cmp::Reverse(it.last_modified));
        Ok(files.iter().filter_map(|it| Some((it.location.filename()?.into(), it.size))).collect())
    }

    pub fn get(&self, name: &str) -> Result<Vec<u8>> {
        self.wait("read from", async {
            Ok(self.store.get(&self.path(name)).await?.bytes().await?.into())
        })
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        self.wait("read from", async {
            match self.store.head(&self.path(name)).await {
                Err(object_store::Error::NotFound { .. }) => Ok(false),
                found => found.map(|_| true),
            }
        })
    }

    /// Another program may be removing the same files.
    pub fn remove_all(&self, folder: &str) -> Result<()> {
        let files = self.store.list(Some(&self.path(folder))).map_ok(|it| it.location);
        let removed = self.store.delete_stream(Box::pin(files)).map(|it| match it {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            other => other.map(drop),
        });
        self.wait("delete from", removed.try_collect())
    }

    /// The URL with any local path made absolute, for use from another working directory.
    pub fn absolute_url(&self) -> String {
        match self.url.split_once("://").unwrap_or(("file", &self.url)) {
            (scheme, path) if scheme.eq_ignore_ascii_case("file") => {
                format!("file://{}", std::path::absolute(path).unwrap_or(path.into()).display())
            }
            _ => self.url.clone(),
        }
    }

    /// Writes the file atomically.
    pub fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let (path, time) = (
            self.path(name),
            4 * SILENCE + Duration::from_secs(bytes.len() as u64 / SLOWEST_BYTES_A_SECOND),
        );
        let late =
            |cause| object_store::Error::Generic { store: "upload", source: Box::new(cause) };
        let upload = async {
            tokio::time::timeout(time, self.uploads.put(&path, bytes.into())).await.map_err(late)?
        };
        self.wait("write to", upload).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_may_remove_a_folder_at_once() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Remote::open(folder.path().to_str().unwrap(), true, false).unwrap();
        let remote = open();
        (0..500).for_each(|it| remote.put(&format!("some/{it}"), Vec::new()).unwrap());
        std::thread::scope(|scope| {
            scope.spawn(|| open().remove_all("some").unwrap());
            remote.remove_all("some").unwrap();
        });
        assert_eq!(remote.list("some").unwrap(), []);
    }
}
