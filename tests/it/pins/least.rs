//! Sharing sends the least that does the job, and takes in no answer unasked.

use serde_json::json;

use super::labelling;
use super::share::teammate_of;
use crate::models::Labelling;
use crate::support::{Project, everything_in, files_in, lines, notes};

fn pulled(from: &Project) -> Project {
    let reader = Project::empty();
    reader.ok(&format!("pull {}", from.path("remote").display()));
    reader
}

#[test]
fn a_plain_push_holds_no_other_column_row_key_or_prompt_and_an_audit_says_what_it_adds() {
    let job = Labelling::new("openai", 0, 1, "");
    let row =
        |id: &str, text: &str| json!({"id": id, "text": text, "email": "carol@example.invalid"});
    job.write(
        "in.jsonl",
        lines([row("customer-1", "public words"), row("customer-2", "filtered words")]),
    );
    job.edit(
        "pipeline.yaml",
        "formats: [jsonl]",
        "formats: [jsonl]\n    where: notes.text != 'filtered words'",
    );
    job.add_nodes("  aside: {op: export, over: notes, file: private/aside, formats: [jsonl], columns: {email: notes.email}}");
    for prompt in ["Abandoned {{ notes.text }}", "{{ notes.text }}"] {
        job.write("prompt.j2", prompt);
        job.run("");
    }
    job.ok("pin v1");
    job.ok("push remote");
    let hidden = ["carol@", "customer-1", "filtered words", "Label the notes"];
    let sent = everything_in(&job.path("remote"));
    assert!(sent.contains("public words") && !hidden.iter().any(|it| sent.contains(it)));

    let reader = pulled(&job);
    for arguments in [
        "gc --records",
        "fsck",
        "run --pin v1 labelled",
        "run --pin v1",
        "pin again",
        "push onward",
    ] {
        reader.ok(arguments);
    }
    let mut public = files_in(&job.path("out"));
    public.retain(|name, _| !name.starts_with("private"));
    assert!(files_in(&reader.path("out")) == public);
    for arguments in [
        "verify --pin v1",
        "replay customer-1 --pin v1",
        "why customer-1 --pin v1 --raw",
        "why customer-1",
    ] {
        reader.try_to(arguments).exits(1, &["--audit"]);
    }

    job.try_to("push --audit remote")
        .exits(0, &["notes: email, id, text", "2 records, each with its whole prompt"]);
    let sent = everything_in(&job.path("remote"));
    assert!(hidden.iter().all(|it| sent.contains(it)) && !sent.contains("Abandoned"));
    reader.ok(&format!("pull {}", job.path("remote").display()));
    reader.ok("verify --pin v1");
    reader.ok("why customer-1 --pin v1 --raw").prints(&["Label the notes"]);
}

#[test]
fn an_output_of_several_pieces_arrives_whole() {
    let rows = (0..20).map(|id| json!({"id": id, "text": format!("{id} ").repeat(400_000)}));
    let project =
        Project::over_notes(&lines(rows), "data: {op: export, over: notes, formats: [jsonl]}");
    for arguments in ["run", "pin v1"] {
        project.ok(arguments);
    }
    assert_eq!(project.ok("push remote --json").json()["packs"], 2);
    let reader = pulled(&project);
    reader.ok("run --pin v1");
    assert!(files_in(&reader.path("out")) == files_in(&project.path("out")));
}

#[test]
fn pulled_answers_serve_only_their_pin_until_they_are_adopted() {
    let theirs = labelling(3);
    theirs.ok("push --audit --team remote");
    let (ours, url) = (teammate_of(&theirs), theirs.path("remote").display().to_string());
    ours.ok(&format!("pull {url}"));
    ours.ok("verify --pin v1");
    ours.try_to("run --offline").exits(3, &["no answer"]);
    assert_eq!(ours.ok("push --team onward --json").json()["records"], 0);
    ours.ok(&format!("pull --team {url}"));
    ours.run("--offline");

    // Nor does an audit make them a team's.
    theirs.ok("push --audit audited");
    let stranger = teammate_of(&theirs);
    stranger.ok(&format!("pull --team {}", theirs.path("audited").display()));
    stranger.try_to("run --offline").exits(3, &["no answer"]);
}

#[test]
fn two_answers_to_one_question_settle_on_the_same_for_both() {
    let first = labelling(3);
    let (second, url) = (teammate_of(&first), first.path("remote").display().to_string());
    first.mock.script(|call| call.reply(call.items(|_| json!({"tone": "loud", "echo": "other"}))));
    second.run("");
    let both = [&first.project, &second];
    both.iter().for_each(|it| drop(it.ok(&format!("push --team {url}"))));
    let settled =
        both.map(|it| it.ok(&format!("pull --team {url} --json")).json()["settled"].take());
    assert_eq!(settled, [0, 3]);
    both.iter().for_each(|it| drop(it.run("--offline")));
    assert!(files_in(&first.path("out")) == files_in(&second.path("out")));
}

#[test]
fn a_team_push_from_a_shared_cache_has_only_this_projects_answers() {
    let (ours, theirs) = (Labelling::new("openai", 2, 1, ""), Labelling::new("openai", 5, 1, ""));
    let cache = format!("--cache {}", ours.path("shared").display());
    theirs.run(&cache);
    ours.run(&cache);
    assert_eq!(ours.ok(&format!("push --team remote --json {cache}")).json()["records"], 2);
}

#[test]
fn a_second_week_on_a_new_machine_buys_only_the_new_rows_and_can_be_compared() {
    let first = Labelling::new("openai", 5, 1, "price: {input: 2, output: 10}");
    let url = first.path("remote").display().to_string();
    for arguments in ["run --budget 1", "pin week-1", "push --team remote"] {
        first.ok(arguments);
    }
    let second = teammate_of(&first);
    second.write("in.jsonl", notes(7).replace("note 0", "edited"));
    second.ok(&format!("pull --team {url}"));
    assert_eq!(second.run("--budget 1")["label"]["requests"], 3);
    second.ok("diff week-1").prints(&["labelled: 3 added, 1 removed, 0 changed", "added note 6"]);
}
