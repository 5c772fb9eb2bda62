//! The lineage of one row in the last build: what each node read and produced for it, and the rows
//! with other keys that it came from or went into.

use rayon::prelude::*;
use serde::Serialize;

use super::explainer::Explainer;
use super::key_index;
use super::manifest::LastBuild;
use crate::table::shard::{DROPPED_UPSTREAM, OpenObjects, Status};
use crate::table::tables::{BuiltTable, Tables};
use oraclebuild_core::error::{Error, Result, counted};
use oraclebuild_core::table::{Digest, Fields, Link, Text, Value};
use oraclebuild_lang::{KEY, Keys, PARENT, REASON, RECORD_USED, Read, STATUS, WHOLE_ROW};

/// Related rows beyond this many are listed by key alone.
const MAX_RELATED_ROWS: usize = 5;
const HIDDEN: &str = "(private)";

#[derive(Serialize)]
pub struct Lineage {
    pub key: Text,
    /// The node that made the key.
    pub source: String,
    /// What the pipeline's `why` template says of the row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    pub steps: Vec<Step>,
    pub related: Vec<Related>,
}

#[derive(Serialize)]
pub struct Step {
    pub node: String,
    pub op: String,
    pub status: Text,
    pub reason: Value,
    /// The condition, as written, that the row did not meet here.
    pub condition: Option<String>,
    /// The earlier node at which the row was dropped.
    pub dropped_by: Option<String>,
    pub inputs: Fields,
    pub columns: Fields,
    /// The records that were read for the row. Its values came from the last one.
    #[serde(skip)]
    pub records_used: Vec<Digest>,
    /// The content of the last record. Left for a caller that can decode it to fill in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<serde_json::Value>,
}

#[derive(Serialize)]
pub struct Related {
    pub relation: String,
    pub keys: Vec<Text>,
    #[serde(rename = "stories")]
    pub lineages: Vec<Lineage>,
}

#[derive(Clone, Copy, PartialEq)]
struct Place<'a> {
    space: &'a str,
    shard: usize,
    row: usize,
}

type Found<'a> = Vec<(Text, Place<'a>)>;

impl LastBuild<'_> {
    /// The key space, shard index and row index of the row that `asked` names, as in `lineages`.
    pub(crate) fn locate(tables: &Tables<'_>, asked: &str) -> Result<(String, usize, usize)> {
        let found = Teller { tables, with_private: false, explainer: None }.find(asked)?;
        let place =
            found.last().ok_or_else(|| Error::failed(format!("no row has the key `{asked}`")))?.1;
        Ok((place.space.into(), place.shard, place.row))
    }

    /// The lineages of the rows that `asked` names: a key, an alias or a unique prefix.
    pub fn lineages(
        &self,
        asked: &str,
        with_private: bool,
        explainer: Option<&Explainer<'_>>,
    ) -> Result<Vec<Lineage>> {
        let teller = Teller { tables: &self.tables, with_private, explainer };
        teller.find(asked)?.into_iter().map(|(key, place)| teller.tell(key, place, &[])).collect()
    }
}

struct Teller<'a> {
    tables: &'a Tables<'a>,
    with_private: bool,
    explainer: Option<&'a Explainer<'a>>,
}

