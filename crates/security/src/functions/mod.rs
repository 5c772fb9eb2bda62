//! Finds the functions that a commit changed, and pairs their old and new versions.

mod c;
pub mod delta;
mod grammar;
mod mentions;
pub mod ops;
mod parsed;

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;

pub(super) use delta::CALLS;
pub(super) use grammar::{Grammar, listed};
pub use mentions::Mentions;
pub use parsed::Parsed;
pub(super) use parsed::tree;

use crate::functions::c::is_word;
use crate::git::FileKind;
use grammar::FLOW;
use oraclebuild_core::table::sha256_hex;
use parsed::{ANONYMOUS, Function, Reading};

/// The share of words that two differently named functions must have in common to be paired.
const MIN_SIMILARITY: f64 = 0.6;
/// If a file has more unpaired functions than this on either side, they are not paired by
/// similarity.
const MAX_UNPAIRED: usize = 200;
const SIGNATURE_BYTES: usize = 300;

pub fn has_grammar(path: &str) -> bool {
    Grammar::for_path(path).next().is_some()
}

/// Parses the old and new versions of a file with the same grammar.
pub fn parse_both(path: &str, sides: [Vec<u8>; 2]) -> Option<[Parsed; 2]> {
    let parse = |grammar| {
        Some([Parsed::read(sides[0].clone(), grammar)?, Parsed::read(sides[1].clone(), grammar)?])
    };
    let is_cpp = |side: &Vec<u8>| {
        let lines = side.split(|it| *it == b'\n').map(<[u8]>::trim_ascii_start);
        lines.into_iter().any(|line| {
            ["class ", "namespace ", "template", "public:", "private:", "protected:", "using "]
                .iter()
                .any(|it| line.starts_with(it.as_bytes()))
                || [") const {", " operator", "std::"].iter().any(|it| {
                    !line.starts_with(b"*")
                        && !line.starts_with(b"/")
                        && memchr::memmem::find(line, it.as_bytes()).is_some()
                })
        })
    };
    let mut grammars = Grammar::for_path(path);
    let grammar = if sides.iter().any(is_cpp) { grammars.last() } else { grammars.next() }?;
    let doubted = |sides: &[Parsed; 2]| sides.iter().map(Parsed::doubts).sum::<usize>();
    let parsed = parse(grammar);
    let may_be_flow = grammar.name == FLOW.name && parsed.as_ref().is_none_or(|it| doubted(it) > 0);
    let found = |sides: &[Parsed; 2]| sides.iter().map(|it| it.functions.len()).sum::<usize>();
    let readings = parsed.into_iter().chain(may_be_flow.then(|| parse(&FLOW)).flatten());
    readings.min_by_key(|sides| (doubted(sides), std::cmp::Reverse(found(sides))))
}

/// For each byte, whether any of the ranges contains it. Stays fast if the ranges nest deeply.
fn covered<'a>(length: usize, ranges: impl Iterator<Item = &'a Range<usize>>) -> Vec<bool> {
    let (mut ranges, mut is_covered, mut end) = (Vec::from_iter(ranges), vec![false; length], 0);
    ranges.sort_by_key(|it| it.start);
    for range in ranges {
        let start = range.start.max(end);
        end = range.end.max(start);
        is_covered[start..end].fill(true);
    }
    is_covered
}

/// Whether code changed in an unparsed region, which may hide a function.
pub fn changes_unparsed(sides: &[Parsed; 2]) -> bool {
    let [old, new] = sides.each_ref().map(|it| {
        let is_unparsed = covered(it.source.len(), it.unparsed.iter());
        let is_function = covered(it.source.len(), it.functions.iter().map(|it| &it.bytes));
        let bytes = (0..it.source.len()).filter(|at| is_unparsed[*at] && !is_function[*at]);
        it.text(bytes.map(|at| at..at + 1), Reading::Loosest)
    });
    old != new
}

/// One version of a function, from before or after the commit.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    /// The file's index in the list given to `changed_functions`.
    pub file: usize,
    pub parsed: &'a Parsed,
    pub function: &'a Function,
}

