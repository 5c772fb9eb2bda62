//! Stored copies of a pin's public output files. They let the outputs be restored without any of
//! the pin's tables.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use super::Pin;
use super::opened::Opened;
use crate::op::context::Cx;
use crate::op::report::Report;
use crate::output::ledger::{Ledger, Origin};
use crate::output::publish;
use crate::output::staged::{PRIVATE_FOLDER, Staged};
use crate::store::{Store, sha256_file};
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::table::Digest;

pub(super) fn is_public(file: &Path) -> bool {
    !file.parent().is_some_and(|it| it.starts_with(PRIVATE_FOLDER))
}

impl Opened<'_> {
    /// Writes every output again, stores the public ones, and returns the sha256 of every file.
    pub(super) fn keep_outputs(&self) -> Result<BTreeMap<String, String>> {
        let (tables, mut hashes) = (self.tables()?, BTreeMap::new());
        for node in self.nodes().filter(|it| tables.find(&it.shape.name).is_some()) {
            publish::each_file(node, &tables, &self.pin.pipeline_snapshot, &mut |name, file| {
                let hash = sha256_file(file)?;
                if let (true, Ok(hash)) = (is_public(name), Digest::try_from(hash.clone())) {
                    self.store.keep_output(&hash, file)?;
                }
                hashes.insert(name.display().to_string(), hash);
                Ok(())
            })?;
        }
        Ok(hashes)
    }
}

impl Pin {
    /// The name and sha256 of each public output file.
    pub(super) fn public_outputs(&self) -> impl Iterator<Item = (&String, Digest)> {
        let public = self.outputs.iter().filter(|it| is_public(it.0.as_ref()));
        public.map(|(name, hash)| (name, hash.clone().try_into().unwrap_or_default()))
    }

    pub fn has_outputs(&self, store: &Store) -> bool {
        self.public_outputs().all(|it| store.output(&it.1).is_some())
    }

    /// Whether the pin came from a push without `--audit`, and so has no tables here.
    pub fn has_only_outputs(&self, store: &Store) -> bool {
        store.has_only_outputs_of(&self.to_bytes())
    }

    /// The node that writes this file. Pins from the first release do not record it, so for them it
    /// is guessed from the file name.
    pub(super) fn writer_of<'a>(&'a self, file: &'a str) -> &'a str {
        let writes = |it: &&String| Path::new(file).starts_with(it);
        let named = self.tables.iter().find(|it| it.1.writes.iter().any(|it| writes(&it)));
        named.map_or_else(|| file.split(['.', '/']).next().unwrap_or(file), |it| it.0)
    }

    /// Fails unless the pipeline's files in the output folder are exactly this pin's outputs.
    pub fn check_describes(&self, ledger: &Ledger<'_>) -> Result<()> {
        let (out, has_files) = (&ledger.out, !ledger.nodes().is_empty());
        let differs = |(name, hash): &(&String, &String)| match out.join(name) {
            path if path.exists() => !sha256_file(&path).is_ok_and(|it| it == **hash),
            // A private file may be absent, because a plain push does not send it.
            _ => has_files && is_public(name.as_ref()),
        };
        let mut written =
            ledger.entries.files.iter().filter(|it| !it.1.node.is_empty()).map(|it| it.0);
        let other = self.outputs.iter().find(differs).map(|it| it.0);
        match other.or_else(|| written.find(|it| !self.outputs.contains_key(*it))) {
            Some(name) => Err(Error::failed(format!(
                "{} is not as the build wrote it, so the pin would not give it",
                out.join(name).display()
            ))
            .hint("run again, or name the build's folder with --out")),
            None => Ok(()),
        }
    }

