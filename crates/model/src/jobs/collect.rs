//! Polls the open batch jobs, and stores the answers of those that have ended.

use std::time::Duration;

use serde_json::Value as Json;

use super::api::{Api, Trouble};
use super::services::{self, Ended, Search};
use super::{Job, Lesson, OpenJobs, Request, fruitless_key, lesson_key, probe_key, queue_key};
use crate::estimate::Rates;
use crate::keeper::{Carrier, Keeper, Sent};
use crate::pass::Pass;
use crate::provider::Fault;
use crate::record::{Flaw, FlawKind, encode};
use crate::sizes::{LOWEST_LIMIT, Sizes};
use oraclebuild_core::error::{Error, Kind, Result, counted, excerpt};
use oraclebuild_core::net::Response;
use oraclebuild_engine::{Cx, Reservation};

/// How long to wait for the provider to list a job whose submission got no reply. There is no wait
/// if the job is older than `LONG_AGO_SECONDS`.
const LISTING_DELAY: Duration = Duration::from_secs(10);
const LONG_AGO_SECONDS: i64 = 3600;
/// The most times that a row is asked alone, even if its output limit could still be raised.
const MAX_LONE_TRIES: u32 = 3;
/// The run stops after this many consecutive jobs with no answers.
const MAX_FRUITLESS_JOBS: usize = 3;

pub fn collect(node: &str, pass: &Pass, cx: &Cx<'_>) -> Result<()> {
    let OpenJobs(jobs) = OpenJobs::of(pass, cx.store)?;
    if jobs.is_empty() || cx.options.offline {
        return Ok(());
    }
    let mut api = Api::new(Keeper::new(node, pass, cx)?)?;
    let others: Vec<String> = jobs.iter().filter_map(|it| it.remote.clone()).collect();
    let queued_bytes = jobs.iter().map(Job::bytes).sum();
    // Handle every job before returning an error, so that the other jobs' answers are stored.
    let results: Vec<Result<()>> =
        jobs.into_iter().map(|job| look_after(job, &others, queued_bytes, &mut api)).collect();
    results.into_iter().collect()
}

fn look_after(
    mut job: Job,
    others: &[String],
    queued_bytes: usize,
    api: &mut Api<'_>,
) -> Result<()> {
    let Keeper { node, pass, cx, .. } = api.keeper;
    if job.remote.is_none() {
        job.remote = identify(&job, others, api)?;
        cx.store.set_job_state(&job.name, &encode(&job))?;
    }
    let Some(remote) = &job.remote else {
        job.requests
            .iter()
            .for_each(|it| cx.meter.release(Reservation::standing(it.worst_usd(pass))));
        return cx.store.forget_job(&job.name).map(drop).and(note_progress(false, api));
    };
    let within =
        |error: Error| error.within(format!("the batch job {remote} of {}", pass.model.name()));
    let ended = match services::of(pass.model.provider).poll(api, remote) {
        Ok(Some(ended)) => ended,
        Ok(None) => return Ok(()),
        Err(Trouble { error, is_passing: true, .. }) => {
            cx.observer.warn(&within(error));
            return Ok(());
        }
        Err(
            Trouble { error, status: Some(404), .. }
            | Trouble { error, status: None, is_unsure: true, .. },
        ) => {
            let hint = format!(
                "run again, and check that the key is of the account that submitted it; if the job or its results are gone, `run --forget-job {}` asks again",
                job.name
            );
            return Err(within(Error::new(Kind::Stopped, error.message)).hint(hint));
        }
        Err(Trouble { error, .. }) => return Err(within(error)),
    };
    let Ended { state, failure, results } = ended;
    let (replies, stop) = harvest(&job, remote, results, api)?;
    cx.observer.note(&format!(
        "{node}: the batch job {remote} has {replies} of {} ({state})",
        counted(job.requests.len(), "result")
    ));
    match failure.map(|it| api.keeper.credentials.mask(&excerpt(&it, 500), false)) {
        Some(failure)
            if failure.starts_with("token_limit_exceeded")
                && queued_bytes > job.requests[0].body_bytes =>
        {
            cx.store.remember_json(&queue_key(pass), &(queued_bytes / 2))
        }
        Some(failure) => Err(within(Error::failed(format!("it failed: {failure}")))
            .hint("mend the cause, then run again to ask for the rest")),
        None => stop.map_or_else(|| note_progress(replies > 0, api), |error| Err(within(error))),
    }
}

