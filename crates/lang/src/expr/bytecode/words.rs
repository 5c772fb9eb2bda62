//! Splits the source of an expression or template into the tokens that name substitution needs.

use std::ops::Range;

use minijinja::machinery::{self, Token};
use minijinja::syntax::SyntaxConfig;

#[derive(Clone, Copy, PartialEq)]
pub enum Word<'a> {
    /// A name or a keyword.
    Name(&'a str),
    /// One of `. , | = ( )`.
    Sign(char),
    Other,
}

/// Each token with its place in the source, up to the first syntax error.
pub fn words(source: &str, is_template: bool) -> Vec<(Word<'_>, Range<usize>)> {
    let tokens = machinery::tokenize(source, !is_template, SyntaxConfig::default());
    let word = |(token, span): (Token<'_>, machinery::Span)| {
        let place = span.start_offset as usize..span.end_offset as usize;
        let word = match token {
            Token::Ident(_) => Word::Name(&source[place.clone()]),
            Token::Dot => Word::Sign('.'),
            Token::Comma => Word::Sign(','),
            Token::Pipe => Word::Sign('|'),
            Token::Assign => Word::Sign('='),
            Token::ParenOpen => Word::Sign('('),
            Token::ParenClose => Word::Sign(')'),
            _ => Word::Other,
        };
        (word, place)
    };
    tokens.map_while(Result::ok).map(word).collect()
}
