//! The arguments of a phase: what its `with` gives, checked against the `args` of its file.

use crate::key::{Key, Takes};
use crate::yaml::{Body, Entry, Yaml};
use oraclebuild_core::error::{Location, Result, collect_all};

pub const KEYS: [Key; 2] = [
    Key::new("doc", Takes::Text, "What it means."),
    Key::new("default", Takes::Any, "Its value if `with` does not give one."),
];

/// Each argument with its value. A file that declares no `args` takes any.
pub fn bind(declared: Option<&Yaml>, given: &[Entry], phase: &Location) -> Result<Vec<Entry>> {
    let Some(declared) = declared.map(Yaml::entries).transpose()? else { return Ok(given.into()) };
    let unknown = given.iter().filter(|it| !declared.iter().any(|known| known.name == it.name));
    let unknown = unknown.map(|Entry { name, at, .. }| {
        Err(at
            .error(format!("the phase has no argument `{name}`"))
            .suggest(name, declared.iter().map(|it| &it.name)))
    });
    let bound = declared.iter().map(|entry| {
        entry.value.allow_keys(&KEYS, "an argument")?;
        let default = entry.value.entries()?.iter().find(|it| it.name == "default");
        let found = given.iter().find(|it| it.name == entry.name).or(default);
        let missing = || {
            phase
                .error(format!("the phase needs the argument `{}`", entry.name))
                .hint("give it under `with`")
        };
        found.map(|it| Entry { name: entry.name.clone(), ..it.clone() }).ok_or_else(missing)
    });
    collect_all(unknown.chain(bound))
}

/// Replaces each value that is exactly `{{ args.NAME }}`. A list that replaces an item of a list is
/// spliced into it. The value keeps its location, so a path is relative to the file that gave it.
pub fn fill(yaml: &Yaml, arguments: &[Entry]) -> Result<Yaml> {
    let body = match &yaml.body {
        Body::Scalar(_) => return Ok(named_by(yaml, arguments)?.unwrap_or(yaml).clone()),
        Body::List(items) => {
            let filled = |item: &Yaml| match named_by(item, arguments)? {
                Some(value) => Ok(value.items().to_vec()),
                None => fill(item, arguments).map(|it| vec![it]),
            };
            Body::List(collect_all(items.iter().map(filled))?.concat())
        }
        Body::Map(entries) => {
            let filled = |it: &Entry| {
                Ok(Entry {
                    value: fill(&it.value, arguments)?,
                    name: it.name.clone(),
                    at: it.at.clone(),
                })
            };
            Body::Map(collect_all(entries.iter().map(filled))?)
        }
    };
    Ok(Yaml { at: yaml.at.clone(), body })
}

fn named_by<'a>(yaml: &Yaml, arguments: &'a [Entry]) -> Result<Option<&'a Yaml>> {
    let Body::Scalar(value) = &yaml.body else { return Ok(None) };
    let inner = value.as_str().and_then(|it| it.trim().strip_prefix("{{")?.strip_suffix("}}"));
    let name = inner.and_then(|it| it.trim().strip_prefix("args."));
    // Without arguments, `args` may be the name of a node.
    let Some(name) = name.filter(|_| !arguments.is_empty()) else { return Ok(None) };
    let unknown = || {
        yaml.at
            .error(format!("the phase has no argument `{name}`"))
            .suggest(name, arguments.iter().map(|it| &it.name))
    };
    arguments.iter().find(|it| it.name == name).map(|it| Some(&it.value)).ok_or_else(unknown)
}
