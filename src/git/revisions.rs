//! Which commits count as the history.

use std::collections::BTreeSet;

use super::Repository;
use super::objects::{Id, parse_id};
use super::program::{git, output};
use crate::error::{Error, Result};

#[derive(Default)]
pub struct Tips {
    pub included: BTreeSet<Id>,
    pub excluded: BTreeSet<Id>,
}

impl Repository {
    /// With no `revs`, every branch and tag.
    pub fn tips(&self, revs: &[String]) -> Result<Tips> {
        let mut listed = if revs.is_empty() { self.all_refs()? } else { String::new() };
        for rev in revs.iter().flat_map(|it| it.split_whitespace()) {
            listed += &self.resolve(rev)?;
        }
        let ids = |prefix: &str| {
            listed.lines().filter_map(|it| parse_id(it.strip_prefix(prefix)?)).collect()
        };
        Ok(Tips { included: ids(""), excluded: ids("^") })
    }

    /// A clone keeps most branches under its remotes. Pull requests, notes, the stash and the
    /// leftovers of a removed remote are not history.
    fn all_refs(&self) -> Result<String> {
        let remotes =
            if self.is_copy { "\n".into() } else { output(git(&self.folder).arg("remote"))? };
        let mut command = git(&self.folder);
        command.args([
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/heads",
            "refs/tags",
        ]);
        let refs =
            output(command.args(remotes.lines().map(|remote| format!("refs/remotes/{remote}"))))?;
        let is_pull_request = |name: &str| {
            let parts: Vec<&str> = name.split('/').collect();
            matches!(parts[..], [_, "remotes", _, "pr" | "pull" | "merge-requests", number, ..] if number.parse::<u64>().is_ok())
        };
        let refs = refs
            .lines()
            .filter_map(|it| it.split_once(' '))
            .filter(|(_, name)| !is_pull_request(name));
        let head = self.resolve("HEAD").unwrap_or_default();
        Ok(refs.map(|(id, _)| format!("{id}\n")).chain([head]).collect())
    }

    fn resolve(&self, rev: &str) -> Result<String> {
        let unknown = || {
            Error::usage(format!("`revs`: `{rev}` names no commit in {}", self.name))
                .hint("give branches, tags, ranges such as v1..v2, or globs such as release/*; a clone may know a branch only as origin/NAME")
        };
        let arguments = match rev {
            "--all" => return self.all_refs(),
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
            Ok(listed)
        } else {
            Err(unknown())
        }
    }
}
