//! Extracts a repository and a commit from a link in an advisory. Links are untrusted, so the
//! result is restricted to an https URL of safe characters and a hexadecimal commit id.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use super::viewers::{cloned_from, usual_address};

const MAX_URL_BYTES: usize = 2000;

/// URL patterns that capture the repository and the commit, here for GitHub and in `SHAPES` for
/// other hosts. The first match wins.
const GITHUB_SHAPES: [&str; 2] = [
    // A commit, alone or in a pull request
    r"^github\.com/(?<repo>[^/?#]+/[^/?#]+)/(?:commits?|(?:pull/)?\d+/(?:commits?|changes|files))/(?<sha>[0-9a-f]+)(?<rest>.*)",
    r"^github\.com/(?<repo>[^/?#]+/[^/?#]+)/pull/(?<sha>[0-9a-f]{40})(?<rest>.*)",
];
const SHAPES: [&str; 10] = [
    // A commit in a GitLab merge request
    r"^[^/]+/(?<repo>[^?#]+?)(?:/-)?/merge_requests/\d+/diffs\?(?:[^#]*&)?commit_id=(?<sha>[0-9a-f]+)(?<rest>.*)",
    // Gitiles
    r"^[^/]+/(?<repo>[^?#]+?)/\+(?:diff|show)?/(?<sha>[0-9a-f]+)(?:\^!.*)?(?<rest>.*)",
    // cgit, which uses `h` as the commit if there is no `id`
    r"^[^/]+/(?<repo>[^?#]+?)/(?:commit|patch|diff|rawdiff)(?:/[^?#]*)?\?(?:[^#]*[&;])?id=(?<sha>[0-9a-f]+)(?<rest>.*)",
    r"^[^/]+/(?<repo>[^?#]+?)/(?:commit|patch)/?\?h=(?<sha>[0-9a-f]{40})(?<rest>.*)",
    // GitLab, Bitbucket, Gitea, sourcehut, and gitweb with plain paths
    r"^[^/]+/(?<repo>[^?#]+?)(?:/-)?/(?:commits?|commitdiff(?:_plain)?|patch|(?:pulls|pull-requests)/\d+/(?:commits|files))/(?<sha>[0-9a-f]+)(?<rest>.*)",
    // Short links of the kernel and GCC
    r"^git\.kernel\.org/(?<repo>stable|linus|torvalds|tip)/(?:[cp]/)?(?<sha>[0-9a-f]+)(?<rest>.*)",
    r"^git\.kernel\.org/(?<repo>[^/?#]+/[^/?#]+)/[cp]/(?<sha>[0-9a-f]+)(?<rest>.*)",
    r"^gcc\.gnu\.org/(?<repo>g):(?<sha>[0-9a-f]+)(?<rest>.*)",
    // Pagure and SourceForge
    r"^(?:pagure\.io|src\.fedoraproject\.org)/(?<repo>[^?#]+?)/c/(?<sha>[0-9a-f]+)(?<rest>.*)",
    r"^sourceforge\.net/(?<repo>p/[^/?#]+/[^/?#]+)/ci/(?<sha>[0-9a-f]+)(?<rest>.*)",
];
/// URLs that match `SHAPES` but show a review number, a range, a file or a tree, not a commit.
const OTHER_PAGES: &str = r"^[^/]*-review\.googlesource\.com/|/c/[^?#]+/\+/\d+/?($|[?#])|[&;?]id2=|\.git/(tree|plain|blob|log)/|^(codeberg\.org|opendev\.org|code\.ffmpeg\.org|[^/]*(gitea|forgejo)[^/]*)/[^/]+/[^/]+/(src|raw|blame|commits)/commit/";

#[derive(Debug, PartialEq)]
pub struct CommitLink {
    /// `https://HOST/PATH`
    pub repo: String,
    /// From 7 to 40 hex digits, in lower case.
    pub sha: String,
}

