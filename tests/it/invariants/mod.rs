//! The pipeline from fixes to qualified rules. Tests whose names have `sandboxed` need bubblewrap.

mod drafts;
mod families;
mod mining;
mod outputs;
mod sandboxed;
mod sandboxed_verdicts;

use std::ops::{Deref, DerefMut};

use serde_json::{Value, json};

use crate::pins::assert_rebuilt_elsewhere;
use crate::repo::{Repo, sha256};
use crate::support::{Project, assert_has, executed, files_in, in_checkout};

const UNBOUNDED: &str = "def read_parts(stream):\n    parts = []\n    for part in stream:\n        parts.append(part)\n    return parts\n";
const BOUND: &str =
    "        if len(parts) >= MAX_PARTS:\n            raise ValueError(part)\n        parts.append";

/// A copy of the example, whose cache and outputs lie at the top.
struct Example(Project);

impl Deref for Example {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl DerefMut for Example {
    fn deref_mut(&mut self) -> &mut Project {
        &mut self.0
    }
}

impl Example {
    /// It finds no sandbox, whatever the machine has.
    fn new() -> Self {
        let example = Self::sandboxed();
        example.edit(
            "pipeline.yaml",
            "params: {}",
            "params: {runner: {type: list, default: ['false']}}",
        );
        example
    }

    fn sandboxed() -> Self {
        let project = Project::history();
        project.write("history.yaml", project.read("pipeline.yaml"));
        for (name, bytes) in files_in(&in_checkout("examples")) {
            let is_built = name.iter().any(|it| it == "cache" || it == "out");
            (!is_built).then(|| project.write(std::path::Path::new("examples").join(name), bytes));
        }
        project.edit(
            "examples/invariants/pipeline.yaml",
            "../../pipeline.yaml",
            "../../history.yaml",
        );
        let own = project.read("examples/invariants/pipeline.yaml");
        let default = own.lines().find(|it| it.starts_with("default:")).unwrap();
        project.write(
            "pipeline.yaml",
            format!("include: [examples/invariants/pipeline.yaml]\nparams: {{}}\n{default}\n"),
        );
        Self(project)
    }

    #[track_caller]
    fn row(&self, subject: &str) -> Value {
        self.rows("qualifications")
            .into_iter()
            .find(|it| it["subject"].as_str().unwrap().contains(subject))
            .unwrap()
    }

    fn exported_ids_from(&self, origin: &str) -> Vec<Value> {
        let rules = self.rows("rule_index").into_iter().filter(|it| it["origin"] == origin);
        rules.map(|mut it| it["id"].take()).collect()
    }

