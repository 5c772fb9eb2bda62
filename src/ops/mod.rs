//! The ops: one file each, adapting the other modules to the engine's traits.

mod aggregate;
mod check;
mod collect;
mod columns;
mod command;
mod cvss;
mod cwe;
mod explode;
mod export;
mod families;
mod feed;
mod function_delta;
mod git_blame;
mod git_changes;
mod git_churn;
mod git_commits;
mod git_files;
mod git_fix;
mod git_functions;
mod git_gates;
mod git_linked;
mod git_patch;
mod git_repo;
mod git_resolve;
mod git_szz;
mod group;
mod lookup;
mod mailmap;
mod mask;
mod matching;
mod model;
mod osv;
mod osv_merge;
mod overlap;
mod read;
mod release;
mod row_commits;
mod rule_file;
mod sample;
mod scan;
mod select;
mod source_files;
mod split;
mod typed_rows;
mod union;
mod witness;

pub use git_changes::main_language;

use crate::engine::Op;

type OpKind = crate::pipeline::OpKind<Op>;

pub const REGISTRY: [OpKind; 40] = [
    read::KIND,
    select::KIND,
    explode::KIND,
    collect::KIND,
    group::KIND,
    lookup::KIND,
    sample::KIND,
    command::KIND,
    model::KIND,
    split::KIND,
    check::KIND,
    export::KIND,
    release::KIND,
    git_commits::KIND,
    git_changes::KIND,
    git_patch::KIND,
    git_fix::KIND,
    git_blame::KIND,
    git_szz::KIND,
    git_churn::KIND,
    git_files::KIND,
    git_resolve::KIND,
    git_functions::KIND,
    mailmap::KIND,
    model::cost::KIND,
    osv::KIND,
    osv_merge::KIND,
    cvss::KIND,
    cwe::KIND,
    mask::KIND,
    union::KIND,
    function_delta::KIND,
    families::KIND,
    git_gates::KIND,
    witness::plans::KIND,
    witness::own_test::KIND,
    witness::fixture::KIND,
    rule_file::KIND,
    source_files::KIND,
    scan::KIND,
];
