//! `union`: puts the ok rows of two nodes in one table, keyed `over:KEY` and `with:KEY`. The column
//! `row` holds a row's public columns, and `_over` or `_with` holds its old key.
//!
//! ```yaml
//! both: {op: union, over: notes, with: teams}
//! ```

use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Link, Type, Value};
use oraclebuild_engine::{Input, Op, OpKind, Outcome, Output, TableOp};
use oraclebuild_lang::{Key, Keys, Settings, Takes, WHOLE_ROW};

pub const KIND: OpKind = OpKind {
    name: "union",
    doc: "The rows of two nodes that are keyed differently.",
    version: 1,
    is_source: false,
    keys: &[Key::needed("with", Takes::Text, "The second node.")],
    build,
};

/// The slot of the whole row, in each feed.
struct Union([usize; 2]);

const SIDES: [&str; 2] = ["over", "with"];

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare([Column::new("row", Type::Json, "The row's columns.")])?;
    settings.declare_keys(Keys::New);
    let side = |settings: &mut Settings<'_>, name: &str| {
        let key = Column::new(
            &format!("_{name}"),
            Type::Text,
            &format!("Its key, if it is from `{name}`."),
        );
        settings.declare([key.linking(Link::RowsOf(settings.over_name().into()))])?;
        Ok(settings.own_slot(WHOLE_ROW))
    };
    let first = side(settings, SIDES[0])?;
    Ok(Op::Table(Box::new(Union([first, settings.feed(SIDES[1], |it| side(it, SIDES[1]))?]))))
}

impl TableOp for Union {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        self.0.iter().enumerate().try_for_each(|(feed, slot)| {
            input.each(feed, |key, row| {
                let mut values = vec![row[*slot].clone(), Value::Null, Value::Null];
                values[1 + feed] = key.clone().into();
                out.row(format!("{}:{key}", SIDES[feed]).into(), Outcome::Row(values))
            })
        })
    }
}
