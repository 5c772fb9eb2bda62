//! Writes a release's documents, pipeline snapshot and checksums, and recognises the files that an
//! earlier run wrote.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use regex::Regex;

use super::config::{DATA_FOLDER, HASH_DIGITS};
use super::release::{PIPELINE_FOLDER, PIPELINE_SETTINGS, Release};
use super::{card, croissant, datasheet};
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_engine::PipelineFile;
use oraclebuild_engine::store::sha256_file;

const CHECKSUMS: &str = "SHA256SUMS";
const DOCUMENTS: [&str; 6] = [
    PIPELINE_SETTINGS,
    "LICENSE.md",
    "DICTIONARY.md",
    "DATASHEET.md",
    "croissant.json",
    "README.md",
];

impl Release {
    /// The path of a pipeline snapshot file within the release. The pipeline is nested deeply
    /// enough that its `../` references stay inside `recipe/`.
    pub(super) fn snapshot_path(&self, name: &str) -> String {
        let ups = |name: &str| name.split('/').take_while(|it| *it == "..").count();
        let depth = self.pipeline_files.iter().map(|it| ups(&it.name)).max().unwrap_or_default();
        let parts = name.split('/').filter(|it| !["..", ".", ""].contains(it));
        let folders = std::iter::repeat_n("pipeline", depth.saturating_sub(ups(name)));
        [PIPELINE_FOLDER].into_iter().chain(folders).chain(parts).collect::<Vec<_>>().join("/")
    }

    pub(super) fn pipeline_path(&self) -> String {
        self.snapshot_path(self.pipeline_settings["pipeline"].as_str().unwrap_or_default())
    }

    /// The declared date, or else the newest row's date. Using the clock would make the release's
    /// bytes change every day.
    pub(super) fn date(&self) -> Option<String> {
        let newest = self.configs.iter().filter_map(|it| Some(it.span?.1)).max();
        let declared = Some(self.about.date.clone()).filter(|it| !it.is_empty());
        declared.or(newest.map(|it| it.strftime("%F").to_string()))
    }

    /// Rejects a pipeline snapshot that names a file by absolute path or has a credential in a URL
    /// in its settings, because its files are published verbatim.
    pub fn check_pipeline_files(&self) -> Result<()> {
        let secret =
            r"(?i)://[^/\s:@]+:[^/\s@]+@|://\S*[?&]\w*(token|key|secret|password|sig|signature)=";
        let secret = Regex::new(secret).map_err(Error::failed)?;
        for PipelineFile { name, bytes, .. } in &self.pipeline_files {
            let text = String::from_utf8_lossy(bytes);
            let has_settings = text
                .lines()
                .any(|it| ["params:", "models:", "nodes:"].iter().any(|key| it.starts_with(key)));
            let cause = match text.lines().position(|it| has_settings && secret.is_match(it)) {
                Some(line) => format!("{name}:{} has a URL with a password or token", line + 1),
                None if name.starts_with('/') => {
                    format!("the pipeline names {name} by an absolute path")
                }
                None => continue,
            };
            return Err(Error::usage(format!("{cause}, which the recipe would publish"))
                .hint("make it a param, and give it with `oraclebuild set`"));
        }
        Ok(())
    }

    /// Writes everything except the data files, and returns the names of all the release's files.
    /// The list is in the order to move them into place: each file after those that it refers to.
    pub fn finish(&self, folder: &Path) -> Result<Vec<String>> {
        let mut names: Vec<String> =
            self.configs.iter().flat_map(|it| &it.splits).map(|it| it.file.clone()).collect();
        let mut write = |name: &str, bytes: &[u8], is_executable: bool| {
            let path = folder.join(name);
            names.push(name.into());
            let made = path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&path, bytes));
            let allow = || fs::set_permissions(&path, fs::Permissions::from_mode(0o755));
            made.and_then(|()| if is_executable { allow() } else { Ok(()) }).on_file("write", &path)
        };
        for PipelineFile { name, bytes, is_executable } in &self.pipeline_files {
            write(&self.snapshot_path(name), bytes, *is_executable)?;
        }
        let licence = format!(
            "# Licence\n\n{}{}",
            self.about.licence_and_terms(),
            self.licence_text.as_deref().unwrap_or_default()
        );
        let texts: [String; DOCUMENTS.len()] = [
            format!("{:#}", self.pipeline_settings),
            licence,
            card::dictionary(self),
            datasheet::datasheet(self),
            format!("{:#}", croissant::croissant(self)),
            card::card(self)?,
        ];
        for (name, text) in DOCUMENTS.into_iter().zip(texts) {
            write(name, format!("{}\n", text.trim_end()).as_bytes(), false)?;
        }
        let line = |name: &String| Ok(format!("{}  {name}\n", sha256_file(&folder.join(name))?));
        let checksums = names.iter().map(line).collect::<Result<String>>()?;
        fs::write(folder.join(CHECKSUMS), checksums).on_file("write", folder)?;
        Ok([names, vec![CHECKSUMS.into()]].concat())
    }
}

/// The files that an earlier release wrote and that are unmodified: those listed in SHA256SUMS,
/// data files named by their own hash (a killed run may have left them unlisted), and SHA256SUMS
/// itself if it lists only release files.
pub fn written_earlier(folder: &Path) -> Vec<String> {
    let checksums = fs::read_to_string(folder.join(CHECKSUMS)).unwrap_or_default();
    // A user may have added their own files to SHA256SUMS.
    let could_be_ours = |name: &str| {
        let is_within = |folder| Path::new(name).starts_with(folder);
        DOCUMENTS.contains(&name) || is_within(DATA_FOLDER) || is_within(PIPELINE_FOLDER)
    };
    let listed =
        checksums.lines().filter_map(|it| it.split_once("  ")).filter(|it| could_be_ours(it.1));
    let is_own_list = !checksums.is_empty() && listed.clone().count() == checksums.lines().count();
    let listed = listed.map(|(hash, name)| (name.to_owned(), hash.to_owned()));
    let data = walkdir::WalkDir::new(folder.join(DATA_FOLDER))
        .max_depth(2)
        .into_iter()
        .flatten()
        .filter_map(|entry| {
            let name = entry.path().strip_prefix(folder).ok()?.to_str()?;
            let hash = name.strip_suffix(".parquet")?.rsplit_once('-')?.1;
            Some((name.to_owned(), hash.to_owned()))
        });
    let is_intact = |(name, hash): &(String, String)| {
        hash.len() >= HASH_DIGITS
            && sha256_file(&folder.join(name)).is_ok_and(|it| it.starts_with(hash))
    };
    let names: std::collections::BTreeSet<String> =
        listed.chain(data).filter(is_intact).map(|it| it.0).collect();
    names.into_iter().chain(is_own_list.then(|| CHECKSUMS.into())).collect()
}
