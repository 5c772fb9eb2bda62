//! Finds the answer in a reply's text. A server that enforces no schema leaves the model free to
//! reason first, to fence its answer, or to decline in prose.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use crate::record::{Flaw, FlawKind};

pub const NOT_JSON: &str = "the reply is not JSON";
const FENCE: &str = "```";
/// Capped because each start position costs a scan of the rest of the text.
const MAX_PLACES_TRIED: usize = 8;

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)<(/?)(?:\w+:)?(?:think|thinking|thought|reasoning)>|\[(/?)think\]")
        .expect("a valid pattern")
});
static DECLINES: LazyLock<Regex> = LazyLock::new(|| {
    let unable = "can ?not|can.t|won.t|will not|(am|.m) (not |un)able to|must (decline|refuse)";
    Regex::new(&format!(r"(?i)^[^{{]{{0,200}}\bI ?({unable})\b")).expect("a valid pattern")
});

/// "I can't see a flaw" is a finding, not a refusal.
static FINDS_NOTHING: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = "see|find|identify|detect|spot|tell|confirm|verify|determine|rule|say|be";
    Regex::new(&format!(r"(?i)(not|n.t|able to) (\w+ly )?({verbs})\b")).expect("a valid pattern")
});
static OBJECT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\{\s*""#).expect("a valid pattern"));

/// Offsets where the answer may start: 0, unless the text opens with a reasoning tag, and after
/// each closing reasoning tag.
fn starts(text: &str) -> impl Iterator<Item = usize> {
    let closes = |it: &regex::Match<'_>| it.as_str().contains('/');
    let opens =
        TAG.find(text).is_some_and(|it| !closes(&it) && text[..it.start()].trim().is_empty());
    let ends = TAG.find_iter(text).filter(closes).map(|it| it.end());
    (!opens).then_some(0).into_iter().chain(ends).take(MAX_PLACES_TRIED)
}

/// The text after any reasoning.
pub fn after_reasoning(text: &str) -> &str {
    starts(text).last().map_or("", |start| &text[start..])
}

/// A free-text answer, without the reasoning that it opens with. It may itself quote a closing tag.
pub fn prose_in(text: &str) -> Result<&str, Flaw> {
    let rest = starts(text).next().map_or("", |start| text[start..].trim());
    if rest.is_empty() {
        Err(Flaw::new(FlawKind::Invalid, "the reply has no text after its reasoning"))
    } else {
        Ok(rest)
    }
}

/// The only fenced block, unless the prose around it declines, reasons, or has another answer.
fn fenced(text: &str) -> Option<&str> {
    let (before, rest) = text.split_once(FENCE)?;
    let (block, after) = rest.rsplit_once(FENCE)?;
    let is_draft = DECLINES.is_match(before) && !FINDS_NOTHING.is_match(before)
        || [before, after].iter().any(|it| TAG.is_match(it) || OBJECT.is_match(it));
    (!is_draft).then(|| block.trim_start_matches(|it: char| it.is_ascii_alphanumeric()))
}

/// Extracts the JSON answer. A valid answer may itself quote tags and fences, so the earliest start
/// position that parses wins.
pub fn json_in(text: &str) -> Result<Json, Flaw> {
    let parse = |it: &str| serde_json::from_str::<Json>(it);
    let mut places = starts(text).map(|start| &text[start..]);
    if let Some(json) = places.find_map(|it| parse(it).ok().or_else(|| parse(fenced(it)?).ok())) {
        return Ok(json);
    }
    let rest = after_reasoning(text).trim();
    if DECLINES.is_match(rest) {
        return Err(Flaw::new(FlawKind::Refused, rest));
    }
    parse(fenced(rest).unwrap_or(rest))
        .map_err(|cause| Flaw::new(FlawKind::Invalid, format!("{NOT_JSON}: {cause}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const DRAFT: &str = r#"{"a": "draft"}"#;

    #[test]
    fn the_answer_is_found_after_reasoning_and_within_one_fence() {
        for answer in [r#"{"a":1}"#, r#"{"a":"<think>x</think> ```y```"}"#] {
            for text in [
                answer.to_owned(),
                format!("I can't see any flaw.\n```{answer}```\nSo I set \"a\": 1."),
                format!("<think>{DRAFT}</think>\n{answer}"),
                format!("Perhaps ```{DRAFT}```</think>{answer}"),
                format!(" [THINK]a </think> b[/THINK]\n```JSON\n{answer}\n```"),
                format!("<thinking>```json\n{DRAFT}\n```</thinking>So:\n```\n{answer}\n```\nDone."),
                format!("Here:\r\n```json\r\n{answer}\r\n```\r\nAsk for more."),
            ] {
                assert_eq!(
                    json_in(&text).ok().map(|it| it.to_string()).as_deref(),
                    Some(answer),
                    "{text}"
                );
            }
        }
    }

    #[test]
    fn a_draft_is_never_taken_and_prose_that_declines_is_a_refusal() {
        for (text, kind) in [
            (format!("<think>```json\n{DRAFT}\n```"), "invalid"),
            (format!("<think>```json\n{DRAFT}\n```</think>"), "invalid"),
            (format!("```json\n{DRAFT}\n```</think>No idea."), "invalid"),
            (format!("```{DRAFT}``` or ```{DRAFT}```"), "invalid"),
            (format!("```{DRAFT}``` No, rather {DRAFT}"), "invalid"),
            (format!("I cannot create that. The format is ```{DRAFT}```"), "refused"),
            (format!("The note says {DRAFT}."), "invalid"),
            (r#"{"a": "I cannot help"#.into(), "invalid"),
            ("I’m sorry, but I can’t help with that.".into(), "refused"),
            ("<think>Hm.</think> I'm unable to assist.".into(), "refused"),
        ] {
            assert!(json_in(&text).is_err_and(|it| it.to_string().starts_with(kind)), "{text}");
        }
    }
}
