//! Expressions and templates, built on minijinja. Every name is resolved when the pipeline loads.

mod builtins;
mod bytecode;
mod convert;
mod fuel;
mod names;
mod nulls;
mod scope;
mod usage;

pub(crate) use bytecode::is_expression;
pub use names::Names;
pub use scope::{Binding, Scope};
pub use usage::{Kind, Operand, Usage};

use bytecode::Code;
use fuel::MAX_STEPS;
use oraclebuild_core::error::{Location, Result, excerpt};
use oraclebuild_core::table::Value;

/// The input to an expression: one value for each bound slot.
pub type Row = [Value];

pub struct Expr {
    /// The source after definitions and patterns are expanded, shortened for messages. A row that
    /// fails or is filtered may store it as its reason.
    pub text: String,
    /// The source as the author wrote it, likewise shortened. It is for display only.
    pub written: String,
    program: Program,
}

enum Program {
    Constant(Value),
    Slot(usize),
    Code(Code),
}

impl Expr {
    pub fn constant(value: Value) -> Self {
        Self { text: value.quoted(), written: value.quoted(), program: Program::Constant(value) }
    }

    /// Compiles an expression. Source that has `{{ }}` and is not a valid expression is compiled
    /// with `interpolated` instead.
    pub fn compile(source: &str, at: &Location, scope: &mut dyn Scope) -> Result<Self> {
        let expanded = scope.expand(source);
        let mut expr = Self::compile_expanded(&expanded, at, scope)?;
        if expanded != source {
            expr.written = shortened(source);
        }
        Ok(expr)
    }

    fn compile_expanded(source: &str, at: &Location, scope: &mut dyn Scope) -> Result<Self> {
        let names_param =
            source.split("{{").skip(1).any(|tag| tag.trim_start().starts_with("params."));
        if !names_param && (!Self::has_tags(source) || is_expression(source)) {
            return Self::build(source, false, at, scope);
        }
        let expr = Self::interpolated(source, at, scope)?;
        match &expr.program {
            // `notes.n > {{ params.least }}` is an expression that reads a param, not text.
            Program::Code(code) if code.is_template && !expr.reads(|_| true) => {
                let plain = without_tags(source);
                if !is_expression(&plain) && !has_operator(source) {
                    return Ok(expr);
                }
                let expr = Self::build(&plain, false, at, scope)?;
                // `-` and `/` are the only arithmetic operators that also join dates, names and
                // paths.
                let may_be_text = plain.contains(['-', '/']);
                if expr.reads(|_| true) || has_operator(source) || !may_be_text || scope.is_pinned()
                {
                    return Ok(expr);
                }
                Err(at.error(format!("`{}` could be text or arithmetic", excerpt(source, 60))).hint(
                    "for text, write `params.a ~ '-' ~ params.b`; for arithmetic, leave the braces out",
                ))
            }
            _ => Ok(expr),
        }
    }

