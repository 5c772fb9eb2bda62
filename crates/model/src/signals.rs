//! The evidence that a rules file looks for: weighted signals, and a table of classes.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::ParserBuilder;

use oraclebuild_core::error::{Location, Result};
use oraclebuild_core::table::{Text, Value};
use oraclebuild_lang::{Binding, Entry, Expr, Row, Scope, Yaml, bad_regex, compile_in};

/// A case-insensitive regex. `\w` and `\b` match only ASCII, which is many times faster.
struct Pattern {
    text: String,
    /// Compiled on first use, since compiling takes longer than a whole run with nothing stale.
    compiled: OnceLock<Result<Regex, String>>,
}

impl Pattern {
    /// A long pattern can be written as a list of alternatives.
    fn read(yaml: &Yaml) -> Result<Self> {
        let parts = yaml.texts()?;
        let check = |text: &str| {
            let mut parser =
                ParserBuilder::new().case_insensitive(true).unicode(false).utf8(false).build();
            parser.parse(text).map(drop).map_err(|cause| yaml.at.error(bad_regex(text, &cause)))
        };
        let text = parts.iter().map(|it| format!("(?:{it})")).collect::<Vec<_>>().join("|");
        check(&text).or_else(|error| parts.iter().try_for_each(|it| check(it)).and(Err(error)))?;
        Ok(Self { text, compiled: OnceLock::new() })
    }

    fn regex(&self) -> Result<&Regex, String> {
        let compile = || {
            let regex = RegexBuilder::new(&self.text).case_insensitive(true).unicode(false).build();
            regex.map_err(|cause| bad_regex(&self.text, &cause))
        };
        self.compiled.get_or_init(compile).as_ref().map_err(String::clone)
    }
}

/// The value's text, or each text if the value is a list.
fn texts(value: &Value) -> impl Iterator<Item = &[u8]> {
    value.items().iter().filter_map(Value::as_str).map(str::as_bytes)
}

/// The slots to search, each with the weight of a match there.
fn weighted_inputs(yaml: &Yaml, names: &Names<'_>) -> Result<Vec<(usize, f64)>> {
    yaml.entries()?
        .iter()
        .map(|it| Ok((names.slot(&it.name, &it.at)?, it.value.number()?)))
        .collect()
}

pub struct Signal {
    pub name: Text,
    search: Option<(Pattern, Vec<(usize, f64)>)>,
    unless: Option<Pattern>,
    when: Option<Expr>,
    weight: f64,
}

impl Signal {
    pub fn read(Entry { name, value: yaml, .. }: &Entry, names: &mut Names<'_>) -> Result<Self> {
        let searches = yaml.get("match").is_some();
        let keys: &[&str] = if searches {
            &["match", "in", "unless", "when"]
        } else {
            &["match", "when", "weight"]
        };
        yaml.allow_only(
            keys,
            if searches { "a signal with `match`" } else { "a signal without `match`" },
        )?;
        let search = yaml
            .get("match")
            .map(|it| Ok((Pattern::read(it)?, weighted_inputs(yaml.need("in")?, names)?)));
        let search = search.transpose()?;
        let when = if searches { yaml.get("when") } else { Some(yaml.need("when")?) };
        Ok(Self {
            name: name.as_str().into(),
            search,
            unless: yaml.get("unless").map(Pattern::read).transpose()?,
            when: when.map(|it| compile_in(it, names)).transpose()?,
            weight: if searches { 0.0 } else { yaml.need("weight")?.number()? },
        })
    }

    /// The text that `weigh` found, completed to whole words.
    pub fn first_match(&self, row: &Row) -> Result<Option<String>, String> {
        let Some((pattern, inputs)) = &self.search else { return Ok(None) };
        let (regex, unless) =
            (pattern.regex()?, self.unless.as_ref().map(Pattern::regex).transpose()?);
        let texts = inputs.iter().flat_map(|(slot, _)| texts(&row[*slot]));
        let mut texts = texts.filter(|text| !unless.is_some_and(|it| it.is_match(text)));
        Ok(texts.find_map(|text| {
            let (found, is_letter) =
                (regex.find(text)?, |it: &&u8| it.is_ascii_alphanumeric() || !it.is_ascii());
            let rest = |edge: Option<&u8>, beyond: &mut dyn Iterator<Item = &u8>| {
                edge.filter(is_letter).map_or(0, |_| beyond.take_while(is_letter).count())
            };
            let start = found.start()
                - rest(found.as_bytes().first(), &mut text[..found.start()].iter().rev());
            let end = found.end() + rest(found.as_bytes().last(), &mut text[found.end()..].iter());
            Some(String::from_utf8_lossy(&text[start..end]).trim().into())
        }))
    }

