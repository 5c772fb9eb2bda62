//! Converts Arrow cells to `Value`s. Types that `Value` lacks become text, with no loss of digits.

use std::collections::{BTreeSet, VecDeque};

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};

use super::columns::{Columns, Leaf, Node};
use crate::table::{Fields, Value, hex, time};

const SECOND: i128 = 1_000_000_000;

pub struct Converter<'a> {
    pub columns: &'a Columns,
    /// The binary columns that are output as hex. A column is added at its first non-UTF-8 cell.
    pub as_hex: BTreeSet<String>,
    /// The results of the coarse read for the current row's `is_read_twice` cells, in order.
    coarse: VecDeque<i64>,
}

fn nanoseconds(count: i64, unit: TimeUnit) -> i128 {
    let each = match unit {
        TimeUnit::Second => SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    };
    i128::from(count) * each
}

/// Formats seconds without trailing zeros, padding the integer part to `width` digits.
fn seconds(nanoseconds: i128, width: usize) -> String {
    let decimals = format!(".{:09}", nanoseconds % SECOND);
    format!(
        "{:0width$}{}",
        nanoseconds / SECOND,
        decimals.trim_end_matches('0').trim_end_matches('.')
    )
}

fn time_of_day(count: i64, unit: TimeUnit) -> Value {
    let (all, minute) = (nanoseconds(count, unit), 60 * SECOND);
    format!("{:02}:{:02}:{}", all / minute / 60, all / minute % 60, seconds(all.abs() % minute, 2))
        .into()
}

fn uuid(bytes: &[u8]) -> Value {
    let parts = [0..4, 4..6, 6..8, 8..10, 10..16].map(|it| hex(bytes.get(it).unwrap_or_default()));
    parts.join("-").into()
}

impl<'a> Converter<'a> {
    pub fn new(columns: &'a Columns, as_hex: BTreeSet<String>) -> Self {
        Self { columns, as_hex, coarse: VecDeque::new() }
    }

    /// Stores the values from the coarse read of a row. The next call to `row` uses them.
    pub fn note_coarse(
        &mut self,
        batch: &RecordBatch,
        roots: &[usize],
        row: usize,
    ) -> Result<(), String> {
        self.row(batch, roots, row).map(drop)
    }

    pub fn row(
        &mut self,
        batch: &RecordBatch,
        roots: &[usize],
        row: usize,
    ) -> Result<Vec<Value>, String> {
        let columns = self.columns;
        let cells = roots.iter().zip(batch.columns()).map(|(root, array)| {
            let (name, node) = &columns.roots[*root];
            self.value(array, node, row).map_err(|cause| format!("column `{name}` {cause}"))
        });
        cells.collect()
    }

    fn value(&mut self, array: &dyn Array, node: &Node, row: usize) -> Result<Value, String> {
        let parts = match node {
            _ if array.is_null(row) || *array.data_type() == DataType::Null => {
                return Ok(Value::Null);
            }
            Node::Leaf(at) => return self.scalar(array, &self.columns.leaves[*at], row),
            Node::Parts(parts) => parts,
        };
        let mut items = |items: &dyn Array| {
            (0..items.len())
                .map(|at| self.value(items, &parts[0], at))
                .collect::<Result<Vec<_>, _>>()
        };
        Ok(match array.data_type() {
            DataType::List(_) => Value::list(items(&array.as_list::<i32>().value(row))?),
            DataType::Map(..) => {
                let pairs = array.as_map().value(row);
                let [key, value] = [0, 1].map(|at| pairs.fields()[at].name().clone());
                let pairs = items(&pairs)?;
                let fields: Fields = pairs
                    .iter()
                    .map(|it| (it.field(&key).to_text(), it.field(&value).clone()))
                    .collect();
                // A Parquet map may repeat a key. In that case keep it as a list of pairs.
                if fields.len() == pairs.len() { fields.into() } else { Value::list(pairs) }
            }
            DataType::Struct(fields) => {
                let columns = fields.iter().zip(array.as_struct().columns()).zip(parts);
                let fields = columns.map(|((field, column), node)| {
                    Ok((field.name().as_str().into(), self.value(column, node, row)?))
                });
                fields.collect::<Result<Fields, String>>()?.into()
            }
            other => return Err(unreadable(other)),
        })
    }

