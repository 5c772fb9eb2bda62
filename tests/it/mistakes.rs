//! The pipeline language gives the right value, or an error with its place before anything is paid for.

use serde_json::json;

use crate::models::Labelling;
use crate::support::{Project, lines, notes};

#[test]
fn a_mistake_after_a_paid_node_is_refused_before_it() {
    let rows = lines([json!({"id": 1, "text": "a", "n": 3, "meta": {"author": {"name": "A"}}})]);
    for (condition, words) in [
        ("notes.n != '3'", "`notes.n` is a number or flag"),
        ("\"'3' == notes.n\"", "never equal"),
        ("\"notes.n in ['2', '3']\"", "never equal"),
        ("notes.text == notes.n", "`notes.text` is text"),
        ("label.echo == 3", "`label.echo` is text"),
        ("notes.meta.autor", "did you mean `author`"),
        ("\"notes.meta['author'].nmae\"", "did you mean `name`"),
        ("notes.meta.autor or notes.text", "did you mean `author`"),
        ("notes.text.first", "none has the field `first`"),
        ("\"notes.meta.writer in ['a'] or notes.n > 9\"", "none has the field `writer`"),
        ("notes.n == '3' and notes.text is string", "never equal"),
        ("notes.txet", "did you mean `text`"),
        ("{{ notes.n > 3 }}", "without braces"),
        ("{notes.n > 3}", "no expression"),
        ("'{{ params.batch }}-{{ params.batch }}'", "text or arithmetic"),
        ("'{{ params.batch }} / 2'", "text or arithmetic"),
    ] {
        let job = Labelling::new("openai", 0, 1, "");
        job.write("in.jsonl", &rows);
        job.add_nodes(&format!("    where: {condition}\n"));
        job.try_to("run").exits(2, &["pipeline.yaml:21", words]);
        assert_eq!(job.mock.connections(), 0, "{condition}");
    }
}

#[test]
fn what_only_looks_like_one_gives_its_value() {
    let rows = lines([
        json!({"id": 1, "n": 3, "meta": {"a": 1}}),
        json!({"id": 2, "n": "n/a", "meta": {"b": 2}}),
    ]);
    for (expression, values) in [
        ("notes.n == 'n/a'", json!([false, true])),
        ("notes.meta.b", json!([null, 2])),
        ("notes.meta.c | default(0)", json!([0, 0])),
        ("notes.meta.c is defined", json!([false, false])),
        ("notes.meta.nick | default(notes.id)", json!([1, 2])),
        ("notes.meta.nick if notes.meta.nick is defined else 0", json!([0, 0])),
        ("coalesce(notes.meta.nick, notes.id)", json!([1, 2])),
        ("notes.meta.nick or notes.id", json!([1, 2])),
        ("notes.id == 1 or notes.id == '1'", json!([true, false])),
        ("{{ params.year }} * {{ params.year }}", json!([4_096_576, 4_096_576])),
        ("notes.meta.nick if 'nick' in notes.meta else 0", json!([0, 0])),
        ("notes.n.value if notes.n is mapping else notes.n", json!([3, "n/a"])),
        ("notes.id - {{ params.year }}", json!([-2023, -2022])),
        ("{{ params.year }} > 2000", json!([true, true])),
        ("'{{ params.year }}-01'", json!(["2024-01", "2024-01"])),
        ("{% for notes in [7] %}{{ notes }}{% endfor %}{{ notes.id }}", json!(["71", "72"])),
        ("{% with notes = 7 %}{{ notes }}{% endwith %}{{ notes.id }}", json!(["71", "72"])),
    ] {
        let project = Project::over_notes(
            &rows,
            &format!("it: {{op: select, over: notes, columns: {{it: \"{expression}\"}}}}"),
        );
        project.write("pipeline.yaml", project.read("pipeline.yaml") + "params: {year: 2024}");
        project.run("");
        assert_eq!(project.column("it", "it"), values, "{expression}");
    }
}

