//! Says each repair as rules, from the most general to the most specific.

use super::alignment::{AFTER, BEFORE};
use super::guards::is_in_condition;
use super::pattern::{ANY, Focus, Pattern, Patterns, Role, VALUE, superglobals};
use super::repairs::{Repair, Shape, arguments};
use super::vocabulary::{is_incidental, is_protective, is_well_known};
use crate::rules::{At, Code};

/// How many levels of a sink's operands are spelt out, in the order that they are tried.
const DEPTHS: [usize; 3] = [0, 1, 2];
const ORDERS: &str = "< <= > >=";

/// What silences a rule where its sink matches.
#[derive(Clone, PartialEq, Debug)]
pub enum Unless {
    Never,
    /// An earlier condition reads the value.
    Tested,
    /// One of these comes earlier in the function.
    Follows(Vec<Pattern>),
    /// The sink lies within this.
    Inside(Pattern),
    /// The sink matches this too.
    Is(Pattern),
    /// The value is more than a variable or a member.
    Computed,
}

#[derive(Clone)]
pub struct Candidate {
    pub repair: Repair,
    pub sink: Pattern,
    /// The node of the old function that `$VALUE` stands for.
    pub value: Option<At>,
    pub unless: Unless,
    /// A function that the value must not have passed through.
    pub wrapper: Option<Pattern>,
    /// The call that the value came from, which must come earlier in the function.
    pub origin: Option<(At, Pattern)>,
    /// From 0, for the most general.
    pub level: usize,
}

impl Candidate {
    pub fn names(&self) -> impl Iterator<Item = &(String, Role)> {
        let guards = match &self.unless {
            Unless::Follows(all) => &all[..],
            Unless::Inside(it) | Unless::Is(it) => std::slice::from_ref(it),
            _ => &[],
        };
        let all = [&self.sink].into_iter().chain(guards).chain(&self.wrapper);
        all.chain(self.origin.as_ref().map(|it| &it.1)).flat_map(|it| &it.names)
    }
}

type Form = (Focus, Unless, Option<Pattern>);

/// The argument of `sink` that holds `value`, or else `value` itself.
fn whole_operand(code: &Code<'_>, sink: At, value: At) -> At {
    let operands = if code.is_keyword_call(sink) {
        code.named_children(sink).collect()
    } else {
        arguments(code, sink)
    };
    operands
        .into_iter()
        .find(|it| code.within(*it).contains(&value))
        .map_or(value, |it| code.labelled(it).map_or(it, |it| it[1]))
}

/// A pattern for a repair's call, with any arguments, and with any qualifier if it has one.
fn any_call_of(new: &Patterns<'_>, at: At) -> Option<Pattern> {
    let mut pattern = new.at(at, Focus::None, 0)?;
    let is_module = |head: &str| head.chars().all(|it| it.is_alphanumeric() || "_.:".contains(it));
    if let Some((_, call)) = pattern.text.rsplit_once('.').filter(|it| is_module(it.0)) {
        pattern.text = format!("{ANY}.{call}");
    }
    Some(pattern)
}

