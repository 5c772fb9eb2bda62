//! The Python processes of one node. Each stays alive from shard to shard.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::code::Code;
use oraclebuild_core::error::{Error, OnFile, Result, excerpt};
use oraclebuild_core::process::end_with_children;
use oraclebuild_engine::Cx;

const PROGRAM: &str = include_str!("worker.py");
/// These say where things are on this machine, and so are in no cache key.
const INHERITED: [&str; 8] = [
    "PATH",
    "HOME",
    "TMPDIR",
    "LD_LIBRARY_PATH",
    "SSL_CERT_FILE",
    "XDG_CACHE_HOME",
    "HF_HOME",
    "CUDA_VISIBLE_DEVICES",
];
const FIXED: [(&str, &str); 3] =
    [("PYTHONHASHSEED", "0"), ("PYTHONUTF8", "1"), ("PYTHONSAFEPATH", "1")];
const MAX_PRINTED_LINES: usize = 20;
const MAX_PRINTED_BYTES: u64 = 1 << 16;
const TICK: Duration = Duration::from_millis(50);

pub struct Launch {
    pub node: String,
    pub code: Code,
    pub interpreter: Option<PathBuf>,
    pub env: BTreeMap<String, OsString>,
    /// `takes`, `gives` and `with`, for the worker.
    pub setup: BTreeMap<&'static str, Json>,
    pub timeout: Option<Duration>,
    pub most: usize,
}

pub struct Workers {
    launch: Launch,
    pool: Mutex<Pool>,
    freed: Condvar,
    printed: AtomicUsize,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Worker>,
    started: usize,
    /// Once one has failed, no other is started, since it would fail the same way.
    failure: Option<Error>,
}

struct Worker {
    child: Child,
    replies: Receiver<String>,
    printed: File,
    _folder: TempDir,
}

impl Drop for Worker {
    fn drop(&mut self) {
        end_with_children(&mut self.child);
    }
}

/// The active virtual environment's, or that of the one that holds this program, or else PATH's.
fn usual_interpreter() -> PathBuf {
    let named = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let own = std::env::current_exe().ok().and_then(|it| Some(it.parent()?.parent()?.to_owned()));
    let mut environments = named("VIRTUAL_ENV").into_iter().chain(own);
    let found =
        environments.find(|it| it.join("pyvenv.cfg").is_file()).map(|it| it.join("bin/python"));
    named("ORACLEBUILD_PYTHON").or(found).unwrap_or("python3".into())
}

impl Workers {
    pub fn new(launch: Launch) -> Self {
        Self { launch, pool: Mutex::default(), freed: Condvar::new(), printed: 0.into() }
    }

    pub fn code(&self) -> &Code {
        &self.launch.code
    }

    pub fn stop(&self) {
        *self.pool.lock().unwrap_or_else(PoisonError::into_inner) = Pool::default();
    }

    /// Has a worker do the task, once one is free.
    pub fn run(&self, task: &Json, cx: &Cx) -> Result<()> {
        let lock = || self.pool.lock().unwrap_or_else(PoisonError::into_inner);
        let is_full = |it: &mut Pool| {
            it.idle.is_empty() && it.started == self.launch.most && it.failure.is_none()
        };
        let mut pool =
            self.freed.wait_while(lock(), is_full).unwrap_or_else(PoisonError::into_inner);
        pool.failure.clone().map_or(Ok(()), Err)?;
        let idle = pool.idle.pop();
        pool.started += usize::from(idle.is_none());
        drop(pool);

        let done = idle.map_or_else(|| self.start(cx), Ok).and_then(|mut worker| {
            self.ask(&mut worker, task, self.launch.timeout, cx).map(|()| worker)
        });
        let result = match done {
            Ok(worker) => {
                lock().idle.push(worker);
                Ok(())
            }
            Err(error) => Err(lock().failure.get_or_insert(error).clone()),
        };
        self.freed.notify_all();
        result
    }

