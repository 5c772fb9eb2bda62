//! Why a commit could not be had.

use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Absence {
    RepositoryGone,
    /// GitHub says this of a deleted repository too.
    NeedsPassword,
    CommitGone,
    /// A short id that several commits start with.
    Ambiguous,
    /// A short id, on a server whose list of commits would bring all their files.
    ShortId,
    /// The server has the commit, but not all that it changes.
    Incomplete,
    /// With what git said.
    Unreachable(String),
    Offline,
    /// The host asks us to slow down.
    Throttled,
}

/// What git said, in lower case and without addresses, since a repository may have any name.
fn words_of(said: &str) -> String {
    said.split(' ').filter(|it| !it.contains("://")).collect::<Vec<_>>().join(" ").to_lowercase()
}

pub fn is_throttling(said: &str) -> bool {
    let lower = words_of(said);
    [
        "error: 429",
        "http 429",
        "rate limit",
        "rate-limit",
        "too many requests",
        "is limiting",
        "limiting some",
        "abuse detection",
    ]
    .iter()
    .any(|it| lower.contains(it))
}

const WORDS: [(Absence, &[&str]); 3] = [
    (
        Absence::NeedsPassword,
        &[
            "could not read username",
            "could not read password",
            "authentication failed",
            "terminal prompts disabled",
            "permission denied (",
            "error: 401",
            "error: 403",
        ],
    ),
    (
        Absence::CommitGone,
        &[
            "not our ref",
            "bad object",
            "couldn't find remote ref",
            "did not send all necessary",
            "repository corruption on the remote",
            "no such remote ref",
            "error: want",
        ],
    ),
    (
        Absence::RepositoryGone,
        &[
            "not found",
            "does not appear to be a git repository",
            "error: 404",
            "error: 410",
            "error: 451",
            "repository is disabled",
            "dmca",
            "not exported",
        ],
    ),
];

impl Absence {
    pub(super) fn from_git(said: &str) -> Self {
        if is_throttling(said) {
            return Self::Throttled;
        }
        let lower = words_of(said);
        // A proxy's refusal says nothing of the repository.
        let is_of_proxy = lower.contains("connect tunnel") || lower.contains("from proxy");
        let known = WORDS
            .into_iter()
            .find(|(_, words)| !is_of_proxy && words.iter().any(|it| lower.contains(it)));
        known.map_or_else(|| Self::Unreachable(said.into()), |it| it.0)
    }

    /// Whether a host may say this when it throttles, as well as of a repository that is gone.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::NeedsPassword | Self::RepositoryGone)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::RepositoryGone => "repository-gone",
            Self::NeedsPassword => "needs-password",
            Self::CommitGone => "commit-gone",
            Self::Ambiguous => "ambiguous-sha",
            Self::ShortId => "short-sha",
            Self::Incomplete => "missing-object",
            Self::Unreachable(_) => "unreachable",
            Self::Offline => "offline",
            Self::Throttled => "throttled",
        }
    }
}

impl std::fmt::Display for Absence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unreachable(said) => write!(f, "{}: {said}", self.name()),
            _ => f.write_str(self.name()),
        }
    }
}
