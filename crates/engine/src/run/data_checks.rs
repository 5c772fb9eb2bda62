//! Checks for mistakes that show only once a node has rows. They run as soon as the node is built,
//! before the nodes between it and its reader spend anything.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};

use crate::op::kind::{Node, Pipeline};
use crate::op::row::Capture;
use crate::table::tables::{BuiltTable, Tables};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Text, Value};
use oraclebuild_lang::{Keys, Kind, Operand, Usage, check_width};

/// Checks a newly built table's width, and that its child rows have unique keys.
pub(crate) fn check_own(node: &Node, built: &BuiltTable, tables: &Tables<'_>) -> Result<()> {
    check_width(&built.shape, &node.at)
        .map_err(|it| Error { kind: oraclebuild_core::error::Kind::Failed, ..it })?;
    if built.shape.keys != Keys::Children || built.table.is_some() {
        return Ok(());
    }
    // Keys can collide, since a parent's key and a child's name may both contain the joining `/`.
    let (hasher, mut seen) = (RandomState::new(), HashSet::new());
    let keys = || built.shards.iter().filter(|it| !it.pending).map(|it| it.keys(tables.store));
    for key in keys().flat_map(|it| {
        it.map_or_else(|error| vec![Err(error)], |it| it.into_iter().map(Ok).collect())
    }) {
        let key = key?;
        if !seen.insert(hasher.hash_one(key.to_text()))
            && keys().flatten().flatten().filter(|it| *it == key).count() > 1
        {
            let key = if built.shape.private { "(private)".into() } else { key.quoted() };
            return Err(Error::failed(format!(
                "two rows of `{}` have the key {key}",
                built.shape.name
            ))
            .within(&node.at)
            .hint("name the children by their index, or by a field with no `/` in it"));
        }
    }
    Ok(())
}

/// Whether the user's files or programs, rather than an op, decide the shape of the table's values.
fn holds_users_data(name: &str, pipeline: &Pipeline) -> bool {
    let over = |node: &&Node| pipeline.node(node.shape.over()?).ok();
    std::iter::successors(pipeline.node(name).ok(), over).any(|it| {
        it.shape.open && (it.shape.feeds.is_empty() || it.op.capture() == Capture::Program)
    })
}

/// What an operand holds in the rows that have been looked at.
#[derive(Default)]
struct Seen {
    kinds: BTreeSet<Kind>,
    has_value: bool,
    /// The greatest depth in the path at which a row lacked the next field, and the fields that
    /// rows had at that depth.
    lacking: Option<(usize, BTreeSet<Text>)>,
}

impl Seen {
    fn add(&mut self, mut value: &Value, path: &[String]) {
        for (depth, name) in path.iter().enumerate() {
            let Value::Map(fields) = value else {
                // A null field counts as present, since it may have subfields in other data.
                self.has_value |= depth > 0 && value.is_null();
                if !value.is_null() && self.lacking.as_ref().is_none_or(|it| it.0 < depth) {
                    self.lacking = Some((depth, BTreeSet::new()));
                }

                return;
            };
            let Some(field) = fields.get(name.as_str()) else {
                self.lacking.take_if(|it| it.0 < depth);
                let (known, names) = self.lacking.get_or_insert((depth, BTreeSet::new()));
                names.extend(fields.keys().filter(|_| *known == depth).take(100).cloned());
                return;
            };
            value = field;
        }
        self.has_value = true;
        self.kinds.extend(Kind::of(value));
    }

    /// Reads shards until `is_enough`.
    fn of(
        operand: &Operand,
        tables: &Tables<'_>,
        is_enough: impl Fn(&Self) -> bool,
    ) -> Result<Self> {
        let mut seen = Self::default();
        let (read, path) = match operand {
            Operand::Constant(kind) => {
                return Ok(Self { kinds: [*kind].into(), has_value: true, lacking: None });
            }
            Operand::Column(read, path) => (read, path),
        };
        let built = tables.get(&read.node)?;
        let column = built.shape.column_read_as(&read.column).map_or(&read.column, |it| &it.name);
        for shard in built.shards.iter().filter(|it| it.ok > 0) {
            shard.column(tables.store, column)?.iter().for_each(|it| seen.add(it, path));
            if is_enough(&seen) {
                break;
            }
        }
        Ok(seen)
    }
}

/// Checks `reader`'s assumptions about the node `new` against the actual rows.
pub(crate) fn check_reader(
    reader: &Node,
    new: &str,
    pipeline: &Pipeline,
    tables: &Tables<'_>,
    is_trial: bool,
) -> Result<()> {
    let nodes_of = |usage: &'_ Usage| -> Vec<String> {
        let node = |it: &Operand| {
            if let Operand::Column(read, _) = it { Some(read.node.clone()) } else { None }
        };
        usage.operands().filter_map(node).collect()
    };
    for usage in &reader.declared.usages {
        let nodes = nodes_of(usage);
        let is_built = |name: &String| tables.find(name).is_some_and(|it| !it.is_pending());
        let is_due = nodes.iter().any(|it| it == new) && nodes.iter().all(is_built);
        if !is_due || !nodes.iter().any(|it| holds_users_data(it, pipeline)) {
            continue;
        }
        let is_compared = usage.equated.is_some();
        let first = Seen::of(&usage.value, tables, |it| {
            it.has_value && (!is_compared || !it.kinds.is_empty())
        })?;
        // A trial's few rows may all lack a field that others have.
        if let (false, Some((depth, known))) = (first.has_value || is_trial, &first.lacking) {
            let is_private =
                nodes.iter().any(|it| tables.find(it).is_some_and(|it| it.shape.private));
            usage.check_absent(&usage.value, *depth, known.iter().filter(|_| !is_private))?;
        }
        let Some(equated) = &usage.equated else { continue };
        let meets = |kinds: &BTreeSet<Kind>, seen: &Seen| !kinds.is_disjoint(&seen.kinds);
        let other = Seen::of(equated, tables, |it| meets(&first.kinds, it))?;
        if let Some((one, kind)) = first.kinds.first().zip(other.kinds.first())
            && !meets(&first.kinds, &other)
            && !meets(&other.kinds, &Seen::of(&usage.value, tables, |it| meets(&other.kinds, it))?)
        {
            return Err(usage.never_equal(*one, *kind));
        }
    }
    Ok(())
}