    /// The signal's weight, if it fires. With `match`, that is the weight of the
    /// first matching input.
    pub fn weigh(&self, row: &Row) -> Result<Option<f64>, String> {
        let weight = match &self.search {
            None => Some(self.weight),
            Some((pattern, inputs)) => {
                let (regex, unless) =
                    (pattern.regex()?, self.unless.as_ref().map(Pattern::regex).transpose()?);
                let fires = |text: &[u8]| {
                    regex.is_match(text) && !unless.is_some_and(|it| it.is_match(text))
                };
                inputs
                    .iter()
                    .find(|(slot, _)| texts(&row[*slot]).any(fires))
                    .map(|(_, weight)| *weight)
            }
        };
        match &self.when {
            Some(when) if weight.is_some() && !when.eval(row)?.is_true() => Ok(None),
            _ => Ok(weight),
        }
    }
}

/// Picks the table entry whose `match` pattern scores highest on the weighted inputs.
pub struct Classifier {
    inputs: Vec<(usize, f64)>,
    classes: Vec<(Pattern, Value)>,
    when: Option<Expr>,
}

impl Classifier {
    /// More matches than this in one input add nothing.
    const MAX_MATCHES: usize = 3;

    pub fn read(yaml: &Yaml, table: &Yaml, names: &mut Names<'_>) -> Result<Self> {
        yaml.allow_only(&["in", "table", "when"], "`classify`")?;
        let class =
            |entry: &Yaml| entry.get("match").map(|it| Ok((Pattern::read(it)?, entry.to_value())));
        Ok(Self {
            inputs: weighted_inputs(yaml.need("in")?, names)?,
            classes: table.items().iter().filter_map(class).collect::<Result<_>>()?,
            when: yaml.get("when").map(|it| compile_in(it, names)).transpose()?,
        })
    }

    /// The highest-scoring entry, or null if there is none. The earlier entry wins a tie.
    pub fn classify(&self, row: &Row) -> Result<Value, String> {
        let mut best = (0.0, &Value::Null);
        if self.when.as_ref().map_or(Ok(true), |when| when.eval(row).map(|it| it.is_true()))? {
            for (pattern, entry) in &self.classes {
                let regex = pattern.regex()?;
                let matches = |slot: usize| {
                    texts(&row[slot])
                        .flat_map(|it| regex.find_iter(it))
                        .take(Self::MAX_MATCHES)
                        .count()
                };
                let score: f64 = self
                    .inputs
                    .iter()
                    .map(|(slot, weight)| weight * (matches(*slot) as f64).sqrt())
                    .sum();
                if score > best.0 {
                    best = (score, entry);
                }
            }
        }
        Ok(best.1.clone())
    }
}

/// The names that a rules file has defined so far. Each is a slot of the row being judged.
pub struct Names<'a> {
    pub defined: Vec<String>,
    pub params: &'a mut dyn Scope,
}

impl Names<'_> {
    pub fn slot(&self, name: &str, at: &Location) -> Result<usize> {
        self.defined.iter().rposition(|it| it == name).ok_or_else(|| {
            at.error(format!("the rules define no `{name}` before this line"))
                .hint("name the columns that they read under `inputs`")
                .suggest(name, &self.defined)
        })
    }
}

impl Scope for Names<'_> {
    fn bind(&mut self, name: &str, field: Option<&str>, at: &Location) -> Result<Binding> {
        if name == "params" {
            self.params.bind(name, field, at)
        } else {
            self.slot(name, at).map(Binding::Whole)
        }
    }
}
