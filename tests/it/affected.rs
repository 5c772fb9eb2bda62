//! The target `affected`.

use serde_json::{Value, json};

use crate::repo::Repo;
use crate::support::{Project, assert_has, everything_in, executed};

const SAFE: &str = "int load(char *name)\n{\n  log_request(name);\n  return open_file(name);\n}\n";
const COPY: &str = "  memcpy(buffer, name, name_length(name));\n";
const BOUNDED: &str = "  memcpy(buffer, name, sizeof(buffer));\n";

fn load(repo: &Repo, lines: &str, message: &str) -> String {
    repo.write("src/load.c", SAFE.replace("  return", &format!("{lines}  return"))).commit(message)
}

fn release(repo: &Repo, tag: &str) {
    repo.write("VERSION", tag).commit(tag);
    repo.git(&["tag", tag]);
}

/// The flaw comes in 1.1 and is fixed in 2.0. The fix is written anew for 1.2.2, and 1.1 gets none.
fn started() -> (Project, Repo, String) {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.git(&["remote", "add", "origin", "https://user:secret@github.com/acme/shop.git"]);
    load(&repo, "", "Start");
    release(&repo, "v1.0");
    load(&repo, COPY, "Copy the name");
    ["v1.1", "v1.2-rc1", "v1.2", "nightly"].into_iter().for_each(|it| release(&repo, it));
    let fix = load(&repo, BOUNDED, "Bound the copy");
    release(&repo, "v2.0");
    repo.git(&["switch", "--quiet", "--create", "old", "v1.1"]);
    release(&repo, "v1.1.1");
    repo.git(&["switch", "--quiet", "--create", "stable", "v1.2"]);
    release(&repo, "v1.2.1");
    load(&repo, BOUNDED, "Catch up");
    release(&repo, "v1.2.2");
    repo.git(&["switch", "--quiet", "main"]);
    project.write("fixes.csv", format!("sha,cve\n{fix},cve 2099-0001\n"));
    project.ok("set repo=repo fixes=fixes.csv");
    (project, repo, fix)
}

fn found(project: &Project) -> Vec<Value> {
    project.run("affected");
    project.rows("affected")
}

#[test]
fn a_release_is_judged_by_its_content_as_well_as_its_ancestry() {
    let (project, repo, fix) = started();
    let expected = json!({
        "sha": fix, "cve": "CVE-2099-0001", "status": "ok", "first_affected_tag": "v1.1",
        "affected_tags": ["v1.1", "v1.1.1", "v1.2", "v1.2.1"], "fixed_tags": ["v1.2.2", "v2.0"],
    });
    assert_has(&found(&project)[0], expected);
    let written = everything_in(&project.path("out"));
    assert!(!written.contains("Test Identity") && !written.contains("secret"));
    assert_eq!(executed(&project.run("affected")), json!({}));

    load(&repo, COPY, "Revert the bound");
    release(&repo, "v2.1");
    project.ok("set prereleases=true");
    assert_eq!(
        found(&project)[0]["affected_tags"],
        json!(["v1.1", "v1.1.1", "v1.2-rc1", "v1.2", "v1.2.1", "v2.1"])
    );
}

#[test]
fn a_flaw_with_two_fixes_is_there_until_the_second() {
    let (project, repo, first) = started();
    let second = load(&repo, "  memcpy(buffer, name, sizeof(buffer) - 1);\n", "Leave room");
    release(&repo, "v2.1");
    project.write("fixes.csv", format!("sha,cve\n{first},CVE-2099-0001\n{second},CVE-2099-0001\n"));
    let rows = found(&project);
    assert_eq!(rows.len(), 2);
    for row in rows {
        assert!(row["affected_tags"].as_array().unwrap().contains(&json!("v2.0")), "{row}");
        assert!(row["fixed_tags"].as_array().unwrap().contains(&json!("v2.1")), "{row}");
    }
    project.write("fixes.csv", format!("sha\n{first}\n{}\n", "1".repeat(40)));
    project.run("affected");
    assert_eq!(
        project
            .column("affected", "status")
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| *it == "missing-object")
            .count(),
        1
    );
}

