//! Splits prose and code into terms, so that `escapeHtml` matches "HTML escaping".

use std::sync::LazyLock;

/// The hash of a word's stem, or of a whole compound name.
pub type Term = u32;

const MAX_WORD_BYTES: usize = 64;
/// Shorter numbers are years, sizes and parts of versions.
const MIN_DIGITS: usize = 5;
const MIN_STEM_BYTES: usize = 3;
const ENDINGS: [&str; 12] =
    ["ations", "ation", "ating", "ated", "ates", "ate", "ing", "ion", "ed", "es", "e", "s"];
/// Common English, and the words that nearly every advisory has.
const STOP_WORDS: &str = "a about after all also an and any are as at be because been before being \
    but by can could did do does due during each for from had has have how however if in into is \
    it its may might more must no not of on only or other our should since so some such than that \
    the their them then there these they this those through thus to under until up us use used \
    using via was we were what when where whether which while who will with within would you your \
    advisory affected allow com commit cve cwe description details discovered exists fix ghsa \
    github http https impact information issue later org patch possible prior questions \
    references release summary upgrade version vulnerability vulnerable workaround www";

fn hash(bytes: impl Iterator<Item = u8>) -> Term {
    // `z` counts as `s`, for the two spellings of "sanitise".
    let usual =
        bytes.map(|it| it.to_ascii_lowercase()).map(|it| if it == b'z' { b's' } else { it });
    usual.fold(0x811c_9dc5, |hash, it| (hash ^ u32::from(it)).wrapping_mul(0x0100_0193))
}

fn stem(word: &[u8]) -> Term {
    let without = |ending: &&str| {
        let (stem, end) = word.split_at(word.len().checked_sub(ending.len())?);
        let is_ending = end.eq_ignore_ascii_case(ending.as_bytes()) && !word.ends_with(b"ss");
        (is_ending && stem.len() >= MIN_STEM_BYTES).then_some(stem)
    };
    hash(ENDINGS.iter().find_map(without).unwrap_or(word).iter().copied())
}

fn parts(name: &str) -> impl Iterator<Item = &str> {
    name.split('_').filter(|it| !it.is_empty()).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let bytes = rest.as_bytes();
            // A part starts at the capital in `fooBar`, and at the last capital in `XMLParser`.
            let starts_part = |at: &usize| {
                bytes[*at].is_ascii_uppercase()
                    && (bytes[at - 1].is_ascii_lowercase()
                        || bytes.get(at + 2).is_some() && bytes[at + 1].is_ascii_lowercase())
            };
            let part;
            (part, rest) = rest.split_at((1..rest.len()).find(starts_part).unwrap_or(rest.len()));
            Some(part).filter(|it| !it.is_empty())
        })
    })
}

/// Calls `visit` with each term, its spelling, and whether it is a whole name of several parts.
pub fn each_term<'a>(text: &'a str, mut visit: impl FnMut(Term, &'a str, bool)) {
    static STOPS: LazyLock<foldhash::HashSet<Term>> =
        LazyLock::new(|| STOP_WORDS.split(' ').map(|it| stem(it.as_bytes())).collect());
    let names = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    for name in names.filter(|it| (2..=MAX_WORD_BYTES).contains(&it.len())) {
        let mut count = 0;
        for part in parts(name) {
            count += 1;
            let least = if part.bytes().all(|it| it.is_ascii_digit()) { MIN_DIGITS } else { 2 };
            let term = stem(part.as_bytes());
            if part.len() >= least && !STOPS.contains(&term) {
                visit(term, part, false);
            }
        }
        if count > 1 {
            visit(stem(&Vec::from_iter(name.bytes().filter(|it| *it != b'_'))), name, true);
        }
    }
}

/// A set of terms, sorted so that sums over it do not depend on a hasher.
#[derive(Default)]
pub struct Terms(Vec<Term>);

impl Terms {
    pub fn add(&mut self, text: &str) {
        each_term(text, |term, _, _| self.0.push(term));
    }

    pub fn sorted(mut self) -> Self {
        self.0.sort_unstable();
        self.0.dedup();
        self.0.shrink_to_fit();
        self
    }

    pub fn of(text: &str) -> Self {
        let mut terms = Self::default();
        terms.add(text);
        terms.sorted()
    }

    pub fn has(&self, term: Term) -> bool {
        self.0.binary_search(&term).is_ok()
    }

    pub fn all(&self) -> &[Term] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_and_code_share_their_terms() {
        let covers = |code: &str, prose: &str| {
            let (code, prose) = (Terms::of(code), Terms::of(prose));
            !prose.all().is_empty() && prose.all().iter().all(|it| code.has(*it))
        };
        assert!(covers("escapeHTMLTags(x)", "the escaping of an HTML tag"));
        assert!(covers("sanitize_path", "sanitisePath"));
        assert!(covers("validate", "validation"));
        assert!(!covers("parse(url)", "parse_url"));
        assert!(Terms::of("The 2024 vulnerability, é").all().is_empty());
    }
}
