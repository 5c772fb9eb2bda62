//! Rules that are mined from a fix, and the gates on noise and on edits.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::outputs::{assert_stock_agrees, findings};
use super::{Example, fix};
use crate::repo::Repo;
use crate::support::{assert_has, sealed};

/// A file with one function, whose body is `@` and whose parameters are `text` and `size`.
const FILES: [(&str, &str); 11] = [
    ("c", "void handle(char *text, int size) {\n  @\n}\n"),
    ("cc", "void Server::handle(char *text, int size) {\n  @\n}\n"),
    ("cs", "class Server {\n void Handle(string text, int size) {\n  @\n }\n}\n"),
    ("go", "package app\n\nfunc handle(text string, size int) {\n  @\n}\n"),
    ("java", "class Server {\n void handle(String text, int size) {\n  @\n }\n}\n"),
    ("js", "function handle(text, size) {\n  @\n}\n"),
    ("ts", "function handle(text: string, size: number) {\n  @\n}\n"),
    ("php", "<?php\nfunction handle(text, size) {\n  @\n}\n"),
    ("py", "def handle(text, size):\n  @\n"),
    ("rb", "def handle(text, size)\n  @\nend\n"),
    ("rs", "fn handle(text: &str, size: usize) {\n  @\n}\n"),
];

/// A shape of repair, and a statement before and after it. `?` starts a condition that returns.
const REPAIRS: [(&str, &str, &str); 10] = [
    ("replaced", "deserialize(text)", "safe_deserialize(text)"),
    ("argument", "parse(text)", "parse(text, STRICT)"),
    ("argument", "connect(text, INSECURE)", "connect(text, VERIFIED)"),
    ("wrapped", "render(size, text)", "render(size, escape(text))"),
    ("wrapped", "execute(text)", "execute(quote(text))"),
    ("guarded", "open_file(text)", "text = sanitize(text)\nopen_file(text)"),
    ("guarded", "reserve(text.total)", "?text.total == 0\nreserve(text.total)"),
    ("guarded", "allocate(size)", "?size > 4096\nallocate(size)"),
    ("guarded", "redirect(text)", "?is_foreign(text)\nredirect(text)"),
    ("guarded", "keep(text[size])", "?size >= 16\nkeep(text[size])"),
];

fn source(extension: &str, file: &str, statements: &str) -> String {
    let statement = |line: &str| match (line.strip_prefix('?'), extension) {
        (Some(test), "py") => format!("if {test}:\n    return"),
        (Some(test), "rb") => format!("return if {test}"),
        (Some(test), "go") => format!("if {test} {{\n    return\n  }}"),
        (Some(test), "rs") => format!("if {test} {{\n    return;\n  }}"),
        (Some(test), _) => format!("if ({test}) {{\n    return;\n  }}"),
        (None, "py" | "rb" | "go") => line.into(),
        (None, _) => format!("{line};"),
    };
    let body = format!("begin_work()\n{statements}\nend_work()");
    let text = file.replace('@', &Vec::from_iter(body.lines().map(statement)).join("\n  "));
    if extension == "php" {
        text.replace("text.", "text->").replace("text", "$text").replace("size", "$size")
    } else {
        text
    }
}

/// Builds a history with each repair in each language, and scans a variant of each side.
fn mined_in_every_language() -> Example {
    let example = Example::new();
    let repo = Repo::new(&example, "repo");
    let cases = FILES.iter().flat_map(|file| REPAIRS.iter().enumerate().map(move |it| (file, it)));
    for ((extension, file), (number, (_, before, _))) in cases.clone() {
        repo.write(format!("m{number}.{extension}"), source(extension, file, before));
    }
    repo.commit("Start");
    for ((extension, file), (number, (_, before, after))) in cases {
        let name = format!("m{number}.{extension}");
        repo.write(&name, source(extension, file, after))
            .commit(&format!("Fix a security vulnerability in {name}"));
        for (side, statements) in [("flawed", before), ("safe", after)] {
            let variant = source(extension, file, &statements.replace('\n', "\nother_work()\n"));
            example.write(
                format!("code/{side}/{name}"),
                variant.replace("text", "body").replace("size", "count"),
            );
        }
    }
    example.run("--set repo=repo --set scan=code");
    example
}

