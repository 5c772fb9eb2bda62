//! `model`: asks a hosted model, or a file of rules, about each row. docs/reference/models.md
//! covers providers and their settings, which a node may override.
//!
//! ```yaml
//! judged: {op: model, over: notes, model: "openai:NAME", prompt: judge.j2, schema: judge.json}
//! ```
//!
//! Besides the schema's columns, it adds `_model`, `_prompt` (a hash of the question) and `_record`
//! (a hash of the labeller, question and answer).
//!
//! The templates are checked even when the model is `rules`. `system` and the schema's strings can
//! read only params. A row whose prompt is empty fails without being asked. `messages` is either a
//! list or an expression that gives one, and it must end with the user's message.
//!
//! `samples` gives child rows keyed `PARENT/0` and so on, and adds one to `seed` for each. Raising
//! it buys only the new answers. Free text, `messages` and `samples` all need a `batch` of 1.
//! `brief` asks for the optional properties as one object, `details`, which the model may leave
//! out. A "no" then costs few tokens.
//!
//! # The rules file
//!
//! ```yaml
//! inputs:                          # the only place that names node columns
//!   text: notes.text
//! signals:
//!   praise: {match: [good, great], unless: not good, in: {text: 2}}
//!   long: {when: text | length > 500, weight: -1}
//! answer:                          # a property that is left out is null
//!   positive: score > 1
//! ```
//!
//! Each signal fires at most once. `in` gives the weight of a match in each input, and the first
//! input that matches counts. `when` is a further condition. The signals define `score`, the sum of
//! their weights, and `signals`, their names. A pattern ignores case, and its `\w` and `\b` know
//! only ASCII.
//!
//! Two more sections are optional. `classify: {table, in, when}` defines `class` as the entry of
//! the table whose `match` is found most often, or null. `let` names expressions, in order.

mod buying;
pub mod cost;
pub mod embed;
mod hosted;
mod prompt;

use serde_json::{Value as Json, json};

use crate::name::{ModelName, Provider, RULES};
use crate::pass::{Manner, Pass, TEXT, Wants};
use crate::rules::Rules;
use crate::schema::Schema;
use crate::settings::{Model, NODE_KEYS};
use buying::ModelNode;
use hosted::{Fallback, Hosted, by_sample};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Column, Digest, Encoder, Type, Value, sha256_hex};
use oraclebuild_engine::{Answers, Cx, Op, OpKind, RowOp};
use oraclebuild_lang::{KEY, Key, Keys, PartKind, Row, Settings, Takes, Yaml};
use prompt::Prompt;

pub const KIND: OpKind = OpKind {
    name: "model",
    doc: "Asks a model, or the embedded rules, about each row.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed("model", Takes::Text, "`rules`, or PROVIDER:MODEL."),
        Key::new("fallback", Takes::Text, "Who answers the rows that `model` refuses."),
        Key::new("system", Takes::Text, "A template file, sent once a request."),
        Key::new("prompt", Takes::Text, "A template file, rendered for each row."),
        Key::new(
            "messages",
            Takes::Either(&[Takes::Expr, Takes::List(&Takes::Record(&prompt::MESSAGE_KEYS))]),
            "A conversation, in place of `prompt`.",
        ),
        Key::new(
            "schema",
            Takes::Text,
            "A JSON Schema file, whose properties are the columns. Default free `text`.",
        ),
        Key::new("samples", Takes::Count, "Draws so many answers for each row, as child rows."),
        Key::new("rules", Takes::Text, "The embedded labeller's file."),
        Key::new("batch", Takes::Count, "The most rows in a request. Default 1."),
        Key::new("brief", Takes::Flag, "Lets one null stand for all the optional properties."),
        Key::new("pass", Takes::Text, "Keeps two passes that ask the same thing apart."),
        NODE_KEYS[0],
        NODE_KEYS[1],
        NODE_KEYS[2],
        NODE_KEYS[3],
        NODE_KEYS[4],
        NODE_KEYS[5],
        NODE_KEYS[6],
    ],
    build,
};

