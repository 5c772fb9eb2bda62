//! Converts a repository's address in a web viewer, such as cgit or gitweb, to its clone address.

use std::sync::LazyLock;

use regex::Regex;

type Rules = Vec<(Regex, &'static str)>;

/// Rewrite rules for host aliases and for wrappers such as the Wayback Machine, applied in order.
const ALIASES: [(&str, &str); 10] = [
    (r"^web\.archive\.org/web/[0-9a-z_]+/https?://?", ""),
    (r"^www\.(github\.com|gitlab\.com|bitbucket\.org|sourceware\.org|gitee\.com)/", "$1/"),
    (r"^(redirect\.github\.com|api\.github\.com/repos)/", "github.com/"),
    (
        r"^((cgit|gitweb|https|http)\.)?git\.(savannah|sv)\.(gnu|nongnu)\.org/",
        "git.savannah.$4.org/",
    ),
    (r"^(?:cgit|gitweb)\.(ghostscript\.com|samba\.org)/", "git.$1/"),
    (r"^web\.git\.kernel\.org/", "git.kernel.org/"),
    (r"^git-wip-us\.apache\.org/", "gitbox.apache.org/"),
    (r"^git\.qemu-project\.org/", "git.qemu.org/"),
    (r"^postgr\.es/c/", "git.postgresql.org/pg/commit/"),
    (r"^([^?#]*[^:])//+", "$1/"),
];

/// Rewrite rules, applied in order. They first strip the viewer's own path components, and then add
/// the path prefix that each host uses for cloning.
const CLONE_ADDRESSES: [(&str, &str); 20] = [
    (r"^([^/]+(?:/git|/repos/asf|/devel)?)(/cgi-bin|/gitweb|/[a-z]+\.(cgi|pl))+/", "$1/"),
    (r"^(git\.moodle\.org)/gw/", "$1/"),
    (r"^git\.kernel\.org/(linus|torvalds)$", "git.kernel.org/torvalds/linux"),
    (r"^git\.kernel\.org/stable$", "git.kernel.org/stable/linux"),
    (r"^git\.kernel\.org/tip$", "git.kernel.org/tip/tip"),
    (r"^git\.kernel\.org/([^/.]+/[^/.]+)$", "git.kernel.org/linux/kernel/git/$1.git"),
    (r"^git\.kernel\.org/(cgit/|pub/scm/)?", "git.kernel.org/pub/scm/"),
    (r"^(git\.kernel\.org/.*/torvalds/linux)-2\.6\.git$", "$1.git"),
    (r"^gcc\.gnu\.org/g$", "gcc.gnu.org/git/gcc.git"),
    (r"^git\.postgresql\.org/pg$", "git.postgresql.org/postgresql.git"),
    (r"^(sourceware\.org|gcc\.gnu\.org)/cgit/(.*?)(\.git)?$", "$1/git/$2.git"),
    (r"^(git\.(?:savannah\.(?:non)?gnu|postgresql|haproxy|videolan)\.org)/(c?git/|r/)?", "$1/git/"),
    (r"^(code\.qt\.io|git\.libssh\.org|git\.busybox\.net)/cgit/", "$1/"),
    (r"^git\.eclipse\.org/(c|r/plugins/gitiles)/", "git.eclipse.org/r/"),
    (r"^(gitbox\.apache\.org/repos/asf/.*?)(\.git)?$", "$1.git"),
    (r"^git\.openstack\.org/cgit/", "opendev.org/"),
    (r"^www\.openldap\.org/devel/openldap\.git$", "git.openldap.org/openldap/openldap"),
    (r"^gitweb\.torproject\.org/tor\.git$", "gitlab.torproject.org/tpo/core/tor"),
    (r"^cgit\.freebsd\.org/(.*?)(\.git)?$", "git.freebsd.org/$1.git"),
    (r"^sourceforge\.net/p/", "git.code.sf.net/p/"),
];
/// Hosts that are exempt from `CLONE_ADDRESSES`. Their first path component is an owner's name,
/// which could match a rule by accident.
const FORGES: [&str; 5] =
    ["github.com/", "gitlab.com/", "bitbucket.org/", "codeberg.org/", "gitee.com/"];

fn compiled(rules: &[(&str, &'static str)]) -> Rules {
    rules.iter().map(|(old, new)| (Regex::new(old).expect("a valid pattern"), *new)).collect()
}

fn rewritten(address: &str, rules: &Rules) -> String {
    let apply = |address: String, (old, new): &(Regex, &str)| match old.is_match(&address) {
        true => old.replace(&address, *new).into_owned(),
        false => address,
    };
    rules.iter().fold(address.into(), apply)
}

/// Normalises a page's `HOST/REST` to the host's usual name.
pub fn usual_address(address: &str) -> String {
    static RULES: LazyLock<Rules> = LazyLock::new(|| compiled(&ALIASES));
    rewritten(address, &RULES)
}

/// Converts a repository's `HOST/PATH` to the address that git can clone.
pub fn cloned_from(address: &str) -> String {
    static RULES: LazyLock<Rules> = LazyLock::new(|| compiled(&CLONE_ADDRESSES));
    if FORGES.iter().any(|it| address.starts_with(it)) {
        address.into()
    } else {
        rewritten(address, &RULES)
    }
}
