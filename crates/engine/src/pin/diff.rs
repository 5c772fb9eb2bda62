//! Compares two builds row by row, and traces each change back to what was edited.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::Serialize;

use super::opened::Opened;
use crate::op::context::Observer;
use crate::op::kind::{Node, Op};
use crate::op::row::Capture;
use crate::table::keys::changed;
use crate::table::shard::Status;
use crate::table::tables::{BuiltTable, Tables};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Digest, Fields, Text, Value};
use oraclebuild_lang::{KEY, PartKind, STATUS, is_reserved};

type Causes = BTreeSet<&'static str>;
type Rows = HashMap<Text, Fields>;

#[derive(Default, Serialize)]
pub struct TableDiff {
    pub node: String,
    pub added: usize,
    pub removed: usize,
    pub changed: usize,
    /// The number of changed rows, per column.
    pub columns: BTreeMap<Text, usize>,
    /// The number of rows affected, per cause.
    pub causes: BTreeMap<&'static str, usize>,
    pub rows: Vec<RowDiff>,
    /// The columns whose role is `label`, where that is known.
    #[serde(skip)]
    pub labels: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct RowDiff {
    pub key: Text,
    /// added, removed or changed.
    pub change: &'static str,
    pub causes: Causes,
    /// Each changed column's value before and after.
    pub columns: BTreeMap<Text, [Value; 2]>,
}

impl RowDiff {
    /// Compares a row's `[before, after]` values. `None` if they are equal or both absent.
    pub(super) fn between(key: &Text, rows: [Option<&Fields>; 2]) -> Option<Self> {
        let (change, columns) = match rows {
            [None, Some(_)] => ("added", BTreeMap::new()),
            [Some(_), None] => ("removed", BTreeMap::new()),
            [Some(before), Some(after)] if before != after => {
                let values = |name: &Text| {
                    (
                        name.clone(),
                        [before, after].map(|it| it.get(name).cloned().unwrap_or_default()),
                    )
                };
                let names = before.keys().chain(after.keys()).filter(|it| !is_reserved(it));
                ("changed", names.map(values).filter(|(_, [a, b])| a != b).collect())
            }
            _ => return None,
        };
        Some(Self { key: key.clone(), change, causes: Causes::new(), columns })
    }
}

impl TableDiff {
    pub(super) fn new(node: &str) -> Self {
        Self { node: node.into(), ..Self::default() }
    }

