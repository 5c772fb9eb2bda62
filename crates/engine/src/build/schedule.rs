//! The order in which a run builds its nodes: whatever may stop the run goes before what costs money.

use std::collections::{HashMap, HashSet};

use crate::op::row::Node;

/// Each node comes after all that it needs, as it does in `nodes`.
pub(crate) fn cheapest_first<'a>(nodes: &[&'a Node]) -> Vec<&'a Node> {
    let costs = |node: &Node| node.op.paid().is_some() || !node.op.is_harmless();
    // For each node, the costly ones that it needs, itself included.
    let mut bills: HashMap<&str, HashSet<&str>> = HashMap::new();
    for node in nodes {
        let needed =
            node.shape.needs().into_iter().filter_map(|it| bills.get(it)).flatten().copied();
        let bill = needed.chain(costs(node).then_some(&*node.shape.name)).collect();
        bills.insert(&node.shape.name, bill);
    }
    let (mut left, mut order, mut done) = (nodes.to_vec(), Vec::new(), HashSet::<&str>::new());
    while !left.is_empty() {
        let is_ready = |node: &Node| node.shape.needs().iter().all(|it| done.contains(it));
        let for_nearest_check = || {
            let checks =
                left.iter().filter(|it| it.op.is_check()).map(|it| &bills[&*it.shape.name]);
            let bill = checks.min_by_key(|bill| bill.difference(&done).count())?;
            left.iter().position(|it| bill.contains(&*it.shape.name))
        };
        let free = left.iter().position(|it| !costs(it) && is_ready(it));
        let node = left.remove(free.or_else(for_nearest_check).unwrap_or_default());
        done.insert(&node.shape.name);
        order.push(node);
    }
    order
}