fn note_progress(has_progress: bool, api: &Api<'_>) -> Result<()> {
    let (key, store) = (fruitless_key(api.keeper.pass), api.keeper.cx.store);
    let count = if has_progress { 0 } else { store.recall_json(&key)?.unwrap_or(0) + 1 };
    store.remember_json(&key, &(count % MAX_FRUITLESS_JOBS))?;
    if count >= MAX_FRUITLESS_JOBS {
        return Err(Error::new(
            Kind::Stopped,
            format!("{MAX_FRUITLESS_JOBS} batch jobs in a row gave no answer"),
        )
        .hint("run again later, or without --batch-api"));
    }
    Ok(())
}

/// Finds the provider's id for a job whose submission got no reply, or `None` if it never arrived.
fn identify(job: &Job, others: &[String], api: &mut Api<'_>) -> Result<Option<String>> {
    let (model, age) = (api.model(), jiff::Timestamp::now().as_second() - job.created);
    let find = |api: &mut Api<'_>| services::of(model.provider).find(api, job, others);
    let mut search = find(api);
    if matches!(search, Ok(Search::Absent)) && age < LONG_AGO_SECONDS {
        std::thread::sleep(LISTING_DELAY);
        search = find(api);
    }
    let (kind, cause) = match search {
        Ok(Search::Found(remote)) => return Ok(Some(remote)),
        Ok(Search::Absent) => return Ok(None),
        Ok(Search::Unsure(running)) => (
            Kind::Pending,
            format!("it may be {}, which will show once that ends", running.join(" or ")),
        ),
        Err(Trouble { error, .. }) if error.kind == Kind::Interrupted => return Err(error),
        Err(Trouble { error, .. }) => {
            (Kind::Stopped, format!("the jobs cannot be listed: {error}"))
        }
    };
    let (requests, time) = (
        counted(job.requests.len(), "request"),
        jiff::Timestamp::from_second(job.created).unwrap_or_default(),
    );
    Err(Error::new(kind, format!("a batch job of {requests} was sent to {} at {time} with no reply, and {cause}", model.name()))
        .hint(format!("run again later; or, if the provider's console shows no such job, `run --forget-job {}` submits it again", job.name)))
}

