//! What a command is given stays out of releases, pins and pushes.

use crate::support::{Project, everything_in, notes};

const TOKEN: &str = "made-up-4f9a1c";

/// `params` declares `token`, and `settings` are the command's.
fn scoring(params: &str, settings: &str) -> Project {
    let nodes = format!(
        "scored: {{op: command, over: notes, run: [sh, score.sh, people.csv], files: [score.sh, '*.csv'], {settings}}}
         scores: {{op: export, over: scored, columns: {{id: notes.id, score: scored.score}}}}
         release: {{op: release, over: scores, license: CC0-1.0}}"
    );
    let project = Project::over_notes(&notes(3), &nodes);
    project.write("pipeline.yaml", format!("{}params: {params}\n", project.read("pipeline.yaml")));
    project.write(
        "score.sh",
        "test -n \"$T\" && while read -r row; do echo '{\"score\": 1}'; done # the program",
    );
    project.write("people.csv", "carol@example.invalid");
    project.write("weights.csv", "open weights");
    project
}

#[test]
fn only_the_program_and_the_marked_files_go_out_and_no_secret_does() {
    for declared in ["{type: string}", "{type: string, secret: true}"] {
        let project = scoring(
            &format!("{{token: {declared}}}"),
            "env: {T: 'Bearer {{ params.token }}'}, publish: weights.csv",
        );
        project.ok(&format!("set token={TOKEN}"));
        assert!(!project.path("params.yaml").exists() && !project.ok("set").stdout.contains(TOKEN));
        for arguments in ["run", "pin v1", "verify --pin v1", "push --private --team remote"] {
            project.ok(arguments);
        }
        for folder in ["out", "pins", "remote"] {
            let sent = everything_in(&project.path(folder));
            assert!(!sent.contains(TOKEN) && !sent.contains("carol@"), "{folder}");
            assert!(
                folder == "pins" || sent.contains("the program") && sent.contains("open weights")
            );
            assert!(sent.contains(&*blake3::hash(b"carol@example.invalid").to_hex()), "{folder}");
        }
        let reader = Project::empty();
        reader.ok(&format!("pull {}", project.path("remote").display()));
        for arguments in ["verify --pin v1", "run --pin v1", "fsck"] {
            reader.ok(arguments);
        }
    }
}

#[test]
fn a_secret_that_would_be_published_is_refused() {
    let env = "env: {T: '{{ params.token }}'}";
    let by_default = scoring(&format!("{{token: {TOKEN}}}"), env);
    by_default.try_to("run").exits(2, &["pipeline.yaml:7", "default of the secret param `token`"]);
    by_default.run("scores");
    by_default.try_to("pin v1").exits(2, &["default of the secret param"]);
    scoring("{token: {default: open, secret: false}}", env).run("");
    let other = env.replace("params.token", "params.mode");
    scoring("{mode: fast}", &other).run("");
    for params in ["{mode: made-up-4f9a1c77e2b0}", "{mode: {default: 1234, secret: true}}"] {
        scoring(params, &other).try_to("run").exits(2, &["default of the secret param `mode`"]);
    }

    let in_rows = scoring("{token: {secret: true}}", env);
    in_rows.edit("pipeline.yaml", "score: scored.score", "score: params.token");
    in_rows.try_to(&format!("run --set token={TOKEN}")).exits(2, &["pipeline.yaml:5", "is secret"]);
    scoring("{}", "publish: other.csv").try_to("run").exits(2, &["not among `files`"]);
}
