//! Parses a YAML (or JSON) file into a tree in which every element has its line number.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use crate::key::Key;
use oraclebuild_core::error::collect_all;
use oraclebuild_core::error::{Error, Location, Result};
use oraclebuild_core::input::read_definition;
use oraclebuild_core::table::{Encoder, Text, Value};

#[derive(Clone)]
pub struct Yaml {
    pub at: Location,
    pub body: Body,
}

#[derive(Clone)]
pub enum Body {
    Scalar(Value),
    List(Vec<Yaml>),
    /// In the author's order.
    Map(Vec<Entry>),
}

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub at: Location,
    pub value: Yaml,
}

impl Yaml {
    pub fn load(path: &Path) -> Result<Self> {
        let file: Arc<Path> = path.into();
        let options = serde_saphyr::options! {
            strict_booleans: true,
            with_snippet: false,
            leading_zero_numbers_as_strings: true,
        };
        let text = read_definition(path).map_err(|error| Error::usage(error.message))?;
        let raw = serde_saphyr::from_str_with_options(&text, options).map_err(|cause| {
            let line = cause.location().map_or(1, |at| at.line());
            let (at, cause) = (Location { file: file.clone(), line }, cause.without_snippet().to_string());
            if ["budget breached", "limit exceeded"].iter().any(|it| cause.contains(it)) {
                return at.error(format!("the file is past a limit: {cause}")).hint(
                    "keep to 64 levels, 50,000 aliases, and 250,000 values and 64 MiB with aliases expanded",
                );
            }
            if let Some((duplicate, _)) = cause.split_once(", set DuplicateKeyPolicy") {
return at.error(duplicate).hint("rename one, or remove it");
}
at.error(cause).hint(
                "check the indentation, and quote a value that starts with `{{` or holds `: `",
            )
        })?;
        Ok(Self::placed(raw, &file))
    }

    fn placed(raw: Spanned<Raw>, file: &Arc<Path>) -> Self {
        let at = |line: u64| Location { file: file.clone(), line: line.max(1) };
        let entry = |(name, value): (Spanned<Raw>, _)| Entry {
            at: at(name.referenced.line()),
            name: Self::placed(name, file).to_value().to_string(),
            value: Self::placed(value, file),
        };
        let body = match raw.value {
            Raw::Scalar(value) => Body::Scalar(value),
            Raw::List(items) => {
                Body::List(items.into_iter().map(|item| Self::placed(item, file)).collect())
            }
            Raw::Map(entries) => Body::Map(entries.into_iter().map(entry).collect()),
        };
        Self { at: at(raw.referenced.line()), body }
    }

    pub fn from_value(value: &Value, at: &Location) -> Self {
        let entry = |(name, value): (&Text, &Value)| Entry {
            name: name.to_string(),
            at: at.clone(),
            value: Self::from_value(value, at),
        };
        let body = match value {
            Value::List(items) => {
                Body::List(items.iter().map(|it| Self::from_value(it, at)).collect())
            }
            Value::Map(fields) => Body::Map(fields.iter().map(entry).collect()),
            scalar => Body::Scalar(scalar.clone()),
        };
        Self { at: at.clone(), body }
    }

    pub fn to_value(&self) -> Value {
        match &self.body {
            Body::Scalar(value) => value.clone(),
            Body::List(items) => Value::list(items.iter().map(Self::to_value)),
            Body::Map(entries) => {
                Value::map(entries.iter().map(|it| (&*it.name, it.value.to_value())))
            }
        }
    }

    /// Unlike `to_value`, this keeps map entries in the order in which they were written.
    pub fn to_json(&self) -> serde_json::Value {
        match &self.body {
            Body::Scalar(value) => serde_json::json!(value),
            Body::List(items) => items.iter().map(Self::to_json).collect(),
            Body::Map(entries) => {
                entries.iter().map(|it| (it.name.clone(), it.value.to_json())).collect()
            }
        }
    }

