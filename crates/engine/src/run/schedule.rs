//! Decides which nodes may start. It is a state machine with no threads of its own.
//!
//! A node is ready once all that it needs is built. Anything that could stop the run goes before
//! what is costly, so a mistake is found before money is spent on it.

use std::collections::BTreeSet;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::has_path_connecting;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed, Walker};

use oraclebuild_core::table::Digest;

/// What the schedule knows of a node.
#[derive(Clone, Default)]
pub(super) struct Step {
    /// The positions of the nodes that it needs.
    pub needs: Vec<usize>,
    /// Whether it buys answers or runs a program.
    pub is_costly: bool,
    /// Whether it keeps this machine busy. A paid node mostly waits for a server.
    pub computes: bool,
    pub is_check: bool,
    pub resources: Vec<Resource>,
}

/// Something that only one node may use at a time.
#[derive(Clone, PartialEq)]
pub(super) enum Resource {
    /// A paid node's topic, or the key of a node that runs a program. Two nodes with the same one
    /// could buy an answer twice, or store two different results under one key.
    Topic(Digest),
    /// One node's reservations could make a budget look spent to another.
    Budget,
    /// Clones, downloads, sandboxes and workers, which nodes share.
    Outside,
}

pub(super) struct Schedule {
    /// An edge leads from a node to each node that needs it.
    graph: DiGraph<Step, ()>,
    /// For each node, how many of those that it needs are not built.
    unmet: Vec<usize>,
    ready: BTreeSet<usize>,
    running: BTreeSet<usize>,
    /// For each check that is still to run, the costly nodes that it needs and that are not built.
    checks: Vec<(usize, BTreeSet<usize>)>,
    first_failure: Option<usize>,
    max_computing: usize,
}