#[test]
fn the_ranges_are_written_as_osv_and_compared_with_the_advisorys() {
    let (project, repo, fix) = started();
    let events = json!([{"introduced": "0"}, {"fixed": "1.2.1"}]);
    let package = json!({"ecosystem": "PyPI", "name": "shop"});
    let affected =
        json!([{"package": package, "ranges": [{"type": "ECOSYSTEM", "events": events}]}]);
    project.write("osv.json", json!({"id": "CVE-2099-0001", "affected": affected}).to_string());
    project.run("affected --set advisories=osv.json");
    assert_has(
        &project.rows("affected_disagreements")[0],
        json!({"only_found": ["v1.2.1"], "only_stated": ["v1.0"]}),
    );

    let record: Value =
        serde_json::from_str(&project.read("out/affected-versions-osv.jsonl")).unwrap();
    assert_eq!(record["id"], "CVE-2099-0001");
    assert_eq!(
        record["affected"][0]["ranges"][0]["events"][0]["introduced"],
        repo.git(&["rev-parse", "v1.1"])
    );
    let ranges =
        json!([{"type": "ECOSYSTEM", "events": [{"introduced": "1.1"}, {"fixed": "1.2.2"}]}]);
    assert_eq!(record["affected"][1], json!({"package": package, "ranges": ranges}));
    assert_eq!(
        record["references"][0]["url"],
        format!("https://github.com/acme/shop/commit/{fix}")
    );

    project.write("osv.json", record.to_string());
    project.run("affected --set advisories=osv.json");
    assert!(project.rows("affected_disagreements").is_empty());
}

#[test]
fn a_backport_is_recognised_where_the_file_has_another_path() {
    let (project, repo, _) = started();
    repo.git(&["switch", "--quiet", "old"]);
    repo.git(&["mv", "src", "lib"]);
    release(&repo, "v1.1.2");
    repo.write("lib/load.c", SAFE.replace("  return", &format!("{BOUNDED}  return")))
        .commit("Catch up");
    release(&repo, "v1.1.3");
    let row = &found(&project)[0];
    assert_eq!(row["affected_tags"], json!(["v1.1", "v1.1.1", "v1.1.2", "v1.2", "v1.2.1"]));
    assert_eq!(row["fixed_tags"][0], "v1.1.3");
}

#[test]
fn a_placeholder_for_an_id_joins_no_rows() {
    let (project, repo, fix) = started();
    let other = repo.write("VERSION", "next").commit("Other");
    project.write("fixes.csv", format!("sha,cve\n{fix},n/a\n{other},n/a\n"));
    project.run("affected");
    assert_eq!(
        (project.column("affected", "cve"), project.rows("listed_flaws").len()),
        (json!([null, null]), 2)
    );
}

#[test]
fn a_newer_line_that_never_got_the_fix_stays_affected_and_a_namesake_is_not_its_file() {
    let (project, repo, _) = started();
    repo.git(&["switch", "--quiet", "old"]);
    repo.write("other/load.c", BOUNDED).commit("Add another loader");
    repo.git(&["branch", "next"]);
    let fix = load(&repo, BOUNDED, "Limit the name");
    release(&repo, "v1.1.2");
    repo.git(&["switch", "--quiet", "next"]);
    load(&repo, &COPY.replace("buffer", "target"), "Rename a variable");
    release(&repo, "v3.0");
    repo.git(&["mv", "src/load.c", "src/files.c"]);
    release(&repo, "v3.1");
    project.write("fixes.csv", format!("sha\n{fix}\n"));
    let tags = found(&project)[0]["affected_tags"].as_array().unwrap().clone();
    assert!(tags.ends_with(&[json!("v3.0"), json!("v3.1")]), "{tags:?}");
}

#[test]
fn a_flaw_with_an_id_was_released_if_a_release_has_the_code_around_its_fix() {
    ["v", "src/v"].into_iter().for_each(assert_taken_as_released);
}

fn assert_taken_as_released(prefix: &str) {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    let mut list = String::from("int is_allowed(char *name)\n{\n");
    let mut deny = |name: &str, message: &str| {
        list += &format!("  refuse_gadget(name, \"{name}\");\n");
        repo.write("src/deny.c", format!("{list}}}\n")).commit(message)
    };
    deny("first", "Start");
    deny("second", "Refuse one more");
    load(&repo, "", "Load files");
    release(&repo, "v0.1");
    release(&repo, &format!("{prefix}1.0"));
    deny("third", "Refuse a kind of pool");
    let addition = deny("fourth", "Refuse another kind of pool");
    load(&repo, COPY, "Copy the name");
    let edit = load(&repo, BOUNDED, "Bound the copy");
    release(&repo, &format!("{prefix}2.0"));
    let affected = |fix: &str, id: &str| {
        project.write("fixes.csv", format!("sha,cve\n{fix},{id}\n"));
        project.ok("set repo=repo fixes=fixes.csv");
        found(&project)[0]["affected_tags"].clone()
    };
    assert_eq!(affected(&addition, ""), json!([]));
    let tags = affected(&addition, "CVE-2099-0001");
    assert_eq!(tags.as_array().unwrap().last(), Some(&json!(format!("{prefix}1.0"))));
    // No release has the line that this fix replaces.
    assert_eq!(affected(&edit, "CVE-2099-0001"), json!([]));
    repo.git(&["tag", &format!("{prefix}2.0-rc1"), &format!("{addition}^")]);
    assert_eq!(affected(&addition, "CVE-2099-0001"), json!([]));
}

