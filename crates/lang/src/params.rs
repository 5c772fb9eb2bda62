//! Params: their declarations, and the values that the user gives them.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::expr::{Binding, Expr, Scope};
use crate::files::Files;
use crate::key::{Key, Takes};
use crate::yaml::{Body, Entry, Yaml};
use oraclebuild_core::error::collect_all;
use oraclebuild_core::error::{Error, Location, Result};
use oraclebuild_core::table::{Type, Value, time};

const TYPES: [&str; 9] =
    ["string", "int", "float", "share", "bool", "date", "path", "list", "data"];

pub(super) const KEYS: [Key; 4] = [
    Key::new("type", Takes::Usually(&TYPES), "Default: that of the default."),
    Key::new("default", Takes::Any, "Its value without `--set`."),
    Key::new("doc", Takes::Text, "What it means."),
    Key::new(
        "secret",
        Takes::Flag,
        "Keeps its value out of releases and pins. Default: true if it only feeds a command's `env`.",
    ),
];
/// A param with one of these in its name is taken to hold a credential.
const CREDENTIAL_WORDS: [&str; 6] = ["token", "key", "secret", "password", "credential", "auth"];

const MIN_TOKEN_BYTES: usize = 12;

/// A value that overrides a param's default, as it would be typed after `--set NAME=`.
#[derive(Clone, Default)]
pub struct Override {
    pub name: String,
    pub text: String,
    /// The folder that a path is relative to.
    pub folder: PathBuf,
    /// Where the override is written. `None` if it comes from the command line.
    pub at: Option<Location>,
    /// Whether the value was saved as a secret.
    pub is_secret: bool,
}

impl Override {
    fn error(&self, cause: impl std::fmt::Display) -> Error {
        match &self.at {
            // The line is not shown, since a saved value may be a secret.
            Some(at) => Error::usage(format!("{at}: `{}`: {cause}", self.name)),
            None => Error::usage(format!("--set {}: {cause}", self.name)),
        }
    }
}

pub struct Param {
    pub name: String,
    ty: &'static str,
    /// For a `data` param, the parsed content of its file. Otherwise the given value or the
    /// default.
    pub value: Value,
    /// The folder that the value is relative to, when it is used as a path.
    folder: PathBuf,
    is_used_as_path: AtomicBool,
    /// The value of `secret:` in the param's declaration, if any.
    pub is_declared_secret: Option<bool>,
    is_saved_as_secret: bool,
    /// How many times the pipeline reads the param: in total, and for a program's environment.
    reads: AtomicUsize,
    environment_reads: AtomicUsize,
    /// The default's text and location. `None` if the default is absent or empty.
    default: Option<(String, Location)>,
    /// For a `data` param, the path of its file.
    file: Option<PathBuf>,
}

#[derive(Default)]
pub struct Params(Vec<Param>);

impl Params {
    pub fn new(declared: &[Entry], overrides: &[Override], files: &Files) -> Result<Self> {
        for given in overrides {
            if !declared.iter().any(|entry| entry.name == given.name) {
                let error = given.error("the pipeline has no such param");
                return Err(error.suggest(&given.name, declared.iter().map(|entry| &entry.name)));
            }
        }
        let param = |entry: &Entry| {
            Param::new(entry, overrides.iter().rfind(|it| it.name == entry.name), files)
        };
        collect_all(declared.iter().map(param)).map(Self)
    }

    /// Runs `read`, and also returns the params that it read, each with its number of reads.
    pub(super) fn watch<T>(&self, read: impl FnOnce() -> T) -> (T, Vec<(&Param, usize)>) {
        let before: Vec<usize> = self.0.iter().map(|it| it.reads.load(Relaxed)).collect();
        let result = read();
        let counts = self.0.iter().zip(before).map(|(it, n)| (it, it.reads.load(Relaxed) - n));
        (result, counts.filter(|it| it.1 > 0).collect())
    }

    /// Runs `read`, counting the params that it reads as passed to a program's environment.
    pub(super) fn for_environment<T>(&self, read: impl FnOnce() -> T) -> T {
        let (result, params) = self.watch(read);
        params.iter().for_each(|(it, count)| _ = it.environment_reads.fetch_add(*count, Relaxed));
        result
    }

    /// Whether this text is some param's default.
    pub(super) fn has_default(&self, text: &str) -> bool {
        self.0.iter().any(|it| it.default.as_ref().is_some_and(|it| it.0 == text))
    }

