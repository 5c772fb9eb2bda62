//! The shipped pipelines stay small enough to read, and so does what they print.

use std::path::Path;

use regex::Regex;

use crate::support::{Project, files_in};

const TEMPLATES: [&str; 6] = ["history", "cve", "invariants", "sft", "reviews", "blank"];

fn initialised(template: &str) -> Project {
    let project = Project::empty();
    project.ok(&format!("init {template}"));
    project
}

/// The first line of each value that takes more than three lines, unless it is prose or a block of code.
fn long_expressions(text: &str) -> Vec<&str> {
    let is_prose = Regex::new(r"^ *(- )?(doc|about|description|motivation|composition|collection|labelling|uses|maintenance):").unwrap();
    let starts_value = Regex::new(r#"^ *(- )?[^#\s][^:]*: (>-?|[^\[{|&\s].*)$"#).unwrap();
    let (lines, indent) = (Vec::from_iter(text.lines()), |it: &str| {
        it.len() - it.trim_start_matches([' ', '-']).len()
    });
    let is_long = |at: &usize| {
        let following = lines[at + 1..]
            .iter()
            .take_while(|it| indent(it) > indent(lines[*at]) && !it.trim().is_empty());
        following.count() + usize::from(!lines[*at].contains(": >")) > 3
    };
    (0..lines.len())
        .filter(|at| starts_value.is_match(lines[*at]) && !is_prose.is_match(lines[*at]))
        .filter(is_long)
        .map(|at| lines[at])
        .collect()
}

#[test]
fn a_long_expression_is_noticed() {
    let text = "a: >-\n  1\n  + 2\n  + 3\nb:\n  c: 1\n    + 2\n    + 3\n    + 4\ndoc: >\n  a\n  b\n  c\n  d\n";
    assert_eq!(long_expressions(text), ["  c: 1"]);
}

#[test]
fn files_lines_and_expressions_are_short() {
    let mut faults = Vec::new();
    for template in TEMPLATES {
        let project = initialised(template);
        assert!(project.read("pipeline.yaml").lines().count() <= 100, "{template}");
        for (path, bytes) in files_in(&project.path("")) {
            if path.extension().is_some_and(|it| it == "yaml") {
                let text = String::from_utf8(bytes).unwrap();
                // A family holds search rules and their fixtures, and a rules file's patterns are folded text.
                let has_expressions = !path.starts_with(Path::new("families"));
                let long = text
                    .lines()
                    .filter(|it| it.chars().count() > 120)
                    .chain(long_expressions(&text).into_iter().filter(|_| has_expressions));
                faults.extend(long.map(|it| format!("{template}: {}: {it}", path.display())));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_template_passes_its_own_cases_and_prints_a_short_first_run() {
    for template in TEMPLATES {
        let mut project = initialised(template);
        project.ok("test").prints(&["passed"]);
        // The warning about a missing sandbox counts too.
        project.keep_only_git();
        let printed = project.ok("run").stderr;
        assert!(printed.lines().count() <= 20, "{template}: {printed}");
    }
}

#[test]
fn the_default_build_has_at_most_35_nodes_and_each_commit_a_short_reason() {
    let project = initialised("history");
    project.run("triage");
    project.ok("why ea2685a").prints(&["is not judged yet"]);
    assert!(project.run("").as_object().unwrap().len() <= 35);
    let verdict = Regex::new(
        r"^\w{10} is (in security-commits|(in negatives, and )?not flagged), because \w.*\.\n",
    )
    .unwrap();
    for commit in project.rows("commits") {
        let why = project.ok(&format!("why {}", commit["sha"].as_str().unwrap())).stdout;
        assert!(
            verdict.is_match(&why) && why.lines().count() <= 40 && why.contains("Wrong? Add"),
            "{why}"
        );
    }
    project.write("corrections.csv", "sha,label\nea2685a,false\n");
    project.run("");
    let corrected = project.ok("why ea2685a").stdout;
    assert!(
        corrected.starts_with("ea2685a632 is in negatives") && corrected.lines().count() <= 40,
        "{corrected}"
    );
    project.remove(&["corrections.csv"]);
    project.run("");
    project.ok("why ea2685a").prints(&[
        "score 4.8, and 3.0 is needed",
        "+4.5 named-attack: \"SQL injection\"",
        "`ea2685a632,false`",
    ]);
}

#[test]
fn diff_leads_with_labels_and_ends_with_records() {
    let project = initialised("history");
    project.run("");
    project.ok("pin v1");
    project.edit("rules/triage.yaml", "+ 3)) | round(3)", "+ 4)) | round(3)");
    project.run("");
    let printed = project.ok("diff v1").stdout;
    let columns = printed.lines().find(|it| it.starts_with("  columns: ")).unwrap();
    assert!(
        columns.starts_with("  columns: label_confidence")
            && columns.rsplit(", ").next().unwrap().contains("_record"),
        "{columns}"
    );
}

#[test]
fn a_build_is_pinned_wherever_its_advisories_and_corrections_are() {
    let (project, far) = (initialised("history"), Project::empty());
    far.copy(&crate::support::in_checkout("examples/cve/advisories"), "osv");
    far.write("mine.csv", "sha,label\nea2685a,false\n");
    project.run(&format!(
        "--set advisories={} --set corrections={}",
        far.path("osv").display(),
        far.path("mine.csv").display()
    ));
    project.ok("pin v1");
}

#[test]
fn the_longer_pipelines_do_not_grow() {
    // The invariants pipeline's count includes the history's nodes that it needs.
    for (template, most) in [("cve", 47), ("invariants", 107)] {
        let nodes = initialised(template).run("").as_object().unwrap().len();
        assert!(nodes <= most, "{template}: {nodes}");
    }
}
