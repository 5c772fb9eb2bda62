//! Compiles and runs expressions. Only this module uses minijinja's unstable compiler and bytecode
//! API.
//!
//! The stable API has hooks for filters, tests and printing, but none for operators. It cannot make
//! `null + 1` or `null < 1` give null, or bind `node.column` to a slot at load time. So minijinja's
//! version is pinned, and the tests below fail when it changes.

mod calls;
mod names;
mod nulls;
mod usages;
pub mod words;

use std::collections::BTreeMap;

use minijinja::machinery::{self, CodeGenerator, Instruction, Instructions};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Object;
use minijinja::{AutoEscape, Value as Jinja};

use super::scope::Scope;
use super::{builtins, convert, describe, line_within};
use oraclebuild_core::error::{Error, Location, Result, excerpt};
use oraclebuild_core::table::Value;

/// Prevents a stack overflow: minijinja's compiler recurses on each operator in a chain.
const MAX_TAG_TOKENS: usize = 1000;

pub struct Code {
    instructions: Instructions<'static>,
    /// Each slot that the code reads, with the variable name under which the instructions look it
    /// up.
    slots: Vec<(&'static str, usize)>,
    pub is_template: bool,
    /// The column's slot, if the code is a bare column reference.
    pub only_slot: Option<usize>,
}

pub fn is_expression(source: &str) -> bool {
    machinery::parse_expr(source).is_ok()
}

fn generate(
    source: &'static str,
    is_template: bool,
) -> Result<Instructions<'static>, minijinja::Error> {
    let mut generator = CodeGenerator::new("", source);
    match is_template {
        true => generator.compile_stmt(&machinery::parse(source, "", SyntaxConfig::default())?),
        false => generator.compile_expr(&machinery::parse_expr(source)?),
    }
    Ok(generator.finish().0)
}

impl Code {
    /// `shown` is the source as messages quote it.
    pub fn compile(
        source: &str,
        is_template: bool,
        shown: &str,
        at: &Location,
        scope: &mut dyn Scope,
    ) -> Result<Self> {
        refuse_huge(source, is_template, at)?;
        // The instructions borrow the source. Leaking it is fine, since a pipeline lives as long as
        // the process.
        let mut instructions =
            generate(String::leak(source.into()), is_template).map_err(|cause| {
                let at = line_within(at, cause.line().unwrap_or(1));
                at.error(format!("cannot read `{}`: {}", excerpt(shown, 60), describe(&cause)))
            })?;
        calls::check_calls(&instructions, at)?;
        let slots = names::bind_names(&mut instructions, at, scope)?;
        usages::report_usages(&instructions, at, scope);
        // Binding turns `node.column` into one lookup and a jump over the old instructions.
        let end = if let Some(Instruction::Jump(end)) = instructions.get(1) { *end } else { 1 };
        let only_slot = match (&slots[..], instructions.get(0), instructions.get(end)) {
            ([(_, slot)], Some(Instruction::Lookup(_)), None) => Some(*slot),
            _ => None,
        };
        nulls::propagate(&mut instructions);
        Ok(Self { instructions, slots, is_template, only_slot })
    }

    pub fn slots(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().map(|it| it.1)
    }

    pub fn run(&self, row: &[Value]) -> Result<Value, minijinja::Error> {
        let bound = self.slots.iter().map(|(name, slot)| (*name, convert::to_jinja(&row[*slot])));
        let (root, blocks) = (Jinja::from_object(Bound(bound.collect())), BTreeMap::new());
        let mut rendered = String::new();
        let mut out = machinery::make_string_output(&mut rendered);
        let (value, _) = machinery::eval(
            builtins::environment(),
            &self.instructions,
            root,
            &blocks,
            &mut out,
            AutoEscape::None,
        )?;
        if self.is_template {
            Ok(rendered.into())
        } else {
            convert::from_jinja(&value.unwrap_or_default())
        }
    }
}

#[derive(Debug)]
struct Bound(Vec<(&'static str, Jinja)>);

impl Object for Bound {
    fn get_value_by_str(self: &std::sync::Arc<Self>, name: &str) -> Option<Jinja> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone())
    }
}

fn refuse_huge(source: &str, is_template: bool, at: &Location) -> Result<(), Error> {
    let mut in_tag = 0;
    for (token, _) in
        machinery::tokenize(source, !is_template, SyntaxConfig::default()).map_while(Result::ok)
    {
        let ends = matches!(token, machinery::Token::VariableEnd | machinery::Token::BlockEnd);
        in_tag = if ends { 0 } else { in_tag + 1 };
        if in_tag > MAX_TAG_TOKENS {
            return Err(at
                .error(format!("an expression has more than {MAX_TAG_TOKENS} parts"))
                .hint("split it, or move a long list into a param"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When upgrading minijinja, compare its `Instruction` enum with `nulls::guard_of`, and add a
    /// guard for each new operator.
    #[test]
    fn the_bytecode_was_reviewed_for_this_version_of_minijinja() {
        let lock = include_str!("../../../../../Cargo.lock");
        let version = lock.split("name = \"minijinja\"\n").nth(1).and_then(|it| it.lines().next());
        assert_eq!(version, Some("version = \"3.1.0\""));
    }

    #[test]
    fn the_compiler_emits_the_instructions_that_are_patched() {
        for (source, expected) in [
            ("a.b", "Lookup GetAttr"),
            ("a['b']", "Lookup LoadConst GetItem"),
            (
                "-a + b * c - d / e // f % g ** h",
                "Lookup Neg Lookup Lookup Mul Add Lookup Lookup Div Lookup IntDiv Lookup Lookup Pow Rem Sub",
            ),
            (
                "[a < b, a <= b, a > b, a >= b]",
                "Lookup Lookup Lt Lookup Lookup Lte Lookup Lookup Gt Lookup Lookup Gte BuildList",
            ),
            (
                "[a == b, a != b, a not in b]",
                "Lookup Lookup Eq Lookup Lookup Ne Lookup Lookup In Not BuildList",
            ),
            (
                "a < b < c",
                "Lookup Lookup CompareAndPreserve JumpIfFalseOrPop Lookup Lt Jump Swap DiscardTop",
            ),
            (
                "a[b:] ~ c | lower",
                "Lookup Lookup LoadConst LoadConst Slice Lookup ApplyFilter StringConcat",
            ),
        ] {
            let code = generate(source, false).unwrap();
            let name =
                |it: &Instruction<'_>| format!("{it:?}").split('(').next().unwrap().to_owned();
            let names: Vec<String> = (0..).map_while(|at| code.get(at)).map(name).collect();
            assert_eq!(names.join(" "), expected, "{source}");
        }
    }
}
