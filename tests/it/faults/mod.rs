//! Crashes, failing disks and rot. After each, the next run gives the clean build's bytes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::models::{Labelling, sound};
use crate::objects::cached_objects;
use crate::support::{Project, Ran, files_in, in_checkout, notes};

type Files = BTreeMap<PathBuf, Vec<u8>>;

/// A build of two exports from a source, a model and a table op, over the outputs of an older one.
struct Bench {
    labelling: Labelling,
    older: Files,
    /// What says that the older files are the pipeline's own.
    ledgers: Files,
    clean: Files,
    time: Duration,
}

fn outputs(project: &Project) -> Files {
    let mut files = files_in(&project.path("out"));
    files.retain(|name, _| !name.file_name().unwrap().to_str().unwrap().starts_with('.'));
    files
}

impl Bench {
    fn new(rows: usize, batch: usize) -> Self {
        let labelling = Labelling::new("openai", 2, batch, "concurrency: 2");
        labelling.add_nodes(
            "  tones: {op: collect, over: label, by: label.tone, columns: {notes: count}}
  counted: {op: export, over: tones}\n",
        );
        labelling.run("");
        let older = outputs(&labelling);
        labelling.write("in.jsonl", notes(rows));
        let ledgers = files_in(&labelling.path(".oraclebuild/ledgers"));
        let mut bench =
            Self { labelling, older, ledgers, clean: Files::new(), time: Duration::ZERO };
        bench.reset();
        let started = Instant::now();
        bench.labelling.run("");
        (bench.time, bench.clean) = (started.elapsed(), outputs(&bench.labelling));
        bench
    }

    fn reset(&self) {
        self.labelling.remove(&["cache", "out", ".oraclebuild", ".local"]);
        self.ledgers.iter().for_each(|(name, it)| {
            self.labelling.write(Path::new(".oraclebuild/ledgers").join(name), it)
        });
        self.older
            .iter()
            .for_each(|(name, it)| self.labelling.write(Path::new("out").join(name), it));
        self.labelling.mock.take();
    }

    #[track_caller]
    fn assert_recovers(&self, case: &str) {
        let found = outputs(&self.labelling);
        assert!(found.keys().eq(self.clean.keys()), "{case}: {:?}", found.keys());
        for (name, bytes) in &found {
            let is_whole = [&self.older, &self.clean].iter().any(|it| it[name] == *bytes);
            assert!(is_whole, "{case}: {name:?} is half written");
        }
        let next = self.labelling.try_to("run");
        assert_eq!(next.code, Some(0), "{case}: {}", next.stderr);
        assert!(files_in(&self.labelling.path("out")) == self.clean, "{case}");
    }

    /// How many rows were asked more than once.
    fn bought_twice(&self) -> usize {
        let mut texts: Vec<String> =
            self.labelling.mock.take().iter().flat_map(|it| it.texts()).collect();
        let asked = texts.len();
        texts.sort();
        texts.dedup();
        asked - texts.len()
    }
}

/// Runs `arguments` with the fault at its first call, its second and so on, until a run meets none.
fn at_each_write(
    project: &Project,
    fault: &str,
    arguments: &str,
    before: impl Fn(),
    after: impl Fn(&str, Ran),
) {
    let (library, mark) = (project.path("failing_disk.so"), project.path("struck"));
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", "-Wall", "-Werror", "-o"]).arg(&library);
    assert!(
        compile
            .arg(in_checkout("tests/it/faults/failing_disk.c"))
            .arg("-ldl")
            .status()
            .unwrap()
            .success()
    );
    for number in 1.. {
        before();
        let mut command = project.command(arguments);
        command.env("LD_PRELOAD", &library).env("FAULT_MARK", &mark);
        command.env("FAULT", fault).env("FAULT_AT", number.to_string());
        let ran = Ran::from(command.output().unwrap());
        if fs::remove_file(&mark).is_err() {
            assert!(number > 10, "only {number} writes were seen");
            println!("{fault}: {} writes of `{arguments}`", number - 1);
            return drop(ran.exits(0, &[]));
        }
        let case = format!("{fault} at write {number} of `{arguments}`: {}", ran.stderr);
        let is_clear = match ran.code {
            Some(1) => ran.stderr.contains("error: "),
            Some(2) => ran.stderr.contains("no data folder"),
            code => code == Some(0),
        };
        assert!(if fault == "kill" { ran.code.is_none() } else { is_clear }, "{case}");
        after(&case, ran);
    }
}

fn a_build_survives(fault: &str) {
    let bench = Bench::new(3, 3);
    at_each_write(
        &bench.labelling,
        fault,
        "run -j 1",
        || bench.reset(),
        |case, ran| {
            assert!(ran.code != Some(0) || outputs(&bench.labelling) == bench.clean, "{case}");
            bench.assert_recovers(case);
        },
    );
}

#[test]
#[ignore = "slow, and needs Linux: cargo test slow_ -- --ignored"]
fn slow_each_write_fails_once() {
    a_build_survives("once");
}

