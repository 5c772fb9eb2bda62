//! Lists the shipped pipelines' files, so that the binary carries them for `init`, and hashes the
//! source, so that it can tell another build of the same version.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const ROOTS: [&str; 7] =
    ["pipeline.yaml", "cases", "phases", "prompts", "rules", "schema", "examples"];
const EXTENSIONS: [&str; 7] = ["yaml", "json", "jsonl", "md", "j2", "csv", "bundle"];
/// What running an example leaves beside it.
const LEFT_BY_RUNS: [&str; 7] =
    ["cache", "out", "pins", ".oraclebuild", "params.yaml", "corrections.csv", "link-reviews.csv"];

fn list(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    // Cargo watches a folder with all that is below it, and a run must not cause a rebuild.
    let may_hold_runs = path.is_dir() && path.starts_with("examples") && path.iter().count() <= 2;
    if !may_hold_runs {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    if !path.is_dir() {
        let is_wanted =
            path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known));
        files.extend(is_wanted.then(|| path.into()));
        return Ok(());
    }
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        if !LEFT_BY_RUNS.iter().any(|it| entry.file_name() == *it) {
            list(&entry.path(), files)?;
        }
    }
    Ok(())
}

fn hash_source(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.extension().is_some_and(|it| it == "rs" || it == "txt" || it == "py") {
        return fs::read(path).map(|bytes| hasher.write(&bytes));
    }
    let mut within: Vec<_> =
        fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path()).collect();
    within.sort();
    within.iter().try_for_each(|it| hash_source(it, hasher))
}

fn main() -> io::Result<()> {
    let mut source = DefaultHasher::new();
    // A package has no `crates`, and its lock file holds their checksums instead.
    for folder in ["src", "crates"].map(Path::new).into_iter().filter(|it| it.exists()) {
        hash_source(folder, &mut source)?;
        println!("cargo::rerun-if-changed={}", folder.display());
    }
    source.write(&fs::read("Cargo.lock")?);
    println!(
        "cargo::rerun-if-changed=Cargo.lock\ncargo::rustc-env=SOURCE_HASH={:016x}",
        source.finish()
    );
    let mut files = Vec::new();
    ROOTS.iter().try_for_each(|root| list(Path::new(root), &mut files))?;
    files.sort();
    let entry = |path: &PathBuf| {
        format!(
            "({path:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),\n"
        )
    };
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(
        Path::new(&out).join("shipped.rs"),
        format!("&[{}]", files.iter().map(entry).collect::<String>()),
    )
}
