//! Infers a file's kind and language from its path.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

const MAX_REMEMBERED_PATHS: usize = 20_000;
const MAX_REMEMBERED_PATH_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Source,
    Test,
    /// A changelog, release notes or an advisory.
    Notes,
    Docs,
    Other,
    Lock,
    Vendored,
    Generated,
}

const LANGUAGES: [(&str, &str); 39] = [
    ("C", "c h"),
    ("C++", "cc cpp cxx c++ hh hpp hxx ipp"),
    ("C#", "cs cshtml razor"),
    ("Objective-C", "m mm"),
    ("Java", "java jsp"),
    ("Kotlin", "kt"),
    ("Scala", "scala"),
    ("Groovy", "groovy"),
    ("Clojure", "clj cljs cljc"),
    ("Go", "go"),
    ("Rust", "rs"),
    ("Zig", "zig"),
    ("Swift", "swift"),
    ("Dart", "dart"),
    ("Python", "py pyi pyx"),
    ("Ruby", "rb erb rake haml"),
    ("PHP", "php phtml"),
    ("Perl", "pl pm"),
    ("JavaScript", "js jsx mjs cjs vue svelte coffee"),
    ("TypeScript", "ts tsx mts cts"),
    ("HTML", "html htm jinja jinja2 twig hbs mustache ejs gohtml"),
    ("Shell", "sh bash zsh"),
    ("PowerShell", "ps1 psm1"),
    ("Lua", "lua"),
    ("R", "r"),
    ("Julia", "jl"),
    ("Haskell", "hs lhs"),
    ("OCaml", "ml mli"),
    ("F#", "fs fsi"),
    ("Erlang", "erl hrl"),
    ("Elixir", "ex exs"),
    ("Lisp", "lisp el scm"),
    ("Fortran", "f f90"),
    ("Assembly", "s asm"),
    ("SQL", "sql"),
    ("Solidity", "sol"),
    ("Vim script", "vim"),
    ("Visual Basic", "vb"),
    ("Tcl", "tcl"),
];
const LOCK_FILES: &str = "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml packages.lock.json go.sum package.resolved";
const LOCK_ENDINGS: &str = ".lock .lockb .lockfile .lock.hcl";
const THIRD_PARTY_FOLDERS: &str = "_vendor vendored node_modules bower_components third_party third-party thirdparty 3rdparty godeps";
const GENERATED_FOLDERS: &str = "generated __generated__";
const GENERATED_ENDINGS: &str = ".min.js .min.css .js.map .css.map .pb.go .pb.cc .pb.h _pb2.py _pb2_grpc.py .g.dart .designer.cs _generated.go";
const TEST_FOLDERS: &str = "test tests testsuite testdata __tests__ unittest unittests androidtest";
/// Below these folders, a folder named `example`, `spec` or `dist` is an ordinary package.
const SOURCE_ROOTS: &str = "src source lib app pkg internal";
/// Below these folders, even a folder named `test` or `vendor` is an ordinary package.
const PACKAGE_ROOTS: [&str; 4] = ["src/main/", "app/controllers/", "app/models/", "app/views/"];
const OUTER_TEST_FOLDERS: &str = "spec specs fixtures regress e2e";
const DOC_FOLDERS: &str = "doc docs example examples samples";
const DOC_ENDINGS: &str =
    ".md .mdx .rst .rdoc .adoc .txt .textile .pod .po readme authors thanks license";
const NOTE_NAMES: &str =
    "changelog changes history news release-notes release_notes releasenotes releases whatsnew";
const NOTE_FOLDERS: &str = "changelog changelogs changelog.d changes .changeset news news.d newsfragments release-notes releasenotes advisories";

fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

pub fn language_of(path: &str) -> Option<&'static str> {
    static BY_EXTENSION: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        LANGUAGES.iter().flat_map(|(name, all)| all.split(' ').map(|it| (it, *name))).collect()
    });
    BY_EXTENSION.get(&*path.rsplit('/').next()?.rsplit_once('.')?.1.to_lowercase()).copied()
}

