//! Runs a process until it exits or exceeds a limit, and keeps the start and end of its output.

use std::collections::{HashMap, VecDeque};
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use oraclebuild_core::error::{Error, Result};
use oraclebuild_engine::stop_if_interrupted;

const KEPT_BYTES: usize = 512 << 10;
const POLL: Duration = Duration::from_millis(20);

pub enum End {
    /// The exit status, or 128 plus the signal's number if a signal ended the process.
    Exited(i32),
    OutOfTime,
    OutOfMemory,
    NotStarted,
}

pub struct Ran {
    pub end: End,
    pub output: String,
    pub elapsed: Duration,
}

fn both_ends(mut pipe: impl Read) -> Vec<u8> {
    let (mut head, mut tail, mut chunk) = (Vec::new(), VecDeque::<u8>::new(), [0; 8192]);
    pipe.by_ref().take(KEPT_BYTES as u64).read_to_end(&mut head).ok();
    while let Ok(count @ 1..) = pipe.read(&mut chunk) {
        tail.extend(&chunk[..count]);
        tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
    }
    head.extend(tail);
    head
}

/// The resident memory in bytes of a process and its descendants, excluding file-backed pages.
fn memory_below(root: u32) -> u64 {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    for id in entries.filter_map(|it| it.file_name().to_str()?.parse::<u32>().ok()) {
        let stat = std::fs::read(format!("/proc/{id}/stat")).unwrap_or_default();
        let stat = String::from_utf8_lossy(&stat);
        let parent =
            stat.rsplit_once(')').and_then(|it| it.1.split_whitespace().nth(1)?.parse().ok());
        children.entry(parent.unwrap_or(0)).or_default().push(id);
    }
    let (mut open, mut kibibytes) = (vec![root], 0);
    while let Some(id) = open.pop() {
        let status = std::fs::read(format!("/proc/{id}/status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let sizes =
            status.lines().filter(|it| it.starts_with("RssAnon:") || it.starts_with("RssShmem:"));
        kibibytes +=
            sizes.filter_map(|it| it.split_whitespace().nth(1)?.parse::<u64>().ok()).sum::<u64>();
        open.extend(children.remove(&id).unwrap_or_default());
    }
    kibibytes << 10
}

fn wait(child: &mut Child, time: Duration, memory: Option<u64>) -> Result<End> {
    let started = Instant::now();
    loop {
        if let Some(status) = child.try_wait().map_err(Error::failed)? {
            let signal = std::os::unix::process::ExitStatusExt::signal(&status);
            return Ok(End::Exited(status.code().unwrap_or(128 + signal.unwrap_or(0))));
        }
        stop_if_interrupted()?;
        if started.elapsed() > time {
            return Ok(End::OutOfTime);
        }
        // The kernel's limit applies to each process separately, so check the total here.
        if memory.is_some_and(|it| memory_below(child.id()) > it) {
            return Ok(End::OutOfMemory);
        }
        std::thread::sleep(POLL);
    }
}

pub fn watch(mut command: Command, time: Duration, memory: Option<u64>) -> Result<Ran> {
    let (reader, writer) = std::io::pipe().map_err(Error::failed)?;
    command.stdin(Stdio::null()).stdout(writer.try_clone().map_err(Error::failed)?).stderr(writer);
    let (started, spawned) = (Instant::now(), command.process_group(0).spawn());
    // `command` holds the pipe's write end, which would keep the reader from seeing EOF.
    drop(command);
    let mut child = match spawned {
        Ok(child) => child,
        Err(cause) => {
            return Ok(Ran {
                end: End::NotStarted,
                output: cause.to_string(),
                elapsed: Duration::ZERO,
            });
        }
    };
    let (sender, printed) = mpsc::channel();
    std::thread::spawn(move || sender.send(both_ends(reader)).ok());
    let (end, elapsed) = (wait(&mut child, time, memory), started.elapsed());
    if !matches!(end, Ok(End::Exited(_))) {
        oraclebuild_core::process::end_with_children(&mut child);
    }
    // Use a timeout, because a runner may have left behind a process that holds the pipe open.
    let output = printed.recv_timeout(Duration::from_secs(5)).unwrap_or_default();
    Ok(Ran { end: end?, output: String::from_utf8_lossy(&output).into(), elapsed })
}
