//! A view of a patch that shows each changed function whole, as `git diff --function-context` does.

use std::ops::Range;

use super::objects::{Fault, Id, Objects};
use super::section::wide_sections;
use super::view::Viewer;

/// The most lines of a function that is shown whole, in each try at fitting the limit.
const MAX_LINES: [usize; 3] = [usize::MAX, 200, 50];

/// A parser that lists the functions in a file, given its path and text. Each has its lines,
/// counted from 0, and its qualified name unless it is anonymous.
pub type FunctionLines = fn(&str, &[u8]) -> Vec<(Range<u32>, Option<String>)>;

/// `None` if it would be longer than `limit` characters even with only the short functions whole.
pub fn function_view(
    objects: &mut Objects,
    commits: &[Id],
    limit: usize,
    functions_in: FunctionLines,
) -> Result<Option<String>, Fault> {
    for max_lines in MAX_LINES {
        let mut viewer = Viewer::new(limit);
        for commit in commits {
            for change in objects.changes(commit)? {
                if viewer.wants(&change) {
                    let blocks = |text: &[u8]| {
                        let all = functions_in(&change.path_text(), text).into_iter();
                        all.map(|it| it.0).filter(|it| it.len() <= max_lines).collect()
                    };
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
