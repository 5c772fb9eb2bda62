//! One dataset from several repositories.

use serde_json::{Value, json};

use crate::repo::Repo;
use crate::support::{Project, files_in};

const SHARED_SUBJECT: &str = "Sanitise the avatar widget, closes #41";

/// `wiki`, its fork `wiki-fork` with one more fix, and the unrelated `shop`.
fn three_repositories() -> Project {
    let project = Project::history();
    let (wiki, shop) = (Repo::new(&project, "wiki"), Repo::new(&project, "shop"));
    wiki.import(0..30);
    let body = "This fixes an XSS vulnerability, CVE-2099-0002.";
    wiki.write("src/avatar.py", "escape(name)\n").commit(&format!("{SHARED_SUBJECT}\n\n{body}"));
    wiki.git(&["clone", "--quiet", ".", "../wiki-fork"]);
    let fork = Repo::at(project.path("wiki-fork"));
    fork.git(&["remote", "remove", "origin"]);
    fork.write("src/cart.py", "quote(term)\n").commit("Fix SQL injection in search");
    shop.import(100..120);
    (0..40)
        .for_each(|at| _ = shop.write(format!("lib/{at}.rb"), "x\n").commit(&format!("Add m{at}")));
    shop.write("lib/avatar.rb", "resize(image)\n").commit(SHARED_SUBJECT);
    project
}

