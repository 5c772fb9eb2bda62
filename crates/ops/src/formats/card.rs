//! Renders a release's Hugging Face dataset card and its data dictionary.

use std::cmp::Reverse;

use serde_json::{Value as Json, json};

use super::config::{Config, Label, Split};
use super::dictionary::column_table;
use super::markdown::{cell, code, line, list, section, table};
use super::release::{PIPELINE_FOLDER, PIPELINE_SETTINGS, Release};
use oraclebuild_core::error::{Error, Result, counted, excerpt};
use oraclebuild_core::table::Text;

const MAX_LISTED_VALUES: usize = 8;
const MAX_VALUE_CHARS: usize = 60;
const SIZES: [(usize, &str); 6] = [
    (1_000, "n<1K"),
    (10_000, "1K<n<10K"),
    (100_000, "10K<n<100K"),
    (1_000_000, "100K<n<1M"),
    (10_000_000, "1M<n<10M"),
    (100_000_000, "10M<n<100M"),
];

/// The card's YAML front matter. It lists each data file by its exact path, and omits empty splits
/// because Hugging Face's loader fails on them.
fn header(release: &Release) -> Result<String> {
    let about = &release.about;
    let config = |(at, config): (usize, &Config)| {
        let files = config.splits.iter().map(|it| json!({"split": it.name, "path": it.file}));
        let mut entry = json!({"config_name": config.name, "data_files": Json::from_iter(files)});
        if at == 0 {
            entry["default"] = true.into();
        }
        entry
    };
    let rows = release.configs.iter().map(Config::rows).max().unwrap_or_default();
    let size = SIZES.iter().find(|it| rows < it.0).map_or("100M<n<1B", |it| it.1);
    let mut header = json!({"pretty_name": line(&about.title)});
    match (about.spdx(), about.license.is_empty()) {
        (Some(id), _) => header["license"] = id.to_lowercase().into(),
        (_, true) => header["license"] = "unknown".into(),
        _ => {
            header["license"] = "other".into();
            header["license_name"] = "see-license".into();
            header["license_link"] = "LICENSE.md".into();
        }
    }
    header["tags"] = json!([&about.tags[..], &["oraclebuild".into()]].concat());
    header["size_categories"] = json!([size]);
    header["configs"] =
        release.configs.iter().enumerate().filter(|it| it.1.rows() > 0).map(config).collect();
    serde_saphyr::to_string(&header).map_err(Error::failed)
}

pub(super) fn split_table(release: &Release) -> String {
    let rows = release.configs.iter().flat_map(|config| {
        config.splits.iter().map(|Split { name, rows, bytes, file, .. }| {
            vec![
                code(&config.name),
                code(name),
                rows.to_string(),
                config.columns.len().to_string(),
                bytes.to_string(),
                code(file),
            ]
        })
    });
    table(&["Configuration", "Split", "Rows", "Columns", "Bytes", "File"], rows)
}

/// The row count and date range, such as "11 rows, from 2023-05-15 to 2024-06-01."
pub(super) fn extent(config: &Config) -> String {
    let span = config
        .span
        .map(|(first, last)| format!(", from {} to {}", first.strftime("%F"), last.strftime("%F")));
    format!("{}{}.", counted(config.rows(), "row"), span.unwrap_or_default())
}

/// A table of how many rows each labeller labelled. Label columns with the same labellers and
/// counts are listed together.
pub(super) fn giver_table(release: &Release, config: &Config) -> String {
    let mut alike: Vec<(Vec<String>, &Label)> = Vec::new();
    for label in config.labels.iter().filter(|it| !it.givers.is_empty()) {
        match alike.iter_mut().find(|it| it.1.givers == label.givers) {
            Some((names, _)) => names.push(code(&label.column)),
            None => alike.push((vec![code(&label.column)], label)),
        }
    }
    let rows = alike.iter().flat_map(|(names, label)| {
        label.givers.iter().map(|(giver, rows)| {
            let name = if giver.is_empty() { String::new() } else { code(&excerpt(giver, 200)) };
            vec![names.join(", "), cell(release.about.kind_of(giver)), name, rows.to_string()]
        })
    });
    table(&["Label", "Kind", "Given by", "Rows"], rows)
}

