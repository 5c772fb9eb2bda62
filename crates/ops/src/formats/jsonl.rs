//! Writes JSON lines, with fields in column order.

use std::io::{BufWriter, Write};

use super::{Batches, unwritable};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Value};

pub fn json_line<'a>(names: impl IntoIterator<Item = &'a str>, row: &[Value]) -> String {
    let field = |(name, value): (&str, &Value)| {
        format!("{}:{}", Value::from(name).to_json(), value.to_json())
    };
    format!("{{{}}}", names.into_iter().zip(row).map(field).collect::<Vec<_>>().join(","))
}

pub fn write_jsonl(columns: &[Column], batches: impl Batches, out: impl Write) -> Result<()> {
    let mut out = BufWriter::new(out);
    for batch in batches {
        for row in batch? {
            writeln!(out, "{}", json_line(columns.iter().map(|it| &*it.name), &row))
                .map_err(unwritable)?;
        }
    }
    out.flush().map_err(unwritable)
}

/// The gzip header holds no time or name, so the same rows give the same bytes.
pub fn write_jsonl_gz(columns: &[Column], batches: impl Batches, out: impl Write) -> Result<()> {
    let mut gzip = flate2::write::GzEncoder::new(out, flate2::Compression::default());
    write_jsonl(columns, batches, &mut gzip)?;
    gzip.try_finish().map_err(unwritable)
}
