//! Flaws by area and team.

use serde_json::{Value, json};

use super::commit_as;
use crate::pins::pulled_from;
use crate::repo::Repo;
use crate::support::{Project, assert_has, files_in};

const RUN: &str = "attribution --set repo=repo --set teams=teams.csv";

/// Of 100 changed lines, three people write 12 in web/ with three flaws. A fourth writes the rest.
fn project() -> Project {
    let project = Project::history();
    let repo = Repo::new(&project, "repo");
    let file = |name: &str, lines: usize| {
        (0..lines).map(|it| format!("send_{name}({it})\n")).collect::<String>()
    };
    for name in ["a", "b", "c"] {
        repo.write(format!("web/{name}.py"), file(name, 4));
        commit_as(&repo, name, &format!("Add the page {name}"));
    }
    for name in ["x", "y", "z"] {
        repo.write(format!("core/{name}.py"), file(name, if name == "x" { 26 } else { 25 }));
        commit_as(&repo, "d", &format!("Add the module {name}"));
    }
    repo.git(&["mv", "core/x.py", "core/moved.py"]);
    commit_as(&repo, "d", "Move a module");
    for path in ["web/a.py", "web/b.py", "web/c.py", "core/moved.py", "core/y.py", "core/z.py"] {
        repo.write(path, project.read(&format!("repo/{path}")).replace("(0)", "(escape(0))"));
        let flaw = if path.starts_with("web") { "XSS" } else { "SQL injection" };
        commit_as(
            &repo,
            "d",
            &format!("Fix {flaw} vulnerability in {}", path.replace(['/', '.'], "_")),
        );
    }
    project.write("teams.csv", "Email;Team\nA@example.invalid;Front end\nB <b@example.invalid>;front  end\nc@example.invalid;Front end\nd@example.invalid;Solo\n");
    project
}

fn rows(project: &Project) -> Vec<Value> {
    project
        .read("out/private/skill-gap.jsonl")
        .lines()
        .map(|it| serde_json::from_str(it).unwrap())
        .collect()
}

#[test]
fn lift_is_the_share_of_flaws_over_the_share_of_lines_and_small_groups_are_left_out() {
    let project = project();
    project.run(RUN);
    let all = rows(&project);
    let names: Vec<_> =
        all.iter().map(|it| json!([it["kind"], it["group"], it["category"]])).collect();
    assert_eq!(
        json!(names),
        json!([
            ["area", "web", "all"],
            ["area", "web", "xss"],
            ["team", "Front end", "all"],
            ["team", "Front end", "xss"]
        ])
    );
    // The Wilson interval of 3 in 6 is 0.1876 to 0.8124.
    assert_has(
        &all[2],
        json!({"flaws": 3, "flaws_in_project": 6, "lines": 12, "share_of_lines": 0.12, "lift": 4.167, "lift_low": 1.563, "lift_high": 6.77}),
    );
    assert_has(&all[1], json!({"flaws": 3, "flaws_in_project": 3, "lines": 18, "lift": 5.556}));
    project.run(&format!("{RUN} --set min_flaws=4"));
    assert!(rows(&project).is_empty());
    project.write("teams.csv", "email,team\na@elsewhere.invalid,Web\n");
    project.ok(&format!("run {RUN}")).exits(0, &["No address in the `teams` file"]);
}

#[test]
fn nobody_is_named_outside_the_private_folder() {
    let project = project();
    project.run(&format!("security_commits {RUN}"));
    let fix = project.rows("security_commits")[0]["sha"].as_str().unwrap().to_owned();
    assert!(!project.ok(&format!("why {fix}")).stdout.contains("example.invalid"));
    project.ok("pin v1");
    project.ok("verify --pin v1 --repo repo");
    assert!(!project.read("pins/v1.json").contains("example.invalid"));

    let reader = pulled_from(&project);
    reader.ok("run --pin v1");
    assert!(files_in(&reader.path("out")).keys().all(|it| !it.starts_with("private")));
    for (path, bytes) in files_in(&reader.path("cache/objects")) {
        let bytes = zstd::decode_all(&bytes[..]).unwrap_or(bytes);
        let text = String::from_utf8_lossy(&bytes);
        assert!(
            !text.contains("@example.invalid") && !text.contains("Front end"),
            "{}",
            path.display()
        );
    }
    project.edit("phases/attribution.yaml", "file: private/attribution", "file: attribution");
    project.try_to("run").exits(2, &["is private"]);
}
