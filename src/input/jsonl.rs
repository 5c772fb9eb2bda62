//! JSON lines.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::{Visit, at_line, not_utf8, open_text, parse_object};
use crate::error::{OnFile, Result};

const MAX_LINE_MIB: u64 = 256;

pub fn read(path: &Path, visit: Visit<'_>) -> Result<()> {
    let mut file = BufReader::new(open_text(path)?);
    let mut bytes = Vec::new();
    for line in 1.. {
        bytes.clear();
        match (&mut file)
            .take(MAX_LINE_MIB << 20)
            .read_until(b'\n', &mut bytes)
            .on_file("read", path)?
        {
            0 => break,
            length if length as u64 == MAX_LINE_MIB << 20 => {
                return Err(at_line(
                    path,
                    line,
                    format!("the line is longer than {MAX_LINE_MIB} MiB"),
                ));
            }
            _ => {}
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
