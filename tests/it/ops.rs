//! What each generic op yields.

use serde_json::{Value, json};

use crate::support::{Project, assert_has, lines, notes};

fn built(nodes: &str) -> Project {
    let rows = [
        json!({"id": "a", "team": "x", "n": 1, "tags": ["p", "q"], "day": "2020-01-01"}),
        json!({"id": "b", "team": "y", "n": 2, "tags": ["q", "r"], "day": "2025-01-01"}),
        json!({"id": "c", "team": "x", "n": 4, "tags": [], "day": "2025-01-01"}),
        json!({"id": "d", "team": null, "n": null, "tags": null, "day": null}),
    ];
    let project = Project::over_notes(&lines(rows), nodes);
    project.run("");
    project
}

#[test]
fn where_counts_each_condition_and_a_filtered_row_is_null() {
    let project = built(
        "kept: {op: select, over: notes, where: {small: notes.n < 4, team x: notes.team == 'x'}, columns: {twice: notes.n * 2}}
         seen: {op: select, over: notes, columns: {text: '{{ kept.twice }}|{{ kept._status }}|{{ kept._reason }}'}}",
    );
    assert_eq!(project.run("")["kept"]["filtered"], json!({"small": 2, "team x": 1}));
    assert_eq!(
        project.column("seen", "text"),
        json!(["2|ok|", "|filtered|team x", "|filtered|small", "|filtered|small"])
    );
}

#[test]
fn children_read_their_ancestors_and_are_collected() {
    let project = built(
        "tags: {op: explode, over: notes, items: notes.tags, as: tag}
         twice: {op: explode, over: tags, items: '[1, 10]'}
         weighed: {op: select, over: twice, columns: {text: notes.id ~ tags.tag ~ twice.item}}
         back: {op: collect, over: weighed, into: notes, columns: {n: count, texts: {list: weighed.text}}}
         by_tag: {op: collect, over: tags, by: tags.tag, columns: {total: {sum: notes.n}, ids: {set: notes.id}}}",
    );
    assert_eq!(project.column("tags", "_key"), json!(["a/0", "a/1", "b/0", "b/1"]));
    assert_eq!(project.column("back", "n"), json!([4, 4, 0, 0]));
    assert_eq!(project.column("back", "texts")[1], json!(["bq1", "bq10", "br1", "br10"]));
    assert_eq!(
        project.rows("by_tag")[1],
        json!({"_key": "q", "total": 3, "ids": ["a", "b"], "_members": ["a/1", "b/0"]})
    );
}

#[test]
fn one_collected_row_is_read_by_any_node() {
    let functions = ["sum", "mean", "min", "max", "first", "last", "count", "any", "all"]
        .map(|it| format!("{it}: {{{it}: notes.n}}"));
    let project = built(&format!(
        "all: {{op: collect, over: notes, columns: {{{}, mode: {{mode: notes.team}}}}}}
         share: {{op: select, over: notes, columns: {{rest: all.sum - notes.n}}}}",
        functions.join(", ")
    ));
    let expected = json!({"_key": "all", "sum": 7, "mean": 7.0 / 3.0, "min": 1, "max": 4, "first": 1, "last": 4, "count": 3, "any": true, "all": true, "mode": "x"});
    assert_eq!(project.rows("all"), [expected]);
    assert_eq!(project.column("share", "rest"), json!([6, 5, 3, null]));
}

#[test]
fn lookup_finds_by_key_or_by_value() {
    let project = built(
        "teams: {op: collect, over: notes, by: notes.team, columns: {size: count}}
         own: {op: lookup, over: notes, from: teams, on: notes.team, columns: {size: teams.size}}
         alike: {op: lookup, over: notes, where: notes.id != 'a', from: notes, on: notes.tags, match: notes.tags, columns: {n: {sum: notes.n}}}",
    );
    assert_eq!(project.column("own", "size"), json!([2, 1, 2, null]));
    assert_eq!(project.column("own", "found"), json!([true, true, true, false]));
    assert_eq!(
        project.rows("alike")[0],
        json!({"_key": "b", "found": true, "_match": ["a", "b"], "n": 3})
    );
}

