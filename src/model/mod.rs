//! Labellers, hosted and embedded, and the schema in which they answer.

mod answer;
mod asking;
mod batch;
mod estimate;
mod form;
mod jobs;
mod keeper;
mod name;
mod pass;
mod price;
mod provider;
mod record;
mod rules;
mod schema;
mod settings;
mod signals;
mod sizes;
mod text;

pub use asking::{Asking, check};
pub use estimate::Estimate;
pub use jobs::{OpenJobs, Submitting, collect};
pub use name::{ModelName, Provider, RULES};
pub use pass::{Pass, Question};
pub use price::{Price, Tokens};
pub use record::{Answered, Exchange, question_of};
pub use rules::Rules;
pub use schema::Schema;
pub use settings::{KEYS as MODEL_KEYS, Model};
