//! Toy ops that log each shard that they compute, and a project to run them in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use tempfile::TempDir;

use crate::store::{Extent, Store};
use crate::*;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::table::{Column, Digest, Type, Value};
use oraclebuild_lang::{Expr, Files, KEY, Key, Part, Settings, Takes};

/// What lies outside the engine. Ops find it by their store's folder, since tests run in parallel.
#[derive(Default)]
pub struct World {
    /// The source's values, by key. Shard N holds the keys 2N and 2N + 1.
    rows: BTreeMap<usize, i64>,
    /// The key of a row that `fetch` cannot get.
    pub missing: Option<usize>,
    /// The shards that each node computed.
    log: BTreeMap<String, BTreeSet<usize>>,
}

static WORLDS: Mutex<BTreeMap<std::path::PathBuf, World>> = Mutex::new(BTreeMap::new());

fn with_world<T>(store: &Store, act: impl FnOnce(&mut World) -> T) -> T {
    act(WORLDS.lock().unwrap().entry(store.root().into()).or_default())
}

fn log(what: &str, key: usize, cx: &Cx) {
    with_world(cx.store, |it| it.log.entry(what.into()).or_default().insert(key / 2));
}

fn number(key: &Value) -> usize {
    key.to_text().parse().unwrap()
}

/// All four toys. `given` is the source, and the others give one column, `value`.
struct Toy {
    name: String,
    value: Option<Expr>,
    key_slot: usize,
}

fn toy(settings: &mut Settings<'_>) -> Result<Box<Toy>> {
    settings.declare([Column::new("value", Type::Json, "")])?;
    let (value, key_slot) = (settings.expr("value")?, settings.own_slot(KEY));
    Ok(Box::new(Toy { name: settings.name().into(), value, key_slot }))
}

const fn kind(name: &'static str, build: fn(&mut Settings<'_>) -> Result<Op>) -> OpKind {
    const KEYS: &[Key] = &[Key::new("value", Takes::Expr, "")];
    OpKind { name, doc: "", version: 1, is_source: false, keys: KEYS, build }
}

const REGISTRY: [OpKind; 4] = [
    OpKind {
        is_source: true,
        ..kind("given", |it| {
            it.declare([Column::new("n", Type::Int, "")]).map(|()| Op::Source(Box::new(Given)))
        })
    },
    kind("compute", |it| Ok(Op::Row(toy(it)?))),
    kind("fetch", |it| {
        it.own_slot("n");
        Ok(Op::Row(toy(it)?))
    }),
    kind("mark_greatest", |it| {
        it.own_slot("n");
        Ok(Op::Table(toy(it)?))
    }),
];

struct Given;

impl Source for Given {
    fn snapshot<'a>(&'a self, cx: &'a Cx) -> Result<SourceSnapshot<'a>> {
        let rows = with_world(cx.store, |it| Vec::from_iter(it.rows.clone()));
        let digest = |rows: &[_]| Digest::of(format!("{rows:?}"));
        let parts = vec![Part::named("rows".into(), digest(&rows))];
        let read = move |pieces: &Pieces<'_>| {
            let piece = |rows: &[(usize, i64)]| {
                pieces.piece(digest(rows), |cutter| {
                    log("rows", rows[0].0, cx);
                    rows.iter().try_for_each(|(key, n)| {
                        cutter.push(key.to_string().into(), Outcome::Row(vec![(*n).into()]))
                    })
                })
            };
            rows.chunks(2).map(piece).collect::<Result<Vec<_>>>().map(|it| it.concat())
        };
        Ok(SourceSnapshot { parts, facts: serde_json::Value::Null, read: Box::new(read) })
    }
}

impl RowOp for Toy {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let keys = || rows.iter().map(|it| number(&it[self.key_slot]));
        keys().for_each(|key| log(&self.name, key, cx));
        let missing =
            with_world(cx.store, |it| it.missing).filter(|it| keys().any(|key| key == *it));
        let answers: Answers =
            rows.iter().map(|it| Expr::eval_if_any(&self.value, it).map(|it| vec![it])).collect();
        Ok(Answers { validity: Validity::of(&missing), ..answers })
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }
}

