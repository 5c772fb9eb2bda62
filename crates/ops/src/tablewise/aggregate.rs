//! Columns that sum up several rows, as `collect`, `group` and `lookup` declare them.

use std::collections::BTreeMap;

use crate::rowwise::columns::{DOC, ROLE, TYPE, describe};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Type, Value};
use oraclebuild_lang::{Entry, Expr, Key, Row, Settings, Takes};

#[derive(Clone, Copy, PartialEq)]
enum Function {
    Value,
    Count,
    Sum,
    Mean,
    Min,
    Max,
    List,
    Set,
    First,
    Last,
    Any,
    All,
    Mode,
    Auc,
}

const FUNCTIONS: [(&str, Function); 14] = [
    ("value", Function::Value),
    ("count", Function::Count),
    ("sum", Function::Sum),
    ("mean", Function::Mean),
    ("min", Function::Min),
    ("max", Function::Max),
    ("list", Function::List),
    ("set", Function::Set),
    ("first", Function::First),
    ("last", Function::Last),
    ("any", Function::Any),
    ("all", Function::All),
    ("mode", Function::Mode),
    ("auc", Function::Auc),
];

const KEYS: [Key; FUNCTIONS.len() + 3] = {
    let mut keys = [TYPE; FUNCTIONS.len() + 3];
    (keys[1], keys[2]) = (DOC, ROLE);
    let mut at = 0;
    while at < FUNCTIONS.len() {
        keys[at + 3] = Key::new(FUNCTIONS[at].0, Takes::Expr, "Of this expression, over the rows.");
        at += 1;
    }
    keys
};
pub const COLUMNS: Key = Key::new(
    "columns",
    Takes::Named(&Takes::Either(&[Takes::Expr, Takes::Record(&KEYS)])),
    "For each name, `count` or {FUNCTION: EXPRESSION}.",
);

/// Subtotals of fewer rows would be larger than the rows.
const MIN_CONDENSED_ROWS: usize = 8;
const FAILURE: &str = "failure";
const STATES: &str = "states";

struct Aggregate {
    name: String,
    function: Function,
    input: Expr,
    ty: Option<Type>,
}

pub struct Aggregates(Vec<Aggregate>);

impl Aggregates {
    pub fn declare(settings: &mut Settings<'_>) -> Result<Self> {
        let entries = settings.raw("columns").map_or(Ok(&[][..]), |columns| columns.entries())?;
        entries
            .iter()
            .map(|entry| Aggregate::declare(entry, settings))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// What one row contributes: a list with an item for each column, or the text of its failure.
    pub fn inputs(&self, row: &Row) -> Value {
        let inputs = self.0.iter().map(|it| it.input.eval(row)).collect::<Result<Vec<_>, _>>();
        inputs.map_or_else(Value::from, Value::list)
    }

    /// Condenses what `inputs` gave for some consecutive rows into one value, for `Totals::merge`.
    /// That is a list of the rows' own inputs, or a map that holds their subtotals.
    pub fn condense(&self, rows: Vec<Value>) -> Value {
        // A sum of floats depends on the order of its terms, so it has no exact subtotal.
        let has_sum = self.0.iter().any(|it| matches!(it.function, Function::Sum | Function::Mean));
        if has_sum || rows.len() < MIN_CONDENSED_ROWS {
            return Value::list(rows);
        }
        let mut totals = self.start();
        rows.iter().for_each(|it| totals.add(it));
        Value::map([
            (FAILURE, totals.failure.into()),
            (STATES, Value::list(totals.states.into_iter().map(State::into_value))),
        ])
    }

    pub fn start(&self) -> Totals<'_> {
        Totals {
            aggregates: &self.0,
            states: self.0.iter().map(|_| State::default()).collect(),
            failure: None,
        }
    }
}

impl Aggregate {
    fn declare(entry: &Entry, settings: &mut Settings<'_>) -> Result<Self> {
        let names = FUNCTIONS.map(|(name, _)| name);
        let (function, input) = if entry.value.is_map() {
            entry.value.allow_keys(&KEYS, "a column")?;
            let mut given =
                FUNCTIONS.iter().filter_map(|(name, it)| Some((*it, entry.value.get(name)?)));
            let (Some((function, input)), None) = (given.next(), given.next()) else {
                return Err(entry
                    .at
                    .error(format!("`{}` needs exactly one function", entry.name))
                    .suggest("", names));
            };
            (function, settings.compile(input)?)
        } else if entry.value.text()? == "count" {
            (Function::Count, Expr::constant(true.into()))
        } else {
            (Function::Value, settings.compile(&entry.value)?)
        };
        let column = describe(entry)?;
        let (implied, copies) = match function {
            Function::Count => (Some(Type::Int), None),
            Function::Mean | Function::Auc => (Some(Type::Float), None),
            Function::Any | Function::All => (Some(Type::Bool), None),
            Function::Sum | Function::List | Function::Set => (None, None),
            _ => (None, settings.named_by(&input)),
        };
        let ty = column.ty.clone();
        settings.declare([Column { ty: ty.clone().or(implied), copies, ..column }])?;
        Ok(Self { name: entry.name.clone(), function, input, ty })
    }
}

