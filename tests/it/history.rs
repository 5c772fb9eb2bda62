//! The shipped pipeline.

use serde_json::{Value, json};

use crate::repo::{Repo, YEAR_2025, sha256};
use crate::support::{Project, executed, files_in};

const GUARD: &str = "def load(name):\n    name = sanitize(name)\n    if len(name) > MAX_NAME:\n        raise ValueError('too long')\n    return read_from_disk(name)\n";

#[track_caller]
fn row<'a>(rows: &'a [Value], column: &str, start: &str) -> &'a Value {
    rows.iter()
        .find(|row| row[column].as_str().unwrap().starts_with(start))
        .unwrap_or_else(|| panic!("no row has {start}"))
}

#[test]
fn the_sample_history_gives_a_labelled_dataset() {
    let project = Project::history();
    project.run("");
    let rows = project.rows("security_commits");
    let fix = row(&rows, "subject", "Keep attachments");
    let expected = json!({
        "repo": "made-up-history", "date": "2023-05-15T12:00:00Z", "cve": ["CVE-2099-0001"], "language": "Python",
        "body": "A crafted name allowed path traversal. This is CVE-2099-0001.", "diff_status": "ok",
        "category": "path-traversal", "cwe": "CWE-22", "cwe_source": "category", "labeller": "rules",
        "provenance": "diff-pattern", "quality_tier": "weak", "split": "train", "is_canonical": true,
        "vuln_summary": null, "sink": null, "is_security_fix_regate": null, "label_disagreement": false,
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(column, value)| assert_eq!(&fix[column], value, "{column}"));
    let judged = ["sha", "subject", "body", "patch_sha256"].map(|it| fix[it].as_str().unwrap());
    assert_eq!(fix["candidate_fingerprint"], sha256(judged.join("\0")));

    let backport = row(&rows, "subject", "[1.0]");
    assert_eq!(
        (&backport["group"], &backport["is_canonical"], &backport["category"]),
        (&fix["sha"], &json!(false), &fix["category"])
    );
    let (merge, merged) =
        (row(&rows, "subject", "Merge commit from fork"), row(&rows, "subject", "Prevent an open"));
    assert_eq!(
        (&merge["group"], &merge["is_canonical"], &merge["split"]),
        (&merged["sha"], &json!(false), &json!("eval"))
    );
    assert_eq!(row(&rows, "subject", "Escape titles")["provenance"], "diff-pattern");
    assert!(rows.len() == 11 && rows.iter().all(|row| row["quality_tier"] == "weak"));

    let negatives = project.rows("negatives");
    assert!(
        negatives.len() == 11
            && negatives.iter().all(|it| rows.iter().all(|row| row["group"] != it["group"]))
    );
    assert!(
        project
            .read("out/security-commits.dictionary.md")
            .contains("| `rule_idea` | `string` | audit: **leaks the label** |")
    );
    assert!(project.read("out/negatives.dictionary.md").contains("unlabelled"));
    assert!(!json!([rows, negatives]).to_string().contains("example.invalid"));
    assert_eq!(executed(&project.run("")), json!({}));
}

#[test]
fn the_regate_denies_by_default() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    let kept = repo.write("a.py", GUARD).commit("chore: fix XSS vulnerability in the title");
    let denied =
        repo.write("b.py", "x = 1\n").commit("chore: tidy up\n\nSee the note on CVE-2099-1234.");
    repo.write("c.py", "x = 2\n").commit("Plain work");
    project.run("--set repo=repo");
    let rows = project.rows("security_commits");
    assert_eq!(
        (rows.len(), &rows[0]["sha"], &rows[0]["is_security_fix_regate"]),
        (1, &json!(kept), &json!(true))
    );
    assert_eq!(project.column("negatives", "subject"), json!(["Plain work"]));
    project
        .ok(&format!("why {}", &denied[..8]))
        .prints(&["the re-gate did not confirm it", "does not say that it fixes"]);
}

#[test]
fn copies_of_a_change_are_one_group_and_generic_subjects_join_nothing() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    let mut file = 0;
    let mut add = |message: &str| {
        file += 1;
        repo.write(format!("f{file}.py"), format!("x = {file}\n")).commit(message)
    };
    let (subject, cve) = (add("Fix XSS in the title (#12)"), add("Fix CVE-2099-0001"));
    let both = add("Fix CVE-2099-0001 and CVE-2099-0002");
    let forks = [add("Merge commit from fork"), add("Merge commit from fork")];
    let syncs = ["CVE-2099-0007", "CVE-2099-0008"]
        .map(|id| add(&format!("Merge branch 'sec-work' into old-line\n\nFix {id}")));
    let diff = repo.write("old/guard.py", GUARD).commit("Fix path traversal");
    repo.clock.set(YEAR_2025);
    let (subject_twin, cve_twin) =
        (add("[2.x] fix xss in the title. (#99)"), add("Complete the patch for CVE-2099-0001"));
    let diff_twin = repo
        .write("new/renamed.py", GUARD.replace("    ", "\t"))
        .commit("Prevent an open redirect");
    repo.git(&["switch", "--quiet", "--create", "side"]);
    (0..6).for_each(|at| _ = add(&format!("Step s{at}")));
    let large = repo.merge("side", "Merge the SQL injection work");

    project.run("--set repo=repo");
    let rows = project.rows("security_commits");
    let facts = |sha: &String| {
        ["group", "split", "is_canonical"].map(|it| row(&rows, "sha", sha)[it].clone())
    };
    for (first, twin) in [(&subject, &subject_twin), (&cve, &cve_twin), (&diff, &diff_twin)] {
        assert_eq!(facts(first), [json!(first), json!("train"), json!(true)]);
        assert_eq!(facts(twin), [json!(first), json!("train"), json!(false)]);
    }
    [&both, &forks[0], &forks[1], &syncs[0], &syncs[1]]
        .iter()
        .for_each(|alone| assert_eq!(facts(alone)[0], **alone));
    assert_eq!(facts(&large), [json!(large), json!("excluded"), json!(true)]);
}

