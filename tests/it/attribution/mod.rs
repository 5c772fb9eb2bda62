//! The target `attribution`.

mod blame;
mod skill_gap;

use serde_json::{Value, json};

use crate::repo::Repo;
use crate::support::{Project, assert_has, executed, files_in};

const LOADER: &str = "int load(struct conn *c, char *name)\n{\n  char buffer[64];\n  log_request(c, name);\n  \
    memcpy(buffer, name, name_length(name));\n  return open_file(c, buffer);\n}\n";
const LISTED: &str = "attribution --set repo=repo --set fixes=fixes.csv";

fn started() -> (Project, Repo) {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.write("src/load.c", LOADER.replace("  memcpy(buffer, name, name_length(name));\n", ""));
    repo.commit("Start");
    (project, repo)
}

#[track_caller]
fn replace(repo: &Repo, path: &str, old: &str, new: &str) -> String {
    let text = std::fs::read_to_string(repo.folder.join(path)).unwrap();
    assert!(text.contains(old), "{path} lacks {old}");
    repo.write(path, text.replace(old, new));
    repo.commit("Edit")
}

fn commit_as(repo: &Repo, name: &str, message: &str) -> String {
    repo.commit(message);
    repo.git(&[
        "commit",
        "--quiet",
        "--amend",
        "--no-edit",
        &format!("--author={name} <{name}@example.invalid>"),
    ]);
    repo.git(&["rev-parse", "HEAD"])
}

/// The rows of the published file, which `show` would hide.
fn published(project: &Project) -> Vec<Value> {
    let reader = Project::empty();
    reader.write(
        "pipeline.yaml",
        format!(
            "nodes: {{a: {{op: read, key: sha, path: {}}}}}",
            project.path("out/private/attribution.parquet").display()
        ),
    );
    reader.run("");
    reader.rows("a")
}

fn attributed(project: &Project, fix: &str) -> Value {
    project.write("fixes.csv", format!("sha\n{fix}\n"));
    project.run(LISTED);
    published(project).remove(0)
}

#[test]
fn a_line_is_followed_through_edits_that_keep_its_meaning() {
    let (project, repo) = started();
    repo.write("src/load.c", LOADER)
        .write(".mailmap", "First Author <first@example.invalid> <one@example.invalid>\n");
    let introducer = commit_as(&repo, "one", "Copy the name");
    let indented = replace(&repo, "src/load.c", "  ", "\t");
    let wrapped = replace(&repo, "src/load.c", "buffer, name, ", "buffer, name, /* all */\n\t\t");
    let renamed = replace(&repo, "src/load.c", "name_length", "get_name_length");
    repo.git(&["mv", "src/load.c", "src/files.c"]);
    repo.commit("Rename the file");
    let text = std::fs::read_to_string(repo.folder.join("src/files.c")).unwrap();
    repo.write("src/files.c", "int other;\n").write("lib/moved.c", format!("int first;\n{text}"));
    let moved = repo.commit("Move the loader");
    repo.write("tests/a.c", "old();\n").write("README.md", "Old\n");
    replace(&repo, "lib/moved.c", "int first;", "// Old words\n\nint first;");
    repo.clock.set(repo.clock.get() + 10 * 86_400);
    repo.write("tests/a.c", "new();\n").write("README.md", "New\n");
    let text = std::fs::read_to_string(repo.folder.join("lib/moved.c")).unwrap();
    repo.write("lib/moved.c", text.replace("// Old words\n\n", "// New words\n"));
    let fix = replace(&repo, "lib/moved.c", "get_name_length(name)", "sizeof(buffer)");

    let passed = [indented, wrapped, renamed, moved]
        .map(|it| json!({"commit": it, "cosmetic": true, "lines": 1}));
    let introducers =
        [&[json!({"commit": introducer, "cosmetic": false, "lines": 1})], &passed[..]].concat();
    assert_has(
        &attributed(&project, &fix),
        json!({
            "sha": fix, "szz_introducers": introducers, "szz_primary_intro_sha": introducer, "szz_n_introducers": 1,
            "szz_primary_introducer": "First Author", "szz_primary_email": "first@example.invalid", "szz_primary_path": "src/load.c",
            "szz_confidence": "high", "szz_status": "ok", "szz_days_lived": 10,
        }),
    );
    assert_eq!(project.read("out/private/.gitignore").trim(), "*");
    assert!(files_in(&project.path("out")).keys().all(|it| it.starts_with("private")));
}

