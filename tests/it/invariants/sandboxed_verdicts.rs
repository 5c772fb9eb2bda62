//! When a witness discriminates, and the states.

use serde_json::json;

use super::Example;
use super::sandboxed::Trial;
use crate::support::{assert_has, executed, files_in};

const LAX: &str = "def accepts(n):\n    return True\n";
const STRICT: &str = "def accepts(n):\n    return n < 9\n";
const TEST: &str = "from lib import accepts\nassert not accepts(10)\n";

#[test]
#[ignore = "needs bubblewrap and Python: .ci/with-sandbox"]
fn the_sample_history_shows_every_state() {
    let [example, other] = [Example::sandboxed(), Example::sandboxed()];
    example.run("--offline");
    assert_has(&example.row("depth of an outline"), json!({"state": "static-only"}));
    example.run("--offline --allow-witnesses");
    for (subject, state, witness, is_promoted) in [
        ("depth of an outline", "confirmed", json!("project-test"), true),
        ("number of parts", "fixture-only", json!("fixture"), false),
        ("inside their folder", "static-only", json!("project-test"), false),
        ("circular aliases", "runtime-only", json!("project-test"), false),
        ("constant time", "inconclusive", json!(null), false),
    ] {
        assert_has(
            &example.row(subject),
            json!({"state": state, "witness": witness, "is_promoted": is_promoted}),
        );
    }
    assert_has(
        &example.row("inside their folder"),
        json!({"witness_verdict": "inconclusive", "witness_reason": "the fixed side is broken: no test ran"}),
    );
    let row = example.row("depth of an outline");
    let limits = r#""limits":{"megabytes":256,"processes":8,"repeats":3,"seconds":10,"seed":0}"#;
    assert!(row["record"].as_str().unwrap().contains(limits));
    other.run("--allow-witnesses");
    assert!(files_in(&example.path("out")) == files_in(&other.path("out")));

    let again = format!(
        "replay {} --repo examples/sample-history/made-up-history.bundle --allow-witnesses --json",
        row["sha"].as_str().unwrap()
    );
    assert!(example.ok(&again).json()["verified"].as_array().unwrap().contains(&json!("own_test")));
    crate::pins::assert_rebuilt_elsewhere(example.0);
}

#[test]
#[ignore = "needs bubblewrap and Python: .ci/with-sandbox"]
fn only_the_expected_failure_on_the_vulnerable_side_discriminates() {
    let (endless, greedy) = (
        "def accepts(n):\n    while True: pass\n",
        "def accepts(n):\n    return bytearray(1 << 30)\n",
    );
    let (crashing, short) =
        ("def accepts(n):\n    return {}[n]\n", json!({"limits": {"seconds": 2, "repeats": 2}}));
    for (family, sides, plan, verdict, reason) in [
        ("path", [LAX, STRICT], json!({}), "discriminates", "as expected"),
        ("path", [STRICT, STRICT], json!({}), "passes-on-both", "both"),
        ("path", [STRICT, LAX], json!({}), "inconclusive", "the fixed side fails"),
        ("path", ["", STRICT], json!({"expect": "Error"}), "inconclusive", "ImportError"),
        ("path", ["def accepts(): pass", STRICT], json!({}), "inconclusive", "positional argument"),
        ("path", ["def (", STRICT], json!({}), "inconclusive", "SyntaxError"),
        ("path", [crashing, STRICT], json!({}), "inconclusive", "not for the expected reason"),
        (
            "path",
            [crashing, STRICT],
            json!({"expect": "^KeyError"}),
            "discriminates",
            "as expected",
        ),
        (
            "path",
            [LAX, STRICT],
            json!({"run": ["no-such-program"]}),
            "inconclusive",
            "no-such-program",
        ),
        ("path", [endless, STRICT], short.clone(), "inconclusive", "time-limit"),
        ("budget", [endless, STRICT], short, "discriminates", "time-limit"),
        ("budget", [greedy, STRICT], json!({}), "discriminates", "memory-limit"),
        ("budget", [greedy, greedy], json!({}), "inconclusive", "the fixed side hits"),
    ] {
        let heard = Trial::new(family, sides, TEST, plan).heard();
        assert!(
            heard["verdict"] == verdict && heard["reason"].as_str().unwrap().contains(reason),
            "{sides:?}: {heard}"
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Python: .ci/with-sandbox"]
fn installing_a_package_makes_a_witness_stale() {
    let trial = Trial::new(
        "path",
        [LAX, STRICT],
        &format!("import os\nassert os.system('helper') == 0\n{TEST}"),
        json!({"environment": ["env"]}),
    );
    trial.project.write("env/bin/.keep", "");
    assert_eq!(trial.heard()["verdict"], "inconclusive");
    assert_eq!(executed(&trial.project.run("--allow-witnesses")), json!({}));
    assert_eq!(executed(&trial.project.run("--allow-witnesses --refresh")), json!({"heard": 1}));
    std::fs::copy("/bin/true", trial.project.path("env/bin/helper")).unwrap();
    assert_has(
        &trial.heard(),
        json!({"verdict": "discriminates", "fixed_runs": ["passed", "passed", "passed"]}),
    );
}

#[test]
#[ignore = "needs Python: .ci/with-sandbox"]
fn a_runner_gets_the_job_and_a_result_that_varies_is_inconclusive() {
    let trial = Trial::new("path", [LAX, STRICT], TEST, json!({}));
    let runner = "import json, os, subprocess, sys
job = json.load(open(sys.argv[1]))
assert job['limits']['seconds'] and job['env']['SEED'] == '0'
open('calls', 'a').write('.')
if os.path.exists('flaky') and os.path.getsize('calls') > 3: sys.exit(0)
sys.exit(subprocess.call(job['run'], cwd=job['input'], env=job['env']))";
    trial.project.write("runner.py", runner);
    let heard = |python: &str| {
        trial.project.write("calls", "");
        trial.project.run(&format!("--allow-witnesses --set runner={python},runner.py"));
        trial.project.rows("heard").remove(0)
    };
    trial.project.run("--set runner=/usr/bin/python3,runner.py");
    assert!(!trial.project.path("calls").exists());
    assert_has(
        &heard("/usr/bin/python3"),
        json!({"verdict": "discriminates", "sandbox": "runner"}),
    );
    trial.project.write("flaky", "");
    assert_has(
        &heard("/usr/bin/python3,-B"),
        json!({"verdict": "inconclusive", "vulnerable_runs": ["expected-failure", "passed"]}),
    );
}