    /// Whether the param's value must stay out of releases and pins.
    pub fn is_secret(&self, name: &str) -> bool {
        self.0.iter().any(|it| it.name == name && it.is_secret())
    }

    /// The files of the secret `data` params.
    pub(super) fn secret_files(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(|it| it.is_secret()).filter_map(|it| it.file.as_deref())
    }

    /// Fails if a secret param's default may be a credential, since the pipeline file is published.
    pub fn check_publishable(&self) -> Result<()> {
        for param in self.0.iter().filter(|it| it.ty != "data" && it.is_secret()) {
            let name = param.name.to_lowercase();
            let is_named =
                param.ty == "string" && CREDENTIAL_WORDS.iter().any(|word| name.contains(word));
            let is_credential = |(text, _): &&(String, Location)| {
                param.is_declared_secret.is_some()
                    || is_named
                    || param.ty != "path" && may_be_token(text)
            };
            if let Some((_, at)) = param.default.as_ref().filter(is_credential) {
                let name = &param.name;
                // The error has no location of its own, or the terminal would print the secret's line.
                return Err(Error::usage(format!("{at}: the default of the secret param `{name}` would be published"))
                    .hint(format!(
                        "remove the default and use `oraclebuild set {name}=VALUE`, or declare it `secret: false`"
                    )));
            }
        }
        Ok(())
    }

    pub fn get(&self, name: &str, at: &Location) -> Result<&Param> {
        self.0.iter().find(|param| param.name == name).ok_or_else(|| {
            let names = self.0.iter().map(|param| &param.name);
            at.error(format!("there is no param `{name}`"))
                .hint("declare it under `params:`")
                .suggest(name, names)
        })
    }

    pub fn is_path(&self, name: &str) -> bool {
        let is_path =
            |it: &Param| matches!(it.ty, "path" | "data") || it.is_used_as_path.load(Relaxed);
        self.0.iter().any(|it| it.name == name && is_path(it))
    }

    /// The name and value of each param, excluding secrets and `data` params.
    pub fn shown(&self) -> impl Iterator<Item = (&str, serde_json::Value)> {
        self.0
            .iter()
            .filter(|it| it.ty != "data" && !it.is_secret())
            .map(|it| (&*it.name, serde_json::json!(it.value)))
    }

    pub fn binding(&self, field: Option<&str>, at: &Location) -> Result<&Param> {
        let bare = || at.error("`params` stands alone").hint("name one, as in `params.model`");
        self.get(field.ok_or_else(bare)?, at).inspect(|it| _ = it.reads.fetch_add(1, Relaxed))
    }

    /// The absolute path (or JSON list of paths) of each `path` param whose files exist. This
    /// leaves out URLs, which may hold a password.
    pub fn paths(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.iter().filter(|param| param.ty == "path").filter_map(|param| {
            let place = |it: &Value| {
                let path = std::path::absolute(join(&param.folder, it.as_str()?)).ok()?;
                path.exists().then(|| path.display().to_string())
            };
            let places = match &param.value {
                Value::List(all) => {
                    Value::list(all.iter().map(place).collect::<Option<Vec<_>>>()?).to_json()
                }
                one => place(one)?,
            };
            Some((param.name.as_str(), places))
        })
    }

    /// Each `path` param that has a value, with its resolved paths, whether or not they exist.
    pub fn places(&self) -> impl Iterator<Item = (&str, Vec<PathBuf>)> {
        let set = self.0.iter().filter(|it| it.ty == "path" && it.value.is_true());
        set.map(|param| {
            let place = |it: &Value| join(&param.folder, &it.to_text());
            (param.name.as_str(), param.value.items().iter().map(place).collect())
        })
    }

    /// The first param that `yaml` appears to read, found by a text search. Meant for messages.
    pub fn named_in(&self, yaml: &Yaml) -> Option<&str> {
        let text = yaml.to_value().to_json();
        let name = text
            .split_once("params.")?
            .1
            .split(|it: char| !it.is_alphanumeric() && it != '_')
            .next()?;
        self.0.iter().map(|it| &*it.name).find(|it| *it == name)
    }

