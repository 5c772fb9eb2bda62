//! `git_corrections`: gives each commit the label that a user typed for it: see
//! docs/how-to/quality.md#corrections. An unknown label fails the run, and so do two that disagree.
//! `label` and `note` are evaluated on the user's rows.
//!
//! The columns are `found`, `is_fix`, `category`, `cwe`, `note`, and `_match` (the keys of the
//! user's rows).

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::advisories::cwe::cwe_id;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Column, Encoder, Link, Text, Type, Value};
use oraclebuild_engine::{
    Dependencies, Input, OVER, Op, OpKind, Outcome, Output, Summaries, TableOp,
};
use oraclebuild_lang::{Expr, Key, Settings, Takes};

pub const KIND: OpKind = OpKind {
    name: "git_corrections",
    doc: "Gives each commit the label that a user typed for it.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("from", Takes::Text, "A `git_resolve` node over the user's rows."),
        Key::needed("label", Takes::Expr, "The label, as it was typed."),
        Key::new("note", Takes::Expr, "The user's note."),
        Key::needed("known", Takes::Expr, "The categories and weaknesses that a label may name."),
    ],
    build,
};

/// The feed of the user's rows.
const TYPED: usize = 1;
const LABELS: &str = "A label is true, false, a category, or one weakness such as CWE-79. \
    A category or a view of CWE is no weakness.";

struct Corrections {
    sha: usize,
    label: Expr,
    note: Option<Expr>,
    known: Expr,
}

#[derive(Clone, Debug, PartialEq)]
enum Label {
    Verdict(bool),
    Category(String),
    Weakness(String),
}

/// All that the user's rows say of one commit.
struct Correction {
    label: Label,
    keys: Vec<Text>,
    notes: BTreeSet<String>,
}

impl Label {
    fn parse(typed: &str) -> Self {
        static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
            [
                r"^\s*-1(\.0)?\s*$",
                r"[\W_]+",
                r"^(true|yes|y|1|1-0|positive|(security-)?fix|security)$",
                r"^(false|no|n|0|0-0|negative|false-positive|(not|no|non)-(a-)?((security-)?fix|security))$",
                r"^cwe-?\d+$",
            ]
            .map(|it| Regex::new(it).expect("a valid pattern"))
        });
        let [minus_one, separators, yes, no, weakness] = &*PATTERNS;
        let word = separators.replace_all(&typed.to_lowercase(), "-").trim_matches('-').to_owned();
        match cwe_id(&word).filter(|_| weakness.is_match(&word)) {
            Some(id) => Self::Weakness(id),
            None if minus_one.is_match(typed) || no.is_match(&word) => Self::Verdict(false),
            None if yes.is_match(&word) => Self::Verdict(true),
            None => Self::Category(word),
        }
    }

    fn name(&self) -> Option<&str> {
        if let Self::Category(name) | Self::Weakness(name) = self { Some(name) } else { None }
    }

    /// Adds another label of the same commit, and says whether they agree. A category or a weakness
    /// implies `true`.
    fn merge(&mut self, other: Self) -> bool {
        if *self == Self::Verdict(true) && other.name().is_some() {
            *self = other;
            return true;
        }
        *self == other || other == Self::Verdict(true) && self.name().is_some()
    }
}

/// Removes the `'` that the report puts before a cell that a spreadsheet would run as a formula.
fn note_in(cell: &str) -> Option<String> {
    let is_guarded = |rest: &&str| {
        let rest = rest.trim_start_matches('\'');
        rest.starts_with(['\t', '\r']) || rest.trim_start().starts_with(['=', '+', '@', '-'])
    };
    Some(cell.strip_prefix('\'').filter(is_guarded).unwrap_or(cell).trim().to_owned())
        .filter(|it| !it.is_empty())
}