impl<'a> Teller<'a> {
    fn visible(&self) -> impl Iterator<Item = &'a BuiltTable> {
        let tables = self.tables;
        let with_private = self.with_private;
        tables.built.iter().map(|it| &**it).filter(move |it| {
            with_private || tables.root(&it.shape.name).is_ok_and(|it| !it.private)
        })
    }

    /// The rows of a node whose `column` holds a `wanted` value. Every wanted value must begin with
    /// one of `starts`, which is used to skip shards.
    fn search(
        &self,
        built: &'a BuiltTable,
        column: &str,
        starts: &[&str],
        wanted: impl Fn(&Value) -> bool + Sync,
    ) -> Result<Found<'a>> {
        let (tables, space) = (self.tables, &built.shape.space);
        let likely = key_index::shards_with(starts, built, column, tables.store)?;
        let found = likely.into_par_iter().map(|shard| {
            let cells = built.shards[shard].column(tables.store, column)?;
            let rows: Vec<usize> =
                (0..cells.len()).filter(|&row| cells[row].items().iter().any(&wanted)).collect();
            let keys = if rows.is_empty() {
                Vec::new()
            } else {
                tables.shard(space, shard)?.keys(tables.store)?
            };
            Ok(rows
                .into_iter()
                .map(|row| (keys[row].to_text(), Place { space, shard, row }))
                .collect())
        });
        Ok(found.collect::<Result<Vec<Found<'a>>>>()?.concat())
    }

    fn find(&self, asked: &str) -> Result<Found<'a>> {
        let lower = asked.to_lowercase();
        let starts =
            |value: &Value| value.as_str().is_some_and(|it| it.to_lowercase().starts_with(&lower));
        let roots: Vec<&BuiltTable> =
            self.visible().filter(|it| it.shape.space == it.shape.name).collect();
        let mut found = Vec::new();
        for root in &roots {
            found.extend(self.search(root, KEY, &[asked], starts)?);
        }
        if found.is_empty() {
            for built in self.visible() {
                for column in built.shape.columns.iter().filter(|it| it.link == Some(Link::Aliases))
                {
                    found.extend(self.search(built, &column.name, &[asked], starts)?);
                }
            }
        }
        found.sort_by(|a, b| (a.0.len(), &a.0, a.1.space).cmp(&(b.0.len(), &b.0, b.1.space)));
        found.dedup();
        let Some((shortest, _)) = found.first().cloned() else {
            let size = |it: &&BuiltTable| {
                format!(
                    "{} ({})",
                    it.shape.name,
                    counted(it.shards.iter().map(|it| it.rows).sum(), "row")
                )
            };
            let sources: Vec<String> =
                roots.iter().filter(|it| it.shape.feeds.is_empty()).map(size).collect();
            return Err(Error::failed(format!(
                "no row has the key `{asked}`: no source gave it, so no filter dropped it"
            ))
            .hint(format!(
                "the last build read {}; check what they cover, and run again",
                sources.join(", ")
            )));
        };
        let exact = found.iter().find(|(key, _)| **key == *asked).map(|(key, _)| key.clone());
        // A child's key starts with its parent's key. That is not ambiguous, since the parent's
        // lineage includes its children.
        let is_child = |key: &Text| {
            key.strip_prefix(&*shortest)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        if exact.is_none()
            && shortest.to_lowercase() != lower
            && !found.iter().all(|(key, _)| is_child(key))
        {
            let some: Vec<&str> = found.iter().take(5).map(|(key, _)| &**key).collect();
            return Err(Error::usage(format!(
                "`{asked}` is ambiguous: it starts {} keys, such as {}",
                found.len(),
                some.join(", ")
            ))
            .hint("give more of the key"));
        }
        let key = exact.unwrap_or(shortest);
        found.retain(|(it, _)| *it == key);
        Ok(found)
    }

    /// `seen` holds the key spaces of the enclosing lineages.
    fn tell(&self, key: Text, place: Place<'a>, seen: &[&str]) -> Result<Lineage> {
        let mut steps = Vec::new();
        for built in self.visible().filter(|it| it.shape.space == place.space) {
            let step = self.step(built, place, &steps)?;
            steps.push(step);
        }
        let seen = [seen, &[place.space]].concat();
        let mut related = Vec::new();
        for (relation, found) in self.relatives(&key, place, &steps, &seen)? {
            let told =
                found.iter().filter(|(_, it)| !seen.contains(&it.space)).take(MAX_RELATED_ROWS);
            let lineages = told
                .map(|(key, place)| self.tell(key.clone(), *place, &seen))
                .collect::<Result<_>>()?;
            if !found.is_empty() {
                related.push(Related {
                    relation,
                    keys: found.into_iter().map(|(key, _)| key).collect(),
                    lineages,
                });
            }
        }
        let summaries = self
            .explainer
            .map(|it| it.summaries(place.space, place.shard, &[place.row]))
            .transpose()?;
        let summary =
            summaries.and_then(|mut it| it.pop()).map(|it| it.text).filter(|it| !it.is_empty());
        Ok(Lineage { key, source: place.space.into(), summary, steps, related })
    }

    fn is_hidden(&self, node: &str, column: &str) -> bool {
        let is_private = |it: &BuiltTable| {
            it.shape.private || it.shape.column(column).is_some_and(|it| it.private)
        };
        !self.with_private && self.tables.find(node).is_some_and(is_private)
    }

    fn step(&self, built: &BuiltTable, place: Place<'_>, earlier: &[Step]) -> Result<Step> {
        let shape = &built.shape;
        let shown = |node: &str, column: &str, value: Value| {
            if self.is_hidden(node, column) { HIDDEN.into() } else { value }
        };
        let names: Vec<&str> = shape
            .visible_columns()
            .map(|it| &*it.name)
            .chain([STATUS, REASON, RECORD_USED])
            .collect();
        let stored =
            self.tables.shard(&shape.name, place.shard)?.read(self.tables.store, &names)?;
        let mut columns: Fields = names
            .iter()
            .zip(stored)
            .map(|(name, it)| ((*name).into(), it[place.row].clone()))
            .collect();
        let (status, reason) = (
            columns.remove(STATUS).unwrap_or_default(),
            columns.remove(REASON).unwrap_or_default(),
        );
        let records = columns.remove(RECORD_USED).unwrap_or_default().to_text();
        let records_used =
            records.split(' ').filter_map(|it| it.to_owned().try_into().ok()).collect();
        columns.retain(|_, _| Status::Ok.is(&status));
        columns
            .iter_mut()
            .for_each(|(name, value)| *value = shown(&shape.name, name, value.clone()));

        let upstream = earlier.iter().find(|it| Some(&*it.node) == shape.over());
        let is_inherited = reason.as_str() == Some(DROPPED_UPSTREAM);
        let dropped_by = upstream
            .filter(|_| is_inherited)
            .map(|it| it.dropped_by.clone().unwrap_or(it.node.clone()));
        let input_row = match shape.keys {
            Keys::Same => Some(place.row),
            Keys::Children => self.parent_row(place)?,
            _ => None,
        };
        let mut inputs = Fields::new();
        if let (Some(feed), Some(row), false) = (shape.feeds.first(), input_row, is_inherited) {
            let values = self
                .tables
                .frame(feed, place.shard, &[row], &mut OpenObjects::new(self.tables.store))?
                .concat();
            for (read @ Read { node, column }, value) in feed.keyed_reads().iter().zip(values) {
                let is_hidden =
                    shape.private && !self.with_private && column.starts_with(WHOLE_ROW);
                inputs.insert(
                    read.to_string().into(),
                    if is_hidden { HIDDEN.into() } else { shown(node, column, value) },
                );
            }
        }
        let condition = shape.conditions.iter().find(|(name, _)| reason.as_str() == Some(name));
        Ok(Step {
            node: shape.name.clone(),
            op: shape.op.clone(),
            condition: condition.map(|(_, text)| text.clone()),
            // A reason written by the op may quote the row, so it may have to be hidden.
            reason: if reason.is_null() || is_inherited || condition.is_some() {
                reason
            } else {
                shown(&shape.name, REASON, reason)
            },
            status: status.to_text(),
            dropped_by,
            inputs,
            columns,
            records_used,
            record: None,
        })
    }

    fn parent_row(&self, place: Place<'_>) -> Result<Option<usize>> {
        Ok(self.tables.shard(place.space, place.shard)?.column(self.tables.store, PARENT)?
            [place.row]
            .as_usize())
    }

    fn keyed(&self, place: Place<'a>, rows: impl IntoIterator<Item = usize>) -> Result<Found<'a>> {
        let keys = self.tables.shard(place.space, place.shard)?.keys(self.tables.store)?;
        Ok(rows.into_iter().map(|row| (keys[row].to_text(), Place { row, ..place })).collect())
    }

    fn relatives(
        &self,
        key: &Text,
        place: Place<'a>,
        steps: &[Step],
        seen: &[&str],
    ) -> Result<Vec<(String, Found<'a>)>> {
        let is_main_row = seen.len() == 1;
        let mut relatives = Vec::new();
        for built in self.visible() {
            let (name, space) = (&built.shape.name, built.shape.space.as_str());
            if let (Keys::Children, Some(over)) = (&built.shape.keys, built.shape.over()) {
                let parents = self.tables.root(over)?.name.as_str();
                if space == place.space && !seen.contains(&parents) {
                    let parent =
                        self.keyed(Place { space: parents, ..place }, self.parent_row(place)?)?;
                    relatives.push((format!("parent in {parents}"), parent));
                } else if parents == place.space && !seen.contains(&space) {
                    let owners =
                        self.tables.shard(space, place.shard)?.column(self.tables.store, PARENT)?;
                    let rows =
                        (0..owners.len()).filter(|&row| owners[row].as_usize() == Some(place.row));
                    relatives.push((
                        format!("children in {name}"),
                        self.keyed(Place { space, ..place }, rows)?,
                    ));
                }
            }
            let step = steps.iter().find(|step| step.node == *name);
            for column in built.shape.columns.iter().filter(|it| !self.is_hidden(name, &it.name)) {
                let own = step
                    .and_then(|step| step.columns.get(&*column.name))
                    .filter(|it| !it.is_null());
                match (&column.link, own) {
                    (Some(Link::Peers), Some(own)) if is_main_row => {
                        let mut peers = self.search(
                            built,
                            &column.name,
                            &[own.as_str().unwrap_or_default()],
                            |it| it == own,
                        )?;
                        peers.retain(|(_, it)| *it != place);
                        relatives.push((format!("with it in {name}"), peers));
                    }
                    (Some(Link::RowsOf(node)), Some(own)) => {
                        let root = self.tables.get(&self.tables.root(node)?.name)?;
                        let keys: std::collections::HashSet<_> =
                            own.items().iter().map(Value::as_str).collect();
                        let starts: Vec<&str> =
                            keys.iter().map(|it| it.unwrap_or_default()).collect();
                        if is_main_row || !seen.contains(&&*root.shape.name) {
                            relatives.push((
                                format!("taken by {name} from {node}"),
                                self.search(root, KEY, &starts, |it| keys.contains(&it.as_str()))?,
                            ));
                        }
                    }
                    (Some(Link::RowsOf(node)), None)
                        if is_main_row && self.tables.root(node)?.name == place.space =>
                    {
                        relatives.push((
                            format!("used by {name}"),
                            self.search(built, &column.name, &[key], |it| {
                                it.as_str() == Some(key)
                            })?,
                        ));
                    }
                    _ => {}
                }
            }
        }
        Ok(relatives)
    }
}
