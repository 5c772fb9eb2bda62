//! `cwe`: which of some ids name a weakness in MITRE's catalogue. Models invent ids.

use std::path::PathBuf;

use super::OpKind;
use crate::engine::{Answers, Cx, Op, RowOp};
use crate::error::{Error, Result};
use crate::input::read_text;
use crate::pipeline::{Expr, Part, Row, Settings, existing};
use crate::security::Catalogue;
use crate::table::{Column, Type, Value};

pub const KIND: OpKind =
    OpKind { name: "cwe", version: 1, is_source: false, keys: &["ids", "catalogue"], build };

struct Weaknesses {
    ids: Expr,
    catalogue: PathBuf,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare([
        Column::new(
            "weaknesses",
            Type::list(Type::Text),
            "The ids that name a weakness, each once, as CWE-NUMBER.",
        ),
        Column::new(
            "rejected",
            Type::list(Type::Text),
            "The others: categories, views, deprecated entries and unknown ids.",
        ),
    ])?;
    let catalogue = existing(&settings.required("catalogue", settings.place("catalogue")?)?)?;
    Ok(Op::Row(Box::new(Weaknesses { ids: settings.need_expr("ids")?, catalogue })))
}

impl Weaknesses {
    fn sort(&self, row: &Row, catalogue: &Catalogue) -> Result<Vec<Value>, String> {
        let (mut weaknesses, mut rejected) = (Vec::new(), Vec::new());
        for given in self.ids.eval(row)?.items().iter().filter(|it| it.is_true()).map(Value::to_key)
        {
            match catalogue.weakness(&given) {
                Some(id) if weaknesses.contains(&id) => {}
                Some(id) => weaknesses.push(id),
                None => rejected.push(given),
            }
        }
        Ok(vec![Value::list(weaknesses), Value::list(rejected)])
    }
}

impl RowOp for Weaknesses {
    fn parts(&self, cx: &Cx) -> Result<Vec<Part>> {
        Ok(vec![Part::named("catalogue file".into(), cx.store.file_digest(&self.catalogue)?.0)])
    }

    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let name = self.catalogue.display();
        let catalogue = cx.shared(&format!("catalogue {name}"), || {
            serde_json::from_str::<Catalogue>(&read_text(&self.catalogue)?).map_err(|cause| {
                Error::usage(format!("{name} is not a CWE catalogue: {cause}"))
                    .hint("scripts/cwe_catalogue.py makes one from MITRE's XML")
            })
        })?;
        Ok(rows.iter().map(|row| self.sort(row, &catalogue)).collect())
    }
}
