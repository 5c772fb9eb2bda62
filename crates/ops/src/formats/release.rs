//! `Release`: the inputs from which a release's documents are generated.

use serde_json::Value as Json;

use super::about::About;
use super::config::Config;
use oraclebuild_engine::PipelineFile;

pub(super) const PIPELINE_FOLDER: &str = "recipe";

pub(super) const PIPELINE_SETTINGS: &str = "recipe.json";

pub struct Release {
    pub about: About,
    /// The default configuration comes first.
    pub configs: Vec<Config>,
    pub licence_text: Option<String>,
    pub pipeline_settings: Json,
    pub pipeline_files: Vec<PipelineFile>,
}
