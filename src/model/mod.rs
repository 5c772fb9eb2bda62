//! Labellers, and the schema in which they answer.

mod name;
mod rules;
mod schema;
mod signals;

pub use name::{ModelName, RULES};
pub use rules::Rules;
pub use schema::Schema;
