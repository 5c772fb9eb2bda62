//! `source_files`: gives a row for each file under a folder whose language has a grammar. The
//! columns are `path`, `digest` and `problem`.

use std::path::{Path, PathBuf};

use serde_json::json;
use walkdir::WalkDir;

use crate::rules::Syntax;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Encoder, Value, typed};
use oraclebuild_engine::{
    Cx, Op, OpKind, Outcome, Pieces, Source, SourceSnapshot, stop_if_interrupted,
};
use oraclebuild_lang::{Key, Keys, Part, Place, Settings, Takes, existing};

pub const KIND: OpKind = OpKind {
    name: "source_files",
    doc: "A row for each source file in a folder.",
    version: 1,
    is_source: true,
    keys: &[Key::needed("path", Takes::Text, "The folder.")],
    build,
};

const COLUMNS: [(&str, &str, &str); 3] = [
    ("path", "string", "Its path within the folder."),
    ("digest", "string", "The blake3 of its bytes."),
    ("problem", "string", "Why it cannot be read."),
];

struct Folder(Option<Place>);

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    settings.declare_keys(Keys::New);
    settings.require_key("path")?;
    Ok(Op::Source(Box::new(Folder(settings.place("path")?))))
}

/// The folder that row paths are relative to: `given`, or its parent if `given` is a file.
pub fn root_of(given: &Path) -> PathBuf {
    given.parent().filter(|_| given.is_file()).unwrap_or(given).into()
}

fn listed(place: &Place, cx: &Cx) -> Result<Vec<[Value; 3]>> {
    let given = existing(place)?;
    let (root, mut rows) = (root_of(&given), Vec::new());
    let walk = WalkDir::new(&given).sort_by_file_name().into_iter();
    for entry in walk
        .filter_entry(|it| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b"."))
    {
        stop_if_interrupted()?;
        let (path, digest) = match &entry {
            Err(cause) => (cause.path().unwrap_or(&given), Err("the folder cannot be listed")),
            Ok(it) if (it.depth() > 0 && it.path_is_symlink()) || !it.path().is_file() => continue,
            Ok(it) if Syntax::for_path(&it.file_name().to_string_lossy()).next().is_none() => {
                continue;
            }
            Ok(it) if it.path().strip_prefix(&root).is_ok_and(|it| it.to_str().is_none()) => {
                (it.path(), Err("its name is not UTF-8"))
            }
            Ok(it) => {
                (it.path(), cx.store.file_digest(it.path()).map_err(|_| "the file cannot be read"))
            }
        };
        let within = path.strip_prefix(&root).unwrap_or(path);
        let name = within.to_str().map_or_else(
            || within.as_os_str().as_encoded_bytes().escape_ascii().to_string(),
            String::from,
        );
        rows.push([
            name.into(),
            digest.as_ref().ok().map(|it| it.0.to_string()).into(),
            digest.err().into(),
        ]);
    }
    if rows.is_empty() {
        let languages: Vec<&str> = Syntax::all().map(Syntax::name).collect();
        cx.observer.warn(
            &Error::usage(format!("{} holds no source file", given.display()))
                .hint(format!("give a work tree with code in one of: {}", languages.join(", "))),
        );
    }
    Ok(rows)
}

impl Source for Folder {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        let rows = self.0.as_ref().map_or(Ok(Vec::new()), |it| listed(it, cx))?;
        let digest = rows.iter().flatten().fold(&mut Encoder::default(), Encoder::value).finish();
        Ok(SourceSnapshot {
            parts: vec![Part::named("a source file".into(), digest)],
            facts: json!({"files": rows.len()}),
            read: Box::new(move |pieces: &Pieces<'_>| {
                pieces.piece(digest, |cutter| {
                    rows.into_iter().try_for_each(|row| {
                        cutter.push(format!("./{}", row[0]).into(), Outcome::Row(row.into()))
                    })
                })
            }),
        })
    }
}
