//! `verify`: recomputes a pin's tables and compares them with the pinned ones.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;

use super::opened::{Opened, absent};
use super::rebuild::derive;
use super::{Records, abridged, raw_bytes_of};
use crate::lineage::manifest::LastBuild;
use crate::op::context::Cx;
use crate::op::kind::{Node, Op};
use crate::op::row::Capture;
use crate::output::publish;
use crate::table::tables::{BuiltTable, Tables};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Text, Value};
use oraclebuild_lang::{KEY, WHOLE_ROW, is_reserved};

/// Options for `verify`.
pub struct Checks<'a> {
    pub runs_programs: bool,
    /// The libraries that this program writes outputs with.
    pub writers: &'a str,
    /// Check only the row with this key, and only in the nodes of its key space.
    pub key: Option<&'a str>,
}

#[derive(Default, Serialize)]
pub struct Verification {
    /// The nodes that were computed again.
    pub verified: Vec<String>,
    /// Nodes that were not recomputed, such as sources that were not read again.
    pub trusted: Vec<String>,
    /// Private nodes whose tables are not in the store.
    pub absent: Vec<String>,
    /// Outputs whose rows match, but which this program or library version encodes differently.
    pub rewritten: Vec<String>,
    /// Columns, as NODE.COLUMN, that differ because this version computes them in another way.
    pub revised: Vec<String>,
    /// The first difference found. Verification stops there.
    pub difference: Option<Difference>,
}

#[derive(Serialize)]
pub struct Difference {
    pub node: String,
    pub key: Option<Text>,
    /// A column, a file, or `rows`.
    pub what: String,
    pub expected: Value,
    pub actual: Value,
}

/// `only` limits the comparison to one row, given as (shard index, row index).
fn first_difference(
    pinned: &BuiltTable,
    derived: &BuiltTable,
    only: Option<(usize, usize)>,
    skips: &[&str],
    tables: &Tables<'_>,
) -> Result<Option<Difference>> {
    let (store, shape) = (tables.store, &pinned.shape);
    let root = if shape.space == shape.name { pinned } else { tables.get(&shape.space)? };
    let difference = |key, what: &str, expected, actual| {
        Some(Difference { node: shape.name.clone(), key, what: what.into(), expected, actual })
    };
    for (at, (old, new)) in pinned.shards.iter().zip(&derived.shards).enumerate() {
        if old.object == new.object || only.is_some_and(|it| it.0 != at) {
            continue;
        }
        let names: BTreeSet<&str> = old
            .columns
            .names()
            .chain(new.columns.names())
            .map(|it| &**it)
            .filter(|it| !skips.contains(it))
            .collect();
        // Compare the key column first, so that a missing row is reported as a key mismatch.
        let mut names: Vec<&str> = names.into_iter().collect();
        names.sort_by_key(|it| (*it != KEY, it.starts_with(['_', '*'])));
        let (old_cells, new_cells, keys) =
            (old.read(store, &names)?, new.read(store, &names)?, root.shards[at].keys(store)?);
        for row in (0..old.rows.max(new.rows)).filter(|row| only.is_none_or(|it| it.1 == *row)) {
            let cell = |cells: &Vec<Value>| cells.get(row).cloned().unwrap_or_default();
            if let Some((name, (old, new))) = names
                .iter()
                .zip(old_cells.iter().zip(&new_cells))
                .find(|(_, (old, new))| cell(old) != cell(new))
            {
                let is_hidden = shape.private || shape.column(name).is_some_and(|it| it.private);
                let shown = |cells| if is_hidden { "(private)".into() } else { cell(cells) };
                return Ok(difference(
                    keys.get(row).map(Value::to_text),
                    name,
                    shown(old),
                    shown(new),
                ));
            }
        }
    }
    let rows = |built: &BuiltTable| built.shards.iter().map(|it| it.rows).sum::<usize>();
    Ok((only.is_none() && rows(pinned) != rows(derived))
        .then(|| difference(None, "rows", rows(pinned).into(), rows(derived).into()))
        .flatten())
}