impl Version<'_> {
    fn whole(&self, reading: Reading) -> Vec<u8> {
        self.parsed.text([self.function.bytes.clone()], reading)
    }

    fn own(&self, reading: Reading) -> Vec<u8> {
        self.parsed.text(self.function.own_bytes(), reading)
    }

    /// The text from the start of the function's first line to its body. The code before the
    /// function on that line is all that tells anonymous callbacks apart.
    fn signature(&self) -> Vec<u8> {
        let Function { bytes, body_start, .. } = self.function;
        let before = self.parsed.source[..bytes.start].iter().rev().take(SIGNATURE_BYTES);
        let start = bytes.start - before.take_while(|it| **it != b'\n').count();
        self.parsed.text(std::iter::once(start..*body_start), Reading::Loosest)
    }

    fn words(&self) -> HashSet<Vec<u8>> {
        self.own(Reading::CodeAlone).split(|it| !is_word(it)).map(Vec::from).collect()
    }

    fn is_named(&self) -> bool {
        !self.function.name.ends_with(ANONYMOUS)
    }

    /// A hash of the function that ignores white space, comments and the function's own name.
    pub fn body_hash(&self) -> String {
        let Function { bytes, name_bytes: name, .. } = self.function;
        let (source, mut kept, mut start) = (&self.parsed.source, Vec::new(), bytes.start);
        let found = memchr::memmem::find_iter(&source[bytes.clone()], &source[name.clone()]);
        for at in found.map(|it| bytes.start + it).take_while(|_| !name.is_empty()) {
            let end = at + name.len();
            if !source[..at].last().is_some_and(is_word) && !source.get(end).is_some_and(is_word) {
                kept.push(std::mem::replace(&mut start, end)..at);
            }
        }
        kept.push(start..bytes.end);
        sha256_hex(self.parsed.text(kept, Reading::Loosest))[..32].into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Untouched,
    WhiteSpace,
    Comments,
    Code,
}

pub struct Pair<'a> {
    /// The versions before and after. One is `None` for an added or a removed function.
    pub sides: [Option<Version<'a>>; 2],
    pub extent: Extent,
}

