//! The filters, tests and functions that expressions may call.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use minijinja::value::{Kwargs, Rest};
use minijinja::{Environment, Error, ErrorKind, State, UndefinedBehavior, Value};
use regex::Regex;

use super::convert::{from_jinja, items_of};
use super::fuel::{MAX_STEPS, steps_for};
use super::nulls::{self, is_null};
use crate::bad_regex;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::sha256_hex;

pub(super) const FUNCTIONS: &str = "coalesce wilson range dict namespace loop";
/// Used only for "did you mean" hints. `environment()` decides which filters and tests exist.
pub(super) const FILTERS: &str = "abs batch bool capitalize default dictsort first float groupby indent int \
    items join last length lines list log lower map max min regex_findall regex_replace reject \
    rejectattr replace reverse round select selectattr sha256 slice sort split string sum title \
    tojson trim unique upper zip";
pub(super) const TESTS: &str = "matching containing none defined true false number string sequence mapping odd even in \
    startingwith endingwith divisibleby";
const MAX_CACHED_PATTERNS: usize = 256;

fn pay_for_text(state: &State<'_, '_>, value: &Value) -> Result<(), Error> {
    nulls::as_text(state, value.clone())
        .and_then(|_| state.consume_fuel(steps_for(value.as_str().map_or(0, str::len))))
}

/// Like `Regex::replace_all`, but charges fuel before each replacement to bound the output's size.
fn replace_all(
    state: &State<'_, '_>,
    regex: &Regex,
    text: &str,
    new: &str,
) -> Result<String, Error> {
    // With inputs this short the result stays small, so use the faster `Regex::replace_all`.
    if text.len().saturating_mul(new.len()) < 1 << 16 {
        let replaced = regex.replace_all(text, new).into_owned();
        return state.consume_fuel(steps_for(replaced.len())).map(|()| replaced);
    }
    let (mut replaced, mut end, groups) = (String::new(), 0, new.matches('$').count());
    for found in regex.captures_iter(text) {
        let whole = found.get_match();
        state.consume_fuel(1 + steps_for(new.len() + groups.saturating_mul(whole.len())))?;
        replaced += &text[end..whole.start()];
        found.expand(new, &mut replaced);
        end = whole.end();
    }
    state.consume_fuel(steps_for(text.len())).map(|()| replaced + &text[end..])
}

/// minijinja's `in` test, with a fast path for a string in a list from a table or param. The fast
/// path does not clone the items, which all threads may share.
fn is_in(state: &State<'_, '_>, item: &Value, within: &Value) -> Result<bool, Error> {
    let Some((word, words)) = item.as_str().zip(items_of(within)) else {
        return minijinja::tests::is_in(state, item, within);
    };
    let found = words.iter().position(|it| it.as_str() == Some(word));
    // Charge half a step per item, as minijinja does.
    state.consume_fuel(found.unwrap_or(words.len()) as u64 / 2).map(|()| found.is_some())
}

/// The 95% Wilson score interval of the proportion `count / total`.
fn wilson(count: f64, total: f64) -> Option<[f64; 2]> {
    const Z: f64 = 1.959_964;
    let spread = Z * (count * (total - count) / total + Z * Z / 4.0).sqrt();
    let ends =
        [-spread, spread].map(|it| ((count + Z * Z / 2.0 + it) / (total + Z * Z)).clamp(0.0, 1.0));
    (total > 0.0 && (0.0..=total).contains(&count)).then_some(ends)
}

pub fn environment() -> &'static Environment<'static> {
    static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
        let mut env = Environment::new();
        env.set_fuel(Some(MAX_STEPS));
        env.set_undefined_behavior(UndefinedBehavior::Chainable);
        env.set_formatter(|out, _, value| Ok(write!(out, "{}", from_jinja(value)?)?));
        nulls::add_guards(&mut env);
        env.add_function("coalesce", |Rest(values): Rest<Value>| {
            values.into_iter().find(|value| !is_null(value)).unwrap_or(().into())
        });
        env.add_function("wilson", |count: Option<f64>, total: Option<f64>| {
            count
                .zip(total)
                .and_then(|(count, total)| wilson(count, total))
                .map_or(().into(), Value::from_iter)
        });
        for name in ["default", "d"] {
            env.add_filter(name, |value: Value, other: Option<Value>, if_false: Option<bool>| {
                let absent = is_null(&value) || if_false == Some(true) && !value.is_true();
                if absent { other.unwrap_or("".into()) } else { value }
            });
        }
        env.add_test("none", |value: Value| is_null(&value));
        env.add_test("in", is_in);
        env.add_test("containing", |list: Value, item: Value| {
            list.try_iter().is_ok_and(|mut all| !is_null(&item) && all.any(|it| it == item))
        });
        env.add_test("matching", |value: Value, pattern: &str| {
            let text = from_jinja(&value)?;
            with_regex(pattern, |regex| !text.is_null() && regex.is_match(&text.to_text()))
        });
        env.add_filter(
            "regex_replace",
            |state: &State<'_, '_>, text: String, pattern: &str, new: &str| {
                with_regex(pattern, |regex| replace_all(state, regex, &text, new))?
            },
        );
        env.add_filter("regex_findall", |state: &State<'_, '_>, text: String, pattern: &str| {
            with_regex(pattern, |regex| {
                let found = regex.captures_iter(&text).filter_map(|it| it.get(1).or(it.get(0)));
                let paid = |it: regex::Match<'_>| {
                    state.consume_fuel(1 + steps_for(it.len())).map(|()| it.as_str().into())
                };
                found.map(paid).collect::<Result<Vec<Value>, _>>()
            })?
        });
        // minijinja's `tojson` and `pprint` charge fuel only after building the text, so charge
        // first.
        env.add_filter(
            "tojson",
            |state: &State<'_, '_>, value: &Value, indent: Option<Value>, named: Kwargs| {
                pay_for_text(state, value)
                    .and_then(|()| minijinja::filters::tojson(value, indent, named))
            },
        );
        env.add_filter("pprint", |state: &State<'_, '_>, value: &Value| {
            pay_for_text(state, value).map(|()| minijinja::filters::pprint(value))
        });
        env.add_filter("log", |number: f64| {
            Value::from(Some(number.ln()).filter(|it| it.is_finite()))
        });
        env.add_filter("sha256", |value: Value| {
            from_jinja(&value).map(|it| sha256_hex(&*it.to_text()))
        });
        env
    });
    &ENVIRONMENT
}

/// Restores `\b` in a regex. A string literal makes it a backspace, but a word boundary was meant.
pub(super) fn as_meant(pattern: &str) -> String {
    pattern.replace('\u{8}', r"\b")
}

pub(super) fn with_regex<T>(pattern: &str, apply: impl FnOnce(&Regex) -> T) -> Result<T, Error> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        if !compiled.contains_key(pattern) {
            if compiled.len() >= MAX_CACHED_PATTERNS {
                compiled.clear();
            }
            let regex = Regex::new(&as_meant(pattern)).map_err(|cause| {
                Error::new(ErrorKind::InvalidOperation, bad_regex(pattern, &cause))
            })?;
            compiled.insert(pattern.into(), regex);
        }
        Ok(apply(&compiled[pattern]))
    })
}
