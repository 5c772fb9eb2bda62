//! `show`: prints a node's rows.

use clap::Args;

use super::Global;
use super::builds::Which;
use super::terminal::{aligned, brief, harmless, print, say, write_bytes};
use oraclebuild_core::error::{Error, Result, counted};
use oraclebuild_core::table::{Digest, Type, Value};
use oraclebuild_engine::store::{Extent, Store};
use oraclebuild_engine::{Status, Table};
use oraclebuild_lang::{KEY, REASON, STATUS};
use oraclebuild_ops::formats::json_line;

const DEFAULT_TEXT_ROWS: usize = 20;
const CELL_CHARS: usize = 40;

#[derive(Args)]
pub struct Arguments {
    node: String,
    /// Only the rows whose key starts with this
    #[arg(long)]
    key: Option<String>,
    /// Only these columns
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    columns: Vec<String>,
    /// The rows with these statuses
    #[arg(long, value_enum, value_delimiter = ',', default_value = "ok")]
    status: Vec<Status>,
    /// At most this many rows; 0 for all [default: 20, or all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print this column of the first row whole; for a patch, its raw bytes
    #[arg(long, value_name = "COLUMN", conflicts_with = "columns")]
    cell: Option<String>,
    /// Include private columns
    #[arg(long)]
    private: bool,
    #[command(flatten)]
    which: Which,
}

pub fn show(global: &Global, arguments: &Arguments) -> Result<()> {
    let store = &global.open_to_read(&arguments.which)?;
    let build = global.named_build(store, &arguments.which)?;
    let build = build.map_or_else(|| global.last_build(store, Extent::Full), Ok)?;
    let table = build.table(&arguments.node)?;
    let names = columns(table, arguments)?;
    let default_limit = if global.json { usize::MAX } else { DEFAULT_TEXT_ROWS };
    let limit =
        arguments.limit.map_or(default_limit, |limit| if limit == 0 { usize::MAX } else { limit });
    let is_wanted = |row: &Vec<Value>| {
        arguments.key.as_ref().is_none_or(|key| row[0].to_text().starts_with(key))
    };
    let mut lines = vec![names.iter().map(|name| harmless(name)).collect::<Vec<_>>()];
    let mut count = 0;
    'shards: for rows in table.rows(&names, &arguments.status) {
        for row in rows?.into_iter().filter(is_wanted) {
            if let Some(column) = &arguments.cell {
                return print_cell(table, column, &row[row.len() - 1], store);
            }
            if count == limit {
                say(&format!(
                    "there are more than these {}; -n 0 shows all",
                    counted(limit, "row")
                ));
                break 'shards;
            }
            count += 1;
            if global.json {
                print(&json_line(names.iter().copied(), &row))?;
            } else {
                let width =
                    |name: &str| if [KEY, REASON].contains(&name) { 200 } else { CELL_CHARS };
                lines.push(
                    names.iter().zip(&row).map(|(name, value)| brief(value, width(name))).collect(),
                );
            }
        }
    }
    match arguments.cell {
        Some(_) => Err(Error::failed(format!("`{}` has no such row", arguments.node))),
        None if global.json => Ok(()),
        None => print(&aligned(&lines)),
    }
}

/// The key, then the columns asked for.
fn columns<'a>(table: Table<'a>, arguments: &'a Arguments) -> Result<Vec<&'a str>> {
    let shape = table.shape();
    let private =
        |what: &str| Error::usage(format!("`{what}` is private")).hint("add --private to see it");
    if shape.private && !arguments.private {
        return Err(private(&shape.name));
    }
    let visible =
        shape.visible_columns().filter(|it| arguments.private || !it.private).map(|it| &*it.name);
    let mut names: Vec<&str> =
        arguments.columns.iter().chain(&arguments.cell).map(String::as_str).collect();
    if let Some(name) = names
        .iter()
        .find(|name| !visible.clone().chain([KEY, STATUS, REASON]).any(|it| it == **name))
    {
        let unknown =
            Error::usage(format!("`{}` has no column `{name}`", shape.name)).suggest(name, visible);
        return Err(if shape.column(name).is_some() { private(name) } else { unknown });
    }
    if names.is_empty() {
        names.extend([STATUS, REASON].into_iter().filter(|_| arguments.status != [Status::Ok]));
        names.extend(visible.filter(|_| arguments.status.contains(&Status::Ok)));
    }
    Ok([KEY].into_iter().chain(names.into_iter().filter(|name| *name != KEY)).collect())
}

fn print_cell(table: Table<'_>, column: &str, value: &Value, store: &Store) -> Result<()> {
    let is_object = table.shape().column(column).is_some_and(|it| it.ty == Some(Type::Object));
    let Some(digest) = Digest::try_from(value.to_string()).ok().filter(|_| is_object) else {
        return print(&value.to_text());
    };
    let bytes = store.get_blob(&digest)?;
    if std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        print(&String::from_utf8_lossy(&bytes))
    } else {
        write_bytes(&bytes)
    }
}
