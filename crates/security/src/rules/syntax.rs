//! Adapts this crate's tree-sitter grammars to ast-grep's language names and pattern syntax.

use std::borrow::Cow;

use ast_grep_core::matcher::PatternBuilder;
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc, TSLanguage};
use ast_grep_core::{Language, Pattern, PatternError};

use crate::functions::Grammar;

#[derive(Clone, Copy)]
pub struct Syntax(pub(super) &'static Grammar);

impl PartialEq for Syntax {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Syntax {
    pub fn all() -> impl Iterator<Item = Self> {
        Grammar::all().map(Self)
    }

    /// Looks up a language by its ast-grep name, common name or file extension, ignoring case.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|it| {
            [it.name(), it.0.name, it.extension()]
                .iter()
                .any(|it| it.eq_ignore_ascii_case(name.trim()))
        })
    }

    pub fn for_path(path: &str) -> impl Iterator<Item = Self> {
        Grammar::for_path(path).map(Self)
    }

    pub fn reads(self, path: &str) -> bool {
        Self::for_path(path).any(|it| it == self)
    }

    pub fn name(self) -> &'static str {
        match self.extension() {
            "cs" => "CSharp",
            "cc" => "Cpp",
            "php" => "Php",
            "tsx" => "Tsx",
            _ => self.0.name,
        }
    }

    pub fn needs_semicolons(self) -> bool {
        !matches!(self.0.name, "Python" | "Ruby" | "Go")
    }

    /// The node kinds of functions and closures.
    pub fn function_kinds(self) -> impl Iterator<Item = &'static str> {
        self.0.function_kinds()
    }

    pub fn extension(self) -> &'static str {
        self.0.extension()
    }
}

impl Language for Syntax {
    /// The letter that replaces a metavariable's `$` while a pattern is parsed, for languages in
    /// which `$` cannot start an identifier.
    fn expando_char(&self) -> char {
        match self.0.name {
            "JavaScript" | "TypeScript" | "Java" => '$',
            "C" | "C++" => '\u{10000}',
            _ => 'µ',
        }
    }

    fn pre_process_pattern<'q>(&self, pattern: &'q str) -> Cow<'q, str> {
        let (mut written, mut rest) = (String::new(), pattern);
        while let Some(start) = rest.find('$') {
            let after = rest[start..].trim_start_matches('$');
            let count = rest.len() - start - after.len();
            let is_variable =
                count == 3 || after.starts_with(|it: char| it.is_ascii_uppercase() || it == '_');
            written += &rest[..start];
            written.extend(std::iter::repeat_n(
                if is_variable { self.expando_char() } else { '$' },
                count,
            ));
            rest = after;
        }
        (written + rest).into()
    }

    fn kind_to_id(&self, kind: &str) -> u16 {
        self.get_ts_language().id_for_node_kind(kind, true)
    }

    fn field_to_id(&self, field: &str) -> Option<u16> {
        self.get_ts_language().field_id_for_name(field).map(|it| it.get())
    }

    fn build_pattern(&self, builder: &PatternBuilder) -> Result<Pattern, PatternError> {
        builder.build(|source| StrDoc::try_new(source, *self))
    }
}

impl LanguageExt for Syntax {
    fn get_ts_language(&self) -> TSLanguage {
        (self.0.language)()
    }
}
