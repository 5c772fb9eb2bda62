//! Finds what a fix did to a function: the calls that it changed, and the guards that it added.

use std::collections::{HashMap, HashSet};

use super::alignment::{AFTER, Alignment, BEFORE};
use super::vocabulary::{is_incidental, is_protective, is_risky};
use crate::rules::{At, Code};

/// A fix with more changed calls or new checks than this in one function is a rewrite.
const MAX_CHANGES: usize = 24;
const MAX_SINKS_OF_A_GUARD: usize = 4;
/// How many operations after a guard are looked at.
const MAX_REACH: usize = 200;
/// How many nodes a call may lie from the one that it replaced.
const MAX_DISTANCE: usize = 80;
const CASTS: &str = "cast_expression";
const POSTFIX_CONDITIONALS: &str = "if_modifier unless_modifier conditional_expression";

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Another function is called.
    Replaced,
    /// The call has more arguments, or fewer.
    Arity,
    /// This part of the old call is now another.
    Argument(At),
    /// This part of the old call now passes through that node of the new one.
    Wrapped { value: At, wrapper: At },
    /// `check`, in the fixed function, now comes first. `value` is a part of the old sink.
    Guarded { check: At, value: Option<At>, is_direct: bool },
}

#[derive(Clone, Copy)]
pub struct Repair {
    pub shape: Shape,
    /// The operation that was unsafe, before and after the fix.
    pub sink: [At; 2],
    /// How unlikely it is to be the point of the fix, from 0.
    pub doubt: u8,
}

pub fn repairs(pair: &Alignment<'_>) -> Vec<Repair> {
    let changed = changed_sinks(pair).into_iter().chain(replaced_calls(pair)).take(MAX_CHANGES);
    let guarded =
        new_checks(pair).into_iter().take(MAX_CHANGES).flat_map(|it| guarded_by(pair, it));
    changed.chain(guarded).collect()
}

fn is_sink(code: &Code<'_>, at: At) -> bool {
    !code.callee(at).is_some_and(is_incidental)
}

fn doubt_of_sink(code: &Code<'_>, at: At) -> u8 {
    match code.callee(at) {
        Some(name) if is_risky(name) => 0,
        None if code.is_index(at) => 1,
        _ => 2,
    }
}

pub fn arguments(code: &Code<'_>, at: At) -> Vec<At> {
    let list = code.call(at).and_then(|it| it.arguments);
    list.into_iter().flat_map(|it| code.named_children(it)).map(|it| code.unwrapped(it)).collect()
}

fn parts(code: &Code<'_>, at: At) -> Vec<At> {
    code.children(at).filter(|it| code.text(*it) != ",").collect()
}

/// The smallest pairs of subtrees in which two versions of an expression differ.
fn differences(pair: &Alignment<'_>, roots: [At; 2]) -> Vec<[At; 2]> {
    let [old, new] = &pair.sides;
    let (mut found, mut open) = (Vec::new(), vec![roots]);
    while let Some([a, b]) = open.pop().filter(|_| found.len() < MAX_SINKS_OF_A_GUARD) {
        if old.tokens(a) == new.tokens(b) {
            continue;
        }
        let (these, those) = (parts(old, a), parts(new, b));
        let is_same_token =
            |(a, b): (&At, &At)| old.nodes[*a].is_named || old.text(*a) == new.text(*b);
        let is_alike = old.nodes[a].kind == new.nodes[b].kind
            && old.callee(a) == new.callee(b)
            && these.len() == those.len()
            && these.iter().zip(&those).all(is_same_token)
            && ([a, b] == roots || wrapper_of(pair, [a, b]).is_none());
        if is_alike && !these.is_empty() {
            open.extend(these.into_iter().zip(those).rev().map(<[At; 2]>::from));
        } else {
            found.push([a, b]);
        }
    }
    found
}

/// The call or cast in the new expression that the whole old one now passes through.
fn wrapper_of(pair: &Alignment<'_>, [a, b]: [At; 2]) -> Option<At> {
    let [old, new] = &pair.sides;
    let (tokens, b) = (old.tokens(a), new.unwrapped(b));
    let inner = new.within(b).take(MAX_REACH).skip(1).find(|it| new.tokens(*it) == tokens)?;
    let wrappers = new.ancestors(inner).take_while(|it| *it >= b);
    let wrappers =
        Vec::from_iter(wrappers.filter(|it| new.call(*it).is_some() || new.is(*it, CASTS)));
    let protective = wrappers.iter().find(|it| new.callee(**it).is_some_and(is_protective));
    protective.or(wrappers.last()).copied()
}

fn doubt_of_wrapper(code: &Code<'_>, wrapper: At) -> Option<u8> {
    match code.callee(wrapper) {
        Some(name) if is_protective(name) => Some(0),
        Some(name) if is_incidental(name) => None,
        _ => Some(2),
    }
}

