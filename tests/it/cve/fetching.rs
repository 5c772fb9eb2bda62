//! Getting the linked commits.

use serde_json::{Value, json};

use super::{Corpus, assert_has, cve, fix, link};
use crate::mock::{Mock, Reply};
use crate::repo::sha256;
use crate::support::{executed, files_in};

#[test]
fn a_patch_follows_the_recipe_across_repositories_and_short_ids() {
    let corpus = Corpus::new();
    let (one, other) = (corpus.server("a/one"), corpus.server("a/other"));
    other.clock.set(other.clock.get() + 100_000);
    let (first, second) = (fix(&one, "first"), fix(&other, "second"));
    other.git(&["update-ref", "refs/pull/1/head", &second]);
    other.git(&["reset", "--hard", "HEAD~"]);
    one.write("large.txt", "é, a line\n".repeat(60_000));
    let large = one.commit("Add a large file");
    corpus.advise_cve(
        1,
        &[
            format!("https://github.com/a/other/pull/1/commits/{}", &second[..8]),
            link("a/one", &first[..7]),
        ],
    );
    corpus.advise_cve(2, &[link("a/one", &large)]);
    corpus.run("");

    let parts = [one.patch_by_git(&first), other.patch_by_git(&second)];
    let row = corpus.row(1);
    assert_has(
        &row,
        json!({
            "patch_sha256": sha256(parts.join(&b'\n')), "patch_bytes": parts[0].len() + 1 + parts[1].len(), "n_commits": 2,
            "repo_owner": "a", "repo_name": "one", "fix_sha": first, "patch_complete": true, "patch_partial_fetch": false, "patch_joiner": "LF",
        }),
    );
    assert_has(
        &row["patch_commits"][1],
        json!({
            "position": 1, "repo_url": "https://github.com/a/other", "sha": second, "record": "TEST-1",
            "bytes_kept": parts[1].len(), "collected_sha256": sha256(&parts[1]),
        }),
    );
    assert_has(
        &corpus.row(2),
        json!({"patch_bytes": 512_000, "patch_truncated": true, "patch_complete": false}),
    );
    assert!((31_990..=32_000).contains(&corpus.rows("fixes")[1]["view"].as_str().unwrap().len()));
}

#[test]
fn only_the_needed_objects_are_fetched_and_only_once() {
    let corpus = Corpus::new();
    let repo = corpus.server("a/b");
    let mut random = fastrand::Rng::with_seed(1);
    repo.write(
        "unrelated.bin",
        std::iter::repeat_with(|| random.u8(..)).take(300_000).collect::<Vec<u8>>(),
    );
    repo.commit("Add much");
    corpus.advise_cve(1, &[link("a/b", &fix(&repo, "one")[..9])]);
    corpus.run("");
    assert!(files_in(&corpus.path("cache/commits")).values().map(Vec::len).sum::<usize>() < 20_000);

    std::fs::remove_dir_all(corpus.path("servers")).unwrap();
    assert_eq!(executed(&corpus.run("--refresh")), json!({}));
    corpus.edit("phases/read.yaml", "view_bytes: 32000", "view_bytes: 100");
    assert_eq!(corpus.run("")["fixes"]["rows"], 1);
}

#[test]
fn backports_are_folded_before_commits_are_counted() {
    let corpus = Corpus::new();
    let repo = corpus.server("a/b");
    let (start, original) = (repo.git(&["rev-parse", "HEAD"]), fix(&repo, "one"));
    let guard = std::fs::read_to_string(repo.folder.join("one.py")).unwrap();
    let mut commits = vec![original.clone()];
    for (file, content, message) in [
        ("old/one.py", guard.replace(", ", ","), "Something else".into()),
        (
            "one.py",
            "quite_another_way()\n".into(),
            format!("Port it\n\n(cherry picked from commit {original})"),
        ),
        ("one.py", guard.replace("one_0", "old_0"), "[1.2] Guard one (#45)".into()),
    ] {
        repo.git(&["checkout", "--quiet", "-B", &format!("b{}", commits.len()), &start]);
        repo.write(file, content);
        commits.push(repo.commit(&message));
    }
    commits.extend(["two", "three", "four"].map(|name| fix(&repo, name)));
    let links: Vec<String> = commits.iter().rev().map(|it| link("a/b", it)).collect();
    corpus.advise_cve(1, &links[1..]);
    corpus.advise_cve(2, &links);
    corpus.run("");
    assert_has(&corpus.row(1), json!({"n_commits": 3, "fix_sha": original}));
    assert_eq!(corpus.left_out(), json!({cve(2): "too many commits"}));
    corpus.ok(&format!("why --all {}", cve(2))).prints(&["at fixes, dropped: too many commits"]);
}

