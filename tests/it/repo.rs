//! Repositories made with the real git, with a fixed identity and clock.

use std::cell::Cell;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use sha2::{Digest, Sha256};

use crate::support::{Project, sealed};

pub const YEAR_2023: i64 = 1_672_531_200;
pub const YEAR_2025: i64 = 1_735_689_600;

pub struct Repo {
    pub folder: PathBuf,
    pub clock: Cell<i64>,
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Repo {
    pub fn new(project: &Project, name: &str) -> Self {
        Self::with_hash(project, name, "sha1")
    }

    pub fn with_hash(project: &Project, name: &str, hash: &str) -> Self {
        let repo = Self::at(project.path(name));
        fs::create_dir_all(&repo.folder).unwrap();
        repo.git(&["init", "--quiet", "--initial-branch=main", &format!("--object-format={hash}")]);
        repo
    }

    pub fn at(folder: PathBuf) -> Self {
        Self { folder, clock: YEAR_2023.into() }
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.folder.display())
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        self.git_given(arguments, b"")
    }

    #[track_caller]
    pub fn git_given(&self, arguments: &[&str], input: &[u8]) -> String {
        let mut command = sealed("git", &self.folder);
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "Test Identity")
                .env(format!("GIT_{role}_EMAIL"), "identity@example.invalid");
            command.env(format!("GIT_{role}_DATE"), format!("{} +0000", self.clock.get()));
        }
        command.args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]).args(arguments);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let done = child.wait_with_output().unwrap();
        assert!(
            done.status.success(),
            "git {arguments:?}: {}",
            String::from_utf8_lossy(&done.stderr)
        );
        String::from_utf8_lossy(&done.stdout).trim().into()
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.commit_index(message)
    }

    pub fn commit_index(&self, message: &str) -> String {
        self.clock.set(self.clock.get() + 3600);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn merge(&self, branch: &str, message: &str) -> String {
        self.clock.set(self.clock.get() + 3600);
        self.git(&["switch", "--quiet", "main"]);
        self.git(&["merge", "--quiet", "--no-ff", "--message", message, branch]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Adds many commits to main at once; every tenth is a security fix.
    pub fn import(&self, numbers: std::ops::Range<usize>) {
        let mut stream = String::new();
        let tip = self.git(&["for-each-ref", "--format=%(objectname)", "refs/heads/main"]);
        for number in numbers.clone() {
            self.clock.set(self.clock.get() + 3600);
            let message = if number % 10 == 0 {
                format!("Fix XSS in widget w{number}")
            } else {
                format!("Polish widget w{number}")
            };
            let (time, content) = (self.clock.get(), format!("value = {number}\n"));
            stream += &format!(
                "commit refs/heads/main\ncommitter T <t@example.invalid> {time} +0000\ndata {}\n{message}\n",
                message.len()
            );
            if number == numbers.start && !tip.is_empty() {
                stream += &format!("from {tip}\n");
            }
            stream += &format!(
                "M 644 inline src/w{}.py\ndata {}\n{content}\n",
                number % 7,
                content.len()
            );
        }
        self.git_given(&["fast-import", "--quiet"], stream.as_bytes());
        self.git(&["reset", "--quiet", "--hard"]);
    }

    /// The recipe's reference: git with the objects, and none of the configuration.
    pub fn patch_by_git(&self, commit: &str) -> Vec<u8> {
        let header = self.git(&["--no-replace-objects", "cat-file", "commit", commit]);
        let parent = header
            .lines()
            .take_while(|it| !it.is_empty())
            .find_map(|it| it.strip_prefix("parent "));
        let parent = parent
            .map_or_else(|| self.git(&["hash-object", "-t", "tree", "--stdin"]), String::from);
        let empty = tempfile::tempdir().unwrap();
        let format =
            format!("--object-format={}", self.git(&["rev-parse", "--show-object-format"]));
        self.git(&[
            "init",
            "--quiet",
            "--bare",
            "--template=",
            &format,
            empty.path().to_str().unwrap(),
        ]);
        let mut git = sealed("git", empty.path());
        git.env("GIT_ATTR_NOSYSTEM", "1")
            .env("GIT_OBJECT_DIRECTORY", self.folder.join(".git/objects"));
        git.args([
            "--git-dir=.",
            "diff-tree",
            "-p",
            "--no-renames",
            "--full-index",
            "--ignore-submodules=none",
            &parent,
            commit,
        ]);
        let mut done = git.output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
        done.stdout.truncate(512_000);
        done.stdout
    }
}

/// A project that takes every commit's patch from the repository in the `repo` param.
pub fn patch_project() -> Project {
    let project = Project::empty();
    project.write(
        "pipeline.yaml",
        r#"
params: {repo: {type: path, default: repo}, revs: {type: list}}
nodes:
  commits: {op: git_commits, repo: "{{ params.repo }}", revs: "{{ params.revs }}"}
  patches: {op: git_patch, over: commits, repo: "{{ params.repo }}", max_failed: 1}
"#,
    );
    project
}
