//! The gates: checks that a detection rule must pass on a fix and on the rule's own fixtures.

use std::ops::RangeInclusive;

use regex::RegexBuilder;

use super::{Predicate, Source};
use crate::git::Id;
use oraclebuild_core::error::counted;
use oraclebuild_core::table::Value;

pub const GATES: [&str; 9] = [
    "compiles",
    "fires-on-vulnerable",
    "silent-on-fixed",
    "package-free",
    "fires-on-fixture",
    "silent-on-repaired",
    "silent-on-negatives",
    "survives-edits",
    "quiet",
];
const PACKAGE_FREE: usize = 3;
const SURVIVES_EDITS: usize = 7;
const QUIET: usize = 8;
const MAX_FIXTURE_LINES: usize = 80;

/// The limits that a pipeline sets.
pub struct Policy {
    /// The other hits that a rule may have for each thousand lines.
    pub max_noise: Option<f64>,
    /// The other hits that it may have however small the project is.
    pub free_hits: usize,
    pub allows_project_rules: bool,
}

impl Policy {
    pub fn allowed_hits(&self, noise: &Noise) -> usize {
        let by_size = |rate: f64| (rate * noise.lines as f64 / 1000.0) as usize;
        self.max_noise.map_or(usize::MAX, by_size).max(self.free_hits)
    }
}

/// A rule's hits outside the changed functions, and the size of the code in its language.
pub struct Noise {
    pub hits: usize,
    pub files: usize,
    pub lines: usize,
}

/// A changed function, either before or after the fix, with the rule's hits in its whole file.
pub struct Site {
    pub path: String,
    pub name: String,
    pub blob: Id,
    pub lines: RangeInclusive<usize>,
    pub hits: Result<Vec<usize>, String>,
}

impl Site {
    pub fn described_hit(&self) -> Option<String> {
        Some(format!("{}:{}", self.path, self.first_hit().ok()??))
    }
    fn first_hit(&self) -> Result<Option<usize>, String> {
        let hits = self.hits.as_ref().map_err(|cause| format!("{}: {cause}", self.path))?;
        Ok(hits.iter().copied().find(|it| self.lines.contains(it)))
    }
}

/// The result of each gate that was tried, in the order of `GATES`. A failure does not end the
/// trial, so that a model can be told of all failures at once.
pub struct Gated(Vec<Option<Result<(), String>>>);

impl Gated {
    fn starting_with(results: Vec<Result<(), String>>) -> Self {
        Self(
            results
                .into_iter()
                .map(Some)
                .chain(std::iter::repeat(None))
                .take(GATES.len())
                .collect(),
        )
    }

    pub fn uncompiled(cause: String) -> Self {
        Self::starting_with(vec![Err(cause)])
    }

    /// Runs the gates. `before` holds the functions that the fix modified, as they were before it.
    /// `after` holds their fixed versions and the functions that the fix added.
    pub fn of(
        predicate: &Predicate,
        [before, after]: [&[Site]; 2],
        fixtures: &Value,
        packages: &[String],
    ) -> Self {
        let [vulnerable, repaired] =
            ["vulnerable", "repaired"].map(|it| fixtures.field(it).to_text());
        let silent_on = |code: &str, name: &str| match first_hit(predicate, code, name)? {
            Some(line) => Err(format!("it fires on line {line} of {name}")),
            None => Ok(()),
        };
        let negatives = fixtures.field("negatives").items();
        Self::starting_with(vec![
            Ok(()),
            fires_in(before),
            after.iter().try_for_each(|site| match site.first_hit()? {
                Some(line) => {
                    Err(format!("it still fires in {} at {}:{line}", site.name, site.path))
                }
                None => Ok(()),
            }),
            package_free(predicate, [&vulnerable, &repaired], packages),
            first_hit(predicate, &vulnerable, "the vulnerable fixture").and_then(|it| {
                it.map(drop).ok_or("it does not fire on the vulnerable fixture".into())
            }),
            silent_on(&repaired, "the repaired fixture"),
            match negatives {
                [] => Err("it has no negative fixture".into()),
                all => all.iter().zip(1..).try_for_each(|(code, number)| {
                    silent_on(&code.to_text(), &format!("negative fixture {number}"))
                }),
            },
        ])
    }

    pub fn judge_edits(&mut self, has_survived: bool) {
        let cause =
            "it no longer fires once local names are changed and unrelated statements are added";
        self.0[SURVIVES_EDITS] = Some(has_survived.then_some(()).ok_or(cause.into()));
    }