impl CommitLink {
    /// The commit that the page at `url` shows. `None` if it is not a commit page.
    pub fn in_url(url: &str) -> Option<Self> {
        fn compiled(shapes: &[&str]) -> Vec<Regex> {
            shapes
                .iter()
                .map(|it| Regex::new(&format!("(?i){it}")).expect("a valid pattern"))
                .collect()
        }
        static PATTERNS: LazyLock<[Vec<Regex>; 3]> =
            LazyLock::new(|| [&GITHUB_SHAPES[..], &SHAPES, &[OTHER_PAGES]].map(compiled));
        let longest_hex = url.as_bytes().split(|it| !it.is_ascii_hexdigit()).map(<[u8]>::len).max();
        if longest_hex < Some(7) || url.len() > MAX_URL_BYTES {
            return None;
        }
        // Some databases percent-encode a link's `;` twice.
        let url = url.trim().replace("%253B", ";").replace("%253b", ";");
        let address = without_scheme(&percent_decode_str(&url).decode_utf8().ok()?)?;
        let host = address.split(['/', '?']).next()?;
        if let Some((path, sha)) = in_gitweb(&address[host.len()..]) {
            return Self::checked(host, &path, sha)?.cloned();
        }
        let [of_github, of_others, other_pages] = &*PATTERNS;
        let patterns = if host == "github.com" { of_github } else { of_others };
        let found = patterns.iter().find_map(|it| it.captures(&address))?;
        if host != "github.com" && other_pages[0].is_match(&address) {
            return None;
        }
        // What follows the hex digits can show that this is not a commit page: more letters mean a
        // branch name, `..` means a range, and a path means a file view.
        let rest = found["rest"].split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        let is_other_page = rest
            .starts_with(|it: char| it.is_alphanumeric() || "-_~^".contains(it))
            || rest.starts_with("..")
            || rest.starts_with('/') && !matches!(rest, "/raw" | "/pipelines");
        Self::checked(host, &found["repo"], &found["sha"]).filter(|_| !is_other_page)?.cloned()
    }

    /// The commit of an event in an advisory's git range. Both fields were often cut from a commit
    /// URL, so leftovers such as a query or `.patch` are removed.
    pub fn in_range(repo: &str, sha: &str) -> Option<Self> {
        let repo = repo.trim().split(['#', '?']).next()?;
        let as_url =
            repo.strip_prefix("git@").map(|it| format!("https://{}", it.replacen(':', "/", 1)));
        let sha = sha.trim().trim_end_matches(".patch").trim_end_matches(".diff");
        Self::in_repository(as_url.as_deref().unwrap_or(repo), sha)?.cloned()
    }

    /// A repository's address as `https://HOST/PATH`. `None` if it is not a safe address on the web.
    pub fn address_of(repo: &str) -> Option<String> {
        Self::in_range(repo, "0000000").map(|it| it.repo)
    }

    /// Replaces a web viewer's address for the repository with the address that git can clone.
    fn cloned(self) -> Option<Self> {
        let address = cloned_from(self.repo.strip_prefix("https://")?);
        let (host, path) = address.split_once('/')?;
        Self::checked(host, path, &self.sha)
    }

    /// Validates a repository URL and a commit id that are given separately.
    pub fn in_repository(repo: &str, sha: &str) -> Option<Self> {
        let address = without_scheme(repo.trim())?;
        let (host, path) = address.split_once('/')?;
        Self::checked(host, path, sha.trim())
    }

