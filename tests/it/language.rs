//! Phases, definitions, defaults and patterns, and how mistakes in a pipeline are shown.

use serde_json::json;

use crate::support::{Project, executed, notes};

const FLAT: &str = r"
nodes:
  notes: {op: read, path: in.jsonl, key: id}
  big: {op: select, over: notes, where: {small: notes.n > 6}, columns: {size: notes.n}}
  odd: {op: select, over: notes, where: {small: notes.n is odd}, columns: {size: notes.n}}
  data:
    op: export
    over: notes
    formats: [jsonl]
    columns:
      late: notes.text is matching('[5-9]$')
";

const PHASED: &str = r"
patterns:
  late: {any: '[5-9]$', matches: [note 7], does_not_match: [note 71]}
define:
  size: notes.n
defaults:
  export: {formats: [jsonl]}
phases:
  read:
    doc: Read the notes.
    nodes: {notes: {op: read, path: in.jsonl, key: id}}
  first: {file: phases/pick.yaml, with: {picked: big, test: size > 6}}
  second: {file: phases/pick.yaml, with: {picked: odd, test: size is odd}}
  publish:
    nodes:
      data: {op: export, over: notes, columns: {late: notes.text is matching(patterns.late)}}
funnel: {read: notes, large: big}
";

const PICK: &str = "
doc: Pick some notes.
args: {picked: {}, test: {}}
nodes:
  picked: {op: select, over: notes, where: {small: test}, columns: {size: size}}
";

fn project(pipeline: &str) -> Project {
    let project = Project::empty();
    project.write("in.jsonl", notes(10));
    project.write("phases/pick.yaml", PICK);
    project.write("pipeline.yaml", pipeline);
    project
}

#[test]
fn rearranging_a_pipeline_rebuilds_nothing_and_editing_a_name_rebuilds_its_users() {
    let project = project(FLAT);
    project.run("");
    project.write("pipeline.yaml", PHASED);
    assert_eq!(executed(&project.run("")), json!({}));
    project.edit("pipeline.yaml", "size: notes.n", "size: notes.n + 1");
    assert_eq!(executed(&project.run("")), json!({"big": 1, "odd": 1}));
    assert_eq!(project.column("big", "size"), json!([7, 8, 9, 10]));
    project.edit("pipeline.yaml", "'[5-9]$'", "'[7-9]$'");
    assert_eq!(executed(&project.run("")), json!({"data": 1}));
}

#[test]
fn the_commands_speak_in_phases_unless_asked_for_nodes() {
    let project = project(PHASED);
    project.ok("plan").prints(&["first    1 of 1 node", "big: not in the last build"]);
    let ran = project.ok("run").exits(0, &["Read the notes.", "Pick some notes."]);
    assert!(
        ran.stderr.ends_with("10 read, 3 large\nfiles: out/data.jsonl\n")
            && !ran.stderr.contains("shards"),
        "{}",
        ran.stderr
    );
    project.remove(&["cache"]);
    project.ok("run -v").exits(0, &["odd ", "filtered: small 5"]);
    project.ok("graph").prints(&["read: Read the notes.\n  notes  read\n"]);
    project.ok("graph --mermaid").prints(&["subgraph phase_1 [\"first\"]\n    n_big\n"]);
    let built: Vec<_> = project.run("second").as_object().unwrap().keys().cloned().collect();
    assert_eq!(built, ["notes", "odd"]);
}

#[test]
fn first_of_takes_every_column_from_the_first_node_that_answered() {
    let project = Project::over_notes(
        &notes(3),
        "a: {op: select, over: notes, where: notes.n == 1, columns: {x: none}}
         b: {op: select, over: notes, where: notes.n > 0, columns: {x: notes.n}}
         c: {op: select, over: notes, columns: {x: 'first_of(a, b).x'}}",
    );
    project.run("");
    assert_eq!(project.column("c", "x"), json!([null, null, 2]));
}

#[test]
fn mistakes_in_names_are_refused_at_their_line() {
    for (old, new, words) in [
        ("[note 7]", "[note 1]", "pipeline.yaml:3: the pattern `late` must match this"),
        ("[note 71]", "[note 8]", "must not match this"),
        ("patterns.late", "patterns.lat", "there is no pattern `lat`"),
        ("size: notes.n", "size: size + 1", "form a cycle"),
        ("size: notes.n", "size: notes.n\n  notes: 1", "there is already a node `notes`"),
        ("export: {formats", "export: {format", "has no key `format`"),
        ("picked: odd, ", "", "the phase needs the argument `picked`"),
        ("test: size > 6", "test: true, tset: 1", "the phase has no argument `tset`"),
        ("picked: odd", "picked: big", "there is already a node `big`"),
        ("large: big", "large: bog", "there is no node `bog`"),
    ] {
        let project = project(PHASED);
        project.edit("pipeline.yaml", old, new);
        project.try_to("run").exits(2, &[words]);
    }
}

