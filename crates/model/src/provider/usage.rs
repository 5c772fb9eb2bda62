//! The tokens that a reply is billed for. Servers disagree on which counts include which, so each
//! reader takes the largest figure that the fields imply.

use serde_json::Value as Json;

use crate::price::Tokens;

/// The largest of the counts at these JSON pointers, or 0.
fn most(usage: &Json, pointers: &[&str]) -> f64 {
    let count = |it: &Json| it.as_f64().or_else(|| it.as_str()?.parse().ok());
    let counts = pointers.iter().filter_map(|it| count(usage.pointer(it)?));
    counts.filter(|it| it.is_finite()).fold(0.0, f64::max)
}

/// The total including `part`. If `part` exceeds `whole`, the server counted it separately.
fn including(whole: f64, part: f64) -> f64 {
    if part > whole { whole + part } else { whole }
}

pub fn openai(usage: &Json) -> Tokens {
    let cached_input = most(
        usage,
        &[
            "/prompt_tokens_details/cached_tokens",
            "/prompt_cache_hit_tokens",
            "/cached_tokens",
            "/num_cached_tokens",
            "/cache_read_input_tokens",
        ],
    );
    let cache_write = most(
        usage,
        &[
            "/prompt_tokens_details/cache_write_tokens",
            "/prompt_tokens_details/cache_creation_tokens",
            "/cache_creation_input_tokens",
        ],
    );
    let prompt = most(usage, &["/prompt_tokens", "/input_tokens"]);
    let prompt = including(prompt, cached_input + cache_write);
    let reasoning =
        most(usage, &["/completion_tokens_details/reasoning_tokens", "/reasoning_tokens"]);
    let completion = including(most(usage, &["/completion_tokens", "/output_tokens"]), reasoning);
    let rest = most(usage, &["/total_tokens"]) - prompt;
    let input = prompt - cached_input - cache_write;
    Tokens { input, cached_input, cache_write, output: completion.max(rest) }
}

pub fn anthropic(usage: &Json) -> Tokens {
    let by_lifetime = most(usage, &["/cache_creation/ephemeral_5m_input_tokens"])
        + most(usage, &["/cache_creation/ephemeral_1h_input_tokens"]);
    let thinking = most(usage, &["/output_tokens_details/thinking_tokens"]);
    Tokens {
        input: most(usage, &["/input_tokens"]),
        cached_input: most(usage, &["/cache_read_input_tokens"]),
        cache_write: most(usage, &["/cache_creation_input_tokens"]).max(by_lifetime),
        output: including(most(usage, &["/output_tokens"]), thinking),
    }
}

pub fn gemini(usage: &Json) -> Tokens {
    let count = |pointer| most(usage, &[pointer]);
    let cached_input = count("/cachedContentTokenCount");
    let prompt =
        including(count("/promptTokenCount"), cached_input) + count("/toolUsePromptTokenCount");
    let output = count("/candidatesTokenCount") + count("/thoughtsTokenCount");
    let output = output.max(count("/totalTokenCount") - prompt);
    Tokens { input: prompt - cached_input, cached_input, cache_write: 0.0, output }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn counts(it: Tokens) -> [f64; 4] {
        [it.input, it.cached_input, it.cache_write, it.output]
    }

    #[test]
    fn each_token_is_counted_once_wherever_the_server_puts_it() {
        let reasoning = json!({"reasoning_tokens": 100});
        for (usage, billed) in [
            (
                json!({"prompt_tokens": 10, "completion_tokens": 105, "completion_tokens_details": reasoning}),
                [10, 0, 0, 105],
            ),
            (
                json!({"prompt_tokens": 10, "completion_tokens": 5, "completion_tokens_details": reasoning}),
                [10, 0, 0, 105],
            ),
            (
                json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}),
                [10, 0, 0, 105],
            ),
            (json!({"prompt_tokens": 10.0, "total_tokens": "15"}), [10, 0, 0, 5]),
            (json!({"input_tokens": 10, "output_tokens": 5, "cached_tokens": -3}), [10, 0, 0, 5]),
            (
                json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 515, "cache_creation_input_tokens": 500}),
                [10, 0, 500, 5],
            ),
        ] {
            assert_eq!(counts(openai(&usage)), billed.map(f64::from), "{usage}");
        }
        let usage = json!({"promptTokenCount": 10, "cachedContentTokenCount": 4, "toolUsePromptTokenCount": 2, "candidatesTokenCount": 5, "totalTokenCount": 117});
        assert_eq!(counts(gemini(&usage)), [8.0, 4.0, 0.0, 105.0]);
        let usage = json!({"input_tokens": 10, "output_tokens": 5, "cache_creation": {"ephemeral_5m_input_tokens": 50}});
        assert_eq!(counts(anthropic(&usage)), [10.0, 0.0, 50.0, 5.0]);
    }
}
