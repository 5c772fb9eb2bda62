//! `model`: a labeller answers each row in the node's schema.

use super::OpKind;
use crate::engine::{Answers, Cx, Op, RowOp};
use crate::error::{Error, Location, Result};
use crate::model::{ModelName, RULES, Rules, Schema};
use crate::pipeline::{Row, Settings, Yaml};
use crate::table::{Column, Digest, Encoder, Type, Value, sha256_hex};

pub const KIND: OpKind = OpKind {
    name: "model",
    version: 1,
    is_source: false,
    keys: &["model", "system", "prompt", "schema", "rules", "batch", "pass"],
    build,
};

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    settings.keep_public("private columns never reach a prompt");
    let model = settings.need("model", ModelName::read)?;
    settings.get("pass", Yaml::text)?;
    let place = settings.required("schema", settings.place("schema")?)?;
    let schema = settings.unkeyed(|it| it.tree("schema", &place))?;
    let schema = Schema::read(&settings.filled("schema file", &schema)?)?;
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

    // Prompts are checked whoever answers, so that a mistake shows before anything is paid for.
    let prompt = settings.unkeyed(|settings| {
        settings.get("batch", |it| {
            it.count().ok().filter(|it| *it > 0).ok_or_else(|| it.expected("1 or more"))
        })?;
        settings.template_file("system")?;
        settings.template_file("prompt")
    })?;
    match model {
        ModelName::Hosted(name) => {
            settings.required("prompt", prompt)?;
            Ok(Op::Row(Box::new(Unavailable { name, at: settings.at.clone() })))
        }
        ModelName::Rules => {
            let place = settings.required("rules", settings.place("rules")?)?;
            let file = settings.tree("rules", &place)?;
            let rules = Rules::read(&file, &schema, settings)?;
            Ok(Op::Row(Box::new(ByRules { rules, schema, labeller: settings.digest() })))
        }
    }
}

struct ByRules {
    rules: Rules,
    schema: Schema,
    /// Stands for the rules, the schema and the params that they use.
    labeller: Digest,
}

impl ByRules {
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

impl RowOp for ByRules {
    fn answer(&self, rows: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        Ok(rows.iter().map(|row| self.label(row)).collect())
    }
}

/// A hosted model. Such a pipeline can be checked, drawn and planned, but not run.
struct Unavailable {
    name: String,
    at: Location,
}

impl RowOp for Unavailable {
    fn answer(&self, _: &[Vec<Value>], _: &Cx) -> Result<Answers> {
        Err::<_, Error>(
            self.at
                .error(format!("this version cannot call the hosted model `{}`", self.name))
                .hint("use the embedded labeller, `rules`"),
        )
    }
}
