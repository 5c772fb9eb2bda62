//! Parses the files that one fix changes, and builds a row for each changed function.

use std::collections::{HashMap, HashSet};

use crate::functions::{
    Extent, Mentions, Pair, Parsed, changed_functions, changes_unparsed, has_grammar, parse_both,
    untouched_functions,
};
use crate::git::{Edited, Fault, FileKind, Id, Objects, language_of};
use oraclebuild_core::input::{is_utf16, source_text};
use oraclebuild_core::table::Value;
use oraclebuild_engine::Outcome;

const MAX_FILE_MIB: usize = 2;
/// Limits the total size of a fix's changed files and, separately, of its functions' text.
const MAX_FIX_MIB: usize = 32;

pub const COLUMNS: [(&str, &str, &str); 25] = [
    ("commit", "string", "The commit that changed the function, against its first parent."),
    ("path", "string", "The file after the fix; for a removed function, before it."),
    ("name", "string", "The function's name, after those of its classes and enclosing functions."),
    ("language", "string", "The grammar that it was parsed by."),
    ("change", "string", "modified, added or removed."),
    (
        "before",
        "string",
        "The function's whole lines in the parent commit; null if the fix added it.",
    ),
    ("before_path", "string", "The file that `before` is sliced from."),
    ("before_name", "string", "The function's name there."),
    ("before_blob", "string", "That file's blob id."),
    ("before_start_line", "int", "The first line of `before`, from 1."),
    ("before_end_line", "int", "Its last line."),
    (
        "before_hash",
        "string",
        "A hash of the function before the fix, without white space, comments or its name.",
    ),
    ("after", "string", "The function's whole lines after the fix; null if the fix removed it."),
    ("after_blob", "string", "The blob id of the file that `after` is sliced from."),
    ("after_start_line", "int", "The first line of `after`, from 1."),
    ("after_end_line", "int", "Its last line."),
    (
        "after_hash",
        "string",
        "A hash of the function after the fix, without white space, comments or its name.",
    ),
    (
        "is_utf8",
        "bool",
        "False if the file is UTF-16, or a slice held bytes that are not UTF-8, which are then replaced.",
    ),
    (
        "has_syntax_error",
        "bool",
        "Whether the parser skipped some of the function, or in C and C++ its braces do not balance. Its bounds may then be off.",
    ),
    ("is_test", "bool", "Whether it is in a test file or a fuzzer, or is marked as a test."),
    ("is_example", "bool", "Whether it is among the documentation or examples."),
    ("is_whitespace_only", "bool", "Whether only white space with no meaning changed."),
    ("is_comment_only", "bool", "Whether comments or docstrings changed, and no code."),
    (
        "is_only_function",
        "bool",
        "Whether it was there before, and is the one function whose code the fix changed, tests and examples aside.",
    ),
    ("named_by", "list<string>", "Which of the texts in `named_in` name it."),
];

fn kind(path: &[u8]) -> FileKind {
    FileKind::of(&String::from_utf8_lossy(path))
}

pub fn is_code(path: &[u8]) -> bool {
    language_of(&String::from_utf8_lossy(path)).is_some() && kind(path) != FileKind::Generated
}

/// Bundlers give their output any name, so it is told by its text: most of it lies in long lines
/// that open several functions or blocks. A long line of data or prose opens none.
fn is_minified(path: &str, text: &[u8]) -> bool {
    let is_dense = |line: &&[u8]| {
        line.len() > 400 && line.windows(2).filter(|it| matches!(*it, b"){" | b"=>")).count() > 2
    };
    let dense = text.split(|it| b"\r\n".contains(it)).filter(is_dense);
    language_of(path) == Some("JavaScript")
        && 2 * dense.map(<[u8]>::len).sum::<usize>() > text.len()
}

struct Commit {
    id: Id,
    files: Vec<Edited>,
    parsed: Vec<[Parsed; 2]>,
    /// For each file, whether it was converted from UTF-16, so that its text differs from its
    /// bytes.
    is_recoded: Vec<bool>,
}

#[derive(Default)]
pub struct Fix {
    commits: Vec<Commit>,
    /// Files that could not be parsed, each with the reason.
    refused: Vec<(String, String)>,
    /// Whether the fix changes source code in which functions could not be identified.
    is_incomplete: bool,
}

/// A changed function and the commit that changed it.
struct Changed<'a>(&'a Commit, Pair<'a>);

