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
mod feed;
mod git_changes;
mod git_commits;
mod git_fix;
mod git_patch;
mod git_repo;
mod group;
mod lookup;
mod model;
mod osv;
mod osv_merge;
mod read;
mod sample;
mod select;
mod split;

use crate::engine::Op;

type OpKind = crate::pipeline::OpKind<Op>;

pub const REGISTRY: [OpKind; 20] = [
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
    git_commits::KIND,
    git_changes::KIND,
    git_patch::KIND,
    git_fix::KIND,
    osv::KIND,
    osv_merge::KIND,
    cvss::KIND,
    cwe::KIND,
];
