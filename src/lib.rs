//! `make` for datasets. The command line is the interface: see the README.

mod cli;
mod registry;
mod report;

pub use cli::main;