fn distinct(project: &Project, node: &str, columns: &[&str]) -> Value {
    let cells = |row: &Value| {
        columns.iter().map(|it| row[it].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    json!(project.rows(node).iter().map(cells).collect::<std::collections::BTreeSet<_>>())
}

#[test]
fn forks_share_their_commits_and_projects_share_nothing() {
    let project = three_repositories();
    let nodes = project.run("--set repo=wiki,wiki-fork,shop");
    assert_eq!(nodes["commits"]["rows"], 31 + 1 + 61);
    let owners = json!(["shop shop", "wiki wiki", "wiki-fork wiki"]);
    assert_eq!(distinct(&project, "commits", &["repo", "project"]), owners);

    // The same subject and issue number pass no flag to another project.
    let count = |node, repo| project.rows(node).iter().filter(|it| it["repo"] == repo).count();
    assert_eq!(["wiki", "wiki-fork", "shop"].map(|it| count("security_commits", it)), [4, 1, 2]);
    assert_eq!(count("negatives", "shop"), 2);
    assert_eq!(distinct(&project, "projects", &["language"]), json!(["Python", "Ruby"]));
    project.ok("verify").prints(&["7"]);
    project.ok("verify --repo shop,wiki-fork");
    project.try_to("verify --repo wiki").exits(1, &[]);

    let built = files_in(&project.path("out"));
    project.write(
        "lists/Repos.TXT",
        "\u{feff}# Ours\r\n../wiki\r\n\r\n ../wiki-fork \r\n../shop\r\n../wiki/\r\n",
    );
    project.run("--cache other --set repo=lists/Repos.TXT");
    assert!(files_in(&project.path("out")) == built);

    project.ok("pin all");
    project.ok("verify --pin all --repo shop,wiki,wiki-fork");
    project.run("release functions --set repo=wiki,wiki-fork,shop");
    assert!(project.read("out/release/README.md").contains("Security fixes in 2 projects"));
}

#[test]
fn a_repository_that_is_added_to_the_list_is_the_only_one_read() {
    let project = three_repositories();
    project.run("--set repo=wiki");
    let nodes = project.run("--set repo=wiki,shop");
    assert_eq!(["commits", "changes", "triage"].map(|it| &nodes[it]["rows_run"]), [61; 3]);
}

#[test]
fn a_split_by_project_keeps_forks_together() {
    let project = three_repositories();
    let sides = |settings: &str| {
        project.run(&format!("--set repo=wiki,wiki-fork,shop {settings}"));
        distinct(&project, "security_commits", &["repo", "split"])
    };
    assert_eq!(sides(""), json!(["shop train", "wiki train", "wiki-fork train"]));
    assert_eq!(
        sides("--set eval_projects=Wiki-Fork"),
        json!(["shop train", "wiki eval", "wiki-fork eval"])
    );
    assert_eq!(
        distinct(&project, "negatives", &["repo", "split"]),
        json!(["shop train", "wiki eval"])
    );
    assert_eq!(sides("--set eval_share=1"), json!(["shop eval", "wiki eval", "wiki-fork eval"]));
    project
        .try_to("run --set repo=wiki,shop --set eval_projects=shop,wikki")
        .exits(1, &["`wikki` is to be eval", "did you mean `wiki`"]);
    for target in ["security_commits", "negatives", "functions", "release"] {
        let run = format!("run {target} --set repo=wiki,shop --set eval_share=1");
        project.try_to(&run).exits(0, &["on one side"]);
    }
}

#[test]
fn a_list_may_name_its_repositories_by_a_host_with_no_user() {
    let project = three_repositories();
    let folder = project.path("");
    project
        .write(".gitconfig", format!("[url \"file://{}\"]\ninsteadOf = ours:\n", folder.display()));
    assert_eq!(project.run("commits --set repo=ours:wiki,ours:shop")["commits"]["rows"], 31 + 61);
}

#[test]
fn a_comma_and_a_colon_in_a_url_do_not_make_a_list() {
    let project = Project::history();
    Repo::new(&project, "wiki,10:30").import(0..30);
    let run = format!("commits --set repo=file://{}", project.path("wiki,10:30").display());
    assert_eq!(project.run(&run)["commits"]["rows"], 30);
}

#[test]
fn a_project_is_named_with_or_without_its_owner() {
    let project = three_repositories();
    Repo::at(project.path("shop")).git(&[
        "remote",
        "add",
        "origin",
        "https://made-up.invalid/acme/shop",
    ]);
    for name in ["shop", "ACME/shop"] {
        project.run(&format!("--set repo=wiki,shop --set eval_projects={name}"));
        let sides = distinct(&project, "security_commits", &["repo", "split"]);
        assert_eq!(sides, json!(["acme/shop eval", "wiki train"]));
    }
}

#[test]
fn a_repository_that_merged_two_projects_makes_them_one() {
    let project = three_repositories();
    let fork = Repo::at(project.path("wiki-fork"));
    fork.git(&["fetch", "--quiet", "../shop"]);
    fork.git(&[
        "merge",
        "--quiet",
        "--strategy=ours",
        "--allow-unrelated-histories",
        "-m",
        "Join",
        "FETCH_HEAD",
    ]);
    project.run("commits --set repo=wiki,shop,wiki-fork");
    assert_eq!(distinct(&project, "commits", &["project"]), json!(["wiki"]));
}

#[test]
fn a_shallow_clone_is_not_taken_for_a_whole_one() {
    let project = three_repositories();
    let wiki = Repo::at(project.path("wiki"));
    let url = format!("file://{}", project.path("wiki").display());
    wiki.git(&["clone", "--quiet", "--depth=5", &url, "../cut/wiki"]);
    Repo::at(project.path("cut/wiki")).git(&["remote", "remove", "origin"]);
    for (repo, rows) in [("wiki", 31), ("cut/wiki", 5), ("cut/wiki,wiki", 31)] {
        assert_eq!(project.run(&format!("--set repo={repo}"))["commits"]["rows"], rows);
    }
    project.ok("pin both");
    project.ok("verify --pin both --repo cut/wiki,wiki");
    project.try_to("verify --pin both --repo wiki").exits(1, &["read from a shallow clone"]);
}

#[test]
fn a_change_that_two_projects_have_is_on_one_side_only() {
    let project = Project::history();
    for (name, start) in [("first", 0), ("second", 50)] {
        let repo = Repo::new(&project, name);
        repo.import(start + 1..start + 5);
        repo.write("src/zip.py", "check(path)\n").commit(&format!("Fix CVE-2099-0003 in {name}"));
    }
    project.run("--set repo=first,second --set eval_projects=second");
    assert_eq!(
        distinct(&project, "security_commits", &["repo", "split"]),
        json!(["first train", "second excluded"])
    );
}

#[test]
fn a_bad_list_is_refused_by_name() {
    let project = three_repositories();
    project.write("none.txt", "# Nothing yet\n");
    project.try_to("run --set repo=none.txt").exits(2, &["list of repositories is empty"]);
    project.try_to("run --set eval_share=20").exits(2, &["from 0 to 1", "`eval_share`"]);
    project.try_to("run --set repo=wiki,shoop").exits(2, &["no repository at", "shoop"]);
    project.try_to("run --set repo=wiki,shop --set repo_name=x").exits(2, &["for one repository"]);
}
