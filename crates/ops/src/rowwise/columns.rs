//! Parses and evaluates the `columns:` of `select` and `export`. Aggregates reuse the `type`, `doc`
//! and `role` keys.

use oraclebuild_core::error::Result;
use oraclebuild_core::error::collect_all;
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_lang::{Entry, Expr, Key, PartKind, Row, Settings, Takes, Yaml, parse_type};

pub const TYPE: Key = Key::new(
    "type",
    Takes::Usually(&Type::SPELLINGS),
    "Default: that of the column that it copies, or of its values.",
);
pub const DOC: Key = Key::new("doc", Takes::Text, "What it means.");
pub const ROLE: Key = Key::new(
    "role",
    Takes::Usually(&ROLES),
    "What it is for. An `audit` column gives the label away.",
);
pub const ROLES: [&str; 7] =
    ["key", "feature", "label", "split", "metadata", "provenance", "audit"];
const KEYS: [Key; 5] = [
    Key::needed("value", Takes::Expr, "The expression."),
    TYPE,
    DOC,
    ROLE,
    Key::new("labelled_by", Takes::Text, "For a label, the column that says who gave it."),
];
pub const COLUMNS: Key = Key::new(
    "columns",
    Takes::Some(&Takes::Either(&[
        Takes::Text,
        Takes::Named(&Takes::Either(&[Takes::Expr, Takes::Record(&KEYS)])),
    ])),
    "An expression for each name; or a file of those; or a list of such maps and files.",
);

pub struct Computed {
    name: String,
    value: Expr,
    ty: Option<Type>,
}

/// The entries of `columns:`, which is a map, a file that holds one, or a list of those.
/// A later entry replaces an earlier one of the same name, and an empty one removes it.
fn entries(settings: &mut Settings<'_>) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    let Some(columns) = settings.unkeyed(|it| Ok(it.raw("columns")))? else { return Ok(entries) };
    for item in columns.items() {
        let maps = match item.is_map() {
            true => vec![item.clone()],
            false => {
                let places = settings.places_in(item)?;
                settings
                    .unkeyed(|it| places.iter().map(|place| it.tree("columns", place)).collect())?
            }
        };
        for map in &maps {
            for entry in map.entries()? {
                match entries.iter().position(|it| it.name == entry.name) {
                    Some(at) if entry.value.is_null() => _ = entries.remove(at),
                    Some(at) => entries[at] = entry.clone(),
                    None => entries.push(entry.clone()),
                }
            }
        }
    }
    Ok(entries)
}

/// Reads a column's metadata from its entry: everything except `value`.
pub fn describe(entry: &Entry) -> Result<Column> {
    let text = |key: &str| entry.value.get(key).map(Yaml::text).transpose();
    let ty = entry.value.get("type").map(parse_type).transpose()?;
    Ok(Column {
        name: entry.name.clone(),
        ty,
        doc: text("doc")?,
        role: text("role")?,
        labelled_by: text("labelled_by")?,
        ..Column::default()
    })
}

pub fn declare(settings: &mut Settings<'_>) -> Result<Vec<Computed>> {
    collect_all(entries(settings)?.into_iter().map(|entry| declare_one(entry, settings)))
}

fn declare_one(entry: Entry, settings: &mut Settings<'_>) -> Result<Computed> {
    let mut source = &entry.value;
    if source.is_map() {
        source.allow_keys(&KEYS, "a column")?;
        source = source.need("value")?;
    }
    let expanded = settings.expanded(source);
    let (column, value) = (describe(&entry)?, settings.compile(source)?);
    // Only the expression and the type affect rows, so `doc` stays out of the cache key.
    let ty = column.ty.as_ref().map(Type::to_string);
    let definition = Value::list([expanded.to_value(), ty.into()]);
    settings.add_part(PartKind::Column(entry.name.clone()), definition.digest());
    let (copies, ty) = (settings.named_by(&value), column.ty.clone());
    settings.declare([Column { copies, ..column }])?;
    Ok(Computed { name: entry.name, value, ty })
}

pub fn compute(columns: &[Computed], row: &Row) -> Result<Vec<Value>, String> {
    let one = |Computed { name, value, ty }: &Computed| {
        let value = value
            .copy(row)
            .and_then(|value| ty.as_ref().map_or(Ok(value.clone()), |ty| ty.fit(&value)));
        value.map_err(|cause| format!("column `{name}`: {cause}"))
    };
    columns.iter().map(one).collect()
}
