//! `make` for datasets. The command line is the interface: see the README.

mod cli;
mod engine;
mod error;
mod git;
mod input;
mod model;
mod net;
mod ops;
mod pipeline;
mod process;
mod release;
mod report;
mod security;
mod store;
mod table;
mod witness;

pub use cli::main;
