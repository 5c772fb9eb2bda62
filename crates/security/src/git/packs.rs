//! Verifies the packs of a cached clone, so that a damaged clone can be replaced.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::access::Access;
use oraclebuild_core::error::Result;
use oraclebuild_core::input::has_extension;
use oraclebuild_core::stamp::Stamp;
use oraclebuild_core::table::Digest;

/// Verifies a pack or a pack index. Both end with the hash of all their preceding bytes.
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

/// Whether all packs and indexes are intact. A file that passed is rechecked only if it changes.
pub fn has_sound_packs(clone: &Path, access: &Access<'_>) -> Result<bool> {
    let files = clone.join("objects/pack").read_dir().into_iter().flatten().flatten();
    let is_checked = |it: &Path| has_extension(it, "pack") || has_extension(it, "idx");
    for path in files.map(|it| it.path()).filter(|it| is_checked(it)) {
        let key = Digest::of(format!("oraclebuild sound pack 1 {}", Stamp::of(&path)?));
        if access.store.map(|it| it.recall(&key)).transpose()?.flatten().is_some() {
            continue;
        }
        // The file is named `pack-HASH`, so the name's length shows which hash algorithm is used.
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