#[test]
#[ignore = "slow, and needs Linux: cargo test slow_ -- --ignored"]
fn slow_the_disk_fills_at_each_write() {
    a_build_survives("full");
}

#[test]
#[ignore = "slow, and needs Linux: cargo test slow_ -- --ignored"]
fn slow_killed_at_each_write() {
    a_build_survives("kill");
}

#[test]
#[ignore = "slow, and needs Linux: cargo test slow_ -- --ignored"]
fn slow_a_pull_or_gc_killed_at_each_write_loses_nothing() {
    let bench = Bench::new(3, 3);
    let (project, reader) = (&bench.labelling, Project::empty());
    project.ok("pin v1");
    project.ok("push --audit remote");
    let pull = format!("pull {}", project.path("remote").display());
    let clear = || reader.remove(&["cache", "pins", "out", ".oraclebuild", ".local"]);
    at_each_write(&reader, "kill", &pull, clear, |case, _| {
        reader.ok(&pull);
        reader.ok("run --pin v1");
        assert!(outputs(&reader) == bench.clean, "{case}");
    });

    for rows in [5, 4] {
        project.write("in.jsonl", notes(rows));
        project.run("");
    }
    let (stores, latest) = (["cache", ".local", ".oraclebuild"], outputs(project));
    let stored = stores.map(|it| files_in(&project.path(it)));
    let restore = || {
        project.remove(&stores);
        for (folder, files) in stores.iter().zip(&stored) {
            files.iter().for_each(|(name, it)| project.write(Path::new(folder).join(name), it));
        }
    };
    at_each_write(project, "kill", "gc --records", restore, |case, _| {
        project.ok("verify --pin v1");
        fs::remove_dir_all(project.path("out")).unwrap();
        project.run("--offline");
        assert!(outputs(project) == latest, "{case}");
    });
}

#[test]
#[ignore = "slow: cargo test slow_ -- --ignored"]
fn slow_killed_at_200_moments() {
    const BATCH: usize = 100;
    let (bench, mut random) = (Bench::new(600, BATCH), fastrand::Rng::with_seed(9));
    let (mut killed, mut span) = (0, bench.time);
    while killed < 200 {
        bench.reset();
        let mut run = bench.labelling.command("run").stderr(Stdio::null()).spawn().unwrap();
        let moment = span.mul_f64(random.f64());
        std::thread::sleep(moment);
        run.kill().unwrap();
        match run.wait().unwrap().code() {
            None => killed += 1,
            // The clean build was timed on a busier machine.
            Some(_) => span = span.mul_f64(0.98),
        }
        bench.assert_recovers(&format!("killed after {moment:?}"));
        assert!(bench.bought_twice() <= 2 * BATCH, "more was lost than the two requests in flight");
    }
}

#[test]
fn a_flipped_byte_or_a_deleted_object_is_never_used() {
    let (bench, mut random) = (Bench::new(300, 100), fastrand::Rng::with_seed(3));
    let project = &bench.labelling;
    let objects = cached_objects(project);
    project.mock.take();
    for (name, object) in &objects {
        if random.bool() {
            object.flip(random.usize(..object.length), 1 << random.u8(..8))
        } else {
            object.lose()
        }
        fs::remove_dir_all(project.path("out")).unwrap();
        project.run("");
        assert!(outputs(project) == bench.clean, "{name:?}");
    }
    assert!(objects.len() > 10 && project.mock.take().is_empty());
}

#[test]
fn a_flipped_byte_in_the_index_costs_only_time() {
    let (bench, mut random) = (Bench::new(30, 30), fastrand::Rng::with_seed(4));
    let (project, path) = (&bench.labelling, bench.labelling.path("cache/index.sqlite"));
    let index = fs::read(&path).unwrap();
    // Past the header, whose versions a flip would make a later format's.
    let used: Vec<usize> = (100..index.len()).filter(|at| index[*at] != 0).chain([0, 16]).collect();
    let heads = index.chunks(4096).enumerate().map(|(page, _)| page * 4096);
    for at in heads.chain((0..40).map(|_| used[random.usize(..used.len())])) {
        let mut flipped = index.clone();
        flipped[at] ^= 1 << (at % 8);
        fs::write(&path, flipped).unwrap();
        fs::remove_dir_all(project.path("out")).unwrap();
        project.run("--offline");
        assert!(outputs(project) == bench.clean, "byte {at}");
    }
}

#[test]
fn two_runs_at_once_buy_nothing_twice() {
    let bench = Bench::new(200, 20);
    bench.reset();
    let project = &bench.labelling;
    project.mock.script(|call| sound(call).after(50));
    let runs = [(); 2].map(|()| project.command("run").stderr(Stdio::piped()).spawn().unwrap());
    let said = runs.map(|it| Ran::from(it.wait_with_output().unwrap()).exits(0, &[]).stderr);
    assert!(said.concat().contains("up to date"), "{said:?}");
    assert_eq!(project.mock.take_sizes().iter().sum::<usize>(), 200);
    assert!(files_in(&project.path("out")) == bench.clean);
}
