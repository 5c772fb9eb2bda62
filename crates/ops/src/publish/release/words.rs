//! A release's text settings, such as its title and description. Each is a template, filled in from
//! the first row of `over`.

use oraclebuild_core::error::Result;
use oraclebuild_core::table::{Fields, Value, time};
use oraclebuild_lang::{Expr, Row, Scope, Settings, Yaml};

const TEXTS: [&str; 7] = ["title", "description", "license", "creator", "url", "version", "date"];
const LISTS: [&str; 4] = ["terms", "cautions", "tags", "sources"];
const MAPS: [&str; 2] = ["labellers", "datasheet"];

pub struct Words {
    node: String,
    parts: Vec<(&'static str, Wording)>,
    /// How many slots a row of `over` has.
    slots: usize,
}

enum Wording {
    Text(Expr),
    List(Vec<Expr>),
    Map(Vec<(String, Expr)>),
}

impl Words {
    pub fn read(settings: &mut Settings<'_>) -> Result<Self> {
        let mut parts = Vec::new();
        for key in [&TEXTS[..], &LISTS, &MAPS, &["configs"]].concat() {
            let Some(yaml) = settings.raw(key) else { continue };
            let mut template = |yaml: &Yaml| {
                let text = yaml.text()?;
                // Without tags it is prose, in which no word is a definition's name.
                let text = if Expr::has_tags(&text) { settings.expand(&text) } else { text };
                Expr::interpolated(&text, &yaml.at, settings)
            };
            let wording = if TEXTS.contains(&key) {
                Wording::Text(template(yaml)?)
            } else if LISTS.contains(&key) {
                Wording::List(yaml.items().iter().map(template).collect::<Result<_>>()?)
            } else {
                let texts = yaml.entries()?.iter().filter_map(|it| {
                    Some((
                        &it.name,
                        if MAPS.contains(&key) { &it.value } else { it.value.get("doc")? },
                    ))
                });
                Wording::Map(
                    texts
                        .map(|(name, it)| Ok((name.clone(), template(it)?)))
                        .collect::<Result<_>>()?,
                )
            };
            parts.push((key, wording));
        }
        Ok(Self { node: settings.name().into(), parts, slots: settings.slot_count() })
    }

    /// Renders the templates into the fields of `About`. If `row` is `None`, every column is null.
    pub fn fill(&self, row: Option<Vec<Value>>) -> Result<Value, String> {
        let row = row.unwrap_or(vec![Value::Null; self.slots]);
        let mut fields = Fields::from([("title".into(), self.node.as_str().into())]);
        for (key, wording) in &self.parts {
            let value = wording.fill(&row).map_err(|cause| format!("`{key}`: {cause}"))?;
            if *key == "date" && value.is_true() {
                let day = time::parse(&value.to_text())
                    .map_err(|cause| format!("`date`: {} {cause}", value.quoted()))?;
                fields.insert("date".into(), day.strftime("%F").to_string().into());
            } else if value.is_true() {
                fields.insert((*key).into(), value);
            }
        }
        Ok(fields.into())
    }
}

impl Wording {
    fn fill(&self, row: &Row) -> Result<Value, String> {
        let trimmed = |value: &Value| Value::from(value.to_text().trim());
        Ok(match self {
            Self::Text(text) => trimmed(&text.eval(row)?),
            // An item may evaluate to a list (from a param), which is flattened, or to an empty
            // value, which is dropped.
            Self::List(items) => {
                let values = items.iter().map(|it| it.eval(row)).collect::<Result<Vec<_>, _>>()?;
                Value::list(
                    values.iter().flat_map(Value::items).map(trimmed).filter(Value::is_true),
                )
            }
            Self::Map(entries) => {
                let entries =
                    entries.iter().map(|(name, it)| Ok((&**name, trimmed(&it.eval(row)?))));
                Value::map(entries.collect::<Result<Vec<_>, String>>()?)
            }
        })
    }
}