    fn exported_ids(&self) -> Vec<String> {
        let rules = self.read("out/rules/qualified.yml");
        rules.lines().filter_map(|it| it.strip_prefix("id: ")).map(String::from).collect()
    }
}

/// Adds a flawed file, and then its fix.
fn fix(repo: &Repo, path: &str, before: &str, after: &str, subject: &str) -> String {
    repo.write(path, before).commit(&format!("Add {}", sha256(path)));
    repo.write(path, after).commit(subject)
}

fn bounded() -> String {
    UNBOUNDED.replace("        parts.append", BOUND)
}

#[test]
fn with_no_sandbox_nothing_runs_and_each_record_says_why() {
    let mut example = Example::sandboxed();
    example.keep_only_git();

    example.ok("run --offline");
    assert_has(
        &example.row("depth of an outline"),
        json!({"witness_reason": "the project's tests run only with --allow-witnesses"}),
    );
    example.ok("run --offline --allow-witnesses").exits(0, &["no witness runs", "no sandbox"]);
    for (subject, kind) in [("depth of an outline", "project-test"), ("number of parts", "fixture")]
    {
        let row = example.row(subject);
        assert_has(
            &row,
            json!({"state": "static-only", "witness": kind, "witness_verdict": "not-run", "is_promoted": false}),
        );
        assert!(row["record"].as_str().unwrap().contains("`bwrap` is not on PATH"));
    }
    assert!(!example.path("cache/witness-logs").exists());
}

#[test]
fn a_record_binds_its_fix_and_is_the_same_anywhere() {
    let [example, other] = [Example::new(), Example::new()];
    example.run("--set scan=examples/sample-history");
    other.run("-j 1 --set scan=examples/sample-history");
    assert!(files_in(&example.path("out")) == files_in(&other.path("out")));
    assert_eq!(executed(&example.run("--set scan=examples/sample-history")), json!({}));

    let row = example.row("number of parts");
    let (sha, text) = (row["sha"].as_str().unwrap(), row["record"].as_str().unwrap());
    let record: Value = serde_json::from_str(text).unwrap();
    assert_eq!(row["record_sha256"], sha256(text));
    assert_eq!(
        [
            &record["commits"]["fixed"],
            &record["patch_sha256"],
            &record["predicates"][0]["sha256"],
            &record["advisories"][0]["id"]
        ],
        [&row["sha"], &row["patch_sha256"], &row["predicate_sha256"], &json!("CVE-2099-0003")]
    );
    let bundle = "examples/sample-history/made-up-history.bundle";
    example
        .ok(&format!("verify out/qualifications.parquet --repo {bundle}"))
        .prints(&["11 verified"]);
    example.ok(&format!("why {}", &sha[..9])).prints(&["pack_gates", "qualifications"]);
    let replayed = example.ok(&format!("replay {} --repo {bundle} --json", &sha[..9])).json();
    for (list, node) in
        [("verified", "pack_gates"), ("verified", "records"), ("trusted", "own_test")]
    {
        assert!(replayed[list].as_array().unwrap().contains(&json!(node)), "{node}");
    }

    // The commits are read as the build's refs had them, and not as an empty history.
    let again = example.ok(&format!("replay {} --repo {bundle}", &sha[..9]));
    assert!(!again.stderr.contains("has no commits"), "{}", again.stderr);
    Repo::new(&example, "unrelated").write("a", "").commit("Start");
    example
        .try_to(&format!("replay {} --repo unrelated", &sha[..9]))
        .exits(1, &["lacks the pinned"]);

    // Each thing that it binds changes its hash.
    let mut hashes = vec![row["record_sha256"].clone()];
    for (file, old, new) in [
        ("examples/cve/advisories/MADEUP-4.json", "Nothing bounds", "Nothing limits"),
        (
            "examples/invariants/families/parser-budget/family.yaml",
            "no more than a set number",
            "at most a set number",
        ),
        (
            "examples/invariants/families/parser-budget/python.yaml",
            "negatives:\n",
            "negatives:\n  - x = 1\n",
        ),
        ("examples/invariants/pipeline.yaml", "default: 256", "default: 300"),
    ] {
        other.edit(file, old, new);
        other.run("");
        let hash = other.row("number of parts")["record_sha256"].take();
        assert!(!hashes.contains(&hash), "{file}");
        hashes.push(hash);
    }
    let reader = assert_rebuilt_elsewhere(example.0);
    reader.try_to("verify --pin v1 --repo . --allow-witnesses").exits(2, &["--allow-commands"]);
}

#[test]
fn an_invariant_needs_two_fixes_and_a_backport_is_not_one() {
    let example = Example::new();
    let repo = Repo::new(&example, "repo");
    repo.write("upload.py", UNBOUNDED)
        .write("mail.py", UNBOUNDED.replace("part", "header"))
        .commit("Start");
    repo.git(&["branch", "stable"]);
    let first = repo
        .write("upload.py", bounded())
        .commit("Limit the number of parts to stop a denial of service");
    repo.git(&["switch", "--quiet", "stable"]);
    repo.clock.set(repo.clock.get() + 9000);
    repo.git(&["cherry-pick", "-x", &first]);
    example.run("--set repo=repo");
    assert_eq!(example.column("qualifications", "is_promoted"), json!([false, false]));
    assert!(example.read("out/rules/qualified.yml").contains("severity: info"));

    repo.write("mail.py", bounded().replace("part", "header"))
        .commit("Fix memory exhaustion vulnerability in mail");
    example.run("--set repo=repo");
    assert_eq!(example.column("qualifications", "is_promoted"), json!([true, true, true]));
    assert!(example.read("out/rules/qualified.yml").contains("severity: warning"));
    assert!(
        example
            .read("out/counts.jsonl")
            .contains(r#"{"by":"state","value":"static-only","rows":3,"fixes":2}"#)
    );
}

#[test]
fn a_rule_that_fails_is_a_candidate_and_other_hits_are_noise() {
    let example = Example::new();
    let repo = Repo::new(&example, "repo");
    repo.write("other.py", UNBOUNDED.repeat(2)).write("tests/test_a.py", UNBOUNDED).commit("Start");
    let logged = UNBOUNDED.replace("    return", "    log(parts)\n    return");
    fix(&repo, "a.py", UNBOUNDED, &logged, "Fix memory exhaustion vulnerability by logging");
    fix(
        &repo,
        "b.py",
        UNBOUNDED,
        "def other():\n    pass\n",
        "Fix memory exhaustion vulnerability by removal",
    );
    example.run("--set repo=repo");
    assert_has(
        &example.row("by logging"),
        json!({"failed_gate": "silent-on-fixed", "is_qualified": false, "state": "inconclusive", "witness": null}),
    );
    assert_has(
        &example.row("by removal"),
        json!({"failed_gate": "fires-on-vulnerable", "predicate": null}),
    );
    let kept = example.rows("rule_candidates").remove(0);
    assert_has(
        &kept,
        json!({"rule": "python-unbounded-items", "problems": ["silent-on-fixed: it still fires in read_parts at a.py:4"]}),
    );
    assert_eq!(example.exported_ids(), [""; 0]);

    fix(&repo, "c.py", UNBOUNDED, &bounded(), "Fix memory exhaustion vulnerability by a bound");
    example.run("--set repo=repo");
    assert_has(
        &example.row("by a bound"),
        json!({"is_qualified": true, "sites": ["c.py:4"], "noise": 3, "state": "static-only"}),
    );
    assert_eq!(example.exported_ids_from("pack"), ["python-unbounded-items"]);
    example.run("--set repo=repo --set revs=HEAD~1");
    assert_eq!(example.exported_ids(), [""; 0]);
}

#[test]
fn a_sink_that_only_changes_shape_gets_no_fixture_and_promotes_nothing() {
    let example = Example::new();
    let repo = Repo::new(&example, "repo");
    for name in ["part", "header"] {
        let before = UNBOUNDED.replace("part", name);
        let after = before.replace(&format!("{name}s.append("), &format!("keep({name}s, "));
        let subject = format!("Fix memory exhaustion vulnerability in {name}s");
        fix(&repo, &format!("{name}.py"), &before, &after, &subject);
    }
    example.run("--set repo=repo");
    let reason = "the fix has no test of its own, and the delta shows no guard";
    assert_has(
        &example.row("in parts"),
        json!({"state": "static-only", "witness_reason": reason, "is_promoted": false}),
    );
}

#[test]
fn findings_of_an_earlier_scan_are_removed() {
    let example = Example::new();
    example.run("--set scan=examples/sample-history");
    assert!(example.path("out/findings.sarif").exists());
    example.run("");
    assert!(!example.path("out/findings.sarif").exists());
    example
        .ok("verify --repo examples/sample-history/made-up-history.bundle")
        .prints(&["11 verified"]);
}

#[test]
fn unclear_fixes_are_flagged_and_each_class_is_told() {
    let example = Example::new();
    let repo = Repo::new(&example, "repo");
    let (old, new) =
        ("def f(a):\n    return g(a)\n", "def f(a):\n    if a < 9:\n        return g(a)\n");
    (0..4).for_each(|it| _ = repo.write(format!("m{it}.py"), old));
    repo.commit("Start");
    (0..4).for_each(|it| _ = repo.write(format!("m{it}.py"), new));
    repo.commit("Fix XSS vulnerability everywhere");
    fix(
        &repo,
        "a.py",
        "def f():\n    return 1\n",
        "def f():\n    return 2\n",
        "Fix a security vulnerability in a constant",
    );
    let bump = fix(&repo, "requirements.txt", "a==1\n", "a==2\n", "Bump a");
    let setting = fix(&repo, "deploy/app.service", "User=root\n", "User=app\n", "Run as a user");
    let advisory = |id: u32, package: &str, commit: &str| {
        let references: Vec<_> = [commit]
            .iter()
            .filter(|it| !it.is_empty())
            .map(|it| json!({"url": format!("https://github.com/a/repo/commit/{it}")}))
            .collect();
        json!({"id": format!("CVE-2099-000{id}"), "summary": format!("Flaw {id}"), "references": references,
            "affected": [{"package": {"ecosystem": "PyPI", "name": package}}], "database_specific": {"cwe_ids": ["CWE-835"]}})
    };
    let all = [
        advisory(1, "Widgets", &bump),
        advisory(2, "widgets", &setting),
        advisory(3, "widgets", ""),
        advisory(4, "gadgets", ""),
    ];
    example.write("osv.json", json!(all).to_string());
    example.run("--set repo=repo --set advisories=osv.json");
    for (subject, expected) in [
        (
            "everywhere",
            json!({"delta_status": "mixed", "delta_flags": ["over 3 source files"], "delta": ["added bound: a < 9"], "family": "none"}),
        ),
        (
            "a constant",
            json!({"delta_status": "ambiguous", "delta_flags": ["no guard, bound or call changed"], "family": "unknown", "applicability": "unknown"}),
        ),
        (
            "Bump a",
            json!({"applicability": "dependency-only", "delta_flags": ["no function changed"]}),
        ),
        ("as a user", json!({"applicability": "configuration"})),
        (
            "Flaw 3",
            json!({"id": "CVE-2099-0003", "sha": null, "delta_status": "metadata-only", "family": "progress", "state": "inconclusive"}),
        ),
    ] {
        assert_has(&example.row(subject), expected);
    }
    assert_eq!(example.rows("qualifications").len(), 5);
    example.ok("why CVE-2099-0004").prints(&["of another project"]);
    example.run("--set repo=repo --set advisories=osv.json --set packages=Gadgets");
    assert_eq!(example.rows("qualifications").len(), 6);
}

#[test]
fn a_file_of_witnesses_adds_a_fix_and_its_mistakes_are_named() {
    let example = Example::new();
    let repo = Repo::new(&example, "repo");
    let sha = fix(&repo, "a.py", UNBOUNDED, &bounded(), "Be careful");
    let run = |text: String| {
        example.write("w.yaml", text);
        example.try_to("run --set repo=repo --set witnesses=w.yaml")
    };
    run(format!("fixes:\n  '{}': {{family: parser-budget}}", sha[..8].to_uppercase()))
        .exits(0, &[]);
    assert_has(&example.row("Be careful"), json!({"is_qualified": true}));
    for (plan, reason) in [
        ("run: [pytest]", "only with --allow-witnesses"),
        ("run: [pytest, '{tests}']", "no test source"),
        ("run: [pytest], tests: [spec]", "no entry of `tests`"),
    ] {
        run(format!("fixes: {{'{sha}': {{{plan}}}}}")).exits(0, &[]);
        let row = example.row("Be careful");
        assert!(row["witness_reason"].as_str().unwrap().contains(reason), "{row}");
    }
    for (text, code, words) in [
        ("run: pytest -q".into(), 2, "a list of arguments"),
        ("run: [sh, -c, 'pytest {tests}']".into(), 2, "a whole argument"),
        ("repo: other".into(), 1, "this repository's name"),
        (format!("fixes: {{'{sha}': , '{}': }}", &sha[..9]), 1, "one entry for each fix"),
        ("enviroment: [a]".into(), 2, "`environment`"),
        ("environment: [venv]".into(), 2, "there is no folder"),
        ("environment: [/]".into(), 2, "would show a witness"),
        ("environment: ['~/']".into(), 2, "would show a witness"),
        ("limits: {repeats: 1}".into(), 2, "repeats from 2"),
        ("expect: '('".into(), 2, "not a regular expression"),
        ("fixes: {1234e56: }".into(), 2, "in quotes"),
        ("fixes: {abcdef12: }".into(), 1, "unknown-commit"),
        (format!("fixes: {{'{sha}': {{family: budget}}}}"), 1, "the family is known"),
    ] {
        run(text).exits(code, &[words]);
    }
}

#[test]
fn a_huge_delta_is_cut() {
    let example = Example::new();
    let repo = Repo::new(&example, "repo");
    let calls = String::from_iter((0..5100).map(|it| format!("    step_{it}()\n")));
    let after = format!("def f():\n{calls}");
    fix(&repo, "a.py", "def f():\n    pass\n", &after, "Fix a vulnerability in steps");
    example.run("--set repo=repo");
    let row = example.row("in steps");
    assert_eq!(row["delta"].as_array().unwrap().len(), 5000);
    assert_has(&row, json!({"delta_status": "mixed", "delta_flags": ["over 5,000 changes"]}));
}
