//! `command`: runs your program once for each stale shard. The program reads one JSON line for each
//! row, with `_key` and the columns of `over`. It prints one JSON object for each, which must
//! depend on that line alone.
//!
//! ```yaml
//! scored: {op: command, over: notes, run: [python3, score.py], files: score.py}
//! ```
//!
//! To fail or filter a row, print a `_status` of `failed` or `filtered`, and a `_reason`. The
//! status `later` stops the run with exit status 3. If the program fails, or prints too few, too
//! many or reordered lines, the run fails and nothing of that shard is stored. The order can be
//! checked only if a line repeats its row's `_key`, or a text that tells the rows apart.
//!
//! The program runs again when its own file, PATH or a setting changes, other than `publish` and
//! `timeout`. The contents of `files` count too, as do those of any file that an argument names by
//! its absolute path. Releases name the unpublished files by digest. A param that is used only in
//! `env` is secret: see docs/reference/pipeline.md#secrets.

mod order;
mod publishing;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Child, ExitStatus};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use oraclebuild_core::error::{Error, Location, OnFile, Result, counted};
use oraclebuild_core::input;
use oraclebuild_core::process::end_with_children;
use oraclebuild_core::retry::Retries;
use oraclebuild_core::stamp::Stamp;
use oraclebuild_core::table::{Digest, Value};
use oraclebuild_engine::{
    Answers, Capture, Cx, ExternalOp, Op, OpKind, Outcome, RemoteOp, RowOp, stop_if_interrupted,
};
use oraclebuild_lang::{
    KEY, Key, Part, PartKind, Place, REASON, STATUS, Settings, Takes, WHOLE_PRIVATE_ROW, WHOLE_ROW,
    Yaml, existing,
};

pub const KIND: OpKind = OpKind {
    name: "command",
    doc: "Runs a program on each stale shard: JSON lines in, one line out for each.",
    version: 1,
    is_source: false,
    keys: &[
        Key::needed(
            "run",
            Takes::List(&Takes::Text),
            "The program and its arguments. No shell is involved.",
        ),
        Key::new("files", Takes::TEXTS, "Files, folders or globs to copy into its working folder."),
        Key::new(
            "publish",
            Takes::TEXTS,
            "Those of `files` that releases and pushes may hold, besides the program.",
        ),
        Key::new(
            "env",
            Takes::Either(&[Takes::TEXTS, Takes::Named(&Takes::Text)]),
            "Variables besides PATH: values, or names to pass on.",
        ),
        Key::new("private", Takes::Flag, "Passes private columns too, and makes the node private."),
        Key::new("timeout", Takes::Number, "Seconds for one shard."),
    ],
    build,
};

const STDERR_TAIL_BYTES: u64 = 2000;

struct Command {
    arguments: Vec<String>,
    files: Vec<Place>,
    env: BTreeMap<String, OsString>,
    timeout: Option<Duration>,
    row: usize,
    at: Location,
    found: OnceLock<Found>,
}

/// The program and input files that were hashed for the cache key.
struct Found {
    /// An absolute path, or a path relative to the program's working folder.
    program: PathBuf,
    /// Maps each file's name in the working folder to its source path and its stamp when hashed.
    files: BTreeMap<PathBuf, (PathBuf, Stamp)>,
}

fn build(settings: &mut Settings<'_>) -> Result<Op> {
    let arguments = settings.need("run", Yaml::arguments)?;
    let mut env =
        BTreeMap::from_iter(std::env::var_os("PATH").map(|path| ("PATH".to_owned(), path)));
    env.extend(settings.for_environment(|it| it.get("env", environment))?.unwrap_or_default());
    for (name, value) in &env {
        settings.add_part(PartKind::Variable(name.clone()), Digest::of(value.as_encoded_bytes()));
    }
    let timeout = settings.unkeyed(|it| it.get("timeout", seconds))?;
    let with_private = settings.get("private", Yaml::flag)? == Some(true);
    let row = settings.own_slot(if with_private { WHOLE_PRIVATE_ROW } else { WHOLE_ROW });
    settings.declare_open();
    let (files, at) = (settings.places("files")?, settings.at.clone());
    publishing::note_files(&files, &arguments, settings)?;
    Ok(Op::Row(Box::new(Command {
        arguments,
        files,
        env,
        timeout,
        row,
        at,
        found: OnceLock::new(),
    })))
}

/// Parses `env`: a map of names to values, or a list of variables to inherit from this process.
pub(crate) fn environment(yaml: &Yaml) -> Result<Vec<(String, OsString)>> {
    if yaml.is_map() {
        return yaml
            .entries()?
            .iter()
            .map(|it| Ok((it.name.clone(), it.value.text()?.into())))
            .collect();
    }
    Ok(yaml
        .texts()?
        .into_iter()
        .filter_map(|name| Some((name.clone(), std::env::var_os(name)?)))
        .collect())
}

