//! Commits and tags, read leniently: old histories hold headers that a strict parser refuses.

use gix_object::Kind;

use super::objects::{Fault, Id, Objects, parse_id};
use oraclebuild_core::table::time;

/// Limits how many nested tags are followed. It also stops a tag cycle in a damaged repository.
const MAX_TAG_CHAIN: usize = 100;

const BOTS: &str = "dependabot renovate renovatebot greenkeeper greenkeeperio weblate crowdin transifex \
    bors mergify actions";

pub struct Commit {
    bytes: Vec<u8>,
    pub(super) tree: Id,
    /// In header order. Grafts and shallow boundaries are ignored.
    pub parents: Vec<Id>,
}

pub struct Person {
    pub name: String,
    pub email: String,
    /// `None` where the header has no time, or an impossible one.
    pub date: Option<String>,
}

fn headers<'a>(object: &'a [u8], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    let lines = object.split(|&byte| byte == b'\n').take_while(|line| !line.is_empty());
    lines.filter_map(|line| line.strip_prefix(name.as_bytes())?.strip_prefix(b" "))
}

/// The Unix time in a signature. The time zone is ignored, since it does not change the instant.
fn seconds_in(signature: &[u8]) -> Option<i64> {
    let after = signature.rsplit(|&byte| byte == b'>').next()?;
    str::from_utf8(after).ok()?.split_whitespace().next()?.parse().ok()
}

/// Only the name counts, since people use the addresses of bots' hosts too.
fn is_bot(signature: &str) -> bool {
    let name = signature.split('<').next().unwrap_or_default().to_lowercase();
    let words = || name.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
    words().next_back() == Some("bot") || words().any(|word| BOTS.split(' ').any(|it| it == word))
}

impl Commit {
    /// A cherry-pick keeps the author's date, so it helps to recognise one.
    pub fn author_seconds(&self) -> Option<i64> {
        seconds_in(headers(&self.bytes, "author").next()?)
    }

    pub(super) fn seconds(&self) -> Option<i64> {
        seconds_in(headers(&self.bytes, "committer").next()?)
    }

    fn decode(&self, bytes: &[u8]) -> String {
        let declared =
            headers(&self.bytes, "encoding").next().and_then(encoding_rs::Encoding::for_label);
        declared
            .unwrap_or(encoding_rs::UTF_8)
            .output_encoding()
            .decode_without_bom_handling(bytes)
            .0
            .into_owned()
    }

    pub fn message(&self) -> String {
        memchr::memmem::find(&self.bytes, b"\n\n")
            .map_or(String::new(), |end| self.decode(&self.bytes[end + 2..]))
    }

    pub fn is_by_bot(&self) -> bool {
        is_bot(&self.decode(headers(&self.bytes, "author").next().unwrap_or_default()))
    }

    /// `role` is the header to read: `author` or `committer`.
    pub fn person(&self, role: &str) -> Person {
        let signature = headers(&self.bytes, role).next().unwrap_or_default();
        let text = self.decode(signature);
        let (name, rest) = text.split_once('<').unwrap_or((&text, ""));
        Person {
            name: name.trim().into(),
            email: rest.split('>').next().unwrap_or_default().into(),
            date: seconds_in(signature)
                .and_then(|it| time::from_nanoseconds(i128::from(it) * 1_000_000_000)),
        }
    }
}

impl Objects {
    pub fn commit(&mut self, id: &Id) -> Result<Commit, Fault> {
        let bytes = self.read(id, Kind::Commit)?;
        let tree = headers(&bytes, "tree").next().and_then(parse_id);
        let tree = tree.ok_or_else(|| Fault::Unreadable(*id, "names no tree".into()))?;
        Ok(Commit {
            tree,
            parents: headers(&bytes, "parent").filter_map(parse_id).collect(),
            bytes,
        })
    }

    /// Follows tags until it reaches a commit. `None` if they lead to a blob or a tree instead.
    pub fn peel(&mut self, mut id: Id) -> Result<Option<Id>, Fault> {
        for _ in 0..MAX_TAG_CHAIN {
            match self.find(&id)? {
                (Kind::Commit, _) => return Ok(Some(id)),
                (Kind::Tag, bytes) => {
                    id = headers(&bytes, "object").next().and_then(parse_id).unwrap_or(id)
                }
                _ => break,
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::is_bot;

    #[test]
    fn a_bot_is_known_by_its_name_alone() {
        let bots = ["dependabot[bot] <a@b>", "semantic-release-bot <a@b>", "GitHub Actions <a@b>"];
        assert!(bots.into_iter().all(is_bot));
        assert!(
            !["Ann Talbot <a@b>", "Bot Lee <a@b>", "Ann <bot@weblate.org>"].into_iter().any(is_bot)
        );
    }
}
