//! A repository's tags, and the heads of the pull requests that it has.

use std::collections::BTreeMap;

use super::objects::{Id, parse_id};
use super::program::{git, output};
use super::repository::Repository;
use super::revisions::Tips;
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Encoder};

/// Where GitHub, GitLab and the usual refspecs put pull requests.
const PULLS: [&str; 5] = [
    "refs/pull",
    "refs/merge-requests",
    "refs/remotes/*/pr/**",
    "refs/remotes/*/pull/**",
    "refs/remotes/*/merge-requests/**",
];

pub struct Refs {
    pub tips: Tips,
    /// The default branch's commit. It is one of the tips, so it shows nothing that they leave out.
    pub head: Option<Id>,
    /// Each tag's name and object, which may be an annotated tag.
    pub tags: Vec<(String, Id)>,
    pub pulls: BTreeMap<u32, Id>,
    /// It changes whenever any of them does, or a shallow clone is deepened.
    pub digest: Digest,
}

fn pull_number(name: &str) -> Option<u32> {
    name.strip_suffix("/head").unwrap_or(name).rsplit('/').next()?.parse().ok()
}

impl Repository {
    fn head_among(&self, tips: &Tips) -> Option<Id> {
        let branch = output(git(&self.folder).args(["symbolic-ref", "--quiet", "--short", "HEAD"]));
        let pushed = format!("origin/{}", branch.unwrap_or_default().trim());
        let mut named =
            ["HEAD", "@{upstream}", &pushed, "origin/HEAD", "origin/main", "origin/master"]
                .into_iter()
                .filter_map(|it| self.commit_named(it));
        named.find(|it| tips.included.contains(it)).or_else(|| {
            let mut objects = self.objects();
            let commits: Vec<Id> =
                tips.included.iter().filter_map(|it| objects.peel(*it).ok()?).collect();
            commits.into_iter().max_by_key(|it| objects.commit(it).ok().and_then(|it| it.seconds()))
        })
    }

    pub fn refs(&self, revs: &[String]) -> Result<Refs> {
        let listing = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"];
        let listed = output(git(&self.folder).args(listing).args(PULLS))?;
        let (tips, mut tags, mut pulls) = (self.tips(revs)?, Vec::new(), BTreeMap::new());
        let named = listed.lines().filter_map(|it| it.split_once(' '));
        for (id, name) in named.filter_map(|(id, name)| Some((parse_id(id)?, name))) {
            match name.strip_prefix("refs/tags/") {
                Some(tag) => tags.push((tag.into(), id)),
                None => pulls.extend(pull_number(name).map(|it| (it, id))),
            }
        }
        let mut state = Encoder::default();
        state
            .bytes(&listed)
            .bytes(format!("{:?}", (&tips.included, &tips.excluded, self.boundary)));
        let head = self.head_among(&tips);
        state.bytes(format!("{head:?}"));
        Ok(Refs { tips, head, tags, pulls, digest: state.finish() })
    }
}
