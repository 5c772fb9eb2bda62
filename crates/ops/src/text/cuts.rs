//! Cuts a text that is too long. Each place to cut has a rank that depends only on the text beside
//! it, so an edit moves no cut that is far from it.

use std::ops::Range;

use super::sections::Fences;

/// How many bytes after a place decide its rank.
const RANKED_BYTES: usize = 24;
/// A piece that is shorter than this share of the limit joins a neighbour, if they fit.
const SHORT_SHARE: usize = 3;

/// The places to cut, from the best kind to the worst: between paragraphs, between lines, after a
/// sentence, and between words.
fn places(text: &str, kind: usize) -> Vec<usize> {
    let (mut fences, mut at, mut found, mut follows_blank) =
        (Fences::default(), 0, Vec::new(), false);
    if kind < 2 {
        for line in text.split_inclusive('\n') {
            let is_blank = line.trim().is_empty();
            found.extend((at > 0 && !is_blank && (kind == 1 || follows_blank)).then_some(at));
            follows_blank = !fences.takes(line) && is_blank;
            at += line.len();
        }
        return found;
    }
    let mut before = [' '; 2];
    for (at, next) in text.char_indices() {
        let ends_word = before[1].is_whitespace() && at > 0;
        let ends_sentence = ends_word && ".!?".contains(before[0]) || "。！？".contains(before[1]);
        found.extend(
            (!next.is_whitespace() && if kind == 2 { ends_sentence } else { ends_word })
                .then_some(at),
        );
        before = [before[1], next];
    }
    found
}

fn rank(text: &str, at: usize) -> u64 {
    super::minhash::hash(&text.as_bytes()[at..(at + RANKED_BYTES).min(text.len())])
}

fn fits(text: &str, max_chars: usize) -> bool {
    text.len() <= max_chars || text.len() / 4 <= max_chars && text.chars().count() <= max_chars
}

/// Cuts at the place of the lowest rank, and then each side likewise, until the pieces fit.
fn cut(
    text: &str,
    whole: Range<usize>,
    kind: usize,
    max_chars: usize,
    pieces: &mut Vec<Range<usize>>,
) {
    if kind > 3 {
        let starts = Vec::from_iter(
            text[whole.clone()].char_indices().step_by(max_chars).map(|it| whole.start + it.0),
        );
        let ends = starts.iter().skip(1).chain([&whole.end]);
        return pieces.extend(starts.iter().zip(ends).map(|(start, end)| *start..*end));
    }
    let places = places(&text[whole.clone()], kind).into_iter().map(|it| whole.start + it);
    let places = Vec::from_iter(places.map(|at| (at, rank(text, at))));
    let mut open = vec![(whole, &places[..])];
    while let Some((range, within)) = open.pop() {
        // Of equal ranks the middle one wins, so that a text that repeats itself is halved.
        let lowest = |at: &usize| (within[*at].1, at.abs_diff(within.len() / 2));
        if fits(&text[range.clone()], max_chars) {
            pieces.push(range);
        } else if let Some(best) = (0..within.len()).min_by_key(lowest) {
            let at = within[best].0;
            open.extend([(at..range.end, &within[best + 1..]), (range.start..at, &within[..best])]);
        } else {
            cut(text, range, kind + 1, max_chars, pieces);
        }
    }
}

/// Pieces of at most `max_chars` characters that cover the text, in order.
pub fn pieces(text: &str, max_chars: usize) -> Vec<Range<usize>> {
    let (mut cuts, mut joined) = (Vec::new(), Vec::<Range<usize>>::new());
    cut(text, 0..text.len(), 0, max_chars, &mut cuts);
    let is_short = |it: &Range<usize>| fits(&text[it.clone()], max_chars / SHORT_SHARE);
    for piece in cuts {
        match joined.last_mut() {
            Some(last)
                if (is_short(last) || is_short(&piece))
                    && fits(&text[last.start..piece.end], max_chars) =>
            {
                last.end = piece.end
            }
            _ => joined.push(piece),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn texts(text: &str, max_chars: usize) -> Vec<&str> {
        let found = Vec::from_iter(pieces(text, max_chars).into_iter().map(|it| &text[it]));
        assert_eq!(found.concat(), text);
        assert!(found.iter().all(|it| it.chars().count() <= max_chars));
        found
    }

    #[test]
    fn any_text_is_covered_by_pieces_that_fit() {
        let parts = ["a", "é", " ", "\n", "\n\n", ". ", "。", "```\n", "字字字"];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let kinds = random.usize(1..=parts.len());
            let text: String =
                (0..random.usize(..300)).map(|_| parts[random.usize(..kinds)]).collect();
            texts(&text, random.usize(1..60));
        }
    }

    #[test]
    fn an_edit_changes_only_the_pieces_near_it() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut paragraph = || {
                (0..random.usize(5..60))
                    .map(|_| format!("w{} ", random.u16(..)))
                    .collect::<String>()
                    + "\n\n"
            };
            let mut paragraphs = Vec::from_iter((0..200).map(|_| paragraph()));
            let before = paragraphs.concat();
            paragraphs[seed as usize] = paragraph();
            let after = paragraphs.concat();
            let old: HashSet<&str> = texts(&before, 1000).into_iter().collect();
            let new = texts(&after, 1000);
            assert!(new.iter().filter(|it| !old.contains(*it)).count() <= 5, "seed {seed}");
            assert!(
                new.iter().all(|it| it.ends_with("\n\n")) && new.len() < 2 * after.len() / 1000
            );
        }
    }
}
