//! What makes a release fit to train on: matched negatives, splits, functions and the card's audit.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::repo::Repo;
use crate::support::{Project, assert_has, files_in};

/// The rows of a configuration, by split.
fn splits(project: &Project, config: &str) -> Vec<(String, Vec<Value>)> {
    let folder = project.path("out/release/data").join(config);
    let read = |file: std::path::PathBuf| {
        let (reader, name) = (Project::empty(), file.file_name().unwrap().to_str().unwrap());
        let key = if config == "functions" { "id" } else { "sha" };
        let node = json!({"op": "read", "path": folder.join(name), "key": key});
        reader.write("pipeline.yaml", json!({"nodes": {"rows": node}}).to_string());
        reader.ok("run");
        (name.split('-').next().unwrap().to_owned(), reader.rows("rows"))
    };
    files_in(&folder).into_keys().map(read).collect()
}

fn all(project: &Project, config: &str) -> Vec<Value> {
    splits(project, config).into_iter().flat_map(|it| it.1).collect()
}

fn correct(project: &Project, fixes: &[String]) {
    let rows: String = fixes.iter().map(|it| format!("{it},true\n")).collect();
    project.write("corrections.csv", format!("sha,label\n{rows}"));
}

/// A file of `count` lines that no other has.
fn lines_of(name: &str, count: usize) -> String {
    (0..count).map(|it| format!("total_{name}_{it} = compute({it})\n")).collect()
}

#[test]
fn each_fix_has_negatives_of_its_project_split_language_and_size() {
    let (project, mut gold) = (Project::history(), Vec::new());
    for (name, every) in [("a", 3), ("b", 12)] {
        let repo = Repo::new(&project, name);
        for number in 0..96 {
            let (name, kind) = (format!("{name}{number}"), number % 8);
            let file = format!("{name}.{}", ["go", "py"][usize::from(kind % 2 == 0)]);
            repo.write(file, lines_of(&name, if kind < 4 { 2 } else { 60 }));
            // A third are flagged, and some of the short ones in Python are gold.
            let is_flagged = number / 8 % 3 == 0;
            let sha = repo
                .commit(&format!("{} {name}", if is_flagged { "Fix XSS in" } else { "Polish" }));
            gold.extend(
                (is_flagged && kind % 2 == 0 && kind < 4 && number / 8 % every == 0).then_some(sha),
            );
        }
    }
    correct(&project, &gold);
    project.ok("set repo=a,b split_date=2030-01-01 validation_share=0");
    project.run("release");
    let rows = all(&project, "default");
    for (repo, fixes) in [("a", 8), ("b", 2)] {
        let count = |label| {
            rows.iter().filter(|it| it["repo"] == repo && it["is_security_fix"] == label).count()
        };
        assert_eq!([count(true), count(false)], [fixes; 2]);
    }
    assert!(
        rows.iter().all(|it| it["language"] == "Python" && it["diff_chars"].as_u64() < Some(400))
    );
    assert!(rows.iter().all(|it| it["date"].is_string() && it["group"].is_string()));
    let card = project.read("out/release/README.md");
    assert!(card.contains("`eval` is left out of `default`, because it has no rows"), "{card}");

    project.remove(&["corrections.csv"]);
    project.run("release --set validation_share=0.3 --set eval_projects=b");
    for config in ["default", "full"] {
        let (splits, mut groups) = (splits(&project, config), BTreeSet::new());
        assert_eq!(Vec::from_iter(splits.iter().map(|it| &it.0)), ["eval", "train", "validation"]);
        for (name, rows) in &splits {
            assert_eq!(
                rows.iter().filter(|it| it["is_security_fix"] == true).count() * 2,
                rows.len()
            );
            assert!(rows.iter().all(|it| (it["repo"] == "b") == (name == "eval")));
            assert!(rows.iter().all(|it| groups.insert(it["group"].to_string())));
        }
    }
}

#[test]
fn the_card_tells_when_size_gives_the_label_away() {
    let auc = |fix_lines: usize| {
        let project = Project::history();
        let repo = Repo::new(&project, "repo");
        repo.write("LICENSE.txt", "Mine");
        let mut tip = String::new();
        for number in 0..40 {
            let (name, is_fix) = (format!("m{number}"), number % 2 == 0);
            repo.write(format!("{name}.py"), lines_of(&name, if is_fix { fix_lines } else { 2 }));
            tip = repo.commit(&format!("{} {name}", if is_fix { "Fix XSS in" } else { "Polish" }));
        }
        project.run("release --set repo=repo");
        let card = project.read("out/release/README.md");
        assert!(
            card.contains(&format!("- `repo` at {tip}, with its licence in LICENSE.txt")),
            "{card}"
        );
        card.split("an AUC of ").nth(1).unwrap()[..4].parse::<f64>().unwrap()
    };
    assert!(auc(2) <= 0.55 && auc(90) > 0.95);
}

