//! Files as users save them.

use serde_json::json;

use crate::support::{Project, notes};

fn reading(name: &str, content: impl AsRef<[u8]>, settings: &str) -> Project {
    let project = Project::empty();
    project.write(name, content);
    project.write(
        "pipeline.yaml",
        format!("nodes: {{rows: {{op: read, path: {name}, key: id, {settings}}}}}"),
    );
    project
}

#[test]
fn each_spelling_of_a_csv_file_gives_the_same_rows() {
    let clean =
        "id,full_name,score,ok,zip,day\n1,\"A, b\",1.5,true,007,2024-03-25\n2,é,,false,12,\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spellings = [
        clean.into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("Report, March\n,,\n\n{clean},,,,,\n\n"),
        clean.replace("id,full_name", " ID ,Full Name").replace("true", "TRUE").replace("2024-03-25", "25 March 2024"),
        "id; full_name; score; ok; zip; day\n1.0; A, b; 1.5; true; 007; 2024/03/25\n2.0; é; ; false; 12;".into(),
        "sep=;\nid;full_name;score;ok;zip;day\n2;é;;false;12\n1;A, b;1,5;true;007;25.03.2024".into(),
        "id\tfull_name\tscore\tok\tzip\tday\t\n1\tA, b\t1.5\ttrue\t007\t3/25/2024\t\n2\té\t\tfalse\t12\t\t\n".into(),
    ];
    for bytes in spellings.map(String::into_bytes).into_iter().chain([utf16]) {
        let project = reading("in.CSV", &bytes, "types: {day: date}");
        project.run("");
        let expected = [
            json!({"_key": "1", "id": 1, "full_name": "A, b", "score": 1.5, "ok": true, "zip": "007", "day": "2024-03-25T00:00:00Z"}),
            json!({"_key": "2", "id": 2, "full_name": "é", "score": null, "ok": false, "zip": "12", "day": null}),
        ];
        assert_eq!(project.rows("rows"), expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_bad_file_names_the_line_and_the_cause() {
    let long = format!("id\n\n{}0", (0..9000).map(|id| format!("{id}\n\n")).collect::<String>());
    let deep = format!("{{\"id\":1,\"a\":{}", "[".repeat(100_000));
    for (name, content, expected) in [
        ("a.jsonl", &b"{\"id\":1}\n\n{\"id\":"[..], "a.jsonl:3: not valid JSON"),
        ("a.jsonl", b"[1]", "a.jsonl:1: 1 is not a JSON object"),
        ("a.jsonl", deep.as_bytes(), "a.jsonl:1: not valid JSON"),
        (
            "a.jsonl",
            b"{\"id\":1}\n{\"id\":\"1\"}",
            "duplicate key \"1\", in a.jsonl:1 and a.jsonl:2",
        ),
        ("a.jsonl", b"{\"id\":null}", "a.jsonl:1: the key `id` is empty"),
        ("a.csv", b"id,a\n1,\"open\n2,b\n", "a.csv:2: a quote is opened and never closed"),
        ("a.csv", b"id,a\r\n1,x\r\n1,y\r\n", "in a.csv:2 and a.csv:3"),
        ("a.csv", b"id,a\r\n\r\n1,\"x\r\ny\"\r\n\r\n1,y", "in a.csv:3 and a.csv:6"),
        ("a.csv", b"id,a\r\r1,x\r,y\r", "a.csv:4: the key `id` is empty"),
        ("a.csv", long.as_bytes(), "in a.csv:3 and a.csv:18003"),
        ("a.csv", b"id,a\n1,b,c\n", "a.csv:2: cell 3 has no column"),
        ("a.csv", b"id,a\n1,caf\xe9\n", "a.csv:2: the text is not UTF-8"),
        ("a.csv", b",,id\n0,ann,1\n", "a.csv:2: cell 2 has no column"),
        (
            "a.csv",
            b"id,a\n1,\"No\" it is\n",
            "a.csv:2: a quoted cell goes on after its closing quote",
        ),
        ("a.json", b"[{\"id\": 1},\n 2]", "a.json:2: 2 is not a JSON object"),
        ("a.json", b"[{\"id\": 1},\n{\"id\": 2}", "a.json:2: not valid JSON"),
        (
            "a.json",
            b"{\"id\": 1, \"a\": 1, \"a\": 2}",
            "a.json:1: an object has two values for \"a\"",
        ),
        ("a.csv", b"id,A,a\n1,2,3\n", "two columns named `a`"),
        ("a.csv", b"id,day\n1,01/02/2024\n", "a.csv:2: column `day`"),
        ("a.parquet", b"PAR1 and no more", "cannot read the Parquet file"),
    ] {
        reading(name, content, if expected.contains("`day`") { "types: {day: date}" } else { "" })
            .try_to("run")
            .exits(1, &[expected]);
    }
}

#[test]
fn files_are_read_one_by_one_and_may_not_share_a_key() {
    let project = reading("in/a.jsonl", notes(3), "");
    project.edit("pipeline.yaml", "in/a.jsonl", "in/*.jsonl");
    project.write("in/.hidden.jsonl", "junk");
    project.run("");
    project.write("in/b.jsonl", "{\"id\": 9}");
    let node = &project.run("")["rows"];
    assert_eq!(["rows", "shards", "shards_run"].map(|it| &node[it]), [4, 2, 1]);
    project.write("in/b.jsonl", "{\"id\": 2}");
    project.try_to("run").exits(1, &["duplicate key \"2\", in in/a.jsonl:3 and in/b.jsonl:1"]);
}

#[test]
fn a_damaged_parquet_file_never_panics() {
    let project = Project::over_notes(&notes(50), "data: {op: export, over: notes}");
    project.run("");
    let whole = std::fs::read(project.path("out/data.parquet")).unwrap();
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..25 {
        let mut bytes = whole.clone();
        (0..3).for_each(|_| bytes[random.usize(..whole.len())] = random.u8(..));
        let ran = reading("a.parquet", bytes, "").try_to("run");
        assert!(
            matches!(ran.code, Some(0..=2)) && !ran.stderr.contains("panicked"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn versions_and_lists_in_a_csv_file_stay_text() {
    let project = reading("a.csv", "id,version,ports\nx,1.10,\"80,443\"\nx,1.1,\"22,8080\"\n", "");
    project.edit("pipeline.yaml", "key: id", "key: [id, version]");
    project.try_to("run").exits(0, &["a.csv:2: \"80,443\" may be a list or a fraction"]);
    assert_eq!(project.column("rows", "_key"), json!(["x/1.1", "x/1.10"]));
    assert_eq!(project.column("rows", "ports"), json!(["22,8080", "80,443"]));
}

#[test]
fn types_may_name_a_column_as_its_header_does() {
    let project = reading("a.csv", "id,Zip Code\n1,12\n", "types: {Zip Code: string}");
    project.run("");
    assert_eq!(project.column("rows", "_key"), json!(["1"]));
    assert!(project.rows("rows")[0].as_object().unwrap().values().any(|it| it == "12"));
}

fn values(name: &str, content: &str) -> serde_json::Value {
    let project = reading(name, content, "");
    project.run("");
    project.column("rows", "a")
}

#[test]
fn json_keeps_every_digit_and_takes_what_python_writes() {
    let cells = [
        "170141183460469231731687303715884118073",
        "12345678901234567.89",
        "1e999",
        "NaN",
        "-Infinity",
        r#""\ud83d \ud83d\ude00 \\ud83d NaN""#,
    ];
    let rows: Vec<String> =
        cells.iter().zip(0..).map(|(a, id)| format!("{{\"id\": {id}, \"a\": {a}}}")).collect();
    let expected =
        json!([cells[0], cells[1], cells[2], "NaN", "-Infinity", "\u{fffd} 😀 \\ud83d NaN"]);
    for content in [
        rows.join("\n"),
        rows.join("").replace(", ", ",\n"),
        format!("{{\"next\": null, \"data\": [{}]}}", rows.join(",\n")),
    ] {
        assert_eq!(values("a.json", &content), expected, "{content}");
    }
    assert_eq!(values("a.json", "{\n\"id\": 1, \"a\": [{\"id\": 2}]\n}"), json!([[{"id": 2}]]));
    assert_eq!(values("a.json", r#"{"id": [1, 2], "a": [3, 4]}"#), json!([3, 4]));
}

#[test]
fn a_file_is_read_under_the_quoting_that_fits_all_of_it() {
    for (name, content, expected) in [
        (
            "a.tsv",
            "id\ta\n1\t\"Wait.\n2\tNo.\n3\t\"Go\" on.\n",
            json!(["\"Wait.", "No.", "\"Go\" on."]),
        ),
        ("a.tsv", "id\ta\n1\t\"Scores:\nBo\t3\"\n", json!(["Scores:\nBo\t3"])),
        ("a.tsv", "id\ta\n1\t\"two\nlines\"\n2\t\"\"\"\"\n", json!(["two\nlines", "\""])),
        ("a.csv", "id,a\n1,\"say \\\"hi\\\"\"\n2,C:\\dir\\\n", json!(["say \"hi\"", "C:\\dir\\"])),
        ("a.csv", "id,a\n1,\"a,\\\\\"\n", json!(["a,\\\\"])),
        ("part-00000-x-c000.csv", "id,a\n1,\"a,\\\\\"\n", json!(["a,\\"])),
        ("a.csv", "id,a\n1,\"\"\n2,\n3,x", json!(["", null, "x"])),
        ("a.csv", "\"id\",\"a\"\n\"1\",\"\"\n\"2\",\"x\"", json!([null, "x"])),
        ("a.csv", "id;a;b\n1;1.234;1,5\n2;12.500;2\n", json!([1234, 12500])),
        ("a.csv", "id,a\n1,555 123 456\n", json!(["555 123 456"])),
    ] {
        assert_eq!(values(name, content), expected, "{content}");
    }
}

#[test]
fn a_column_has_one_type_in_all_files_however_they_came() {
    let project = reading("in/1.csv", "id,a\n1,1.10\n2,2.50\n", "");
    project.edit("pipeline.yaml", "in/1.csv", "in");
    for (other, shards_run, expected) in [
        ("4", 2, json!([1.1, 2.5, 4.0])),
        ("5.5", 1, json!([1.1, 2.5, 5.5])),
        ("3.0.1", 2, json!(["1.10", "2.50", "3.0.1"])),
        ("1.1", 1, json!(["1.10", "2.50", "1.1"])),
    ] {
        project.write("in/2.csv", format!("id,a\n3,{other}\n"));
        assert_eq!(project.run("")["rows"]["shards_run"], shards_run);
        assert_eq!(project.column("rows", "a"), expected);
    }
}

#[test]
fn a_folder_gives_its_partitions_and_names_what_it_skips() {
    let project = reading("in/year=2024/to=a%2Fb/0.json", r#"{"id": 1}"#, "");
    project.write("in/year=2025/to=__HIVE_DEFAULT_PARTITION__/0.csv", "id\n2\n");
    project.write("in/_SUCCESS", "");
    project.write("in/_temporary/0/0.csv", "id\n3\n");
    project.edit("pipeline.yaml", "in/year=2024/to=a%2Fb/0.json", "'in/**'");
    assert!(!project.ok("run").stderr.contains("warning"));
    assert_eq!(
        [project.column("rows", "year"), project.column("rows", "to")],
        [json!([2024, 2025]), json!(["a/b", null])]
    );

    project.write("in/more.xlsx", "PK");
    project.try_to("run").exits(2, &["in/more.xlsx is an Excel workbook"]);
    project.edit("pipeline.yaml", "'in/**'", "in");
    project.write("in/notes.md", "");
    project.try_to("run").exits(0, &["skipped: in/more.xlsx is an Excel workbook", "in/notes.md"]);
    project.write("in/_delta_log/0.json", "{}");
    project.try_to("run").exits(2, &["Delta Lake"]);
}

#[test]
fn a_parquet_footer_that_counts_no_rows_hides_none() {
    let project = Project::over_notes(&notes(5), "data: {op: export, over: notes}");
    project.run("");
    let mut bytes = std::fs::read(project.path("out/data.parquet")).unwrap();
    // In Thrift's compact form: the total of 5, and then a list of one row group.
    let total = bytes.windows(4).rposition(|it| it == b"\x16\x0a\x19\x1c").unwrap() + 1;
    bytes[total] = 0;
    assert_eq!(reading("a.parquet", bytes, "").run("")["rows"]["rows"], 5);
}

#[test]
fn what_could_be_read_in_two_ways_is_named() {
    reading("a.tsv", "id\ta\n1\t\"Wait.\n2\tGo.\"\n", "")
        .try_to("run")
        .exits(0, &["a.tsv:2: a quoted cell holds"]);
    reading("a.csv", "name,kind\nx,int\ny,id\nz,text\n", "")
        .try_to("run")
        .exits(2, &["no header row"]);
    reading("a.jsonl", r#"{"tags": [{"id": 7}]}"#, "").try_to("run").exits(2, &["no key column"]);
    assert_eq!(reading("a.csv", "id\na\nb\nby name;id;age\n", "").run("")["rows"]["rows"], 3);
}

#[test]
fn nan_is_copied_but_counts_as_missing() {
    let project = Project::over_notes(
        "{\"id\": 1, \"x\": NaN}\n{\"id\": 2, \"x\": 1.5}\n{\"id\": 3, \"x\": Infinity}",
        "copy: {op: select, over: notes, columns: {x: notes.x, z: \"notes['x']\", y: 'coalesce(notes.x, 0) > 1'}}
        all: {op: collect, over: notes, columns: {least: {min: notes.x}, total: {sum: notes.x}}}",
    );
    project.run("");
    assert_eq!(project.column("copy", "x"), json!(["NaN", 1.5, "Infinity"]));
    assert_eq!(project.column("copy", "z"), project.column("copy", "x"));
    assert_eq!(project.column("copy", "y"), json!([false, true, true]));
    assert_eq!(
        [project.column("all", "least"), project.column("all", "total")],
        [json!([1.5]), json!(["Infinity"])]
    );
}

#[test]
fn a_hint_shows_how_to_write_a_column_whose_name_has_a_space() {
    let node = "copy: {op: select, over: notes, columns: {x: notes.cvss_score}}";
    Project::over_notes(r#"{"id": 1, "CVSS Score": 1}"#, node)
        .try_to("run")
        .exits(2, &["notes['CVSS Score']"]);
}

#[test]
fn lines_above_a_header_never_take_its_place() {
    for above in
        ["ID\nExported today\n\n", "Report;Q1\nDate;2024\n", "# By a tool; v2\n# Jan; 2024\n"]
    {
        assert_eq!(
            values("a.csv", &format!("{above}id;a\nx;p\ny;q\n")),
            json!(["p", "q"]),
            "{above}"
        );
    }
}

#[test]
fn an_object_with_an_empty_list_is_a_page_only_if_it_holds_nothing_else() {
    for content in [
        "{\n\"id\": 1, \"results\": [1]}\n{\n\"name\": \"lost\", \"results\": []}",
        r#"{"data": [], "train": [{"id": 1}], "test": [{"id": 2}]}"#,
    ] {
        reading("a.json", content, "").try_to("run").exits(2, &["no key column"]);
    }
}
