//! Git history, advisories, changed functions, detection rules and witnesses. Each folder holds its
//! own ops in `ops/`.

mod advisories;
mod affected;
mod extension;
mod functions;
mod git;
mod linking;
mod mining;
mod pattern;
mod releases;
mod rules;
pub mod verify;
mod witness;

pub use extension::EXTENSION;
