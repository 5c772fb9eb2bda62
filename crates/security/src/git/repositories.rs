//! Treats several repositories as one history. An object id identifies its content, so a commit can
//! be read from any repository that has it.

use std::cell::Cell;
use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::access::Access;
use super::objects::{Id, Objects};
use super::repository::Repository;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::input::{has_extension, read_definition};
use oraclebuild_lang::{join, paths_in};

const OPENED_AT_ONCE: usize = 8;

/// A non-empty list of open repositories.
pub struct Repositories(Vec<Repository>);

/// The arguments of `Repository::open`: the text as written, and that text resolved as a path.
pub type Address = (String, PathBuf);

/// Parses one or more repository addresses from a command-line argument.
pub fn addresses_in(text: &str) -> Vec<Address> {
    let paths = paths_in(text, Path::new(""));
    paths.items().iter().map(|it| (it.to_string(), join(Path::new(""), &it.to_text()))).collect()
}

/// Whether the file is a git bundle, judged by a first line such as `# v2 git bundle`.
fn is_bundle(path: &Path) -> bool {
    let mut start = [0; 16];
    File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok()
        && start.ends_with(b" git bundle\n")
}

/// A repository's address, and the name that a list gives it.
type Entry = (Address, Option<String>);

/// A line of a list: an address, perhaps after `NAME =`.
fn entry_in(line: &str, folder: &Path) -> Entry {
    let named = line.split_once(" = ").filter(|_| !join(folder, line).exists());
    let address = named.map_or(line, |it| it.1.trim());
    ((address.into(), join(folder, address)), named.map(|it| it.0.trim().into()))
}

/// Expands a `.txt` file to the repositories that it lists, one per line. Any other address is
/// returned unchanged.
fn listed_in(address: &Address) -> Result<Vec<Entry>> {
    let (_, path) = address;
    if !path.is_file() || !has_extension(path, "txt") || is_bundle(path) {
        return Ok(vec![(address.clone(), None)]);
    }
    let (text, folder) = (read_definition(path)?, path.parent().unwrap_or(Path::new("")));
    let lines =
        text.split(['\n', '\r']).map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    Ok(lines.map(|it| entry_in(it, folder)).collect())
}

impl Repositories {
    pub fn open(addresses: &[Address], access: &Access<'_>) -> Result<Self> {
        let (mut all, mut seen) =
            (addresses.iter().map(listed_in).collect::<Result<Vec<_>>>()?.concat(), HashSet::new());
        all.retain(|((_, path), _)| seen.insert(path.canonicalize().unwrap_or(path.clone())));
        let open_one = |((written, path), name): &Entry| {
            let mut repository = Repository::open(written, path, access)?;
            name.iter().for_each(|it| repository.name.clone_from(it));
            Ok(repository)
        };
        let open = |some: &[Entry]| some.iter().map(open_one).collect::<Result<Vec<_>>>();
        let opened: Vec<_> = match all.len() {
            0 => {
                return Err(Error::usage("the list of repositories is empty")
                    .hint("put a path or a URL on each line"));
            }
            1 => vec![open(&all)],
            // Use dedicated threads, since they mostly wait for git.
            count => std::thread::scope(|scope| {
                let threads: Vec<_> = all
                    .chunks(count.div_ceil(OPENED_AT_ONCE))
                    .map(|it| scope.spawn(|| open(it)))
                    .collect();
                threads
                    .into_iter()
                    .map(|it| it.join().unwrap_or_else(|it| std::panic::resume_unwind(it)))
                    .collect()
            }),
        };
        Ok(Self(opened.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()))
    }

    pub fn all(&self) -> &[Repository] {
        &self.0
    }

    /// A reader for one thread.
    pub fn reader(&self) -> Reader<'_> {
        Reader { repositories: &self.0, open: None }
    }

    /// Groups the rows' commits by the repository that they will be read from.
    pub fn sort(&self, rows: impl IntoIterator<Item = Vec<Id>>) -> Vec<(&Repository, Vec<Id>)> {
        let (mut reader, mut sorted) = (self.reader(), BTreeMap::<_, Vec<Id>>::new());
        rows.into_iter()
            .for_each(|ids| sorted.entry(reader.turn_to(&ids).0).or_default().extend(ids));
        sorted.into_iter().map(|(at, commits)| (&self.0[at], commits)).collect()
    }
}

pub struct Reader<'a> {
    repositories: &'a [Repository],
    open: Option<(usize, Objects)>,
}

impl<'a> Reader<'a> {
    /// The index of the repository to read the commits from. It prefers any complete clone that has
    /// them, then the first other clone that has them, and falls back to the first repository.
    fn place_of(&self, commits: &[Id]) -> usize {
        // Rows are grouped by repository, so each thread starts searching at its last match.
        thread_local!(static LAST: Cell<usize> = const { Cell::new(0) });
        let (all, count) = (self.repositories, self.repositories.len());
        let has = |at: &usize| match &self.open {
            _ if count == 1 => true,
            Some((open, objects)) if open == at => commits.iter().all(|it| objects.has(it)),
            _ => commits.iter().all(|it| all[*at].objects().has(it)),
        };
        let mut whole =
            (0..count).map(|step| (LAST.get() + step) % count).filter(|at| all[*at].is_whole());
        let mut others = (0..count).filter(|at| !all[*at].is_whole());
        let has_now = |at: &usize| commits.iter().all(|it| all[*at].objects().has_now(it));
        let found =
            whole.find(has).or_else(|| others.find(has)).or_else(|| (0..count).find(has_now));
        found.inspect(|at| LAST.set(*at)).unwrap_or_default()
    }

    fn turn_to(&mut self, commits: &[Id]) -> &mut (usize, Objects) {
        let at = self.place_of(commits);
        self.open.take_if(|it| it.0 != at);
        self.open.get_or_insert_with(|| (at, self.repositories[at].objects()))
    }

    /// The place in the list of the repository to read a commit from.
    pub fn place_for(&self, commit: Id) -> usize {
        self.place_of(&[commit])
    }

    /// The repository to read these commits from, and a reader for its objects.
    pub fn holder_of(&mut self, commits: &[Id]) -> (&'a Repository, &mut Objects) {
        let repositories = self.repositories;
        let (at, objects) = self.turn_to(commits);
        (&repositories[*at], objects)
    }
}