fn every_flawed_file() -> BTreeSet<String> {
    FILES
        .iter()
        .flat_map(|file| (0..REPAIRS.len()).map(|it| format!("flawed/m{it}.{}", file.0)))
        .collect()
}

fn files_with_findings(example: &Example) -> BTreeSet<String> {
    let results = findings(example)["runs"][0]["results"].take();
    let file = |it: &Value| {
        it["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].as_str().unwrap().into()
    };
    results.as_array().unwrap().iter().map(file).collect()
}

#[test]
fn each_shape_of_repair_gives_a_rule_in_each_language_that_finds_its_variant() {
    let example = mined_in_every_language();
    let (fixes, rules) = (example.rows("qualifications"), example.rows("rule_index"));
    assert_eq!([fixes.len(), rules.len()], [FILES.len() * REPAIRS.len(); 2]);
    for fix in &fixes {
        assert_has(
            fix,
            json!({"predicate_origin": "mined", "is_qualified": true, "is_project_rule": false}),
        );
        let number: usize =
            fix["subject"].as_str().unwrap().split(" in m").nth(1).unwrap()[..1].parse().unwrap();
        let rule = rules.iter().find(|it| it["id"] == fix["predicate"]).unwrap();
        assert_has(
            rule,
            json!({"shape": REPAIRS[number].0, "fixes": [fix["sha"]], "is_in_semgrep": true}),
        );
        assert!(rule["cwes"][0].as_str().unwrap().starts_with("CWE-"), "{rule}");
        assert!(!rule["fixtures"].to_string().contains("_work"), "{rule}");
    }
    assert_eq!(files_with_findings(&example), every_flawed_file());
}

#[test]
fn a_rule_whose_fix_has_no_cwe_takes_one_from_its_sink() {
    for (sink, cwe) in [("run_query", "CWE-89"), ("jQuery", "CWE-79")] {
        let example = Example::new();
        let repo = Repo::new(&example, "repo");
        for (argument, subject) in [("text", "Start"), ("escape(text)", "Fix a vulnerability")] {
            repo.write("a.js", source("js", FILES[5].1, &format!("{sink}({argument})")))
                .commit(subject);
        }
        example.run("--set repo=repo");
        assert_eq!(example.rows("rule_index")[0]["cwes"], json!([cwe]));
    }
}

fn path_with_semgrep() -> String {
    let program = std::env::var("SEMGREP").unwrap();
    format!("{}:{}", program.trim_end_matches("/semgrep"), std::env::var("PATH").unwrap())
}

/// Each rule and file for which the real Semgrep has a finding in that folder.
fn semgrep(example: &Example, folder: &str) -> BTreeSet<(String, String)> {
    let mut scan = sealed(&std::env::var("SEMGREP").unwrap(), &example.path(folder));
    scan.env("PATH", path_with_semgrep()).args([
        "scan",
        "--metrics=off",
        "--disable-version-check",
        "--json",
    ]);
    let printed =
        scan.args(["--no-rewrite-rule-ids", "--config", "../out/semgrep"]).output().unwrap();
    let report: Value = serde_json::from_slice(&printed.stdout).unwrap();
    assert_eq!(report["errors"], json!([]));
    let pair =
        |it: &Value| ["check_id", "path"].map(|key| it[key].as_str().unwrap().to_owned()).into();
    report["results"].as_array().unwrap().iter().map(pair).collect()
}

#[test]
#[ignore = "needs Semgrep, ast-grep and SARIF's schema: .ci/with-sandbox"]
fn sandboxed_semgrep_and_ast_grep_agree_on_every_mined_rule() {
    let example = mined_in_every_language();
    assert_stock_agrees(&example);
    assert_eq!(
        BTreeSet::from_iter(semgrep(&example, "code").into_iter().map(|it| it.1)),
        every_flawed_file()
    );

    let mut expected = BTreeSet::new();
    let fix = example.rows("qualifications");
    for rule in &example.rows("rule_index") {
        let (id, fixtures) = (rule["id"].as_str().unwrap(), &rule["fixtures"]);
        let subject = &fix.iter().find(|it| it["predicate"] == id).unwrap()["subject"];
        let extension = subject.as_str().unwrap().rsplit('.').next().unwrap();
        let all = [&fixtures["vulnerable"], &fixtures["repaired"]].into_iter();
        for (number, code) in all.chain(fixtures["negatives"].as_array().unwrap()).enumerate() {
            example.write(format!("reduced/{id}.{number}.{extension}"), code.as_str().unwrap());
        }
        expected.insert((id.to_owned(), format!("{id}.0.{extension}")));
    }
    let own =
        semgrep(&example, "reduced").into_iter().filter(|(rule, file)| file.starts_with(rule));
    assert_eq!(BTreeSet::from_iter(own), expected);
}

/// A file's name, its text with `«old¦new»` for the fix, and lines to put in the place of that. The
/// rule must fire on those that start with `+`, and be silent on those that start with `-`.
const IDIOMS: [(&str, &str, &[&str]); 11] = [
    (
        "keyword.py",
        "import requests\ndef f(u):\n    «requests.get(u, timeout=5, verify=False)¦requests.get(u, timeout=5, verify=True)»\n",
        &[
            "+requests.get(u, verify=False)",
            "+requests.get(verify=False, url=u)",
            "-requests.get(u)",
        ],
    ),
    (
        "namesake.py",
        "import yaml\ndef load(a):\n    «yaml.load(a)¦yaml.load(a, Loader=Safe)»\n",
        &["+yaml.load(a, x=1)", "-yaml.load(a, x=1, Loader=Other)"],
    ),
    (
        "constant.py",
        "def f(db, a):\n    «db.execute('SELECT ' + a)¦db.execute('SELECT ?', [a])»\n",
        &["+db.execute(f'{a}')", "-db.execute(\"\"\"SELECT 1\"\"\")"],
    ),
    (
        "index.c",
        "int f(struct t *c, int i) {\n «return c->items[i];¦if (i >= c->count) return -1; return c->items[i];»\n}\n",
        &["+if (!c) return 0; return c->items[i];", "-return c->items[0];"],
    ),
    (
        "format.c",
        "void f(char *a) {\n «printf(a);¦printf(\"%s\", a);»\n}\n",
        &["-printf(\"hello\");"],
    ),
    (
        "allocation.cs",
        "class A { void F(int n) {\n «Use(new byte[n]);¦if (n > 9) return; Use(new byte[n]);»\n} }\n",
        &["+var b = new byte[n];", "-var b = new byte[4];"],
    ),
    (
        "option.js",
        "function f(cp, a) {\n «cp.spawn(a, [], {shell: true})¦cp.spawn(a, [], {shell: false})»\n}\n",
        &["+cp.spawn(a, a, {cwd: a, shell: true})", "-cp.spawn(a, [], {cwd: a})"],
    ),
    (
        "shell.js",
        "function f(cp, a) {\n «cp.exec('ls ' + a)¦cp.execFile('ls', [a])»\n}\n",
        &["+cp.exec(a)"],
    ),
    (
        "bare.rb",
        "def f(a)\n  «system a¦system Shellwords.escape(a)»\nend\n",
        &["+system(a)", "-system 'ls'"],
    ),
    (
        "request.php",
        "<?php\nfunction f() {\n «echo $_GET['q'];¦echo htmlspecialchars($_GET['q']);»\n}\n",
        &["+echo 'a' . $_GET['r'];", "-echo $name;"],
    ),
    (
        "error.go",
        "package a\nimport \"os\"\nfunc f(p string) {\n «os.Remove(p)¦if err := validate(p); err != nil { return }; os.Remove(p)»\n}\n",
        &["-validate(p); os.Remove(p)"],
    ),
];

/// Mines the idioms, and gives the files in `code` that their rules must flag.
fn mined_idioms() -> (Example, BTreeSet<String>) {
    let (example, mut flawed) = (Example::new(), BTreeSet::new());
    let repo = Repo::new(&example, "repo");
    for (name, text, variants) in IDIOMS {
        let [head, old, new, tail] = Vec::from_iter(text.split(['«', '¦', '»']))[..] else {
            panic!("{name}")
        };
        let with = |line: &str| [head, line, tail].concat();
        fix(
            &repo,
            name,
            &with(old),
            &with(new),
            &format!("Fix a security vulnerability in {name}"),
        );
        let sides = [format!("+{old}"), format!("-{new}")];
        for (number, line) in
            sides.iter().map(String::as_str).chain(variants.iter().copied()).enumerate()
        {
            example.write(format!("code/{number}-{name}"), with(&line[1..]));
            flawed.extend(line.starts_with('+').then(|| format!("{number}-{name}")));
        }
    }
    example.run("--set repo=repo --set scan=code");
    (example, flawed)
}

#[test]
fn the_idioms_of_each_language_give_rules_that_tell_flawed_code_from_safe() {
    let (example, flawed) = mined_idioms();
    assert_eq!(files_with_findings(&example), flawed);
}

#[test]
#[ignore = "needs Semgrep, ast-grep and SARIF's schema: .ci/with-sandbox"]
fn sandboxed_semgrep_and_ast_grep_agree_on_those_idioms() {
    let (example, flawed) = mined_idioms();
    assert_stock_agrees(&example);
    assert_eq!(BTreeSet::from_iter(semgrep(&example, "code").into_iter().map(|it| it.1)), flawed);
}

#[test]
#[ignore = "needs Semgrep: .ci/with-sandbox"]
fn sandboxed_a_rule_that_semgrep_gets_wrong_is_left_out_of_its_files() {
    let mut example = Example::new();
    let repo = Repo::new(&example, "repo");
    let [before, after] = ["load", "safe_load"].map(|it| format!("def f(a)\n  {it}(a)\nend\n"));
    fix(&repo, "a.rb", &before, &after, "Fix a timing attack vulnerability");
    fix(
        &repo,
        "b.py",
        &python("yaml.load(text)"),
        &python("yaml.safe_load(text)"),
        "Fix a security vulnerability",
    );
    // To Semgrep, Ruby's `load` is an import.
    let rule = json!({"rule": {"pattern": "load($$$ALL)"}, "vulnerable": "def f(a)\n  load(a)\nend", "repaired": "safe_load(a)"});
    example.write("own.yaml", family("Ruby", [("misread", rule)]));
    let run = "run --set repo=repo --set families=own.yaml";
    let exported = |example: &Example| {
        ["misread", "python-load"].map(|it| example.read("out/semgrep/qualified.yml").contains(it))
    };
    example.ok(run);
    assert_eq!(exported(&example), [true, true]);

    example.try_to(&format!("{run} --set check_semgrep=true")).exits(1, &["cannot run semgrep"]);
    example.variables.push(("PATH".into(), path_with_semgrep()));
    example.ok(&format!("{run} --set check_semgrep=true"));
    assert_eq!(exported(&example), [false, true]);
    assert!(example.exported_ids().contains(&"misread".into()));
}

#[test]
fn a_name_in_the_projects_own_scope_makes_a_project_rule() {
    let example = Example::new();
    let repo = Repo::new(&example, "repo");
    for (name, text) in [
        ("a.rs", "fn f(a: &str) {\n    crate::util::run_query(@);\n}\n"),
        ("a.js", "import * as h from './helpers';\nfunction f(a) {\n  h.runShell(@);\n}\n"),
        ("a.py", "def f(self, a):\n    self.run_query(@)\n"),
    ] {
        let [before, after] = ["a", "quote(a)"].map(|it| text.replace('@', it));
        fix(&repo, name, &before, &after, &format!("Fix a security vulnerability in {name}"));
    }
    example.run("--set repo=repo");
    assert_eq!(example.column("rule_index", "is_project_rule"), json!([true, true, true]));
}

/// A family of a user's own, for fixes whose message speaks of a timing attack.
fn family<const N: usize>(language: &str, rules: [(&str, Value); N]) -> String {
    let completed = |(id, mut rule): (&str, Value)| {
        rule["invariant"] = "safely".into();
        (id.to_owned(), rule)
    };
    let invariant = json!({"source": "a", "sink": "b", "guard": "c", "statement": "d", "applicability": "consumer-analyzable"});
    let family = json!({
        "family": "own", "title": "Own", "cwes": ["CWE-208"], "message": "timing attack", "language": language,
        "invariants": {"safely": invariant}, "negatives": ["a"], "rules": Value::from_iter(rules.map(completed)),
    });
    family.to_string()
}

fn python(statements: &str) -> String {
    format!("import yaml\n\n{}", source("py", FILES[8].1, statements))
}

#[test]
fn fixes_of_one_shape_give_one_rule_and_promote_it_unless_it_needs_the_projects_names() {
    let example = Example::new();
    let repo = Repo::new(&example, "repo");
    repo.write("tools.py", "def escape_title(title):\n    return title\n").commit("Start");
    for (name, flaw) in [("text", "code execution"), ("text.body", "deserialization")] {
        let mend = |path: &str, sides: [&str; 2], subject: &str| {
            let [before, after] = sides.map(|it| python(&it.replace('@', name)));
            fix(&repo, &format!("{path}_{name}.py"), &before, &after, subject)
        };
        mend("a", ["yaml.load(@)", "yaml.safe_load(@)"], &format!("Fix a {flaw} vulnerability"));
        mend(
            "b",
            ["render(@)", "render(escape_title(@))"],
            &format!("Fix XSS vulnerability in the {name}"),
        );
    }
    example.run("--set repo=repo");
    let [portable, own] = &example.rows("rule_index")[..] else {
        panic!("{:?}", example.rows("rule_index"))
    };
    assert_has(portable, json!({"is_project_rule": false, "is_promoted": true}));
    assert_has(own, json!({"is_project_rule": true, "is_promoted": false, "cwes": ["CWE-79"]}));
    assert!([portable, own].iter().all(|it| it["fixes"].as_array().unwrap().len() == 2));
    assert!(
        portable["message"]
            .as_str()
            .unwrap()
            .starts_with("Call `yaml.safe_load` in place of `yaml.load`.")
    );
    for (file, [holds, lacks]) in [("qualified", [portable, own]), ("project", [own, portable])] {
        for text in ["rules", "semgrep"].map(|it| example.read(&format!("out/{it}/{file}.yml"))) {
            assert_eq!(
                [holds, lacks].map(|it| text.contains(it["id"].as_str().unwrap())),
                [true, false]
            );
        }
    }
    assert_has(
        &example.row("XSS"),
        json!({"is_qualified": true, "is_project_rule": true, "is_promoted": false}),
    );
}

#[test]
fn a_noisy_rule_gives_way_to_a_narrower_one_or_is_not_exported() {
    let example = Example::new();
    let repo = Repo::new(&example, "repo");
    repo.write("common.py", python(&"allocate(size)\n".repeat(4))).commit("Start");
    let mend = |path: &str, before: &str, subject: &str| {
        let after = before.replace("allocate", "?size > 4096\nallocate");
        fix(&repo, path, &python(before), &python(&after), subject)
    };
    mend("a.py", "allocate(size)", "Fix a security vulnerability in general");
    mend(
        "b.py",
        "size = read_length(text)\nallocate(size)",
        "Fix a security vulnerability in lengths",
    );
    example.run("--set repo=repo");
    assert_has(
        &example.row("in general"),
        json!({"is_qualified": false, "failed_gate": "quiet", "noise": 4}),
    );
    let narrow = example.row("in lengths");
    assert_has(
        &narrow,
        json!({"is_qualified": true, "noise": 0, "source": "The result of `read_length`"}),
    );
    assert_eq!(json!(example.exported_ids()), json!([narrow["predicate"]]));

    example.run("--set repo=repo --set max_noise=500");
    assert_eq!(example.column("qualifications", "noise"), json!([4, 4]));
    assert_eq!(example.exported_ids().len(), 1);
    example.try_to("run --set repo=repo --set max_noise=-1").exits(2, &["a number from 0"]);
}

#[test]
fn a_rule_that_quotes_the_old_code_does_not_qualify() {
    let example = Example::new();
    let repo = Repo::new(&example, "repo");
    fix(
        &repo,
        "a.py",
        &python("load(text)"),
        &python("safe_load(text)"),
        "Fix a timing attack vulnerability",
    );
    let rule = |matcher: Value| json!({"rule": matcher, "vulnerable": "begin_work()\nload(text)", "repaired": "safe_load(text)"});
    let adjacent = json!({"kind": "expression_statement", "has": {"pattern": "load($A)"}, "follows": {"regex": "^begin_work"}});
    let rules = [
        ("by-name", rule(json!({"pattern": "load(text)"}))),
        ("by-place", rule(adjacent)),
        ("general", rule(json!({"pattern": "load($$$ALL)"}))),
    ];
    example.write("own.yaml", family("Python", rules));
    example.run("--set repo=repo --set families=own.yaml");
    assert_eq!(example.column("rule_candidates", "rule"), json!(["by-name", "by-place"]));
    assert_eq!(
        example.column("rule_candidates", "failed_gate"),
        json!(["survives-edits", "survives-edits"])
    );
    assert!(example.read("out/semgrep/qualified.yml").contains("id: general"));
}

#[test]
fn edits_that_repair_nothing_give_no_rule() {
    let example = Example::new();
    let repo = Repo::new(&example, "repo");
    let with_helper =
        |name: &str, call: &str| format!("{}\ndef {name}(a, b=1):\n    return a\n", python(call));
    for (number, [before, after]) in [
        [python("load(text)"), python("log_debug(text)\nload(text)")],
        [python("load(text)"), python("load(size)")],
        [python("memcmp(text, size)"), python("extend(stored, text, size)")],
        [
            python("load(text, 'the old, long message')"),
            python("load(text, 'the new, long message')"),
        ],
        [
            python("load(text)"),
            python(&format!("load({}text{})", "(".repeat(5000), ")".repeat(5000))),
        ],
        [with_helper("read_all", "read_all(text)"), with_helper("read_whole", "read_whole(text)")],
    ]
    .iter()
    .enumerate()
    {
        fix(
            &repo,
            &format!("m{number}.py"),
            before,
            after,
            &format!("Fix security vulnerability {number}"),
        );
    }
    example.run("--set repo=repo");
    assert_eq!(example.column("qualifications", "is_qualified"), json!(vec![false; 6]));
}

#[test]
fn a_rule_with_a_php_class_constant_is_for_ast_grep_alone() {
    let example = Example::new();
    let repo = Repo::new(&example, "repo");
    let [before, after] = ["view", "create"].map(|it| {
        format!("<?php\nclass A {{\n function copy() {{\n  $this->authorize('{it}', Asset::class);\n }}\n}}\n")
    });
    // These would match a pattern that left the class open.
    repo.write("b.php", before.replace("Asset", "Report").replace("copy", "show"));
    fix(&repo, "a.php", &before, &after, "Fix an authorization vulnerability");
    example.run("--set repo=repo");
    assert!(example.read("out/rules/project.yml").contains("Asset::class)"));
    assert_has(&example.rows("rule_index")[0], json!({"is_in_semgrep": false}));
}
