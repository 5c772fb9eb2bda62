//! `explode`: makes a child row for each item of a list, with the columns `item` and `index`. The
//! child's key is `PARENT/INDEX`. Two children with the same key are an error.
//!
//! ```yaml
//! tags: {op: explode, over: notes, items: notes.tags, as: tag}
//! ```

use std::collections::HashSet;

use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Text, Type, Value};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, Outcome, RowOp};
use oraclebuild_lang::{Expr, Key, Keys, Row, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "explode",
    doc: "A child row for each item of a list.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("items", Takes::Expr, "The list."),
        Key::new("as", Takes::Text, "The name of the item's column. Default `item`."),
        Key::new(
            "key",
            Takes::Text,
            "The field of an item that names its row, in place of its index.",
        ),
    ],
    build,
};

struct Explode {
    items: Expr,
    /// The item field that gives each child row its key. If `None`, the item's index is used.
    key: Option<String>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let name = settings.get("as", Yaml::text)?.unwrap_or("item".into());
    let item = Column { name, doc: Some("The item.".into()), ..Column::default() };
    settings.declare([item, Column::new("index", Type::Int, "The item's position, from 0.")])?;
    settings.declare_keys(Keys::Children);
    Ok(Op::Row(Box::new(Explode {
        items: settings.need_expr("items")?,
        key: settings.get("key", Yaml::text)?,
    })))
}

impl Explode {
    fn children(&self, row: &Row) -> Result<Outcome, String> {
        let list = self.items.eval(row)?;
        if !matches!(list, Value::List(_) | Value::Null) {
            return Err(format!("`{}` is {}, not a list", self.items.text, list.quoted()));
        }
        let mut names = HashSet::new();
        let child = |(index, item): (usize, &Value)| {
            let name: Text = match &self.key {
                None => index.to_string().into(),
                Some(field) => item.field(field).to_key(),
            };
            if name.is_empty() || !names.insert(name.clone()) {
                return Err(format!(
                    "item {index} has an empty or repeated key: {}",
                    item.quoted()
                ));
            }
            Ok((name, Outcome::Row(vec![item.clone(), index.into()])))
        };
        let children: Vec<_> =
            list.items().iter().enumerate().map(child).collect::<Result<_, _>>()?;
        Ok(if children.is_empty() {
            Outcome::Filtered("no items".into())
        } else {
            Outcome::Children(children)
        })
    }
}

impl RowOp for Explode {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        Ok(rows.iter().map(|row| self.children(row).unwrap_or_else(Outcome::Failed)).collect())
    }
}
