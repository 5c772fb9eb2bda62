//! The CVE corpus.

mod cited;
mod fetching;
mod forges;
mod functions;
mod inferred;
mod labels;
mod reading;
mod verifying;

use std::ops::Deref;

use serde_json::{Value, json};

use crate::repo::Repo;
use crate::support::{Project, assert_has, files_in, in_checkout};

/// A copy of the shipped pipeline, whose every https URL git finds under `servers/`.
struct Corpus(Project);

impl Deref for Corpus {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

fn record(id: &str, cve: &str, urls: &[String]) -> Value {
    let references: Vec<Value> =
        urls.iter().map(|url| json!({"type": "WEB", "url": url})).collect();
    json!({"id": id, "modified": "2025-01-01T00:00:00Z", "aliases": [cve], "summary": "A flaw", "references": references})
}

fn link(repo: &str, sha: &str) -> String {
    format!("https://github.com/{repo}/commit/{sha}")
}

fn cve(number: usize) -> String {
    format!("CVE-2099-{number:04}")
}

/// Adds a guard that no other commit has, and gives the commit.
fn fix(repo: &Repo, name: &str) -> String {
    let lines: String = (0..4).map(|line| format!("check_{name}_{line}(value, limit)\n")).collect();
    repo.write(format!("{name}.py"), lines);
    repo.commit(&format!("Guard {name}"))
}

impl Corpus {
    fn new() -> Self {
        let project = Project::empty();
        project.ok("init cve");
        project.remove(&["advisories"]);
        project.write(
            ".gitconfig",
            format!("[url \"{}/\"]\ninsteadOf = https://\n", project.path("servers").display()),
        );
        Self(project)
    }

    fn server(&self, name: &str) -> Repo {
        let repo = Repo::new(self, &format!("servers/github.com/{name}"));
        repo.write("README", name);
        repo.commit("Start");
        repo
    }

    /// Sends these URLs to a loopback server in place of `servers/`.
    fn route(&self, start: &str, to: &str) {
        self.write(
            ".gitconfig",
            format!("{}[url \"{to}\"]\ninsteadOf = {start}\n", self.read(".gitconfig")),
        );
    }

    fn advise(&self, record: Value) {
        self.write(
            format!("advisories/{}.json", record["id"].as_str().unwrap()),
            record.to_string(),
        );
    }

    fn advise_cve(&self, number: usize, urls: &[String]) {
        self.advise(record(&format!("TEST-{number}"), &cve(number), urls));
    }

    #[track_caller]
    fn row(&self, number: usize) -> Value {
        self.rows(&format!("cve_fixes --key {}", cve(number))).pop().unwrap()
    }

    /// Why each is left out, by its id.
    fn left_out(&self) -> Value {
        self.rows("left_out")
            .iter()
            .map(|it| (it["id"].as_str().unwrap(), it["reason"].clone()))
            .collect()
    }
}

#[test]
fn the_example_is_rebuilt_with_the_files_that_it_takes_from_other_folders() {
    let (project, reader) = (Project::history(), Project::empty());
    project.copy(&in_checkout("examples/cve"), "examples/cve");
    for arguments in ["run", "pin v1", "push --audit remote"] {
        project.ok(&format!("-f examples/cve/pipeline.yaml {arguments}"));
    }
    reader.ok(&format!("pull {}", project.path("remote").display()));
    reader.ok("verify --pin v1");
    reader.ok("run --pin v1");
    assert!(files_in(&reader.path("out")) == files_in(&project.path("examples/cve/out")));
}

#[test]
fn the_example_runs_offline_on_its_sample_advisories() {
    let project = Project::empty();
    let pipeline =
        format!("-f {} --cache cache", in_checkout("examples/cve/pipeline.yaml").display());
    project.run(&format!("{pipeline} --offline --out out"));
    let rows = project.rows(&format!("cve_fixes {pipeline}"));
    assert_eq!(rows.len(), 4);
    assert_has(
        &rows[0],
        json!({
            "cve": "CVE-2099-0001", "osv_id": "MADEUP-1", "ecosystem": "PyPI", "n_commits": 1, "language": "Python",
            "cvss_version": "3.1", "cwe_final": "CWE-22", "label_source": "advisory", "usable_pro": false, "usable_flash": false,
            "crosscheck_usable": false, "analysis_is_model_generated": false, "pass_pro_present": false, "analysis_pro": null,
        }),
    );
    assert!(!rows[0].to_string().contains("realpath"), "rows hold no source code");
    project
        .ok(&format!("why --all CVE-2099-0006 {pipeline}"))
        .prints(&["is not in cve_fixes", "`withdrawn`"]);
    project.ok(&format!("why --all bfd9f973b {pipeline}")).prints(&["CVE-2099-0001", "MADEUP-2"]);
    let bundle = in_checkout("examples/sample-history/made-up-history.bundle");
    project.ok(&format!("verify --repo {}", bundle.display())).prints(&["4 verified"]);
}