#[test]
fn what_cannot_be_had_is_a_counted_status_that_stops_nothing() {
    let corpus = Corpus::new();
    let repo = corpus.server("a/b");
    let [good, also_good, damaged] = ["one", "two", "three"].map(|name| fix(&repo, name));
    let empty = repo.commit("Change nothing");
    let blob = repo.git(&["rev-parse", "HEAD:three.py"]);
    std::fs::remove_file(repo.folder.join(format!(".git/objects/{}/{}", &blob[..2], &blob[2..])))
        .unwrap();
    let server = Mock::new(|call| match call.path.split('/').nth(1).unwrap() {
        "private" => Reply::new(401, "").header("www-authenticate", "Basic realm=\"x\""),
        "deleted" => Reply::new(404, ""),
        _ => Reply::new(200, "").after(60_000),
    });
    corpus.route("https://github.com/web/", &format!("{}/", server.url));
    corpus.edit("phases/read.yaml", "view_bytes:", "timeout: 1\n    view_bytes:");
    let gone = "1".repeat(40);
    let cases = [
        (vec![link("a/b", &good)], None),
        (vec![link("a/renamed", &also_good), link("a/b", &also_good)], None),
        (
            vec![link("a/b", &good), format!("https://packages.invalid/a/b/commit/{gone}")],
            Some("host not allowed"),
        ),
        (vec![link("a/b", &good), link("a/b", &gone)], Some("commit-gone")),
        (vec![link("a/b", &empty)], Some("empty patch")),
        (vec![link("a/b", "1234567")], Some("commit-gone")),
        (vec![link("a/b", &repo.git(&["rev-parse", "HEAD^{tree}"]))], Some("commit-gone")),
        (vec![link("a/b", &damaged)], Some("missing-object")),
        (vec![link("a/nothing", &gone)], Some("repository-gone")),
        (vec![link("web/deleted", &gone)], Some("repository-gone")),
        (vec![link("web/private", &gone)], Some("needs-password")),
        (vec![link("web/silent", &gone)], Some("unreachable")),
        (vec![format!("https://github.com.invalid/a/b/commit/{good}")], Some("host not allowed")),
    ];
    cases.iter().zip(0..).for_each(|((links, _), number)| corpus.advise_cve(number, links));
    let expected: Value = cases
        .iter()
        .zip(0..)
        .filter_map(|((_, reason), number)| Some((cve(number), (*reason)?)))
        .collect();
    let fixes = corpus.run("")["fixes"].take();
    assert_eq!(corpus.left_out(), expected);
    assert_eq!([&fixes["rows"], &fixes["failed"], &fixes["filtered"]["commit-gone"]], [2, 1, 3]);
    corpus
        .ok(&format!("why --all {}", cve(3)))
        .prints(&[&format!("commit-gone: {gone} of https://github.com/a/b")]);
    assert_eq!(corpus.row(1)["repo_name"], "b");

    server.take();
    corpus.advise_cve(20, &[link("a/b", &good)]);
    corpus.run("");
    assert!(!server.take().is_empty(), "each run looks again");
    let left_out = corpus.left_out();
    corpus.advise_cve(21, &[link("a/b", &good)]);
    corpus.run("--offline");
    assert!(server.take().is_empty() && corpus.left_out() == left_out);
    corpus.server("a/nothing").git(&[
        "pull",
        "--quiet",
        "--allow-unrelated-histories",
        "--no-rebase",
        "-Xours",
        &repo.url(),
        &good,
    ]);
    corpus.advise_cve(8, &[link("a/nothing", &good)]);
    server.script(|_| Reply::new(404, ""));
    corpus.run("");
    assert_eq!(
        [&corpus.left_out()[cve(8)], &corpus.left_out()[cve(11)]],
        [&Value::Null, &json!("repository-gone")]
    );
}