pub(crate) fn seconds(yaml: &Yaml) -> Result<Duration> {
    Duration::try_from_secs_f64(yaml.number()?).map_err(|_| yaml.expected("a number of seconds"))
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

/// Strips `.` components from `path`. Returns `None` if it is absolute or contains `..`.
fn contained(path: &Path) -> Option<PathBuf> {
    let parts = path.components().filter(|it| *it != Component::CurDir);
    parts.map(|it| matches!(it, Component::Normal(_)).then_some(it)).collect()
}

/// The file's path in the working folder. A file from outside the pipeline's folder keeps only its
/// base name.
fn name_within(path: &Path, place: &Place) -> PathBuf {
    let within = path.strip_prefix(&place.folder).ok().and_then(contained);
    within.unwrap_or_else(|| path.file_name().unwrap_or_default().into())
}

impl Command {
    /// The files that the arguments name by absolute paths, as in `/a/b.py` or `--model=/a/b`.
    fn files_in_arguments(&self) -> impl Iterator<Item = &Path> {
        let is_break = |it: char| it.is_whitespace() || "='\";".contains(it);
        let words = self.arguments[1..].iter().flat_map(move |it| {
            [it.as_str()].into_iter().chain(it.split(is_break).filter(move |word| word != it))
        });
        // Paths under /dev and /proc reflect process state, so they are not hashed.
        let is_content = |it: &Path| !it.starts_with("/dev") && !it.starts_with("/proc");
        words.map(Path::new).filter(move |it| it.is_absolute() && is_content(it) && it.is_file())
    }

    fn find_program(&self, files: &BTreeMap<PathBuf, (PathBuf, Stamp)>) -> Result<PathBuf> {
        let name = &self.arguments[0];
        let listed =
            contained(Path::new(name)).filter(|it| name.contains('/') && files.contains_key(it));
        let folders = self.env.get("PATH").into_iter().flat_map(std::env::split_paths);
        let installed = match name.contains('/') {
            true => Some(PathBuf::from(name)).filter(|it| it.is_absolute() && is_program(it)),
            false => folders
                .filter_map(|it| std::path::absolute(it.join(name)).ok())
                .find(|it| is_program(it)),
        };
        listed.or(installed).ok_or_else(|| {
            self.at
                .error(format!("there is no program `{name}`"))
                .hint("name one on PATH, or list a script under `files` and run it as ./SCRIPT")
        })
    }

    /// Runs the program on `rows` in a temporary folder, and returns its standard output.
    fn execute(&self, found: &Found, rows: &[Vec<Value>], cx: &Cx) -> Result<File> {
        let (scratch, name) = (cx.store.scratch(), &self.arguments[0]);
        let folder = tempfile::tempdir_in(&scratch).on_file("write to", &scratch)?;
        for (name, (source, stamp)) in &found.files {
            let copy = folder.path().join(name);
            let made = fs::create_dir_all(copy.parent().unwrap_or(&copy));
            made.and_then(|()| fs::copy(source, &copy)).on_file("copy", source)?;
            stamp.ensure_unchanged(source)?;
        }
        // Use files instead of pipes, so the program can read and write in any order without a
        // deadlock.
        let temporary = || tempfile::tempfile_in(&scratch).on_file("write to", &scratch);
        let (mut stdin, mut stdout, mut stderr) = (temporary()?, temporary()?, temporary()?);
        let mut lines = BufWriter::new(&mut stdin);
        let written =
            rows.iter().try_for_each(|row| writeln!(lines, "{}", row[self.row].to_json()));
        written.and_then(|()| lines.rewind()).on_file("write to", &scratch)?;
        drop(lines);

        let mut command = std::process::Command::new(folder.path().join(&found.program));
        if found.program.is_relative() {
            command.arg0(name);
        }
        command
            .args(&self.arguments[1..])
            .current_dir(folder.path())
            .env_clear()
            .envs(&self.env)
            .stdin(stdin);
        let copy = |file: &File| file.try_clone().on_file("write to", &scratch);
        command.stdout(copy(&stdout)?).stderr(copy(&stderr)?).process_group(0);
        let mut child = spawn(&mut command).on_file("run", Path::new(name))?;
        let status = self.wait(&mut child).inspect_err(|_| end_with_children(&mut child))?;
        if !status.success() {
            let said = tail(&mut stderr).unwrap_or_default();
            return Err(Error::failed(
                format!("`{name}` failed ({status})\n{}", said.trim()).trim_end(),
            )
            .hint(
                "its folder holds only what `files` lists, and its environment only PATH and `env`",
            ));
        }
        stdout.rewind().on_file("read from", &scratch).map(|()| stdout)
    }

    fn wait(&self, child: &mut Child) -> Result<ExitStatus> {
        let (started, name) = (Instant::now(), &self.arguments[0]);
        loop {
            if let Some(status) = child.try_wait().on_file("wait for", Path::new(name))? {
                return Ok(status);
            }
            stop_if_interrupted()?;
            if let Some(limit) = self.timeout.filter(|limit| started.elapsed() > *limit) {
                return Err(Error::failed(format!(
                    "`{name}` took more than {limit:?} for one shard"
                ))
                .hint("raise `timeout`"));
            }
            std::thread::sleep(
                (started.elapsed() / 20)
                    .clamp(Duration::from_micros(500), Duration::from_millis(50)),
            );
        }
    }
}

/// Spawns `command`, retrying on ETXTBSY. A script that was just copied cannot be executed while a
/// child forked by another thread still holds it open for writing.
fn spawn(command: &mut std::process::Command) -> io::Result<Child> {
    let mut retries = Retries::starting_at(Duration::from_millis(10), 16);
    loop {
        match command.spawn() {
            Err(cause)
                if cause.kind() == io::ErrorKind::ExecutableFileBusy
                    && retries.wait(stop_if_interrupted).unwrap_or(false) => {}
            spawned => return spawned,
        }
    }
}

fn tail(file: &mut File) -> io::Result<String> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(STDERR_TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map(|_| String::from_utf8_lossy(&bytes).into_owned())
}

/// Converts an output line to a row's outcome. The line's status field can mark the row as failed,
/// filtered, or not answered yet.
fn outcome(record: input::Record) -> Outcome {
    let text = |name: &str| record.iter().find(|it| *it.0 == *name).and_then(|it| it.1.as_str());
    let reason = text(REASON).unwrap_or("the command gave no reason");
    match text(STATUS) {
        None | Some("ok") => Outcome::Named(record),
        Some("filtered") => Outcome::Filtered(reason.into()),
        Some("later") => Outcome::Later(reason.into()),
        Some(_) => Outcome::Failed(reason.into()),
    }
}

impl RowOp for Command {
    fn answer(&self, rows: &[Vec<Value>], cx: &Cx) -> Result<Answers> {
        let name = &self.arguments[0];
        let found =
            self.found.get().ok_or_else(|| Error::failed("the program was not looked for"))?;
        let rule = "it must print one JSON object on one line for each line that it reads, and log to stderr";
        let mut records = Vec::new();
        let (mut output, mut line) = (BufReader::new(self.execute(found, rows, cx)?), Vec::new());
        while input::read_line(&mut output, &mut line)
            .on_file("read the output of", Path::new(name))?
        {
            let line = str::from_utf8(&line).on_file("read the output of", Path::new(name))?;
            if !line.trim().is_empty() {
                let bad = |cause| {
                    Error::failed(format!(
                        "line {} of the output of `{name}`: {cause}",
                        records.len() + 1
                    ))
                };
                let record =
                    input::parse_object(line.trim_end()).map_err(|cause| bad(cause).hint(rule))?;
                let key = rows.get(records.len()).map(|row| row[self.row].field(KEY));
                if record.iter().any(|(name, value)| {
                    **name == *KEY && key.is_some_and(|it| it.to_key() != value.to_key())
                }) {
                    return Err(bad("its `_key` is another row's".into())
                        .hint("it must print its lines in the order read"));
                }
                records.push(record);
            }
        }
        if records.len() != rows.len() {
            let (printed, given) = (counted(records.len(), "line"), counted(rows.len(), "row"));
            return Err(Error::failed(format!("`{name}` printed {printed} for {given}")).hint(rule));
        }
        let given: Vec<&Value> = rows.iter().map(|row| &row[self.row]).collect();
        if let Some(field) = order::reordered_by(&given, &records) {
            let cause =
                format!("`{name}` printed its lines in another order, as their `{field}` shows");
            return Err(Error::failed(cause)
                .within(&self.at)
                .hint("it must print them in the order read"));
        }
        Ok(records.into_iter().map(outcome).collect())
    }

    fn external(&self) -> Option<&dyn ExternalOp> {
        Some(self)
    }

    fn remote(&self) -> Option<&dyn RemoteOp> {
        Some(self)
    }
}

impl ExternalOp for Command {
    fn capture(&self) -> Capture {
        Capture::Program
    }

    fn parts(&self, cx: &Cx) -> Result<Vec<Part>> {
        let (mut parts, mut files) = (Vec::new(), BTreeMap::new());
        for place in &self.files {
            let paths = input::expand(&place.path(), &place.written)?;
            if paths.is_empty() {
                existing(place)?;
            }
            for path in paths {
                let name = name_within(&path, place);
                let (digest, stamp) = cx.store.file_digest(&path)?;
                let kind = if is_program(&path) { "script" } else { "file" };
                parts.push(Part::named(format!("{kind} {}", name.display()), digest));
                if files
                    .insert(name.clone(), (path.clone(), stamp))
                    .is_some_and(|(other, _)| other != path)
                {
                    return Err(place
                        .at
                        .error(format!("two of the files are named {}", name.display())));
                }
            }
        }
        let program = self.find_program(&files)?;
        if program.is_absolute() {
            parts.push(Part::named("program".into(), cx.store.file_digest(&program)?.0));
        }
        for path in self.files_in_arguments() {
            let name = path.file_name().unwrap_or_default().display();
            parts.push(Part::named(format!("argument {name}"), cx.store.file_digest(path)?.0));
        }
        self.found.get_or_init(|| Found { program, files });
        Ok(parts)
    }
}

impl RemoteOp for Command {
    /// A worker may have a different PATH. The program's digest is a separate key part, and must
    /// still match.
    fn may_differ(&self, part: &PartKind) -> bool {
        matches!(part, PartKind::Variable(name) if name == "PATH")
    }
}
