//! `completions` and `schema`: shell completion scripts, and the pipeline schema for editors.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use super::terminal::{print, write_bytes};
use crate::registry::REGISTRY;
use oraclebuild_core::error::Result;
use oraclebuild_lang::json_schema;
use oraclebuild_model::MODEL_KEYS;

#[derive(Args)]
pub struct Arguments {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn completions(arguments: &Arguments) -> Result<()> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Cli::command(), "oraclebuild", &mut script);
    write_bytes(&script)
}

pub fn schema() -> Result<()> {
    // Start a line at each description, so that a change to one key gives a small diff.
    print(
        &json_schema(&REGISTRY, &MODEL_KEYS)
            .to_string()
            .replace(r#","description":"#, ",\n\"description\":"),
    )
}