#[derive(Default)]
struct State {
    count: usize,
    value: Value,
    items: Vec<Value>,
    /// Each distinct value and its count, by its JSON text.
    distinct: BTreeMap<String, (Value, usize)>,
}

pub struct Totals<'a> {
    aggregates: &'a [Aggregate],
    states: Vec<State>,
    failure: Option<String>,
}

impl Totals<'_> {
    /// Adds what `Aggregates::inputs` gave for a row.
    pub fn add(&mut self, inputs: &Value) {
        if let Some(reason) = inputs.as_str() {
            self.failure.get_or_insert(reason.into());
            return;
        }
        for ((aggregate, state), input) in
            self.aggregates.iter().zip(&mut self.states).zip(inputs.items())
        {
            if let Err(cause) = state.add(aggregate.function, input) {
                self.failure.get_or_insert(format!("column `{}`: {cause}", aggregate.name));
            }
        }
    }

    /// Adds what `Aggregates::condense` gave. The result is that of adding its rows one by one.
    pub fn merge(&mut self, condensed: &Value) {
        if let Value::List(rows) = condensed {
            return rows.iter().for_each(|it| self.add(it));
        }
        self.failure = self.failure.take().or(condensed.field(FAILURE).as_str().map(String::from));
        let states =
            self.aggregates.iter().zip(&mut self.states).zip(condensed.field(STATES).items());
        states.for_each(|((aggregate, state), later)| state.merge(aggregate.function, later));
    }

    pub fn finish(self) -> Result<Vec<Value>, String> {
        let finish = |(Aggregate { name, function, ty, .. }, state): (&Aggregate, State)| {
            let value = state.finish(*function);
            ty.as_ref()
                .map_or(Ok(value.clone()), |ty| ty.fit(&value))
                .map_err(|cause| format!("column `{name}`: {cause}"))
        };
        self.failure
            .map_or_else(|| self.aggregates.iter().zip(self.states).map(finish).collect(), Err)
    }
}

impl State {
    fn add(&mut self, function: Function, input: &Value) -> Result<(), String> {
        use Function::*;
        let is_first = self.count == 0;
        let counts = match function {
            Value => true,
            Count | Any => input.is_true(),
            All => !input.is_true() && !input.is_null(),
            _ => !input.is_null(),
        };
        if !counts {
            return Ok(());
        }
        self.count += 1;
        match function {
            Sum | Mean => {
                self.value = sum(
                    if is_first { &oraclebuild_core::table::Value::Int(0) } else { &self.value },
                    input,
                )?
            }
            Value | First | Min | Max if is_first => self.value = input.clone(),
            Min if input.order(&self.value).is_lt() => self.value = input.clone(),
            Max if input.order(&self.value).is_gt() => self.value = input.clone(),
            Last => self.value = input.clone(),
            Auc if !matches!(input.items(), [_, score] if score.is_null() || score.as_f64().is_some()) =>
            {
                return Err(format!("`auc` needs [LABEL, SCORE], and got {}", input.quoted()));
            }
            List | Auc => self.items.push(input.clone()),
            Set | Mode => self.distinct.entry(input.to_json()).or_insert((input.clone(), 0)).1 += 1,
            _ => {}
        }
        Ok(())
    }

    fn into_value(self) -> Value {
        let distinct =
            self.distinct.into_values().map(|(value, count)| Value::list([value, count.into()]));
        Value::list([self.count.into(), self.value, Value::list(self.items), Value::list(distinct)])
    }

    /// Adds the state of later rows, as `into_value` gave it. It is never that of a sum.
    fn merge(&mut self, function: Function, later: &Value) {
        let [count, value, items, distinct] = later.items() else { return };
        let (before, count) = (self.count, count.as_usize().unwrap_or_default());
        if count > 0
            && matches!(
                function,
                Function::Value | Function::First | Function::Last | Function::Min | Function::Max
            )
        {
            self.add(function, value).ok();
        }
        self.count = before + count;
        self.items.extend_from_slice(items.items());
        for pair in distinct.items() {
            let [value, count] = pair.items() else { continue };
            self.distinct.entry(value.to_json()).or_insert((value.clone(), 0)).1 +=
                count.as_usize().unwrap_or_default();
        }
    }