    fn scalar(&mut self, array: &dyn Array, leaf: &Leaf, row: usize) -> Result<Value, String> {
        macro_rules! number {
            ($ty:ty) => {
                array.as_primitive::<$ty>().value(row)
            };
        }
        let moment = |count, unit| time::in_any_year(nanoseconds(count, unit)).into();
        Ok(match array.data_type() {
            DataType::Boolean => array.as_boolean().value(row).into(),
            DataType::Int8 => i64::from(number!(Int8Type)).into(),
            DataType::Int16 => i64::from(number!(Int16Type)).into(),
            DataType::Int32 => i64::from(number!(Int32Type)).into(),
            DataType::Int64 if let Some(unit) = leaf.duration => {
                let all = nanoseconds(number!(Int64Type), unit);
                format!("{}PT{}S", if all < 0 { "-" } else { "" }, seconds(all.abs(), 1)).into()
            }
            DataType::Int64 => number!(Int64Type).into(),
            DataType::UInt8 => u64::from(number!(UInt8Type)).into(),
            DataType::UInt16 => u64::from(number!(UInt16Type)).into(),
            DataType::UInt32 => u64::from(number!(UInt32Type)).into(),
            DataType::UInt64 => number!(UInt64Type).into(),
            DataType::Float16 => Value::any_float(number!(Float16Type).into()),
            DataType::Float32 => Value::any_float(number!(Float32Type).into()),
            DataType::Float64 => Value::any_float(number!(Float64Type)),
            DataType::Decimal128(..) => {
                array.as_primitive::<Decimal128Type>().value_as_string(row).into()
            }
            DataType::Decimal256(..) => {
                array.as_primitive::<Decimal256Type>().value_as_string(row).into()
            }
            DataType::Utf8 => array.as_string::<i32>().value(row).into(),
            DataType::Binary => {
                let bytes = array.as_binary::<i32>().value(row);
                match str::from_utf8(bytes) {
                    Ok(text) if !self.as_hex.contains(&leaf.path) => text.into(),
                    _ => {
                        self.as_hex.insert(leaf.path.clone());
                        hex(bytes).into()
                    }
                }
            }
            DataType::FixedSizeBinary(_) if leaf.is_uuid => {
                uuid(array.as_fixed_size_binary().value(row))
            }
            DataType::FixedSizeBinary(_) => hex(array.as_fixed_size_binary().value(row)).into(),
            DataType::Date32 => moment(i64::from(number!(Date32Type)) * 86_400, TimeUnit::Second),
            DataType::Time32(unit @ TimeUnit::Millisecond) => {
                time_of_day(number!(Time32MillisecondType).into(), *unit)
            }
            DataType::Time64(unit @ TimeUnit::Microsecond) => {
                time_of_day(number!(Time64MicrosecondType), *unit)
            }
            DataType::Time64(unit @ TimeUnit::Nanosecond) => {
                time_of_day(number!(Time64NanosecondType), *unit)
            }
            DataType::Timestamp(TimeUnit::Microsecond, _) if leaf.is_read_twice => {
                self.keep(number!(TimestampMicrosecondType))
            }
            DataType::Interval(IntervalUnit::YearMonth) => {
                self.keep(number!(IntervalYearMonthType).into())
            }
            DataType::Timestamp(unit @ TimeUnit::Millisecond, _) => {
                moment(number!(TimestampMillisecondType), *unit)
            }
            DataType::Timestamp(unit @ TimeUnit::Microsecond, _) => {
                moment(number!(TimestampMicrosecondType), *unit)
            }
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                // For distant years the nanosecond count overflows, but its wrapping difference
                // from the microsecond count is still correct.
                let coarse = leaf.is_read_twice.then(|| self.coarse.pop_front()).flatten();
                let coarse = nanoseconds(coarse.unwrap_or_default(), TimeUnit::Microsecond);
                let rest = number!(TimestampNanosecondType).wrapping_sub(coarse as i64);
                time::in_any_year(coarse + i128::from(rest)).into()
            }
            DataType::Interval(IntervalUnit::DayTime) => {
                let (months, rest) =
                    (self.coarse.pop_front().unwrap_or_default(), number!(IntervalDayTimeType));
                let time =
                    nanoseconds(rest.milliseconds.cast_unsigned().into(), TimeUnit::Millisecond);
                format!("P{months}M{}DT{}S", rest.days, seconds(time, 1)).into()
            }
            other => return Err(unreadable(other)),
        })
    }

    fn keep(&mut self, coarse: i64) -> Value {
        self.coarse.push_back(coarse);
        Value::Null
    }
}

fn unreadable(ty: &DataType) -> String {
    format!("is of type {ty}; save it as text or a number")
}
