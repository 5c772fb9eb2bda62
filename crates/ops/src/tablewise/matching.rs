//! The values by which rows find each other.

use oraclebuild_core::table::{Encoder, Text, Value};
use oraclebuild_engine::fingerprint;

/// A value, or the items of a list, as texts to match on. Null and empty text match nothing.
pub fn distinct_texts(value: &Value) -> Vec<Text> {
    let mut texts: Vec<Text> =
        value.items().iter().map(Value::to_key).filter(|it| !it.is_empty()).collect();
    texts.sort();
    texts.dedup();
    texts
}

/// Their fingerprints, as one note.
pub fn note_values(value: &Value, note: &mut Encoder) {
    note.bytes(distinct_texts(value).iter().flat_map(|it| fingerprint(&**it)).collect::<Vec<_>>());
}
