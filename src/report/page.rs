//! Writes the report's HTML. Data is embedded only as base64, so it can never be parsed as markup.
//! The content security policy allows only the page's own script and style, and loads nothing.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use sha2::{Digest, Sha256};

use oraclebuild_core::error::{Error, OnFile, Result};

const TITLE: &str = "<title>oraclebuild report</title>";
const STYLE: &str = include_str!("assets/style.css");
/// In dependency order: each module comes after those that it imports.
const MODULES: [&str; 22] = [
    include_str!("assets/words.js"),
    include_str!("assets/dom.js"),
    include_str!("assets/address.js"),
    include_str!("assets/theme.js"),
    include_str!("assets/data.js"),
    include_str!("assets/columns.js"),
    include_str!("assets/sorting.js"),
    include_str!("assets/marks.js"),
    include_str!("assets/funnel.js"),
    include_str!("assets/charts.js"),
    include_str!("assets/diff.js"),
    include_str!("assets/search.js"),
    include_str!("assets/lineage.js"),
    include_str!("assets/why.js"),
    include_str!("assets/marking.js"),
    include_str!("assets/drawer.js"),
    include_str!("assets/table.js"),
    include_str!("assets/dataset.js"),
    include_str!("assets/measures.js"),
    include_str!("assets/phases.js"),
    include_str!("assets/graph.js"),
    include_str!("assets/main.js"),
];

/// Numbered blocks of packed data. The early blocks precede the script, so that it can draw while
/// the browser is still reading the late ones.
pub struct Blocks {
    count: usize,
    early: String,
    late: BufWriter<File>,
}

/// JSON, gzipped, as base64.
pub fn packed(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_vec(value).map_err(Error::failed)?;
    let mut gzip = GzEncoder::new(Vec::new(), Compression::new(4));
    Ok(STANDARD.encode(gzip.write_all(&json).and_then(|()| gzip.finish()).map_err(unwritable)?))
}

/// Whether the file is a page that `write` made.
pub fn is_report(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|it| it.take(1024).read_to_end(&mut start));
    read.is_ok() && String::from_utf8_lossy(&start).contains(TITLE)
}

fn unwritable(cause: io::Error) -> Error {
    Error::failed(format!("cannot write the report: {cause}"))
}

fn element(id: impl std::fmt::Display, packed: &str) -> String {
    format!("<script type=\"text/plain\" id=\"block-{id}\">{packed}</script>\n")
}

impl Blocks {
    pub fn new(scratch: &Path) -> Result<Self> {
        let late = tempfile::tempfile_in(scratch).on_file("write to", scratch)?;
        Ok(Self { count: 0, early: String::new(), late: BufWriter::new(late) })
    }

    pub fn add_early(&mut self, value: &impl Serialize) -> Result<usize> {
        self.count += 1;
        self.early += &element(self.count, &packed(value)?);
        Ok(self.count)
    }

    pub fn add_late(&mut self, packed: &str) -> Result<usize> {
        self.count += 1;
        self.late.write_all(element(self.count, packed).as_bytes()).map_err(unwritable)?;
        Ok(self.count)
    }
}

pub fn write(overview: &impl Serialize, blocks: Blocks, out: &mut impl Write) -> Result<()> {
    // The modules are joined into one script with one scope, so drop their imports.
    let lines = MODULES.iter().flat_map(|it| it.lines()).filter(|it| !it.starts_with("import "));
    let script = lines.collect::<Vec<_>>().join("\n");
    let style = STYLE.lines().collect::<Vec<_>>().join("\n");
    let hash = |text: &str| STANDARD.encode(Sha256::digest(text));
    let head = format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; base-uri 'none'; \
         form-action 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         {TITLE}\n<style>{style}</style>\n</head>\n<body>\n\
         <div id=\"page\"><noscript>This report needs JavaScript, and no network.</noscript></div>\n\
         {}{}<script type=\"module\" async>{script}</script>\n",
        hash(&script),
        hash(&style),
        element("overview", &packed(overview)?),
        blocks.early,
    );
    let write = || {
        let mut late = blocks.late.into_inner()?;
        out.write_all(head.as_bytes())?;
        late.rewind()?;
        io::copy(&mut late, out)?;
        out.write_all(b"</body>\n</html>\n")
    };
    write().map_err(unwritable)
}
