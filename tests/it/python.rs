//! The op `python`. These need python3, so `.ci/run` runs them.

use serde_json::{Value, json};

use crate::mock::Mock;
use crate::models::sound;
use crate::pins::assert_rebuilt_elsewhere;
use crate::support::{Project, assert_has, everything_in, executed, lines};

fn rows(count: usize) -> String {
    lines((0..count).map(|n| json!({"id": format!("{n:04}"), "n": n})))
}

fn with_step(count: usize, settings: &str, source: &str) -> Project {
    let node = format!("step: {{op: python, over: notes, function: 'steps.py:step', {settings}}}");
    let project = Project::over_notes(&rows(count), &node);
    project.write("steps.py", source);
    project
}

fn failures(project: &Project) -> Vec<Value> {
    let shown = project.ok("show step --json --status failed").stdout;
    shown.lines().map(|it| serde_json::from_str(it).unwrap()).collect()
}

#[test]
#[ignore = "needs python3"]
fn one_worker_answers_every_shard_and_may_print() {
    let source = "import os\nprint('loading \\x1b[2J')\ndef step(row, by):\n    print('row')\n    return None if row['n'] == 1 else {'more': row['n'] + by, 'pid': os.getpid(), 'set': {2, 1}}\n";
    let project = with_step(1500, "with: {by: 10}", source);
    let ran = project.ok("run --json");
    assert_has(
        &ran.json()["nodes"]["step"],
        json!({"rows": 1499, "filtered": {"the function gave None": 1}}),
    );
    assert!(ran.json()["nodes"]["step"]["shards"].as_u64() > Some(2));
    assert!(
        ran.stderr.contains("step: loading \\u001b") && ran.stderr.lines().count() < 40,
        "{}",
        ran.stderr
    );
    let rows = project.rows("step");
    assert_has(&rows[1], json!({"_key": "0002", "more": 12, "set": [1, 2]}));
    assert!(rows.iter().all(|it| it["pid"] == rows[0]["pid"]));
}

#[test]
#[ignore = "needs python3"]
fn an_exception_fails_its_row_alone_and_shows_where() {
    let inner = "def inner(n):\n    return {'x': object() if n == 5 else 1 / (n - 7)}\n";
    for (settings, step) in
        [("", "inner(row['n'])"), ("takes: batch, batch: 30", "[inner(it['n']) for it in row]")]
    {
        let project =
            with_step(100, settings, &format!("{inner}def step(row):\n    return {step}\n"));
        assert_has(&project.run("")["step"], json!({"rows": 98, "failed": 2}));
        let [unfit, raised] = &failures(&project)[..] else { panic!() };
        assert!(unfit["_reason"].as_str().unwrap().starts_with("a column cannot hold a"));
        let reason = raised["_reason"].as_str().unwrap();
        assert!(
            reason.starts_with("ZeroDivisionError")
                && reason.contains("File \"steps.py\", line 2, in inner"),
            "{reason}"
        );
        project.ok("why 0007").prints(&["ZeroDivisionError", "line 2"]);
        assert_eq!(executed(&project.run("")), json!({}));
    }
}

#[test]
#[ignore = "needs python3"]
fn a_lost_connection_or_a_missing_package_is_tried_again_by_the_next_run() {
    for fault in ["raise ConnectionResetError()", "import absent_package"] {
        let source = format!(
            "import os\ndef step(row):\n    if not os.path.exists(os.environ['HOME'] + '/up'):\n        {fault}\n    return {{}}\n"
        );
        let project = with_step(3, "max_failed: 1", &source);
        assert_eq!(project.run("")["step"]["failed"], 3);
        project.write("up", "");
        assert_eq!(project.run("")["step"]["rows"], 3);
    }
}

#[test]
#[ignore = "needs python3"]
fn a_step_that_cannot_work_stops_the_run_with_its_cause() {
    for (settings, source, status, said) in [
        ("", "def step(row)\n", 1, "SyntaxError"),
        ("", "import absent_package\n", 1, "No module named 'absent_package'"),
        ("", "def other(row): pass\n", 1, "has no function `step`"),
        ("", "def step(row): return 7\n", 1, "not a dict of columns"),
        (
            "",
            "import os\ndef step(row):\n    print('last words', flush=True)\n    os._exit(9)\n",
            1,
            "last words",
        ),
        ("timeout: 0.2", "import time\ndef step(row): time.sleep(60)\n", 1, "raise `timeout`"),
        ("takes: batch", "def step(rows): return [{}]\n", 1, "1 results for 3 rows"),
        ("takes: table", "def step(rows): return [{}]\n", 1, "1 result for 3 rows"),
        (
            "takes: table, gives: rows",
            "def step(rows): return [{'_key': 1}] * 2\n",
            1,
            "two rows with the `_key` 1",
        ),
        ("python: no-such-python", "", 1, "install Python"),
        ("takes: all", "", 2, "row, batch, table"),
        ("lock: absent.lock", "", 2, "absent.lock"),
    ] {
        let project = with_step(3, settings, source);
        project.try_to("run").exits(status, &[said]);
    }
    let project = with_step(3, "", "");
    project.edit("pipeline.yaml", "steps.py:step", "steps.py");
    project.try_to("run").exits(2, &["FILE.py:FUNCTION"]);
}

