//! Myers diff that marks the same lines as changed as git does. Many edit scripts are valid, and
//! git uses heuristics on large files, so the limits here are git's. gix-imara-diff scores one
//! heuristic differently, which shows when two files total more than 65,000 lines.

use std::ops::Range;

/// How far to look on each side of a frequent line for lines that have no match.
const NEIGHBOURHOOD: usize = 100;
const ALWAYS_COMMON: usize = 1024;
/// A run of this many equal lines is taken as a sign of being on the right path.
const LONG_RUN: isize = 20;
const SHORTCUTS_FROM_COST: isize = 256;
const SHORTCUT_GAIN: isize = 4;

/// For each line of each side, whether it is deleted or added. Lines are given as numbers below
/// `distinct`, and equal lines have equal numbers.
pub fn changed_lines(sides: [&[u32]; 2], distinct: usize) -> [Vec<bool>; 2] {
    let [old, new] = sides;
    let head = equal_run(old.iter(), new.iter());
    let tail = equal_run(old[head..].iter().rev(), new[head..].iter().rev());
    let mut changed = sides.map(|side| {
        (0..side.len()).map(|at| (head..side.len() - tail).contains(&at)).collect::<Vec<_>>()
    });
    let kept = [(old, new), (new, old)]
        .map(|(own, other)| worth_matching(own, other, head..own.len() - tail, distinct));
    let lines = [0, 1].map(|side| kept[side].iter().map(|&at| sides[side][at]).collect::<Vec<_>>());

    let diagonals = lines[0].len() + lines[1].len() + 3;
    let max_cost = (rough_root(diagonals) as isize).max(SHORTCUTS_FROM_COST);
    let mut reach = [vec![0; diagonals], vec![0; diagonals]];
    let mut open = vec![([0..lines[0].len(), 0..lines[1].len()], false)];
    while let Some(([a, b], is_exact)) = open.pop() {
        let head = equal_run(lines[0][a.clone()].iter(), lines[1][b.clone()].iter());
        let tail = equal_run(
            lines[0][a.start + head..a.end].iter().rev(),
            lines[1][b.start + head..b.end].iter().rev(),
        );
        for (side, range) in [&a, &b].into_iter().enumerate() {
            let ends = (range.start..range.start + head).chain(range.end - tail..range.end);
            ends.for_each(|at| changed[side][kept[side][at]] = false);
        }
        let [a, b] = [a, b].map(|range| range.start + head..range.end - tail);
        if !a.is_empty() && !b.is_empty() {
            let (old, new) = (&lines[0][a.clone()], &lines[1][b.clone()]);
            let ((x, y), [before, after]) =
                split(old, new, &mut reach, (!is_exact).then_some(max_cost));
            let (x, y) = (a.start + x as usize, b.start + y as usize);
            open.extend([([a.start..x, b.start..y], before), ([x..a.end, y..b.end], after)]);
        }
    }
    changed
}

fn equal_run<'a>(a: impl Iterator<Item = &'a u32>, b: impl Iterator<Item = &'a u32>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

/// The power of two just above the square root.
fn rough_root(number: usize) -> usize {
    1 << (usize::BITS - number.leading_zeros()).div_ceil(2)
}

/// The indexes of the lines to include in the search. It omits lines that the other side lacks, and
/// frequent lines, such as blank ones, that are surrounded by such unmatched lines.
fn worth_matching(own: &[u32], other: &[u32], within: Range<usize>, distinct: usize) -> Vec<usize> {
    let mut counts = vec![0; distinct];
    other.iter().for_each(|&line| counts[line as usize] += 1);
    let common = rough_root(own.len()).min(ALWAYS_COMMON);
    let matches = |at: usize| counts[own[at] as usize];
    let tally = |neighbours: &mut dyn Iterator<Item = usize>| {
        let run =
            neighbours.take(NEIGHBOURHOOD).map(matches).take_while(|&it| it == 0 || it >= common);
        run.fold(
            (0, 1),
            |(lone, shared), it| if it == 0 { (lone + 1, shared) } else { (lone, shared + 1) },
        )
    };
    let is_stranded = |at: usize| {
        let before = tally(&mut (within.start..at).rev());
        let after = if before.0 > 0 { tally(&mut (at + 1..within.end)) } else { return false };
        after.0 > 0 && before.0 + after.0 > 3 * (before.1 + after.1)
    };
    within
        .clone()
        .filter(|&at| matches(at) > 0 && (matches(at) < common || !is_stranded(at)))
        .collect()
}

/// A position `(x, y)` in the edit graph: a line index in the old side and one in the new side.
type Point = (isize, isize);

/// The forward or the backward half of the search. Diagonal `k` has the points where `x - y == k`.
struct Front<'a> {
    old: &'a [u32],
    new: &'a [u32],
    is_forward: bool,
    /// The furthest `x` on each diagonal.
    reach: &'a mut [isize],
    low: isize,
    high: isize,
}

impl<'a> Front<'a> {
    fn start(old: &'a [u32], new: &'a [u32], reach: &'a mut [isize], is_forward: bool) -> Self {
        let mut front = Self { old, new, is_forward, reach, low: 0, high: 0 };
        let (x, y) = front.origin();
        (front.low, front.high) = (x - y, x - y);
        front.set(x - y, x);
        front
    }

