//! What a fix can do to a function, and how to find the calls that it changed.

use std::collections::HashSet;

use super::alignment::{AFTER, Alignment, BEFORE};
use super::vocabulary::{is_harmless, is_incidental, is_input, is_output, is_protective, is_risky};

use crate::rules::{At, Code};

/// A fix with more changed calls or new checks than this in one function is a rewrite.
pub const MAX_CHANGES: usize = 24;
const MAX_DIFFERENCES: usize = 4;
/// How many operations, or nodes of one expression, are looked at.
pub const MAX_REACH: usize = 200;
/// How many nodes a call may lie from the one that it replaced.
const MAX_DISTANCE: usize = 80;
const MAX_SETTING_NODES: usize = 12;
const CASTS: &str = "cast_expression";

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Another function is called.
    Replaced,
    /// The call has more arguments, or fewer.
    Arity,
    /// The call now has this keyword argument.
    Keyword(At),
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

pub fn changed_calls(pair: &Alignment<'_>) -> Vec<Repair> {
    changed_sinks(pair).into_iter().chain(replaced_calls(pair)).take(MAX_CHANGES).collect()
}

pub fn is_sink(code: &Code<'_>, at: At) -> bool {
    !code.callee(at).is_some_and(is_harmless)
}

pub fn doubt_of_sink(code: &Code<'_>, at: At) -> u8 {
    match code.callee(at) {
        Some(name) if is_risky(name) => 0,
        None if code.is_allocation(at) || code.is_keyword_call(at) => 0,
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
    while let Some([a, b]) = open.pop().filter(|_| found.len() < MAX_DIFFERENCES) {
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
            && ([a, b] == roots
                || old.nodes[a].kind.contains("argument")
                || wrapper_of(pair, [a, b]).is_none());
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

/// Whether an expression is made of constants, as a flag or an option is.
fn is_setting(code: &Code<'_>, at: At) -> bool {
    code.labelled(at).is_some()
        || code.within(at).len() <= MAX_SETTING_NODES
            && code.within(at).all(|it| !code.is_local(it) && code.call(it).is_none())
}

/// What became of an operation whose operand `a` is now `b`.
fn changed_operand(pair: &Alignment<'_>, sink: [At; 2], [a, b]: [At; 2]) -> Option<Repair> {
    let ([old, new], before) = (&pair.sides, sink[BEFORE]);
    let (value, doubt) = (old.unwrapped(a), doubt_of_sink(old, before));
    let repair = |shape: Shape, doubt: u8| Some(Repair { shape, sink, doubt });
    // A string that was taken apart to escape a piece of it is no longer there as a whole.
    let escapes_a_piece = |it: &At| {
        let is_of_old =
            |it: At| values_in(old, a).into_iter().any(|value| old.text(value) == new.text(it));
        new.callee(*it).is_some_and(|name| is_protective(name) && !old.text(a).contains(name))
            && arguments(new, *it).into_iter().any(is_of_old)
    };
    let piece = || {
        new.within(b).take(MAX_REACH).find(escapes_a_piece).filter(|_| old.call(value).is_none())
    };
    if let Some(wrapper) = wrapper_of(pair, [a, b]).or_else(piece) {
        let is_plain =
            arguments(new, wrapper).len() == 1 && is_sink(new, wrapper) || new.is(wrapper, CASTS);
        let is_protective = new.callee(wrapper).is_some_and(is_protective);
        (is_protective || is_plain && doubt < 2).then_some(())?;
        return repair(
            Shape::Wrapped { value, wrapper },
            if is_protective { u8::from(old.text(value).starts_with("$_")) } else { 2 },
        );
    }
    let (tokens, b) = (old.tokens(a), new.unwrapped(b));
    // A change within a nested call is that call's own.
    old.ancestors(a)
        .find(|it| old.call(*it).is_some())
        .is_none_or(|it| it <= before)
        .then_some(())?;
    let are_settings = is_setting(old, value) && is_setting(new, b);
    if old.call(before).is_some_and(|it| a < it.name) {
        let is_other_module =
            are_settings && !tokens.ends_with(&new.tokens(b)) && !new.tokens(b).ends_with(&tokens);
        return repair(Shape::Replaced, 0)
            .filter(|_| is_other_module && (doubt == 0 || tokens.iter().any(|it| is_risky(it))));
    }
    let has_grown = new.within(b).take(MAX_REACH).skip(1).any(|it| new.tokens(it) == tokens);
    let was_built = !old.is_leaf(value)
        && old.call(value).is_none()
        && !old.is_member(value)
        && !new.is_local(b);
    let is_flag =
        are_settings && old.call(before).is_some() && !old.text(value).starts_with(['"', '\'']);
    (is_flag || doubt < 2 && (are_settings || has_grown || was_built)).then_some(())?;
    repair(Shape::Argument(value), doubt.max(1))
}

/// What became of a call that now has more arguments, or fewer.
fn changed_count(pair: &Alignment<'_>, sink: [At; 2], given: [&[At]; 2]) -> Option<Shape> {
    let [old, new] = &pair.sides;
    let [dropped, gained] = [BEFORE, AFTER].map(|side| {
        let label = |side: usize, at: &At| {
            pair.sides[side].labelled(*at).map(|it| pair.sides[side].text(it[0]))
        };
        let is_alone = |at: &&At| {
            label(side, at).is_some_and(|own| {
                given[1 - side].iter().all(|it| label(1 - side, it) != Some(own))
            })
        };
        given[side].iter().find(is_alone).copied()
    });
    let flag =
        dropped.and_then(|it| old.labelled(it)).map(|it| it[1]).filter(|it| is_setting(old, *it));
    let are_kept =
        given[BEFORE].iter().zip(given[AFTER]).all(|(a, b)| old.tokens(*a) == new.tokens(*b));
    let is_telling = |it: &At| is_setting(new, *it) || new.callee(*it).is_some_and(is_protective);
    let is_likely = doubt_of_sink(old, sink[BEFORE]) == 0
        || are_kept && given[AFTER].iter().skip(given[BEFORE].len()).any(is_telling);
    flag.map(Shape::Argument).or(gained.map(Shape::Keyword)).or(is_likely.then_some(Shape::Arity))
}

/// A call such as `printf` matters if it now has a format, or if what it writes is now escaped.
fn changed_output(pair: &Alignment<'_>, sink: [At; 2]) -> Vec<Repair> {
    let [these, those] = [BEFORE, AFTER].map(|side| arguments(&pair.sides[side], sink[side]));
    if those.len() == these.len() + 1
        && those.iter().any(|it| pair.sides[AFTER].text(*it) == "\"%s\"")
    {
        return vec![Repair { shape: Shape::Arity, sink, doubt: 0 }];
    }
    let changes = differences(pair, sink).into_iter().filter(|it| it[0] != sink[BEFORE]);
    let repairs = changes.filter_map(|it| changed_operand(pair, sink, it));
    repairs.filter(|it| matches!(it.shape, Shape::Wrapped { .. }) && it.doubt == 0).collect()
}

/// The operations that are still there, but whose operands changed or whose result is now wrapped.
fn changed_sinks(pair: &Alignment<'_>) -> Vec<Repair> {
    let [old, new] = &pair.sides;
    let (mut found, operations) = (Vec::new(), &pair.operations[AFTER]);
    let added: HashSet<At> = operations.iter().filter(|it| it.1.is_none()).map(|it| it.0).collect();
    for (after, before) in operations.iter().filter_map(|it| Some((it.0, it.1?))) {
        let (sink, doubt) = ([before, after], doubt_of_sink(old, before));
        if found.len() < MAX_CHANGES
            && !is_sink(old, before)
            && old.callee(before).is_some_and(is_output)
        {
            found.extend(changed_output(pair, sink));
        }
        if !is_sink(old, before) || found.len() >= MAX_CHANGES {
            continue;
        }
        let is_new_wrapper = |it: &At| match new.callee(*it) {
            Some(name) => {
                added.contains(it)
                    && is_protective(name)
                    && arguments(new, *it).first() == Some(&after)
            }
            None => {
                new.is(*it, CASTS) && new.syntax.name() == "Php" && pair.is_touched(AFTER, it + 1)
            }
        };
        let wrapper = new
            .ancestors(after)
            .take(3)
            .find(is_new_wrapper)
            .filter(|_| old.callee(before).is_none_or(is_input));
        found.extend(wrapper.map(|wrapper| Repair {
            shape: Shape::Wrapped { value: before, wrapper },
            sink,
            doubt: u8::from(!old.text(before).starts_with("$_")),
        }));
        let (these, those) = (arguments(old, before), arguments(new, after));
        if these.len() == those.len() {
            let changes = differences(pair, sink).into_iter().filter(|it| it[0] != before);
            found.extend(changes.filter_map(|it| changed_operand(pair, sink, it)));
        } else {
            found.extend(changed_count(pair, sink, [&these, &those]).map(|shape| Repair {
                shape,
                sink,
                doubt: doubt.max(1),
            }));
        }
    }
    found
}

/// Whether two names start or end alike, as `run_shell` and `run_argv` do.
fn are_akin(one: &str, other: &str) -> bool {
    let head = one.chars().zip(other.chars()).take_while(|it| it.0 == it.1).count();
    let tail = one.chars().rev().zip(other.chars().rev()).take_while(|it| it.0 == it.1).count();
    head.max(tail) >= 3 && 2 * head.max(tail) >= one.len().min(other.len())
}

/// The calls that gave way to another, which takes some of the same values.
fn replaced_calls(pair: &Alignment<'_>) -> Vec<Repair> {
    let [old, new] = &pair.sides;
    let [gone, added] = [BEFORE, AFTER].map(|side| {
        let code = &pair.sides[side];
        let alone = pair.operations[side].iter().copied().filter(|it| it.1.is_none());
        let calls = alone.filter_map(|it| Some((it.0, code.callee(it.0)?)));
        Vec::from_iter(calls.filter(|it| !is_incidental(it.1)).take(MAX_REACH))
    });
    let variables = |code: &Code<'_>, at: At| -> HashSet<String> {
        let given =
            code.call(at).and_then(|it| it.arguments).filter(|_| !arguments(code, at).is_empty());
        values_in(code, given.unwrap_or(at))
            .into_iter()
            .map(|it| code.tokens(it).concat())
            .collect()
    };
    let given = |code: &Code<'_>, at: At| {
        Vec::from_iter(arguments(code, at).into_iter().map(|it| code.tokens(it).concat()))
    };
    let replacement = |&(before, name): &(At, &str)| {
        let (place, used) = (pair.place_after(before), variables(old, before));
        let near = added.iter().filter(|it| it.0.abs_diff(place) <= MAX_DISTANCE);
        let scored = near.filter_map(|&(after, other)| {
            let theirs = variables(new, after);
            let shared = used.intersection(&theirs).count();
            let firsts = [(old, before), (new, after)]
                .map(|(code, at)| arguments(code, at).first().map(|it| variables(code, *it)));
            let has_same_subject = match &firsts {
                [Some(own), Some(other)] => own.is_empty() || !own.is_disjoint(other),
                _ => true,
            };
            let is_likely = is_risky(name)
                && (shared > 0 && (has_same_subject || are_akin(name, other))
                    || used.is_empty() && after.abs_diff(place) <= MAX_SETTING_NODES)
                || is_protective(other) && shared > 0;
            let is_same_call = shared > 0
                && (are_akin(name, other) || new.text(after).starts_with(name))
                && given(old, before) == given(new, after);
            let is_alike =
                2 * shared >= used.len().max(theirs.len()) && (is_likely || is_same_call);
            is_alike.then_some((is_likely, shared, usize::MAX - after.abs_diff(place), after))
        });
        let (is_likely, .., after) = scored.max()?;
        let has_only_moved = added.iter().any(|it| it.1 == name);
        (!has_only_moved).then_some(Repair {
            shape: Shape::Replaced,
            sink: [before, after],
            doubt: if is_likely { 0 } else { 2 },
        })
    };
    gone.iter().take(MAX_CHANGES).filter_map(replacement).collect()
}

/// The variables and chains of members in an expression, each before its own parts.
pub fn values_in(code: &Code<'_>, at: At) -> Vec<At> {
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
