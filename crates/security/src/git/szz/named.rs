//! The commit that a fix's own message blames, as in a `Fixes:` trailer.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::git::blame::{Ancestry, Node};
use crate::git::objects::{Fault, Objects};

const BLAME: &str = concat!(
    r"(?im-u)(?:^Fixes:|\b(?:introduced|caused|broken?|regress(?:ion|ed))\s+(?:by|in|with|from|since))",
    r"\s+(?:commit\s+|https?://[!-~]+/commit/)?[(`]?([0-9a-f]{7,64})\b",
);
const MAX_NAMED: usize = 8;

fn blamed_in(message: &str) -> BTreeSet<String> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(BLAME).expect("a valid pattern"));
    PATTERN.captures_iter(message).take(MAX_NAMED).map(|it| it[1].to_lowercase()).collect()
}

impl Ancestry {
    /// The earliest ancestor that the message blames. Only ancestors are searched, so the answer is
    /// the same in every clone.
    pub(super) fn named_by(
        &self,
        fix: Arc<Node>,
        objects: &mut Objects,
    ) -> Result<Option<Arc<Node>>, Fault> {
        let mut wanted = blamed_in(&objects.commit(&fix.id)?.message());
        let (mut open, mut seen, mut found) =
            (std::collections::VecDeque::from([fix]), HashSet::new(), Vec::new());
        while let Some(commit) = open.pop_front().filter(|_| !wanted.is_empty()) {
            let parents = match self.parents(&commit, objects) {
                // The commit may lie beyond the end of a shallow clone, so look again once it is deeper.
                Err(Fault::ShallowBoundary(id)) => {
                    objects.overlooked.push(id);
                    continue;
                }
                parents => parents?,
            };
            for parent in parents.into_iter().filter(|it| seen.insert(it.id)) {
                let id = parent.id.to_string();
                found
                    .extend(wanted.extract_if(.., |it| id.starts_with(it)).map(|_| parent.clone()));
                open.push_back(parent);
            }
        }
        Ok(found.into_iter().min_by_key(|it| (it.seconds, it.id)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_commit_that_is_blamed_counts() {
        let message = "Follow-up to 1111111. Fixes 2222222.\nRegression from\ncommit ABCDEF1.\n\nFixes: 3333333 (\"Add\")";
        assert_eq!(Vec::from_iter(blamed_in(message)), ["3333333", "abcdef1"]);
    }
}
