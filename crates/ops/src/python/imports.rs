//! Finds the local modules that a Python file imports, without running it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

/// Python's import statements. One inside a string matches too, which at worst adds a file to the
/// step's cache key.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"(\([^)]*\)|(?:\\\r?\n|[^\n;])*)";
    let pattern =
        format!(r"(?m)(?:^|[;:])[ \t]*(?:from[ \t]*(\.*)([\w.]*)[ \t]*)?\bimport\b[ \t]*{names}");
    Regex::new(&pattern).expect("a valid pattern")
});

/// Each module that the source may import, with the number of dots before its name.
fn imports(source: &str) -> Vec<(usize, Vec<&str>)> {
    let mut found = Vec::new();
    for statement in IMPORT.captures_iter(source) {
        let [dots, from, names] =
            [1, 2, 3].map(|it| statement.get(it).map_or("", |it| it.as_str()));
        let names = names.lines().flat_map(|it| it.split('#').take(1)).flat_map(|it| it.split(','));
        for name in
            names.filter_map(|it| it.split([' ', '\t', '(', ')', '\\']).find(|it| !it.is_empty()))
        {
            let parts =
                from.split('.').chain(name.split('.')).filter(|it| !it.is_empty() && *it != "*");
            found.push((dots.len(), parts.collect()));
        }
    }
    found
}

/// The file and all that it imports from the folders `roots`, directly or not.
pub fn local_modules(
    file: &Path,
    roots: &[PathBuf],
    read: impl Fn(&Path) -> Option<String>,
) -> BTreeSet<PathBuf> {
    let (mut found, mut open) = (BTreeSet::new(), vec![file.to_owned()]);
    // Importing the file runs each package above it.
    let packages = file
        .ancestors()
        .skip(1)
        .take_while(|it| roots.iter().any(|root| it.starts_with(root) && it != root));
    open.extend(packages.map(|it| it.join("__init__.py")));
    while let Some(path) = open.pop() {
        let Some(source) = (!found.contains(&path)).then(|| read(&path)).flatten() else {
            continue;
        };
        for (dots, parts) in imports(&source) {
            let own = path.ancestors().nth(dots).map(Path::to_owned);
            for mut at in if dots == 0 { roots.to_vec() } else { Vec::from_iter(own) } {
                open.extend((dots > 0).then(|| at.join("__init__.py")));
                for part in &parts {
                    at.push(part);
                    open.extend([at.with_extension("py"), at.join("__init__.py")]);
                }
            }
        }
        found.insert(path);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_import_is_followed() {
        let step = "import os, a as b\nfrom p import (\n  q,  # r\n  s as t,\n)\ndef f():\n    try: import c.d; from e import *\nimport \\\n  g\n";
        let files = [
            ("step.py", step),
            ("a.py", "import step"),
            ("p/__init__.py", ""),
            ("p/q.py", "from . import u\nfrom .v import w"),
            ("p/s.py", ""),
            ("p/u.py", ""),
            ("p/v.py", ""),
            ("c/d.py", ""),
            ("e.py", ""),
            ("g.py", ""),
        ];
        let unused = [("b.py", ""), ("p/r.py", ""), ("u.py", "")];
        let read = |path: &Path| {
            files
                .iter()
                .chain(&unused)
                .find(|it| Path::new("/r").join(it.0) == path)
                .map(|it| it.1.into())
        };
        let found = local_modules(Path::new("/r/step.py"), &["/r".into()], read);
        assert_eq!(found, files.iter().map(|it| Path::new("/r").join(it.0)).collect());
    }
}
