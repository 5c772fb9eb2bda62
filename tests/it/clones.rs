//! Repositories as users have them.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::repo::{Repo, patch_project};
use crate::support::{Project, Ran, executed, files_in};

fn origin(project: &Project, commits: usize) -> Repo {
    let repo = Repo::new(project, "repo");
    repo.git(&["config", "uploadpack.allowFilter", "true"]);
    repo.import(0..commits);
    repo
}

fn clone(project: &Project, origin: &Repo, options: &[&str]) -> Repo {
    Repo::at(project.path("")).git(
        &[&["clone", "--quiet", "--no-checkout"], options, &[&origin.url(), "clone"]].concat(),
    );
    Repo::at(project.path("clone"))
}

#[test]
fn history_is_branches_and_tags_and_revs_narrows_it() {
    let project = patch_project();
    let repo = Repo::new(&project, "repo");
    repo.commit("root");
    repo.git(&["tag", "v1"]);
    for name in
        ["refs/heads/release/1", "refs/tags/loose", "refs/pull/1/head", "refs/remotes/gone/main"]
    {
        let commit = repo.git(&["commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", name]);
        repo.git(&["update-ref", name, &commit]);
    }
    repo.commit("tip");
    let subjects = |arguments: &str| {
        project.run(arguments);
        let mut subjects: Vec<String> =
            serde_json::from_value(project.column("commits", "subject")).unwrap();
        subjects.sort();
        subjects
    };
    let all = ["refs/heads/release/1", "refs/tags/loose", "root", "tip"];
    assert_eq!(subjects(""), all);
    assert_eq!(subjects("--set revs=main"), ["root", "tip"]);
    assert_eq!(subjects("--set revs=v1..main,release/*"), ["refs/heads/release/1", "tip"]);
    clone(&project, &repo, &[]);
    assert_eq!(subjects("--set repo=clone"), all);
    for bad in ["mian", "--output=x", "main:"] {
        project.try_to(&format!("run --set revs={bad}")).exits(2, &["names no commit"]);
    }
}

#[test]
fn a_path_a_url_and_a_bundle_give_the_same_rows() {
    let project = patch_project();
    let repo = origin(&project, 5);
    repo.git(&["bundle", "create", "--quiet", "../repo.bundle", "--all"]);
    repo.git(&["worktree", "add", "--quiet", "../linked/repo"]);
    let before = files_in(&repo.folder);
    project.run("");
    let expected = (project.rows("commits"), project.rows("patches"));
    assert_eq!(expected.0[0]["repo"], "repo");
    for place in [&repo.url(), "repo.bundle", "repo/.git", "linked/repo/"] {
        fs::remove_dir_all(project.path("cache")).unwrap();
        project.run(&format!("--set repo={place}"));
        assert_eq!((project.rows("commits"), project.rows("patches")), expected, "{place}");
    }
    assert!(files_in(&repo.folder) == before);
}

#[test]
fn a_url_is_fetched_once_and_then_on_refresh() {
    let project = patch_project();
    let repo = origin(&project, 3);
    let set = format!("--set repo={}", repo.url());
    project.try_to(&format!("run --offline {set}")).exits(3, &["is not in the cache"]);
    project.run(&set);
    repo.commit("new");
    assert_eq!(project.run(&set)["commits"]["rows"], 3);
    for (name, bytes) in files_in(&project.path("cache")) {
        let bytes = zstd::decode_all(&*bytes).unwrap_or(bytes);
        assert!(!String::from_utf8_lossy(&bytes).contains("file:"), "{name:?} holds the URL");
    }
    assert_eq!(project.run(&format!("{set} --refresh"))["commits"]["rows"], 4);
}

#[test]
fn what_is_no_repository_is_refused() {
    let project = patch_project();
    origin(&project, 1);
    project.write("file.dat", "text");
    project.try_to("run --set repo=file.dat").exits(1, &["as a git bundle"]);
    project.try_to("run --set repo=absent").exits(2, &["no repository at absent"]);
    project.try_to("run --set repo=repo/src").exits(2, &["top folder of a clone"]);
    Repo::at(project.path("repo")).git(&["bundle", "create", "--quiet", "../bundle.txt", "--all"]);
    assert_eq!(project.run("--set repo=bundle.txt")["commits"]["rows"], 1);
    Repo::new(&project, "unborn");
    project.try_to("run --set repo=unborn").exits(0, &["has no commits"]);
    assert_eq!(project.run("--set repo=")["commits"]["rows"], 0);
}

