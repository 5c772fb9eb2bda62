//! The ops `model`, `embed` and `model_cost`. Rows are labelled by a hosted model or by embedded rules.

mod answer;
mod asking;
mod batch;
mod brief;
mod endpoint;
mod estimate;
mod form;
mod headers;
mod jobs;
mod keeper;
mod messages;
mod name;
mod op;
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

pub use record::{Answered, Exchange, question_of};
pub use settings::KEYS as MODEL_KEYS;

use oraclebuild_engine::Extension;

pub const EXTENSION: Extension =
    Extension { ops: &[op::KIND, op::embed::KIND, op::cost::KIND], ..Extension::EMPTY };
