//! `verify`, as a stranger with only a dataset and a clone runs it.

use std::fs;

use serde_json::json;

use crate::repo::Repo;
use crate::support::{Project, assert_has, files_in, lines};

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
    assert_has(
        &summary,
        json!({"verified": 11, "hash_mismatch": 0, "column_mismatch": 0, "missing": 0, "rows": [], "no_patch": 0}),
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

#[test]
fn each_column_that_git_can_confirm_is_checked_and_the_others_are_named() {
    let (builder, stranger, _) = published();
    let honest = builder.rows("security_commits").remove(0);
    let verify = |row: &serde_json::Value| {
        stranger.write("row.jsonl", lines([row.clone()]));
        stranger.try_to("verify row.jsonl --repo clone")
    };
    verify(&honest).exits(0, &[]).prints(&["cannot confirm them: _key, advisories, category"]);
    let diff = honest["diff"].as_str().unwrap();
    for (column, value) in [
        ("subject", json!("Tidy up")),
        ("body", json!(format!("{} Confirmed.", honest["body"].as_str().unwrap()))),
        ("date", json!("2001-01-01T00:00:00Z")),
        ("diff", json!(diff.replacen("\n+", "\n+#", 1))),
        ("diff", json!(diff[..diff.len() / 2])),
        ("diff_chars", json!(1)),
        ("diff_truncated", json!(true)),
        ("is_merge", json!(!honest["is_merge"].as_bool().unwrap())),
        ("language", json!("COBOL")),
        ("files", json!(77)),
        ("paths", json!(["nothing.c"])),
        ("candidate_fingerprint", json!("0")),
    ] {
        let mut row = honest.clone();
        row[column] = value;
        verify(&row).exits(1, &[]).prints(&["column mismatch", &format!("`{column}`")]);
    }
}

#[test]
fn one_length_of_cut_holds_for_a_whole_file() {
    let (builder, stranger, _) = published();
    let mut rows = builder.rows("security_commits");
    let cut = |row: &mut serde_json::Value| {
        (row["diff"], row["diff_truncated"]) =
            (row["diff"].as_str().unwrap()[..20].into(), true.into());
        row["date"] = row["date"].as_str().unwrap()[..10].into();
    };
    cut(&mut rows[0]);
    stranger.write("rows.jsonl", lines(rows.clone()));
    stranger.try_to("verify rows.jsonl --repo clone").exits(1, &[]).prints(&["`diff`"]);
    stranger.write("rows.jsonl", lines([rows.remove(0)]));
    stranger.ok("verify rows.jsonl --repo clone").prints(&["masked or cut: diff"]);
}

#[test]
fn a_releases_masked_columns_are_named_and_an_addition_to_one_fails() {
    let (builder, stranger, _) = published();
    builder.run("release");
    for name in
        files_in(&builder.path("out/release/data")).keys().filter(|it| !it.starts_with("functions"))
    {
        builder.ok(&format!("verify out/release/data/{}", name.display()));
    }
    let kept = |row: &serde_json::Value| json!({"sha": row["sha"], "subject": row["subject"], "body": row["body"], "diff": row["diff"]});
    let mut rows: Vec<_> = builder.rows("training_fixes").iter().map(kept).collect();
    stranger.write("rows.jsonl", lines(rows.clone()));
    stranger.ok("verify rows.jsonl --repo clone").prints(&["since they are masked or cut: "]);
    let mut shortened = rows.clone();
    shortened[0]["diff"] = rows[0]["diff"].as_str().unwrap().replacen("\n+", "\n", 1).into();
    stranger.write("rows.jsonl", lines(shortened));
    stranger.try_to("verify rows.jsonl --repo clone").exits(1, &[]).prints(&["`diff`"]);
    rows[0]["subject"] = "Quite another subject, with a backdoor".into();
    stranger.write("rows.jsonl", lines(rows));
    stranger.try_to("verify rows.jsonl --repo clone").exits(1, &[]).prints(&["`subject`"]);
}

#[test]
fn a_body_with_a_folded_credit_as_the_first_release_wrote_it_still_verifies() {
    let project = Project::history();
    Repo::new(&project, "repo")
        .write("a.py", "check(x)\n")
        .commit("Fix XSS vulnerability\n\nProse.\n\nReported-by:\n  Jane Roe");
    project.run("--set repo=repo");
    let mut row = project.rows("security_commits").remove(0);
    assert_eq!(row["body"], "Prose.");
    row["body"] = "Prose.\n\n  Jane Roe".into();
    row.as_object_mut().unwrap().remove("candidate_fingerprint");
    project.write("old.jsonl", lines([row]));
    project.ok("verify old.jsonl --repo repo");
}
