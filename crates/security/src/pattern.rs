//! The regular expressions with which rules and witnesses describe the output that they expect.

use regex::{Regex, RegexBuilder};

use oraclebuild_core::error::Result;
use oraclebuild_core::table::Value;
use oraclebuild_lang::{Yaml, bad_regex};

/// Compiles a user's pattern, such as `expect`. `^` and `$` match at each line, also with CRLF.
pub fn pattern(text: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(text).multi_line(true).crlf(true).build()
}

/// Reads an optional setting and checks that it is a regular expression. Null if it is absent.
pub fn pattern_text(owner: &Yaml, key: &str) -> Result<Value> {
    let Some(yaml) = owner.get(key) else { return Ok(Value::Null) };
    let text = yaml.text()?.trim_end_matches('\n').to_owned();
    pattern(&text).map_err(|cause| yaml.at.error(bad_regex(&text, &cause))).map(|_| text.into())
}