/// The operations that are still there, but whose operands changed or whose result is now wrapped.
fn changed_sinks(pair: &Alignment<'_>) -> Vec<Repair> {
    let [old, new] = &pair.sides;
    let (mut found, operations) = (Vec::new(), pair.operations(AFTER));
    let added: HashSet<At> = operations.iter().filter(|it| it.1.is_none()).map(|it| it.0).collect();
    for (after, before) in operations.iter().filter_map(|it| Some((it.0, it.1?))) {
        let sink = [before, after];
        let holder =
            new.ancestors(after).take(3).find(|it| new.call(*it).is_some() || new.is(*it, CASTS));
        let is_new = |it: &At| {
            if new.is(*it, CASTS) { pair.is_touched(AFTER, it + 1) } else { added.contains(it) }
        };
        if let Some(wrapper) = holder
            .filter(is_new)
            .filter(|_| is_sink(old, before) && old.assignment(before).is_none())
            && doubt_of_wrapper(new, wrapper).is_some_and(|it| it == 0 || new.is(wrapper, CASTS))
        {
            found.push(Repair { shape: Shape::Wrapped { value: before, wrapper }, sink, doubt: 1 });
        }
        if !is_sink(old, before) || found.len() >= MAX_CHANGES {
            continue;
        }
        let doubt = doubt_of_sink(old, before).max(1);
        if arguments(old, before).len() != arguments(new, after).len() {
            found.push(Repair { shape: Shape::Arity, sink, doubt });
            continue;
        }
        for [a, b] in differences(pair, sink).into_iter().filter(|it| it[0] != before) {
            let value = old.unwrapped(a);
            found.extend(match wrapper_of(pair, [a, b]) {
                Some(wrapper) => doubt_of_wrapper(new, wrapper).map(|doubt| Repair {
                    shape: Shape::Wrapped { value, wrapper },
                    sink,
                    doubt,
                }),
                // A change within a nested call is that call's own.
                None if old
                    .ancestors(a)
                    .find(|it| old.call(*it).is_some())
                    .is_some_and(|it| it > before) =>
                {
                    None
                }
                None if old.call(value).is_some() && new.call(new.unwrapped(b)).is_some() => None,
                None => Some(Repair { shape: Shape::Argument(value), sink, doubt }),
            });
        }
    }
    found
}

/// The calls that gave way to another, which takes some of the same values.
fn replaced_calls(pair: &Alignment<'_>) -> Vec<Repair> {
    let [old, new] = &pair.sides;
    let [gone, added] = [BEFORE, AFTER].map(|side| {
        let code = &pair.sides[side];
        let alone = pair.operations(side).into_iter().filter(|it| it.1.is_none());
        let calls = alone.filter_map(|it| Some((it.0, code.callee(it.0)?)));
        Vec::from_iter(calls.filter(|it| !is_incidental(it.1)).take(MAX_REACH))
    });
    let variables = |code: &Code<'_>, at: At| -> HashSet<String> {
        values_in(code, at).into_iter().map(|it| code.tokens(it).concat()).collect()
    };
    let replacement = |&(before, name): &(At, &str)| {
        let (place, used) = (pair.place_after(before), variables(old, before));
        let near = added.iter().filter(|it| it.1 != name && it.0.abs_diff(place) <= MAX_DISTANCE);
        let scored = near.filter_map(|&(after, name)| {
            let theirs = variables(new, after);
            let shared = used.intersection(&theirs).count();
            (2 * shared >= used.len().max(theirs.len())).then_some((
                shared,
                is_protective(name),
                after,
            ))
        });
        let (_, is_safer, after) =
            scored.max_by_key(|it| (it.0, it.1, usize::MAX - it.2.abs_diff(place)))?;
        let doubt = if is_safer || is_risky(name) { 0 } else { 2 };
        Some(Repair { shape: Shape::Replaced, sink: [before, after], doubt })
    };
    gone.iter().take(MAX_CHANGES).filter_map(replacement).collect()
}

/// The variables and chains of members in an expression, each before its own parts.
fn values_in(code: &Code<'_>, at: At) -> Vec<At> {
    let is_value = |it: &At| {
        let is_read = code.is_member(*it) && !code.has_field(*it, "function")
            || code.is_index(*it)
            || code.call(*it).is_some_and(|it| it.arguments.is_none());
        let is_variable = code.is_local(*it) || code.is(*it, "instance_variable");
        (is_variable || is_read && *it != at)
            && !code.ancestors(*it).take_while(|it| *it >= at).any(|it| code.is_block(it))
    };
    code.within(at).take(MAX_REACH).filter(is_value).collect()
}

pub fn is_in_condition(code: &Code<'_>, at: At) -> bool {
    let mut line =
        std::iter::once(at).chain(code.ancestors(at)).take_while(|it| !code.is_block(*it));
    line.any(|it| code.has_field(it, "condition"))
}

