//! Ending a program that leads a process group of its own.

use std::process::{Child, Command};

/// The standard library can signal a process, but not its group.
pub fn end_with_children(child: &mut Child) {
    let kill = format!("kill -s KILL -- -{}", child.id());
    Command::new("sh").args(["-c", &kill]).output().ok();
    child.kill().and_then(|()| child.wait()).ok();
}
