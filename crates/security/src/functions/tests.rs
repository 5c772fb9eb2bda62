use super::*;

fn changes(path: &str, old: &str, new: &str) -> Vec<String> {
    let files = [parse_both(path, [old.into(), new.into()]).unwrap()];
    let side = |it: Option<Version<'_>>| {
        it.map_or("-".into(), |it| {
            format!(
                "{} {:?}{}",
                it.function.name,
                it.function.lines,
                if it.function.is_test { " test" } else { "" }
            )
        })
    };
    let described = |it: &Pair<'_>| match it.sides.map(side) {
        [old, new] if old == new => format!("{old} {:?}", it.extent),
        [old, new] => format!("{old} > {new} {:?}", it.extent),
    };
    changed_functions(&files).iter().map(described).collect()
}

#[test]
fn each_language_names_the_function_around_a_change() {
    for (path, source, expected) in [
        (
            "a.c",
            "int a(void) { return 0; }\nstatic char *\nb(int n)\n{\n  each(x) { use(OLD); }\n}\n",
            "b [2, 6]",
        ),
        (
            "a.c",
            "int b() {\n#ifdef A /* x\n */\n if(a) {\n#else\n if(OLD == '}') {\n#endif\n c(); }\n}\n",
            "b [1, 9]",
        ),
        (
            "a.c",
            "#if A\nint b() { return 1; }\n#else\nint b() { return OLD; }\n#endif\n",
            "b [4, 4]",
        ),
        ("a.c", "int (*pick(int n))(void) { return OLD; }", "pick [1, 1]"),
        ("a.c", "SYSCALL(close) { return OLD; }", "SYSCALL(close) [1, 1]"),
        (
            "a.c",
            "int a;\nMETHOD(Phar, extract) /* {{{ */\n{\n use(OLD);\n}\n",
            "METHOD(Phar, extract) [2, 5]",
        ),
        ("a.c", "int\nMD5(int n)\n{\n use(OLD);\n}\n", "MD5 [1, 5]"),
        ("a.cc", "TEST_F(A, b) {\n use(OLD);\n}\n", "TEST_F(A, b) [1, 3] test"),
        ("a.h", "class A_EXPORT A {\n int b() { return OLD; }\n};\n", "A.b [2, 2]"),
        (
            "a.js",
            "post('/a', () => {\n query(b, () => {\n  send(OLD);\n });\n});",
            "(anonymous) [1, 5]",
        ),
        (
            "a.h",
            "namespace n {\nclass A {\n template <class T>\n T &get() { return OLD; }\n};\n}",
            "n.A.get [3, 4]",
        ),
        (
            "a.cpp",
            "bool A::operator==(A b) { return [] { return OLD; }(); }",
            "A::operator== [1, 1]",
        ),
        ("a.cs", "class A {\n [Fact]\n void B() { C(x => OLD); }\n}", "A.B [2, 3] test"),
        (
            "a.cs",
            "class A {\n int C { get; set; }\n int B { get { return OLD; } }\n}",
            "A.B [3, 3]",
        ),
        ("a.go", "package a\nfunc (s *S[T]) B() {\n f := func() { use(OLD) }\n}\n", "S.B [2, 4]"),
        (
            "A.java",
            "class A { class I {\n @Override\n void b() { c(() -> OLD); }\n} }",
            "A.I.b [2, 3]",
        ),
        ("A.java", "class A {\n static { deny(OLD); }\n}", "A.static [2, 2]"),
        (
            "a.js",
            "(function () {\n A.prototype.b = function () {\n  c(() => OLD);\n };\n})();",
            "A.prototype.b [2, 4]",
        ),
        ("a.js", "get('/a', () => 1);\nget('/b', () => {\n send(OLD);\n});", "(anonymous) [2, 4]"),
        (
            "a.js",
            "// @flow\ntype O = {|\n  +a?: boolean,\n|};\nfunction b<T>(n: ?number): Array<T> | null {\n const c = ((n: any): T);\n if (OLD) {}\n}",
            "b [5, 8]",
        ),
        ("a.ts", "class A {\n @Guard(OLD)\n b(n: string): void {}\n}", "A.b [2, 3]"),
        ("a.tsx", "const B = (p: P) =>\n <a href={OLD} />;", "B [1, 2]"),
        ("a.php", "<?php\nclass A {\n function b() { return OLD; }\n}", "A.b [3, 3]"),
        (
            "a.py",
            "class A:\n    @cached\n    def b(self):\n        def c():\n            return OLD\n        return c\n",
            "A.b.c [4, 5]",
        ),
        ("a.py", "@route(OLD)\n# why\ndef b():\n    pass\n\n\nx = 1\n", "b [1, 4]"),
        (
            "a.rb",
            "module M\n class A\n  def self.b?\n   c { OLD }\n  end\n end\nend",
            "M.A.b? [3, 5]",
        ),
        ("a.rs", "impl<T> Read for A<T> {\n #[inline]\n fn b() { OLD }\n}", "A.b [2, 3]"),
        ("a.rs", "#[cfg(test)]\nmod tests {\n fn b() { OLD }\n}", "tests.b [3, 3] test"),
    ] {
        assert_eq!(
            changes(path, source, &source.replace("OLD", "NEW")),
            [format!("{expected} Code")],
            "{source}"
        );
    }
}