#[test]
fn groups_are_transitive_and_a_split_keeps_them_whole() {
    let project = built(
        "groups: {op: group, over: notes, links: {tag: notes.tags, team: notes.team}, prefer: notes.n}
         capped: {op: group, over: notes, links: {all: {value: \"'same'\", max_rows: 3}}}
         together: {op: split, over: notes, date: notes.day, at: 2024-01-01, group: groups.group}
         alone: {op: split, over: notes, date: notes.day, at: 2024-01-01, exclude: notes.n == 4}",
    );
    assert_eq!(project.column("groups", "group"), json!(["a", "a", "a", "d"]));
    assert_eq!(project.column("groups", "is_canonical"), json!([false, false, true, true]));
    assert_eq!(
        project.column("groups", "joined_by"),
        json!([["tag", "team"], ["tag"], ["team"], []])
    );
    assert_eq!(project.column("capped", "size"), json!([1, 1, 1, 1]));
    assert_eq!(project.column("together", "split"), json!(["train", "train", "train", "excluded"]));
    assert_eq!(project.column("alone", "split"), json!(["train", "eval", "excluded", "excluded"]));
}

#[test]
fn a_given_side_takes_its_group_along_and_excludes_a_rival() {
    let project = built(
        "alone: {op: split, over: notes, date: notes.day, at: 2024-01-01, side: \"'held' if notes.n == 4\"}
         team: {op: split, over: notes, date: notes.day, at: 2024-01-01, group: notes.team, side: \"'held' if notes.n == 4\"}
         rivals: {op: split, over: notes, shares: {train: 1}, group: notes.team, side: notes.id if notes.team == 'x'}",
    );
    assert_eq!(project.column("alone", "split"), json!(["train", "eval", "held", "excluded"]));
    assert_eq!(project.column("team", "split"), json!(["held", "eval", "held", "excluded"]));
    assert_eq!(project.column("rivals", "split"), json!(["a", "train", "excluded", "train"]));
}

#[test]
fn a_collect_can_leave_out_its_members() {
    let project = built(
        "teams: {op: collect, over: notes, by: notes.team, members: false, columns: {n: count}}",
    );
    assert_eq!(project.rows("teams"), [json!({"_key": "x", "n": 2}), json!({"_key": "y", "n": 1})]);
}

#[test]
fn samples_and_shares_stay_put_as_rows_arrive() {
    let project = Project::over_notes(
        &notes(1000),
        "part: {op: sample, over: notes, fraction: 0.2}
         few: {op: sample, over: notes, size: 3, per: notes.n, prefer: notes.id < 20}
         matched: {op: sample, over: notes, match: notes.id < 4, ratio: 2, per: notes.n}
         split: {op: split, over: notes, shares: {train: 0.9, eval: 0.1}}",
    );
    let nodes = project.run("");
    assert!((160..240).contains(&nodes["part"]["rows"].as_u64().unwrap()));
    assert_eq!(
        (&nodes["few"]["rows"], &project.column("few", "_key")[19]),
        (&json!(30), &json!("19"))
    );
    let mut strata: Vec<char> = project
        .rows("matched")
        .iter()
        .map(|row| row["_key"].as_str().unwrap().chars().last().unwrap())
        .collect();
    strata.sort();
    assert_eq!(String::from_iter(strata), "00112233");
    let before = ["part", "split"].map(|node| project.rows(node));
    assert!((70..130).contains(&before[1].iter().filter(|row| row["split"] == "eval").count()));
    project.write("in.jsonl", notes(1500));
    project.run("");
    ["part", "split"]
        .iter()
        .zip(before)
        .for_each(|(node, before)| assert!(project.rows(node).starts_with(&before)));
}

#[test]
fn a_failed_check_publishes_nothing() {
    for (rule, reason) in [
        ("assert: {small: notes.id < 11}", "11 breaks `small`"),
        ("unique: {n: notes.n}", "10 repeats the `n` of 0"),
    ] {
        let nodes = format!(
            "sound: {{op: check, over: notes, {rule}}}\ndata: {{op: export, over: notes, checks: [sound]}}"
        );
        let project = Project::over_notes(&notes(12), &nodes);
        project.try_to("run data").exits(1, &[reason]);
        project.ok("show sound --status failed").prints(&[reason]);
        assert!(!project.path("out").exists());
    }
}

#[test]
fn a_few_failed_rows_warn_and_many_fail_the_run() {
    let project = Project::over_notes(
        &notes(100),
        "ratio: {op: select, over: notes, columns: {it: 1 // notes.id}}",
    );
    project.try_to("run").exits(0, &["warning: ratio: 1 of 100 rows failed"]);
    project.edit("pipeline.yaml", "notes.id", "notes.n");
    project.try_to("run").exits(1, &["10 of 100 rows failed", "max_failed"]);
    project.edit("pipeline.yaml", "over: notes", "over: notes, max_failed: 0.1");
    assert_eq!(project.run("")["ratio"]["shards_run"], 0);
    let retried = &project.run("--retry ratio")["ratio"];
    assert_eq!(retried["shards_run"], retried["shards"]);
}

#[test]
fn a_retried_answer_stays_though_that_run_then_stops() {
    let nodes = "
        asked: {op: command, over: notes, run: [sh, ask], files: ask, max_failed: 1}
        then: {op: command, over: asked, run: [sh, then], files: then}";
    let project = Project::over_notes(&notes(1), nodes);
    let print = |name: &str| format!("cat '{}'", project.path(name).display());
    project.write("ask", print("answer"));
    project.write("then", print("afterwards"));
    project.write("answer", r#"{"_status": "failed"}"#);
    assert_eq!(project.run("")["asked"]["failed"], 1);

    project.write("answer", r#"{"is_fine": true}"#);
    project.write("afterwards", r#"{"_status": "later"}"#);
    project.try_to("run --retry asked").exits(3, &[]);
    project.write("afterwards", "{}");
    assert_has(&project.run("")["asked"], json!({"rows": 1, "failed": 0, "shards_run": 0}));
}

#[test]
fn an_export_reads_back_whole() {
    let row = json!({
        "id": 1, "big": u64::MAX, "exact": 9_007_199_254_740_993_i64, "ratio": 0.1, "flag": true, "text": "é\n\u{0}",
        "lists": [[1], [], null], "record": {"a": [{"b": "x"}]}, "nothing": null,
    });
    let project = Project::over_notes(
        &lines([row.clone(), json!({"id": 2})]),
        "data: {op: export, over: notes, file: sub/all, formats: [parquet, jsonl.gz]}",
    );
    project.run("");
    let expected: Vec<Value> = project.rows("notes");
    row.as_object()
        .unwrap()
        .iter()
        .for_each(|(column, value)| assert_eq!(&expected[0][column], value));
    for file in ["all.parquet", "all.jsonl.gz"] {
        project.write(
            "back.yaml",
            format!("nodes: {{back: {{op: read, path: out/sub/{file}, key: id}}}}"),
        );
        project.run("-f back.yaml");
        assert_eq!(project.rows("back -f back.yaml"), expected);
    }
}

#[test]
fn params_includes_and_defaults() {
    let project = Project::empty();
    project.write("data/mine.csv", "id\n7\n");
    project.write("lib/shared.yaml", "params: {input: {type: path}, tags: [a], size: 1}\nnodes: {rows: {op: read, path: '{{ params.input }}', key: id}}");
    project.write(
        "sub/main.yaml",
        "include: [../lib/shared.yaml]\nparams: {size: 2}\ndefault: [told]\nnodes:
          told: {op: select, over: rows, columns: {all: '[rows.id, params.size, params.tags]'}}
          unasked: {op: select, over: rows}",
    );
    let nodes = project.run("-f sub/main.yaml");
    assert_eq!((&nodes["told"]["rows"], nodes.get("unasked")), (&json!(0), None));
    project.run("-f sub/main.yaml --set input=data/mine.csv --set tags=x,y");
    assert_eq!(project.column("told -f sub/main.yaml", "all"), json!([[7, 2, ["x", "y"]]]));
    assert!(project.path("sub/cache").exists());
    project
        .try_to("run -f sub/main.yaml --set size=big")
        .exits(2, &["--set size", "not of type int"]);
    project.try_to("run -f sub/main.yaml --set szie=1").exits(2, &["did you mean `size`"]);
}

#[test]
fn graph_as_text_and_mermaid() {
    let project =
        built("a: {op: select, over: notes}\nend: {op: select, over: notes, where: a._status}");
    assert_eq!(
        project.ok("graph").stdout,
        "notes  read\na      select  over notes\nend    select  over notes  needs a\n"
    );
    project.ok("graph --format mermaid").prints(&[
        "flowchart TD\n",
        "n_notes --> n_end\n",
        "n_a -.-> n_end\n",
    ]);
}

#[test]
fn a_param_in_braces_is_part_of_its_expression() {
    let project = Project::over_notes(
        &notes(9),
        "a: {op: select, over: notes, where: 'notes.n > {{ params.least }}'}\nb: {op: select, over: notes, where: \"notes.text == 'note {{ params.least }}'\"}",
    );
    project.edit("pipeline.yaml", "version: 1", "params: {least: 5}");
    let nodes = project.run("");
    assert_eq!([&nodes["a"]["rows"], &nodes["b"]["rows"]], [3, 1]);

    let project = Project::over_notes(
        &notes(3),
        "a: {op: select, over: notes, where: notes.id in params.ids, columns: {it: \"'<{{ params.word }}>' | upper\"}}",
    );
    project.edit("pipeline.yaml", "version: 1", "params: {word: a, ids: [0]}");
    project.run(r"--set word=it's\new --set ids=1,2");
    assert_eq!(project.column("a", "it"), json!([r"<IT'S\NEW>", r"<IT'S\NEW>"]));
}

#[test]
fn a_whole_float_matches_its_integer() {
    let project = Project::over_notes(
        &notes(2),
        "same: {op: lookup, over: notes, from: notes, on: notes.id * 1.0}",
    );
    project.run("");
    assert_eq!(project.column("same", "_match"), json!([["0"], ["1"]]));
}

#[test]
fn an_export_without_columns_keeps_types_and_roles() {
    let project = built(
        "told: {op: select, over: notes, columns: {day: {value: notes.day, type: date, role: audit, doc: When.}}}\ndata: {op: export, over: told}",
    );
    assert!(
        project
            .read("out/data.dictionary.md")
            .contains("| `day` | `timestamp` | audit: **leaks the label** | When. |")
    );
}

#[test]
fn a_copy_is_found_among_many_rows_with_common_features() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut rows: Vec<Value> = (0..2000)
        .map(|id| json!({"id": id, "side": "train", "words": random.choose_multiple(0..30, 8)}))
        .collect();
    rows.push(json!({"id": "copy", "side": "eval", "words": rows[1999]["words"]}));
    let project = Project::over_notes(
        &lines(rows),
        "sound: {op: check, over: notes, apart: {side: notes.side, features: notes.words}}",
    );
    project.try_to("run").exits(1, &["1999 in train shares 8 of 8 features with copy in eval"]);
}

#[test]
fn collect_keeps_each_values_rows_in_order_when_rows_have_several() {
    let tags = ["a", "a b", "a", "b", "a b", "a"];
    let rows = lines(tags.iter().zip(0..).map(|(tags, id)| json!({"id": id, "tags": tags})));
    let node =
        "by: {op: collect, over: notes, by: notes.tags | split, columns: {ids: {list: notes.id}}}";
    let project = Project::over_notes(&rows, node);
    project.run("");
    assert_eq!(project.column("by", "ids"), json!([[0, 1, 2, 4, 5], [1, 3, 4]]));
}
