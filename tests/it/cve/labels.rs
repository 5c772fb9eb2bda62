//! Two passes, agreement and adjudication.

use serde_json::{Value, json};

use super::{Corpus, assert_has, cve, fix, link, record};
use crate::mock::{Call, Finish, Mock, Reply};
use crate::support::executed;

const MODELS: &str =
    "--set model_pro=gemini:big --set model_flash=anthropic:small --set model_judge=openai:judge";

pub fn analysis(cwe: &str) -> Value {
    let (analyzable, cwe) = cwe.strip_prefix("declines ").map_or((true, cwe), |it| (false, it));
    json!({
        "analyzable": analyzable, "root_cause": "A <cause>.", "taint_source": null, "taint_sink": null, "taint_path": ["a"],
        "trigger_condition": null, "exploit_preconditions": [], "affected_functions": [], "vulnerability_class": null,
        "cwe_primary": (!cwe.is_empty()).then_some(cwe), "cwe_secondary": [], "cwe_confidence": 0.77, "patch_mechanism": null,
        "patch_reasoning": null, "patch_sufficient": true, "residual_risk": null, "detection_heuristic": "Look.",
        "detection_kind": "dataflow", "false_positive_risk": "low", "confidence_overall": 0.77,
    })
}

/// The CWE in a slot of an adjudication.
fn in_slot(call: &Call, slot: &str) -> String {
    let line = call.user().split(&format!("# {slot}\n\n")).nth(1).unwrap().lines().next().unwrap();
    serde_json::from_str::<Value>(line).unwrap()["cwe_primary"].as_str().unwrap().into()
}

/// `says` is a CWE, to be chosen in whichever slot has it, or a slot and a CWE.
fn verdict(call: &Call, says: &str) -> Value {
    let holder = ["analysis_1", "analysis_2"].into_iter().find(|it| in_slot(call, it) == says);
    let (chose, cwe) = says.split_once(' ').unwrap_or((holder.unwrap_or("neither"), says));
    let cwe = if cwe.starts_with("analysis") { in_slot(call, cwe) } else { cwe.into() };
    json!({"rationale": "Because.", "chose": chose, "cwe_final": cwe, "both_defensible": false, "adjudication_confidence": 0.6})
}