/// The ways to say that a value was not wrapped.
fn unwrapped([old, new]: &[Patterns<'_>; 2], sink: At, value: At, wrapper: At) -> Vec<Form> {
    let call = any_call_of(new, wrapper);
    if value == sink {
        return Vec::from_iter(call.map(|it| (Focus::None, Unless::Inside(it), None)));
    }
    let whole = Focus::Value(whole_operand(old.code, sink, value));
    let mut forms = Vec::new();
    if let Some(call) = call.filter(|_| new.code.call(wrapper).is_some()) {
        forms.push((whole, Unless::Follows(vec![call.clone()]), Some(call.clone())));
        forms.push((whole, Unless::Never, Some(call.clone())));
        forms.push((Focus::Value(value), Unless::Never, Some(call)));
    } else {
        forms.push((Focus::Value(value), Unless::Computed, None));
    }
    forms
}

/// The ways to say that a check is missing. Those that more kinds of check satisfy come first,
/// since they raise fewer false alarms.
fn unguarded(
    [old, new]: &[Patterns<'_>; 2],
    sink: At,
    check: At,
    value: Option<At>,
    is_direct: bool,
) -> Vec<Form> {
    let code = new.code;
    let whole = value.map_or(Focus::None, |it| Focus::Value(whole_operand(old.code, sink, it)));
    let follows = |focus: Focus, it: Pattern| (focus, Unless::Follows(vec![it]), None);
    // A call that tests the value, or whose name says that it protects, counts with any arguments.
    let takes_value = value.is_some_and(|value| {
        arguments(code, check).iter().any(|it| code.tokens(*it) == old.code.tokens(value))
    });
    let call = code.within(check).find(|it| code.callee(*it).is_some_and(is_protective));
    let call = call
        .or(Some(check).filter(|it| takes_value && !code.callee(*it).is_some_and(is_incidental)));
    let mut forms =
        Vec::from_iter(call.and_then(|it| any_call_of(new, it)).map(|it| follows(whole, it)));
    let checked = value.filter(|_| is_direct).and_then(|value| {
        let tokens = old.code.tokens(value);
        Some((Focus::Value(value), code.within(check).find(|it| code.tokens(*it) == tokens)?))
    });
    let Some((focus, checked)) = checked else { return forms };
    forms.extend(is_in_condition(code, check).then_some((focus, Unless::Tested, None)));
    if code.has_token(check, ORDERS) && code.nodes[checked].parent == Some(check) {
        let texts = ORDERS
            .split(' ')
            .flat_map(|it| [format!("{VALUE} {it} {ANY}"), format!("{ANY} {it} {VALUE}")]);
        let compared =
            |text| Pattern { text, kind: code.nodes[check].kind.into(), names: Vec::new() };
        forms.push((focus, Unless::Follows(texts.map(compared).collect()), None));
    }
    let exact = [0, 2].into_iter().filter_map(|depth| new.at(check, Focus::Value(checked), depth));
    forms.extend(exact.map(|it| follows(focus, it)));
    forms
}

/// The call whose result was last assigned to the variable at the root of `value`.
fn origin_of(old: &Patterns<'_>, sink: At, value: At) -> Option<(At, Pattern)> {
    let code = old.code;
    let name = code.text(code.within(value).find(|it| code.is_local(*it))?);
    let earlier = code.all().rev().filter(|it| code.within(*it).end <= sink);
    let mut assignments = earlier.filter_map(|it| code.assignment(it));
    let [_, given] = assignments.find(|it| code.within(it[0]).any(|it| code.text(it) == name))?;
    let call =
        code.within(given).find(|it| code.callee(*it).is_some_and(|it| !is_incidental(it)))?;
    Some((call, old.at(call, Focus::None, 0)?))
}

/// Whether a rule is about fewer places than every index. If not, only a new bound justifies it.
fn narrows_indexes(candidate: &Candidate) -> bool {
    let Candidate { sink, origin, .. } = candidate;
    !sink.names.is_empty()
        || origin.is_some()
        || superglobals(&sink.text).next().is_some()
        || candidate.names().any(|it| is_protective(&it.0) || is_well_known(&it.0))
}

pub fn candidates(patterns: &[Patterns<'_>; 2], repair: Repair) -> Vec<Candidate> {
    let (old, at) = (&patterns[BEFORE], repair.sink[BEFORE]);
    let plain = |focus: Focus| vec![(focus, Unless::Never, None)];
    let (forms, value) = match repair.shape {
        Shape::Replaced => (plain(Focus::None), None),
        Shape::Arity => {
            // With the last argument as the value, a call that passes only constants is let be.
            let last = arguments(old.code, at).pop().filter(|it| old.code.labelled(*it).is_none());
            (
                last.map(Focus::Value).into_iter().chain([Focus::Arity]).flat_map(plain).collect(),
                None,
            )
        }
        Shape::Keyword(gained) => {
            let new = &patterns[AFTER];
            let with = new
                .code
                .labelled(gained)
                .and_then(|it| new.at(repair.sink[AFTER], Focus::Value(it[1]), 0));
            let form = |it: Pattern| {
                (Focus::None, Unless::Is(Pattern { text: it.text.replace(VALUE, ANY), ..it }), None)
            };
            (Vec::from_iter(with.map(form)), None)
        }
        Shape::Argument(value) if old.code.is_local(value) => {
            (vec![(Focus::Value(value), Unless::Computed, None)], Some(value))
        }
        Shape::Argument(value) => (plain(Focus::Quoted(value)), None),
        Shape::Wrapped { value, wrapper } => (unwrapped(patterns, at, value, wrapper), Some(value)),
        Shape::Guarded { check, value, is_direct } => {
            (unguarded(patterns, at, check, value, is_direct), value)
        }
    };
    let origin = value.filter(|it| *it != at).and_then(|it| origin_of(old, at, it));
    let origin = origin.filter(|it| old.code.callee(it.0) != old.code.callee(at));
    let is_bound = matches!(repair.shape, Shape::Guarded { check, .. } if patterns[AFTER].code.has_token(check, ORDERS));
    let mut found = Vec::new();
    for (depth, level) in DEPTHS.into_iter().zip((0..).step_by(2)) {
        for (focus, unless, wrapper) in forms.iter().cloned() {
            let Some(sink) = old.at(at, focus, depth) else { continue };
            // A pattern that fits the repaired call as well says nothing.
            let repaired = patterns[AFTER].at(repair.sink[AFTER], Focus::None, depth);
            if focus == Focus::None && unless == Unless::Never && repaired.as_ref() == Some(&sink) {
                continue;
            }
            let value = if let Focus::Value(it) = focus { Some(it) } else { None };
            let general = Candidate { repair, sink, value, unless, wrapper, origin: None, level };
            let narrower =
                Candidate { origin: origin.clone(), level: level + 1, ..general.clone() };
            found.extend([general].into_iter().chain(origin.is_some().then_some(narrower)).filter(
                |it| {
                    is_bound
                        || !old.code.is_index(at)
                        || old.code.is_allocation(at)
                        || narrows_indexes(it)
                },
            ));
        }
    }
    found
}