    pub(super) fn add(&mut self, row: Option<RowDiff>) {
        let Some(row) = row else { return };
        *match row.change {
            "added" => &mut self.added,
            "removed" => &mut self.removed,
            _ => &mut self.changed,
        } += 1;
        row.columns.keys().for_each(|it| *self.columns.entry(it.clone()).or_default() += 1);
        row.causes.iter().for_each(|it| *self.causes.entry(it).or_default() += 1);
        self.rows.push(row);
    }
}

/// What is known of one node across the two builds.
#[derive(Default)]
struct Compared {
    /// Only the rows of the shards that differ; any other row is the same in both.
    rows: [Rows; 2],
    /// The causes from edits to the node itself, each with its column if it affects only one.
    edits: Vec<(&'static str, Option<String>)>,
    /// Every cause that may have changed any of the node's rows.
    causes: Causes,
}

/// For each shard, the digests of its object and of its key column.
fn identities(built: Option<&BuiltTable>, tables: &Tables<'_>) -> Result<Vec<(Digest, Digest)>> {
    let Some(built) = built else { return Ok(Vec::new()) };
    let roots = tables
        .get(&built.shape.space)?
        .shards
        .iter()
        .map(|it| it.columns.digest(KEY).unwrap_or_default());
    Ok(built.shards.iter().map(|it| it.object).zip(roots).collect())
}

fn differing_rows(name: &str, sides: &[Tables<'_>; 2]) -> Result<[Rows; 2]> {
    let shards =
        [identities(sides[0].find(name), &sides[0])?, identities(sides[1].find(name), &sides[1])?];
    let mut rows = [Rows::new(), Rows::new()];
    for (side, tables) in sides.iter().enumerate() {
        let others: HashSet<_> = shards[1 - side].iter().collect();
        for (index, _) in shards[side].iter().enumerate().filter(|(_, it)| !others.contains(it)) {
            let shape = &tables.get(name)?.shape;
            let columns = shape.visible_columns().filter(|it| !it.private).map(|it| &*it.name);
            let names: Vec<&str> = columns.chain([STATUS]).collect();
            let (cells, keys) = (
                tables.shard(name, index)?.read(tables.store, &names)?,
                tables.shard(&shape.space, index)?.keys(tables.store)?,
            );
            let names: Vec<Text> = names.into_iter().map(Text::from).collect();
            let fields = |row: usize| {
                names
                    .iter()
                    .zip(&cells)
                    .filter(|it| !it.1[row].is_null())
                    .map(|(name, it)| (name.clone(), it[row].clone()))
                    .collect()
            };
            rows[side]
                .extend(keys.iter().enumerate().map(|(row, key)| (key.to_text(), fields(row))));
        }
    }
    Ok(rows)
}

struct Tracer<'a> {
    nodes: HashMap<&'a str, (&'a Node, Compared)>,
}

impl<'a> Tracer<'a> {
    fn add(&mut self, node: &'a Node, sides: &[Tables<'_>; 2]) -> Result<()> {
        let name = &*node.shape.name;
        let rows = differing_rows(name, sides)?;
        let parts = sides.each_ref().map(|it| it.find(name).map_or(&[][..], |it| &it.parts));
        let kinds: Vec<&PartKind> = changed(parts[0], parts[1]).iter().map(|it| &it.kind).collect();
        let edit = |kind: &&PartKind| {
            let column = if let PartKind::Column(name) = kind { Some(name.clone()) } else { None };
            (cause_of(node, Some(kind), &kinds), column)
        };
        let mut compared =
            Compared { edits: kinds.iter().map(edit).collect(), rows, ..Compared::default() };
        if compared.rows[0] != compared.rows[1] {
            let needed = node
                .shape
                .needs()
                .into_iter()
                .filter_map(|it| self.nodes.get(it))
                .flat_map(|it| &it.1.causes);
            compared.causes = compared.edits.iter().map(|it| it.0).chain(needed.copied()).collect();
            if compared.causes.is_empty() {
                compared.causes.insert(unedited_cause(node));
            }
        }
        self.nodes.insert(name, (node, compared));
        Ok(())
    }

    /// Why this row differs in this node. `seen` caches the result for nodes already traced.
    fn trace(&self, name: &'a str, key: &Text, seen: &mut HashMap<&'a str, Causes>) -> Causes {
        let Some((node, compared)) = self.nodes.get(name) else { return Causes::new() };
        if let Some(causes) = seen.get(name) {
            return causes.clone();
        }
        let differs = |compared: &Compared, column: &str| {
            let [before, after] = compared.rows.each_ref().map(|it| it.get(key));
            let is_whole = column.starts_with('*') || column == oraclebuild_lang::REASON;
            if is_whole || before.is_none() || after.is_none() {
                before != after
            } else {
                before.map(|it| it.get(column)) != after.map(|it| it.get(column))
            }
        };
        let own = compared
            .edits
            .iter()
            .filter(|(_, column)| column.as_ref().is_none_or(|it| differs(compared, it)));
        let is_in_both = compared.rows.iter().all(|it| it.contains_key(key));
        let mut causes: Causes = own.map(|it| it.0).filter(|_| is_in_both).collect();
        for feed in node.shape.feeds.iter().take(1).filter(|_| node.shape.space != name) {
            let reads = feed
                .keyed_reads()
                .iter()
                .map(|it| (&*it.node, &*it.column))
                .chain([(&*feed.over, STATUS)]);
            for (read, column) in reads {
                match self.nodes.get(read) {
                    Some((other, it)) if other.shape.space != node.shape.space => {
                        causes.extend(&it.causes)
                    }
                    Some((_, it)) if differs(it, column) => {
                        causes.extend(self.trace(read, key, seen))
                    }
                    _ => {}
                }
            }
        }
        // No cause was found in this row's own inputs. If it can depend on other rows, list every
        // cause that reached the node.
        if causes.is_empty() {
            causes = if matches!(node.op, Op::Row(_)) && node.shape.space != name && is_in_both {
                [unedited_cause(node)].into()
            } else {
                compared.causes.clone()
            };
        }
        seen.insert(name, causes.clone());
        causes
    }