    /// Encodes the content for hashing. Order matters, but line numbers and comments do not.
    pub fn encode(&self, out: &mut Encoder) {
        match &self.body {
            Body::Scalar(value) => _ = out.count(0).value(value),
            Body::List(items) => {
                out.count(1).count(items.len());
                items.iter().for_each(|item| item.encode(out));
            }
            Body::Map(entries) => {
                out.count(2).count(entries.len());
                entries.iter().for_each(|entry| entry.value.encode(out.bytes(&entry.name)));
            }
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.body, Body::Scalar(Value::Null))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.body, Body::Map(_))
    }

    /// The value under `name`, unless it is absent or null.
    pub fn get(&self, name: &str) -> Option<&Yaml> {
        let Body::Map(entries) = &self.body else { return None };
        entries.iter().find(|it| it.name == name).map(|it| &it.value).filter(|it| !it.is_null())
    }

    pub fn need(&self, name: &str) -> Result<&Yaml> {
        self.get(name).ok_or_else(|| self.at.error(format!("`{name}` is missing")))
    }

    pub fn expected(&self, what: &str) -> Error {
        self.at.error(format!("expected {what}, found {}", self.to_value().quoted()))
    }

    pub fn entries(&self) -> Result<&[Entry]> {
        match &self.body {
            Body::Map(entries) => Ok(entries),
            Body::Scalar(Value::Null) => Ok(&[]),
            _ => Err(self.expected("a map of `name: value`")),
        }
    }

    /// The entries of the map under `name`, or none if it is absent.
    pub fn section(&self, name: &str) -> Result<&[Entry]> {
        self.get(name).map_or(Ok(&[]), Self::entries)
    }

    /// The items of a list. Null counts as an empty list, and anything else as a list of one.
    pub fn items(&self) -> &[Yaml] {
        match &self.body {
            Body::List(items) => items,
            Body::Scalar(Value::Null) => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// Checks that this is a map with no key but the `known` ones.
    pub fn allow_only(&self, known: &[&str], owner: &str) -> Result<()> {
        let unknown = self.entries()?.iter().filter(|it| !known.contains(&&*it.name));
        let error = |Entry { name, at, .. }: &Entry| {
            Err::<(), _>(at.error(format!("{owner} has no key `{name}`")).suggest(name, known))
        };
        collect_all(unknown.map(error)).map(drop)
    }

    pub fn allow_keys(&self, known: &[Key], owner: &str) -> Result<()> {
        self.allow_only(&known.iter().map(|it| it.name).collect::<Vec<_>>(), owner)
    }

    pub fn text(&self) -> Result<String> {
        match &self.body {
            Body::Scalar(value) => Ok(value.to_string()),
            Body::Map(_) => Err(self.expected("text").hint("quote a value that starts with `{{`")),
            Body::List(_) => Err(self.expected("text")),
        }
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        self.items().iter().map(Self::text).collect()
    }

    /// Reads a command line: a non-empty list of a program and its arguments.
    pub fn arguments(&self) -> Result<Vec<String>> {
        match self.to_value() {
            Value::List(items) if !items.is_empty() => self.texts(),
            _ => Err(self
                .expected("a list of arguments")
                .hint("write it as [python3, script.py]; no shell is involved")),
        }
    }

    pub fn flag(&self) -> Result<bool> {
        match self.body {
            Body::Scalar(Value::Bool(flag)) => Ok(flag),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn number(&self) -> Result<f64> {
        self.to_value().as_f64().ok_or_else(|| self.expected("a number"))
    }

    pub fn positive(&self) -> Result<usize> {
        self.count().ok().filter(|it| *it > 0).ok_or_else(|| self.expected("1 or more"))
    }

    pub fn share(&self) -> Result<f64> {
        let share = self.to_value().as_f64().filter(|share| (0.0..=1.0).contains(share));
        share.ok_or_else(|| self.expected("a share from 0 to 1"))
    }

    pub fn count(&self) -> Result<usize> {
        self.to_value().as_usize().ok_or_else(|| self.expected("a whole number, 0 or more"))
    }
}

enum Raw {
    Scalar(Value),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<Raw>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $source:ty,)*) => {$(
        fn $method<E: de::Error>(self, value: $source) -> Result<Raw, E> {
            Ok(Raw::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a number, a list or a map")
    }

    visit_scalars! { visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str, }

    fn visit_unit<E: de::Error>(self) -> Result<Raw, E> {
        Ok(Raw::Scalar(Value::Null))
    }

    fn visit_none<E: de::Error>(self) -> Result<Raw, E> {
        self.visit_unit()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Raw::Map)
    }
}
