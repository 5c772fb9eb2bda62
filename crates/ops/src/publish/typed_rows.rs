//! Prepares a node's rows for writing: gives every column a type, and converts values to it.

use crate::formats::Batches;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_engine::{Status, Table, stop_if_interrupted};
use oraclebuild_lang::KEY;

pub fn key_column() -> Column {
    Column::new(KEY, Type::Text, "The row's key.")
}

/// Infers a type for each untyped column, wide enough for all its values in `tables`.
pub fn infer_types(columns: &mut [Column], tables: &[Table<'_>]) -> Result<()> {
    let untyped: Vec<&str> =
        columns.iter().filter(|it| it.ty.is_none()).map(|it| &*it.name).collect();
    let mut types = vec![Type::Null; untyped.len()];
    for table in tables.iter().filter(|_| !untyped.is_empty()) {
        for rows in table.rows(&untyped, &[Status::Ok]) {
            for row in rows? {
                types.iter_mut().zip(&row).for_each(|(ty, value)| ty.widen(value));
            }
        }
    }
    let untyped = columns.iter_mut().filter(|it| it.ty.is_none());
    untyped.zip(types).for_each(|(column, ty)| column.ty = Some(ty));
    Ok(())
}

pub fn typed_row(columns: &[Column], row: Vec<Value>) -> Result<Vec<Value>> {
    let fit = |(column, value): (&Column, Value)| {
        let misfit = |cause| {
            Error::failed(format!("column `{}`: {cause}", column.name))
                .hint("give the column a `type`")
        };
        column.ty.as_ref().map_or(Ok(Value::Null), |ty| ty.fit(&value)).map_err(misfit)
    };
    columns.iter().zip(row).map(fit).collect()
}

/// The rows with status ok, converted to the columns' types. A column that the table lacks is null.
pub fn batches<'a>(table: Table<'a>, columns: &'a [Column]) -> impl Batches + use<'a> {
    let names: Vec<&str> = columns.iter().map(|it| &*it.name).collect();
    table.rows(&names, &[Status::Ok]).map(move |rows| {
        stop_if_interrupted()?;
        rows?.into_iter().map(|row| typed_row(columns, row)).collect()
    })
}