    fn table(&self, name: &'a str) -> TableDiff {
        let sides = &self.nodes[name].1.rows;
        let labels = self.nodes[name].0.shape.columns.iter().filter(|it| it.has_role("label"));
        let mut table = TableDiff {
            labels: labels.map(|it| it.name.clone()).collect(),
            ..TableDiff::new(name)
        };
        for key in sides.iter().flat_map(|it| it.keys()).collect::<BTreeSet<_>>() {
            let ok = sides.each_ref().map(|it| {
                it.get(key).filter(|it| it.get(STATUS).is_some_and(|it| Status::Ok.is(it)))
            });
            let row = RowDiff::between(key, ok);
            table.add(
                row.map(|it| RowDiff { causes: self.trace(name, key, &mut HashMap::new()), ..it }),
            );
        }
        table
    }
}

fn cause_of(node: &Node, part: Option<&PartKind>, changed: &[&PartKind]) -> &'static str {
    node.declared.cause_of.map_or("settings", |cause_of| cause_of(part, changed))
}

/// The cause to report when a node's rows differ but its settings and inputs do not.
fn unedited_cause(node: &Node) -> &'static str {
    match node.op.capture() {
        Capture::Derived => cause_of(node, None, &[]),
        // The program or one of its files changed.
        Capture::Program | Capture::Sandboxed => "settings",
        _ => "source",
    }
}

/// Compares `nodes`, or else each public node that writes a file.
pub fn diff(
    pins: [&Opened<'_>; 2],
    nodes: &[String],
    observer: &dyn Observer,
) -> Result<Vec<TableDiff>> {
    let sides = [pins[0].tables()?, pins[1].tables()?];
    let mut tracer = Tracer { nodes: HashMap::new() };
    let mut order = Vec::new();
    for node in pins[1].nodes().chain(pins[0].nodes()).filter(|it| !it.shape.private) {
        if !tracer.nodes.contains_key(&*node.shape.name) {
            tracer.add(node, &sides)?;
            order.push(node);
        }
    }
    if let Some(name) = nodes.iter().find(|it| !tracer.nodes.contains_key(it.as_str())) {
        return Err(Error::usage(format!("neither has a public node `{name}`"))
            .suggest(name, order.iter().map(|it| &it.shape.name)));
    }
    let writes = |node: &Node| node.op.publisher().is_some();
    let has_outputs = order.iter().any(|it| writes(it));
    let is_wanted = |node: &&&Node| {
        if nodes.is_empty() {
            writes(node) || !has_outputs
        } else {
            nodes.contains(&node.shape.name)
        }
    };
    let mut tables = Vec::new();
    for name in order.iter().filter(is_wanted).map(|it| &it.shape.name) {
        let is_unbuilt =
            |it: &&Opened<'_>| it.pipeline.node(name).is_ok() && !it.pin.tables.contains_key(name);
        match pins.iter().position(is_unbuilt) {
            None => tables.push(tracer.table(name)),
            Some(side) => observer.warn(
                &Error::failed(format!(
                    "`{name}` is not compared: the {} build did not reach it",
                    ["earlier", "later"][side]
                ))
                .hint("build it, or name another with --node"),
            ),
        }
    }
    Ok(tables)
}
