//! Compiles and runs detection rules. A `Predicate` is an ast-grep rule that runs in this process.

mod code;
mod edits;
mod gates;
mod metered;
pub mod ops;
mod sarif;
mod semgrep;
mod syntax;
#[cfg(test)]
mod tests;
mod trial;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use ast_grep_config::{DeserializeEnv, RuleCore, SerializableRuleCore};
use ast_grep_core::matcher::PatternNode;
use ast_grep_core::{AstGrep, Matcher, Pattern};
use serde_json::Value as Json;

pub use code::{At, Code};
pub use edits::disguised;
pub use gates::Policy;
pub use sarif::sarif;
pub use syntax::Syntax;
pub use trial::{File, Parsed, Rule, Scanned, Trial, is_source, place_of};

use crate::functions::tree;
use metered::Document;
use oraclebuild_core::error::excerpt;
use oraclebuild_core::table::{Value, sha256_hex};

pub const MAX_SOURCE_MIB: usize = 2;
const MAX_RULE_KIB: usize = 32;
const MAX_PROBLEM_CHARS: usize = 600;
const STEPS_PER_BYTE: usize = 200;
const LEAST_STEPS: usize = 1_000_000;
/// The maximum number of JSON values in a rule once each `matches` reference is inlined.
const MAX_EXPANDED: usize = 20_000;
const MAX_EXPANDED_DEPTH: usize = 200;
/// The ast-grep keys that a rule may have. `fix` is excluded, because an untrusted rule must not
/// rewrite the user's code.
pub const MATCHER_KEYS: [&str; 3] = ["rule", "constraints", "utils"];
/// Descriptive keys of a complete ast-grep rule file. They are accepted and dropped, since
/// `rule_file` writes its own.
const LABELS: [&str; 6] = ["id", "language", "message", "severity", "note", "metadata"];

pub struct Source(AstGrep<Document>);

impl Source {
    pub fn parse(bytes: &[u8], syntax: Syntax) -> Result<Self, String> {
        if bytes.len() > MAX_SOURCE_MIB << 20 {
            return Err(format!("the file is over {MAX_SOURCE_MIB} MiB"));
        }
        let text = String::from_utf8_lossy(bytes);
        let text = text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned();
        let tree =
            tree(text.as_bytes(), syntax.0).ok_or("the parser cannot get through the file")?;
        Ok(Self(AstGrep::doc(Document { text, syntax, tree })))
    }

    pub fn has_syntax_error(&self) -> bool {
        self.document().tree.root_node().has_error()
    }

    fn document(&self) -> &Document {
        self.0.root().get_doc()
    }

    /// The start and end of each hit, as 1-based `[line, column]`. Columns count characters.
    pub fn places(&self, hits: &[Hit]) -> Vec<[[usize; 2]; 2]> {
        let text = &self.document().text;
        let mut offsets: Vec<usize> =
            hits.iter().flat_map(|it| [it.bytes.start, it.bytes.end]).collect();
        offsets.sort_unstable();
        let (mut places, mut passed, mut place) = (HashMap::new(), 0, [1, 1]);
        for offset in offsets {
            for character in text.get(passed..offset).unwrap_or_default().chars() {
                place =
                    if character == '\n' { [place[0] + 1, 1] } else { [place[0], place[1] + 1] };
            }
            passed = offset;
            places.insert(offset, place);
        }
        hits.iter().map(|it| [places[&it.bytes.start], places[&it.bytes.end]]).collect()
    }
}

#[derive(Clone)]
pub struct Hit {
    /// The 1-based line on which the hit starts.
    pub line: usize,
    bytes: Range<usize>,
}

pub struct Predicate {
    pub syntax: Syntax,
    /// `rule`, with any `constraints` and `utils`.
    pub matcher: Value,
    compiled: RuleCore,
    /// Texts that every match holds. A file without one of them need not be parsed.
    words: BTreeSet<String>,
}

impl Predicate {
    /// `matcher` is either a map or a string of YAML.
    pub fn compile(language: &str, matcher: &Value) -> Result<Self, String> {
        let syntax = Syntax::named(language)
            .ok_or_else(|| format!("there is no grammar for `{language}`"))?;
        let matcher = plain(matcher).map_err(|it| excerpt(&it, MAX_PROBLEM_CHARS))?;
        let compile = || {
            let core: SerializableRuleCore =
                serde_json::from_value(matcher.clone()).map_err(|it| it.to_string())?;
            core.get_matcher(DeserializeEnv::new(syntax)).map_err(|it| with_causes(&it))
        };
        let compiled = metered::within(0, compile).unwrap_or(Err("ast-grep cannot read it".into()));
        let compiled = compiled.map_err(|it| excerpt(&it, MAX_PROBLEM_CHARS))?;
        match compiled.potential_kinds() {
            Some(_) => {
                let words = words_of(&matcher["rule"], syntax);
                Ok(Self { syntax, matcher: matcher.into(), compiled, words })
            }
            None => Err("it could match any kind of node; give it a `kind` or a `pattern`".into()),
        }
    }

