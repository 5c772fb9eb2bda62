//! The steps of examples/refresh.yml, each week on a new machine.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::history::sound;
use crate::mock::Mock;
use crate::repo::Repo;
use crate::support::{Project, in_checkout, sealed};

/// Runs every step but the one that installs, and gives the job's summary.
fn week(source: &Repo, remote: &Path, mock: &Mock) -> String {
    let workflow = fs::read_to_string(in_checkout("examples/refresh.yml")).unwrap();
    let workflow: Value = serde_saphyr::from_str(&workflow).unwrap();
    let steps = workflow["jobs"]["refresh"]["steps"].as_array().unwrap().iter();
    let steps = steps.filter(|it| it["name"] != "Install").filter_map(|it| it["run"].as_str());

    let runner = Project::history();
    let price = "\nmodels:\n  openai:m: {price: {input: 1, output: 4}}\n";
    runner.write("pipeline.yaml", runner.read("pipeline.yaml") + price);
    runner.write("summary", "");
    let programs = Path::new(env!("CARGO_BIN_EXE_oraclebuild")).parent().unwrap();
    let ran = sealed("bash", &runner.path(""))
        .args(["-ec", &Vec::from_iter(steps).join("\n")])
        .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()))
        .envs(mock.variables())
        .envs([("MODEL", "openai:m"), ("BUDGET", "5"), ("SOURCE", &source.url())])
        .envs([("REMOTE", remote), ("GITHUB_STEP_SUMMARY", &runner.path("summary"))])
        .output()
        .unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    assert!(
        runner.path("out/release/README.md").exists() && runner.path("out/report.html").exists()
    );
    runner.read("summary")
}

#[test]
fn the_second_week_buys_only_the_new_commit_and_sums_up_the_difference() {
    let (world, mock) = (Project::empty(), Mock::new(sound));
    let (source, remote) = (Repo::new(&world, "source"), world.path("remote"));
    for (number, subject) in
        ["Start the parser", "Fix XSS in titles", "Speed up lists"].iter().enumerate()
    {
        source.write(format!("part{number}.py"), format!("step = {number}\n")).commit(subject);
    }
    assert_eq!(week(&source, &remote, &mock), "");
    assert!(mock.take().iter().any(|it| it.user().contains("Fix XSS in titles")));

    let fix = source.write("query.py", "quote(name)\n").commit("Stop SQL injection in search");
    let summary = week(&source, &remote, &mock);
    let asked: Vec<String> = mock.take().iter().flat_map(|it| it.texts()).collect();
    assert!(
        !asked.is_empty() && asked.iter().all(|it| it.contains("Stop SQL injection")),
        "{asked:?}"
    );
    assert!(
        summary.contains("security_commits: 1 added") && summary.contains(&fix[..8]),
        "{summary}"
    );
}