#[test]
fn the_user_can_allow_a_host_or_give_clones_and_offline_fetches_nothing() {
    let corpus = Corpus::new();
    let repo = crate::repo::Repo::new(&corpus, "clones/git.invalid/a/b");
    corpus.advise_cve(1, &[format!("http://git.invalid/a/b/-/commit/{}", fix(&repo, "one"))]);
    let server = Mock::new(|_| Reply::new(404, ""));
    corpus.route("https://git.invalid/", &format!("{}/", server.url));
    corpus.run("");
    corpus
        .try_to("run --offline --set hosts=*.invalid")
        .exits(3, &["--offline", "https://git.invalid/a/b"]);
    assert_eq!(
        corpus.run("--offline --set hosts=git.invalid --set clones=clones")["cve_fixes"]["rows"],
        1
    );
    assert_eq!(server.connections(), 0);

    let clones = "--set hosts=git.invalid --set clones=clones --cache other";
    assert_eq!(corpus.run(&clones.replace("=clones", "="))["cve_fixes"]["rows"], 0);
    assert_eq!(corpus.run(clones)["cve_fixes"]["rows"], 1);
}

#[test]
fn a_run_that_can_fetch_nothing_publishes_nothing() {
    let corpus = Corpus::new();
    (0..20).for_each(|number| {
        corpus.advise_cve(number, &[link("a/nothing", &format!("{number:040}"))])
    });
    corpus.try_to("run").exits(1, &["some fix can be fetched", "run again"]);
}

#[test]
fn a_merge_that_adds_more_is_not_folded_into_its_first_commit() {
    let corpus = Corpus::new();
    let repo = corpus.server("a/b");
    repo.git(&["checkout", "--quiet", "-b", "topic"]);
    let helper = fix(&repo, "helper");
    repo.write("use.py", "require_the_helper(user)\n").commit("Use it");
    repo.git(&["checkout", "--quiet", "main"]);
    let merge = repo.merge("topic", "Merge topic");
    corpus.advise_cve(1, &[link("a/b", &helper), link("a/b", &merge)]);
    corpus.run("");
    assert_has(&corpus.row(1), json!({"n_commits": 1, "fix_sha": merge}));
}

#[test]
fn a_server_that_gives_only_whole_branches_still_gives_the_commit() {
    let corpus = Corpus::new();
    let repo = corpus.server("a/b");
    let commit = fix(&repo, "one");
    fix(&repo, "later");
    repo.git(&["update-server-info"]);
    let folder = repo.folder.join(".git");
    let server = Mock::new(move |call| {
        std::fs::read(folder.join(&call.path.split('?').next().unwrap()[3..]))
            .map_or(Reply::new(404, ""), Reply::bytes)
    });
    corpus.route("https://github.com/a/", &format!("{}/", server.url));
    corpus.advise_cve(1, &[link("a/b", &commit)]);
    corpus.run("");
    assert_eq!(corpus.row(1)["patch_sha256"], sha256(repo.patch_by_git(&commit)));
}

