//! The embedded labeller: computes answers in a node's schema from a rules file, with no model.

use crate::schema::Schema;
use crate::signals::{Classifier, Names, Signal};
use oraclebuild_core::error::Result;
use oraclebuild_core::table::Value;
use oraclebuild_lang::{Entry, Expr, Row, Settings, Yaml, compile_in};

pub struct Rules {
    inputs: Vec<Expr>,
    signals: Vec<Signal>,
    classifier: Option<Classifier>,
    lets: Vec<Expr>,
    /// The expression for each property of the schema, if the rules define one.
    answers: Vec<Option<Expr>>,
}

/// Float error must not put a sum on the wrong side of a threshold.
fn rounded(score: f64) -> Value {
    ((score * 1e6).round() / 1e6).into()
}

impl Rules {
    pub fn read(file: &Yaml, schema: &Schema, settings: &mut Settings<'_>) -> Result<Self> {
        file.allow_only(
            &["version", "doc", "inputs", "signals", "classify", "let", "answer"],
            "a rules file",
        )?;
        if let Some(version) = file.get("version").filter(|it| it.count().ok() != Some(1)) {
            return Err(version.expected("version 1"));
        }
        let inputs = file
            .section("inputs")?
            .iter()
            .map(|it| settings.compile(&it.value))
            .collect::<Result<_>>()?;
        if let Some(Entry { name, at, .. }) = file
            .section("inputs")?
            .iter()
            .find(|it| ["score", "signals", "class", "params"].contains(&&*it.name))
        {
            return Err(at
                .error(format!("the rules define `{name}` themselves"))
                .hint("give the input another name"));
        }
        let classify = file.get("classify");
        let table = classify
            .map(|it| settings.filled("table of classes", it.need("table")?))
            .transpose()?;

        let mut names = Names {
            defined: file.section("inputs")?.iter().map(|it| it.name.clone()).collect(),
            params: settings,
        };
        let signals = file
            .section("signals")?
            .iter()
            .map(|it| Signal::read(it, &mut names))
            .collect::<Result<_>>()?;
        names.defined.extend(["score".into(), "signals".into()]);
        let classifier = classify
            .zip(table)
            .map(|(it, table)| Classifier::read(it, &table, &mut names))
            .transpose()?;
        names.defined.push("class".into());
        let define = |Entry { name, value, .. }: &Entry| {
            compile_in(value, &mut names).inspect(|_| names.defined.push(name.clone()))
        };
        let lets = file.section("let")?.iter().map(define).collect::<Result<_>>()?;

        let properties: Vec<&str> = schema.properties.iter().map(|it| &*it.column.name).collect();
        let answer = file.need("answer")?;
        answer.allow_only(&properties, "the schema")?;
        let answers = properties
            .iter()
            .map(|name| answer.get(name).map(|it| compile_in(it, &mut names)).transpose());
        Ok(Self { inputs, signals, classifier, lets, answers: answers.collect::<Result<_>>()? })
    }

    pub fn answers_nothing(&self) -> bool {
        self.answers.iter().all(Option::is_none)
    }

    /// Evaluates the rules' `inputs` for a row.
    pub fn question(&self, row: &Row) -> Result<Vec<Value>, String> {
        self.inputs.iter().map(|input| input.eval(row)).collect()
    }

    /// The score, each signal that fired with its weight and the words that it matched, and all those words.
    pub fn evidence(&self, known: &Row) -> Result<Value, String> {
        let (mut score, mut signals, mut all) = (0.0, Vec::new(), Vec::new());
        for signal in &self.signals {
            let Some(weight) = signal.weigh(known)? else { continue };
            let words = signal.first_match(known)?;
            score += weight;
            all.extend(words.clone());
            signals.push(Value::map([
                ("name", signal.name.clone().into()),
                ("weight", weight.into()),
                ("words", words.into()),
            ]));
        }
        Ok(Value::map([
            ("score", rounded(score)),
            ("signals", Value::list(signals)),
            ("words", Value::list(all)),
        ]))
    }

    /// A value for each property of the schema. A property with no expression is null.
    pub fn answer(&self, mut known: Vec<Value>, schema: &Schema) -> Result<Vec<Value>, String> {
        let (mut score, mut fired) = (0.0, Vec::new());
        for signal in &self.signals {
            if let Some(weight) = signal.weigh(&known)? {
                score += weight;
                fired.push(signal.name.clone());
            }
        }
        known.extend([rounded(score), Value::list(fired)]);
        known.push(self.classifier.as_ref().map_or(Ok(Value::Null), |it| it.classify(&known))?);
        for expr in &self.lets {
            known.push(expr.eval(&known)?);
        }
        let answers = self.answers.iter().zip(&schema.properties);
        answers
            .map(|(expr, property)| {
                expr.as_ref().map_or(Ok(Value::Null), |it| property.fit(&it.eval(&known)?))
            })
            .collect()
    }
}
