//! The target `quality`.

use serde_json::{Value, json};

use crate::mock::Mock;
use crate::models::history::sound;
use crate::pins::assert_rebuilt_elsewhere;
use crate::repo::Repo;
use crate::support::{Project, assert_has, files_in};

const VECTOR: &str = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H";

/// Of five commits, the first four are known fixes: two plain, one routine and one silent.
fn project() -> (Project, [String; 5]) {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    let subjects = [
        "Fix XSS in the viewer",
        "Fix path traversal in the loader",
        "chore: bump parser to 1.2 for security",
        "Tidy the parser",
        "Sort the imports",
    ];
    let commits = subjects.map(|it| {
        repo.write(format!("f{}.py", it.len()), format!("run({})\n", it.len())).commit(it)
    });
    let rows = commits
        .iter()
        .zip(["CWE-79", "CWE-23", "", ""])
        .map(|(sha, cwe)| format!("{sha},{cwe},{VECTOR}\n"));
    project.write("known.csv", format!("sha,cwe,cvss\n{}", rows.collect::<String>()));
    (project, commits)
}

#[track_caller]
fn measure(project: &Project, name: &str, pass: &str) -> Value {
    project
        .rows("quality")
        .into_iter()
        .find(|it| it["measure"] == name && it["pass"] == pass)
        .unwrap()
}

#[test]
fn a_models_passes_are_measured_against_known_fixes() {
    let ((mut project, commits), mock) = (project(), Mock::new(sound));
    project.variables = mock.variables();
    let run = "quality --set repo=repo --set known_fixes=known.csv --set model=openai:m";
    project.write(
        "pipeline.yaml",
        project.read("pipeline.yaml")
            + "\nmodels: {openai:m: {price: {input: 100, output: 400}}}\n",
    );
    let spent = project.ok(&format!("run --json {run}")).json()["cost_usd"].as_f64().unwrap();
    for (name, pass, expected) in [
        (
            "recall",
            "triage",
            json!({"count": 3, "total": 4, "value": 0.75, "low": 0.300642, "high": 0.954413, "labeller": "openai:m"}),
        ),
        ("recall", "regate", json!({"count": 2, "total": 4})),
        ("own_recall", "regate", json!({"count": 0, "total": 1})),
        ("share_flagged", "twins", json!({"count": 2, "total": 5})),
        ("disagreement", "diff", json!({"count": 0, "total": 2})),
        ("cvss_score_distance", "cvss", json!({"value": 2.3, "total": 2, "low": null})),
        ("cvss_score_bias", "cvss", json!({"value": -2.3})),
        ("cvss_metric_distance", "cvss", json!({"value": 2.0})),
        ("cvss_same_severity", "cvss", json!({"count": 0, "total": 2})),
    ] {
        assert_has(&measure(&project, name, pass), expected);
    }
    let each = measure(&project, "usd_per_known_fix_found", "all")["value"].as_f64().unwrap();
    assert!(spent > 0.0 && (2.0 * each - spent).abs() < 1e-5, "{each} of {spent}");
    assert_eq!(
        [project.column("missed_fixes", "sha"), project.column("missed_fixes", "missed_by")],
        [json!(commits[2..4]), json!(["regate", "triage"])]
    );

    // What the answers are worth does not depend on which run bought them.
    let first = files_in(&project.path("out"));
    std::fs::remove_file(project.path("cache/index.sqlite")).unwrap();
    project.run(&format!("{run} --offline"));
    assert!(files_in(&project.path("out")) == first);
    assert_rebuilt_elsewhere(project);
}

#[test]
fn an_advisory_or_a_correction_does_not_count_as_found() {
    let (project, commits) = project();
    for (at, cwe) in ["CWE-79", "CWE-23", "CWE-89", "CWE-89"].iter().enumerate() {
        let link = format!("https://github.com/a/repo/commit/{}", commits[at]);
        let record = json!({"id": format!("CVE-2099-000{at}"), "references": [{"url": link}], "database_specific": {"cwe_ids": [cwe]}});
        project.write(format!("osv/{at}.json"), record.to_string());
    }
    project.write("mine.csv", format!("sha,label\n{},CWE-23\n{},true\n", commits[1], commits[3]));
    let mut reports = Vec::new();
    for given in [
        "known_fixes=known.csv",
        "fixes=known.csv",
        "advisories=osv",
        "advisories=osv --set corrections=mine.csv",
    ] {
        project.run(&format!("quality --set repo=repo --set {given}"));
        reports.push(project.read("out/quality.jsonl"));
    }
    assert!(reports.iter().all(|it| *it == reports[0]));
    assert_has(&measure(&project, "recall", "twins"), json!({"count": 2, "total": 4}));
    assert_has(&measure(&project, "cwe_exact", "diff"), json!({"count": 1, "total": 2}));
    assert_has(&measure(&project, "cwe_more_general", "diff"), json!({"count": 1, "total": 2}));
    assert_has(
        &measure(&project, "cvss_score_distance", "cvss"),
        json!({"value": null, "total": 0}),
    );

    project.ok("run quality --set repo=repo").exits(0, &["Recall needs known fixes"]);
    assert_has(
        &measure(&project, "recall", "triage"),
        json!({"total": 0, "value": null, "low": null}),
    );
}