#[test]
fn all_the_mistakes_of_a_file_are_shown_with_their_lines() {
    let project = project(FLAT);
    project.edit("pipeline.yaml", "where: {small: notes.n > 6}", "were: true");
    project.edit("pipeline.yaml", "notes.n is odd", "note.n is odd");
    project.edit("pipeline.yaml", "[jsonl]", "[xlsx]");
    let ran = project
        .try_to("run")
        .exits(2, &["4 |   big: {op: select", "5 |   odd:", "9 |     formats: [xlsx]", "^^^^"]);
    assert_eq!(ran.stderr.matches("error: ").count(), 3, "{}", ran.stderr);
}

#[test]
fn a_summary_shows_no_private_value_and_no_line_of_a_rows_own() {
    let project = Project::empty();
    project.write("in.jsonl", r#"{"id": 1, "text": "a\n  Wrong? \u001b[2J"}"#);
    project
        .write("why.j2", "{{ notes._key }}: {{ notes.text }}, {{ people.text }}, {{ unbuilt.n }}.");
    project.write(
        "pipeline.yaml",
        "why: why.j2\ndefault: [notes, people]\nnodes:
  notes: {op: read, path: in.jsonl, key: id}
  people: {op: read, path: in.jsonl, key: id, private: true}
  unbuilt: {op: select, over: notes, columns: {n: 1}}",
    );
    project.run("");
    assert_eq!(project.ok("why 1").stdout, "1: a   Wrong? \\u001b[2J, , .\n");
    project.ok("why 1 --all").prints(&["notes (read): ok"]);
}

#[test]
fn each_name_that_a_rules_file_uses_is_in_the_key() {
    let project = Project::over_notes(
        &notes(1),
        "label: {op: model, over: notes, where: [notes.text, notes._key], model: rules, schema: s.yaml, rules: r.yaml}",
    );
    project.write("s.yaml", "properties: {x: {type: string}}");
    project.write("r.yaml", "inputs: {a: p, b: q, c: r}\nanswer: {x: c}");
    project.edit(
        "pipeline.yaml",
        "nodes:",
        "define: {p: notes.text, q: notes._key, r: notes.text}\nnodes:",
    );
    project.run("");
    project.edit("pipeline.yaml", "r: notes.text", "r: notes._key");
    project.run("");
    assert_eq!(project.column("label", "x"), json!(["0"]));
}

#[test]
fn arguments_pass_through_nested_phases_and_a_date_stays_a_date() {
    let project = Project::over_notes(&notes(1), "");
    let phases = "define: {limit: 100}
phases:
  one: {file: outer.yaml, with: {limit: 1, name: a}}
  two: {file: outer.yaml, with: {limit: 2, name: b}}
nodes:";
    project.edit("pipeline.yaml", "nodes:", phases);
    let inner = "{most: limit + 1, day: 2024-11-12, own: name}";
    project.write(
        "outer.yaml",
        format!("define: {{k: 7}}\nphases: {{inner: {{file: inner.yaml, with: {inner}}}}}"),
    );
    project.write(
        "inner.yaml",
        "nodes: {own: {op: select, over: notes, columns: {x: '[most * k, day]'}}}",
    );
    assert_eq!(project.run("")["b"]["phase"], "two");
    assert_eq!(
        [project.column("a", "x"), project.column("b", "x")],
        [json!([[14, "2024-11-12"]]), json!([[21, "2024-11-12"]])]
    );
    project.edit("outer.yaml", "k: 7", "k: limit");
    project.try_to("run").exits(2, &["two phases give different values"]);
}

#[test]
fn odd_names_and_endless_phases_are_refused() {
    let chained = "x: {op: select, over: notes, columns: {x: 'first_of(notes).first_of(notes).n'}}";
    Project::over_notes(&notes(1), chained).try_to("run").exits(2, &["pipeline.yaml:4"]);
    let project = Project::over_notes(&notes(1), "");
    project.edit("pipeline.yaml", "nodes:", "phases: {top: {file: 0.yaml}}\nnodes:");
    for at in 0..30 {
        project.write(
            format!("{at}.yaml"),
            format!("phases: {{a: {{file: {0}.yaml}}, b: {{file: {0}.yaml}}}}", at + 1),
        );
    }
    project.try_to("graph").exits(2, &["nests them over 4 deep"]);
}

#[test]
fn an_error_shows_no_line_that_may_hold_a_secret() {
    for (file, text) in [
        ("params.yaml", "pg: @hunter2"),
        ("pipeline.yaml", "nodes:\n  a:\n    env:\n    PG: @hunter2"),
        (
            "pipeline.yaml",
            "params:\n  pg:\n    secret: true\n    defualt: hunter2\nnodes: {a: {op: read, path: a, key: a}}",
        ),
        (
            "pipeline.yaml",
            "nodes:\n  a:\n    op: command\n    env:\n      # A note\n\n      PG: @hunter2",
        ),
    ] {
        let project = project(FLAT);
        project.write(file, text);
        let said = project.try_to("plan").exits(2, &[file]).stderr;
        assert!(!said.contains("hunter2"), "{said}");
    }
}
