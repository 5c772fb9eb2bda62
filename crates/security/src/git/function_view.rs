//! A view of a patch that shows each changed function whole, as `git diff --function-context` does.

use std::ops::Range;

use super::objects::{Fault, Id, Objects};
use super::paths::FileKind;
use super::section::wide_sections;
use super::view::Viewer;
use crate::functions::parse_both;

/// The most lines of a function that is shown whole, in each try at fitting the limit.
const MAX_LINES: [usize; 3] = [usize::MAX, 200, 50];
const MAX_FILE_BYTES: usize = 1 << 20;

fn functions_in(path: &str, text: &[u8], max_lines: usize) -> Vec<Range<u32>> {
    let is_read = FileKind::of(path) == FileKind::Source && text.len() <= MAX_FILE_BYTES;
    let parsed = is_read.then(|| parse_both(path, [text.into(), Vec::new()])).flatten();
    let lines = parsed.iter().flat_map(|it| &it[0].functions).map(|it| it.lines);
    let short = lines.filter(|[first, last]| last - first < max_lines);
    short.map(|[first, last]| first as u32 - 1..last as u32).collect()
}

/// `None` if it would be longer than `limit` characters even with only the short functions whole.
pub fn function_view(
    objects: &mut Objects,
    commits: &[Id],
    limit: usize,
) -> Result<Option<String>, Fault> {
    for max_lines in MAX_LINES {
        let mut viewer = Viewer::new(limit);
        for commit in commits {
            for change in objects.changes(commit)? {
                if viewer.wants(&change) {
                    let blocks = |text: &[u8]| functions_in(&change.path_text(), text, max_lines);
                    wide_sections(objects, &change, &blocks)?
                        .iter()
                        .for_each(|it| viewer.add(&change, it));
                }
            }
        }
        let view = viewer.finish();
        if !view.is_truncated {
            return Ok(Some(view.text));
        }
    }
    Ok(None)
}
