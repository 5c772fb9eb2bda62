//! Reads what a worker wrote for each row.

use std::collections::HashSet;
use std::io::{BufReader, Seek};

use tempfile::NamedTempFile;

use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::input;
use oraclebuild_core::table::{Text, Value};
use oraclebuild_engine::Outcome;
use oraclebuild_lang::KEY;

pub struct Outcomes {
    file: BufReader<NamedTempFile>,
    /// The latest line.
    pub line: Vec<u8>,
    /// Whether a row so far failed for a reason that may be gone by the next run.
    pub may_pass: bool,
}

fn named(columns: &Value) -> Outcome {
    let Value::Map(fields) = columns else { return Outcome::Named(Vec::new()) };
    Outcome::Named(fields.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
}

/// A new row's name is its `_key`, or else its position.
pub fn name_of(row: &Outcome, at: usize) -> Text {
    let Outcome::Named(fields) = row else { return at.to_string().into() };
    let key = fields.iter().find(|it| *it.0 == *KEY && !it.1.is_null());
    key.map_or_else(|| at.to_string().into(), |it| it.1.to_key())
}

fn children(rows: &[Value]) -> Outcome {
    let mut children: Vec<(Text, Outcome)> =
        rows.iter().map(named).zip(0..).map(|(it, at)| (name_of(&it, at), it)).collect();
    // Rows that were made from copies of their parent all have its key.
    let names: HashSet<&Text> = children.iter().map(|it| &it.0).collect();
    if names.len() < children.len() || names.contains(&Text::default()) {
        children.iter_mut().zip(0..).for_each(|(it, at): (_, usize)| it.0 = at.to_string().into());
    }
    if children.is_empty() {
        Outcome::Filtered("the function gave no rows".into())
    } else {
        Outcome::Children(children)
    }
}

impl Outcomes {
    pub fn new(file: NamedTempFile) -> Self {
        Self { file: BufReader::with_capacity(1 << 16, file), line: Vec::new(), may_pass: false }
    }

    pub fn rewind(&mut self) -> Result<()> {
        self.file.rewind().on_file("read", self.file.get_ref().path())
    }

    /// Reads the next line without parsing it. False at the end.
    pub fn advance(&mut self) -> Result<bool> {
        let read = input::read_line(&mut self.file, &mut self.line);
        read.map_err(|cause| Error::failed(format!("cannot read the function's result: {cause}")))
    }

    pub fn next(&mut self) -> Result<Option<Outcome>> {
        if !self.advance()? {
            return Ok(None);
        }
        let fields = match input::parse_object(String::from_utf8_lossy(&self.line).trim_end()) {
            Ok(fields) => fields,
            Err(cause) => {
                return Ok(Some(Outcome::Failed(format!("its result cannot be stored: {cause}"))));
            }
        };
        self.may_pass |= fields.iter().any(|it| &*it.0 == "may_pass" && it.1.is_true());
        Ok(Some(match fields.first().map(|it| (&*it.0, &it.1)) {
            Some(("columns", columns)) => named(columns),
            Some(("rows", rows)) => children(rows.items()),
            Some((_, cause)) => Outcome::Failed(cause.to_string()),
            None => Outcome::Filtered("the function gave None".into()),
        }))
    }
}
