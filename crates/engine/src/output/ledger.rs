//! A ledger lists the files that one pipeline wrote in one output folder, and the build that they
//! came from. It is stored in the state folder, because the output folder is public and the cache
//! may be deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::publish;
use crate::lineage::manifest::LastBuild;
use crate::op::kind::{Node, Pipeline};
use crate::pipeline_snapshot::without_secrets;
use crate::store::{Holder, Store, write_durably};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::Digest;

const LEDGERS: &str = "ledgers";
const REPORT: &str = "report.html";

/// What the files in a folder were written from.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// A build, by its manifest.
    Build(Digest),
    /// A pin, by the object that holds its file.
    Pin(Digest),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Written {
    /// Empty for a file that describes the others, such as a report.
    pub node: String,
    /// Both the old and new digests while a run replaces the file. Empty if its content is unknown.
    pub digests: Vec<Digest>,
}

/// A value that `--set` gave.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Given {
    /// `None` if the value holds a secret.
    pub text: Option<String>,
    pub folder: PathBuf,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entries {
    /// `folder` and `pipeline` are names from `Store::name_of`.
    folder: String,
    pipeline: String,
    pub files: BTreeMap<String, Written>,
    pub origin: Option<Origin>,
    /// The path params that named the user's own data, each with its value.
    pub own_sources: BTreeMap<String, String>,
    pub given: BTreeMap<String, Given>,
}

pub struct Ledger<'a> {
    pub(crate) store: &'a Store,
    pub(crate) out: PathBuf,
    pub(crate) entries: Entries,
    /// The entries as last saved to disk.
    saved: Option<Entries>,
}

fn read(file: &Path) -> Option<Entries> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

/// Whether this file starts like a page from the first release's `report` command.
fn is_report(path: &Path) -> bool {
    let mut start = String::new();
    fs::File::open(path).and_then(|it| it.take(200).read_to_string(&mut start)).ok();
    start.contains("default-src 'none'; base-uri 'none'; form-action 'none'")
}

fn all(store: &Store) -> impl Iterator<Item = Entries> {
    let files = store.state_folder().join(LEDGERS).read_dir().into_iter().flatten().flatten();
    files.filter_map(|it| read(&it.path()))
}

/// The origin of each output folder that still exists.
pub(crate) fn origins(store: &Store) -> Vec<Origin> {
    all(store)
        .filter(|it| store.path_named(&it.folder).exists())
        .filter_map(|it| it.origin)
        .collect()
}

impl<'a> Ledger<'a> {
    pub fn open(store: &'a Store, pipeline: &Path, out: &Path) -> Self {
        let (folder, pipeline) = (store.name_of(out), store.name_of(pipeline));
        let mut ledger = Self {
            store,
            out: out.into(),
            entries: Entries { folder, pipeline, ..Entries::default() },

            saved: None,
        };
        ledger.saved = read(&store.state_folder().join(LEDGERS).join(ledger.file_name()));
        ledger.saved.iter().for_each(|it| ledger.entries = it.clone());
        // Forget the files that the user deleted, so that they are not kept up to date.
        ledger.entries.files.retain(|name, _| out.join(name).exists());
        if ledger.nodes().is_empty() {
            ledger.entries.origin = None;
            ledger.entries.own_sources.clear();
            ledger.entries.given.clear();
        }
        ledger
    }

    fn file_name(&self) -> String {
        let Entries { folder, pipeline, .. } = &self.entries;
        format!("{}.json", &Digest::of(format!("{folder}\n{pipeline}")).to_string()[..32])
    }

    pub fn origin(&self) -> Option<Origin> {
        self.entries.origin
    }

