use super::*;

/// The name and text of each function.
fn functions(source: &str, is_cpp: bool) -> Vec<(String, &str)> {
    let name = |it: &Definition| {
        it.path.iter().map(|it| &source[it.clone()]).collect::<Vec<_>>().join(".")
    };
    let found = outline(source.as_bytes(), is_cpp).definitions;
    found.iter().map(|it| (name(it), &source[it.bytes.clone()])).collect()
}

const BODY: &str = "\n{\n\tif (n > '}') { return \"{\"; } /* } */\n}";

#[test]
fn each_head_gives_its_name_and_all_of_its_lines_after_whatever_stands_above() {
    let in_both = [
        ("static LIKE(2, 3) int take(int n, const char *format, ...)", "take"),
        ("static int LIKE(2, 3)\ntake(int n)", "take"),
        ("LIKE(2, 3)\nstatic int take(int n)", "take"),
        ("char * __attribute__((malloc)) take(int n) __acquires(a->lock)", "take"),
        ("API char * CALL __take(void) __releases(lock)", "__take"),
        ("STACK_OF(X509) *take(void)", "take"),
        ("struct item *take(struct item *it)", "take"),
        ("static enum kind take(n)\n\tint n;", "take"),
        ("char **\ntake(name, n, each)\n\tchar *name;\n\tint n, (*each)();", "take"),
        ("take(n)", "take"),
        ("CK_OBJECT_HANDLE\ntake(int n)", "take"),
        ("int (take) (int n)", "take"),
        ("u32 (CALL take)(int n)", "take"),
        ("void (*take(int n, void (*f)(int)))(int)", "take"),
        ("int take OF((int n))", "take"),
        ("int PREFIX(take)(int n)", "PREFIX(take)"),
        ("BOOL\nMD5(int n)", "MD5"),
        ("static BOOL\n/* Why. */\ntake(int n)", "take"),
        ("API FUNCTION(take)", "FUNCTION(take)"),
        ("static DEFINE(void *, take, (int n), ALLOCATED)", "take"),
        ("static METHOD(Phar, take)", "METHOD(Phar, take)"),
        (
            "CALL3(take, int, n, char __user *, buffer)",
            "CALL3(take, int, n, char __user *, buffer)",
        ),
        ("int take(int n\n#ifdef A\n, int m)\n#else\n)\n#endif", "take"),
        ("int take(int n)\n#if A\n REQUIRES(m)\n#endif", "take"),
    ];
    let in_cpp = [
        (
            "template <class T = A<int>, int N = 3>\nB<T> C<T>::take(T n) const noexcept(N) LOCKS(m)",
            "C<T>::take",
        ),
        ("A::A(int n) : a{n}, b(n), c::d<int>{1}", "A::A"),
        ("A::~A()", "A::~A"),
        ("[[nodiscard]] auto take(int n = 1) -> decltype(f(n))", "take"),
        ("A::operator bool() const", "A::operator bool"),
        ("bool operator<(A a, B b)", "operator<"),
        ("int A::operator()(int n)", "A::operator()"),
        ("A &operator=(A &&other) &", "operator="),
        ("std::function<void(int)> take()", "take"),
        ("auto take = [](int n)", "take"),
        ("template <int N, if_t<N >= 4, int> = 0>\nint take(int n)", "take"),
        ("template <class T> T take(T n) requires requires { n.x; }", "take"),
        ("auto take(int n) -> struct A *", "take"),
        ("std::string ::a::take(int n)", "a::take"),
    ];
    let above = [
        "",
        "LIST(a)\n\n",
        "END_TEST\n",
        "Q_OBJECT\nQ_PROPERTY(int a)\n",
        "LIST(a)\nLIST(b)\n",
        "PUSH\nIGNORE(\"x\")\n// why\n",
        "#if 0\nint old(int n) { don't\n#endif\n",
        "int a[] = {1, 2};\n",
        "extern \"C\" {\n",
    ];
    for (heads, is_cpp) in [(&in_both[..], false), (&in_both, true), (&in_cpp, true)] {
        for ((head, name), above) in heads.iter().flat_map(|it| above.map(|above| (it, above))) {
            let source =
                format!("int first(void) {{}}\n{above}{head}{BODY}\nint last(void) {{}}\n");
            let expected = [
                ("first".into(), "int first(void) {}"),
                ((*name).into(), &*format!("{head}{BODY}")),
                ("last".into(), "int last(void) {}"),
            ];
            assert_eq!(functions(&source, is_cpp), expected, "{source}");
        }
    }
}

