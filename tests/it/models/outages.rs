//! A passing fault is never final, and one row that the server cannot take does not hold up a build.

use serde_json::json;

use super::{Labelling, sound};
use crate::mock::{Call, Finish, Reply};
use crate::support::notes;

const IMPATIENT: &str = "retries: 1, concurrency: 2";

fn down(call: &Call) -> Reply {
    call.error(500, "", "Down.")
}

fn empty(call: &Call) -> Reply {
    call.finish(Finish::Stop, " ")
}

#[test]
fn after_a_spell_of_faults_a_plain_run_answers_every_row() {
    let garbled = |call: &Call| call.finish(Finish::Stop, "Service unavailable");
    let fenced = |call: &Call| call.finish(Finish::Stop, "```json\n```");
    let hollow = |call: &Call| call.finish(Finish::Stop, "{}");
    for (fault, code) in
        [(down as fn(&Call) -> Reply, 3), (empty, 3), (fenced, 3), (garbled, 1), (hollow, 1)]
    {
        let job = Labelling::new("openai", 20, 1, IMPATIENT);
        job.mock.script(move |call| if call.number < 4 { sound(call) } else { fault(call) });
        for _ in 0..2 {
            job.try_to("run").exits(code, &[]);
        }
        job.mock.script(sound);
        assert_eq!(job.requests(""), 16);
        job.assert_each_has_its_own_answer(20);
    }
}

#[test]
fn a_row_that_always_fails_the_server_is_a_failed_row_until_it_is_answered() {
    let crashed = |call: &Call| call.error(502, "", "Bad gateway.");
    for (fault, batch) in [(down as fn(&Call) -> Reply, 1), (empty, 1), (crashed, 1), (down, 8)] {
        let job = Labelling::new("openai", 20, batch, IMPATIENT);
        job.mock.script(move |call| if call.has("note 0") { fault(call) } else { sound(call) });
        job.try_to("run").exits(0, &["label: 1 of 20 rows failed", "server-error"]);
        job.assert_each_has_its_own_answer(19);
        job.ok("pin v1");
        job.ok("verify --pin v1");
        assert_eq!([job.requests("--offline"), job.requests("")], [0, 1]);
        job.mock.script(sound);
        assert_eq!([job.requests(""), job.requests("")], [1, 0]);
        job.assert_each_has_its_own_answer(20);
    }
}

#[test]
fn such_a_row_is_found_by_the_second_run_where_nothing_else_is_answered() {
    for (answered, batch) in [(6, 1), (0, 8)] {
        let job = Labelling::new("openai", answered, batch, IMPATIENT);
        job.run("");
        job.mock.script(|call| if call.has("note 6") { down(call) } else { sound(call) });
        job.write("in.jsonl", notes(7));
        job.try_to("run").exits(3, &["Down."]);
        assert_eq!(job.run("")["label"]["failed"], json!(1));
        job.assert_each_has_its_own_answer(6);
    }
}
