//! `show --where` and `--parquet`, `run --force`, and `declassify`.

use serde_json::json;

use crate::support::{Project, everything_in, executed, lines};

fn people() -> String {
    lines((0..600).map(
        |n| json!({"id": format!("p{n:03}@example.invalid"), "n": n, "tags": {"odd": n % 2 == 1}}),
    ))
}

#[test]
fn where_filters_and_parquet_saves_any_node() {
    let project = Project::over_notes(&people(), "");
    project.run("");
    let show = |condition: &str, more: &str| {
        let output = project
            .command(&format!("show notes {more}"))
            .args(["--where", condition])
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert_eq!(show("notes.n > 595 and tags.odd", "--json --columns n").lines().count(), 2);
    for (condition, said) in [
        ("m > 1", "has no column `m`"),
        ("n >", "--where"),
        ("n > 'a'", "on the row"),
        ("{{ n }} x", "always true"),
    ] {
        assert!(show(condition, "").contains(said), "{}", show(condition, ""));
    }
    assert!(show("n >= 100", "--parquet saved.parquet").contains("wrote 500 rows"));
    assert!(show("n > 'a'", "--parquet saved.parquet").contains("error"));
    project.write("pipeline.yaml", "nodes: {saved: {op: read, path: saved.parquet, key: id}}");
    project.run("");
    assert_eq!(project.rows("saved").len(), 500);
    assert_eq!(project.rows("saved")[1]["tags"], json!({"odd": true}));
    project.try_to("show saved --parquet absent/a.parquet").exits(1, &["absent/a.parquet"]);
}

#[test]
fn where_cannot_probe_a_private_column() {
    let project = Project::history();
    project.run("commits");
    project.try_to("show commits --where author_name").exits(2, &["private"]);
    project.ok("show commits --where author_name --private");
}

#[test]
fn force_builds_one_node_again() {
    let project = Project::over_notes(
        &people(),
        "a: {op: select, over: notes, columns: {n: notes.n}}\nb: {op: collect, over: a, columns: {most: {max: a.n}}}",
    );
    let shards = project.run("")["a"]["shards"].clone();
    assert_eq!(executed(&project.run("--force a")), json!({"a": shards}));
    assert_eq!(executed(&project.run("--force b")), json!({"b": 1}));
    project.try_to("run --force c").exits(2, &["--force"]);
}

#[test]
fn a_count_over_private_rows_can_be_declassified_and_the_card_says_so() {
    let nodes = "counts: {op: collect, over: notes, by: notes.tags.odd, columns: {rows: count}, declassify: Each row counts hundreds of people.}
        kept: {op: export, over: counts}
        release: {op: release, over: counts, license: MIT}";
    let project = Project::over_notes(&people(), nodes);
    project.edit("pipeline.yaml", "key: id", "key: id, private: true");
    project.run("");
    assert!(
        project.read("out/release/README.md").contains(
            "`counts` reads private rows, and the author declassified it: Each row counts"
        )
    );
    project.ok("report");
    let shown = project.ok("show counts --json").stdout
        + &project.ok("why true").stdout
        + &project.ok("why true --json").stdout;
    assert!(
        shown.contains("300")
            && !(shown.clone() + &everything_in(&project.path("out"))).contains("example.invalid"),
        "{shown}"
    );

    let pipeline = project.read("pipeline.yaml");
    project.edit("pipeline.yaml", ", declassify: Each row counts hundreds of people.", "");
    project.try_to("run").exits(2, &["is private"]);
    project.write(
        "pipeline.yaml",
        pipeline.clone() + "  each: {op: select, over: notes, declassify: It is fine.}\n",
    );
    project.try_to("run").exits(2, &["has the keys of the private `notes`"]);
    project.write("pipeline.yaml", pipeline.replace("Each row counts hundreds of people.", "true"));
    project.try_to("run").exits(2, &["a sentence"]);
}
