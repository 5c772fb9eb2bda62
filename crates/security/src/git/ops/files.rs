//! `git_files`: gives one row with the texts of some files at HEAD. The texts of several
//! repositories are joined.

use serde_json::{Value as Json, json};

use super::repo::{self, RepoSetting, with_access};
use crate::git::repository::Repository;
use crate::git::{Fault, Id, Objects, parse_id};
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Column, Digest, Type, Value};
use oraclebuild_engine::{Cx, Op, OpKind, Outcome, Pieces, Source, SourceSnapshot};
use oraclebuild_lang::{Key, Keys, Part, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "git_files",
    doc: "One row with the texts of some files at HEAD.",
    version: 1,
    is_source: true,
    keys: &[
        repo::REPO,
        Key::needed("files", Takes::Named(&Takes::Text), "A path for each column."),
        Key::new(
            "several",
            Takes::Flag,
            "Allows several repositories, and adds the column `by_repo`.",
        ),
        Key::new("private", Takes::Flag, "Makes the node private."),
    ],
    build,
};

struct Files {
    repo: RepoSetting,
    names: Vec<String>,
    paths: Vec<String>,
    allows_several: bool,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let named = |map: &Yaml| {
        map.entries()?.iter().map(|it| Ok((it.name.clone(), it.value.text()?))).collect()
    };
    let files: Vec<(String, String)> = settings.need("files", named)?;
    settings.declare(files.iter().map(|(name, path)| {
        Column::new(name, Type::Text, &format!("The text of {path}; null if there is none."))
    }))?;
    let allows_several = settings.get("several", Yaml::flag)? == Some(true);
    let by_repo = Column::new(
        "by_repo",
        Type::Json,
        "With several repositories, each one's texts by its name.",
    );
    settings.declare(allows_several.then_some(by_repo))?;
    settings.declare_keys(Keys::Single);
    if settings.get("private", Yaml::flag)? == Some(true) {
        settings.declare_private();
    }
    Ok(Op::Source(Box::new(Files {
        repo: RepoSetting::read(settings)?,
        allows_several,
        names: files.iter().map(|it| it.0.clone()).collect(),
        paths: files.into_iter().map(|it| it.1).collect(),
    })))
}

impl Files {
    fn blobs(&self, objects: &mut Objects, commit: &Id) -> Result<Vec<Option<Id>>, Fault> {
        self.paths.iter().map(|it| objects.file_at(commit, it.as_bytes())).collect()
    }

    fn texts(&self, commit: Id, cx: &Cx) -> Result<Vec<Value>> {
        let repositories = self.repo.open(cx)?;
        let repository = repositories.reader().holder_of(&[commit]).0;
        let needed = |objects: &mut Objects, commit: &Id| {
            Ok(self.blobs(objects, commit)?.into_iter().flatten().collect())
        };
        with_access(cx, |access| repository.fetch_needed(&[commit], &needed, access))?;
        let mut objects = repository.objects();
        let texts = self.blobs(&mut objects, &commit).and_then(|blobs| {
            let mut text =
                |id: Id| objects.blob(&id).map(|it| String::from_utf8_lossy(&it).into_owned());
            blobs.into_iter().map(|it| it.map(&mut text).transpose().map(Value::from)).collect()
        });
        texts.map_err(|fault| {
            Error::failed(format!("cannot read {} at {commit}: {fault}", self.paths.join(" and ")))
                .hint("a partial clone must fetch them, so run without --offline; else check the clone with `git fsck`")
        })
    }

    fn texts_if_any(&self, commit: Option<Id>, cx: &Cx) -> Result<Vec<Value>> {
        commit.map_or(Ok(vec![Value::Null; self.paths.len()]), |it| self.texts(it, cx))
    }

    /// The row for several repositories, given each one's name and HEAD. Their texts are joined.
    fn joined(&self, heads: &Json, cx: &Cx) -> Result<Vec<Value>> {
        let (mut joined, mut by_repo) = (vec![String::new(); self.paths.len()], Vec::new());
        for (name, head) in heads.as_object().into_iter().flatten() {
            let texts = self.texts_if_any(head.as_str().and_then(parse_id), cx)?;
            joined.iter_mut().zip(&texts).for_each(|(all, it)| {
                all.extend([it.as_str().unwrap_or_default().trim_start_matches('\u{feff}'), "\n"])
            });
            by_repo.push((&**name, Value::map(self.names.iter().map(String::as_str).zip(texts))));
        }
        Ok(joined.into_iter().map(Value::from).chain([Value::map(by_repo)]).collect())
    }

    /// `facts` has the `commit` of one repository, or the `commits` of several.
    fn at(&self, facts: Json, cx: &Cx) -> Result<SourceSnapshot<'static>> {
        let mut texts = match facts.get("commits") {
            Some(heads) => self.joined(heads, cx)?,
            None => self.texts_if_any(facts["commit"].as_str().and_then(parse_id), cx)?,
        };
        texts.resize(self.paths.len() + usize::from(self.allows_several), Value::Null);
        let digest: Digest = Value::list(texts.clone()).digest();
        Ok(SourceSnapshot {
            parts: vec![Part::named("a file of the repository".into(), digest)],
            facts,
            read: Box::new(move |pieces: &Pieces<'_>| {
                pieces.piece(digest, |cutter| cutter.push("all".into(), Outcome::Row(texts)))
            }),
        })
    }
}

impl Source for Files {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        let repositories = self.repo.is_set().then(|| self.repo.open(cx)).transpose()?;
        let head = |it: &Repository| it.head().map(|it| it.to_string());
        match repositories.as_ref().map_or(&[][..], |it| it.all()) {
            all @ [_, _, ..] if self.allows_several => {
                // Of two with one name, `git_commits` gives that name to the first.
                let heads: Json = all.iter().rev().map(|it| (it.name.clone(), head(it))).collect();
                self.at(json!({"commits": heads}), cx)
            }
            [_, _, ..] => {
                Err(Error::usage("it reads the files of one repository, and there are several")
                    .hint("give it `several: true`"))
            }
            one => self.at(json!({"commit": one.first().and_then(head)}), cx),
        }
    }

    fn can_read_again(&self) -> bool {
        true
    }

    fn snapshot_again<'a>(&'a self, facts: &Json, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        self.at(facts.clone(), cx)
    }
}
