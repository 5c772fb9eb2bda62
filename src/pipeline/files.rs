//! The files that a pipeline is made of, so that a pin can keep them and bring them back.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::Yaml;
use crate::error::{Error, Result};
use crate::store::Stamp;

#[derive(Default)]
pub struct Files {
    /// For a pinned pipeline, the folder that holds all that it may read.
    pinned_in: Option<PathBuf>,
    caller_folder: PathBuf,
    used: Mutex<BTreeMap<PathBuf, Stamp>>,
    facts: Mutex<BTreeMap<String, String>>,
}

/// An absolute path without `.` and `..`, by its spelling alone.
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

/// The way from `folder` to `path`.
pub fn relative(path: &Path, folder: &Path) -> PathBuf {
    let (path, folder) = (normalised(path), normalised(folder));
    let shared = path.iter().zip(&folder).take_while(|(a, b)| a == b).count();
    folder.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
}

impl Files {
    pub fn pinned(root: &Path, caller_folder: &Path, facts: BTreeMap<String, String>) -> Self {
        let (pinned_in, caller_folder) = (Some(normalised(root)), caller_folder.into());
        Self { pinned_in, caller_folder, facts: facts.into(), ..Self::default() }
    }

    /// What a path in `--set` is relative to.
    pub fn caller_folder(&self) -> &Path {
        &self.caller_folder
    }

    pub fn is_pinned(&self) -> bool {
        self.pinned_in.is_some()
    }

    /// Notes that the pipeline uses this file. A stranger's pin may use none of this machine's.
    pub fn note(&self, path: &Path) -> Result<()> {
        if self.pinned_in.as_ref().is_some_and(|it| !normalised(path).starts_with(it)) {
            return Err(Error::usage(format!(
                "the pinned pipeline reads {}, which is not in the pin",
                path.display()
            )));
        }
        // Whoever reads the file tells best what is wrong with it.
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

    /// Something that the environment decides and that changes rows. A pin keeps its value.
    pub fn fact(&self, name: String, now: String) -> String {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner).entry(name).or_insert(now).clone()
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