#[test]
fn cves_with_one_commit_or_diff_or_nearly_are_one_group() {
    let corpus = Corpus::new();
    let (repo, fork) = (corpus.server("a/b"), corpus.server("a/fork"));
    let commit = fix(&repo, "one");
    corpus.advise_cve(3, &[link("a/b", &commit)]);
    corpus.advise_cve(1, &[link("a/b", &commit), link("a/b", &fix(&repo, "two"))]);
    corpus.advise_cve(2, &[link("a/fork", &fix(&fork, "two"))]);
    for number in 10..40 {
        let shared: String =
            (0..9).map(|line| format!("shared_line_{line}(value, limit)\n")).collect();
        repo.write(
            format!("near{number}.py"),
            format!("{shared}own_line_{number}(value, limit)\n"),
        );
        corpus.advise_cve(number, &[link("a/b", &repo.commit("Near"))]);
    }
    corpus.run("");
    assert_has(&corpus.row(39), json!({"dup_group": cve(10), "dup_group_size": 30}));
    let sides = corpus.column("cve_fixes", "split");
    for number in 1..=3 {
        assert_has(
            &corpus.row(number),
            json!({"dup_group": cve(1), "dup_group_size": 3, "split": corpus.row(1)["split"]}),
        );
    }

    // A copy whose id sorts first renames its group, and moves no row.
    corpus.advise_cve(0, &[link("a/b", &commit)]);
    corpus.run("");
    assert_eq!(
        corpus.column("cve_fixes", "split").as_array().unwrap()[1..],
        sides.as_array().unwrap()[..]
    );

    corpus.edit("phases/split.yaml", "    group: groups.group\n", "");
    (10..40).for_each(|number| corpus.advise_cve(number, &[link("a/b", &commit)]));
    corpus.try_to("run").exits(1, &["shared: "]);
}

#[test]
fn an_outage_thins_one_run_and_is_counted_and_throttling_stops_it() {
    let corpus = Corpus::new();
    let (steady, flaky) = (corpus.server("a/steady"), corpus.server("b/flaky"));
    corpus.advise_cve(1, &[link("a/steady", &fix(&steady, "one"))]);
    corpus.advise_cve(2, &[link("b/flaky", &fix(&flaky, "two"))]);
    corpus.run("");
    corpus.advise_cve(3, &[link("b/flaky", &fix(&flaky, "three"))]);
    let (routes, server) = (corpus.read(".gitconfig"), Mock::new(|_| Reply::new(400, "")));
    corpus.route("https://github.com/b/", &format!("{}/", server.url));
    let said = corpus.ok("run").stderr;
    assert!(
        said.lines().last().unwrap().starts_with("fixes: 1 of 3 rows failed, such as: unreachable"),
        "{said}"
    );
    assert_eq!(corpus.column("cve_fixes", "cve"), json!([cve(1), cve(2)]));

    server.script(|_| Reply::new(429, ""));
    corpus.try_to("run").exits(3, &["throttling"]);
    corpus.write(".gitconfig", routes);
    assert_eq!(corpus.run("")["cve_fixes"]["rows"], 3);
}

#[test]
fn clones_may_hold_only_some_of_the_repositories() {
    let corpus = Corpus::new();
    let repo = crate::repo::Repo::new(&corpus, "clones/github.com/a/here");
    let sha = fix(&repo, "here");
    corpus.advise_cve(0, &[link("a/here", &sha)]);
    let late = crate::repo::Repo::new(&corpus, "late");
    corpus.advise_cve(15, &[link("a/late", &fix(&late, "late"))]);
    for number in 1..15 {
        let links = [link(&format!("a/far{number}"), &format!("{number:040}"))];
        corpus.advise_cve(number, &links);
    }
    // A port that was just closed stands for a network that is down.
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    corpus.write(".gitconfig", format!("[url \"http://{closed}/\"]\ninsteadOf = https://\n"));
    for flag in ["--offline", "--cache other"] {
        let nodes = corpus.run(&format!("{flag} --set clones=clones"));
        assert_eq!([&nodes["cve_fixes"]["rows"], &nodes["left_out"]["rows"]], [1, 15]);
    }
    std::fs::rename(corpus.path("late"), corpus.path("clones/github.com/a/late")).unwrap();
    assert_eq!(corpus.run("--offline --set clones=clones")["cve_fixes"]["rows"], 2);
}