#[test]
fn a_near_copy_is_grouped_and_a_looser_one_is_reported() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    let guard = |lines: usize, own: &str| {
        let line = |at: usize| {
            format!("check_{}_{at}(name, limit)\n", if at < lines { "shared" } else { own })
        };
        (0..10).map(line).collect::<String>()
    };
    let fix = repo.write("loader.py", guard(10, "")).commit("Fix path traversal in the loader");
    // Another subject, another file and no trailer: only their lines join these to the fix.
    repo.clock.set(YEAR_2025);
    let near = repo
        .write("legacy.py", guard(9, "near"))
        .commit("Stop a crafted name from being exploited");
    let loose =
        repo.write("other.py", guard(6, "loose")).commit("Fix XSS vulnerability in the footer");
    project.try_to("run --set repo=repo").exits(0, &["leakage: 3 of 3 rows failed", &loose]);
    let side =
        |sha: &str| project.rows(&format!("security_commits --key {sha}"))[0]["split"].take();
    assert_eq!([&fix, &near, &loose].map(|it| side(it)), ["train", "train", "eval"]);

    let published = files_in(&project.path("out"));
    project
        .try_to("run --set repo=repo --set max_leaking=0")
        .exits(1, &["leakage", "nothing was published"]);
    assert!(files_in(&project.path("out")) == published);
    project.run(&format!(
        "--set repo=repo --set max_leaking=0 --set same_change={}+{}",
        &fix[..12],
        &loose[..12]
    ));
    assert_eq!(side(&loose), "train");
}

#[test]
fn a_pass_and_a_column_are_added_in_yaml_alone() {
    let project = Project::history();
    project.run("");
    project.write(
        "schema/tested.yaml",
        "properties: {has_test: {type: boolean, description: Whether a test came with it.}}",
    );
    project.write("rules/tested.yaml", "inputs: {diff: patches.view}\nsignals: {test: {match: 'def test_', in: {diff: 1}}}\nanswer: {has_test: score > 0}");
    project.edit("phases/confirm.yaml", "\nnodes:\n", "\nnodes:\n  tested: {op: model, over: candidates, schema: ../schema/tested.yaml, rules: ../rules/tested.yaml}\n");
    project.edit(
        "phases/publish.yaml",
        "schema/label-columns.yaml]",
        "schema/label-columns.yaml, {has_test: tested.has_test}]",
    );
    assert_eq!(executed(&project.run("")), json!({"tested": 1, "security_commits": 1}));
    let rows = project.rows("security_commits");
    assert_eq!(
        [&row(&rows, "subject", "Keep")["has_test"], &row(&rows, "subject", "Limit")["has_test"]],
        [true, false]
    );
    assert!(
        project
            .read("out/security-commits.dictionary.md")
            .contains("| `has_test` | `bool` |  | Whether a test came with it. |")
    );
}

#[test]
fn a_category_is_added_in_one_file() {
    let project = Project::history();
    project.edit(
        "rules/categories.yaml",
        "- name: command",
        "- {name: uploads, cwe: [CWE-434], match: upload|parts}\n- name: command",
    );
    project.run("");
    let rows = project.rows("security_commits");
    assert_eq!(
        ["category", "cwe"].map(|it| &row(&rows, "subject", "Limit")[it]),
        ["uploads", "CWE-434"]
    );
}

#[test]
fn new_commits_touch_only_the_tail() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.import(0..1500);
    assert!(project.run("--set repo=repo")["triage"]["shards"].as_u64() > Some(3));
    let (before, negatives) = (project.rows("security_commits"), project.rows("negatives"));
    repo.import(1500..1510);
    let nodes = project.run("--set repo=repo");
    for node in ["commits", "changes", "triage"] {
        assert_eq!(nodes[node]["shards_run"], 1, "{node}");
    }
    assert_eq!(project.rows("security_commits")[..before.len()], before);
    let now = project.rows("negatives");
    assert!(
        negatives.len() == 150 && negatives.iter().filter(|row| now.contains(row)).count() >= 145
    );
}

