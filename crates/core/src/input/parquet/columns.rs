//! The column structure of a Parquet file, with the details that plain Arrow types leave out.

use arrow_schema::{DataType, FieldRef, IntervalUnit, Schema, TimeUnit};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{LogicalType, Type};

use crate::table::Text;

pub struct Leaf {
    pub path: String,
    pub is_bytes: bool,
    pub is_uuid: bool,
    /// The time unit, if the Arrow schema embedded in the file marks these integers as durations.
    pub duration: Option<TimeUnit>,
    /// True for INT96 timestamps and intervals. The `parquet` crate returns only part of such a
    /// value per read, so the column is also read with the `coarse` schema.
    pub is_read_twice: bool,
}

/// The nesting of a column. Each leaf holds its index in `Columns::leaves`.
pub enum Node {
    Leaf(usize),
    Parts(Vec<Node>),
}

pub struct Columns {
    pub roots: Vec<(Text, Node)>,
    pub leaves: Vec<Leaf>,
    /// The schema for the extra read of `is_read_twice` columns. It gives INT96 timestamps in
    /// microseconds, and the months of intervals.
    pub coarse: Schema,
}

fn parts(ty: &DataType) -> Option<Vec<FieldRef>> {
    use DataType::*;
    match ty {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)
        | Map(item, _) => Some(vec![item.clone()]),
        Struct(fields) => Some(fields.to_vec()),
        _ => None,
    }
}

fn leaf_types(field: &FieldRef) -> Vec<DataType> {
    let ty = field.data_type();
    parts(ty).map_or(vec![ty.clone()], |it| it.iter().flat_map(leaf_types).collect())
}

/// Returns the field's `Node`, and the field as typed in the coarse schema. `next` is the index of
/// the next leaf.
fn walk(field: &FieldRef, leaves: &[Leaf], next: &mut usize) -> (Node, FieldRef) {
    let retyped = |ty| FieldRef::new(field.as_ref().clone().with_data_type(ty));
    let Some(parts) = parts(field.data_type()) else {
        *next += 1;
        let coarse = match field.data_type() {
            DataType::Interval(_) => retyped(DataType::Interval(IntervalUnit::YearMonth)),
            _ if leaves[*next - 1].is_read_twice => {
                retyped(DataType::Timestamp(TimeUnit::Microsecond, None))
            }
            _ => field.clone(),
        };
        return (Node::Leaf(*next - 1), coarse);
    };
    let (nodes, fields): (_, Vec<_>) = parts.iter().map(|it| walk(it, leaves, next)).unzip();
    let ty = match field.data_type() {
        DataType::Struct(_) => DataType::Struct(fields.into()),
        DataType::Map(_, is_sorted) => DataType::Map(fields[0].clone(), *is_sorted),
        _ => DataType::List(fields[0].clone()),
    };
    (Node::Parts(nodes), retyped(ty))
}

impl Columns {
    pub fn of(metadata: &ArrowReaderMetadata) -> Self {
        let (fields, described) = (metadata.schema().fields(), metadata.parquet_schema());
        let writers = parquet_to_arrow_schema(
            described,
            metadata.metadata().file_metadata().key_value_metadata(),
        );
        let writers: Vec<DataType> =
            writers.iter().flat_map(|it| it.fields()).flat_map(leaf_types).collect();
        let leaf = |(at, ty): (usize, DataType)| {
            let column = described.columns().get(at);
            Leaf {
                path: column.map(|it| it.path().string()).unwrap_or_default(),
                is_bytes: ty == DataType::Binary,
                is_uuid: column.is_some_and(|it| it.logical_type_ref() == Some(&LogicalType::Uuid)),
                duration: if let Some(DataType::Duration(unit)) = writers.get(at) {
                    Some(*unit)
                } else {
                    None
                },
                is_read_twice: matches!(ty, DataType::Interval(_))
                    || ty != DataType::Null
                        && column.is_some_and(|it| it.physical_type() == Type::INT96),
            }
        };
        let (leaves, mut next): (Vec<Leaf>, _) =
            (fields.iter().flat_map(leaf_types).enumerate().map(leaf).collect(), 0);
        let (nodes, coarse): (Vec<_>, Vec<_>) =
            fields.iter().map(|it| walk(it, &leaves, &mut next)).unzip();
        let roots = fields.iter().map(|it| it.name().as_str().into()).zip(nodes).collect();
        Self { roots, leaves, coarse: Schema::new(coarse) }
    }

    pub fn has_leaf(&self, root: usize, is_wanted: fn(&Leaf) -> bool) -> bool {
        fn search(node: &Node, is_wanted: &dyn Fn(usize) -> bool) -> bool {
            match node {
                Node::Leaf(at) => is_wanted(*at),
                Node::Parts(parts) => parts.iter().any(|it| search(it, is_wanted)),
            }
        }
        search(&self.roots[root].1, &|at| is_wanted(&self.leaves[at]))
    }
}
