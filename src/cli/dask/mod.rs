//! `--executor dask:ADDRESS`: hands tasks to adapter.py, which hands them to Dask.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use serde::Deserialize;

use super::EXIT_RESUMABLE;
use crate::registry::BUILD;
use oraclebuild_core::error::{Error, Kind, Result, excerpt};
use oraclebuild_core::table::Digest;
use oraclebuild_engine::store::Remote;
use oraclebuild_engine::{Executor, Observer};

/// The first line drops the current folder from `sys.path`. Under `-c`, Python would otherwise
/// import from the project's folder first.
const ADAPTER: &str =
    concat!("import sys; sys.path[:] = filter(None, sys.path)\n", include_str!("adapter.py"));
const TICK: Duration = Duration::from_millis(50);

pub struct Dask {
    address: String,
    remote: Remote,
    /// The arguments that each worker gets besides its task.
    arguments: Vec<String>,
    /// Started by the first task, so that a run with nothing stale needs no cluster.
    adapter: OnceLock<Result<Adapter>>,
}

struct Adapter {
    process: Mutex<Child>,
    lines: Mutex<Receiver<String>>,
    stderr: File,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Said {
    Connected { workers: usize },
    Ended { task: String, status: u8, text: String },
}

pub fn address_in(text: &str) -> Result<String, &'static str> {
    let address =
        text.split_once(':').filter(|it| it.0.eq_ignore_ascii_case("dask") && !it.1.is_empty());
    address
        .map(|it| it.1.trim_start_matches('/').into())
        .ok_or("write it as dask:ADDRESS, such as dask:tcp://HOST:8786")
}

impl Dask {
    pub fn new(address: &str, url: &str, uses_instance: bool) -> Result<Self> {
        let remote = Remote::open(url, true, uses_instance)?;
        let mut arguments =
            vec![format!("--remote={}", remote.absolute_url()), format!("--build={BUILD}")];
        arguments.extend(uses_instance.then(|| "--instance-credentials".into()));
        Ok(Self { address: address.into(), remote, arguments, adapter: OnceLock::new() })
    }

    fn adapter(&self) -> Result<&Adapter> {
        let python = std::env::var_os("ORACLEBUILD_PYTHON").unwrap_or("python3".into());
        let start = || {
            let stderr = tempfile::tempfile()?;
            let mut command = Command::new(&python);
            command.args(["-c", ADAPTER, &self.address]).args(&self.arguments);
            let mut process = command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(stderr.try_clone()?)
                .process_group(0)
                .spawn()?;
            let (stdout, (sender, lines)) = (process.stdout.take(), channel());
            std::thread::spawn(move || {
                let lines = stdout.into_iter().flat_map(|it| BufReader::new(it).lines());
                lines.map_while(Result::ok).try_for_each(|it| sender.send(it))
            });
            std::io::Result::Ok(Adapter { process: process.into(), lines: lines.into(), stderr })
        };
        let unstartable = |cause| {
            Error::usage(format!("cannot run {}: {cause}", python.display()))
                .hint("name a Python that has Dask in ORACLEBUILD_PYTHON")
        };
        self.adapter.get_or_init(|| start().map_err(unstartable)).as_ref().map_err(Error::clone)
    }

    /// Builds the error for an adapter that has exited, from the last line of its stderr.
    fn lost(&self, mut stderr: &File) -> Error {
        let mut said = String::new();
        stderr.rewind().and_then(|()| stderr.read_to_string(&mut said)).ok();
        let cause = excerpt(said.trim().lines().last().unwrap_or_default(), 400);
        if cause.starts_with("ModuleNotFoundError") {
            return Error::usage(format!("Python cannot load Dask: {cause}")).hint(
                "run `pip install distributed`, or name another Python in ORACLEBUILD_PYTHON",
            );
        }
        Error::new(
            Kind::Stopped,
            format!("cannot use the Dask scheduler at {}: {cause}", self.address),
        )
        .hint("finished shards are kept; check the address, and run again")
    }
}

impl Executor for Dask {
    fn remote(&self) -> &Remote {
        &self.remote
    }

    fn start(&self, task: &str) -> Result<()> {
        let mut process = self.adapter()?.process.lock().unwrap_or_else(PoisonError::into_inner);
        // Ignore a write error. If the adapter has exited, `next_done` reports why.
        process.stdin.as_mut().map(|it| writeln!(it, "{task}"));
        Ok(())
    }

    fn next_done(&self, observer: &dyn Observer) -> Result<Option<(String, Result<Digest>)>> {
        let adapter = self.adapter()?;
        let line = adapter.lines.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(TICK);
        match line.map(|line| serde_json::from_str(&line)) {
            Err(RecvTimeoutError::Disconnected) => return Err(self.lost(&adapter.stderr)),
            Ok(Ok(Said::Connected { workers: 0 })) => {
                observer.note("waiting for the cluster to have a worker")
            }
            Ok(Ok(Said::Ended { task, status, text })) => {
                return Ok(Some((task, result_of(status, text))));
            }
            _ => {}
        }
        Ok(None)
    }
}

fn result_of(status: u8, text: String) -> Result<Digest> {
    if status == 0 {
        return text.try_into().map_err(|_| Error::failed("a worker named no result"));
    }
    let kind = if status == EXIT_RESUMABLE { Kind::Stopped } else { Kind::Failed };
    Err(Error::new(kind, format!("a worker failed: {text}")).hint("finished shards are kept"))
}

impl Drop for Adapter {
    /// Killing the adapter cancels its tasks, since Dask drops those of a disconnected client.
    fn drop(&mut self) {
        let process = self.process.get_mut().unwrap_or_else(PoisonError::into_inner);
        process.kill().and_then(|()| process.wait()).ok();
    }
}
