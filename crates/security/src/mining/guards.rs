//! Finds the checks that a fix added, and the operations that each protects.

use std::collections::{HashMap, HashSet};

use super::alignment::{AFTER, Alignment};
use super::repairs::{MAX_CHANGES, MAX_REACH, Repair, Shape, doubt_of_sink, is_sink, values_in};
use super::vocabulary::{is_authorising, is_changing, is_incidental, is_protective, is_status};
use crate::functions::listed;
use crate::rules::{At, Code};

const MAX_SINKS_OF_A_GUARD: usize = 4;
const POSTFIX_CONDITIONALS: &str = "if_modifier unless_modifier conditional_expression";
/// Members that measure their object, so that a check of one is a check of the object.
const MEASURES: &str = "length size len count Length Count bytesize";

pub fn guarded_sinks(pair: &Alignment<'_>) -> Vec<Repair> {
    new_checks(pair).into_iter().take(MAX_CHANGES).flat_map(|it| guarded_by(pair, it)).collect()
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
        pair.operations[AFTER].iter().copied().filter(|it| it.1.is_some()).map(|it| it.0).collect();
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
        let values = sides.map(|side| checked_by(code, side));
        for side in
            [0, 1].into_iter().filter(|side| values[*side].iter().any(|it| checked.contains(it)))
        {
            related.extend(values[1 - side].iter().cloned());
        }
    }
    related
}

/// The values that a check, or a side of an assignment, is about. `a.b` says nothing of `a`.
fn checked_by<'a>(code: &Code<'a>, check: At) -> HashSet<Vec<&'a str>> {
    let is_only_an_owner = |at: &At| {
        let member = code.nodes[*at].parent.filter(|it| *it >= check && code.is_member(*it));
        member.is_some_and(|it| {
            !code.has_field(it, "function") && !listed(MEASURES, code.text(code.within(it).end - 1))
        })
    };
    let whole = Some(check).filter(|it| code.is_member(*it));
    let values = values_in(code, check)
        .into_iter()
        .chain(whole)
        .filter(|it| !is_only_an_owner(it) && !is_status(code.text(*it)));
    values.map(|it| code.tokens(it)).collect()
}

/// The likeliest operations that a new check protects.
fn guarded_by(pair: &Alignment<'_>, check: At) -> Vec<Repair> {
    let [old, new] = &pair.sides;
    let calls = Vec::from_iter(new.within(check).take(MAX_REACH).filter_map(|it| new.callee(it)));
    let is_test = new.call(check).is_none() || is_in_condition(new, check);
    let protects =
        calls.iter().take(if is_test { usize::MAX } else { 1 }).any(|it| is_protective(it));
    if !is_test && !protects {
        return Vec::new();
    }
    let checked = checked_by(new, check);
    let related = if protects { related(new, &checked) } else { HashSet::new() };
    // To ask an object one thing says nothing of its other methods, unless that is for its size.
    let vouches_for_receivers =
        protects || calls.iter().all(|it| listed(MEASURES, it) || it.contains("mpty"));
    let mut uses: HashMap<&str, usize> = HashMap::new();
    old.all()
        .filter(|it| old.is_local(*it))
        .for_each(|it| *uses.entry(old.text(it)).or_default() += 1);
    // In Ruby's `sink if check`, the check runs first although it is written last.
    let mut statement = new.ancestors(check).take_while(|it| !new.is_block(*it));
    let start = statement.find(|it| new.is(*it, POSTFIX_CONDITIONALS)).unwrap_or(check);
    let repair = |(after, before): (At, Option<At>)| {
        let before = before.filter(|it| is_sink(old, *it) && old.assignment(*it).is_none())?;
        // A call cannot be its own guard.
        let mut own = old
            .within(before)
            .take(MAX_REACH)
            .filter(|it| *it == before || old.callee(*it).is_some_and(is_protective));
        own.all(|it| old.callee(it).is_none_or(|it| !calls.contains(&it))).then_some(())?;
        let (values, doubt) = (values_in(old, before), doubt_of_sink(old, before));
        // A variable that is used all over is the function's context, and not what an attacker gave.
        let likeliest = |all: &HashSet<Vec<&str>>| {
            let used = values.iter().copied().filter(|it| all.contains(&old.tokens(*it)));
            let array =
                Some(before + 1).filter(|_| old.is_index(before) && !old.is_allocation(before));
            let is_receiver = |it: At| {
                old.call(before).is_some_and(|call| it < call.name)
                    || array.is_some_and(|array| old.within(array).contains(&it))
            };
            let used = used.filter(|it| vouches_for_receivers || !is_receiver(*it));
            used.map(|it| (u8::from(is_receiver(it)), uses.get(old.text(it)), it)).min()
        };
        let is_authorised = || {
            calls.iter().any(|it| is_authorising(it)) && old.callee(before).is_some_and(is_changing)
        };
        let (value, is_direct, doubt) = match (likeliest(&checked), likeliest(&related)) {
            (Some((more, _, value)), _) => (Some(value), true, doubt + more),
            (_, Some((more, _, value))) => (Some(value), false, doubt + more + 1),
            _ => is_authorised().then_some((None, false, 2))?,
        };
        (doubt <= 2).then_some(Repair {
            shape: Shape::Guarded { check, value, is_direct },
            sink: [before, after],
            doubt,
        })
    };
    let later = pair.operations[AFTER]
        .iter()
        .copied()
        .filter(|it| it.0 > start && !new.within(check).contains(&it.0));
    let mut found = Vec::from_iter(later.take(MAX_REACH).filter_map(repair));
    found.sort_by_key(|it| it.doubt);
    found.truncate(MAX_SINKS_OF_A_GUARD);
    found
}