#[test]
#[ignore = "needs python3"]
fn the_key_covers_local_modules_and_the_lock_file_but_not_path() {
    let mut project = with_step(
        3,
        "lock: uv.lock, files: data",
        "from lib import words\ndef step(row): return {'word': words.WORD + open('data/end.txt').read()}\n",
    );
    for (file, text) in [
        ("lib/words.py", "from .base import WORD"),
        ("lib/base.py", "WORD = 'a'"),
        ("lib/other.py", ""),
        ("uv.lock", "1"),
        ("data/end.txt", "!"),
    ] {
        project.write(file, text);
    }
    project.run("");
    for (file, text, runs, word) in [
        ("lib/other.py", "x = 1", 0, "a!"),
        ("lib/base.py", "WORD = 'b'", 1, "b!"),
        ("uv.lock", "2", 1, "b!"),
        ("data/end.txt", "?", 1, "b?"),
    ] {
        project.write(file, text);
        assert_eq!(project.run("")["step"]["shards_run"], runs, "{file}");
        assert_eq!(project.rows("step")[0]["word"], word);
    }
    project
        .variables
        .push(("PATH".into(), format!("/elsewhere:{}", std::env::var("PATH").unwrap())));
    assert_eq!(executed(&project.run("")), json!({}));
    assert_eq!(executed(&project.run("--force step")), json!({"step": 1}));

    // A module that no key covers cannot be imported, so it cannot go stale.
    project.write("steps.py", "import importlib\nimportlib.import_module('lib.other')\n");
    project.try_to("run").exits(1, &["No module named", "`files`"]);
}

#[test]
#[ignore = "needs python3"]
fn a_row_can_give_no_rows_or_several() {
    let project = with_step(
        4,
        "gives: rows, inputs: {count: notes.n}",
        "def step(row):\n    for at in range(row['count']):\n        yield {'at': at, **row} if row['count'] < 3 else {'_key': 'abc'[at]}\n",
    );
    assert_eq!(project.run("")["step"]["filtered"], json!({"the function gave no rows": 1}));
    assert_eq!(
        project.column("step", "_key"),
        json!(["0001/0001", "0002/0", "0002/1", "0003/a", "0003/b", "0003/c"])
    );
}

#[test]
#[ignore = "needs python3"]
fn a_step_can_see_the_whole_table() {
    let source = "def step(rows):\n    most = max(it['n'] for it in rows)\n    return ({'is_top': it['n'] == most} for it in rows)\ndef top(rows): return sorted(rows, key=lambda it: -it['n'])[:2]\n";
    let project = with_step(
        900,
        "takes: table, where: notes.n != 4, inputs: {n: 'notes.n if notes.n != 2 else notes.n < \"a\"'}",
        source,
    );
    project.write("pipeline.yaml", project.read("pipeline.yaml") + "  top: {op: python, over: notes, function: 'steps.py:top', takes: table, gives: rows}\n  kept: {op: export, over: top}\n");
    assert_eq!(project.ok("plan --json").json()["nodes"]["step"]["rows"], 0);
    for count in [900, 1200] {
        project.write("in.jsonl", rows(count));
        assert_has(&project.run("")["step"], json!({"rows": count - 2, "failed": 1}));
        let last = format!("{:04}", count - 1);
        let tops = project.rows("step").into_iter().filter(|it| it["is_top"] == true);
        assert_eq!(Vec::from_iter(tops.map(|it| it["_key"].clone())), [json!(last)]);
        assert_eq!(project.rows("top")[0]["_key"], last);
    }
    assert_rebuilt_elsewhere(project);
}

#[test]
#[ignore = "needs python3"]
fn a_release_holds_the_function_and_not_what_it_imports() {
    let project = with_step(3, "", "import keys\ndef step(row): return {'a': 1}\n");
    project.write("keys.py", "TOKEN = 'not-for-others'");
    project.write(
        "pipeline.yaml",
        project.read("pipeline.yaml") + "  release: {op: release, over: step}\n",
    );
    project.run("");
    assert!(project.path("out/release/recipe/steps.py").exists());
    assert!(!everything_in(&project.path("out")).contains("not-for-others"));
}

#[test]
#[ignore = "needs python3"]
fn a_plan_marks_its_guess_and_can_try_the_step_on_a_sample() {
    let source = "def step(row): return [{'text': f'{row[\"n\"]} {at} ' + 'word ' * 300} for at in range(4)]\n";
    let (mut project, mock) = (with_step(400, "gives: rows", source), Mock::new(sound));
    project.variables = mock.variables();
    project.write("ask.j2", "{{ step.text }}");
    let more = "  asked: {op: model, over: step, model: 'openai:m', prompt: ask.j2, max_output_tokens: 400}\nmodels: {openai:m: {price: {input: 1000, output: 0}}}\n";
    project.write("pipeline.yaml", project.read("pipeline.yaml") + more);
    project.ok("plan").prints(&["the total is a guess, since step has not run"]);
    let [blind, sampled] =
        ["", "--sample 20"].map(|it| project.ok(&format!("plan --json {it}")).json());
    assert!(mock.take().is_empty() && blind["is_guess"] == true && sampled["is_guess"] == true);
    assert_eq!(sampled["nodes"]["asked"]["rows_asked"], 1600);
    project.run("step");
    let exact = project.ok("plan --json").json();
    let share =
        |plan: &Value| plan["cost_usd"].as_f64().unwrap() / exact["cost_usd"].as_f64().unwrap();
    assert!(
        exact["is_guess"] == false && share(&blind) < 0.2 && (share(&sampled) - 1.0).abs() < 0.02
    );
}
