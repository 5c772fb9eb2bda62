//! The patch recipe against git itself, and the view.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::repo::{Repo, patch_project, sha256};
use crate::support::Project;

#[track_caller]
fn assert_patches_are_gits(project: &Project, repo: &Repo, count: usize) {
    project.run("");
    let rows = project.rows("patches");
    assert_eq!(rows.len(), count);
    for row in rows {
        let sha = row["_key"].as_str().unwrap();
        let expected = repo.patch_by_git(sha);
        if row["patch_sha256"] != sha256(&expected) {
            let ours = project.ok(&format!("show patches --key {sha} --cell patch")).stdout;
            panic!("git:\n{:.3000}\nours:\n{ours:.3000}", String::from_utf8_lossy(&expected));
        }
    }
}

/// One commit for each thing that git prints in a way of its own. Gives their number.
fn awkward_history(repo: &Repo) -> usize {
    let path = |name: &str| repo.folder.join(name);
    let numbered = |changed: &[usize]| -> String {
        (0..40)
            .map(|at| format!("  line {at}{}\n", if changed.contains(&at) { "!" } else { "" }))
            .collect()
    };
    let head = format!("fn {}é(long)\n", "x".repeat(76));
    repo.write("a.c", format!("{head}{}", numbered(&[])))
        .write("a/b", "x\n")
        .write("a-b", "no newline")
        .commit("root");
    repo.write("a.c", format!("{head}{}", numbered(&[5, 12, 20, 39])))
        .write("a-b", "no newline still")
        .commit("hunks");
    repo.write("with space", "x\n")
        .write("quo\"te\ttab é", "x\n")
        .write(OsStr::from_bytes(b"latin\xe9"), b"caf\xe9\r\n")
        .commit("paths");
    repo.write("empty", "")
        .write("binary", b"a\0b")
        .write("late-nul", [&[b'x'; 8001][..], b"\0"].concat())
        .commit("binary");
    fs::set_permissions(path("binary"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::set_permissions(path("a-b"), fs::Permissions::from_mode(0o755)).unwrap();
    repo.write("a-b", "both\n").write("empty", "filled\n").commit("modes");
    fs::remove_file(path("with space")).unwrap();
    symlink("a.c", path("with space")).unwrap();
    fs::remove_dir_all(path("a")).unwrap();
    repo.write("a", "a folder no more\n").write("empty", "").commit("types");
    repo.git(&["mv", "a.c", "moved.c"]);
    fs::remove_file(path("binary")).unwrap();
    fs::remove_file(path("empty")).unwrap();
    repo.write("moved.c", numbered(&[1])).commit("rename and edit");
    repo.write("huge", (0..90_000).map(|at| format!("line {at}\n")).collect::<String>())
        .commit("cut");
    (0..2000).for_each(|at| _ = repo.write(format!("many/{at}"), "x\n"));
    repo.commit("many files");
    repo.commit("nothing");
    repo.git(&["switch", "--quiet", "--create", "side", "HEAD~1"]);
    repo.write("side", "x\n").commit("side");
    let mut last = repo.merge("side", "merge");
    for message in ["add a submodule", "move a submodule"] {
        repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{last},module")]);
        last = repo.commit_index(message);
    }
    14
}

#[test]
fn awkward_changes_give_gits_bytes_whatever_the_configuration() {
    for hash in ["sha1", "sha256"] {
        let project = patch_project();
        let repo = Repo::with_hash(&project, "repo", hash);
        let count = awkward_history(&repo);
        repo.git(&["replace", "HEAD~1", "HEAD~5"]);
        repo.write(".git/info/attributes", "* -diff\n");
        project.write(
            ".gitconfig",
            "[diff]\nalgorithm = patience\nnoprefix = true\ncontext = 9\n[core]\nquotepath = off\n",
        );
        assert_patches_are_gits(&project, &repo, count);
    }
}

#[test]
fn random_edits_give_gits_bytes() {
    let project = patch_project();
    let repo = Repo::new(&project, "repo");
    let mut random = fastrand::Rng::with_seed(7);
    let words = [
        "def f():\n",
        "    x = 1\n",
        "    return x\n",
        "\n",
        "}\n",
        "\tif (y) {\n",
        "$z \n",
        "  end\r\n",
        "\x0c\n",
        " \x0b\n",
    ];
    let mut files = vec![Vec::new(); 12];
    for _ in 0..25 {
        for (name, file) in files.iter_mut().enumerate() {
            for _ in 0..random.usize(1..5) {
                let at = random.usize(..=file.len());
                let new: Vec<&str> =
                    (0..random.usize(..6)).map(|_| words[random.usize(..words.len())]).collect();
                file.splice(at..file.len().min(at + random.usize(..4)), new);
            }
            let text = file.concat();
            repo.write(name.to_string(), if random.bool() { text.trim_end() } else { &text });
        }
        repo.commit("edit");
    }
    assert_patches_are_gits(&project, &repo, 25);
}

#[test]
fn published_hashes_are_golden() {
    let project = patch_project();
    let repo = Repo::new(&project, "repo");
    repo.write("a.py", "x = 1\n").commit("root");
    project.run("");
    let (null, blob) = ("0".repeat(40), "7d4290a117a4ddcc11daae7ea675841033830c8f");
    let patch = format!(
        "diff --git a/a.py b/a.py\nnew file mode 100644\nindex {null}..{blob}\n--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+x = 1\n"
    );
    assert_eq!(project.column("patches", "patch_sha256"), json!([sha256(patch)]));
    assert_eq!(
        project.column("patches", "change_id"),
        json!([sha256(format!("000000 100644 {null} {blob} a.py\0"))])
    );
}

#[test]
fn the_view_puts_source_first_and_names_what_it_leaves_out() {
    let project = patch_project();
    let repo = Repo::new(&project, "repo");
    repo.write("CHANGES.md", "by someone@example.org\n")
        .write("a/tests/t.py", "test\n")
        .write("z.py", "source # escapes code generated by users\n");
    repo.write("yarn.lock", "HIDDEN\n")
        .write("vendor/v.go", "HIDDEN\n")
        .write("logo.png", b"\0HIDDEN");
    repo.write("parser.go", "// Code generated by a tool. DO NOT EDIT. HIDDEN\n").commit("small");
    repo.write("z.py", "é\n".repeat(20_000)).write("yarn.lock", "HIDDEN too\n").commit("large");
    project.run("");
    let rows = project.rows("patches");
    let (small, large) = (rows[0]["view"].as_str().unwrap(), rows[1]["view"].as_str().unwrap());
    let places = ["+source", "+test", "+by [address]", "lock file: yarn.lock"]
        .map(|it| small.find(it).unwrap());
    assert!(places.is_sorted() && !small.contains("HIDDEN"), "{small}");
    assert!(
        ["vendored: vendor/v.go", "binary: logo.png", "generated: parser.go"]
            .iter()
            .all(|it| small.contains(it))
    );
    assert_eq!(
        (&rows[0]["view_chars"], &rows[0]["view_truncated"]),
        (&json!(small.chars().count()), &json!(false))
    );
    assert_eq!((large.chars().count(), &rows[1]["view_truncated"]), (24_000, &json!(true)));
    assert!(large.ends_with("yarn.lock]\n") && rows[1]["view_chars"].as_u64() > Some(60_000));
}

#[test]
fn odd_headers_are_read() {
    let project = patch_project();
    let repo = Repo::new(&project, "repo");
    let mut tip = repo.write("a", "x\n").commit("root");
    let tree = repo.git(&["rev-parse", "HEAD^{tree}"]);
    let object = |kind: &str, bytes: &[u8]| {
        repo.git_given(&["hash-object", "-w", "--literally", "--stdin", "-t", kind], bytes)
    };
    for (time, rest) in [
        ("1700000000 +051800", &b"\nzone"[..]),
        ("1700000001 --700", b"encoding ISO-8859-1\n\ncaf\xe9"),
        ("1700000002 +0000", b"\nbad \xff byte"),
        ("12345678901234567890 +0000", b"\nno date"),
    ] {
        let who = [&b"N\xe9 <n@example.invalid> "[..], time.as_bytes(), b"\n"].concat();
        tip = object(
            "commit",
            &[
                format!("tree {tree}\nparent {tip}\nauthor ").as_bytes(),
                &who,
                b"committer ",
                &who,
                rest,
            ]
            .concat(),
        );
    }
    let tag = object(
        "tag",
        format!("object {tip}\ntype commit\ntag old\ntagger N <n@example.invalid>\n\nno time\n")
            .as_bytes(),
    );
    repo.write(".git/refs/tags/old", tag).write(".git/refs/tags/of-a-tree", &tree);
    project.run("");
    assert_eq!(
        project.column("commits", "subject"),
        json!(["no date", "root", "zone", "café", "bad \u{fffd} byte"])
    );
    assert_eq!(project.column("commits", "date")[0], json!(null));
    assert_eq!(project.column("commits", "date")[2], "2023-11-14T22:13:20Z");
}

#[test]
fn a_merge_brings_what_git_says() {
    let project = patch_project();
    let repo = Repo::new(&project, "repo");
    let mut random = fastrand::Rng::with_seed(3);
    let tree = repo.git(&["write-tree"]);
    let mut commits: Vec<String> = Vec::new();
    for number in 0..60 {
        // Clocks that lie must not matter.
        repo.clock.set(crate::repo::YEAR_2023 + random.i64(0..9999));
        let mut arguments =
            vec!["commit-tree".into(), tree.clone(), "-m".into(), number.to_string()];
        for _ in 0..random.usize(1..3).min(number) {
            arguments.extend([
                "-p".into(),
                commits[random.usize(number.saturating_sub(9)..number)].clone(),
            ]);
        }
        commits.push(repo.git(&arguments.iter().map(String::as_str).collect::<Vec<_>>()));
        repo.write(format!(".git/refs/heads/b{number}"), &commits[number]);
    }
    project.run("commits");
    let merges: Vec<_> =
        project.rows("commits").into_iter().filter(|row| row["is_merge"] == true).collect();
    assert!(
        merges.iter().any(|it| it["is_large_merge"] == true)
            && merges.iter().any(|it| it["brings"] != json!([]))
    );
    for merge in merges {
        let [first, second] = [0, 1].map(|at| merge["parents"][at].as_str().unwrap());
        let [old, new] = [first, second].map(|tip| repo.git(&["rev-list", tip]));
        let mut brought: Vec<&str> = new.lines().filter(|it| !old.contains(it)).collect();
        brought.sort();
        assert_eq!(merge["is_large_merge"], brought.len() > 5);
        assert_eq!(merge["brings"], if brought.len() > 5 { json!([]) } else { json!(brought) });
    }
}

#[test]
fn the_shortcuts_on_huge_files_are_gits() {
    let project = patch_project();
    let repo = Repo::new(&project, "repo");
    let mut random = fastrand::Rng::with_seed(11);
    let mut lines: Vec<u32> = (0..40_000).map(|_| random.u32(..300)).collect();
    for _ in 0..4 {
        repo.write("huge", lines.iter().map(|line| format!("{line}\n")).collect::<String>())
            .commit("edit");
        for _ in 0..150 {
            let at = random.usize(..lines.len() - 90);
            let moved: Vec<u32> = lines.drain(at..at + random.usize(..90)).collect();
            let to = random.usize(..lines.len());
            lines.splice(to..to, moved);
        }
    }
    assert_patches_are_gits(&project, &repo, 4);
}
