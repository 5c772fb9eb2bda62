//! What `report` puts in the page. tests/browser*.py open it in Chromium and Firefox.

use std::io::Read;

use base64::Engine;
use serde_json::{Value, json};

use crate::support::{Project, lines, notes};

/// Each block of data in the page, the overview first.
fn blocks(project: &Project, file: &str) -> Vec<Value> {
    let unpack = |line: &str| {
        let packed = line.split_once('>').unwrap().1.strip_suffix("</script>").unwrap();
        let (gzip, mut json) =
            (base64::prelude::BASE64_STANDARD.decode(packed).unwrap(), String::new());
        flate2::read::GzDecoder::new(&gzip[..]).read_to_string(&mut json).unwrap();
        serde_json::from_str(&json).unwrap()
    };
    project
        .read(file)
        .lines()
        .filter(|it| it.starts_with("<script type=\"text/plain\""))
        .map(unpack)
        .collect()
}

#[test]
fn no_author_and_no_folder_is_in_the_page() {
    let project = Project::history();
    project.ok("run security_commits attribution functions");
    project.ok("report");
    let all =
        json!(blocks(&project, "out/report.html")).to_string() + &project.read("out/report.html");
    assert!(all.contains("CVE-2099-0001") && all.contains("diff --git"));
    for commit in project.rows("commits --private") {
        for column in ["author_email", "author_name"] {
            assert!(!all.contains(commit[column].as_str().unwrap()), "{}", commit[column]);
        }
    }
    assert!(!all.contains("szz_primary") && !all.contains(project.path("").to_str().unwrap()));
}

#[test]
fn what_is_unused_or_exported_in_private_stays_out() {
    let nodes = "kept: {op: export, over: notes, columns: {text: notes.text}}
        hidden: {op: export, over: notes, file: private/x, columns: {salary: notes.pay}}";
    let rows = lines([json!({"id": 1, "text": "shown", "pay": "for-few", "phone": "unused"})]);
    let project = Project::over_notes(&rows, nodes);
    project.ok("run");
    project.ok("report --out page.html");
    let all = json!(blocks(&project, "page.html")).to_string();
    assert!(all.contains("shown"), "{all}");
    for word in ["for-few", "unused", "hidden", "salary"] {
        assert!(!all.contains(word), "{word}");
    }
}

#[test]
fn a_large_output_is_sampled_evenly_and_says_so() {
    let project = Project::over_notes(&notes(1000), "kept: {op: export, over: notes}");
    project.try_to("report").exits(1, &["no finished build", "oraclebuild run"]);
    project.ok("run");
    let ran = project
        .ok("report --json --max-rows 100 --out pages")
        .exits(0, &["100 of the 1000 rows of kept"]);
    assert_eq!(ran.json(), json!({"report": "pages/report.html", "sampled": ["kept"]}));
    let every_tenth: Value =
        project.rows("kept").iter().skip(9).step_by(10).map(|it| it["_key"].clone()).collect();
    assert_eq!(blocks(&project, "pages/report.html")[1]["sheet"]["keys"], every_tenth);
}

#[test]
fn a_nodes_time_outlives_a_run_that_reused_it() {
    let nodes = r#"slow: {op: command, over: notes, run: [sh, -c, "sleep 0.2; cat"]}"#;
    let project = Project::over_notes(&notes(1), nodes);
    project.ok("run");
    project.ok("run");
    project.ok("report");
    let effort = blocks(&project, "out/report.html")[0]["nodes"][1]["effort"].clone();
    assert!(effort["milliseconds"].as_u64().unwrap() >= 200 && effort["usd"] == 0.0, "{effort}");
}
