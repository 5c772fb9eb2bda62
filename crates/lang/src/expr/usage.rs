//! What compiled code takes for granted of a column: that it has some nested field, or that it can
//! equal another value. Where that is not so, the code gives null or false in every row.

use std::fmt;

use minijinja::machinery::{Instruction, Instructions};

use super::bind::Scope;
use super::{convert, line_within};
use crate::shape::Read;
use oraclebuild_core::error::{Error, Location, Result};
use oraclebuild_core::table::{Type, Value};

const TYPE_TESTS: [&str; 8] =
    ["defined", "undefined", "none", "mapping", "number", "string", "integer", "float"];

/// Values of two different kinds are never equal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Text,
    /// Flags too, since `true == 1`.
    Number,
}

#[derive(Clone)]
pub enum Operand {
    /// A column, and the names that lead to a field within it.
    Column(Read, Vec<String>),
    Constant(Kind),
}

#[derive(Clone)]
pub struct Usage {
    pub value: Operand,
    /// What `==`, `!=` or `in` compares it with.
    pub equated: Option<Operand>,
    pub at: Location,
    /// Whether the code is ready for its absence, so that a field may be an optional one.
    has_fallback: bool,
}

impl Kind {
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Text(_) => Some(Self::Text),
            Value::Bool(_) | Value::Int(_) | Value::UInt(_) | Value::Float(_) => Some(Self::Number),
            _ => None,
        }
    }

    pub fn of_type(ty: &Type) -> Option<Self> {
        match ty {
            Type::Text | Type::Timestamp => Some(Self::Text),
            Type::Bool | Type::Int | Type::UInt | Type::Float => Some(Self::Number),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        if self == Self::Text { "text" } else { "a number or flag" }
    }
}

impl Operand {
    /// Whether `other` is this, or a field within it.
    fn leads_to(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Column(a, start), Self::Column(b, path)) if a == b && path.starts_with(start))
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Column(read, path) => {
                write!(f, "`{read}{}`", path.iter().map(|it| format!(".{it}")).collect::<String>())
            }
            Self::Constant(_) => f.write_str("the value beside it"),
        }
    }
}

impl Usage {
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        [&self.value].into_iter().chain(&self.equated)
    }

    /// For the field at this `depth` of the operand's path, which no row has.
    pub fn check_absent<S: AsRef<str>>(
        &self,
        operand: &Operand,
        depth: usize,
        known: impl IntoIterator<Item = S>,
    ) -> Result<()> {
        let name = if let Operand::Column(_, path) = operand { &path[depth] } else { "" };
        let known: Vec<S> = known.into_iter().collect();
        let is_near = |it: &S| name.len() > 2 && strsim::osa_distance(name, it.as_ref()) <= 1;
        if self.has_fallback && !known.iter().any(is_near) {
            return Ok(());
        }
        let cause = format!("{operand} is null in every row: none has the field `{name}`");
        Err(self
            .at
            .error(cause + "; an optional one needs `| default(none)` after it")
            .suggest(name, known))
    }

    pub fn never_equal(&self, one: Kind, other: Kind) -> Error {
        let equated = self.equated.as_ref().unwrap_or(&self.value);
        let (value, one, other) = (&self.value, one.name(), other.name());
        self.at
            .error(format!("{value} is {one} and {equated} is {other}, so they are never equal"))
            .hint("add or remove the quotes, or convert one with `| string` or `| int`")
    }
}

/// The operand that starts at `index`, and where the code goes on. With `as_list`, a constant
/// stands for its items.
fn operand_at(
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

/// Whether the value that ends at `next` goes to `or`, `default` or `coalesce`, past their other arguments.
fn feeds_fallback(code: &Instructions<'_>, next: u32) -> bool {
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

/// Tells the scope of each usage in code whose names are bound.
pub fn report_usages(code: &Instructions<'_>, start: &Location, scope: &mut dyn Scope) {
    let length = (0..).take_while(|it| code.get(*it).is_some()).count() as u32;
    let operands: Vec<_> =
        (0..length).filter_map(|at| Some((at, operand_at(code, at, false, scope)?))).collect();
    // Those that a test or `'field' in` looks at, by their names.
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
    // Code that compares one column with both a text and a number is ready for either.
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
