//! The user's data folder. It has a subfolder for each project, with what cannot be built again:
//! paid answers, and what pins need. Cleaning the project's own folder therefore loses neither.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::durable::write_durably;
use oraclebuild_core::error::{Error, OnFile, Result};

/// The folder in a project that outlasts its cache. It has its own `.gitignore`.
pub const STATE_FOLDER: &str = ".oraclebuild";
const ID_FILE: &str = "id";
const ENTRY_FILE: &str = "project.json";
const ID_DIGITS: usize = 12;

/// One project's folder within the data folder.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProjectData {
    #[serde(skip)]
    pub id: String,
    #[serde(skip)]
    pub path: PathBuf,
    /// Where the project was when it last used this data.
    pub project: PathBuf,
    /// Identifies the project's folder, by inode and creation time where available.
    identity: String,
}

/// An id for the folder that survives a move within one file system, and deletion of its contents.
fn identity(project: &Path) -> String {
    let born =
        |it: fs::Metadata| Some((it.ino(), it.created().ok()?.duration_since(UNIX_EPOCH).ok()?));
    // Inodes are soon reused, so without a creation time, fall back to the path.
    fs::metadata(project)
        .ok()
        .and_then(born)
        .map_or(project.display().to_string(), |it| format!("{it:?}"))
}

fn projects_folder() -> Result<PathBuf> {
    let named = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let usual =
        || std::env::home_dir().filter(|it| it.is_absolute()).map(|it| it.join(".local/share"));
    let data = named.or_else(usual).ok_or_else(|| Error::failed("HOME is not set"))?;
    Ok(data.join("oraclebuild/projects"))
}

/// Creates a project's state folder, with a `.gitignore` that ignores all of it.
pub fn create_state_folder(folder: &Path) -> Result<()> {
    let ignore = folder.join(".gitignore");
    if fs::read(&ignore).is_ok_and(|it| it == b"*\n") {
        Ok(())
    } else {
        write_durably(&ignore, b"*\n")
    }
}

impl ProjectData {
    fn read(projects: &Path, id: &str) -> Option<Self> {
        // The id may come from a file in an untrusted project.
        let path = super::is_hex(id, ID_DIGITS).then(|| projects.join(id))?;
        let entry: Self = serde_json::from_slice(&fs::read(path.join(ENTRY_FILE)).ok()?).ok()?;
        Some(Self { id: id.into(), path, ..entry })
    }

    pub fn all() -> Result<Vec<Self>> {
        let projects = projects_folder()?;
        let names = projects.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
        let mut all: Vec<Self> =
            names.filter_map(|it| Self::read(&projects, it.to_str()?)).collect();
        all.sort_by(|a, b| (&a.project, &a.id).cmp(&(&b.project, &b.id)));
        Ok(all)
    }

    /// This project's data, or that of the project that it is a copy of.
    pub fn find(project: &Path) -> Option<Self> {
        let id = fs::read_to_string(project.join(STATE_FOLDER).join(ID_FILE)).unwrap_or_default();
        let (named, identity) =
            (Self::read(&projects_folder().ok()?, id.trim()), identity(project));
        let is_own = |it: &Self| it.identity == identity;
        named
            .clone()
            .filter(is_own)
            .or_else(|| Self::all().ok()?.into_iter().find(is_own))
            .or(named)
    }

    /// This project's data, created if needed. If the project is a copy of another, `inherit` is
    /// called with the original's data folder and the new one.
    pub(super) fn claim(
        project: &Path,
        inherit: impl FnOnce(&Path, &Path) -> Result<()>,
    ) -> Result<Self> {
        let (projects, identity) = (projects_folder()?, identity(project));
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&projects)
            .on_file("create", &projects)?;
        let turn = File::open(&projects).on_file("open", &projects)?;
        turn.lock().on_file("lock", &projects)?;
        // A copy never takes over the original's data, even if the original is gone from its path:
        // it may only have moved.
        let is_original = |it: &Self| it.identity == identity || it.project == project;
        let mut own = match Self::find(project) {
            Some(found) if is_original(&found) => found,
            original => {
                let id = format!("{:0ID_DIGITS$x}", fastrand::u64(..) >> (64 - 4 * ID_DIGITS));
                let path = projects.join(&id);
                DirBuilder::new().mode(0o700).create(&path).on_file("create", &path)?;
                original.map(|it| inherit(&it.path, &path)).transpose()?;
                Self { id, path, project: PathBuf::new(), identity: String::new() }
            }
        };
        tempfile::tempfile_in(&own.path).on_file("write to", &own.path)?;
        if own.project != project || own.identity != identity {
            own.project = project.into();
            own.identity = identity;
            write_durably(
                &own.path.join(ENTRY_FILE),
                &serde_json::to_vec(&own).on_file("name", project)?,
            )?;
        }
        let file = project.join(STATE_FOLDER).join(ID_FILE);
        if !fs::read(&file).is_ok_and(|it| it == own.id.as_bytes()) {
            create_state_folder(&project.join(STATE_FOLDER))?;
            write_durably(&file, own.id.as_bytes())?;
        }
        Ok(own)
    }

    /// Whether the project is still where it was last seen.
    pub fn is_in_place(&self) -> bool {
        self.identity == identity(&self.project)
    }

    pub fn bytes(&self) -> Result<u64> {
        Ok(super::files::files_in(&self.path)?.iter().map(|it| it.1).sum())
    }

    /// Deletes this project's data folder.
    pub fn forget(&self) -> Result<()> {
        fs::remove_dir_all(&self.path).on_file("delete", &self.path)
    }
}