#[test]
fn white_space_and_comments_are_told_from_code() {
    let python = "def a(x):\n    if x:\n        b('c d')\n        e()\n";
    for (path, old, new, expected) in [
        ("a.c", "int a() { return b+c; }", "int a()  {\treturn b + c; }", "WhiteSpace"),
        ("a.c", "int a() { return b; /* c */ }", "int a() { return /* d */ b; }", "Comments"),
        ("a.c", "int a() { b(\"// c\"); }", "int a() { b(\"// d\"); }", "Code"),
        ("a.py", python, &python.replace("    ", "\t"), "WhiteSpace"),
        ("a.py", python, &python.replace('\n', "\r\n"), "WhiteSpace"),
        ("a.js", "function a() { return\n b }", "function a() { return b }", "Code"),
        ("a.py", python, &python.replace("c d", "c  d"), "Code"),
        ("a.py", python, &python.replace("        e", "    e"), "Code"),
        ("a.py", "def a():\n    'Old.'\n    b()\n", "def a():\n    'New.'\n    b()\n", "Comments"),
    ] {
        let found = changes(path, old, new);
        assert!(found.len() == 1 && found[0].ends_with(expected), "{new}: {found:?}");
    }
}

#[test]
fn overloads_and_renamed_functions_keep_their_partners() {
    let old = "class A {\n void b(int n) { c(n); }\n void b(String s) { d(s); }\n void e() { f(g, h, i, j); }\n void gone() { k(); }\n}";
    let new = "class A {\n void b(String s) { d(safe(s)); }\n void b(int n) { c(n); }\n void e2() { f(g, h, i, j); }\n int added(long m) { return m; }\n}";
    let expected = [
        "A.b [3, 3] > A.b [2, 2] Code",
        "A.e [4, 4] > A.e2 [4, 4] Code",
        "A.gone [5, 5] > - Code",
        "- > A.added [5, 5] Code",
    ];
    assert_eq!(changes("A.java", old, new), expected);
}

#[test]
fn a_renamed_copy_has_the_same_hash_and_a_hidden_function_is_noticed() {
    let both = |old: &str, new: &str| [parse_both("a.c", [old.into(), new.into()]).unwrap()];
    let files = both(
        "int walk(n) { return walk(n - 1) + walked; }",
        "int go(n) { return go(n - 1) + walked; }",
    );
    let [old, new] = changed_functions(&files)[0].sides.map(|it| it.unwrap().body_hash());
    assert!(old == new && !changes_unparsed(&files[0]));
    let broken = |n| format!("function a() {{ b({n} ]; }}").into_bytes();
    assert!(parse_both("a.js", [broken(1), broken(2)]).unwrap()[0].doubts() > 0);
    assert!(changes_unparsed(&both("BEGIN_ODD;\n{ use(1); }", "BEGIN_ODD;\n{ use(2); }")[0]));
}