#[test]
fn a_prompt_that_misses_its_row_or_a_model_that_misses_its_entry_is_refused() {
    for (file, old, new, words) in [
        ("prompt.j2", "{{ notes.text }}", "{{ notes.id }}\n{notes.text}", "prompt.j2:2"),
        ("prompt.j2", "{{ notes.text }}", "Is $text calm?", "reads nothing of the row"),
        (
            "prompt.j2",
            "{{ notes.text }}",
            "{{ notes.id }} {notes['text'] | truncate(5)}",
            "single braces",
        ),
        ("system.md", "the notes", "{ params.batch }", "single braces"),
        ("pipeline.yaml", "  openai:m: {", "  opneai:m: {", "pipeline.yaml:4"),
        (
            "pipeline.yaml",
            "'{{ params.model }}'",
            "'openai:quite-another'",
            "no node asks `openai:m`",
        ),
    ] {
        let job = Labelling::new("openai", 2, 1, "");
        job.edit(file, old, new);
        job.try_to("run").exits(2, &[words]);
        assert_eq!(job.mock.connections(), 0);
    }
    let job = Labelling::new("openai", 2, 1, "");
    job.write(
        "prompt.j2",
        r#"{% raw %}{notes.text}{% endraw %} {"a.b": 1} {self.x} {{ notes.text }}"#,
    );
    job.run("--set model=openai:n");
}

#[test]
fn a_rules_record_does_not_depend_on_which_rows_are_chosen() {
    let records = ["", "where: {one: notes.text},", "where: {other: notes.n >= params.least},"].map(|condition| {
        let node = format!("label: {{op: model, over: notes, {condition} model: rules, schema: s.yaml, rules: r.yaml}}");
        let project = Project::over_notes(&notes(2), &node);
        project.write("pipeline.yaml", project.read("pipeline.yaml") + "params: {least: 0}");
        project.write("s.yaml", "properties: {big: {type: boolean}}");
        project.write("r.yaml", "inputs: {n: notes.n}\nanswer: {big: n > params.least}");
        project.run("");
        project.column("label", "_record")
    });
    assert!(records[0] == records[1] && records[0] == records[2]);
}

#[test]
fn no_two_rows_get_one_key() {
    let rows = lines([
        json!({"id": "a", "parts": [{"p": "b/c"}]}),
        json!({"id": "a/b", "parts": [{"p": "c"}]}),
    ]);
    let project =
        Project::over_notes(&rows, "parts: {op: explode, over: notes, items: notes.parts, key: p}");
    for _ in 0..2 {
        project.try_to("run").exits(1, &["pipeline.yaml:4", "a/b/c"]);
    }
    project.write("in.jsonl", lines(["a", "a", "a (2)"].map(|id| json!({"id": id}))));
    project.edit("pipeline.yaml", "key: id", "key: id, repeats: true");
    project.try_to("run notes").exits(1, &["duplicate key", "a (2)"]);
}

