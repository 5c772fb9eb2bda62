//! `git_repositories`: gives a row for each repository, with `repo`, `tip`, and the `licences` in
//! the top folder of that commit.

use serde_json::{Value as Json, json};

use super::reading::Reading;
use crate::git::ops::repo::{self, RepoSetting};
use crate::git::{Id, Repository, Tips};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Value, typed};
use oraclebuild_engine::{Cx, Op, OpKind, Outcome, Pieces, Source, SourceSnapshot};
use oraclebuild_lang::{Key, Part, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "git_repositories",
    doc: "A row for each repository, with its tip and its licence files.",
    version: 1,
    is_source: true,
    keys: &[
        repo::REPO,
        Key::new("revs", Takes::TEXTS, "As for `git_commits`."),
        Key::new("name", Takes::Text, "As for `git_commits`."),
    ],
    build,
};

const COLUMNS: [(&str, &str, &str); 3] = [
    ("repo", "string", "The repository's name."),
    (
        "tip",
        "string",
        "The newest commit that is read of its main branch, or of the first of `revs`.",
    ),
    (
        "licences",
        "list<string>",
        "The licence files and folders at the top of the tip; null if it cannot be read.",
    ),
];
const LICENCE_WORDS: [&str; 6] =
    ["license", "licenses", "licence", "copying", "copyright", "unlicense"];
const MAX_LICENCES: usize = 10;

struct Listing {
    repo: RepoSetting,
    revs: Vec<String>,
    name: Option<String>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    Ok(Op::Source(Box::new(Listing {
        repo: RepoSetting::read(settings)?,
        revs: settings.unkeyed(|it| it.get("revs", Yaml::texts))?.unwrap_or_default(),
        name: settings.unkeyed(|it| it.get("name", Yaml::text))?.filter(|it| !it.is_empty()),
    })))
}

/// Only a plain name counts, so that none can be markup where it is printed.
fn is_licence(name: &str) -> bool {
    let mut words = name.split(|it: char| !it.is_ascii_alphabetic());
    name.chars().all(|it| it.is_ascii_alphanumeric() || "._-+".contains(it))
        && words.any(|word| LICENCE_WORDS.iter().any(|it| it.eq_ignore_ascii_case(word)))
}

/// HEAD may be unpushed, and then it is not read and must not be named.
fn tip_of(repository: &Repository, tips: &Tips, has_revs: bool) -> Option<Id> {
    let usual = ["HEAD", "origin/HEAD", "@{upstream}"].into_iter().filter(|_| !has_revs);
    let usual = usual.filter_map(|it| repository.commit_named(it));
    let named = tips.names.iter().flat_map(|it| it.1.split(' ')).filter_map(crate::git::parse_id);
    let read = usual.chain(named).filter(|it| tips.included.contains(it));
    read.filter_map(|it| repository.objects().peel(it).ok()?).next()
}

fn at(facts: Json) -> SourceSnapshot<'static> {
    let (rows, digest) = (Value::from(facts["rows"].clone()), Digest::of(facts.to_string()));
    let read = move |pieces: &Pieces<'_>| {
        pieces.piece(digest, |cutter| {
            rows.items().iter().try_for_each(|row| {
                let values = COLUMNS.map(|it| row.field(it.0).clone());
                cutter.push(values[0].to_text(), Outcome::Row(values.into()))
            })
        })
    };
    SourceSnapshot {
        parts: vec![Part::named("a repository's tip".into(), digest)],
        facts,
        read: Box::new(read),
    }
}

impl Source for Listing {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        if !self.repo.is_set() {
            return Ok(at(json!({"rows": []})));
        }
        let repositories = self.repo.open(cx)?;
        let row = |Reading { at, name, tips, .. }: Reading| {
            let repository = &repositories.all()[at];
            let tip = tip_of(repository, &tips, !self.revs.is_empty());
            let names = tip.and_then(|it| repository.objects().top_names(&it).ok());
            let licences = names.map(|all| {
                Vec::from_iter(all.into_iter().filter(|it| is_licence(it)).take(MAX_LICENCES))
            });
            json!({"repo": name, "tip": tip.map(|it| it.to_string()), "licences": licences})
        };
        let readings = Reading::of_all(&repositories, &self.revs, self.name.as_ref())?;
        Ok(at(json!({"rows": Json::from_iter(readings.into_iter().map(row))})))
    }

    fn can_read_again(&self) -> bool {
        true
    }

    fn snapshot_again<'a>(&'a self, facts: &Json, _: &'a Cx) -> Result<SourceSnapshot<'a>> {
        Ok(at(facts.clone()))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_licence_is_known_by_its_name() {
        let names = [
            "LICENSE",
            "MIT-LICENSE.txt",
            "COPYING3.LIB",
            "Licence.md",
            "licensed.py",
            "LICENSE`<b>",
        ];
        assert_eq!(names.map(super::is_licence), [true, true, true, true, false, false]);
    }
}
