//! Expands a path, folder or glob into a list of files.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use walkdir::WalkDir;

use crate::error::{Error, OnFile, Result};

const MAX_NAMED: usize = 10;

/// The matching files, sorted. As in a shell, wildcards skip hidden names. `full` is `written`
/// joined to its base folder. Only `written` is treated as a pattern.
pub fn expand(full: &Path, written: &str) -> Result<Vec<PathBuf>> {
    Ok(expand_within(full, written)?.into_iter().map(|it| it.0).collect())
}

/// A warning that lists the skipped files of a folder or glob, with the reason for the first one.
pub fn passed_over(causes: &[(PathBuf, Error)]) -> Option<Error> {
    let ((_, first), others) = causes.split_first()?;
    let mut names: Vec<String> =
        others.iter().take(MAX_NAMED).map(|it| it.0.display().to_string()).collect();
    names.extend(others.len().checked_sub(MAX_NAMED + 1).map(|more| format!("{} more", more + 1)));
    let others = if names.is_empty() {
        String::new()
    } else {
        format!("; also skipped: {}", names.join(", "))
    };
    Some(Error { message: format!("a file is skipped: {first}{others}"), ..first.clone() })
}

/// Like `expand`, but also returns each file's path relative to the folder, or to the part of the
/// glob before the first wildcard.
pub fn expand_within(full: &Path, written: &str) -> Result<Vec<(PathBuf, PathBuf)>> {
    if full.exists() && !full.is_dir() {
        return Ok(vec![(full.into(), PathBuf::new())]);
    }
    let is_wild = |part: &&str| !full.exists() && part.contains(['*', '?', '[', '{']);
    let wild: Vec<&str> = written
        .split('/')
        .filter(|it| !matches!(*it, "" | "."))
        .skip_while(|it| !is_wild(it))
        .collect();
    let root = full.ancestors().nth(wild.len()).unwrap_or(full);
    let pattern = if wild.is_empty() { "**".into() } else { wild.join("/") };
    let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
    let glob = glob
        .map_err(|cause| Error::usage(format!("`{written}` is not a glob: {}", cause.kind())))?
        .compile_matcher();
    let start = if root.as_os_str().is_empty() { Path::new(".") } else { root };
    if !start.is_dir() {
        return Ok(Vec::new());
    }
    let depth = if pattern.contains("**") { usize::MAX } else { wild.len() };
    let with_hidden = wild.iter().any(|part| part.starts_with('.'));
    let walk = WalkDir::new(start).min_depth(1).max_depth(depth).follow_links(true);
    // Siblings sort as their names do, and this spares parsing each path in every comparison.
    let walk = walk.sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()));
    let mut files = Vec::new();
    for entry in walk
        .into_iter()
        .filter_entry(|it| with_hidden || !it.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let within = |path: &Path| path.strip_prefix(start).unwrap_or(path).to_owned();
        let entry = match entry {
            // A broken link matters only if it is one of the files asked for.
            Err(cause)
                if cause.io_error().is_some_and(|it| it.kind() == std::io::ErrorKind::NotFound)
                    && cause.path().is_some_and(|path| !glob.is_match(within(path))) =>
            {
                continue;
            }
            entry => entry.on_file("list", start)?,
        };
        let within = within(entry.path());
        if !entry.file_type().is_dir() && glob.is_match(&within) {
            files.push((root.join(&within), within));
        }
    }
    Ok(files)
}
