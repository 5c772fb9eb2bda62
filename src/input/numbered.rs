//! The line on which a CSV row starts. The parser's own count is off after an empty line or a CRLF.

use std::collections::VecDeque;
use std::io::{self, Read};

pub struct Numbered<R> {
    text: R,
    offset: u64,
    line: u64,
    previous: u8,
    /// The offset and number of each line that is not empty, from the row's first on.
    starts: VecDeque<(u64, u64)>,
}

impl<R> Numbered<R> {
    pub fn new(text: R) -> Self {
        Self { text, offset: 0, line: 1, previous: b'\n', starts: VecDeque::new() }
    }

    /// Says that the last row ended at this offset.
    pub fn begin_row(&mut self, offset: u64) {
        self.starts.drain(..self.starts.partition_point(|it| it.0 < offset));
    }

    pub fn line(&self) -> u64 {
        self.starts.front().map_or(self.line, |it| it.1)
    }
}

impl<R: Read> Read for Numbered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The parser has used up what it read, so the other lines are within this row.
        self.starts.truncate(1);
        let count = self.text.read(buffer)?;
        for &byte in &buffer[..count] {
            match (std::mem::replace(&mut self.previous, byte), byte) {
                (b'\r', b'\n') => {}
                (_, b'\r' | b'\n') => self.line += 1,
                (b'\r' | b'\n', _) => self.starts.push_back((self.offset, self.line)),
                _ => {}
            }
            self.offset += 1;
        }
        Ok(count)
    }
}
