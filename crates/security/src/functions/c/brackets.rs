//! Pairs opening and closing brackets in C and C++ tokens, even if the braces do not balance.

use super::tokens::Token;

pub struct Brackets {
    /// For each opening bracket, the token that closes it.
    closers: Vec<Option<usize>>,
    /// Sorted token indexes of suspicious braces. A function that contains one, other than as its
    /// last token, may have the wrong bounds.
    pub doubted: Vec<usize>,
}

impl Brackets {
    pub fn of(tokens: &[Token<'_>], source: &[u8]) -> Self {
        let mut strict = Self::paired(tokens, None);
        // Separate `#if`s may each open the same block, which leaves braces unmatched. In that
        // case, pair again and let a `}` in the first column end the function.
        if !strict.doubted.is_empty() {
            return Self::paired(tokens, Some(source));
        }
        // An extra `{` and a later extra `}` balance, and make several functions look like one. To
        // detect that, record every `}` that looks like the end of a function.
        let is_at_margin =
            |at: usize| tokens.get(at).is_some_and(|it| source[..it.start].ends_with(b"\n"));
        let ends_function = |at: &usize| {
            tokens[*at].text == b"}"
                && is_at_margin(*at)
                && is_at_margin(at + 1)
                && tokens[at + 1].is_apart
        };
        strict.doubted = (0..tokens.len()).filter(ends_function).collect();
        strict
    }

    pub fn closer(&self, opener: usize) -> Option<usize> {
        self.closers.get(opener).copied().flatten()
    }

    fn paired(tokens: &[Token<'_>], margins: Option<&[u8]>) -> Self {
        let (mut closers, mut doubted) = (vec![None; tokens.len()], Vec::new());
        // `braces` holds each open brace: its index, whether both it and its statement are
        // indented, and how many parentheses and square brackets (`others`) were open before it.
        let (mut braces, mut others) = (Vec::<(usize, bool, usize)>::new(), Vec::<usize>::new());
        let (mut is_indented, mut is_statement_indented, mut end) = (false, false, 0);
        for (at, token) in tokens.iter().enumerate() {
            let mut is_at_margin = false;
            if let Some(source) = margins
                && (at == 0 || source[end..token.start].contains(&b'\n'))
            {
                is_at_margin = token.start == 0 || source[token.start - 1] == b'\n';
                is_indented = !is_at_margin;
            }
            end = token.end();
            let is_outermost = others.len() == braces.last().map_or(0, |it| it.2);
            if is_outermost && (at == 0 || matches!(tokens[at - 1].text, b";" | b"{" | b"}")) {
                is_statement_indented = is_indented;
            }
            match token.text {
                b"{" => braces.push((at, is_indented && is_statement_indented, others.len())),
                b"(" | b"[" => others.push(at),
                b")" | b"]" if !is_outermost => {
                    others.pop().into_iter().for_each(|opener| closers[opener] = Some(at));
                }
                b"}" => {
                    while is_at_margin
                        && braces.len() > 1
                        && let Some(extra) = braces.pop_if(|it| it.1)
                    {
                        doubted.push(extra.0);
                    }
                    let opens_at_margin = |opener: usize| {
                        margins.is_some_and(|it| it[..tokens[opener].start].ends_with(b"\n"))
                    };
                    let is_alone = || {
                        margins.is_some_and(|it| {
                            it[..token.start].iter().rev().take(80).find(|it| !b" \t".contains(it))
                                == Some(&b'\n')
                        })
                    };
                    match braces.pop_if(|it| !(is_indented && is_alone() && opens_at_margin(it.0)))
                    {
                        Some((opener, _, open)) => {
                            closers[opener] = Some(at);
                            others.truncate(open);
                        }
                        None => doubted.push(at),
                    }
                }
                _ => {}
            }
        }
        doubted.extend(braces.iter().map(|it| it.0));
        doubted.sort_unstable();
        Self { closers, doubted }
    }
}
