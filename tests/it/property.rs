//! After any sequence of edits, an incremental build writes the same bytes as a clean one.

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::repo::Repo;
use crate::support::{Project, files_in, lines};

const PIPELINE: &str = r#"
params: {cut: 3, share: 0.5}
nodes:
  notes: {op: read, path: "in/*.jsonl", key: id}
  kept: {op: select, over: notes, where: notes.n >= params.cut, columns: {double: notes.n * 2}}
  echo: {op: command, over: kept, run: [sh, echo.sh], files: [echo.sh]}
  label: {op: model, over: notes, model: rules, schema: schema.yaml, rules: rules.yaml}
  words: {op: explode, over: kept, items: notes.text | split}
  lengths: {op: collect, over: words, into: notes, columns: {sum: {sum: words.item | length + notes.n}}}
  by_word: {op: collect, over: words, by: words.item, columns: {uses: count}}
  total: {op: collect, over: kept, columns: {rows: count}}
  common: {op: lookup, over: notes, from: by_word, "on": notes.text | split, columns: {most: {max: by_word.uses}}}
  groups: {op: group, over: notes, links: {text: {value: notes.text, max_rows: 9}}}
  drawn: {op: sample, over: notes, fraction: "{{ params.share }}"}
  split: {op: split, over: notes, group: groups.group, shares: {train: 0.8, eval: 0.2}}
  sound: {op: check, over: notes, unique: notes.id}
  vocabulary: {op: export, over: by_word, formats: [jsonl]}
  data:
    op: export
    over: notes
    checks: [sound]
    formats: [parquet, jsonl.gz]
    columns:
      id: notes.id
      echo: echo.double
      label: label.is_odd
      record: label._record
      length: lengths.sum
      most: common.most
      rows: total.rows
      group: groups.group
      drawn: drawn._status
      split: split.split
"#;

#[track_caller]
fn assert_same_as_clean(project: &Project, arguments: &str, random: &mut Rng, story: &[usize]) {
    project.run(&format!("{arguments} -j {}", random.usize(1..5)));
    project.run(&format!("{arguments} -j 1 --cache clean/cache --out clean/out"));
    let built = files_in(&project.path("out"));
    assert!(
        built.len() >= 4 && built == files_in(&project.path("clean/out")),
        "after the edits {story:?}"
    );
    fs::remove_dir_all(project.path("clean")).unwrap();
}

fn toggle(project: &Project, file: &str, one: &str, other: &str) {
    if project.read(file).contains(one) {
        project.edit(file, one, other)
    } else {
        project.edit(file, other, one)
    }
}

fn lose_objects(project: &Project, random: &mut Rng) {
    for name in files_in(&project.path("cache/objects")).keys().filter(|_| random.u8(..4) == 0) {
        fs::remove_file(project.path("cache/objects").join(name)).unwrap();
    }
}

fn note(id: usize, random: &mut Rng) -> Value {
    let text: Vec<String> =
        (0..random.usize(..3)).map(|_| format!("w{}", random.usize(..15))).collect();
    json!({"id": id, "text": text.join(" "), "n": random.usize(..10)})
}

#[test]
fn edits_to_rows_files_and_settings() {
    for seed in 1..=3 {
        let (project, mut random) = (Project::empty(), Rng::with_seed(seed));
        project.write("pipeline.yaml", PIPELINE);
        project.write("echo.sh", "sed s/x/x/");
        project.write("schema.yaml", "properties: {is_odd: {type: boolean}}");
        project.write("rules.yaml", "inputs: {n: notes.n}\nanswer: {is_odd: n is odd}");
        // Each row, and the file that it is in.
        let mut rows: BTreeMap<usize, (usize, Value)> =
            (0..700).map(|id| (id, (id % 2, note(id, &mut random)))).collect();
        let mut edits: Vec<usize> = (0..12).collect();
        random.shuffle(&mut edits);
        let (mut arguments, mut story) = (String::new(), Vec::new());
        for edit in [99].into_iter().chain(edits) {
            let id = random.usize(..800);
            match edit {
                0..=2 => _ = rows.insert(id, (random.usize(..2), note(id, &mut random))),
                3 => rows.retain(|key, _| !(id..id + 150).contains(key)),
                4 => rows
                    .values_mut()
                    .filter(|_| random.u8(..9) == 0)
                    .for_each(|row| row.0 = 1 - row.0),
                5 | 6 => {
                    arguments = format!(
                        "--set cut={} --set share=0.{}",
                        random.usize(..9),
                        random.usize(..9)
                    )
                }
                7 => toggle(&project, "echo.sh", "s/x/x/", "s/:1/:7/"),
                8 => toggle(&project, "rules.yaml", "is odd", "is even"),
                9 => toggle(&project, "pipeline.yaml", "n * 2", "n * 3"),
                10 => lose_objects(&project, &mut random),
                11 => _ = project.run("words --set cut=8"),
                _ => {}
            }
            for file in 0..2 {
                let mut own: Vec<Value> =
                    rows.values().filter(|row| row.0 == file).map(|row| row.1.clone()).collect();
                random.shuffle(&mut own);
                project.write(format!("in/{file}.jsonl"), lines(own));
            }
            story.push(edit);
            assert_same_as_clean(&project, &arguments, &mut random, &story);
        }
    }
}

#[test]
fn edits_to_a_history() {
    let (project, mut random) = (Project::history(), Rng::with_seed(4));
    let repo = Repo::new(&project, "repo");
    repo.import(0..400);
    let mut edits: Vec<usize> = (0..7).collect();
    random.shuffle(&mut edits);
    let (mut arguments, mut story) = ("--set repo=repo".to_owned(), Vec::new());
    for edit in [99].into_iter().chain(edits) {
        let back = format!("main~{}", random.usize(1..60));
        match edit {
            0 => repo.import(400..430),
            1 => _ = repo.git(&["reset", "--quiet", "--hard", &back]),
            2 | 3 => {
                repo.git(&["switch", "--quiet", "--force-create", "side", &back]);
                repo.write(format!("side{edit}.js"), "x\n").commit("[1.x] Fix XSS in widget w20");
                if edit == 2 {
                    repo.merge("side", "Merge commit from fork")
                } else {
                    repo.git(&["switch", "--quiet", "main"])
                };
            }
            4 => toggle(&project, "rules/triage.yaml", "'vulnerab',", "'vulnerab|w1.1',"),
            5 => arguments += " --set split_date=2023-01-09",
            6 => lose_objects(&project, &mut random),
            _ => {}
        }
        story.push(edit);
        assert_same_as_clean(&project, &arguments, &mut random, &story);
    }
}
