//! The hunks of one file, byte for byte as git prints them.

use std::ops::Range;

use gix_imara_diff::sources::byte_lines;
use gix_imara_diff::{Algorithm, Diff, Hunk, InternedInput, Token};

const CONTEXT: u32 = 3;
const MAX_FUNCTION_BYTES: usize = 80;

pub fn write_hunks(old: &[u8], new: &[u8], out: &mut Vec<u8>) {
    let input = InternedInput::new(byte_lines(old), byte_lines(new));
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let edits: Vec<Hunk> = diff.hunks().collect();

    let write_lines = |out: &mut Vec<u8>, sign: u8, side: &[Token], lines: Range<u32>| {
        for token in &side[lines.start as usize..lines.end as usize] {
            let line = input.interner[*token];
            out.push(sign);
            out.extend(line);
            if !line.ends_with(b"\n") {
                out.extend(b"\n\\ No newline at end of file\n");
            }
        }
    };
    let (mut function, mut searched) = (&b""[..], 0);
    for near in edits.chunk_by(|a, b| b.before.start - a.before.end <= 2 * CONTEXT) {
        let (first, last) = (&near[0], &near[near.len() - 1]);
        let lead = CONTEXT.min(first.before.start);
        let trail = CONTEXT.min(input.before.len() as u32 - last.before.end);
        let before = first.before.start - lead..last.before.end + trail;
        let after = first.after.start - lead..last.after.end + trail;

        let above = input.before[searched..before.start as usize].iter().rev();
        function =
            above.map(|token| input.interner[*token]).find_map(function_line).unwrap_or(function);
        searched = before.start as usize;
        out.extend(format!("@@ -{} +{} @@", span(&before), span(&after)).bytes());
        if !function.is_empty() {
            out.push(b' ');
            out.extend(valid_start(function).bytes());
        }
        out.push(b'\n');

        let mut written = before.start;
        for edit in near {
            write_lines(out, b' ', &input.before, written..edit.before.start);
            write_lines(out, b'-', &input.before, edit.before.clone());
            write_lines(out, b'+', &input.after, edit.after.clone());
            written = edit.before.end;
        }
        write_lines(out, b' ', &input.before, written..before.end);
    }
}

fn span(lines: &Range<u32>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => format!("{}", lines.start + 1),
        count => format!("{},{count}", lines.start + 1),
    }
}

/// Without attributes, git takes any line that starts like an identifier for a function's head.
fn function_line(line: &[u8]) -> Option<&[u8]> {
    line.first().filter(|it| it.is_ascii_alphabetic() || b"_$".contains(it))?;
    let line = &line[..line.len().min(MAX_FUNCTION_BYTES)];
    Some(&line[..=line.iter().rposition(|it| !b" \t\r\n".contains(it))?])
}

/// git ends a hunk's header at the first thing that is not a character.
fn valid_start(bytes: &[u8]) -> &str {
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    valid.split(['\u{fffe}', '\u{ffff}']).next().unwrap_or_default()
}
