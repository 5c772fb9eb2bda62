//! Tracks the files and environment facts that a pipeline uses, so that a pin can restore them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::yaml::Yaml;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::stamp::Stamp;

#[derive(Default)]
pub struct Files {
    /// For a pinned pipeline, the only folder that it may read from.
    pinned_in: Option<PathBuf>,
    used: Mutex<BTreeMap<PathBuf, Stamp>>,
    /// The subset of `used` that may be published in releases and pushes.
    published: Mutex<BTreeSet<PathBuf>>,
    facts: Mutex<BTreeMap<String, String>>,
}

/// Makes `path` absolute and removes `.` and `..` lexically, without resolving symlinks.
pub fn normalised(path: &Path) -> PathBuf {
    let whole = std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.into());
    whole.components().fold(PathBuf::new(), |mut plain, part| {
        if part == Component::ParentDir {
            _ = plain.pop()
        } else {
            plain.push(part)
        }
        plain
    })
}

/// `path`, expressed relative to `folder`.
pub fn relative(path: &Path, folder: &Path) -> PathBuf {
    let (path, folder) = (normalised(path), normalised(folder));
    let shared = path.iter().zip(&folder).take_while(|(a, b)| a == b).count();
    folder.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
}

impl Files {
    pub fn pinned(root: &Path, facts: BTreeMap<String, String>) -> Self {
        Self { pinned_in: Some(normalised(root)), ..Self::with_facts(facts) }
    }

    /// Presets these facts, overriding the current environment. See `fact`.
    pub fn with_facts(facts: BTreeMap<String, String>) -> Self {
        Self { facts: facts.into(), ..Self::default() }
    }

    pub fn is_pinned(&self) -> bool {
        self.pinned_in.is_some()
    }

    /// A pin may come from an untrusted source, so a pinned pipeline may read only its own files.
    pub fn may_read(&self, path: &Path) -> bool {
        self.pinned_in.as_ref().is_none_or(|it| normalised(path).starts_with(it))
    }

    fn published(&self) -> std::sync::MutexGuard<'_, BTreeSet<PathBuf>> {
        self.published.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the pipeline uses the file but does not publish it.
    pub fn is_unpublished(&self, path: &Path) -> bool {
        let (path, used) =
            (normalised(path), self.used.lock().unwrap_or_else(PoisonError::into_inner));
        !self.published().contains(&path) && used.keys().any(|it| normalised(it) == path)
    }

    pub(super) fn unpublish(&self, path: &Path) {
        self.published().remove(&normalised(path));
    }

    /// Registers a file that the pipeline uses. Releases and pushes include its content.
    pub fn note(&self, path: &Path) -> Result<()> {
        self.published().insert(normalised(path));
        self.note_unpublished(path)
    }

    /// Registers a file that the pipeline uses. Releases and pushes include only its digest.
    pub fn note_unpublished(&self, path: &Path) -> Result<()> {
        if !self.may_read(path) {
            return Err(Error::usage(format!(
                "the pinned pipeline reads {}, which is not in the pin",
                path.display()
            )));
        }
        // Ignore a failure here. The code that reads the file will report a better error.
        if let Ok(stamp) = Stamp::of(path) {
            self.used
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(path.into())
                .or_insert(stamp);
        }
        Ok(())
    }

    pub fn yaml(&self, path: &Path) -> Result<Yaml> {
        self.note(path).and_then(|()| Yaml::load(path))
    }

    /// Returns a fact: a value from the environment that affects rows, such as a model's endpoint.
    /// `now` is used unless the fact already has a value, as it does in a pin.
    pub fn fact(&self, name: String, now: String) -> String {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner).entry(name).or_insert(now).clone()
    }

    pub fn known_fact(&self, name: &str) -> Option<String> {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner).get(name).cloned()
    }

    pub fn facts(&self) -> BTreeMap<String, String> {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn each_used(&self, mut visit: impl FnMut(&Path, &Stamp) -> Result<()>) -> Result<()> {
        self.used
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .try_for_each(|(path, stamp)| visit(path, stamp))
    }
}
