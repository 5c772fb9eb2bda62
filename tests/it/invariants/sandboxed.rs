//! What the sandbox hides and holds, on a listener, a file and a variable of the tests' own.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::repo::Repo;
use crate::support::{Project, Ran, sealed};

const PIPELINE: &str = "
params: {runner: {type: list}}
nodes:
  commits: {op: git_commits, repo: repo}
  plans: {op: witness_plans, path: plan.json}
  plan: {op: collect, over: plans, columns: {usual: plans.plan}}
  heard:
    op: git_witness
    over: commits
    where: commits.parents
    repo: repo
    plan: plan.usual
    runner: '{{ params.runner }}'
    family: \"{'limit_is_failure': commits.subject == 'budget'}\"
";

/// A fix of `lib.py` that brings one test.
pub struct Trial {
    pub project: Project,
    sha: String,
}

impl Trial {
    pub fn new(subject: &str, [before, after]: [&str; 2], test: &str, mut plan: Value) -> Self {
        let project = Project::empty();
        let repo = Repo::new(&project, "repo");
        repo.write("lib.py", before).commit("Start");
        let sha = repo.write("lib.py", after).write("tests/test_it.py", test).commit(subject);
        plan["run"] = plan.get("run").cloned().unwrap_or(json!(["python3", "-u", "{tests}"]));
        plan["env"]["PYTHONPATH"] = ".".into();
        project.write("plan.json", plan.to_string());
        project.write("pipeline.yaml", PIPELINE);
        Self { project, sha }
    }

    pub fn heard(&self) -> Value {
        self.project.run("--allow-witnesses");
        self.project.rows("heard").remove(0)
    }

    /// What the fixed side printed.
    fn printed(&self) -> String {
        let log = self.project.read(&format!("cache/witness-logs/{}.log", self.sha));
        log.split_once("== fixed side\n").unwrap().1.into()
    }

    /// Root's sandbox is made in another way, so root runs it as another user too.
    fn as_each_user(&self, check: impl Fn(&str)) {
        self.heard();
        check(&self.printed());
        if fs::metadata("/proc/self").unwrap().uid() == 0 {
            let home = self.project.path("");
            fs::remove_dir_all(self.project.path("cache")).unwrap();
            fs::copy(env!("CARGO_BIN_EXE_oraclebuild"), self.project.path("program")).unwrap();
            assert!(
                Command::new("chown")
                    .args(["-R", "4242:4242"])
                    .arg(&home)
                    .status()
                    .unwrap()
                    .success()
            );
            let mut run = sealed("setpriv", &home);
            run.envs(self.project.variables.clone()).env("PATH", "/usr/local/bin:/usr/bin:/bin");
            run.args([
                "--reuid=4242",
                "--regid=4242",
                "--clear-groups",
                "./program",
                "run",
                "--allow-witnesses",
            ]);
            Ran::from(run.output().unwrap()).exits(0, &[]);
            check(&self.printed());
        }
    }
}

fn probe(test: &str, plan: Value) -> Trial {
    Trial::new("fix", ["", ""], test, plan)
}

