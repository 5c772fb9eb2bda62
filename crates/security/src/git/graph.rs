//! The commit graph in flat arrays. It only grows, and is cached so that a refresh reads only new
//! commits.

use foldhash::HashMap;
use std::collections::BinaryHeap;

use super::objects::Id;
use oraclebuild_core::table::{Decoder, Encoder};

/// A commit's position in the graph.
pub type Number = u32;

/// The date of a commit that could not be read.
const UNREADABLE: i64 = i64::MIN;

#[derive(Default)]
pub struct Graph {
    /// The bytes of every id, each `id_length` long.
    ids: Vec<u8>,
    id_length: usize,
    /// The commits that came from the cache, in the order of their ids.
    by_id: Vec<Number>,
    /// The commits that were added since.
    added: HashMap<Id, Number>,
    /// Each commit's parents end at `parent_ends[commit]`, and start where the previous one's end.
    parents: Vec<Number>,
    parent_ends: Vec<u32>,
    seconds: Vec<i64>,
    /// A commit's level is above its parents', and otherwise follows the dates. Dates alone are not
    /// enough, as clocks can be wrong.
    levels: Vec<u32>,
    /// The commits by date, then id.
    order: Vec<Number>,
    /// What each merge that has been searched brings. It is `None` for a merge that brings too
    /// many.
    pub(super) brought: HashMap<Number, Option<Box<[Number]>>>,
    cached_merges: usize,
}

impl Graph {
    pub(super) fn len(&self) -> usize {
        self.ids.len().checked_div(self.id_length).unwrap_or_default()
    }

    fn id_bytes(&self, commit: Number) -> &[u8] {
        &self.ids[commit as usize * self.id_length..][..self.id_length]
    }

    pub(super) fn id(&self, commit: Number) -> Id {
        Id::from_bytes_or_panic(self.id_bytes(commit))
    }

    pub(super) fn parents(&self, commit: Number) -> &[Number] {
        let start = commit.checked_sub(1).map_or(0, |it| self.parent_ends[it as usize]);
        &self.parents[start as usize..self.parent_ends[commit as usize] as usize]
    }

    pub(super) fn level(&self, commit: Number) -> u32 {
        self.levels[commit as usize]
    }

    /// The commits that could be read, by date and then id.
    pub(super) fn in_order(&self) -> impl Iterator<Item = Number> {
        self.order.iter().copied().filter(|it| self.seconds[*it as usize] != UNREADABLE)
    }

    fn cached(&self, id: &Id) -> Option<Number> {
        let at = self.by_id.binary_search_by(|it| self.id_bytes(*it).cmp(id.as_bytes()));
        at.ok().map(|it| self.by_id[it])
    }

    pub(super) fn find(&self, id: &Id) -> Option<Number> {
        self.cached(id).or_else(|| self.added.get(id).copied())
    }

    /// The commit's number. A new commit gets the next one, and waits to be read. An id of another
    /// hash than the repository's gets none.
    pub(super) fn number(&mut self, id: Id) -> Option<Number> {
        if self.ids.is_empty() {
            self.id_length = id.as_bytes().len();
        }
        if let Some(known) = self.cached(&id) {
            return Some(known);
        }
        let next = self.len() as Number;
        let add = || {
            self.ids.extend_from_slice(id.as_bytes());
            next
        };
        (id.as_bytes().len() == self.id_length).then(|| *self.added.entry(id).or_insert_with(add))
    }

    /// The next commit that has a number and has not been read.
    pub(super) fn next_unread(&self) -> Option<Id> {
        (self.seconds.len() < self.len()).then(|| self.id(self.seconds.len() as Number))
    }

    /// Records what `next_unread` holds. `seconds` is `None` if it could not be read.
    pub(super) fn record(&mut self, parents: &[Id], seconds: Option<i64>) {
        for parent in parents {
            let number = self.number(*parent);
            self.parents.extend(number);
        }
        self.parent_ends.push(self.parents.len() as u32);
        self.seconds.push(seconds.map_or(UNREADABLE, |it| it.max(UNREADABLE + 1)));
    }

    /// Gives the new commits their levels and their places in the order. All must have been read.
    pub(super) fn settle(&mut self) {
        let (known, count) = (self.levels.len(), self.len());
        // No known commit has a new parent, so the new ones can all go above the known ones.
        let new_parents = |commit: Number| {
            self.parents(commit).iter().copied().filter(|it| *it as usize >= known)
        };
        let (new, mut children) = (known as Number..count as Number, vec![0_u32; count - known]);
        new.clone().flat_map(new_parents).for_each(|it| children[it as usize - known] += 1);
        let entry = |commit: Number| (self.seconds[commit as usize], commit);
        let mut open: BinaryHeap<_> =
            new.clone().filter(|it| children[*it as usize - known] == 0).map(entry).collect();
        let (mut levels, mut level) = (vec![0; count - known], count as u32);
        while let Some((_, commit)) = open.pop() {
            (levels[commit as usize - known], level) = (level, level - 1);
            for parent in new_parents(commit) {
                children[parent as usize - known] -= 1;
                open.extend((children[parent as usize - known] == 0).then(|| entry(parent)));
            }
        }
        self.levels.extend(levels);

        let mut order = std::mem::take(&mut self.order);
        order.extend(new);
        // This sort is quick on a list that is sorted but for its end.
        order.sort_by(|a, b| {
            self.seconds[*a as usize]
                .cmp(&self.seconds[*b as usize])
                .then_with(|| self.id_bytes(*a).cmp(self.id_bytes(*b)))
        });
        self.order = order;
    }

