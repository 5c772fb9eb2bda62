//! MinHash: a short signature of a text, from which the share of word sequences that two texts have
//! in common can be estimated. Only similar signatures are compared, so the time grows linearly.

use rayon::prelude::*;

use crate::tablewise::disjoint_sets::DisjointSets;
use oraclebuild_core::error::Result;
use oraclebuild_engine::stop_if_interrupted;

pub const HASHES: usize = 128;
/// One byte of each least hash, which is enough to tell whether two are the same.
pub type Signature = [u8; HASHES];
/// How many unlike rows of one bucket a row is compared with.
const MAX_COMPARED: usize = 16;

const fn mixed(mut bits: u64) -> u64 {
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

fn extended(hash: u64, next: u64) -> u64 {
    (hash ^ next).wrapping_mul(0x100_0000_01b3)
}

/// A fast hash that is the same on every machine.
pub fn hash(bytes: &[u8]) -> u64 {
    mixed(bytes.iter().fold(1, |all, it| extended(all, (*it).into())))
}

/// A hash of each word, in lower case. In a script that has no spaces, each character is a word.
pub fn words(text: &str) -> Vec<u64> {
    let (mut found, mut word) = (Vec::new(), None);
    for next in text.chars() {
        let stands_alone = matches!(next, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{2e80}'..='\u{9fff}');
        if stands_alone || !next.is_alphanumeric() {
            found.extend(word.take().map(mixed));
        }
        if next.is_alphanumeric() {
            word = Some(
                next.to_lowercase().fold(word.unwrap_or(1), |all, it| extended(all, it.into())),
            );
            found.extend(word.take_if(|_| stands_alone).map(mixed));
        }
    }
    found.extend(word.map(mixed));
    found
}

/// A hash of each run of `length` words. Fewer words are one run.
pub fn shingles(words: &[u64], length: usize) -> impl Iterator<Item = u64> {
    words
        .windows(length.min(words.len()).max(1))
        .map(|it| it.iter().fold(1, |all, word| mixed(all ^ word)))
}

/// The odd multipliers of the hash functions.
const FACTORS: [u32; HASHES] = {
    let (mut factors, mut at) = ([0; HASHES], 0);
    while at < HASHES {
        factors[at] = mixed(at as u64 + 1) as u32 | 1;
        at += 1;
    }
    factors
};

pub fn signature(text: &str, length: usize) -> Signature {
    let mut words = words(text);
    words.extend(words.is_empty().then(|| hash(text.trim().as_bytes())));
    let mut least = [i32::MAX; HASHES];
    for shingle in shingles(&words, length) {
        for (least, factor) in least.iter_mut().zip(FACTORS) {
            *least = (*least)
                .min((shingle as u32).wrapping_mul(factor).wrapping_add((shingle >> 32) as u32)
                    as i32);
        }
    }
    least.map(|it| mixed(it as u64) as u8)
}

/// For each row, the first of those that it is joined to, directly or through others.
pub fn firsts(signatures: &[Option<Signature>], threshold: f64) -> Result<Vec<u32>> {
    // Unequal hashes have the same byte once in 256 times.
    let needed = ((threshold + (1.0 - threshold) / 256.0) * HASHES as f64).round() as usize;
    let is_alike = |a: u32, b: u32| {
        let [Some(a), Some(b)] = [a, b].map(|it| &signatures[it as usize]) else { return false };
        a.iter().zip(b).filter(|it| it.0 == it.1).count() >= needed
    };
    // The widest bands with which a pair at the threshold still shares one 99 times in 100.
    let misses =
        |width: &usize| (1.0 - threshold.powi(*width as i32)).powi((HASHES / width) as i32);
    let width = (3..=8).rev().find(|it| misses(it) < 0.01).unwrap_or(3);
    let mut sets = DisjointSets::new(signatures.len() as u32);
    for start in (0..HASHES / width).map(|it| it * width) {
        stop_if_interrupted()?;
        let band = |it: &Signature| {
            it[start..start + width].iter().fold(0, |all, byte| all << 8 | u64::from(*byte))
        };
        let mut rows = Vec::from_iter(
            signatures.iter().zip(0..).filter_map(|(it, at)| Some((band(it.as_ref()?), at))),
        );
        rows.par_sort_unstable();
        for bucket in rows.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() > 1) {
            let mut unlike: Vec<u32> = Vec::new();
            for &(_, row) in bucket {
                match unlike.iter().rev().take(MAX_COMPARED).find(|it| is_alike(**it, row)) {
                    Some(earlier) => sets.join(*earlier, row),
                    None => unlike.push(row),
                }
            }
        }
    }
    Ok(sets.into_firsts())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_spacing_and_punctuation_do_not_count() {
        assert_eq!(words("It's  ÉASY,\nno?"), words("it s éasy no"));
        assert_eq!(words("日本語ok").len(), 4);
        assert_ne!(signature("!!!", 5), signature("???", 5));
    }

    #[test]
    fn texts_are_joined_if_and_only_if_they_are_alike() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut texts = Vec::new();
        for _ in 0..200 {
            let mut words = Vec::from_iter((0..120).map(|_| format!("w{}", random.u32(..))));
            // One changed word leaves 92% of the runs in common, and six leave 59%.
            for changed in [&[][..], &[60], &[10, 25, 40, 80, 95, 110]] {
                changed.iter().for_each(|at| words[*at] = format!("x{}", random.u32(..)));
                texts.push(Some(signature(&words.join(" "), 5)));
            }
        }
        texts.extend([None, None]);
        let expected = (0..602).map(|it| if it % 3 == 1 && it < 600 { it - 1 } else { it });
        assert_eq!(firsts(&texts, 0.8).unwrap(), Vec::from_iter(expected));
    }
}
