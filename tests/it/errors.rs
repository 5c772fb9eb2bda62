//! A mistake in a pipeline names its file, its line and what to do.

use crate::repo::{Repo, patch_project};
use crate::support::{Project, notes};

#[test]
fn mistakes_exit_2_with_their_line_and_a_suggestion() {
    for (nodes, expected) in [
        ("a: {op: selct, over: notes}", "did you mean `select`"),
        ("a: {op: select, over: ntoes}", "did you mean `notes`"),
        ("a: {op: select, over: notes, colums: {}}", "did you mean `columns`"),
        ("a: {op: select, over: notes, where: notes.txet}", "did you mean `text`"),
        ("a: {op: select, over: notes, where: \"notes['txet'][:2]\"}", "did you mean `text`"),
        (
            "a: {op: select, over: notes, where: b.valeu}\nb: {op: select, over: notes, columns: {value: 1}}",
            "did you mean `value`",
        ),
        ("a: {op: select, over: notes, where: params.x}", "no param `x`"),
        ("a: {op: select, over: notes, where: text}", "as in `notes.text`"),
        ("a: {op: select, over: notes, where: notes.n >}", "cannot read"),
        ("a: {op: select, over: notes, where: '{{ notes.n }} > 1'}", "always true"),
        ("a: {op: explode, over: notes, items: notes.n, as: _key}", "cannot be the name"),
        ("a: {op: read, path: in.jsonl, key: id, types: {txet: string}}", "did you mean `text`"),
        ("a: {op: select}", "needs `over`"),
        ("a: {op: select, over: a}", "cycle: a needs a"),
        (
            "a: {op: select, over: notes, where: b.item}\nb: {op: explode, over: notes, items: notes.n}",
            "`lookup`",
        ),
        ("a: {op: select, over: notes, columns: {x: {value: 1, type: integr}}}", "is not a type"),
        ("a: {op: export, over: notes, file: ../up}", "within the output folder"),
        ("a: {op: export, over: notes, formats: [parqet]}", "did you mean `parquet`"),
        ("a: {op: command, over: notes, run: sort -u}", "a list of arguments"),
        ("a: {op: command, over: notes, run: [no-such-program]}", "no program"),
        ("a: {op: read, path: in.jsonl, key: di}", "did you mean `id`"),
        ("a: {op: read, path: in.jsnol, key: id}", "did you mean `in.jsonl`"),
        ("a: {op: read, path: '*.csv', key: id}", "no file matches"),
        ("a: {op: model, over: notes, model: gpt}", "PROVIDER:MODEL"),
        ("a: {op: sample, over: notes, fraction: 2}", "from 0 to 1"),
        ("notes: {op: select, over: notes}", "duplicate"),
    ] {
        Project::over_notes(&notes(2), nodes)
            .try_to("run")
            .exits(2, &["pipeline.yaml:4:", expected]);
    }
}

#[test]
fn a_mistake_in_another_file_names_that_file() {
    for (file, old, new, expected) in [
        (
            "prompts/message.j2",
            "commits.body",
            "commits.bdy",
            "prompts/message.j2:5: `commits` has no column `bdy`",
        ),
        ("rules/regate.yaml", "in: {subject: 0}", "in: {subjct: 0}", "did you mean `subject`"),
        (
            "rules/triage.yaml",
            "'vulnerab',",
            "'(vulnerab',",
            "`(vulnerab` is not a regular expression",
        ),
        (
            "rules/diff.yaml",
            "  signals: signals",
            "  signal: signals",
            "the schema has no key `signal`",
        ),
        ("pipeline.yaml", "version: 1", "version: 2", "pipeline.yaml:3: expected version 1"),
        (
            "phases/publish.yaml",
            "file: security-commits",
            "file: negatives",
            "both write negatives.parquet",
        ),
    ] {
        let project = Project::history();
        project.edit(file, old, new);
        project.try_to("run").exits(2, &[expected]);
    }
}

#[test]
fn private_columns_reach_only_the_private_folder() {
    let project = patch_project();
    Repo::new(&project, "repo").commit("root");
    let pipeline = project.read("pipeline.yaml")
        + "  who: {op: select, over: commits, columns: {name: commits.author_name | upper}}\n";
    project.write("schema.yaml", "properties: {a: {type: string}}");
    project.write("prompt.j2", "{{ who.name }}");
    for node in [
        "{op: export, over: commits, columns: {name: who.name}}",
        "{op: export, over: who, file: private}",
        "{op: export, over: theirs}\n  theirs: {op: collect, over: commits, into: who}",
        "{op: model, over: commits, model: 'openai:m', schema: schema.yaml, prompt: prompt.j2}",
    ] {
        project.write("pipeline.yaml", format!("{pipeline}  leak: {node}"));
        project.try_to("run").exits(2, &["is private"]);
    }
    let allowed = "  kept: {op: export, over: who, file: private/who.jsonl}\n  echo: {op: command, over: commits, run: [cat]}\n  all: {op: export, over: echo, file: all.jsonl}";
    project.write("pipeline.yaml", pipeline + allowed);
    project.run("");
    assert!(project.read("out/private/who.jsonl").contains("TEST IDENTITY"));
    assert_eq!(project.read("out/private/.gitignore"), "*\n");
    let why = format!("why --raw {}", project.column("commits", "sha")[0].as_str().unwrap());
    for public in [
        project.read("out/all.jsonl"),
        project.ok("show commits --json").stdout,
        project.ok(&why).stdout,
    ] {
        assert!(
            public.contains("root") && !public.to_lowercase().contains("test identity"),
            "{public}"
        );
    }
    project.ok(&format!("{why} --private")).prints(&["TEST IDENTITY"]);
    project.try_to("show who").exits(2, &["--private"]);
}
