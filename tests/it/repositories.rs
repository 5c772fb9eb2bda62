//! Repositories that change, fail or hold what is not yet public.

use std::fs;
use std::io::{Read, Write};

use serde_json::json;

use crate::repo::Repo;
use crate::support::{Project, files_in};

fn project() -> Project {
    let project = Project::empty();
    project.write(
        "pipeline.yaml",
        "params: {repo: {type: path, default: repo}, revs: {type: list}}
nodes:
  commits: {op: git_commits, repo: '{{ params.repo }}', revs: '{{ params.revs }}'}
  head: {op: git_files, repo: '{{ params.repo }}', files: {text: a.c}}
  patches: {op: git_patch, over: commits, repo: '{{ params.repo }}', max_failed: 1}
  data: {op: export, over: commits, formats: [jsonl], columns: {subject: commits.subject, diff: patches.view, head: head.text}}",
    );
    project
}

fn subjects(project: &Project, flags: &str) -> serde_json::Value {
    project.run(flags);
    project.column("data", "subject")
}

fn loose(repo: &Repo, name: &str) -> std::path::PathBuf {
    let id = repo.git(&["rev-parse", name]);
    repo.folder.join(".git/objects").join(&id[..2]).join(&id[2..])
}

#[test]
fn only_a_working_clone_leaves_out_what_it_has_not_pushed() {
    let project = project();
    Repo::new(&project, "origin").write("a.c", "1").commit("Public");
    let outside = Repo::at(project.path(""));
    outside.git(&["clone", "--quiet", "origin", "repo"]);
    let clone = Repo::at(project.path("repo"));
    clone.clock.set(crate::repo::YEAR_2025);
    clone.git(&["switch", "--quiet", "-c", "embargo"]);
    clone.write("b.c", "2").commit("On a branch");
    clone.git(&["switch", "--quiet", "--detach"]);
    clone.write("b.c", "3").commit("Detached");

    project.try_to("run").exits(0, &["left out 2 unpushed commits"]);
    assert_eq!(project.column("data", "subject"), json!(["Public"]));
    project.ok("pin v1");
    assert!(!project.read("pins/v1.json").contains("embargo"));
    assert_eq!(subjects(&project, "--set revs=embargo"), json!(["Public", "On a branch"]));
    outside.git(&["clone", "--quiet", "--mirror", "repo", "mirror.git"]);
    for whole in ["mirror.git".into(), clone.url()] {
        assert_eq!(subjects(&project, &format!("--set repo={whole}")).as_array().unwrap().len(), 3);
    }
    clone.git(&["tag", "wip", "embargo"]);
    project
        .try_to("run")
        .exits(0, &["a tag brings in 1 local commit", "left out 1 unpushed commit"]);
    clone.git(&["remote", "remove", "origin"]);
    assert_eq!(subjects(&project, "").as_array().unwrap().len(), 3);
}

#[test]
fn an_unreadable_commit_fails_the_run_even_in_a_shallow_clone() {
    let project = project();
    let repo = Repo::new(&project, "repo");
    let commits = ["1", "2", "3", "4"].map(|it| repo.write("a.c", it).commit(it));
    fs::remove_file(loose(&repo, &commits[2])).unwrap();
    project.try_to("run").exits(1, &["breaks off", &commits[2]]);
    project.write("repo/.git/shallow", format!("{}\n", commits[1]));
    project.try_to("run").exits(1, &["breaks off", &commits[2]]);
    assert!(!project.path("out").exists());
}

#[test]
fn an_object_that_unpacks_to_other_bytes_is_damaged_and_is_read_again_once_mended() {
    for name in ["HEAD:b.c", "HEAD^{tree}"] {
        let project = project();
        let repo = Repo::new(&project, "repo");
        repo.write("a.c", "a\n").commit("One");
        repo.write("b.c", "sound\n").commit("Two");
        project.run("--cache clean --out sound");
        let (path, mut content) = (loose(&repo, name), Vec::new());
        let original = fs::read(&path).unwrap();
        flate2::read::ZlibDecoder::new(&original[..]).read_to_end(&mut content).unwrap();
        *content.iter_mut().nth_back(2).unwrap() ^= 1;
        let mut packed = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
        packed.write_all(&content).unwrap();
        let replace =
            |bytes: &[u8]| fs::remove_file(&path).and_then(|()| fs::write(&path, bytes)).unwrap();

        replace(&packed.finish().unwrap());
        project.try_to("run patches").exits(0, &["unreadable-object", "another hash"]);
        replace(&original);
        project.run("");
        assert!(files_in(&project.path("out")) == files_in(&project.path("sound")), "{name}");
    }
}

#[test]
fn objects_that_git_repacks_during_a_run_are_found() {
    let project = project();
    let repo = Repo::new(&project, "repo");
    repo.write("a.c", "a\n").commit("One");
    project.write(
        "gc.sh",
        format!("git -C {} gc --quiet; sed 's/.*/{{\"done\": true}}/'", repo.folder.display()),
    );
    project.edit(
        "pipeline.yaml",
        "max_failed: 1}",
        "where: gc.done}\n  gc: {op: command, over: commits, run: [sh, gc.sh], files: [gc.sh]}",
    );
    assert_eq!(project.run("")["patches"]["rows"], 1);
    assert!(!loose(&repo, "HEAD:a.c").exists());
}

