//! Recognises errors, failed assertions and skipped tests in the output of common test runners.

use std::sync::LazyLock;

use regex::Regex;

use crate::pattern::pattern;

/// Matches the text before a reported error's name. Test runners also print source code, so the
/// name counts only at the start of a line, after a pytest, TAP or Ruby prefix, or after a test's
/// name.
const REPORTED: &str = r#"(?:^[ \t]*(?:E +|not ok \d+ |Uncaught |(?:Unhandled exception\.|Caused by:) )?|^FAILED .* - |"message": ?")(?:\w+[.:]+)*"#;
const BROKEN_ERRORS: &str = r"(?:Import|ModuleNotFound|Name|Attribute|Syntax|Indentation|NotImplemented|Load|NoMethod|Reference|NoClassDefFound|NoSuchMethod|MissingMethod)(?:Error|Exception)(?::.*|$)|TypeError: .*(?:unexpected keyword|positional argument|not callable|not a function|not a constructor)";
const BROKEN_TEXTS: &str = r"Cannot find (?:module|package) \S+|does not provide an export|\S+ is not a (?:function|constructor)|has no attribute '\w+'|cannot load such file -- \S+|undefined (?:local variable or )?method \S+|uninitialized constant \S+|wrong number of arguments|unknown keywords?: \S+|fixture '\w+' not found|No module named \S+|errors? during collection|\[(?:build|setup) failed\]|error (?:CS|TS)\d+|error\[E\d+\]|COMPILATION ERROR|cannot find symbol|undefined reference to|Call to undefined|^(?:bwrap|prlimit|setpriv|unshare|witness): .*";
const MEMORY_ERRORS: &str = r"(?:Memory|NoMemory|OutOfMemory)(?:Error|Exception)\b";
const MEMORY_TEXTS: &str = r"heap out of memory|process out of memory|failed to allocate memory|Cannot allocate memory|Array buffer allocation failed|std::bad_alloc|memory allocation of \d+ bytes failed|runtime: out of memory";
const PROCESS_TEXTS: &str = r"Cannot fork|fork: (?:retry: )?Resource|can't start new thread|can't create Thread|^BlockingIOError: \[Errno 11\]|spawn(?:Sync)? \S+ EAGAIN|failed to create new OS thread";
const ASSERTION_ERRORS: &str = r"Assertion(?:Failed)?(?:Error|Exception)\b";
const ASSERTION_TEXTS: &str = r"^(?:E +|FAILED .* - )(?:assert |Failed: )|^ *(?:\d+\) )?Failure(?:/Error)?:|^ *operator: (?:\w*[eE]qual|ok|notOk|throws|doesNotThrow|match|fail)$|ERR_ASSERTION|^ *--- FAIL: |^ *expect\(received\)|Assert\.\w+\(\) Failure|Failed asserting that|assertion (?:`.*` )?failed";
const SKIP_COUNTS: &str =
    r"(?:skipped=|^(?:#|ℹ) skip(?:ped)? +)(\d+)|\b(\d+) (?:skipped|skips|pending)\b|# SKIP\b";

fn reported(errors: &str, texts: &str) -> Regex {
    pattern(&format!("{REPORTED}(?<error>{errors})|{texts}")).expect("a valid pattern")
}

static BROKEN: LazyLock<Regex> = LazyLock::new(|| reported(BROKEN_ERRORS, BROKEN_TEXTS));
pub static MEMORY: LazyLock<Regex> = LazyLock::new(|| reported(MEMORY_ERRORS, MEMORY_TEXTS));
pub static PROCESSES: LazyLock<Regex> =
    LazyLock::new(|| pattern(PROCESS_TEXTS).expect("a valid pattern"));
pub static ASSERTION: LazyLock<Regex> =
    LazyLock::new(|| reported(ASSERTION_ERRORS, ASSERTION_TEXTS));

static SKIPS: LazyLock<Regex> = LazyLock::new(|| pattern(SKIP_COUNTS).expect("a valid pattern"));

pub fn skipped_tests(output: &str) -> usize {
    let count = |it: regex::Captures<'_>| it.get(1).or(it.get(2))?.as_str().parse().ok();
    SKIPS.captures_iter(output).map(|it| count(it).unwrap_or(1)).fold(0, usize::saturating_add)
}

/// The reported errors that show that the code could not be built, loaded or called.
pub fn breakages(output: &str) -> impl Iterator<Item = &str> {
    BROKEN.captures_iter(output).map(|it| it.name("error").unwrap_or(it.get_match()).as_str())
}

/// Whether a test runner found no test, although it may have exited with success.
pub fn ran_no_test(output: &str) -> bool {
    static SAID: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let none = r"^(?:Ran 0 tests|0 runs, 0 assertions|0 examples,|(?:#|ℹ) tests 0$| +0 passing|running 0 tests|testing: warning: no tests|\? +\t.*\[no test files\]|\t\S+\t\tcoverage: )|\[no tests to run\]";
        // Go and Cargo report on each package apart.
        let some = r"^(?:running [1-9]|--- PASS|ok +\t)";
        // Go says "ok" of a package in which it ran no test, too, and passes the parents of a
        // subtest that it did not find.
        let empty_pass = r"^(?:(?:=== RUN| *--- PASS).*\n)*testing: warning: no tests.*\nPASS\n(?:coverage: .*\n)?ok .*|^ok .*\[no tests to run\]";
        [none, some, empty_pass].map(|it| pattern(it).expect("a valid pattern"))
    });
    let [none, some, empty_pass] = &*SAID;
    none.is_match(output) && !some.is_match(&empty_pass.replace_all(output, ""))
}

#[cfg(test)]
mod tests {
    use super::ran_no_test;

    #[test]
    fn a_run_with_no_test_is_told_from_one_in_which_some_package_has_none() {
        let (go, cargo) = ("ok  \ta\t0.1s [no tests to run]\n", "running 0 tests\n");
        assert!([go, cargo, "Ran 0 tests in 0.0s\n\nOK"].into_iter().all(ran_no_test));
        let warned = "testing: warning: no tests to run\nPASS\n";
        assert!([warned, "\ta\t\tcoverage: 0.0% of statements\n"].into_iter().all(ran_no_test));
        let parent = format!(
            "=== RUN   TestF\n--- PASS: TestF (0.00s)\n    --- PASS: TestF/a\n{warned}{go}"
        );
        for empty in [&format!("{warned}ok  \ta\t0.008s\n"), &parent, "?   \ta\t[no test files]\n"]
        {
            assert!(ran_no_test(empty), "{empty}");
            for passed in ["0.2s", "(cached)", "0.2s\tcoverage: 50.0% of statements in ./..."] {
                assert!(!ran_no_test(&format!("{empty}ok  \tb\t{passed}\n")), "{empty}{passed}");
            }
        }
        assert!(!ran_no_test(&format!("{go}ok  \tb\t0.2s\n")));
        assert!(!ran_no_test(&format!("running 3 tests\n{cargo}")));
    }
}
