//! Runs a witness in a sandbox: bubblewrap, or a runner command that the user supplies.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use super::stage::Stage;
use super::watch::{End, Ran, watch};
use super::{Limits, Trial, bubblewrap};
use oraclebuild_core::error::{OnFile, Result, excerpt};

/// Extra time that a runner gets on top of the trial's limit, to start and stop a machine.
const RUNNER_SECONDS: u64 = 120;
/// The exit status with which a runner reports a timeout, as in timeout(1).
const RUNNER_TIMED_OUT: i32 = 124;

pub enum Sandbox {
    Bubblewrap(PathBuf),
    Runner(Vec<String>),
}

impl Sandbox {
    /// Picks `runner` if it is given and bubblewrap otherwise, and checks that it can run `true`.
    /// The inner error says why there is no usable sandbox.
    pub fn find(runner: &[String], scratch: &Path) -> Result<Result<Self, String>> {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let mut places = std::env::split_paths(&folders)
            .filter(|it| it.is_absolute())
            .map(|it| it.join("bwrap"));
        let sandbox = match (runner, places.find(|it| it.is_file())) {
            ([], None) => {
                return Ok(Err(
                    "no sandbox: `bwrap` is not on PATH; install bubblewrap 0.8 or later".into(),
                ));
            }
            ([], Some(program)) => Self::Bubblewrap(program),
            _ => Self::Runner(runner.into()),
        };
        let limits = Limits { seconds: 60, ..Limits::default() };
        let probe = Trial { run: vec!["true".into()], limits, ..Trial::default() };
        let Ran { end, output, .. } = sandbox.run(&Stage::new(scratch)?, &probe)?;
        Ok(match end {
            End::Exited(0) => Ok(sandbox),
            _ => {
                let said = output.lines().next().unwrap_or("it said nothing");
                Err(format!(
                    "no sandbox: {} cannot run `true`: {}",
                    sandbox.name(),
                    excerpt(said, 200)
                ))
            }
        })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Bubblewrap(_) => "bubblewrap",
            Self::Runner(_) => "runner",
        }
    }

    pub(super) fn run(&self, stage: &Stage, trial: &Trial) -> Result<Ran> {
        let time = Duration::from_secs(trial.limits.seconds);
        match self {
            Self::Bubblewrap(program) => {
                watch(bubblewrap::command(program, stage, trial), time, Some(trial.limits.bytes()))
            }
            Self::Runner(words) => {
                let (mut job, file) = (json!(trial), stage.beside("job.json"));
                (job["input"], job["env"]) =
                    (json!(stage.input().to_string_lossy()), json!(trial.variables()));
                std::fs::write(&file, job.to_string()).on_file("write", &file)?;
                let mut command = Command::new(&words[0]);
                command.args(&words[1..]).arg(file);
                let ran = watch(command, time + Duration::from_secs(RUNNER_SECONDS), None)?;
                let end = match ran.end {
                    End::Exited(RUNNER_TIMED_OUT) => End::OutOfTime,
                    End::OutOfTime => End::NotStarted,
                    end => end,
                };
                // The elapsed time includes the runner's overhead, so the trial's own time is
                // unknown.
                Ok(Ran { end, elapsed: Duration::ZERO, ..ran })
            }
        }
    }
}
