//! The generic ops. They know nothing of git, models or CVEs.

mod command;
pub mod formats;
mod learn;
mod publish;
mod python;
mod read;
mod rowwise;
mod tablewise;
mod text;

pub use publish::export;
pub use publish::typed_rows::typed_row;
pub use read::files_read;

use oraclebuild_engine::Extension;

pub const EXTENSION: Extension = Extension {
    ops: &[
        read::KIND,
        rowwise::select::KIND,
        rowwise::explode::KIND,
        tablewise::collect::KIND,
        tablewise::group::KIND,
        tablewise::lookup::KIND,
        tablewise::sample::KIND,
        tablewise::split::KIND,
        tablewise::projects::KIND,
        tablewise::union::KIND,
        tablewise::check::KIND,
        learn::fit::KIND,
        text::chunk::KIND,
        text::near_duplicates::KIND,
        command::KIND,
        python::KIND,
        publish::export::KIND,
        publish::release::KIND,
    ],
    ..Extension::EMPTY
};
