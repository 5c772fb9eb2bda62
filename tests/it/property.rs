//! After any sequence of edits, an incremental build writes the same bytes as a clean one.

use std::collections::BTreeMap;
use std::fs;

use crate::objects::cached_objects;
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
fn assert_same_as_clean(project: &Project, arguments: &str, random: &mut Rng, done: &[usize]) {
    project.run(&format!("{arguments} -j {}", random.usize(1..5)));
    project.run(&format!("{arguments} -j 1 --cache clean/cache --out clean/out"));
    let built = files_in(&project.path("out"));
    assert!(
        built.len() >= 4 && built == files_in(&project.path("clean/out")),
        "after the edits {done:?}"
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
    cached_objects(project).values().filter(|_| random.u8(..4) == 0).for_each(|it| it.lose());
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
        let (mut arguments, mut done) = (String::new(), Vec::new());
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
            done.push(edit);
            assert_same_as_clean(&project, &arguments, &mut random, &done);
        }
    }
}

#[test]
fn edits_to_a_history() {
    let (project, mut random) = (Project::history(), Rng::with_seed(4));
    let repo = Repo::new(&project, "repo");
    repo.import(0..400);
    let mut edits: Vec<usize> = (0..12).collect();
    random.shuffle(&mut edits);
    let (mut arguments, mut done) = ("--set repo=repo".to_owned(), Vec::new());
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
            7 => {
                let original = repo.git(&["rev-parse", &back]);
                repo.write("copy.js", "x\n").commit(&format!(
                    "Copy\n\n(cherry picked from commit {})",
                    &original.trim()[..9]
                ));
            }
            8 | 9 => {
                let url = format!(
                    "https://github.com/some/repo/commit/{}",
                    repo.git(&["rev-parse", &back]).trim()
                );
                let record = json!({"id": "MADEUP-1", "modified": "2024-01-01T00:00:00Z", "references": [{"type": "FIX", "url": url}]});
                project.write("osv/MADEUP-1.json", record.to_string());
                arguments += " --set advisories=osv";
            }
            10 | 11 => project.write(
                "corrections.csv",
                format!("sha,label\n{},xss\n", repo.git(&["rev-parse", &back]).trim()),
            ),
            _ => {}
        }
        done.push(edit);
        assert_same_as_clean(&project, &arguments, &mut random, &done);
    }
}

/// Each op here reuses the shards whose rows and dependencies are unchanged.
const TABLE_OPS: &str = r#"
nodes:
  rows: {op: read, path: rows.jsonl, key: id}
  others: {op: read, path: others.jsonl, key: id}
  found:
    op: lookup
    over: rows
    where: rows.n != 3
    from: others
    "on": rows.tags
    match: others.tags
    columns: {first: {first: others.n}, all: {list: others.id}, sum: {sum: others.n / 7}}
  back: {op: lookup, over: others, from: rows, "on": others.far, match: rows.id, columns: {n: rows.n}}
  groups:
    op: group
    over: rows
    where: rows.n != 4
    links:
      tag: {value: rows.tags, max_rows: 3}
      far: "[rows.id, rows.far]"
      near: {value: rows.lines, min_overlap: 0.6, min_shared: 2}
    prefer: rows.n
    columns: {most: {max: rows.n}, last: {last: rows.id}}
  by_n: {op: collect, over: rows, by: rows.n, columns: {rows: count, usual: {mode: rows.day}, last: {last: rows.far}}}
  by_day: {op: collect, over: rows, by: "[rows.day, rows.n if rows.n < 1]", columns: {ids: {list: rows.id}}}
  projects:
    op: projects
    over: rows
    where: rows.n != 5
    by: rows.id // 400 if rows.n else rows.far
    eval_share: 0.5
    columns: {usual: {mode: rows.day}, rows: count}
  days: {op: export, over: by_day, formats: [jsonl]}
  total: {op: collect, over: rows, columns: {days: {set: rows.day}, sum: {sum: rows.n / 7}}}
  alike: {op: sample, over: rows, match: rows.n == 0, near: {n: rows.n, day: rows.day}, inherit: rows._key}
  unique: {op: near_duplicates, over: rows, text: "rows.lines | join(' ')", words: 1, keep: all, against: by_day, against_text: by_day._key}
  learnt: {op: fit, over: rows, label: rows.n == 0, features: {day: "[rows.day]"}, folds: 2}
  drawn: {op: sample, over: rows, match: rows.n == 0, per: rows.day, always: rows.n == 1}
  by_date: {op: split, over: groups, group: groups.group, date: rows.day, at: 2024-01-02}
  by_hash: {op: split, over: groups, group: groups.group, shares: {train: 0.5, eval: 0.5}}
  sound:
    op: check
    over: rows
    unique: rows.far
    apart: {side: by_date.split, features: rows.lines, min_overlap: 0.3}
    max_failed: 1
  data:
    op: export
    over: rows
    formats: [jsonl]
    columns:
      found: "[found._status, found._match, found.first, found.all, found.sum]"
      group: "[groups.group, groups.size, groups.is_canonical, groups.joined_by, groups.most, groups.last]"
      project: "[projects.side, projects.usual, projects.rows]"
      alike: "[alike._reason, alike.inherited, learnt.score, unique.group, unique.overlaps]"
      rest: "[drawn._reason, by_date.split, by_hash.split, sound._reason]"
  backs: {op: export, over: back, formats: [jsonl]}
  counts: {op: export, over: by_n, formats: [jsonl]}
  totals: {op: export, over: total, formats: [jsonl]}
"#;

#[test]
fn small_edits_to_tables_whose_rows_depend_on_far_rows() {
    const ROWS: usize = 1500;
    // Few values are shared, so that most shards are reused after an edit.
    let row = |id: usize, random: &mut Rng| {
        let mut some = |most: usize, of: usize| {
            Vec::from_iter((0..random.usize(..most)).map(|_| random.usize(..of)))
        };
        let (tags, lines, far) = (some(3, ROWS / 2), some(5, 150), some(2, ROWS).pop());
        let day = format!("2024-01-0{}", random.usize(1..4));
        json!({"id": id, "n": random.usize(..8), "tags": tags, "lines": lines, "far": far, "day": day})
    };
    for seed in 1..=2 {
        let (project, mut random) = (Project::empty(), Rng::with_seed(seed));
        project.write("pipeline.yaml", TABLE_OPS);
        let mut tables = [ROWS, ROWS / 2]
            .map(|count| BTreeMap::from_iter((0..count).map(|id| (id, row(id, &mut random)))));
        let mut done = Vec::new();
        for _ in 0..12 {
            let (table, id) = (&mut tables[usize::from(random.u8(..3) == 0)], random.usize(..ROWS));
            done.push(id);
            for id in id..id + random.usize(1..12) {
                match (random.u8(..4), table.get_mut(&id)) {
                    (0, _) => _ = table.remove(&id),
                    (1, Some(old)) => old["n"] = random.usize(..8).into(),
                    _ => _ = table.insert(id, row(id, &mut random)),
                }
            }
            for (name, table) in ["rows.jsonl", "others.jsonl"].iter().zip(&tables) {
                project.write(name, lines(table.values().cloned()));
            }
            assert_same_as_clean(&project, "", &mut random, &done);
        }
    }
}