#[test]
fn the_card_names_no_unpushed_tip() {
    let project = Project::history();
    let origin = Repo::new(&project, "origin");
    origin.import(0..20);
    origin.git(&["clone", "--quiet", ".", "../clone"]);
    let unpushed = Repo::at(project.path("clone")).write("a.py", "1\n").commit("Under embargo");
    project.run("release --set repo=clone");
    let card = project.read("out/release/README.md");
    assert!(
        card.contains(&origin.git(&["rev-parse", "HEAD"])) && !card.contains(&unpushed),
        "{card}"
    );
    assert!(card.contains("with no licence file"));
}

#[test]
fn a_change_has_one_row_and_no_subject_is_left_bare() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.import(1..9);
    let fix = |name: &str, message: &str| {
        repo.write(format!("src/{name}.py"), lines_of(name, 4)).commit(message)
    };
    let mut gold = vec![
        fix("a", "CVE-2099-0001"),
        fix("b", "Fix for CVE-2099-0002\n\nCheck the length\n\nIt was not."),
        fix("c", "Merge commit from fork"),
    ];
    repo.git(&["switch", "--quiet", "--create", "old", "HEAD~5"]);
    gold.push(fix("a", "Another wording of the first"));
    correct(&project, &gold);
    project.run("release --set repo=repo --set validation_share=0");
    let rows = all(&project, "default");
    let fixes = rows.iter().filter(|it| it["is_security_fix"] == true);
    let texts = BTreeSet::from_iter(fixes.map(|it| format!("{} {}", it["subject"], it["body"])));
    assert_eq!(
        Vec::from_iter(texts),
        [r#""Check the length" "It was not.""#, r#""Update a.py" """#, r#""Update c.py" """#]
    );
    assert_eq!(rows.len(), 6);
    assert_eq!(
        rows.iter().filter(|it| it["subject"].as_str().unwrap().starts_with("Update ")).count(),
        4
    );
    for name in files_in(&project.path("out/release/data/default")).keys() {
        project.ok(&format!("verify out/release/data/default/{} --repo repo", name.display()));
    }
}

#[test]
fn the_subject_of_a_merge_does_not_tell_its_label() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.import(1..2);
    let merge = |name: &str, subject: &str| {
        repo.git(&["switch", "--quiet", "--create", name]);
        repo.write(format!("{name}.py"), lines_of(name, 3)).commit(&format!("Begin {name}"));
        repo.write(format!("{name}_too.py"), lines_of(&format!("{name}_too"), 3))
            .commit(&format!("End {name}"));
        repo.merge(name, &format!("{subject}\n\nsecurity: add {name}"))
    };
    let other = merge("b", "Merge pull request #2 from someone/b");
    let fix = merge("a", "Merge commit from fork");
    project.write("corrections.csv", format!("sha,label\n{fix},true\n{other},false\n"));
    project.run("release --set repo=repo --set validation_share=0");
    let rows = all(&project, "default");
    let subject = |sha: &str| rows.iter().find(|it| it["sha"] == sha).unwrap()["subject"].clone();
    assert_eq!([subject(&fix), subject(&other)], ["add a", "add b"]);
}

#[test]
fn a_split_of_one_label_is_left_out_and_the_card_says_why() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.import(0..21);
    let last = repo.git(&["log", "-1", "--format=%cI"]);
    let ran = project.ok(&format!(
        "run release --set repo=repo --set validation_share=0 --set split_date={last}"
    ));
    let why =
        "`eval` is left out of `default`, because every row in it has the `is_security_fix` `true`";
    assert!(ran.stderr.contains(why) && project.read("out/release/README.md").contains(why));
    assert_eq!(splits(&project, "default").len(), 1);
}

#[test]
fn a_vulnerable_function_has_its_fixed_twin_and_an_untouched_one() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    let source = |guards: [&str; 3]| {
        let function = |(name, guard): (&str, &str)| {
            format!("def {name}(path):\n{guard}    return {name}_file(path)\n\n")
        };
        let long = format!("def long():\n{}", "    step()\n".repeat(40));
        ["read", "write", "stat", "list"]
            .into_iter()
            .zip(guards.into_iter().chain([""]))
            .map(function)
            .collect::<String>()
            + &long
    };
    let (once, twice) =
        ("    check(path)\n", "    check(path)\n    limit(path)  # CVE-2099-0001\n");
    repo.write("a.py", source([""; 3])).commit("Start");
    let earlier = repo.write("a.py", source([once, "", ""])).commit("One");
    let later = repo.write("a.py", source([twice, "", ""])).commit("Two");
    let unclear = repo.write("a.py", source([twice, once, once])).commit("Three");
    correct(&project, &[earlier, later.clone(), unclear]);
    project.run("release --set repo=repo --set validation_share=0");
    let mut rows = all(&project, "functions");
    rows.sort_by_key(|it| it["kind"].to_string());
    let [fixed, untouched, vulnerable] = &rows[..] else { panic!("{rows:?}") };
    let before = "def read(path):\n    check(path)\n    return read_file(path)";
    assert_has(
        vulnerable,
        json!({"func": before, "target": 1, "project": "repo", "commit_id": later}),
    );
    let after = before.replace("check(path)\n", "check(path)\n    limit(path)  #\n");
    assert_has(fixed, json!({"func": after, "target": 0, "commit_id": later, "cwe": null}));
    assert_has(untouched, json!({"name": "list", "target": 0}));
}
