//! Rename detection: finds the deleted file that an added file came from, much as git does.

use std::collections::HashMap;

use super::objects::{Fault, Objects};
use super::tree_diff::Change;

const MIN_SIMILARITY: f64 = 0.5;
const CHUNK_BYTES: usize = 64;
/// If a commit deletes more files than this, a rename is found only between files with the same
/// content or the same name.
const MAX_COMPARED: usize = 1000;

/// Splits the text into lines, and long lines into pieces. Maps each to its total size in bytes.
fn chunks(text: &[u8]) -> HashMap<&[u8], usize> {
    let mut sizes = HashMap::new();
    for chunk in text.split_inclusive(|it| *it == b'\n').flat_map(|it| it.chunks(CHUNK_BYTES)) {
        let plain = chunk.strip_suffix(b"\r\n").or(chunk.strip_suffix(b"\n")).unwrap_or(chunk);
        *sizes.entry(plain).or_default() += chunk.len().min(plain.len() + 1);
    }
    sizes
}

fn name(change: &Change) -> &[u8] {
    change.path.rsplit(|it| *it == b'/').next().unwrap_or_default()
}

impl Objects {
    /// The deleted file in `changes` that is most similar to `added`, if any is similar enough.
    pub fn renamed_from<'a>(
        &mut self,
        added: &Change,
        changes: &'a [Change],
    ) -> Result<Option<&'a Change>, Fault> {
        let Some(new) = added.new.filter(|it| !it.is_submodule()) else { return Ok(None) };
        let deleted = changes.iter().filter(|it| it.new.is_none());
        let mut deleted: Vec<_> = deleted
            .filter_map(|it| Some((it, it.old.filter(|it| it.has_type_of(&new))?.id)))
            .collect();
        deleted.sort_by_key(|it| name(it.0) != name(added));
        if let Some(equal) = deleted.iter().find(|it| it.1 == new.id) {
            return Ok(Some(equal.0));
        }
        if deleted.len() > MAX_COMPARED {
            deleted.retain(|it| name(it.0) == name(added));
        }
        if deleted.is_empty() {
            return Ok(None);
        }
        let Some(text) = self.blob_if_any(&new.id)? else { return Ok(None) };
        let (own, mut best) = (chunks(&text), None);
        for (change, id) in deleted.into_iter().take(MAX_COMPARED) {
            let Some(old) = self.blob_if_any(&id)? else { continue };
            let share = |bytes: usize| bytes as f64 / old.len().max(text.len()).max(1) as f64;
            if share(old.len().min(text.len())) >= MIN_SIMILARITY {
                let shared = chunks(&old)
                    .into_iter()
                    .map(|(chunk, size)| own.get(chunk).map_or(0, |it| size.min(*it)));
                let similarity = share(shared.sum());
                if similarity >= MIN_SIMILARITY && best.is_none_or(|(most, _)| similarity > most) {
                    best = Some((similarity, change));
                }
            }
        }
        Ok(best.map(|it| it.1))
    }
}
