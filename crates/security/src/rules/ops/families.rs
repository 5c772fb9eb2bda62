//! `families`: reads YAML files of flaw families into one row, with the columns `families`,
//! `invariants` and `rules`. docs/reference/families.md describes the files.

use std::collections::BTreeMap;

use serde_json::json;

use crate::pattern::pattern_text;
use crate::rules::{MATCHER_KEYS, Predicate, Syntax};
use oraclebuild_core::error::{Location, Result};
use oraclebuild_core::input;
use oraclebuild_core::table::{Value, typed};
use oraclebuild_engine::{Cx, Op, OpKind, Outcome, Pieces, Source, SourceSnapshot};
use oraclebuild_lang::{Entry, Key, Keys, Part, Place, Settings, Takes, Yaml, existing};

pub const KIND: OpKind = OpKind {
    name: "families",
    doc: "One row with the families of flaws and their rules.",
    version: 1,
    is_source: true,
    keys: &[Key::needed("path", Takes::TEXTS, "Files or folders of families.")],
    build,
};

const COLUMNS: [(&str, &str, &str); 3] = [
    (
        "families",
        "json",
        "Each family by its name: `title`, `cwes`, `message`, `failure` and `limit_is_failure`.",
    ),
    (
        "invariants",
        "json",
        "Each invariant by its id: `family`, `source`, `sink`, `guard`, `statement`, `applicability` and `delta`.",
    ),
    (
        "rules",
        "json",
        "A list of rules: `id`, `origin`, `family`, `invariant`, `language`, `matcher`, `fixtures` and `witness`.",
    ),
];
const DEFINING_KEYS: [&str; 5] = ["title", "cwes", "message", "failure", "limit_is_failure"];
const FILE_KEYS: [&str; 5] = ["family", "invariants", "language", "negatives", "rules"];
const INVARIANT_TEXTS: [&str; 4] = ["source", "sink", "guard", "statement"];
const RULE_KEYS: [&str; 9] = [
    "invariant",
    "language",
    "rule",
    "constraints",
    "utils",
    "vulnerable",
    "repaired",
    "negatives",
    "witness",
];
const APPLICABILITIES: [&str; 5] = [
    "dependency-only",
    "consumer-analyzable",
    "library-author-analyzable",
    "configuration",
    "unknown",
];

struct Folders(Vec<Place>);

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    settings.declare_keys(Keys::Single);
    settings.require_key("path")?;
    Ok(Op::Source(Box::new(Folders(settings.places("path")?))))
}

/// Definitions by name, each with its location for error messages.
#[derive(Default)]
struct Named(BTreeMap<String, (Location, Value)>);

impl Named {
    fn add(&mut self, kind: &str, name: &str, at: &Location, value: Value) -> Result<()> {
        let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it));
        if !is_plain || matches!(name, "" | "none" | "unknown") {
            return Err(at
                .error(format!("`{name}` cannot name {kind}"))
                .hint("use letters, digits and dashes"));
        }
        match self.0.insert(name.into(), (at.clone(), value)) {
            Some((other, _)) => Err(at
                .error(format!("there is already {kind} `{name}`, at {other}"))
                .hint("rename one")),
            None => Ok(()),
        }
    }

    fn known(&self, kind: &str, name: &Yaml) -> Result<&Value> {
        let text = name.text()?;
        let unknown = || {
            name.at
                .error(format!("no file defines the {kind} `{text}`"))
                .suggest(&text, self.0.keys())
        };
        self.0.get(&text).map(|it| &it.1).ok_or_else(unknown)
    }

    fn to_map(&self) -> Value {
        Value::map(self.0.iter().map(|(name, it)| (&**name, it.1.clone())))
    }
}

fn entries<'a>(file: &'a Yaml, key: &str) -> Result<&'a [Entry]> {
    file.get(key).map_or(Ok(&[]), Yaml::entries)
}

fn texts(owner: &Yaml, key: &str) -> Result<Vec<String>> {
    owner.get(key).map_or(Ok(Vec::new()), Yaml::texts)
}

fn cwe(yaml: &Yaml) -> Result<String> {
    crate::advisories::cwe::cwe_id(&yaml.text()?)
        .ok_or_else(|| yaml.expected("a CWE, such as CWE-22"))
}

fn family(file: &Yaml) -> Result<Value> {
    let cwes = file
        .get("cwes")
        .map_or(&[][..], Yaml::items)
        .iter()
        .map(cwe)
        .collect::<Result<Vec<_>>>()?;
    Ok(Value::map([
        ("name", file.need("family")?.text()?.into()),
        ("title", file.need("title")?.text()?.into()),
        ("cwes", Value::list(cwes)),
        ("message", pattern_text(file, "message")?),
        ("failure", pattern_text(file, "failure")?),
        ("limit_is_failure", file.get("limit_is_failure").map_or(Ok(false), Yaml::flag)?.into()),
    ]))
}

fn invariant(Entry { name, value: yaml, .. }: &Entry, family: &Value) -> Result<Value> {
    yaml.allow_only(&[&INVARIANT_TEXTS[..], &["applicability", "delta"]].concat(), "an invariant")?;
    let applicability =
        yaml.get("applicability").map_or(Ok("unknown".into()), Yaml::text)?.to_lowercase();
    if !APPLICABILITIES.contains(&&*applicability) {
        let unknown =
            yaml.need("applicability")?.at.error(format!("`{applicability}` is no applicability"));
        return Err(unknown.suggest(&applicability, APPLICABILITIES));
    }
    let mut fields = vec![
        ("id", name.as_str().into()),
        ("family", family.field("name").clone()),
        ("applicability", applicability.into()),
        ("delta", pattern_text(yaml, "delta")?),
    ];
    for key in INVARIANT_TEXTS {
        fields.push((key, yaml.need(key)?.text()?.trim().into()));
    }
    Ok(Value::map(fields))
}

