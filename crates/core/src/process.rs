//! Kills a child process together with its process group.

use std::process::{Child, Command};

/// `child` must lead its own process group. This runs the shell's `kill`, because the standard
/// library cannot signal a group.
pub fn end_with_children(child: &mut Child) {
    let kill = format!("kill -s KILL -- -{}", child.id());
    Command::new("sh").args(["-c", &kill]).output().ok();
    child.kill().and_then(|()| child.wait()).ok();
}