const MAX_SAMPLES: usize = 1000;
const ENDPOINT: &str = "the model's endpoint";
const SAMPLING: &str = "the model's sampling";
const FALLBACK: &str = "the fallback";

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.keep_public("private columns never reach a prompt");
    settings.declare_causes(cause_of);
    let model = settings.need("model", ModelName::read)?;
    let pass = settings.get("pass", Yaml::text)?.unwrap_or_default();
    let written = match settings.place("schema")? {
        Some(place) => {
            let schema = settings.unkeyed(|it| it.tree("schema", &place))?;
            Some(settings.filled_as(PartKind::File("schema".into()), &schema)?)
        }
        None => None,
    };
    let is_text = written.is_none();
    let text = json!({"type": "string", "description": "What the model wrote."});
    let written = written.unwrap_or_else(|| schema_of(TEXT, text, settings));
    let schema = declare_columns(&written, settings)?;
    let count = |it: &Yaml| {
        it.positive()
            .ok()
            .filter(|it| *it <= MAX_SAMPLES)
            .ok_or_else(|| it.expected(&format!("a number from 1 to {MAX_SAMPLES}")))
    };
    let samples = settings.get("samples", count)?;
    if samples.is_some() {
        settings.declare_keys(Keys::Children);
    }

    let batch = settings.unkeyed(|it| it.get("batch", Yaml::positive))?.unwrap_or(1);
    let is_brief = settings.unkeyed(|it| it.get("brief", Yaml::flag))? == Some(true);
    let alone = [
        ("free text", is_text),
        ("`messages`", settings.has("messages")),
        ("`samples`", samples.is_some()),
    ];
    if let Some((what, _)) = alone.iter().find(|it| it.1 && batch > 1) {
        return Err(settings
            .at
            .error(format!("with {what}, each row needs a request of its own"))
            .hint("remove `batch`"));
    }
    // A fallback that is unset or can never be used does not affect the node's cache keys.
    let named =
        |it: &Yaml| (!it.text()?.trim().is_empty()).then(|| ModelName::read(it)).transpose();
    let fallback =
        settings.unkeyed(|it| it.get("fallback", named))?.flatten().filter(|it| *it != model);
    let ModelName::Hosted(provider, id) = model else {
        // Check the prompts even when rules answer, so that mistakes show before anything is paid.
        settings.unkeyed(|it| it.template_file("system").and(it.template_file("prompt")))?;
        settings.spare(|it| it.has("messages").then(|| Prompt::read(it)).transpose())?;
        let by_rules = ByRules { samples, ..ByRules::read("model", schema, settings)? };
        if settings.has("where") {
            settings.revise(1, &["_record"]);
        }
        return Ok(Op::Row(Box::new(by_rules)));
    };
    let (model, system) = (read_model("model", provider, id, settings)?, read_system(settings)?);
    let prompt = Prompt::read(settings)?;
    let prompt = settings.required("prompt", prompt)?;
    let model = key_by(model, settings);
    let wants = if is_text { Wants::Text } else { Wants::Json { is_brief } };
    let manner =
        Manner { name: &pass, system: &system, batch, wants, has_messages: prompt.has_messages() };
    let pass_of = |model| Pass::new(model, manner, (&written, &schema));
    let fallback = match fallback {
        Some(ModelName::Hosted(provider, id)) => {
            let pass = pass_of(read_model("fallback", provider, id, settings)?)?;
            settings.add_part(PartKind::Other(FALLBACK.into()), pass.setup);
            Some(Fallback::Hosted(pass.into()))
        }
        Some(ModelName::Rules) => {
            settings.add_part(PartKind::Other(FALLBACK.into()), Digest::of(RULES));
            Some(Fallback::Rules(
                ByRules::read("fallback", Schema::read(&written)?, settings)?.into(),
            ))
        }
        None => None,
    };
    let pass = pass_of(model)?;
    let node =
        ModelNode { samples, has_fallback: fallback.is_some(), ..node_of(prompt, settings)? };
    Ok(Op::Row(Box::new(Hosted {
        node,
        pass,
        fallback,
        // If the rules do not fit the schema, `plan` has no guess, but the run still works.
        stand_in: settings
            .spare(|it| read_rules(it, &schema))
            .ok()
            .filter(|it| !it.answers_nothing())
            .map(|rules| (rules, schema)),
    })))
}

/// The schema of an answer that has one property.
fn schema_of(name: &str, property: Json, settings: &Settings<'_>) -> Yaml {
    let schema = json!({"type": "object", "properties": {name: property}, "required": [name]});
    Yaml::from_value(&schema.into(), &settings.at)
}

fn declare_columns(written: &Yaml, settings: &mut Settings<'_>) -> Result<Schema> {
    let schema = Schema::read(written)?;
    settings.declare(schema.properties.iter().map(|it| it.column.clone()))?;
    settings.declare([
        Column::new("_model", Type::Text, "Who answered: a model's name, or `rules`."),
        Column::new("_prompt", Type::Text, "The sha256 of what the labeller was asked."),
        Column::new(
            "_record",
            Type::Text,
            "The sha256 of the labeller, the question and the answer.",
        ),
    ])?;
    Ok(schema)
}

