//! The folder on a remote through which a run and its workers exchange tasks and results. These
//! hold private columns and secrets, and the remote may be public, so they are encrypted. The key
//! is passed only in a task's name, through the executor.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};

use crate::store::{Remote, compress, decompress};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Digest, Encoder};

/// Each file ("parcel") in a mailbox is named by the digest of its plaintext.
pub struct Mailbox<'a> {
    remote: &'a Remote,
    key: Digest,
}

pub fn garbled() -> Error {
    Error::failed("a task or its result is damaged on the remote").hint("run again")
}

/// The nonce is a prefix of the content's digest, so different contents get different nonces.
fn nonce(digest: &Digest) -> Nonce {
    Nonce::assume_unique_for_key(std::array::from_fn::<_, NONCE_LEN, _>(|at| digest.0[at]))
}

impl<'a> Mailbox<'a> {
    pub fn new(remote: &'a Remote) -> Result<Self> {
        let mut key = Digest::default();
        SystemRandom::new().fill(&mut key.0).map_err(Error::failed)?;
        Ok(Self { remote, key })
    }

    /// Parses a name from `name_of` into its mailbox and parcel digest.
    pub fn named(remote: &'a Remote, name: &str) -> Option<(Self, Digest)> {
        let (key, parcel) = name.split_once('/')?;
        let [key, parcel] = [key, parcel].map(|it| Digest::try_from(it.to_owned()).ok());
        Some((Self { remote, key: key? }, parcel?))
    }

    pub fn name_of(&self, parcel: &Digest) -> String {
        format!("{}/{parcel}", self.key)
    }

    fn folder(&self) -> String {
        format!("work/{}", Digest::of(self.key.0))
    }

    fn path(&self, parcel: &Digest) -> String {
        format!("{}/{parcel}", self.folder())
    }

    fn cipher(&self) -> Result<LessSafeKey> {
        UnboundKey::new(&CHACHA20_POLY1305, &self.key.0)
            .map(LessSafeKey::new)
            .map_err(Error::failed)
    }

    pub fn has(&self, parcel: &Digest) -> Result<bool> {
        self.remote.has(&self.path(parcel))
    }

    pub fn put(&self, content: &Encoder) -> Result<Digest> {
        let digest = content.finish();
        // A task may be done twice, and some servers stall on a second write.
        if !self.has(&digest)? {
            let mut bytes = compress(&content.0).map_err(Error::failed)?;
            let sealed =
                self.cipher()?.seal_in_place_append_tag(nonce(&digest), Aad::empty(), &mut bytes);
            sealed.map_err(Error::failed)?;
            self.remote.put(&self.path(&digest), bytes)?;
        }
        Ok(digest)
    }

    pub fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        let mut sealed = self.remote.get(&self.path(digest))?.to_vec();
        let opened = self.cipher()?.open_in_place(nonce(digest), Aad::empty(), &mut sealed);
        let bytes = opened.ok().and_then(|it| decompress(it));
        bytes.filter(|it| Digest::of(it) == *digest).ok_or_else(garbled)
    }

    /// Deletes the folder twice. A worker deletes its result only if its task is gone, so the
    /// second pass catches results written after the first pass listed the folder but before it
    /// deleted their tasks.
    pub fn clear(&self) -> Result<()> {
        self.remote.remove_all(&self.folder())?;
        self.remote.remove_all(&self.folder())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_whoever_has_a_tasks_name_can_read_it() {
        let folder = tempfile::tempdir().unwrap();
        let remote = Remote::open(folder.path().to_str().unwrap(), true, false).unwrap();
        let (mailbox, mut content) = (Mailbox::new(&remote).unwrap(), Encoder::default());
        let digest = mailbox.put(content.bytes("carol@example.invalid")).unwrap();

        let file = folder.path().join(mailbox.path(&digest));
        let mut stored = fs::read(&file).unwrap();
        assert!(
            decompress(&stored).is_none() && !String::from_utf8_lossy(&stored).contains("carol")
        );
        assert!(!mailbox.path(&digest).contains(&mailbox.key.to_string()));

        let (same, named) = Mailbox::named(&remote, &mailbox.name_of(&digest)).unwrap();
        assert_eq!(same.get(&named).unwrap(), content.0);
        stored[0] ^= 1;
        fs::write(&file, stored).unwrap();
        assert!(same.get(&named).is_err());
    }
}