#[test]
fn classes_name_their_methods_among_macros() {
    for (source, names) in [
        ("namespace {\nvoid a(int m,\n       int n) {\n}\n}\n}", "a"),
        ("struct A { int n GUARDED_BY(m){0}; };\nalias(a, b)\nvoid c() {}", "c"),
        ("USE\n\nclass Pool { Q_OBJECT\npublic slots: int a() {} };", "Pool.a"),
        (
            "namespace a::b VISIBLE(x) { class API(1) URL final : B<f(1)> { URL() {} }; }",
            "a::b.URL.URL",
        ),
        ("struct __attribute__((packed)) S { int n{1}; enum E { F }; void a() {} } s;", "S.a"),
        (
            "TEST(A, b) { struct L : M { void c() {} }; struct stat s = {0}; }",
            "TEST(A, b) TEST(A, b).L.c",
        ),
        (
            "void a() try { auto s = R\"x(})\")x\"; } catch (E e) {} catch (...) {} int b() { return 1'0; }",
            "a b",
        ),
    ] {
        let found: Vec<String> = functions(source, true).into_iter().map(|it| it.0).collect();
        assert_eq!(found.join(" "), names, "{source}");
    }
}

#[test]
fn a_block_that_is_opened_or_closed_twice_does_not_reach_the_next_function() {
    for twice in [" if (a) {\n", " }\n"] {
        let odd = format!("int a()\n{{\n#if A\n{twice}#endif\n if (b) {{\n }}\n}}");
        let source = format!("{odd}\nint b()\n{{\n}}\n");
        assert_eq!(functions(&source, false), [("a".into(), &*odd), ("b".into(), "int b()\n{\n}")]);
        let doubts: Vec<bool> =
            outline(source.as_bytes(), false).definitions.iter().map(|it| it.is_doubtful).collect();
        assert_eq!(doubts, [true, false]);
    }
}

#[test]
fn two_odd_braces_that_balance_cast_doubt_on_all_between_them() {
    let source =
        b"int a()\n{\n#if A\n {\n#endif\n}\n\nint b()\n{\n#if A\n }\n#endif\n}\n\nint c()\n{\n}\n";
    let doubts: Vec<bool> =
        outline(source, false).definitions.iter().map(|it| it.is_doubtful).collect();
    assert_eq!(doubts, [true, false]);
}

#[test]
fn code_in_which_no_function_was_made_out_is_unparsed() {
    for (source, is_unparsed) in [
        ("BEGIN(a)\n use(HERE);\n return 0;\nEND\n\nint b() {}", true),
        ("define(a, return HERE;)\n\nint b() {}", true),
        ("int a(int n) BEGIN use(HERE > 1); END", true),
        ("GETTER(a, HERE)\n\nint b() {}", true),
        ("#define GETTER(a) int a() { return HERE; }\n", true),
        ("#if 0\nint a() { HERE; }\n#endif\n", true),
        ("#define LIMIT HERE\nint a[] = {HERE}; int b(int HERE);", false),
    ] {
        let unparsed = outline(source.as_bytes(), false).unparsed;
        assert_eq!(
            unparsed.iter().any(|it| source[it.clone()].contains("HERE")),
            is_unparsed,
            "{source}"
        );
    }
}

#[test]
fn any_run_of_tokens_gives_functions_that_nest() {
    let pieces = "a|B|(|)|{|}|[|]|<|>|;|:|::|,|=|~|\n|\n\n| |operator|class|namespace|catch|template|\"|'|R\"|\\|/*|\n#if a\n|\n#if 0\n|\n#else\n|\n#endif\n|int f()";
    let (pieces, mut random): (Vec<&str>, _) =
        (pieces.split('|').collect(), fastrand::Rng::with_seed(15));
    for round in 0..20_000 {
        let source: String = (0..random.usize(..30))
            .flat_map(|_| [pieces[random.usize(..pieces.len())], " "])
            .collect();
        let found = outline(source.as_bytes(), round % 2 == 0).definitions;
        for it in &found {
            let outer = it.outer.map_or(0..source.len(), |at| found[at].bytes.clone());
            let name = it.path.last().unwrap();
            let bounds = [
                outer.start,
                it.bytes.start,
                name.start,
                name.end,
                it.body_start,
                it.bytes.end,
                outer.end,
            ];
            assert!(bounds.is_sorted(), "{source:?}");
        }
    }
}