    /// Whether each commit is one of `tips` or an ancestor of one.
    pub(super) fn reach(&self, mut tips: Vec<Number>) -> Vec<bool> {
        let mut reached = vec![false; self.len()];
        while let Some(commit) = tips.pop() {
            if !std::mem::replace(&mut reached[commit as usize], true) {
                tips.extend(self.parents(commit));
            }
        }
        reached
    }

    /// Writing the whole graph costs more than reading a few new commits again next time.
    pub fn is_worth_caching(&self) -> bool {
        (self.added.len() + self.brought.len() - self.cached_merges) * 128 > self.len()
    }

    /// Only for a graph whose commits could all be read.
    pub fn encode(&self) -> Vec<u8> {
        let mut by_id: Vec<Number> = (0..self.len() as Number).collect();
        by_id.sort_unstable_by_key(|it| self.id_bytes(*it));
        let mut out = Encoder::default();
        out.count(self.id_length).bytes(&self.ids);
        for numbers in [&by_id, &self.parents, &self.parent_ends, &self.order, &self.levels] {
            out.bytes(Vec::from_iter(numbers.iter().flat_map(|it| it.to_le_bytes())));
        }
        out.bytes(Vec::from_iter(self.seconds.iter().flat_map(|it| it.to_le_bytes())));
        out.count(self.brought.len());
        for (merge, brought) in &self.brought {
            out.count(*merge as usize).count(brought.as_ref().map_or(0, |it| it.len() + 1));
            brought.iter().flatten().for_each(|it| _ = out.count(*it as usize));
        }
        out.0
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        fn array<const N: usize, T>(
            bytes: &mut Decoder<'_>,
            read: fn([u8; N]) -> T,
        ) -> Option<Vec<T>> {
            Some(bytes.bytes()?.as_chunks().0.iter().map(|it| read(*it)).collect())
        }
        let bytes = &mut Decoder(bytes);
        let mut graph = Self {
            id_length: bytes.count()?,
            ids: bytes.bytes()?.into(),
            by_id: array(bytes, u32::from_le_bytes)?,
            parents: array(bytes, u32::from_le_bytes)?,
            parent_ends: array(bytes, u32::from_le_bytes)?,
            order: array(bytes, u32::from_le_bytes)?,
            levels: array(bytes, u32::from_le_bytes)?,
            seconds: array(bytes, i64::from_le_bytes)?,
            cached_merges: bytes.count()?,
            ..Self::default()
        };
        graph.brought.reserve(graph.cached_merges + graph.cached_merges / 8);
        for _ in 0..graph.cached_merges {
            let (merge, count) = (bytes.count()?, bytes.count()?);
            let brought =
                (1..count).map(|_| Some(bytes.count()? as Number)).collect::<Option<_>>()?;
            graph.brought.insert(merge as Number, (count > 0).then_some(brought));
        }
        Some(graph)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds the ancestors of `tip`, given each commit's date and parents.
    fn grow(graph: &mut Graph, tip: u8, commits: &[(i64, &[u8])]) {
        let id = |at: u8| Id::from_bytes_or_panic(&[at; 20]);
        graph.number(id(tip));
        while let Some(next) = graph.next_unread() {
            let (seconds, parents) = commits[next.as_bytes()[0] as usize];
            graph.record(&Vec::from_iter(parents.iter().map(|it| id(*it))), Some(seconds));
        }
        graph.settle();
    }

    #[test]
    fn a_cached_graph_grows_and_a_future_date_does_not_lift_its_descendants() {
        let commits: [(i64, &[u8]); 6] =
            [(1, &[]), (999, &[0]), (3, &[1]), (4, &[0]), (5, &[2, 3]), (2, &[4])];
        let mut graph = Graph::default();
        grow(&mut graph, 4, &commits);
        let mut graph = Graph::decode(&graph.encode()).unwrap();
        grow(&mut graph, 5, &commits);
        let name = |commit: Number| graph.id(commit).as_bytes()[0];
        assert_eq!(Vec::from_iter(graph.in_order().map(name)), [0, 5, 2, 3, 4, 1]);
        let mut by_level = Vec::from_iter(graph.in_order());
        by_level.sort_by_key(|it| graph.level(*it));
        assert_eq!(Vec::from_iter(by_level.into_iter().map(name)), [0, 1, 2, 3, 4, 5]);
    }
}