impl Correction {
    fn columns(&self) -> Vec<Value> {
        let name = |is_wanted: bool| self.label.name().filter(|_| is_wanted).into();
        let note = Vec::from_iter(self.notes.iter().cloned()).join("; ");
        vec![
            true.into(),
            Value::list(self.keys.iter().cloned()),
            (self.label != Label::Verdict(false)).into(),
            name(matches!(self.label, Label::Category(_))),
            name(matches!(self.label, Label::Weakness(_))),
            Some(note).filter(|it| !it.is_empty()).into(),
        ]
    }
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.feed("from", |settings| {
        let rows = Column::new("_match", Type::list(Type::Text), "The keys of the user's rows.");
        settings.declare([
            Column::new("found", Type::Bool, "Whether the user corrected the commit."),
            rows.linking(Link::RowsOf(settings.over_name().into())),
            Column::new("is_fix", Type::Bool, "The user's verdict."),
            Column::new("category", Type::Text, "The category that the user gave."),
            Column::new("cwe", Type::Text, "The weakness that the user gave."),
            Column::new("note", Type::Text, "The user's notes."),
        ])?;
        Ok(Op::Table(Box::new(Corrections {
            sha: settings.own_slot("sha"),
            label: settings.need_expr("label")?,
            note: settings.expr("note")?,
            known: settings.need_expr("known")?,
        })))
    })
}

impl Corrections {
    fn by_commit(&self, input: &Input<'_>) -> Result<BTreeMap<Text, Correction>> {
        let mut corrections = BTreeMap::<Text, Correction>::new();
        input.each(TYPED, |key, row| {
            let failed = |cause: String| Error::failed(format!("row {key}: {cause}"));
            let (typed, known) =
                (self.label.eval(row).map_err(failed)?, self.known.eval(row).map_err(failed)?);
            let (label, sha) = (Label::parse(&typed.to_text()), row[self.sha].to_text());
            if label
                .name()
                .is_some_and(|name| !known.items().iter().any(|it| it.as_str() == Some(name)))
            {
                return Err(
                    failed(format!("the label {} is not known", typed.quoted())).hint(LABELS)
                );
            }
            let first =
                || Correction { label: label.clone(), keys: Vec::new(), notes: BTreeSet::new() };
            let correction = corrections.entry(sha.clone()).or_insert_with(first);
            if !correction.label.merge(label) {
                return Err(Error::failed(format!("the corrections give {sha} two labels"))
                    .hint("keep one"));
            }
            correction
                .notes
                .extend(note_in(&Expr::eval_if_any(&self.note, row).map_err(failed)?.to_text()));
            correction.keys.push(key);
            Ok(())
        })?;
        Ok(corrections)
    }
}

impl TableOp for Corrections {
    fn is_check(&self) -> bool {
        true
    }

    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let corrections = self.by_commit(input)?;
        let summaries = Summaries::new(input, OVER, |key, _, summary| {
            summary.bytes(&**key);
            Ok(())
        });
        let mut dependencies = Dependencies::of(&summaries)?;
        summaries.each_where(
            |_| !corrections.is_empty(),
            |at, mut summary| {
                if let Some(correction) = corrections.get(summary.text()?) {
                    dependencies.add(
                        at,
                        &correction
                            .columns()
                            .iter()
                            .fold(&mut Encoder::default(), Encoder::value)
                            .0,
                    );
                }
                Ok(())
            },
        )?;
        out.answer(dependencies.stale_shards()?, |_, mut summary| {
            let uncorrected = || vec![false.into(), Value::list::<Value>([])];
            Ok(Outcome::Row(
                corrections.get(summary.text()?).map_or_else(uncorrected, Correction::columns),
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_read_as_people_type_them() {
        for (typed, label) in [
            (" YES ", Label::Verdict(true)),
            ("1.0", Label::Verdict(true)),
            ("-1", Label::Verdict(false)),
            ("Not a security fix", Label::Verdict(false)),
            ("cwe_079", Label::Weakness("CWE-79".into())),
            ("Path Traversal", Label::Category("path-traversal".into())),
            ("CWE-79, CWE-89", Label::Category("cwe-79-cwe-89".into())),
        ] {
            assert_eq!(Label::parse(typed), label, "{typed}");
        }
    }

    #[test]
    fn only_true_agrees_with_another_label() {
        let agree = |a, b| Label::parse(a).merge(Label::parse(b));
        assert!(agree("true", "xss") && agree("xss", "yes") && agree("no", "false"));
        assert!(!agree("true", "false") && !agree("false", "xss") && !agree("xss", "CWE-79"));
    }

    #[test]
    fn only_a_quote_that_guards_a_formula_is_removed() {
        assert_eq!(
            ["'=1", "''=1", "'tis", " "].map(note_in),
            [Some("=1".into()), Some("'=1".into()), Some("'tis".into()), None]
        );
    }
}