/// What pro, flash and the judge say for each CVE, from the first.
fn scripted(script: Vec<[&'static str; 3]>) -> (Corpus, Mock) {
    let mut corpus = Corpus::new();
    let repo = corpus.server("a/b");
    for number in 0..script.len() {
        let mut record = record(
            &format!("TEST-{number}"),
            &cve(number),
            &[link("a/b", &fix(&repo, &format!("n{number}")))],
        );
        record["details"] = "It is [CWE-74: Injection](https://cwe.mitre.org/data/definitions/74.html). See cwe 74. CWE_74. CWE ID 74 (Injection) means: Upgrade.".into();
        record["database_specific"] = json!({"cwe_ids": ["CWE-264", "CWE-74"]});
        corpus.advise(record);
    }
    let mock = Mock::new(move |call| {
        let says = script[(0..script.len()).find(|it| call.user().contains(&cve(*it))).unwrap()];
        match (
            says[["big", "small", "judge"].iter().position(|it| *it == call.model()).unwrap()],
            call.wants("chose"),
        ) {
            ("refuses", _) => call.finish(Finish::Refusal, ""),
            ("cut off", _) => call.finish(Finish::CutOff, &analysis("CWE-79").to_string()),
            (says, true) => call.reply(vec![verdict(call, says)]),
            (says, false) => call.reply(vec![analysis(says)]),
        }
    });
    corpus.0.variables = mock.variables();
    (corpus, mock)
}

#[test]
fn each_label_source_follows_from_the_two_passes_and_the_verdict() {
    let missing = json!({"label_source": "adjudication_missing", "cwe_final": null, "adj_chose": null, "cwe_adjudicated": null, "crosscheck_usable": true});
    let single = |status: &str| json!({"label_source": "single_model_unverified", "cwe_final": "CWE-79", "relation": null, "analysis_status": status, "crosscheck_usable": false});
    let cases = [
        (
            ["CWE-79", "cwe-79", ""],
            json!({"label_source": "agreement", "relation": "exact", "cwe_final": "CWE-79", "cwe_flash": "cwe-79", "advisory_relation": "more_specific", "analysis_status": "crosschecked", "has_detection_heuristic": true}),
        ),
        (
            ["CWE-338", "CWE-330", ""],
            json!({"label_source": "agreement_specific", "relation": "more_specific", "cwe_final": "CWE-338", "advisory_relation": "conflict"}),
        ),
        (
            ["CWE-74", "CWE-78", ""],
            json!({"label_source": "agreement_specific", "relation": "more_general", "cwe_final": "CWE-78", "advisory_relation": "exact"}),
        ),
        (
            ["CWE-79", "CWE-89", "CWE-89"],
            json!({"label_source": "adjudicated", "relation": "sibling", "cwe_final": "CWE-89", "cwe_adjudicated": "CWE-89", "adj_confidence": 0.6, "model_judge": "openai:judge"}),
        ),
        (
            ["CWE-79", "CWE-362", "CWE-22"],
            json!({"label_source": "adjudicated", "relation": "conflict", "cwe_final": "CWE-22", "adj_chose": "neither"}),
        ),
        (["CWE-79", "CWE-362", "analysis_1 analysis_2"], missing.clone()),
        (["CWE-79", "CWE-362", "neither CWE-79"], missing.clone()),
        (["CWE-79", "CWE-362", "CWE-2023"], missing.clone()),
        (["CWE-79", "CWE-362", "refuses"], missing),
        (["CWE-79", "refuses", ""], single("pro_only")),
        (["CWE-79", "cut off", ""], single("pro_only")),
        (["CWE-264", "CWE-79", ""], single("flash_only")),
        (
            ["declines CWE-79", "CWE-79", ""],
            json!({"analysis_status": "flash_only", "cwe_pro": "CWE-79", "relation": null, "analyzable": false, "usable_pro": false, "patch_sufficient_pro": null, "has_detection_heuristic": false}),
        ),
        (
            ["", "refuses", ""],
            json!({"label_source": null, "cwe_final": null, "relation": null, "analysis_status": "no_usable_analysis", "analyzable": true, "analyzable_flash": null, "pass_flash_present": true, "analysis_flash": null, "analysis_is_model_generated": true}),
        ),
    ];
    let (corpus, mock) = scripted(cases.iter().map(|it| it.0).collect());
    corpus.run(&format!("{MODELS} --set audit_size=2"));
    corpus
        .rows("cve_fixes")
        .iter()
        .zip(cases)
        .for_each(|(row, (_, expected))| assert_has(row, expected));
    assert_eq!(
        serde_json::from_str::<Value>(corpus.row(0)["analysis_pro"].as_str().unwrap()).unwrap(),
        analysis("CWE-79")
    );

    let calls = mock.take();
    assert_eq!(calls.iter().filter(|it| it.wants("chose")).count(), 6);
    for call in calls {
        let told = call.user().to_lowercase();
        assert!(
            told.contains("means: upgrade.")
                && !["74:", "74.", "injection", "264", "0.77", "big", "small"]
                    .iter()
                    .any(|it| told.split_once("# advisory").unwrap().1.contains(it)),
            "{told}"
        );
        assert_eq!(told.contains("cause"), call.wants("chose"), "a pass sees no other");
    }
    let table = |node: &str, key: &str| -> Value {
        corpus.rows(node).iter().map(|it| (it[key].as_str().unwrap(), it["rows"].clone())).collect()
    };
    assert_eq!(
        table("agreement", "relation"),
        json!({"conflict": 5, "exact": 1, "more_general": 1, "more_specific": 1, "sibling": 1})
    );
    assert_eq!(table("model_preference", "chose"), json!({"flash": 1, "neither": 1}));
    assert_eq!(corpus.column("slot_preference", "share"), json!([0.5, 0.5]));
    assert_eq!(corpus.read("out/audit-sample.jsonl").lines().count(), 1 + 2 + 2 + 2 + 2 + 1);
}

#[test]
fn the_order_of_a_pair_is_fixed_by_its_hash_and_a_verdict_is_bound_to_it() {
    let (corpus, mock) = scripted(vec![["CWE-79", "CWE-362", "analysis_1 analysis_1"]; 16]);
    corpus.run(MODELS);
    let rows = corpus.rows("cve_fixes");
    for row in &rows {
        let is_pro_first = row["analysis_pair_sha256"].as_str().unwrap() < "8";
        assert_eq!(row["cwe_final"], if is_pro_first { "CWE-79" } else { "CWE-362" });
    }
    assert_eq!(corpus.rows("model_preference").len(), 2);

    mock.take();
    corpus.edit("phases/analyse.yaml", "pass: flash", "pass: again");
    corpus.run(MODELS);
    assert_eq!(mock.take().iter().filter(|it| it.wants("chose")).count(), 16);
}

#[test]
fn a_refresh_costs_only_what_changed() {
    let (corpus, mock) = scripted(vec![["CWE-79", "CWE-362", "CWE-79"]; 3]);
    corpus.run(MODELS);
    mock.take();
    corpus.edit("advisories/TEST-1.json", "2025-01-01", "2026-02-02");
    assert_eq!(executed(&corpus.run(MODELS)), json!({"records": 1}));

    corpus.advise(json!({"id": "ZZ-1", "aliases": [cve(1)], "affected": [{"package": {"ecosystem": "npm", "name": "x"}}]}));
    corpus.edit("advisories/TEST-2.json", "A flaw", "A worse flaw");
    corpus.run(MODELS);
    let calls = mock.take();
    assert!(calls.len() == 3 && calls.iter().all(|it| it.user().contains(&cve(2))));
}

#[test]
fn rules_take_the_advisorys_weakness_and_one_model_is_never_a_cross_check() {
    let (corpus, _mock) = scripted(vec![["CWE-79", "CWE-362", ""]]);
    corpus.run("");
    assert_has(
        &corpus.row(0),
        json!({"label_source": "advisory", "cwe_final": "CWE-74", "advisory_cwe": ["CWE-264", "CWE-74"]}),
    );
    corpus.run("--set model_pro=gemini:big");
    assert_has(
        &corpus.row(0),
        json!({"label_source": "single_model_unverified", "pass_flash_present": false}),
    );
    corpus.run(&MODELS.replace("openai:judge", "rules"));
    assert_has(&corpus.row(0), json!({"label_source": "adjudication_missing"}));
}

#[test]
fn a_newer_catalogue_can_be_mitres_own_xml() {
    let (corpus, _mock) = scripted(vec![["CWE-9001", "CWE-79", ""]]);
    corpus.write("cwec.xml", r#"<?xml version="1.0"?><Weakness_Catalog xmlns="http://cwe.mitre.org/cwe-7"><Weaknesses>
        <Weakness ID="79" Status="Stable"><Related_Weaknesses><Related_Weakness Nature="ChildOf" CWE_ID="9001" View_ID="699"/></Related_Weaknesses></Weakness>
        <Weakness ID="9001" Status="Draft"><Related_Weaknesses><Related_Weakness Nature="ChildOf" CWE_ID="79" View_ID="1000"/></Related_Weaknesses></Weakness>
        </Weaknesses></Weakness_Catalog>"#);
    corpus.run(MODELS);
    assert_has(&corpus.row(0), json!({"analysis_status": "flash_only"}));
    corpus.run(&format!("{MODELS} --set cwe_catalogue=cwec.xml"));
    assert_has(&corpus.row(0), json!({"relation": "more_specific", "cwe_final": "CWE-9001"}));
}

#[test]
fn a_corpus_is_rebuilt_in_an_empty_folder() {
    let (corpus, mock) = scripted(vec![["CWE-79", "CWE-79", ""], ["CWE-79", "CWE-362", "CWE-22"]]);
    corpus.run(MODELS);
    let connections = mock.connections();
    let reader = crate::pins::assert_rebuilt_elsewhere(corpus.0);
    reader.ok(&format!("why {} --pin v1", cve(1))).prints(&["is in cve-fixes", "CWE-22"]);
    assert_eq!(mock.connections(), connections);
}

/// Its answers come from a hash of the question, and mean nothing.
fn arbitrary(call: &Call) -> Reply {
    let draw =
        crate::repo::sha256(format!("{}{}", call.model(), call.user())).as_bytes()[0] as usize;
    let cwes = ["CWE-79", "CWE-79", "CWE-79", "CWE-74", "CWE-89", "CWE-362", "declines "];
    let slots =
        ["analysis_1 analysis_1", "analysis_2 analysis_2", "CWE-22", "analysis_1 analysis_2"];
    call.reply(vec![if call.wants("chose") {
        verdict(call, slots[draw % 4])
    } else {
        analysis(cwes[draw % 7])
    }])
}

#[test]
#[ignore = "takes real data: ADVISORIES=PATH CLONES=FOLDER cargo test a_real_corpus -- --ignored --nocapture"]
fn a_real_corpus_is_built_with_rules_and_with_models_and_verifies() {
    let (mut corpus, mock) = (Corpus::new(), Mock::new(arbitrary));
    corpus.0.variables = mock.variables();
    let given = |name: &str| std::fs::canonicalize(std::env::var(name).unwrap()).unwrap();
    std::os::unix::fs::symlink(given("ADVISORIES"), corpus.path("advisories")).unwrap();
    std::os::unix::fs::symlink(given("CLONES"), corpus.path("servers")).unwrap();
    for models in ["", MODELS] {
        println!("{}", corpus.ok(&format!("run {models}")).stderr);
        let mut counts = std::collections::BTreeMap::new();
        for row in corpus.rows("cve_fixes") {
            ["label_source", "split"]
                .iter()
                .for_each(|it| *counts.entry(row[it].to_string()).or_insert(0) += 1);
        }
        println!("{counts:?}");
        for file in ["parquet", "jsonl.gz"] {
            println!("{}", corpus.ok(&format!("verify out/cve-fixes.{file}")).stdout);
        }
    }
    let connections = mock.connections();
    println!("{}", crate::pins::assert_rebuilt_elsewhere(corpus.0).ok("verify --pin v1").stdout);
    assert_eq!(mock.connections(), connections);
}