/// Adds the endpoint and the sampling of the node's own model to its key.
fn key_by(mut model: Model, settings: &mut Settings<'_>) -> Model {
    let of_node = settings.files.known_fact(&hosted::endpoint_fact(settings.name()));
    model.endpoint.name = of_node.unwrap_or(model.endpoint.name);
    settings.add_part(PartKind::Other(ENDPOINT.into()), Digest::of(&model.endpoint.name));
    settings
        .add_part(PartKind::Other(SAMPLING.into()), Digest::of(model.sampling.key().to_string()));
    model
}

fn node_of(prompt: Prompt, settings: &mut Settings<'_>) -> Result<ModelNode> {
    Ok(ModelNode {
        name: settings.name().into(),
        prompt,
        samples: None,
        tolerates_failure: settings.unkeyed(|it| it.get("max_failed", Yaml::share))? == Some(1.0),
        key_slot: settings.spare(|it| Ok(it.own_slot(KEY)))?,
        has_fallback: false,
    })
}

fn read_model(
    key: &str,
    provider: Provider,
    id: String,
    settings: &mut Settings<'_>,
) -> Result<Model> {
    let mut model = Model::read(key, provider, id, settings)?;
    model.endpoint.name =
        settings.files.fact(format!("endpoint of {}", model.name()), model.endpoint.name);
    Ok(model)
}

fn read_rules(settings: &mut Settings<'_>, schema: &Schema) -> Result<Rules> {
    let place = settings.required("rules", settings.place("rules")?)?;
    Rules::read(&settings.tree("rules", &place)?, schema, settings)
}

fn read_system(settings: &mut Settings<'_>) -> Result<String> {
    let Some(system) = settings.template_file("system")? else { return Ok(String::new()) };
    if system.reads(|_| true) {
        return Err(settings
            .at
            .error("the `system` file is sent once a request, so it cannot read a row's columns")
            .hint("read them in `prompt`"));
    }
    system.eval(&[]).map(|text| text.to_string()).map_err(|cause| settings.at.error(cause))
}

pub struct ByRules {
    rules: Rules,
    schema: Schema,
    /// A digest of the rules, the schema and the params that they use.
    labeller: Digest,
    samples: Option<usize>,
}

impl ByRules {
    /// `key` is the node's setting that names the rules.
    fn read(key: &str, schema: Schema, settings: &mut Settings<'_>) -> Result<Self> {
        let rules = read_rules(settings, &schema)?;
        settings.note_model(key, RULES.into(), None);
        // Leave out `where`: it selects the rows, but does not affect a row's label.
        Ok(Self { rules, schema, labeller: settings.digest_without_conditions(), samples: None })
    }

    fn label(&self, row: &Row) -> Result<Vec<Value>, String> {
        let question = self.rules.question(row)?;
        let prompt = sha256_hex(&question.iter().fold(&mut Encoder::default(), Encoder::value).0);
        let mut answer = self.rules.answer(question, &self.schema)?;
        let mut record = Encoder::default();
        answer.iter().fold(record.digest(&self.labeller).bytes(&prompt), Encoder::value);
        answer.extend([RULES.into(), prompt.into(), sha256_hex(record.0).into()]);
        Ok(answer)
    }
}

/// The cause that `diff` reports for a changed key part. Switching between rules and a hosted model
/// changes which files are read, but counts as a change of model, not of prompt.
fn cause_of(part: Option<&PartKind>, changed: &[&PartKind]) -> &'static str {
    use PartKind::{File, Other, Param, Setting};
    let Some(part) = part else { return "model" };
    let is_other_model = changed.contains(&&Setting("model".into()));
    match part {
        PartKind::Op => "settings",
        Setting(name) if name == "where" => "settings",
        Param(_) if !changed.iter().any(|it| matches!(it, File(_))) => "settings",
        File(name)
            if name != "schema" && is_other_model && changed.contains(&&File("rules".into())) =>
        {
            "model"
        }
        File(_) => "prompt",
        _ if is_other_model => "model",
        Other(name) if name == FALLBACK || name == ENDPOINT => "model",
        Other(name) if name == SAMPLING => "settings",
        Setting(name) if name == "pass" || name == "samples" => "settings",
        _ => "prompt",
    }
}

impl RowOp for ByRules {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        let copies = |row: &Vec<Value>| {
            std::iter::repeat_n(self.label(row).into(), self.samples.unwrap_or(1))
        };
        Ok(by_sample(rows.iter().flat_map(copies).collect(), self.samples).into_iter().collect())
    }

    fn evidence(&self, row: &Row) -> Value {
        self.rules.question(row).and_then(|it| self.rules.evidence(&it)).unwrap_or_default()
    }
}
