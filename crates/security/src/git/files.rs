//! Lists all the files of a revision.

use super::objects::{Fault, Id, Objects};
use super::tree_diff::{Change, Side};

pub type Files = std::collections::BTreeMap<Vec<u8>, Side>;

impl Objects {
    /// Submodules are left out.
    pub fn files(&mut self, commit: &Id) -> Result<Files, Fault> {
        let tree = self.commit(commit)?.tree;
        let all = self.changes_between(None, tree)?.into_iter();
        Ok(all.filter_map(|it| Some((it.path, it.new.filter(|it| !it.is_submodule())?))).collect())
    }

    /// The names of the files and folders at the top of a revision.
    pub fn top_names(&mut self, commit: &Id) -> Result<Vec<String>, Fault> {
        let top = Change {
            path: Vec::new(),
            old: None,
            new: Some(Side::folder(self.commit(commit)?.tree)),
        };
        Ok(self.changes_within(&top)?.iter().map(|it| it.path_text().into()).collect())
    }

    /// The files of the commit's first parent. Empty for a root commit.
    pub fn files_before(&mut self, commit: &Id) -> Result<Files, Fault> {
        match self.commit(commit)?.parents.first() {
            Some(parent) => self.files(parent),
            None => Ok(Files::new()),
        }
    }
}