    pub fn sha256(&self) -> String {
        sha256_hex(
            Value::map([
                ("language", self.syntax.name().into()),
                ("matcher", self.matcher.clone()),
            ])
            .to_json(),
        )
    }

    pub fn may_fire(&self, text: &[u8]) -> bool {
        self.words.iter().all(|it| memchr::memmem::find(text, it.as_bytes()).is_some())
    }

    pub fn lines(&self, source: &Source) -> Result<Vec<usize>, String> {
        Ok(self.hits(source)?.iter().map(|it| it.line).collect())
    }

    pub fn hits(&self, source: &Source) -> Result<Vec<Hit>, String> {
        if !self.may_fire(source.document().text.as_bytes()) {
            return Ok(Vec::new());
        }
        let find = || {
            let root = source.0.root();
            let found = root.find_all(&self.compiled);
            found.map(|it| Hit { line: it.start_pos().line() + 1, bytes: it.range() }).collect()
        };
        metered::within(LEAST_STEPS + STEPS_PER_BYTE * source.document().text.len(), find)
            .ok_or_else(|| "the rule takes too many steps".into())
    }
}

/// The names in the patterns that a rule's own node must match.
fn words_of(rule: &Json, syntax: Syntax) -> BTreeSet<String> {
    let given = &rule["pattern"];
    let pattern = match [given, &given["context"], &given["selector"]].map(Json::as_str) {
        [Some(text), ..] => Pattern::try_new(text, syntax).ok(),
        [_, Some(context), Some(kind)]
            if given["strictness"].as_str().is_none_or(|it| it == "ast") =>
        {
            Pattern::contextual(context, kind, syntax).ok()
        }
        _ => None,
    };
    let alternatives = rule["any"].as_array().into_iter().flatten().map(|it| words_of(it, syntax));
    let mut words = alternatives.reduce(|shared, next| &shared & &next).unwrap_or_default();
    words.extend(rule["all"].as_array().into_iter().flatten().flat_map(|it| words_of(it, syntax)));
    let mut open = Vec::from_iter(pattern.map(|it| it.node));
    while let Some(node) = open.pop() {
        match node {
            PatternNode::Terminal { text, is_named: true, .. } if text.is_ascii() => {
                _ = words.insert(text)
            }
            PatternNode::Internal { children, .. } => open.extend(children),
            _ => {}
        }
    }
    words
}

/// Converts the matcher to JSON that has only `MATCHER_KEYS`, and rejects one that is too large.
fn plain(matcher: &Value) -> Result<Json, String> {
    let too_large = || format!("it is over {MAX_RULE_KIB} KiB");
    let mut matcher: Json = match matcher.as_str() {
        Some(yaml) if yaml.len() > MAX_RULE_KIB << 10 => return Err(too_large()),
        Some(yaml) => ast_grep_config::from_str(yaml)
            .map_err(|it| format!("it is not YAML: {}", it.without_snippet()))?,
        None => serde_json::json!(matcher),
    };
    if matcher.to_string().len() > MAX_RULE_KIB << 10 {
        return Err(too_large());
    }
    let fields = matcher.as_object_mut().ok_or("it must be a map with the key `rule`")?;
    fields.retain(|key, value| !value.is_null() && !LABELS.contains(&&**key));
    if let Some(key) = fields.keys().find(|it| !MATCHER_KEYS.contains(&it.as_str())) {
        return Err(format!(
            "it has the key `{key}`; only {} are allowed",
            MATCHER_KEYS.join(", ")
        ));
    }
    matcher.sort_all_objects();
    expand(&matcher, &matcher["utils"], 0, &mut 0).map(|()| matcher.clone())
}

/// Rejects `matches` references that are circular or expand too far. ast-grep follows them at
/// compile time, where no steps are counted. References inside a relational rule such as `has` are
/// skipped, because ast-grep follows those only while matching.
fn expand(rule: &Json, utils: &Json, depth: usize, count: &mut usize) -> Result<(), String> {
    *count += 1;
    if *count > MAX_EXPANDED || depth > MAX_EXPANDED_DEPTH {
        return Err("its `matches` refer to each other in a circle, or too often".into());
    }
    let mut visit = |part: &Json| expand(part, utils, depth + 1, count);
    match rule {
        Json::Array(items) => items.iter().try_for_each(visit),
        Json::Object(fields) => fields.iter().try_for_each(|(key, part)| match (&**key, part) {
            ("matches", Json::String(name)) => visit(&utils[name]),
            ("matches", _) => Err("`matches` takes the name of one of `utils`".into()),
            ("has" | "inside" | "follows" | "precedes", _) if depth != 1 => Ok(()),
            _ => visit(part),
        }),
        _ => Ok(()),
    }
}

fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |it| it.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(" ")
}
