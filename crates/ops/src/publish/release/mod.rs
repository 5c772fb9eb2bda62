//! `release`: writes a dataset folder to publish, as docs/how-to/release.md describes. Its texts
//! are templates, filled in from the first row of `over`. It cannot read a private node.
//!
//! The run fails if the default configuration has no rows. A later configuration with an empty
//! `from` is skipped. With `splits`, the card says which splits are empty. A split whose first
//! label has only one value is then left out, unless that is true of every split.

mod configs;
mod words;

use std::path::{Path, PathBuf};

use super::export::{CHECKS, output_file};
use crate::formats::{Config, Release, written_earlier};
use configs::Declared;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::input::read_definition;
use oraclebuild_core::table::{Column, Digest, Type};
use oraclebuild_engine::{
    DirectoryInput, DirectoryWriter, Input, OVER, Op, OpKind, Output, Status, TableOp, Warn,
};
use oraclebuild_lang::{Key, Keys, PartKind, Settings, Takes, Yaml, existing};
use words::Words;

const DATASHEET_KEYS: [Key; 7] = [
    Key::new("motivation", Takes::Text, "Why it was made."),
    Key::new("composition", Takes::Text, "What a row is, and what personal data remains."),
    Key::new("collection", Takes::Text, "Where the rows came from."),
    Key::new("labelling", Takes::Text, "How they were labelled."),
    Key::new("uses", Takes::Text, "What it is and is not fit for."),
    Key::new("distribution", Takes::Text, "How it is shared."),
    Key::new("maintenance", Takes::Text, "How it is refreshed and corrected."),
];

pub const KIND: OpKind = OpKind {
    name: "release",
    doc: "Writes Parquet by split, with a card, Croissant metadata, a datasheet and the recipe.",
    version: 1,
    is_source: false,
    keys: &[
        Key::new(
            "configs",
            Takes::Named(&Takes::Record(&configs::KEYS)),
            "By name, the default first. Default: one, of the rows of `over`.",
        ),
        Key::new("folder", Takes::Text, "Within the output folder. Default the node's name."),
        CHECKS,
        Key::new("title", Takes::Text, "Default the node's name."),
        Key::new("description", Takes::Text, "The card's first paragraph."),
        Key::new("license", Takes::Text, "An SPDX id, a URL or a name."),
        Key::new("license_file", Takes::Text, "The licence's whole text."),
        Key::new("terms", Takes::TEXTS, "What the sources' own terms require."),
        Key::new("sources", Takes::TEXTS, "What the rows were made from."),
        Key::new("creator", Takes::Text, "Who publishes it."),
        Key::new("url", Takes::Text, "Where it is published."),
        Key::new("version", Takes::Text, "Such as 1.0.0."),
        Key::new("date", Takes::Text, "The day of publication. Default that of the newest row."),
        Key::new("tags", Takes::TEXTS, "Keywords."),
        Key::new("cautions", Takes::TEXTS, "What a user must know first."),
        Key::new(
            "labellers",
            Takes::Named(&Takes::Text),
            "What the card calls each giver of labels that is neither `rules` nor a model.",
        ),
        Key::new("datasheet", Takes::Record(&DATASHEET_KEYS), "The author's answers."),
    ],
    build,
};

const ABOUT: &str = "about";

