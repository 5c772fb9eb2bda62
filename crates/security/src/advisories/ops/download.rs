//! Downloads a file into the cache, once and then again on `--refresh`. Every version is kept,
//! because the server does not keep old ones.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use oraclebuild_core::error::{Error, Kind, OnFile, Result};
use oraclebuild_core::net::{Client, HeaderName, HeaderValue, Url, shown};
use oraclebuild_core::table::Digest;
use oraclebuild_engine::store::hash_file;
use oraclebuild_engine::{Cx, stop_if_interrupted};

const SILENCE: Duration = Duration::from_secs(120);
const MAX_GIB: u64 = 16;

/// The most recent download of a URL.
#[derive(Serialize, Deserialize)]
struct Latest {
    file: Digest,
    etag: Option<String>,
}

struct Download<'a> {
    file: &'a mut File,
    bytes: u64,
}

impl Write for Download<'_> {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        stop_if_interrupted().map_err(|it| io::Error::other(it.message))?;
        if self.bytes > MAX_GIB << 30 {
            return Err(io::Error::other(format!("it is larger than {MAX_GIB} GiB")));
        }
        self.file.write(chunk).inspect(|count| self.bytes += *count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Returns the path of the cached file, downloading it if needed. `check` validates a download, so
/// that a wrong response, such as a proxy's error page, does not replace the cached file.
pub fn fetch(
    url: &Url,
    check: impl Fn(&std::path::Path) -> Result<()>,
    cx: &Cx,
) -> Result<PathBuf> {
    let (folder, name) = (cx.store.root().join("feeds"), shown(url));
    let (pointer, path_of) =
        (folder.join(format!("{}.json", Digest::of(url.as_str()))), |it: &Digest| {
            folder.join(it.to_string())
        });
    let latest: Option<Latest> =
        fs::read(&pointer).ok().and_then(|it| serde_json::from_slice(&it).ok());
    let latest = latest.filter(|it| {
        cx.store.file_digest(&path_of(&it.file)).is_ok_and(|(found, _)| found == it.file)
    });
    match &latest {
        Some(latest) if !cx.options.refresh => {
            cx.observer
                .note(&format!("using the cached copy of {name}; --refresh downloads it again"));
            return Ok(path_of(&latest.file));
        }
        None if cx.options.offline => {
            return Err(Error::new(Kind::Stopped, format!("{name} is not in the cache"))
                .hint("run once without --offline"));
        }
        _ => cx.observer.note(&format!("downloading {name}")),
    }
    let scratch = cx.store.scratch();
    let unfinished = || {
        let mode = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        tempfile::Builder::new()
            .permissions(mode)
            .tempfile_in(&scratch)
            .on_file("write to", &scratch)
    };
    let etag = latest.as_ref().and_then(|it| HeaderValue::from_str(it.etag.as_ref()?).ok());
    let (headers, mut file) = (
        etag.map(|it| (HeaderName::from_static("if-none-match"), it)).into_iter().collect(),
        unfinished()?,
    );
    let stopped = |cause: &str| {
        Error::new(Kind::Stopped, format!("cannot download {name}: {cause}"))
            .hint("run again to resume")
    };
    let out = &mut Download { file: file.as_file_mut(), bytes: 0 };
    let response = Client::new(SILENCE)?.download(url, &headers, out).map_err(|lost| {
        lost.lasting().map_or_else(|| stopped(&lost.cause), |it| it.within(&name))
    })?;
    match (response.status, latest) {
        (200, _) => check(file.path()).map_err(|_| {
            Error::failed(format!("{name} is not a zip file")).hint("check the address")
        })?,
        (304, Some(latest)) => return Ok(path_of(&latest.file)),
        (status @ (408 | 429 | 500..), _) => return Err(stopped(&format!("HTTP {status}"))),
        (status, _) => {
            return Err(Error::failed(format!("cannot download {name}: HTTP {status}"))
                .hint("check the address, and the ecosystem's name and letter case"));
        }
    }
    let latest =
        Latest { file: hash_file(file.path())?, etag: response.header("etag").map(String::from) };
    let mut note = unfinished()?;
    serde_json::to_writer(&mut note, &latest).on_file("write to", &scratch)?;
    fs::create_dir_all(&folder).on_file("create", &folder)?;
    for (file, path) in [(file, path_of(&latest.file)), (note, pointer)] {
        file.as_file().sync_all().on_file("write", &path)?;
        file.persist(&path).on_file("write", &path)?;
    }
    File::open(&folder).and_then(|it| it.sync_all()).on_file("write to", &folder)?;
    Ok(path_of(&latest.file))
}
