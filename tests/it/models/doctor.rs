//! `doctor`.

use serde_json::{Value, json};

use super::{Labelling, answer};
use crate::mock::{Call, Finish, PROVIDERS, Reply};
use crate::support::Project;

fn named<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["checks"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
}

#[test]
fn each_model_gets_one_tiny_request_with_the_schema_that_a_run_sends() {
    for (provider, batch) in PROVIDERS.into_iter().zip([1, 4, 1, 4]) {
        let job = Labelling::new(provider, 3, batch, "price: {input: 2, output: 10}");
        job.mock.script(|call| call.billed(Finish::Stop, &call.text_of(call.items(answer)), 900));
        let report = job.ok("doctor --json").json();
        let [call] = &job.mock.take()[..] else { panic!("not one request") };
        let check = named(&report, &format!("label: {provider}:m"));
        assert_eq!(
            [
                &check["status"],
                &named(&report, "git")["status"],
                &named(&report, "cache")["status"]
            ],
            ["ok"; 3]
        );
        assert!(check["detail"].as_str().unwrap().contains("it reasons"));
        assert!(
            (report["cost_usd"].as_f64().unwrap() * 1e6 - (call.tokens_in() * 2 + 9000) as f64)
                .abs()
                < 1e-6
        );
        assert!(!call.raw.contains("Label the notes.") && !call.raw.contains("note 0"));

        job.run("");
        assert_eq!(job.mock.take()[0].schema(), call.schema());
        assert!(!job.everything_stored().contains("tests the connection"));
    }
}

#[test]
fn a_model_that_does_not_work_is_named_with_what_to_change() {
    type Script = fn(&Call) -> Reply;
    let faults: [(Script, &str); 5] = [
        (|call| call.error(401, "", "No."), "check OPENAI_API_KEY"),
        (|call| call.error(404, "", "No."), "check the model's name"),
        (|call| call.error(503, "", "Later."), "try again later"),
        (|call| call.finish(Finish::Stop, "{}"), "simplify the schema"),
        (|call| call.billed(Finish::CutOff, "", 20), "raise `max_output_tokens`"),
    ];
    for (script, advice) in faults {
        let job = Labelling::new("openai", 3, 1, "max_output_tokens: 20");
        job.mock.script(script);
        job.try_to("doctor").exits(1, &["1 check failed"]).prints(&["label: openai:m", advice]);
        assert_eq!(job.mock.take().len(), 1);
    }
}

#[test]
fn missing_programs_fail_only_a_pipeline_that_needs_them() {
    for (mut project, code, git) in
        [(Project::history(), 1, "failed"), (Project::over_notes("", ""), 0, "warning")]
    {
        project.variables.push(("PATH".into(), "/nowhere".into()));
        let report = project.try_to("doctor --json").exits(code, &[]).json();
        let statuses = ["git", "sandbox", "models"].map(|it| named(&report, it)["status"].clone());
        assert_eq!(json!(statuses), json!([git, "warning", "ok"]));
    }
    let empty = Project::empty();
    empty.try_to("doctor").exits(1, &[]).prints(&["git version", "pipeline.yaml"]);
    assert!(!empty.path("cache").exists());
}
