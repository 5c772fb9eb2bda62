//! `why` and `show`.

use crate::objects::cached_objects;
use serde_json::json;

use crate::support::{Project, lines, notes};

#[test]
fn why_tells_of_a_row_and_of_one_that_is_not_there() {
    let project = Project::history();
    project.try_to("why abc").exits(1, &["no finished build"]);
    project.run("");
    let fix = &project.rows("security_commits")[0];
    let (sha, record) = (fix["sha"].as_str().unwrap(), fix["triage_record"].as_str().unwrap());
    let expected = [
        "is in security_commits",
        "< commits.subject = Keep",
        "_model = rules",
        "_prompt = ",
        record,
        "with it in groups",
    ];
    project.ok(&format!("why --all {}", sha[..7].to_uppercase())).prints(&expected);
    let first = project.column("commits", "sha")[0].take();
    let dropped =
        "is not in security_commits: at candidates, dropped by the filter `not flagged by triage`";
    project.ok(&format!("why --all {}", first.as_str().unwrap())).prints(&[dropped]);
    project.try_to(&format!("why {}", "f".repeat(40))).exits(1, &["no source gave it"]);
}

#[test]
fn why_follows_changes_of_key_in_the_last_build() {
    let project = Project::over_notes(
        &notes(30),
        "words: {op: explode, over: notes, items: notes.text | split}
         by_word: {op: collect, over: words, by: words.item, columns: {uses: count}}
         first: {op: lookup, over: notes, from: by_word, on: \"'note'\", columns: {uses: by_word.uses}}",
    );
    project.run("");
    project.run("words");
    project.write("pipeline.yaml", "broken: [");
    project.ok("why 12").prints(&[
        "children in words: 12/0, 12/1",
        "taken by first from by_word: note",
        "uses = 30",
    ]);
    project.ok("why 12/1").prints(&["parent in notes: 12", "used by by_word: 12"]);
    project.ok("why no").prints(&["taken by by_word from words: 0/0, 1/0", "and 20 more"]);
    assert_eq!(
        project.ok("why 12/1 --json").json()["stories"][0]["steps"][0]["columns"],
        json!({"index": 1, "item": "12"})
    );
    project.try_to("why 12/").exits(2, &["ambiguous"]);
}

#[test]
fn a_row_of_a_large_table_is_found_without_opening_the_other_shards() {
    let key = |at: usize| format!("{:08X}-{at}", (at as u32).wrapping_mul(0x9e37_79b1));
    let rows = |count| lines((0..count).map(|at| json!({"id": key(at), "pair": at / 2})));
    let project = Project::over_notes(
        &rows(10_000),
        "pairs: {op: group, over: notes, links: {pair: notes.pair}}",
    );
    project.run("");
    project.write("in.jsonl", rows(10_002));
    assert!(project.run("")["notes"]["shards"].as_u64() > Some(32));
    let tells_of = |at: usize, length: usize| {
        let ran = project.try_to(&format!("why {}", key(at)[..length].to_lowercase()));
        ran.stdout.contains(&format!("with it in pairs: {}", key(at ^ 1)))
    };
    assert!(tells_of(5, 8) && tells_of(10_001, 7) && tells_of(10_001, 6));

    for object in cached_objects(&project).values() {
        let bytes = object.bytes();
        let holds = |at| memchr::memmem::find(&bytes, key(at).as_bytes()).is_some();
        if holds(7000) && !holds(4) && !holds(5) {
            object.lose();
        }
    }
    assert!(tells_of(5, 8) && !tells_of(5, 6));
}

#[test]
fn untrusted_text_cannot_steer_the_terminal() {
    let text = "a\u{1b}[2Jb\u{9b}c\u{202e}d\re\nf";
    let project = Project::over_notes(&lines([json!({"id": 1, "text": text})]), "");
    project.run("");
    for command in [
        "why 1",
        "why 1 --raw",
        "why 1 --json",
        "show notes",
        "show notes --json",
        "show notes --cell text",
    ] {
        let printed = project.ok(command).prints(&["[2Jb"]).stdout;
        assert!(!printed.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']), "{command}");
    }
    assert_eq!(project.column("notes", "text"), json!([text]));
}