/// Stores the job's answers and closes the job in one step. Returns how many requests it settled,
/// and any error that further requests would also hit.
fn harvest(
    job: &Job,
    remote: &str,
    results: Vec<(String, Response)>,
    api: &mut Api<'_>,
) -> Result<(usize, Option<Error>)> {
    let keeper = &mut api.keeper;
    let Keeper { node, pass, cx, .. } = *keeper;
    let bodies = cx
        .store
        .job_content(&job.name)?
        .and_then(|it| serde_json::from_slice::<Vec<Json>>(&it).ok())
        .unwrap_or_default();
    let mut given: Vec<Vec<Response>> = job.requests.iter().map(|_| Vec::new()).collect();
    for (id, response) in results {
        job.request_at(&id)
            .into_iter()
            .zip([response])
            .for_each(|(at, response)| given[at].push(response));
    }
    let rates = Rates::of(pass, cx.store)?;
    let has_worked = given.iter().flatten().any(|it| it.status == 200) || rates.has_had_reply;
    let mut sizes = Sizes::new(pass, &rates);
    sizes.accepted = cx.store.recall_json(&probe_key(node, pass))?.unwrap_or(sizes.accepted);
    let (mut settled, mut stop) = (0, None);
    for (at, (request, mut responses)) in job.requests.iter().zip(given).enumerate() {
        let reserved = Reservation::standing(request.worst_usd(pass));
        responses.dedup_by(|a, b| a.body == b.body);
        // If two different results have the same id, neither can be trusted.
        let [response] = &mut responses[..] else {
            if responses.is_empty() {
                cx.meter.release(reserved)
            } else {
                cx.meter.settle(node, reserved, None)
            }
            continue;
        };
        let Request { prompt_letters, output_limit, .. } = *request;
        let body = bodies.get(at).map(Json::to_string).unwrap_or_default();
        let sent = Sent { body, rows: request.questions.len(), prompt_letters, output_limit };
        let (text, reply) = match keeper.read(response, &sent) {
            Ok(reply) => {
                keeper.charge(reserved, &sent, &reply, pass.model.batch_price_share);
                sizes.note_reasoning(reply.has_reasoning);
                if reply.is_empty() && reply.suspension.is_none() {
                    teach(request, sent.rows.div_ceil(2), output_limit, cx)?;
                    continue;
                }
                (
                    reply
                        .suspension
                        .as_ref()
                        .map_or(Ok(reply.text.clone()), |it| Err(Some(Fault::suspension(it)))),
                    Some(reply),
                )
            }
            Err(fault) => {
                cx.meter.settle(
                    node,
                    reserved,
                    (response.status != 200 && !fault.is_cut_off()).then_some(0.0),
                );
                let text = match fault {
                    // One of the request's rows may be the cause, so ask for fewer rows next time.
                    Fault::Passing { .. } if response.status >= 500 && sent.rows > 1 => {
                        teach(request, sent.rows.div_ceil(2), output_limit, cx)?;
                        Err(None)
                    }
                    Fault::Passing { .. } => Err(None),
                    Fault::LimitTooHigh { .. }
                        if pass.model.max_output_tokens.is_none()
                            && output_limit > LOWEST_LIMIT =>
                    {
                        teach(request, sent.rows, (output_limit / 4).max(LOWEST_LIMIT), cx)?;
                        settled += 1;
                        Err(None)
                    }
                    Fault::Rows(flaw) => {
                        sizes.note_reasoning(flaw.kind == FlawKind::CutOff);
                        Ok(Err(flaw))
                    }
                    Fault::LimitTooHigh { cause, is_context: true } => {
                        Ok(Err(Flaw::new(FlawKind::TooLarge, cause)))
                    }
                    Fault::Rejected(cause) if has_worked => {
                        Ok(Err(Flaw::new(FlawKind::Rejected, cause)))
                    }
                    fault => Err(Some(fault.into_error(&keeper.credentials))),
                };
                (text, None)
            }
        };
        match text {
            Ok(text) => {
                let carrier = keeper.exchange(
                    &format!("batch job {remote}"),
                    &sent,
                    response,
                    reply.as_ref(),
                );
                take_answers(request, text, &carrier, sizes.highest_limit(), keeper)?;
                settled += 1;
            }
            Err(error) => stop = stop.or(error),
        }
    }
    keeper.deposit.close_job(&job.name);
    keeper.store().map(|()| (settled, stop))
}

fn teach(request: &Request, most_rows: usize, output_limit: usize, cx: &Cx<'_>) -> Result<()> {
    let lesson = Lesson { most_rows, lone_tries: request.lone_tries, output_limit };
    request.questions.iter().try_for_each(|it| cx.store.remember_json(&lesson_key(it), &lesson))
}

/// Stores the valid answers, and saves a `Lesson` for each row that will be asked again.
fn take_answers(
    request: &Request,
    text: Result<String, Flaw>,
    carrier: &Carrier,
    highest_limit: usize,
    keeper: &mut Keeper<'_>,
) -> Result<()> {
    let (pass, rows) = (keeper.pass, request.questions.len());
    let mut said = pass.said(text, rows, request.has_lines);
    // The rows may have been renumbered. Checking that could take another day, so ask again.
    if said.stops_short {
        said.answers.fill(Err(Flaw::new(FlawKind::Invalid, "the reply lacks its last ids")));
    }
    let lone_tries = request.lone_tries + u32::from(rows == 1);
    for ((question, answer), id) in request.questions.iter().zip(said.answers).zip(1..) {
        let Err(flaw) = &answer else {
            keeper.keep(*question, answer.as_ref().cloned(), id, carrier);
            continue;
        };
        let higher = (request.output_limit * 4).min(highest_limit).max(request.output_limit);
        let output_limit =
            if flaw.kind == FlawKind::CutOff { higher } else { request.output_limit };
        let has_more_room = output_limit > request.output_limit && lone_tries < MAX_LONE_TRIES;
        if rows > 1 || has_more_room || flaw.deserves_another_try(lone_tries) {
            let lesson = Lesson { most_rows: rows.div_ceil(2), lone_tries, output_limit };
            keeper.cx.store.remember_json(&lesson_key(question), &lesson)?;
        } else {
            keeper.keep(*question, Err(flaw), id, carrier);
        }
    }
    Ok(())
}
