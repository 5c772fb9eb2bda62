//! Progress on stderr: a bar on a terminal, and one line for each node that ran.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::terminal::{problem, say};
use oraclebuild_core::error::{Error, counted};
use oraclebuild_engine::{NodeReport, Observer, Tally};

pub struct Progress {
    shared: Arc<Shared>,
    /// Each node that is running has its own bar.
    bar: ProgressBar,
}

struct Shared {
    bars: MultiProgress,
    /// The width of the longest node name, or `None` to keep quiet about finished nodes.
    name_width: Option<usize>,
    /// Messages already printed. `--wait` visits the nodes many times, and must not repeat them.
    said: Mutex<HashSet<String>>,
}

impl Progress {
    pub fn new(name_width: Option<usize>) -> Self {
        let shared = Shared { bars: MultiProgress::new(), name_width, said: Mutex::default() };
        Self { shared: Arc::new(shared), bar: ProgressBar::hidden() }
    }

    fn restyle(&self, template: &str) {
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.bar.set_style(style.progress_chars("=> "));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        self.shared.bars.remove(&self.bar);
    }
}

impl Observer for Progress {
    fn begin(&self, node: &str) -> Box<dyn Observer + '_> {
        let own = Self {
            shared: self.shared.clone(),
            bar: self.shared.bars.add(ProgressBar::no_length()),
        };
        own.restyle("{prefix} {spinner} {elapsed}");
        own.bar.set_prefix(format!("{node:0$}", self.shared.name_width.unwrap_or_default()));
        if !own.bar.is_hidden() {
            own.bar.enable_steady_tick(Duration::from_millis(100));
        }
        Box::new(own)
    }

    fn expect(&self, count: usize, unit: &str) {
        self.bar.reset();
        self.bar.set_length(count as u64);
        self.restyle(&format!("{{prefix}} [{{bar:30}}] {{pos}}/{{len}} {unit}, {{eta}} left"));
    }

    fn advance(&self, count: usize) {
        self.bar.inc(count as u64);
    }

    fn end(&self, report: &NodeReport) {
        let NodeReport {
            name,
            tally: Tally { rows, failed, filtered },
            shards,
            shards_run,
            time,
            ..
        } = report;
        let had_work = *shards_run > 0 && rows + failed + filtered.len() > 0;
        let Some(width) = self.shared.name_width.filter(|_| had_work) else { return };
        let dropped = filtered.iter().map(|(reason, rows)| format!("{reason} {rows}"));
        let dropped = dropped.take(5).collect::<Vec<_>>().join(", ");
        let dropped = if dropped.is_empty() { dropped } else { format!("  filtered: {dropped}") };
        let (rows, shards) = (counted(*rows, "row"), format!("{shards_run}/{shards}"));
        self.note(&format!(
            "{name:width$} {rows:>12} {shards:>9} shards {:5.1}s{dropped}",
            time.as_secs_f64()
        ));
    }

    fn note(&self, text: &str) {
        if self.shared.said.lock().is_ok_and(|mut said| said.insert(text.into())) {
            self.shared.bars.suspend(|| say(text));
        }
    }

    fn warn(&self, warning: &Error) {
        self.note(&problem("warning", warning));
    }
}