    fn checked(host: &str, path: &str, sha: &str) -> Option<Self> {
        let is_plain = |part: &str, marks: &str| {
            !part.starts_with('-')
                && !part.trim_matches('.').is_empty()
                && part.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it))
        };
        let path = path.trim_matches('/');
        let path = if host == "github.com" || host == "gitlab.com" {
            path.strip_suffix(".git").unwrap_or(path)
        } else {
            path
        };
        let is_sha = (7..=40).contains(&sha.len()) && sha.bytes().all(|it| it.is_ascii_hexdigit());
        if !(is_sha && is_plain(host, ".-") && path.split('/').all(|it| is_plain(it, "._-~+"))) {
            return None;
        }
        Some(Self { repo: format!("https://{host}/{path}"), sha: sha.to_lowercase() })
    }

    pub fn host(&self) -> &str {
        crate::git::host_of(&self.repo)
    }

    /// Splits the path at its last `/`. If the path has only one component, the host is the owner.
    pub fn owner_and_name(&self) -> (&str, &str) {
        let path = self.repo.splitn(4, '/').nth(3).unwrap_or_default();
        path.strip_suffix(".git")
            .unwrap_or(path)
            .rsplit_once('/')
            .unwrap_or((self.host(), path.trim_end_matches(".git")))
    }
}

/// The URL as `HOST/REST`, with the host normalised. `None` unless the scheme is http(s) or git.
fn without_scheme(url: &str) -> Option<String> {
    let (scheme, address) = url.split_once("://")?;
    let (host, rest) = address.split_at(address.find(['/', '?']).unwrap_or(address.len()));
    let host = host.to_lowercase();
    let host = host.strip_suffix(":443").unwrap_or(&host);
    ["http", "https", "git"]
        .iter()
        .any(|it| scheme.eq_ignore_ascii_case(it))
        .then(|| usual_address(&format!("{host}{rest}")))
}

