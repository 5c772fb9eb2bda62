//! A project folder, and the program run in it with nothing of the machine's but PATH.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Project {
    folder: TempDir,
    /// Given to the program. A later one replaces an earlier.
    pub variables: Vec<(String, String)>,
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn sealed(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("HOME", folder).env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

/// Each file below `folder`, by its path within it.
pub fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder)
        .into_iter()
        .map(Result::unwrap)
        .filter(|it| it.file_type().is_file());
    files
        .map(|it| (it.path().strip_prefix(folder).unwrap().into(), fs::read(it.path()).unwrap()))
        .collect()
}

/// The text of every file below `folder`, with what is compressed unpacked.
pub fn everything_in(folder: &Path) -> String {
    let unpacked =
        files_in(folder).into_values().flat_map(|it| zstd::decode_all(&*it).unwrap_or(it));
    String::from_utf8_lossy(&unpacked.collect::<Vec<u8>>()).into_owned()
}

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

/// Rows with the keys 0, 1, 2 and so on.
pub fn notes(count: usize) -> String {
    lines((0..count).map(|id| json!({"id": id, "text": format!("note {id}"), "n": id % 10})))
}

impl Project {
    pub fn empty() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() }
    }

    /// A pipeline whose first node, `notes`, reads `rows` from in.jsonl. It starts on line 4.
    pub fn over_notes(rows: &str, nodes: &str) -> Self {
        let project = Self::empty();
        project.write("in.jsonl", rows);
        let nodes: String =
            nodes.trim().lines().map(|line| format!("  {}\n", line.trim())).collect();
        project.write(
            "pipeline.yaml",
            format!("version: 1\nnodes:\n  notes: {{op: read, path: in.jsonl, key: id}}\n{nodes}"),
        );
        project
    }

    /// A copy of the shipped history pipeline.
    pub fn history() -> Self {
        let project = Self::empty();
        project.write("pipeline.yaml", fs::read(in_checkout("pipeline.yaml")).unwrap());
        for folder in ["phases", "prompts", "rules", "schema", "examples/sample-history"] {
            project.copy(&in_checkout(folder), folder);
        }
        project
    }

    /// Leaves git as the only program on PATH, as on a machine without bubblewrap.
    pub fn keep_only_git(&mut self) {
        let git = std::env::split_paths(&std::env::var_os("PATH").unwrap())
            .map(|it| it.join("git"))
            .find(|it| it.exists());
        self.write("bin/.keep", "");
        std::os::unix::fs::symlink(git.unwrap(), self.path("bin/git")).unwrap();
        let path = self.path("bin").display().to_string();
        self.variables.push(("PATH".into(), path));
    }

    pub fn copy(&self, from: &Path, to: &str) {
        files_in(from)
            .into_iter()
            .for_each(|(name, bytes)| self.write(Path::new(to).join(name), bytes));
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// This project's folder within the user's data folder.
    pub fn data(&self) -> PathBuf {
        self.path(".local/share/oraclebuild/projects").join(self.read(".oraclebuild/id"))
    }

    /// Deletes these files and folders, where they are there.
    pub fn remove(&self, names: &[&str]) {
        for path in names.iter().map(|it| self.path(it)).filter(|it| it.exists()) {
            fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path)).unwrap();
        }
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} lacks {old}");
        self.write(name, self.read(name).replacen(old, new, 1));
    }

    /// `arguments` is split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = sealed(env!("CARGO_BIN_EXE_oraclebuild"), self.folder.path());
        command.args(arguments.split_whitespace()).envs(self.variables.clone());
        command
    }

    pub fn try_to(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Ran {
        self.try_to(arguments).exits(0, &[])
    }

    /// The nodes of `run --json`.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Value {
        self.ok(&format!("run --json {arguments}")).json()["nodes"].take()
    }

    #[track_caller]
    pub fn rows(&self, node: &str) -> Vec<Value> {
        let shown = self.ok(&format!("show --json {node}")).stdout;
        shown.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn column(&self, node: &str, column: &str) -> Value {
        self.rows(node).iter().map(|row| row.get(column).unwrap().clone()).collect()
    }
}

#[track_caller]
pub fn assert_has(row: &Value, expected: Value) {
    for (column, value) in expected.as_object().unwrap() {
        assert_eq!(row.get(column), Some(value), "{column} of {}", row["_key"]);
    }
}

/// The nodes of a run that executed a shard, with how many.
pub fn executed(nodes: &Value) -> Value {
    let ran = nodes.as_object().unwrap().iter().filter(|(_, node)| node["shards_run"] != 0);
    Value::Object(ran.map(|(name, node)| (name.clone(), node["shards_run"].clone())).collect())
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32, on_stderr: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        for words in on_stderr {
            assert!(self.stderr.contains(words), "no {words:?} in: {}", self.stderr);
        }
        self
    }

    #[track_caller]
    pub fn prints(self, on_stdout: &[&str]) -> Self {
        for words in on_stdout {
            assert!(self.stdout.contains(words), "no {words:?} in: {}", self.stdout);
        }
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