    /// Replaces the pipeline's files in the output folder with the staged ones.
    pub(super) fn place(
        &self,
        staged: Staged,
        ledger: &mut Ledger<'_>,
        cx: &Cx<'_>,
        report: &mut Report,
    ) -> Result<()> {
        report.outputs = staged.files.iter().map(|it| ledger.out.join(&it.name)).collect();
        let origin = Origin::Pin(cx.store.put(&self.to_bytes())?);
        let given = self.pipeline_snapshot.given().clone().into_iter();
        if ledger.origin() != Some(origin) {
            ledger.entries.own_sources = given.filter(|it| !it.1.is_empty()).collect();
            ledger.entries.given.clear();
        }
        let others: Vec<String> = ledger.nodes().into_iter().map(String::from).collect();
        let mut outdated: Vec<&str> = others.iter().map(String::as_str).collect();
        outdated.retain(|node| !staged.files.iter().any(|it| it.node == *node));
        ledger.place(staged, origin, &outdated, cx.observer)
    }

    /// The nodes whose files to write: the targets, plus the pin's other nodes that already have
    /// files in the folder. Empty if there are no targets.
    pub(super) fn wanted(&self, targets: &[String], ledger: &Ledger<'_>) -> Result<Vec<String>> {
        if let Some(name) = targets.iter().find(|it| !self.tables.contains_key(*it)) {
            return Err(
                Error::usage(format!("it has no node `{name}`")).suggest(name, self.tables.keys())
            );
        }
        let beside = ledger
            .nodes()
            .into_iter()
            .filter(|it| !targets.is_empty() && self.tables.contains_key(*it));
        Ok(targets.iter().cloned().chain(beside.map(String::from)).collect())
    }

    /// Restores the public outputs of `targets`, or all if it is empty, from the stored copies.
    pub fn write_outputs(
        &self,
        targets: &[String],
        ledger: &mut Ledger<'_>,
        cx: &Cx<'_>,
        report: &mut Report,
    ) -> Result<()> {
        let (_lock, wanted) = (cx.wait_for_lock()?, self.wanted(targets, ledger)?);
        let is_of = |file: &str, node: &String| {
            self.writer_of(file).replace('-', "_") == node.replace('-', "_")
        };
        if let Some(name) =
            targets.iter().find(|node| !self.public_outputs().any(|it| is_of(it.0, node)))
        {
            return Err(match self.tables[name].private {
                true => Error::failed(format!("{name} is private, and is not here"))
                    .hint("`pull --private` brings what was pushed so"),
                false => super::opened::only_outputs().within(name),
            });
        }
        let mut staged = Staged::default();
        for (name, hash) in self
            .public_outputs()
            .filter(|it| wanted.is_empty() || wanted.iter().any(|node| is_of(it.0, node)))
        {
            // The pin may be untrusted, so refuse paths that leave the output folder or enter
            // `.git`.
            if !Path::new(name).components().all(
                |it| matches!(it, Component::Normal(part) if !part.eq_ignore_ascii_case(".git")),
            ) {
                return Err(Error::usage(format!(
                    "the output {name} has no place in an output folder"
                )));
            }
            let lost = || {
                Error::failed(format!("the file {name} is missing or damaged"))
                    .hint("`oraclebuild pull URL` brings it")
            };
            let kept = cx.store.output(&hash).ok_or_else(lost)?;
            let is_script = self
                .pipeline_snapshot
                .executables()
                .any(|it| Path::new(name).ends_with(it.trim_start_matches("../")));
            let copy = |out: &mut File| {
                let copied = File::open(&kept).and_then(|mut it| io::copy(&mut it, out));
                let allow = || {
                    is_script
                        .then(|| out.set_permissions(fs::Permissions::from_mode(0o755)))
                        .transpose()
                };
                copied.and_then(|_| allow()).map(drop).on_file("copy", &kept)
            };
            staged.extend(Staged::of_file(self.writer_of(name), name.as_ref(), &ledger.out, copy)?);
        }
        for (name, _) in self
            .tables
            .iter()
            .filter(|it| it.1.private && !it.1.writes.is_empty() && wanted.is_empty())
        {
            cx.observer.note(&format!(
                "{name} is private, and is not here; `pull --private` brings what was pushed so"
            ));
        }
        self.place(staged, ledger, cx, report)
    }
}
