//! `embed`: asks an embeddings endpoint for each text's vector, and puts it in the column
//! `embedding`. It has the records, retries and budget of any hosted model. Give the model's
//! `price` an `output` of 0. A text that is too long fails its row, so `chunk` it first.
//!
//! ```yaml
//! vectors: {op: embed, over: notes, model: "openai:NAME", text: notes.text}
//! ```

use serde_json::json;

use super::hosted::Hosted;
use super::prompt::Prompt;
use super::{cause_of, declare_columns, key_by, node_of, read_model, schema_of};
use crate::name::{ModelName, Provider};
use crate::pass::{Manner, Pass, Wants};
use crate::provider::embeddings::EMBEDDING;
use crate::settings::Sampling;
use oraclebuild_core::error::Result;
use oraclebuild_engine::{Op, OpKind};
use oraclebuild_lang::{Key, Settings, Takes, Yaml};

pub const KIND: OpKind = OpKind {
    name: "embed",
    doc: "Asks an embeddings endpoint for a vector for each row.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("model", Takes::Text, "openai:MODEL, on OpenAI or a compatible server."),
        Key::needed("text", Takes::Expr, "The text to embed."),
        Key::new("dimensions", Takes::Count, "The vector's length, if the model lets you choose."),
        Key::new("batch", Takes::Count, "The most rows in a request. Default 64."),
    ],
    build,
};

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.keep_public("private columns never reach a model");
    settings.declare_causes(cause_of);
    let ModelName::Hosted(Provider::OpenAi, id) = settings.need("model", ModelName::read)? else {
        return Err(settings.at.error("`embed` needs a model that is named openai:MODEL").hint(
            "for another provider, give its OpenAI-compatible address as that model's `base_url`",
        ));
    };
    let mut model = read_model("model", Provider::OpenAi, id, settings)?;
    // The other settings of sampling mean nothing here, so changing one asks nothing again.
    model.sampling = Sampling { extra: model.sampling.extra, ..Sampling::default() };
    let dimensions = settings.get("dimensions", Yaml::positive)?;
    model.sampling.extra.extend(dimensions.map(|it| ("dimensions".into(), it.into())));
    let (least, most) = dimensions.map_or((1, 1 << 16), |it| (it, it));
    let vector = json!({"type": "array", "items": {"type": "number"}, "minItems": least, "maxItems": most, "description": "The text's vector."});
    let written = schema_of(EMBEDDING, vector, settings);
    let schema = declare_columns(&written, settings)?;
    let batch = settings.unkeyed(|it| it.get("batch", Yaml::positive))?.unwrap_or(64);
    let manner =
        Manner { name: "", system: "", batch, wants: Wants::Embedding, has_messages: false };
    let pass = Pass::new(key_by(model, settings), manner, (&written, &schema))?;
    let node = node_of(Prompt::Text(settings.need_expr("text")?), settings)?;
    Ok(Op::Row(Box::new(Hosted { node, pass, fallback: None, stand_in: None })))
}
