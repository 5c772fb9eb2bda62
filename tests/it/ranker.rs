//! The learned ranker in the history pipeline.

use serde_json::{Value, json};

use crate::repo::Repo;
use crate::support::{Project, assert_has, executed, in_checkout};

#[test]
fn the_ranker_scores_every_commit_and_finds_a_fix_that_says_nothing() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.write("view.php", "<?php\necho $_GET['name'];\n").commit("Add the page");
    let fix = repo
        .write("view.php", "<?php\necho htmlspecialchars($_GET['name']);\n")
        .commit("Fixed #123");
    repo.write("README.md", "Shop\n").commit("Update the README");
    project.run("scores --set repo=repo");
    let rows = project.rows("scores");
    let best = rows
        .iter()
        .max_by(|a, b| a["score"].as_f64().unwrap().total_cmp(&b["score"].as_f64().unwrap()));
    assert_eq!(rows.len(), 3);
    assert_has(best.unwrap(), json!({"sha": fix, "is_flagged_by_rules": false}));
    assert_eq!(executed(&project.run("scores --set repo=repo")), json!({}));
}

#[test]
fn anyone_can_train_a_ranker_from_advisories() {
    let project = Project::history();
    project.copy(&in_checkout("examples/ranker"), "examples/ranker");
    let advisories = in_checkout("examples/cve/advisories");
    project.ok(&format!("-f examples/ranker/pipeline.yaml run --out new --set min_projects=1 --set penalty=1 --set advisories={}", advisories.display()));
    for name in ["message", "diff", "category"] {
        project.write(
            format!("rules/ranker-{name}.jsonl"),
            project.read(&format!("new/ranker-{name}.jsonl")),
        );
    }
    project.run("scores");
    let rows = project.rows("scores");
    assert!(rows.iter().any(|it| it["score"].as_f64() > Some(0.5)));
}

/// A history whose second commit is a fix that names no attack.
fn quiet_fix() -> (Project, Repo, String) {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.write("view.php", "<?php\necho $_GET['name'];\n").commit("Add the page");
    let fix = repo
        .write("view.php", "<?php\necho htmlspecialchars($_GET['name']);\n")
        .commit("Fix escaping of the name");
    repo.write("README.md", "Shop\n").commit("Update the README");
    project.ok("set repo=repo min_score=0.15");
    (project, repo, fix)
}

fn recall(project: &Project) -> Value {
    let rows = project.rows("quality");
    rows.iter().find(|it| it["measure"] == "recall" && it["pass"] == "twins").unwrap()["count"]
        .clone()
}

#[test]
fn it_flags_what_the_rules_miss_unless_threshold_is_set() {
    let (project, _, fix) = quiet_fix();
    project.run("");
    let [row] = &project.rows("security_commits")[..] else { panic!() };
    assert_has(
        row,
        json!({"sha": fix, "category": "xss", "labeller": "rules", "quality_tier": "weak"}),
    );
    assert!(row["signals"].as_array().unwrap().contains(&json!("ranker")));
    project.ok(&format!("why {fix}")).prints(&["because the ranker scores it", "added:htmlspe"]);
    for setting in ["threshold=3", "min_score=0.99"] {
        assert_eq!(project.run(&format!("--set {setting}"))["security_commits"]["rows"], 0);
    }
}

