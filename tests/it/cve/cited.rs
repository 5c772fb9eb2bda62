//! The history pipeline's `advisories`.

use serde_json::{Value, json};

use super::{assert_has, cve, fix, link, record};
use crate::mock::Mock;
use crate::repo::Repo;
use crate::support::Project;

#[test]
fn cited_commits_become_gold_rows_and_no_labeller_sees_that() {
    let mut project = Project::history();
    let repo = Repo::new(&project, "widget");
    let commit = |file: &str, message: &str| {
        repo.write(file, format!("{message}\n"));
        repo.commit(message)
    };
    fix(&repo, "start");
    let silent = commit("a.py", "Tidy the loader for widgets");
    let denied = commit("b.py", "chore: bump parser to 1.2 for CVE-2099-0002 vulnerability");
    let notes = commit("CHANGELOG.md", "Tell of the last change");
    let short = commit("c.py", "Rename a variable");
    let release = commit("version.py", "Release 1.2.0");
    let (withdrawn, foreign) = (commit("d.py", "Sort the imports"), commit("e.py", "Add a flag"));
    repo.git(&["checkout", "--quiet", "-b", "old", &format!("{silent}~")]);
    let twin = commit("old.py", "[1.0] Tidy the loader for widgets");

    let mut records = [&silent, &denied, &notes, &short[..8], &withdrawn]
        .iter()
        .zip(1..)
        .map(|(sha, it)| record(&format!("TEST-{it}"), &cve(it), &[link("a/Widget", sha)]))
        .collect::<Vec<_>>();
    records[3]["aliases"] = Value::Null;
    records[4]["withdrawn"] = "2025-01-01T00:00:00Z".into();
    records.extend([
        record("TEST-6", &cve(6), &[link("a/other", &foreign[..8])]),
        json!({"id": cve(7), "affected": [{"ranges": [{"type": "GIT", "repo": "https://github.com/a/widget", "events": [{"fixed": release}]}]}]}),
        json!({"id": "GHSA-1", "aliases": [cve(1)], "database_specific": {"cwe_ids": ["CWE-22"]}, "severity": [{"score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N"}]}),
    ]);
    records
        .iter()
        .zip(0..)
        .for_each(|(record, at)| project.write(format!("osv/{at}.json"), record.to_string()));
    project.run("--set repo=widget");
    assert!(project.rows("security_commits").is_empty());
    let nodes = project.run("--set repo=widget --set advisories=osv");
    assert_eq!([&nodes["triage"]["shards_run"], &nodes["regate"]["shards_run"]], [0, 0]);

    let rows = project.rows("security_commits");
    let row = |sha: &str| rows.iter().find(|it| it["sha"] == sha).unwrap();
    assert_eq!(rows.len(), 6);
    assert_has(
        row(&silent),
        json!({
            "quality_tier": "gold", "provenance": "advisory-cited", "labeller": "advisory", "cve": [cve(1)], "advisories": ["GHSA-1"],
            "cwe": "CWE-22", "cwe_source": "advisory", "category": "path-traversal", "vuln_class_cwe": ["CWE-22"],
            "cvss_score": 7.5, "cvss_status": "scored", "cvss_source": "advisory", "label_confidence": 1.0,
        }),
    );
    assert_has(
        row(&denied),
        json!({"quality_tier": "gold", "is_security_fix_regate": false, "cvss_status": "not-assessed"}),
    );
    assert_has(row(&short), json!({"quality_tier": "gold", "cve": [], "advisories": ["TEST-4"]}));
    for weak in [&notes, &release] {
        assert_has(row(weak), json!({"quality_tier": "weak", "provenance": "advisory-cited"}));
    }
    assert_has(row(&twin), json!({"quality_tier": "weak", "group": silent, "advisories": []}));

    // A model is asked the same of a cited commit as it would be of any other.
    let mock = Mock::new(crate::models::history::sound);
    project.variables = mock.variables();
    project.run("--set repo=widget --set advisories=osv --set model=openai:m");
    let told: String = mock.take().iter().map(|it| it.user().to_owned()).collect();
    assert!(
        told.contains("+Tidy the loader")
            && ![&cve(1), "GHSA", "CWE-22", "cited", "CVSS"].iter().any(|it| told.contains(it))
    );
}
