//! Finds damage in the packs of a clone in the cache, which is then made again.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::access::Access;
use oraclebuild_core::error::Result;
use oraclebuild_core::input::has_extension;
use oraclebuild_core::stamp::Stamp;
use oraclebuild_core::table::Digest;

/// A pack, and its index, end in the hash of all that comes before.
fn ends_in_its_hash<H: sha2::Digest>(path: &Path) -> io::Result<bool> {
    let (file, mut hasher, mut stated) = (File::open(path)?, H::new(), Vec::new());
    let length = file.metadata()?.len().saturating_sub(<H as sha2::Digest>::output_size() as u64);
    let mut content = BufReader::with_capacity(1 << 16, file).take(length);
    while let chunk @ [_, ..] = content.fill_buf()? {
        let read = chunk.len();
        hasher.update(chunk);
        content.consume(read);
    }
    content.into_inner().read_to_end(&mut stated)?;
    Ok(hasher.finalize()[..] == stated)
}

/// Each file is read once, and again only if it changes.
pub fn has_sound_packs(clone: &Path, access: &Access<'_>) -> Result<bool> {
    let files = clone.join("objects/pack").read_dir().into_iter().flatten().flatten();
    let is_checked = |it: &Path| has_extension(it, "pack") || has_extension(it, "idx");
    for path in files.map(|it| it.path()).filter(|it| is_checked(it)) {
        let key = Digest::of(format!("oraclebuild sound pack 1 {}", Stamp::of(&path)?));
        if access.store.map(|it| it.recall(&key)).transpose()?.flatten().is_some() {
            continue;
        }
        // It is named `pack-` and a hash of the repository's kind.
        let is_sound = match path.file_stem().is_some_and(|it| it.len() > 64) {
            true => ends_in_its_hash::<sha2::Sha256>(&path),
            false => ends_in_its_hash::<sha1::Sha1>(&path),
        };
        if !is_sound.unwrap_or(false) {
            return Ok(false);
        }
        access.store.map(|it| it.remember_json(&key, &true)).transpose()?;
    }
    Ok(true)
}
