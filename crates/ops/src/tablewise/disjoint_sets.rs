//! Union-find over row numbers.

/// Each set is known by its first element.
pub struct DisjointSets(Vec<u32>);

impl DisjointSets {
    /// Each number below `count` starts in a set of its own.
    pub fn new(count: u32) -> Self {
        Self((0..count).collect())
    }

    pub fn first(&mut self, mut at: u32) -> u32 {
        loop {
            let above = self.0[at as usize];
            if above == at {
                return at;
            }
            self.0[at as usize] = self.0[above as usize];
            at = self.0[at as usize];
        }
    }

    pub fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.first(a), self.first(b));
        self.0[a.max(b) as usize] = a.min(b);
    }

    /// The first of each element's set.
    pub fn into_firsts(mut self) -> Vec<u32> {
        (0..self.0.len()).for_each(|at| self.0[at] = self.0[self.0[at] as usize]);
        self.0
    }
}
