//! Moves staged files into the output folder. Afterwards the folder holds this build's files and
//! the user's own, and no file that the user wrote or edited is lost.

use std::collections::HashSet;
use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::ledger::{Ledger, Origin, Written};
use super::staged::{Staged, StagedFile, remove_unfinished};
use crate::op::context::{Observer, stop_if_interrupted};
use oraclebuild_core::error::{Error, OnFile, Result};

/// The subfolder of the state folder that keeps the last copy of each outdated file.
const OUTDATED: &str = "outdated";
const FOOTER_BYTES: u64 = 8 << 10;

impl Ledger<'_> {
    /// The existing files that `staged` would replace and that this pipeline is not known to have
    /// written.
    pub(crate) fn foreign_files<'s>(&self, staged: &'s Staged) -> Vec<&'s str> {
        let replacing = staged.files.iter().filter(|it| {
            it.finished.is_some()
                && self.digest_of(&it.name).is_some_and(|found| found != it.digest)
        });
        let is_known = |it: &&StagedFile| {
            let is_listed =
                self.entries.files.get(&it.name).is_some_and(|it| !it.digests.is_empty());
            let is_swapped =
                || !self.is_intact(&it.name) && is_of_another_build(&self.out.join(&it.name), it);
            is_listed && !is_swapped()
        };
        replacing.filter(|it| !is_known(it)).map(|it| &*it.name).collect()
    }

    /// Puts the staged files in place and removes the pipeline's other files. The files of
    /// `outdated` nodes may still be wanted, so they are moved to the state folder instead.
    pub(crate) fn place(
        &mut self,
        mut staged: Staged,
        origin: Origin,
        outdated: &[&str],
        observer: &dyn Observer,
    ) -> Result<()> {
        stop_if_interrupted()?;
        for file in &mut staged.files {
            file.finished.take_if(|_| self.digest_of(&file.name) == Some(file.digest));
        }
        let names: HashSet<&str> = staged.files.iter().map(|it| &*it.name).collect();
        let others = self.entries.files.clone().into_iter().filter(|it| !names.contains(&*it.0));
        let (descriptions, others): (Vec<_>, Vec<_>) = others.partition(|it| it.1.node.is_empty());
        let is_changed = !others.is_empty() || staged.files.iter().any(|it| it.finished.is_some());
        if is_changed {
            // Save both digests first, so that after a kill either version is recognised as ours.
            staged.files.iter().for_each(|it| self.add(&it.node, &it.name, Some(it.digest)));
            self.entries.origin = None;
            self.save()?;
        }
        let (moved, removed): (Vec<_>, Vec<_>) =
            others.iter().partition(|it| outdated.contains(&&*it.1.node));
        for (name, _) in moved.into_iter().chain(descriptions.iter().filter(|_| is_changed)) {
            self.retire(name, true, observer)?;
        }
        for file in &staged.files {
            let (Some(finished), path) = (&file.finished, self.out.join(&file.name)) else {
                continue;
            };
            if path.exists() && !self.is_intact(&file.name) {
                set_aside(&path, observer)?;
            }
            let result = path.parent().map_or(Ok(()), fs::create_dir_all);
            result.and_then(|()| fs::rename(finished, &path)).on_file("write", &path)?;
        }
        removed.iter().try_for_each(|it| self.retire(&it.0, false, observer))?;
        let written = |it: &StagedFile| {
            (it.name.clone(), Written { node: it.node.clone(), digests: vec![it.digest] })
        };
        self.entries.files = staged
            .files
            .iter()
            .map(written)
            .chain(descriptions.into_iter().filter(|_| !is_changed))
            .collect();
        self.entries.origin = Some(origin);
        staged.places.iter().for_each(|it| remove_unfinished(it));
        self.save()
    }

    pub(crate) fn outdated_folder(&self) -> PathBuf {
        self.store.state_folder().join(OUTDATED)
    }

    fn retire(&self, name: &str, keeps_copy: bool, observer: &dyn Observer) -> Result<()> {
        let path = self.out.join(name);
        let is_unknown = self.entries.files.get(name).is_some_and(|it| it.digests.is_empty());
        if !path.is_file() {
            return Ok(());
        } else if !self.is_intact(name) && !is_unknown {
            return set_aside(&path, observer);
        } else if keeps_copy || is_unknown {
            let copy = self.store.create_in_state(OUTDATED)?.join(name);
            // A file of unknown content may hold edits, so give its copy a unique name.
            let copy = if is_unknown { free_name(&copy) } else { copy };

            let result = copy.parent().map_or(Ok(()), fs::create_dir_all);
            // A rename fails across file systems.
            let by_copying = |_| fs::copy(&path, &copy).and_then(|_| fs::remove_file(&path));
            result
                .and_then(|()| fs::rename(&path, &copy).or_else(by_copying))
                .on_file("move", &path)?;
        } else {
            fs::remove_file(&path).on_file("remove", &path)?;
        }
        // Remove the parent folders that have become empty.
        path.ancestors().skip(1).take_while(|it| *it != self.out).try_for_each(fs::remove_dir).ok();
        Ok(())
    }
}

/// Whether another run replaced this Parquet file, as opposed to an edit or damage: its length
/// differs from the new file's, and its footer still names this program.
fn is_of_another_build(path: &Path, new: &StagedFile) -> bool {
    let new_length = new.finished.as_ref().and_then(|it| fs::metadata(it).ok()).map(|it| it.len());
    let footer = || {
        let (mut file, mut footer) = (fs::File::open(path).ok()?, Vec::new());
        let length = Some(file.metadata().ok()?.len()).filter(|it| Some(*it) != new_length)?;
        file.seek(SeekFrom::Start(length.saturating_sub(FOOTER_BYTES))).ok()?;
        file.read_to_end(&mut footer).ok().map(|_| footer)
    };
    footer().is_some_and(|it| {
        it.ends_with(b"PAR1") && memchr::memmem::find(&it, b"oraclebuild").is_some()
    })
}

fn free_name(path: &Path) -> PathBuf {
    let mut names = (1..).map(|number| path.with_added_extension(format!("{number}.bak")));
    names.find(|it| !it.exists()).unwrap_or_default()
}

/// Renames a file that the user wrote or edited to an unused `.bak` name, with a warning.
pub fn set_aside(path: &Path, observer: &dyn Observer) -> Result<()> {
    let free = free_name(path);

    fs::rename(path, &free).on_file("write", &free)?;
    let cause =
        format!("{} was not as a run had left it, and is now {}", path.display(), free.display());
    observer.warn(&Error::failed(cause).hint("make your change in the pipeline, where it lasts"));
    Ok(())
}
