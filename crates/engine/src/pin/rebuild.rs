//! Rebuilds a pin's output files from its stored tables.

use super::opened::{Opened, absent};
use crate::build::build_node;
use crate::build::context::{NodeContext, NodeResult};
use crate::op::context::Cx;
use crate::op::kind::Node;
use crate::op::node_cache::CachePolicy;
use crate::op::report::Report;
use crate::op::row::Capture;
use crate::output::ledger::Ledger;
use crate::output::publish;
use crate::table::tables::{BuiltTable, Tables};
use oraclebuild_core::error::{Error, Kind, OnFile, Result};

pub(super) fn derive(
    node: &Node,
    tables: &Tables<'_>,
    pinned: Option<&BuiltTable>,
    only: Option<usize>,
    cx: &Cx<'_>,
) -> Result<BuiltTable> {
    let context = NodeContext::new(node, tables, cx, CachePolicy::REDERIVE);
    let NodeResult { shards, parts, .. } = build_node(NodeContext { pinned, only, ..context })?;
    Ok(BuiltTable::new(&node.shape, shards, parts))
}

impl super::Pin {
    /// Whether the two pins are equal apart from the program and library versions that made them.
    pub fn pins_the_same_as(&self, other: &Self) -> bool {
        let (program_version, writers) = (other.program_version.clone(), other.writers.clone());
        Self { program_version, writers, ..self.clone() }.to_bytes() == other.to_bytes()
    }

    /// Whether the pin's outputs were written by other program or library versions, which may
    /// encode the same rows differently.
    pub fn has_other_writers(&self, writers: &str) -> bool {
        self.writers != writers || self.program_version != env!("CARGO_PKG_VERSION")
    }
}

impl Opened<'_> {
    /// Writes the outputs of `targets`, or all outputs if it is empty. Reads no source and runs no
    /// program.
    pub fn run(
        &self,
        targets: &[String],
        ledger: &mut Ledger<'_>,
        writers: &str,
        cx: &Cx<'_>,
        report: &mut Report,
    ) -> Result<()> {
        let _lock = cx.wait_for_lock()?;
        let wanted = match self.pin.wanted(targets, ledger)? {
            named if named.is_empty() => self.nodes().collect(),
            named => self.pipeline.needed_for(&named)?,
        };
        let (mut tables, mut nodes, mut has_all) = (Tables::new(self.store), Vec::new(), true);
        for node in wanted {
            let (name, is_derived) = (
                &node.shape.name,
                node.op.capture() == Capture::Derived && node.op.paid().is_none(),
            );
            let (built, was_stored) = match self.stored(node, &tables) {
                Ok((built, is_partial)) => {
                    has_all &= !is_partial;
                    (built, true)
                }
                Err(_) if node.shape.private && !(has_all && is_derived) => {
                    has_all = false;
                    let absent = format!(
                        "{name} is private, and is not here; `pull --private` brings what was pushed so"
                    );
                    if targets.contains(name) {
                        return Err(Error::failed(absent));
                    }
                    cx.observer.note(&absent);
                    continue;
                }
                Err(error) if error.kind == Kind::Damaged && is_derived => {
                    (derive(node, &tables, None, None, cx)?, false)
                }
                Err(error) => return Err(absent(error).within(name)),
            };
            let shards_run = if was_stored { 0 } else { built.shards.len() };
            let result =
                NodeResult { shards: built.shards.clone(), shards_run, ..NodeResult::default() };
            report.nodes.push(result.report(node));
            tables.push(built);
            nodes.push(node);
        }
        for node in &nodes {
            for (file, hash) in publish::hashes(node, &tables, &self.pin.pipeline_snapshot)?
                .into_iter()
                .filter(|(file, hash)| self.pin.outputs.get(file) != Some(hash))
            {
                if !self.pin.has_other_writers(writers) {
                    return Err(Error::failed(format!(
                        "{file} would have the sha256 {hash}, which is not the pin's"
                    ))
                    .hint("nothing was written; `verify --pin` finds the first difference"));
                }
                cx.observer.note(&format!(
                    "{file} has the pin's rows in other bytes, so its hash is not confirmed: version {} wrote it with {}",
                    self.pin.program_version, self.pin.writers
                ));
            }
        }
        std::fs::create_dir_all(&ledger.out).on_file("create", &ledger.out)?;
        let staged =
            publish::stage(&nodes, &ledger.out, &tables, &self.pin.pipeline_snapshot, &|it| {
                cx.observer.warn(it)
            })?;
        nodes.iter().for_each(|it| ledger.adopt_folder(it));
        if staged.files.is_empty() { Ok(()) } else { self.pin.place(staged, ledger, cx, report) }
    }
}
