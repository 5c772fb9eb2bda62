//! Whether a witness discriminates: it must fail on the vulnerable side for the expected reason,
//! and pass on the fixed side, each time.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use regex::Regex;

use super::Trial;
use super::output::{ASSERTION, MEMORY, PROCESSES, breakages, ran_no_test, skipped_tests};
use super::sandbox::Sandbox;
use super::stage::Stage;
use super::watch::{End, Ran};
use oraclebuild_core::error::{Result, excerpt};

/// What counts as the vulnerable side's failure.
#[derive(Default)]
pub struct Expectation {
    /// The pattern that the output must match. If it is `None`, any failed assertion or a match of
    /// the family's `failure` pattern counts.
    pub declared: Option<Regex>,
    pub of_family: Option<Regex>,
    pub is_limit_expected: bool,
}

#[derive(Debug, PartialEq)]
enum Seen {
    Passed,
    /// It passed, but took over half of the time limit, so it could time out under load.
    PassedLate,
    /// It passed, but may have skipped the very test that failed on the other side.
    PassedFewer,
    FailedAsExpected,
    Limit(&'static str),
    /// The test could not be built or loaded, or called something that does not exist.
    Broken(String),
    FailedOtherwise,
}

impl Seen {
    fn name(&self) -> &'static str {
        match self {
            Self::Passed | Self::PassedLate | Self::PassedFewer => "passed",
            Self::FailedAsExpected => "expected-failure",
            Self::Limit(name) => name,
            Self::Broken(_) => "broken",
            Self::FailedOtherwise => "other-failure",
        }
    }
}

impl Expectation {
    fn read_both(&self, [vulnerable, fixed]: &[Ran; 2], time: Duration) -> [Seen; 2] {
        // An error text that the passing run also prints, such as a test's name or a warning, is
        // not the cause of the other side's failure.
        let has_passed = matches!(fixed.end, End::Exited(0));
        let harmless = breakages(&fixed.output).filter(|_| has_passed).collect();
        let skips_more = skipped_tests(&fixed.output) > skipped_tests(&vulnerable.output);
        match [vulnerable, fixed].map(|it| self.read(it, time, &harmless)) {
            [Seen::FailedAsExpected, _] if has_passed && skips_more => {
                [Seen::FailedAsExpected, Seen::PassedFewer]
            }
            [Seen::Passed, Seen::Passed] if ran_no_test(&fixed.output) => {
                [Seen::Passed, Seen::Broken("no test ran".into())]
            }
            seen => seen,
        }
    }

    fn read(&self, ran: &Ran, time: Duration, harmless: &HashSet<&str>) -> Seen {
        let Ran { end, output, elapsed } = ran;
        let broken = breakages(output).find(|it| !harmless.contains(it));
        let is_expected = || match &self.declared {
            Some(declared) => declared.is_match(output),
            None => self.of_family.iter().chain([&*ASSERTION]).any(|it| it.is_match(output)),
        };
        match (end, broken) {
            (End::Exited(0), _) if *elapsed > time / 2 => Seen::PassedLate,
            (End::Exited(0), _) => Seen::Passed,
            (_, Some(text)) => Seen::Broken(excerpt(text, 120)),
            (End::NotStarted | End::Exited(125..=127), _) => {
                Seen::Broken("the command did not start".into())
            }
            (End::OutOfTime, _) => Seen::Limit("time-limit"),
            (End::OutOfMemory, _) => Seen::Limit("memory-limit"),
            _ if self.declared.is_some() && is_expected() => Seen::FailedAsExpected,
            _ if MEMORY.is_match(output) => Seen::Limit("memory-limit"),
            _ if PROCESSES.is_match(output) => Seen::Limit("process-limit"),
            _ if is_expected() => Seen::FailedAsExpected,
            _ => Seen::FailedOtherwise,
        }
    }