#[test]
fn a_shallow_clone_warns_and_mends_when_deepened() {
    let project = patch_project();
    let shallow = clone(&project, &origin(&project, 6), &["--depth=2"]);
    project.try_to("run --set repo=clone").exits(0, &["shallow clone", "git fetch --unshallow"]);
    assert_eq!(project.rows("patches").len(), 1);
    project.ok("show patches --status failed").prints(&["shallow-boundary"]);
    assert_eq!(executed(&project.run("--set repo=clone")), json!({}));
    shallow.git(&["fetch", "--quiet", "--unshallow"]);
    assert_eq!(project.run("--set repo=clone")["patches"]["rows"], 6);
}

#[test]
fn a_missing_object_is_a_status_until_it_appears() {
    let project = patch_project();
    let repo = Repo::new(&project, "repo");
    repo.write("a", "first\n").commit("first");
    repo.write("b", "second\n").commit("second");
    let blob = repo.git(&["rev-parse", "HEAD:b"]);
    fs::remove_file(repo.folder.join(format!(".git/objects/{}/{}", &blob[..2], &blob[2..])))
        .unwrap();
    project.try_to("run").exits(0, &["1 of 2 rows failed", "missing-object", &blob]);
    assert_eq!(executed(&project.run("")), json!({}));
    repo.git(&["hash-object", "-w", "b"]);
    assert_eq!(project.run("")["patches"]["rows"], 2);
}

#[test]
fn a_partial_clone_is_completed_in_bulk_in_the_cache() {
    for (filter, fetches) in [("--filter=blob:none", 1), ("--filter=tree:0", 2)] {
        let project = patch_project();
        let repo = origin(&project, 40);
        project.run("--cache whole");
        let expected = project.rows("patches --cache whole");
        let partial = clone(&project, &repo, &[filter]);
        let before = files_in(&partial.folder);
        assert_eq!(project.run("--set repo=clone --offline")["patches"]["failed"], 40);

        fs::rename(&repo.folder, project.path("away")).unwrap();
        project
            .try_to("run --set repo=clone")
            .exits(3, &["cannot fetch what the partial clone lacks"]);
        fs::rename(project.path("away"), &repo.folder).unwrap();
        project
            .command("run --set repo=clone")
            .env("GIT_TRACE", project.path("trace"))
            .output()
            .unwrap();
        assert_eq!(project.rows("patches"), expected);
        assert_eq!(project.read("trace").matches("built-in: git fetch").count(), fetches);
        assert!(files_in(&partial.folder) == before);
    }
}

#[test]
fn an_object_that_the_server_lacks_fails_only_its_row() {
    let project = patch_project();
    let repo = Repo::new(&project, "repo");
    repo.git(&["config", "uploadpack.allowFilter", "true"]);
    (0..6).for_each(|at| _ = repo.write(at.to_string(), format!("{at}\n")).commit("add"));
    clone(&project, &repo, &["--filter=blob:none"]);
    repo.git(&["reset", "--quiet", "--hard", "HEAD~1"]);
    repo.git(&["reflog", "expire", "--expire=now", "--all"]);
    repo.git(&["prune"]);
    let patches = &project.run("--set repo=clone")["patches"];
    assert_eq!((&patches["rows"], &patches["failed"]), (&json!(5), &json!(1)));
}

#[test]
fn git_never_prompts_and_a_password_is_not_shown() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let reply = "HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"r\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
            stream.write_all(reply.as_bytes()).ok();
        }
    });
    let project = patch_project();
    project.write("ask", format!("#!/bin/sh\ntouch {}\n", project.path("asked").display()));
    fs::set_permissions(project.path("ask"), fs::Permissions::from_mode(0o755)).unwrap();
    for user in ["", "me:dummy-password@"] {
        let mut run = project.command(&format!("run --set repo=http://{user}{address}/a/b"));
        let ran = Ran::from(run.env("GIT_ASKPASS", project.path("ask")).output().unwrap())
            .exits(1, &["credential helper"]);
        assert!(!ran.stderr.contains("dummy-password") && !project.path("asked").exists());
    }
}