    /// The text in a value that this expression gave, or `None` for null.
    pub fn text_in<'a>(&self, value: &'a Value) -> Result<Option<&'a str>, String> {
        match value {
            Value::Null | Value::Text(_) => Ok(value.as_str()),
            _ => Err(format!("`{}` is {}, and not a text", self.text, value.quoted())),
        }
    }

    pub fn is_template(&self) -> bool {
        matches!(&self.program, Program::Code(code) if code.is_template)
    }

    pub fn template(source: &str, at: &Location, scope: &mut dyn Scope) -> Result<Self> {
        Self::build(source, true, at, scope)
    }

    /// Compiles a template. If the source is a single `{{ }}`, the result keeps its type instead of
    /// becoming text.
    pub fn interpolated(source: &str, at: &Location, scope: &mut dyn Scope) -> Result<Self> {
        let inner = source.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        match inner.filter(|inner| is_expression(inner)) {
            Some(inner) => Self::build(inner, false, at, scope),
            None => Self::template(source, at, scope),
        }
    }

    pub fn has_tags(source: &str) -> bool {
        source.contains("{{") || source.contains("{%")
    }

    fn build(
        source: &str,
        is_template: bool,
        at: &Location,
        scope: &mut dyn Scope,
    ) -> Result<Self> {
        let text = shortened(source);
        let code = Code::compile(source, is_template, &text, at, scope)?;
        let program = code.only_slot.map_or(Program::Code(code), Program::Slot);
        Ok(Self { written: text.clone(), text, program })
    }

    /// The slot that the expression refers to, if it is a bare column reference.
    pub fn slot(&self) -> Option<usize> {
        if let Program::Slot(slot) = self.program { Some(slot) } else { None }
    }

    /// Whether the expression reads any slot for which `is_meant` is true.
    pub fn reads(&self, is_meant: impl Fn(usize) -> bool) -> bool {
        match &self.program {
            Program::Constant(_) => false,
            Program::Slot(slot) => is_meant(*slot),
            Program::Code(code) => code.slots().any(is_meant),
        }
    }

    /// Evaluates an optional expression, giving null if there is none.
    pub fn eval_if_any(expr: &Option<Self>, row: &Row) -> Result<Value, String> {
        expr.as_ref().map_or(Ok(Value::Null), |it| it.eval(row))
    }

    /// Evaluates the expression for an output column. Unlike `eval`, it preserves NaN when the
    /// expression is a bare column reference.
    pub fn copy(&self, row: &Row) -> Result<Value, String> {
        if let Program::Slot(slot) = self.program { Ok(row[slot].clone()) } else { self.eval(row) }
    }

    /// Evaluates the expression on a row. NaN counts as null, as in a data frame.
    pub fn eval(&self, row: &Row) -> Result<Value, String> {
        let value = match &self.program {
            Program::Constant(value) => Ok(value.clone()),
            Program::Slot(slot) if row[*slot].is_nan() => Ok(Value::Null),
            Program::Slot(slot) => Ok(row[*slot].clone()),
            Program::Code(code) => code.run(row),
        };
        value.map_err(|cause| format!("`{}`: {}", excerpt(&self.text, 80), describe(&cause)))
    }
}

/// Rewrites each `{{ x }}` in `source`, even inside a string literal, as the subexpression `x`.
/// This way a param's value is never parsed as source code.
fn without_tags(source: &str) -> String {
    let (mut rewritten, mut quote, mut rest) = (String::new(), None, source.chars());
    loop {
        if let Some((inner, after)) =
            rest.as_str().strip_prefix("{{").and_then(|it| it.split_once("}}"))
        {
            rewritten += &quote
                .map_or(format!("({inner})"), |quote| format!("{quote} ~ ({inner}) ~ {quote}"));
            rest = after.chars();
            continue;
        }
        match (rest.next(), quote) {
            (None, _) => return rewritten,
            (Some('\\'), Some(_)) => rewritten.extend(['\\'].into_iter().chain(rest.next())),
            (Some(mark @ ('\'' | '"')), None) => {
                rewritten.extend(['(', mark]);
                quote = Some(mark);
            }
            (Some(mark), Some(open)) if mark == open => {
                rewritten.extend([mark, ')']);
                quote = None;
            }
            (Some(other), _) => rewritten.push(other),
        }
    }
}

/// Whether the text outside the `{{ }}` tags has an operator that marks it as an expression. `-`,
/// `/` and `.` do not count, since they also join the parts of a date or a name.
fn has_operator(source: &str) -> bool {
    let between = source.split("{{").map(|it| it.split_once("}}").map_or(it, |it| it.1));
    let is_keyword = |word: &str| ["and", "or", "not", "if", "in", "is"].contains(&word);
    between.into_iter().any(|text| {
        text.contains(['<', '>', '=', '|', '~', '\'', '"', '['])
            || text.split_whitespace().any(is_keyword)
    })
}

fn shortened(source: &str) -> String {
    excerpt(&source.split_whitespace().collect::<Vec<_>>().join(" "), 200)
}

fn describe(cause: &minijinja::Error) -> String {
    if cause.kind() == minijinja::ErrorKind::OutOfFuel {
        return format!("it takes more than {} steps, at 64 bytes a step", MAX_STEPS);
    }
    cause.detail().map_or_else(|| cause.kind().to_string(), str::to_owned)
}

fn line_within(start: &Location, line: usize) -> Location {
    Location { file: start.file.clone(), line: start.line + (line as u64).saturating_sub(1) }
}

#[cfg(test)]
mod tests;