impl Opened<'_> {
    /// Recomputes each node from its pinned input tables. If no node differs, then by induction
    /// every table follows from the captured tables and the records.
    pub fn verify(&self, checks: &Checks<'_>, cx: &Cx<'_>) -> Result<Verification> {
        let _lock = cx.wait_for_lock()?;
        self.pin.adopt_bytes(self.store)?;
        let place = checks.key.map(|key| LastBuild::locate(&self.tables()?, key)).transpose()?;
        let (mut tables, mut found, mut has_all) =
            (Tables::new(self.store), Verification::default(), true);
        for node in self.nodes() {
            let name = node.shape.name.clone();
            let (pinned, is_partial) = match self.stored(node, &tables) {
                Ok(stored) if has_all || !node.shape.private => stored,
                Err(error) if !node.shape.private => return Err(absent(error).within(name)),
                _ => {
                    has_all = false;
                    found.absent.push(name);
                    continue;
                }
            };
            has_all &= !is_partial;
            let is_checked = match node.op.capture() {
                Capture::Derived => true,
                Capture::Rereadable => cx.options.stand_in_source.is_some(),
                Capture::Program => checks.runs_programs,
                Capture::Sandboxed => cx.options.runs_foreign_code,
                Capture::Fixed => false,
            };
            let only = place.as_ref().map(|(_, shard, row)| (*shard, *row));
            let revised = node
                .declared
                .revised
                .iter()
                .filter(|it| it.1 > self.pin.pipeline_snapshot.revision);
            let revised: Vec<&str> = revised.map(|it| it.0).collect();
            if place.as_ref().is_some_and(|it| it.0 != node.shape.space) {
                found.trusted.push(name);
            } else if is_checked && revised.contains(&WHOLE_ROW) {
                found.revised.push(name);
            } else if is_checked {
                let shard = only
                    .map(|it| it.0)
                    .filter(|_| !matches!(node.op, Op::Source(_) | Op::Table(_)));
                let derived = derive(node, &tables, Some(&pinned), shard, cx)?;
                let private = node
                    .shape
                    .columns
                    .iter()
                    .filter(|it| is_partial && it.private)
                    .map(|it| &*it.name);
                let mut skips: Vec<&str> = private.collect();
                found.difference = first_difference(&pinned, &derived, only, &skips, &tables)?;
                while let Some(column) = found
                    .difference
                    .as_ref()
                    .and_then(|it| revised.iter().find(|name| **name == it.what))
                {
                    skips.push(column);
                    found
                        .revised
                        .extend((!is_reserved(column)).then(|| format!("{name}.{column}")));
                    found.difference = first_difference(&pinned, &derived, only, &skips, &tables)?;
                }
                found.verified.extend(found.difference.is_none().then_some(name));
            } else {
                found.trusted.push(name);
            }
            if only.is_none() {
                found.difference = found.difference.or(self.misstatement(&pinned)?);
                self.store
                    .check_blobs(&raw_bytes_of(&pinned, self.store)?)
                    .map_err(|it| absent(it).within(&node.shape.name))?;
            }
            tables.push(pinned);
            if found.difference.is_none() && only.is_none() {
                self.compare_outputs(node, &tables, checks.writers, &mut found)?;
            }
            if found.difference.is_some() {
                break;
            }
        }
        Ok(found)
    }

    /// Checks the pin file's human-readable fields (rows, records, sources, params) for a table,
    /// and returns the first that is wrong.
    fn misstatement(&self, built: &BuiltTable) -> Result<Option<Difference>> {
        let (name, rows) = (&built.shape.name, built.shards.iter().map(|it| it.ok).sum::<usize>());
        let (table, source) = (
            &self.pin.tables[name],
            (!built.snapshot.is_null()).then(|| abridged(&built.snapshot)),
        );
        let [stated, actual] = self.pin.pipeline_snapshot.params_and(&self.pipeline);
        let facts = [
            ("rows", json!(table.rows), json!(rows)),
            ("records", json!(table.records), json!(Records::of(built, self.store)?)),
            ("sources", json!(self.pin.sources.get(name)), json!(source)),
            ("params", stated, actual),
        ];
        Ok(facts.into_iter().find(|it| it.1 != it.2).map(|(what, stated, actual)| Difference {
            node: name.clone(),
            key: None,
            what: format!("the pin's {what}"),
            expected: stated.into(),
            actual: actual.into(),
        }))
    }

    fn compare_outputs(
        &self,
        node: &Node,
        tables: &Tables<'_>,
        writers: &str,
        found: &mut Verification,
    ) -> Result<()> {
        for (file, hash) in publish::hashes(node, tables, &self.pin.pipeline_snapshot)? {
            match self.pin.outputs.get(&file) {
                Some(pinned) if *pinned == hash => {}
                _ if self.pin.has_other_writers(writers) => found.rewritten.push(file),
                pinned => {
                    let (node, expected) = (node.shape.name.clone(), pinned.cloned().into());
                    found.difference.get_or_insert(Difference {
                        node,
                        key: None,
                        what: file,
                        expected,
                        actual: hash.into(),
                    });
                }
            }
        }
        Ok(())
    }
}
