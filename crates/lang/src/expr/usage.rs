//! Usages: an expression's assumptions that a column has some nested field, or can equal another
//! value. They are checked because a wrong one silently gives null or false in every row.

use std::fmt;

use crate::shape::Read;
use oraclebuild_core::error::{Error, Location, Result};
use oraclebuild_core::table::{Type, Value};

/// Values of two different kinds are never equal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Text,
    /// Includes booleans, since `true == 1`.
    Number,
}

#[derive(Clone)]
pub enum Operand {
    /// A column, and the path to a nested field within it.
    Column(Read, Vec<String>),
    Constant(Kind),
}

#[derive(Clone)]
pub struct Usage {
    pub value: Operand,
    /// The operand that `==`, `!=` or `in` compares `value` with.
    pub equated: Option<Operand>,
    pub at: Location,
    /// Whether the expression handles a missing `value`, in which case the field may be optional.
    pub(super) has_fallback: bool,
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
    /// Whether `other` is this operand or a field nested within it.
    pub(super) fn leads_to(&self, other: &Self) -> bool {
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

    /// Called when no row has the field at `depth` in the operand's path. Fails unless the
    /// expression has a fallback and the name does not look like a typo of a `known` field.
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
