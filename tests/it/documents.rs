//! Text files, `chunk`, `near_duplicates`, and the template `sft`.

use serde_json::json;

use crate::mock::Mock;
use crate::support::{Project, assert_has, executed, lines};

fn over_folder(more: &str) -> Project {
    let project = Project::empty();
    project.write("pipeline.yaml", format!("nodes:\n  docs: {{op: read, path: docs}}\n  {more}\n"));
    project
}

fn words(seed: u64, count: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| format!("w{}", random.u16(..))).collect()
}

#[test]
fn a_folder_gives_a_row_for_each_text_however_it_was_saved() {
    let project = over_folder("");
    let utf16: Vec<u8> = "\u{feff}é\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, bytes) in [
        ("a.md", "é\nb".as_bytes()),
        ("sub/b.py", "\u{feff}é\r\nb".as_bytes()),
        ("c.txt", &utf16),
        ("d.png", b"\x89PNG\0"),
        (".git/x", b"x"),
    ] {
        project.write(format!("docs/{name}"), bytes);
    }
    assert_eq!(project.run("")["docs"]["filtered"], json!({"not text": 1}));
    assert_eq!(project.column("docs", "_key"), json!(["a.md", "c.txt", "sub/b.py"]));
    assert_eq!(project.column("docs", "text"), json!(["é\nb", "é\nb", "é\nb"]));
    assert_eq!(executed(&project.run("")), json!({}));
    project.write("docs/old.txt", b"caf\xe9");
    project.try_to("run").exits(1, &["save it as UTF-8"]);
    project.remove(&["docs"]);
    project.try_to("run").exits(2, &["docs"]);
    project.write("docs/table.csv", "id\n1\n");
    project.try_to("run").exits(2, &["needs `key`", "format: text"]);
}

#[test]
fn chunks_follow_headings_and_keep_their_keys_through_an_edit() {
    let project = over_folder("chunks: {op: chunk, over: docs, text: docs.text, max_chars: 400}");
    let long: String = (0..40).map(|it| words(it, 20).join(" ") + "\n\n").collect();
    project.write("docs/a.md", format!("# Top\n\n## One\n\nShort.\n\n## Two\n\n{long}"));
    project.write("docs/empty.md", " \n");
    assert_eq!(project.run("")["chunks"]["filtered"], json!({"no text": 1}));
    let before = project.rows("chunks");
    assert_has(
        &before[0],
        json!({"text": "# Top\n\n## One\n\nShort.", "headings": ["Top", "One"], "line": 1}),
    );
    assert_has(&before[1], json!({"headings": ["Top", "Two"], "line": 7, "index": 1}));
    project.edit("docs/a.md", &words(3, 1)[0], "A new paragraph.\n\nAnd");
    project.run("");
    let new = project
        .rows("chunks")
        .into_iter()
        .filter(|it| before.iter().all(|old| old["_key"] != it["_key"]));
    assert!((1..=3).contains(&new.count()) && before.len() > 13);

    project.edit("pipeline.yaml", "text: docs.text", "text: docs.text | length");
    project.try_to("run").exits(1, &["and not a text"]);
    project.edit("pipeline.yaml", "400", "0");
    project.try_to("run").exits(2, &["from 20"]);
}

#[test]
fn near_duplicates_and_rows_that_overlap_a_benchmark_are_dropped_or_marked() {
    let mut texts: Vec<_> = (0..600).map(|it| json!(words(it, 80).join(" "))).collect();
    texts[500] = json!(words(7, 80).join(", ").to_uppercase() + " more");
    [texts[1], texts[2], texts[3]] = [json!(null), json!(null), json!(5)];
    let rows = lines(
        texts.iter().zip(0..).map(|(text, id)| json!({"id": format!("{id:03}"), "text": text})),
    );
    let settings = "op: near_duplicates, over: notes, text: notes.text, against: exam, against_text: exam.question";
    let nodes = format!(
        "exam: {{op: read, path: exam.jsonl, key: id}}\nfirst: {{{settings}}}\nall: {{{settings}, keep: all}}"
    );
    let project = Project::over_notes(&rows, &nodes);
    project.write(
        "exam.jsonl",
        json!({"id": "q", "question": words(300, 80)[30..42].join(" ")}).to_string(),
    );
    let filtered = json!({"a near duplicate": 1, "overlaps the benchmark": 1});
    assert_has(&project.run("")["first"], json!({"rows": 597, "failed": 1, "filtered": filtered}));
    project.ok("why 500").prints(&["a near duplicate: 007"]);
    let marked = project
        .ok("show all --json --columns group,overlaps --where is_duplicate~overlaps!='false'")
        .stdout;
    assert_eq!(marked.lines().count(), 2, "{marked}");
    assert!(
        marked.contains(r#""300","overlaps":"q""#) && marked.contains(r#""500","group":"007""#),
        "{marked}"
    );
    project.edit("pipeline.yaml", "keep: all", "threshold: 0.1");
    project.try_to("run").exits(2, &["from 0.5 to 1"]);
}

#[test]
fn the_sft_template_asks_again_only_about_what_changed() {
    let mock = Mock::new(|call| {
        let hash = crate::repo::sha256(call.user());
        let pair =
            json!({"question": format!("What is {hash} {}?", call.number), "answer": "That."});
        call.reply(vec![if call.wants("is_good") {
            json!({"reason": "", "is_good": true})
        } else {
            pair
        }])
    });
    let mut project = Project::empty();
    project.variables = mock.variables();
    project.ok("init sft");
    assert!(project.read("pipeline.yaml").lines().count() <= 55);
    let offline = project.run("");
    assert_eq!(
        offline["distinct"]["filtered"],
        json!({"a near duplicate": 1, "judged to be poor": 1})
    );
    let chats = project.rows("chats");
    assert!(["train", "test"].iter().all(|split| chats.iter().any(|it| it["split"] == *split)));

    project.ok("set model=openai:m");
    let asked = |arguments: &str| {
        let nodes = project.run(arguments);
        ["pairs", "judged"].map(|it| nodes[it]["requests"].as_u64().unwrap())
    };
    let [chunks, _] = asked("");
    project.edit("documents/care.md", "two thin coats", "three thin coats");
    assert_eq!(asked(""), [1, 1]);
    project.edit("judge.j2", "Judge this", "Weigh this");
    assert_eq!(asked(""), [0, chunks]);
    assert_eq!(asked("--set samples=3"), [2 * chunks; 2]);

    project.remove(&["documents/setup.md"]);
    project.run("release");
    assert!(project.read("out/release/README.md").contains("`test` is left out"));
}
