//! A small linear model: its features, its weights, how it is trained, and the op `fit`.

mod features;
pub mod fit;
mod training;
mod weights;
