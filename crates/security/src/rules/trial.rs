//! Puts rules through the gates on one fix, and counts their hits in the rest of the project.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use super::gates::{Gated, Noise, Policy, Site};
use super::{Code, Predicate, Source, Syntax, disguised};
use crate::git::{Fault, FileKind, Id, Objects, parse_id};
use oraclebuild_core::input::source_text;
use oraclebuild_core::table::{Fields, Value, sha256_hex};
use oraclebuild_engine::stop_if_interrupted;

const VERDICT: [&str; 6] = ["id", "sha256", "fixtures_sha256", "gates", "noise", "noise_files"];
const MAX_TEXT_BYTES: usize = 256 << 20;
/// A syntax tree takes about twenty times the memory of its text.
const MAX_PARSED_BYTES: usize = 8 << 20;

pub struct Text {
    pub bytes: Vec<u8>,
    lines: usize,
}

/// What the fixes of a run share. Most of a project's files are the same from one fix to the next.
#[derive(Default)]
pub struct Scanned {
    /// The lines on which a rule fires, by the rule's hash and the blob.
    lines: Mutex<HashMap<(Arc<str>, Id), Lines>>,
    texts: Mutex<Bounded<Id, Arc<Text>>>,
}

type Lines = Result<Vec<usize>, String>;
pub type Parsed = Rc<Result<Source, String>>;

/// A cache that starts again when it is full.
struct Bounded<K, V> {
    entries: HashMap<K, V>,
    bytes: usize,
}

impl<K, V> Default for Bounded<K, V> {
    fn default() -> Self {
        Self { entries: HashMap::new(), bytes: 0 }
    }
}

