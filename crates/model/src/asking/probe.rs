//! Single requests that show whether a model works, before much is spent on it.

use super::{Asking, Batch};
use crate::pass::{Pass, Question};
use crate::record::{Flaw, FlawKind};
use crate::sizes::Accepted;
use oraclebuild_core::error::{Error, Result};
use oraclebuild_engine::Cx;

/// A probe gives up after this many consecutive failed rows.
const MOST_FAILURES: usize = 3;
const TEST_PROMPT: &str = "This tests the connection. Give any short answer that fits the schema.";

fn unusable(flaw: &Flaw, pass: &Pass) -> Error {
    let hint = match flaw.kind {
        FlawKind::CutOff if pass.model.max_output_tokens.is_some() => {
            "raise `max_output_tokens` under `models:`, or remove it"
        }
        FlawKind::CutOff => "lower `reasoning_effort` under `models:`, or choose another model",
        FlawKind::TooLarge => "raise the server's context length",
        FlawKind::Refused => "choose another model; a `fallback` would get every row",
        _ => "simplify the schema, or choose a model that keeps to one",
    };
    Error::failed(format!("{} gave no usable answer: {flaw}", pass.model.name())).hint(hint)
}

/// Sends one request's questions live, with the output limit that a batch job would use, and stores
/// the answers. Returns the sizes that the server accepted, or `None` if the rows themselves were
/// the reason that it gave no answer.
pub fn probe(
    node: &str,
    pass: &Pass,
    questions: Vec<Question>,
    cx: &Cx<'_>,
) -> Result<Option<Accepted>> {
    let mut asking = Asking::new(node, pass, MOST_FAILURES, cx)?;
    asking.expect_refusals();
    asking.sizes.forget_that_reasoning_is_absent();
    asking.ready.push_back(Batch { questions, ..Batch::default() });
    asking.finish(Ok(()))?;
    let (health, mut accepted) = (asking.health, asking.sizes.accepted);
    match health.last_flaw {
        _ if health.most_rows_answered > 0 => {
            accepted.most_rows =
                if health.has_overflowed { health.most_rows_answered } else { pass.batch };

            accepted.highest_limit = health.fitted_limit.unwrap_or(accepted.highest_limit);
            Ok(Some(accepted))
        }
        Some(flaw) if matches!(flaw.kind, FlawKind::CutOff | FlawKind::Invalid) => {
            Err(unusable(&flaw, pass)
                .within("no batch job was submitted, since the live request before it failed"))
        }
        _ => Ok(None),
    }
}

/// Sends one tiny request with the pass's schema, and stores nothing. If the model works, returns
/// remarks about it for the user.
pub fn check(node: &str, pass: &Pass, cx: &Cx<'_>) -> Result<Vec<String>> {
    cx.observer.note(&format!("{node}: asking {}", pass.model.name()));
    let pass = &pass.without_system();
    let mut asking = Asking::new(node, pass, usize::MAX, cx)?;
    (asking.is_check, asking.health.has_worked_before) = (true, false);
    asking.expect_refusals();
    let questions = vec![pass.question(TEST_PROMPT.into(), "of the test".into(), 0)];
    asking.ready.push_back(Batch { questions, lone_tries: 1, ..Batch::default() });
    asking.finish(Ok(()))?;
    if let Some(flaw) = asking.health.last_flaw.filter(|_| asking.health.most_rows_answered == 0) {
        return Err(unusable(&flaw, pass));
    }
    let (keeper, mut notes) = (&asking.keeper, Vec::new());
    let mut note = |applies: bool, text: &str| notes.extend(applies.then(|| text.to_owned()));
    note(asking.sizes.has_reasoned(), "it reasons, which is billed as output");
    note(keeper.most_unlimited > 0, "the output limit does not bound its reasoning");
    note(
        asking.sizes.accepted.quirks.refuses_schema,
        "it takes no schema, so more answers may be invalid",
    );
    note(
        pass.model.price.is_none(),
        "it has no `price` under `models:`, which `plan` and --budget need",
    );
    notes.extend(keeper.ollama_context.map(|tokens| {
        format!("its context is {tokens} tokens; a longer row fails until you raise OLLAMA_CONTEXT_LENGTH")
    }));
    Ok(notes)
}
