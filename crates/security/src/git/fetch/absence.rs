//! The reasons why a commit could not be fetched, classified from git's error messages.

use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Absence {
    RepositoryGone,
    /// GitHub also asks for a password when a repository has been deleted.
    NeedsPassword,
    CommitGone,
    /// An abbreviated id that matches several commits.
    Ambiguous,
    /// An abbreviated id that cannot be resolved: the server does not support filters, so listing
    /// its commits would download all their files.
    ShortId,
    /// The server has the commit, but not all the objects that its patch needs.
    Incomplete,
    /// Any other failure, with git's error message.
    Unreachable(String),
    Offline,
    /// The host asks us to slow down.
    Throttled,
}

/// git's message in lower case and without URLs, since a repository's name could match a keyword.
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
        // A refusal by a proxy tells us nothing about the repository.
        let is_of_proxy = lower.contains("connect tunnel") || lower.contains("from proxy");
        let known = WORDS
            .into_iter()
            .find(|(_, words)| !is_of_proxy && words.iter().any(|it| lower.contains(it)));
        known.map_or_else(|| Self::Unreachable(said.into()), |it| it.0)
    }

    /// Whether this could mean either that the repository is gone or that the host is throttling.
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
