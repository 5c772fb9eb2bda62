//! `gc` and `fsck`. Both take the build lock, so neither overlaps with a build.

use std::collections::HashSet;

use rayon::prelude::*;
use serde::Serialize;

use super::{Needs, Pin, raw_bytes_of};
use crate::lineage::manifest::LastBuild;
use crate::op::context::Cx;
use crate::output::ledger::{Origin, origins};
use crate::store::{Amount, CacheFolder, Root, Store};
use crate::table::shard::{Shard, digests_in};
use oraclebuild_core::error::{Kind, Result};
use oraclebuild_core::table::Digest;
use oraclebuild_lang::RECORD_USED;

pub struct Dropping<'a> {
    pub is_dry_run: bool,
    /// Also drop paid records and downloads.
    pub records: bool,
    /// Cache folders to empty. Ops can fill them again.
    pub folders: &'a [&'a CacheFolder],
    /// Pins to remove from the store.
    pub pins: &'a [String],
}

#[derive(Default, Serialize)]
pub struct Collected {
    pub kept: Amount,
    pub objects: Amount,
    pub records: Amount,
    pub folders: Amount,
}

#[derive(Serialize)]
pub struct Checked {
    pub objects: usize,
    pub records: usize,
    /// Damaged objects, which a run builds again.
    pub dropped: Vec<Digest>,
    pub is_index_emptied: bool,
    pub damaged_records: Vec<Digest>,
    pub damaged_exchanges: Vec<Digest>,
    /// Pins that lack an object or a record.
    pub damaged_pins: Vec<String>,
}

/// Each pin with its name, and whether it should have its tables.
fn roots(store: &Store) -> Result<Vec<(String, Pin, bool)>> {
    let read = |Root { name, bytes, is_whole }| {
        let pin = Pin::read(&bytes)
            .map_err(|it| it.within(format!("the cache's copy of the pin {name}")))?;
        Ok((name, pin, is_whole))
    };
    store.roots()?.into_iter().map(read).collect()
}

/// Copies the records and pins that an earlier release kept only in the cache into the project's
/// data.
pub fn keep_earlier(store: &Store) -> Result<()> {
    store.keep_records()?;
    for Root { name, bytes, is_whole } in store.roots_to_keep()? {
        Pin::read(&bytes).ok().map(|pin| pin.keep(&name, is_whole, store)).transpose()?;
    }
    Ok(())
}

/// Drops each cached result that needs a missing object, so that it is built again.
fn forget_results(store: &Store, is_here: impl Fn(&Digest) -> bool) -> Result<()> {
    store.retain_results(|bytes| {
        Shard::decode_all(bytes).is_none_or(|shards| shards.iter().all(|it| is_here(&it.object)))
    })?;
    store.retain_blobs(is_here)
}

fn add_last_build(manifest: &Digest, needs: &mut Needs, store: &Store) -> Result<()> {
    let (build, own) = LastBuild::at(store, manifest)?;
    needs.objects.extend(own);
    for built in &build.tables.built {
        needs.objects.extend(built.shards.iter().map(|it| it.object));
    }
    for table in build.unreached.values() {
        let shards = store.load(table, Shard::decode_all)?;
        needs.objects.extend(shards.iter().map(|it| it.object).chain([*table]));
        needs.records.extend(digests_in(&shards, &[RECORD_USED], store)?);
    }
    for built in &build.tables.built {
        needs.records.extend(digests_in(&built.shards, &[RECORD_USED], store)?);
        for raw in raw_bytes_of(built, store)? {
            needs.objects.extend(store.pack_of(&raw)?);
        }
    }
    Ok(())
}

