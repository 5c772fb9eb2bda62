//! The allowlist of hosts that git may contact when it follows an untrusted link.

const KNOWN: [&str; 36] = [
    "github.com",
    "gitlab.com",
    "bitbucket.org",
    "codeberg.org",
    "gitee.com",
    "git.sr.ht",
    "*.googlesource.com",
    "git.kernel.org",
    "sourceware.org",
    "gcc.gnu.org",
    "git.savannah.gnu.org",
    "git.savannah.nongnu.org",
    "gitbox.apache.org",
    "git.openssl.org",
    "git.openldap.org",
    "git.postgresql.org",
    "git.haproxy.org",
    "git.ffmpeg.org",
    "code.ffmpeg.org",
    "git.videolan.org",
    "code.videolan.org",
    "git.libssh.org",
    "git.samba.org",
    "git.qemu.org",
    "git.ghostscript.com",
    "git.busybox.net",
    "git.eclipse.org",
    "git.drupalcode.org",
    "gitlab.gnome.org",
    "gitlab.freedesktop.org",
    "gitlab.isc.org",
    "gitlab.redox-os.org",
    "gitlab.torproject.org",
    "invent.kde.org",
    "opendev.org",
    "code.qt.io",
];

pub struct Hosts(Vec<String>);

impl Hosts {
    /// The known hosts plus `more`. Each of `more` is a host name, `*.DOMAIN` or a URL on the host.
    pub fn with(more: &[String]) -> Self {
        let name = |text: &String| {
            let text = text.trim().to_lowercase();
            let rest = text.split_once("://").map_or(&*text, |it| it.1);
            rest.split('/').next().unwrap_or_default().to_owned()
        };
        Self(KNOWN.map(String::from).into_iter().chain(more.iter().map(name)).collect())
    }

    pub fn allow(&self, host: &str) -> bool {
        self.0
            .iter()
            .any(|known| known == host || known.starts_with("*.") && host.ends_with(&known[1..]))
    }
}
