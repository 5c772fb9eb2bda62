//! `cvss`: scores the base metrics of a CVSS 2.0, 3.0, 3.1 or 4.0 vector, in any letter case and
//! order. A vector that names no version is read as 2.0 if it has `Au`, and otherwise as 3.1.
//!
//! The columns are `vector` (the base metrics, in order), `score`, `severity` (`none`, `low`,
//! `medium`, `high` or `critical`), and `problem`, which says why a text is not a vector.

use crate::advisories::cvss::Cvss;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, RowOp};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes};

pub const KIND: OpKind = OpKind {
    name: "cvss",
    doc: "Scores a CVSS vector.",
    version: 1,
    is_source: false,
    keys: &[Key::needed("vector", Takes::Expr, "The vector.")],
    build,
};

struct Scores(Expr);

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare([
        Column::new("vector", Type::Text, "The base metrics, with their CVSS version."),
        Column::new(
            "score",
            Type::Float,
            "The base score, from 0 to 10, computed from the vector.",
        ),
        Column::new(
            "severity",
            Type::Text,
            "The score's rating: none, low, medium, high or critical.",
        ),
        Column::new("problem", Type::Text, "Why what was given is not a vector."),
    ])?;
    Ok(Op::Row(Box::new(Scores(settings.need_expr("vector")?))))
}

impl Scores {
    fn score(&self, row: &Row) -> Result<Vec<Value>, String> {
        let given = self.0.eval(row)?;
        Ok(match given.is_true().then(|| Cvss::read(&given.to_text())) {
            Some(Ok(Cvss { vector, score, severity, .. })) => {
                vec![vector.into(), score.into(), severity.into()]
            }
            unscored => {
                vec![Value::Null, Value::Null, Value::Null, unscored.and_then(Result::err).into()]
            }
        })
    }
}

impl RowOp for Scores {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        Ok(rows.iter().map(|row| self.score(row)).collect())
    }
}
