//! Lines up the two versions of a function, token by token.

use std::collections::HashMap;

use crate::git::changed_lines;
use crate::rules::{At, Code};

pub const BEFORE: usize = 0;
pub const AFTER: usize = 1;

pub struct Alignment<'a> {
    pub sides: [Code<'a>; 2],
    /// For each side, the counterpart of each token that the fix kept.
    kept: [HashMap<At, At>; 2],
    /// Each side's calls, indexes and other operations in order, with the counterpart of each that
    /// the fix kept.
    pub operations: [Vec<(At, Option<At>)>; 2],
}

/// The token that stands for an operation which a rule can point at. `None` for any other node.
fn anchor(code: &Code<'_>, at: At) -> Option<At> {
    let token = |text: &str| {
        let is_own =
            |it: &At| code.ancestors(*it).take(2).any(|it| it == at) && code.text(*it) == text;
        code.within(at).take(200).rfind(is_own)
    };
    match code.assignment(at) {
        Some([target, _]) => token("=").filter(|_| code.is_member(target)),
        None if code.is_allocation(at) || code.is_keyword_call(at) => Some(at + 1),
        None if code.is(at, "macro_invocation") => None,
        None if code.is_index(at) => token("["),
        None => code.call(at).map(|it| it.name),
    }
}

impl<'a> Alignment<'a> {
    pub fn of(sides: [Code<'a>; 2]) -> Self {
        let leaves =
            sides.each_ref().map(|code| Vec::from_iter(code.all().filter(|it| code.is_leaf(*it))));
        let mut numbers = HashMap::new();
        let tokens = [BEFORE, AFTER].map(|side| {
            let number = |at: &At| {
                let next = numbers.len() as u32;
                *numbers.entry(sides[side].text(*at)).or_insert(next)
            };
            Vec::from_iter(leaves[side].iter().map(number))
        });
        let changed = changed_lines([&tokens[BEFORE], &tokens[AFTER]], numbers.len());
        let unchanged = |side: usize| {
            leaves[side].iter().zip(&changed[side]).filter(|it| !it.1).map(|it| *it.0)
        };
        let kept: [HashMap<At, At>; 2] =
            [BEFORE, AFTER].map(|side| unchanged(side).zip(unchanged(1 - side)).collect());
        let by_anchor: [HashMap<At, At>; 2] = sides
            .each_ref()
            .map(|code| code.all().filter_map(|at| Some((anchor(code, at)?, at))).collect());
        let operations = [BEFORE, AFTER].map(|side| {
            let counterpart =
                |anchor: &At| by_anchor[1 - side].get(kept[side].get(anchor)?).copied();
            let mut all = Vec::from_iter(
                by_anchor[side].iter().map(|(anchor, at)| (*at, counterpart(anchor))),
            );
            all.sort_unstable();
            all
        });
        Self { sides, kept, operations }
    }

    pub fn is_touched(&self, side: usize, at: At) -> bool {
        let code = &self.sides[side];
        code.within(at).any(|it| code.is_leaf(it) && !self.kept[side].contains_key(&it))
    }

    /// Where a node that the fix removed would stand in the fixed function.
    pub fn place_after(&self, at: At) -> At {
        (0..=at).rev().find_map(|it| self.kept[BEFORE].get(&it)).copied().unwrap_or_default()
    }
}