    /// The nodes that have a file in the folder.
    pub fn nodes(&self) -> Vec<&str> {
        let mut nodes: Vec<&str> =
            self.entries.files.values().map(|it| &*it.node).filter(|it| !it.is_empty()).collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    pub(crate) fn holder(&self) -> Holder {
        Holder::Folder {
            folder: self.entries.folder.clone(),
            pipeline: self.entries.pipeline.clone(),
        }
    }

    pub(crate) fn save(&mut self) -> Result<()> {
        if self.saved.as_ref() == Some(&self.entries) || self.store.is_read_only() {
            return Ok(());
        }
        let bytes = serde_json::to_vec(&self.entries).map_err(Error::failed)?;
        write_durably(&self.store.create_in_state(LEDGERS)?.join(self.file_name()), &bytes)?;
        self.saved = Some(self.entries.clone());
        Ok(())
    }

    pub(crate) fn digest_of(&self, name: &str) -> Option<Digest> {
        self.store.file_digest(&self.out.join(name)).ok().map(|it| it.0)
    }

    /// Whether the file is still as this pipeline wrote it.
    pub(crate) fn is_intact(&self, name: &str) -> bool {
        let written = self.entries.files.get(name).map_or(&[][..], |it| &it.digests);
        self.digest_of(name).is_some_and(|it| written.contains(&it))
    }

    pub(crate) fn add(&mut self, node: &str, name: &str, digest: Option<Digest>) {
        let new = Written { node: node.into(), digests: Vec::new() };
        let written = self.entries.files.entry(name.into()).or_insert(new);
        written.digests.extend(digest.filter(|it| !written.digests.contains(it)));
    }

    /// Adds a file, such as a report, that goes out of date when the other files change.
    pub fn add_description(&mut self, name: &str) -> Result<()> {
        self.add("", name, self.digest_of(name));
        self.save()
    }

    /// The files in the folder that the project's other pipelines wrote.
    fn neighbours_files(&self) -> BTreeSet<String> {
        let is_neighbour = |it: &Entries| {
            it.folder == self.entries.folder
                && it.pipeline != self.entries.pipeline
                && self.store.path_named(&it.pipeline).exists()
        };
        all(self.store).filter(is_neighbour).flat_map(|it| it.files.into_keys()).collect()
    }

    /// Adds the files of a node's output directory. Such a directory lists its own files, so they
    /// are known even if the ledger was lost.
    pub(crate) fn adopt_folder(&mut self, node: &Node) {
        let Some(directory_writer) = node.op.directory_writer() else { return };
        let taken = self.neighbours_files();
        for name in directory_writer.earlier(&self.out.join(directory_writer.folder())) {
            let is_within = Path::new(&name)
                .components()
                .all(|it| matches!(it, std::path::Component::Normal(_)));
            let name = directory_writer.folder().join(name).display().to_string();
            if is_within && !taken.contains(&name) {
                self.add(&node.shape.name, &name, self.digest_of(&name));
            }
        }
    }

    /// Reconstructs what it can of the ledger for a folder that has none, such as one written by
    /// the first release.
    pub(crate) fn adopt(
        &mut self,
        pipeline: &Pipeline,
        last: Option<&(Digest, LastBuild<'_>)>,
    ) -> Result<()> {
        if self.saved.is_some() || !self.out.exists() {
            return Ok(());
        }
        pipeline.nodes.iter().for_each(|node| self.adopt_folder(node));
        for directory_writer in pipeline.nodes.iter().filter_map(|it| it.op.directory_writer()) {
            // A pipeline snapshot stores no local paths, so use a placeholder.
            let given = directory_writer.earlier_params(&self.out.join(directory_writer.folder()));
            self.entries.own_sources.extend(given.into_iter().map(|name| (name, "PATH".into())));
        }

        let last =
            last.filter(|it| it.1.pipeline_snapshot.as_ref().is_none_or(|it| it.revision == 0));
        let (mut is_of_last, taken) =
            (last.is_some_and(|it| it.1.failure.is_none()), self.neighbours_files());
        for node in &pipeline.nodes {
            let files = publish::in_place(node, &self.out, last.map(|it| &it.1.tables));
            // With no build to compare with, claim a node's files only if all of them exist.
            let is_whole = files.iter().all(|it| self.out.join(&it.0).exists());
            for (name, digest) in files.into_iter().filter(|_| is_whole || last.is_some()) {
                let name = name.display().to_string();
                if self.out.join(&name).exists() && !taken.contains(&name) {
                    is_of_last &= digest.is_some();
                    self.add(&node.shape.name, &name, digest);
                }
            }
        }
        let Some((manifest, last)) = last.filter(|_| !self.entries.files.is_empty()) else {
            return Ok(());
        };
        if is_report(&self.out.join(REPORT)) {
            self.add("", REPORT, None);
        }
        for (name, text) in last.pipeline_snapshot.iter().flat_map(|it| it.given()) {
            let text = last.paths.get(name).unwrap_or(text).clone();
            let (shown, is_secret) =
                (without_secrets(&text, false), pipeline.params.is_secret(name));
            let given = Given {
                text: (!is_secret && shown == text).then_some(text),
                folder: PathBuf::new(),
            };
            self.entries.given.insert(name.clone(), given);
            self.entries
                .own_sources
                .extend((!is_secret && !shown.is_empty()).then(|| (name.clone(), shown)));
        }
        self.entries.origin = is_of_last.then_some(Origin::Build(*manifest));
        self.save()
    }
}
