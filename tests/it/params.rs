//! A project remembers what it is a dataset of.

use serde_json::json;

use crate::repo::Repo;
use crate::support::{Project, files_in, notes};

/// A project in `fixes`, beside a repository with one fix, and that fix.
fn started(flags: &str) -> (Project, String) {
    let project = Project::empty();
    let fix =
        Repo::new(&project, "repo").write("a.py", "check(name)\n").commit("Fix XSS vulnerability");
    project.ok(&format!("init history fixes {flags}"));
    (project, fix)
}

const FILE: &str = "-f fixes/pipeline.yaml";

#[test]
fn init_and_set_save_a_path_that_holds_from_any_folder() {
    let (project, fix) = started("--repo repo");
    assert_eq!(project.read("fixes/params.yaml"), "repo: ../repo\n");
    assert!(
        project
            .command("run")
            .current_dir(project.path("fixes"))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(project.run(FILE)["commits"]["shards_run"], 0);
    project.ok(&format!("{FILE} why {fix}")).prints(&["is in security-commits"]);
    project.ok(&format!("{FILE} verify")).prints(&["1 verified"]);

    project.write(
        "fixes/params.yaml",
        "# Mine\nrevs:\n  - main\n\n# The clone\nrepo: ../repo\nrelease_version: 1.10\n",
    );
    project.ok(&format!("{FILE} set revs=HEAD threshold=99"));
    assert_eq!(
        project.read("fixes/params.yaml"),
        "# Mine\nrevs: \"HEAD\"\n\n# The clone\nrepo: ../repo\nrelease_version: 1.10\nthreshold: \"99\"\n"
    );
    assert_eq!(project.ok(&format!("{FILE} set --json")).json()["release_version"], "1.10");
    let rows =
        |flags: &str| project.run(&format!("{FILE} {flags}"))["security_commits"]["rows"].take();
    assert_eq!([rows("--set threshold=3"), rows("")], [1, 0]);
    project.ok(&format!("{FILE} set --unset threshold"));
    assert_eq!(rows(""), 1);
}

#[test]
fn a_bad_value_is_refused_with_its_place_and_saves_nothing() {
    let (project, _) = started("");
    for (values, words) in [
        ("rpeo=repo", "did you mean `repo`"),
        ("threshold=high", "threshold"),
        ("repo=nowhere", "no file or folder"),
    ] {
        project.try_to(&format!("{FILE} set {values}")).exits(2, &[words]);
    }
    project.try_to("init cve other --repo repo").exits(2, &["reads no repository"]);
    project.try_to("init history other --repo nowhere").exits(2, &["nowhere"]);
    assert!(!project.path("fixes/params.yaml").exists() && !project.path("other").exists());
    project.write("fixes/params.yaml", "threshold: 3\nrpeo: ../repo\n");
    project.try_to(&format!("{FILE} run")).exits(2, &["params.yaml:2", "did you mean `repo`"]);
}

#[test]
fn pipelines_in_one_folder_share_the_file_and_each_takes_its_own() {
    let project = Project::over_notes(&notes(2), "");
    project.write("other.yaml", format!("{}params: {{size: 1}}", project.read("pipeline.yaml")));
    project.ok("-f other.yaml set size=2");
    project.run("");
}

#[test]
fn the_sample_never_replaces_the_users_own_outputs() {
    let (project, _) = started("");
    project.run(FILE);
    project.run(&format!("{FILE} --set repo=repo"));
    let published = files_in(&project.path("fixes/out"));
    let typed = format!("set repo={}", project.path("repo").display());
    for lost in ["nothing", "fixes/cache"] {
        project.remove(&[lost]);
        for target in ["", "release", "functions"] {
            project.try_to(&format!("{FILE} run {target}")).exits(2, &[&typed]);
        }
    }
    // With no record of where the files came from, they may still be the user's own.
    project.remove(&["fixes/.oraclebuild"]);
    project.try_to(&format!("{FILE} run")).exits(2, &["set repo=PATH"]);
    assert!(files_in(&project.path("fixes/out")) == published);
    project.run(&format!("{FILE} --out sample"));
    project.ok(&format!("{FILE} {typed}"));
    project.run(FILE);
    assert!(files_in(&project.path("fixes/out")) == published);
}

#[test]
fn so_it_is_for_each_template_with_a_sample() {
    let project = Project::empty();
    project.ok("init reviews");
    project.write("mine.csv", project.read("reviews.csv").replace("e ", "e  "));
    project.run("--set reviews=mine.csv");
    project.try_to("run").exits(2, &["set reviews="]);
}

#[test]
fn corrections_beside_the_pipeline_are_read_and_pinned() {
    let (project, fix) = started("--repo repo");
    project.write("fixes/corrections.csv", format!("sha,label,note\n{fix},CWE-89,\"a;sha;b;c\"\n"));
    project.run(FILE);
    let cell = |column: &str| project.column(&format!("security_commits {FILE}"), column);
    assert_eq!([cell("cwe"), cell("correction_note")], [json!(["CWE-89"]), json!(["a;sha;b;c"])]);
    project.ok(&format!("{FILE} pin v1"));
    project.run(&format!("{FILE} --set corrections="));
    assert_eq!(cell("provenance"), json!(["message-only"]));
    project.ok(&format!("{FILE} verify --pin v1"));
}

#[test]
fn the_refusal_names_every_lost_setting_and_holds_for_a_build_with_another_cache() {
    let (project, _) = started("");
    project.run(&format!("{FILE} --set repo=repo --set threshold=2"));
    project.try_to(&format!("{FILE} run")).exits(2, &["repo threshold=2`"]);

    let (project, _) = started("");
    project.run(FILE);
    project.run(&format!("{FILE} --set repo=repo --cache other"));
    project.try_to(&format!("{FILE} run")).exits(2, &["set repo=PATH"]);
}

#[test]
fn a_stray_file_does_not_make_the_sample_the_users_own() {
    let project = Project::empty();
    project.ok("init cve");
    project.write("mine/one.json", project.read("advisories/MADEUP-1.json") + " ");
    project.run("--set advisories=mine");
    project.write("advisories/.DS_Store", "");
    project.try_to("run").exits(2, &["set advisories="]);
}

#[test]
fn numbers_stay_as_typed_and_another_tools_tables_are_passed_over() {
    let (project, _) = started("");
    project.write(
        "fixes/params.yaml",
        "revs: [main, 1.1, 1.10]\nrepo_name: 0x1F\nseed: 1\ntrain: {rate: 0.1}\n",
    );
    let saved = project.ok(&format!("{FILE} set --json")).json();
    assert_eq!(saved, json!({"revs": r#"["main",1.1,"1.10"]"#, "repo_name": "0x1F"}));
}

#[test]
fn a_release_tells_its_own_source_once_all_else_is_lost() {
    for (flags, code) in [("", 0), ("--set repo=repo", 2)] {
        let (project, _) = started("");
        project.run(&format!("{FILE} release {flags}"));
        let exports = files_in(&project.path("fixes/out"))
            .into_keys()
            .filter(|it| !it.starts_with("release"));
        exports.for_each(|it| std::fs::remove_file(project.path("fixes/out").join(it)).unwrap());
        project.remove(&["fixes/cache", "fixes/.oraclebuild"]);
        project.try_to(&format!("{FILE} run release --set title=Other")).exits(code, &[]);
    }
}