impl<K: Eq + std::hash::Hash, V> Bounded<K, V> {
    fn insert(&mut self, key: K, value: V, bytes: usize, most: usize) {
        if self.bytes + bytes > most {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.entries.insert(key, value);
    }
}

pub struct File {
    pub path: String,
    pub text: Arc<Text>,
    blob: Id,
}

pub struct Rule {
    pub predicate: Predicate,
    sha256: Arc<str>,
}

impl From<Predicate> for Rule {
    fn from(predicate: Predicate) -> Self {
        Self { sha256: predicate.sha256().into(), predicate }
    }
}

/// A rule that has been through the gates, but for the one on noise.
pub struct Tried {
    fields: Fields,
    pub gated: Gated,
    /// The compiled rule, if it fires in a vulnerable function.
    pub firing: Option<Rule>,
}

pub struct Trial<'a> {
    objects: &'a mut Objects,
    scanned: &'a Scanned,
    commit: Id,
    pub functions: &'a [Value],
    packages: Vec<String>,
    pub policy: &'a Policy,
    parsed: Bounded<(Id, &'static str), Parsed>,
    files: Option<Rc<[File]>>,
}

pub fn is_source(path: &[u8]) -> bool {
    let path = String::from_utf8_lossy(path);
    Syntax::for_path(&path).next().is_some() && FileKind::of(&path) == FileKind::Source
}

/// The blob and the lines of a changed function on `side`, which is "before" or "after".
pub fn place_of(function: &Value, side: &str) -> Option<(Id, RangeInclusive<usize>)> {
    let field = |name: &str| function.field(&format!("{side}_{name}"));
    let [start, end] =
        ["start_line", "end_line"].map(|it| field(it).as_usize().unwrap_or_default());
    Some((parse_id(&*field("blob").to_text())?, start..=end))
}

impl<'a> Trial<'a> {
    pub fn new(
        objects: &'a mut Objects,
        scanned: &'a Scanned,
        commit: Id,
        [functions, packages]: [&'a Value; 2],
        policy: &'a Policy,
    ) -> Self {
        let packages = packages.items().iter().map(Value::to_string).collect();
        let (functions, parsed) = (functions.items(), Bounded::default());
        Self { objects, scanned, commit, functions, packages, policy, parsed, files: None }
    }

    fn text(&mut self, blob: Id) -> Result<Arc<Text>, Fault> {
        let texts = || self.scanned.texts.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(text) = texts().entries.get(&blob) {
            return Ok(text.clone());
        }
        let bytes = source_text(self.objects.blob(&blob)?);
        let text = Arc::new(Text { lines: memchr::memchr_iter(b'\n', &bytes).count(), bytes });
        texts().insert(blob, text.clone(), text.bytes.len(), MAX_TEXT_BYTES);
        Ok(text)
    }

    pub fn source(&mut self, blob: Id, syntax: Syntax) -> Result<Parsed, Fault> {
        let key = (blob, syntax.name());
        if let Some(source) = self.parsed.entries.get(&key) {
            return Ok(source.clone());
        }
        let text = self.text(blob)?;
        let source = Rc::new(Source::parse(&text.bytes, syntax));
        self.parsed.insert(key, source.clone(), text.bytes.len(), MAX_PARSED_BYTES);
        Ok(source)
    }

    /// The source files of the fixed revision.
    pub fn files(&mut self) -> Result<Rc<[File]>, Fault> {
        if let Some(files) = &self.files {
            return Ok(files.clone());
        }
        let (all, mut files) = (self.objects.files(&self.commit)?, Vec::new());
        for (path, file) in all.iter().filter(|(path, it)| is_source(path) && !it.is_link()) {
            match self.text(file.id) {
                Ok(text) => files.push(File {
                    path: String::from_utf8_lossy(path).into(),
                    text,
                    blob: file.id,
                }),
                Err(fault) => self.objects.overlooked.extend(fault.awaited()),
            }
        }
        Ok(self.files.insert(files.into()).clone())
    }

    fn lines(&mut self, rule: &Rule, blob: Id) -> Result<Lines, Fault> {
        let scanned = self.scanned;
        let known = || scanned.lines.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (rule.sha256.clone(), blob);
        if let Some(lines) = known().get(&key) {
            return Ok(lines.clone());
        }
        let lines = match &*self.source(blob, rule.predicate.syntax)? {
            Ok(source) => rule.predicate.lines(source),
            Err(cause) => Err(cause.clone()),
        };
        known().insert(key, lines.clone());
        Ok(lines)
    }

    /// The changed functions on one side, with the rule's hits. Functions that the fix removed are
    /// skipped, because a hit that vanishes with its function is no evidence of a guard.
    pub fn sites(&mut self, rule: &Rule, side: &str) -> Result<Vec<Site>, Fault> {
        let mut sites = Vec::new();
        for function in self.functions.iter().filter(|it| !it.field("after_blob").is_null()) {
            let [path, name] = ["path", "name"].map(|it| function.field(it).to_string());
            if let Some((blob, lines)) =
                place_of(function, side).filter(|_| rule.predicate.syntax.reads(&path))
            {
                sites.push(Site { path, name, blob, lines, hits: self.lines(rule, blob)? });
            }
        }
        Ok(sites)
    }

    /// Whether the rule still fires in a vulnerable function once that is disguised.
    fn survives_edits(&mut self, predicate: &Predicate, before: &[Site]) -> Result<bool, Fault> {
        for site in before.iter().filter(|it| it.described_hit().is_some()) {
            let source = self.source(site.blob, predicate.syntax)?;
            // A function that is too long to edit cannot speak against the rule.
            let Some(code) =
                (*source).as_ref().ok().and_then(|it| Code::of(it, site.lines.clone()))
            else {
                return Ok(true);
            };
            let function = disguised(&code);
            let file =
                [&code.file[..code.span.start], &function, &code.file[code.span.end..]].concat();
            let lines = *site.lines.start()..site.lines.start() + function.lines().count();
            let hits = Source::parse(file.as_bytes(), predicate.syntax)
                .and_then(|it| predicate.lines(&it));
            if hits.is_ok_and(|hits| hits.iter().any(|it| lines.contains(it))) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// For each rule, its hits outside the changed functions at the fixed revision. With
    /// `stops_early`, the count ends once it is over the limit.
    pub fn noise(&mut self, rules: &[&Rule], stops_early: bool) -> Result<Vec<Noise>, Fault> {
        let files = if rules.is_empty() { Rc::default() } else { self.files()? };
        let unsearched = |rule: &&Rule| {
            let read = files.iter().filter(|it| rule.predicate.syntax.reads(&it.path));
            let (files, lines) = read.fold((0, 0), |sum, it| (sum.0 + 1, sum.1 + it.text.lines));
            Noise { hits: 0, files, lines }
        };
        let mut counts: Vec<Noise> = rules.iter().map(unsearched).collect();
        for file in files.iter().take_while(|_| stop_if_interrupted().is_ok()) {
            let changed =
                self.functions.iter().filter(|it| it.field("path").as_str() == Some(&file.path));
            let changed: Vec<_> = changed.filter_map(|it| place_of(it, "after")).collect();
            for (rule, noise) in rules.iter().zip(&mut counts) {
                let is_settled = stops_early && noise.hits > self.policy.allowed_hits(noise);
                if !is_settled
                    && rule.predicate.syntax.reads(&file.path)
                    && rule.predicate.may_fire(&file.text.bytes)
                {
                    let lines = match self.lines(rule, file.blob)? {
                        Ok(lines) => lines,
                        // A file in which the rule runs out of steps counts as one hit.
                        Err(_) if self.source(file.blob, rule.predicate.syntax)?.is_ok() => vec![0],
                        Err(_) => Vec::new(),
                    };
                    noise.hits += lines
                        .iter()
                        .filter(|line| !changed.iter().any(|it| it.1.contains(line)))
                        .count();
                }
            }
        }
        Ok(counts)
    }

    /// `given` has a rule's `language`, `matcher` and `fixtures`. Its other fields are kept.
    pub fn gate(&mut self, given: &Value) -> Result<Tried, Fault> {
        let mut fields =
            if let Value::Map(fields) = given { (**fields).clone() } else { Fields::new() };
        let mut set = |name: &str, value: Value| _ = fields.insert(name.into(), value);
        let (gated, sha256, firing) =
            match Predicate::compile(&given.field("language").to_text(), given.field("matcher")) {
                Err(cause) => (
                    Gated::uncompiled(cause),
                    sha256_hex(given.field("matcher").to_json()).into(),
                    None,
                ),
                Ok(predicate) => {
                    let rule = Rule::from(predicate);
                    let (before, after) =
                        (self.sites(&rule, "before")?, self.sites(&rule, "after")?);
                    let firing: Vec<String> =
                        before.iter().filter_map(Site::described_hit).collect();
                    let (predicate, fixtures) = (&rule.predicate, given.field("fixtures"));
                    let mut gated =
                        Gated::of(predicate, [&before, &after], fixtures, &self.packages);
                    let (sha256, is_firing) = (rule.sha256.clone(), !firing.is_empty());
                    if is_firing {
                        gated.judge_edits(self.survives_edits(predicate, &before)?);
                    }
                    set("matcher", predicate.matcher.clone());
                    set("language", predicate.syntax.name().into());
                    set("sites", Value::list(firing));
                    (gated, sha256, Some(rule).filter(|_| is_firing))
                }
            };
        if given.field("id").is_null() {
            set("id", format!("draft-{}", &sha256[..12]).into());
        }
        set("sha256", sha256.into());
        set("fixtures_sha256", sha256_hex(given.field("fixtures").to_json()).into());
        Ok(Tried { fields, gated, firing })
    }

    /// The rule with the outcome of each gate.
    pub fn result(&self, tried: Tried, noise: Option<Noise>) -> Value {
        let Tried { mut fields, mut gated, .. } = tried;
        if let Some(noise) = noise {
            gated.judge_noise(&noise, self.policy);
            let counts =
                [("noise", noise.hits), ("noise_files", noise.files), ("noise_lines", noise.lines)];
            fields.extend(counts.map(|(name, it)| (name.into(), it.into())));
        }
        fields.extend(gated.fields(self.policy).map(|(name, it)| (name.into(), it)));
        let verdict = Value::map(VERDICT.map(|key| (key, fields.get(key).cloned().into())));
        fields.insert("verdict".into(), verdict);
        fields.into()
    }
}