    fn start(&self, cx: &Cx) -> Result<Worker> {
        let (Launch { code, interpreter, env, .. }, scratch) = (&self.launch, cx.store.scratch());
        let folder = tempfile::tempdir_in(&scratch).on_file("write to", &scratch)?;
        let top = folder.path().canonicalize().on_file("write to", &scratch)?;
        let (working, mut setup) = code.stage(&top.join("code"))?;
        setup.extend(self.launch.setup.clone());
        let log = top.join("printed");
        let stderr = File::create(&log).on_file("write", &log)?;

        let python = interpreter.clone().unwrap_or_else(usual_interpreter);
        let has_folder = python.parent().is_some_and(|it| it != Path::new(""));
        let mut command = Command::new(
            std::path::absolute(&python).ok().filter(|_| has_folder).unwrap_or(python.clone()),
        );
        command.args(["-c", PROGRAM]).arg(top.join("code")).current_dir(working).env_clear();
        command
            .envs(INHERITED.iter().filter_map(|it| Some((it, std::env::var_os(it)?))))
            .envs(FIXED)
            .envs(env);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).process_group(0);
        let mut child = command.spawn().on_file("run", &python).map_err(|it| {
            it.hint("install Python 3.10 or later, or name an interpreter in the node's `python`")
        })?;
        let ((sender, replies), stdout) = (channel(), child.stdout.take());
        std::thread::spawn(move || {
            let lines = stdout.into_iter().flat_map(|it| BufReader::new(it).lines());
            lines.map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        let printed = File::open(&log).on_file("read", &log)?;
        let mut worker = Worker { child, replies, printed, _folder: folder };
        self.ask(&mut worker, &json!(setup), None, cx).map_err(|error| match error.hint {
            None => error.hint(format!(
                "it ran in {}, among the modules that it imports by name and the node's `files`",
                python.display()
            )),
            _ => error,
        })?;
        Ok(worker)
    }

    fn ask(
        &self,
        worker: &mut Worker,
        task: &Json,
        limit: Option<Duration>,
        cx: &Cx,
    ) -> Result<()> {
        // If the worker has ended, the wait below says so.
        worker.child.stdin.as_mut().map(|it| it.write_all(format!("{task}\n").as_bytes()));
        let started = Instant::now();
        let reply = loop {
            match worker.replies.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => cx.stop_if_cancelled()?,
                reply => break reply.ok(),
            }
            if let Some(limit) = limit.filter(|it| started.elapsed() > *it) {
                return Err(Error::failed(format!("the function took more than {limit:?}"))
                    .hint("raise `timeout`"));
            }
        };
        let printed = worker.take_printed();
        let Some(reply) = reply else {
            let status = worker.child.wait().map(|it| it.to_string()).unwrap_or_default();
            let last = Vec::from_iter(
                printed.lines().rev().take(MAX_PRINTED_LINES).map(|it| excerpt(it, 300)),
            );
            let last = Vec::from_iter(last.into_iter().rev()).join("\n");
            return Err(Error::failed(format!("Python ended ({status})\n{last}").trim_end()).hint(
                "finished shards are kept; if it ran out of memory, lower `workers` or `batch`",
            ));
        };
        for line in printed.lines() {
            match self.printed.fetch_add(1, Relaxed) {
                ..MAX_PRINTED_LINES => {
                    cx.observer.note(&format!("{}: {}", self.launch.node, excerpt(line, 300)))
                }
                MAX_PRINTED_LINES => cx
                    .observer
                    .note(&format!("{}: the rest of what it prints is left out", self.launch.node)),
                _ => break,
            }
        }
        match serde_json::from_str::<Option<String>>(&reply) {
            Ok(None) => Ok(()),
            Ok(Some(cause)) => Err(Error::failed(cause)),
            Err(_) => Err(Error::failed(format!(
                "the interpreter printed `{}` as it started",
                excerpt(&reply, 200)
            ))),
        }
    }
}

impl Worker {
    /// The start and the end of what it has printed since the last call.
    fn take_printed(&mut self) -> String {
        let (mut bytes, mut last) = (Vec::new(), Vec::new());
        (&self.printed).take(MAX_PRINTED_BYTES).read_to_end(&mut bytes).ok();
        loop {
            let mut next = Vec::new();
            match (&self.printed).take(MAX_PRINTED_BYTES).read_to_end(&mut next) {
                Ok(1..) => last = next,
                _ => return String::from_utf8_lossy(&[bytes, last].concat()).into(),
            }
        }
    }
}