#[test]
fn a_shallow_clone_still_gives_its_rows() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.import(0..12);
    repo.git(&["clone", "--quiet", "--depth=2", &repo.url(), "../shallow"]);
    project.run("--set repo=shallow");
    let rows = project.rows("security_commits");
    assert_eq!(
        ["diff_status", "patch_sha256", "provenance"].map(|it| rows[0][it].clone()),
        [json!("shallow-boundary"), json!(null), json!("message-only")]
    );
    project.try_to("verify").exits(1, &["nothing was verified"]).prints(&["1 row had no patch"]);
}

#[test]
fn a_flag_passes_to_copies_and_not_to_look_alikes() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    let mut file = 0;
    let mut add = |message: &str| {
        file += 1;
        repo.write(format!("src/main/java/com/example/F{file}.java"), format!("x = {file};\n"))
            .commit(message)
    };
    let web_edit = add("Update parser.py\n\nFixes CVE-2099-1234, a use-after-free (CWE-416).");
    let overflows = [add("Fix buffer overflow"), add("Fix buffer overflow")];
    let lock = add("Release the lock first to avoid a use-after-free");
    let fix = add("Fix open redirect in the login view, closes #77");
    let picked = add(&format!("Tweak\n\nBackport of {}", &fix[..7]));
    let reworded = add("3.2: Fixed open redirect in the login view, closes #77");
    let follow_up = add("Finish #77");
    [
        "Update parser.py",
        "chore: reformat for #77",
        "Revert \"Tidy, for #77\"",
        "Port other/project#77",
    ]
    .iter()
    .for_each(|message| _ = add(message));

    project.run("--set repo=repo");
    let rows = project.rows("security_commits");
    let [first, second] = &overflows;
    assert_eq!(
        project.column("security_commits", "sha"),
        json!([web_edit, first, second, lock, fix, picked, reworded, follow_up])
    );
    assert_eq!(
        project.column("security_commits", "group"),
        json!([web_edit, first, second, lock, fix, fix, fix, fix])
    );
    assert_eq!(
        ["cwe", "cwe_source", "language"].map(|it| &rows[0][it]),
        ["CWE-416", "labeller", "Java"]
    );
    assert_eq!(rows[4]["near_dup_subject_hash"], rows[6]["near_dup_subject_hash"]);
}

#[test]
fn each_spelling_of_a_backport_has_one_subject_hash() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    for form in [
        "@ (#123)",
        "Backport PR #123: @",
        "Backport \"@\" to 1.x",
        "release-1.2: @",
        "@ (1.2)",
        "[1.x] @.",
    ] {
        repo.commit(&form.replace('@', "Fix XSS in the search page"));
    }
    project.run("twins --set repo=repo");
    let groups = project.column("twins", "group");
    assert_eq!(groups, json!(vec![&groups[0]; 6]));
}

#[test]
fn a_plainly_named_fix_gets_its_category() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    let fixes = [
        ("Fix CSRF in login", "csrf"),
        ("Fix mass assignment in users", "mass-assignment"),
        ("Remove hard-coded password", "hardcoded-secret"),
        ("Replace weak random tokens", "weak-randomness"),
        ("Fix LDAP injection", "ldap-injection"),
        ("Prevent zip slip", "zip-slip"),
        ("Fix XXE in the importer", "xxe"),
        ("Fix request smuggling", "http-parsing"),
        ("Fix authorization bypass in teams", "authorization"),
    ];
    fixes.iter().for_each(|(subject, category)| {
        _ = repo.write(format!("{category}.py"), "x = 1\n").commit(subject)
    });
    project.run("--set repo=repo");
    assert_eq!(project.column("security_commits", "category"), json!(fixes.map(|it| it.1)));
}

#[test]
fn a_drawn_copy_of_a_fix_is_no_negative_and_leaves_its_group_alone() {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    repo.write("old/query.py", GUARD).commit("Rework the query helper");
    let fix = repo.write("new/query.py", GUARD).commit("Fix SQL injection in reports");
    assert_eq!(
        project.run("--set repo=repo")["negatives"]["filtered"],
        json!({"twin of a flagged commit": 1})
    );
    assert_eq!(project.column("security_commits", "group"), json!([fix]));
}

#[test]
fn since_until_and_paths_choose_the_commits() {
    let project = Project::history();
    let repo = crate::repo::Repo::new(&project, "repo");
    let fixes = ["web-app/a.py", "web-app2/b.py", "lib/c.py"].map(|path| {
        repo.clock.set(repo.clock.get() + 40 * 86_400);
        repo.write(path, path).commit("Fix XSS in the page")
    });
    project.write("list.txt", "acme/shop = repo\n");
    for (setting, kept) in [
        ("since=2023-03-01", 1..3),
        ("until=2023-03-01", 0..1),
        ("paths=./web-app/", 0..1),
        ("paths=*/b.py,lib", 1..3),
    ] {
        project.run(&format!("--set repo=list.txt --set {setting}"));
        assert_eq!(project.column("security_commits", "sha"), json!(fixes[kept]), "{setting}");
    }
    crate::support::assert_has(
        &project.rows("security_commits")[0],
        json!({"repo": "acme/shop", "is_bot": false}),
    );
    project.ok(&format!("why {}", fixes[0])).prints(&["outside `paths`"]);
}
