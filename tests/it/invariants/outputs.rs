//! The feed, the rules and the findings.

use serde_json::{Value, json};

use super::drafts::with_model;
use super::families::{file_name, fix_for_each_rule};
use super::{Example, UNBOUNDED, bounded};
use crate::support::{assert_has, sealed};

pub fn findings(example: &Example) -> Value {
    serde_json::from_str(&example.read("out/findings.sarif")).unwrap()
}

#[test]
fn a_finding_names_the_fixes_behind_its_rule() {
    let example = Example::new();
    example.run("");
    assert!(!example.path("out/findings.sarif").exists());
    let flawed = UNBOUNDED
        .replace("        parts.append", "        é = 1; parts.append")
        .replace('\n', "\r\n");
    example.write("code/a b/#1.py", format!("\u{feff}{flawed}"));
    example.write("code/safe.py", bounded());
    example.write("code/.venv/hidden.py", UNBOUNDED);
    example.write("code/large.py", "\n".repeat(3 << 20));
    example.ok("run --set scan=code").exits(0, &["1 file could not be scanned"]);
    let (run, fix) = (findings(&example)["runs"][0].take(), example.row("number of parts"));
    let [mined, result] = &run["results"].as_array().unwrap()[..] else { panic!("{run}") };
    assert_eq!(mined["locations"], result["locations"]);
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "a%20b/%231.py");
    assert_eq!(
        place["region"],
        json!({"startLine": 4, "startColumn": 16, "endLine": 4, "endColumn": 34})
    );
    assert_has(
        &result["properties"]["fixes"][0],
        json!({"sha": fix["sha"], "record_sha256": fix["record_sha256"], "advisories": ["CVE-2099-0003"]}),
    );
    assert_eq!(run["tool"]["driver"]["rules"][1]["id"], result["ruleId"]);
    assert_eq!(
        run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"],
        "the file is over 2 MiB"
    );

    example.write("code/safe.py", UNBOUNDED);
    for (scan, count) in [("code", 4), ("code/safe.py", 2)] {
        example.run(&format!("--set scan={scan}"));
        assert_eq!(findings(&example)["runs"][0]["results"].as_array().unwrap().len(), count);
    }
    example.try_to("run --set scan=cod").exits(2, &["did you mean `code`"]);
}

#[test]
fn the_feed_is_in_order_of_cwe_and_has_each_fix_once() {
    let example = Example::new();
    example.run("");
    let rows = example.rows("rule_feed");
    assert!(rows.is_sorted_by_key(|it| it["cwe"].as_str()));
    let [row] = &rows.iter().filter(|it| it["cwe"] == "CWE-22").collect::<Vec<_>>()[..] else {
        panic!("{rows:?}")
    };
    let invariant = example.row("inside their folder");
    assert_has(
        row,
        json!({"language": "Python", "sink": invariant["sink"], "guard": invariant["guard"], "rule_idea": invariant["statement"]}),
    );
    assert_eq!(
        ["before", "after"].map(|it| row[it].as_str().unwrap().contains("is_relative_to")),
        [false, true]
    );
}

/// Checks our findings against SARIF's schema and the stock scanner's, and gives those.
pub fn assert_stock_agrees(example: &Example) -> Vec<Value> {
    let schema = std::fs::read_to_string(std::env::var("SARIF_SCHEMA").unwrap()).unwrap();
    // Its pattern for a language has a stray bracket.
    let schema = serde_json::from_str(&schema.replace("{2}]?$", "{2}$")).unwrap();
    let (validator, ours) = (
        jsonschema::options().should_validate_formats(true).build(&schema).unwrap(),
        findings(example),
    );
    validator.validate(&ours).unwrap();
    assert!(!validator.is_valid(&json!({"version": "2.1.0", "runs": [{}]})));

    let mut scan = sealed(&std::env::var("AST_GREP").unwrap(), &example.path("code"));
    let scanned =
        scan.args(["scan", "--json", "--config", "../out/sgconfig.yml"]).output().unwrap();
    assert!(scanned.status.success(), "{}", String::from_utf8_lossy(&scanned.stderr));
    let stock: Vec<Value> = serde_json::from_slice(&scanned.stdout).unwrap();
    let sorted = |mut all: Vec<String>| {
        all.sort();
        all
    };
    let stock_places = stock.iter().map(|it| {
        let [line, column] =
            ["line", "column"].map(|name| it["range"]["start"][name].as_u64().unwrap() + 1);
        format!("{} {} {line} {column}", it["ruleId"], it["file"])
    });
    let our_places = ours["runs"][0]["results"].as_array().unwrap().iter().map(|it| {
        let place = &it["locations"][0]["physicalLocation"];
        format!(
            "{} {} {} {}",
            it["ruleId"],
            place["artifactLocation"]["uri"],
            place["region"]["startLine"],
            place["region"]["startColumn"]
        )
    });
    assert_eq!(sorted(our_places.collect()), sorted(stock_places.collect()));
    stock
}

#[test]
#[ignore = "needs bubblewrap, Python, Node, Ruby, ast-grep and SARIF's schema: .ci/with-sandbox"]
fn sandboxed_every_witness_of_the_pack_discriminates_and_the_stock_scanner_agrees() {
    let example = Example::sandboxed();
    let rules = fix_for_each_rule(&example);
    for (rule, side) in rules.iter().flat_map(|it| [(it, "vulnerable"), (it, "repaired")]) {
        example.write(
            format!("code/{side}/{}", file_name(rule)),
            rule["fixtures"][side].as_str().unwrap(),
        );
    }
    example.run("--set repo=repo --set witnesses=w.json --set scan=code");
    assert!(assert_stock_agrees(&example).len() >= rules.len());

    let each = "nodes:\n  each: {op: explode, over: pack, items: pack.rules, key: id}\n  \
        heard_each: {op: fixture_witness, over: each, rule: each.item, limits: {repeats: 2}}\n";
    example.write("pipeline.yaml", example.read("pipeline.yaml") + each);
    example.run("heard_each");
    let heard = example.rows("heard_each");
    assert_eq!(heard.len(), rules.iter().filter(|it| !it["witness"].is_null()).count());
    heard.iter().for_each(|it| assert_has(it, json!({"verdict": "discriminates"})));
}

#[test]
#[ignore = "needs ast-grep and SARIF's schema: .ci/with-sandbox"]
fn sandboxed_a_models_words_stay_text_and_no_rule_is_a_valid_project() {
    let mut example = Example::new();
    let hostile = "[a](https://example.invalid) {0} $DATA \u{1b}[2J\n---\nid: other\nfix: x";
    let rule = "rule: {kind: call, regex: \"^load|\\n---\\n: #\\t\\e\", not: {inside: {stopBy: end, has: {stopBy: end, pattern: check($A)}}}}";
    let _mock = with_model(&mut example, hostile, [rule; 3]);
    example.write("code/a.py", "load(a)\n");
    example.run("--set repo=widgets --set revs=HEAD~1 --set scan=code");
    assert_eq!(assert_stock_agrees(&example).len(), 0);
    example.run("--set repo=widgets --set scan=code --set model=openai:m");
    let stock = assert_stock_agrees(&example);
    assert_eq!(
        stock.iter().find(|it| it["ruleId"].as_str().unwrap().starts_with("draft")).unwrap()["message"],
        "[a](https://example.invalid) {0} \u{ff04}DATA [2J --- id: other fix: x Add this guard: A check."
    );
    let text = findings(&example)["runs"][0]["results"][0]["message"]["text"].take();
    assert!(text.as_str().unwrap().starts_with(r"\[a\](https://example.invalid) {{0}}"), "{text}");
}
