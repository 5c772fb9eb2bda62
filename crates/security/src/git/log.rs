//! A whole history in memory, for questions such as which commits lie between two releases.

use std::collections::BinaryHeap;
use std::sync::OnceLock;

use foldhash::HashMap;

use super::commit::Commit;
use super::graph::{Graph, Number};
use super::objects::{Id, Objects};
use super::revisions::Tips;
use oraclebuild_core::error::Result;

pub struct Log {
    graph: Graph,
    seconds: Vec<i64>,
    /// Whether the commit could be read, and is one of those that the tips select.
    is_listed: Vec<bool>,
    /// The listed commits, by id.
    by_id: OnceLock<Vec<Number>>,
}

impl Log {
    /// Calls `visit` with each commit that can be read, by ascending number.
    pub fn read(
        objects: &mut Objects,
        tips: &Tips,
        mut visit: impl FnMut(Number, &Commit) -> Result<()>,
    ) -> Result<Self> {
        let (mut graph, mut seconds, mut is_listed) = (Graph::default(), Vec::new(), Vec::new());
        let [_, excluded] = [&tips.included, &tips.excluded].map(|tips| {
            let commits = tips.iter().filter_map(|tip| objects.peel(*tip).ok()?);
            commits.filter_map(|id| graph.number(id)).collect::<Vec<_>>()
        });
        while let Some(id) = graph.next_unread() {
            let commit = objects.commit(&id).ok();
            commit.as_ref().map_or(Ok(()), |it| visit(seconds.len() as Number, it))?;
            let time = commit.as_ref().map(|it| it.seconds().unwrap_or_default());
            graph.record(commit.as_ref().map_or(&[], |it| &it.parents), time);
            seconds.push(time.unwrap_or_default());
            is_listed.push(commit.is_some());
        }
        graph.settle();
        is_listed.iter_mut().zip(graph.reach(excluded)).for_each(|(it, is_out)| *it &= !is_out);
        Ok(Self { graph, seconds, is_listed, by_id: OnceLock::new() })
    }

    pub fn count(&self) -> usize {
        self.seconds.len()
    }

    pub fn id(&self, commit: Number) -> Id {
        self.graph.id(commit)
    }

    pub fn find(&self, id: &Id) -> Option<Number> {
        self.graph.find(id)
    }

    /// The commit that a tag leads to.
    pub fn tagged(&self, tag: Id, objects: &mut Objects) -> Option<Number> {
        self.find(&tag).or_else(|| self.find(&objects.peel(tag).ok()??))
    }

    /// The commit whose id starts with these digits, if there is only one.
    pub fn starting_with(&self, digits: &str) -> Option<Number> {
        let prefix = gix_hash::Prefix::from_hex(digits).ok()?;
        let by_id = self.by_id.get_or_init(|| {
            let mut all: Vec<Number> = self.listed().collect();
            all.sort_by_cached_key(|it| self.id(*it));
            all
        });
        let order = |it: &Number| prefix.cmp_oid(&self.id(*it));
        let after = by_id[by_id.partition_point(|it| order(it).is_gt())..].iter().copied();
        let mut found = after.take_while(|it| order(it).is_eq());
        found.next().filter(|_| found.next().is_none())
    }

    pub fn parents(&self, commit: Number) -> &[Number] {
        self.graph.parents(commit)
    }

    /// The committer's date.
    pub fn seconds(&self, commit: Number) -> i64 {
        self.seconds[commit as usize]
    }

    pub fn is_listed(&self, commit: Number) -> bool {
        self.is_listed[commit as usize]
    }

    /// The listed commits, by date.
    pub fn listed(&self) -> impl Iterator<Item = Number> {
        self.graph.in_order().filter(|it| self.is_listed(*it))
    }

    /// The commits that `ends` reach and `starts` do not, descendants first, up to `limit`.
    pub fn between(&self, starts: &[Number], ends: &[Number], limit: usize) -> Vec<Number> {
        let (mut found, mut open, mut new_in_open) = (Vec::new(), BinaryHeap::new(), 0_usize);
        let mut is_old = HashMap::<Number, bool>::default();
        let mut met: Vec<_> =
            starts.iter().map(|it| (*it, true)).chain(ends.iter().map(|it| (*it, false))).collect();
        while found.len() < limit {
            for (commit, from_old) in met.drain(..) {
                match is_old.get_mut(&commit) {
                    Some(known) => {
                        new_in_open -= usize::from(from_old && !std::mem::replace(known, true))
                    }
                    None => {
                        is_old.insert(commit, from_old);
                        open.push((self.graph.level(commit), commit));
                        new_in_open += usize::from(!from_old);
                    }
                }
            }
            // The search goes down by level, so a commit's mark is final by the time it is taken.
            let Some((_, commit)) = open.pop().filter(|_| new_in_open > 0) else { break };
            if !is_old[&commit] {
                new_in_open -= 1;
                found.push(commit);
            }
            met.extend(self.parents(commit).iter().map(|it| (*it, is_old[&commit])));
        }
        found
    }

    /// Whether each commit is one of `tips` or an ancestor of one.
    pub fn ancestors(&self, tips: Vec<Number>) -> Vec<bool> {
        self.graph.reach(tips)
    }

    /// Whether each commit is one of `origins` or descends from one.
    pub fn descendants(&self, origins: &[Number]) -> Vec<bool> {
        let (mut reached, mut by_level) = (vec![false; self.count()], vec![0; self.count()]);
        (0..self.count() as Number)
            .for_each(|it| by_level[self.graph.level(it).saturating_sub(1) as usize] = it);
        origins.iter().for_each(|it| reached[*it as usize] = true);
        for commit in by_level {
            reached[commit as usize] |= self.parents(commit).iter().any(|it| reached[*it as usize]);
        }
        reached
    }
}