    fn finish(self, function: Function) -> Value {
        let mut distinct: Vec<(Value, usize)> = self.distinct.into_values().collect();
        distinct.sort_by(|a, b| a.0.order(&b.0));
        match function {
            Function::Count => self.count.into(),
            Function::Any => (self.count > 0).into(),
            Function::All => (self.count == 0).into(),
            Function::Sum if self.count == 0 => Value::Int(0),
            Function::Mean => {
                self.value.as_f64().map(|sum| Value::any_float(sum / self.count as f64)).into()
            }
            Function::List => Value::list(self.items),
            Function::Auc => auc(&self.items).into(),
            Function::Set => Value::list(distinct.into_iter().map(|it| it.0)),
            Function::Mode => {
                distinct.into_iter().rev().max_by_key(|it| it.1).map(|it| it.0).into()
            }
            _ => self.value,
        }
    }
}

/// The chance that a row whose label is true scores above one whose label is false. A tie counts
/// half. Each row is a list of its label and its score.
fn auc(rows: &[Value]) -> Option<f64> {
    let scored = |row: &Value| match row.items() {
        [label, score] if !label.is_null() => Some((score.as_f64()?, label.is_true())),
        _ => None,
    };
    let mut rows: Vec<(f64, bool)> = rows.iter().filter_map(scored).collect();
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut wins, mut trues, mut falses) = (0.0, 0.0, 0.0);
    for tied in rows.chunk_by(|a, b| a.0 == b.0) {
        let [no, yes] =
            [false, true].map(|label| tied.iter().filter(|it| it.1 == label).count() as f64);
        wins += yes * (falses + no / 2.0);
        (trues, falses) = (trues + yes, falses + no);
    }
    (trues * falses > 0.0).then(|| wins / (trues * falses))
}

/// Adds two numbers. A sum of integers stays exact.
fn sum(total: &Value, input: &Value) -> Result<Value, String> {
    if let (Some(a), Some(b)) = (total.as_integer(), input.as_integer()) {
        let exact = i64::try_from(a + b).map(Value::from).or(u64::try_from(a + b).map(Value::from));
        return exact.map_err(|_| "the sum does not fit in 64 bits".into());
    }
    let sum = total
        .as_f64()
        .zip(input.as_f64())
        .filter(|(a, b)| (a + b).is_finite() || !(a.is_finite() && b.is_finite()));
    sum.map(|(a, b)| Value::any_float(a + b))
        .ok_or_else(|| format!("cannot add {}", input.quoted()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auc_is_the_share_of_pairs_in_the_right_order() {
        let of = |rows: serde_json::Value| auc(Value::from(rows).items());
        assert_eq!(
            of(serde_json::json!([[true, 3], [false, 1], [true, 2], [false, 2], [null, 9]])),
            Some(0.875)
        );
        assert_eq!(of(serde_json::json!([[true, 3], [false, null]])), None);
    }

    #[test]
    fn merging_subtotals_equals_adding_every_row() {
        let values: [Value; 8] = [
            Value::Null,
            true.into(),
            false.into(),
            1_i64.into(),
            0.1.into(),
            1.0.into(),
            "a".into(),
            Value::list(["b"]),
        ];
        for (seed, (_, function)) in (0..650).zip(FUNCTIONS.into_iter().cycle()) {
            let mut random = fastrand::Rng::with_seed(seed);
            let columns = Aggregates(vec![Aggregate {
                name: "x".into(),
                function,
                input: Expr::constant(Value::Null),
                ty: None,
            }]);
            let (mut one_by_one, mut merged) = (columns.start(), columns.start());
            for _ in 0..4 {
                let (count, kinds) = (random.usize(..20), random.usize(1..=values.len()));
                let row = |_| match random.u8(..) {
                    0 => format!("failure {}", random.u8(..)).into(),
                    _ => Value::list([values[random.usize(..kinds)].clone()]),
                };
                let rows: Vec<Value> = (0..count).map(row).collect();
                rows.iter().for_each(|it| one_by_one.add(it));
                merged.merge(&columns.condense(rows));
            }
            assert_eq!(merged.finish(), one_by_one.finish(), "seed {seed}");
        }
    }
}
