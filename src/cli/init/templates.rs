//! The templates for `init`: each shipped pipeline, rearranged as a standalone project.

use std::path::Path;

use regex::{Captures, Regex};

use oraclebuild_core::error::{Error, Result};
use oraclebuild_core::input::has_extension;
use oraclebuild_lang::{normalised, relative};

const SHIPPED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/shipped.rs"));

pub struct Template {
    pub name: &'static str,
    pub about: &'static str,
    /// What to try once the first run has worked.
    pub next: &'static str,
    /// The params to clear for `--repo`, because their defaults fit only the sample repository.
    /// `None` if the template reads no repository.
    pub for_sample_repo: Option<&'static [&'static str]>,
    /// Shipped files and folders, each with its destination in the project. The first match wins.
    moves: &'static [(&'static str, &'static str)],
}

const SCHEMA: (&str, &str) = ("schema/pipeline.schema.json", "schema/pipeline.schema.json");
const SAMPLE: (&str, &str) = ("examples/sample-history", "sample-history");

pub const TEMPLATES: [Template; 6] = [
    Template {
        name: "history",
        about: "A dataset of the security fixes in a git history.",
        next: "oraclebuild set repo=PATH",
        for_sample_repo: Some(&[]),
        moves: &[
            ("pipeline.yaml", "pipeline.yaml"),
            ("cases", "cases"),
            ("phases", "phases"),
            ("prompts", "prompts"),
            ("rules", "rules"),
            ("schema", "schema"),
            SAMPLE,
        ],
    },
    Template {
        name: "cve",
        about: "A corpus of CVEs and their fixes, from OSV.",
        next: "oraclebuild set advisories=PATH_OR_URL",
        for_sample_repo: None,
        moves: &[
            ("examples/cve", ""),
            ("phases/functions.yaml", "phases/functions.yaml"),
            ("phases/function-rows.yaml", "phases/function-rows.yaml"),
            ("schema/release-columns.yaml", "schema/release-columns.yaml"),
            ("phases/links.yaml", "phases/links.yaml"),
            ("phases/release.yaml", "phases/release.yaml"),
            ("prompts/link.j2", "prompts/link.j2"),
            ("prompts/link.md", "prompts/link.md"),
            ("rules/links.yaml", "rules/links.yaml"),
            ("rules/no-link.yaml", "rules/no-link.yaml"),
            ("schema/link.json", "schema/link.json"),
            ("schema/cwe.json", "schema/cwe.json"),
            ("schema/function-columns.yaml", "schema/function-columns.yaml"),
            SCHEMA,
            SAMPLE,
        ],
    },
    Template {
        name: "invariants",
        about: "Detection rules, each qualified on a published fix.",
        next: "oraclebuild set repo=PATH advisories= witnesses=",
        for_sample_repo: Some(&["advisories", "witnesses"]),
        moves: &[
            ("examples/invariants", ""),
            ("examples/cve/advisories", "advisories"),
            ("examples/cve/no-answer.yaml", "no-answer.yaml"),
            SCHEMA,
            SAMPLE,
            ("pipeline.yaml", "history/pipeline.yaml"),
            ("phases", "history/phases"),
            ("prompts", "history/prompts"),
            ("rules", "history/rules"),
            ("schema", "history/schema"),
        ],
    },
    Template {
        name: "sft",
        about: "Question and answer pairs for fine-tuning, from a folder of documents.",
        next: "oraclebuild set documents=FOLDER model=PROVIDER:MODEL",
        for_sample_repo: None,
        moves: &[("examples/sft", ""), SCHEMA],
    },
    Template {
        name: "reviews",
        about: "Labelled book reviews: an example that has nothing to do with security.",
        next: "oraclebuild set reviews=FILE",
        for_sample_repo: None,
        moves: &[("examples/reviews", ""), SCHEMA],
    },
    Template {
        name: "blank",
        about: "The smallest pipeline: read, compute, export.",
        next: "oraclebuild show sized",
        for_sample_repo: None,
        moves: &[("examples/blank", ""), SCHEMA],
    },
];

/// Path prefixes of the shipped sample data.
const SAMPLE_DATA: [&str; 4] = [
    "examples/sft/documents/",
    "examples/sample-history/",
    "examples/cve/advisories/",
    "examples/reviews/reviews.csv",
];

/// Whether `path` is an unmodified sample file, or a folder whose data files all are. It compares
/// content, so it works however old the project is, and rejects a sample that the user overwrote.
pub fn is_sample(path: &Path) -> bool {
    let is_shipped = |path: &Path| {
        let mut samples =
            SHIPPED.iter().filter(|it| SAMPLE_DATA.iter().any(|start| it.0.starts_with(start)));
        let length = path.metadata().map_or(0, |it| it.len());
        samples.any(|it| {
            it.1.len() as u64 == length && std::fs::read(path).is_ok_and(|found| found == it.1)
        })
    };
    let Ok(entries) = path.read_dir() else { return is_shipped(path) };
    // Ignore READMEs and hidden files such as `.DS_Store`, which are not the user's data.
    let is_data = |path: &std::path::PathBuf| {
        let is_hidden = path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
        let is_readme = path.file_stem().is_some_and(|it| it.eq_ignore_ascii_case("readme"));
        !is_hidden
            && !is_readme
            && (path.is_dir()
                || ["json", "jsonl", "zip", "csv", "gz", "parquet", "bundle", "md", "rst"]
                    .iter()
                    .any(|it| has_extension(path, it)))
    };
    let mut files = entries.flatten().map(|it| it.path()).filter(is_data).peekable();
    files.peek().is_some() && files.all(|it| is_sample(&it))
}

impl Template {
    fn place_of(&self, shipped: &Path) -> Option<String> {
        self.moves.iter().find_map(|(from, to)| {
            let within = shipped.strip_prefix(from).ok()?;
            Some(
                Path::new(to)
                    .iter()
                    .chain(within)
                    .collect::<std::path::PathBuf>()
                    .display()
                    .to_string(),
            )
        })
    }

    /// Each file's path in the project, and its content.
    pub fn files(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let paths = Regex::new(r"([\s\[=])((?:\.\./|examples/|schema/)[\w./-]*\w)")
            .map_err(Error::failed)?;
        let root = Path::new("/");
        let file = |(name, bytes): &(&str, &[u8])| {
            let place = self.place_of(Path::new(name))?;
            let Some(text) = str::from_utf8(bytes).ok().filter(|_| name.ends_with(".yaml")) else {
                return Some((place, bytes.to_vec()));
            };
            // Rewrite the paths that point to moved files.
            let rewritten = paths.replace_all(text, |found: &Captures<'_>| {
                let target =
                    relative(&normalised(&root.join(name).with_file_name(&found[2])), root);
                let is_shipped = SHIPPED.iter().any(|it| Path::new(it.0).starts_with(&target));
                let moved = self.place_of(&target).filter(|_| is_shipped);
                let moved =
                    moved.map(|it| relative(&root.join(it), &root.join(&place).with_file_name("")));
                format!(
                    "{}{}",
                    &found[1],
                    moved.map_or(found[2].into(), |it| it.display().to_string())
                )
            });
            let bytes = rewritten.into_owned().into_bytes();
            Some((place, bytes))
        };
        Ok(SHIPPED.iter().filter_map(file).collect())
    }
}