#[test]
fn a_commit_that_changes_no_source_needs_both_the_rules_and_the_ranker() {
    let (project, repo, _) = quiet_fix();
    let update = repo.write("pom.xml", "<a/>\n").commit("Exclude a vulnerable dependency");
    let template = repo.write("page.twig", "{{ name|e }}\n").commit("Fix XSS in the page");
    let flagged = |settings: &str| {
        project.run(settings);
        let rows = project.column("security_commits", "sha");
        [&update, &template].map(|it| rows.as_array().unwrap().contains(&json!(it)))
    };
    assert_eq!(flagged("--set threshold=3"), [true, true]);
    project.ok("set --unset min_score");
    assert_eq!(flagged("--set negatives_per_fix=9"), [false, true]);
    project.ok(&format!("why {update}")).prints(&["it changes no source", "nearly flagged"]);

    project.write("known.csv", format!("sha\n{update}\n"));
    let seen = json!({"root": "0", "repo": "repo", "until": "2030-01-01T00:00:00Z"});
    for (projects, found) in
        [(project.read("rules/ranker-projects.jsonl"), 0), (seen.to_string(), 1)]
    {
        project.write("rules/ranker-projects.jsonl", projects);
        project.run("quality --set known_fixes=known.csv");
        assert_eq!(recall(&project), found);
        assert_eq!(project.column("missed_fixes", "missed_by"), json!(["triage"]));
    }
}

#[test]
fn the_merge_of_a_commit_that_the_ranker_overruled_is_no_negative() {
    let (project, repo, _) = quiet_fix();
    repo.write("list.php", "<?php\necho 1;\n").commit("Fix XSS vulnerability (CVE-2099-0001)");
    let merged = |branch: &str, subject: &str| {
        repo.git(&["switch", "--quiet", "--create", branch]);
        repo.write("pom.xml", branch).commit(subject);
        repo.git(&["switch", "--quiet", "main"]);
        repo.git(&["merge", "--quiet", "--no-ff", branch]);
        json!(repo.git(&["rev-parse", "HEAD"]))
    };
    let merges = [merged("one", "Exclude a vulnerable dependency"), merged("two", "Sort the list")];
    project.run("--set min_score=0.99 --set negatives_per_fix=20");
    let negatives = project.column("negatives", "sha");
    assert_eq!(merges.map(|it| negatives.as_array().unwrap().contains(&it)), [false, true]);
}

#[test]
fn a_correction_keeps_the_rules_category_for_a_commit_that_the_ranker_overruled() {
    let (project, repo, _) = quiet_fix();
    let sha = repo.write("pom.xml", "<a/>\n").commit("Drop the test dependency with a ReDoS");
    project.ok("set min_score=0.99");
    assert_eq!(project.run("")["security_commits"]["rows"], 0);
    project.write("corrections.csv", format!("sha,label\n{sha},true\n"));
    project.run("");
    assert_has(
        &project.rows("security_commits")[0],
        json!({"category": "redos", "cwe": "CWE-1333"}),
    );
}

#[test]
fn training_learns_fixes_and_categories_from_corrections() {
    let project = Project::history();
    project.copy(&in_checkout("examples/ranker"), "examples/ranker");
    let repo = Repo::new(&project, "repo");
    let mut corrections = String::from("sha,label\n");
    for (word, label) in [("Frob", "xss"), ("Twiddle", "CWE-89"), ("Polish", "no")].repeat(4) {
        let sha = repo.write("a.py", &corrections).commit(word);
        corrections += &format!("{sha},{label}\n");
    }
    project.write("labels.csv", corrections);
    let settings =
        "--set repo=repo --set corrections=labels.csv --set min_projects=1 --set penalty=1";
    project.ok(&format!("-f examples/ranker/pipeline.yaml run --out new {settings}"));
    let weight = |name: &str, feature: &str, label: &str| {
        let text = project.read(&format!("new/ranker-{name}.jsonl"));
        let mut rows = text.lines().map(|it| serde_json::from_str::<Value>(it).unwrap());
        let row = rows.find(|it| it["feature"] == feature && it["label"] == label);
        row.unwrap()["weight"].as_f64().unwrap()
    };
    assert!(weight("message", "subject:frob", "true") > 0.0);
    assert!(weight("message", "subject:polish", "true") < 0.0);
    assert!(weight("category", "subject:frob", "xss") > 0.0);
    assert!(weight("category", "subject:twiddle", "sql-injection") > 0.0);
}

