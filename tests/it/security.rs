//! The `cvss` and `cwe` ops.

use serde_json::{Value, json};

use crate::support::{Project, in_checkout, lines};

fn over_texts(texts: &[Value], node: &str) -> Project {
    let project = Project::over_notes(
        &lines(texts.iter().zip(0..).map(|(text, id)| json!({"id": id, "text": text}))),
        node,
    );
    project.write("cwe.json", std::fs::read(in_checkout("schema/cwe.json")).unwrap());
    project.run("");
    project
}

#[test]
fn a_vector_is_scored_only_if_it_is_whole() {
    let worst = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:C/C:H/I:H/A:H";
    let texts = [
        json!(worst),
        json!(" a:h/av:n/ac:l/pr:n/ui:n/s:c/c:h/i:h/e:u "),
        json!("CVSS:3.0/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N"),
        json!(worst.replace(":H", ":N")),
        json!(worst.replace("/S:C", "")),
        json!(worst.replace("S:C", "S:X")),
        json!(format!("{worst}/A:L")),
        json!("CVSS:5.0/AV:N"),
        Value::Null,
        json!("AV:N/AC:L/Au:N/C:P/I:P/A:P"),
        json!("CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N/E:U"),
    ];
    let project = over_texts(&texts, "scores: {op: cvss, over: notes, vector: notes.text}");
    assert_eq!(
        project.column("scores", "score"),
        json!([10.0, 10.0, 6.1, 0.0, null, null, null, null, null, 7.5, 9.3])
    );
    assert_eq!(
        project.column("scores", "severity").as_array().unwrap()[1..4],
        ["critical", "medium", "none"]
    );
    let rows = project.rows("scores");
    assert_eq!(
        [&rows[1]["vector"], &rows[4]["problem"], &rows[7]["problem"]],
        [worst, "the vector lacks S", "there is no CVSS 5.0"]
    );
    assert!(
        rows[5]["problem"].is_string()
            && rows[6]["problem"].is_string()
            && rows[8]["problem"].is_null()
    );
}

#[test]
#[ignore = "needs FIRST's scores: SHARED_DATA=FOLDER cargo test shared_data -- --ignored"]
fn shared_data_every_base_vector_has_firsts_score() {
    let project = Project::empty();
    let file = std::path::Path::new(&std::env::var("SHARED_DATA").unwrap()).join("cvss-scores.csv");
    project.write("scores.csv", std::fs::read(file).unwrap());
    project.write("pipeline.yaml", "nodes:\n  first: {op: read, path: scores.csv, key: vector}\n  ours: {op: cvss, over: first, vector: first.vector}");
    project.run("");
    assert_eq!(project.rows("ours").len(), 2592);
    for column in ["vector", "score"] {
        assert!(project.column("ours", column) == project.column("first", column), "{column}");
    }
}

#[test]
fn only_a_weakness_of_the_catalogue_is_kept() {
    let texts = [
        json!([
            "cwe 079: XSS",
            22,
            "CWE-79",
            "CWE-2023",
            "CWE-264",
            "CWE-1000",
            "CWE-217",
            "CWE-79x",
            null
        ]),
        Value::Null,
    ];
    let project =
        over_texts(&texts, "cwes: {op: cwe, over: notes, ids: notes.text, catalogue: cwe.json}");
    assert_eq!(project.column("cwes", "weaknesses"), json!([["CWE-79", "CWE-22"], []]));
    assert_eq!(
        project.column("cwes", "rejected")[0],
        json!(["CWE-2023", "CWE-264", "CWE-1000", "CWE-217", "CWE-79x"])
    );
    project.write("cwe.json", "[]");
    project.try_to("run").exits(2, &["not a CWE catalogue"]);
}
