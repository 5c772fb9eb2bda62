//! The ops that choose, qualify, publish and run detection rules.

pub mod families;
pub mod git_gates;
pub mod on_fix;
pub mod rule_file;
pub mod scan;
pub mod semgrep_check;
pub mod source_files;
