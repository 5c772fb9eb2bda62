//! `push`: uploads to a remote. By default it sends only the pins and their public output files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::opened::{Opened, absent};
use super::packs::{ANSWER, EXCHANGE, Moved, OBJECT, PIECE, PIECE_BYTES, Packing, RECORD, Sharing};
use super::upkeep::keep_earlier;
use super::{Needs, Pin};
use crate::lineage::manifest::LastBuild;
use crate::op::context::Cx;
use crate::op::kind::Op;
use crate::store::{Extent, Remote, Store};
use crate::table::tables::records_in;
use oraclebuild_core::error::{Error, OnFile, Result, counted};
use oraclebuild_core::table::{Digest, Type};
use oraclebuild_lang::OpKind;

pub fn push(
    pipeline: &Path,
    pins: &[(String, Pin)],
    sharing: Sharing,
    remote: &Remote,
    registry: &[OpKind<Op>],
    cx: &Cx<'_>,
) -> Result<Moved> {
    let (_lock, store) = (cx.wait_for_lock()?, cx.store);
    keep_earlier(store)?;
    let (mut packing, listed) = (Packing::new(remote)?, remote.list("pins")?);
    let file_of = |name: &str, pin: &Pin| format!("{name}.{}.json", Digest::of(pin.to_bytes()));
    let is_there = |name: &str, pin: &Pin| listed.iter().any(|it| it.0 == file_of(name, pin));
    // Send the team's answers first, so that a broken pin cannot hold them up.
    if sharing.team {
        send_answers(pipeline, &mut packing, cx).and_then(|()| packing.flush())?;
    }
    let (mut needs, mut contents) = (Vec::new(), Contents::default());
    for (name, pin) in pins {
        let has_tables = !pin.has_only_outputs(store);
        let is_sent =
            is_there(name, pin) && pin.public_outputs().all(|it| !packing.lacks((PIECE, it.1)));
        if is_sent && !sharing.audit || !has_tables {
            continue;
        }
        let mut prepare = || {
            let opened = Opened::new(pin.clone(), store, registry)?;
            opened.check_shareable()?;
            if !pin.has_outputs(store) {
                opened.keep_outputs()?;
            }
            if sharing.audit {
                let cleared = Pin {
                    pipeline_snapshot: pin.pipeline_snapshot.cleared(&opened.pipeline),
                    ..pin.clone()
                };
                needs.push(cleared.needs(store, Err).map_err(absent)?);
                contents.add(&opened, &cleared, sharing.private)?;
            }
            Ok(())
        };
        prepare().map_err(|it: Error| it.within(format!("the pin {name}")))?;
    }
    if !needs.is_empty() {
        cx.observer.note(
            &contents.text(needs.iter().flat_map(|it| &it.records).collect::<BTreeSet<_>>().len()),
        );
    }
    for (name, pin) in pins {
        for (file, hash) in pin.public_outputs() {
            let is_sent = send_output(&hash, &mut packing, store)?;
            if !is_sent && !sharing.audit {
                return Err(Error::failed(format!(
                    "the pin {name}: this version cannot write {file} with the pin's hash"
                ))
                .hint("`push --audit` sends the tables that it is written from"));
            }
        }
    }
    send_sources(&needs, sharing.private, &mut packing, store)?;
    for (name, pin) in pins.iter().filter(|(name, pin)| !is_there(name, pin)) {
        remote.put(&format!("pins/{}", file_of(name, pin)), pin.to_bytes())?;
        packing.moved.pins.push(name.clone());
    }
    Ok(packing.moved)
}

/// Returns whether the remote has the file, or will have it after the next flush.
fn send_output(hash: &Digest, packing: &mut Packing<'_>, store: &Store) -> Result<bool> {
    let Some(path) = store.output(hash) else { return Ok(!packing.lacks((PIECE, *hash))) };
    let file = File::open(&path).on_file("read", &path)?;
    let length = file.metadata().on_file("read", &path)?.len() as usize;
    for kind in PIECE..PIECE + length.div_ceil(PIECE_BYTES).max(1) {
        let mut piece = Vec::new();
        (&file).take(PIECE_BYTES as u64).read_to_end(&mut piece).on_file("read", &path)?;
        if packing.lacks((kind, *hash)) {
            packing.add(kind, *hash, &[&piece, &hash.0])?;
        }
    }
    Ok(true)
}