fn commonest<'a>(values: impl Iterator<Item = (&'a Text, &'a usize)>) -> String {
    let mut values = Vec::from_iter(values.filter(|it| *it.1 > 0));
    values.sort_by_key(|it| Reverse(it.1));
    let listed = values.iter().take(MAX_LISTED_VALUES);
    let mut listed: Vec<String> = listed
        .map(|(value, rows)| format!("{} {rows}", code(&excerpt(value, MAX_VALUE_CHARS))))
        .collect();
    listed.extend(
        (values.len() > MAX_LISTED_VALUES)
            .then(|| format!("and {} more", values.len() - MAX_LISTED_VALUES)),
    );
    listed.join(", ")
}

/// What is amiss with the splits, and a table of the first label column's value counts in each.
fn class_table(config: &Config) -> String {
    let doubts: String = [config.one_sided(), config.left_out(true)]
        .concat()
        .iter()
        .map(|it| format!("**Note that {it}.**\n\n"))
        .collect();
    let Some(label) = config.labels.first().filter(|it| it.values.is_some()) else {
        return doubts;
    };
    let rows = config.splits.iter().map(|it| vec![code(&it.name), commonest(it.classes.iter())]);
    doubts + &table(&["Split", &code(&label.column)], rows)
}

fn value_table(config: &Config) -> String {
    let row = |label: &Label| {
        let rows = label.givers.values().sum::<usize>().to_string();
        vec![code(&label.column), rows, commonest(label.values.iter().flatten())]
    };
    table(&["Label", "Rows that have it", "Commonest values"], config.labels.iter().map(row))
}

fn loading(release: &Release) -> String {
    let mut filled = release.configs.iter().filter(|it| it.rows() > 0);
    let first = filled.next().and_then(|it| it.splits.first()).map_or("", |it| &it.file);
    let others: String =
        filled.map(|it| format!("data = load_dataset(folder, \"{}\")\n", it.name)).collect();
    format!(
        "```python\nimport pandas\nfrom datasets import load_dataset\n\n\
         folder = \".\"  # the folder of this file, or the dataset's name on the Hub\n\
         data = load_dataset(folder)\n{others}\
         frame = pandas.read_parquet(\"{first}\")  # Polars and DuckDB read it too\n```"
    )
}

pub(super) fn rebuilding(release: &Release) -> String {
    format!(
        "`sha256sum -c SHA256SUMS` checks every file. `{PIPELINE_FOLDER}/` holds the pipeline, prompts and schemas that made \
         them, starting at {}, and `{PIPELINE_SETTINGS}` the values of its params. Running it with oraclebuild also takes the \
         sources, and asks any model again; a pin from the author gives the same bytes without either.",
        code(&release.pipeline_path())
    )
}

pub fn card(release: &Release) -> Result<String> {
    let about = &release.about;
    let config = |config: &Config| {
        let doc = about.configs.get(&config.name).map_or("", String::as_str);
        let givers = giver_table(release, config);
        section(
            &format!("### {}", code(&config.name)),
            &[doc, &extent(config), &class_table(config), &givers, &value_table(config)],
        )
    };
    let configs: String = release.configs.iter().map(config).collect();
    let facts = [
        ("Version", &about.version),
        ("Date", &about.date),
        ("By", &about.creator),
        ("Home", &about.url),
    ];
    let facts: Vec<String> = facts
        .iter()
        .filter(|it| !it.1.is_empty())
        .map(|(name, it)| format!("{name}: {it}"))
        .collect();
    let more = "[DICTIONARY.md](DICTIONARY.md) describes each column, [DATASHEET.md](DATASHEET.md) how the rows were \
                made, and [croissant.json](croissant.json) both for programs.";
    Ok([
        format!("---\n{}---\n\n# {}\n\n", header(release)?, line(&about.title)),
        section("", &[&about.description, &list(&facts), &loading(release)]).trim_start().into(),
        section("## Before you use it", &[&list(&about.cautions)]),
        section("## Contents", &[&split_table(release), more, &configs]),
        section("## Sources", &[&list(&about.sources)]),
        section("## Licence", &[&about.licence_and_terms()]),
        section("## Checking and rebuilding", &[&rebuilding(release)]),
    ]
    .concat())
}

pub fn dictionary(release: &Release) -> String {
    let config = |it: &Config| {
        section(&format!("## {}", code(&it.name)), &[&extent(it), &column_table(&it.columns)])
    };
    let configs: String = release.configs.iter().map(config).collect();
    format!("# Data dictionary: {}\n\n{configs}", line(&release.about.title))
}
