//! `function_delta`: finds the guards, bounds and calls in which two versions of a function differ.
//! The column `changes` lists them, and `lines` has the same as text.

use crate::functions::delta::Delta;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Value, typed};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, RemoteOp, RowOp, stop_if_interrupted};
use oraclebuild_lang::{Expr, Key, Row, Settings, Takes};

pub const KIND: OpKind = OpKind {
    name: "function_delta",
    doc: "The guards, bounds and calls that changed in a function.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("path", Takes::Expr, "Its file, which tells the language."),
        Key::needed("before", Takes::Expr, "Its text before."),
        Key::needed("after", Takes::Expr, "Its text after."),
    ],
    build,
};

const COLUMNS: [(&str, &str, &str); 2] = [
    (
        "changes",
        "list<struct<action: string, kind: string, before: string, after: string>>",
        "Each guard, bound or call that was added, removed or replaced.",
    ),
    ("lines", "list<string>", "The same, as `added bound: n > LIMIT`."),
];

/// The expressions for `path`, `before` and `after`.
struct Versions([Expr; 3]);

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    Ok(Op::Row(Box::new(Versions([
        settings.need_expr("path")?,
        settings.need_expr("before")?,
        settings.need_expr("after")?,
    ]))))
}

impl Versions {
    fn delta(&self, row: &Row) -> Result<Vec<Value>, String> {
        let [path, before, after] = self.0.each_ref().map(|it| it.eval(row).map(|it| it.to_text()));
        let path = path?;
        let Delta(changes) = Delta::between(&path, [&before?, &after?]).ok_or_else(|| {
            format!("unparsable: no grammar gets through this function of {path}")
        })?;
        let fields = changes.iter().map(|it| {
            Value::map([
                ("action", it.action().into()),
                ("kind", it.kind.into()),
                ("before", it.before.clone().into()),
                ("after", it.after.clone().into()),
            ])
        });
        Ok(vec![Value::list(fields), Value::list(changes.iter().map(|it| it.line()))])
    }
}

impl RowOp for Versions {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        rows.iter().map(|row| stop_if_interrupted().map(|()| self.delta(row))).collect()
    }

    fn remote(&self) -> Option<&dyn RemoteOp> {
        Some(self)
    }
}

impl RemoteOp for Versions {}