    fn size(&self) -> Point {
        (self.old.len() as isize, self.new.len() as isize)
    }

    fn origin(&self) -> Point {
        if self.is_forward { (0, 0) } else { self.size() }
    }

    fn get(&self, k: isize) -> isize {
        self.reach[(k + self.size().1 + 1) as usize]
    }

    fn set(&mut self, k: isize, x: isize) {
        self.reach[(k + self.size().1 + 1) as usize] = x;
    }

    fn diagonals(&self) -> impl Iterator<Item = isize> + use<> {
        (self.low..self.high + 1).rev().step_by(2)
    }

    fn progress(&self, (x, y): Point) -> isize {
        let (width, height) = self.size();
        if self.is_forward { x + y } else { width + height - x - y }
    }

    /// The number of consecutive equal lines after the point, or before it, up to `limit`.
    fn run(&self, (x, y): Point, is_after: bool, limit: usize) -> isize {
        let halves = |side: &'a [u32], at: isize| side.split_at_checked(usize::try_from(at).ok()?);
        let (Some(old), Some(new)) = (halves(self.old, x), halves(self.new, y)) else { return 0 };
        match is_after {
            true => equal_run(old.1.iter().take(limit), new.1.iter()) as isize,
            false => equal_run(old.0.iter().rev().take(limit), new.0.iter().rev()) as isize,
        }
    }

    /// Extends the search by one edit. Returns the point at which it meets `other`, if it does.
    fn advance(&mut self, other: Option<&Front<'_>>, saw_long_run: &mut bool) -> Option<Point> {
        let (width, height) = self.size();
        let nowhere = if self.is_forward { -1 } else { isize::MAX };
        if self.low > -height {
            self.low -= 1;
            self.set(self.low - 1, nowhere);
        } else {
            self.low += 1;
        }
        if self.high < width {
            self.high += 1;
            self.set(self.high + 1, nowhere);
        } else {
            self.high -= 1;
        }
        for k in self.diagonals() {
            let (below, above) = (self.get(k - 1), self.get(k + 1));
            let x = if self.is_forward { above.max(below + 1) } else { below.min(above - 1) };
            let run = self.run((x, x - k), self.is_forward, usize::MAX);
            *saw_long_run |= run > LONG_RUN;
            let x = if self.is_forward { x + run } else { x - run };
            self.set(k, x);
            let reached = other.filter(|it| (it.low..=it.high).contains(&k)).map(|it| it.get(k));
            if reached.is_some_and(|it| if self.is_forward { it <= x } else { x <= it }) {
                return Some((x, x - k));
            }
        }
        None
    }

    /// git's heuristic split point: the end of a long run of equal lines that has made good
    /// progress for `cost` and is near the starting diagonal.
    fn promising(&self, cost: isize) -> Option<Point> {
        let ((width, height), origin) = (self.size(), self.origin());
        let mut best = (SHORTCUT_GAIN * cost, None);
        for k in self.diagonals() {
            let (x, y) = (self.get(k), self.get(k) - k);
            let score = self.progress((x, y)) - (k - (origin.0 - origin.1)).abs();
            let is_inside = 0 < x && x < width && 0 < y && y < height;
            if score > best.0
                && is_inside
                && self.run((x, y), !self.is_forward, LONG_RUN as usize) == LONG_RUN
            {
                best = (score, Some((x, y)));
            }
        }
        best.1
    }

    fn furthest(&self) -> Point {
        let (width, height) = self.size();
        let points = self.diagonals().map(|k| {
            let x = if self.is_forward {
                self.get(k).min(width).min(height + k)
            } else {
                self.get(k).max(0).max(k)
            };
            (x, x - k)
        });
        points.min_by_key(|point| -self.progress(*point)).unwrap_or(self.origin())
    }
}

/// Finds a point at which to split the diff in two. Also returns, for the part before it and the
/// part after it, whether that part is cheap enough to search without heuristics.
fn split(
    old: &[u32],
    new: &[u32],
    [ahead, behind]: &mut [Vec<isize>; 2],
    max_cost: Option<isize>,
) -> (Point, [bool; 2]) {
    let (mut forward, mut backward) =
        (Front::start(old, new, ahead, true), Front::start(old, new, behind, false));
    let is_odd = (old.len() + new.len()) % 2 == 1;
    let mut cost = 0;
    loop {
        cost += 1;
        let mut saw_long_run = false;
        let met = forward.advance(is_odd.then_some(&backward), &mut saw_long_run);
        if let Some(point) =
            met.or_else(|| backward.advance((!is_odd).then_some(&forward), &mut saw_long_run))
        {
            return (point, [true, true]);
        }
        let Some(max_cost) = max_cost else { continue };
        if saw_long_run && cost > SHORTCUTS_FROM_COST {
            for front in [&forward, &backward] {
                if let Some(point) = front.promising(cost) {
                    return (point, [front.is_forward, !front.is_forward]);
                }
            }
        }
        if cost >= max_cost {
            let (ahead, behind) = (forward.furthest(), backward.furthest());
            let is_ahead = forward.progress(ahead) > backward.progress(behind);
            return (if is_ahead { ahead } else { behind }, [is_ahead, !is_ahead]);
        }
    }
}
