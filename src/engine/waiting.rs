//! Builds again until the work that others do for us has ended.

use std::time::{Duration, Instant};

use super::{Cx, Options, Report, stop_if_interrupted};
use crate::error::{Kind, Result};

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(super) fn until_done(
    cx: &Cx<'_>,
    report: &mut Report,
    build: impl Fn(&Cx<'_>, &mut Report) -> Result<()>,
) -> Result<()> {
    let mut result = build(cx, report);
    // Sources were refreshed once, and the answers that are awaited are for those rows.
    let options = Options { refresh: false, recheck: false, ..cx.options.clone() };
    let mut wait = FIRST_WAIT;
    while let Some(pending) =
        result.as_ref().err().filter(|it| it.kind == Kind::Pending && options.wait)
    {
        cx.observer.note(&pending.message);
        let until = Instant::now() + wait;
        while Instant::now() < until {
            stop_if_interrupted()?;
            std::thread::sleep(Duration::from_millis(50));
        }
        wait = wait.mul_f64(1.3).min(LONGEST_WAIT);
        let earlier = std::mem::take(&mut report.nodes);
        result = build(&Cx::new(cx.store, &options, cx.observer, cx.meter), report);
        for before in earlier {
            match report.node_mut(&before.name) {
                Some(node) => {
                    node.shards_run = node.shards_run.max(before.shards_run);
                    node.rows_run = node.rows_run.max(before.rows_run);
                }
                None => report.nodes.push(before),
            }
        }
    }
    result
}
