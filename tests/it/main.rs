//! Runs the program as its users do. One test binary, because each takes long to link.

mod attribution;
mod clones;
mod command;
mod corrections;
mod cve;
mod errors;
mod faults;
mod formats;
mod functions;
mod history;
mod incremental;
mod invariants;
mod limits;
mod mock;
mod models;
mod ops;
mod patches;
mod pins;
mod property;
mod quality;
mod read;
mod repo;
mod security;
mod support;
mod verify;
mod why;
