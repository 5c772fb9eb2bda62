//! Which of a command's files may leave this machine: its program, and those listed under `publish`.

use std::path::{Path, PathBuf};

use super::{contained, is_program, name_within};
use crate::error::Result;
use crate::input::{self, has_extension};
use crate::pipeline::{Place, Settings, normalised};

const SCRIPT_EXTENSIONS: [&str; 15] = [
    "py", "sh", "bash", "js", "mjs", "cjs", "ts", "rb", "pl", "r", "lua", "php", "awk", "jq", "jl",
];
const INTERPRETERS: [&str; 8] = ["sh", "bash", "python", "node", "ruby", "perl", "php", "Rscript"];

pub fn note_files(files: &[Place], arguments: &[String], settings: &Settings<'_>) -> Result<()> {
    let expand = |place: &Place| match settings.files.may_read(&place.path()) {
        true => input::expand(&place.path(), &place.written),
        false => Ok(Vec::new()),
    };
    let mut named: Vec<(PathBuf, PathBuf)> = Vec::new();
    for place in files {
        named.extend(expand(place)?.into_iter().map(|path| (name_within(&path, place), path)));
    }
    let mut published: Vec<PathBuf> =
        program_among(&named, arguments).map(normalised).into_iter().collect();
    for place in settings.places("publish")? {
        let paths: Vec<PathBuf> = expand(&place)?.iter().map(|it| normalised(it)).collect();
        let is_listed = named.iter().any(|it| paths.contains(&normalised(&it.1)));
        if !is_listed && !settings.files.is_pinned() {
            return Err(place
                .at
                .error(format!("`publish` names {}, which is not among `files`", place.written))
                .suggest(&place.written, named.iter().map(|it| it.0.to_string_lossy())));
        }
        published.extend(paths);
    }
    named.iter().try_for_each(|(_, path)| match published.contains(&normalised(path)) {
        true => settings.files.note(path),
        false => settings.files.note_unpublished(path),
    })
}

/// The first file that the arguments name and that is run, as a program or as an interpreter's script.
fn program_among<'a>(named: &'a [(PathBuf, PathBuf)], arguments: &[String]) -> Option<&'a Path> {
    let runner = Path::new(&arguments[0]).file_name()?.to_str()?;
    let is_interpreter =
        INTERPRETERS.contains(&runner.trim_end_matches(|it: char| !it.is_alphabetic()));
    arguments.iter().enumerate().find_map(|(at, argument)| {
        let name = contained(Path::new(argument))?;
        let path = &named.iter().find(|it| it.0 == name)?.1;
        let is_script = SCRIPT_EXTENSIONS.iter().any(|it| has_extension(path, it));
        (is_script || at == 0 && is_program(path) || at == 1 && is_interpreter).then_some(&**path)
    })
}
