//! `cwe_catalogue`: gives one row, which any node can read. `weaknesses` lists each weakness as
//! `CWE-NUMBER`. `labels` is meant for `git_corrections` and for an export's `review`.

use std::path::PathBuf;

use super::cwe::{CATALOGUE, read};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_engine::{Cx, Op, OpKind, Outcome, Source, SourceSnapshot};
use oraclebuild_lang::{Key, Keys, Part, Settings, Takes, Yaml, existing};

pub const KIND: OpKind = OpKind {
    name: "cwe_catalogue",
    doc: "One row with the ids of all weaknesses.",
    version: 1,
    is_source: true,
    keys: &[
        CATALOGUE,
        Key::new("other_labels", Takes::TEXTS, "What `labels` lists before the weaknesses."),
    ],
    build,
};

struct Listing {
    catalogue: PathBuf,
    other_labels: Vec<String>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare([
        Column::new(
            "weaknesses",
            Type::list(Type::Text),
            "Each as CWE-NUMBER, without categories, views and deprecated entries.",
        ),
        Column::new("labels", Type::list(Type::Text), "The labels that a reviewer may give."),
    ])?;
    settings.declare_keys(Keys::Single);
    let catalogue = existing(&settings.required("catalogue", settings.place("catalogue")?)?)?;
    settings.files.note(&catalogue)?;
    let other_labels = settings.get("other_labels", Yaml::texts)?.unwrap_or_default();
    Ok(Op::Source(Box::new(Listing { catalogue, other_labels })))
}

impl Source for Listing {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        let (digest, _) = cx.store.file_digest(&self.catalogue)?;
        let row = || {
            let weaknesses = read(&self.catalogue)?.weaknesses();
            let labels = Value::list([&self.other_labels[..], &weaknesses].concat());
            Ok(Outcome::Row(vec![Value::list(weaknesses), labels]))
        };
        Ok(SourceSnapshot {
            parts: vec![Part::named("catalogue file".into(), digest)],
            facts: serde_json::json!({"sha256": digest}),
            read: Box::new(move |pieces| {
                pieces.piece(digest, |cutter| cutter.push("all".into(), row()?))
            }),
        })
    }
}
