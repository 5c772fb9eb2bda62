//! Refuses unknown filters, tests and functions, and bad patterns, when a pipeline is loaded.

use crate::expr::line_within;
use minijinja::machinery::{Instruction, Instructions};

use crate::bad_regex;
use crate::expr::builtins::{FILTERS, FUNCTIONS, TESTS, as_meant, environment};
use oraclebuild_core::error::{Location, Result};

/// Reports unknown calls and invalid regex literals before any row is evaluated.
pub fn check_calls(code: &Instructions<'_>, start: &Location) -> Result<()> {
    let exists = |kind: &str, name: &str| {
        environment().empty_state().perform_test(kind, &[name.into()]).unwrap_or(false)
    };
    for (index, instruction) in (0..).map_while(|index| Some((index, code.get(index)?))) {
        let at = line_within(start, code.get_line(index).unwrap_or(1));
        let unknown = |kind: &str, name: &str, known: &str| {
            Err(at
                .error(format!("there is no {kind} `{name}`"))
                .suggest(name, known.split_whitespace()))
        };
        let pattern_is_back = match *instruction {
            Instruction::ApplyFilter(name, ..) if !exists("filter", name) => {
                return unknown("filter", name, FILTERS);
            }
            Instruction::PerformTest(name, ..) if !exists("test", name) => {
                return unknown("test", name, TESTS);
            }
            Instruction::CallFunction(name, _) if !FUNCTIONS.split(' ').any(|it| it == name) => {
                return unknown("function", name, FUNCTIONS);
            }
            Instruction::CallMethod(name, _) if !matches!(name, "cycle" | "changed") => {
                return Err(at.error(format!("values have no method `{name}`")).hint(
                    "use a filter or a test, as in `x | lower` or `x is startingwith('a')`",
                ));
            }
            Instruction::PerformTest("matching", ..)
            | Instruction::ApplyFilter("regex_findall", ..) => 1,
            Instruction::ApplyFilter("regex_replace", ..) => 2,
            _ => continue,
        };
        // The pattern's position is known only if it and every later argument are literals.
        let literal = |back: u32| match code.get(index.checked_sub(back)?) {
            Some(Instruction::LoadConst(value)) => value.as_str(),
            _ => None,
        };
        if let (Some(pattern), Some(_)) = (literal(pattern_is_back), literal(1)) {
            regex_syntax::parse(&as_meant(pattern))
                .map_err(|cause| at.error(bad_regex(pattern, &cause)))?;
        }
    }
    Ok(())
}
