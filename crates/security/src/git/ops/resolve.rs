//! `git_resolve`: finds the full `sha` for each row of a list of commits: see
//! docs/how-to/attribution.md#lists-of-commits. A row fails as `bad-commit`, `unknown-commit` or
//! `ambiguous-commit`.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use oraclebuild_engine::OVER;
use regex::Regex;

use crate::git::parse_id;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Encoder, Link, Text, Type, Value};
use oraclebuild_engine::{Dependencies, Input, Op, OpKind, Outcome, Output, Summaries, TableOp};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "git_resolve",
    doc: "Finds the commit that a row of a list names.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("from", Takes::Text, "A `git_commits` node."),
        Key::needed("commit", Takes::Expr, "An id, whole or short, or a link."),
        Key::new("project", Takes::Expr, "The repository that the row is for."),
        Key::new("any_full_id", Takes::Flag, "Accepts a whole id that is not in the history."),
    ],
    build,
};

const MIN_DIGITS: usize = 7;

struct Resolve {
    commit: Expr,
    project: Option<Expr>,
    any_full_id: bool,
}

struct Listed {
    written: Value,
    digits: Option<String>,
    project: String,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let history = settings.feed("from", |it| Ok(it.over_name().to_owned()))?;
    settings.declare([
        Column::new("sha", Type::Text, "The commit's full id.").linking(Link::RowsOf(history))
    ])?;
    Ok(Op::Table(Box::new(Resolve {
        commit: settings.need_expr("commit")?,
        project: settings.expr("project")?,
        any_full_id: settings.get("any_full_id", Yaml::flag)? == Some(true),
    })))
}

/// Extracts a commit id, in lower case. It may stand alone, be in a link to the commit, or precede
/// the commit's subject. `None` if the text is a list of several ids.
fn digits_in(text: &str) -> Option<String> {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)(?:^[\s'"`]*|/commits?/|/\+/|[?&;](?:id|h)=)([0-9a-f]{7,64})\b"#)
            .expect("a valid pattern")
    });
    let mut words = text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
    let is_several = words.clone().count() > 1
        && words.all(|it| it.len() >= MIN_DIGITS && it.bytes().all(|it| it.is_ascii_hexdigit()));
    Some(ID.captures(text).filter(|_| !is_several)?[1].to_lowercase())
}

impl Resolve {
    fn summarize(&self, row: &Row, summary: &mut Encoder) -> Result<(), String> {
        let written = self.commit.eval(row)?;
        summary.value(&written).value(&Expr::eval_if_any(&self.project, row)?);
        Ok(())
    }
}

impl TableOp for Resolve {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let (summaries, mut rows) = (
            Summaries::new(input, OVER, |_, row, summary| self.summarize(row, summary)),
            Vec::new(),
        );
        summaries.each(|_, mut summary| {
            let (written, project) =
                (summary.value()?, summary.value()?.to_text().trim().to_lowercase());
            rows.push(Listed { digits: digits_in(&written.to_text()), project, written });
            Ok(())
        })?;
        let starts = rows.iter().filter_map(|it| it.digits.as_ref()?.get(..MIN_DIGITS));
        let mut starts: HashMap<&str, Vec<Text>> = starts.map(|it| (it, Vec::new())).collect();
        if !starts.is_empty() {
            input.each(1, |key, _| {
                key.get(..MIN_DIGITS)
                    .and_then(|it| starts.get_mut(it))
                    .into_iter()
                    .for_each(|it| it.push(key.clone()));
                Ok(())
            })?;
        }
        let matches = |digits: &str| -> Vec<&Text> {
            starts[&digits[..MIN_DIGITS]].iter().filter(|it| it.starts_with(digits)).collect()
        };
        let found =
            rows.iter().filter(|it| it.digits.as_ref().is_some_and(|it| !matches(it).is_empty()));
        let own_projects: HashSet<&str> = found.map(|it| &*it.project).collect();
        let outcome = |Listed { written, digits, project }: &Listed| {
            let Some(digits) = digits else {
                return Outcome::Failed(format!(
                    "bad-commit: {} is not a commit's id; give one for each row, by {MIN_DIGITS} or more of its digits",
                    written.quoted()
                ));
            };
            match matches(digits)[..] {
                [sha] => Outcome::Row(vec![sha.clone().into()]),
                [] if !(project.is_empty()
                    || own_projects.is_empty()
                    || own_projects.contains(&**project)) =>
                {
                    Outcome::Filtered("of another project".into())
                }
                [] if self.any_full_id && parse_id(digits).is_some() => {
                    Outcome::Row(vec![digits.as_str().into()])
                }
                [] => Outcome::Failed(format!(
                    "unknown-commit: no branch or tag that was read has {digits}"
                )),
                [a, b, ..] => Outcome::Failed(format!(
                    "ambiguous-commit: {digits} starts both {a} and {b}; give more digits"
                )),
            }
        };
        let mut dependencies = Dependencies::of(&summaries)?;
        for (at, row) in rows.iter().enumerate() {
            let is_foreign = !own_projects.is_empty() && !own_projects.contains(&*row.project);
            dependencies.add(at, [is_foreign.into()]);
            row.digits
                .iter()
                .flat_map(|it| matches(it))
                .for_each(|sha| dependencies.add(at, &**sha));
        }
        out.answer(dependencies.stale_shards()?, |at, _| Ok(outcome(&rows[at])))
    }
}
