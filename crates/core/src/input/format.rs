//! Detects a file's format and compression from its name, and decompresses it.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use crate::error::{Error, OnFile, Result};

/// Unsupported formats by extension, so that the error can say what the file is.
const OTHERS: [(&str, &str); 15] = [
    ("xlsx xlsm xlsb xls", "an Excel workbook"),
    ("ods", "an OpenDocument spreadsheet"),
    ("arrow arrows feather ipc", "an Arrow (Feather) file"),
    ("avro", "an Avro file"),
    ("orc", "an ORC file"),
    ("pkl pickle", "a Python pickle"),
    ("npy npz", "a NumPy file"),
    ("h5 hdf5", "an HDF5 file"),
    ("db sqlite sqlite3 duckdb", "a database"),
    ("xml", "an XML file"),
    ("zip", "a zip archive"),
    ("tar tgz", "a tar archive"),
    ("lz4", "compressed with LZ4"),
    ("snappy", "compressed with Snappy"),
    ("deflate", "compressed with raw deflate"),
];
const COMPRESSIONS: [&str; 6] = ["gz", "gzip", "zst", "zstd", "bz2", "xz"];
/// Lets zstd read what `zstd --long=31` wrote.
const MAX_WINDOW_LOG: u32 = 31;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Csv,
    Parquet,
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn is_compressed(path: &Path) -> bool {
    COMPRESSIONS.contains(&&*extension(path))
}

/// Whether the name says that each JSON object is one row, and never a whole table.
pub fn is_named_as_lines(path: &Path) -> bool {
    [path, &path.with_extension("")]
        .iter()
        .any(|it| ["jsonl", "ndjson", "jsonlines"].contains(&&*extension(it)))
}

impl Format {
    pub const NAMES: [&str; 5] = ["jsonl", "json", "csv", "tsv", "parquet"];

    pub fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "jsonl" | "ndjson" | "jsonlines" | "json" => Some(Self::Json),
            "csv" | "tsv" | "tab" | "txt" => Some(Self::Csv),
            "parquet" | "parq" | "pq" => Some(Self::Parquet),
            _ => None,
        }
    }

    pub fn of(path: &Path) -> Result<Self> {
        let (last, inner) = (extension(path), extension(&path.with_extension("")));
        // A Parquet file is often named after its internal codec, as in `a.parquet.snappy`.
        let names_codec = inner == "parquet" && ["snappy", "lz4", "br", "brotli"].contains(&&*last);
        let name = if is_compressed(path) || names_codec { inner } else { last };
        let unread = || match OTHERS.iter().find(|it| it.0.split(' ').any(|it| it == name)) {
            Some((_, what)) => format!("{} is {what}, which cannot be read", path.display()),
            None => format!("the name {} does not tell its format", path.display()),
        };
        Self::named(&name).ok_or_else(|| {
            Error::usage(unread())
                .hint("save it as .csv, .tsv, .json, .jsonl or .parquet; it may also end in .gz, .zst, .bz2 or .xz")
        })
    }
}

/// Opens the file, decompressing it according to its extension.
pub fn unpacked(path: &Path) -> Result<Box<dyn Read>> {
    let file = BufReader::new(File::open(path).on_file("read", path)?);
    Ok(match &*extension(path) {
        "gz" | "gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        "bz2" => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        "xz" => Box::new(lzma_rust2::XzReader::new(file, true)),
        "zst" | "zstd" => {
            let mut decoder = zstd::Decoder::with_buffer(file).on_file("read", path)?;
            decoder.window_log_max(MAX_WINDOW_LOG).on_file("read", path)?;
            Box::new(decoder)
        }
        _ => Box::new(file),
    })
}