fn too_large() -> Fault {
    Fault::TooLarge(format!("the fix's files or functions are over {MAX_FIX_MIB} MiB"))
}

impl Fix {
    pub fn read(objects: &mut Objects, commits: &[Id]) -> Result<Self, Fault> {
        let (mut fix, mut room) = (Self::default(), MAX_FIX_MIB << 20);
        for id in commits {
            let mut commit =
                Commit { id: *id, files: Vec::new(), parsed: Vec::new(), is_recoded: Vec::new() };
            for file in objects.edited(id, is_code)? {
                let (path, is_source) = (
                    String::from_utf8_lossy(file.path()).into_owned(),
                    kind(file.path()) == FileKind::Source,
                );
                if !has_grammar(&path) {
                    fix.is_incomplete |= is_source;
                    continue;
                }
                let sides = objects.texts(&file)?;
                let is_recoded = sides.iter().any(|it| is_utf16(it));
                let sides = sides.map(source_text);
                if sides.iter().any(|it| is_minified(&path, it)) {
                    // Part of the file may be written by hand.
                    fix.is_incomplete |= is_source;
                    continue;
                }
                room = room.checked_sub(sides[0].len() + sides[1].len()).ok_or_else(too_large)?;
                let parsed = match sides.iter().any(|it| it.len() > MAX_FILE_MIB << 20) {
                    true => Err(format!("too-large: the file is over {MAX_FILE_MIB} MiB")),
                    false => parse_both(&path, sides)
                        .ok_or("unparsable: the parser cannot get through the file".into()),
                };
                match parsed {
                    Ok(parsed) => {
                        fix.is_incomplete |= is_source && changes_unparsed(&parsed);
                        commit.parsed.push(parsed);
                        commit.is_recoded.push(is_recoded);
                        commit.files.push(file);
                    }
                    Err(reason) => {
                        fix.is_incomplete |= is_source;
                        fix.refused.push((path, reason));
                    }
                }
            }
            fix.commits.push(commit);
        }
        Ok(fix)
    }

    /// Up to `count` functions of the changed files that no commit of the fix changes. They are those
    /// nearest in length to a changed one.
    fn untouched<'a>(&'a self, changed: &[Changed<'_>], count: usize) -> Vec<Changed<'a>> {
        let length =
            |it: &Changed<'_>| it.1.sides[0].map(|it| (it.function.bytes.len() as f64).ln());
        let mut lengths =
            Vec::from_iter(changed.iter().filter(|it| it.counts()).filter_map(length));
        lengths.sort_by(f64::total_cmp);
        let distance = |it: &Changed<'_>| {
            let own = length(it).unwrap_or_default();
            let around = lengths.partition_point(|it| *it < own).saturating_sub(1);
            lengths[around..].iter().take(2).map(|it| ((it - own).abs() * 1000.0) as u64).min()
        };
        let mut taken: HashSet<(String, String)> =
            changed.iter().map(|it| (it.place().0, it.place().1.into())).collect();
        let commits = self.commits.iter().filter(|_| count > 0 && !lengths.is_empty());
        let all = commits.flat_map(|commit| {
            untouched_functions(&commit.parsed).into_iter().map(move |it| Changed(commit, it))
        });
        let mut all =
            Vec::from_iter(all.filter(|it| !it.is_test() && !it.is_example() && !it.has_errors()));
        all.retain(|it| taken.insert((it.place().0, it.place().1.into())));
        all.sort_by_cached_key(distance);
        all.truncate(count);
        all
    }

