//! Writes Parquet, with native list, struct and timestamp types.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray,
    StructArray, TimestampMicrosecondArray, UInt64Array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Field, Fields, Schema, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;

use super::{Batches, unwritable};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Type, Value, time};

/// A row group is held in memory until it is this large.
const ROW_GROUP_BYTES: usize = 32 << 20;

pub fn write_parquet(
    columns: &[Column],
    batches: impl Batches,
    out: impl Write + Send,
) -> Result<()> {
    let types: Vec<Type> = columns.iter().map(|it| it.ty.clone().unwrap_or(Type::Text)).collect();
    let fields: Fields = columns.iter().zip(&types).map(|(it, ty)| field(&it.name, ty)).collect();
    let schema = Arc::new(Schema::new(fields));
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_created_by("oraclebuild".into());
    let mut writer =
        ArrowWriter::try_new(out, schema.clone(), Some(properties.build())).map_err(unwritable)?;
    for rows in batches {
        let rows = rows?;
        let column =
            |(at, ty): (usize, &Type)| array(ty, rows.iter().map(|row| &row[at]).collect());
        let arrays = types.iter().enumerate().map(column).collect::<Result<_, _>>();
        let batch = arrays.and_then(|arrays| RecordBatch::try_new(schema.clone(), arrays));
        writer.write(&batch.map_err(unwritable)?).map_err(unwritable)?;
        if writer.in_progress_size() >= ROW_GROUP_BYTES {
            writer.flush().map_err(unwritable)?;
        }
    }
    writer.close().map(drop).map_err(unwritable)
}

fn field(name: &str, ty: &Type) -> Field {
    let data_type = match ty {
        Type::Bool => DataType::Boolean,
        Type::Int => DataType::Int64,
        Type::UInt => DataType::UInt64,
        Type::Float => DataType::Float64,
        Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Type::List(item) => DataType::List(field("element", item).into()),
        Type::Struct(fields) if !fields.is_empty() => DataType::Struct(struct_fields(fields)),
        _ => DataType::Utf8,
    };
    Field::new(name, data_type, true)
}

fn struct_fields(fields: &[(String, Type)]) -> Fields {
    fields.iter().map(|(name, ty)| field(name, ty)).collect()
}

fn array(ty: &Type, values: Vec<&Value>) -> Result<ArrayRef, ArrowError> {
    let cells = || values.iter().map(|it| Some(*it).filter(|it| !it.is_null()));
    let nulls = || Some(cells().map(|it| it.is_some()).collect::<NullBuffer>());
    Ok(match ty {
        Type::Bool => Arc::new(cells().map(|it| it.map(Value::is_true)).collect::<BooleanArray>()),
        Type::Int => {
            Arc::new(cells().map(|it| it?.as_integer()?.try_into().ok()).collect::<Int64Array>())
        }
        Type::UInt => {
            Arc::new(cells().map(|it| it?.as_integer()?.try_into().ok()).collect::<UInt64Array>())
        }
        Type::Float => Arc::new(cells().map(|it| it?.as_f64()).collect::<Float64Array>()),
        Type::Timestamp => {
            let times = cells().map(|it| Some(time::parse(it?.as_str()?).ok()?.as_microsecond()));
            Arc::new(times.collect::<TimestampMicrosecondArray>().with_timezone("UTC"))
        }
        Type::List(item) => {
            let offsets = OffsetBuffer::from_lengths(values.iter().map(|it| it.items().len()));
            let items = array(item, values.iter().flat_map(|it| it.items()).collect())?;
            Arc::new(ListArray::try_new(field("element", item).into(), offsets, items, nulls())?)
        }
        Type::Struct(fields) if !fields.is_empty() => {
            let part = |(name, ty): &(String, Type)| {
                array(ty, values.iter().map(|it| it.field(name)).collect())
            };
            let parts = fields.iter().map(part).collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new(struct_fields(fields), parts, nulls())?)
        }
        // Parquet cannot represent a struct with no fields, so it is written as JSON text.
        Type::Json | Type::Struct(_) => {
            Arc::new(cells().map(|it| it.map(Value::to_json)).collect::<StringArray>())
        }
        _ => Arc::new(cells().map(|it| it.map(Value::to_text)).collect::<StringArray>()),
    })
}
