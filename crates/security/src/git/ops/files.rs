//! `git_files`: one row with the text of the given files at a repository's HEAD.

use serde_json::{Value as Json, json};

use super::repo::{self, RepoSetting, with_access};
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
        Key::new("private", Takes::Flag, "Makes the node private."),
    ],
    build,
};

struct Files {
    repo: RepoSetting,
    paths: Vec<String>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let named = |map: &Yaml| {
        map.entries()?.iter().map(|it| Ok((it.name.clone(), it.value.text()?))).collect()
    };
    let files: Vec<(String, String)> = settings.need("files", named)?;
    settings.declare(files.iter().map(|(name, path)| {
        Column::new(name, Type::Text, &format!("The text of {path}; null if there is none."))
    }))?;
    settings.declare_keys(Keys::Single);
    if settings.get("private", Yaml::flag)? == Some(true) {
        settings.declare_private();
    }
    Ok(Op::Source(Box::new(Files {
        repo: RepoSetting::read(settings)?,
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

    fn at(&self, commit: Option<Id>, cx: &Cx) -> Result<SourceSnapshot<'static>> {
        let texts =
            commit.map_or(Ok(vec![Value::Null; self.paths.len()]), |it| self.texts(it, cx))?;
        let digest: Digest = Value::list(texts.clone()).digest();
        Ok(SourceSnapshot {
            parts: vec![Part::named("a file of the repository".into(), digest)],
            facts: json!({"commit": commit.map(|it| it.to_string())}),
            read: Box::new(move |pieces: &Pieces<'_>| {
                pieces.piece(digest, |cutter| cutter.push("all".into(), Outcome::Row(texts)))
            }),
        })
    }
}

impl Source for Files {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        let repositories = self.repo.is_set().then(|| self.repo.open(cx)).transpose()?;
        match repositories.as_ref().map_or(&[][..], |it| it.all()) {
            [_, _, ..] => {
                Err(Error::usage("it reads the files of one repository, and there are several")
                    .hint("build this target for each by itself"))
            }
            one => self.at(one.first().and_then(|it| it.head()), cx),
        }
    }

    fn can_read_again(&self) -> bool {
        true
    }

    fn snapshot_again<'a>(&'a self, facts: &Json, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        self.at(facts["commit"].as_str().and_then(parse_id), cx)
    }
}
