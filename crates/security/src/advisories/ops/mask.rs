//! `mask`: removes from texts and diffs what would give the label away: the ids of advisories and
//! weaknesses, and links to advisories. Diffs also lose their changelogs. It leaves no placeholder,
//! since that would give the label away too.

use crate::advisories::ids::without_ids;
use crate::git::without_notes;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, RowOp};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes};

pub const KIND: OpKind = OpKind {
    name: "mask",
    doc: "Removes advisories' ids from texts, and changelogs from diffs.",
    version: 1,
    is_source: false,
    keys: &[
        Key::new("texts", Takes::Named(&Takes::Expr), "A text for each column."),
        Key::new("diffs", Takes::Named(&Takes::Expr), "A view of a patch for each column."),
        Key::new("ids", Takes::Expr, "Further ids to remove."),
    ],
    build,
};

struct Mask {
    /// Each column's expression, and whether its value is a diff.
    columns: Vec<(Expr, bool)>,
    ids: Option<Expr>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let mut columns = Vec::new();
    for (key, doc) in [
        ("texts", "The text without advisories' ids."),
        ("diffs", "The diff without changelogs or advisories' ids."),
    ] {
        for (name, value) in settings.named_exprs(key)? {
            settings.declare([Column::new(&name, Type::Text, doc)])?;
            columns.push((value, key == "diffs"));
        }
    }
    settings.required("texts", columns.first())?;
    Ok(Op::Row(Box::new(Mask { columns, ids: settings.expr("ids")? })))
}

impl Mask {
    fn masked(&self, row: &Row) -> Result<Vec<Value>, String> {
        let ids = Expr::eval_if_any(&self.ids, row)?;
        let ids: Vec<&str> = ids.items().iter().filter_map(Value::as_str).collect();
        let one = |(value, is_diff): &(Expr, bool)| {
            Ok(match value.eval(row)? {
                Value::Null => Value::Null,
                diff if *is_diff => without_ids(&without_notes(&diff.to_text()), &ids).into(),
                text => without_ids(&text.to_text(), &ids).trim_matches('\n').into(),
            })
        };
        self.columns.iter().map(one).collect()
    }
}

impl RowOp for Mask {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        Ok(rows.iter().map(|row| self.masked(row)).collect())
    }
}