#[test]
fn a_change_in_code_that_gets_no_row_is_noticed() {
    for (path, source, is_hidden) in [
        ("a.rs", "cfg_if! { fn a() { OLD } }", true),
        ("a.rs", "const A: u8 = OLD;", false),
        ("a.js", "component A(n: number) { return OLD; }", true),
        ("a.js", "class A { static { use(OLD); } }", true),
        ("a.ts", "@Module({ make: () => OLD })\nclass A {}", true),
        ("A.java", "class A { { use(OLD); } }", true),
        ("A.java", "class A { int b = OLD; }", false),
        ("a.cs", "class A { event E B { add { use(OLD); } } }", true),
        ("a.rb", "define_method(:a) do\n  OLD\nend\n", true),
        ("a.py", "a = lambda n: OLD\n", true),
        ("a.py", "a = OLD\n", false),
    ] {
        let sides = parse_both(path, [source.into(), source.replace("OLD", "NEW").into()]).unwrap();
        assert_eq!(changes_unparsed(&sides), is_hidden, "{source}");
    }
}

#[test]
fn deep_or_broken_source_is_no_trouble() {
    let deep = format!("{}OLD{}", "function a() {".repeat(20_000), "}".repeat(20_000));
    assert_eq!(changes("a.js", &deep, &deep.replace("OLD", "NEW")).len(), 1);
    let mut random = fastrand::Rng::with_seed(6);
    let pieces = [
        "def a",
        "fn b",
        "function",
        "class C",
        "int d",
        "(",
        ")",
        "{",
        "}",
        ":",
        "\n",
        "  ",
        "@e",
        "#[f]",
        "\"",
        "/*",
        "=>",
        "end",
        "<?php ",
        "é",
        ";",
        "template<>",
    ];
    for path in
        ["a.c", "a.cc", "a.cs", "a.go", "a.java", "a.js", "a.ts", "a.php", "a.py", "a.rb", "a.rs"]
            .repeat(20)
    {
        let sides = [(); 2]
            .map(|()| (0..40).flat_map(|_| pieces[random.usize(..pieces.len())].bytes()).collect());
        let files = [parse_both(path, sides).unwrap()];
        for it in changed_functions(&files).iter().flat_map(|it| it.sides).flatten() {
            let [first, last] = it.function.lines;
            let lines: Vec<_> = it.parsed.source.split_inclusive(|it| *it == b'\n').collect();
            assert_eq!(it.parsed.lines_around(&it.function.bytes), lines[first - 1..last].concat());
            assert_eq!(it.body_hash().len(), 32);
        }
    }
}

#[test]
fn a_plain_word_names_a_function_only_where_it_is_written_as_code() {
    for (text, name, expected) in [
        ("A call with a long path can overflow.", "Static.call", false),
        ("`Rack::Static#call` serves any file.", "Static.call", true),
        ("safe_join lets a device name through", "safe_join", true),
        ("The parse() of a header", "A::parse", true),
        ("Static#call serves any file.", "Files.call", false),
        ("in org.acme.Parser", "Parser.Parser", false),
        ("exif_read() overflows", "FUNCTION(exif_read)", true),
        ("in the decode function", "decode", true),
        ("in lib/url_parse.c", "url_parse", false),
        ("in url_parse.c", "url_parse", false),
        ("unsafe_join is", "safe_join", false),
        ("load", "Loader.load", true),
        ("`anonymous` users", "(anonymous)", false),
    ] {
        let mut mentions = Mentions::default();
        mentions.add(text);
        assert_eq!(mentions.has(name), expected, "{text}");
    }
}
