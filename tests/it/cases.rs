//! `oraclebuild test`.

use crate::support::Project;

const PIPELINE: &str = "
params: {cut: 3}
nodes:
  notes: {op: read, path: absent.jsonl, key: id}
  judged: {op: model, over: notes, model: 'openai:some', prompt: ask.j2, schema: schema.yaml}
  shouted: {op: command, over: notes, run: [touch, ran]}
  words: {op: explode, over: notes, items: notes.text | split}
  data:
    op: export
    over: judged
    where: {low: judged.score >= params.cut}
    columns: {score: judged.score, loud: shouted.loud}
";

const GIVEN: &str = "
given:
  notes:
    '*': {text: 'note {{ key }}'}
    a:
    b:
    c:
  judged: {a: {score: 5}, b: {score: 1}}
";

fn project(cases: &str) -> Project {
    let project = Project::empty();
    project.write("pipeline.yaml", PIPELINE);
    project.write("ask.j2", "{{ notes.text }}");
    project.write("schema.yaml", "properties: {score: {type: integer}}");
    project.write("cases/some.yaml", format!("{GIVEN}cases:\n  {cases}"));
    project
}

#[test]
fn a_case_needs_no_file_key_or_program_and_leaves_nothing() {
    let project = project(
        "usual: {expect: {data: {a: {score: 5, loud: null}, b: filtered, z: absent}, judged: {c: failed}}}
  lower: {params: {cut: 1}, given: {shouted: {b: {loud: true}}}, expect: {data: {b: {loud: true}}}}
  children: {expect: {words: {a/1: {item: a}}}}",
    );
    project.write("params.yaml", "cut: 9");
    project.ok("test").prints(&["ok    usual", "3 cases passed"]);
    project.ok("test -k low").prints(&["1 case passed"]);
    for name in ["ran", "cache", "out", ".oraclebuild", ".local"] {
        assert!(!project.path(name).exists(), "{name}");
    }
}

#[test]
fn a_case_that_does_not_hold_says_what_it_found_and_where() {
    for (case, words) in [
        (
            "{expect: {data: {a: {score: 4}}}}",
            "some.yaml:10: in data, `a` should have score = 4 but has 5",
        ),
        ("{expect: {data: {b: ok}}}", "should be ok but is filtered, at data: low"),
        ("{expect: {data: {c: ok}}}", "at judged: the case gives no row for it"),
        ("{expect: {data: {a: {scor: 5}}}}", "`data` has no column `scor`"),
        ("{expect: {data: {a: present}}}", "or ok, filtered, failed or absent"),
        ("{expect: {notes: {a: {txet: null}}}}", "`notes` has no column `txet`"),
        (
            "{given: {judged: {a: {score: 9007199254740993}}}, expect: {data: {a: {score: 9007199254740992}}}}",
            "but has 9007199254740993",
        ),
        ("{expect: {dta: {a: ok}}}", "there is no node `dta`"),
        ("{given: {judged: {z: {score: 1}}}, expect: {data: {a: ok}}}", "`notes` has no row `z`"),
        ("{given: {judged: {a: {score: high}}}, expect: {data: {a: ok}}}", "column `score`"),
    ] {
        project(&format!("one: {case}"))
            .try_to("test")
            .exits(1, &[words, "1 of 1 case failed"])
            .prints(&["FAIL  one"]);
    }
}

#[test]
fn checking_nothing_is_an_error() {
    project("one: {expect: {data: {}}}").try_to("test").exits(2, &["expects nothing"]);
    project("one: {expect: {data: {a: ok}}}").try_to("test -k other").exits(2, &["no case"]);
}

#[test]
fn a_case_reads_no_repository_and_notices_a_misspelt_column() {
    let project = project("one: {expect: {files: {all: {readme: null}}, words: {a/0: ok}}}");
    project.edit(
        "pipeline.yaml",
        "  words:",
        "  files: {op: git_files, repo: absent, files: {readme: README}}\n  words:",
    );
    project.ok("test");
    project.edit("pipeline.yaml", "notes.text | split", "notes.txet | split");
    project.try_to("test").exits(1, &["`notes` has no column `txet`"]);
}
