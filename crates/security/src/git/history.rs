//! Lists every commit in order of time, with the commits that each merge brings.

use std::collections::BinaryHeap;

use super::graph::{Graph, Number};
use super::objects::{Fault, Id, Objects};
use super::revisions::Tips;
use oraclebuild_core::error::Result;

pub struct Visited {
    pub id: Id,
    /// The commits that a merge adds to its first parent, or `None` if there are more than the
    /// limit.
    pub brings: Option<Box<[Id]>>,
}

pub struct History {
    /// By committer date, then id.
    pub commits: Vec<Visited>,
    /// The commits that could not be read. The history lacks their ancestors.
    pub gaps: Vec<Fault>,
}

impl History {
    /// Adds the commits that `graph` lacks to it. A graph must always be given the same
    /// `max_brought`. `go_on` is called now and then, and ends the walk by failing.
    pub fn walk(
        graph: &mut Graph,
        objects: &mut Objects,
        tips: &Tips,
        max_brought: usize,
        go_on: impl Fn() -> Result<()>,
    ) -> Result<Self> {
        let mut gaps = Vec::new();
        let [included, excluded] = [&tips.included, &tips.excluded].map(|tips| {
            let commits = tips
                .iter()
                .filter_map(|tip| objects.peel(*tip).map_err(|fault| gaps.push(fault)).ok()?);
            commits.filter_map(|id| graph.number(id)).collect::<Vec<_>>()
        });
        while let Some(id) = graph.next_unread() {
            go_on()?;
            match objects.commit(&id) {
                Ok(commit) => {
                    graph.record(&commit.parents, Some(commit.seconds().unwrap_or_default()))
                }
                Err(fault) => {
                    gaps.push(fault);
                    graph.record(&[], None);
                }
            }
        }
        graph.settle();

        let (included, excluded) = (graph.reach(included), graph.reach(excluded));
        let wanted: Vec<Number> = graph
            .in_order()
            .filter(|it| included[*it as usize] && !excluded[*it as usize])
            .collect();
        let (mut marks, mut commits) =
            (vec![(Number::MAX, false); graph.len()], Vec::with_capacity(wanted.len()));
        for commit in wanted {
            let is_merge = graph.parents(commit).len() > 1;
            if is_merge && !graph.brought.contains_key(&commit) {
                go_on()?;
                let brought = brought_by(graph, commit, max_brought, &mut marks);
                graph.brought.insert(commit, brought);
            }
            let brought = if is_merge { graph.brought[&commit].as_deref() } else { Some(&[][..]) };
            let brings = brought.map(|it| it.iter().map(|it| graph.id(*it)).collect());
            commits.push(Visited { id: graph.id(commit), brings });
        }
        Ok(Self { commits, gaps })
    }
}

/// The commits that a merge reaches and its first parent does not, by id, unless there are more
/// than `limit`. `marks` holds, for each commit, the last merge whose search met it, and whether
/// that merge's first parent reaches it.
fn brought_by(
    graph: &Graph,
    merge: Number,
    limit: usize,
    marks: &mut [(Number, bool)],
) -> Option<Box<[Number]>> {
    let (mut brought, mut open, mut new_in_open) = (Vec::new(), BinaryHeap::new(), 0_usize);
    let mut met: Vec<(Number, bool)> =
        graph.parents(merge).iter().enumerate().map(|(at, it)| (*it, at == 0)).collect();
    loop {
        for (commit, is_old) in met.drain(..) {
            let mark = &mut marks[commit as usize];
            if mark.0 != merge {
                *mark = (merge, is_old);
                open.push((graph.level(commit), commit));
                new_in_open += usize::from(!is_old);
            } else if is_old && !std::mem::replace(&mut mark.1, true) {
                new_in_open = new_in_open.saturating_sub(1);
            }
        }
        // The search goes down by level, so a commit's mark is final by the time it is taken.
        let Some((_, commit)) = open.pop().filter(|_| new_in_open > 0) else { break };
        let is_old = marks[commit as usize].1;
        if !is_old {
            new_in_open -= 1;
            brought.push(commit);
        }
        if brought.len() > limit {
            return None;
        }
        met.extend(graph.parents(commit).iter().map(|&parent| (parent, is_old)));
    }
    brought.sort_by_key(|it| graph.id(*it));
    Some(brought.into())
}