fn witness(yaml: &Yaml) -> Result<Value> {
    yaml.allow_only(&["run", "script"], "a witness")?;
    Ok(Value::map([
        ("run", Value::list(yaml.need("run")?.arguments()?)),
        ("script", yaml.need("script")?.text()?.into()),
    ]))
}

/// Adds one rule for each of the entry's languages. For every language after the first, the id gets
/// the language as a suffix.
fn add_rule(entry: &Entry, file: &Yaml, invariants: &Named, rules: &mut Named) -> Result<()> {
    let Entry { name, at, value: yaml } = entry;
    yaml.allow_only(&RULE_KEYS, "a rule")?;
    let invariant = invariants.known("invariant", yaml.need("invariant")?)?;
    let matcher =
        Value::map(MATCHER_KEYS.map(|key| (key, yaml.get(key).map(Yaml::to_value).into())));
    let fixtures = Value::map([
        ("vulnerable", yaml.need("vulnerable")?.text()?.into()),
        ("repaired", yaml.need("repaired")?.text()?.into()),
        ("negatives", Value::list([texts(yaml, "negatives")?, texts(file, "negatives")?].concat())),
    ]);
    for (position, language) in file
        .get("language")
        .filter(|_| yaml.get("language").is_none())
        .map_or_else(|| yaml.need("language"), Ok)?
        .items()
        .iter()
        .enumerate()
    {
        let written = language.text()?;
        let unknown = || {
            language
                .at
                .error(format!("there is no language `{written}`"))
                .suggest(&written, Syntax::all().map(Syntax::name))
        };
        let language = Syntax::named(&written).ok_or_else(unknown)?.name();
        let predicate = Predicate::compile(language, &matcher).map_err(|cause| {
            at.error(format!("`{name}` is no ast-grep rule for {language}: {cause}"))
        })?;
        let id = if position == 0 {
            name.clone()
        } else {
            format!("{name}-{}", language.to_lowercase())
        };
        let rule = Value::map([
            ("id", id.as_str().into()),
            ("origin", "pack".into()),
            ("family", invariant.field("family").clone()),
            ("invariant", invariant.field("id").clone()),
            ("language", language.into()),
            ("matcher", predicate.matcher),
            ("fixtures", fixtures.clone()),
            (
                "witness",
                yaml.get("witness").filter(|_| position == 0).map(witness).transpose()?.into(),
            ),
        ]);
        rules.add("a rule", &id, at, rule)?;
    }
    Ok(())
}

/// Builds the row. It takes three passes, because a file may add to a family that another file
/// defines.
fn pack(files: &[Yaml]) -> Result<Vec<Value>> {
    let (mut families, mut invariants, mut rules) = <(Named, Named, Named)>::default();
    for file in files {
        file.allow_only(&[DEFINING_KEYS, FILE_KEYS].concat(), "a family's file")?;
        let name = file.need("family")?;
        if DEFINING_KEYS.iter().any(|it| file.get(it).is_some()) {
            families.add("a family", &name.text()?, &name.at, family(file)?)?;
        }
    }
    for file in files {
        let family = families.known("family", file.need("family")?)?;
        for entry in entries(file, "invariants")? {
            invariants.add("an invariant", &entry.name, &entry.at, invariant(entry, family)?)?;
        }
    }
    for file in files {
        entries(file, "rules")?
            .iter()
            .try_for_each(|it| add_rule(it, file, &invariants, &mut rules))?;
    }
    Ok(vec![
        families.to_map(),
        invariants.to_map(),
        Value::list(rules.0.into_values().map(|it| it.1)),
    ])
}

impl Source for Folders {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        let mut paths = Vec::new();
        for place in &self.0 {
            let mut found = input::expand(&place.path(), &place.written)?;
            found.retain(|it| {
                ["yaml", "yml"].iter().any(|extension| input::has_extension(it, extension))
            });
            if found.is_empty() {
                return Err(place
                    .at
                    .error(format!("{} holds no family's file", existing(place)?.display()))
                    .hint("its name must end in .yaml or .yml"));
            }
            paths.extend(found);
        }
        // Read a file only once, even if it is among the shipped families and a param names it too.
        let mut seen = std::collections::HashSet::new();
        paths.retain(|it| seen.insert(it.canonicalize().unwrap_or_else(|_| it.clone())));
        let stamped = cx.store.file_digests(&paths)?;
        let digest = Value::list(stamped.iter().map(|it| it.0.to_string())).digest();
        Ok(SourceSnapshot {
            parts: vec![Part::named("a family's file".into(), digest)],
            facts: json!({"files": paths.len()}),
            read: Box::new(move |pieces: &Pieces<'_>| {
                pieces.piece(digest, |cutter| {
                    let files =
                        paths.iter().map(|it| Yaml::load(it)).collect::<Result<Vec<_>>>()?;
                    paths
                        .iter()
                        .zip(&stamped)
                        .try_for_each(|(path, it)| it.1.ensure_unchanged(path))?;
                    cutter.push("all".into(), Outcome::Row(pack(&files)?))
                })
            }),
        })
    }
}
