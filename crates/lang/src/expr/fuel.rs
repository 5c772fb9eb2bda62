//! The limit on the work that one expression may do for one row.

/// A step is an instruction, or 64 bytes made or read, so this bounds both time and memory.
pub const MAX_STEPS: u64 = 5_000_000;

pub fn steps_for(bytes: usize) -> u64 {
    bytes as u64 / 64
}
