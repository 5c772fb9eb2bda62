//! `run --executor` and `worker`, with no cluster. tests/cluster.py has a real one.

use crate::support::{Project, notes};

const ON_DASK: &str = "run --executor dask:tcp://127.0.0.1:1 --remote remote";

#[test]
fn a_worker_refuses_another_version() {
    let ran = Project::empty().try_to("worker --remote remote --build 0.0.1+abc work/a/b");
    ran.exits(2, &["0.0.1+abc", env!("CARGO_PKG_VERSION"), "install the same commit"]);
}

#[test]
fn an_executor_needs_an_address_a_remote_and_python() {
    let mut project =
        Project::over_notes(&notes(3), "copy: {op: command, over: notes, run: [cat]}");
    project.try_to("run --executor dask:host:8786").exits(2, &["--remote"]);
    project.try_to("run --executor ray:host --remote remote").exits(2, &["dask:ADDRESS"]);
    project.variables.push(("ORACLEBUILD_PYTHON".into(), "no-such-python".into()));
    project.try_to(ON_DASK).exits(2, &["no-such-python", "ORACLEBUILD_PYTHON"]);
    assert!(crate::support::files_in(&project.path("remote")).is_empty());

    // With nothing stale there is nothing to send.
    project.run("");
    project.ok(ON_DASK);
}