#[test]
fn a_small_edit_that_the_fix_undoes_is_the_introducer() {
    let (project, repo) = started();
    for (right, wrong) in
        [("n - 1", "n + 1"), ("n >= 9", "n > 9"), ("!n", "n"), ("0, n", "n, 0"), ("\" \"", "\"\"")]
    {
        let write = |part: &str| {
            repo.write("src/load.c", format!("check_size(buffer, name, {part});\n")).commit("Edit")
        };
        let [_, introducer, fix] = [right, wrong, right].map(write);
        assert_eq!(attributed(&project, &fix)["szz_primary_intro_sha"], introducer, "{wrong}");
    }
}

#[test]
fn an_ignored_commit_is_seen_through() {
    let (project, repo) = started();
    let introducer = repo.write("src/load.c", LOADER).commit("Copy the name");
    let rewrite = replace(
        &repo,
        "src/load.c",
        "memcpy(buffer, name, name_length(name))",
        "COPY_ALL(to, from)",
    );
    let fix = replace(&repo, "src/load.c", "COPY_ALL(to, from)", "checked_move()");
    assert_eq!(attributed(&project, &fix)["szz_primary_intro_sha"], rewrite);
    project.run(&format!("{LISTED} --set ignore_revs={}", &rewrite[..9]));
    assert_eq!(published(&project)[0]["szz_primary_intro_sha"], introducer);
    project.try_to(&format!("run {LISTED} --set ignore_revs=main")).exits(1, &["7 or more digits"]);
    repo.write(
        ".git-blame-ignore-revs",
        format!("# Macros\r\n\r\n{} # all files\r\n", rewrite.to_uppercase()),
    )
    .commit("Ignore it");
    assert_eq!(attributed(&project, &fix)["szz_primary_intro_sha"], introducer);
}

#[test]
fn a_fix_with_no_deleted_line_is_guessed_at_or_has_none() {
    let (project, repo) = started();
    let root = repo.git(&["rev-parse", "HEAD"]);
    let guard = replace(&repo, "src/load.c", "  return", "  if(!name)\n    abort();\n  return");
    assert_has(
        &attributed(&project, &guard),
        json!({"szz_primary_intro_sha": root, "szz_confidence": "low"}),
    );
    let new_file = repo.write("src/new.c", LOADER).commit("Add");
    for fix in [root, new_file] {
        let expected = json!({"szz_status": "no-lines", "szz_introducers": [], "szz_primary_email": null, "szz_confidence": null});
        assert_has(&attributed(&project, &fix), expected);
    }
}

#[test]
fn a_huge_fix_is_traced_in_part() {
    let (project, repo) = started();
    let calls = |name: &str| (0..3000).map(|it| format!("{name}({it});\n")).collect::<String>();
    let introducer = repo.write("src/all.c", calls("old")).commit("Add");
    let fix = repo.write("src/all.c", calls("new")).commit("Fix");
    let expected = json!({"szz_status": "partial", "szz_introducers": [{"commit": introducer, "cosmetic": false, "lines": 1000}]});
    assert_has(&attributed(&project, &fix), expected);
}

#[test]
fn a_list_of_fixes_may_be_written_as_people_write_it() {
    let (project, repo) = started();
    let fixes = [("64", "65"), ("65", "66"), ("66", "67")]
        .map(|it| replace(&repo, "src/load.c", it.0, it.1));
    project.write("fixes.csv", format!("sha\n{}\n", fixes.join("\n")));
    project.run(LISTED);
    let clean = files_in(&project.path("out"));
    let [a, b, c] = &fixes;
    project.write("fixes.csv", format!(
        "\u{feff}Our fixes;\r\n\r\nRepo;SHA\r\nx/w; {}\r\nx/w;https://github.com/x/w/commit/{b}\r\n;\r\nx/w;{}\r\nx/w;{}\r\nx/other;{}\r\n",
        a.to_uppercase(), &c[..8], &c[..8], "1".repeat(40)
    ));
    assert!(!project.ok(&format!("run {LISTED}")).stderr.contains("warning"));
    assert!(files_in(&project.path("out")) == clean);

    project.write("fixes.csv", format!("sha\n{a}\n{}\nabcdef012\n", "1".repeat(40)));
    project
        .ok(&format!("run {LISTED}"))
        .exits(0, &["no branch or tag that was read has abcdef012"]);
    assert_eq!(published(&project)[0]["szz_status"], "missing-object");
    project.write("fixes.csv", "sha\nv1.0\n");
    project.try_to(&format!("run {LISTED}")).exits(1, &["\"v1.0\" is not a commit's id"]);
    project.write("fixes.csv", format!("commit\n{a}\n"));
    project.try_to(&format!("run {LISTED}")).exits(2, &["no header row with a column `sha`"]);
}

