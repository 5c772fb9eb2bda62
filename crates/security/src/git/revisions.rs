//! Resolves refs and ranges to the tips of the history to read.

use std::collections::BTreeSet;

use super::objects::{Id, parse_id};
use super::program::{git, output, output_and_warnings, output_given};
use super::repository::Repository;
use oraclebuild_core::error::{Error, Result};

#[derive(Default)]
pub struct Tips {
    pub included: BTreeSet<Id>,
    pub excluded: BTreeSet<Id>,
    /// Each ref or range, with the commit ids that it resolved to.
    pub names: Vec<(String, String)>,
    /// How many commits are left out because only local branches reach them.
    pub unpushed: usize,
    /// How many commits of local branches are read only because a tag reaches them.
    pub tagged: usize,
}

impl Tips {
    pub fn named(names: Vec<(String, String)>) -> Self {
        let ids = |prefix: &str| {
            names
                .iter()
                .flat_map(|it| it.1.split(' '))
                .filter_map(|it| parse_id(it.strip_prefix(prefix)?))
                .collect()
        };
        Self { included: ids(""), excluded: ids("^"), names, ..Self::default() }
    }
}

impl Repository {
    /// Resolves `revs`. If it is empty, uses all branches and tags, except unpushed local branches.
    pub fn tips(&self, revs: &[String]) -> Result<Tips> {
        if revs.is_empty() {
            return self.without_unpushed(self.all_refs()?);
        }
        let mut names = Vec::new();
        for rev in revs.iter().flat_map(|it| it.split_whitespace()) {
            match rev {
                "--all" => names.extend(self.all_refs()?),
                rev => names.push((rev.into(), self.resolve(rev)?)),
            }
        }
        Ok(Tips::named(names))
    }

    /// Leaves out commits that only a working clone's local branches reach. They may be embargoed.
    fn without_unpushed(&self, refs: Vec<(String, String)>) -> Result<Tips> {
        let is_tracking = |it: &(String, String)| it.0.starts_with("refs/remotes/");
        if self.is_bare || !refs.iter().any(is_tracking) {
            return Ok(Tips::named(refs));
        }
        let (public, mut local): (Vec<_>, Vec<_>) =
            refs.into_iter().partition(|it| is_tracking(it) || it.0.starts_with("refs/tags/"));
        let tracking: Vec<_> = public.iter().filter(|it| is_tracking(it)).cloned().collect();
        let tips = Tips::named(public);
        local.retain(|it| !tracking.iter().any(|pushed| pushed.1 == it.1));
        if local.is_empty() {
            return Ok(tips);
        }
        let unpushed = self.count_beyond(&local, &tips.included)?;
        let tagged =
            self.count_beyond(&local, &Tips::named(tracking).included)?.saturating_sub(unpushed);
        Ok(Tips { unpushed, tagged, ..tips })
    }

    /// How many commits are reachable from `refs` but not from `known`.
    fn count_beyond<'a>(
        &self,
        refs: &[(String, String)],
        known: impl IntoIterator<Item = &'a Id>,
    ) -> Result<usize> {
        let wanted = refs.iter().map(|it| format!("{}\n", it.1));
        let listed: String = wanted.chain(known.into_iter().map(|id| format!("^{id}\n"))).collect();
        let count =
            output_given(git(&self.folder).args(["rev-list", "--count", "--stdin"]), &listed)
                .map_err(|it| it.within(format!("cannot read the branches of {}", self.name)))?;
        Ok(count.trim().parse().unwrap_or_default())
    }

    pub fn head(&self) -> Option<Id> {
        self.commit_named("HEAD")
    }

    pub(super) fn commit_named(&self, rev: &str) -> Option<Id> {
        self.resolve(rev).ok().and_then(parse_id)
    }

    /// HEAD, the branches, the tags and the remote-tracking branches, which is where a clone has
    /// most of its branches. It omits pull requests, notes, the stash and the refs of removed
    /// remotes.
    fn all_refs(&self) -> Result<Vec<(String, String)>> {
        let remotes =
            if self.is_copy { "\n".into() } else { output(git(&self.folder).arg("remote"))? };
        let mut command = git(&self.folder);
        command.args([
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/heads",
            "refs/tags",
        ]);
        command.args(remotes.lines().map(|remote| format!("refs/remotes/{remote}")));
        let [refs, warnings] = output_and_warnings(&mut command, "")?;
        // Ignore a remote's broken HEAD: it often names a deleted branch, and adds no commits.
        let mut broken =
            warnings.lines().filter_map(|it| it.strip_prefix("warning: ignoring broken ref "));
        if let Some(name) = broken.find(|it| !it.ends_with("/HEAD")) {
            return Err(Error::failed(format!(
                "{name} is damaged in {}, so its commits cannot be read",
                self.name
            ))
            .hint("restore it from `git reflog` or a remote, or delete it"));
        }
        let is_pull_request = |name: &str| {
            let parts: Vec<&str> = name.split('/').collect();
            matches!(parts[..], [_, "remotes", _, "pr" | "pull" | "merge-requests", number, ..] if number.parse::<u64>().is_ok())
        };
        let refs = refs
            .lines()
            .filter_map(|it| it.split_once(' '))
            .filter(|(_, name)| !is_pull_request(name));
        let head = self.resolve("HEAD").ok().map(|id| ("HEAD".into(), id));
        Ok(head.into_iter().chain(refs.map(|(id, name)| (name.into(), id.into()))).collect())
    }

    fn resolve(&self, rev: &str) -> Result<String> {
        let unknown = || {
            Error::usage(format!("`revs`: `{rev}` names no commit in {}", self.name))
                .hint("give branches, tags, ranges such as v1..v2, or globs such as release/*; a clone may know a branch only as origin/NAME")
        };
        let arguments = match rev {
            "--branches" | "--tags" | "--remotes" => vec![rev.to_owned()],
            _ if rev.starts_with('-') => return Err(unknown()),
            _ if rev.contains(['*', '?']) => {
                ["--branches=", "--tags=", "--remotes=", "--remotes=*/", "--glob="]
                    .map(|it| format!("{it}{rev}"))
                    .into()
            }
            _ => vec![rev.to_owned()],
        };
        let listed = output(git(&self.folder).arg("rev-parse").args(arguments).arg("--"))
            .map_err(|_| unknown())?;
        let mut objects = self.objects();
        let mut ids = listed.lines().filter_map(|it| parse_id(it.trim_start_matches('^')));
        if ids.any(|id| matches!(objects.peel(id), Ok(Some(_)))) {
            Ok(listed.lines().filter(|it| *it != "--").collect::<Vec<_>>().join(" "))
        } else {
            Err(unknown())
        }
    }
}
