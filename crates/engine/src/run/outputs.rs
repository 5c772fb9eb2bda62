//! Stages a run's output files, and brings the other files in the output folder up to date.

use std::path::Path;

use super::build::Build;
use crate::op::context::{Cx, Options};
use crate::op::kind::Node;
use crate::output::ledger::Ledger;
use crate::output::staged::Staged;
use crate::output::{existing, publish};
use crate::pipeline_snapshot::PipelineSnapshot;
use oraclebuild_core::error::{Error, Kind, Result};

impl<'a> Build<'a> {
    pub fn ledger(&self) -> Result<Ledger<'a>> {
        let open = |out: &Path| {
            let mut ledger = Ledger::open(self.cx.store, &self.request.pipeline.file, out);
            ledger.adopt(self.request.pipeline, self.last.as_ref()).map(|()| ledger)
        };
        // Reconstruct the default output folder's ledger too. The last build may be the only
        // evidence of what is in that folder, and is about to be replaced.
        if self.request.out != self.request.usual_out && self.cx.options.limit.is_none() {
            open(self.request.usual_out)?;
        }
        open(self.request.out)
    }

    /// Stages the files of the requested nodes, and of other nodes with files in the folder that
    /// can be updated at no cost. Also returns the nodes whose files could not be updated.
    pub fn stage(
        &mut self,
        pipeline_snapshot: &PipelineSnapshot,
        ledger: &mut Ledger<'_>,
    ) -> Result<(Staged, Vec<&'a str>)> {
        let (request, cx) = (self.request, self.cx);
        let mut staged =
            publish::stage(&request.nodes, request.out, &self.tables, pipeline_snapshot, &|it| {
                cx.observer.warn(it)
            })?;
        self.report.outputs = staged.files.iter().map(|it| request.out.join(&it.name)).collect();
        let (mut outdated, reported) = (Vec::new(), self.report.nodes.len());
        let options =
            Options { is_unasked: true, refresh: false, retry: Vec::new(), ..cx.options.clone() };
        let unasked = Cx::new(cx.store, &options, cx.observer, cx.meter);
        for node in existing::unasked(request.pipeline, &request.nodes, ledger)
            .into_iter()
            .filter(|_| options.limit.is_none())
        {
            let (name, count) = (&*node.shape.name, self.tables.built.len());
            match self.refresh(node, pipeline_snapshot, ledger, &unasked) {
                Ok(more) => {
                    if more.files.iter().any(|it| it.finished.is_some()) {
                        cx.observer.note(&format!(
                            "{name}: brought up to date too, since its files lie beside the others"
                        ));
                    }
                    staged.extend(more);
                }
                Err(error) if matches!(error.kind, Kind::Interrupted | Kind::Damaged) => {
                    return Err(error);
                }
                Err(error) => {
                    self.tables.built.truncate(count);
                    outdated.push(name);
                    let folder = ledger.outdated_folder();
                    let cause = format!(
                        "the files of `{name}` are out of date, and go to {}: {error}",
                        folder.display()
                    );
                    cx.observer.warn(
                        &Error::failed(cause)
                            .hint(format!("`{} run {name}` writes them again", request.program)),
                    );
                }
            }
        }
        self.report.nodes.truncate(reported);
        let is_rewritten = |node: &&Node| {
            staged.files.iter().any(|it| it.node == node.shape.name && it.finished.is_some())
        };
        request.pipeline.nodes.iter().filter(is_rewritten).for_each(|it| ledger.adopt_folder(it));
        existing::check_replaced(request, &staged, ledger).map(|()| (staged, outdated))
    }

    /// Builds an output that was not asked for, and all that it needs.
    fn refresh(
        &mut self,
        node: &Node,
        pipeline_snapshot: &PipelineSnapshot,
        ledger: &Ledger<'_>,
        cx: &Cx<'_>,
    ) -> Result<Staged> {
        let request = self.request;
        let mut nodes = request.pipeline.needed_for(std::slice::from_ref(&node.shape.name))?;
        nodes.retain(|it| self.tables.find(&it.shape.name).is_none());
        let dropped = existing::dropped_params(request.pipeline, &request.nodes, ledger);
        if let Some((param, _)) =
            dropped.iter().find(|it| nodes.iter().any(|node| node.params.contains(it.0)))
        {
            return Err(Error::failed(format!("they were built with --set {param}")));
        }
        for node in &nodes {
            node.shape.needs().iter().try_for_each(|it| self.check_reader(node, it))?;
            self.step(node, cx)?;
        }
        publish::stage(&nodes, request.out, &self.tables, pipeline_snapshot, &|it| {
            cx.observer.warn(it)
        })
    }
}
