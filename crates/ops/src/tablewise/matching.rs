//! The values by which rows find each other.

use oraclebuild_core::table::{Encoder, Text, Value};
use oraclebuild_engine::{Fingerprint, fingerprint};

/// A value, or the items of a list, as texts to match on. Null and empty text match nothing.
pub fn distinct_texts(value: &Value) -> Vec<Text> {
    let mut texts: Vec<Text> =
        value.items().iter().map(Value::to_key).filter(|it| !it.is_empty()).collect();
    texts.sort();
    texts.dedup();
    texts
}

/// Writes the fingerprints of `distinct_texts`, for `Summary::fingerprints` to read.
pub fn write_values(value: &Value, summary: &mut Encoder) {
    summary
        .bytes(distinct_texts(value).iter().flat_map(|it| fingerprint(&**it)).collect::<Vec<_>>());
}

/// A fingerprint as a number, which is quicker to compare.
pub fn number_of(value: &Fingerprint) -> u128 {
    u128::from_be_bytes(*value)
}

/// A set of fingerprints that may wrongly claim to hold one, about once in 16 times, but never
/// misses one. It is small enough for the processor's cache, so most values are ruled out cheaply.
pub struct Filter(Vec<u64>);

impl Filter {
    pub fn with_room_for(values: usize) -> Self {
        Self(vec![0; (values / 4).next_power_of_two()])
    }

    fn place(&self, value: &Fingerprint) -> (usize, u64) {
        let number = number_of(value) as usize;
        ((number >> 6) & (self.0.len() - 1), 1 << (number & 63))
    }

    pub fn insert(&mut self, value: &Fingerprint) {
        let (word, bit) = self.place(value);
        self.0[word] |= bit;
    }

    pub fn may_hold(&self, value: &Fingerprint) -> bool {
        let (word, bit) = self.place(value);
        self.0[word] & bit != 0
    }
}
