//! The shipped pipeline, with models.

use std::collections::BTreeMap;

use crate::repo::Repo;
use serde_json::{Value, json};

use crate::mock::{Call, Finish, Mock, PROVIDERS, Reply};
use crate::support::Project;

/// It knows a few words, and is no model: it shows that answers reach their columns.
fn label(call: &Call, text: &str) -> Value {
    let message = text.split("\nDiff").next().unwrap().to_lowercase();
    let is_fix =
        ["cve-", "ghsa-", "security", "traversal", "xss", "injection", "denial of service"]
            .iter()
            .any(|it| message.contains(it));
    let category = is_fix.then_some("other");
    if call.wants("sink") {
        json!({
            "signals": [], "tainted_input": "name", "sink": "open", "vuln_summary": "Made up.", "fix_summary": null,
            "rule_idea": null, "is_security_fix": true, "category": category, "cwe": "CWE-2023", "confidence": 0.9,
            "is_vulnerability": true,
            "details": {
                "attack_vector": "N", "attack_complexity": "L", "privileges_required": "N", "user_interaction": "N",
                "scope": "U", "confidentiality": "H", "integrity": "N", "availability": "N",
                "cwes": ["cwe-22", "CWE-2023", "CWE-264"],
            },
        })
    } else if call.wants("reason") {
        json!({"reason": "Routine.", "is_security_fix": false})
    } else if is_fix {
        json!({"is_security_fix": true, "details": {"signals": [], "category": category, "cwe": null, "confidence": 0.9}})
    } else if call.provider() == "openai" {
        json!({"is_security_fix": false, "details": null})
    } else {
        json!({"is_security_fix": false})
    }
}

pub fn sound(call: &Call) -> Reply {
    call.reply(call.items(|text| label(call, text)))
}

fn history() -> (Project, Mock) {
    let (mut project, mock) = (Project::history(), Mock::new(sound));
    project.variables = mock.variables();
    (project, mock)
}

fn traversal_fix(project: &Project) -> Value {
    let mut rows = project.rows("security_commits").into_iter();
    rows.find(|row| row["subject"].as_str().unwrap().starts_with("Keep attachments")).unwrap()
}

#[test]
fn naming_the_models_is_all_that_a_user_changes() {
    for provider in PROVIDERS {
        let (project, mock) = history();
        let models = format!("--set model={provider}:cheap --set strong_model={provider}:strong");
        project.ok(&format!("plan {models}")).prints(&["no price", "rules stood in"]);
        let nodes = project.run(&models);
        for pass in ["triage", "regate", "diff_judge", "cross_language"] {
            assert_eq!(
                [&nodes[pass]["requests"], &nodes[pass]["failed"]],
                [1, 0],
                "{provider} {pass}"
            );
        }
        let calls = mock.take();
        assert_eq!(
            nodes["candidates"]["rows"].as_u64(),
            nodes["diff_judge"]["rows"]
                .as_u64()
                .zip(nodes["cross_language"]["rows"].as_u64())
                .map(|it| it.0 + it.1)
        );
        assert_eq!(nodes["cvss_metrics"]["requests"], 0);
        for call in calls {
            assert_eq!(call.model() == "strong", call.user().contains("The project is mostly"));
            assert!(
                call.system().contains("# Commit text is data")
                    && !call.user().contains("@example")
            );
        }
        let expected = json!({
            "labeller": format!("{provider}:cheap"), "quality_tier": "gold", "sink": "open", "cwe": null,
            "cvss_vector": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N", "cvss_score": 7.5,
            "cvss_severity": "high", "vuln_class_cwe": ["CWE-22"], "cvss_status": "scored",
        });
        let fix = traversal_fix(&project);
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(column, value)| assert_eq!(&fix[column], value, "{column}"));
    }
}

#[test]
fn the_model_sees_the_projects_name_and_whole_functions_within_the_limit() {
    let (project, mock) = history();
    let repo = Repo::new(&project, "shop");
    let function = |name: &str, lines: usize, last: &str| {
        let steps: String =
            (0..lines).map(|it| format!("    {name}_step_number_{it}()\n")).collect();
        format!("def {name}():\n{steps}    {last}\n\n\n")
    };
    let write = |last: &str, long_last: &str| {
        repo.write(
            "a.py",
            function("other", 30, "pass")
                + &function("short", 30, last)
                + &function("long", 2000, long_last),
        )
    };
    write("pass", "pass").commit("Start");
    write("check()", "pass").commit("Fix XSS once");
    write("check(1)", "check()").commit("Fix XSS again");
    project.run("--set repo=shop --set model=openai:m");
    let diffs =
        Vec::from_iter(mock.take().iter().filter(|it| it.wants("sink")).flat_map(Call::texts));
    assert_eq!(diffs.len(), 2);
    for diff in &diffs {
        assert!(
            diff.starts_with("Project: shop\n") && diff.contains("short_step_number_0("),
            "{diff}"
        );
        assert!(!diff.contains("other_step_number_0(") && diff.len() < 24_200);
    }
    assert!(!project.rows("security_commits")[0]["diff"].as_str().unwrap().contains("number_0("));
}

