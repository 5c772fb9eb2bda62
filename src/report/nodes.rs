//! The report's node graph, with each node's counts of kept, failed and filtered rows.

use serde_json::{Value as Json, json};

use oraclebuild_engine::{Explainer, Table};
use oraclebuild_lang::Keys;

pub fn describe(tables: &[Table<'_>], explainer: Option<&Explainer<'_>>) -> Vec<Json> {
    let is_shown = |name: &&str| tables.iter().any(|it| it.shape().name == *name);
    let node = |table: &Table<'_>| {
        let (shape, tally) = (table.shape(), table.tally());
        let place = |name: &str| shape.conditions.iter().position(|it| it.0 == name);
        // List each row filter as written, even if it dropped nothing, then the op's own reasons.
        let written = shape.conditions.iter().map(|(name, condition)| {
            json!({"name": name, "condition": condition, "rows": tally.filtered.get(&**name).unwrap_or(&0)})
        });
        let own = tally.filtered.iter().filter(|it| place(it.0).is_none());
        let own = own.map(|(name, rows)| json!({"name": name, "condition": null, "rows": rows}));
        json!({
            "name": shape.name,
            "op": shape.op,
            "phase": explainer.and_then(|it| it.phase_of(&shape.name)),
            "doc": shape.doc,
            "file": shape.file,
            "over": shape.over().filter(is_shown),
            "needs": shape.needs().into_iter().filter(is_shown).collect::<Vec<_>>(),
            "keepsKeys": shape.keys == Keys::Same,
            "rows": tally.rows,
            "failed": tally.failed,
            "filters": written.chain(own).collect::<Vec<_>>(),
            "effort": table.effort(),
            "isOutdated": table.is_outdated(),
        })
    };
    tables.iter().map(node).collect()
}
