//! The template that `why` fills in for a row.

use crate::document::file_named_by;
use crate::expr::{Binding, Expr, Scope};
use crate::graph::no_such_column;
use crate::node::{Loading, Node};
use crate::shape::{Read, standard_columns};
use crate::yaml::Yaml;
use oraclebuild_core::error::{Location, Result};
use oraclebuild_core::input::read_definition;

/// In the template, the column that holds what a node's op says of how it got its answer.
pub const EVIDENCE: &str = "_evidence";

pub struct Explanation {
    pub template: Expr,
    /// The column that each slot of the template holds.
    pub reads: Vec<Read>,
}

struct AnyColumn<'a, Op> {
    loading: &'a Loading<'a>,
    nodes: &'a [Node<Op>],
    reads: Vec<Read>,
}

impl Explanation {
    pub(super) fn read<Op>(
        setting: &Yaml,
        loading: &Loading<'_>,
        nodes: &[Node<Op>],
    ) -> Result<Self> {
        let path = file_named_by(setting)?;
        let source = loading.files.note(&path).and_then(|()| read_definition(&path))?;
        let (at, mut scope) = (
            Location { file: path.into(), line: 1 },
            AnyColumn { loading, nodes, reads: Vec::new() },
        );
        let template = Expr::template(&loading.names.expand_template(&source), &at, &mut scope)?;
        Ok(Self { template, reads: scope.reads })
    }
}

impl<Op> Scope for AnyColumn<'_, Op> {
    fn bind(&mut self, name: &str, field: Option<&str>, at: &Location) -> Result<Binding> {
        if name == "params" {
            let param = self.loading.params.binding(field, at)?;
            return match param.is_declared_secret {
                Some(true) => Err(
                    at.error(format!("`{}` is secret, so no row or text can read it", param.name))
                ),
                _ => Ok(Binding::Constant(param.value.clone())),
            };
        }
        let names = self.nodes.iter().map(|it| &it.shape.name);
        let node = self.nodes.iter().find(|it| it.shape.name == name).zip(field);
        let (node, column) = node.ok_or_else(|| {
            at.error(format!("`{name}` is no column of a node")).suggest(name, names)
        })?;
        let read = Read { node: name.into(), column: column.into() };
        let is_implied =
            column == EVIDENCE || standard_columns().iter().any(|it| it.name == column);
        if !is_implied && !node.shape.open && node.shape.column(column).is_none() {
            return Err(no_such_column(&node.shape, &read, at));
        }
        self.reads.push(read);
        Ok(Binding::Field(self.reads.len() - 1))
    }
}