impl Schedule {
    pub fn new(steps: Vec<Step>, max_computing: usize) -> Self {
        let mut graph = DiGraph::new();
        let nodes: Vec<NodeIndex> = steps.iter().map(|it| graph.add_node(it.clone())).collect();
        for (step, node) in steps.iter().zip(&nodes) {
            graph.extend_with_edges(step.needs.iter().map(|it| (nodes[*it], *node)));
        }
        let costly_before = |node: NodeIndex| {
            let ancestors = Dfs::new(Reversed(&graph), node).iter(Reversed(&graph));
            ancestors.filter(|it| graph[*it].is_costly).map(NodeIndex::index).collect()
        };
        let checks = nodes
            .iter()
            .filter(|it| graph[**it].is_check)
            .map(|it| (it.index(), costly_before(*it)))
            .collect();
        let unmet: Vec<usize> =
            nodes.iter().map(|it| graph.neighbors_directed(*it, Incoming).count()).collect();
        let ready = (0..unmet.len()).filter(|it| unmet[*it] == 0).collect();
        Self {
            graph,
            unmet,
            ready,
            running: BTreeSet::new(),
            checks,
            first_failure: None,
            max_computing,
        }
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    /// The first ready node that may start now. It counts as running from here on.
    pub fn start_next(&mut self) -> Option<usize> {
        let next = self.ready.iter().copied().find(|it| self.may_start(*it))?;
        self.ready.remove(&next);
        self.running.insert(next);
        Some(next)
    }

    pub fn finish(&mut self, node: usize) {
        self.running.remove(&node);
        self.checks.retain(|it| it.0 != node);
        self.checks.iter_mut().for_each(|it| _ = it.1.remove(&node));
        for reader in self.graph.neighbors_directed(NodeIndex::new(node), Outgoing) {
            self.unmet[reader.index()] -= 1;
            self.ready.extend((self.unmet[reader.index()] == 0).then_some(reader.index()));
        }
    }

    /// Leaves a node, and all that needs it, for a later run.
    pub fn hold(&mut self, node: usize) {
        self.running.remove(&node);
        self.ready.remove(&node);
        self.unmet[node] = usize::MAX;
        let needs_it = |check: usize| {
            has_path_connecting(&self.graph, NodeIndex::new(node), NodeIndex::new(check), None)
        };
        self.checks.retain(|it| !needs_it(it.0));
    }

    /// After a failure, only the free nodes that come before it still start. One of them may fail
    /// too, and the run then reports the same error however the threads were timed.
    pub fn fail(&mut self, node: usize) {
        self.running.remove(&node);
        self.first_failure = Some(self.first_failure.map_or(node, |it| it.min(node)));
    }

    fn step(&self, node: usize) -> &Step {
        &self.graph[NodeIndex::new(node)]
    }

    fn may_start(&self, node: usize) -> bool {
        let (step, running) = (self.step(node), || self.running.iter().map(|it| self.step(*it)));
        let has_room =
            !step.computes || running().filter(|it| it.computes).count() < self.max_computing;
        let has_resources =
            running().flat_map(|it| &it.resources).all(|it| !step.resources.contains(it));
        let is_due = match self.first_failure {
            Some(failed) => !step.is_costly && node < failed,
            None => !step.is_costly || self.may_spend_on(node),
        };
        has_room && has_resources && is_due
    }

    /// A costly node waits for all free work. It also waits unless it leads to one of the checks
    /// that need the fewest costly nodes.
    fn may_spend_on(&self, node: usize) -> bool {
        let has_free_work =
            self.ready.iter().chain(&self.running).any(|it| !self.step(*it).is_costly);
        let needs = || self.checks.iter().map(|it| &it.1).filter(|it| !it.is_empty());
        let fewest = needs().map(BTreeSet::len).min();
        !has_free_work
            && (fewest.is_none()
                || needs().any(|it| Some(it.len()) == fewest && it.contains(&node)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free(needs: &[usize]) -> Step {
        Step { needs: needs.into(), computes: true, ..Step::default() }
    }

    fn paid(needs: &[usize], resources: &[Resource]) -> Step {
        Step {
            needs: needs.into(),
            is_costly: true,
            resources: resources.into(),
            ..Step::default()
        }
    }

    fn check(needs: &[usize]) -> Step {
        Step { is_check: true, ..free(needs) }
    }

    fn start_all(schedule: &mut Schedule) -> Vec<usize> {
        std::iter::from_fn(|| schedule.start_next()).collect()
    }

    /// The nodes that run together, if all that started finish before more start.
    fn waves(mut schedule: Schedule) -> Vec<Vec<usize>> {
        let wave = || {
            let started = start_all(&mut schedule);
            started.iter().for_each(|it| schedule.finish(*it));
            Some(started).filter(|it| !it.is_empty())
        };
        std::iter::from_fn(wave).collect()
    }

    #[test]
    fn paid_nodes_overlap_after_the_free_ones_even_on_one_thread() {
        let steps = vec![free(&[]), paid(&[0], &[]), paid(&[0], &[]), free(&[0]), free(&[0])];
        assert_eq!(waves(Schedule::new(steps.clone(), 1)), [&[0][..], &[3], &[4], &[1, 2]]);
        assert_eq!(waves(Schedule::new(steps, 2)), [&[0][..], &[3, 4], &[1, 2]]);
    }

    #[test]
    fn nodes_that_share_a_resource_take_turns() {
        let [a, b] = ["a", "b"].map(|it| [Resource::Topic(Digest::of(it))]);
        let steps = vec![paid(&[], &a), paid(&[], &a), paid(&[], &b)];
        assert_eq!(waves(Schedule::new(steps, 2)), [&[0, 2][..], &[1]]);
    }

    #[test]
    fn a_check_is_reached_before_anything_that_it_does_not_need_is_bought() {
        let steps = vec![paid(&[], &[]), paid(&[], &[]), check(&[1])];
        assert_eq!(waves(Schedule::new(steps.clone(), 2)), [[1], [2], [0]]);

        let mut schedule = Schedule::new(steps, 2);
        schedule.hold(1);
        assert_eq!(waves(schedule), [[0]], "a check that must wait holds nothing up");
    }

    #[test]
    fn after_a_failure_only_earlier_free_nodes_start() {
        let steps = vec![free(&[]), paid(&[], &[]), free(&[0]), free(&[]), free(&[0])];
        let mut schedule = Schedule::new(steps, 2);
        assert_eq!(start_all(&mut schedule), [0, 3]);
        schedule.fail(3);
        schedule.finish(0);
        assert_eq!(waves(schedule), [[2]]);
    }

    #[test]
    fn every_node_of_a_random_graph_runs_once_after_what_it_needs() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let step = |at: usize| {
                let needs: Vec<usize> = (0..at).filter(|_| random.u8(..4) == 0).collect();
                [free(&needs), check(&needs), paid(&needs, &[]), paid(&needs, &[Resource::Budget])]
                    [random.usize(..4)]
                .clone()
            };
            let steps: Vec<Step> = (0..12).map(step).collect();
            let mut schedule = Schedule::new(steps.clone(), random.usize(1..4));
            let (mut running, mut done) = (start_all(&mut schedule), Vec::new());
            while !running.is_empty() {
                assert!(
                    running.iter().flat_map(|it| &steps[*it].needs).all(|it| done.contains(it))
                );
                done.push(running.swap_remove(random.usize(..running.len())));
                schedule.finish(done[done.len() - 1]);
                running.extend(start_all(&mut schedule));
            }
            done.sort_unstable();
            assert_eq!(done, Vec::from_iter(0..12), "seed {seed}");
        }
    }
}
