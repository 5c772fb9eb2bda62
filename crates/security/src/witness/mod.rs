//! Witnesses: one bounded test, run in a sandbox on a vulnerable and on a fixed side.

mod bubblewrap;
pub mod ops;
mod output;
mod sandbox;
mod stage;
mod verdict;
mod watch;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use crate::pattern::pattern;
pub use sandbox::Sandbox;
pub use stage::{Entry, Stage};
pub use verdict::{Expectation, Testimony, testify};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    pub seconds: u64,
    pub megabytes: u64,
    /// The kernel counts threads too.
    pub processes: u64,
    /// How often each side runs.
    pub repeats: u64,
    pub seed: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { seconds: 10, megabytes: 256, processes: 8, repeats: 3, seed: 0 }
    }
}

impl Limits {
    fn bytes(&self) -> u64 {
        self.megabytes << 20
    }
}

/// What runs on each side.
#[derive(Default, Serialize)]
pub struct Trial {
    pub run: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Prepared folders, which it may read.
    pub environment: Vec<PathBuf>,
    /// Whether it runs in a throw-away copy of the inputs, which it may write to.
    pub copy: bool,
    pub limits: Limits,
}

impl Trial {
    /// Seeds, and the settings that keep common runtimes within a few threads. The declared ones win.
    fn variables(&self) -> BTreeMap<String, String> {
        let seed = self.limits.seed.to_string();
        let usual = [
            ("HOME", "/tmp"),
            ("TMPDIR", "/tmp"),
            ("LANG", "C.UTF-8"),
            ("TZ", "UTC"),
            ("NO_COLOR", "1"),
            ("SEED", &seed),
            ("PYTHONHASHSEED", &seed),
            ("PYTHONDONTWRITEBYTECODE", "1"),
            ("NODE_OPTIONS", "--v8-pool-size=1"),
            ("UV_THREADPOOL_SIZE", "1"),
            ("MT_CPU", "1"),
            ("OMP_NUM_THREADS", "1"),
            ("GOMAXPROCS", "1"),
        ];
        usual
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .chain(self.env.clone())
            .collect()
    }
}
