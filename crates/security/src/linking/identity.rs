//! Decides whether an advisory is a repository's, by its links and its packages' names.

use std::sync::LazyLock;

use regex::Regex;

use super::homes::{DECISIVE, Home, bare, repository_of};
use crate::advisories::osv::{Extent, Range};
use crate::git::{FileKind, Id};
use crate::releases::slug;

const MAX_MANIFESTS: usize = 500;
const MAX_MANIFEST_DEPTH: usize = 4;
const TOML_NAME: &str = r#"(?ms)^\[(?:package|project|tool\.poetry)\].*?^name\s*=\s*["']([^"']+)"#;
/// Each manifest's name or ending, its ecosystem, and a pattern whose groups make the package's name.
const MANIFESTS: [(&str, &str, &str); 11] = [
    ("go.mod", "Go", r#"(?m)^module\s+"?([^\s"]+)"#),
    ("package.json", "npm", r#"(?m)(?:^\s{0,4}|^\{\s*)"name"\s*:\s*"([^"]+)""#),
    ("composer.json", "Packagist", r#"(?m)(?:^\s{0,4}|^\{\s*)"name"\s*:\s*"([^"]+)""#),
    ("Cargo.toml", "crates.io", TOML_NAME),
    ("pyproject.toml", "PyPI", TOML_NAME),
    ("setup.py", "PyPI", r#"(?i)\bname\s*=\s*["']([\w.-]+)["']"#),
    ("setup.cfg", "PyPI", r"(?m)^name\s*=\s*([\w.-]+)"),
    (".gemspec", "RubyGems", r#"(?:\.name\s*=|Specification\.new[ (])\s*["']([\w.-]+)["']"#),
    ("pom.xml", "Maven", r"(?s)<groupId>([^<]+)<(?:.*?</parent>)?.*?<artifactId>([^<]+)<"),
    (".nuspec", "NuGet", r"<id>([^<]+)<"),
    ("Project.toml", "Julia", r#"(?m)^name\s*=\s*"([^"]+)""#),
];
/// Where a repository is a package only if it has a manifest. The other ecosystems repackage, or
/// have builds that are not read here.
const NEEDS_MANIFEST: [&str; 6] = ["Go", "npm", "Packagist", "crates.io", "PyPI", "RubyGems"];

/// The rank of the claim that an advisory points to the repository.
pub const BY_ADDRESS: usize = 1;

pub struct Identity {
    /// `OWNER/NAME` or `NAME`, in lower case.
    name: String,
    /// The packages that the user named.
    claimed: Vec<String>,
    /// The ecosystem of each manifest, and the package that it names, if that could be read.
    manifests: Vec<(&'static str, String)>,
}

fn kind_of(path: &str) -> Option<usize> {
    let name = path.rsplit('/').next()?;
    MANIFESTS.iter().position(|it| name == it.0 || it.0.starts_with('.') && name.ends_with(it.0))
}

/// The project's own manifests among its files, the outermost first.
pub fn manifests_in<'a>(files: impl Iterator<Item = (&'a str, Id)>) -> Vec<(&'a str, Id)> {
    let depth = |path: &str| path.matches('/').count();
    let is_own = |path: &str| matches!(FileKind::of(path), FileKind::Source | FileKind::Other);
    let mut found: Vec<_> = files
        .filter(|it| kind_of(it.0).is_some() && depth(it.0) <= MAX_MANIFEST_DEPTH && is_own(it.0))
        .collect();
    found.sort_by_key(|it| depth(it.0));
    found.truncate(MAX_MANIFESTS);
    found
}

fn package_in(path: &str, text: &str) -> Option<(&'static str, String)> {
    static PATTERNS: LazyLock<[Regex; MANIFESTS.len() + 1]> = LazyLock::new(|| {
        let pattern =
            |at| MANIFESTS.get(at).map_or(r#""private"\s*:\s*true"#, |it: &(_, _, &str)| it.2);
        std::array::from_fn(|at| Regex::new(pattern(at)).expect("a valid pattern"))
    });
    let kind = kind_of(path)?;
    let found = PATTERNS[kind].captures(text).filter(|_| !PATTERNS[MANIFESTS.len()].is_match(text));
    let groups = found.iter().flat_map(|it| it.iter().skip(1).flatten().map(|it| it.as_str()));
    Some((MANIFESTS[kind].1, groups.collect::<Vec<_>>().join(":")))
}

/// Whether `package` is the Go module, or one of its packages, in any major version.
fn is_within(package: &str, module: &str) -> bool {
    let is_major = |it: &str| it.strip_prefix('v').is_some_and(|it| it.parse::<u32>().is_ok());
    let module = module.rsplit_once('/').filter(|it| is_major(it.1)).map_or(module, |it| it.0);
    let rest = package.to_lowercase().strip_prefix(&module.to_lowercase()).map(String::from);
    module.contains('.') && rest.is_some_and(|it| it.is_empty() || it.starts_with('/'))
}

impl Identity {
    pub fn new<'a>(
        name: &str,
        claimed: &[String],
        manifests: impl Iterator<Item = (&'a str, String)>,
    ) -> Self {
        let manifests = manifests.filter_map(|(path, text)| package_in(path, &text)).collect();
        Self {
            name: name.to_lowercase(),
            claimed: claimed.iter().map(|it| slug(it)).collect(),
            manifests,
        }
    }

    /// Whether a repository's address ends in this one's name.
    pub fn is_at(&self, url: &str) -> bool {
        url.to_lowercase().trim_end_matches(".git").ends_with(&format!("/{}", self.name))
    }

    fn declares(&self, ecosystem: &str, package: &str) -> bool {
        let mut names =
            self.manifests.iter().filter(|it| it.0 == ecosystem && !it.1.is_empty()).peekable();
        let own = names.peek().map(|_| slug(package)).unwrap_or_default();
        names.any(
            |it| if ecosystem == "Go" { is_within(package, &it.1) } else { slug(&it.1) == own },
        )
    }

    fn is_namesake(&self, ecosystem: &str, package: &str) -> bool {
        let could_be = !NEEDS_MANIFEST.contains(&ecosystem)
            || self.manifests.iter().any(|it| it.0 == ecosystem);
        ecosystem != "Go" && could_be && bare(package) == bare(&self.name)
    }

    /// Whether the range's versions are this project's. An advisory also lists the packages that
    /// bundle or fork it.
    pub fn has_package(&self, range: &Range) -> bool {
        let (Some(ecosystem), Some(package)) = (&range.ecosystem, &range.package) else {
            return false;
        };
        self.claimed.contains(&slug(package))
            || self.declares(ecosystem, package)
            || self.is_namesake(ecosystem, package)
    }

    /// Why the advisory is this project's: the reason's rank, the best being 0, and its words.
    pub fn claim(
        &self,
        homes: &[Home],
        Extent { ranges, references, .. }: &Extent,
    ) -> Option<(usize, String)> {
        let packages =
            || ranges.iter().filter_map(|it| it.ecosystem.as_deref().zip(it.package.as_deref()));
        if let Some((_, package)) =
            packages().find(|it| !self.claimed.is_empty() && self.claimed.contains(&slug(it.1)))
        {
            return Some((0, format!("`packages` names {package}")));
        }
        if let Some(home) = homes.iter().find(|it| self.is_at(&it.url)) {
            return Some((BY_ADDRESS, format!("it points to {}", home.url)));
        }
        if let Some((_, package)) = packages().find(|it| self.declares(it.0, it.1)) {
            return Some((2, format!("a manifest declares {package}")));
        }
        let is_linked = || {
            references.iter().any(|it| repository_of(&it.url).is_some_and(|it| self.is_at(&it.0)))
        };
        if let Some(home) = homes.iter().find(|it| bare(&it.url) == bare(&self.name) && is_linked())
        {
            return Some((
                3,
                format!("it links this repository, which seems to have been {}", home.url),
            ));
        }
        let is_elsewhere = || homes.iter().any(|it| it.weight >= DECISIVE) && !is_linked();
        let (_, package) = packages().find(|it| self.is_namesake(it.0, it.1) && !is_elsewhere())?;
        Some((4, format!("its package {package} has the repository's name")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_manifest_names_its_package() {
        let pom = "<parent><groupId>org.acme</groupId><artifactId>base</artifactId></parent><artifactId>shop</artifactId>";
        for (path, text, expected) in [
            ("go.mod", "module example.org/shop/v2\n", "example.org/shop/v2"),
            ("web/package.json", "{\n  \"name\": \"@acme/shop\"}", "@acme/shop"),
            ("package.json", "{\"name\": \"docs\", \"private\": true}", ""),
            ("Cargo.toml", "[workspace]\n[package]\nedition = '1'\nname = 'shop'", "shop"),
            ("shop.gemspec", "s.name    = 'shop'", "shop"),
            ("pom.xml", pom, "org.acme:shop"),
        ] {
            assert_eq!(package_in(path, text).unwrap().1, expected);
        }
    }

    #[test]
    fn a_name_alone_counts_only_if_nothing_speaks_against_it() {
        let manifests = [("go.mod", "module example.org/shop/v2".to_owned())];
        let shop = Identity::new("Acme/Shop", &["Old_Name".into()], manifests.into_iter());
        let is_claimed = |ecosystem: &str, package: &str, home: Option<&str>| {
            let range = Range {
                ecosystem: Some(ecosystem.into()),
                package: Some(package.into()),
                ..Range::default()
            };
            let homes = Vec::from_iter(home.map(|it| Home { url: it.into(), weight: DECISIVE }));
            shop.claim(&homes, &Extent { ranges: vec![range], ..Extent::default() }).is_some()
        };
        assert!(is_claimed("Bitnami", "shop", None) && is_claimed("Julia", "LibShop_jll", None));
        assert!(
            is_claimed("Go", "example.org/shop/cart", None) && is_claimed("npm", "old-name", None)
        );
        assert!(is_claimed("npm", "other", Some("https://github.com/acme/shop")));
        assert!(!is_claimed("Bitnami", "shop", Some("https://github.com/rival/shop")));
        assert!(
            !is_claimed("PyPI", "shop", None) && !is_claimed("Go", "example.org/shopping", None)
        );
    }
}
