//! The context that an op may use besides its rows. Nothing here is part of a cache key.

use std::any::Any;
use std::collections::HashMap;
use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::report::NodeReport;
use super::spend::Meter;
use crate::store::{Deposit, Extent, Holder, Store};
use oraclebuild_core::error::{Error, Kind, Result};
use oraclebuild_core::retry::sleep;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Asks all work to stop at its next safe point. Returns whether a stop was already requested.
pub fn interrupt() -> bool {
    INTERRUPTED.swap(true, Ordering::SeqCst)
}

pub fn stop_if_interrupted() -> Result<()> {
    if INTERRUPTED.load(Ordering::SeqCst) { Err(Error::interrupted()) } else { Ok(()) }
}

/// Receives progress and messages. Several nodes may report at the same time.
pub trait Observer: Sync {
    /// An observer for one node's work, which is dropped when the node ends.
    fn begin(&self, node: &str) -> Box<dyn Observer + '_>;
    /// Announces the node's total work: `count` of `unit`.
    fn expect(&self, count: usize, unit: &str);
    fn advance(&self, count: usize);
    fn end(&self, report: &NodeReport);
    fn note(&self, text: &str);
    fn warn(&self, warning: &Error);
}

#[derive(Clone, Default)]
pub struct Options {
    pub offline: bool,
    /// Look at remote sources again.
    pub refresh: bool,
    /// Nodes whose failed rows are tried again.
    pub retry: Vec<String>,
    /// Nodes that are built again, whatever is stored. Paid answers are still not bought again.
    pub force: Vec<String>,
    /// For a plan: run programs on this many rows of each source, to estimate what follows them.
    pub sample: Option<usize>,
    /// Read each stored result before trusting it.
    pub recheck: bool,
    /// Makes the build a trial, on this many rows of each source.
    pub limit: Option<usize>,
    /// Send paid work as batch jobs, which are slower and cheaper.
    pub in_jobs: bool,
    /// Wait for batch jobs to end.
    pub wait: bool,
    /// A replacement location for the sources that can be read again.
    pub stand_in_source: Option<String>,
    /// This process is a worker. The run that sent the rows stores the answers.
    pub is_worker: bool,
    /// Code that came with the data may run, in a sandbox.
    pub runs_foreign_code: bool,
    /// The user did not ask for these nodes, so they may buy nothing and run no program.
    pub is_unasked: bool,
}

impl Options {
    /// Whether failed paid rows stay failed, even if a retry might succeed.
    pub fn keeps_failures(&self) -> bool {
        self.offline || self.is_unasked
    }

    pub fn extent(&self) -> Extent {
        if self.limit.is_some() { Extent::Trial } else { Extent::Full }
    }
}

/// The context of a whole run, which every op is given.
#[derive(Clone)]
pub struct Cx<'a> {
    pub store: &'a Store,
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
    pub meter: &'a Meter,
    shared: Arc<Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>>,
    is_cancelled: Arc<AtomicBool>,
}

impl<'a> Cx<'a> {
    pub fn new(
        store: &'a Store,
        options: &'a Options,
        observer: &'a dyn Observer,
        meter: &'a Meter,
    ) -> Self {
        Self {
            store,
            options,
            observer,
            meter,
            shared: Arc::default(),
            is_cancelled: Arc::default(),
        }
    }

    /// The same context, reporting to one node's observer.
    pub(crate) fn observed_by<'b>(&self, observer: &'b dyn Observer) -> Cx<'b>
    where
        'a: 'b,
    {
        Cx { observer, ..self.clone() }
    }

    /// Tells the nodes that buy answers or run programs to stop, because the run is going to fail.
    pub fn cancel_costly_work(&self) {
        self.is_cancelled.store(true, Ordering::SeqCst);
    }

    /// Costly work calls this in place of `stop_if_interrupted`.
    pub fn stop_if_cancelled(&self) -> Result<()> {
        stop_if_interrupted()?;
        match self.is_cancelled.load(Ordering::SeqCst) {
            true => Err(Error::new(Kind::Cancelled, "another node has failed")),
            false => Ok(()),
        }
    }

    /// Takes the cache's build lock, waiting for any other process that holds it.
    pub fn wait_for_lock(&self) -> Result<File> {
        if let Some(lock) = self.store.try_lock()? {
            return Ok(lock);
        }
        self.observer
            .note(&format!("waiting for another run that uses {}", self.store.root().display()));
        loop {
            sleep(Duration::from_millis(50), stop_if_interrupted)?;
            if let Some(lock) = self.store.try_lock()? {
                return Ok(lock);
            }
        }
    }

    /// Stores a node's answers and their cost, and protects the answers from `gc` until a build has
    /// used them.
    pub fn deposit(&self, node: &str, mut deposit: Deposit) -> Result<()> {
        deposit.holders =
            [Holder::Unfinished].into_iter().chain(self.store.project_holder()).collect();
        deposit.spent = self.meter.take_unstored(node);
        self.store.deposit(deposit)
    }

    /// A resource that is opened once per build, however many nodes use it.
    pub fn shared<T: Any + Send + Sync>(
        &self,
        name: &str,
        open: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = shared.get(name).and_then(|it| it.clone().downcast().ok()) {
            return Ok(known);
        }
        let opened = Arc::new(open()?);
        shared.insert(name.into(), opened.clone());
        Ok(opened)
    }
}
