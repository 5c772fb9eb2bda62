//! The expression of `show --where`, which reads one node's columns.

use std::path::Path;

use oraclebuild_core::error::{Error, Location, Result};
use oraclebuild_core::table::Value;
use oraclebuild_engine::Table;
use oraclebuild_lang::{Binding, Expr, KEY, REASON, STATUS, Scope, Shape};

pub struct Condition {
    expr: Expr,
    columns: Vec<String>,
}

struct Columns<'a> {
    shape: &'a Shape,
    has_private: bool,
    read: Vec<String>,
}

impl Scope for Columns<'_> {
    /// A column goes by its own name, or as in a pipeline by `node.column`.
    fn bind(&mut self, name: &str, field: Option<&str>, _: &Location) -> Result<Binding> {
        let shown = self.shape.visible_columns().filter(|it| self.has_private || !it.private);
        let known = shown.map(|it| &*it.name).chain([KEY, STATUS, REASON]);
        let is_known = |name: &str| known.clone().any(|it| it == name);
        let of_node =
            field.filter(|it| name == self.shape.name && (is_known(it) || !is_known(name)));
        let column = of_node.unwrap_or(name);
        if !is_known(column) {
            return Err(match self.shape.column(column) {
                Some(_) => {
                    Error::usage(format!("`{column}` is private")).hint("add --private to read it")
                }
                None => Error::usage(format!("`{}` has no column `{column}`", self.shape.name))
                    .suggest(column, known),
            });
        }
        self.read.push(column.into());
        Ok(of_node
            .map_or(Binding::Whole(self.read.len() - 1), |_| Binding::Field(self.read.len() - 1)))
    }
}

impl Condition {
    pub fn new(source: &str, table: Table<'_>, has_private: bool) -> Result<Self> {
        let mut scope = Columns { shape: table.shape(), has_private, read: Vec::new() };
        let expr = Expr::compile(
            source,
            &Location { file: Path::new("--where").into(), line: 1 },
            &mut scope,
        )?;
        if expr.is_template() {
            return Err(Error::usage("--where gives text, which is always true")
                .hint("write it without `{{ }}`"));
        }
        Ok(Self { expr, columns: scope.read })
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(String::as_str)
    }

    /// `values` are those of `columns`.
    pub fn holds(&self, key: &Value, values: &[Value]) -> Result<bool> {
        let failed = |cause| Error::usage(format!("--where, on the row {}: {cause}", key.quoted()));
        self.expr.eval(values).map(|it| it.is_true()).map_err(failed)
    }
}
