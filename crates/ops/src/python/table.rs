//! A `python` node whose function sees the whole table.

use super::outcomes::{Outcomes, name_of};
use super::{Python, Task};
use foldhash::HashSet;
use oraclebuild_core::error::{Error, Result, counted, excerpt};
use oraclebuild_core::table::Digest;
use oraclebuild_engine::{
    Capture, Cx, Dependencies, Input, OVER, Outcome, Output, Summaries, TableOp, fingerprint,
};
use oraclebuild_lang::Part;

fn new_rows(mut given: Outcomes, out: &mut Output<'_>) -> Result<()> {
    let mut seen = HashSet::default();
    while let Some(row) = given.next()? {
        let key = name_of(&row, seen.len());
        if !seen.insert(fingerprint(&*key)) {
            return Err(Error::failed(format!(
                "the function gave two rows with the `_key` {}",
                excerpt(&key, 100)
            ))
            .hint("give each its own, or none"));
        }
        out.row(key, row)?;
    }
    Ok(())
}

impl Python {
    fn columns(
        &self,
        mut given: Outcomes,
        count: usize,
        input: &Input<'_>,
        out: &mut Output<'_>,
    ) -> Result<()> {
        let summaries = Summaries::new(input, OVER, |_, row, _| self.fields_of(row).map(drop));
        let (mut dependencies, mut results) = (Dependencies::of(&summaries)?, 0);
        while given.advance()? {
            if results < count {
                dependencies.add(results, Digest::of(&given.line).0);
            }
            results += 1;
        }
        if results != count {
            return Err(Error::failed(format!(
                "the function gave {} for {}",
                counted(results, "result"),
                counted(count, "row")
            ))
            .hint(
                "give one for each row, in order, and None to drop a row; or set `gives: rows`",
            ));
        }
        given.rewind()?;
        let mut next = 0;
        out.answer(dependencies.stale_shards()?, |at, _| {
            (next..at).try_for_each(|_| given.advance().map(drop))?;
            next = at + 1;
            Ok(given.next()?.unwrap_or(Outcome::Failed("the function gave no result".into())))
        })
    }
}

impl TableOp for Python {
    fn capture(&self) -> Capture {
        Capture::Program
    }

    fn parts(&self, cx: &Cx) -> Result<Vec<Part>> {
        self.workers.code().parts(cx)
    }

    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let mut task = Task::new(input.cx())?;
        input.each(OVER, |key, row| match self.fields_of(row) {
            Ok(fields) => task.add(&fields),
            Err(reason) if self.gives_rows => Err(input.failure(&key, &reason)),
            Err(_) => Ok(()),
        })?;
        let count = task.count;
        let given = self.call(task, input.cx());
        self.workers.stop();
        if self.gives_rows {
            new_rows(given?, out)
        } else {
            self.columns(given?, count, input, out)
        }
    }
}
