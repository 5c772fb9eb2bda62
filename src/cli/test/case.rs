//! Reads a file of test cases.

use std::collections::BTreeMap;
use std::path::Path;

use oraclebuild_core::error::{Result, collect_all};
use oraclebuild_core::table::{Column, Text, Type, Value};
use oraclebuild_engine::{GivenRows, Outcome, Pipeline};
use oraclebuild_lang::{Body, Entry, Keys, Override, Shape, Yaml};

/// The key whose columns every row of the node has, unless it gives its own.
const EVERY_ROW: &str = "*";
/// In a text of `EVERY_ROW`, this stands for the row's key.
const OWN_KEY: &str = "{{ key }}";

pub struct Case {
    pub name: String,
    pub params: Vec<Override>,
    /// By node: the entries of the file, and then the case's own.
    given: Vec<Entry>,
    /// By node.
    pub expected: Vec<Entry>,
}

pub fn cases_in(path: &Path) -> Result<Vec<Case>> {
    let file = Yaml::load(path)?;
    file.allow_only(&["doc", "params", "given", "cases"], "a file of cases")?;
    let case = |Entry { name, value: own, .. }: &Entry| {
        own.allow_only(&["doc", "params", "given", "expect"], "a case")?;
        let both = |key: &str| Ok([file.section(key)?, own.section(key)?].concat());
        let param = |Entry { name, at, value }: Entry| Override {
            name,
            text: value.to_value().to_string(),
            folder: at.folder().into(),
            at: Some(at),
            is_secret: false,
        };
        let expected = own.need("expect")?.entries()?.to_vec();
        if expected.is_empty()
            || expected.iter().any(|it| it.value.entries().is_ok_and(<[_]>::is_empty))
        {
            return Err(own
                .at
                .error(format!("`{name}` expects nothing of a node"))
                .hint("list a row under each node of `expect`"));
        }
        Ok(Case {
            name: name.clone(),
            params: both("params")?.into_iter().map(param).collect(),
            given: both("given")?,
            expected,
        })
    };
    collect_all(file.need("cases")?.entries()?.iter().map(case))
}

/// The shape of the node that an entry names.
pub fn shape_of<'a>(entry: &Entry, pipeline: &'a Pipeline) -> Result<&'a Shape> {
    let unknown = |_| {
        entry
            .at
            .error(format!("there is no node `{}`", entry.name))
            .suggest(&entry.name, pipeline.nodes.iter().map(|it| &it.shape.name))
    };
    pipeline.node(&entry.name).map(|it| &it.shape).map_err(unknown)
}

/// The column that an entry names. It is `None` if the node's columns come from its data.
pub fn column_of<'a>(
    Entry { name, at, value }: &Entry,
    shape: &'a Shape,
) -> Result<Option<&'a Column>> {
    match shape.column(name) {
        None if !shape.open && value.is_null() => Err(at
            .error(format!("`{}` has no column `{name}`", shape.name))
            .hint("check its spelling; within `{ }`, quote a text that holds a comma")),
        None if !shape.open => Err(at
            .error(format!("`{}` has no column `{name}`", shape.name))
            .suggest(name, shape.visible_columns().map(|it| &it.name))),
        column => Ok(column),
    }
}

/// An entry's value, as its column's type.
pub fn typed(entry: &Entry, column: Option<&Column>, value: Value) -> Result<Value> {
    let Some(ty) = column.and_then(|it| it.ty.as_ref()) else { return Ok(value) };
    ty.fit(&value).map_err(|cause| entry.at.error(format!("column `{}`: {cause}", entry.name)))
}

/// `written` are the row's maps of columns, and a later one wins.
fn outcome(key: &str, written: &[&Yaml], shape: &Shape) -> Result<Outcome> {
    if let Some(word) = written.last().filter(|it| !it.is_map() && !it.is_null()) {
        return match &*word.text()? {
            "failed" => Ok(Outcome::Failed("the case makes it fail".into())),
            _ => Err(word.expected("a map of columns, or `failed`")),
        };
    }
    let blank = |column: &Column| match column.ty {
        Some(Type::List(_)) => Value::list::<Value>([]),
        Some(Type::Bool) => false.into(),
        _ => Value::Null,
    };
    let mut cells: BTreeMap<Text, Value> =
        shape.visible_columns().map(|it| (it.name.as_str().into(), blank(it))).collect();
    for entry in collect_all(written.iter().map(|it| it.entries()))?.into_iter().flatten() {
        let value = match &entry.value.body {
            Body::Scalar(Value::Text(text)) => text.replace(OWN_KEY, key).into(),
            _ => entry.value.to_value(),
        };
        cells.insert(entry.name.as_str().into(), typed(entry, column_of(entry, shape)?, value)?);
    }
    Ok(if shape.open {
        Outcome::Named(cells.into_iter().collect())
    } else {
        Outcome::Row(
            shape.columns.iter().map(|it| cells.remove(&*it.name).unwrap_or_default()).collect(),
        )
    })
}

impl Case {
    /// The rows of each node that is given any.
    pub fn given(&self, pipeline: &Pipeline) -> Result<BTreeMap<String, GivenRows>> {
        let mut given = BTreeMap::<String, GivenRows>::new();
        collect_all(self.given.iter().map(|it| shape_of(it, pipeline)))?;
        for shape in pipeline.nodes.iter().map(|it| &it.shape) {
            let own: Vec<&Entry> = self.given.iter().filter(|it| it.name == shape.name).collect();
            let Some(first) = own.first() else { continue };
            if matches!(shape.keys, Keys::Into(_)) {
                return Err(first
                    .at
                    .error(format!("`{}` gathers rows, so it cannot be given any", shape.name))
                    .hint("give them to the node that it goes over"));
            }
            let written: Vec<&Entry> = collect_all(own.iter().map(|it| it.value.entries()))?
                .into_iter()
                .flatten()
                .collect();
            let mut keys: Vec<Text> = Vec::new();
            // With a `*`, a node has a row for each key of the source that it goes over.
            let of_source =
                given.get(&shape.space).filter(|_| written.iter().any(|it| it.name == EVERY_ROW));
            let named = written.iter().filter(|it| it.name != EVERY_ROW);
            for entry in named.clone().filter(|_| shape.keys == Keys::Same) {
                if given
                    .get(&shape.space)
                    .is_some_and(|source| source.rows.iter().all(|it| *it.0 != entry.name))
                {
                    return Err(entry
                        .at
                        .error(format!("`{}` has no row `{}`", shape.space, entry.name))
                        .hint("give that row too"));
                }
            }
            for key in of_source
                .iter()
                .flat_map(|it| &it.rows)
                .map(|it| it.0.clone())
                .chain(named.map(|it| it.name.as_str().into()))
            {
                keys.extend((!keys.contains(&key)).then_some(key));
            }
            if shape.keys == Keys::Single && keys.len() != 1 {
                return Err(first
                    .at
                    .error(format!("`{}` has exactly one row", shape.name))
                    .hint("give one, under any key"));
            }
            let row = |key: Text| {
                let of = |name: &str| {
                    Vec::from_iter(written.iter().filter(|it| it.name == name).map(|it| &it.value))
                };
                outcome(&key, &[of(EVERY_ROW), of(&key)].concat(), shape).map(|it| (key, it))
            };
            given.insert(
                shape.name.clone(),
                GivenRows { rows: keys.into_iter().map(row).collect::<Result<_>>()? },
            );
        }
        Ok(given)
    }
}