#[test]
#[ignore = "needs bubblewrap and Python: .ci/with-sandbox"]
fn a_listener_a_file_and_a_variable_are_hidden() {
    let (listener, outside) = (TcpListener::bind("127.0.0.1:0").unwrap(), Project::empty());
    listener.set_nonblocking(true).unwrap();
    outside.write("canary", "");
    outside.write("prepared/package", "");
    fs::set_permissions(outside.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    let test = format!(
        "import glob, os, socket
print('listener', socket.socket().connect_ex(('127.0.0.1', {port})) == 0)
print('file', os.path.exists({canary:?}))
print('home', os.path.exists(os.path.expanduser('~/plan.json')))
print('variable', 'OUR_CANARY' in os.environ)
def text(path):
    try: return open(path, 'rb').read()
    except OSError: return b''
print('in any process', any(b'OUR_CANARY' in text(it) for it in glob.glob('/proc/[0-9]*/environ')))
print('prepared', os.path.exists({package:?}))",
        port = listener.local_addr().unwrap().port(),
        canary = outside.path("canary"),
        package = outside.path("prepared/package"),
    );
    let mut trial = probe(&test, json!({"environment": [outside.path("prepared")]}));
    trial.project.variables.push(("OUR_CANARY".into(), "1".into()));
    trial.as_each_user(|printed| {
        assert_eq!(printed, "listener False\nfile False\nhome False\nvariable False\nin any process False\nprepared True\n");
    });
    assert!(listener.accept().is_err());

    let mut unboxed = sealed("/usr/bin/python3", &trial.project.path(""));
    let seen =
        Ran::from(unboxed.env("OUR_CANARY", "1").arg("repo/tests/test_it.py").output().unwrap());
    assert_eq!(seen.stdout.matches("True").count(), 6, "{}", seen.stdout);
    assert!(listener.accept().is_ok());
}

#[test]
#[ignore = "needs bubblewrap and Python: .ci/with-sandbox"]
fn the_user_is_nobody_the_inputs_are_read_only_and_scratch_is_new() {
    let test = "import os
print(os.getuid(), open('/proc/self/status').read().split('CapEff:')[1].split()[0], os.environ['PYTHONHASHSEED'], os.path.exists('/tmp/left'))
for path in ['lib.py', 'new', '/input/new', '/new', '/usr/new', '/dev/new', '/tmp/left']:
    try: open(path, 'w'); print(path)
    except OSError: pass";
    probe(test, json!({}))
        .as_each_user(|it| assert_eq!(it, "65534 0000000000000000 0 False\n/tmp/left\n"));
    let copied = probe(test, json!({"copy": true, "limits": {"seed": 7}}));
    copied.as_each_user(|it| {
        assert_eq!(it, "65534 0000000000000000 7 False\nlib.py\nnew\n/tmp/left\n")
    });
}

#[test]
#[ignore = "needs bubblewrap and Python: .ci/with-sandbox"]
fn the_usual_limits_on_processes_memory_and_scratch_hold() {
    let test = "import os, time
def fits(megabytes):
    try: return bool(bytearray(megabytes << 20))
    except MemoryError: return False
print(fits(150), fits(260))
written = 0
try:
    for written in range(300): open(f'/tmp/{written}', 'wb', 0).write(bytes(1 << 20))
except OSError: print(written)
count = 1
try:
    for count in range(1, 20):
        if os.fork() == 0: time.sleep(60); os._exit(0)
except OSError: print(count)";
    probe(test, json!({})).as_each_user(|it| assert_eq!(it, "True False\n256\n8\n"));

    let together =
        "import os, time\nos.fork()\nos.fork()\nheld = b'a' * (100 << 20)\ntime.sleep(60)";
    assert_eq!(probe(together, json!({})).heard()["fixed_runs"], json!(["memory-limit"]));
}

#[test]
#[ignore = "needs bubblewrap and Python: .ci/with-sandbox"]
fn time_runs_out_and_no_process_outlives_it() {
    let test = "import os, signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork() == 0: os.setsid(); os.execvp('sleep', ['sleep', '31.4159'])
while True: print('a' * 9999)";
    let (trial, started) = (probe(test, json!({"limits": {"seconds": 1}})), Instant::now());
    let heard = trial.heard();
    assert_eq!(
        [&heard["fixed_runs"], &heard["verdict"]],
        [&json!(["time-limit"]), &json!("inconclusive")]
    );
    assert!((Duration::from_secs(2)..Duration::from_secs(15)).contains(&started.elapsed()));
    assert!(trial.printed().len() <= 1 << 20);
    let commands = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|it| fs::read(it.path().join("cmdline")).ok());
    assert_eq!(commands.filter(|it| it == b"sleep\x0031.4159\0").count(), 0);
}