/// Makes three commits, each from its paths and texts, and returns the affected tags. The first is
/// released as v1.0. The last fixes a flaw with an id, and is released as v2.0.
fn affected_after(changes: [&[(&str, &str)]; 3]) -> Value {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    let commit = |at: usize| {
        for (path, text) in changes[at] {
            repo.write(path, *text);
        }
        repo.commit(["Start", "Extend", "Check the name"][at])
    };
    commit(0);
    release(&repo, "v1.0");
    commit(1);
    let fix = commit(2);
    release(&repo, "v2.0");
    project.write("fixes.csv", format!("sha,cve\n{fix},CVE-2099-0001\n"));
    project.ok("set repo=repo fixes=fixes.csv");
    let rows = found(&project);
    assert_has(&rows[0], json!({"fixed_tags": ["v2.0"]}));
    rows[0]["affected_tags"].clone()
}

#[test]
fn a_check_that_is_added_to_a_function_which_no_release_has_affects_none() {
    let old = SAFE.replace("  return", &format!("{BOUNDED}  return"));
    let body = "  log_request(name)\n  memcpy(buffer, name)\n  return open_file(name)\n";
    let python = &format!("def load(\n  name,\n) -> bytes:\n{body}");
    // It shares most of its lines with the old function, but not those beside the check.
    let copy = |old: &str, label: &str| {
        let lines = format!("{label}  lock(cache);\n  evict(cache);\n  memcpy");
        old.replace("load", "reload").replace("  memcpy", &lines)
    };
    let checked = |new: &str, check: &str| new.replace("  evict", &format!("{check}  evict"));
    let check = "  refuse_if_busy(cache);\n";
    for (path, old, label, check) in [
        ("a.c", &*old, "", check),
        ("a.c", &old, "retry:\n", check),
        ("a.c", &old, "", &format!("#ifdef THREADS\n{check}#endif\n")),
        ("a.c", &old.replace("request(name", "request(\"cannot reload\""), "", check),
        ("a.py", python, "", check),
        ("a.py", &format!("class loader:\n def __init__(self, name):\n{body}"), "", check),
        ("a.js", &format!("app.get('/load', (name) => {{\n{body}}});\n"), "", check),
        ("a.pl", &format!("sub load {{\n{body}}}\n"), "", check),
    ] {
        let new = copy(old, label);
        let [new, fixed] = [&new, &checked(&new, check)].map(|it| format!("{old}{it}"));
        let tags = affected_after([&[(path, old)], &[(path, &new)], &[(path, &fixed)]]);
        assert_eq!(tags, json!([]), "{fixed}");
    }

    let (new, header) = (copy(&old, ""), "int load(char *name);\nint open_file(char *name);\n");
    let declared = format!("{header}int refuse_if_busy(void *cache);\n");
    let fix = [("b.c", &*checked(&new, check)), ("a.h", &declared)];
    let tags = affected_after([&[("a.c", &old), ("a.h", header)], &[("b.c", &new)], &fix]);
    assert_eq!(tags, json!([]));
}

#[test]
fn a_function_whose_signature_changed_since_the_last_release_was_still_released() {
    let list = |qualifier: &str, names: &[&str]| {
        let lines = names.iter().map(|it| format!("  refuse_gadget(name, \"{it}\");\n"));
        format!("int is_allowed({qualifier}char *name)\n{{\n{}}}\n", String::from_iter(lines))
    };
    let names = ["first", "second", "third", "fourth"];
    let [old, new, fixed] =
        [("", 2), ("const ", 3), ("const ", 4)].map(|it| list(it.0, &names[..it.1]));
    let tags = affected_after([&[("a.c", &old)], &[("a.c", &new)], &[("a.c", &fixed)]]);
    assert_eq!(tags, json!(["v1.0"]));
}

#[test]
fn a_released_table_is_affected_although_the_fix_also_adds_to_a_new_function() {
    let [old, new, fixed] = [2, 3, 4].map(|count| {
        let entries = (0..count).map(|it| format!("  \"gadget.number{it}\",\n"));
        format!("const char *denied[] = {{\n{}}};\n", String::from_iter(entries))
    });
    let checked = SAFE.replace("  return", "  refuse_if_busy(cache);\n  return");
    let fix = [("a.c", &*fixed), ("b.c", &checked)];
    let tags = affected_after([&[("a.c", &old)], &[("a.c", &new), ("b.c", SAFE)], &fix]);
    assert_eq!(tags, json!(["v1.0"]));
}
