//! `chunk`: makes a child row for each section of a text. It knows the headings of Markdown and
//! reStructuredText, so set `headings: false` for source code. A long section is cut between
//! paragraphs, or else between lines, sentences or words.
//!
//! ```yaml
//! chunks: {op: chunk, over: notes, text: notes.text, max_chars: 1000}
//! ```
//!
//! The columns are `text`, `headings` (the titles above it, outermost first), `index` and `line`. A
//! chunk's key ends in a hash of its text, and each cut depends only on the text near it. An edit
//! therefore changes only the chunks beside it.

use std::collections::HashMap;

use super::cuts::pieces;
use super::sections::{Section, sections};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Value, sha256_hex, typed};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, Outcome, RowOp};
use oraclebuild_lang::{Expr, Key, Keys, Row, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "chunk",
    doc: "Cuts a text by its headings and by size, into a child row for each chunk.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("text", Takes::Expr, "The text."),
        Key::new("max_chars", Takes::Count, "The longest chunk. Default 2000."),
        Key::new("headings", Takes::Expr, "Whether the text has headings. Default true."),
    ],
    build,
};

const COLUMNS: [(&str, &str, &str); 4] = [
    ("text", "string", "The chunk."),
    (
        "headings",
        "list<string>",
        "The title of its section, after those of the sections that it is in.",
    ),
    ("index", "int", "Its position in the text, from 0."),
    ("line", "int", "The line on which it starts, from 1."),
];
const MIN_CHARS: usize = 20;

struct Chunk {
    text: Expr,
    max_chars: usize,
    has_headings: Expr,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.declare(COLUMNS.map(typed))?;
    settings.declare_keys(Keys::Children);
    let size = |it: &Yaml| {
        it.count()
            .ok()
            .filter(|it| *it >= MIN_CHARS)
            .ok_or_else(|| it.expected(&format!("a number of characters, from {MIN_CHARS}")))
    };
    Ok(Op::Row(Box::new(Chunk {
        text: settings.need_expr("text")?,
        max_chars: settings.get("max_chars", size)?.unwrap_or(2000),
        has_headings: settings.expr("headings")?.unwrap_or(Expr::constant(true.into())),
    })))
}

impl Chunk {
    fn children(&self, row: &Row) -> Result<Outcome, String> {
        let value = self.text.eval(row)?;
        let text = self.text.text_in(&value)?.unwrap_or_default();
        let whole = || vec![Section { bytes: 0..text.len(), headings: Vec::new() }];
        let (mut children, mut copies, mut line) = (Vec::new(), HashMap::new(), 1);
        for Section { bytes, headings } in
            if self.has_headings.eval(row)?.is_true() { sections(text) } else { whole() }
        {
            let (section, headings) = (&text[bytes], Value::list(headings));
            for piece in pieces(section, self.max_chars).into_iter().map(|it| &section[it]) {
                let blank = piece.len() - piece.trim_start().len();
                let start = piece[..blank].rfind('\n').map_or(0, |it| it + 1);
                let (own, first) =
                    (piece[start..].trim_end(), line + piece[..start].matches('\n').count());
                line += piece.matches('\n').count();
                if !own.is_empty() {
                    // A name that follows the text stays when other chunks come or go.
                    let hash = sha256_hex(own)[..10].to_owned();
                    let copy = *copies.entry(hash.clone()).and_modify(|it| *it += 1).or_insert(1);
                    let name = if copy == 1 { hash } else { format!("{hash}-{copy}") };
                    let values =
                        vec![own.into(), headings.clone(), children.len().into(), first.into()];
                    children.push((name.into(), Outcome::Row(values)));
                }
            }
        }
        Ok(if children.is_empty() {
            Outcome::Filtered("no text".into())
        } else {
            Outcome::Children(children)
        })
    }
}

impl RowOp for Chunk {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        Ok(rows.iter().map(|row| self.children(row).unwrap_or_else(Outcome::Failed)).collect())
    }
}