/// `beside` holds the pins in the project's folder. They are kept even if the store has no copy of
/// them.
pub fn gc(beside: &[(String, Pin)], dropping: &Dropping<'_>, cx: &Cx<'_>) -> Result<Collected> {
    let (_lock, store, is_real) = (cx.wait_for_lock()?, cx.store, !dropping.is_dry_run);
    is_real.then(|| keep_earlier(store)).transpose()?;
    let (mut needs, mut pins) = (Needs::default(), roots(store)?);
    if let Some(name) = dropping.pins.iter().find(|name| !pins.iter().any(|it| it.0 == **name)) {
        return Err(oraclebuild_core::error::Error::usage(format!(
            "the cache keeps no pin `{name}`"
        ))
        .suggest(name, pins.iter().map(|it| &it.0)));
    }
    pins.retain(|it| !dropping.pins.contains(&it.0));
    // If a table is damaged, the records that it used are unknown, so none may be dropped.
    let is_unsure = std::cell::Cell::new(false);
    let lacking = |error: oraclebuild_core::error::Error| {
        if error.kind == Kind::Damaged {
            is_unsure.set(true);
            Ok(())
        } else {
            Err(error)
        }
    };
    let all = || pins.iter().map(|it| (&it.1, it.2)).chain(beside.iter().map(|it| (&it.1, false)));
    for (pin, is_whole) in all() {
        let more = pin.needs(store, |error| if is_whole { lacking(error) } else { Ok(()) })?;
        needs.objects.extend(more.all_objects());
        needs.records.extend(more.records);
    }
    store
        .last_builds()?
        .iter()
        .try_for_each(|it| add_last_build(it, &mut needs, store).or_else(lacking))?;
    for origin in origins(store) {
        match origin {
            // Errors can be ignored: the build's records are also protected by `Holder::Folder`,
            // which survives a deleted cache.
            Origin::Build(manifest) => _ = add_last_build(&manifest, &mut needs, store),
            Origin::Pin(file) => {
                let pin = store.get(&file).and_then(|it| Pin::read(&it)?.needs(store, |_| Ok(())));
                needs.records.extend(pin.map(|it| it.records).unwrap_or_default());
                needs.objects.insert(file);
            }
        }
    }
    if dropping.records && is_unsure.get() {
        return Err(oraclebuild_core::error::Error::failed(
            "a pin or a last build is damaged, so its records cannot be told",
        )
        .hint("`fsck` names it; run again, or pull"));
    }

    let mut collected = Collected::default();
    if is_real {
        dropping.pins.iter().try_for_each(|name| store.remove_roots(name))?;
        forget_results(store, |it| needs.objects.contains(it))?;
        all().try_for_each(|(pin, _)| pin.adopt_bytes(store))?;
    }
    for (digest, bytes) in store.object_list()? {
        let is_needed = needs.objects.contains(&digest);
        if is_needed { &mut collected.kept } else { &mut collected.objects }.add(bytes);
    }
    if is_real {
        store.retain_objects(|it| needs.objects.contains(it))?;
    }
    let outputs = all().flat_map(|it| it.0.public_outputs()).map(|it| it.1).collect();
    store.drop_outputs(&outputs, is_real, &mut collected.objects)?;
    if dropping.records && store.has_records() {
        needs.records.extend(store.held_records()?);
        collected.records = store.drop_records(&needs.records, is_real)?;
    }
    for folder in dropping.folders {
        store.drop_folder(folder, is_real, &mut collected.folders)?;
    }
    if is_real {
        store.compact()?;
    }
    Ok(collected)
}

/// Checks the store. A damaged copy of a pin is restored from `beside`, the pins in the project's
/// folder.
pub fn fsck(beside: &[(String, Pin)], cx: &Cx<'_>) -> Result<Checked> {
    let (_lock, store) = (cx.wait_for_lock()?, cx.store);
    let (is_index_emptied, objects) = (store.check_databases()?, store.object_list()?);
    let checked = objects.par_iter().map(|it| Ok(store.remove_if_damaged(&it.0)?.then_some(it.0)));
    let dropped: Vec<Digest> = checked.filter_map(Result::transpose).collect::<Result<_>>()?;
    let here: HashSet<Digest> = objects.iter().map(|it| it.0).filter(|it| store.has(it)).collect();
    // There is no telling which shards had blobs in a lost pack, so drop all cached shards.
    if store.packs()?.iter().any(|it| !here.contains(it)) {
        store.retain_results(|bytes| Shard::decode_all(bytes).is_none())?;
    }
    forget_results(store, |it| here.contains(it))?;

    let listed = store.has_records().then(|| Ok((store.record_list()?, store.exchange_list()?)));
    let (records, exchanges) = listed.transpose()?.unwrap_or_default();
    let records: Vec<Digest> = records.into_iter().map(|it| it.0).collect();
    let (mut damaged_records, mut damaged_exchanges, mut damaged_pins) =
        (Vec::new(), Vec::new(), Vec::new());
    for id in &records {
        damaged_records.extend(store.record(id)?.is_none().then_some(*id));
    }
    for (id, _) in exchanges {
        damaged_exchanges.extend(store.exchange(&id)?.is_none().then_some(id));
    }
    for name in store.remove_damaged_roots()? {
        match beside.iter().find(|it| it.0 == name) {
            Some((_, pin)) => pin.keep(&name, false, store)?,
            None => damaged_pins.push(name),
        }
    }
    let sound: HashSet<&Digest> =
        records.iter().filter(|it| !damaged_records.contains(it)).collect();
    for (name, pin, is_whole) in roots(store)? {
        let has_all = |it: Needs| {
            it.objects.is_subset(&here)
                && it.records.iter().all(|it| sound.contains(it))
                && !dropped
                    .iter()
                    .any(|lost| it.private_objects.contains(lost) && !here.contains(lost))
        };
        let is_sound = if is_whole {
            pin.needs(store, Err).is_ok_and(has_all)
        } else {
            pin.has_outputs(store)
        };
        // A dropped object may still have an intact copy in the cache, so save the pin again.
        (is_sound && !dropped.is_empty()).then(|| pin.keep(&name, is_whole, store)).transpose()?;
        damaged_pins.extend((!is_sound).then_some(name));
    }
    Ok(Checked {
        objects: objects.len(),
        records: records.len(),
        dropped,
        is_index_emptied,
        damaged_records,
        damaged_exchanges,
        damaged_pins,
    })
}