#[test]
fn a_commands_lines_must_keep_their_order_and_its_script_is_in_its_key() {
    let tools = Project::empty();
    let node = format!(
        "copy: {{op: command, over: notes, run: [sh, {}]}}",
        tools.path("copy.sh").display()
    );
    let project = Project::over_notes(&notes(3), &node);
    for version in [1, 2] {
        tools.write("copy.sh", format!("sed 's/.*/{{\"version\": {version}}}/'"));
        project.run("");
        assert_eq!(project.column("copy", "version"), json!([version, version, version]));
    }
    tools.write("copy.sh", r#"sed 's/"_key":"[0-9]*",//' | sort -r"#);
    project.try_to("run").exits(1, &["pipeline.yaml:4", "another order"]);
}

#[test]
fn a_table_may_have_2000_columns_however_they_come_about() {
    let row = |id: &str, names: std::ops::Range<usize>| {
        lines([names
            .map(|it| (format!("c{it}"), json!(null)))
            .chain([("id".into(), json!(id))])
            .collect()])
    };
    let project = Project::over_notes(&row("a", 0..1999), "data: {op: export, over: notes}");
    project.run("");
    project.write("in.more.jsonl", row("b", 1999..2000));
    project.edit("pipeline.yaml", "in.jsonl", "'in.*'");
    project.try_to("run").exits(1, &["2001 columns"]);
    let columns: String = (0..2001).map(|it| format!("c{it}: notes.id, ")).collect();
    let project = Project::over_notes(
        &notes(1),
        &format!("data: {{op: export, over: notes, columns: {{{columns}}}}}"),
    );
    project.try_to("run").exits(2, &["pipeline.yaml:4", "2001 columns"]);
}

#[test]
fn a_lookup_lists_every_match_only_for_a_node_that_reads_them() {
    let node = "peers: {op: lookup, over: notes, from: notes, on: notes.n % 2, match: notes.n % 2, columns: {size: count}}";
    let project = Project::over_notes(&notes(301), node);
    let sizes = || {
        project.run("");
        let rows = project.rows("peers");
        [0, 1, 300].map(|at| {
            (rows[at]["size"].as_u64().unwrap(), rows[at]["_match"].as_array().unwrap().len())
        })
    };
    assert_eq!(sizes(), [(151, 100), (150, 100), (151, 100)]);
    project.write(
        "pipeline.yaml",
        project.read("pipeline.yaml")
            + "  all: {op: select, over: peers, columns: {n: peers._match | length}}",
    );
    assert_eq!(sizes(), [(151, 151), (150, 150), (151, 151)]);
}

#[test]
fn copies_move_no_row_of_a_split_by_shares() {
    let copies = |prefix: &str| {
        lines(
            (0..100)
                .map(|it| json!({"id": format!("{prefix}{it:03}"), "text": format!("note {it}")})),
        )
    };
    for group in ["same.group", "named.name", "\"'g' ~ same.group\""] {
        let nodes = format!(
            "same: {{op: group, over: notes, links: {{own: notes.id, text: notes.text}}}}
             named: {{op: select, over: same, columns: {{name: same.group}}}}
             sides: {{op: split, over: notes, group: {group}, shares: {{train: 0.5, test: 0.5}}}}"
        );
        let project = Project::over_notes(&copies("m"), &nodes);
        project.run("");
        let sides = project.column("sides", "split").as_array().unwrap().clone();
        assert!((30..70).contains(&sides.iter().filter(|it| *it == "test").count()));
        project.write("in.jsonl", copies("a") + &copies("m"));
        project.run("");
        assert_eq!(
            project.column("sides", "split"),
            json!([sides.clone(), sides].concat()),
            "{group}"
        );
    }
}

#[test]
fn near_copies_are_grouped_exactly_as_by_comparing_every_pair() {
    let mut random = fastrand::Rng::with_seed(14);
    let list = |_| {
        Vec::from_iter(
            (0..random.usize(..9))
                .map(|_| random.u8(..14))
                .collect::<std::collections::BTreeSet<_>>(),
        )
    };
    let lists: Vec<Vec<u8>> = (0..120).map(list).collect();
    let rows = lines(lists.iter().zip(0..).map(|(it, id)| json!({"id": id, "lines": it})));
    let node = "near: {op: group, over: notes, links: {near: {value: notes.lines, min_overlap: 0.7, min_shared: 3}}}";
    let project = Project::over_notes(&rows, node);
    project.run("");
    let mut groups: Vec<usize> = (0..lists.len()).collect();
    for (a, b) in (0..lists.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let shared = lists[a].iter().filter(|it| lists[b].contains(it)).count();
        if shared >= 3 && 10 * shared >= 7 * lists[a].len().max(lists[b].len()) {
            let (kept, lost) = (groups[a].min(groups[b]), groups[a].max(groups[b]));
            groups.iter_mut().filter(|it| **it == lost).for_each(|it| *it = kept);
        }
    }
    assert!(groups.iter().zip(0..).filter(|(group, at)| *group != at).count() > 10);
    assert_eq!(
        project.column("near", "group"),
        json!(Vec::from_iter(groups.iter().map(usize::to_string)))
    );
}
