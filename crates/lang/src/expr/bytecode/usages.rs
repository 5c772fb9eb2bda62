//! Finds the fields and comparisons in compiled code, so that they can be checked against the data.

use crate::expr::{convert, line_within};
use minijinja::machinery::{Instruction, Instructions};

use crate::expr::scope::Scope;
use crate::expr::usage::{Kind, Operand, Usage};
use oraclebuild_core::error::Location;
use oraclebuild_core::table::Value;

pub(super) const TYPE_TESTS: [&str; 8] =
    ["defined", "undefined", "none", "mapping", "number", "string", "integer", "float"];

/// The operand that starts at `index`, and the index of the instruction after it. With `as_list`,
/// only a constant list matches, and the operand has the kind of its items.
pub(super) fn operand_at(
    code: &Instructions<'_>,
    index: u32,
    as_list: bool,
    scope: &dyn Scope,
) -> Option<(Operand, u32)> {
    // Binding leaves a jump over the instructions that it replaced.
    let mut next = match code.get(index + 1) {
        Some(Instruction::Jump(after)) if (index + 2..=index + 3).contains(after) => *after,
        _ => index + 1,
    };
    let read = match code.get(index)? {
        Instruction::Lookup(name) if !as_list => {
            scope.read_in(name.strip_prefix('#')?.parse().ok()?)?
        }
        Instruction::LoadConst(value) => {
            let value = convert::from_jinja(value).ok()?;
            let kind = Kind::of(value.items().first()?)?;
            let is_alike = value.items().iter().all(|it| Kind::of(it) == Some(kind));
            let fits = is_alike && as_list == matches!(value, Value::List(_));
            return fits.then_some((Operand::Constant(kind), next));
        }
        _ => return None,
    };
    let mut path = Vec::new();
    loop {
        let (name, length) = match (code.get(next), code.get(next + 1)) {
            (Some(Instruction::GetAttr(name)), _) => (*name, 1),
            (Some(Instruction::LoadConst(key)), Some(Instruction::GetItem))
                if let Some(name) = key.as_str() =>
            {
                (name, 2)
            }
            _ => return Some((Operand::Column(read, path), next)),
        };
        path.push(name.to_owned());
        next += length;
    }
}

/// Whether the operand that ends at `next` is passed to `or`, `default` or `coalesce`. Their other
/// arguments may come in between.
pub(super) fn feeds_fallback(code: &Instructions<'_>, next: u32) -> bool {
    use Instruction::*;
    let is_argument = |it: &&Instruction<'_>| {
        matches!(it, Lookup(_) | LoadConst(_) | GetAttr(_) | GetItem | Jump(_))
    };
    let mut after = (next..).map_while(|it| code.get(it));
    matches!(code.get(next), Some(JumpIfTrueOrPop(_)))
        || matches!(
            after.find(|it| !is_argument(it)),
            Some(ApplyFilter("default" | "d", ..) | CallFunction("coalesce", ..))
        )
}

/// Reports each usage in `code` to the scope. The code's names must already be bound.
pub fn report_usages(code: &Instructions<'_>, start: &Location, scope: &mut dyn Scope) {
    let length = (0..).take_while(|it| code.get(*it).is_some()).count() as u32;
    let operands: Vec<_> =
        (0..length).filter_map(|at| Some((at, operand_at(code, at, false, scope)?))).collect();
    // The operands that the code checks with a type test or with `'field' in ...`.
    let is_tested = |(at, (_, next)): &&(u32, (Operand, u32))| match code.get(*next) {
        Some(Instruction::PerformTest(name, ..)) => TYPE_TESTS.contains(name),
        Some(Instruction::In) => {
            matches!(at.checked_sub(1).and_then(|it| code.get(it)), Some(Instruction::LoadConst(_)))
        }
        _ => false,
    };
    let tested: Vec<&Operand> = operands.iter().filter(is_tested).map(|it| &it.1.0).collect();
    let mut usages = Vec::new();
    for (index, (value, next)) in operands.iter().cloned() {
        let is_guarded = tested.iter().any(|it| it.leads_to(&value));
        let has_fallback = is_guarded || feeds_fallback(code, next);
        let is_optional = matches!(
            code.get(next),
            Some(
                Instruction::ApplyFilter("default" | "d", ..)
                    | Instruction::PerformTest("defined" | "undefined" | "none", ..)
            )
        ) || matches!(
            code.get(next + 1),
            Some(Instruction::ApplyFilter("default" | "d", Some(2), _))
        );
        let equated = [false, true].into_iter().find_map(|as_list| {
            let (other, end) = operand_at(code, next, as_list, scope)?;
            let compares = match code.get(end)? {
                Instruction::Eq | Instruction::Ne => !as_list,
                Instruction::In => as_list,
                _ => false,
            };
            compares.then_some(other)
        });
        let at = line_within(start, code.get_line(index).unwrap_or(1));
        let equated =
            equated.filter(|_| !tested.iter().any(|it| it.leads_to(&value) && value.leads_to(it)));
        let usage = Usage { value, equated, at, has_fallback };
        let has_column = usage.operands().any(|it| matches!(it, Operand::Column(..)));
        let is_nested = matches!(&usage.value, Operand::Column(_, path) if !path.is_empty());
        if has_column && usage.equated.is_some() || is_nested && !is_optional {
            usages.push(usage);
        }
    }
    // Code that compares a column with both a string and a number expects either, so skip it.
    let compared = |it: &Usage| match it.equated {
        Some(Operand::Constant(kind)) => Some((it.value.to_string(), kind)),
        _ => None,
    };
    let pairs: Vec<_> = usages.iter().filter_map(compared).collect();
    let is_ready = |(value, kind)| pairs.iter().any(|it| it.0 == value && it.1 != kind);
    usages
        .into_iter()
        .filter(|it| !compared(it).is_some_and(is_ready))
        .for_each(|it| scope.note_usage(it));
}
