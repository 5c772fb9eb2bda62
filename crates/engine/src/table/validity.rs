//! What an op records about a whole shard, besides its rows.

use serde::Serialize;
use serde::de::DeserializeOwned;

use oraclebuild_core::table::{Fields, Value};

/// An outside fact that a stored shard depends on and that no key covers, such as "these files were
/// missing". The op chooses the type. The shard is stale once the op says that the fact is false.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Validity(pub(crate) Value);

impl Validity {
    pub fn of(fact: &impl Serialize) -> Self {
        Self(serde_json::to_value(fact).unwrap_or_default().into())
    }

    /// Whether the shard depends on no outside fact.
    pub fn is_unconditional(&self) -> bool {
        self.0.is_null()
    }

    /// The fact, or `None` if it has another type. An op then takes the shard to be stale.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        read(&self.0)
    }
}

/// What a shard's answers used of a paid service, so that a later run can say what the cache saved.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PaidUsage {
    /// The rows that have a paid answer.
    pub rows: usize,
    amounts: Fields,
}

impl PaidUsage {
    pub fn of_rows(rows: usize) -> Self {
        Self { rows, amounts: Fields::new() }
    }

    /// Records an amount, which must be a struct, under a name that the op chooses.
    pub fn set(&mut self, name: &str, amount: &impl Serialize) {
        self.amounts.insert(name.into(), Validity::of(amount).0);
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        read(self.amounts.get(name)?)
    }
}

fn read<T: DeserializeOwned>(value: &Value) -> Option<T> {
    serde_json::to_value(value).and_then(serde_json::from_value).ok()
}

const ROWS: &str = "rows";

/// A stored shard has one value for both. With usage it is a map, in which `rows` and the nested
/// maps are the usage, and the other fields are the validity.
pub(super) fn to_stored(validity: &Validity, usage: Option<&PaidUsage>) -> Value {
    let Some(PaidUsage { rows, amounts }) = usage else { return validity.0.clone() };
    let mut fields = amounts.clone();
    fields.insert(ROWS.into(), (*rows).into());
    if let Value::Map(facts) = &validity.0 {
        fields.extend((**facts).clone());
    }
    fields.into()
}

pub(super) fn from_stored(stored: Value) -> (Validity, Option<PaidUsage>) {
    let (Value::Map(fields), Some(rows)) = (&stored, stored.field(ROWS).as_usize()) else {
        return (Validity(stored), None);
    };
    let others = (**fields).clone().into_iter().filter(|it| *it.0 != *ROWS);
    let (amounts, facts): (Fields, Fields) = others.partition(|it| matches!(it.1, Value::Map(_)));
    (Validity((!facts.is_empty()).then_some(facts).into()), Some(PaidUsage { rows, amounts }))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    #[test]
    fn the_first_releases_single_value_splits_into_validity_and_usage() {
        let stored: Value = json!({"rows": 3, "tokens": {"input": 7}, "cut_off_at": 64}).into();
        let (validity, usage) = from_stored(stored.clone());
        assert_eq!(validity.read::<Json>(), Some(json!({"cut_off_at": 64})));
        assert_eq!(
            usage.as_ref().map(|it| (it.rows, it.get("tokens"))),
            Some((3, Some(json!({"input": 7}))))
        );
        assert_eq!(to_stored(&validity, usage.as_ref()), stored);

        let unpaid: Value = json!({"objects": {"missing": ["a"]}}).into();
        assert_eq!(from_stored(unpaid.clone()), (Validity(unpaid), None));
    }
}
