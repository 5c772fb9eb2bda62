//! The commit graph: every commit in order of time, and what each merge brings.

use std::collections::{BinaryHeap, HashMap};

use super::objects::{Fault, Id, Objects};
use super::revisions::Tips;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Decoder, Encoder};

pub struct Visited {
    pub id: Id,
    /// What a merge adds to its first parent, or `None` if that is more than the limit.
    pub brings: Option<Vec<Id>>,
}

pub struct History {
    /// By committer date, then id.
    pub commits: Vec<Visited>,
    /// Why the walk ended early here and there.
    pub gaps: Vec<Fault>,
}

#[derive(Default)]
pub struct Graph {
    ids: Vec<Id>,
    numbers: HashMap<Id, usize>,
    parents: Vec<Vec<usize>>,
    /// `None` for a commit that could not be read.
    seconds: Vec<Option<i64>>,
}

impl Graph {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Encoder::default();
        out.count(self.ids.len());
        for ((id, parents), seconds) in self.ids.iter().zip(&self.parents).zip(&self.seconds) {
            out.bytes(id.as_bytes())
                .count(seconds.unwrap_or_default() as usize)
                .count(parents.len());
            parents.iter().for_each(|it| _ = out.count(*it));
        }
        out.0
    }

    /// For a graph in which every commit could be read.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut graph = Self::default();
        Decoder(bytes).many::<_, ()>(|it| {
            graph.number(Id::try_from(it.bytes()?).ok()?);
            graph.seconds.push(Some(it.count()? as i64));
            it.many(Decoder::count).map(|parents| graph.parents.push(parents))
        })?;
        Some(graph)
    }

    /// Reads the commits that it lacks. `go_on` is asked now and then, and ends the walk by failing.
    pub fn walk(
        &mut self,
        objects: &mut Objects,
        tips: &Tips,
        max_brought: usize,
        go_on: impl Fn() -> Result<()>,
    ) -> Result<History> {
        let (graph, mut gaps) = (self, Vec::new());
        let [included, excluded] = [&tips.included, &tips.excluded].map(|tips| {
            let commits = tips
                .iter()
                .filter_map(|tip| objects.peel(*tip).map_err(|fault| gaps.push(fault)).ok()?);
            commits.map(|id| graph.number(id)).collect::<Vec<_>>()
        });
        while let Some(&id) = graph.ids.get(graph.parents.len()) {
            go_on()?;
            let commit = objects.commit(&id).map_err(|fault| gaps.push(fault)).ok();
            let parents = commit
                .iter()
                .flat_map(|it| &it.parents)
                .map(|parent| graph.number(*parent))
                .collect();
            graph.parents.push(parents);
            graph.seconds.push(commit.map(|it| it.seconds().unwrap_or_default()));
        }

        let (included, excluded) = (graph.reach(included), graph.reach(excluded));
        let is_wanted = |&at: &usize| included[at] && !excluded[at] && graph.seconds[at].is_some();
        let mut order: Vec<usize> = (0..graph.ids.len()).filter(is_wanted).collect();
        order.sort_by_key(|&at| (graph.seconds[at], graph.ids[at]));
        let mut merges = Merges {
            levels: graph.levels(),
            marks: vec![(usize::MAX, false); graph.ids.len()],
            graph,
        };
        let visit = |at: usize| {
            go_on()
                .map(|()| Visited { id: graph.ids[at], brings: merges.brought_by(at, max_brought) })
        };
        Ok(History { commits: order.into_iter().map(visit).collect::<Result<_>>()?, gaps })
    }
    fn number(&mut self, id: Id) -> usize {
        *self.numbers.entry(id).or_insert_with(|| {
            self.ids.push(id);
            self.ids.len() - 1
        })
    }

    fn reach(&self, mut open: Vec<usize>) -> Vec<bool> {
        let mut reached = vec![false; self.ids.len()];
        while let Some(at) = open.pop() {
            if !std::mem::replace(&mut reached[at], true) {
                open.extend(&self.parents[at]);
            }
        }
        reached
    }

    /// A level for each commit that is above those of its parents. Dates cannot serve: clocks lie.
    fn levels(&self) -> Vec<usize> {
        let mut children = vec![0; self.ids.len()];
        self.parents.iter().flatten().for_each(|&parent| children[parent] += 1);
        let entry = |at: usize| (self.seconds[at], at);
        let mut open: BinaryHeap<_> =
            (0..children.len()).filter(|&at| children[at] == 0).map(entry).collect();
        let (mut levels, mut level) = (vec![0; children.len()], children.len());
        while let Some((_, at)) = open.pop() {
            (levels[at], level) = (level, level - 1);
            for &parent in &self.parents[at] {
                children[parent] -= 1;
                open.extend((children[parent] == 0).then(|| entry(parent)));
            }
        }
        levels
    }
}

struct Merges<'a> {
    graph: &'a Graph,
    levels: Vec<usize>,
    /// The merge whose search last met each commit, and whether its first parent reaches it.
    marks: Vec<(usize, bool)>,
}

impl Merges<'_> {
    fn brought_by(&mut self, merge: usize, limit: usize) -> Option<Vec<Id>> {
        let graph = self.graph;
        let mut brought = Vec::new();
        let [first, others @ ..] = &graph.parents[merge][..] else { return Some(brought) };
        let (mut open, mut new_in_open) = (BinaryHeap::new(), 0_usize);
        let mut met: Vec<(usize, bool)> =
            [(*first, true)].into_iter().chain(others.iter().map(|&it| (it, false))).collect();
        loop {
            for (at, is_old) in met.drain(..) {
                if self.marks[at].0 != merge {
                    self.marks[at] = (merge, is_old);
                    open.push((self.levels[at], at));
                    new_in_open += usize::from(!is_old);
                } else if is_old && !std::mem::replace(&mut self.marks[at].1, true) {
                    new_in_open = new_in_open.saturating_sub(1);
                }
            }
            // Going down by level, a commit's mark is final when it is taken.
            let Some((_, at)) = open.pop().filter(|_| new_in_open > 0) else { break };
            let is_old = self.marks[at].1;
            if !is_old {
                new_in_open -= 1;
                brought.push(graph.ids[at]);
            }
            if brought.len() > limit {
                return None;
            }
            met.extend(graph.parents[at].iter().map(|&parent| (parent, is_old)));
        }
        brought.sort();
        Some(brought)
    }
}