impl ExternalOp for Toy {
    fn is_still_valid(&self, validity: &Validity, cx: &Cx) -> Result<bool> {
        Ok(validity.read() == with_world(cx.store, |it| it.missing))
    }
}

impl TableOp for Toy {
    fn run(&self, input: &Input<'_>, out: &mut Output<'_>) -> Result<()> {
        let cx = input.cache.cx;
        let summaries = Summaries::new(input, OVER, |_, row, summary| {
            log("top summarises", number(&row[self.key_slot]), cx);
            summary.value(&row[0]);
            Ok(())
        });
        let mut greatest = (None, 0);
        summaries
            .each(|at, mut it| it.value().map(|it| greatest = greatest.max((it.as_whole(), at))))?;
        let mut dependencies = Dependencies::of(&summaries)?;
        dependencies.add(greatest.1, "greatest");
        out.answer(dependencies.stale_shards()?, |at, _| {
            log("top labels", at, cx);
            Ok(Outcome::Row(vec![(at == greatest.1).into()]))
        })
    }
}

struct Silent;

impl Observer for Silent {
    fn begin(&self, _: &str) -> Box<dyn Observer + '_> {
        Box::new(Self)
    }
    fn expect(&self, _: usize, _: &str) {}
    fn advance(&self, _: usize) {}
    fn end(&self, _: &NodeReport) {}
    fn note(&self, _: &str) {}
    fn warn(&self, _: &Error) {}
}

pub struct Project {
    folder: TempDir,
    pub store: Store,
}

impl Project {
    pub fn new(nodes: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = Self { store: Store::in_memory(folder.path()).unwrap(), folder };
        project.define(nodes);
        project
    }

    fn file(&self) -> std::path::PathBuf {
        self.folder.path().join("pipeline.yaml")
    }

    pub fn define(&self, nodes: &str) {
        std::fs::write(self.file(), format!("nodes:\n{nodes}")).unwrap();
    }

    pub fn outside(&self, change: impl FnOnce(&mut World)) {
        with_world(&self.store, change);
    }

    pub fn set(&self, key: usize, n: i64) {
        self.outside(|it| _ = it.rows.insert(key, n));
    }

    fn start(&self, command: fn(&BuildRequest<'_>, &Cx<'_>, &mut Report) -> Result<()>) -> Report {
        let pipeline = Pipeline::load(&self.file(), &[], &REGISTRY, Files::default()).unwrap();
        let (out, options, meter) =
            (&self.folder.path().join("out"), Options::default(), Meter::new(None));
        let nodes = pipeline.needed_for(&[]).unwrap();
        let request = BuildRequest {
            pipeline: &pipeline,
            nodes,
            out,
            usual_out: out,
            executor: None,
            samples: Vec::new(),
            program: String::new(),
        };
        let (cx, mut report) = (Cx::new(&self.store, &options, &Silent, &meter), Report::default());

        command(&request, &cx, &mut report).map(|()| report).unwrap()
    }

    /// Runs the pipeline, and lists the shards that each node computed.
    pub fn run(&self) -> String {
        self.start(run);
        let log = with_world(&self.store, |it| std::mem::take(&mut it.log));
        let line = |(what, shards): (String, BTreeSet<usize>)| {
            shards.iter().fold(what, |line, it| format!("{line} {it}"))
        };
        Vec::from_iter(log.into_iter().map(line)).join("; ")
    }

    /// Why each stale node is stale.
    pub fn plan(&self) -> Vec<String> {
        let stale = self.start(plan).nodes.into_iter().filter(|it| it.shards_run > 0);
        stale.map(|it| format!("{}: {}", it.name, it.causes.join(", "))).collect()
    }

    /// The node's column `value` in the last build, as JSON.
    pub fn values(&self, node: &str) -> String {
        let build = LastBuild::load(&self.store, &self.file(), Extent::Full).unwrap().unwrap();
        let rows =
            build.table(node).unwrap().rows(&["value"], &[Status::Ok]).flat_map(Result::unwrap);
        Value::list(rows.flatten()).to_json()
    }
}
