//! `cwe`: checks CWE ids against MITRE's catalogue, because models invent ids. It sorts them into
//! the columns `weaknesses` and `rejected`. Categories, views and deprecated entries are rejected.
//!
//! `relation` compares the first weakness with the closest of `relative_to`, in CWE's view 1000. It
//! is `exact`, `more_specific`, `more_general`, `sibling` (they share an ancestor) or `conflict`.
//!
//! The XML may be zipped. `schema/cwe.json` is CWE 4.14, converted by `scripts/cwe_catalogue.py`.

use std::path::{Path, PathBuf};

use crate::advisories::cwe::Catalogue;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::input::{Archive, has_extension, read_text};
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_engine::{Answers, Cx, ExternalOp, Op, OpKind, RowOp};
use oraclebuild_lang::{Expr, Key, Part, Row, Settings, Takes, existing};

pub const KIND: OpKind = OpKind {
    name: "cwe",
    doc: "Sorts CWE ids into weaknesses and others, and relates them.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("ids", Takes::Expr, "One id, or a list."),
        Key::new("relative_to", Takes::Expr, "The ids to compare the first weakness with."),
        CATALOGUE,
    ],
    build,
};

pub const CATALOGUE: Key =
    Key::needed("catalogue", Takes::Text, "MITRE's XML, or schema/cwe.json.");
const MAX_XML_MIB: u64 = 256;

struct Weaknesses {
    ids: Expr,
    relative_to: Option<Expr>,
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
        Column::new(
            "relation",
            Type::Text,
            "What the first weakness is to the closest of the others: exact, more_specific, \
             more_general, sibling or conflict.",
        ),
    ])?;
    let catalogue = existing(&settings.required("catalogue", settings.place("catalogue")?)?)?;
    settings.files.note(&catalogue)?;
    Ok(Op::Row(Box::new(Weaknesses {
        ids: settings.need_expr("ids")?,
        relative_to: settings.expr("relative_to")?,
        catalogue,
    })))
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
        let others = Expr::eval_if_any(&self.relative_to, row)?;
        let others: Vec<String> =
            others.items().iter().filter_map(|it| catalogue.weakness(&it.to_key())).collect();
        let relation = weaknesses.first().and_then(|it| catalogue.relation(it, &others));
        Ok(vec![Value::list(weaknesses), Value::list(rejected), relation.into()])
    }
}

impl RowOp for Weaknesses {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let catalogue = cx
            .shared(&format!("catalogue {}", self.catalogue.display()), || read(&self.catalogue))?;
        Ok(rows.iter().map(|row| self.sort(row, &catalogue)).collect())
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }
}

impl ExternalOp for Weaknesses {
    fn parts(&self, cx: &Cx) -> Result<Vec<Part>> {
        Ok(vec![Part::named("catalogue file".into(), cx.store.file_digest(&self.catalogue)?.0)])
    }
}

/// Reads the catalogue from a plain file or from a zip file, which is how MITRE publishes it.
pub fn read(path: &Path) -> Result<Catalogue> {
    let text = match has_extension(path, "zip") {
        true => {
            let mut archive = Archive::open(path)?;
            let member = archive.members("xml").pop().ok_or("it holds no XML file".to_owned());
            member.and_then(|(at, _)| archive.text(at, MAX_XML_MIB))
        }
        false => Ok(read_text(path, MAX_XML_MIB)?),
    };
    text.and_then(|it| Catalogue::read(&it)).map_err(|cause| {
        Error::usage(format!("{} is not a CWE catalogue: {cause}", path.display()))
            .hint("give MITRE's XML, or schema/cwe.json")
    })
}
