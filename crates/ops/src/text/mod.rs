//! The ops for documents: reading them, cutting them into chunks, and finding near duplicates.

pub mod chunk;
mod cuts;
pub mod documents;
mod minhash;
pub mod near_duplicates;
mod overlap;
mod sections;