    /// `yaml` with each `{{ }}` in its text filled in from the params.
    pub fn fill(&self, yaml: &Yaml) -> Result<Yaml> {
        let body = match &yaml.body {
            Body::Scalar(Value::Text(text)) if Expr::has_tags(text) => {
                return Ok(Yaml::from_value(&self.fill_text(text, &yaml.at)?.0, &yaml.at));
            }
            Body::Scalar(_) => yaml.body.clone(),
            Body::List(items) => {
                Body::List(items.iter().map(|it| self.fill(it)).collect::<Result<_>>()?)
            }
            Body::Map(entries) => {
                let fill = |it: &Entry| Ok(Entry { value: self.fill(&it.value)?, ..it.clone() });
                Body::Map(entries.iter().map(fill).collect::<Result<_>>()?)
            }
        };
        Ok(Yaml { at: yaml.at.clone(), body })
    }

    /// Fills params into a path, and also returns the folder that it is relative to. That is the
    /// param's folder if the text starts with a param, and otherwise the folder of the file at
    /// `at`.
    pub fn fill_path(&self, text: &str, at: &Location) -> Result<(Value, PathBuf)> {
        let (value, leading) = self.fill_text(text, at)?;
        leading.inspect(|param| param.is_used_as_path.store(true, Relaxed));
        Ok((value, leading.map_or(at.folder(), |param| &param.folder).into()))
    }

    /// Fills params into `text`. If it starts with `{{`, also returns the param whose value equals
    /// the result (as with `params.a or params.b`), or else the first param that it reads.
    pub fn fill_text(&self, text: &str, at: &Location) -> Result<(Value, Option<&Param>)> {
        if !Expr::has_tags(text) {
            return Ok((text.into(), None));
        }
        let mut scope = OnlyParams { params: self, named: Vec::new() };
        let value =
            Expr::interpolated(text, at, &mut scope)?.eval(&[]).map_err(|it| at.error(it))?;
        let leading = scope.named.iter().find(|it| it.value == value).or(scope.named.first());
        Ok((value, leading.copied().filter(|_| text.starts_with("{{"))))
    }
}

struct OnlyParams<'a> {
    params: &'a Params,
    named: Vec<&'a Param>,
}

impl Scope for OnlyParams<'_> {
    fn bind(&mut self, name: &str, field: Option<&str>, at: &Location) -> Result<Binding> {
        if name != "params" {
            return Err(at
                .error(format!(
                    "this setting is the same for every row, so it cannot read `{name}`"
                ))
                .hint("only `params.NAME` can stand here"));
        }
        let param = self.params.binding(field, at)?;
        self.named.push(param);
        Ok(Binding::Constant(param.value.clone()))
    }
}

/// Guesses whether `text` is a credential rather than, say, a mode or a thread count: it is long,
/// and has a digit or an `@` (as in `user:password@host`).
fn may_be_token(text: &str) -> bool {
    text.len() >= MIN_TOKEN_BYTES && text.contains(|it: char| it.is_ascii_digit() || it == '@')
}

impl Param {
    fn is_secret(&self) -> bool {
        // A param that is never read may still be a secret of another pipeline in the same folder.
        let is_inferred = match self.reads.load(Relaxed) {
            0 => self.is_saved_as_secret,
            reads => reads == self.environment_reads.load(Relaxed),
        };
        self.is_declared_secret.unwrap_or(is_inferred)
    }

