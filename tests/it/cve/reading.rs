//! From OSV's files to one row for each CVE.

use std::io::Write;

use serde_json::{Value, json};

use super::{Corpus, assert_has, cve, link, record};
use crate::mock::{Mock, Reply};
use crate::support::{Project, executed};

fn zipped(members: &[(&str, String)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn with(mut record: Value, more: Value) -> Value {
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record
}

fn of_ecosystem(id: &str, ecosystem: &str) -> String {
    with(
        record(id, &cve(1), &[]),
        json!({"affected": [{"package": {"ecosystem": ecosystem, "name": id}}]}),
    )
    .to_string()
}

#[test]
fn every_record_is_accounted_for_and_the_later_copy_wins() {
    let corpus = Corpus::new();
    let copy = |modified: &str, summary: &str| {
        with(record("A:1", &cve(1), &[]), json!({"modified": modified, "summary": summary}))
            .to_string()
    };
    corpus.write(
        "advisories/Go/all.zip",
        zipped(&[
            // As text, this time sorts before the next.
            ("A:1.json", copy("2025-01-01T00:00:00.5Z", "later")),
            ("cut.json", "{\"id\": \"cut".into()),
            ("odd.json", json!({"id": "odd", "references": 7}).to_string()),
            ("list.json", "[]".into()),
            ("__MACOSX/._A.json", "\0".into()),
            ("README.md", "no record".into()),
        ]),
    );
    corpus.write(
        "advisories/npm/ALL.ZIP",
        zipped(&[
            ("A.json", copy("2025-01-01T00:00:00Z", "earlier")),
            ("B.json", copy("2025-01-01T02:00:00+03:00", "earliest")),
        ]),
    );
    corpus.write(
        "advisories/loose/B.json",
        format!(
            "\u{feff}{}\r\n",
            json!({"id": "B", "aliases": null, "severity": [{"score": 7.5}]})
        ),
    );
    let nodes = corpus
        .ok("run --json")
        .exits(0, &["7 OSV records, of which 2 repeat", "bad-record"])
        .json()["nodes"]
        .take();
    assert_eq!([&nodes["records"]["rows"], &nodes["records"]["failed"]], [2, 3]);
    assert_has(&corpus.rows("records")[0], json!({"id": "A:1", "summary": "later", "copies": 3}));
    assert_eq!(
        corpus.column("records --status failed", "_key"),
        json!(["Go/all.zip:cut.json", "Go/all.zip:list.json", "Go/all.zip:odd.json"])
    );
    assert_eq!(nodes["candidates"]["filtered"], json!({"no CVE": 1, "no commit": 1}));
    corpus.ok("why --all B").prints(&["`no CVE`"]);

    corpus.write("api.json", json!({"vulns": [{"id": "A"}, 7, {"id": "B"}]}).to_string());
    assert_eq!(corpus.run("--set advisories=api.json")["records"]["rows"], 2);
    corpus.write("api.json", "<html>");
    corpus.try_to("run --set advisories=api.json").exits(1, &["1 of 1 row failed"]);
    corpus.try_to("run --set advisories=gs://bucket").exits(2, &["https URL"]);
    corpus.write("advisories/Go/all.zip", "<html>");
    corpus.try_to("run").exits(1, &["Go/all.zip", "download it again"]);
    corpus.try_to("run --set advisories=prompts").exits(2, &["no .zip or .json"]);
}

#[test]
fn the_records_of_one_cve_are_merged() {
    let corpus = Corpus::new();
    let sha = |digit: char| digit.to_string().repeat(40);
    let range = |fixed: char| json!([{"type": "GIT", "repo": "https://github.com/a/b.git", "events": [{"introduced": sha('9')}, {"fixed": sha(fixed)}]}]);
    let v3 = "CVSS:3.0/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N";
    corpus.advise(json!({
        "id": "BIT-1", "upstream": ["cve-2099-0001"], "related": [cve(9)], "summary": "Theirs", "details": "In full.", "published": "2020-01-01T00:00:00Z",
        "affected": [{"package": {"ecosystem": "Alpine:v3.17", "name": "b"}, "severity": [{"score": v3}], "ranges": range('3')}],
        "references": [
            {"type": "FIX", "url": link("a/b", "1111111")}, {"type": "WEB", "url": link("a/b", &sha('9'))},
            {"type": "INTRODUCED", "url": link("a/b", &sha('8'))}, {"type": "WEB", "url": link("a/b", &sha('2'))},
        ],
        "database_specific": {"CWE": {"id": "CWE-20"}},
    }));
    corpus.advise(with(record("GHSA-1", &cve(1), &[link("fork/b", &sha('1'))]), json!({
        "published": "2021-01-01T00:00:00Z", "database_specific": {"cwe_ids": ["CWE-79"]},
        "severity": [{"score": "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:N/VA:N/SC:N/SI:N/SA:N"}],
        "affected": [{"package": {"ecosystem": "npm", "name": "a"}}],
    })));
    corpus.advise(with(
        record("GHSA-0", &cve(1), &[link("a/b", &sha('4'))]),
        json!({"withdrawn": "2022-01-01T00:00:00Z"}),
    ));
    corpus.advise(with(
        record("BOTH", "", &[link("a/b", &sha('5'))]),
        json!({"aliases": [cve(1), cve(2)]}),
    ));
    corpus.advise(json!({"id": "AA-1", "aliases": [cve(1)], "published": "0001-01-01T00:00:00Z", "summary": "Title", "details": "Title"}));
    corpus.advise(json!({"id": cve(3), "affected": [{"ranges": range('6')}]}));
    corpus.advise(json!({"id": cve(4), "withdrawn": "2022-01-01T00:00:00Z"}));
    corpus.advise(record("STANDS", &cve(4), &[link("a/b", &sha('7'))]));
    corpus.advise(json!({"id": cve(5), "withdrawn": "2022-01-01T00:00:00Z"}));
    corpus.run("candidates");

    let rows = corpus.rows("cves");
    let commits = |row: &Value| -> Value {
        row["commits"].as_array().unwrap().iter().map(|it| it["sha"].clone()).collect()
    };
    assert_eq!(corpus.column("cves", "_key"), json!([cve(1), cve(2), cve(3), cve(4), cve(5)]));
    assert_has(
        &rows[0],
        json!({
            "osv_id": "GHSA-1", "records": ["GHSA-1", "AA-1", "BIT-1", "BOTH", "GHSA-0"], "details": "In full.", "summary": "A flaw", "ecosystems": ["npm", "Alpine", "GIT"],
            "packages": ["a", "b"], "published": "2020-01-01T00:00:00Z", "cvss": v3, "cvss_version": "3.0", "cwes": ["CWE-79", "CWE-20"],
        }),
    );
    assert_eq!(
        rows[..3].iter().map(commits).collect::<Value>(),
        json!([[sha('1'), sha('2')], [sha('5')], [sha('6')]])
    );
    let origins: Vec<String> = rows[0]["links"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["record"], it["kind"]).replace('"', ""))
        .collect();
    assert_eq!(origins, ["GHSA-1 WEB", "BIT-1 FIX", "BIT-1 WEB", "BIT-1 fixed", "BOTH WEB"]);
    assert_eq!(rows[2]["ecosystem"], "GIT");
    assert_has(&rows[3], json!({"is_withdrawn": false, "osv_id": "STANDS"}));
    assert_has(&rows[4], json!({"is_withdrawn": true}));
}

#[test]
fn ecosystems_narrow_the_records() {
    let corpus = Corpus::new();
    corpus.write(
        "advisories/all.zip",
        zipped(&[
            ("a.json", of_ecosystem("A", "PyPI")),
            ("b.json", of_ecosystem("B", "Alpine:v3")),
            ("c.json", of_ecosystem("C", "npm")),
        ]),
    );
    let records = corpus.run("records --set ecosystems=pypi,Alpine")["records"].take();
    assert_eq!([&records["rows"], &records["filtered"]["another ecosystem"]], [2, 1]);
    corpus.try_to("run --set ecosystems=PyPy").exits(2, &["did you mean `PyPI`"]);
}

#[test]
fn a_bulk_url_is_downloaded_once_and_again_on_refresh() {
    let corpus = Corpus::new();
    let serve = |id: &'static str| {
        move |call: &crate::mock::Call| match (&*call.path, call.headers.get("if-none-match")) {
            ("/osv/Rocky%20Linux/all.zip", _) => {
                Reply::new(302, "").header("location", "/moved.zip")
            }
            ("/moved.zip", Some(etag)) if etag == id => Reply::new(304, ""),
            ("/moved.zip", _) => {
                Reply::bytes(zipped(&[("a.json", of_ecosystem(id, "Rocky Linux:9"))]))
                    .header("etag", id)
            }
            _ => Reply::new(404, ""),
        }
    };
    let server = Mock::new(serve("OLD"));
    corpus.edit("pipeline.yaml", "default: advisories", &format!("default: '{}/osv/'", server.url));
    corpus.try_to("run").exits(1, &["/osv/all.zip: HTTP 404"]);
    corpus.edit(
        "pipeline.yaml",
        "ecosystems: {type: list,",
        "ecosystems: {default: [Rocky Linux],",
    );
    corpus.try_to("run --offline").exits(3, &["not in the cache"]);
    corpus.run("");
    assert_eq!(executed(&corpus.run("--refresh")), json!({}));

    server.script(serve("NEW"));
    corpus.run("");
    assert_eq!((server.take().len(), corpus.column("records", "id")), (0, json!(["OLD"])));
    corpus.run("--refresh");
    for (status, exit) in [(503, 3), (200, 1)] {
        server.script(move |_| Reply::new(status, "<html>"));
        corpus.try_to("run --refresh").exits(exit, &["all.zip"]);
    }
    corpus.run("--offline");
    assert_eq!(corpus.column("records", "id"), json!(["NEW"]));
}

