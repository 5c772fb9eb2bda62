//! Plain blame and the mailmap, against git's.

use serde_json::{Value, json};

use crate::repo::Repo;
use crate::support::{Project, lines};

#[test]
fn blame_is_gits_through_merges_and_renames() {
    let project = Project::empty();
    let (repo, mut random) = (Repo::new(&project, "repo"), fastrand::Rng::with_seed(6));
    let mut edit = |path: &str, near: std::ops::Range<usize>| {
        let text = std::fs::read_to_string(repo.folder.join(path)).unwrap();
        let mut text: Vec<String> = text.lines().map(|it| format!("{it}\n")).collect();
        let at = random.usize(near);
        let added: Vec<_> = (0..random.usize(1..4))
            .map(|_| {
                ["}\n".into(), format!("call({});\n", random.u16(..))][random.usize(..2)].clone()
            })
            .collect();
        text.splice(at..at + random.usize(..3), added);
        repo.write(path, text.concat());
        repo.commit("Edit");
    };
    let mut path = "a/0.c".to_owned();
    repo.write(&path, (0..200).map(|it| format!("line({it});\n")).collect::<String>());
    repo.commit("Start");
    for round in 1..6 {
        repo.git(&["switch", "--quiet", "-C", "side"]);
        (0..2).for_each(|_| edit(&path, 0..60));
        repo.git(&["switch", "--quiet", "main"]);
        let renamed = format!("{}/{round}.c", ["a", "a/b"][round % 2]);
        repo.write(&renamed, "").git(&["mv", "--force", &path, &renamed]);
        path = renamed;
        (0..2).for_each(|_| edit(&path, 110..170));
        repo.merge("side", "Merge");
    }
    let head = repo.git(&["rev-parse", "HEAD"]);
    project.write(
        "in.jsonl",
        lines([json!({"id": 1, "path": path}), json!({"id": 2, "path": "gone.c"})]),
    );
    project.write("pipeline.yaml", format!(
        "nodes:
  files: {{op: read, path: in.jsonl, key: id}}
  all: {{op: git_blame, over: files, repo: repo, commit: \"'{head}'\", path: files.path, max_failed: 1}}
  some: {{op: git_blame, over: all, repo: repo, commit: \"'{head}'\", path: files.path, lines: '[30, 9999]'}}"
    ));
    project.ok("run").exits(0, &["has no file gone.c"]);
    let by_git = repo.git(&["blame", "--root", "-l", "-s", &path]);
    let by_git: Vec<&str> = by_git.lines().map(|it| &it[..40]).collect();
    assert_eq!(project.rows("all")[0]["commits"], json!(by_git));
    assert_eq!(project.rows("some")[0]["commits"], json!([by_git[29], null]));

    project.edit(
        "pipeline.yaml",
        &format!("\"'{head}'\", path: files.path, max"),
        &format!("\"['{head}', '{head}']\", path: files.path, max"),
    );
    project.ok("run").exits(0, &["`commit` gave several"]);
}

#[test]
fn the_mailmap_is_read_as_git_reads_it() {
    let project = Project::empty();
    let repo = Repo::new(&project, "repo");
    repo.write(".mailmap", "# A <x@a.invalid>\nName One <ONE@a.invalid>\n<new@a.invalid> <one@a.invalid>\r\n\
        Two <two@a.invalid> old two <shared@a.invalid> # why\n  Three <three@a.invalid> <3@a.invalid>\nbroken <line\n");
    repo.commit("Start");
    let people = [
        ("o", "One@a.invalid"),
        ("Old Two", "shared@a.invalid"),
        ("other", "shared@a.invalid"),
        ("t", "3@a.invalid"),
        ("x", "x@a.invalid"),
    ];
    project.write(
        "in.jsonl",
        lines(
            people.iter().zip(0..).map(|(it, id)| json!({"id": id, "name": it.0, "email": it.1})),
        ),
    );
    project.write(
        "pipeline.yaml",
        "nodes:
  people: {op: read, path: in.jsonl, key: id}
  files: {op: git_files, repo: repo, files: {map: .mailmap}}
  mapped: {op: mailmap, over: people, map: files.map, name: people.name, email: people.email}
  listed: {op: export, over: mapped, file: private/listed.jsonl}",
    );
    project.run("");
    for (row, (name, email)) in project.read("out/private/listed.jsonl").lines().zip(people) {
        let row: Value = serde_json::from_str(row).unwrap();
        let own = format!("{} <{}>", row["name"].as_str().unwrap(), row["email"].as_str().unwrap());
        assert_eq!(own, repo.git(&["check-mailmap", &format!("{name} <{email}>")]));
    }
}