    fn judge(&self, vulnerable: &Seen, fixed: &Seen) -> (&'static str, String) {
        let inconclusive = |reason: &str| (INCONCLUSIVE, reason.to_owned());
        match (vulnerable, fixed) {
            (_, Seen::Broken(text)) => inconclusive(&format!("the fixed side is broken: {text}")),
            (Seen::Broken(text), _) => {
                inconclusive(&format!("the vulnerable side is broken: {text}"))
            }
            (_, Seen::Limit(name)) => inconclusive(&format!("the fixed side hits the {name}")),
            (_, Seen::FailedAsExpected | Seen::FailedOtherwise) => {
                inconclusive("the fixed side fails")
            }
            (_, Seen::PassedFewer) => inconclusive("the fixed side skips more tests"),
            (Seen::Passed | Seen::PassedLate | Seen::PassedFewer, _) => {
                ("passes-on-both", "it passes on both sides".into())
            }
            (Seen::FailedOtherwise, _) => {
                inconclusive("the vulnerable side fails, but not for the expected reason")
            }
            (Seen::FailedAsExpected, _) => {
                (DISCRIMINATES, "only the vulnerable side fails, as expected".into())
            }
            (Seen::Limit(name), _) if !self.is_limit_expected => inconclusive(&format!(
                "the vulnerable side hits the {name}, which the fix's `family` does not expect"
            )),
            (Seen::Limit("time-limit"), Seen::PassedLate) => inconclusive(
                "the vulnerable side runs out of time, but the fixed side needs over half of it",
            ),
            (Seen::Limit(name), _) => {
                (DISCRIMINATES, format!("only the vulnerable side hits the {name}"))
            }
        }
    }
}

const DISCRIMINATES: &str = "discriminates";
const INCONCLUSIVE: &str = "inconclusive";

#[derive(Clone)]
pub struct Testimony {
    /// discriminates, passes-on-both, inconclusive or not-run.
    pub verdict: &'static str,
    pub reason: String,
    /// How each run of each side ended.
    pub runs: [Vec<&'static str>; 2],
    /// The output of each side's last run. It contains times and addresses, so it is kept out of
    /// rows.
    pub log: String,
}

impl Testimony {
    pub fn not_run(reason: impl Into<String>) -> Self {
        Self {
            verdict: "not-run",
            reason: reason.into(),
            runs: Default::default(),
            log: String::new(),
        }
    }

    pub fn is_inconclusive(&self) -> bool {
        self.verdict == INCONCLUSIVE
    }
}

/// Runs the trial on `sides` (vulnerable, then fixed) up to `repeats` times, and stops at the first
/// round that does not discriminate.
pub fn testify(
    sandbox: &Sandbox,
    sides: &[Stage; 2],
    trial: &Trial,
    expected: &Expectation,
) -> Result<Testimony> {
    // Run one witness at a time, since competing for the CPU could cause timeouts.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut testimony = Testimony::not_run("no run was asked for");
    for round in 0..trial.limits.repeats {
        let ran = [sandbox.run(&sides[0], trial)?, sandbox.run(&sides[1], trial)?];
        let seen = expected.read_both(&ran, Duration::from_secs(trial.limits.seconds));
        testimony.runs.iter_mut().zip(&seen).for_each(|(runs, it)| runs.push(it.name()));
        testimony.log =
            format!("== vulnerable side\n{}\n== fixed side\n{}", ran[0].output, ran[1].output);
        (testimony.verdict, testimony.reason) = expected.judge(&seen[0], &seen[1]);
        if testimony.verdict != DISCRIMINATES {
            if round > 0 {
                testimony.verdict = INCONCLUSIVE;
                testimony.reason =
                    format!("it differs between runs; in the last, {}", testimony.reason);
            }
            break;
        }
    }
    Ok(testimony)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{End, Expectation, Ran, Seen};
    use crate::pattern::pattern;

    fn both(expected: &Expectation, failing: &str, passing: &str) -> [Seen; 2] {
        let ran = [(1, failing), (0, passing)].map(|(status, output)| Ran {
            end: End::Exited(status),
            output: output.into(),
            elapsed: Duration::ZERO,
        });
        expected.read_both(&ran, Duration::from_secs(10))
    }

    fn seen(expected: &Expectation, output: &str) -> &'static str {
        both(expected, output, "")[0].name()
    }

