//! `release`. tests/readers.py loads its files with the real readers.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::repo::{Repo, sha256};
use crate::support::{Project, assert_has, files_in, in_checkout, notes};

const RELEASE: &str = "release: {op: release, over: notes, license: CC0-1.0}";

/// The rows of one configuration, as its files hold them.
fn shipped(project: &Project, config: &str) -> Vec<Value> {
    let reader = Project::empty();
    let data = project.path("out/release/data").join(config);
    let node = json!({"op": "read", "path": data, "key": "sha"});
    reader.write("pipeline.yaml", json!({"nodes": {"rows": node}}).to_string());
    reader.ok("run");
    reader.rows("rows")
}

#[test]
fn the_default_holds_gold_rows_and_nothing_that_gives_the_label_away() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    for number in 0..4 {
        repo.write(format!("part{number}.py"), "x = 1\n").commit(&format!("Add part {number}"));
    }
    repo.write("CHANGES.md", "- Closed a hole\n").write("a.py", "check(path)  # CVE-2099-0007\n");
    let gold =
        repo.commit("Merge commit from fork\n\n* Reject paths outside the root (CVE-2099-0007)\n\nSee GHSA-2222-3333-cfgh");
    let weak = repo.write("b.py", "escape(name)\n").commit("Fix XSS vulnerability in the name");
    let fixes = |config| {
        let rows = shipped(&project, config).into_iter().filter(|it| it["is_security_fix"] == true);
        rows.collect::<Vec<_>>()
    };
    let card = || project.read("out/release/README.md");

    project.ok("run release --set repo=repo").exits(0, &["declares no licence"]);
    assert_eq!(fixes("default").len(), 2);
    assert!(card().contains("No row is gold") && card().contains("| Rules' label"), "{}", card());

    let url = format!("https://github.com/a/repo/commit/{gold}");
    let advisory = json!({"id": "GHSA-2222-3333-cfgh", "modified": "2025-01-01T00:00:00Z",
        "aliases": ["CVE-2099-0007"], "references": [{"type": "FIX", "url": url}]});
    project.write("osv/a.json", advisory.to_string());
    project.ok("run release --set repo=repo --set advisories=osv --set license=cc-by-4.0");
    let [fix] = &fixes("default")[..] else { panic!("{:?}", fixes("default")) };
    assert_has(fix, json!({"sha": gold, "subject": "Reject paths outside the root", "body": ""}));
    let diff = fix["diff"].as_str().unwrap();
    assert!(diff.contains("+check(path)") && !diff.contains("CHANGES"), "{diff}");
    assert_eq!(fix["diff_chars"], diff.chars().count());
    let everything = json!(shipped(&project, "default")).to_string();
    for word in ["CVE-", "GHSA-", "\"signals\"", "\"quality_tier\"", "\"is_canonical\"", &weak] {
        assert!(!everything.contains(word), "{word}");
    }
    assert_eq!(shipped(&project, "default").len(), 2);
    assert_eq!(fixes("full").len(), 2);
    assert!(json!(fixes("full")).to_string().contains("CHANGES.md"));
    assert!(!card().contains("No row is gold") && card().contains("license: cc-by-4.0"));
    assert!(card().contains("| `is_security_fix` | The advisories' label | `advisory` | 1 |"));
}

#[test]
fn a_release_has_nothing_private_and_its_recipe_makes_it_again() {
    let project = Project::history();
    project.ok("run release attribution --set license=MIT");
    let release = files_in(&project.path("out/release"));
    let author = project.rows("commits --private")[0]["author_email"].as_str().unwrap().to_owned();
    let rows = json!(shipped(&project, "full")).to_string();
    let home = project.path("").display().to_string();
    for text in release.values().map(|it| String::from_utf8_lossy(it)).chain([rows.into()]) {
        assert!(!text.contains(&author) && !text.contains(home.trim_end_matches('/')));
    }
    let sums = release.iter().filter(|it| it.0 != "SHA256SUMS");
    for (name, bytes) in sums {
        let line = format!("{}  {}\n", sha256(bytes), name.display());
        assert!(project.read("out/release/SHA256SUMS").contains(&line), "{line}");
    }

    let reader = Project::empty();
    reader.copy(&project.path("out/release/recipe"), "");
    let bundle = in_checkout("examples/sample-history/made-up-history.bundle");
    reader.ok(&format!("run release --set license=MIT --set repo={}", bundle.display()));
    let data = |it: &Project| files_in(&it.path("out/release/data"));
    assert!(data(&reader) == data(&project));
}

