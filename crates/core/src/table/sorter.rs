//! A stable sort of keyed values that spills to disk, so a table need not fit in memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use super::encoding::{Decoder, Encoder};
use super::value::{Text, Value};
use crate::error::{OnFile, Result};

const SPILL_BYTES: usize = 48 << 20;

/// Keys made of digits sort numerically and come first. All other keys sort as text.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SortKey(usize, Text);

impl SortKey {
    fn new(key: Text) -> Self {
        let is_number = key.bytes().all(|byte| byte.is_ascii_digit());
        Self(if is_number { key.len() } else { usize::MAX }, key)
    }
}

type Entry = (SortKey, Vec<u8>);
type Run = Box<dyn Iterator<Item = io::Result<Entry>>>;

pub struct Sorter {
    folder: PathBuf,
    limit: usize,
    held: Vec<Entry>,
    held_bytes: usize,
    spilled: Vec<Run>,
}

impl Sorter {
    pub fn new(folder: &Path) -> Self {
        let (held, spilled) = (Vec::new(), Vec::new());
        Self { folder: folder.into(), limit: SPILL_BYTES, held, held_bytes: 0, spilled }
    }

    pub fn push(&mut self, key: Text, value: &Value) -> Result<()> {
        let mut encoded = Encoder::default();
        encoded.value(value);
        self.held_bytes += key.len() + encoded.0.capacity() + size_of::<Entry>();
        self.held.push((SortKey::new(key), encoded.0));
        if self.held_bytes >= self.limit {
            self.spill().on_file("sort rows in", &self.folder)?;
        }
        Ok(())
    }

    fn take_sorted(&mut self) -> Vec<Entry> {
        self.held.sort_by(|a, b| a.0.cmp(&b.0));
        self.held_bytes = 0;
        std::mem::take(&mut self.held)
    }

    fn spill(&mut self) -> io::Result<()> {
        let entries = self.take_sorted();
        let mut out = BufWriter::new(tempfile::tempfile_in(&self.folder)?);
        for part in entries.iter().flat_map(|(key, value)| [key.1.as_bytes(), value]) {
            out.write_all(&part.len().to_le_bytes())?;
            out.write_all(part)?;
        }
        let mut file = out.into_inner()?;
        file.rewind()?;
        let mut file = BufReader::new(file);
        self.spilled.push(Box::new((0..entries.len()).map(move |_| {
            let key = String::from_utf8(read_part(&mut file)?).map_err(io::Error::other)?;
            Ok((SortKey::new(key.into()), read_part(&mut file)?))
        })));
        Ok(())
    }

    /// Every entry in key order; equal keys come in the order in which they were pushed.
    pub fn sorted(mut self) -> Result<impl Iterator<Item = Result<(Text, Value)>> + use<>> {
        let last: Run = Box::new(self.take_sorted().into_iter().map(Ok));
        self.spilled.push(last);
        let Self { folder, spilled: mut runs, .. } = self;
        let head = |runs: &mut [Run], run: usize| {
            let entry = runs[run].next().transpose()?;
            io::Result::Ok(entry.map(|(key, value)| Reverse((key, run, value))))
        };
        let mut heads = BinaryHeap::new();
        for run in 0..runs.len() {
            heads.extend(head(&mut runs, run).on_file("sort rows in", &folder)?);
        }
        Ok(std::iter::from_fn(move || {
            let Reverse((key, run, value)) = heads.pop()?;
            let value = head(&mut runs, run).and_then(|next| {
                heads.extend(next);
                Decoder(&value).value().ok_or_else(|| io::Error::other("a spilled row is damaged"))
            });
            Some(value.map(|it| (key.1, it)).on_file("sort rows in", &folder))
        }))
    }

    /// Folds the values of each key with `add`, and visits the results in key order.
    pub fn each_group<T>(
        self,
        mut add: impl FnMut(Option<T>, Value) -> T,
        mut visit: impl FnMut(Text, T) -> Result<()>,
    ) -> Result<()> {
        let mut open: Option<(Text, T)> = None;
        self.drain(|key, value| {
            open.take_if(|it| it.0 != key).map(|(key, sum)| visit(key, sum)).transpose()?;
            open = Some((key, add(open.take().map(|it| it.1), value)));
            Ok(())
        })?;
        open.map_or(Ok(()), |(key, sum)| visit(key, sum))
    }

    pub fn drain(self, mut visit: impl FnMut(Text, Value) -> Result<()>) -> Result<()> {
        self.sorted()?.try_for_each(|entry| entry.and_then(|(key, value)| visit(key, value)))
    }
}

fn read_part(file: &mut BufReader<File>) -> io::Result<Vec<u8>> {
    let mut length = [0; size_of::<usize>()];
    file.read_exact(&mut length)?;
    let mut part = vec![0; usize::from_le_bytes(length)];
    file.read_exact(&mut part).map(|()| part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilling_keeps_the_order_stable() {
        let folder = tempfile::tempdir().unwrap();
        let mut sorter = Sorter { limit: 2000, ..Sorter::new(folder.path()) };
        let mut random = fastrand::Rng::with_seed(1);
        let mut expected: Vec<(usize, usize)> =
            (0..999).map(|at| (random.usize(..150), at)).collect();
        for &(key, at) in &expected {
            sorter.push(key.to_string().into(), &at.into()).unwrap();
        }
        assert!(sorter.spilled.len() > 10);
        let mut sorted = Vec::new();
        let visit = |key: Text, at: Value| {
            sorted.push((key.parse().unwrap(), at.as_usize().unwrap()));
            Ok(())
        };
        sorter.drain(visit).unwrap();
        expected.sort();
        assert_eq!(sorted, expected);
    }
}