/// If `question` is given, the record is offered as the answer to it.
fn send_record(
    id: &Digest,
    question: Option<Digest>,
    packing: &mut Packing<'_>,
    store: &Store,
) -> Result<()> {
    let kind = if question.is_some() { ANSWER } else { RECORD };
    if !packing.lacks((kind, *id)) || !packing.lacks((ANSWER, *id)) {
        return Ok(());
    }
    let Some(record) = store.record(id)? else {
        packing.moved.problems.push(format!("the record {id} is damaged, and was not sent"));
        return Ok(());
    };
    let exchange = record.exchange;
    if packing.lacks((EXCHANGE, exchange)) {
        match store.exchange(&exchange)?.zip(store.topic_of(&exchange)?) {
            Some((bytes, topic)) => packing.add(EXCHANGE, exchange, &[&bytes, &topic.0])?,
            None => packing
                .moved
                .problems
                .push(format!("the exchange {exchange} is damaged, and was not sent")),
        }
    }
    packing.add(
        kind,
        *id,
        &[&record.body, &exchange.0, &record.metadata, question.as_ref().map_or(&[], |it| &it.0)],
    )
}

/// Sends the current answers. From a cache that projects may share, it sends only those that this
/// project is known to have bought or used.
fn send_answers(pipeline: &Path, packing: &mut Packing<'_>, cx: &Cx<'_>) -> Result<()> {
    let store = cx.store;
    if !store.has_records() {
        return Ok(());
    }
    let mut answers = store.record_list()?;
    answers.retain(|it| it.1.is_some());
    if let Some(project) = store.project_holder() {
        let (mut own, all) = (store.held_by(&project)?, answers.len());
        if let Some(last) = LastBuild::load(store, pipeline, Extent::Full)? {
            own.extend(records_in(&last.tables)?);
        }
        answers.retain(|it| own.contains(&it.0));
        if answers.len() < all {
            let left = counted(all - answers.len(), "answer");
            cx.observer.note(&format!(
                "left out {left} of this cache that no run of this project has used"
            ));
        }
    }
    answers.into_iter().try_for_each(|(id, question)| send_record(&id, question, packing, store))
}

fn send_sources(
    needs: &[Needs],
    with_private: bool,
    packing: &mut Packing<'_>,
    store: &Store,
) -> Result<()> {
    let send = |id: &Digest, packing: &mut Packing<'_>| match packing.lacks((OBJECT, *id)) {
        true => packing.add(OBJECT, *id, &[&store.get(id).map_err(absent)?]),
        false => Ok(()),
    };
    needs
        .iter()
        .flat_map(|it| &it.records)
        .try_for_each(|id| send_record(id, None, packing, store))?;
    needs.iter().flat_map(|it| &it.objects).try_for_each(|id| send(id, packing))?;
    packing.turn_private()?;
    let private = needs.iter().flat_map(|it| &it.private_objects);
    private.filter(|it| with_private && store.has(it)).try_for_each(|id| send(id, packing))?;
    packing.flush()
}

/// What `push --audit` discloses, for the notice shown to the user.
#[derive(Default)]
struct Contents {
    columns: BTreeMap<String, Vec<String>>,
    raw: BTreeSet<String>,
    files: BTreeSet<String>,
}

impl Contents {
    fn add(&mut self, opened: &Opened<'_>, cleared: &Pin, with_private: bool) -> Result<()> {
        self.files.extend(cleared.pipeline_snapshot.published_files().map(|it| it.0.clone()));
        for built in opened.tables()?.built.iter().filter(|it| with_private || !it.shape.private) {
            let name = &built.shape.name;
            let known = self.columns.entry(name.clone()).or_default();
            for column in built.shape.visible_columns().filter(|it| with_private || !it.private) {
                known.extend((!known.contains(&column.name)).then(|| column.name.clone()));
                if column.ty == Some(Type::Object) {
                    self.raw.insert(format!(
                        "{name}.{}: {}",
                        column.name,
                        column.doc.as_deref().unwrap_or_default()
                    ));
                }
            }
        }
        Ok(())
    }

    fn text(&self, records: usize) -> String {
        let mut lines = vec![
            "sending these columns, with every row and its key, whether or not an output has it:"
                .to_owned(),
        ];
        let columns = self.columns.iter().filter(|it| !it.1.is_empty());
        lines.extend(columns.map(|(node, columns)| format!("  {node}: {}", columns.join(", "))));
        lines.push("and this raw data, in which nothing is masked:".into());
        lines.extend(self.raw.iter().map(|it| format!("  {it}")));
        lines.extend((records > 0).then(|| {
            format!(
                "  {}, each with its whole prompt, request and reply",
                counted(records, "record")
            )
        }));
        lines.push(format!(
            "  the pipeline's files: {}",
            Vec::from_iter(self.files.iter().cloned()).join(", ")
        ));
        lines.join("\n")
    }
}
