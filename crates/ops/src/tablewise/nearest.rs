//! Matches rows to the other rows that are most like them, without using a row twice.

use std::collections::BTreeSet;

use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Digest, Value};
use oraclebuild_engine::stop_if_interrupted;

/// How many rows on either side are compared, which keeps the time linear.
const MAX_COMPARED: usize = 500;

/// One measure of a row: a number, or the hash of any other value.
#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Number(f32),
    Other(u32),
}

impl Measure {
    pub fn of(value: &Value) -> Self {
        let number = value.as_f64().map(|it| it as f32).filter(|it| it.is_finite());
        number
            .map_or_else(|| Self::Other(Digest::of(value.to_json()).number() as u32), Self::Number)
    }

    fn distance(self, other: Self) -> f32 {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => (a - b).abs(),
            _ => f32::from(u8::from(self != other)),
        }
    }

    fn rank(self) -> (bool, f64) {
        match self {
            Self::Number(number) => (false, number.into()),
            Self::Other(hash) => (true, hash.into()),
        }
    }
}

pub struct Point {
    pub row: usize,
    /// A random number, which breaks ties.
    pub draw: f64,
    pub measures: Box<[Measure]>,
}

impl Point {
    fn order(&self, other: &Self) -> std::cmp::Ordering {
        let [a, b] =
            [self, other].map(|it| it.measures.first().map(|it| it.rank()).unwrap_or_default());
        a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(self.draw.total_cmp(&other.draw))
    }

    fn distances<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = f32> {
        self.measures.iter().zip(&other.measures).map(|(a, b)| a.distance(*b))
    }
}

/// Gives each of `wanting` about `ratio` of `offered`, as pairs of the offered row and the wanting
/// one. Every row gets its first before any gets its second.
pub fn nearest(wanting: &[Point], mut offered: Vec<Point>, ratio: f64) -> Result<Vec<[usize; 2]>> {
    offered.sort_by(Point::order);
    let (mut free, mut pairs) = (BTreeSet::from_iter(0..offered.len()), Vec::new());
    let count = ((wanting.len() as f64 * ratio).round() as usize).min(offered.len());
    for turn in 0..count {
        stop_if_interrupted()?;
        // A last round that not every row has a turn in is spread evenly.
        let (round, place) = (turn / wanting.len(), turn % wanting.len());
        let turns = (count - round * wanting.len()).min(wanting.len());
        let point = &wanting[place * wanting.len() / turns];
        let start = offered.partition_point(|it| it.order(point).is_lt());
        let mut best: Option<(f32, usize)> = None;
        let sides: [&mut dyn Iterator<Item = &usize>; 2] =
            [&mut free.range(start..), &mut free.range(..start).rev()];
        for side in sides {
            for &at in side.take(MAX_COMPARED) {
                let least = point.distances(&offered[at]).next().unwrap_or_default();
                if best.is_some_and(|it| it.0 <= least) {
                    break;
                }
                let distance = point.distances(&offered[at]).sum();
                best = best.filter(|it| it.0 <= distance).or(Some((distance, at)));
            }
        }
        let Some((_, at)) = best else { break };
        free.remove(&at);
        pairs.push([offered[at].row, point.row]);
    }
    Ok(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn points(rows: &[(i64, &str)]) -> Vec<Point> {
        let point = |(row, (number, text)): (usize, &(i64, &str))| Point {
            row,
            draw: row as f64,
            measures: [Value::Int(*number), (*text).into()].iter().map(Measure::of).collect(),
        };
        rows.iter().enumerate().map(point).collect()
    }

    #[test]
    fn each_row_gets_the_nearest_that_are_left() {
        let offered = [(0, "a"), (10, "b"), (10, "a"), (12, "a"), (50, "a"), (99, "a")];
        let drawn =
            |ratio| nearest(&points(&[(10, "a"), (49, "b")]), points(&offered), ratio).unwrap();
        assert_eq!(drawn(1.0), [[2, 0], [4, 1]]);
        assert_eq!(drawn(1.5), [[2, 0], [4, 1], [1, 0]]);
        assert_eq!([0.0, 0.5, 2.0, 1e30].map(|it| drawn(it).len()), [0, 1, 4, 6]);
        assert!(nearest(&[], points(&offered), 1.0).unwrap().is_empty());
    }
}
