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
        .write("fuzz/join.py", "def fuzz_join():\n    return 1\n")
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
        .write("fuzz/join.py", "def fuzz_join():\n    return 2\n")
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
    project.ok(&format!("why {}", &fix[..9])).prints(&["is in security-commits"]);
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

/// The rows of one commit that changes `OLD` in each of these files.
fn changed(files: &[(&str, &str)], encode: fn(&str) -> Vec<u8>) -> Vec<Value> {
    let project = Project::empty();
    let repo = Repo::new(&project, "repo");
    for word in ["OLD", "NEW"] {
        files
            .iter()
            .for_each(|(path, text)| _ = repo.write(path, encode(&text.replace("OLD", word))));
        repo.commit(word);
    }
    project.write("pipeline.yaml", "nodes: {commits: {op: git_commits, repo: repo}, pairs: {op: git_functions, over: commits, where: commits.parents, repo: repo}}");
    project.run("");
    project.rows("pairs")
}

#[test]
fn a_file_in_utf16_gives_the_text_that_it_has_in_utf8() {
    let file = [("A.cs", "\u{feff}class A {\r\n int B() { return OLD + 'é'; }\r\n}\r\n")];
    let little: fn(&str) -> Vec<u8> = |it| it.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for encode in [little, |it| it.encode_utf16().flat_map(u16::to_be_bytes).collect()] {
        let expected = json!({"name": "A.B", "after": " int B() { return NEW + 'é'; }\r\n", "after_start_line": 2, "is_utf8": false});
        assert_has(&changed(&file, encode)[0], expected);
    }
}

#[test]
fn no_function_is_the_only_one_while_a_change_lies_in_text_that_was_not_parsed() {
    let sound = ("a.c", "int a(void) { return OLD; }\n");
    for (other, is_only) in [
        (("b.c", "int limit = OLD;\n"), true),
        (("b.c", "GETTER(b, OLD)\n"), false),
        (("b.c", "BEGIN(b)\n if (OLD) return 1;\nEND\n"), false),
        (("b.py", "def b(:\n  ] OLD (\n"), false),
        (("b.js", "function b( {{ ]] OLD"), false),
    ] {
        let rows = changed(&[sound, other], |it| it.into());
        assert_has(&rows[0], json!({"name": "a", "is_only_function": is_only}));
    }
    let stumbles = changed(&[("a.java", "class A { void a() { b(OLD ]; } }")], |it| it.into());
    assert_has(&stumbles[0], json!({"has_syntax_error": true, "is_only_function": false}));
}

#[test]
fn minified_javascript_is_left_out_whatever_its_name() {
    let [classic, arrows] = ["function m@(t){t.go();return OLD}", "export const m@=t=>t.go(OLD);"]
        .map(|it| String::from_iter((0..50).map(|at| it.replace('@', &at.to_string()))));
    let (classic, arrows) = (format!("/*! A licence */\n{classic}\n"), arrows + &"\n".repeat(99));
    let style = "a.function { color: red; }".repeat(500);
    let data = format!("var style = '{style}';\nfunction show() {{ return OLD; }}\n");
    let files = [("app.0943.js", &*classic), ("core-07a.js", &*arrows), ("style.js", &*data)];
    let rows = changed(&files, |it| it.into());
    assert_eq!(rows.len(), 1);
    assert_has(&rows[0], json!({"name": "show", "is_only_function": false}));
}
