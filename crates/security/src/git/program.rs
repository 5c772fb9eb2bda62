//! Runs the user's git, so that their credentials, proxies and `insteadOf` work. It never prompts.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use regex::Regex;

use oraclebuild_core::error::{Error, Result, excerpt};

const INSTALL: &str = "install git 2.31 or later";

/// Environment variables to unset. A hook or script may have set them to another repository.
const REDIRECTS: [&str; 9] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE",
];

const UNATTENDED: [(&str, &str); 11] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    // A server may be silent for minutes while it packs a large fetch.
    ("GIT_HTTP_LOW_SPEED_LIMIT", "0"),
    ("GIT_HTTP_LOW_SPEED_TIME", "0"),
    ("LC_ALL", "C"),
];

/// A git command for the repository in `folder`. It does not search parent folders for one.
pub fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    REDIRECTS.iter().for_each(|name| _ = command.env_remove(name));
    command.envs(UNATTENDED).env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap_or(folder));
    command.current_dir(folder).args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]);
    command
}

/// The output of `git --version`, or an error if git is too old.
pub fn version() -> Result<String> {
    let said = output(Command::new("git").arg("--version"))?.trim().to_owned();
    let numbers = said.split([' ', '.']).filter_map(|it| it.parse::<u32>().ok());
    match numbers.lt([2, 31]) {
        true => Err(Error::failed(format!("{said} is too old")).hint(INSTALL)),
        false => Ok(said),
    }
}

pub fn output(command: &mut Command) -> Result<String> {
    output_given(command, "")
}

/// Runs the command with `input` on stdin. Returns its stdout, or an error with git's message.
pub fn output_given(command: &mut Command, input: &str) -> Result<String> {
    output_and_warnings(command, input).map(|[output, _]| output)
}

pub fn output_and_warnings(command: &mut Command, input: &str) -> Result<[String; 2]> {
    let unstartable = |cause| Error::failed(format!("cannot run git: {cause}")).hint(INSTALL);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(unstartable)?;
    let stdin = child.stdin.take();
    let done = std::thread::scope(|scope| {
        scope.spawn(|| stdin.map(|mut pipe| pipe.write_all(input.as_bytes())));
        child.wait_with_output().map_err(unstartable)
    })?;
    if done.status.success() {
        return Ok([&done.stdout, &done.stderr].map(|it| String::from_utf8_lossy(it).into_owned()));
    }
    let said = String::from_utf8_lossy(&done.stderr);
    let said =
        said.lines().map(|it| it.trim_start_matches("fatal: ").trim()).filter(|it| !it.is_empty());
    Err(Error::failed(excerpt(&without_credentials(&said.collect::<Vec<_>>().join("; ")), 600)))
}

/// `text` with the user name and password taken out of each URL in it.
pub fn without_credentials(text: &str) -> String {
    static USER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"://[^/\s]*@").expect("a valid pattern"));
    USER.replace_all(text, "://").into_owned()
}

/// The URL without secrets, for a worker to clone with its own credentials. An ssh URL keeps its
/// user name, which ssh needs.
pub fn without_secrets(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let login = rest.split('/').next().and_then(|it| it.rsplit_once('@'));
    match login.and_then(|it| it.0.split(':').next()).filter(|_| scheme.contains("ssh")) {
        Some(user) => without_credentials(url).replacen("://", &format!("://{user}@"), 1),
        None => without_credentials(url),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_for_a_worker_has_no_secret() {
        for (url, sent) in [
            ("https://me:word@host/a/b?token=word", "https://host/a/b"),
            ("git+ssh://git:word@host/a", "git+ssh://git@host/a"),
            ("git@host:a/b.git", "git@host:a/b.git"),
        ] {
            assert_eq!(super::without_secrets(url), sent);
        }
    }
}