#[test]
#[ignore = "needs real advisories: SHARED_DATA=FOLDER cargo test shared_data -- --ignored"]
fn shared_data_every_advisory_is_read_and_our_catalogue_agrees_with_a_later_one() {
    let (project, data) =
        (Project::empty(), std::fs::canonicalize(std::env::var("SHARED_DATA").unwrap()).unwrap());
    project.write(
        "pipeline.yaml",
        format!("nodes:\n  records: {{op: osv, path: '{}/osv', max_failed: 0}}", data.display()),
    );
    project.run("");
    let zips = crate::support::files_in(&data.join("osv")).into_values();
    let members: usize =
        zips.map(|it| zip::ZipArchive::new(std::io::Cursor::new(it)).unwrap().len()).sum();
    let copies = project.column("records --columns copies", "copies");
    assert_eq!(
        copies.as_array().unwrap().iter().map(|it| it.as_u64().unwrap()).sum::<u64>(),
        members as u64
    );

    let entries = |path: std::path::PathBuf| {
        serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap()["entries"].take()
    };
    let (ours, later) =
        (entries(crate::support::in_checkout("schema/cwe.json")), entries(data.join("cwe.json")));
    let parents = |list: &Value| {
        list.as_array()
            .unwrap()
            .iter()
            .map(Value::to_string)
            .collect::<std::collections::BTreeSet<_>>()
    };
    let ours = ours.as_object().unwrap();
    assert!(ours.iter().all(|(id, entry)| entry["kind"] == later[id]["kind"]));
    let moved = ours
        .iter()
        .filter(|(id, entry)| parents(&entry["parents"]) != parents(&later[*id]["parents_1000"]))
        .count();
    println!("{moved} of {} entries have other parents in the later catalogue", ours.len());
    assert!(moved * 20 < ours.len());
}
