//! `verify` on this corpus, and on Patchwork's.

use serde_json::{Value, json};

use super::{Corpus, cve, fix, link};
use crate::mock::{Mock, Reply};
use crate::repo::sha256;
use crate::support::{Project, files_in, lines};

fn counts(report: &Value) -> [u64; 3] {
    ["verified", "hash_mismatch", "missing"].map(|it| report[it].as_u64().unwrap())
}

#[test]
fn the_corpus_verifies_with_no_cache_and_each_false_claim_is_caught() {
    let corpus = Corpus::new();
    let (one, other) = (corpus.server("a/one"), corpus.server("a/other"));
    corpus.advise_cve(
        1,
        &[link("a/one", &fix(&one, "first")), link("a/other", &fix(&other, "second"))],
    );
    corpus.run("");
    let row = corpus.row(1);
    std::fs::remove_dir_all(corpus.path("cache")).unwrap();
    corpus.ok("verify").prints(&["1 verified"]);
    corpus.ok("verify out/cve-fixes.jsonl.gz --out patches").prints(&["1 verified"]);
    assert_eq!(sha256(corpus.read("patches/CVE-2099-0001.patch")), row["patch_sha256"]);

    let mut forged = row.clone();
    (forged["sha"], forged["diff"]) = (json!("1".repeat(40)), json!("another diff"));
    corpus.write("forged.jsonl", lines([forged]));
    corpus.try_to("verify forged.jsonl").exits(1, &[]).prints(&["another `diff`"]);

    let edits = [
        ("/patch_commits/0/bytes_kept", json!(row["patch_commits"][0]["bytes_kept"].to_string())),
        ("/patch_commits/1/position", json!("10")),
        ("/patch_sha256", json!(sha256("other"))),
        ("/patch_commits/1/collected_sha256", json!(sha256("other"))),
        ("/fix_sha", json!("1".repeat(40))),
        ("/patch_commits/1/repo_url", json!("ext::sh -c x")),
        ("/patch_commits/1/repo_url", json!("https://elsewhere.invalid/a/other")),
        ("/patch_commits/1/sha", json!("1".repeat(40))),
    ];
    corpus.write(
        "edited.jsonl",
        lines(edits.into_iter().zip(0..).map(|((place, value), number)| {
            let mut row = row.clone();
            (*row.pointer_mut(place).unwrap(), row["cve"]) = (value, cve(number).into());
            row
        })),
    );
    let report = corpus
        .try_to("verify edited.jsonl --json --out some")
        .exits(1, &[])
        .prints(&["--host elsewhere.invalid", "commit-gone"])
        .json();
    assert_eq!((counts(&report), files_in(&corpus.path("some")).len()), ([2, 4, 2], 2));
    corpus.try_to("verify edited.jsonl --out all --write-mismatches").exits(1, &[]);
    assert_eq!(files_in(&corpus.path("all")).len(), 4);
}

#[test]
fn patchworks_rows_are_checked_against_githubs_pages() {
    let page = |sha: &str| format!("From {sha} Mon Sep 17 00:00:00 2001\n\ndiff --git a/a b/a\n");
    let github = Mock::new(move |call| {
        match call.path.trim_end_matches(".patch").split('/').collect::<Vec<_>>()[1..] {
            _ if call.number == 0 => Reply::new(403, "").header("retry-after", "1"),
            ["a", "old", "commit", sha] => {
                Reply::new(301, "").header("location", &format!("/a/b/commit/{sha}.patch"))
            }
            ["a", "b", "commit", sha] => Reply::new(200, page(sha)),
            _ => Reply::new(404, ""),
        }
    });
    let mut project = Project::empty();
    project.variables.push(("GITHUB_SERVER_URL".into(), github.url.clone()));
    let commit = |position: &str, sha: &str, max_bytes: &str| json!({"position": position, "owner": "a", "repo": "b", "sha": sha, "max_bytes": max_bytes});
    let mut unfetched = commit("2", "3333333", "9");
    unfetched["included"] = "false".into();
    let first_release = |number, repo: &str, hash| json!({"cve": cve(number), "repo_owner": "a", "repo_name": repo, "fix_sha": "1111111", "patch_sha256": hash});
    project.write("patchwork.jsonl", lines([
        json!({
            "cve": cve(1), "patch_format": "github-commit-dot-patch-v1", "patch_joiner": "LF", "fix_sha": "1111111",
            "patch_commits": [commit("1", "2222222", "512000"), commit("0", "1111111", "20"), unfetched],
            "patch_sha256": sha256(format!("{}\n{}", &page("1111111")[..20], page("2222222"))),
        }),
        first_release(2, "old", sha256(page("1111111"))),
        first_release(3, "b", sha256("drifted")),
        first_release(4, "deleted", sha256("")),
    ]));
    let ran = project
        .try_to("verify patchwork.jsonl --json --out patches")
        .exits(1, &["can drift"])
        .prints(&["HTTP 404"]);
    assert_eq!((counts(&ran.json()), files_in(&project.path("patches")).len()), ([2, 1, 1], 2));
    let calls = github.take();
    assert!(
        (calls[1].at - calls[0].at).as_millis() >= 1000 && calls.iter().all(|it| it.in_flight == 1)
    );

    project.try_to("verify patchwork.jsonl --out patches --write-mismatches").exits(1, &[]);
    assert_eq!(
        (github.take().len(), project.read("patches/CVE-2099-0003.patch")),
        (2, page("1111111"))
    );
    assert_eq!(
        counts(&project.try_to("verify patchwork.jsonl --json --offline").json()),
        [0, 0, 4]
    );
    assert!(github.take().is_empty());
}