#[test]
fn a_rebuild_replaces_its_own_files_and_keeps_the_users() {
    let project = Project::over_notes(&notes(3), RELEASE);
    let data = || files_in(&project.path("out/release/data")).into_keys().collect::<Vec<PathBuf>>();
    project.ok("run");
    let first = data();
    assert_eq!(project.ok("plan --json").json()["outputs"], json!([]));
    project.write("out/release/.git/HEAD", "mine");
    project.write("in.jsonl", notes(4));
    project.ok("run");
    assert!(data().len() == 1 && data() != first, "{:?}", data());
    assert_eq!(project.read("out/release/.git/HEAD"), "mine");
    project.ok("run --cache clean-cache --out clean");
    let mut rebuilt = files_in(&project.path("out/release"));
    rebuilt.retain(|name, _| !name.starts_with(".git"));
    assert!(rebuilt == files_in(&project.path("clean/release")), "{:?}", rebuilt.keys());

    let mut whole = files_in(&project.path("out/release"));
    for kept in ["README.md.1.bak", "README.md.2.bak"] {
        project.write("out/release/README.md", kept);
        project.ok("run").exits(0, &[kept]);
        whole.insert(kept.into(), kept.into());
    }
    assert!(files_in(&project.path("out/release")) == whole);
}

#[test]
fn a_file_that_the_user_added_to_the_checksums_stays() {
    let project = Project::over_notes(&notes(3), RELEASE);
    project.ok("run");
    project.write("out/release/mine", "");
    let of_nothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    let checksums = project.read("out/release/SHA256SUMS") + of_nothing + "  mine\n";
    project.write("out/release/SHA256SUMS", &checksums);
    project.ok("run");
    assert_eq!(project.read("out/release/mine"), "");
    assert_eq!(project.read("out/release/SHA256SUMS.1.bak"), checksums);
}

#[test]
fn a_pin_gives_the_same_release_with_no_source() {
    let project = Project::over_notes(&notes(30), RELEASE);
    project.ok("run");
    project.ok("pin v1");
    let remote = format!("file://{}", project.path("remote").display());
    project.ok(&format!("push --audit {remote}"));
    let stranger = Project::empty();
    stranger.ok(&format!("pull {remote}"));
    stranger.ok("run --pin v1");
    assert!(files_in(&stranger.path("out")) == files_in(&project.path("out")));
    stranger.ok("verify --pin v1");
    stranger.ok("report --pin v1");
}

#[test]
fn a_release_refuses_what_is_private_or_could_not_be_loaded() {
    let project = Project::over_notes(&notes(3), RELEASE);
    project.edit("pipeline.yaml", "key: id", "key: id, private: true");
    project.try_to("run").exits(2, &["is private", "a release is published"]);

    let nodes = "none_left: {op: select, over: notes, where: notes.n > 50, columns: {n: notes.n}}
        release: {op: release, over: none_left}";
    let project = Project::over_notes(&notes(3), nodes);
    project.try_to("run").exits(1, &["has no rows, and nothing could load it"]);
    assert!(!project.path("out/release/README.md").exists());

    for url in ["https://me:hunter2@example.org/a", "https://example.org/a?access_token=hunter2"] {
        let project = Project::over_notes(&notes(3), RELEASE);
        project.edit("pipeline.yaml", "nodes:", &format!("params: {{source: \"{url}\"}}\nnodes:"));
        let ran = project.try_to("run").exits(2, &["pipeline.yaml:2 has a URL with a password"]);
        assert!(!ran.stderr.contains("hunter2"));
    }
}

#[test]
fn splits_that_would_merge_are_refused_and_one_with_a_single_class_is_warned_of() {
    let nodes = "parted: {op: select, over: notes, columns: {part: {value: \"'a-b' if notes.n else 'a b'\", role: split}, odd: {value: notes.n is odd, role: label}}}
        release: {op: release, over: parted}";
    let project = Project::over_notes(&notes(3), nodes);
    project.try_to("run").exits(1, &["the splits `a b` and `a-b` would have one name"]);
    project.edit("pipeline.yaml", "'a b'", "'_x'");
    let warning = "every row in `split_x` of `default` has the `odd` `false`";
    project.ok("run").exits(0, &[warning]);
    let card = project.read("out/release/README.md");
    assert!(card.contains(warning) && card.contains("| `a_b` | `false` 1, `true` 1 |"), "{card}");
}

#[test]
fn a_correction_overrides_a_cves_label_and_the_card_says_whose_it_is() {
    let project = Project::empty();
    project.ok("init cve");
    project.write("mine.csv", "CVE;Label;Note\ncve-2099-0001;79;Read again\nCVE-2099-0002;wrong;\nCVE-2099-9999;CWE-22;\n");
    project.ok("run release --set corrections=mine.csv").exits(0, &["not in the corpus"]);
    let rows = project.rows("cve_fixes");
    assert_has(
        &rows[0],
        json!({"cwe_final": "CWE-79", "label_source": "corrected", "correction_note": "Read again"}),
    );
    assert_has(&rows[1], json!({"cwe_final": null, "label_source": "corrected"}));
    let card = project.read("out/release/README.md");
    assert!(
        card.contains("| `cwe_final` | Corrected by the dataset's author | `user` | 1 |"),
        "{card}"
    );

    project.write("mine.csv", "cve,label\nCVE-2099-0001,maybe\n");
    project
        .try_to("run --set corrections=mine.csv")
        .exits(1, &["A label is false, or one weakness"]);
}
