//! Registers this crate's ops, cache folders and `doctor` checks with the engine.

use crate::witness::{self, Sandbox};
use crate::{advisories, affected, functions, git, linking, mining, rules};
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_engine::store::{CacheFolder, Contents, is_hex};
use oraclebuild_engine::{Extension, Requirement};

pub const EXTENSION: Extension = Extension {
    ops: &[
        git::ops::commits::KIND,
        git::ops::commits::repositories::KIND,
        git::ops::changes::KIND,
        git::ops::lines::KIND,
        functions::ops::git_patch::KIND,
        git::ops::blame::KIND,
        git::ops::szz::KIND,
        git::ops::churn::KIND,
        git::ops::files::KIND,
        git::ops::resolve::KIND,
        git::ops::mailmap::KIND,
        git::ops::subject::KIND,
        git::ops::backports::KIND,
        advisories::ops::corrections::KIND,
        advisories::ops::osv::KIND,
        advisories::ops::osv_merge::KIND,
        advisories::ops::osv_cited::KIND,
        advisories::ops::git_fix::KIND,
        advisories::ops::cvss::KIND,
        advisories::ops::cwe::KIND,
        advisories::ops::cwe_catalogue::KIND,
        advisories::ops::mask::KIND,
        linking::ops::git_links::KIND,
        affected::ops::git_affected::KIND,
        functions::ops::git_functions::KIND,
        functions::ops::function_delta::KIND,
        rules::ops::families::KIND,
        rules::ops::git_gates::KIND,
        mining::git_mine::KIND,
        rules::ops::semgrep_check::KIND,
        rules::ops::rule_file::KIND,
        rules::ops::source_files::KIND,
        rules::ops::scan::KIND,
        witness::ops::plans::KIND,
        witness::ops::own_test::KIND,
        witness::ops::fixture::KIND,
    ],
    cache_folders: &[
        CacheFolder { name: "feeds", contents: Contents::Downloads, is_own: is_feed },
        CacheFolder { name: "repositories", contents: Contents::Clones, is_own: is_clone },
        CacheFolder { name: "commits", contents: Contents::Clones, is_own: is_clone },
        CacheFolder { name: "witness-logs", contents: Contents::Logs, is_own: is_witness_log },
    ],
    requirements: &[
        Requirement { name: "git", check: git::version, is_needed_by: |op| op.starts_with("git_") },
        Requirement { name: "sandbox", check: check_sandbox, is_needed_by: |_| false },
    ],
};

fn is_feed(name: &str) -> bool {
    is_hex(name.trim_end_matches(".json"), 64)
}

fn is_clone(name: &str) -> bool {
    is_hex(name, 32)
}

fn is_witness_log(name: &str) -> bool {
    name.strip_suffix(".log").is_some_and(|it| {
        is_hex(it, 40)
            || is_hex(it, 64)
            || it.strip_prefix("fixture-").is_some_and(|it| is_hex(it, 12))
    })
}

fn check_sandbox() -> Result<String> {
    let scratch = tempfile::tempdir().on_file("write to", &std::env::temp_dir())?;
    let found = Sandbox::find(&[], scratch.path())?;
    let found = found
        .map_err(|it| Error::failed(it).hint("only witnesses need it, and without it none runs"))?;
    Ok(format!("{} runs programs", found.name()))
}
