//! A user's own labels.

use serde_json::{Value, json};

use crate::pins::assert_rebuilt_elsewhere;
use crate::repo::Repo;
use crate::support::{Project, assert_has, files_in};

const RUN: &str = "run --set repo=repo --set corrections=mine.csv";

/// Three flagged commits, and then two that are not.
fn project() -> (Project, [String; 5]) {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    let subjects = [
        "Fix XSS in the viewer",
        "Fix XSS in a made-up test name",
        "Fix XSS in the loader",
        "Tidy the parser",
        "Sort the imports",
    ];
    let commits =
        subjects.map(|it| repo.write(format!("{it}.py"), format!("run('{it}')\n")).commit(it));
    (project, commits)
}

fn row(project: &Project, node: &str, sha: &str) -> Option<Value> {
    project.rows(node).into_iter().find(|it| it["sha"] == sha)
}

#[test]
fn corrections_override_labels_are_marked_and_are_pinned() {
    let (project, [kept, wrong, other_kind, silent, by_cwe]) = project();
    let clean = format!(
        "sha,label,note\n{wrong},false,Only a test\n{other_kind},path-traversal,\n{silent},true,=1+1\n{by_cwe},CWE-89,\n"
    );
    project.write("mine.csv", clean);
    project.ok(RUN);
    let fix = |sha: &str| row(&project, "security_commits", sha);
    assert_has(
        &fix(&kept).unwrap(),
        json!({"labeller": "rules", "correction_note": null, "quality_tier": "weak"}),
    );
    assert_eq!(fix(&wrong), None);
    assert_has(
        &row(&project, "negatives", &wrong).unwrap(),
        json!({"provenance": "corrected", "correction_note": "Only a test", "split": "train"}),
    );
    assert_has(
        &fix(&other_kind).unwrap(),
        json!({"category": "path-traversal", "cwe": "CWE-22", "cwe_source": "category", "provenance": "corrected"}),
    );
    assert_has(
        &fix(&by_cwe).unwrap(),
        json!({"category": "sql-injection", "cwe": "CWE-89", "cwe_source": "user"}),
    );
    let expected = json!({"provenance": "corrected", "labeller": "user", "quality_tier": "gold", "label_confidence": 1.0, "correction_note": "=1+1", "diff_status": "ok"});
    assert_has(&fix(&silent).unwrap(), expected);

    let first = files_in(&project.path("out"));
    project.write("mine.csv", format!(
        "Review\r\n\r\nSHA;Label;Note\r\n{};Not a fix;Only a test\r\n{};Path traversal;\r\n{kept};;\r\n{silent};YES;=1+1\r\n{silent};1;\r\n;;\r\n{by_cwe};cwe 089;\r\n",
        &wrong[..9], other_kind.to_uppercase()
    ));
    project.ok(RUN);
    assert!(files_in(&project.path("out")) == first);
    assert_rebuilt_elsewhere(project);
}

#[test]
fn a_correction_that_cannot_be_applied_is_named() {
    let (project, [sha, ..]) = project();
    for (rows, code, words) in [
        (format!("{sha},maybe"), 1, "A label is true, false, a category"),
        (format!("{sha},\"CWE-79, CWE-89\""), 1, "A label is true, false, a category"),
        (format!("{sha},-1\n{},xss", &sha[..8]), 1, "two labels"),
        (format!("{sha},yes\n{},xss", &sha[..8]), 0, ""),
        (format!("{sha} {sha},true"), 0, "give one for each row"),
        (format!("{sha},CWE-99999"), 1, "A label is true, false, a category"),
        (format!("{sha},true\n{},no", &sha[..8]), 1, "two labels"),
        ("abcdef012,true".into(), 0, "no branch or tag that was read has abcdef012"),
    ] {
        project.write("mine.csv", format!("sha,label\n{rows}\n"));
        project.try_to(RUN).exits(code, &[words]);
    }
    project.write("mine.csv", format!("sha,verdict\n{sha},true\n"));
    project.try_to(RUN).exits(2, &["`label`"]);
}
