//! The history pipeline's function pairs.

use serde_json::{Value, json};

use crate::pins::assert_rebuilt_elsewhere;
use crate::repo::{Repo, YEAR_2025};
use crate::support::{Project, assert_has};

const SOURCE: &str = "import os\n\n\ndef safe_join(root, name):\r\n    return root + name\r\n\n\ndef size(path):\n    return len(path)\n\n\ndef kind(path):\n    return path[0]";

fn named(project: &Project, name: &str) -> Value {
    project.rows("functions").into_iter().find(|it| it["name"] == name).unwrap()
}

#[test]
fn a_pair_is_sliced_from_the_blobs_and_carries_its_evidence() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.write("app/paths.py", SOURCE)
        .write("tests/test_paths.py", "def test_join():\n    assert 1\n")
        .commit("Start");
    repo.git(&["mv", "app/paths.py", "app/files.py"]);
    let fixed = SOURCE
        .replace("    return root +", "    check(name)\r\n    return root +")
        .replace("len(path)", "len( path )")
        + "  # Or none\n";
    repo.write(
        "app/files.py",
        fixed.replace("def kind(path):", "def kind(path):\n    # The first"),
    );
    let fix = repo
        .write("tests/test_paths.py", "def test_join():\n    assert 2\n")
        .commit("Fix path traversal vulnerability");
    let link = format!("https://github.com/a/repo/commit/{fix}");
    project.write("osv/a.json", json!({"id": "CVE-2099-0001", "details": "safe_join takes a name of any size or kind.", "references": [{"url": link}]}).to_string());
    project.run("security_commits functions --set repo=repo --set advisories=osv");

    let parent = project.rows("security_commits").remove(0);
    assert_has(
        &named(&project, "safe_join"),
        json!({
            "sha": fix, "path": "app/files.py", "before_path": "app/paths.py", "language": "Python", "change": "modified",
            "before": "def safe_join(root, name):\r\n    return root + name\r\n", "before_start_line": 4, "after_end_line": 6,
            "evidence": ["only-function", "named-by-advisory"], "is_test": false, "category": "path-traversal", "quality_tier": "gold",
            "cwe": parent["cwe"], "split": parent["split"], "provenance": parent["provenance"],
        }),
    );
    assert_has(
        &named(&project, "size"),
        json!({"is_whitespace_only": true, "is_comment_only": false, "is_named_by_advisory": false, "evidence": []}),
    );
    assert_has(
        &named(&project, "kind"),
        json!({"is_whitespace_only": false, "is_comment_only": true, "is_only_function": false}),
    );
    assert_has(&named(&project, "test_join"), json!({"is_test": true, "is_only_function": false}));
    for row in project.rows("functions") {
        for (side, commit, path) in
            [("before", format!("{fix}~"), "before_path"), ("after", fix.clone(), "path")]
        {
            let place = format!("{commit}:{}", row[path].as_str().unwrap());
            assert_eq!(row[format!("{side}_blob")], repo.git(&["rev-parse", &place]));
            let blob = crate::support::sealed("git", &repo.folder)
                .args(["show", &place])
                .output()
                .unwrap()
                .stdout;
            let lines: Vec<_> = blob.split_inclusive(|it| *it == b'\n').collect();
            let [start, end] = ["start", "end"]
                .map(|it| row[format!("{side}_{it}_line")].as_u64().unwrap() as usize);
            assert_eq!(row[side].as_str().unwrap().as_bytes(), lines[start - 1..end].concat());
        }
    }
    assert!(project.read("out/functions.dictionary.md").contains("licence of the repository"));
    project.ok(&format!("why {}", &fix[..9])).prints(&["security_commits"]);
    assert_rebuilt_elsewhere(project);
}

#[test]
fn a_body_that_is_in_train_is_left_out_of_eval() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.write("a.c", "int a() { return one; }\n")
        .write("b.c", "int copy()\n{\n  return two; /* same */\n}\nint own() { return 3; }\n")
        .commit("Start");
    repo.write("a.c", "int a() { return two; }\n")
        .commit("Fix buffer overflow vulnerability in the reader");
    repo.clock.set(YEAR_2025);
    repo.write("b.c", "int copy() { return four; }\nint own() { return 5; }\n")
        .commit("Fix XSS vulnerability in the writer");
    let nodes = project.run("functions --set repo=repo");
    assert_eq!(
        [project.column("functions", "name"), project.column("functions", "split")],
        [json!(["a", "own"]), json!(["train", "eval"])]
    );
    assert_eq!(nodes["functions"]["filtered"], json!({"its body is also in train": 1}));
    assert_eq!(named(&project, "own")["is_only_function"], false);
}

#[test]
fn a_file_that_is_too_large_or_not_utf8_loses_no_other() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    let write = |digit: u8| {
        repo.write("a.c", [&b"int a() { /* \xe9 */ return "[..], &[digit], b"; }"].concat());
        repo.write("big.c", format!("int b() {{ return {digit}; }}{}", "\n".repeat(2 << 20)))
    };
    write(b'1').commit("Start");
    write(b'2').commit("Fix buffer overflow vulnerability");
    project.ok("run functions --set repo=repo").exits(0, &["the file is over 2 MiB"]);
    assert_has(&named(&project, "a"), json!({"is_utf8": false, "is_only_function": false}));
}