struct Releasing {
    folder: PathBuf,
    words: Words,
    configs: Vec<Declared>,
    licence_text: Option<String>,
    has_licence: bool,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    if let Some(condition) = settings.raw("where") {
        return Err(condition
            .at
            .error("a release takes no `where`")
            .hint("filter in a `select` node, and release that"));
    }
    settings.keep_public("a release is published");
    settings.tolerate_no_failure();
    settings.declare_reading_every_column();
    settings.declare_keys(Keys::Single);
    settings.declare([Column::new(ABOUT, Type::Json, "What the author says of the release.")])?;
    let checks = settings.nodes("checks")?;
    settings.run_after(checks);
    settings
        .raw("datasheet")
        .map(|it| it.allow_keys(&DATASHEET_KEYS, "a datasheet"))
        .transpose()?;
    let licence_text = match settings.place("license_file")? {
        Some(place) => {
            let path = existing(&place)?;
            let text = settings.files.note(&path).and_then(|()| read_definition(&path))?;
            settings.add_part(PartKind::File("license".into()), Digest::of(&text));
            Some(text)
        }
        None => None,
    };
    // `license` may be a template that reads a row, and so cannot be evaluated yet. In that case,
    // assume that it names a licence.
    let has_licence = settings
        .unkeyed(|it| it.get("license", Yaml::text))
        .map_or(true, |it| it.is_some_and(|it| !it.trim().is_empty()));
    Ok(Op::Table(Box::new(Releasing {
        folder: settings.get("folder", output_file)?.unwrap_or(settings.name().into()),
        words: Words::read(settings)?,
        configs: Declared::read_all(settings)?,
        has_licence: has_licence || licence_text.is_some(),
        licence_text,
    })))
}

impl TableOp for Releasing {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let mut first = None;
        input.each(OVER, |_, row| {
            first.get_or_insert_with(|| row.to_vec());
            Ok(())
        })?;
        out.row("all".into(), self.words.fill(first).map(|it| vec![it]).into())
    }

    fn directory_writer(&self) -> Option<&dyn DirectoryWriter> {
        Some(self)
    }
}

impl DirectoryWriter for Releasing {
    fn folder(&self) -> &Path {
        &self.folder
    }

    fn fill(
        &self,
        from: &DirectoryInput<'_>,
        folder: &Path,
        warn: Warn<'_>,
    ) -> Result<Vec<String>> {
        let rows = from.own_table()?.rows(&[ABOUT], &[Status::Ok]).next().transpose()?;
        let about = rows.into_iter().flatten().flatten().next().unwrap_or_default();
        let mut about: crate::formats::About =
            serde_json::from_str(&about.to_json()).map_err(Error::failed)?;
        if about.license.is_empty() && self.licence_text.is_some() {
            about.license = "the licence in LICENSE.md".into();
        }
        about.cautions.extend(from.declassified()?.iter().map(|(node, reason)| {
    format!("**Made from private data.** The node `{node}` reads private rows, and the author declassified it: {reason}")
}));
        let configs =
            self.configs.iter().enumerate().map(|(at, it)| it.write(at == 0, from, folder));
        let release = Release {
            about,
            configs: configs.collect::<Result<_>>()?,
            licence_text: self.licence_text.clone(),
            pipeline_settings: from.pipeline_settings(),
            pipeline_files: from.pipeline_files()?,
        };
        release.check_pipeline_files()?;
        let doubts = |it: &Config| it.one_sided().into_iter().chain(it.left_out(false));
        for cause in release.configs.iter().take(1).flat_map(doubts) {
            warn(
                &Error::failed(cause)
                    .hint("move the split, or add labelled rows; the card says so too"),
            );
        }
        release.finish(folder)
    }

    fn earlier(&self, folder: &Path) -> Vec<String> {
        written_earlier(folder)
    }

    fn earlier_params(&self, folder: &Path) -> Vec<String> {
        let pipeline_files = std::fs::read(folder.join("recipe.json")).unwrap_or_default();
        let pipeline_files: serde_json::Value =
            serde_json::from_slice(&pipeline_files).unwrap_or_default();
        let given = pipeline_files["set"].as_object().into_iter().flatten();
        given.filter(|it| it.1 != "").map(|it| it.0.clone()).collect()
    }

    fn warning(&self) -> Option<Error> {
        let cause =
            format!("{} declares no licence, so nobody else may use it", self.folder.display());
        (!self.has_licence).then(|| {
            Error::failed(cause).hint(
                "give `license` a value; in a shipped pipeline, as in `oraclebuild set license=CC-BY-4.0`",
            )
        })
    }
}
