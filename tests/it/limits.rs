//! Past each limit comes a refusal or a row's status, within 1 GiB.

use std::io::Write;

use crate::models::Labelling;
use crate::support::{Project, Ran, notes, sealed};

fn within_a_gibibyte(project: &Project) -> Ran {
    let mut command = sealed("sh", &project.path(""));
    command.args([
        "-c",
        "ulimit -d 1048576 && exec \"$0\" run -j 2",
        env!("CARGO_BIN_EXE_oraclebuild"),
    ]);
    command.envs(project.variables.clone()).output().unwrap().into()
}

/// A gzip file of `start` and then this many MiB of one letter.
fn inflating(start: &str, mebibytes: usize) -> Vec<u8> {
    let member = |bytes: &[u8]| {
        let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        member.write_all(bytes).and_then(|()| member.finish()).unwrap()
    };
    [member(start.as_bytes()), member(&[b'a'; 1 << 20]).repeat(mebibytes)].concat()
}

#[test]
fn a_huge_deep_or_self_multiplying_pipeline_is_refused() {
    let level =
        |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "));
    let long_copies = format!("a: &a {}\nb: [{}]", "x".repeat(4 << 20), vec!["*a"; 900].join(", "));
    for (text, expected) in [
        (format!("# {}", "x".repeat(17 << 20)), "larger than 16 MiB"),
        (format!("nodes: {}", "[".repeat(100_000)), "past a limit"),
        (format!("a0: &a0 lol\n{}", (1..12).map(level).collect::<String>()), "past a limit"),
        (format!("a: [{}]", "1, ".repeat(300_000)), "past a limit"),
        (long_copies, "past a limit"),
    ] {
        let project = Project::empty();
        project.write("pipeline.yaml", text);
        within_a_gibibyte(&project).exits(2, &["pipeline.yaml", expected]);
    }
}

#[test]
#[ignore = "slow: cargo test slow_ -- --ignored"]
fn slow_a_template_that_runs_or_grows_without_end_fails_its_row() {
    for template in [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}{{ notes.id }}",
        "{% set long = notes.text * 1000000 %}{% for a in range(9999) %}{{ long }}{% endfor %}",
        "{% set it = namespace(text=notes.text) %}{% for a in range(60) %}{% set it.text = it.text ~ it.text %}{% endfor %}",
        "{% set it = namespace(all=[notes.id]) %}{% for a in range(60) %}{% set it.all = [it.all, it.all] %}{% endfor %}{{ it.all }}",
        "{{ notes.text * 9000000000 }}",
        "{{ [notes.text * 100000] * 90000 }}",
        "{{ (notes.text * 100000) | replace('e', notes.text * 100000) }}",
        "{{ (notes.text * 100000) | regex_replace('e', notes.text * 100000) }}",
        "{{ range(90000) | join(notes.text * 100000) }}",
        "{{ notes.text | indent(9000000000, true) }}",
        "{{ ([[notes.text * 100000]] * 90000) | join }}",
        "{{ ([notes.text * 100000] * 90000) | tojson }}",
        "{{ (notes.text * 100000) | regex_replace('.+', '$0' * 100000) }}",
        "{{ (notes.text * 10000000) | regex_findall('.') | length }}",
    ] {
        let labelling = Labelling::new("openai", 1, 1, "");
        labelling.write("prompt.j2", template);
        let ran = within_a_gibibyte(&labelling);
        assert!(
            ran.code == Some(1) && ran.stderr.contains("1 of 1 row failed"),
            "{template}: {}",
            ran.stderr
        );
    }
}

#[test]
#[ignore = "slow: cargo test slow_ -- --ignored"]
fn slow_a_row_without_end_is_refused_with_its_line() {
    for (name, start) in
        [("in.jsonl.gz", "{\"id\": 1}\n{\"id\": \""), ("in.csv.gz", "id,text\n1,\"")]
    {
        let project = Project::empty();
        project.write(name, inflating(start, 2000));
        project.write(
            "pipeline.yaml",
            format!("nodes: {{rows: {{op: read, path: {name}, key: id}}}}"),
        );
        within_a_gibibyte(&project).exits(1, &[&format!("{name}:2: "), "longer than 256 MiB"]);
    }
    let node = "endless: {op: command, over: notes, run: [head, -c, '270000000', /dev/zero]}";
    within_a_gibibyte(&Project::over_notes(&notes(1), node))
        .exits(1, &["output of head", "longer than 256 MiB"]);
}

#[test]
fn a_huge_zip_entry_is_a_failed_row() {
    let (project, options) = (Project::empty(), zip::write::SimpleFileOptions::default());
    let mut zip = zip::ZipWriter::new(std::fs::File::create(project.path("all.zip")).unwrap());
    zip.start_file("huge.json", options.compression_level(Some(1))).unwrap();
    (0..65).for_each(|_| zip.write_all(&[b' '; 1 << 20]).unwrap());
    zip.finish().unwrap();
    project.write("pipeline.yaml", "nodes: {records: {op: osv, path: all.zip, max_failed: 1}}");
    within_a_gibibyte(&project).exits(0, &["larger than 64 MiB"]);
}

#[test]
fn a_huge_blob_is_a_failed_row() {
    let project = crate::repo::patch_project();
    let repo = crate::repo::Repo::new(&project, "repo");
    repo.write("huge.txt", "a".repeat(129 << 20)).commit("Add");
    within_a_gibibyte(&project).exits(0, &["too-large"]);
}