impl FileKind {
    /// Results are cached per thread, because a history changes the same paths many times.
    pub fn of(path: &str) -> Self {
        thread_local!(static KNOWN: RefCell<HashMap<String, FileKind>> = RefCell::default());
        KNOWN.with_borrow_mut(|known| {
            if known.len() >= MAX_REMEMBERED_PATHS {
                known.clear();
            }
            match known.get(path) {
                Some(kind) => *kind,
                None if path.len() > MAX_REMEMBERED_PATH_BYTES => Self::judge(path),
                None => *known.entry(path.into()).or_insert(Self::judge(path)),
            }
        })
    }

    fn judge(path: &str) -> Self {
        let lower = path.to_lowercase();
        let (folders, name) = lower.rsplit_once('/').unwrap_or(("", &lower));
        let is_third_party = folders.split('/').any(|folder| listed(THIRD_PARTY_FOLDERS, folder));
        let starts_folder = |at: &usize| *at == 0 || lower[..*at].ends_with('/');
        let packages =
            PACKAGE_ROOTS.iter().filter_map(|root| lower.find(root).filter(starts_folder)).min();
        let folders = &folders[..packages.unwrap_or(folders.len())];
        let is_in = |list: &str| folders.split('/').any(|folder| listed(list, folder));
        let is_under = |list: &str| {
            folders.split('/').take_while(|it| !listed(SOURCE_ROOTS, it)).any(|it| listed(list, it))
        };
        let ends_in = |list: &str| list.split(' ').any(|ending| name.ends_with(ending));
        let is_code = language_of(path).is_some();
        let stem = path.rsplit_once('.').map_or(path, |it| it.0);
        let is_named_test = name.starts_with("test_")
            || listed("tests.py conftest.py", name)
            || folders.split('/').any(|folder| folder.ends_with(".tests"))
            || ["_test", "_tests", "_unittest", "_spec", ".test", ".spec", "Test", "Tests"]
                .iter()
                .any(|it| stem.ends_with(it));
        let is_named_notes = NOTE_NAMES.split(' ').any(|it| name.starts_with(it))
            && !ends_in(".html .json .css .png .svg .yml .yaml");
        match () {
            () if listed(LOCK_FILES, name) || ends_in(LOCK_ENDINGS) => Self::Lock,
            () if is_third_party || is_in("vendor") => Self::Vendored,
            () if is_in(GENERATED_FOLDERS)
                || is_under("dist")
                || ends_in(GENERATED_ENDINGS)
                || name.starts_with("zz_generated") =>
            {
                Self::Generated
            }
            () if is_in(TEST_FOLDERS)
                || is_under(OUTER_TEST_FOLDERS)
                || is_code && is_named_test =>
            {
                Self::Test
            }
            () if is_code && !is_under(DOC_FOLDERS) => Self::Source,
            () if !is_code && (is_named_notes || is_in(NOTE_FOLDERS)) => Self::Notes,
            () if is_under(DOC_FOLDERS)
                || !name.starts_with("cmakelists") && ends_in(DOC_ENDINGS) =>
            {
                Self::Docs
            }
            () => Self::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::FileKind::{self, *};

    #[test]
    fn kinds() {
        for (path, kind) in [
            ("lib/history.rb", Source),
            ("src/Contest.java", Source),
            ("src/ParserTest.java", Test),
            ("pkg/a_test.go", Test),
            ("tests/data/case1", Test),
            ("web/CHANGELOG.md", Notes),
            ("docs/conf.py", Docs),
            ("Dockerfile", Other),
            ("Cargo.lock", Lock),
            ("src/main/static/node_modules/j.js", Vendored),
            ("mysrc/main/vendor/a.go", Vendored),
            ("My.Tests/A.cs", Test),
            ("web/src/main/java/com/example/test/Login.java", Source),
            ("src/test/java/a/B.java", Test),
            ("src/dist/manifest.rs", Source),
            ("app/controllers/vendor/orders.rb", Source),
            ("templates/error.html", Source),
            ("spec/lib/a.rb", Test),
            ("vendor/x/a_test.go", Vendored),
            ("static/app.min.js", Generated),
        ] {
            assert_eq!(FileKind::of(path), kind, "{path}");
        }
    }
}