    fn new(entry: &Entry, given: Option<&Override>, files: &Files) -> Result<Self> {
        let set = given.map(|it| it.text.as_str());
        let Entry { name, at, value: declared } = entry;
        let default = if declared.is_map() {
            declared.allow_keys(&KEYS, "a param")?;
            declared.get("default").map(Yaml::to_value).unwrap_or_default()
        } else {
            declared.to_value()
        };
        let ty = match (declared.get("type"), &default) {
            (Some(ty), _) => type_named(ty)?,
            (_, Value::Bool(_)) => "bool",
            (_, Value::Int(_)) => "int",
            (_, Value::Float(_)) => "float",
            (_, Value::List(_)) => "list",
            _ => "string",
        };
        let folder = given.map_or(at.folder(), |it| &it.folder);
        let default_text = Some(default.to_string())
            .filter(|it| !default.is_null() && !matches!(&**it, "" | "[]"))
            .map(|it| (it, at.clone()));
        let mut item = Type::Null;
        default.items().iter().for_each(|it| item.widen(it));
        let written = match set {
            Some("") if ty != "string" => Value::Null,
            Some(text) => text.into(),
            None => default,
        };
        let file = written.as_str().filter(|_| ty == "data").map(|it| join(folder, it));
        let value = match (ty, &written) {
            _ if let Some(file) = &file => match files.is_pinned() && !file.exists() {
                // A pin made elsewhere does not include the file of a secret param.
                true => Ok(Value::Null),
                false => files.yaml(file).map(|it| it.to_value()).map_err(|it| it.message),
            },
            ("list", Value::Text(text))
                if set.is_some() && matches!(item, Type::Int | Type::Float | Type::Bool) =>
            {
                Type::list(item).fit(&split_list(text))
            }
            ("share", _) => fit("float", &written).and_then(|it| match it.as_f64() {
                Some(number) if !(0.0..=1.0).contains(&number) => {
                    Err(format!("{written} is not a number from 0 to 1"))
                }
                _ => Ok(it),
            }),
            ("path", Value::Text(text)) => Ok(paths_in(text, folder)),
            ("path", Value::List(_)) => Type::list(Type::Text).fit(&written),
            _ => fit(ty, &written),
        };
        let value = value.map_err(|cause| match given {
            Some(given) => given.error(cause),
            None => at.error(format!("param `{name}`: {cause}")),
        })?;
        Ok(Self {
            name: name.clone(),
            ty,
            value,
            folder: folder.into(),
            is_used_as_path: false.into(),
            is_declared_secret: declared.get("secret").map(Yaml::flag).transpose()?,
            is_saved_as_secret: given.is_some_and(|it| it.is_secret),
            reads: 0.into(),
            environment_reads: 0.into(),
            default: default_text,
            file,
        })
    }
}

fn type_named(ty: &Yaml) -> Result<&'static str> {
    let spelt = ty.text()?;
    let usual = Type::parse(&spelt).map_or(spelt.to_lowercase(), |ty| match ty {
        Type::Timestamp => "date".into(),
        ty => ty.to_string(),
    });
    let unknown =
        || ty.at.error(format!("a param cannot be of type `{spelt}`")).suggest(&spelt, TYPES);
    TYPES.into_iter().find(|known| *known == usual).ok_or_else(unknown)
}

fn fit(ty: &str, value: &Value) -> Result<Value, String> {
    match (ty, value) {
        ("list", Value::Text(text)) => Ok(split_list(text)),
        ("list", _) => Ok(Value::list(value.items().to_vec())),
        ("data", _) | (_, Value::Null) => Ok(value.clone()),
        ("date", _) => match time::parse(&value.to_text()) {
            Ok(time) => Ok(time.to_string().into()),
            Err(cause) => Err(format!("{} {cause}", value.quoted())),
        },
        _ => Type::parse(ty).unwrap_or(Type::Text).fit(value),
    }
}

/// Parses a list written as `a,b`, `[a, b]` or JSON.
pub fn split_list(text: &str) -> Value {
    if let Ok(items) = serde_json::from_str::<Vec<serde_json::Value>>(text) {
        return Value::list(items);
    }
    let bare = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text);
    Value::list(bare.split(',').map(str::trim).filter(|item| !item.is_empty()))
}

/// Whether `text` is `scheme://...` or ssh's `host:path`. The latter could also be a file name.
pub fn is_url(text: &str) -> bool {
    text.split_once(':').is_some_and(|(before, _)| !before.is_empty() && !before.contains('/'))
}

/// Whether `text` is `scheme://...` or `user@host:path`, and so is clearly not a file name.
pub fn is_full_url(text: &str) -> bool {
    let login = text.split_once(':').map(|it| it.0);
    text.contains("://") || login.is_some_and(|it| it.contains('@') && !it.contains(['/', ',']))
}

/// Parses one path or URL, or a list of them. Commas separate items only if `text` is bracketed or
/// some item is a URL or an existing file, and `text` is not itself an existing file.
pub fn paths_in(text: &str, folder: &Path) -> Value {
    let (parts, exists) = (split_list(text), |it: &str| join(folder, it).exists());
    let mut telling = parts.items().iter().skip(is_url(text).into()).map(Value::to_text);
    // A full URL's query or password may contain `,x:y`, which must not count as a second URL.
    let is_address = if is_full_url(text) { is_full_url } else { is_url };
    let is_list = text.starts_with('[') && text.ends_with(']')
        || text.contains(',') && telling.any(|it| is_address(&it) || exists(&it));
    if is_list && !exists(text) { parts } else { text.into() }
}

/// Resolves `path` against `folder`. Expands `~/`, since a shell leaves it in `--set a=~/b`.
pub fn join(folder: &Path, path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}
