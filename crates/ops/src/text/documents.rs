//! `read` with no `key`: a row for each text file, keyed by its path.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::input::{self, Format};
use oraclebuild_core::table::{Encoder, Text, typed};
use oraclebuild_engine::{Cx, Op, Outcome, Pieces, Source, SourceSnapshot, ends_shard};
use oraclebuild_lang::{Part, Place, Settings, existing};

const MAX_FILE_MIB: u64 = 32;
const COLUMNS: [(&str, &str, &str); 2] = [
    ("path", "string", "The file's path within the folder."),
    ("text", "string", "Its text, with LF between lines."),
];

struct Documents {
    places: Vec<Place>,
    /// Whether the node says `format: text`. If not, a missing `key` may be a mistake.
    is_meant: bool,
}

pub fn build(settings: &mut Settings<'_>, is_meant: bool) -> Result<Op> {
    if let Some(key) = ["key", "types", "optional", "repeats"].iter().find(|it| settings.has(it)) {
        return Err(settings
            .at
            .error(format!("`{key}` is for tables, and this node reads text files"))
            .hint(if is_meant { "remove it" } else { "to read a table, name its `key`" }));
    }
    settings.declare(COLUMNS.map(typed))?;
    Ok(Op::Source(Box::new(Documents { places: settings.places("path")?, is_meant })))
}

fn outcome(name: &Text, path: &Path) -> Result<Outcome> {
    if fs::metadata(path).on_file("read", path)?.len() > MAX_FILE_MIB << 20 {
        return Ok(Outcome::Failed(format!("too-large: {name} is over {MAX_FILE_MIB} MiB")));
    }
    let bytes = input::source_text(fs::read(path).on_file("read", path)?);
    Ok(match str::from_utf8(&bytes) {
        _ if bytes.contains(&0) => Outcome::Filtered("not text".into()),
        Ok(text) => {
            let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            Outcome::Row(vec![name.clone().into(), text.into()])
        }
        Err(_) => Outcome::Failed(format!("{name} is neither UTF-8 nor UTF-16; save it as UTF-8")),
    })
}

impl Documents {
    /// Each file, by its path within the folder or below the first wildcard.
    fn files(&self) -> Result<BTreeMap<Text, PathBuf>> {
        let mut files = BTreeMap::new();
        for place in &self.places {
            let found = input::expand_within(&place.path(), &place.written)?;
            if found.is_empty() && !place.written.contains(['*', '?', '[', '{']) {
                existing(place)?;
            }
            if found.is_empty() {
                return Err(place.at.error(format!("no file matches {}", place.path().display())));
            }
            if !self.is_meant && found.iter().all(|it| Format::of(&it.0).is_ok()) {
                return Err(place.at.error(format!("{} holds tables, so the node needs `key`", place.written))
                    .hint("name the column that tells rows apart, or write `format: text` to make each file a row"));
            }
            for (path, within) in found {
                let name =
                    Some(within.as_os_str()).filter(|it| !it.is_empty()).or(path.file_name());
                let name: Text = name.unwrap_or_default().to_string_lossy().as_ref().into();
                if let Some(other) =
                    files.insert(name.clone(), path.clone()).filter(|it| *it != path)
                {
                    return Err(Error::usage(format!(
                        "{} and {} would both be the row {name}",
                        other.display(),
                        path.display()
                    ))
                    .hint("give a folder or a glob that starts above both, such as {a,b}/**"));
                }
            }
        }
        Ok(files)
    }
}

impl Source for Documents {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        let (names, paths): (Vec<Text>, Vec<PathBuf>) = self.files()?.into_iter().unzip();
        let digests = cx.store.file_digests(&paths)?;
        let files = Vec::from_iter(
            names
                .into_iter()
                .zip(paths)
                .zip(digests)
                .map(|(it, (digest, stamp))| (it.0, it.1, digest, stamp)),
        );
        let digest_of = |files: &[(Text, PathBuf, _, _)]| {
            files
                .iter()
                .fold(&mut Encoder::default(), |all, it| all.bytes(&*it.0).digest(&it.2))
                .finish()
        };
        let digest = digest_of(&files);
        let facts = serde_json::json!({"documents": files.len(), "digest": digest});
        // Small files share a shard, which ends where a key says, as in any source.
        let read = move |pieces: &Pieces<'_>| {
            let groups = Vec::from_iter(files.split_inclusive(|it| ends_shard(&it.0)));
            let shards = groups.par_iter().map(|group| {
                pieces.piece(digest_of(group), |cutter| {
                    group.iter().try_for_each(|(name, path, _, stamp)| {
                        let outcome = outcome(name, path)?;
                        stamp
                            .ensure_unchanged(path)
                            .and_then(|()| cutter.push(name.clone(), outcome))
                    })
                })
            });
            Ok(shards.collect::<Result<Vec<_>>>()?.concat())
        };
        Ok(SourceSnapshot {
            parts: vec![Part::named("a document".into(), digest)],
            facts,
            read: Box::new(read),
        })
    }
}
