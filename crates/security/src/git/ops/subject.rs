//! `git_subject`: normalises a commit's subject, so that its backports can be found. `hash` ignores
//! case, punctuation, branch tags and the pull request's number. `is_telling` says whether commits
//! with that hash are likely to be one change. `issues` lists the project's issues that the subject
//! names.

use crate::git::subject::{GenericWords, issues, normalised};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Type, Value, sha256_hex};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, RowOp};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "git_subject",
    doc: "Normalises a commit's subject, so that its backports can be found.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("subject", Takes::Expr, "The subject."),
        Key::new("filler", Takes::TEXTS, "Words that say nothing."),
        Key::new("vague", Takes::TEXTS, "Words that say something only beside another."),
    ],
    build,
};

const HASH_DIGITS: usize = 16;
const HASH_DOC: &str =
    "A hash of the subject without its case, punctuation, branch tags and pull request number.";

struct Subjects {
    subject: Expr,
    generic: GenericWords,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare([
        Column::new("hash", Type::Text, HASH_DOC),
        Column::new(
            "is_telling",
            Type::Bool,
            "Whether commits with this hash are likely one change.",
        ),
        Column::new(
            "issues",
            Type::list(Type::Text),
            "The numbers of the project's issues that it names.",
        ),
    ])?;
    let mut words =
        |key| settings.get(key, Yaml::texts).map(|it| it.into_iter().flatten().collect());
    let generic = GenericWords { filler: words("filler")?, vague: words("vague")? };
    Ok(Op::Row(Box::new(Subjects { subject: settings.need_expr("subject")?, generic })))
}

impl Subjects {
    fn describe(&self, row: &Row) -> Result<Vec<Value>, String> {
        let subject = self.subject.eval(row)?.to_text();
        let plain = normalised(&subject);
        Ok(vec![
            sha256_hex(&plain)[..HASH_DIGITS].into(),
            self.generic.is_telling(&subject, &plain).into(),
            Value::list(issues(&subject)),
        ])
    }
}

impl RowOp for Subjects {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        Ok(rows.iter().map(|row| self.describe(row)).collect())
    }
}
