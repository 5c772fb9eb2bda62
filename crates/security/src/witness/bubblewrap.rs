//! Builds the `bwrap` command that runs a trial in a sandbox.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Trial;
use super::stage::{ETC_FILES, Stage};

const NOBODY: &str = "65534";
const SYSTEM: [&str; 9] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ssl/openssl.cnf",
];
const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
const SHARED_MEMORY_BYTES: u64 = 16 << 20;
const IN_A_COPY: &str = r#"cp -R /input /tmp/input && cd /tmp/input && exec "$@""#;

/// The folders of the sandbox's `PATH`. They have the same paths on the host.
pub fn search_path(environment: &[PathBuf]) -> Vec<PathBuf> {
    let own = environment
        .iter()
        .flat_map(|it| [it.join("bin"), it.join(".bin")])
        .filter(|it| it.is_dir());
    own.chain(SYSTEM_PATH.map(PathBuf::from)).collect()
}

fn bind_read_only(command: &mut Command, from: &Path, to: &Path) {
    // Create the parent folders explicitly, because bubblewrap would make them unreadable.
    let mut above: Vec<&Path> = to.ancestors().skip(1).collect();
    above.reverse();
    for folder in above.iter().skip(1) {
        command.args(["--perms", "0755", "--dir"]).arg(folder);
    }
    command.arg("--ro-bind").arg(from).arg(to);
}

pub fn command(program: &Path, stage: &Stage, trial: &Trial) -> Command {
    let is_root = Path::new("/proc/self").metadata().is_ok_and(|it| it.uid() == 0);
    let mut command = Command::new(program);
    command.env_clear().args(["--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
    command.args([
        "--unshare-ipc",
        "--unshare-pid",
        "--unshare-net",
        "--unshare-uts",
        "--unshare-cgroup-try",
    ]);
    command.args(["--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]);
    match is_root {
        true => command.args(["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]),
        false => command.args(["--unshare-user", "--uid", NOBODY, "--gid", NOBODY]),
    };
    for (folder, bytes) in [("/tmp", trial.limits.bytes()), ("/dev/shm", SHARED_MEMORY_BYTES)] {
        command.args(["--perms", "1777", "--size", &bytes.to_string(), "--tmpfs", folder]);
    }
    for path in SYSTEM.map(Path::new).into_iter().filter(|it| it.exists()) {
        bind_read_only(&mut command, path, path);
    }
    for (name, _) in ETC_FILES {
        bind_read_only(&mut command, &stage.beside(name), &Path::new("/etc").join(name));
    }
    for folder in &trial.environment {
        bind_read_only(&mut command, folder, folder);
        // Node.js looks for `node_modules` in every ancestor folder of a script, including `/`.
        if folder.ends_with("node_modules") {
            bind_read_only(&mut command, folder, "/node_modules".as_ref());
        }
    }
    bind_read_only(&mut command, &stage.input(), "/input".as_ref());
    command.args(["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/input"]);
    command.args(["--setenv", "PATH", "/usr/bin:/bin", "--"]);
    // If root only entered a user namespace, it could still read root's files and would have no
    // process limit. So switch to the real user `nobody` first, and then enter a user namespace so
    // that the sandbox's processes are counted separately.
    if is_root {
        command.args([
            "setpriv",
            "--reuid",
            NOBODY,
            "--regid",
            NOBODY,
            "--clear-groups",
            "--inh-caps=-all",
        ]);
        command.args(["unshare", "--map-current-user"]);
    }
    // When not run as root, bubblewrap's own first process counts towards the limit.
    let (processes, bytes) = (trial.limits.processes + u64::from(!is_root), trial.limits.bytes());
    // Limit the data size and not the address space, since Node.js reserves far more than it uses.
    command.args(["prlimit", "--core=0"]);
    command.args([
        format!("--nproc={processes}"),
        format!("--data={bytes}"),
        format!("--fsize={bytes}"),
    ]);
    // Set the variables last, so that none of them reaches a program that is still privileged.
    command.args(["--", "env"]).arg({
        let mut path = std::ffi::OsString::from("PATH=");
        path.push(std::env::join_paths(search_path(&trial.environment)).unwrap_or_default());
        path
    });
    command.args(trial.variables().iter().map(|(name, value)| format!("{name}={value}")));
    command.args(["/bin/sh", "-c", if trial.copy { IN_A_COPY } else { r#"exec "$@""# }, "witness"]);
    command.args(&trial.run);
    command
}
