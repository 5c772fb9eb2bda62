//! `mailmap`: gives `name` and `email` as git would map them through a `.mailmap`. The node is
//! private.

use crate::git::Mailmap;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, RowOp};
use oraclebuild_lang::{Expr, Key, Settings, Takes};

pub const KIND: OpKind = OpKind {
    name: "mailmap",
    doc: "A name and address as git would map them. Private.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("map", Takes::Expr, "The text of a .mailmap."),
        Key::needed("name", Takes::Expr, "The name."),
        Key::needed("email", Takes::Expr, "The address."),
    ],
    build,
};

struct Mapped([Expr; 3]);

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare([
        Column::new("name", Type::Text, "The name, by the mailmap."),
        Column::new("email", Type::Text, "The address, by the mailmap."),
    ])?;
    settings.declare_private();
    Ok(Op::Row(Box::new(Mapped([
        settings.need_expr("map")?,
        settings.need_expr("name")?,
        settings.need_expr("email")?,
    ]))))
}

impl RowOp for Mapped {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        let (mut text, mut mailmap) = (Value::Null, Mailmap::default());
        let mapped = |row: &Vec<Value>| {
            let [map, name, email] = self.0.each_ref().map(|it| it.eval(row));
            let (map, name, email) = (map?, name?, email?);
            if map != text {
                (mailmap, text) = (Mailmap::read(&map.to_text()), map);
            }
            Ok(match email.is_null() {
                true => vec![name, email],
                false => mailmap.resolve(&name.to_text(), &email.to_text()).map(Value::from).into(),
            })
        };
        Ok(rows.iter().map(mapped).collect())
    }
}