#[test]
fn a_new_commit_repeats_no_old_blame() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.import(0..45);
    let run = || project.ok("run --json attribution --set repo=repo");
    run().exits(0, &["tracing the lines of 5 commits"]);
    assert_eq!(executed(&run().json()["nodes"]), json!({}));
    repo.import(45..46);
    assert!(!run().stderr.contains("tracing"));
    repo.import(46..51);
    run().exits(0, &["tracing the lines of 1 commit"]);
    assert_eq!(published(&project).len(), 6);
}

#[test]
fn a_shallow_clone_is_traced_once_it_is_deepened_and_a_partial_one_at_once() {
    let (project, repo) = started();
    repo.git(&["config", "uploadpack.allowFilter", "true"]);
    let introducer = repo
        .write("src/load.c", LOADER)
        .write(".mailmap", "Mapped <identity@example.invalid>")
        .commit("Copy");
    replace(&repo, "src/load.c", "  ", "\t");
    let fix = replace(&repo, "src/load.c", "name_length(name)", "64");
    project.write("fixes.csv", format!("sha\n{fix}\n"));
    let clone = |name: &str, how: &str| {
        Repo::at(project.path("")).git(&["clone", "--quiet", "--bare", how, &repo.url(), name])
    };
    let row = |name: &str| {
        project.run(&format!("{LISTED} --set repo={name} --cache cache-{name}"));
        published(&project).remove(0)
    };
    let traced = json!({"szz_primary_intro_sha": introducer, "szz_primary_introducer": "Mapped"});
    clone("shallow", "--depth=2");
    assert_eq!(row("shallow")["szz_status"], "shallow-boundary");
    Repo::at(project.path("shallow")).git(&["fetch", "--quiet", "--unshallow"]);
    assert_has(&row("shallow"), traced.clone());
    clone("partial", "--filter=blob:none");
    assert_has(&row("partial"), traced);
}

#[test]
fn a_commit_that_deleted_a_check_is_found_though_it_wrote_no_line() {
    let (project, repo) = started();
    let guarded = "  if(name_is_too_long(name))\n    return REFUSED;\n  log_request";
    replace(&repo, "src/load.c", "  log_request", guarded);
    repo.clock.set(repo.clock.get() + 400 * 86_400);
    let introducer = replace(&repo, "src/load.c", guarded, "  log_request");
    let fix = replace(&repo, "src/load.c", "  log_request", guarded);
    assert_has(
        &attributed(&project, &fix),
        json!({"szz_primary_intro_sha": introducer, "szz_evidence": "search"}),
    );
}

#[test]
fn a_message_that_blames_an_ancestor_is_believed() {
    let (project, repo) = started();
    let blamed = repo.write("src/limits.h", "#define LONGEST 99\n").commit("Allow long names");
    for (named, evidence) in [(&blamed[..8], "message"), ("abcdef12", "blame")] {
        let fix = repo
            .write("src/load.c", format!("load_{evidence}();\n"))
            .commit(&format!("Mend\n\nFixes: {named}"));
        let row = attributed(&project, &fix);
        assert_eq!(
            (&row["szz_evidence"], row["szz_primary_intro_sha"] == blamed),
            (&json!(evidence), evidence == "message")
        );
    }
}

#[test]
fn each_repository_of_a_list_has_its_own_mailmap() {
    let project = Project::history();
    let fixes = ["one", "two"].map(|name| {
        let repo = Repo::new(&project, name);
        repo.write(".mailmap", format!("Mapped {name} <identity@example.invalid>\n"));
        repo.write("src/load.c", LOADER).commit(name);
        replace(&repo, "src/load.c", "name_length(name)", "64")
    });
    project.write("fixes.csv", format!("sha\n{}\n", fixes.join("\n")));
    project.run("attribution skill_gap --set repo=one,two --set fixes=fixes.csv");
    let rows = published(&project);
    assert_eq!(rows.len(), 2);
    for row in rows {
        assert_eq!(
            row["szz_primary_introducer"],
            format!("Mapped {}", row["repo"].as_str().unwrap())
        );
    }
}
