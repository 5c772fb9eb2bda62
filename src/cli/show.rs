//! `show`: prints a node's rows.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::Args;

use super::Global;
use super::builds::Which;
use super::condition::Condition;
use super::terminal::{aligned, brief, harmless, print, say, write_bytes};
use oraclebuild_core::error::{Error, OnFile, Result, counted};
use oraclebuild_core::table::{Column, Digest, Type, Value};
use oraclebuild_engine::store::{Extent, Store};
use oraclebuild_engine::{Status, Table};
use oraclebuild_lang::{KEY, REASON, STATUS, standard_columns};
use oraclebuild_ops::formats::{Batches, json_line, write_parquet};
use oraclebuild_ops::typed_row;

const DEFAULT_TEXT_ROWS: usize = 20;
const CELL_CHARS: usize = 40;

#[derive(Args)]
pub struct Arguments {
    node: String,
    /// Only the rows whose key starts with this
    #[arg(long)]
    key: Option<String>,
    /// Only the rows where this expression holds, such as "score > 3 and 'x' in tags"
    #[arg(long = "where", value_name = "EXPR")]
    condition: Option<String>,
    /// Save the rows as a Parquet file, in place of printing them
    #[arg(long, value_name = "FILE", conflicts_with = "cell")]
    parquet: Option<PathBuf>,
    /// Only these columns
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    columns: Vec<String>,
    /// The rows with these statuses
    #[arg(long, value_enum, value_delimiter = ',', default_value = "ok")]
    status: Vec<Status>,
    /// At most this many rows; 0 for all [default: 20, or all with --json or --parquet]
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
    let is_for_reading = !global.json && arguments.parquet.is_none();
    let default_limit = if is_for_reading { DEFAULT_TEXT_ROWS } else { usize::MAX };
    let limit =
        arguments.limit.map_or(default_limit, |limit| if limit == 0 { usize::MAX } else { limit });
    let condition = arguments
        .condition
        .as_ref()
        .map(|it| Condition::new(it, table, arguments.private))
        .transpose()?;
    let read =
        Vec::from_iter(names.iter().copied().chain(condition.iter().flat_map(Condition::columns)));
    let is_wanted = |row: &[Value]| {
        let has_key = arguments.key.as_ref().is_none_or(|key| row[0].to_text().starts_with(key));
        condition
            .as_ref()
            .filter(|_| has_key)
            .map_or(Ok(has_key), |it| it.holds(&row[0], &row[names.len()..]))
    };
    let batches = || {
        table.rows(&read, &arguments.status).map(|rows| {
            let mut wanted = Vec::new();
            for mut row in rows? {
                if is_wanted(&row)? {
                    row.truncate(names.len());
                    wanted.push(row);
                }
            }
            Ok(wanted)
        })
    };
    if let Some(path) = &arguments.parquet {
        return save(path, table, &names, batches, limit);
    }
    let mut lines = vec![names.iter().map(|name| harmless(name)).collect::<Vec<_>>()];
    let mut count = 0;
    'shards: for rows in batches() {
        for row in rows? {
            if let Some(column) = &arguments.cell {
                return print_cell(table, column, &row[row.len() - 1], store);
            }
            if count == limit {
                say(&format!(
                    "there is more than the {} shown; -n 0 shows all",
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

/// Writes up to `limit` rows as Parquet. The file is replaced only once it is whole.
fn save<B: Batches>(
    path: &Path,
    table: Table<'_>,
    names: &[&str],
    batches: impl Fn() -> B,
    limit: usize,
) -> Result<()> {
    let standard = standard_columns();
    let known = |name: &&str| {
        table.shape().columns.iter().chain(&standard).find(|it| it.name == *name).cloned()
    };
    let mut columns: Vec<Column> = names.iter().filter_map(known).collect();
    let untyped = Vec::from_iter((0..columns.len()).filter(|it| columns[*it].ty.is_none()));
    for rows in batches().take_while(|_| !untyped.is_empty()) {
        for row in rows? {
            untyped
                .iter()
                .for_each(|at| columns[*at].ty.get_or_insert(Type::Null).widen(&row[*at]));
        }
    }
    let mut left = limit;
    let typed = batches().map(|rows| {
        let rows: Vec<_> = rows?.into_iter().take(left).collect();
        left -= rows.len();
        rows.into_iter().map(|row| typed_row(&columns, row)).collect()
    });
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new();
    let mode =
        if table.shape().private || columns.iter().any(|it| it.private) { 0o600 } else { 0o666 };
    let mut file = file
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)
        .on_file("write", path)?;
    write_parquet(&columns, typed, &mut file)?;
    file.persist(path).map_err(|it| it.error).on_file("write", path)?;
    say(&format!("wrote {} to {}", counted(limit - left, "row"), path.display()));
    Ok(())
}
