//! The hunks of one file, byte for byte as git prints them.

use std::ops::Range;

use gix_imara_diff::sources::byte_lines;
use gix_imara_diff::{
    Algorithm, Diff, Hunk, IndentHeuristic, IndentLevel, InternedInput, Interner, Token,
};

use super::myers::changed_lines;

const CONTEXT: u32 = 3;
const MAX_FUNCTION_BYTES: usize = 80;

/// Interns the lines, so that equal lines get the same token. Most new lines come in the same order
/// as the old ones, so each is first compared with the expected old line, which avoids hashing it.
fn numbered<'a>(old: &'a [u8], new: &'a [u8]) -> InternedInput<&'a [u8]> {
    let lines = memchr::memchr_iter(b'\n', old).count() + 1;
    let mut interner = Interner::new(lines);
    let (mut before, mut after) = (Vec::with_capacity(lines), Vec::with_capacity(lines));
    let mut first_seen_at = Vec::with_capacity(lines);
    for line in byte_lines(old) {
        let token = interner.intern(line);
        if token.0 as usize == first_seen_at.len() {
            first_seen_at.push(before.len());
        }
        before.push(token);
    }
    let mut expected = 0;
    for line in byte_lines(new) {
        let (token, at) = match before.get(expected) {
            Some(&token) if interner[token] == line => (token, expected),
            _ => {
                let token = interner.intern(line);
                (token, first_seen_at.get(token.0 as usize).copied().unwrap_or(expected))
            }
        };
        after.push(token);
        expected = at + 1;
    }
    InternedInput { before, after, interner }
}

fn edits(input: &InternedInput<&[u8]>) -> Vec<Hunk> {
    let sides = [&input.before, &input.after]
        .map(|side| side.iter().map(|token| token.0).collect::<Vec<_>>());
    let changed = changed_lines([&sides[0], &sides[1]], input.interner.num_tokens() as usize);

    // A `Diff` cannot be built from `changed` directly. So it is computed from synthetic tokens
    // that have only this solution: kept lines count up from 1 on both sides, and changed lines
    // match nothing.
    let lines = sides[0].len() as u32;
    let [before, after] = [(&changed[0], 0), (&changed[1], lines + 1)].map(|(changed, lone)| {
        let mut kept = 1..;
        changed
            .iter()
            .map(|&it| Token(if it { lone } else { kept.next().unwrap_or(lone) }))
            .collect::<Vec<_>>()
    });
    let mut diff = Diff::default();
    diff.compute_with(Algorithm::Myers, &before, &after, lines + 2);

    // git treats a form feed as text, not as indentation.
    let indent = |token: Token| {
        let line = input.interner[token].iter().map(|&byte| if byte == 0x0c { b'x' } else { byte });
        IndentLevel::for_ascii_line(line, 8)
    };
    diff.postprocess_with_heuristic(input, IndentHeuristic::new(indent));
    diff.hunks().collect()
}

/// The edits that blame uses. When it needs no context, git first drops the files' common suffix in
/// whole blocks. That can move a hunk, so this does the same.
pub fn edits_without_context(old: &[u8], new: &[u8]) -> Vec<Hunk> {
    const BLOCK: usize = 1024;
    let blocks = old.rchunks_exact(BLOCK).zip(new.rchunks_exact(BLOCK));
    let common = &old[old.len() - BLOCK * blocks.take_while(|(a, b)| a == b).count()..];
    let dropped = memchr::memchr(b'\n', common).map_or(0, |end| common.len() - end - 1);
    let [old, new] = [old, new].map(|it| &it[..it.len() - dropped]);
    edits(&numbered(old, new))
}

/// Groups the edits into hunks, each with the old lines that it shows: its context, and each of
/// `blocks` that it changes.
fn grouped(edits: &[Hunk], lines: u32, blocks: &[Range<u32>]) -> Vec<(Range<usize>, Range<u32>)> {
    let mut hunks: Vec<(Range<usize>, Range<u32>)> = Vec::new();
    for (at, Hunk { before, .. }) in edits.iter().enumerate() {
        let mut own = at..at + 1;
        let mut shown = before.start.saturating_sub(CONTEXT)..before.end + CONTEXT;
        for block in blocks.iter().filter(|it| it.start < before.end && before.start < it.end) {
            shown = shown.start.min(block.start)..shown.end.max(block.end);
        }
        while let Some((earlier, above)) = hunks.pop_if(|it| it.1.end >= shown.start) {
            own.start = earlier.start;
            shown = shown.start.min(above.start)..shown.end.max(above.end);
        }
        hunks.push((own, shown.start..shown.end.min(lines)));
    }
    hunks
}

/// With no `blocks`, these are git's hunks.
pub fn write_hunks(old: &[u8], new: &[u8], blocks: &[Range<u32>], out: &mut Vec<u8>) {
    let input = numbered(old, new);
    let edits = edits(&input);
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
    for (near, before) in grouped(&edits, input.before.len() as u32, blocks) {
        let near = &edits[near];
        let (first, last) = (&near[0], &near[near.len() - 1]);
        let (lead, trail) = (first.before.start - before.start, before.end - last.before.end);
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

/// git's default rule for hunk headers: any line that starts like an identifier begins a function.
fn function_line(line: &[u8]) -> Option<&[u8]> {
    line.first().filter(|it| it.is_ascii_alphabetic() || b"_$".contains(it))?;
    let line = &line[..line.len().min(MAX_FUNCTION_BYTES)];
    Some(&line[..=line.iter().rposition(|it| !b" \t\r\n".contains(it))?])
}

/// git cuts a hunk header at the first invalid UTF-8 sequence, or at U+FFFE or U+FFFF.
fn valid_start(bytes: &[u8]) -> &str {
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    valid.split(['\u{fffe}', '\u{ffff}']).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_block_is_shown_whole_and_no_other_is() {
        let old: String = (1..=60).map(|it| format!("{it}\n")).collect();
        let headers = |blocks: &[Range<u32>]| {
            let (new, mut out) =
                (old.replace("\n20\n", "\nx\n").replace("\n40\n", "\n40\ny\n"), Vec::new());
            write_hunks(old.as_bytes(), new.as_bytes(), blocks, &mut out);
            let text = String::from_utf8(out).unwrap();
            text.lines().filter(|it| it.starts_with('@')).collect::<String>()
        };
        assert_eq!(headers(&[0..9, 30..40]), "@@ -17,7 +17,7 @@@@ -38,6 +38,7 @@");
        assert_eq!(headers(&[9..25, 35..99]), "@@ -10,16 +10,16 @@@@ -36,25 +36,26 @@");
        assert_eq!(headers(&[18..21, 4..50]), "@@ -5,46 +5,47 @@");
    }

    #[test]
    fn lines_are_numbered_as_by_hashing_each() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let [old, new]: [Vec<u8>; 2] = std::array::from_fn(|_| {
                (0..random.usize(..40)).map(|_| b"ab\n\n"[random.usize(..4)]).collect()
            });
            let (ours, plain) =
                (numbered(&old, &new), InternedInput::new(byte_lines(&old), byte_lines(&new)));
            assert_eq!((ours.before, ours.after), (plain.before, plain.after));
        }
    }
}