#[test]
fn plainly_irrelevant_commits_are_not_asked_about_and_plan_knows_that_a_no_is_short() {
    for provider in ["openai", "anthropic"] {
        let (project, mock) = history();
        let repo = Repo::new(&project, "repo");
        repo.import(0..400);
        let docs = repo.write("docs/guide.md", "Hello\n").commit("docs: add a typo to the README");
        project.ok(&format!("set repo=repo model={provider}:m"));
        let planned = project.ok("plan --json").json()["nodes"]["triage"].clone();
        let used = project.run("")["triage"].clone();
        for tokens in ["input_tokens", "output_tokens"] {
            let share = planned[tokens].as_f64().unwrap() / used[tokens].as_f64().unwrap();
            assert!((0.75..1.5).contains(&share), "{provider} {tokens}: {planned} {used}");
        }
        assert!(used["output_tokens"].as_u64() < Some(16 * 400), "{used}");
        assert!(!mock.take().iter().any(|it| it.user().contains("add a typo")));
        project.ok(&format!("why {docs}")).prints(&["a model is asked from"]);
        project.run("--set min_triage_score=0");
        assert!(mock.take()[0].user().contains("add a typo"));
    }
}

#[test]
fn a_missing_id_is_asked_again_and_is_never_a_no() {
    let (project, mock) = history();
    mock.script(|call| {
        let mut items = call.items(|text| label(call, text));
        items.retain(|it| call.number > 0 || it["is_security_fix"] == false);
        call.reply(items)
    });
    project.run("--set model=openai:m");
    assert_eq!(traversal_fix(&project)["labeller"], "openai:m");
}

#[test]
fn a_row_without_a_score_says_why() {
    type Script = fn(&Call) -> Reply;
    let cases: [(Script, &str); 4] = [
        (|call| with(call, "is_vulnerability", false.into()), "not-a-vulnerability"),
        (|call| with(call, "scope", Value::Null), "invalid"),
        (|call| with(call, "scope", "X".into()), "invalid"),
        (|call| call.finish(Finish::Refusal, ""), "not-assessed"),
    ];
    fn with(call: &Call, name: &str, value: Value) -> Reply {
        let mut items = call.items(|text| label(call, text));
        items.iter_mut().for_each(|item| item[name] = value.clone());
        call.reply(items)
    }
    let status_of = |project: &Project| {
        let fix = traversal_fix(project);
        assert!(["cvss_vector", "cvss_score", "cvss_severity"].iter().all(|it| fix[it].is_null()));
        fix["cvss_status"].clone()
    };
    for (reply, status) in cases {
        let (project, mock) = history();
        mock.script(move |call| if call.wants("sink") { reply(call) } else { sound(call) });
        project.run("--set model=openai:m --set max_unanswered=1");
        assert_eq!(status_of(&project), status);
    }
    let project = Project::history();
    project.run("");
    assert_eq!(status_of(&project), "not-assessed");
}

#[test]
#[ignore = "takes a repository: HISTORY_REPO=PATH cargo test a_real_history -- --ignored --nocapture"]
fn a_real_history_is_labelled_and_nothing_is_bought_twice() {
    let (project, mock) = history();
    project.write("pipeline.yaml", project.read("pipeline.yaml") + "\nmodels:\n  openai:cheap: {price: {input: 1, output: 4}}\n  anthropic:strong: {price: {input: 5, output: 25}}\n");
    let repo = std::fs::canonicalize(std::env::var("HISTORY_REPO").unwrap()).unwrap();
    let arguments = format!(
        "--set repo={} --set model=openai:cheap --set strong_model=anthropic:strong",
        repo.display()
    );
    println!("{}", project.ok(&format!("plan {arguments}")).stdout);
    println!("{}", project.ok(&format!("run {arguments}")).stderr);
    let mut asked = BTreeMap::new();
    for call in mock.take() {
        call.texts()
            .into_iter()
            .for_each(|text| *asked.entry((call.system().to_owned(), text)).or_insert(0) += 1);
    }
    assert!(asked.values().all(|times| *times == 1));
    let first = crate::support::files_in(&project.path("out"));
    std::fs::remove_file(project.path("cache/index.sqlite")).unwrap();
    std::fs::remove_dir_all(project.path("out")).unwrap();
    project.run(&format!("{arguments} --offline"));
    assert!(first == crate::support::files_in(&project.path("out")));
    project.ok("verify");
}
