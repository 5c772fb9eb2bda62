//! The corpus's function pairs.

use serde_json::json;

use super::labels::analysis;
use super::{Corpus, assert_has, cve, link};
use crate::mock::Mock;

#[test]
fn each_commit_of_a_fix_gives_its_functions_and_a_bare_run_gives_none() {
    let mut corpus = Corpus::new();
    let repo = corpus.server("a/b");
    let source =
        |limit: &str| format!("package b\n\nfunc (r *Reader) Read(n int) {{\n\tuse({limit})\n}}\n");
    repo.write("read.go", source("n")).commit("Add");
    let fixes =
        ["min(n, 9)", "max(0, min(n, 9))"].map(|it| repo.write("read.go", source(it)).commit(it));
    corpus.advise_cve(1, &fixes.each_ref().map(|it| link("a/b", it)));
    let mock = Mock::new(|call| {
        let mut answer = analysis("CWE-770");
        answer["affected_functions"] = json!(["(*Reader).Read"]);
        call.reply(vec![answer])
    });
    corpus.0.variables = mock.variables();
    let models = "--set model_pro=openai:a --set model_flash=openai:b";
    corpus.run(models);
    assert!(!corpus.path("out/functions.parquet").exists());

    corpus.ok("gc");
    corpus.run(&format!("functions {models}"));
    let rows = corpus.rows("functions");
    assert_eq!(corpus.column("functions", "commit"), json!(fixes));
    assert_eq!(rows[0]["after"], rows[1]["before"]);
    assert_has(
        &rows[0],
        json!({
            "cve": cve(1), "repo_url": "https://github.com/a/b", "name": "Reader.Read", "cwe_final": "CWE-770",
            "evidence": ["only-function", "named-by-analysis"], "before": "func (r *Reader) Read(n int) {\n\tuse(n)\n}\n",
        }),
    );
    assert!(corpus.read("out/functions.dictionary.md").contains("licence"));
}

#[test]
fn the_release_holds_functions_only_on_request() {
    let project = crate::support::Project::empty();
    project.ok("init cve");
    project.run("release");
    assert!(!project.path("out/release/data/functions").exists());
    assert!(project.read("out/release/README.md").contains("It holds no source code"));
    project.run("release --set release_functions=true");
    let rows = project.rows("function_rows");
    assert!(
        rows.iter()
            .any(|it| it["target"] == 1 && it["cwe"].is_string() && it["project"].is_string())
    );
    assert!(project.path("out/release/data/functions").exists());
    assert!(project.read("out/release/README.md").contains("Only `functions` holds source code"));
}
