//! What a commit changes, reduced to what an advisory can be compared with.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use regex::Regex;

use super::mentions::{Role, mentions};
use super::terms::Terms;
use crate::git::{Change, Fault, FileKind, Id, Objects};
use crate::releases::Version;

/// A commit is judged by this many of its files, source first.
const MAX_FILES: usize = 20;
const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_LINE_BYTES: usize = 500;
const MAX_LINES_PER_FILE: usize = 600;
const MAX_PATHS: usize = 200;
const FUNCTION_WITHIN: usize = 400;
const DEFINITION: &str = r"(?-u)^\s*(?:(?:pub[(a-z)]*|export|async|default|public|private|protected|static|final)\s+)*(?:func|def|fn|function|sub)\b|^\s*(?:public|private|protected|static)\b[\w\s<>\[\],.?*&:]*\(|^[A-Za-z_][\w\s*&:<>]*\(";
const CHECK: &str = r"(?-u)^[\s}]*(?:else\s+)?(?:if|unless|elif|raise|throw|assert\w*)\b";
const VERSION_LINE: &str = r"(?i-u)version[[:punct:]\s]{0,8}v?([0-9]+(?:\.[0-9]+)+[-.\w]*)";
const VERSION_FILES: [&str; 12] = [
    "package.json",
    "composer.json",
    "cargo.toml",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pom.xml",
    "__init__.py",
    "cmakelists.txt",
    "meson.build",
    "gradle.properties",
    "build.gradle",
];

static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [DEFINITION, CHECK, VERSION_LINE].map(|it| Regex::new(it).expect("a valid pattern"))
});

/// What the trees alone tell, which is cheap.
#[derive(Default)]
pub struct Paths {
    /// The names of the changed source files, in lower case.
    pub sources: BTreeSet<String>,
    pub terms: Terms,
    pub files: usize,
}

#[derive(Default)]
pub struct Diff {
    pub source: Terms,
    /// The terms of the first lines of the changed functions.
    pub functions: Terms,
    pub tests: Terms,
    pub notes: Terms,
    /// The advisories that added lines name.
    pub ids: BTreeSet<String>,

    /// A hash of each changed line of source, without its white space, and of its file's name.
    lines: BTreeSet<u64>,
    pub deleted: usize,
    pub added: usize,
    pub checks: usize,
}

impl Paths {
    pub fn read(commit: &Id, objects: &mut Objects) -> Result<Self, Fault> {
        let changes = objects.changes(commit)?;
        let mut paths = Self { files: changes.len(), ..Self::default() };
        for path in changes.iter().take(MAX_PATHS).map(Change::path_text) {
            if FileKind::of(&path) == FileKind::Source {
                paths.sources.extend(path.rsplit('/').next().map(str::to_lowercase));
                paths.terms.add(path.rsplit_once('.').map_or(&path, |it| it.0));
            }
        }
        Ok(Self { terms: paths.terms.sorted(), ..paths })
    }
}

impl Diff {
    pub fn read(commit: &Id, objects: &mut Objects) -> Result<Self, Fault> {
        let changes = objects.changes(commit)?;
        let order =
            [FileKind::Source, FileKind::Notes, FileKind::Test, FileKind::Docs, FileKind::Other];
        let place =
            |it: &Change| order.iter().position(|kind| *kind == FileKind::of(&it.path_text()));
        let mut files: Vec<_> = changes.iter().filter_map(|it| Some((place(it)?, it))).collect();
        files.sort_by_key(|it| it.0);
        let mut diff = Self::default();
        for (place, change) in files.into_iter().take(MAX_FILES) {
            let (mut room, name) =
                (MAX_LINES_PER_FILE, change.path.rsplit(|it| *it == b'/').next());
            objects.each_hunk(change, MAX_FILE_BYTES, |[above, gone, came]| {
                let [came, gone] = [came, gone].map(|lines| {
                    let kept =
                        lines.iter().copied().filter(|it| it.len() <= MAX_LINE_BYTES).take(room);
                    let kept: Vec<&str> = kept.collect();
                    room -= kept.len();
                    kept
                });
                diff.add_hunk(order[place], name, [above, &gone, &came]);
            })?;
        }
        let [source, functions, tests, notes] =
            [diff.source, diff.functions, diff.tests, diff.notes].map(Terms::sorted);
        Ok(Self { source, functions, tests, notes, ..diff })
    }

    fn add_hunk(&mut self, kind: FileKind, file: Option<&[u8]>, [above, gone, came]: [&[&str]; 3]) {
        let ([definition, check, _], added) = (&*PATTERNS, came.concat());
        self.ids.extend(mentions(&added).filter(|it| it.1 == Role::Advisory).map(|it| it.0));

        match kind {
            FileKind::Source if gone.len() + came.len() > 0 => {}
            FileKind::Test => return self.tests.add(&added),
            _ => return self.notes.add(&added),
        }
        let enclosing = above.iter().rev().take(FUNCTION_WITHIN).find(|it| definition.is_match(it));
        let names = came.iter().filter(|it| definition.is_match(it)).chain(enclosing);
        names.for_each(|it| self.functions.add(it.rsplit_once('(').map_or(it, |it| it.0)));
        for line in gone.iter().chain(came).filter(|it| !it.trim().is_empty()) {
            self.source.add(line);

            let words: String = line.split_whitespace().collect();
            let hash = foldhash::quality::FixedState::default().hash_one((file, &words));
            self.lines.extend(words.contains(char::is_alphabetic).then_some(hash));
        }
        (self.deleted, self.added) = (self.deleted + gone.len(), self.added + came.len());
        self.checks += came.iter().filter(|it| check.is_match(it)).count();
    }

    /// The share of the changed lines of source that both have, of the larger change's.
    pub fn overlap(&self, other: &Self) -> f64 {
        let shared = self.lines.intersection(&other.lines).count();
        shared as f64 / self.lines.len().max(other.lines.len()).max(1) as f64
    }
}

/// The version that a commit writes into a manifest or a version file.
pub fn declared_version(commit: &Id, objects: &mut Objects) -> Result<Option<Version>, Fault> {
    let mut changes = objects.changes(commit)?;
    changes.retain(|change| {
        let path = change.path_text().to_lowercase();
        let name = path.rsplit('/').next().unwrap_or_default();
        (VERSION_FILES.contains(&name) || name.contains("version") || name.ends_with(".gemspec"))
            && matches!(FileKind::of(&path), FileKind::Source | FileKind::Other)
    });
    changes.sort_by_key(|it| it.path.len());
    let mut found = None;
    for change in changes.iter().take(3) {
        objects.each_hunk(change, MAX_FILE_BYTES, |[_, _, came]| {
            let in_line = |line: &&str| {
                let is_alone = line.trim().starts_with(|it: char| it.is_ascii_digit());
                Version::parse(
                    PATTERNS[2]
                        .captures(line)
                        .and_then(|it| it.get(1))
                        .map(|it| it.as_str())
                        .or(is_alone.then_some(line))?,
                )
            };
            found = found.take().or_else(|| came.iter().find_map(in_line));
        })?;
    }
    Ok(found)
}
