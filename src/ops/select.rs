//! `select`: computed columns, and filtering by `where`.

use super::OpKind;
use super::columns::{self, Computed};
use crate::engine::{Answers, Cx, Op, RowOp};
use crate::error::Result;
use crate::table::Value;

pub const KIND: OpKind = OpKind {
    name: "select",
    doc: "Computed columns.",
    version: 1,
    is_source: false,
    keys: &[columns::COLUMNS],
    build: |settings| Ok(Op::Row(Box::new(Select(columns::declare(settings)?)))),
};

struct Select(Vec<Computed>);

impl RowOp for Select {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        Ok(rows.iter().map(|row| columns::compute(&self.0, row)).collect())
    }
}
