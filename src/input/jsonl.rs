//! JSON lines.

use std::io::BufReader;
use std::path::Path;

use super::{Visit, at_line, not_utf8, open_text, parse_object, read_line};
use crate::error::Result;

pub fn read(path: &Path, visit: Visit<'_>) -> Result<()> {
    let mut file = BufReader::new(open_text(path)?);
    let mut bytes = Vec::new();
    for line in 1.. {
        if !read_line(&mut file, &mut bytes).map_err(|cause| at_line(path, line, cause))? {
            break;
        }
        // Files joined end to end keep their byte order marks.
        let text = str::from_utf8(&bytes)
            .map_err(|_| not_utf8(path, line))?
            .trim_start_matches('\u{feff}')
            .trim();
        if !text.is_empty() {
            let unreadable =
                |cause| at_line(path, line, cause).hint("each line must be one whole JSON object");
            visit(line, parse_object(text).map_err(unreadable)?)?;
        }
    }
    Ok(())
}
