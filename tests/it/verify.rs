//! `verify`, as a stranger with only a dataset and a clone runs it.

use std::fs;

use serde_json::json;

use crate::repo::Repo;
use crate::support::{Project, files_in, lines};

/// The builder's project, and the stranger's folder.
fn published() -> (Project, Project, Repo) {
    let (builder, stranger) = (Project::history(), Project::empty());
    builder.run("");
    stranger.write("data.parquet", fs::read(builder.path("out/security-commits.parquet")).unwrap());
    let bundle = builder.path("examples/sample-history/made-up-history.bundle");
    Repo::at(stranger.path("")).git(&["clone", "--quiet", bundle.to_str().unwrap(), "clone"]);
    let clone = Repo::at(stranger.path("clone"));
    (builder, stranger, clone)
}

#[test]
fn a_stranger_gets_the_same_patch_bytes() {
    let (builder, stranger, clone) = published();
    let summary = stranger.ok("verify data.parquet --repo clone --out patches --json").json();
    assert_eq!(
        summary,
        json!({"verified": 11, "hash_mismatch": 0, "missing": 0, "rows": [], "no_patch": 0})
    );
    let patches = files_in(&stranger.path("patches"));
    assert_eq!(patches.len(), 11);
    for (name, bytes) in patches {
        assert_eq!(bytes, clone.patch_by_git(name.file_stem().unwrap().to_str().unwrap()));
    }
    assert!(!stranger.path("cache").exists());
    builder.ok("verify").prints(&["11 verified"]);
}

#[test]
fn each_kind_of_tampering_fails_with_its_cause() {
    let (builder, stranger, _) = published();
    let mut rows = builder.rows("security_commits");
    rows[0]["patch_sha256"] = json!("0".repeat(64));
    (rows[1]["patch_sha256"], rows[1]["change_id"]) = (json!(null), json!(null));
    rows[2]["sha"] = rows[8]["sha"].clone();
    (rows[3]["sha"], rows[3]["patch_commits"]) = (json!("1".repeat(40)), json!(["1".repeat(40)]));
    (rows[4]["patch_sha256"], rows[4]["change_id"]) =
        (rows[5]["patch_sha256"].clone(), rows[5]["change_id"].clone());
    stranger.write("data.jsonl", lines(rows));
    let summary = stranger
        .try_to("verify data.jsonl --repo clone --json --out good")
        .exits(1, &["5 rows did not verify"])
        .json();
    assert_eq!(["verified", "hash_mismatch", "missing"].map(|it| &summary[it]), [6, 4, 1]);
    let causes = [
        "same change, but other patch",
        "other patch bytes",
        "not among",
        "missing-object",
        "a different change",
    ];
    for (row, cause) in summary["rows"].as_array().unwrap().iter().zip(causes) {
        assert!(row["reason"].as_str().unwrap().contains(cause), "{row}");
    }
    stranger.try_to("verify data.jsonl --repo clone --out all --write-mismatches").exits(1, &[]);
    assert_eq!(["good", "all"].map(|it| files_in(&stranger.path(it)).len()), [6, 9]);
}

#[test]
fn a_key_cannot_choose_the_folder() {
    let (builder, stranger, _) = published();
    let row = &builder.rows("security_commits")[0];
    stranger.write("data.jsonl", lines([json!({"id": "../up", "patch_commits": row["patch_commits"], "patch_sha256": row["patch_sha256"]})]));
    stranger.ok("verify data.jsonl --repo clone --out patches");
    assert!(stranger.path("patches/%2E.%2Fup.patch").exists());
    stranger.write("other.jsonl", "{\"id\": 1}\n");
    stranger.try_to("verify other.jsonl --repo clone").exits(2, &["no column `patch_sha256`"]);
}