    /// A row for each changed function, and then for up to `untouched` others.
    pub fn rows(&self, texts: &[(&str, Mentions)], untouched: usize) -> Outcome {
        let all = self.commits.iter().flat_map(|commit| {
            changed_functions(&commit.parsed).into_iter().map(move |it| Changed(commit, it))
        });
        let mut all: Vec<Changed<'_>> = all.collect();
        all.extend(self.untouched(&all, untouched));
        let mut slices = all
            .iter()
            .flat_map(|it| it.1.sides)
            .flatten()
            .map(|it| it.parsed.lines_around(&it.function.bytes));
        if slices.try_fold(MAX_FIX_MIB << 20, |room, it| room.checked_sub(it.len())).is_none() {
            return Outcome::Failed(too_large().to_string());
        }
        // Several commits may change the same function, but two functions with the same name in one
        // commit are distinct.
        let counted: Vec<_> = all.iter().filter(|it| it.counts()).collect();
        // A function with a syntax error may have swallowed another, so it cannot count as the only
        // one.
        let has_one = !self.is_incomplete
            && !counted.iter().any(|it| it.has_errors())
            && counted.iter().all(|it| it.place() == counted[0].place())
            && counted.iter().map(|it| it.0.id).collect::<HashSet<_>>().len() == counted.len();
        let rows = all.iter().map(|it| {
            let (path, name) = it.place();
            (format!("{path}:{name}"), Outcome::Row(it.row(has_one, texts)))
        });
        let refused = self
            .refused
            .iter()
            .map(|(path, reason)| (path.clone(), Outcome::Failed(reason.clone())));
        let mut repeats = HashMap::new();
        let numbered = |(key, row): (String, Outcome)| match *repeats
            .entry(key.clone())
            .and_modify(|it| *it += 1)
            .or_insert(1)
        {
            1 => (key.into(), row),
            repeat => (format!("{key} ({repeat})").into(), row),
        };
        match rows.chain(refused).map(numbered).collect::<Vec<_>>() {
            children if children.is_empty() => Outcome::Filtered("changes no function".into()),
            children => Outcome::Children(children),
        }
    }
}

impl Changed<'_> {
    fn file(&self, side: usize) -> Option<&(Vec<u8>, Id)> {
        let file = &self.0.files[self.1.sides[side]?.file];
        [&file.old, &file.new][side].as_ref()
    }

    fn path(&self, side: usize) -> Option<String> {
        self.file(side).map(|it| String::from_utf8_lossy(&it.0).into())
    }

    fn name(&self, side: usize) -> Option<&str> {
        self.1.sides[side].map(|it| &*it.function.name)
    }

    fn place(&self) -> (String, &str) {
        (
            self.path(1).or(self.path(0)).unwrap_or_default(),
            self.name(1).or(self.name(0)).unwrap_or_default(),
        )
    }

    fn is_test(&self) -> bool {
        let path = &self.place().0;
        FileKind::of(path) == FileKind::Test
            || ["fuzz/", "fuzzers/", "fuzzing/"].iter().any(|it| path.starts_with(it))
            || self.1.sides.iter().flatten().any(|it| it.function.is_test)
    }

    fn is_example(&self) -> bool {
        FileKind::of(&self.place().0) == FileKind::Docs
    }

    fn has_errors(&self) -> bool {
        self.1.sides.iter().flatten().any(|it| it.function.has_errors)
    }

    fn counts(&self) -> bool {
        self.1.extent == Extent::Code && !self.is_test() && !self.is_example()
    }

    fn row(&self, has_one: bool, texts: &[(&str, Mentions)]) -> Vec<Value> {
        let (Pair { sides, extent }, (path, name)) = (&self.1, self.place());
        let slices = sides.map(|it| it.map(|it| it.parsed.lines_around(&it.function.bytes)));
        let slice = |side: usize| {
            Value::from(slices[side].map(|it| String::from_utf8_lossy(it).into_owned()))
        };
        let located = |side: usize| -> [Value; 4] {
            let line = |end: usize| sides[side].map(|it| it.function.lines[end]).into();
            [
                self.file(side).map(|it| it.1.to_string()).into(),
                line(0),
                line(1),
                sides[side].map(|it| it.body_hash()).into(),
            ]
        };
        let change = match sides {
            [None, _] => "added",
            [_, None] => "removed",
            _ if *extent == Extent::Untouched => "untouched",
            _ => "modified",
        };
        let naming = texts.iter().filter(|it| {
            [0, 1].iter().filter_map(|side| self.name(*side)).any(|name| it.1.has(name))
        });
        let mut row = vec![
            self.0.id.to_string().into(),
            path.into(),
            name.into(),
            sides[1].or(sides[0]).map(|it| it.parsed.grammar.name).into(),
            change.into(),
            slice(0),
            self.path(0).into(),
            self.name(0).into(),
        ];
        row.extend(located(0).into_iter().chain([slice(1)]).chain(located(1)));
        row.extend(
            [
                slices.iter().flatten().all(|it| str::from_utf8(it).is_ok())
                    && !sides.iter().flatten().any(|it| self.0.is_recoded[it.file]),
                self.has_errors(),
                self.is_test(),
                self.is_example(),
                *extent == Extent::WhiteSpace,
                *extent == Extent::Comments,
                has_one && self.counts() && sides[0].is_some(),
            ]
            .map(Value::from),
        );
        row.push(Value::list(naming.map(|it| it.0)));
        row
    }
}
