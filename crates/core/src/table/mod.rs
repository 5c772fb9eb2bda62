//! Values, columns and their canonical encoding.

mod column;
mod digest;
mod encoding;
mod sorter;
pub mod time;
mod types;
mod value;

pub use column::{Column, Link, typed};
pub use digest::{Digest, hex, sha256_hex};
pub use encoding::{Decoder, Encoder};
pub use sorter::Sorter;
pub use types::Type;
pub use value::{Fields, Text, Value};