struct Pairing<'a> {
    unpaired: [Vec<Version<'a>>; 2],
    paired: Vec<[Version<'a>; 2]>,
}

impl<'a> Pairing<'a> {
    fn of(files: &'a [[Parsed; 2]]) -> Self {
        let unpaired = [0, 1].map(|side| {
            let sides = files.iter().map(|it| &it[side]).enumerate();
            sides
                .flat_map(|(file, parsed)| {
                    parsed.functions.iter().map(move |function| Version { file, parsed, function })
                })
                .collect()
        });
        Self { unpaired, paired: Vec::new() }
    }

    /// Pairs old and new functions that have equal keys, in source order.
    fn join_by<K: Eq + std::hash::Hash>(&mut self, key: impl Fn(&Version<'a>) -> Option<K>) {
        let [old, new] = &mut self.unpaired;
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for (at, key) in old.iter().enumerate().filter_map(|(at, it)| Some((at, key(it)?))) {
            waiting.entry(key).or_default().push_back(at);
        }
        let found = new
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some([waiting.get_mut(&key(it)?)?.pop_front()?, at]));
        let found: Vec<_> = found.collect();
        self.take(found);
    }

    /// Pairs similar functions within each file, the most similar first.
    fn join_alike(&mut self) {
        let mut files: HashMap<usize, [Vec<usize>; 2]> = HashMap::new();
        for (side, versions) in self.unpaired.iter().enumerate() {
            versions
                .iter()
                .enumerate()
                .for_each(|(at, it)| files.entry(it.file).or_default()[side].push(at));
        }
        let mut scored = Vec::new();
        for sides in files.values().filter(|it| it.iter().all(|it| it.len() <= MAX_UNPAIRED)) {
            let [old, new] = [0, 1].map(|side| {
                let described =
                    |at: &usize| (*at, self.unpaired[side][*at], self.unpaired[side][*at].words());
                sides[side].iter().map(described).collect::<Vec<_>>()
            });
            for (a, b) in old.iter().flat_map(|a| new.iter().map(move |b| (a, b))) {
                let shared =
                    2.0 * a.2.intersection(&b.2).count() as f64 / (a.2.len() + b.2.len()) as f64;
                let is_namesake = a.1.is_named() && a.1.function.name == b.1.function.name;
                scored.extend(
                    Some((shared + f64::from(u8::from(is_namesake)), [a.0, b.0]))
                        .filter(|it| it.0 >= MIN_SIMILARITY),
                );
            }
        }
        scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        self.take(scored.into_iter().map(|it| it.1));
    }

    /// Moves these index pairs to `paired`, skipping any whose old or new function is already
    /// taken.
    fn take(&mut self, pairs: impl IntoIterator<Item = [usize; 2]>) {
        let [mut old, mut new] = std::mem::take(&mut self.unpaired)
            .map(|all| all.into_iter().map(Some).collect::<Vec<_>>());
        for [a, b] in pairs {
            if let Some(pair) = old[a].zip(new[b]) {
                self.paired.push(pair.into());
                (old[a], new[b]) = (None, None);
            }
        }
        self.unpaired = [old, new].map(|it| it.into_iter().flatten().collect());
    }
}

/// How much of the function changed. `None` if it only moved, or if only a nested function changed.
fn extent([old, new]: &[Version<'_>; 2]) -> Option<Extent> {
    let is_same = |reading| old.whole(reading) == new.whole(reading);
    if old.own(Reading::Exact) == new.own(Reading::Exact) {
        None
    } else if !is_same(Reading::CodeAlone) {
        (old.own(Reading::CodeAlone) != new.own(Reading::CodeAlone)).then_some(Extent::Code)
    } else {
        Some(if is_same(Reading::WithoutSpacing) { Extent::WhiteSpace } else { Extent::Comments })
    }
}

/// The added, removed and modified functions, ordered by file and then by position.
pub fn changed_functions(files: &[[Parsed; 2]]) -> Vec<Pair<'_>> {
    let mut pairing = Pairing::of(files);
    pairing.join_by(|it| Some((it.file, &it.function.name, it.own(Reading::Exact))));
    pairing.join_by(|it| Some((it.file, &it.function.name, it.signature())));
    pairing.join_alike();
    pairing.join_by(|it| it.is_named().then_some((it.file, &it.function.name)));
    pairing.join_by(|it| {
        it.is_named().then(|| (&it.function.name, it.function.is_test, it.signature()))
    });

    let Pairing { unpaired: [removed, added], paired } = pairing;
    let changed =
        paired.iter().filter_map(|it| Some(Pair { sides: it.map(Some), extent: extent(it)? }));
    let alone = removed
        .into_iter()
        .map(|it| [Some(it), None])
        .chain(added.into_iter().map(|it| [None, Some(it)]));
    let mut pairs: Vec<_> =
        changed.chain(alone.map(|sides| Pair { sides, extent: Extent::Code })).collect();
    pairs
        .sort_by_key(|it| it.sides[1].or(it.sides[0]).map(|it| (it.file, it.function.bytes.start)));
    pairs
}

/// The named functions that are the same, byte for byte, before and after.
pub fn untouched_functions(files: &[[Parsed; 2]]) -> Vec<Pair<'_>> {
    let mut pairing = Pairing::of(files);
    pairing.join_by(|it| {
        it.is_named().then(|| (it.file, &it.function.name, it.whole(Reading::Exact)))
    });
    pairing
        .paired
        .iter()
        .map(|it| Pair { sides: it.map(Some), extent: Extent::Untouched })
        .collect()
}

/// Each function in a file of source: its lines, counted from 0, and its qualified name if it has
/// one. A huge file gives none.
pub fn function_lines(path: &str, text: &[u8]) -> Vec<(Range<u32>, Option<String>)> {
    let is_read = FileKind::of(path) == FileKind::Source && text.len() <= 1 << 20;
    let parsed = is_read.then(|| parse_both(path, [text.into(), Vec::new()])).flatten();
    let entry = |Function { lines: [first, last], name, .. }: &Function| {
        (*first as u32 - 1..*last as u32, (!name.ends_with(ANONYMOUS)).then(|| name.clone()))
    };
    parsed.iter().flat_map(|it| &it[0].functions).map(entry).collect()
}
