//! Decides which of a command's files releases and pushes may include: its program, and the files
//! listed under `publish`.

use std::path::{Path, PathBuf};

use super::{contained, is_program, name_within};
use oraclebuild_core::error::Result;
use oraclebuild_core::input;
use oraclebuild_lang::{Place, Settings, normalised};

/// Commands whose first operand is a script. `run` covers `uv run` and similar tools.
const INTERPRETERS: [&str; 15] = [
    "sh", "bash", "dash", "zsh", "python", "node", "bun", "tsx", "ruby", "perl", "php", "Rscript",
    "lua", "julia", "run",
];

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

/// Whether the argument that follows `before` is a script for an interpreter. Returns false when
/// unsure, so that the file is not published.
fn takes_script(before: &[String]) -> bool {
    let flags = before.iter().rev().take_while(|it| it.starts_with('-')).count();
    let (commands, flags) = before.split_at(before.len() - flags);
    let name = commands.last().and_then(|it| it.rsplit('/').next()).unwrap_or_default();
    let name = name.trim_end_matches(|it: char| !it.is_alphabetic());
    let takes_no_value = |flag: &String| flag[1..].chars().all(|it| "BEIOSbeuwx".contains(it));
    match name {
        "awk" | "gawk" | "jq" => flags.last().is_some_and(|it| it.ends_with('f')),
        _ => INTERPRETERS.contains(&name) && flags.iter().all(takes_no_value),
    }
}

/// The first file that the arguments name, if it is run as a program or as an interpreter's script.
fn program_among<'a>(named: &'a [(PathBuf, PathBuf)], arguments: &[String]) -> Option<&'a Path> {
    let (at, path) = arguments.iter().enumerate().find_map(|(at, argument)| {
        let name = contained(Path::new(argument))?;
        Some((at, &named.iter().find(|it| it.0 == name)?.1))
    })?;
    (at == 0 && is_program(path) || takes_script(&arguments[..at])).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_run_is_the_program() {
        let named =
            ["score", "score.py", "keys.py"].map(|it| (PathBuf::from(it), PathBuf::from(it)));
        for (arguments, program) in [
            ("sh -eu score keys.py", Some("score")),
            ("env A=1 /usr/bin/python3.11 -u score.py keys.py", Some("score.py")),
            ("uv run score.py", Some("score.py")),
            ("jq -c -f score", Some("score")),
            ("sh -c true keys.py", None),
            ("bash --rcfile keys.py score", None),
            ("python3 -m tool keys.py", None),
            ("tool keys.py", None),
        ] {
            let words: Vec<String> = arguments.split(' ').map(String::from).collect();
            assert_eq!(program_among(&named, &words), program.map(Path::new), "{arguments}");
        }
    }
}
