//! `git_backports`: groups each commit with its backports and cherry-picks. The column `group` is
//! the group's first commit. An id in `copied_from` needs at least 7 digits. Two copies of one
//! original are joined even if the history lacks the original.

use foldhash::{HashMap, HashMapExt, HashSet};
use petgraph::unionfind::UnionFind;

use oraclebuild_core::error::{Result, first_chars};
use oraclebuild_core::table::{Column, Encoder, Link, Text, Type, Value};
use oraclebuild_engine::{
    Dependencies, Fingerprint, Input, OVER, Op, OpKind, Outcome, Output, Summaries, Summary,
    TableOp, fingerprint, row_number,
};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "git_backports",
    doc: "Groups each commit with its backports and cherry-picks.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("subject", Takes::Expr, "Commits with the same value are one change."),
        Key::needed(
            "copied_from",
            Takes::Expr,
            "The ids, whole or short, of the commits that it copies.",
        ),
        Key::new("max_rows", Takes::Count, "Ignores a subject that more commits share."),
    ],
    build,
};

/// An id names the commits that start with its first ten digits, and needs at least seven.
const DIGITS: std::ops::RangeInclusive<usize> = 7..=10;

struct Backports {
    subject: Expr,
    copied_from: Expr,
    max_rows: usize,
}

/// What the commits have that can join them, each with the commit's row.
#[derive(Default)]
struct Clues {
    subjects: Vec<(u128, u32)>,
    copied_from: Vec<(Text, u32)>,
    /// The commits that some `copied_from` may name.
    originals: Vec<(Text, u32)>,
}

impl Clues {
    /// For each row, the first row of its group.
    fn firsts(mut self, count: u32, max_rows: usize) -> Vec<u32> {
        let mut sets = UnionFind::<u32>::new(count as usize);
        self.subjects.sort_unstable();
        for rows in self.subjects.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() <= max_rows) {
            rows[1..].iter().for_each(|it| _ = sets.union(rows[0].1, it.1));
        }
        let mut by_start = HashMap::new();
        for (id, row) in &self.copied_from {
            sets.union(*by_start.entry(first_chars(id, *DIGITS.end())).or_insert(*row), *row);
        }
        // Two copies of one original are joined even if it is absent, however short each writes its id.
        for (sha, row) in self.originals.iter().chain(&self.copied_from) {
            let copies = DIGITS.filter_map(|digits| by_start.get(sha.get(..digits)?));
            copies.for_each(|copy| _ = sets.union(*row, *copy));
        }
        let mut first_of_set = vec![u32::MAX; count as usize];
        let first = |row: u32| {
            let first = &mut first_of_set[sets.find_mut(row) as usize];
            *first = row.min(*first);
            *first
        };
        (0..count).map(first).collect()
    }
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare([
        Column::new("group", Type::Text, "The group's first commit.").linking(Link::Peers)
    ])?;
    Ok(Op::Table(Box::new(Backports {
        subject: settings.need_expr("subject")?,
        copied_from: settings.need_expr("copied_from")?,
        max_rows: settings.get("max_rows", Yaml::count)?.unwrap_or(usize::MAX),
    })))
}

impl Backports {
    fn summarize(&self, key: &Text, row: &Row, summary: &mut Encoder) -> Result<(), String> {
        let subject = Some(self.subject.eval(row)?.to_key()).filter(|it| !it.is_empty());
        let subject: Option<Fingerprint> = subject.map(|it| fingerprint(&*it));
        let copied_from = Some(self.copied_from.eval(row)?).filter(Value::is_true);
        summary.bytes(&**key).bytes(subject.as_slice().as_flattened()).value(&copied_from.into());
        Ok(())
    }

    fn clues(summaries: &Summaries<'_>) -> Result<(Clues, u32)> {
        let (mut clues, mut count) = (Clues::default(), 0);
        summaries.each(|at, mut summary| {
            let (row, _) = (row_number(at)?, summary.bytes()?);
            clues
                .subjects
                .extend(summary.fingerprints()?.iter().map(|it| (u128::from_be_bytes(*it), row)));
            clues.copied_from.extend(summary.value()?.items().iter().map(|it| (it.to_key(), row)));
            count = row + 1;
            Ok(())
        })?;
        let start = |id: &[u8]| id.first_chunk::<{ *DIGITS.start() }>().copied();
        let starts: HashSet<_> =
            clues.copied_from.iter().filter_map(|it| start(it.0.as_bytes())).collect();
        summaries.each_where(
            |_| !starts.is_empty(),
            |at, mut summary| {
                if start(summary.clone().bytes()?).is_some_and(|it| starts.contains(&it)) {
                    clues.originals.push((summary.text()?.into(), row_number(at)?));
                }
                Ok(())
            },
        )?;
        Ok((clues, count))
    }
}

impl TableOp for Backports {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let summaries =
            Summaries::new(input, OVER, |key, row, summary| self.summarize(key, row, summary));
        let (clues, count) = Self::clues(&summaries)?;
        let firsts = clues.firsts(count, self.max_rows);
        let mut has_followers = vec![false; firsts.len()];
        (0..)
            .zip(&firsts)
            .filter(|(row, first)| row != *first)
            .for_each(|it| has_followers[*it.1 as usize] = true);
        let (mut names, mut dependencies) =
            (HashMap::<u32, Text>::new(), Dependencies::of(&summaries)?);
        summaries.each(|at, mut summary| {
            match firsts[at] {
                first if first as usize != at => dependencies.add(at, &*names[&first]),
                first if has_followers[at] => _ = names.insert(first, summary.text()?.into()),
                _ => {}
            }
            Ok(())
        })?;
        out.answer(dependencies.stale_shards()?, |at, mut summary: Summary<'_>| {
            let name = names.get(&firsts[at]).map_or_else(|| summary.text(), |it| Ok(it))?;
            Ok(Outcome::Row(vec![name.into()]))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_joins_commits_unless_it_is_a_habit() {
        let subjects = vec![(7, 4), (9, 1), (7, 0), (9, 2), (9, 3)];
        assert_eq!(Clues { subjects, ..Clues::default() }.firsts(5, 2), [0, 1, 2, 3, 0]);
    }

    #[test]
    fn a_cherry_pick_joins_its_original_and_the_other_copies() {
        let with_rows = |ids: &[(&str, u32)]| ids.iter().map(|it| (it.0.into(), it.1)).collect();
        let clues = Clues {
            copied_from: with_rows(&[
                ("abcdef1", 2),
                ("abcdef123456", 3),
                ("abcdef", 4),
                ("9999999", 5),
                ("999999912345", 6),
            ]),
            originals: with_rows(&[("abcdef123456", 1)]),
            ..Clues::default()
        };
        assert_eq!(clues.firsts(7, 20), [0, 1, 1, 1, 4, 5, 5]);
    }
}