    pub fn judge_noise(&mut self, noise: &Noise, policy: &Policy) {
        let (hits, most) = (counted(noise.hits, "other hit"), policy.allowed_hits(noise));
        let cause =
            || format!("it has {hits} in {}, and may have {most}", counted(noise.lines, "line"));
        self.0[QUIET] =
            policy.max_noise.map(|_| (noise.hits <= most).then_some(()).ok_or_else(cause));
    }

    /// Records that the rule needs one of the project's own names.
    pub fn deny_package_free(&mut self, name: &str) {
        self.0[PACKAGE_FREE] = Some(Err(format!("`{name}` is the project's own")));
    }

    /// The gates that keep the rule from qualifying, each with its cause.
    pub fn failures(&self, policy: &Policy) -> impl Iterator<Item = (usize, &String)> {
        let failed = self
            .0
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((at, it.as_ref()?.as_ref().err()?)));
        failed.filter(|it| it.0 != PACKAGE_FREE || !policy.allows_project_rules)
    }

    pub fn fields(&self, policy: &Policy) -> [(&str, Value); 6] {
        let first = self.failures(policy).next().map(|it| it.0);
        let passed = |at: usize| self.0[at].as_ref().map(Result::is_ok);
        let problems = self.failures(policy).map(|(at, cause)| format!("{}: {cause}", GATES[at]));
        [
            (
                "gates",
                Value::map(GATES.iter().zip(0..).map(|(gate, at)| (*gate, passed(at).into()))),
            ),
            ("passed", first.unwrap_or(GATES.len()).into()),
            ("is_qualified", first.is_none().into()),
            ("is_project_rule", passed(PACKAGE_FREE).map(|it| !it).into()),
            ("failed_gate", first.map(|it| GATES[it]).into()),
            ("problems", Value::list(problems)),
        ]
    }
}

fn fires_in(sites: &[Site]) -> Result<(), String> {
    if sites.iter().any(|it| matches!(it.first_hit(), Ok(Some(_)))) {
        return Ok(());
    }
    sites.iter().try_for_each(|it| it.first_hit().map(drop))?;
    Err("it fires in no function that the fix modified".into())
}

/// The first line of a fixture on which the rule fires. A fixture that is empty or does not parse
/// is an error, because finding no hit in it would prove nothing.
fn first_hit(predicate: &Predicate, code: &str, name: &str) -> Result<Option<usize>, String> {
    if code.lines().count() > MAX_FIXTURE_LINES {
        return Err(format!("{name} is over {MAX_FIXTURE_LINES} lines"));
    }
    let source = Source::parse(code.as_bytes(), predicate.syntax)?;
    let root = source.document().tree.root_node();
    if root.has_error() {
        return Err(format!("{name} has a syntax error"));
    }
    if root.named_children(&mut root.walk()).all(|it| it.is_extra()) {
        return Err(format!("{name} is empty"));
    }
    Ok(predicate.hits(&source)?.first().map(|it| it.line))
}

/// Checks that neither the rule nor its fixtures use the project's own packages. A package name may
/// be a common word, so it counts only in an import, or as the start of a qualified name that the
/// fixture does not bind itself.
fn package_free(
    predicate: &Predicate,
    fixtures: [&str; 2],
    packages: &[String],
) -> Result<(), String> {
    let is_found = |pattern: &str, text: &str| {
        RegexBuilder::new(pattern)
            .case_insensitive(true)
            .multi_line(true)
            .build()
            .is_ok_and(|it| it.is_match(text))
    };
    for package in packages.iter().filter(|it| !it.is_empty()) {
        let name = regex::escape(package).replace(r"\-", "[-_]");
        let imported = format!(
            r#"(^\s*(import|from|using|use)\s+["']?|\b(require[ (]|from )\s*["']){name}([\s.;:/"']|$)"#
        );
        let (qualifier, bare) =
            (format!(r"(^|[^\w.]){name}(\.|::|\\+\.)\w"), format!(r"(^|[^\w.]){name}[^\w.:\\]"));
        let names = |text: &str| {
            is_found(&imported, text) || is_found(&qualifier, text) && !is_found(&bare, text)
        };
        if fixtures.into_iter().any(names) {
            return Err(format!("a fixture uses the package {package}"));
        }
        // The rule may mention the name if a fixture uses it as an ordinary identifier.
        if names(&predicate.matcher.to_json()) && !fixtures.iter().any(|it| is_found(&bare, it)) {
            return Err(format!("the rule names the package {package}"));
        }
    }
    Ok(())
}
