//! Detects a truncated prompt. Some servers truncate a prompt that overflows their context and
//! answer as usual, so the only sign is the input token count that they report.

use crate::price::Tokens;

/// Below this, a suspicious token count is more likely a placeholder than a context size.
const LEAST_JUDGED: f64 = 2000.0;
/// No tokenizer packs more `letters` than this into an average token.
const MOST_LETTERS_A_TOKEN: f64 = 8.0;

/// What is known of the server that answered.
#[derive(Clone, Copy)]
pub enum Server {
    /// Ollama, with its context length if it reports one.
    Ollama(Option<u64>),
    Other,
}

/// Counts a text's characters. A run of one character or of whitespace counts once, since
/// tokenizers merge it into long tokens.
pub fn letters(text: &str) -> usize {
    let mut last = ' ';
    let characters = text.chars().map(|it| if it.is_whitespace() { ' ' } else { it });
    characters.filter(|it| std::mem::replace(&mut last, *it) != *it).count()
}

/// Whether `read` is the token count of a prompt that Ollama truncated. Ollama keeps 4 or 5 tokens
/// plus half of the remaining context. Older releases fill the whole context.
fn is_what_ollama_leaves(read: u64, context: u64) -> bool {
    [4, 5].iter().any(|kept| read == context - context.saturating_sub(*kept) / 2)
        || read.saturating_add(2) >= context && read <= context
}

pub fn was_cut(server: Server, prompt_letters: usize, tokens: Tokens) -> bool {
    let (read, letters) = (tokens.all_input() as u64, prompt_letters as f64);
    let letters_a_token = letters / tokens.all_input();
    let is_judged = tokens.all_input() > LEAST_JUDGED;
    // People choose contexts that are multiples of 500 or 512.
    let usual_contexts = |around: u64| [500, 512].map(|it| around.saturating_add(it / 2) / it * it);
    let is_usual = |context: u64| is_what_ollama_leaves(read, context);
    let is_half = usual_contexts(read.saturating_mul(2)).into_iter().any(is_usual);
    let is_full = read.checked_next_power_of_two().is_some_and(is_usual);
    is_judged && letters_a_token > MOST_LETTERS_A_TOKEN
        || match server {
            // Ollama also drops the start of the prompt when the reply outgrows the context.
            Server::Ollama(Some(context)) => {
                is_what_ollama_leaves(read, context)
                    || tokens.all_input() + tokens.output > context as f64
            }
            Server::Ollama(None) => read > 500 && (is_full || is_half && letters_a_token > 2.0),
            // This may be Ollama behind a gateway. Be stricter: the count must be
            // too low for prose.
            Server::Other => is_judged && (is_half || is_full) && letters_a_token > 5.5,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(input: u64) -> Tokens {
        Tokens { input: input as f64, output: 5.0, ..Tokens::default() }
    }

    #[test]
    fn a_prompt_that_just_overflows_any_context_is_noticed() {
        for context in [2048, 4096, 5000, 6144, 32_768, 40_960, 64_000, 131_072, 262_144] {
            for cut_to in [context - (context - 4) / 2, context - (context - 5) / 2] {
                let letters = (context * 3) as usize;
                assert!(was_cut(Server::Ollama(Some(context)), letters, read(cut_to)));
                assert!(was_cut(Server::Ollama(None), letters, read(cut_to)), "{context}");
                assert_eq!(was_cut(Server::Other, letters, read(cut_to)), context > 4000);
                for server in [Server::Ollama(Some(context)), Server::Ollama(None), Server::Other] {
                    assert!(!was_cut(server, letters / 2, read(cut_to + 40)), "{context}");
                }
            }
        }
        assert!(was_cut(Server::Ollama(Some(7777)), 20_000, read(3891)));
        assert!(was_cut(Server::Ollama(Some(4096)), 12_000, read(4093)));
    }

    #[test]
    fn long_prose_and_padding_are_not_taken_for_a_cut() {
        assert!(!was_cut(Server::Other, 2050 * 5, read(2050)));
        assert!(!was_cut(Server::Ollama(Some(32_768)), 2050 * 5, read(2050)));
        assert!(was_cut(Server::Other, 90_000, read(7311)));
        assert_eq!(letters(&format!("a\n\t  {}ö", "=".repeat(900))), 4);
    }
}
