//! Tells whether a file has changed, without reading it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::error::{Error, OnFile, Result};

/// A fingerprint of a file's metadata. It includes the ctime, which programs cannot set back, so it
/// detects even an edit that preserves the size and the mtime.
#[derive(PartialEq)]
pub struct Stamp {
    text: String,
    changed: Duration,
}

impl std::fmt::Display for Stamp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        let file = fs::metadata(path).on_file("read", path)?;
        if !file.is_file() {
            return Err("it is not a regular file").on_file("read", path);
        }
        let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
        let state = (file.dev(), file.ino(), file.len(), file.mtime(), file.mtime_nsec(), changed);
        Ok(Self { text: format!("{state:?}"), changed })
    }

    pub fn ensure_unchanged(&self, path: &Path) -> Result<()> {
        if Self::of(path)? == *self {
            return Ok(());
        }
        Err(Error::failed(format!("{} changed while it was being read", path.display()))
            .hint("run again once it is written"))
    }

    /// Whether any later edit is sure to change the ctime. An edit within the same tick of the file
    /// system's clock may not, so this sleeps until the tick ends if that is at most 20 ms away.
    pub fn settle(&self) -> bool {
        let fine = self.changed.subsec_nanos() != 0;
        let tick = Duration::from_millis(if fine { 20 } else { 2000 });
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let wait = (self.changed + tick).saturating_sub(now);
        let short = wait <= Duration::from_millis(20);
        if short {
            std::thread::sleep(wait);
        }
        short
    }
}
