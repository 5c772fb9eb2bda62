//! Expressions and templates: minijinja's, with every name bound when the pipeline is loaded.

mod bind;
mod builtins;
mod convert;
mod nulls;
mod usage;

use std::collections::BTreeMap;

use minijinja::machinery::{self, CodeGenerator, Instruction, Instructions};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Object;
use minijinja::{AutoEscape, Value as Jinja};

pub use bind::{Binding, Scope};
pub use usage::{Kind, Operand, Usage};

use oraclebuild_core::error::{Error, Location, Result, excerpt};
use oraclebuild_core::table::Value;

/// minijinja's compiler recurses on each operator of a chain.
const MAX_TAG_TOKENS: usize = 1000;

/// What a row holds when an expression is evaluated: one value for each bound slot.
pub type Row = [Value];

pub struct Expr {
    /// The expression as written, short enough for a message.
    pub text: String,
    program: Program,
}

enum Program {
    Constant(Value),
    Slot(usize),
    Code { code: Instructions<'static>, slots: Vec<(&'static str, usize)>, is_template: bool },
}

impl Expr {
    pub fn constant(value: Value) -> Self {
        Self { text: value.quoted(), program: Program::Constant(value) }
    }

    /// An expression. Text that has `{{ }}` and is no expression is read as `interpolated` reads it.
    pub fn compile(source: &str, at: &Location, scope: &mut dyn Scope) -> Result<Self> {
        let names_param =
            source.split("{{").skip(1).any(|tag| tag.trim_start().starts_with("params."));
        if !names_param && (!Self::has_tags(source) || machinery::parse_expr(source).is_ok()) {
            return Self::build(source, false, at, scope);
        }
        let expr = Self::interpolated(source, at, scope)?;
        match &expr.program {
            // `notes.n > {{ params.least }}` is an expression that reads a param, not text.
            Program::Code { slots, is_template: true, .. } if slots.is_empty() => {
                let plain = without_tags(source);
                if machinery::parse_expr(&plain).is_err() && !has_operator(source) {
                    return Ok(expr);
                }
                let expr = Self::build(&plain, false, at, scope)?;
                // Dates, names and paths are joined by these, and by no other sign of arithmetic.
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

    pub fn is_template(&self) -> bool {
        matches!(self.program, Program::Code { is_template: true, .. })
    }

    pub fn template(source: &str, at: &Location, scope: &mut dyn Scope) -> Result<Self> {
        Self::build(source, true, at, scope)
    }

    /// A template, except that exactly one `{{ }}` keeps the type of what is in it.
    pub fn interpolated(source: &str, at: &Location, scope: &mut dyn Scope) -> Result<Self> {
        let inner = source.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        match inner.filter(|inner| machinery::parse_expr(inner).is_ok()) {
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
        let text = excerpt(&source.split_whitespace().collect::<Vec<_>>().join(" "), 200);
        // Instructions borrow their source, and a pipeline lives as long as the process.
        let source: &'static str = String::leak(source.into());
        let syntax_error = |cause: minijinja::Error| {
            let at = line_within(at, cause.line().unwrap_or(1));
            at.error(format!("cannot read `{}`: {}", excerpt(&text, 60), describe(&cause)))
        };
        refuse_huge(source, is_template, at)?;
        let mut generator = CodeGenerator::new("", source);
        if is_template {
            let tree =
                machinery::parse(source, "", SyntaxConfig::default()).map_err(syntax_error)?;
            generator.compile_stmt(&tree);
        } else {
            generator.compile_expr(&machinery::parse_expr(source).map_err(syntax_error)?);
        }
        let (mut code, _) = generator.finish();
        builtins::check_calls(&code, at)?;
        let slots = bind::bind_names(&mut code, at, scope)?;
        usage::report_usages(&code, at, scope);
        // Whether the code is `name`, `name.field` or `name['field']`, and no more.
        let end = if let Some(Instruction::Jump(end)) = code.get(1) { *end } else { 1 };
        let program = match (&slots[..], code.get(0), code.get(end)) {
            ([(_, slot)], Some(Instruction::Lookup(_)), None) => Program::Slot(*slot),
            _ => {
                nulls::propagate(&mut code);
                Program::Code { code, slots, is_template }
            }
        };
        Ok(Self { text, program })
    }

    /// The slot that this expression merely names.
    pub fn slot(&self) -> Option<usize> {
        if let Program::Slot(slot) = self.program { Some(slot) } else { None }
    }

    /// Whether it reads a slot for which `is_meant` holds.
    pub fn reads(&self, is_meant: impl Fn(usize) -> bool) -> bool {
        match &self.program {
            Program::Constant(_) => false,
            Program::Slot(slot) => is_meant(*slot),
            Program::Code { slots, .. } => slots.iter().any(|(_, slot)| is_meant(*slot)),
        }
    }

    /// The value of an optional setting, which is null if it is not given.
    pub fn eval_if_any(expr: &Option<Self>, row: &Row) -> Result<Value, String> {
        expr.as_ref().map_or(Ok(Value::Null), |it| it.eval(row))
    }

    /// The value for a column of the output. Unlike `eval`, it keeps the NaN of a column that is merely named.
    pub fn copy(&self, row: &Row) -> Result<Value, String> {
        if let Program::Slot(slot) = self.program { Ok(row[slot].clone()) } else { self.eval(row) }
    }

    /// The value, or the reason for which this row has none. NaN counts as null, as in a data frame.
    pub fn eval(&self, row: &Row) -> Result<Value, String> {
        let (code, slots, is_template) = match &self.program {
            Program::Constant(value) => return Ok(value.clone()),
            Program::Slot(slot) if row[*slot].is_nan() => return Ok(Value::Null),
            Program::Slot(slot) => return Ok(row[*slot].clone()),
            Program::Code { code, slots, is_template } => (code, slots, *is_template),
        };
        let bound = slots.iter().map(|(name, slot)| (*name, convert::to_jinja(&row[*slot])));
        let (root, blocks) = (Jinja::from_object(Bound(bound.collect())), BTreeMap::new());
        let mut rendered = String::new();
        let mut out = machinery::make_string_output(&mut rendered);
        let result = machinery::eval(
            builtins::environment(),
            code,
            root,
            &blocks,
            &mut out,
            AutoEscape::None,
        );
        let value = match result {
            Ok(_) if is_template => Ok(rendered.into()),
            Ok((value, _)) => convert::from_jinja(&value.unwrap_or_default()),
            Err(cause) => Err(cause),
        };
        value.map_err(|cause| format!("`{}`: {}", excerpt(&self.text, 80), describe(&cause)))
    }
}

#[derive(Debug)]
struct Bound(Vec<(&'static str, Jinja)>);

impl Object for Bound {
    fn get_value_by_str(self: &std::sync::Arc<Self>, name: &str) -> Option<Jinja> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone())
    }
}

/// An expression in which each `{{ x }}`, within quotes or not, is `x`. A param's value is thus
/// never read as source.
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

/// Whether what stands between the tags marks an expression. Signs such as `-`, `/` and `.` do
/// not, since they also join the parts of a date or a name.
fn has_operator(source: &str) -> bool {
    let between = source.split("{{").map(|it| it.split_once("}}").map_or(it, |it| it.1));
    let is_keyword = |word: &str| ["and", "or", "not", "if", "in", "is"].contains(&word);
    between.into_iter().any(|text| {
        text.contains(['<', '>', '=', '|', '~', '\'', '"', '['])
            || text.split_whitespace().any(is_keyword)
    })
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

fn describe(cause: &minijinja::Error) -> String {
    if cause.kind() == minijinja::ErrorKind::OutOfFuel {
        return format!("it takes more than {} steps, at 64 bytes a step", builtins::MAX_STEPS);
    }
    cause.detail().map_or_else(|| cause.kind().to_string(), str::to_owned)
}

fn line_within(start: &Location, line: usize) -> Location {
    Location { file: start.file.clone(), line: start.line + (line as u64).saturating_sub(1) }
}

#[cfg(test)]
mod tests;
