//! Witnesses: a test that runs in a sandbox, with resource limits, on both the vulnerable and the
//! fixed code (the two sides).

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
    /// The process limit, towards which the kernel also counts threads.
    pub processes: u64,
    /// How many times each side runs.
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

/// The command, environment and limits with which each side is run.
#[derive(Default, Serialize)]
pub struct Trial {
    pub run: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Prepared folders, such as a virtualenv, that the command may read.
    pub environment: Vec<PathBuf>,
    /// Whether the command runs in a writable, temporary copy of the input files.
    pub copy: bool,
    pub limits: Limits,
}

impl Trial {
    /// The environment variables. The defaults fix random seeds and keep common runtimes to a few
    /// threads, and `env` overrides them.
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
