//! Finds the headings of a Markdown or reStructuredText document.

use std::ops::Range;

const MAX_TITLE_CHARS: usize = 200;

pub struct Section<'a> {
    /// It starts with its heading, and with any just above that have no text of their own.
    pub bytes: Range<usize>,
    /// The titles of the enclosing sections, outermost first, and then this section's own.
    pub headings: Vec<&'a str>,
}

/// Follows a text line by line, and knows which lines are fenced code.
#[derive(Default)]
pub struct Fences(Option<(char, usize)>);

impl Fences {
    /// Whether the line opens a fence, closes one or is within one.
    pub fn takes(&mut self, line: &str) -> bool {
        let line = line.trim();
        let mark = line.chars().next().filter(|it| "`~".contains(*it)).unwrap_or('`');
        let rest = line.trim_start_matches(mark);
        let (length, was_open) = (line.len() - rest.len(), self.0.is_some());
        self.0 = match self.0 {
            Some(open) if open.0 == mark && length >= open.1 && rest.is_empty() => None,
            // A longer row of tildes alone underlines a title in reStructuredText.
            None if length >= 3
                && !rest.contains(mark)
                && (mark == '`' || length == 3 || !rest.is_empty()) =>
            {
                Some((mark, length))
            }
            same => same,
        };
        was_open || self.0.is_some()
    }
}

/// The character that the line repeats, if it can underline a title.
fn adornment(line: &str) -> Option<char> {
    let mark = line.chars().next().filter(|it| "=-~^\"*+#".contains(*it))?;
    (line.len() >= 3 && line.chars().all(|it| it == mark)).then_some(mark)
}

/// The level, the title and the number of lines of the heading that `lines` start with. `marks` are
/// the underlines seen so far, whose order gives their levels.
fn heading<'a>(
    lines: &[&'a str],
    follows_blank: bool,
    marks: &mut Vec<(char, bool)>,
) -> Option<(usize, &'a str, usize)> {
    let line = |at: usize| lines.get(at).map_or("", |it| it.trim_end());
    let rest = line(0).trim_start_matches('#');
    let level = line(0).len() - rest.len();
    if (1..=6).contains(&level) && rest.starts_with([' ', '\t']) {
        let closed = rest.trim_end_matches('#');
        return Some((level, if closed.ends_with(' ') { closed } else { rest }.trim(), 1));
    }
    let is_overlined = adornment(line(0)).is_some() && line(0) == line(2);
    let at = usize::from(is_overlined);
    let mark = (adornment(line(at + 1))?, is_overlined);
    let is_title = !line(at).trim().is_empty()
        && adornment(line(at)).is_none()
        && (is_overlined || !line(0).starts_with([' ', '\t']));
    if !is_title || !follows_blank {
        return None;
    }
    marks.extend((!marks.contains(&mark)).then_some(mark));
    Some((marks.iter().position(|it| *it == mark)? + 1, line(at).trim(), at + 2))
}

/// The sections cover the whole text, in order.
pub fn sections(text: &str) -> Vec<Section<'_>> {
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    let mut found = vec![Section { bytes: 0..0, headings: Vec::new() }];
    let (mut open, mut marks, mut fences) =
        (Vec::<(usize, &str)>::new(), Vec::new(), Fences::default());
    // A block of metadata at the top has no headings.
    let is_rule = |it: &&str| it.trim_end() == "---";
    let has_metadata =
        lines.first().is_some_and(is_rule) && lines.get(1).is_some_and(|it| it.contains(':'));
    let metadata =
        has_metadata.then(|| lines[1..].iter().position(is_rule)).flatten().map_or(0, |it| it + 2);
    let (mut at, mut end, mut has_text, mut follows_blank) = (0, 0, false, true);
    while at < lines.len() {
        let is_prose = at >= metadata && !fences.takes(lines[at]);
        let heading = is_prose.then(|| heading(&lines[at..], follows_blank, &mut marks)).flatten();
        if let Some((level, title, _)) = heading {
            open.retain(|it| it.0 < level);
            open.push((level, oraclebuild_core::error::first_chars(title, MAX_TITLE_CHARS)));
            found.extend(
                std::mem::take(&mut has_text)
                    .then(|| Section { bytes: end..end, headings: Vec::new() }),
            );
        }
        let (taken, is_blank) = (heading.map_or(1, |it| it.2), lines[at].trim().is_empty());
        has_text |= heading.is_none() && !is_blank && at >= metadata;
        follows_blank = is_blank || heading.is_some() || at < metadata;
        end += lines[at..at + taken].iter().map(|it| it.len()).sum::<usize>();
        at += taken;
        if let Some(last) = found.last_mut() {
            last.bytes.end = end;
            if heading.is_some() {
                last.headings = open.iter().map(|it| it.1).collect();
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(text: &str) -> Vec<String> {
        let found = sections(text);
        assert_eq!(found.iter().map(|it| &text[it.bytes.clone()]).collect::<String>(), text);
        found.iter().map(|it| it.headings.join("/")).collect()
    }

    #[test]
    fn headings_nest_and_code_has_none() {
        let markdown = "Intro\n# A\n## C# ##\ntext\n````sh\n# no\n```\n# no\n````\n#no\n## C#\nx\n\n---\n\n# D\ny";
        assert_eq!(outline(markdown), ["", "A/C#", "A/C#", "D"]);
        let rest = "====\nTop\n====\n\nx\n\nOne\n---\nx\n\nDeep\n~~~~\nx\nno\n---\n\nTwo\n---\nx\n";
        assert_eq!(outline(rest), ["Top", "Top/One", "Top/One/Deep", "Top/Two"]);
        assert_eq!(outline("---\ntitle: x\n# no\n---\n# A\nx\n"), ["A"]);
        assert_eq!(outline(""), [""]);
    }
}
