//! Added headers, and routes through other clouds.

use super::{Labelling, sound};
use crate::mock::{KEY, PROVIDERS};
use crate::support::everything_in;

const SECRET: &str = "gateway-0123456789-secret";

#[test]
fn a_header_from_a_variable_is_sent_and_never_stored() {
    for provider in PROVIDERS {
        let headers = "headers: {X-Title: notes, X-Gateway-Key: {env: GATEWAY, prefix: 'Bearer '}}";
        let mut job = Labelling::new(provider, 2, 1, headers);
        job.ok("plan");
        job.try_to("run").exits(2, &["the header `x-gateway-key`", "not set"]);
        job.set("GATEWAY", SECRET);
        job.mock.script(|call| match call.has("note 1") {
            true => call.error(400, "", &format!("I dislike {SECRET}.")),
            false => sound(call),
        });
        let said = job.ok("run").stderr;
        let sent = &job.mock.take()[0].headers;
        assert_eq!(
            [&sent["x-title"], &sent["x-gateway-key"]],
            ["notes", &format!("Bearer {SECRET}")]
        );
        job.ok("pin v1");
        let kept = said + &job.everything_stored() + &everything_in(&job.path("pins"));
        assert!(kept.contains("I dislike [key]") && !kept.contains(SECRET));
        job.edit("pipeline.yaml", "X-Title: notes", "X-Title: other");
        assert_eq!(job.requests(""), 0);
    }
}

#[test]
fn the_sdks_variables_add_headers_and_the_pipeline_wins() {
    for (provider, variable) in
        [("openai", "OPENAI_CUSTOM_HEADERS"), ("anthropic", "ANTHROPIC_CUSTOM_HEADERS")]
    {
        let mut job = Labelling::new(provider, 1, 1, "headers: {b: pipeline}");
        job.set(variable, &format!("no colon {SECRET}"));
        assert!(!job.try_to("run").exits(2, &[variable]).stderr.contains(SECRET));
        job.set(variable, "A: one: 1\r\n\r\nB:variable\nC: a vulnerability");
        job.write("in.jsonl", r#"{"id": 1, "text": "this vulnerability"}"#);
        job.run("");
        job.assert_each_has_its_own_answer(1);
        let sent = &job.mock.take()[0].headers;
        assert_eq!([&sent["a"], &sent["b"]], ["one: 1", "pipeline"]);
    }
}

#[test]
fn a_header_that_is_secret_or_malformed_is_refused() {
    for (header, words) in [
        ("api-key: abc", "holds a secret"),
        ("Gateway-Auth: abc", "holds a secret"),
        ("X-AuthToken: abc", "holds a secret"),
        ("Host: abc", "cannot be set"),
        ("'a b': c", "not valid"),
        (r#"a: "b\r\nc: d""#, "no header can hold"),
    ] {
        let job = Labelling::new("openai", 1, 1, &format!("headers: {{{header}}}"));
        job.try_to("run").exits(2, &[words]);
        assert!(job.mock.take().is_empty());
    }
}

#[test]
fn claude_on_vertex_gets_anthropics_body_at_googles_address() {
    let job = Labelling::new("vertex", 2, 1, "");
    job.write("pipeline.yaml", job.read("pipeline.yaml").replace("vertex:m", "vertex:claude-m"));
    job.try_to("run --batch-api").exits(2, &["takes no batch jobs"]);
    job.run("");
    let call = &job.mock.take()[0];
    assert_eq!(
        call.path,
        "/v1/projects/made-up/locations/global/publishers/anthropic/models/claude-m:rawPredict"
    );
    assert_eq!(call.headers["authorization"], format!("Bearer {KEY}"));
    job.assert_each_has_its_own_answer(2);
}

#[test]
fn googles_own_variable_comes_first() {
    let mut job = Labelling::new("gemini", 1, 1, "");
    job.set("GOOGLE_API_KEY", "first");
    job.run("");
    assert_eq!(job.mock.take()[0].headers["x-goog-api-key"], "first");
}