/// Parses gitweb's `?p=REPOSITORY;a=commit;h=SHA`, with parameters in any order. Without `a`,
/// gitweb shows the object `h`. Without `p`, the repository is in the URL's path.
fn in_gitweb(page: &str) -> Option<(String, &str)> {
    let (folder, query) = page.split('#').next()?.split_once('?')?;
    let part = |name: &str| {
        query.split([';', '&']).find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
    };
    let is_commit = match part("a") {
        Some(action) => ["commit", "commitdiff", "commitdiff_plain", "patch"].contains(&action),
        None => part("f").is_none(),
    };
    let mut folders: Vec<&str> = folder.split('/').filter(|it| !it.is_empty()).collect();
    let in_path = folders.pop_if(|it| it.ends_with(".git"));
    folders.push(part("p").or(in_path).filter(|_| is_commit)?);
    // A link from a file's history names the commit in `hb`.
    let commit = part("hb").filter(|_| part("f").is_some() && part("h").is_none()).or(part("h"));
    Some((folders.join("/"), commit?.trim_end_matches(|it: char| !it.is_alphanumeric())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHA: &str = "0123456789abcdef0123456789abcdef01234567";

    fn repo_in(url: &str) -> Option<String> {
        let link = CommitLink::in_url(&url.replace("SHA", SHA))?;
        assert!(SHA.starts_with(&link.sha), "{url}");
        Some(link.repo.trim_start_matches("https://").into())
    }

    #[test]
    fn each_forge_and_spelling_gives_its_repository() {
        for (url, repo) in [
            ("https://github.com/a/b/commit/SHA", "github.com/a/b"),
            (" HTTP://www.GitHub.com/A/b.git/commit/0123456789ABC.patch ", "github.com/A/b"),
            ("https://github.com/a/b/commit/SHA/?diff=split#diff-99", "github.com/a/b"),
            ("https://github.com/a/commit/commit/0123456.", "github.com/a/commit"),
            ("https://github.com/a/b/pull/7/commits/SHA%23diff-1", "github.com/a/b"),
            ("https://gitlab.com/a/b/c/-/commit/SHA?view=inline", "gitlab.com/a/b/c"),
            ("https://gitlab.gnome.org/a/b/commit/SHA.diff", "gitlab.gnome.org/a/b"),
            ("https://gitlab.com/a/b/-/merge_requests/3/diffs?commit_id=SHA", "gitlab.com/a/b"),
            ("https://bitbucket.org/a/b/commits/0123456/", "bitbucket.org/a/b"),
            ("https://go.googlesource.com/net/+/SHA", "go.googlesource.com/net"),
            ("https://x.googlesource.com/a/b/%2B/SHA%5E%21/#F0", "x.googlesource.com/a/b"),
            (
                "https://git.openssl.org/gitweb/?p=openssl.git%3Ba=commitdiff%3Bh=SHA",
                "git.openssl.org/openssl.git",
            ),
            (
                "https://sourceware.org/git/gitweb.cgi?h=SHA&p=glibc.git&a=commit",
                "sourceware.org/git/glibc.git",
            ),
            (
                "https://gitbox.apache.org/repos/asf?p=a.git;a=commit;h=SHA",
                "gitbox.apache.org/repos/asf/a.git",
            ),
            ("https://git.ffmpeg.org/gitweb/ffmpeg.git/commit/SHA", "git.ffmpeg.org/ffmpeg.git"),
            (
                "https://git.libssh.org/projects/a.git/commit/?h=stable&id=SHA",
                "git.libssh.org/projects/a.git",
            ),
            (
                "https://git.savannah.gnu.org/cgit/patch.git/commit/src/a.c?id=SHA",
                "git.savannah.gnu.org/git/patch.git",
            ),
            (
                "https://git.kernel.org/stable/c/SHA",
                "git.kernel.org/pub/scm/linux/kernel/git/stable/linux.git",
            ),
        ] {
            assert_eq!(repo_in(url).as_deref(), Some(repo), "{url}");
        }
    }

    #[test]
    fn each_viewer_of_each_host_gives_the_address_that_git_clones() {
        let read = |text: &str| match text.replace("SHA", SHA).split_once(' ') {
            Some((repo, sha)) => CommitLink::in_range(repo, sha),
            None => CommitLink::in_url(&text.replace("SHA", SHA)),
        };
        let shapes =
            include_str!("link-shapes.tsv").lines().skip(1).map(|it| it.split_once('\t').unwrap());
        let found = |text| read(text).map_or("-".into(), |it| it.repo.replace("https://", ""));
        let wrong: Vec<_> = shapes
            .map(|(text, repo)| (text, found(text), repo))
            .filter(|it| it.1 != it.2)
            .collect();
        assert!(wrong.is_empty(), "{wrong:#?}");
    }

    #[test]
    fn look_alikes_and_hostile_links_give_nothing() {
        for url in [
            "https://github.com/a/b/commits/master",
            "https://github.com/a/b/commits/deadbeef-branch",
            "https://github.com/a/b/commits/SHA/src/file.c",
            "https://github.com/a/b/compare/SHA...SHA",
            "https://github.com/a/b/pull/1/files/SHA..SHA",
            "https://github.com/a/b/blob/SHA/commit/SHA",
            "https://github.com/a/b/pull/1234567",
            "https://github.com/a/b/commit/012345",
            "https://github.com/a/b/commit/SHA0",
            "https://x.googlesource.com/a/+/SHA/DEPS#361",
            "https://git.moodle.org/gw?p=moodle.git&a=search&h=SHA&st=commit",
            "https://git.ffmpeg.org/gitweb/ffmpeg.git/blobdiff/SHA..SHA:/a.c",
            "https://github.com/--upload-pack=x/b/commit/SHA",
            "https://github.com/a/%2e%2e/commit/SHA",
            "https://github.com/a/b%0ax/commit/SHA",
            "https://github.com@other.invalid/a/b/commit/SHA",
            "https://github.com:8443/a/b/commit/SHA",
            "https://-oProxyCommand/a/b/commit/SHA",
            "https://host.invalid/?p=../../a;a=commit;h=SHA",
            "ssh://github.com/a/b/commit/SHA",
            "file:///a/b/commit/SHA",
            "ext::sh -c x/commit/SHA",
        ] {
            assert_eq!(repo_in(url), None, "{url}");
        }
    }
}