/// The operands of a condition, without their brackets and negations.
fn operands(code: &Code<'_>, condition: At) -> Vec<At> {
    let (mut found, mut open) = (Vec::new(), vec![condition]);
    while let Some(at) = open.pop() {
        let is_bracket =
            code.nodes[at].kind.starts_with("parenthesized") || code.is(at, "condition_clause");
        if is_bracket
            || code.has_token(at, "&& || and or ! not") && !code.is(at, "macro_invocation")
        {
            open.extend(Vec::from_iter(code.named_children(at)).into_iter().rev());
        } else {
            found.push(at);
        }
    }
    found
}

/// The conditions and the calls that the fixed function has more often than the old one.
fn new_checks(pair: &Alignment<'_>) -> Vec<At> {
    let [before, after] = pair.sides.each_ref().map(|code| {
        let of = |at: At| match code.callee(at) {
            _ if code.has_field(at, "condition") => operands(code, at),
            _ if code.is(at, "assert_statement") => {
                code.named_children(at).take(1).flat_map(|it| operands(code, it)).collect()
            }
            Some(name) if !is_incidental(name) && !is_in_condition(code, at) => vec![at],
            _ => Vec::new(),
        };
        Vec::from_iter(code.all().flat_map(of).map(|at| (at, code.tokens(at))))
    });
    let mut gained: HashMap<&[&str], isize> = HashMap::new();
    after.iter().for_each(|it| *gained.entry(&it.1).or_default() += 1);
    before.iter().for_each(|it| *gained.entry(&it.1).or_default() -= 1);
    let kept: HashSet<At> =
        pair.operations(AFTER).into_iter().filter(|it| it.1.is_some()).map(|it| it.0).collect();
    let is_new = |it: &&(At, Vec<&str>)| {
        let is_old_call = kept.contains(&it.0) && !is_in_condition(&pair.sides[AFTER], it.0);
        gained[&*it.1] > 0 && pair.is_touched(AFTER, it.0) && !is_old_call
    };
    after.iter().filter(is_new).map(|it| it.0).collect()
}

/// The values that one assignment ties to those in `checked`, in either direction.
fn related<'a>(code: &Code<'a>, checked: &HashSet<Vec<&'a str>>) -> HashSet<Vec<&'a str>> {
    let mut related = HashSet::new();
    for sides in code.all().filter_map(|it| code.assignment(it)) {
        let values = sides.map(|side| {
            Vec::from_iter(values_in(code, side).into_iter().map(|it| code.tokens(it)))
        });
        for side in
            [0, 1].into_iter().filter(|side| values[*side].iter().any(|it| checked.contains(it)))
        {
            related.extend(values[1 - side].iter().cloned());
        }
    }
    related
}

/// The likeliest operations that a new check protects.
fn guarded_by(pair: &Alignment<'_>, check: At) -> Vec<Repair> {
    let [old, new] = &pair.sides;
    let checked: HashSet<_> = values_in(new, check).into_iter().map(|it| new.tokens(it)).collect();
    let related = related(new, &checked);
    let is_protective =
        new.within(check).take(MAX_REACH).filter_map(|it| new.callee(it)).any(is_protective);
    let is_test = new.call(check).is_none() || is_in_condition(new, check);
    if !is_test && !is_protective {
        return Vec::new();
    }
    // In Ruby's `sink if check`, the check runs first although it is written last.
    let postfix = new
        .ancestors(check)
        .take_while(|it| !new.is_block(*it))
        .find(|it| new.is(*it, POSTFIX_CONDITIONALS));
    let start = postfix.unwrap_or(check);
    let later = pair
        .operations(AFTER)
        .into_iter()
        .filter(|it| it.0 > start && !new.within(check).contains(&it.0));
    let repair = |(after, before): (At, Option<At>)| {
        let before = before.filter(|it| is_sink(old, *it) && old.assignment(*it).is_none())?;
        let values = values_in(old, before);
        let first_of = |all: &HashSet<Vec<&str>>| {
            let is_operand = |it: &At| old.call(before).is_none_or(|call| *it > call.name);
            let used = values.iter().copied().filter(|it| all.contains(&old.tokens(*it)));
            used.min_by_key(|it| !is_operand(it)).map(|it| (it, u8::from(!is_operand(&it))))
        };
        let (value, is_direct, doubt) = match (first_of(&checked), first_of(&related)) {
            (Some((value, doubt)), _) => (Some(value), true, doubt),
            (_, Some((value, doubt))) => (Some(value), false, 1 + doubt),
            _ => is_protective.then_some((None, false, 3))?,
        };
        let doubt = doubt + doubt_of_sink(old, before);
        Some(Repair {
            shape: Shape::Guarded { check, value, is_direct },
            sink: [before, after],
            doubt,
        })
    };
    let mut found = Vec::from_iter(later.take(MAX_REACH).filter_map(repair));
    found.sort_by_key(|it| it.doubt);
    found.truncate(MAX_SINKS_OF_A_GUARD);
    found
}
