//! The layout of the source: which crates depend on which, and that no modules import each other.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_generic_crates_do_not_depend_on_security_git_or_parsers() {
    let has_domain = |package: &str| {
        let arguments = ["tree", "--offline", "--edges=normal", "--prefix=none", "-p", package];
        let output =
            Command::new(env!("CARGO")).args(arguments).current_dir(ROOT).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let domain = ["oraclebuild-security", "gix", "tree-sitter", "ast-grep"];
        let listed = String::from_utf8(output.stdout).unwrap();
        listed.lines().skip(1).any(|line| domain.iter().any(|it| line.starts_with(it)))
    };
    for name in ["core", "lang", "engine", "model", "ops"] {
        assert!(!has_domain(&format!("oraclebuild-{name}")), "{name} depends on the domain");
    }
    assert!(has_domain("oraclebuild-security"));
}

/// A path from the crate's root.
type Module = Vec<String>;

/// Each module's source, without its comments and its tests.
fn modules(folder: &Path, module: &Module, found: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()) {
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        let is_parent = ["mod", "lib"].contains(&&*name);
        let own = if is_parent { module.clone() } else { [&module[..], &[name]].concat() };
        if path.is_dir() {
            modules(&path, &own, found);
        } else if path.extension().is_some_and(|it| it == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            found.insert(own, code.filter(|it| !it.trim_start().starts_with("//")).collect());
        }
    }
}

/// The paths in `a::{b, c::{d, e}}`.
fn expand(tree: &str) -> Vec<String> {
    let Some(end) = tree.find('}') else { return vec![tree.into()] };
    let start = tree[..end].rfind('{').unwrap();
    let from = tree[..start].rfind(['{', ',']).map_or(0, |it| it + 1);
    let items = tree[start + 1..end].split(',').map(str::trim).filter(|it| !it.is_empty());
    let flat: Vec<_> = items.map(|it| format!("{}{it}", &tree[from..start])).collect();
    let tree = format!("{}{}{}", &tree[..from], flat.join(","), &tree[end + 1..]);
    expand(&tree).iter().flat_map(|it| it.split(',')).map(|it| it.trim().into()).collect()
}

/// The module that defines what `path` names in the module `from`, following re-exports.
fn resolve(path: &str, from: &Module, all: &BTreeMap<Module, String>) -> Module {
    let (mut at, reexport) = (from.clone(), Regex::new(r"\buse ([\w:{}, *]+);").unwrap());
    for name in path.split("::") {
        match name {
            "crate" => at.clear(),
            "super" => _ = at.pop(),
            _ if all.contains_key(&[&at[..], &[name.into()]].concat()) => at.push(name.into()),
            _ => {
                let mut imports = reexport.captures_iter(&all[&at]).flat_map(|it| expand(&it[1]));
                let source = imports.find(|it| it.ends_with(&format!("::{name}")));
                return source
                    .filter(|_| at != *from)
                    .map_or(at.clone(), |it| resolve(&it, &at, all));
            }
        }
    }
    at
}

/// The modules that import each other, directly or not. A folder counts as one among its siblings.
fn circles(all: &BTreeMap<Module, String>) -> BTreeSet<String> {
    let path = Regex::new(r"use ((?:crate|super)::[^;]+);|\b((?:crate|super)(?:::\w+)+)").unwrap();
    let mut imports = BTreeSet::new();
    for (from, text) in all.iter().filter(|it| !it.0.iter().any(|it| it == "tests")) {
        for found in path.captures_iter(text) {
            for named in expand(found.get(1).or(found.get(2)).unwrap().as_str()) {
                let to = resolve(&named, from, all);
                let fork = from.iter().zip(&to).position(|(a, b)| a != b);
                imports.extend(fork.map(|at| (from[..=at].join("::"), to[..=at].join("::"))));
            }
        }
    }
    // An import is in no circle if nothing imports its source, or its target imports nothing.
    loop {
        let before = imports.clone();
        imports.retain(|(from, to)| {
            before.iter().any(|it| it.1 == *from) && before.iter().any(|it| it.0 == *to)
        });
        if imports == before {
            return imports.iter().map(|(from, to)| format!("{from} -> {to}")).collect();
        }
    }
}

#[test]
fn no_modules_import_each_other() {
    let crates = fs::read_dir(Path::new(ROOT).join("crates")).unwrap().map(|it| it.unwrap().path());
    let mut found = BTreeSet::new();
    for folder in crates.chain([PathBuf::from(ROOT)]) {
        let mut all = BTreeMap::new();
        modules(&folder.join("src"), &Module::new(), &mut all);
        found.extend(circles(&all).iter().map(|it| format!("{}: {it}", folder.display())));
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_circle_through_a_reexport_is_found() {
    let files = [("", "pub use a::{x::A, B};"), ("a", ""), ("a::x", "use crate::b::C;")];
    let module = |it: &str| it.split("::").filter(|it| !it.is_empty()).map(String::from).collect();
    let mut all: BTreeMap<Module, String> = files.map(|it| (module(it.0), it.1.into())).into();
    all.insert(module("b"), String::new());
    assert!(circles(&all).is_empty());
    all.insert(module("b"), "use super::{A};".into());
    assert_eq!(Vec::from_iter(circles(&all)), ["a -> b", "b -> a"]);
}
