//! `select`: computes columns. With `where`, it also filters rows.
//!
//! ```yaml
//! long: {op: select, over: notes, where: notes.stars > 3, columns: {size: notes.text | length}}
//! ```
//!
//! A column that only names another column inherits its type, doc and role. If `columns` is a list
//! of maps and files, a later entry replaces an earlier one, and a null removes it.

use super::columns::{self, Computed};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Value;
use oraclebuild_engine::{Answers, Cx, Op, OpKind, RowOp};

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
