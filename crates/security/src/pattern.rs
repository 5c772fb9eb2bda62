//! The regular expressions with which rules and witnesses describe the output that they expect.

use regex::{Regex, RegexBuilder};

use oraclebuild_core::error::Result;
use oraclebuild_core::table::Value;
use oraclebuild_lang::{Yaml, bad_regex};

/// As a user's `expect` is read.
pub fn pattern(text: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(text).multi_line(true).crlf(true).build()
}

/// A setting that must be a regular expression, or null.
pub fn pattern_text(owner: &Yaml, key: &str) -> Result<Value> {
    let Some(yaml) = owner.get(key) else { return Ok(Value::Null) };
    let text = yaml.text()?.trim_end_matches('\n').to_owned();
    pattern(&text).map_err(|cause| yaml.at.error(bad_regex(&text, &cause))).map(|_| text.into())
}