#[test]
fn a_refreshed_clone_gives_what_a_new_one_would() {
    let project = project();
    let origin = Repo::new(&project, "origin");
    origin.write("a.c", "old").commit("Start");
    let dropped = origin.write("a.c", "dropped").commit("Dropped");
    let url = format!("--set repo={}", origin.url());
    project.run(&url);
    let changes: [&dyn Fn(); 2] = [
        &|| {
            origin.git(&["switch", "--quiet", "-c", "trunk"]);
            origin.write("a.c", "new").commit("On the new default branch");
        },
        &|| {
            origin.git(&["reset", "--quiet", "--hard", "main~"]);
            origin.git(&["branch", "--quiet", "-D", "main"]);
        },
    ];
    for (change, cache) in changes.iter().zip(["one", "two"]) {
        change();
        project.run(&format!("{url} --refresh"));
        project.run(&format!("{url} --cache {cache} --out {cache}/out"));
        assert!(files_in(&project.path("out")) == files_in(&project.path(cache).join("out")));
    }
    project.try_to(&format!("run {url} --set revs={dropped}")).exits(2, &["names no commit"]);
}

#[test]
fn a_damaged_pack_never_gives_another_patch() {
    let project = project();
    let repo = Repo::new(&project, "repo");
    // Stored without compression, a changed byte still unpacks.
    repo.git(&["config", "core.compression", "0"]);
    repo.write("a.c", "a\n").commit("One");
    repo.write("b.c", "sound\n").commit("Two");
    repo.git(&["repack", "-adq"]);
    let folder = repo.folder.join(".git/objects/pack");
    let is_pack = |name: &std::path::Path| name.extension().is_some_and(|it| it == "pack");
    let (name, mut pack) = files_in(&folder).into_iter().find(|it| is_pack(&it.0)).unwrap();
    let at = pack.windows(5).position(|it| it == b"sound").unwrap();
    pack[at] = b'r';
    let path = folder.join(name);
    fs::remove_file(&path).and_then(|()| fs::write(&path, pack)).unwrap();
    project.try_to("run").exits(0, &["unreadable-object"]);
    assert!(!project.read("out/data.jsonl").contains("round"));
}

#[test]
fn a_broken_branch_fails_the_run() {
    let project = project();
    Repo::new(&project, "repo").write("a.c", "a\n").commit("One");
    project.write("repo/.git/refs/heads/side", "");
    project.try_to("run").exits(1, &["refs/heads/side is damaged"]);
}

#[test]
fn a_damaged_clone_in_the_cache_is_made_again() {
    let project = project();
    let repo = Repo::new(&project, "repo");
    repo.write("a.c", "a\n").commit("One");
    project.ok(&format!("set repo={}", repo.url()));
    project.run("commits");
    let clones = project.path("cache/repositories");
    let is_pack = |name: &std::path::Path| name.extension().is_some_and(|it| it == "pack");
    let (name, mut pack) = files_in(&clones).into_iter().find(|it| is_pack(&it.0)).unwrap();
    *pack.iter_mut().nth_back(22).unwrap() ^= 1;
    let path = clones.join(name);
    fs::remove_file(&path).and_then(|()| fs::write(&path, pack)).unwrap();
    assert_eq!(project.run("")["patches"]["failed"], 0);
}

#[test]
fn a_chain_of_clones_that_borrow_by_relative_paths_is_read_whole() {
    let (project, mut lender) = (project(), "base");
    Repo::new(&project, lender).write("a.c", "base").commit("base");
    for (name, path) in [("forks/middle", "../../../../base"), ("repo", "../../../forks/middle")] {
        Repo::at(project.path("")).git(&["clone", "--quiet", "--shared", lender, name]);
        let clone = Repo::at(project.path(name));
        clone.write(".git/objects/info/alternates", format!("{path}/.git/objects\n"));
        clone.write("a.c", name).commit(name);
        lender = name;
    }
    let nodes = project.run("--set revs=HEAD");
    assert_eq!([&nodes["patches"]["rows"], &nodes["patches"]["failed"]], [3, 0]);
}

#[test]
fn a_list_of_repositories_may_end_its_lines_in_any_way() {
    let project = project();
    ["one", "two"].iter().for_each(|it| _ = Repo::new(&project, it).write("a.c", it).commit(it));
    project.edit("pipeline.yaml", "  head:", "#");
    project.edit("pipeline.yaml", ", head: head.text", "");
    for end in ["\n", "\r\n", "\r"] {
        project.write("all.txt", format!("one{end}{end}two{end}"));
        assert_eq!(project.run("--set repo=all.txt")["commits"]["rows"], 2);
    }
}

#[test]
fn a_repository_that_is_replaced_by_one_with_another_hash_is_read_afresh() {
    let project = Project::empty();
    project.write("pipeline.yaml", "nodes: {commits: {op: git_commits, repo: repo}}");
    for hash in ["sha1", "sha256"] {
        Repo::with_hash(&project, "repo", hash).write("a", "1").commit("Start");
        assert_eq!(project.run("")["commits"]["rows"], 1, "{hash}");
        std::fs::remove_dir_all(project.path("repo")).unwrap();
    }
}