#[test]
fn a_commit_that_was_nearly_flagged_is_no_negative() {
    let (project, repo, nearly) = quiet_fix();
    repo.write("list.php", "<?php\necho 1;\n").commit("Fix XSS vulnerability (CVE-2099-0001)");
    project.run("scores");
    let score = project.rows("scores")[1]["score"].as_f64().unwrap();
    let is_drawn = |cut: f64| {
        project.run(&format!("--set min_score={cut} --set negatives_per_fix=9"));
        project.column("negatives", "sha").as_array().unwrap().contains(&json!(nearly))
    };
    assert!(!is_drawn(score * 1.1) && is_drawn(score * 2.1));
}

#[test]
fn quality_does_not_credit_it_on_a_project_that_it_was_trained_on() {
    let (project, repo, fix) = quiet_fix();
    project.write("known.csv", format!("sha\n{fix}\n"));
    project.run("quality --set known_fixes=known.csv");
    assert_eq!(recall(&project), 1);
    let root = repo.git(&["rev-list", "--max-parents=0", "HEAD"]);
    for (root, name, until, found) in
        [(&*root, "a/b", 2030, 0), (&*root, "a/b", 2001, 1), ("0", "Repo", 2030, 0)]
    {
        let row = json!({"root": root, "repo": name, "until": format!("{until}-01-01T00:00:00Z")});
        project.write("rules/ranker-projects.jsonl", row.to_string());
        let said = project.ok("run quality --set known_fixes=known.csv").stderr;
        assert_eq!(recall(&project), found);
        assert_eq!(said.contains("was trained on"), found == 0, "{said}");
    }
}

#[test]
fn corrections_refine_it_without_a_commit_seeing_its_own() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.import(1..9);
    let commit = |number: usize, word: &str| {
        repo.write(format!("m{number}.py"), format!("{word}({number})\n"))
            .commit(&format!("{word} part {number}"))
    };
    let habits: Vec<String> = (0..25).map(|it| commit(it, "Frobnicate")).collect();
    let others: Vec<String> = (25..90).map(|it| commit(it, "Polish")).collect();
    let scores = |corrected: &[String], refine: bool| {
        let rows: String = corrected.iter().map(|it| format!("{it},true\n")).collect();
        project.write("corrections.csv", format!("sha,label\n{rows}"));
        project.run(&format!("scores --set repo=repo --set refine={refine}"));
        let rows = project.rows("scores");
        [&habits[24], &others[0]]
            .map(|sha| rows.iter().find(|it| it["sha"] == *sha).unwrap()["score"].as_f64().unwrap())
    };
    let (plain, refined) = (scores(&habits[..24], false), scores(&habits[..24], true));
    assert!(plain[0] < 0.3 && refined[0] > 0.3 && refined[1] < 0.3, "{plain:?} {refined:?}");
    assert_eq!(scores(&habits, true)[0], refined[0]);
}

#[test]
fn a_guessed_category_is_marked_gives_no_cwe_and_is_one_of_the_users() {
    let (project, _, fix) = quiet_fix();
    project.run("");
    assert_has(
        &project.rows("security_commits")[0],
        json!({"sha": fix, "category": "xss", "is_category_guessed": true, "cwe": null}),
    );
    project.edit("rules/categories.yaml", "name: xss", "name: scripting");
    project.run("");
    assert_has(
        &project.rows("security_commits")[0],
        json!({"category": "other", "is_category_guessed": false}),
    );
}

#[test]
fn quality_keeps_to_the_period_and_a_score_must_be_a_share() {
    let (project, _, fix) = quiet_fix();
    project.write("known.csv", format!("sha\n{fix}\n"));
    project.run("quality --set known_fixes=known.csv --set since=2030-01-01");
    assert!(project.rows("missed_fixes").is_empty());
    project.try_to("run --set min_score=20").exits(2, &["min_score", "from 0 to 1"]);
    for (paths, rows) in [(".", 1), ("./", 1), ("view.*", 1), ("a<b€[\\", 0), ("view+php", 0)] {
        assert_eq!(
            project.run(&format!("--set paths={paths}"))["candidates"]["rows"],
            rows,
            "{paths}"
        );
    }
}