    #[test]
    fn the_passing_side_shows_what_is_harmless_and_what_was_skipped() {
        let (usual, named) = (Expectation::default(), "ok 1 throws if it is not a function");
        for (failing, passing, verdict) in [
            (named, named, "discriminates"),
            (named, "", "inconclusive"),
            ("FAILED (failures=1)", "OK (skipped=1)", "inconclusive"),
            ("1 failed, 2 skipped", "3 skipped", "inconclusive"),
            ("1 failed, 2 skipped", "1 passed, 2 skipped", "discriminates"),
            ("1 failures, 0 skips", "0 failures, 1 skips", "inconclusive"),
            ("# skipped 0", "# skipped 1", "inconclusive"),
            ("not ok 1", "ok 1 # SKIP", "inconclusive"),
        ] {
            let [vulnerable, fixed] = both(&usual, &format!("AssertionError\n{failing}"), passing);
            assert_eq!(usual.judge(&vulnerable, &fixed).0, verdict, "{failing} | {passing}");
        }
    }

    #[test]
    fn a_failure_is_read_from_what_is_reported_and_not_from_quoted_source() {
        for (output, name) in [
            (
                "    except ImportError:\nE       Failed: DID NOT RAISE <class 'A'>",
                "expected-failure",
            ),
            ("FAIL: test_a\nAssertionError: 1 != 2", "expected-failure"),
            ("  1) Failure:\nA#test_b [a.rb:3]:", "expected-failure"),
            ("not ok 3 same\n  ---\n    operator: deepEqual\n", "expected-failure"),
            ("AssertionError: 1 != 2\nE   AttributeError: no attribute 'limit'", "broken"),
            ("E   TypeError: f() got an unexpected keyword argument 'limit'", "broken"),
            ("TypeError: utils.isSafe is not a function", "broken"),
            ("a.rb:1:in `require': cannot load such file -- b (LoadError)", "broken"),
            ("--- FAIL: TestA\nFAIL\tpkg [build failed]", "broken"),
            ("AssertionError: Got unwanted exception: a.b is not a function", "broken"),
            (
                "AssertionError: \"big\" does not match \"module 'a' has no attribute 'b'\"",
                "broken",
            ),
            ("not ok 1 too deep\n    operator: fail", "expected-failure"),
            ("FAILED t.py::test_a - Failed: DID NOT RAISE", "expected-failure"),
            ("Traceback\nMemoryError", "memory-limit"),
            ("    raise MemoryError\n    assert a\nKeyError: 'a'", "other-failure"),
        ] {
            assert_eq!(seen(&Expectation::default(), output), name, "{output}");
        }
        let declared =
            Expectation { declared: pattern("^KeyError").ok(), ..Expectation::default() };
        assert_eq!(seen(&declared, "a\nKeyError: 1"), "expected-failure");
        assert_eq!(seen(&declared, "AssertionError"), "other-failure");
        assert_eq!(seen(&declared, "MemoryError\nKeyError: 1"), "expected-failure");
        assert_eq!(seen(&declared, "KeyError: 1\nNameError: name 'f'"), "broken");
    }

    #[test]
    fn a_limit_counts_only_in_its_families_and_on_the_vulnerable_side_alone() {
        let (budget, time) = (
            Expectation { is_limit_expected: true, ..Expectation::default() },
            Seen::Limit("time-limit"),
        );
        assert_eq!(budget.judge(&time, &Seen::Passed).0, "discriminates");
        assert_eq!(budget.judge(&time, &Seen::PassedLate).0, "inconclusive");
        assert_eq!(budget.judge(&time, &time).0, "inconclusive");
        assert_eq!(Expectation::default().judge(&time, &Seen::Passed).0, "inconclusive");
    }
}
