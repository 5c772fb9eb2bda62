//! Parquet rows as values.

use std::cell::Cell;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

use super::Visit;
use crate::error::{OnFile, Result};
use crate::table::{Fields, Text, Value, hex, time};

const BATCH_ROWS: usize = 256;

pub fn read(path: &Path, visit: Visit<'_>) -> Result<()> {
    let file = File::open(path).on_file("read", path)?;
    // Without the writer's own schema, every column comes in one of Arrow's plain types.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let open = || {
        ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)?
            .with_batch_size(BATCH_ROWS)
            .build()
    };
    let mut batches = guarded(open).on_file("read the Parquet file", path)?;
    let mut number = 0;
    while let Some(batch) =
        guarded(|| batches.next().transpose()).on_file("read the Parquet file", path)?
    {
        let names: Vec<Text> =
            batch.schema().fields().iter().map(|it| it.name().as_str().into()).collect();
        for row in 0..batch.num_rows() {
            number += 1;
            visit(number, record(&batch, &names, row).on_file("read the Parquet file", path)?)?;
        }
    }
    Ok(())
}

/// The Parquet library panics on some damaged files. Here that is an error like any other.
fn guarded<T, E: ToString>(decode: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    thread_local!(static QUIET: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let loud = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !QUIET.get() {
                loud(info)
            }
        }));
    });
    QUIET.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(decode));
    QUIET.set(false);
    result.map_err(|_| "it is damaged".to_owned())?.map_err(|cause| cause.to_string())
}

fn record(batch: &RecordBatch, names: &[Text], row: usize) -> Result<super::Record, String> {
    let field = |(name, column): (&Text, _)| match value(column, row) {
        Ok(value) => Ok((name.clone(), value)),
        Err(cause) => Err(format!("column `{name}` {cause}")),
    };
    names.iter().zip(batch.columns().iter().map(|it| &**it)).map(field).collect()
}

fn value(array: &dyn Array, row: usize) -> Result<Value, String> {
    macro_rules! number {
        ($ty:ty) => {
            array.as_primitive::<$ty>().value(row)
        };
    }
    let time = |count: i64, nanoseconds: i128| {
        let time = time::from_nanoseconds(i128::from(count) * nanoseconds);
        time.map(Value::from).ok_or("holds a time outside the years 1 to 9999")
    };
    let bytes =
        |bytes: &[u8]| str::from_utf8(bytes).map_or_else(|_| hex(bytes).into(), Value::from);
    Ok(match array.data_type() {
        DataType::Null => Value::Null,
        _ if array.is_null(row) => Value::Null,
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Int8 => i64::from(number!(Int8Type)).into(),
        DataType::Int16 => i64::from(number!(Int16Type)).into(),
        DataType::Int32 => i64::from(number!(Int32Type)).into(),
        DataType::Int64 => number!(Int64Type).into(),
        DataType::UInt8 => u64::from(number!(UInt8Type)).into(),
        DataType::UInt16 => u64::from(number!(UInt16Type)).into(),
        DataType::UInt32 => u64::from(number!(UInt32Type)).into(),
        DataType::UInt64 => number!(UInt64Type).into(),
        DataType::Float16 => f64::from(number!(Float16Type)).into(),
        DataType::Float32 => f64::from(number!(Float32Type)).into(),
        DataType::Float64 => number!(Float64Type).into(),
        DataType::Decimal128(..) => {
            array.as_primitive::<Decimal128Type>().value_as_string(row).into()
        }
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::Binary => bytes(array.as_binary::<i32>().value(row)),
        DataType::FixedSizeBinary(_) => hex(array.as_fixed_size_binary().value(row)).into(),
        DataType::Date32 => time(number!(Date32Type).into(), 86_400_000_000_000)?,
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            time(number!(TimestampMillisecondType), 1_000_000)?
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            time(number!(TimestampMicrosecondType), 1000)?
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => time(number!(TimestampNanosecondType), 1)?,
        DataType::List(_) => {
            let items = array.as_list::<i32>().value(row);
            Value::List((0..items.len()).map(|at| value(&items, at)).collect::<Result<_, _>>()?)
        }
        DataType::Struct(fields) => {
            let columns = fields.iter().zip(array.as_struct().columns());
            let fields = columns
                .map(|(field, column)| Ok((field.name().as_str().into(), value(column, row)?)));
            fields.collect::<Result<Fields, String>>()?.into()
        }
        DataType::Map(..) => {
            let pairs = array.as_map().value(row);
            let pair =
                |at| Ok((value(pairs.column(0), at)?.to_text(), value(pairs.column(1), at)?));
            (0..pairs.len()).map(pair).collect::<Result<Fields, String>>()?.into()
        }
        other => return Err(format!("is of type {other}; save it as text or a number")),
    })
}
